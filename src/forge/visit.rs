//! One visit to a board's forge: what its steps share, and the loop that takes them for a card.
//!
//! Looking needs no lease. Before its first step a visit takes the lease and pulls, and then looks again.

use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tracing::{info, warn};

use super::api::Api;
use super::memory::{Again, is_of_interest};
use super::next::{Step, next};
use super::posts::Mark;
use super::writers::Writers;
use super::{Mailbox, OpenQuestion};
use crate::base::clock;
use crate::board::{Action, Actor, Board, BoardConfig, Card, CardId, Field, Transacted, Transaction};
use crate::config::ForgeSettings;
use crate::delivery::{self, Consent, Inspector, Store};
use crate::exec::{Interrupted, Log, event_line};
use crate::run::lease::Lease;
use crate::run::{BoardFacts, Checkout, Machine};
use crate::workspace::Workspaces;

/// More than a card can need between being made and being settled.
const MOST_STEPS: usize = 30;

/// Marks an error that the next visit may well not meet, such as a lost race for a card.
#[derive(Debug, thiserror::Error)]
#[error("the board cannot be brought into line with the forge just now")]
pub struct Passing;

pub struct Visit<'a> {
    pub machine: &'a Machine,
    pub checkout: &'a Checkout,
    pub board: &'a Board,
    pub workspaces: Workspaces<'a>,
    pub facts: BoardFacts,
    pub settings: ForgeSettings,
    pub api: Api,
    pub writers: Writers,
    pub mailbox: Option<&'a dyn Mailbox>,
    /// Names it in leases.
    pub id: String,
    /// How many steps it has taken.
    pub steps: usize,
    turn: Turn<'a>,
}

/// Whether a visit may write.
enum Turn<'a> {
    NotAskedFor,
    /// With when the lease was last renewed. A board that is not shared needs none.
    Ours(Option<(Held<'a>, Instant)>),
    AnotherMachines,
}

/// A lease that is freed when this is dropped, unless the remote has yet to hear what was done under it.
pub struct Held<'a>(Lease, &'a Board);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        if matches!(self.1.has_unpublished(), Ok(false)) {
            // The next tick tries again.
            self.0.free(self.1.repo()).unwrap_or_else(|error| info!("{error:#}"));
        }
    }
}

/// Whether the card may have a next step now.
#[derive(PartialEq)]
pub enum Then {
    GoOn,
    Wait,
}

impl<'a> Visit<'a> {
    pub fn new(
        (machine, checkout): (&'a Machine, &'a Checkout),
        (facts, settings): (BoardFacts, ForgeSettings),
        api: Api,
        mailbox: Option<&'a dyn Mailbox>,
    ) -> Result<Visit<'a>> {
        let parts = checkout.board.as_ref().zip(checkout.workspaces(&machine.config, &facts.settings));
        let (board, workspaces) = parts.context("this is no git repository; remove `forge`")?;
        let (writers, id) = (Writers::new(&settings.trusted), format!("{:016x}", fastrand::u64(..)));
        let turn = Turn::NotAskedFor;
        Ok(Visit {
            machine,
            checkout,
            board,
            workspaces,
            facts,
            settings,
            api,
            writers,
            mailbox,
            id,
            steps: 0,
            turn,
        })
    }

    /// Takes the card's steps until it rests.
    pub fn see_to(&mut self, id: CardId) -> Result<Again> {
        // The steps that have been taken since the cards and the code were fetched for this card.
        let mut taken = None;
        if self.board.card(id)?.is_some_and(|card| self.lacks_work(&card)) {
            self.fetch()?;
        }
        for _ in 0..MOST_STEPS {
            ensure!(self.machine.stop.signal().is_none(), Interrupted);
            let store = Store::of(self.checkout);
            let Some(card) = self.board.card(id)?.filter(|card| is_of_interest(card, &self.facts)) else {
                return store.hear(id, None).map(|()| Again::OnNews);
            };
            let now = self.situation(&card)?;
            store.hear(id, now.word())?;
            let step = next(&now);
            if step == Step::Rest {
                let is_to_land = now.review.is_some_and(|review| {
                    review.proposal.consent != Consent::Lacking
                        || (self.facts.settings.lands_by_itself()
                            && review.proposal.evidence.flags.is_empty())
                });
                return Ok(if is_to_land { Again::InEachPoll } else { Again::OnNews });
            }
            if !self.take_turn()? {
                return Ok(Again::InEachPoll);
            }
            if taken.is_none_or(|count| count > 0 && step.is_final()) {
                self.checkout.pull().map_err(|hold| anyhow!("{hold}")).context(Passing)?;
                self.fetch()?;
                taken = Some(0);
                continue;
            }
            let then = self.take(step, &card, &now)?;
            self.reread()?;
            if then == Then::Wait {
                return Ok(Again::InEachPoll);
            }
            (taken, self.steps) = (taken.map(|count| count + 1), self.steps + 1);
        }
        bail!("the forge does not show what was done for it; look at its pull request")
    }

    fn lacks_work(&self, card: &Card) -> bool {
        self.facts.is_in_review(card)
            && Inspector::new(&self.machine.config, self.checkout, &self.facts)
                .is_ok_and(|it| it.lacks_work(card))
    }

    /// Whether it may write. Call it before each step, as it also renews the lease.
    pub(super) fn take_turn(&mut self) -> Result<bool> {
        match &mut self.turn {
            Turn::NotAskedFor if !self.checkout.has_remote() => self.turn = Turn::Ours(None),
            Turn::NotAskedFor => {
                let lease = Lease::on_the_forge(&self.id);
                self.turn = match self.win(&lease)? {
                    true => Turn::Ours(Some((self.held(lease), Instant::now()))),
                    false => Turn::AnotherMachines,
                };
            }
            Turn::Ours(Some((Held(lease, board), renewed))) if renewed.elapsed() > lease.length / 3 => {
                match lease.keep(board.repo(), None, clock::now()).context(Passing)? {
                    None => *renewed = Instant::now(),
                    Some(_) => self.turn = Turn::AnotherMachines,
                }
            }
            Turn::Ours(_) | Turn::AnotherMachines => {}
        }
        Ok(matches!(self.turn, Turn::Ours(_)))
    }

    pub(super) fn win(&self, lease: &Lease) -> Result<bool> {
        if !self.checkout.has_remote() {
            return Ok(true);
        }
        // If this process dies, a tick frees the lease.
        self.checkout.owe_push();
        lease
            .win(self.board.repo(), clock::now())
            .map_err(|halt| anyhow!("{}", halt.into_hold()))
            .context(Passing)
    }

    pub(super) fn held(&self, lease: Lease) -> Held<'a> {
        Held(lease, self.board)
    }

    /// Gives back the lease, and the interface with what that has learnt.
    pub fn leave(self) -> Api {
        self.api
    }

    pub(super) fn fetch(&mut self) -> Result<()> {
        self.reread()?;
        let place = (&self.machine.config, self.checkout, &self.facts);
        delivery::fetch_for(place, delivery::unmerged(&self.facts), None).context(Passing)
    }

    /// The settings are read again too, as their owner may have had second thoughts about a landing.
    pub(super) fn reread(&mut self) -> Result<()> {
        self.facts = BoardFacts::at(self.machine, self.checkout)?;
        let is_wanted = settings_in_force(self.machine, &self.facts) == Some(&self.settings);
        if is_wanted {
            Ok(())
        } else {
            Err(anyhow!("it has been paused, or its settings have changed").context(Passing))
        }
    }

    /// Changes a card and publishes that, unless its link is no longer what it was when the card was `seen`.
    pub(super) fn amend(
        &self,
        seen: &Card,
        change: impl Fn(&mut Card, &BoardConfig) -> Result<()>,
    ) -> Result<Card> {
        let write = || {
            self.board.amend(seen.id, &Actor::foundation(), Action::Edit, |card, config| {
                ensure!(card.field(Field::Forge) == seen.field(Field::Forge), "the card has just changed");
                change(card, config).map(|()| true)
            })
        };
        let written = self.board.transact(Transaction::default(), write);
        let card = written.and_then(Transacted::published);
        card.and_then(|card| card.context("the card has just been deleted")).context(Passing)
    }

    /// For a change that was decided on all of the card.
    pub(super) fn amend_unchanged(
        &self,
        seen: &Card,
        change: impl Fn(&mut Card, &BoardConfig) -> Result<()>,
    ) -> Result<Card> {
        self.amend(seen, |card, config| {
            ensure!(card == seen, "the card has just changed");
            change(card, config)
        })
    }

    pub(super) fn mark(&self, card: &Card, post: &str) -> Mark {
        Mark::new(self.board.id().as_deref(), card, post)
    }

    pub(super) fn question(&self, id: u64) -> Option<OpenQuestion> {
        self.mailbox?.open_question(id)
    }

    pub(super) fn event(&self, card: CardId, what: &str) {
        log((self.checkout, &self.facts), &format!("task#{card} -- {what}"));
    }
}

/// `None` if the board has no forge, or if nothing is to happen on it now.
pub(super) fn settings_in_force<'f>(machine: &Machine, facts: &'f BoardFacts) -> Option<&'f ForgeSettings> {
    let is_open =
        || facts.distrust.is_none() && facts.read_only.is_none() && facts.board.config.disabled().is_none();
    facts.settings.forge.as_ref().filter(|_| is_open() && machine.paused().is_none())
}

/// Adds a line to the board's log.
pub fn log((checkout, facts): (&Checkout, &BoardFacts), event: &str) {
    let line = event_line(&format!("FORGE {event}"), clock::now());
    info!("{line}");
    let opened =
        checkout.exclude_own_files().and_then(|()| Log::open(checkout.log(), facts.settings.log_max_size));
    opened.map_or_else(|error| warn!("{error:#}"), |mut log| log.event(&line));
}
