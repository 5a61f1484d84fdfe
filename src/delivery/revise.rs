//! A person's other two answers to a finished card: `revise` and `reject`. Each is one write to the card, which is
//! all that other machines need. The branches go afterwards.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tracing::warn;

use super::notes::dated;
use super::{Inspector, Review, Store, landing};
use crate::base::{clock, text};
use crate::board::{ARCHIVED, Action, Actor, Blocker, BoardConfig, Card, CardId, Field, Sender, Transaction};
use crate::config::{Workspace, own_command};
use crate::git::Commit;
use crate::run::{self, BoardFacts, BoardState, Checkout, Machine, tally};
use crate::workspace;

/// How long a run on the card gets to end and save its work, before its branch is left to a tick.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    FromItsWork,
    FromTheBase,
}

pub struct Answered {
    /// As it is now, or would be after a dry run.
    pub card: Card,
    /// The tip of the work that was thrown away.
    pub removed: Option<Commit>,
    /// The open cards that depend on it.
    pub dependents: Vec<CardId>,
    /// Where its work was done.
    pub workspace: Workspace,
}

/// One of the commands, on one board.
pub struct Answer<'a> {
    machine: &'a Machine,
    checkout: &'a Checkout,
    actor: &'a Actor,
    facts: BoardFacts,
}

impl<'a> Answer<'a> {
    pub fn on(machine: &'a Machine, checkout: &'a Checkout, actor: &'a Actor) -> Result<Answer<'a>> {
        Ok(Answer { machine, checkout, actor, facts: super::latest_facts(machine, checkout)? })
    }

    /// For a caller that has just pulled the cards and fetched the code.
    pub fn on_fresh(machine: &'a Machine, checkout: &'a Checkout, actor: &'a Actor) -> Result<Answer<'a>> {
        Ok(Answer { machine, checkout, actor, facts: BoardFacts::at(machine, checkout)? })
    }

    /// Sends back a card that is in review, or unblocks one that is blocked, with `words` for its agent.
    pub fn revise(&self, id: CardId, words: &str, start: Start) -> Result<Answered> {
        let answered = self.write(id, start, |card, config, _| {
            self.check_revisable(card, config)?;
            self.hand_back(card, config, (Sender::Person, words), start)
        })?;
        self.count_runs_after(id, Sender::Person).map(|()| answered)
    }

    /// The same for words from the forge. `prepare` gets the card first, in the same write, and may refuse it.
    pub fn pass_on(
        &self,
        id: CardId,
        said: (Sender, &str),
        prepare: impl Fn(&mut Card) -> Result<()>,
    ) -> Result<()> {
        self.write(id, Start::FromItsWork, |card, config, _| {
            prepare(card)?;
            self.hand_back(card, config, said, Start::FromItsWork)
        })?;
        self.count_runs_after(id, said.0)
    }

    fn check_revisable(&self, card: &Card, config: &BoardConfig) -> Result<()> {
        if let Blocker::Question(question) = card.blocker {
            let answer = own_command(&self.machine.config, &format!("answer {question} ANSWER"));
            bail!("it waits for question #{question}; answer that with `{answer}`");
        }
        if card.status == ARCHIVED || (config.is_terminal(&card.status) && !card.blocked) {
            bail!("it is {}, not in review; reopen it with `karr move`, or file a new card", card.status);
        }
        ensure!(
            card.blocked || card.is_in_review(config, &self.facts.settings.skip_statuses),
            "it is in {}, and neither in review nor blocked; add a note with `karr edit {} -a TEXT`, or `stop` it first",
            card.status,
            card.id
        );
        Ok(())
    }

    fn hand_back(
        &self,
        card: &mut Card,
        config: &BoardConfig,
        (sender, words): (Sender, &str),
        start: Start,
    ) -> Result<()> {
        let skipped = &self.facts.settings.skip_statuses;
        let is_stopped = !config.is_worked(&card.status, skipped);
        let (is_in_review, is_a_persons) = (card.is_in_review(config, skipped), sender.is_a_person());
        if is_stopped || is_in_review || start == Start::FromTheBase {
            card.reopen(config, clock::now())?;
        }
        if is_in_review && is_a_persons && !card.blocked {
            card.set_field(Field::SentBack, card.field(Field::Commit).map(str::to_owned));
        }
        // An answer such as "the second" means nothing without its question.
        if let Some(question) = card.block_reason.clone().filter(|_| card.blocked && sender == Sender::Forge)
        {
            card.append_note(dated(&format!("It was blocked: {question}")));
        }
        card.unblock();
        card.release();
        card.set_field(Field::Landed, None);
        card.append_note(dated(&match sender {
            Sender::Ci => format!("CI sent it back:\n\n{}", text::fence(words)),
            Sender::Person | Sender::Forge => format!("A person sent it back: {words}"),
            Sender::Landing | Sender::Reviewer => format!("It was sent back: {words}"),
        }));
        card.set_returned(Some((sender, words)));
        Review::write_to(None, card);
        if is_a_persons {
            card.set_field(Field::Objections, None);
        }
        if start == Start::FromTheBase {
            for field in [Field::Branch, Field::Commit, Field::Verified, Field::WorkOn] {
                card.set_field(field, None);
            }
        }
        Ok(())
    }

    /// Only a person's return starts the count afresh.
    fn count_runs_after(&self, id: CardId, sender: Sender) -> Result<()> {
        if self.machine.dry_run {
            return Ok(());
        }
        let so_far = if sender.is_a_person() { None } else { Store::of(self.checkout).latest(id)? };
        BoardState::update(self.checkout, |state| match so_far {
            Some(delivery) => tally::carry_on(state, id, delivery.history.runs, &delivery.target),
            None => tally::clear(state, id),
        })
    }

    /// Archives a card that is finished, blocked or being worked, and throws its work away.
    pub fn reject(&self, id: CardId, words: Option<&str>) -> Result<Answered> {
        let inspector = Inspector::new(&self.machine.config, self.checkout, &self.facts)?;
        let card = super::find_card(self.checkout, id)?;
        // Work that cannot be read can be rejected all the same.
        let offer = inspector.offer(&card).unwrap_or_default();
        let is_empty = offer.as_ref().is_some_and(|offer| offer.is_empty());
        // A merge by hand, or a landing that was killed, leaves the card in review until the next tick.
        if let Some(offer) = offer
            && !is_empty
            && self.facts.is_in_review(&card)
            && inspector.workspaces.is_in_base(&offer)?
        {
            bail!("{} has its work already; `git revert` undoes work that has landed", offer.base.name);
        }
        self.write(id, Start::FromTheBase, |card, config, work| {
            let has_begun = card.blocked
                || card.is_in_review(config, &self.facts.settings.skip_statuses)
                || card.live_claim(config, clock::now()).is_some()
                || self.facts.is_in_hand(id)
                || card.field(Field::Commit).is_some()
                || work.is_some();
            ensure!(card.status != ARCHIVED, "it is archived already, not in review; `karr show {id}` says why");
            ensure!(
                config.position(ARCHIVED).is_some(),
                "this board has no status `{ARCHIVED}`; use `karr delete {id}`, which leaves its branch to you"
            );
            if config.is_terminal(&card.status) {
                bail!(
                    "it is {} already, not in review; `git revert` undoes work that has landed",
                    card.status
                );
            }
            ensure!(
                has_begun,
                "it is in {}, not in review, and has no work; `karr archive {id}` drops it",
                card.status
            );
            card.move_released(config, ARCHIVED, clock::now())?;
            card.unblock();
            card.append_note(dated(&words.map_or("A person rejected it.".to_owned(), |words| {
                format!("A person rejected it: {words}")
            })));
            // The cards that depend on it, or contain it, are held by the commit that it names. That of an empty
            // delivery is not its own.
            if let Some(work) = work {
                card.set_field(Field::Branch, (!is_empty).then(|| workspace::branch(id)));
                card.set_field(Field::Commit, (!is_empty).then(|| work.to_string()));
            }
            Ok(())
        })
    }

    /// `change` also gets the card's commit, if this clone has one.
    fn write(
        &self,
        id: CardId,
        start: Start,
        change: impl Fn(&mut Card, &BoardConfig, Option<Commit>) -> Result<()>,
    ) -> Result<Answered> {
        let (config, checkout) = (&self.machine.config, self.checkout);
        let mut card = super::find_card(checkout, id)?;
        let (board, workspaces) = checkout
            .board
            .as_ref()
            .zip(checkout.workspaces(config, &self.facts.settings))
            .context("there is no board")?;
        let work = workspaces.whereabouts(&card)?.commit();
        let change = |card: &mut Card, config: &BoardConfig| {
            change(card, config, work)?;
            if start == Start::FromTheBase {
                workspaces.check_branch_is_free(id)?;
                card.restart(clock::now());
            }
            Ok(true)
        };
        let mut removed = work.filter(|_| start == Start::FromTheBase);
        if self.machine.dry_run {
            change(&mut card, &self.facts.board.config)?;
        } else {
            let written = board
                .transact(Transaction::default(), || board.amend(id, self.actor, Action::Move, change))?;
            if let Some(error) = written.push_failure {
                checkout.owe_push();
                warn!("only this clone has the change so far ({error:#}); `karr sync` publishes it");
            }
            card = written.value.with_context(|| format!("card {id} has just been deleted"))?;
            if start == Start::FromTheBase {
                removed = self
                    .throw_away(&card, work)
                    .inspect_err(|error| warn!("its branch stays for now: {error:#}"))
                    .unwrap_or_default();
            }
        }
        let is_dependent = |other: &&Card| {
            other.depends_on.contains(&id) && !self.facts.board.config.is_terminal(&other.status)
        };
        let dependents = self.facts.board.cards.values().filter(is_dependent).map(|other| other.id).collect();
        let workspace = if work.is_some() { Workspace::Worktree } else { self.facts.settings.workspace };
        Ok(Answered { card, removed, dependents, workspace })
    }

    fn throw_away(&self, card: &Card, work: Option<Commit>) -> Result<Option<Commit>> {
        let (checkout, store) = (self.checkout, Store::of(self.checkout));
        let workspaces =
            checkout.workspaces(&self.machine.config, &self.facts.settings).context("there is no board")?;
        // If this process gets no further, a tick does the rest.
        store.watch(card.id)?;
        let lock = run::card_lock_within(checkout, card.id, PATIENCE)?;
        let _lock =
            lock.context("a run still has the card; a tick removes the branch once that has ended")?;
        let tips = workspaces.throw_away(card, work)?;
        store.stop_watching(card.id)?;
        if let Err(error) = landing::withdraw_work(&workspaces, card, &tips) {
            warn!("the remote still has the card's old work, which no run will start from: {error:#}");
        }
        Ok(tips.first().copied())
    }
}
