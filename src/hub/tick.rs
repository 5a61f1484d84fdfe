//! What a plain tick does about the hub. It runs no step, and trouble with the hub only warns.

use std::path::PathBuf;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::coordinator::{Deviation, coordinate};
use super::mailbox::{self, Effect, Question};
use super::store::Hub;
use super::sync::FLEET;
use crate::base::clock;
use crate::config::Config;
use crate::run::{Machine, record};
use crate::supervisor::Limits;

/// How long the boards wait for the hub's remote.
const PATIENCE: Duration = Duration::from_secs(3);

/// The pull of the hub and what follows from it, which may go on beside the boards. Dropping it waits for its end.
#[derive(Default)]
pub struct HubPull(Option<JoinHandle<()>>);

impl Drop for HubPull {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

/// Pulls the hub, gives answers to the cards that wait for them, and returns the chain header's limits.
pub fn before_tick(machine: &Machine) -> (Limits, HubPull) {
    let Some(hub) = Hub::find(&machine.config) else { return Default::default() };
    let mut hub_pull = HubPull::default();
    if !machine.dry_run {
        // Steps and the coordinator run in the hub, which need not be among the boards that the tick looks at.
        record::end_orphans_at(&machine.config, hub.root());
        let (config, (done, is_done)) = (machine.config.clone(), mpsc::channel());
        hub_pull.0 = Some(thread::spawn(move || {
            if let Some(hub) = Hub::find(&config) {
                hub.pull_or_warn();
                serve_mailbox(&config, &hub)
                    .unwrap_or_else(|error| warn!("{}: {error:#}", hub.cannot("read")));
            }
            let _ = done.send(());
        }));
        let _ = is_done.recv_timeout(PATIENCE);
    }
    let header = hub.header().inspect_err(|error| warn!("{}: {error:#}", hub.cannot("read")));
    (header.ok().flatten().map(|header| header.limits(&machine.config)).unwrap_or_default(), hub_pull)
}

/// Calls the coordination agent, once, if anything wants it. `unrouted` has each board with a workable card
/// for which the assignment was asked in vain, with the reason.
pub fn after_tick(machine: &Machine, hub_pull: HubPull, unrouted: Vec<(PathBuf, String)>) {
    drop(hub_pull);
    if machine.stop.signal().is_some() {
        return;
    }
    // `before_tick` has warned of a hub that cannot be opened.
    let hub = Hub::require(&machine.config).ok();
    let mut deviations: Vec<_> =
        unrouted.into_iter().map(|(board, why)| Deviation::of_board(board, why)).collect();
    if let Some(hub) = &hub {
        let questions = hub.questions().unwrap_or_default();
        deviations.extend(questions.iter().filter_map(escalated_card));
        if !machine.dry_run && has_unpublished_card_question(hub, &questions) {
            hub.push_or_warn();
        }
    }
    coordinate(machine, hub.as_ref(), &deviations);
}

fn serve_mailbox(config: &Config, hub: &Hub) -> Result<()> {
    let (questions, now) = (hub.questions()?, clock::now());
    questions.iter().filter(|question| !question.is_settled(now)).for_each(|open| open.announce(config));
    mailbox::give_answers_to_cards(hub, config, &questions, now)
}

fn escalated_card(question: &Question) -> Option<Deviation> {
    let (card, Effect::Escalates { reason }) = (question.card.as_ref()?, question.effect(clock::now()))
    else {
        return None;
    };
    Some(Deviation::of_card(card.repo.clone(), format!("{reason} about card {}", card.id), question.id))
}

/// The remote may have been away when an agent asked, and nothing but a tick may ever run here.
fn has_unpublished_card_question(hub: &Hub, questions: &[Question]) -> bool {
    let about_cards: Vec<_> =
        questions.iter().filter(|q| q.card.is_some() && q.answer.is_none()).map(|q| q.version).collect();
    !about_cards.is_empty()
        && hub
            .repo
            .unpublished(FLEET)
            .is_ok_and(|updates| updates.iter().any(|update| about_cards.contains(&update.new)))
}
