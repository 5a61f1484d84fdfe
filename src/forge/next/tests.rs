use serde_json::{Value, json};

use super::super::api::{CheckState, Weight};
use super::super::link::Notice;
use super::*;
use crate::delivery::Evidence;
use crate::workspace::Base;

fn commit(digit: &str) -> Commit {
    digit.repeat(40).try_into().unwrap()
}

fn pull(changes: Value) -> Option<Pull> {
    let side = |branch: &str| json!({"ref": branch, "sha": commit("1")});
    let mut pull = json!({
        "number": 2, "html_url": "", "state": "open", "updated_at": "2026-01-05T09:00:00Z",
        "merge_commit_sha": commit("9"), "head": side("karr/1"), "base": side(changes["into"].as_str().unwrap_or("main")),
    });
    pull.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(pull).unwrap()
}

fn merged(into: &str) -> Option<Pull> {
    pull(json!({"state": "closed", "merged_at": "2026-01-05T09:00:00Z", "into": into}))
}

/// The step for a card in review whose issue is open and whose pull request is up to date, after this change.
fn step(change: impl FnOnce(&mut Situation, &mut Review)) -> Step {
    let proposal = Proposal {
        commit: commit("1"),
        base: Base { name: "origin/main".into(), commit: commit("2") },
        evidence: Evidence::default(),
        parent: None,
        content: Content::New,
        ci_files: Vec::new(),
        base_has_ci: false,
        consent: Consent::Lacking,
    };
    let (pushed, target, ci) = (Some(commit("1")), Some("main".into()), Some(Verdict::Green));
    let mut review = Review { proposal, pushed, target, is_description_stale: false, ci };
    let mut now = Situation {
        phase: Phase::InReview,
        shows_dropped_work: false,
        bases: vec!["main".into()],
        link: Link::default(),
        issue: Some(State::Open),
        pull: pull(json!({})),
        has_lost_its_base: false,
        is_built_on: false,
        remarks: Vec::new(),
        topic: Some("this delivery".into()),
        doubt: None,
        notice: None,
        review: None,
    };
    (now.link.issue, now.link.pull) = (Some(1), Some(2));
    change(&mut now, &mut review);
    now.review = (now.phase == Phase::InReview).then_some(review);
    next(&now)
}

#[test]
fn a_delivery_is_pushed_and_shown_unless_ci_would_run_its_configuration() {
    assert_eq!(step(|_, _| ()), Step::Rest);
    assert_eq!(step(|_, review| review.pushed = None), Step::Push);
    assert_eq!(step(|now, _| (now.pull, now.link.pull) = (None, None)), Step::OpenPull("main".into()));
    assert_eq!(step(|now, _| now.link.pull = None), Step::NotePull);
    assert_eq!(step(|_, review| review.is_description_stale = true), Step::Describe);
    let unpushed = |change: fn(&mut Review)| {
        step(|_, review| {
            review.pushed = None;
            change(review);
        })
    };
    assert_eq!(unpushed(|review| review.proposal.ci_files.push(".ci/run".into())), Step::Rest);
    assert_eq!(
        unpushed(
            |it| (it.proposal.ci_files, it.proposal.consent) = (vec![".ci/run".into()], Consent::Accepted)
        ),
        Step::Push
    );
    assert_eq!(
        unpushed(|review| review.proposal.evidence.obstacle = Some(Obstacle::Secret("KEY".into()))),
        Step::Rest
    );
    assert_eq!(unpushed(|review| review.proposal.content = Content::Empty), Step::Rest);
    assert_eq!(unpushed(|review| review.target = None), Step::Rest);
}

#[test]
fn only_a_merge_into_its_base_finishes_it() {
    assert_eq!(step(|now, _| now.pull = merged("try")), Step::ForgetPull);
    assert_eq!(
        step(|now, _| (now.pull, now.issue) = (merged("main"), Some(State::Closed))),
        Step::Finish(commit("9"))
    );
    assert_eq!(
        step(|now, _| (now.pull, now.phase) = (merged("main"), Phase::Engaged)),
        Step::Finish(commit("9"))
    );
    assert_eq!(
        step(|now, review| (now.pull, review.target) = (merged("karr/7"), Some("karr/7".into()))),
        Step::Rest
    );
    assert_eq!(
        step(|now, _| now.pull = merged("karr/7")),
        Step::ForgetPull,
        "the card beneath has landed without it"
    );
    assert_eq!(step(|now, _| now.pull = pull(json!({"into": "karr/7"}))), Step::Retarget("main".into()));
    assert_eq!(step(|now, _| now.pull = pull(json!({"into": "release"}))), Step::Rest);
}

#[test]
fn a_closed_pull_request_is_a_rejection_unless_something_else_explains_it() {
    let closed = |change: fn(&mut Situation, &mut Review)| {
        step(|now, review| {
            now.pull = pull(json!({"state": "closed"}));
            change(now, review);
        })
    };
    assert_eq!(closed(|_, _| ()), Step::Reject);
    assert_eq!(closed(|_, review| review.proposal.content = Content::InTheBase), Step::Finish(commit("2")));
    assert_eq!(closed(|now, _| now.has_lost_its_base = true), Step::ForgetPull);
    assert_eq!(closed(|now, _| now.shows_dropped_work = true), Step::ForgetPull);
    assert_eq!(step(|now, _| now.issue = Some(State::Closed)), Step::Withdraw);
}

#[test]
fn remarks_come_before_a_merge_and_keep_while_the_card_is_engaged() {
    let remark =
        || vec![Remark { id: "c1".into(), author: None, text: "No".into(), weight: Weight::Comment }];
    assert_eq!(step(|_, review| review.proposal.consent = Consent::Cleared), Step::Merge);
    assert_eq!(
        step(|now, it| (now.remarks, it.proposal.consent) = (remark(), Consent::Cleared)),
        Step::PassOnRemarks
    );
    assert_eq!(step(|now, _| (now.remarks, now.phase) = (remark(), Phase::Engaged)), Step::Rest);
    assert_eq!(
        step(|now, it| (now.pull, it.proposal.consent) = (pull(json!({"draft": true})), Consent::Cleared)),
        Step::Rest
    );
    assert_eq!(step(|_, it| (it.ci, it.proposal.consent) = (None, Consent::Cleared)), Step::Rest);
}

#[test]
fn ci_returns_a_commit_once_and_a_card_twice() {
    let failed = || vec![Check::new("lint", CheckState::Failed, &[])];
    let red = |change: fn(&mut Link)| {
        step(|now, review| {
            (review.ci, review.proposal.consent) = (Some(Verdict::Red(failed())), Consent::Cleared);
            change(&mut now.link);
        })
    };
    assert_eq!(red(|link| link.ci_returns = 1), Step::ReturnFromCi(failed()));
    assert_eq!(red(|link| link.ci_returns = 2), Step::Rest);
    assert_eq!(red(|link| _ = link.heard.insert(ci_failure_id(commit("1")))), Step::Rest);
}

#[test]
fn a_doubt_holds_land_auto_and_remarks_that_wait_hold_a_person_too() {
    let merges = |doubt: Doubt| {
        [Consent::ClearedByPolicy, Consent::Cleared].map(|consent| {
            step(|now, it| (now.doubt, it.proposal.consent) = (Some(doubt.clone()), consent)) == Step::Merge
        })
    };
    assert_eq!(merges(Doubt::ChangesRequested("jo".into())), [false, true]);
    assert_eq!(merges(Doubt::UnknownVoice("jo".into())), [false, true]);
    assert_eq!(merges(Doubt::ManyReturns), [false, false]);
}

#[test]
fn a_notice_is_posted_once_for_its_topic_and_concern() {
    let posted = |topic: &str| {
        Some(Notice {
            topic: topic.into(),
            concerns: [Concern::NoChange].into(),
            comment: 5,
            earlier: [].into(),
        })
    };
    let after =
        |concern, posted| step(|now, _| (now.notice, now.link.notice) = (Some((concern, "".into())), posted));
    assert_eq!(after(Concern::NoChange, None), Step::PostNotice(2));
    assert_eq!(after(Concern::NoChange, posted("this delivery")), Step::Rest);
    assert_eq!(after(Concern::RedCi, posted("this delivery")), Step::PostNotice(2));
    assert_eq!(step(|now, _| now.link.notice = posted("an earlier one")), Step::ForgetNotice);
}

#[test]
fn a_branch_goes_last_and_only_when_nothing_is_built_on_it() {
    assert_eq!(step(|now, _| now.phase = Phase::Archived), Step::ClosePull);
    assert_eq!(step(|now, _| now.phase = Phase::Finished), Step::Rest);
    assert_eq!(step(|now, _| (now.phase, now.pull) = (Phase::Landed, merged("main"))), Step::CloseIssue(1));
    let rejected = |is_built_on| {
        step(|now, _| {
            (now.phase, now.pull, now.is_built_on) =
                (Phase::Archived, pull(json!({"state": "closed"})), is_built_on)
        })
    };
    assert_eq!([true, false].map(rejected), [Step::Rest, Step::Unlink]);
}
