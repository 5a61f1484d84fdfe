//! A delivery's next step. Pure.

use super::{Candidate, Cause, Delivery, Feedback, Stage};
use crate::config::Workspace;
use crate::run::Veto;
use crate::workspace::Base;

/// What is true just now, beyond what the delivery says.
pub struct Facts {
    /// From the card and its lease.
    pub veto: Option<Veto>,
    /// Whether the card already has what this stage writes to it: its move, or the note of its failure.
    pub is_written: bool,
    /// Without the remote there may be a veto that we have not heard of.
    pub is_remote_away: bool,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    /// Settle which commit it is.
    TakeCommit,
    Verify,
    Review,
    MoveCard,
    RunOnDone,
    Announce,
    SendBack(Feedback),
    VerifyBase(Feedback),
    Merge,
    VerifyMerge(Candidate),
    MoveBase(Candidate),
    Close(Base),
    /// Nothing has to be done to reach this stage.
    Become(Stage),
    /// Try again in a later tick.
    Wait,
    Rest,
}

pub fn next(delivery: &Delivery, facts: &Facts) -> Step {
    let (checks, is_a_commit) = (delivery.checks(), delivery.run.workspace == Workspace::Worktree);
    match (&delivery.stage, &facts.veto) {
        (Stage::Delivered | Stage::Unlanded(_) | Stage::Landed(_), _) => Step::Rest,
        (Stage::Returned(_) | Stage::Undelivered(_) | Stage::Withdrawn(_), _) => Step::Rest,
        (Stage::Accepted | Stage::Mergeable(_), _) => Step::Rest,
        // It is too late for a veto.
        (Stage::OnBase(base), _) => Step::Close(base.clone()),
        // These two neither publish anything nor touch the card, so no veto is about them.
        (Stage::Shipped, _) => Step::Announce,
        (Stage::DoubtingBase(feedback), _) => Step::VerifyBase(feedback.clone()),
        // The move or the block was made just before a kill, and is not somebody else's.
        (Stage::Moving, _) if facts.is_written => Step::MoveCard,
        (Stage::Bounced(feedback), _) if facts.is_written => Step::SendBack(feedback.clone()),
        (Stage::Failed(feedback), Some(Veto::Blocked)) if facts.is_written => {
            Step::Become(delivery.after_block(feedback.clone()))
        }

        // Whoever finishes a card that has passed agrees with its delivery.
        (stage, Some(veto)) if !(*stage == Stage::Shipping && *veto == Veto::Finished) => {
            Step::Become(Stage::Withdrawn(veto.clone()))
        }
        _ if facts.is_remote_away => Step::Wait,

        (Stage::Submitted, _) if is_a_commit => Step::TakeCommit,
        (Stage::Submitted, _) => Step::Become(Stage::Checking),
        (Stage::Checking, _) if checks.verify.is_some() => Step::Verify,
        (Stage::Checking, _) => Step::Become(Stage::Passed),
        (Stage::Passed, _) if is_a_commit && checks.reviewer.is_some() => Step::Become(Stage::Reviewing),
        (Stage::Passed, _) => Step::Become(Stage::Moving),
        (Stage::Reviewing, _) => Step::Review,
        (Stage::Moving, _) => Step::MoveCard,
        (Stage::Shipping, _) if checks.on_done.is_some() => Step::RunOnDone,
        (Stage::Shipping, _) => Step::Become(Stage::Shipped),
        (Stage::Failed(feedback) | Stage::Bounced(feedback), _) => Step::SendBack(feedback.clone()),

        (Stage::Approved, _) => Step::Merge,
        (Stage::Merged(merge), _)
            if checks.verify.is_none() || delivery.history.passed.contains(&merge.check) =>
        {
            Step::Become(Stage::Cleared(merge.clone()))
        }
        (Stage::Merged(merge), _) => Step::VerifyMerge(merge.clone()),
        (Stage::Cleared(merge), _) => Step::MoveBase(merge.clone()),
    }
}

impl Delivery {
    /// The stage after a failure that has blocked the card. Only a fresh checkout can show that the base fails too.
    pub(super) fn after_block(&self, feedback: Feedback) -> Stage {
        if feedback.cause == Cause::Check && self.run.workspace == Workspace::Worktree {
            Stage::DoubtingBase(feedback)
        } else {
            Stage::Returned(feedback)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Origin;
    use super::*;
    use crate::base::clock::Time;
    use crate::board::{BoardConfig, Card};
    use crate::config::BoardSettings;
    use crate::exec::Place;
    use crate::run::tally::Blame;
    use crate::run::{Handling, Standing};

    fn delivery(stage: &Stage, workspace: Workspace, script: Option<&str>) -> Delivery {
        let script = script.map(str::to_owned);
        let settings = BoardSettings {
            verify: script.clone(),
            on_done: script.clone(),
            reviewer: script,
            ..BoardSettings::default()
        };
        Delivery {
            card: 1,
            submitted: Time::UNIX_EPOCH,
            stage: stage.clone(),
            obstacle: None,
            target: "review".to_owned(),
            standing: Standing::of(&Card::default(), &BoardConfig::default(), "me", Time::UNIX_EPOCH),
            change: None,
            blame: Blame::Judged,
            history: Default::default(),
            approval: None,
            run: Origin::new(
                Place::default(),
                (workspace, Default::default()),
                &settings,
                None,
                Handling::ByTheBoard,
            ),
        }
    }

    #[test]
    fn each_stage_has_its_step_whatever_the_facts() {
        use Stage::*;
        use Step::*;
        let red = || Feedback { cause: Cause::Check, summary: "red".to_owned(), note: String::new() };
        let blocked = || Become(Withdrawn(Veto::Blocked));
        let finished = || Become(Withdrawn(Veto::Finished));
        let base = || VerifyBase(red());
        let main =
            || Base { name: "main".to_owned(), commit: crate::git::Commit(crate::git::Oid::ZERO_SHA1) };
        let merge = || Candidate { base: main(), commit: main().commit, check: "its key".to_owned() };
        let close = || Close(main());
        #[rustfmt::skip]
        let table = [
            // The stage             As a rule           In the checkout, with no script  Away      Blocked    Finished    Finished by us
            (Submitted,              [TakeCommit,        Become(Checking),                Wait,     blocked(), finished(), finished()]),
            (Checking,               [Verify,            Become(Passed),                  Wait,     blocked(), finished(), finished()]),
            (Passed,                 [Become(Reviewing), Become(Moving),                  Wait,     blocked(), finished(), finished()]),
            (Reviewing,              [Review,            Review,                          Wait,     blocked(), finished(), finished()]),
            (Moving,                 [MoveCard,          MoveCard,                        Wait,     blocked(), finished(), MoveCard]),
            (Shipping,               [RunOnDone,         Become(Shipped),                 Wait,     blocked(), RunOnDone,  RunOnDone]),
            (Shipped,                [Announce,          Announce,                        Announce, Announce,  Announce,   Announce]),
            (Failed(red()),          [SendBack(red()),   SendBack(red()),                 Wait,     blocked(), finished(), finished()]),
            (DoubtingBase(red()),    [base(),            base(),                          base(),   base(),    base(),     base()]),
            (Approved,               [Merge,             Merge,                           Wait,     blocked(), finished(), finished()]),
            (Merged(merge()),        [VerifyMerge(merge()), Become(Cleared(merge())),     Wait,     blocked(), finished(), finished()]),
            (Cleared(merge()),       [MoveBase(merge()), MoveBase(merge()),               Wait,     blocked(), finished(), finished()]),
            (OnBase(main()),         [close(),           close(),                         close(),  close(),   close(),    close()]),
            (Bounced(red()),         [SendBack(red()),   SendBack(red()),                 Wait,     blocked(), finished(), SendBack(red())]),
            (Unlanded("no".into()),  [Rest,              Rest,                            Rest,     Rest,      Rest,       Rest]),
            (Accepted,               [Rest,              Rest,                            Rest,     Rest,      Rest,       Rest]),
            (Mergeable(merge()),     [Rest,              Rest,                            Rest,     Rest,      Rest,       Rest]),
            (Landed(main()),         [Rest,              Rest,                            Rest,     Rest,      Rest,       Rest]),
            (Delivered,              [Rest,              Rest,                            Rest,     Rest,      Rest,       Rest]),
            (Returned(red()),        [Rest,              Rest,                            Rest,     Rest,      Rest,       Rest]),
            (Undelivered("no".into()), [Rest,            Rest,                            Rest,     Rest,      Rest,       Rest]),
            (Withdrawn(Veto::Deleted), [Rest,            Rest,                            Rest,     Rest,      Rest,       Rest]),
        ];
        let calm = || Facts { veto: None, is_written: false, is_remote_away: false };
        for (stage, expected) in table {
            let (checked, bare) = (
                delivery(&stage, Workspace::Worktree, Some("make")),
                delivery(&stage, Workspace::Checkout, None),
            );
            let steps = [
                next(&checked, &calm()),
                next(&bare, &calm()),
                next(&checked, &Facts { is_remote_away: true, ..calm() }),
                next(&checked, &Facts { veto: Some(Veto::Blocked), is_remote_away: true, ..calm() }),
                next(&checked, &Facts { veto: Some(Veto::Finished), ..calm() }),
                next(&checked, &Facts { veto: Some(Veto::Finished), is_written: true, ..calm() }),
            ];
            assert_eq!(steps, expected, "{stage:?}");
            assert_eq!(stage.is_over(), expected[0] == Rest);
        }
        let mut checked = delivery(&Merged(merge()), Workspace::Worktree, Some("make"));
        checked.history.passed.push(merge().check);
        assert_eq!(
            next(&checked, &calm()),
            Become(Cleared(merge())),
            "files that have passed are not checked again"
        );
        let blocked_by_us = Facts { veto: Some(Veto::Blocked), is_written: true, ..calm() };
        let after = |workspace| next(&delivery(&Failed(red()), workspace, Some("make")), &blocked_by_us);
        assert_eq!(
            [Workspace::Worktree, Workspace::Checkout].map(after),
            [DoubtingBase(red()), Returned(red())].map(Become)
        );
    }
}
