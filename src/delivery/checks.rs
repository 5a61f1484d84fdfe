//! The steps of a delivery that look at its work: which commit it is, `verify`, and `on_done`.

use std::path::Path;

use anyhow::Result;
use tracing::{info, warn};

use super::notes::dated;
use super::{Cause, Change, Delivery, Feedback, Stage, card};
use crate::base::{secrets, text};
use crate::config::{Event, Workspace};
use crate::exec::{Command, Place, Ran, Role};
use crate::git::Commit;
use crate::run::{self, Assignment, Hold, Pass, Reason, RedBase, Veto, confinement};
use crate::sandbox::Resident;
use crate::workspace::{Base, Tip, Unavailable, branch_on_origin};

/// What came of `setup` and `verify`.
pub(super) enum Checked {
    Passed,
    Failed(Feedback),
    Vetoed(Veto),
}

/// The commit is the worktree's `HEAD` at the run's end, if that is all of the work.
pub(super) fn take_commit(pass: &mut Pass, delivery: &mut Delivery) -> Result<Stage> {
    let workspaces = pass.workspaces()?;
    let worktree = workspaces.worktree_at(delivery.card, delivery.run.place.dir.clone());
    let note = workspaces.save(&worktree, Tip::InProgress)?;
    // What was saved of it may be an earlier run's, and not what this one submitted.
    let gone = || {
        Stage::Failed(unfinished(
            "its worktree is gone",
            "Its worktree was removed before its commit was taken.",
        ))
    };
    if !worktree.exists() {
        return Ok(gone());
    }
    if let Some(why) = worktree.why_unfinished(&note)? {
        return Ok(Stage::Failed(unfinished(
            "its worktree was not clean",
            &format!("At the run's end, in its worktree {why}."),
        )));
    }
    let note = workspaces.save(&worktree, Tip::Submitted)?;
    let Some(commit) = note.tip else { return Ok(gone()) };
    let secret =
        if branch_on_origin(&note.base_branch).is_some() { workspaces.secret_in(commit)? } else { None };
    delivery.change =
        Some(Change { commit, base: note.base.unwrap_or(commit), base_branch: note.base_branch, secret });
    Ok(Stage::Checking)
}

/// Once the card is in its column, its branch is the owner's to merge and to delete.
pub(super) fn veto_on_branch(pass: &Pass, delivery: &Delivery) -> Result<Option<Veto>> {
    let is_before_the_move = matches!(
        delivery.stage,
        Stage::Submitted | Stage::Checking | Stage::Passed | Stage::Reviewing | Stage::Moving
    );
    if !is_before_the_move || delivery.run.workspace != Workspace::Worktree {
        return Ok(None);
    }
    let workspaces = pass.workspaces()?;
    let note = workspaces.note(delivery.card)?.unwrap_or_default();
    Ok(workspaces.is_branch_changed(delivery.card, &note).then_some(Veto::BranchChanged))
}

pub(super) fn verify(pass: &mut Pass, delivery: &mut Delivery) -> Result<Stage> {
    let checked = match &delivery.change {
        Some(change) => check_commit(pass, delivery, change, Tried::Card)?,
        None => check_in(pass, delivery, in_checkout(pass, delivery), Tried::Card)?,
    };
    Ok(match checked {
        Checked::Passed => {
            if let Some(change) = &delivery.change {
                let tree = pass.workspaces()?.repo().tree_of(change.commit)?;
                delivery.history.passed.push(delivery.run.checks.key_for(tree));
            }
            Stage::Passed
        }
        Checked::Failed(feedback) => Stage::Failed(feedback),
        Checked::Vetoed(veto) => Stage::Withdrawn(veto),
    })
}

/// If the base fails by itself, every other card would fail too, so the board waits until it has moved.
pub(super) fn verify_base(pass: &mut Pass, delivery: &Delivery) -> Result<()> {
    let (workspaces, setting) = (pass.workspaces()?, pass.facts.settings.base.clone());
    let fetched = workspaces.fetch(setting.as_deref()).inspect_err(|error| info!("{error:#}"));
    let Some(base) = fetched.ok().or_else(|| workspaces.known_base(setting.as_deref())) else {
        return Ok(());
    };
    if let Checked::Failed(feedback) = check_base(pass, delivery, base.commit, &base)? {
        note_red_base(pass, delivery, &base, &feedback);
    }
    Ok(())
}

/// The end of a landing whose merge has failed, if the base has broken since the card's work left it. A check that failed
/// there too, as one does that asks for the card's own work, says nothing against the base.
pub(super) fn blame_base(
    pass: &mut Pass,
    delivery: &Delivery,
    commit: Commit,
    base: &Base,
) -> Result<Option<Stage>> {
    let fork = pass.workspaces()?.repo().fork_point(base.commit, commit);
    let Some(fork) = fork.filter(|fork| *fork != base.commit) else { return Ok(None) };
    let feedback = match check_base(pass, delivery, base.commit, base)? {
        Checked::Passed => return Ok(None),
        Checked::Vetoed(veto) => return Ok(Some(Stage::Withdrawn(veto))),
        Checked::Failed(feedback) => feedback,
    };
    Ok(match check_base(pass, delivery, fork, base)? {
        Checked::Passed => {
            Some(Stage::Unlanded(note_red_base(pass, delivery, base, &feedback) + "; mend the base first"))
        }
        Checked::Vetoed(veto) => Some(Stage::Withdrawn(veto)),
        Checked::Failed(_) => None,
    })
}

fn check_base(pass: &mut Pass, delivery: &Delivery, commit: Commit, base: &Base) -> Result<Checked> {
    check_commit(pass, delivery, &Change::of(commit, &Base { commit, ..base.clone() }), Tried::Base)
}

/// Holds the board and tells the owner. Returns the failure in words.
fn note_red_base(pass: &mut Pass, delivery: &Delivery, base: &Base, feedback: &Feedback) -> String {
    let failure = format!(
        "`verify` fails on the base too ({} at {}, {})",
        base.name,
        base.commit.short(),
        feedback.summary
    );
    pass.event(format!("RED-BASE {failure}"));
    let checks =
        pass.facts.settings.sandbox.digest_with(&[&delivery.checks().setup, &delivery.checks().verify]);
    pass.remember(|state| {
        state.red_base = Some(RedBase { commit: base.commit, checks, failure: failure.clone() })
    });
    let text = Hold::from(Reason::RedBase(failure.clone())).to_string();
    let once = format!("red-base:{}:{}", pass.checkout.key(), base.commit);
    pass.machine.notify(Event::AutoBlock, &pass.checkout.path, None, text, Some(once));
    failure
}

/// `on_done` is the owner's own command, so it has the owner's home and rights, and no veto ends it halfway.
pub(super) fn run_on_done(pass: &mut Pass, delivery: &Delivery) -> Result<Stage> {
    let (script, runtime) =
        (delivery.run.checks.on_done.as_deref().unwrap_or_default(), delivery.run.checks.runtime);
    let run = |pass: &mut Pass, place| {
        let command = Command {
            subject: Some(format!("#{}", delivery.card)),
            ..Command::script(Role::OnDone, script, place, runtime)
        };
        pass.runner.run(command, &mut || false)?.uninterrupted()
    };
    let ran = match &delivery.change {
        Some(change) => {
            let workspaces = pass.workspaces()?;
            let fresh = workspaces.fresh_for_owner(delivery.card, change.commit, change.base)?;
            let ran = run(pass, at_commit(pass, delivery, fresh.dir(), change))?;
            // It has done what it did, and must not run again for this.
            workspaces.close(delivery.card, fresh).unwrap_or_else(|error| warn!("{error:#}"));
            ran
        }
        None => run(pass, in_checkout(pass, delivery))?,
    };
    if ran.succeeded() {
        Ok(Stage::Shipped)
    } else {
        card::block_undelivered(pass, delivery, &failed(Role::OnDone, &ran))
    }
}

/// Whose files a check is about.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tried {
    Card,
    Base,
}

pub(super) fn check_commit(
    pass: &mut Pass,
    delivery: &Delivery,
    change: &Change,
    tried: Tried,
) -> Result<Checked> {
    let workspaces = pass.workspaces()?;
    pass.runner.show(format!("checking out {} for its checks", change.commit.short()));
    match workspaces.fresh_for_checks(delivery.card, change.commit, (&change.base_branch, change.base))? {
        Ok(fresh) => {
            let place = at_commit(pass, delivery, fresh.dir(), change);
            check_in(pass, delivery, place, tried)
        }
        Err(Unavailable(error)) => Ok(Checked::Failed(unfinished(
            "its submodule's commit is not published",
            &format!(
                "It points a submodule at a commit that a fresh checkout cannot get:\n\n{}",
                text::fence(&error)
            ),
        ))),
    }
}

/// For a worktree the place is a fresh checkout, which needs `setup` first.
fn check_in(pass: &mut Pass, delivery: &Delivery, place: Place, tried: Tried) -> Result<Checked> {
    let checks = delivery.checks();
    let workspace = delivery.run.workspace;
    let setup = if workspace == Workspace::Worktree { checks.setup.as_deref() } else { None };
    for (role, script) in [(Role::Setup, setup), (Role::Verify, checks.verify.as_deref())] {
        let Some(script) = script else { continue };
        let about = match tried {
            Tried::Card => format!("#{}", delivery.card),
            Tried::Base => "the base".to_owned(),
        };
        // Once failed checks have blocked the card, nothing that happens to it ends the check of the base.
        let is_watched = !matches!(delivery.stage, Stage::DoubtingBase(_));
        let card = is_watched.then(|| (delivery.card, delivery.standing.clone()));
        let command = Command {
            rights: match workspace {
                Workspace::Worktree => confinement::in_clone(&pass.site(), Resident::Checks, &place.dir)?,
                Workspace::Checkout => confinement::in_checkout(&pass.site(), delivery.run.launcher)?,
            },
            subject: Some(about),
            ..Command::script(role, script, place.clone(), checks.runtime)
        };
        let (ran, acts) = run::run_served(pass, command, Assignment { card, submissions: None })?;
        let ran = ran.uninterrupted()?;
        match acts.veto {
            Some(veto) => return Ok(Checked::Vetoed(veto)),
            None if !ran.succeeded() => return Ok(Checked::Failed(failed(role, &ran))),
            None => {}
        }
    }
    Ok(Checked::Passed)
}

/// The board may have been renamed since the run.
fn in_checkout(pass: &Pass, delivery: &Delivery) -> Place {
    let place = delivery.run.place.clone();
    if place.dir.exists() {
        return place;
    }
    Place { dir: pass.checkout.path.clone(), ..place }.with("KARR_CHECKOUT", pass.checkout.path.display())
}

pub(super) fn at_commit(pass: &Pass, delivery: &Delivery, dir: &Path, change: &Change) -> Place {
    Place { dir: dir.to_owned(), ..delivery.run.place.clone() }
        .with("KARR_CHECKOUT", pass.checkout.path.display())
        .with("KARR_COMMIT", change.commit)
        .with("KARR_BASE", change.base)
}

fn failed(role: Role, ran: &Ran) -> Feedback {
    let output = if ran.evidence.is_empty() {
        "It printed nothing.".to_owned()
    } else {
        format!("Its output ends:\n\n{}", text::fence(&ran.evidence))
    };
    let hint = ran.hint.as_ref().map(|hint| format!("\n\nFor the owner: {hint}.")).unwrap_or_default();
    let note = dated(&format!("`{}` failed ({}). {output}{hint}", role.name(), ran.how()));
    let summary = if role == Role::Setup { format!("setup, {}", ran.summary()) } else { ran.summary() };
    Feedback { cause: Cause::Check, summary, note }
}

fn unfinished(summary: &str, detail: &str) -> Feedback {
    let note = dated(&format!("The card was not delivered. {}", secrets::mask(detail)));
    Feedback { cause: Cause::Unfinished, summary: summary.to_owned(), note }
}
