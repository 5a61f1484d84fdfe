//! A job's stored result, for a caller that may be killed before it hears it.
//!
//! The file always holds what would be true if everyone died now. The caller writes "never started". The
//! supervisor writes "killed" before it does anything, and the real result at its end. Each holds a lock on the
//! receipt while it lives, so a receipt whose lock is free will not change again, also after a reboot.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::{Job, JobResult};
use crate::base::clock::DAY;
use crate::base::lock::{Access, Lock};
use crate::base::{files, stored, text};
use crate::config::Config;

/// A receipt that nobody has collected by then belongs to a step that a new plan has replaced.
const KEPT: Duration = DAY.saturating_mul(90);

pub struct Receipt {
    path: PathBuf,
    _lock: Lock,
}

#[derive(Serialize, Deserialize)]
struct Content {
    result: JobResult,
}

pub enum Collected {
    /// This machine has no such receipt.
    Unknown,
    /// Its caller or its supervisor is still alive.
    Running,
    Over(Box<JobResult>, Receipt),
}

impl Receipt {
    /// Gives the job a receipt. Keep it until the result is recorded, and then [`Receipt::discard`] it.
    pub fn issue(config: &Config, name: &str, job: &mut Job) -> Result<Receipt> {
        let path = path(config, name);
        files::make_dir(&dir(config))?;
        forget_old(config);
        let receipt = Receipt::hold(&path, Access::Shared)?.context("another process has the same job")?;
        receipt.store(&JobResult::NeverStarted)?;
        job.receipt = Some(path);
        Ok(receipt)
    }

    /// The supervisor's first act. It fails if the job has been given up meanwhile.
    pub fn sign(path: &Path) -> Result<Receipt> {
        let receipt = Receipt::hold(path, Access::Shared)?.filter(|receipt| receipt.path.exists());
        let receipt = receipt.context("its caller has died, and another has given the job up")?;
        receipt.store(&JobResult::Killed).map(|()| receipt)
    }

    pub fn collect(config: &Config, name: &str) -> Result<Collected> {
        let path = path(config, name);
        if !path.exists() {
            return Ok(Collected::Unknown);
        }
        let Some(receipt) = Receipt::hold(&path, Access::Exclusive)? else { return Ok(Collected::Running) };
        Ok(match stored::load(&path) {
            Ok(Some(Content { result })) => Collected::Over(Box::new(result), receipt),
            Ok(None) => Collected::Running,
            Err(error) => Collected::Over(Box::new(JobResult::Failed(format!("{error:#}"))), receipt),
        })
    }

    pub fn store(&self, result: &JobResult) -> Result<()> {
        stored::save(&self.path, &Content { result: result.clone() })
    }

    pub fn discard(self) {
        if let Err(error) = files::remove(&self.path) {
            warn!("{error:#}");
        }
    }

    fn hold(path: &Path, access: Access) -> Result<Option<Receipt>> {
        let lock = Lock::attempt(&path.with_extension("lock"), access)?;
        Ok(lock.map(|lock| Receipt { path: path.to_owned(), _lock: lock.transient() }))
    }
}

fn dir(config: &Config) -> PathBuf {
    config.state_dir.join("receipts")
}

/// A digest, because the name may come from a peer.
fn path(config: &Config, name: &str) -> PathBuf {
    dir(config).join(text::digest(name)).with_extension("json")
}

fn forget_old(config: &Config) {
    for file in files::entries(&dir(config)) {
        let age = file.metadata().ok().and_then(|file| file.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| age > KEPT) {
            // One that cannot be removed does no harm.
            let _ = files::remove(&file);
        }
    }
}
