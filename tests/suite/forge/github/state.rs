//! What the mock's one repository holds, and what each call does to that. Branches and merges are those of a real bare
//! repository.

use std::collections::BTreeMap;

use crate::world::{Repo, Run, Value, json, overlay, stamp};

pub const PAGE: &str = "https://forge.example/owner/shop";

/// A status with its body.
pub type Reply = (u16, Value);

pub struct State {
    pub origin: Repo,
    pub settings: Value,
    /// Why no pull request may be merged.
    pub protection: Option<&'static str>,
    /// Issues and pull requests, which share their numbers.
    pub threads: Vec<Thread>,
    statuses: BTreeMap<(String, String), Value>,
    checks: Vec<Value>,
    last_id: u64,
}

#[derive(Default)]
pub struct Thread {
    /// The fields that issues and pull requests have in common.
    pub fields: Value,
    /// The further ones of a pull request.
    pub pull: Option<Value>,
    events: Vec<Value>,
    pub comments: Vec<Value>,
    reviews: Vec<Value>,
    line_comments: Vec<Value>,
}

impl Thread {
    fn as_issue(&self) -> Value {
        let mark = if self.pull.is_some() { json!({"pull_request": {}}) } else { json!({}) };
        overlay(self.fields.clone(), &mark)
    }

    fn as_pull(&self) -> Option<Value> {
        Some(overlay(self.fields.clone(), self.pull.as_ref()?))
    }

    fn change(&mut self, fields: Value) {
        self.fields = overlay(overlay(self.fields.take(), &fields), &json!({"updated_at": stamp(0)}));
    }

    fn note(&mut self, user: &str, event: &str, more: Value) {
        self.events
            .push(overlay(json!({"event": event, "actor": {"login": user}, "created_at": stamp(0)}), &more));
        self.change(json!({}));
    }

    fn close(&mut self, user: &str) {
        self.note(user, "closed", json!({}));
        self.change(json!({"state": "closed"}));
    }
}

fn refusal(status: u16, message: &str) -> Reply {
    (status, json!({"message": message}))
}

fn invalid(message: String) -> Reply {
    (
        422,
        json!({"message": "Validation Failed", "errors": [{"resource": "PullRequest", "code": "custom", "message": message}]}),
    )
}

impl State {
    pub fn new(origin: Repo) -> State {
        let (statuses, checks, threads) = Default::default();
        State { origin, settings: json!({}), protection: None, threads, statuses, checks, last_id: 1000 }
    }

    pub fn serve(
        &mut self,
        user: &str,
        (method, path): (&str, &[&str]),
        query: &BTreeMap<String, String>,
        body: &Value,
    ) -> Reply {
        self.follow_branches();
        self.last_id += 1;
        let wanted = |name: &str| query.get(name).map(String::as_str);
        let is_wanted = |thread: &&Thread| {
            wanted("state") == Some("all") || thread.fields["state"] == wanted("state").unwrap_or("open")
        };
        match (method, path) {
            ("GET", ["user"]) => (200, json!({"login": user, "user_view_type": "public"})),
            (_, []) => {
                self.settings =
                    if body.is_null() { self.settings.take() } else { overlay(self.settings.take(), body) };
                let own = json!({"id": 7, "html_url": PAGE, "owner": {"login": "owner"}, "has_issues": true, "default_branch": "main"});
                (
                    200,
                    overlay(
                        overlay(own, &json!({"permissions": {"push": user != "stranger"}})),
                        &self.settings,
                    ),
                )
            }
            ("GET", ["collaborators", login, _]) => {
                (200, json!({"permission": if *login == "writer" { "write" } else { "read" }}))
            }
            ("GET", ["issues"]) => {
                let has_label = |thread: &&Thread| {
                    wanted("labels").is_none_or(|label| thread.fields["labels"][0]["name"] == label)
                };
                (
                    200,
                    self.threads
                        .iter()
                        .rev()
                        .filter(is_wanted)
                        .filter(has_label)
                        .map(Thread::as_issue)
                        .collect(),
                )
            }
            ("GET", ["pulls"]) => {
                let pulls = self.threads.iter().rev().filter(is_wanted).filter_map(Thread::as_pull);
                (
                    200,
                    pulls
                        .filter(|pull| wanted("head").is_none_or(|head| pull["head"]["label"] == head))
                        .collect(),
                )
            }
            ("POST", ["issues"]) => {
                let thread = self.open(user, "issues", body);
                label(thread, user, body);
                (201, thread.as_issue())
            }
            ("POST", ["pulls"]) => self.open_pull(user, body),
            ("POST", ["statuses", commit]) => {
                self.statuses.insert((commit.to_string(), body["context"].to_string()), body.clone());
                (201, body.clone())
            }
            ("GET", ["commits", commit, "status"]) => {
                let statuses = self
                    .statuses
                    .iter()
                    .filter(|((its, _), _)| its == commit)
                    .map(|(_, status)| status.clone());
                (200, json!({"state": "pending", "statuses": Value::from_iter(statuses)}))
            }
            ("POST", ["check-runs"]) => {
                self.checks.retain(|check| {
                    (&check["name"], &check["head_sha"]) != (&body["name"], &body["head_sha"])
                });
                self.checks.push(overlay(body.clone(), &json!({"id": self.last_id})));
                (201, self.checks.last().unwrap().clone())
            }
            ("GET", ["commits", commit, "check-runs"]) => {
                (200, json!({"check_runs": self.checks_with("head_sha", json!(commit))}))
            }
            ("GET", ["actions", "runs"]) => {
                let runs = self
                    .checks_with("head_sha", json!(wanted("head_sha")))
                    .into_iter()
                    .map(|it| json!({"id": it["id"]}));
                (200, json!({"workflow_runs": Value::from_iter(runs)}))
            }
            ("GET", ["actions", "runs", id, "jobs"]) => {
                (200, json!({"jobs": self.checks_with("id", id.parse().unwrap())}))
            }
            (_, [_, number, rest @ ..]) => {
                match number.parse::<usize>().ok().filter(|number| *number <= self.threads.len()) {
                    Some(number) if rest == ["merge"] => self.merge(user, number - 1, body),
                    Some(number) => serve_thread(
                        &mut self.threads[number - 1],
                        (user, self.last_id),
                        (method, path[0], rest),
                        body,
                    ),
                    None => refusal(404, "Not Found"),
                }
            }
            _ => refusal(404, "Not Found"),
        }
    }

    fn checks_with(&self, field: &str, value: Value) -> Vec<Value> {
        self.checks.iter().filter(|check| check[field] == value).cloned().collect()
    }

    fn branches(&self) -> BTreeMap<String, String> {
        let listing =
            self.origin.git(&["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"]);
        listing
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(name, tip)| (name.into(), tip.into()))
            .collect()
    }

    /// A pull request follows its branch, and is closed when that or its base is deleted.
    fn follow_branches(&mut self) {
        let branches = self.branches();
        for thread in self.threads.iter_mut().filter(|thread| thread.fields["state"] == "open") {
            let Some(pull) = &mut thread.pull else { continue };
            match ["head", "base"].map(|side| branches.get(pull[side]["ref"].as_str().unwrap())) {
                [Some(head), Some(_)] if pull["head"]["sha"] == **head => {}
                [Some(head), Some(_)] => {
                    pull["head"]["sha"] = json!(head);
                    thread.change(json!({}));
                }
                [head, _] => {
                    thread.note(
                        "owner",
                        if head.is_some() { "base_ref_deleted" } else { "head_ref_deleted" },
                        json!({}),
                    );
                    thread.close("owner");
                }
            }
        }
    }

    fn open(&mut self, user: &str, kind: &str, body: &Value) -> &mut Thread {
        let number = self.threads.len() + 1;
        let fields = json!({
            "number": number, "html_url": format!("{PAGE}/{kind}/{number}"), "title": body["title"], "body": body["body"],
            "state": "open", "user": {"login": user}, "updated_at": stamp(0),
        });
        self.threads.push(Thread { fields, ..Thread::default() });
        self.threads.last_mut().unwrap()
    }

    fn open_pull(&mut self, user: &str, body: &Value) -> Reply {
        let ([head, base], branches) =
            (["head", "base"].map(|side| body[side].as_str().unwrap()), self.branches());
        let mut open =
            self.threads.iter().filter(|thread| thread.fields["state"] == "open").filter_map(Thread::as_pull);
        let is_it = |side: &Value, name: &str| side["ref"] == name && side["repo"]["id"] == 7;
        if open.any(|pull| is_it(&pull["head"], head) && is_it(&pull["base"], base)) {
            return invalid(format!("A pull request already exists for owner:{head}."));
        }
        if ![head, base].iter().all(|side| branches.contains_key(*side))
            || self.origin.git(&["rev-list", head, "--not", base]).is_empty()
        {
            return invalid(format!("No commits between {base} and {head}"));
        }
        let side = |name: &str| json!({"ref": name, "label": format!("owner:{name}"), "sha": branches[name], "repo": {"id": 7}});
        let thread = self.open(user, "pull", body);
        // An open one has the commit of a trial merge.
        thread.pull =
            Some(json!({"head": side(head), "base": side(base), "merge_commit_sha": "f".repeat(40)}));
        (201, thread.as_pull().unwrap())
    }

    fn merge(&mut self, user: &str, index: usize, order: &Value) -> Reply {
        let (pull, method) =
            (self.threads[index].as_pull().unwrap(), order["merge_method"].as_str().unwrap_or("merge"));
        let [base, head] = [&pull["base"]["ref"], &pull["head"]["sha"]].map(|name| name.as_str().unwrap());
        let tree = self.origin.command("git").args(["merge-tree", "--write-tree", base, head]).run();
        match self.protection {
            Some(why) => return refusal(405, why),
            None if !order["sha"].is_null() && order["sha"] != head => {
                return refusal(409, "Head branch was modified.");
            }
            None if tree.code != 0 || pull["state"] != "open" => {
                return refusal(405, "Pull Request is not mergeable");
            }
            None if method == "merge" && self.settings["allow_merge_commit"] == false => {
                return refusal(405, "Merge commits are not allowed on this repository.");
            }
            None => {}
        }
        let mut words = vec![
            "commit-tree",
            tree.stdout.trim(),
            "-m",
            order["commit_title"].as_str().unwrap_or("Merge"),
            "-p",
            base,
        ];
        words.extend(if method == "merge" { vec!["-p", head] } else { vec![] });
        let commit = self.origin.git(&words).trim().to_owned();
        self.origin.git(&["update-ref", &format!("refs/heads/{base}"), &commit]);
        let thread = &mut self.threads[index];
        thread.pull = thread
            .pull
            .take()
            .map(|pull| overlay(pull, &json!({"merged_at": stamp(0), "merge_commit_sha": commit})));
        thread.close(user);
        (200, json!({"sha": commit, "merged": true}))
    }
}

/// Anybody can, as an issue template does it in the name of whoever uses it.
fn label(thread: &mut Thread, user: &str, body: &Value) {
    for name in body["labels"].as_array().into_iter().flatten() {
        thread.change(json!({"labels": [{"name": name}]}));
        thread.note(user, "labeled", json!({"label": {"name": name}}));
    }
}

fn serve_thread(
    thread: &mut Thread,
    (user, id): (&str, u64),
    call: (&str, &str, &[&str]),
    body: &Value,
) -> Reply {
    let signed = |more: Value| overlay(json!({"id": id, "user": {"login": user}}), &more);
    let shown = |thread: &Thread| if call.1 == "pulls" { thread.as_pull() } else { Some(thread.as_issue()) };
    // Only its author sees a review that is still being written.
    let is_hidden = |review: &Value| review["state"] == "PENDING" && review["user"]["login"] != user;
    let state = || match body["event"].as_str() {
        Some("COMMENT") => "COMMENTED",
        Some("APPROVE") => "APPROVED",
        Some(_) => "CHANGES_REQUESTED",
        None => "PENDING",
    };
    if call.0 != "GET" {
        thread.change(json!({}));
    }
    match call {
        ("GET", _, []) => shown(thread).map_or(refusal(404, "Not Found"), |shown| (200, shown)),
        ("PATCH", _, []) => {
            for (key, value) in body.as_object().unwrap() {
                match (key.as_str(), &mut thread.pull) {
                    ("base", Some(pull)) => pull["base"]["ref"] = value.clone(),
                    ("state", _) if value == "closed" => thread.close(user),
                    _ => thread.change(json!({key: value})),
                }
            }
            (200, shown(thread).unwrap())
        }
        ("POST", _, ["labels"]) => {
            label(thread, user, body);
            (200, thread.fields["labels"].clone())
        }
        ("GET", _, ["events"]) => (200, json!(thread.events)),
        ("GET", "issues", ["comments"]) => (200, json!(thread.comments)),
        ("POST", _, ["comments"]) if body["body"].as_str().unwrap().chars().count() > 65_536 => {
            invalid("Body is too long (maximum is 65536 characters)".to_owned())
        }
        ("POST", _, ["comments"]) => {
            thread.comments.push(signed(json!({"body": body["body"], "created_at": stamp(0)})));
            (201, thread.comments.last().unwrap().clone())
        }
        ("GET", _, ["reviews"]) => {
            (200, thread.reviews.iter().filter(|review| !is_hidden(review)).cloned().collect())
        }
        ("GET", _, ["comments"]) => {
            let is_shown = |it: &&Value| {
                !thread.reviews.iter().any(|review| review["id"] == it["id"] && is_hidden(review))
            };
            (200, thread.line_comments.iter().filter(is_shown).cloned().collect())
        }
        ("POST", _, ["reviews"]) => {
            let lines = body["comments"].as_array().into_iter().flatten();
            thread.line_comments.extend(
                lines.map(|line| overlay(signed(line.clone()), &json!({"pull_request_review_id": id}))),
            );
            thread.reviews.push(signed(json!({"state": state(), "body": body["body"]})));
            (200, thread.reviews.last().unwrap().clone())
        }
        ("POST", _, ["reviews", id, "events"]) => {
            let review =
                thread.reviews.iter_mut().find(|review| review["id"].as_u64() == id.parse().ok()).unwrap();
            review["state"] = json!(state());
            (200, review.clone())
        }
        _ => refusal(404, "Not Found"),
    }
}
