//! The command that sends requests to its supervisor: what it may reach, and a note of what it has done so far.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::acts::{Acts, Assignment, Opinion, Submissions};
use super::masking;
use super::rules::{self, Rules};
use crate::base::clock::{self, Time};
use crate::base::{secrets, text};
use crate::board::{Action, Board, BoardConfig, Card, CardId, Field, Network, Subject};
use crate::config::{BoardSettings, Workspace};
use crate::exec::channel::{Answer, Request};
use crate::exec::{Place, Rights, Role};
use crate::git::Repo;
use crate::run::remote_watch::{Remote, RemoteWatch};
use crate::run::{BoardFacts, Checkout, Standing, Veto};

/// A run that asks in a loop must not fill the log.
const MOST_LOGGED_REFUSALS: usize = 50;

/// Carries out a request as the command line would. It is handed down, as that layer is above this one.
pub type Interpreter = fn(Request, &Arc<Asker>) -> Answer;

/// A command as its supervisor knows it. The command supplied none of this, so it cannot lie about its rights.
pub struct Asker {
    pub role: Role,
    pub place: Place,
    pub is_confined: bool,
    /// The owner's checkout.
    pub checkout: PathBuf,
    pub(super) git_dir: Option<PathBuf>,
    pub(super) settings: BoardSettings,
    pub(super) card: Option<CardId>,
    /// Whether that card was itself created by a run.
    is_on_a_runs_card: bool,
    pub(super) claim: String,
    /// The cards that it had in hand from the start.
    at_start: BTreeMap<CardId, Standing>,
    /// The cards that nobody had stopped when it began.
    pub(super) open_at_start: BTreeSet<CardId>,
    /// The cards that it is not to pick this time.
    giving_way: BTreeSet<CardId>,
    pub(super) submissions: Option<Box<dyn Submissions>>,
    remote: Arc<Remote>,
    acts: Mutex<Acts>,
}

impl Asker {
    pub(in crate::run) fn new(
        checkout: &Checkout,
        facts: &BoardFacts,
        watch: &RemoteWatch,
        role: Role,
        place: Place,
        rights: &Rights,
        assignment: Assignment,
    ) -> Asker {
        let (board, claimant) = (&facts.board, &facts.claimant);
        let card = assignment.card.as_ref().map(|(id, _)| *id);
        let claim = claimant.name_for(card);
        let held = board.cards.values().filter(|card| claimant.holds(card));
        let held = held.map(|card| (card.id, Standing::of(card, &board.config, &claim, clock::now())));
        Asker {
            role,
            place,
            is_confined: rights.sandbox().is_some(),
            checkout: checkout.path.clone(),
            git_dir: checkout.repo().map(|repo| repo.common_dir().to_owned()),
            settings: facts.settings.clone(),
            card,
            is_on_a_runs_card: card.and_then(|id| board.cards.get(&id)?.field(Field::FiledBy)).is_some(),
            at_start: held.chain(assignment.card).collect(),
            open_at_start: board
                .cards
                .values()
                .filter(|card| Veto::shown_by(card, &board.config).is_none())
                .map(|card| card.id)
                .collect(),
            claim,
            giving_way: if card.is_none() { facts.kept_from_pickers(clock::now()) } else { BTreeSet::new() },
            submissions: assignment.submissions,
            remote: watch.remote.clone(),
            acts: Mutex::default(),
        }
    }

    pub fn is_own(&self, repo: &Repo) -> bool {
        self.git_dir.as_deref() == Some(repo.common_dir())
    }

    /// Fails if it is confined and `repo` is not its own. `what` is the command, for the log.
    pub fn keep_to_own(&self, repo: Option<&Repo>, what: &str) -> Result<()> {
        if self.is_confined && !repo.is_some_and(|repo| self.is_own(repo)) {
            return Err(self.refuse(what, rules::ONLY_CREATE));
        }
        Ok(())
    }

    /// Whether it may change this card of `repo`.
    pub fn can_reach(&self, repo: &Repo, card: CardId) -> bool {
        let has_created_it = || self.acts().created.contains(&(repo.common_dir().to_owned(), card));
        !self.is_in_worktree() || (self.is_own(repo) && self.card == Some(card)) || has_created_it()
    }

    /// The cards of `repo` that its `pick` and `list` pass over: those that give way to others, and those that it has
    /// finished but which keep their status until they have passed.
    pub fn passed_over(&self, repo: &Repo) -> BTreeSet<CardId> {
        if !self.is_own(repo) {
            BTreeSet::new()
        } else if self.settings.holds_back_finished_cards() {
            &self.giving_way | &self.acts().submitted
        } else {
            self.giving_way.clone()
        }
    }

    /// What a write to `repo` needs of the remote. A lease settles whose the assigned card is, so only the choice
    /// of a card or of an id has to be put to the remote first.
    pub fn network(&self, repo: &Repo, subject: Subject) -> Network {
        let can_wait = || (self.card.is_some() && subject == Subject::Named) || !self.remote.answers();
        if self.is_own(repo) && can_wait() { Network::Unused } else { Network::IfReachable }
    }

    /// Publishes what was written to its own board without the network. Once its card is submitted the run is about to
    /// end, so that is left to the push that ends the pass, or to the next look.
    pub fn publish(&self) {
        if !self.card.is_some_and(|card| self.acts().submitted.contains(&card)) {
            self.remote.publish();
        }
    }

    /// Takes back the submission of its assigned card, if there is one.
    pub fn withdraw(&self) -> Result<()> {
        self.card.map_or(Ok(()), |card| self.withdraw_card(card))
    }

    /// A later one replaces an earlier.
    pub fn give_opinion(&self, opinion: Opinion) {
        self.acts().opinion = Some(opinion);
    }

    /// Notes a refusal for the log, and returns it as an error.
    pub fn refuse(&self, what: &str, why: &str) -> anyhow::Error {
        let mut acts = self.acts();
        if acts.refusals.len() < MOST_LOGGED_REFUSALS {
            acts.refusals.push(secrets::mask(text::head(&format!("{what} -- {why}"), 500)));
        }
        anyhow::anyhow!("{why}")
    }

    /// The veto on its assigned card. Once there is one it stands, whatever happens to the card afterwards.
    pub(in crate::run) fn find_veto(&self, board: &Board, now: Time) -> Option<Veto> {
        let (id, mut acts) = (self.card?, self.acts());
        // A card that cannot be read just now is not a veto.
        if acts.veto.is_none()
            && let (Ok(card), Ok(config)) = (board.card(id), board.config())
        {
            let veto = |standing: &Standing| {
                standing.veto(card.as_ref(), &config, &self.settings.skip_statuses, now)
            };
            let is_own_write =
                acts.allowed.as_ref().is_some_and(|(card, standing)| *card == id && veto(standing).is_none());
            let on_card = if is_own_write { None } else { self.standing(&acts, id).and_then(veto) };
            acts.veto = on_card.or_else(|| self.remote.veto());
        }
        acts.veto.clone()
    }

    pub(in crate::run) fn acts(&self) -> MutexGuard<'_, Acts> {
        self.acts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn standing<'a>(&'a self, acts: &'a Acts, card: CardId) -> Option<&'a Standing> {
        acts.touched.get(&card).or_else(|| self.at_start.get(&card))
    }

    fn is_in_worktree(&self) -> bool {
        self.settings.workspace == Workspace::Worktree && self.card.is_some()
    }

    pub(super) fn withdraw_card(&self, card: CardId) -> Result<()> {
        if let Some(submissions) = &self.submissions
            && self.acts().submitted.contains(&card)
        {
            submissions.withdraw(card)?;
            self.acts().submitted.remove(&card);
        }
        Ok(())
    }

    /// Holds a write on the board with this git directory to the rules that need nothing stored.
    pub(super) fn apply_rules(
        &self,
        git_dir: &Path,
        settings: &BoardSettings,
        action: Action,
        found: Option<&Card>,
        card: &mut Card,
        config: &BoardConfig,
    ) -> Result<()> {
        let acts = self.acts().clone();
        let is_own_board = self.git_dir.as_deref() == Some(git_dir);
        let rules = Rules {
            config,
            settings,
            is_in_worktree: self.is_in_worktree(),
            is_on_a_runs_card: self.is_on_a_runs_card,
            is_guest: self.is_confined && !is_own_board,
            can_submit: is_own_board && self.submissions.is_some(),
            is_assigned: is_own_board && found.is_some() && self.card == Some(card.id),
            has_created_it: found.is_some() && acts.created.contains(&(git_dir.to_owned(), card.id)),
            created: acts.created.len(),
        };
        masking::mask_additions(found.unwrap_or(&Card::default()), card);
        if found.is_some_and(|found| !found.blocked || found.block_reason != card.block_reason) {
            card.ascribe_block_to_run();
        }
        let judged = match found {
            Some(found) => rules.check_change(action, found, card),
            None => rules.admit(card, self.card),
        };
        judged.map_err(|why| self.refuse(&format!("karr {}", action.name()), &why))
    }
}
