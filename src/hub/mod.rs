//! The hub: a git repository through which machines share one chain of steps and a mailbox of questions.
//!
//! The git server is the only coordinator. Whatever must happen once is first won by a leased push, and the
//! loser does nothing. Refs and documents are those of App::karr, so both programs can share a hub.

mod chain;
mod coordinator;
mod mailbox;
mod plan;
mod precheck;
mod runlog;
mod step;
mod store;
mod sync;
mod tick;

use anyhow::{Context, Result};
use tracing::warn;

pub use chain::Chain;
pub use chain::{Summary, execute, rehearse};
pub use coordinator::coordinate;
pub use mailbox::{Answer, CardAtHand, Policy, Question};
pub use plan::Plan;
pub use step::{Kind, Step, StepState};
pub use store::Hub;
pub use sync::{Written, pull, push};
pub use tick::{HubPull, after_tick, before_tick};

use crate::config::Config;

/// The questions without an answer, as this clone has them. Trouble with the hub warns and gives none.
pub fn open_questions(config: &Config) -> Vec<Question> {
    look(config, Hub::open_questions)
}

/// Answers a question that is still open with any text, and gives that to its card without waiting for the next tick.
pub fn answer_for_card(config: &Config, id: mailbox::QuestionId, answer: Answer) -> Result<()> {
    let hub = Hub::require(config)?;
    hub.answer_freely(id, answer)?;
    mailbox::give_answers_to_cards(&hub, config, &hub.questions()?, crate::base::clock::now())
}

/// The chain's failed and stale steps, as this clone has them. Only a new plan moves those on.
pub fn troubled_steps(config: &Config) -> Vec<Step> {
    look(config, |hub| {
        let chain = hub.chain()?;
        let steps = chain.iter().flat_map(Chain::steps);
        Ok(steps.filter(|step| matches!(step.state, StepState::Failed | StepState::Stale)).cloned().collect())
    })
}

/// Pulls and pushes the hub, if the config names one.
pub fn sync(config: &Config) -> Result<()> {
    if config.hub.is_none() {
        return Ok(());
    }
    let hub = Hub::require(config)?;
    hub.pull()?;
    push(&hub.repo).with_context(|| hub.cannot("push"))
}

fn look<T>(config: &Config, read: impl FnOnce(&Hub) -> Result<Vec<T>>) -> Vec<T> {
    let read = |hub: Hub| read(&hub).inspect_err(|error| warn!("{}: {error:#}", hub.cannot("read"))).ok();
    Hub::find(config).and_then(read).unwrap_or_default()
}
