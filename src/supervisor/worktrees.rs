//! A card's worktree in a pass: making it ready, saving and sharing what a run committed, and removing it.

use anyhow::{Context, Result, anyhow};
use tracing::warn;

use crate::agent::login;
use crate::base::{clock, host, secrets, text};
use crate::board::{ARCHIVED, Action, Card, CardId, Field, Sender};
use crate::delivery::{Cause, Feedback, Stage, Store};
use crate::exec::{Command, Interrupted, Place, Role};
use crate::process::Ending;
use crate::run::{self, Assignment, Pass, Standing, confinement, record};
use crate::sandbox::Resident;
use crate::workspace::{Base, CatchUp, Note, Shared, Tip, Worktree};

/// A worktree that an agent can start in.
pub struct Ready {
    pub worktree: Worktree,
    pub note: Note,
    pub place: Place,
    pub base: Base,
}

/// Makes the card's worktree, or finds it as it was left, and runs `setup` if it has to.
pub fn prepare(pass: &mut Pass, card: &Card, base: &Base, place: Place) -> Result<Ready> {
    let workspaces = pass.workspaces()?;
    pass.runner.show(format!("preparing the worktree of #{}", card.id));
    let last = Store::of(pass.checkout).latest(card.id).unwrap_or_default().map(|delivery| delivery.stage);
    let has_failed = matches!(last, Some(Stage::Returned(Feedback { cause: Cause::Check, .. })));
    let catch_up = match card.returned() {
        // Whoever writes on a pull request expects to merge it next, and a forge merges none that has a conflict.
        Some((Sender::Landing | Sender::Forge, _)) => CatchUp::Always,
        Some((Sender::Ci, _)) => CatchUp::IfPossible,
        _ if has_failed => CatchUp::IfPossible,
        _ => CatchUp::IfNeeded,
    };
    let with_hint = |error: anyhow::Error| match workspaces.hint(&format!("{error:#}")) {
        Some(hint) => anyhow!("{error:#} -- {hint}"),
        None => error,
    };
    let (worktree, note) = workspaces.prepare(card, base, catch_up).map_err(with_hint)?;
    let place = Place { dir: worktree.dir().to_owned(), ..place }
        .with("KARR_BRANCH", worktree.branch())
        .with("KARR_COMMIT", note.tip.unwrap_or(base.commit))
        .with("KARR_BASE", note.base.unwrap_or(base.commit));
    match pass.facts.settings.setup.clone() {
        Some(script) if worktree.needs_setup() => {
            let ran = set_up(pass, card, &script, place.clone());
            worktree.note_leftovers().map_err(with_hint)?;
            if ran? == Setup::Done {
                worktree.finish_setup()?;
            }
        }
        _ => worktree.finish_setup()?,
    }
    worktree.begin_open_merge(&note)?;
    Ok(Ready { worktree, note, place, base: base.clone() })
}

#[derive(PartialEq)]
enum Setup {
    Done,
    /// The check of the card before the agent's start finds the same veto, and ends the pass.
    Vetoed,
}

fn set_up(pass: &mut Pass, card: &Card, script: &str, place: Place) -> Result<Setup> {
    let claim = pass.facts.claimant.name_for(Some(card.id));
    let standing = Standing::of(card, &pass.facts.board.config, &claim, clock::now());
    let command = Command {
        rights: confinement::in_clone(&pass.site(), Resident::Agents, &place.dir)?,
        subject: Some(format!("#{} {}", card.id, card.title)),
        ..Command::script(Role::Setup, script, place, pass.facts.settings.max_runtime)
    };
    let (ran, _) =
        run::run_served(pass, command, Assignment { card: Some((card.id, standing)), submissions: None })?;
    match ran.ending {
        Ending::Interrupted(_) => Err(Interrupted.into()),
        Ending::Vetoed => Ok(Setup::Vetoed),
        _ if ran.succeeded() => Ok(Setup::Done),
        _ => Err(anyhow!("`setup` failed ({})", ran.summary())),
    }
}

pub fn save(pass: &Pass, worktree: &Worktree) -> Result<Note> {
    let saved = pass.workspaces()?.save(worktree, Tip::InProgress);
    saved.with_context(|| {
        format!("the commits of card #{} are only in {}", worktree.card, worktree.dir().display())
    })
}

/// Has the card's saved work go in the card's next push. False if it needs a push of its own, or none.
pub fn send_with_the_card(pass: &Pass, id: CardId) -> bool {
    login::guard_tokens(&pass.machine.config);
    // `share` meets the same error, and reports it.
    let parcel = pass.workspaces().and_then(|workspaces| workspaces.parcel(id)).unwrap_or_default();
    let is_carried = parcel.is_some();
    pass.remote.carry(parcel);
    is_carried
}

/// Pushes the card's saved work with a shared board. If that fails, the card says which machine has the work.
pub fn share(pass: &mut Pass, id: CardId) -> Result<Shared> {
    login::guard_tokens(&pass.machine.config);
    let shared = pass.workspaces()?.share(id)?;
    let host = host::name();
    let why = match &shared {
        Shared::Yes => None,
        Shared::No(why) | Shared::NotYet(why) => Some(text::one_line(&secrets::mask(why))),
    };
    if let Some(why) = &why {
        pass.event(format!("UNSHARED task#{id} -- its work stays on this machine, as {why}"));
    }
    pass.amend(id, Action::Edit, |card, _| {
        let is_named = card.field(Field::WorkOn) == Some(&host);
        card.set_field(Field::WorkOn, why.is_some().then(|| host.clone()));
        if let Some(why) = &why {
            card.append_note(format!("Its work is only on {host}, as {why}."));
        }
        Ok(is_named != why.is_some())
    })?;
    Ok(shared)
}

/// Removes the worktrees that are finished with and hold nothing that their branch does not.
pub fn tidy(pass: &Pass) {
    let Ok(workspaces) = pass.workspaces() else { return };
    for worktree in workspaces.list() {
        let tidy = || {
            // The pass's own card is locked by it, or was until just now.
            let lock = run::card_lock(pass.checkout, worktree.card)?;
            let is_free = (lock.is_some() || pass.card() == Some(worktree.card))
                && !record::is_with_another(pass.checkout, worktree.card, &pass.record)
                && !pass.checkout.submitted().contains(&worktree.card);
            if !is_free {
                return Ok(());
            }
            workspaces.clear_debris(worktree.card)?;
            if is_finished_with(pass, worktree.card) {
                workspaces.remove_if_saved(&worktree)
            } else {
                workspaces.upgrade(&worktree)
            }
        };
        if let Err(error) = tidy() {
            warn!("the worktree {} stays: {error:#}", worktree.dir().display());
        }
    }
}

/// A card that cannot be read may well be in progress, and a blocked one is waiting for a look.
fn is_finished_with(pass: &Pass, id: CardId) -> bool {
    let (board, skipped) = (&pass.facts.board, &pass.facts.settings.skip_statuses);
    let Some(card) = board.cards.get(&id) else { return !board.versions.contains_key(&id) };
    let is_in_review = card.is_in_review(&board.config, skipped)
        && (skipped.contains(&card.status) || card.field(Field::Commit).is_some());
    card.status == ARCHIVED || (!card.blocked && (is_in_review || board.config.is_terminal(&card.status)))
}
