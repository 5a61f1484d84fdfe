//! What a tick does about the cards that wait in review: it closes those that were merged by other means, lands those
//! that `land: auto` allows, and removes this clone's branches of those that another clone has settled.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use anyhow::Result;
use tracing::{info, warn};

use super::approval::{land, take_in_hand};
use super::{Approver, Consent, Inspector, Stage, Store, unmerged};
use crate::base::clock::Time;
use crate::board::{Card, CardId, Field};
use crate::config::{Config, Workspace};
use crate::exec::Interrupted;
use crate::git::Commit;
use crate::run::{BoardFacts, Checkout, Pass};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chore {
    /// The base has this commit's work.
    Close(CardId, Commit),
    Land(CardId, Commit),
    /// A person has accepted it, and the forge is now ready to merge it.
    LandAccepted(CardId),
    Tidy(CardId),
}

impl Chore {
    fn card(self) -> CardId {
        let (Chore::Close(id, _) | Chore::Land(id, _) | Chore::LandAccepted(id) | Chore::Tidy(id)) = self;
        id
    }
}

impl fmt::Display for Chore {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Chore::Close(id, _) => write!(f, "close card #{id}, as the base has its work"),
            Chore::Land(id, _) | Chore::LandAccepted(id) => write!(f, "land card #{id}"),
            Chore::Tidy(id) => write!(f, "tidy up after card #{id}, which has left review"),
        }
    }
}

/// What is to be done, judged by the code as it was last fetched. Landings come last, the oldest first.
pub fn chores(config: &Config, checkout: &Checkout, facts: &BoardFacts) -> Vec<Chore> {
    let watched = if facts.settings.workspace == Workspace::Worktree {
        Store::of(checkout).watched()
    } else {
        BTreeSet::new()
    };
    if facts.distrust.is_some() || (watched.is_empty() && unmerged(facts).next().is_none()) {
        return Vec::new();
    }
    let Ok(inspector) = Inspector::new(config, checkout, facts) else { return Vec::new() };
    let is_free = |card: &&Card| !card.blocked && !facts.is_in_hand(card.id);
    let in_review = Vec::from_iter(unmerged(facts).filter(is_free));
    let mut chores = merged(&inspector, &in_review);
    let (mut landings, closing) = (Vec::new(), BTreeSet::from_iter(chores.iter().map(|chore| chore.card())));
    let known = watched.into_iter().chain(in_review.iter().map(|card| card.id));
    for id in
        BTreeSet::from_iter(known).into_iter().filter(|id| !facts.is_in_hand(*id) && !closing.contains(id))
    {
        match super::find_card(checkout, id) {
            Ok(card) if is_unsettled(&card, facts) => landings.extend(landing(&inspector, &card, facts)),
            _ => chores.push(Chore::Tidy(id)),
        }
    }
    landings.sort_by_key(|(submitted, _)| *submitted);
    chores.extend(landings.into_iter().map(|(_, chore)| chore));
    chores
}

fn is_unsettled(card: &Card, facts: &BoardFacts) -> bool {
    let config = &facts.board.config;
    match config.review_status(&facts.settings.skip_statuses) {
        Some(column) => card.status == column,
        // A board without that column finishes its cards unmerged.
        None => {
            facts.settings.lands_by_itself()
                && card.status == config.final_status()
                && card.field(Field::Landed).is_none()
        }
    }
}

fn landing(inspector: &Inspector, card: &Card, facts: &BoardFacts) -> Option<(Time, Chore)> {
    let chore = match inspector.accepted_commit(card).ok()? {
        Some(_) => (Time::UNIX_EPOCH, Chore::LandAccepted(card.id)),
        None if facts.settings.lands_by_itself() => {
            let delivery = inspector.delivery_of(card).ok()??;
            (delivery.submitted, Chore::Land(card.id, delivery.change?.commit))
        }
        None => return None,
    };
    let evidence = inspector.evidence(card);
    let is_due = evidence.obstacle.is_none() && evidence.held.is_none();
    (is_due && !inspector.consent(card, &evidence).ok()?.is_cleared()).then_some(chore)
}

/// Whether a forge is about to merge a card. That moves the base, and would outdate the check of any other merge.
fn is_merge_ahead(inspector: &Inspector, facts: &BoardFacts) -> bool {
    let is_cleared = |card: &Card| {
        matches!(inspector.acceptance(card), Ok(Some((_, Stage::Mergeable(_)))))
            && inspector.consent(card, &inspector.evidence(card)).is_ok_and(Consent::is_cleared)
    };
    unmerged(facts).any(is_cleared)
}

/// The cards whose work the base has. One that changes nothing is in every base, and waits for a person all the same.
fn merged(inspector: &Inspector, cards: &[&Card]) -> Vec<Chore> {
    let workspaces = &inspector.workspaces;
    let look = |card: &Card| {
        let Some(offer) = inspector.offer(card)?.filter(|offer| !offer.is_empty()) else { return Ok(None) };
        // A person may have added to its branch before they squashed that.
        for moved in workspaces.moved_branches(card, offer.commit)? {
            let is_later = workspaces.repo().leads_to(offer.commit, moved.tip);
            if is_later && workspaces.is_in_base(&inspector.offer_of(card, moved.tip)?)? {
                return Ok(Some((card.id, moved.tip, true)));
            }
        }
        anyhow::Ok(Some((card.id, offer.commit, workspaces.is_in_base(&offer)?)))
    };
    let seen = cards
        .iter()
        .filter_map(|card| look(card).inspect_err(|error| info!("card #{}: {error:#}", card.id)).ok()?);
    let seen = Vec::from_iter(seen);
    // The squash of a stack's top card has the cards beneath it too, even where it has changed their lines.
    let is_merged = |commit| {
        seen.iter().any(|(_, top, is_in_base)| *is_in_base && workspaces.repo().leads_to(commit, *top))
    };
    seen.iter()
        .filter(|(_, commit, _)| is_merged(*commit))
        .map(|(id, commit, _)| Chore::Close(*id, *commit))
        .collect()
}

/// Does the chores, and those that they give rise to, as when a card lands that others are stacked on.
pub fn settle(pass: &mut Pass) -> Result<()> {
    let mut tried = BTreeSet::new();
    loop {
        pass.record.notes.running.card = None;
        pass.refresh()?;
        let mut due = chores(&pass.machine.config, pass.checkout, &pass.facts);
        due.retain(|chore| tried.insert(chore.card()));
        if due.is_empty() {
            return Ok(());
        }
        for chore in due {
            let done = carry_out(pass, chore);
            if pass.machine.stop.signal().is_some() {
                return Err(Interrupted.into());
            }
            done.unwrap_or_else(|error| warn!("cannot {chore}: {error:#}"));
        }
    }
}

fn carry_out(pass: &mut Pass, chore: Chore) -> Result<()> {
    let Some(_lock) = take_in_hand(pass, chore.card(), Duration::ZERO)? else { return Ok(()) };
    let store = Store::of(pass.checkout);
    pass.refresh()?;
    let (card, workspaces) = (pass.facts.board.cards.get(&chore.card()).cloned(), pass.workspaces()?);
    let inspector = Inspector::new(&pass.machine.config, pass.checkout, &pass.facts)?;
    let (commit, by) = match chore {
        Chore::Land(..) | Chore::LandAccepted(..) if is_merge_ahead(&inspector, &pass.facts) => return Ok(()),
        Chore::LandAccepted(..) => {
            match card.as_ref().map(|card| inspector.acceptance(card)).transpose()?.flatten() {
                Some((approval, _)) => (approval.commit, approval.by),
                None => return Ok(()),
            }
        }
        Chore::Close(_, commit) => (commit, Approver::Merge),
        Chore::Land(_, commit) => (commit, Approver::Policy),
        Chore::Tidy(id) => {
            // Once is enough: a branch that cannot go now is the owner's to remove.
            store.stop_watching(id)?;
            return match card {
                Some(card) if card.field(Field::Landed).is_some() => workspaces.retire(&card),
                Some(card) if workspaces.has_discarded_work(&card)? => {
                    workspaces.throw_away(&card, None).map(drop)
                }
                _ => Ok(()),
            };
        }
    };
    // An earlier chore may have taken minutes, in which a person or another machine has changed this card.
    let is_as_seen = |card: &Card| {
        let Ok(Some(own)) = inspector.commit_to_land(card) else { return false };
        is_unsettled(card, &pass.facts) && !card.blocked && workspaces.repo().leads_to(own, commit)
    };
    let Some(card) = card.filter(is_as_seen) else { return Ok(()) };
    drop(inspector);
    let before = store.latest(card.id)?.map(|delivery| delivery.stage);
    match land(pass, &card, commit, by)? {
        // Cron mails a warning, so the same one is not given every minute.
        Stage::Unlanded(why)
            if before != Some(Stage::Unlanded(why.clone())) && pass.machine.stop.signal().is_none() =>
        {
            warn!("card #{} has not landed, as {why}", card.id)
        }
        _ => {}
    }
    Ok(())
}
