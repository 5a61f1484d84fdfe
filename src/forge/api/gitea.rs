//! What is particular to Gitea's interface.

use std::time::Duration;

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

const PAGE: usize = 50;
/// For a few seconds after a push, Gitea is still working out whether it can merge.
const MERGE_TRIES: u32 = 12;
const BETWEEN_TRIES: Duration = Duration::from_millis(700);

pub(super) struct Gitea;

#[derive(Serialize, Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    /// For a label, `1` if it was added.
    body: Option<String>,
    user: Option<User>,
    label: Option<Label>,
    created_at: Time,
}

#[derive(Serialize, Deserialize)]
struct Team {
    id: u64,
    permission: String,
    units_map: Option<std::collections::BTreeMap<String, String>>,
}

#[derive(Serialize, Deserialize)]
struct Review {
    id: u64,
    user: Option<User>,
    state: String,
    body: String,
    dismissed: bool,
    comments_count: u64,
}

#[derive(Serialize, Deserialize)]
struct LineComment {
    id: u64,
    user: Option<User>,
    resolver: Option<User>,
    path: String,
    position: Option<u64>,
    body: String,
}

#[derive(Serialize, Deserialize)]
struct Statuses {
    statuses: Option<Vec<Status>>,
}

#[derive(Serialize, Deserialize)]
struct Status {
    context: String,
    status: String,
    description: Option<String>,
    target_url: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Runs {
    workflow_runs: Option<Vec<Identified>>,
}

#[derive(Serialize, Deserialize)]
struct Jobs {
    jobs: Option<Vec<Job>>,
}

#[derive(Serialize, Deserialize)]
struct Job {
    id: u64,
    name: String,
    conclusion: Option<String>,
}

impl Dialect for Gitea {
    fn page_size(&self) -> (&'static str, usize) {
        ("limit", PAGE)
    }

    /// It gives all of them for every page that is asked for.
    fn comments(&self, api: &Api, thread: u64) -> Result<Vec<Comment>> {
        whole(api, &format!("issues/{thread}/comments"))
    }

    fn only_issues(&self) -> &'static str {
        "&type=issues"
    }

    fn labelling(&self, api: &Api, issue: u64, label: &str) -> Result<Option<Labelling>> {
        let is_it = |event: &Event| {
            event.kind == "label"
                && event.body.as_deref() == Some("1")
                && event.label.as_ref().is_some_and(|its| its.is(label))
        };
        let last = whole(api, &format!("issues/{issue}/timeline"))?.into_iter().rfind(is_it);
        Ok(last.map(|event| Labelling { by: login_of(&event.user), at: event.created_at }))
    }

    /// No one call tells. Only an administrator may ask about others, and that answer leaves out what a team grants.
    fn may_push(&self, api: &Api, login: &str) -> Result<Right> {
        let asked = api.get::<Permission>(&format!("collaborators/{}/permission", encode(login)));
        let granted = match Failure::allow(asked, &[403]) {
            Err(error) if Failure::fault_of(&error) == Some(Fault::Refused(404)) => {
                return Ok(Right::Lacking);
            }
            asked => asked?.map(|found| can_write(&found.permission)),
        };
        if granted == Some(true) {
            return Ok(Right::Granted);
        }
        // Those who can be assigned are the writers, and in an organisation also the members of teams that only read.
        let is_them = |user: &User| user.login.eq_ignore_ascii_case(login);
        if !whole(api, "assignees")?.iter().any(is_them) {
            return Ok(Right::Lacking);
        }
        // Only an organisation's repository has teams.
        let teams = match whole::<Team>(api, "teams") {
            Err(error) if Failure::fault_of(&error) == Some(Fault::Refused(405)) => {
                return Ok(Right::Granted);
            }
            teams => Failure::allow(teams, &[403, 404])?,
        };
        let mut is_sure = granted.is_some() && teams.is_some();
        for Team { id, permission, units_map } in teams.into_iter().flatten() {
            if can_write(units_map.as_ref().and_then(|units| units.get("repo.code")).unwrap_or(&permission)) {
                let member = api.http.get::<User>(&format!("teams/{id}/members/{}", encode(login)));
                match Failure::allow(Failure::allow(member, &[404]), &[403])? {
                    Some(Some(_)) => return Ok(Right::Granted),
                    Some(None) => {}
                    None => is_sure = false,
                }
            }
        }
        Ok(if is_sure { Right::Lacking } else { Right::Unknown })
    }

    /// It cannot be asked for those of one branch.
    fn pulls_from(&self, api: &Api, _: &str) -> Result<Vec<Pull>> {
        let closed = whole(api, &format!("pulls?state=closed&sort=recentupdate&limit={PAGE}&page=1"))?;
        Ok([api.open_pulls()?, closed].concat())
    }

    /// It moves such a pull request to the main branch, and leaves it open.
    fn has_lost_its_base(&self, _: &Api, _: &Pull) -> Result<bool> {
        Ok(false)
    }

    fn reviews(&self, api: &Api, pull: u64) -> Result<Vec<Remark>> {
        let (reviews, mut remarks) = (whole::<Review>(api, &format!("pulls/{pull}/reviews"))?, Vec::new());
        for review in &reviews {
            // Gitea itself dismisses a request for changes when its author makes another.
            let is_repeated = |other: &Review| {
                other.state == "REQUEST_CHANGES"
                    && !other.dismissed
                    && login_of(&other.user) == login_of(&review.user)
            };
            let summary = |weight| Remark::of_review(review.id, &review.user, &review.body, weight);
            match review.state.as_str() {
                _ if review.dismissed && !reviews.iter().any(is_repeated) => continue,
                "APPROVED" => {}
                "COMMENT" => remarks.extend(summary(Weight::Comment)),
                "REQUEST_CHANGES" => remarks.extend(summary(Weight::Objection)),
                _ => continue,
            }
            if review.comments_count > 0 {
                let comments =
                    whole::<LineComment>(api, &format!("pulls/{pull}/reviews/{}/comments", review.id))?;
                let open = comments.iter().filter(|comment| comment.resolver.is_none());
                remarks.extend(
                    open.map(|it| Remark::on_a_line(it.id, &it.user, (&it.path, it.position), &it.body)),
                );
            }
        }
        Ok(remarks)
    }

    /// The combined state covers only its own page, and no page names the next, so they are read until one is empty.
    fn checks(&self, api: &Api, commit: Commit) -> Result<Vec<Check>> {
        let statuses = api.pages(&format!("commits/{commit}/status"), 1, |page: Statuses| {
            page.statuses.unwrap_or_default()
        })?;
        let check = |Status { context, status, description, target_url }| {
            let state = match status.as_str() {
                "success" | "warning" | "skipped" => CheckState::Passed,
                _ if description.as_deref() == Some("Has been cancelled") => CheckState::Stopped,
                "failure" | "error" => CheckState::Failed,
                _ => CheckState::Pending,
            };
            // A job of Actions is named after the event too, which differs between a pull request and its base.
            let name = context.trim_end_matches(" (push)").trim_end_matches(" (pull_request)");
            Check::new(name, state, &[&description, &target_url])
        };
        Ok(statuses.into_iter().map(check).collect())
    }

    /// A status names its job only as `WORKFLOW / JOB`.
    fn job_of(&self, api: &Api, commit: Commit, check: &Check) -> Result<Option<u64>> {
        let is_it = |job: &Job| {
            job.conclusion.as_deref() == Some("failure") && check.name.ends_with(&format!(" / {}", job.name))
        };
        for run in
            api.get::<Runs>(&format!("actions/runs?head_sha={commit}"))?.workflow_runs.into_iter().flatten()
        {
            let jobs = api.get::<Jobs>(&format!("actions/runs/{}/jobs", run.id))?.jobs;
            if let Some(job) = jobs.into_iter().flatten().find(is_it) {
                return Ok(Some(job.id));
            }
        }
        Ok(None)
    }

    fn merge(&self, api: &Api, pull: u64, commit: Commit, title: &str) -> Result<Merging> {
        let method = api.repository.merge_method();
        let order = json!({"Do": method, "head_commit_id": commit.to_string(), "MergeTitleField": title});
        for _ in 0..MERGE_TRIES {
            let Err(error) =
                api.send::<IgnoredAny>(Method::POST, &format!("pulls/{pull}/merge"), order.clone())
            else {
                return Ok(Merging::Made);
            };
            match Failure::fault_of(&error) {
                Some(Fault::Refused(405)) if error.to_string().contains("try again later") => {
                    std::thread::sleep(BETWEEN_TRIES)
                }
                Some(Fault::Refused(409)) if error.to_string().contains("out of date") => break,
                Some(Fault::Refused(_)) => return Ok(Merging::Refused(error.to_string())),
                _ => return Err(error),
            }
        }
        Ok(Merging::Busy)
    }
}

/// A list that comes whole if no page is asked for, and as `null` if it is empty.
fn whole<T: Serialize + serde::de::DeserializeOwned>(api: &Api, below: &str) -> Result<Vec<T>> {
    Ok(api.get::<Option<Vec<T>>>(below)?.unwrap_or_default())
}

fn can_write(permission: &str) -> bool {
    ["owner", "admin", "write"].contains(&permission)
}
