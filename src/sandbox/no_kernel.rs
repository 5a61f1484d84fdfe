//! Stands in for `kernel.rs` on systems other than Linux, where nothing can be confined.

use anyhow::{Result, bail};

use super::Rules;

#[derive(Clone, Copy)]
pub enum Kernel {}

impl Kernel {
    pub fn find() -> Result<Kernel> {
        bail!("only Linux can confine commands; write `sandbox: off` to run them with all of your rights")
    }

    pub fn allows_own_sockets(self) -> bool {
        match self {}
    }

    pub fn restrict(self, _: &Rules) -> Result<()> {
        match self {}
    }
}
