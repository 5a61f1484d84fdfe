//! The steps that take an approved delivery onto the base: merge, check, move the base, close the card. Each is safe
//! to repeat, and the base only ever moves to a commit whose files have passed the check.

use anyhow::{Context, Result, anyhow, ensure};
use tracing::warn;

use super::checks::{self, Checked};
use super::notes::dated;
use super::{
    Approval, Approver, Candidate, Cause, Change, Delivery, Feedback, Inspector, Obstacle, Stage, Store,
    find_card,
};
use crate::base::{clock, text};
use crate::board::{Action, Card, CardId, Field};
use crate::config::{KarrFile, board_address};
use crate::git::{Commit, Merge, Repo, Tree};
use crate::ledger::runs;
use crate::run::{self, Pass};
use crate::workspace::{self, BaseMove, Offer, PushHook, Workspaces};

/// A base that is overtaken this often in a row moves faster than the check can follow.
const MOST_ROUNDS: u32 = 10;

/// Merges the commit onto the freshly fetched base, without moving that.
pub(super) fn merge(pass: &mut Pass, delivery: &mut Delivery) -> Result<Stage> {
    let approval = &approval_of(delivery)?;
    delivery.history.rounds += 1;
    if delivery.history.rounds > MOST_ROUNDS {
        return Ok(Stage::Unlanded(format!(
            "the base or the card has changed during each of {MOST_ROUNDS} tries; try again later"
        )));
    }
    let (workspaces, card) = (pass.workspaces()?, find_card(pass.checkout, delivery.card)?);
    pass.runner.show(format!("merging #{}", card.id));
    let base = workspaces
        .fetch(workspaces.base_branch_of(&card)?.or(pass.facts.settings.base.clone()).as_deref())?;
    pass.refresh()?;
    let offer = workspaces.offer(&card, approval.commit, base, &pass.facts.board)?;
    let has_forge = pass.facts.settings.forge.is_some();
    // Commits that change nothing get no pull request, and so have no way onto the base.
    if workspaces.is_in_base(&offer)? || (has_forge && offer.is_empty() && offer.beneath.is_empty()) {
        return Ok(Stage::OnBase(offer.base));
    }
    if let Some(stage) = withheld(pass, delivery)? {
        return Ok(stage);
    }
    if let Some(why) = refusal(pass, delivery, &offer)? {
        return Ok(Stage::Unlanded(why));
    }
    if has_forge && !offer.beneath.is_empty() {
        return Ok(Stage::Accepted);
    }
    let inspector = Inspector::new(&pass.machine.config, pass.checkout, &pass.facts)?;
    let tree = match inspector.merge_of(&offer)? {
        Merge::Clean(tree) => tree,
        Merge::Conflicts(paths) => return Ok(Stage::Bounced(conflict(&offer, &paths))),
    };
    if approval.checks.verify.is_none()
        && approval.by != Approver::PersonUnchecked
        && loses_its_check(workspaces.repo(), &card, tree)?
    {
        return Ok(Stage::Unlanded(unchecked(&offer)));
    }
    // The check comes last, since the base may move any number of times before CI has finished.
    if inspector.forge_wait(card.id, offer.commit).is_some() {
        return Ok(Stage::Accepted);
    }
    let commit = workspaces.commit_for_landing(&card, &offer, tree)?;
    Ok(Stage::Merged(Candidate { base: offer.base, commit, check: approval.checks.key_for(tree) }))
}

/// Asks `land: auto` again, with the settings as they are now, as the owner may have had second thoughts.
fn withheld(pass: &mut Pass, delivery: &Delivery) -> Result<Option<Stage>> {
    if approval_of(delivery)?.by != Approver::Policy {
        return Ok(None);
    }
    let (settings, _) = KarrFile::read(&pass.checkout.path)?.settings(&pass.machine.config)?;
    let is_wanted = settings.lands_by_itself()
        && pass.machine.paused().is_none()
        && pass.facts.board.config.disabled().is_none();
    let evidence = Inspector::new(&pass.machine.config, pass.checkout, &pass.facts)?
        .evidence(&find_card(pass.checkout, delivery.card)?);
    let why = match (is_wanted, evidence.obstacle, evidence.held) {
        (false, ..) => "for you, as landing has been switched off or paused".to_owned(),
        (true, Some(obstacle), _) => format!("for you, as {obstacle}"),
        (true, None, Some(why)) => why,
        (true, None, None) => return Ok(None),
    };
    pass.event(format!("NOT-LANDED task#{} -- it waits {why}", delivery.card));
    Ok(Some(Stage::Delivered))
}

/// Why nobody may land this commit now, with the next step.
fn refusal(pass: &Pass, delivery: &Delivery, offer: &Offer) -> Result<Option<String>> {
    let (config, id) = (&pass.machine.config, delivery.card);
    let inspector = Inspector::new(config, pass.checkout, &pass.facts)?;
    let is_pushed = workspace::branch_on_origin(&offer.base.name).is_some();
    let secret = if is_pushed { inspector.workspaces.secret_in(offer.commit)? } else { None };
    let obstacle = inspector.obstacle(offer, Some(delivery)).or(secret.map(Obstacle::Secret));
    // On a forge it can wait for them.
    let beneath = if pass.facts.settings.forge.is_some() { Vec::new() } else { offer.cards_beneath() };
    Ok(super::obstacle::refusal(
        config,
        &board_address(config, &pass.checkout.path),
        id,
        obstacle.as_ref(),
        &beneath,
    ))
}

/// Whether the card was verified, and the merged files are not the ones that were.
pub(super) fn loses_its_check(repo: &Repo, card: &Card, merged: Tree) -> Result<bool> {
    let Some(verified) = card.field(Field::Verified) else { return Ok(false) };
    Ok(repo.commit(verified).map(|commit| repo.tree_of(commit)).transpose()? != Some(merged))
}

pub(super) fn unchecked(offer: &Offer) -> String {
    format!(
        "it passed a `verify`, but its merge with {} has not, and this clone has none. Put `verify:` into .karr here, \
         accept it where there is one, or give --no-verify",
        offer.base.name
    )
}

pub(super) fn conflict(offer: &Offer, paths: &[String]) -> Feedback {
    let summary = format!("it conflicts with {} in {}", offer.base.name, text::some_of(paths, 10));
    let note =
        dated(&format!("It did not land, as {summary}. The base is at {}.", offer.base.commit.short()));
    Feedback { cause: Cause::Landing, summary, note }
}

pub(super) fn verify(pass: &mut Pass, delivery: &mut Delivery, candidate: Candidate) -> Result<Stage> {
    let Candidate { base, commit, .. } = &candidate;
    pass.event(format!(
        "LANDING task#{} -- checking {}, its merge with {}",
        delivery.card,
        commit.short(),
        base.name
    ));
    if approval_of(delivery)?.by != Approver::Policy {
        pass.machine.say(format!(
            "{}#{}: checking its merge with {}",
            pass.checkout.name(),
            delivery.card,
            base.name
        ));
    }
    Ok(match checks::check_commit(pass, delivery, &Change::of(*commit, base), checks::Tried::Card)? {
        Checked::Passed => {
            delivery.history.passed.push(candidate.check.clone());
            Stage::Cleared(candidate)
        }
        // Sending a good card back would cost a run, and its agent could mend nothing.
        Checked::Failed(feedback) => checks::blame_base(pass, delivery, approval_of(delivery)?.commit, base)?
            .unwrap_or_else(|| Stage::Bounced(failed_merge(base, feedback))),
        Checked::Vetoed(veto) => Stage::Withdrawn(veto),
    })
}

fn failed_merge(base: &workspace::Base, Feedback { summary, note, .. }: Feedback) -> Feedback {
    let (name, commit) = (&base.name, base.commit.short());
    Feedback {
        cause: Cause::Landing,
        summary: format!("its merge with {name} fails the check ({summary})"),
        note: format!("It did not land, as its merge with {name} at {commit} fails the check.\n\n{note}"),
    }
}

/// A person's word counts up to the last moment, so any change to the card since it was `seen` without a veto keeps the
/// base where it is.
pub(super) fn move_base(
    pass: &mut Pass,
    delivery: &Delivery,
    candidate: Candidate,
    seen: &Card,
) -> Result<Stage> {
    let Candidate { base, commit, .. } = candidate.clone();
    let (workspaces, has_forge) = (pass.workspaces()?, pass.facts.settings.forge.is_some());
    // After a kill the base may have it already, and the merge finds that out.
    if workspaces.known_base(Some(&base.name)).as_ref() != Some(&base) {
        return Ok(Stage::Approved);
    }
    pass.runner.show(format!("moving {} to {}", base.name, commit.short()));
    let hook = if has_forge { PushHook::Absent } else { workspaces.run_push_hook(&base, commit)? };
    match hook {
        PushHook::Absent => {}
        PushHook::Passed => pass.remote.look(pass.checkout).map_err(|hold| anyhow!("{hold}"))?,
        PushHook::Failed(outcome) => return Ok(after_move(pass, delivery, candidate, outcome)),
    }
    publish_card(pass, seen.id)?;
    // The pins come first, as they may then be older than what is judged below, but never newer.
    let pins = pass.checkout.shared_board().map(|board| board.pins_for(seen.id)).transpose()?.flatten();
    pass.refresh()?;
    if find_card(pass.checkout, seen.id).ok().as_ref() != Some(seen) {
        return Ok(after_move(pass, delivery, candidate, BaseMove::Overtaken));
    }
    if let Some(stage) = withheld(pass, delivery)? {
        return Ok(stage);
    }
    if has_forge {
        return Ok(Stage::Mergeable(candidate));
    }
    let outcome = workspaces.move_base(&base, commit, &pins.unwrap_or_default())?;
    Ok(after_move(pass, delivery, candidate, outcome))
}

/// Work must not reach the base while other clones see its card in progress. They would work it again, or reject it.
fn publish_card(pass: &Pass, id: CardId) -> Result<()> {
    let Some(board) = pass.checkout.shared_board() else { return Ok(()) };
    let is_unpublished = || anyhow::Ok(board.unpublished()?.0.contains(&id));
    if is_unpublished()? {
        pass.checkout.publish();
        ensure!(!is_unpublished()?, "the board's remote lacks the card's last change; `karr sync` says why");
    }
    Ok(())
}

fn after_move(
    pass: &mut Pass,
    delivery: &Delivery,
    Candidate { base, commit, .. }: Candidate,
    outcome: BaseMove,
) -> Stage {
    match outcome {
        BaseMove::Made => Stage::OnBase(workspace::Base { commit, ..base }),
        BaseMove::Overtaken => {
            let (id, name) = (delivery.card, base.name);
            pass.event(format!("LANDING task#{id} -- {name} or the card has changed, so it starts over"));
            Stage::Approved
        }
        BaseMove::Refused(why) => Stage::Unlanded(why),
    }
}

/// Finishes the card, and removes its branches.
pub(super) fn close(pass: &mut Pass, delivery: &Delivery, base: workspace::Base) -> Result<Stage> {
    let (approval, id, now) = (approval_of(delivery)?, delivery.card, clock::now());
    pass.amend(id, Action::Move, |card, config| {
        let is_done = card.status == config.final_status();
        if is_done && card.field(Field::Landed).is_some() {
            return Ok(false);
        }
        if delivery.standing.is_landing(card) && (is_done || card.status == delivery.standing.status) {
            card.move_released(config, config.final_status(), now)?;
            set_landed(card, approval.commit, base.commit);
            return Ok(true);
        }
        // What a person has done to the card in the last moment stands, but they have to know that it came too late.
        let news = format!("Its commit {} had just landed on {}.", approval.commit.short(), base.name);
        let is_news = !card.body.contains(&news);
        card.append_note(news);
        Ok(is_news)
    })?;
    let how = if approval.by == Approver::Merge { "was merged into" } else { "is on" };
    pass.event(format!(
        "LANDED task#{id} -- {} {how} {} at {}",
        approval.commit.short(),
        base.name,
        base.commit.short()
    ));
    let path = pass.checkout.real_path();
    run::in_ledger((pass.machine, pass.checkout), |db| {
        runs::note_landing(db, (&path, id), delivery.submitted, pass.facts.board.config.final_status())
    });
    // Other machines must hear that the card is done before they see its work ref go.
    pass.checkout.publish();
    if let Err(error) = tidy(pass, delivery, approval.commit) {
        warn!("card #{id} has landed, but not all of its branches could be removed: {error:#}");
    }
    Ok(Stage::Landed(base))
}

/// Says on the card that `landed`, a commit of the base, has its `commit`.
pub fn set_landed(card: &mut Card, commit: Commit, landed: Commit) {
    card.set_field(Field::Branch, Some(workspace::branch(card.id)));
    card.set_field(Field::Commit, Some(commit.to_string()));
    card.set_field(Field::Landed, Some(landed.to_string()));
    card.set_field(Field::WorkOn, None);
}

fn tidy(pass: &Pass, delivery: &Delivery, commit: Commit) -> Result<()> {
    let Some(card) =
        find_card(pass.checkout, delivery.card).ok().filter(|card| card.field(Field::Landed).is_some())
    else {
        return Ok(());
    };
    let workspaces = pass.workspaces()?;
    workspaces.retire(&card)?;
    Store::of(pass.checkout).stop_watching(card.id)?;
    withdraw_work(&workspaces, &card, &[commit])
}

/// Removes the card's work ref and its branch on `origin`, where they have nothing that `tips` lack.
pub(super) fn withdraw_work(workspaces: &Workspaces, card: &Card, tips: &[Commit]) -> Result<()> {
    workspaces.unshare(card.id, tips)?;
    // A forge closes the pull requests from and to a branch that goes, so that waits until they have been seen to.
    if card.field(Field::Forge).is_none() {
        workspaces.unpublish(card.id, tips)?;
    }
    Ok(())
}

fn approval_of(delivery: &Delivery) -> Result<Approval> {
    delivery.approval.clone().context("its record is damaged; accept the card again")
}
