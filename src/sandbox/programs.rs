//! Opens the programs and scripts that the owner has named in a command, wherever they lie.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::bounds::real;
use super::{Sandbox, tools};
use crate::process::{Started, started_by};

impl Sandbox {
    /// Lets a command in `dir` start the files that this shell text starts.
    pub fn allow_started_by(&mut self, text: &str, dir: &Path) -> Result<()> {
        started_by(text).iter().try_for_each(|file| self.allow_started(file, dir))
    }

    fn allow_started(&mut self, file: &Started, dir: &Path) -> Result<()> {
        let (Started::Program(name) | Started::Script(name)) = file;
        let Some(path) = self.locate(name, dir).filter(|path| path.is_file()) else { return Ok(()) };
        match file {
            Started::Program(_) => self.allow_program(&path),
            Started::Script(_) => self.allow_by_default(&path),
        }
        if name.starts_with("~/") { self.show_at_home(&path) } else { Ok(()) }
    }

    /// The same for an agent's CLI, with the directories that its installer has made. None of those may hold
    /// `with_login`.
    pub fn allow_cli(&mut self, name: &str, dir: &Path, with_login: &Path) {
        let Some(path) = self.locate(name, dir) else { return };
        let Some(program) = tools::program_at(&path, &self.bounds) else { return };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        for own in tools::installed_with(&program, &name, &self.bounds.home) {
            if !real(with_login).starts_with(&own) {
                self.allow_by_default(&own);
            }
        }
        self.allow_program(&path);
    }

    /// With the libraries that are known to be its own.
    fn allow_program(&mut self, path: &Path) {
        // The Python of a virtual environment is a link that leads out of it.
        tools::installation(path).iter().for_each(|dir| self.allow_by_default(dir));
        if let Some(program) = tools::program_at(path, &self.bounds) {
            tools::installation(&program).iter().for_each(|dir| self.allow_by_default(dir));
            self.allow_by_default(&program);
        }
    }

    /// The file that a shell in `dir` would start under this name.
    fn locate(&self, name: &str, dir: &Path) -> Option<PathBuf> {
        match name.strip_prefix("~/") {
            Some(rest) => Some(self.owners_home.join(rest)),
            None if name.contains('/') => Some(dir.join(name)),
            None => which::which_in(name, self.variables.get("PATH"), dir).ok(),
        }
    }
}
