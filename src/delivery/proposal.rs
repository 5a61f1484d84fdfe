//! A delivery on a board with a forge, where it lands by the merge of its pull request.
//!
//! Nothing here talks to the forge. Whoever does reads a [`Proposal`], leaves a [`ForgeWord`] for the landing to go by,
//! and reports how the merge has ended.

use anyhow::Result;

use super::flags::{Flag, FlagKind};
use super::{Approval, Approver, Evidence, ForgeWord, Inspector, Stage, Store, flags};
use crate::base::text;
use crate::board::{Card, CardId, Field};
use crate::git::{Commit, Merge};
use crate::ledger::runs;
use crate::run::{self, BoardFacts, Checkout, Machine};
use crate::workspace::{Base, Offer};

/// A card in review, as it is to be shown on the forge.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub commit: Commit,
    pub base: Base,
    pub evidence: Evidence,
    /// The card whose branch it is to be compared with, if the base lacks what it was built on.
    pub parent: Option<CardId>,
    pub content: Content,
    /// The CI configuration that it changes, itself or through the cards beneath it.
    pub ci_files: Vec<String>,
    /// Whether the base has any such configuration.
    pub base_has_ci: bool,
    pub consent: Consent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    New,
    Empty,
    InTheBase,
}

/// How far this machine has come towards landing it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Consent {
    Lacking,
    /// A person has accepted it.
    Accepted,
    /// Its merge with the base as that is now has passed the check, so it is to be merged at once.
    Cleared,
    /// The same for `land: auto`.
    ClearedByPolicy,
}

impl Consent {
    pub fn is_cleared(self) -> bool {
        matches!(self, Consent::Cleared | Consent::ClearedByPolicy)
    }

    pub fn is_a_persons(self) -> bool {
        matches!(self, Consent::Accepted | Consent::Cleared)
    }
}

/// Changes with each delivery and each note, either of which takes an approval back.
pub(super) fn approved_version(card: &Card) -> String {
    text::digest(format!("{:?} {}", card.field(Field::Commit), card.body))
}

impl Inspector<'_> {
    /// `None` if this clone has no commit of it.
    pub fn proposal(&self, card: &Card) -> Result<Option<Proposal>> {
        let (repo, evidence) = (self.workspaces.repo(), self.evidence(card));
        let Some(commit) = self.commit_to_land(card)? else { return Ok(None) };
        let offer = self.offer_of(card, commit)?;
        let content = if offer.is_empty() {
            Content::Empty
        } else if self.workspaces.is_in_base(&offer)? {
            Content::InTheBase
        } else {
            Content::New
        };
        let is_topmost = |work: Commit| offer.beneath.iter().all(|(_, other)| repo.leads_to(*other, work));
        let parent = offer.beneath.iter().find(|(_, work)| is_topmost(*work)).or(offer.beneath.last());
        let base_tree = repo.tree_of(offer.base.commit)?;
        Ok(Some(Proposal {
            commit,
            parent: parent.map(|(id, _)| *id),
            content,
            ci_files: self.changed_ci(&offer)?,
            base_has_ci: flags::CI.iter().any(|path| repo.has_path(base_tree, path)),
            consent: self.consent(card, &evidence)?,
            base: offer.base,
            evidence,
        }))
    }

    /// The files that differ both from where it began and from the base as it is now.
    fn changed_ci(&self, offer: &Offer) -> Result<Vec<String>> {
        let repo = self.workspaces.repo();
        let since = |commit: Commit| -> Result<Vec<String>> {
            let changes = repo.changes(repo.tree_of(commit)?, offer.tree)?;
            Ok(changes.into_iter().map(|file| file.path).filter(|path| flags::is_ci(path)).collect())
        };
        let mut paths = since(repo.fork_point(offer.base.commit, offer.commit).unwrap_or(offer.base.commit))?;
        if !paths.is_empty() {
            let unlike_the_base = since(offer.base.commit)?;
            paths.retain(|path| unlike_the_base.contains(path));
        }
        Ok(paths)
    }

    /// The approval that waits for the forge, with the stage in which it does.
    pub(super) fn acceptance(&self, card: &Card) -> Result<Option<(Approval, Stage)>> {
        if self.facts.settings.forge.is_none() {
            return Ok(None);
        }
        let Some(delivery) = Store::of(self.checkout).latest(card.id)? else { return Ok(None) };
        let is_waiting = matches!(delivery.stage, Stage::Accepted | Stage::Mergeable(_));
        let approval =
            delivery.approval.filter(|approval| is_waiting && approval.version == approved_version(card));
        Ok(approval.map(|approval| (approval, delivery.stage)))
    }

    /// What a person has accepted, if that waits for the forge.
    pub(super) fn accepted_commit(&self, card: &Card) -> Result<Option<Commit>> {
        let approval = self.acceptance(card)?.map(|(approval, _)| approval);
        Ok(approval.filter(|approval| approval.by != Approver::Policy).map(|approval| approval.commit))
    }

    pub(super) fn consent(&self, card: &Card, evidence: &Evidence) -> Result<Consent> {
        let Some((approval, stage)) = self.acceptance(card)? else { return Ok(Consent::Lacking) };
        let is_auto = approval.by == Approver::Policy;
        let is_free = evidence.obstacle.is_none() && evidence.held.is_none();
        Ok(match stage {
            Stage::Mergeable(merge)
                if is_free
                    && (!is_auto || self.facts.settings.lands_by_itself())
                    && self.workspaces.known_base(Some(&merge.base.name)).as_ref() == Some(&merge.base) =>
            {
                if is_auto {
                    Consent::ClearedByPolicy
                } else {
                    Consent::Cleared
                }
            }
            _ if is_auto => Consent::Lacking,
            _ => Consent::Accepted,
        })
    }

    /// What the merge of this commit waits for on the forge. `None` if nothing does, as on a board without one.
    pub(super) fn forge_wait(&self, card: CardId, commit: Commit) -> Option<String> {
        self.facts.settings.forge.as_ref()?;
        self.forge_word(card, commit)
            .map_or(Some("for its pull request to be opened".to_owned()), |word| word.waits)
    }

    /// The flags that only a board with a forge has.
    pub(super) fn forge_flags(&self, card: &Card, offer: &Offer) -> Result<Vec<Flag>> {
        if self.facts.settings.forge.is_none() {
            return Ok(Vec::new());
        }
        let repo = self.workspaces.repo();
        let is_own = |commit: &Commit| !offer.beneath.iter().any(|(_, work)| repo.leads_to(*commit, *work));
        let commits = repo.commits_between(offer.base.commit, offer.commit)?.into_iter().filter(is_own);
        let messages = commits.map(|commit| repo.message_of(commit)).collect::<Result<Vec<_>>>()?;
        let failed =
            self.forge_word(card.id, offer.commit).map(|word| word.failed).filter(|it| !it.is_empty());
        let failed = failed.map(|paths| Flag { kind: FlagKind::CiFails, paths });
        let closed = flags::closed_issues(&messages, card.field(Field::Issue));
        let skipped = flags::skipped_ci(&repo.message_of(offer.commit)?);
        Ok([closed, failed, skipped].into_iter().flatten().collect())
    }

    fn forge_word(&self, card: CardId, commit: Commit) -> Option<ForgeWord> {
        Store::of(self.checkout).forge_word(card).filter(|word| word.commit == commit)
    }

    /// A forge knows of no squash, and merges by the history alone.
    pub(super) fn merge_of(&self, offer: &Offer) -> Result<Merge> {
        match self.facts.settings.forge {
            Some(_) => self.workspaces.repo().merge(offer.base.commit, offer.commit, None),
            None => self.workspaces.merge_of(offer),
        }
    }
}

impl Store {
    /// Whether a landing of this card waits for the forge, and has been checked if so. It changes whenever the forge
    /// has something new to do for that landing.
    pub fn landing_mark(&self, card: CardId) -> Option<String> {
        let delivery = self.latest(card).ok()??;
        matches!(delivery.stage, Stage::Accepted | Stage::Mergeable(_))
            .then(|| format!("{:?} {:?}", delivery.stage, delivery.history.tries.last()))
    }

    /// Ends a landing whose merge the forge has refused.
    pub fn note_refusal(&self, card: CardId, why: String) -> Result<()> {
        self.end_wait(card, Stage::Unlanded(why))
    }

    fn end_wait(&self, card: CardId, stage: Stage) -> Result<()> {
        match self.latest(card)?.filter(|delivery| delivery.stage.is_over()) {
            Some(delivery) => self.save(&super::Delivery { stage, ..delivery }),
            None => Ok(()),
        }
    }
}

/// Brings this clone's own records into line with a card that the forge has merged, and that says so already.
pub fn note_merge(
    (machine, checkout, facts): (&Machine, &Checkout, &BoardFacts),
    card: &Card,
    base: Base,
) -> Result<()> {
    let store = Store::of(checkout);
    if let Some(delivery) = store.latest(card.id)? {
        let place = (&*checkout.real_path(), card.id);
        run::in_ledger((machine, checkout), |db| {
            runs::note_landing(db, place, delivery.submitted, &card.status)
        });
    }
    store.end_wait(card.id, Stage::Landed(base))?;
    // A run may still have the card. Its branch then goes in a later tick, as that of any card that has left review.
    match (run::card_lock(checkout, card.id)?, checkout.workspaces(&machine.config, &facts.settings)) {
        (Some(_lock), Some(workspaces)) => {
            workspaces.retire(card).and_then(|()| store.stop_watching(card.id))
        }
        _ => store.watch(card.id),
    }
}
