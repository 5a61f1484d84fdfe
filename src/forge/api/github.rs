//! What is particular to GitHub's REST interface.

use anyhow::Result;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;
use ureq::http::Method;

use super::items::{Identified, Label, Permission, User, login_of};
use super::{
    Api, Check, CheckState, Comment, Dialect, Failure, Fault, Labelling, Merging, Pull, Remark, Right,
    Weight, encode,
};
use crate::base::clock::Time;
use crate::git::Commit;

const PAGE: usize = 100;

pub(super) struct GitHub;

#[derive(Serialize, Deserialize)]
struct Event {
    event: String,
    actor: Option<User>,
    label: Option<Label>,
    created_at: Time,
}

#[derive(Serialize, Deserialize)]
struct Review {
    id: u64,
    user: Option<User>,
    state: String,
    body: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct LineComment {
    id: u64,
    pull_request_review_id: Option<u64>,
    user: Option<User>,
    path: String,
    line: Option<u64>,
    body: String,
}

#[derive(Serialize, Deserialize)]
struct Statuses {
    statuses: Vec<Status>,
}

#[derive(Serialize, Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Jobs {
    #[serde(alias = "check_runs")]
    jobs: Vec<Job>,
}

/// A check run, or the job of Actions that it stands for. The two have one id.
#[derive(Serialize, Deserialize)]
struct Job {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    output: Output,
}

#[derive(Default, Serialize, Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Runs {
    workflow_runs: Vec<Identified>,
}

impl Dialect for GitHub {
    fn page_size(&self) -> (&'static str, usize) {
        ("per_page", PAGE)
    }

    fn comments(&self, api: &Api, thread: u64) -> Result<Vec<Comment>> {
        api.list(&format!("issues/{thread}/comments"))
    }

    fn only_issues(&self) -> &'static str {
        ""
    }

    fn labelling(&self, api: &Api, issue: u64, label: &str) -> Result<Option<Labelling>> {
        let is_it =
            |event: &Event| event.event == "labeled" && event.label.as_ref().is_some_and(|its| its.is(label));
        let last = events(api, issue)?.into_iter().rfind(is_it);
        Ok(last.map(|event| Labelling { by: login_of(&event.actor), at: event.created_at }))
    }

    /// What a comment says of its author's association is no permission.
    fn may_push(&self, api: &Api, login: &str) -> Result<Right> {
        // Asking about these is answered with 404, which is never free.
        if login.ends_with("[bot]") || login == "ghost" {
            return Ok(Right::Lacking);
        }
        let found = Failure::allow(
            api.get::<Permission>(&format!("collaborators/{}/permission", encode(login))),
            &[404],
        )?;
        let may_push = found.is_some_and(|found| ["admin", "write"].contains(&found.permission.as_str()));
        Ok(if may_push { Right::Granted } else { Right::Lacking })
    }

    fn pulls_from(&self, api: &Api, branch: &str) -> Result<Vec<Pull>> {
        api.list(&format!(
            "pulls?state=all&head={}",
            encode(&format!("{}:{branch}", api.repository.owner.login))
        ))
    }

    fn has_lost_its_base(&self, api: &Api, pull: &Pull) -> Result<bool> {
        let events = events(api, pull.number)?;
        let mut since_it_was_open = events.iter().rev().take_while(|event| event.event != "reopened");
        let Some(closed) = since_it_was_open.clone().find(|event| event.event == "closed") else {
            return Ok(false);
        };
        // A base that was deleted after a person had closed it does not undo their word.
        let is_the_cause = |event: &Event| (event.created_at - closed.created_at).num_seconds().abs() <= 5;
        Ok(since_it_was_open.any(|event| event.event == "base_ref_deleted" && is_the_cause(event)))
    }

    fn reviews(&self, api: &Api, pull: u64) -> Result<Vec<Remark>> {
        let reviews: Vec<Review> = api.list(&format!("pulls/{pull}/reviews"))?;
        if reviews.is_empty() {
            return Ok(Vec::new());
        }
        let summaries = reviews.iter().enumerate().filter_map(|(index, Review { id, user, state, body })| {
            let approves =
                |later: &Review| later.state == "APPROVED" && login_of(&later.user) == login_of(user);
            let weight = match state.as_str() {
                "CHANGES_REQUESTED" if !reviews[index..].iter().any(approves) => Weight::Objection,
                "COMMENTED" => Weight::Comment,
                _ => return None,
            };
            Remark::of_review(*id, user, body.as_deref().unwrap_or_default(), weight)
        });
        // The token's own user is shown the review that they are still writing.
        let stands = |id: u64| {
            reviews.iter().any(|it| it.id == id && !["PENDING", "DISMISSED"].contains(&it.state.as_str()))
        };
        let on_lines = api.list::<LineComment>(&format!("pulls/{pull}/comments"))?.into_iter();
        let on_lines =
            on_lines.filter(|comment| comment.pull_request_review_id.is_none_or(stands)).map(|comment| {
                Remark::on_a_line(comment.id, &comment.user, (&comment.path, comment.line), &comment.body)
            });
        Ok(summaries.chain(on_lines).collect())
    }

    /// The combined state is no use, as it is `pending` for a commit without any status.
    fn checks(&self, api: &Api, commit: Commit) -> Result<Vec<Check>> {
        let statuses =
            api.pages(&format!("commits/{commit}/status"), PAGE, |page: Statuses| page.statuses)?;
        let statuses = statuses.into_iter().map(|Status { context, state, description, target_url }| {
            let state = match state.as_str() {
                "success" => CheckState::Passed,
                "failure" | "error" => CheckState::Failed,
                _ => CheckState::Pending,
            };
            Check::new(&context, state, &[&description, &target_url])
        });
        let jobs = jobs(api, commit)?.into_iter().map(|Job { id, name, conclusion, html_url, output }| {
            let state = match conclusion.as_deref() {
                None => CheckState::Pending,
                Some("success" | "neutral" | "skipped") => CheckState::Passed,
                Some("failure" | "timed_out") => CheckState::Failed,
                Some(_) => CheckState::Stopped,
            };
            Check { job: Some(id), ..Check::new(&name, state, &[&output.title, &output.summary, &html_url]) }
        });
        Ok(statuses.chain(jobs).collect())
    }

    fn job_of(&self, _: &Api, _: Commit, check: &Check) -> Result<Option<u64>> {
        Ok(check.job)
    }

    fn merge(&self, api: &Api, pull: u64, commit: Commit, title: &str) -> Result<Merging> {
        let method = api.repository.merge_method();
        let order = json!({"sha": commit.to_string(), "merge_method": method, "commit_title": title, "commit_message": ""});
        let Err(error) = api.send::<IgnoredAny>(Method::PUT, &format!("pulls/{pull}/merge"), order) else {
            return Ok(Merging::Made);
        };
        match Failure::fault_of(&error) {
            Some(Fault::Refused(409)) => Ok(Merging::Busy),
            Some(Fault::Refused(405)) if error.to_string().contains("was modified") => Ok(Merging::Busy),
            Some(Fault::Refused(_)) => Ok(Merging::Refused(error.to_string())),
            _ => Err(error),
        }
    }
}

fn events(api: &Api, number: u64) -> Result<Vec<Event>> {
    api.list(&format!("issues/{number}/events"))
}

/// A fine-grained token may not read check runs, but those of Actions can be had as jobs.
fn jobs(api: &Api, commit: Commit) -> Result<Vec<Job>> {
    let read = |below: String| api.pages(&below, PAGE, |page: Jobs| page.jobs);
    if let Some(checks) =
        api.unless_forbidden("check-runs", || read(format!("commits/{commit}/check-runs")))?
    {
        return Ok(checks);
    }
    let mut jobs = Vec::new();
    for run in api.pages(&format!("actions/runs?head_sha={commit}"), PAGE, |page: Runs| page.workflow_runs)? {
        jobs.extend(read(format!("actions/runs/{}/jobs", run.id))?);
    }
    Ok(jobs)
}
