//! What the end of a pass, or of its owner, means for a step. A ticket may be tried again, because its card
//! says how far it came. A shell command may have half happened, so once started it is never repeated.

use crate::hub::step::{Kind, Owner, Report, Step, StepState};
use crate::process::Ending;
use crate::run::{Outcome, Pass, Worked};

const HALF_HAPPENED: &str = "the command may have half happened, so it is not run again";

pub(super) fn of_pass(step: &Step, pass: Pass) -> (StepState, Report) {
    match (step.kind, pass) {
        (_, Pass::Held(hold)) => (StepState::Pending, Report::saying(hold.to_string())),
        (_, Pass::Interrupted | Pass::Worked(Worked { ending: Ending::Interrupted(_), .. })) => {
            cut_short(step, "interrupted by a signal")
        }
        (_, Pass::Killed) => cut_short(step, "its supervisor was killed"),
        (Kind::Ticket, Pass::Worked(worked)) => of_ticket(&worked),
        (Kind::Ticket, Pass::Failed(error)) => (
            StepState::Failed,
            Report { outcome: Some("error".to_owned()), ..Report::saying(format!("error: {error}")) },
        ),
        (_, Pass::Worked(Worked { exit, .. })) => {
            let state = if exit == 0 { StepState::Done } else { StepState::Failed };
            (state, Report { exit: Some(exit), ..Report::saying(format!("exit={exit}")) })
        }
        (_, Pass::Failed(error)) => {
            (StepState::Failed, Report { exit: Some(-1), ..Report::saying(format!("exit=-1: {error}")) })
        }
    }
}

pub(super) fn of_death(step: &Step, owner: &Owner) -> (StepState, Report) {
    cut_short(step, &format!("process {} on {} died while running it", owner.pid, owner.host))
}

fn cut_short(step: &Step, why: &str) -> (StepState, Report) {
    match step.kind {
        Kind::Shell => (StepState::Failed, Report::saying(format!("{why}; {HALF_HAPPENED}"))),
        _ => (StepState::Pending, Report::saying(why)),
    }
}

/// The outcomes have App::karr's names.
fn of_ticket(worked: &Worked) -> (StepState, Report) {
    let (state, outcome, why) = match worked.outcome {
        Outcome::CommonError => {
            (StepState::Pending, "common-error", worked.fault.as_ref().map(|fault| fault.label.as_str()))
        }
        _ if worked.sent_back => (StepState::Failed, "stall", Some("`verify` sent the card back")),
        _ if worked.on_done_failed => {
            (StepState::Failed, "error", Some("`on_done` failed, and the card is blocked"))
        }
        Outcome::Progress => (StepState::Done, "progress", None),
        Outcome::Stuck | Outcome::Idle => (StepState::Failed, "stall", Some("the card did not move")),
    };
    let detail = why.map_or(outcome.to_owned(), |why| format!("{outcome}: {why}"));
    (state, Report { exit: Some(worked.exit), outcome: Some(outcome.to_owned()), ..Report::saying(detail) })
}
