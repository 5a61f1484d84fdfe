//! What a run did to the cards and what it costs them: outcome, attempts, run counts, blocks. Pure.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::gate::Claimant;
use super::state::CardRuns;
use super::{BoardFacts, BoardState, Outcome, RunEnd};
use crate::base::clock::{MINUTE, Time};
use crate::base::{secrets, text};
use crate::board::{Card, CardId, Snapshot};
use crate::classify::{self, Class};
use crate::config::BoardSettings;

static NO_CARDS: BTreeSet<CardId> = BTreeSet::new();

/// What a run may cost its cards.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Blame {
    /// It ended without an error, or with one that only its card meets: it counts as a run, and may cost an attempt.
    Judged,
    /// It failed in a way that may be the card's doing: it counts as a run.
    Card,
    /// The provider or the agent failed.
    Agent,
    Nobody,
}

impl Blame {
    pub fn of(class: Class, elapsed: Duration) -> Blame {
        match class.blame() {
            classify::Blame::Provider | classify::Blame::Agent => Blame::Agent,
            classify::Blame::Card => Blame::Card,
            // A quick failure never got as far as the card.
            classify::Blame::Unknown if elapsed > MINUTE => Blame::Card,
            classify::Blame::Unknown => Blame::Nobody,
        }
    }

    pub fn parks_agent(self) -> bool {
        self == Blame::Agent
    }
}

/// Whether a run changed files, committed or not, which spares its card an attempt.
#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    Changed,
    Unchanged,
}

pub struct Run<'a> {
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    pub claimant: &'a Claimant,
    pub assigned: Option<CardId>,
    /// The cards that the agent wrote to in this run, and in the whole pass.
    pub touched: &'a BTreeSet<CardId>,
    pub engaged: &'a BTreeSet<CardId>,
    /// The cards that it called finished in this run, and in the whole pass.
    pub submitted: &'a BTreeSet<CardId>,
    pub handed_off: &'a BTreeSet<CardId>,
    /// Those of them that their delivery will charge or clear, and those that it has sent back.
    pub awaiting_checks: &'a BTreeSet<CardId>,
    pub sent_back: &'a BTreeSet<CardId>,
    pub files: Files,
    pub end: &'a RunEnd,
    pub blame: Blame,
    pub now: Time,
}

impl<'a> Run<'a> {
    pub fn changing_nothing(facts: &'a BoardFacts, blame: Blame, now: Time) -> Run<'a> {
        Run::on(&facts.board, &facts.claimant, blame, now)
    }

    fn on(board: &'a Snapshot, claimant: &'a Claimant, blame: Blame, now: Time) -> Run<'a> {
        Run {
            before: board,
            after: board,
            claimant,
            assigned: None,
            touched: &NO_CARDS,
            engaged: &NO_CARDS,
            submitted: &NO_CARDS,
            handed_off: &NO_CARDS,
            awaiting_checks: &NO_CARDS,
            sent_back: &NO_CARDS,
            files: Files::Unchanged,
            end: &RunEnd::ByItself,
            blame,
            now,
        }
    }

    fn has_moved(&self, id: CardId) -> bool {
        !self.sent_back.contains(&id)
            && (self.submitted.contains(&id) || self.before.cards.get(&id) != self.after.cards.get(&id))
    }

    fn is_stuck(&self, card: &Card) -> bool {
        if self.sent_back.contains(&card.id) {
            return true;
        }
        let is_ours = self.claimant.holds(card) || card.live_claim(&self.after.config, self.now).is_none();
        let was_in_hand = match self.assigned {
            Some(assigned) => card.id == assigned,
            None => {
                self.engaged.contains(&card.id)
                    && !self.handed_off.contains(&card.id)
                    && (card.claimed_by.is_some() || card.status == "in-progress")
                    && self.claimant.can_work(card, self.after, self.now)
            }
        };
        was_in_hand && is_ours && !self.has_moved(card.id)
    }

    fn got_this_run(&self, card: &Card) -> bool {
        // A card that waits in `review` keeps its claim, and gets no run by that.
        let holds = || {
            self.claimant.holds(card)
                && card.live_claim(&self.after.config, self.now).is_some()
                && self.claimant.can_work(card, self.after, self.now)
        };
        // In ticket mode the agent was sent to one card, so a claim on another is only left over.
        self.assigned == Some(card.id)
            || self.touched.contains(&card.id)
            || (self.assigned.is_none() && holds())
    }
}

pub fn outcome(run: &Run) -> Outcome {
    match run.assigned {
        Some(id) if run.has_moved(id) => Outcome::Progress,
        Some(_) => Outcome::Stuck,
        None if run.before.cards.keys().chain(run.after.cards.keys()).any(|id| run.has_moved(*id)) => {
            Outcome::Progress
        }
        None if run.after.cards.values().any(|card| run.is_stuck(card)) => Outcome::Stuck,
        None => Outcome::Idle,
    }
}

/// Updates the counters. Returns the cards to block, with the reason.
pub fn charge(state: &mut BoardState, run: &Run, settings: &BoardSettings) -> Vec<(CardId, String)> {
    forget_what_moved(state, run);
    let mut blocks = Vec::new();
    for card in run.after.cards.values().filter(|card| !card.blocked) {
        let is_stuck = run.is_stuck(card);
        if !is_stuck && !run.got_this_run(card) {
            continue;
        }
        let runs = count_run(state, run, card);
        let is_charged = run.blame == Blame::Judged && is_stuck && run.files == Files::Unchanged;
        let is_open =
            !run.awaiting_checks.contains(&card.id) && run.claimant.can_work(card, run.after, run.now);
        if is_charged && let Some(reason) = charge_attempt(state, card.id, run.end, settings) {
            blocks.push((card.id, reason));
        } else if is_counted(run.blame) && is_open {
            blocks.extend(enough_runs(runs, run.end, settings).map(|reason| (card.id, reason)));
        }
    }
    for (id, _) in &blocks {
        clear(state, *id);
    }
    blocks
}

/// Charges a card that its checks have sent back. `version` is the card with their note on it. Returns the reason
/// for a block if that was its last chance.
pub fn charge_refusal(
    state: &mut BoardState,
    (id, version): (CardId, String),
    (blame, end): (Blame, &RunEnd),
    settings: &BoardSettings,
) -> Option<String> {
    let runs = state.card_runs.get_mut(&id).map_or(0, |entry| {
        entry.version = version;
        entry.runs
    });
    let reason = match blame {
        Blame::Judged => {
            charge_attempt(state, id, end, settings).or_else(|| enough_runs(runs, end, settings))
        }
        Blame::Card => enough_runs(runs, end, settings),
        Blame::Agent | Blame::Nobody => None,
    };
    reason.inspect(|_| clear(state, id))
}

/// Has a card that came back from review go on counting from `runs`. `furthest` is that column, which it has held.
pub fn carry_on(state: &mut BoardState, id: CardId, runs: u32, furthest: &str) {
    state.card_runs.insert(id, CardRuns { runs, furthest: furthest.to_owned(), ..CardRuns::default() });
}

/// Gives the card a new start.
pub fn clear(state: &mut BoardState, id: CardId) {
    state.attempts.remove(&id);
    state.card_runs.remove(&id);
    state.provider_errors.remove(&id);
    state.budget_ends.remove(&id);
    state.quick_exits.remove(&id);
}

/// Adds an attempt, and gives the reason for a block if that was the last.
fn charge_attempt(
    state: &mut BoardState,
    id: CardId,
    end: &RunEnd,
    settings: &BoardSettings,
) -> Option<String> {
    let attempts = state.attempts.entry(id).or_default();
    *attempts = attempts.saturating_add(1);
    (*attempts >= settings.max_attempts).then(|| match end {
        RunEnd::ByItself => format!("auto-block: no progress after {attempts} attempts (foundation)"),
        end => not_finished(&format!("{attempts} attempts"), end),
    })
}

fn enough_runs(runs: u32, end: &RunEnd, settings: &BoardSettings) -> Option<String> {
    (settings.max_card_runs > 0 && runs >= settings.max_card_runs)
        .then(|| not_finished(&format!("{runs} runs"), end))
}

fn not_finished(after: &str, end: &RunEnd) -> String {
    let last = match end {
        RunEnd::ByItself => String::new(),
        end => format!("; the last run {}", text::one_line(&secrets::mask(&end.to_string()))),
    };
    format!("auto-block: not finished after {after}{last} (foundation)")
}

fn is_counted(blame: Blame) -> bool {
    matches!(blame, Blame::Judged | Blame::Card)
}

fn forget_what_moved(state: &mut BoardState, run: &Run) {
    // A run with an assigned card leaves the other cards' counts alone. They may be worked beside it, and it has seen
    // only part of what happened to them.
    let is_judged_here =
        |id: &CardId| run.assigned.is_none_or(|assigned| assigned == *id) || run.touched.contains(id);
    let moved_between_runs = |id: &CardId| {
        let seen = state.card_runs.get(id).map(|runs| &runs.version);
        seen.zip(run.before.versions.get(id)).is_some_and(|(seen, found)| *seen != found.to_string())
    };
    let is_closed = |board: &Snapshot, id: &CardId| {
        board.cards.get(id).is_none_or(|card| board.config.is_terminal(&card.status))
    };
    let is_over = |id: &CardId| is_closed(run.before, id) && is_closed(run.after, id);
    let moved_in_the_run = |id: &CardId| run.has_moved(*id) && !run.awaiting_checks.contains(id);
    let has_moved = |id: &CardId| is_judged_here(id) && (moved_in_the_run(id) || moved_between_runs(id));
    let cleared: Vec<CardId> =
        state.attempts.keys().filter(|id| is_over(id) || has_moved(id)).copied().collect();
    state.attempts.retain(|id, _| !cleared.contains(id));
    // A blocked card starts afresh when it is unblocked.
    let is_open = |id: &CardId| !is_over(id) && run.after.cards.get(id).is_some_and(|card| !card.blocked);
    state.card_runs.retain(|id, _| is_open(id));
    state.provider_errors.retain(|id, _| is_open(id));
    state.budget_ends.retain(|id, _| is_open(id));
    state.quick_exits.retain(|id, _| is_open(id));
}

/// The card's runs since it last got further than ever, this one included.
fn count_run(state: &mut BoardState, run: &Run, card: &Card) -> u32 {
    let position = |status: &str| run.after.config.position(status);
    let earlier = run.before.cards.get(&card.id).unwrap_or(card);
    let entry = state
        .card_runs
        .entry(card.id)
        .or_insert_with(|| CardRuns { furthest: earlier.status.clone(), ..CardRuns::default() });
    for (status, runs) in [(&earlier.status, u32::from(is_counted(run.blame))), (&card.status, 0)] {
        if position(status) > position(&entry.furthest) {
            (entry.furthest, entry.runs) = (status.clone(), 0);
        }
        entry.runs = entry.runs.saturating_add(runs);
    }
    entry.version = run.after.versions.get(&card.id).map(ToString::to_string).unwrap_or_default();
    entry.runs
}

#[cfg(test)]
mod tests {
    use super::*;

    fn board(status: &str, body: &str) -> Snapshot {
        let card = Card { id: 1, status: status.to_owned(), body: body.to_owned(), ..Card::default() };
        Snapshot { cards: [(1, card)].into(), ..Snapshot::default() }
    }

    /// Assigns card 1 for one run after another, each leaving it so. Returns the first run that blocks it.
    fn blocked_by_run(blame: Blame, leaves: impl Fn(usize) -> Snapshot) -> Option<usize> {
        let (settings, mut state) = (BoardSettings::default(), BoardState::default());
        let claimant = Claimant::new("me".to_owned(), &settings);
        (1..30).find(|n| {
            let (before, after) = (leaves(n - 1), leaves(*n));
            let run = Run {
                before: &before,
                assigned: Some(1),
                ..Run::on(&after, &claimant, blame, Time::UNIX_EPOCH)
            };
            !charge(&mut state, &run, &settings).is_empty()
        })
    }

    #[test]
    fn what_a_card_is_charged_follows_the_blame() {
        let blocked_by = |blame| blocked_by_run(blame, |_| board("todo", ""));
        assert_eq!(
            [Blame::Judged, Blame::Card, Blame::Agent, Blame::Nobody].map(blocked_by),
            [Some(2), Some(6), None, None]
        );
    }

    #[test]
    fn going_back_and_forth_earns_one_fresh_count_only() {
        assert_eq!(blocked_by_run(Blame::Judged, |n| board(["todo", "in-progress"][n % 2], "")), Some(7));
    }

    #[test]
    fn an_unexplained_exit_counts_against_the_card_only_after_a_minute() {
        assert_eq!(
            [MINUTE / 2, 2 * MINUTE].map(|elapsed| Blame::of(Class::Exit, elapsed)),
            [Blame::Nobody, Blame::Card]
        );
    }
}
