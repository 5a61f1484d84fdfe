//! The calls that GitHub and Gitea share. A [`Dialect`] has the others.

use anyhow::{Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use ureq::http::Method;

use super::http::Http;
use super::items::User;
use super::{
    Access, Cache, Check, Comment, Failure, Fault, Issue, Labelling, Pause, Pull, Remark, Repository, State,
};
use crate::base::clock;
use crate::git::Commit;

/// A list with more pages than this is refused, so that no forge can keep a tick reading.
const MOST_PAGES: usize = 100;

/// What one kind of forge does in its own way.
pub trait Dialect: Sync {
    /// The parameter that sets the size of a page, and the largest size.
    fn page_size(&self) -> (&'static str, usize);
    /// Oldest first.
    fn comments(&self, api: &Api, thread: u64) -> Result<Vec<Comment>>;
    /// What keeps pull requests out of a list of issues, if anything does.
    fn only_issues(&self) -> &'static str;
    /// The last time that the issue was given this label.
    fn labelling(&self, api: &Api, issue: u64, label: &str) -> Result<Option<Labelling>>;
    fn may_push(&self, api: &Api, login: &str) -> Result<Right>;
    /// At least the open pull requests from this branch, and those that were closed lately.
    fn pulls_from(&self, api: &Api, branch: &str) -> Result<Vec<Pull>>;
    /// Whether the forge itself closed it, because the branch that it was to be merged into was deleted.
    fn has_lost_its_base(&self, api: &Api, pull: &Pull) -> Result<bool>;
    /// What submitted reviews say, in their summaries and on lines. An approval's summary asks for nothing.
    fn reviews(&self, api: &Api, pull: u64) -> Result<Vec<Remark>>;
    fn checks(&self, api: &Api, commit: Commit) -> Result<Vec<Check>>;
    /// The job of the forge's own CI that has made this check, if that can be told.
    fn job_of(&self, api: &Api, commit: Commit, check: &Check) -> Result<Option<u64>>;
    /// Merges it if its head is still `commit`, and if the branch's protection allows that.
    fn merge(&self, api: &Api, pull: u64, commit: Commit, title: &str) -> Result<Merging>;
}

/// Whether somebody may push to the repository.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    Granted,
    Lacking,
    /// The forge does not tell this token.
    Unknown,
}

pub enum Merging {
    Made,
    /// Something has just changed there, so it is worth another try.
    Busy,
    Refused(String),
}

/// One repository, as one token sees it.
pub struct Api {
    pub(super) http: Http,
    pub dialect: &'static dyn Dialect,
    /// `OWNER/NAME`.
    pub(super) name: String,
    pub repository: Repository,
}

impl Api {
    pub(super) fn connect(
        dialect: &'static dyn Dialect,
        access: Access,
        pause: Pause,
        cache: Cache,
    ) -> Result<Api> {
        let (name, http) = (access.repository.clone(), Http::new(access, pause, cache));
        let read = || Failure::allow(http.get::<Repository>(&format!("repos/{name}")), &[404]);
        // Gitea takes a few seconds to notice the first push, and knows no pull requests until then.
        let mut found = read()?;
        for _ in 0..5 {
            if found.as_ref().is_some_and(|repository| repository.empty == Some(true)) {
                std::thread::sleep(clock::SECOND);
                found = read()?;
            }
        }
        let Access { api_url, token_source, .. } = &http.access;
        let Some(repository) = found else {
            let problem = format!(
                "{api_url} has no repository {name}, or hides it from the token of {token_source}; check `repo` and `url` \
                 under `forge`, and give the token that repository"
            );
            return Err(Failure::new(Fault::Refused(404), problem).into());
        };
        ensure!(
            repository.permissions.as_ref().is_none_or(|rights| rights.push),
            "the token of {token_source} may not push to {name}; use that of an account with write access"
        );
        ensure!(repository.empty != Some(true), "{name} is empty; push the base branch there first");
        Ok(Api { http, dialect, name, repository })
    }

    pub fn into_cache(self) -> Cache {
        self.http.into_cache()
    }

    /// The token's own user.
    pub fn login(&self) -> Result<String> {
        Ok(self.http.get::<User>("user")?.login)
    }

    /// The open issues with this label.
    pub fn labelled(&self, label: &str) -> Result<Vec<Issue>> {
        if self.repository.has_issues == Some(false) {
            return Ok(Vec::new());
        }
        let query = format!("issues?state=open&labels={}{}", encode(label), self.dialect.only_issues());
        let mut issues: Vec<Issue> = self.list(&query)?;
        // Gitea drops the filter if it does not know the label.
        issues.retain(|issue| issue.pull_request.is_none() && issue.has_label(label));
        Ok(issues)
    }

    /// One that was deleted counts as closed. `None` while the repository's issues are switched off.
    pub fn issue_state(&self, number: u64) -> Result<Option<State>> {
        if self.repository.has_issues == Some(false) {
            return Ok(None);
        }
        let issue = Failure::allow(self.get::<Issue>(&format!("issues/{number}")), &[404, 410])?;
        Ok(Some(issue.map_or(State::Closed, |issue| issue.state)))
    }

    pub fn close_issue(&self, number: u64) -> Result<()> {
        self.change(&format!("issues/{number}"), json!({"state": "closed"}))
    }

    pub fn comment(&self, thread: u64, text: &str) -> Result<Comment> {
        self.send(Method::POST, &format!("issues/{thread}/comments"), json!({"body": text}))
    }

    pub fn open_pulls(&self) -> Result<Vec<Pull>> {
        self.list("pulls?state=open")
    }

    /// `None` if it was deleted.
    pub fn pull(&self, number: u64) -> Result<Option<Pull>> {
        Failure::allow(self.get(&format!("pulls/{number}")), &[404, 410])
    }

    /// A fork may have a branch of the same name.
    pub fn pulls_from(&self, branch: &str) -> Result<Vec<Pull>> {
        let mut pulls = self.dialect.pulls_from(self, branch)?;
        pulls.retain(|pull| pull.is_from(self.repository.id, branch));
        Ok(pulls)
    }

    /// `None` if somebody else has just opened one.
    pub fn open_pull(&self, [head, base]: [&str; 2], title: &str, body: &str) -> Result<Option<Pull>> {
        match self.send(
            Method::POST,
            "pulls",
            json!({"head": head, "base": base, "title": title, "body": body}),
        ) {
            Err(error) if error.to_string().contains("pull request already exists") => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Sets its `base`, its `body` or its `state`.
    pub fn edit_pull(&self, number: u64, field: &str, value: &str) -> Result<()> {
        self.change(&format!("pulls/{number}"), json!({field: value}))
    }

    /// The end of the check's log. `None` if it has none that this token can read.
    pub fn log_of(&self, commit: Commit, check: &Check) -> Result<Option<String>> {
        let read = || {
            let job = self.dialect.job_of(self, commit, check)?;
            job.map(|job| self.http.end_of(&self.path(&format!("actions/jobs/{job}/logs")))).transpose()
        };
        Ok(Failure::allow(read(), &[403, 404, 410])?.flatten())
    }

    /// `None` if the token may not read that. It is then not asked for again until tomorrow, as no refusal is free.
    pub(super) fn unless_forbidden<T>(
        &self,
        what: &str,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<Option<T>> {
        if self.http.cache.borrow().is_forbidden(what, clock::now()) {
            return Ok(None);
        }
        let found = Failure::allow(read(), &[403])?;
        if found.is_none() {
            self.http.cache.borrow_mut().forbid(what, clock::now());
        }
        Ok(found)
    }

    pub(super) fn path(&self, below: &str) -> String {
        format!("repos/{}/{below}", self.name)
    }

    pub(super) fn get<T: Serialize + DeserializeOwned>(&self, below: &str) -> Result<T> {
        self.http.get(&self.path(below))
    }

    pub(super) fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        below: &str,
        body: serde_json::Value,
    ) -> Result<T> {
        self.http.send(method, &self.path(below), &body)
    }

    pub(super) fn change(&self, below: &str, body: serde_json::Value) -> Result<()> {
        self.send::<serde::de::IgnoredAny>(Method::PATCH, below, body).map(drop)
    }

    pub(super) fn list<T: Serialize + DeserializeOwned>(&self, below: &str) -> Result<Vec<T>> {
        self.pages(below, self.dialect.page_size().1, |page: Vec<T>| page)
    }

    /// Reads on for as long as a page names a next one, or has `full` items. A page that has not changed does not say
    /// that another has been added after it.
    pub(super) fn pages<P, T>(&self, below: &str, full: usize, items: impl Fn(P) -> Vec<T>) -> Result<Vec<T>>
    where
        P: Serialize + DeserializeOwned,
    {
        let ((parameter, size), mut all) = (self.dialect.page_size(), Vec::new());
        let start =
            format!("{}{}{parameter}={size}", self.path(below), if below.contains('?') { '&' } else { '?' });
        for number in 1..=MOST_PAGES {
            let (page, has_next) = self.http.page(&format!("{start}&page={number}"))?;
            let page = items(page);
            let is_last = page.is_empty() || (page.len() < full && !has_next);
            all.extend(page);
            if is_last {
                return Ok(all);
            }
        }
        let list = below.split('?').next().unwrap_or_default();
        let problem =
            format!("{} lists more than {MOST_PAGES} pages of {list}; check `url` and `label`", self.name);
        Err(Failure::new(Fault::Malformed, problem).into())
    }
}

pub(super) fn encode(text: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, KEPT).to_string()
}
