//! When a board's forge is visited, what for, and what its owner hears of trouble there. No trouble stops an agent.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tracing::{info, warn};

use super::api::{self, Access, Cache, Failure, Fault, Issue, Pause};
use super::link::Link;
use super::memory::{Again, Memory, Remedy, Trouble, is_of_interest, state_of};
use super::visit::{self, Passing, Visit, settings_in_force};
use super::{Mailbox, intake};
use crate::base::clock::{self, MINUTE};
use crate::base::lock::{self, Lock};
use crate::base::{files, secrets, waits};
use crate::board::{Card, CardId};
use crate::config::ForgeSettings;
use crate::git::PushError;
use crate::run::{BoardFacts, Checkout, Machine};
use crate::workspace;

/// What a trouble is about that is no one card's or issue's.
const THE_FORGE: &str = "";

/// What a visit is for.
#[derive(Clone, Copy, PartialEq)]
enum Errand {
    /// The forge's news if a poll is due, and the board's in any case.
    Poll,
    BoardsNews,
    Card(CardId),
}

/// How each thing that was seen to has ended, by what it is.
type Outcomes = BTreeMap<String, Option<anyhow::Error>>;

/// Fails if the board is not one whose cards can have pull requests.
pub fn check_board(facts: &BoardFacts) -> Result<()> {
    ensure!(
        facts.board.config.review_status(&facts.settings.skip_statuses).is_some(),
        "the board has no column in which a card can wait for its merge; give it the status `review`"
    );
    let local_base =
        facts.settings.base.as_deref().filter(|base| workspace::branch_on_origin(base).is_none());
    local_base.map_or(Ok(()), |base| {
        Err(anyhow!("the base {base} is no branch of the forge; write `base: origin/{base}`"))
    })
}

/// Whether [`poll`] would visit the forge.
pub fn is_due(machine: &Machine, checkout: &Checkout, facts: &BoardFacts) -> bool {
    settings_in_force(machine, facts).is_some_and(|settings| {
        let memory = Memory::load(checkout);
        is_poll_due(checkout, settings, &memory) || !memory.changed(checkout, facts).is_empty()
    })
}

/// For a tick, which has just pulled the board.
pub fn poll(machine: &Machine, checkout: &Checkout, mailbox: &dyn Mailbox) {
    // Whoever has the lock is doing the same.
    report(exchange((machine, checkout), (Errand::Poll, Duration::ZERO), Some(mailbox)));
}

/// Shows the forge what has happened on the board since the last visit. Returns whether that has changed anything.
pub fn tell(machine: &Machine, checkout: &Checkout) -> bool {
    report(exchange((machine, checkout), (Errand::BoardsNews, MINUTE), None))
}

/// For a person who waits for the result, and so hears of any trouble.
pub fn see_to(machine: &Machine, checkout: &Checkout, card: CardId) -> Result<()> {
    let facts = BoardFacts::at(machine, checkout)?;
    ensure!(settings_in_force(machine, &facts).is_some(), "the board is paused or disabled");
    let (_, outcomes) = exchange((machine, checkout), (Errand::Card(card), MINUTE), None)?;
    outcomes.into_values().flatten().next().map_or(Ok(()), Err)
}

fn report(exchanged: Result<(usize, Outcomes)>) -> bool {
    exchanged.inspect_err(|error| warn!("forge: {error:#}")).is_ok_and(|(steps, _)| steps > 0)
}

fn is_poll_due(checkout: &Checkout, settings: &ForgeSettings, memory: &Memory) -> bool {
    memory.is_poll_due(clock::now()) || checkout.repo().is_some_and(|repo| Access::is_at_hand(repo, settings))
}

/// Also returns how many steps were taken.
fn exchange(
    (machine, checkout): (&Machine, &Checkout),
    (errand, patience): (Errand, Duration),
    mailbox: Option<&dyn Mailbox>,
) -> Result<(usize, Outcomes)> {
    files::make_dir(&checkout.private)?;
    let take_lock = || Lock::attempt(&checkout.forge_lock(), lock::Access::Exclusive).transpose();
    let Some(_lock) = waits::within(patience, take_lock).transpose()? else { return Ok(Default::default()) };
    let (facts, mut memory) = (BoardFacts::at(machine, checkout)?, Memory::load(checkout));
    let Some(settings) = settings_in_force(machine, &facts).cloned() else { return Ok(Default::default()) };
    let polls = errand == Errand::Poll && is_poll_due(checkout, &settings, &memory);
    let cards = if let Errand::Card(id) = errand { vec![id] } else { memory.changed(checkout, &facts) };
    if !polls && cards.is_empty() {
        return Ok(Default::default());
    }
    let mut round = Round { memory: &mut memory, outcomes: Outcomes::new(), steps: 0, is_complete: false };
    let ended = round.make((machine, checkout), (facts, settings), (&cards, polls), mailbox);
    let Round { mut outcomes, steps, is_complete, .. } = round;
    outcomes.insert(THE_FORGE.to_owned(), ended.err());
    if machine.stop.signal().is_none() {
        let facts = BoardFacts::at(machine, checkout)?;
        memory
            .cards
            .retain(|id, _| facts.board.cards.get(id).is_some_and(|card| is_of_interest(card, &facts)));
        for news in note_troubles(&mut memory, &outcomes, is_complete) {
            visit::log((checkout, &facts), &format!("trouble -- {}", news.text));
            if news.remedy == Remedy::Owner && !matches!(errand, Errand::Card(_)) {
                warn!("forge: {}", news.text);
            }
        }
        memory.save(checkout)?;
    }
    Ok((steps, outcomes))
}

/// The work of one visit, and what has come of it so far.
struct Round<'m> {
    memory: &'m mut Memory,
    outcomes: Outcomes,
    steps: usize,
    /// Whether it has read everything, so that a trouble which it has not met is over.
    is_complete: bool,
}

impl Round<'_> {
    fn make(
        &mut self,
        (machine, checkout): (&Machine, &Checkout),
        (facts, settings): (BoardFacts, ForgeSettings),
        (cards, polls): (&[CardId], bool),
        mailbox: Option<&dyn Mailbox>,
    ) -> Result<()> {
        let board = checkout.board.as_ref().context("this is no git repository; remove `forge`")?;
        // Stored before the first request, so that neither a failure nor a kill has every tick call again.
        for card in cards.iter().filter_map(|id| facts.board.cards.get(id)) {
            if !self.memory.cards.contains_key(&card.id) {
                intake::drop_if_second(board, card).context(Passing)?;
            }
            self.memory.cards.insert(card.id, (state_of(card, checkout, &facts), Again::InEachPoll));
        }
        self.memory.polled = polls.then(clock::now).or(self.memory.polled);
        self.memory.save(checkout)?;
        check_board(&facts)?;
        let (access, answers) =
            (Access::find(machine, board.repo(), &settings)?, checkout.private.join("forge-answers.json"));
        let pause = Pause::of(&machine.config, &access);
        let api = api::open(access, pause, Cache::load(&answers))?;
        let mut visit = Visit::new((machine, checkout), (facts, settings), api, mailbox)?;
        let ended = if polls { self.poll(&mut visit) } else { self.see_to_all(&mut visit, cards) };
        for login in visit.writers.unknown() {
            let problem = anyhow!(
                "it does not tell this token whether {login} may push, so their words wait; list them under `trusted` if they count"
            );
            self.outcomes.insert(format!("login {login}"), Some(problem));
        }
        self.steps = visit.steps;
        let mut cache = visit.leave().into_cache();
        if self.is_complete {
            cache.drop_unused();
        }
        cache.save(&answers).and(ended)
    }

    fn poll(&mut self, visit: &mut Visit) -> Result<()> {
        let (began, issues, pulls) =
            (clock::now(), visit.api.labelled(&visit.settings.label)?, visit.api.open_pulls()?);
        let is_thorough = self.memory.is_thorough_poll_due(began);
        let is_read = |updated| !is_thorough && self.memory.has_read(updated);
        let quiet_issues = issues.iter().filter(|issue| is_read(issue.updated_at)).map(|issue| issue.number);
        let quiet = BTreeSet::from_iter(
            quiet_issues.chain(pulls.iter().filter(|it| is_read(it.updated_at)).map(|it| it.number)),
        );
        let has_news = |card: &&Card| {
            let link = Link::of(card, visit.api.repository.id).ok().flatten();
            is_thorough
                || self.memory.cards.get(&card.id).is_none_or(|(_, again)| *again == Again::InEachPoll)
                || link.is_some_and(|link| {
                    link.issue.iter().chain(&link.pull).any(|number| !quiet.contains(number))
                })
        };
        let of_interest = visit.facts.board.cards.values().filter(|card| is_of_interest(card, &visit.facts));
        let mut cards = Vec::from_iter(of_interest.filter(has_news).map(|card| card.id));
        let known = visit.board.taken_in()?;
        let mut new: Vec<&Issue> = issues
            .iter()
            .filter(|issue| !quiet.contains(&issue.number) && !known.contains(&visit.name_of(issue)))
            .collect();
        new.sort_by_key(|issue| issue.number);
        for issue in new {
            cards.extend(self.note(format!("issue #{}", issue.number), visit.take_in(issue))?.flatten());
        }
        self.see_to_all(visit, &cards)?;
        if is_thorough {
            (self.memory.thorough, self.is_complete) = (Some(began), true);
        }
        Ok(())
    }

    /// What is done for one card can free another: those that are built on it, or the one whose branch it goes to.
    fn see_to_all(&mut self, visit: &mut Visit, cards: &[CardId]) -> Result<()> {
        let mut queue = Vec::from_iter(cards.iter().rev().copied());
        while let Some(id) = queue.pop() {
            let before = visit.steps;
            let again = self.note(format!("card #{id}"), visit.see_to(id))?.unwrap_or(Again::InEachPoll);
            let Some(card) = visit.facts.board.cards.get(&id) else { continue };
            self.memory.cards.insert(id, (state_of(card, visit.checkout, &visit.facts), again));
            if visit.steps > before {
                let is_related =
                    |other: &&Card| other.depends_on.contains(&id) || card.depends_on.contains(&other.id);
                let related =
                    visit.facts.board.cards.values().filter(|other| is_of_interest(other, &visit.facts));
                let related = Vec::from_iter(
                    related.filter(is_related).map(|other| other.id).filter(|id| !queue.contains(id)),
                );
                queue.splice(..0, related);
            }
        }
        Ok(())
    }

    /// One card's trouble keeps no other waiting. Fails if the forge will serve none of them.
    fn note<T>(&mut self, subject: String, result: Result<T>) -> Result<Option<T>> {
        let (value, trouble) = match result {
            Ok(value) => (Some(value), None),
            Err(error) => match Failure::fault_of(&error) {
                Some(Fault::Away | Fault::Limited(_) | Fault::BadToken) => return Err(error),
                // These say the same for every card, and are told once.
                Some(Fault::Refused(403) | Fault::Malformed) => (None, Some(error)),
                _ => (None, Some(error.context(subject.clone()))),
            },
        };
        self.outcomes.insert(subject, trouble);
        Ok(value)
    }
}

/// Returns the troubles that are news.
fn note_troubles(memory: &mut Memory, outcomes: &Outcomes, is_complete: bool) -> Vec<Trouble> {
    let (before, mut news) = (memory.troubles.clone(), Vec::<Trouble>::new());
    memory.troubles.retain(|subject, _| !is_complete && !outcomes.contains_key(subject));
    for (subject, error) in outcomes.iter().filter_map(|(subject, error)| Some((subject, error.as_ref()?))) {
        let since = before.get(subject).map_or(clock::now(), |earlier| earlier.since);
        let trouble = Trouble {
            text: secrets::mask_variables(&format!("{error:#}")),
            since,
            remedy: remedy_for(error),
        };
        if before.values().chain(&news).all(|known| known.text != trouble.text) {
            news.push(trouble.clone());
        } else {
            info!("forge: {}", trouble.text);
        }
        memory.troubles.insert(subject.clone(), trouble);
    }
    news
}

fn remedy_for(error: &anyhow::Error) -> Remedy {
    let is_lost_push = |push: &PushError| push.lost_race() || matches!(push, PushError::Unreachable(_));
    let passes = error.is::<Passing>()
        || error.downcast_ref().is_some_and(is_lost_push)
        || matches!(Failure::fault_of(error), Some(Fault::Away | Fault::Limited(_)));
    if passes { Remedy::Time } else { Remedy::Owner }
}
