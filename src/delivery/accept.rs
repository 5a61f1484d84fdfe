//! A person's `accept`: lands the cards that they name on one board, dependencies first.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::approval::{land, take_in_hand};
use super::obstacle::refusal;
use super::{Approver, Consent, Inspector, Obstacle, Stage, Store, landing};
use crate::base::clock;
use crate::board::{Action, Card, CardId, Field};
use crate::config::{Config, Workspace, board_address, own_command};
use crate::git::{Commit, Merge};
use crate::run::{self, BoardFacts, Checkout, Interpreter, Machine, Occupancy, Pass};
use crate::workspace::{Base, Offer};

/// The pass that delivered a card keeps it for a moment after the card has moved.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct AcceptOptions {
    /// Land the branch as it is now, if it has moved since the delivery.
    pub tip: bool,
    pub no_verify: bool,
}

pub enum Accepted {
    /// Or would be, in a dry run. The base's commit is then the one that it is at now.
    Landed(Base),
    /// It changes nothing, or its work was done in the checkout.
    Closed,
    /// A tick merges its pull request later. With what it waits for.
    Waits(String),
}

/// Has the board's forge do what it can for this card now.
pub type AskForge = fn(&Machine, &Checkout, CardId) -> Result<()>;

/// `tell` hears of each card as soon as it is settled. Fails if none can be tried.
pub fn accept(
    (machine, checkout): (&Machine, &Checkout),
    (cards, options): (&[CardId], AcceptOptions),
    (interpreter, ask_forge): (Interpreter, AskForge),
    tell: &mut dyn FnMut(CardId, Result<Accepted>),
) -> Result<()> {
    let facts = super::latest_facts(machine, checkout)?;
    let inspector = Inspector::new(&machine.config, checkout, &facts)?;
    let cards = in_order(cards, &inspector, &facts);
    if machine.dry_run {
        let mut landed = BTreeSet::new();
        for id in cards {
            let planned = plan((&machine.config, checkout, &facts), id, options, &landed)
                .and_then(|(card, offer)| rehearse(&inspector, &facts, (&card, offer), options));
            landed.extend(planned.is_ok().then_some(id));
            tell(id, planned);
        }
        return Ok(());
    }
    if let Some(why) = &facts.read_only {
        bail!("this clone is read-only ({why}); see `karr readonly`");
    }
    drop(inspector);
    machine.stop.catch_signals()?;
    checkout.exclude_own_files()?;
    run::end_orphans(checkout);
    // It takes no lane and no slot, so that a person need not wait for an agent.
    Pass::begin(machine, checkout, facts, Occupancy::OneOf(1), interpreter)?.complete(|pass| {
        for id in cards.into_iter().take_while(|_| machine.stop.signal().is_none()) {
            tell(id, accept_one(pass, id, options, ask_forge));
        }
    });
    Ok(())
}

/// What a landing would come to, short of its check and of what the remote says.
fn rehearse(
    inspector: &Inspector,
    facts: &BoardFacts,
    (card, offer): (&Card, Option<Offer>),
    options: AcceptOptions,
) -> Result<Accepted> {
    let (workspaces, Some(offer)) = (&inspector.workspaces, offer.filter(|offer| !offer.is_empty())) else {
        return Ok(Accepted::Closed);
    };
    let has_no_check = facts.settings.verify.is_none() && !options.no_verify;
    match workspaces.merge_of(&offer)? {
        _ if workspaces.is_in_base(&offer)? => {}
        Merge::Conflicts(paths) => {
            bail!("{}, and would go back to its agent", landing::conflict(&offer, &paths).summary)
        }
        Merge::Clean(tree) if has_no_check && landing::loses_its_check(workspaces.repo(), card, tree)? => {
            bail!(landing::unchecked(&offer))
        }
        Merge::Clean(_) => {}
    }
    Ok(Accepted::Landed(offer.base))
}

fn accept_one(pass: &mut Pass, id: CardId, options: AcceptOptions, ask_forge: AskForge) -> Result<Accepted> {
    let planned = |pass: &mut Pass| {
        pass.refresh()?;
        plan((&pass.machine.config, pass.checkout, &pass.facts), id, options, &BTreeSet::new())
    };
    // Once without the lock, so that a card which is being worked is refused at once.
    planned(pass)?;
    let _lock = take_in_hand(pass, id, PATIENCE)?
        .context("it is still being delivered or landed, as `status` shows; try again once that is over")?;
    let (card, Some(offer)) = planned(pass)? else {
        pass.amend(id, Action::Move, |card, config| {
            Ok(card.move_released(config, config.final_status(), clock::now()).map(|()| true)?)
        })?;
        pass.event(format!("LANDED task#{id} -- it has no commit of its own, and is closed"));
        return Ok(Accepted::Closed);
    };
    // Moving a base that is checked out would change the files under its hands.
    if pass.facts.settings.workspace == Workspace::Checkout && !pass.facts.passes.running.is_empty() {
        bail!("a run is at work in the checkout; try again once it is over");
    }
    let by = if options.no_verify { Approver::PersonUnchecked } else { Approver::Person };
    let stage = land(pass, &card, offer.commit, by)?;
    match through_the_forge(pass, (id, stage), (offer.commit, by), ask_forge)? {
        Stage::Accepted | Stage::Mergeable(_) => what_it_waits_for(pass, id).map(Accepted::Waits),
        Stage::Landed(_) if offer.is_empty() => Ok(Accepted::Closed),
        Stage::Landed(base) => Ok(Accepted::Landed(base)),
        Stage::Returned(feedback) if super::find_card(pass.checkout, id)?.blocked => {
            bail!("{}. It has had too many runs, so it is blocked; `revise` gives it more", feedback.summary)
        }
        Stage::Returned(feedback) => {
            bail!("{}. It goes back to its agent; accept it again once it is in review", feedback.summary)
        }
        Stage::Withdrawn(veto) => bail!("{veto} meanwhile; `karr show {id}` says how it stands"),
        Stage::Unlanded(why) => bail!("{why}"),
        stage => bail!("its landing has stopped at {stage:?}; please report that"),
    }
}

/// Takes a landing that waits for the forge as far as that allows now.
fn through_the_forge(
    pass: &mut Pass,
    (id, mut stage): (CardId, Stage),
    (commit, by): (Commit, Approver),
    ask_forge: AskForge,
) -> Result<Stage> {
    // The forge is asked for its checks, then for the merge, and once more if the base has moved in between.
    for _ in 0..3 {
        if !matches!(stage, Stage::Accepted | Stage::Mergeable(_)) {
            break;
        }
        ask_forge(pass.machine, pass.checkout, id)
            .context("it is accepted, and a tick merges it once the forge allows that")?;
        pass.refresh()?;
        stage = Store::of(pass.checkout).latest(id)?.map_or(stage, |delivery| delivery.stage);
        let card = super::find_card(pass.checkout, id)?;
        let inspector = Inspector::new(&pass.machine.config, pass.checkout, &pass.facts)?;
        let evidence = inspector.evidence(&card);
        let is_due = evidence.held.is_none() && inspector.consent(&card, &evidence)? == Consent::Accepted;
        if !is_due || !pass.facts.is_in_review(&card) {
            break;
        }
        drop(inspector);
        stage = land(pass, &card, commit, by)?;
    }
    Ok(stage)
}

fn what_it_waits_for(pass: &Pass, id: CardId) -> Result<String> {
    let card = super::find_card(pass.checkout, id)?;
    if !pass.facts.is_in_review(&card) {
        bail!("news from the forge has moved it to {}; `karr show {id}` says why", card.status);
    }
    let evidence = Inspector::new(&pass.machine.config, pass.checkout, &pass.facts)?.evidence(&card);
    Ok(evidence.held.unwrap_or_else(|| "for the forge to make the merge".to_owned()))
}

/// The card with what there is to land of it, or why it cannot land. `landed` count as being on the base.
fn plan(
    (config, checkout, facts): (&Config, &Checkout, &BoardFacts),
    id: CardId,
    options: AcceptOptions,
    landed: &BTreeSet<CardId>,
) -> Result<(Card, Option<Offer>)> {
    let card = super::find_card(checkout, id)?;
    let (columns, skipped) = (&facts.board.config, &facts.settings.skip_statuses);
    // A board without a review column finishes its cards unmerged.
    let is_finished_unmerged = columns.review_status(skipped).is_none()
        && card.status == columns.final_status()
        && card.field(Field::Commit).is_some()
        && card.field(Field::Landed).is_none();
    if !card.is_in_review(columns, skipped) && !is_finished_unmerged {
        bail!(
            "it is in {}, not in review; `{}` lists the cards that are",
            card.status,
            own_command(config, "review")
        );
    }
    // An owner who has taken `forge` out of a board's settings means to land without it.
    let is_only_for_reviewing = facts.settings.workspace != Workspace::Worktree && !options.no_verify;
    if let (true, Some(url), Some(_)) =
        (is_only_for_reviewing, card.field(Field::PullRequest), card.field(Field::Forge))
    {
        bail!(
            "this clone has no `forge`, and would pass over the checks of {url}. Merge it there, accept it where .karr \
             names the forge, or give --no-verify"
        );
    }
    let inspector = Inspector::new(config, checkout, facts)?;
    let mut evidence = inspector.evidence(&card);
    let mut offer = if evidence.base.is_some() {
        inspector.commit_to_land(&card)?.map(|commit| inspector.offer_of(&card, commit)).transpose()?
    } else {
        None
    };
    if let (true, Some(delivered), Some(Obstacle::Moved { .. })) = (options.tip, &offer, &evidence.obstacle) {
        let at_tip = inspector.offer_of(&card, tip_of(&inspector, &card, delivered.commit)?)?;
        evidence.obstacle = inspector.obstacle(&at_tip, inspector.delivery_of(&card)?.as_ref());
        (evidence.beneath, offer) = (at_tip.cards_beneath(), Some(at_tip));
    }
    let is_accepted = |id: &CardId| {
        facts.board.cards.get(id).is_some_and(|card| matches!(inspector.acceptance(card), Ok(Some(_))))
    };
    evidence.beneath.retain(|id| !landed.contains(id) && !is_accepted(id));
    let address = board_address(config, &checkout.path);
    match refusal(config, &address, id, evidence.obstacle.as_ref(), &evidence.beneath) {
        Some(why) => Err(anyhow!(why)),
        None => Ok((card, offer)),
    }
}

/// The one tip that has all which people have put on the card's branches.
fn tip_of(inspector: &Inspector, card: &Card, delivered: Commit) -> Result<Commit> {
    let (repo, moved) = (inspector.workspaces.repo(), inspector.workspaces.moved_branches(card, delivered)?);
    let furthest = moved.iter().find(|one| moved.iter().all(|other| repo.leads_to(other.tip, one.tip)));
    let names = Vec::from_iter(moved.iter().map(|branch| branch.name.as_str())).join(" and ");
    furthest
        .map(|branch| branch.tip)
        .with_context(|| format!("{names} have diverged; merge the one into the other first"))
}

/// Each card once, after those among them that it depends on or is built on.
fn in_order(cards: &[CardId], inspector: &Inspector, facts: &BoardFacts) -> Vec<CardId> {
    let needs = |id: &CardId| -> Option<Vec<CardId>> {
        let card = facts.board.cards.get(id)?;
        let beneath = inspector.offer(card).ok().flatten().map(|offer| offer.beneath).unwrap_or_default();
        Some(beneath.into_iter().map(|(id, _)| id).chain(card.open_dependencies(&facts.board)).collect())
    };
    let mut left = Vec::from_iter(cards.iter().map(|id| (*id, needs(id).unwrap_or_default())));
    let mut ordered = Vec::new();
    while !left.is_empty() {
        let is_free =
            |(_, needs): &(CardId, Vec<CardId>)| !left.iter().any(|(other, _)| needs.contains(other));
        // Cards that depend on each other in a circle are taken as they were named.
        let id = left[left.iter().position(is_free).unwrap_or(0)].0;
        left.retain(|(other, _)| *other != id);
        ordered.push(id);
    }
    ordered
}
