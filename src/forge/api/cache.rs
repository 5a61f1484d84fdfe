//! The last answer to each request, with its `ETag`. GitHub does not count a request whose answer has not changed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::clock::{DAY, Time};
use crate::base::{stored, waits};

#[derive(Default, Serialize, Deserialize)]
pub struct Cache {
    answers: BTreeMap<String, Answer>,
    /// What the token was not allowed to read, and when.
    forbidden: BTreeMap<String, Time>,
    #[serde(skip)]
    used: BTreeSet<String>,
    #[serde(skip)]
    has_changed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Answer {
    pub etag: String,
    /// Only the fields that were read.
    pub content: Value,
    pub has_next_page: bool,
}

impl Cache {
    /// One that is lost or damaged only costs requests.
    pub fn load(path: &Path) -> Cache {
        stored::load(path).ok().flatten().unwrap_or_default()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        if self.has_changed { stored::save(path, self) } else { Ok(()) }
    }

    /// For the end of a poll that has asked for all that is still of interest.
    pub fn drop_unused(&mut self) {
        let count = self.answers.len();
        self.answers.retain(|url, _| self.used.contains(url));
        self.has_changed |= self.answers.len() < count;
    }

    pub(super) fn is_forbidden(&self, what: &str, now: Time) -> bool {
        self.forbidden.get(what).is_some_and(|since| !waits::has_run_out(*since, DAY, now))
    }

    pub(super) fn forbid(&mut self, what: &str, now: Time) {
        self.forbidden.insert(what.to_owned(), now);
        self.has_changed = true;
    }

    pub(super) fn get(&mut self, url: &str) -> Option<Answer> {
        self.used.insert(url.to_owned());
        self.answers.get(url).cloned()
    }

    pub(super) fn put(&mut self, url: &str, answer: Answer) {
        self.answers.insert(url.to_owned(), answer);
        self.has_changed = true;
    }
}
