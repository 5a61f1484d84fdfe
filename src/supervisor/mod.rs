//! Every job has a supervisor: this binary started again, holding the board's lock, a slot and the deadline. It
//! gets one [`Order`] on stdin and answers with a [`Message`] a line. It outlives a tick that is killed.
//!
//! This is where a card's worktree, its runs and its delivery are put together. Ticks, chains and triage all get
//! their work done by handing a [`Job`] to a [`Scheduler`].

mod agent_pass;
mod chores;
mod prompt;
mod recall;
mod recap;
mod resume;
mod scheduler;
mod ticket;
mod turns;
mod worktrees;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use scheduler::{Scheduler, run_job};
pub use turns::supervise;

use crate::agent::Agent;
use crate::config::Config;
use crate::exec::Progress;
use crate::run::{Job, JobResult};

/// The hidden subcommand that makes this binary a supervisor.
pub const SUPERVISE: &str = "supervise";

#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    pub limits: Limits,
    pub command: Option<String>,
    pub shows_output: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    Warning(String),
    Detail(String),
    Progress(Progress),
    Done(JobResult),
}

/// A plan's limits on simultaneous runs. They can tighten this machine's own, and never raise them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub concurrent: Option<u32>,
    pub per_agent: BTreeMap<String, u32>,
}

impl Limits {
    /// How many runs may go on at once.
    pub fn ceiling(&self, config: &Config) -> u32 {
        self.concurrent.map_or(config.concurrent, |limit| limit.min(config.concurrent))
    }

    /// The agent's name and limit, if it has both.
    fn of_agent(&self, agent: &Agent) -> Option<(String, u32)> {
        let name = agent.name.clone()?;
        let limit =
            agent.definition.concurrent.into_iter().chain(self.per_agent.get(&name).copied()).min()?;
        Some((name, limit))
    }
}
