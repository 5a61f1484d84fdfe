//! A board whose forge is the mock of GitHub or a real Gitea, and what people do there. The repository is `owner/shop`,
//! which `writer` may push to and `stranger` may only read. The board uses the owner's token.

use std::collections::BTreeMap;
use std::process::Command;

use ureq::http::Request;

use super::gitea::Server;
use super::github::{Mock, token};
use super::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    GitHub,
    Gitea,
}

enum Host {
    GitHub(Mock),
    Gitea(Server),
}

pub struct Site {
    host: Host,
    pub tokens: BTreeMap<&'static str, String>,
    pub board: Repo,
    /// The `.karr`.
    pub settings: Value,
    pub world: World,
}

impl Site {
    pub fn new(kind: Kind, cards: &[Value], settings: Value) -> Site {
        let (world, users) = (World::new(), ["owner", "writer", "stranger"]);
        let board = shop(&world, cards, settings.clone());
        let (host, tokens) = match kind {
            Kind::GitHub => {
                (Host::GitHub(Mock::start(&publish(&world, &board))), users.map(|user| (user, token(user))))
            }
            Kind::Gitea => {
                let server = Server::start(&world);
                let tokens = users.map(|user| (user, server.add_user(user)));
                (Host::Gitea(server), tokens)
            }
        };
        let usual =
            serde_yaml::from_str(&std::fs::read_to_string(board.path.join(".karr")).unwrap()).unwrap();
        let mut site = Site { host, tokens: tokens.into(), board, settings: usual, world };
        let name = if kind == Kind::GitHub { "github" } else { "gitea" };
        site.settings["forge"] =
            json!({"kind": name, "url": site.url(), "repo": "owner/shop", "token_env": "SHOP_ACCESS"});
        site.board.settings(site.settings.clone());
        if kind == Kind::Gitea {
            site.api("owner", "POST /user/repos", json!({"name": "shop", "default_branch": "main"}));
            site.api("owner", "POST labels", json!({"name": "karr", "color": "#336699"}));
            site.api("owner", "PUT collaborators/writer", json!({"permission": "write"}));
            site.board.git(&["remote", "add", "origin", &site.clone_url("owner")]);
            site.board.git(&["push", "-qu", "origin", "main"]);
            site.board.karr(&["sync"]);
            until(|| site.get("")["empty"] == false);
        }
        site
    }

    pub fn kind(&self) -> Kind {
        if matches!(self.host, Host::GitHub(_)) { Kind::GitHub } else { Kind::Gitea }
    }

    pub fn mock(&self) -> &Mock {
        let Host::GitHub(mock) = &self.host else { panic!("this is no mock") };
        mock
    }

    pub fn gitea(&self) -> &Server {
        let Host::Gitea(server) = &self.host else { panic!("this is no Gitea") };
        server
    }

    pub fn url(&self) -> &str {
        if self.kind() == Kind::GitHub { &self.mock().url } else { &self.gitea().url }
    }

    pub fn clone_url(&self, user: &str) -> String {
        match self.kind() {
            Kind::GitHub => self.world.root.join("shop.git").display().to_string(),
            Kind::Gitea => format!(
                "{}/owner/shop.git",
                self.url().replace("://", &format!("://token:{}@", self.tokens[user]))
            ),
        }
    }

    /// Writes the `.karr` as it was at first, but for these keys.
    pub fn set(&self, changes: Value) {
        self.board.settings(overlay(self.settings.clone(), &changes));
    }

    /// Changes these keys of the `.karr`'s `forge`.
    pub fn set_forge(&self, changes: Value) {
        let forge = overlay(self.settings["forge"].clone(), &changes);
        self.set(json!({"forge": forge}));
    }

    /// `karr-foundation` in the board's directory, with the token.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.board.command(BINARY);
        command.args(args).env("SHOP_ACCESS", &self.tokens["owner"]);
        command
    }

    /// A tick that polls, however soon it comes after the last.
    pub fn poll(&self) -> Done {
        self.world.kf(&["wake"]);
        self.command(&[]).run().ok()
    }

    /// Polls that have nothing to complain of.
    #[track_caller]
    pub fn ticks(&self, count: usize) {
        for _ in 0..count {
            assert_eq!(self.poll().stderr, "", "{}", self.board.log());
        }
    }

    /// `call` is a method and a path, which is below the repository unless it starts with `/`.
    pub fn try_api(&self, user: &str, call: &str, body: Value) -> (u16, Value) {
        let ((method, path), version) =
            (call.split_once(' ').unwrap(), if self.kind() == Kind::GitHub { 3 } else { 1 });
        let path = if path.starts_with('/') { path.to_owned() } else { format!("/repos/owner/shop/{path}") };
        let request = Request::builder().method(method).uri(format!(
            "{}/api/v{version}{}",
            self.url(),
            path.trim_end_matches('/')
        ));
        let request = request.header("Authorization", format!("Bearer {}", self.tokens[user]));
        let request = request.header("Content-Type", "application/json");
        let client: ureq::Agent =
            ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into();
        let mut response = client
            .run(request.body(if body.is_null() { String::new() } else { body.to_string() }).unwrap())
            .unwrap();
        (
            response.status().as_u16(),
            serde_json::from_reader(response.body_mut().as_reader()).unwrap_or_default(),
        )
    }

    #[track_caller]
    pub fn api(&self, user: &str, call: &str, body: Value) -> Value {
        let (status, answer) = self.try_api(user, call, body);
        assert!(status < 300, "{call}: {status} {answer}");
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.api("owner", &format!("GET {path}"), Value::Null)
    }

    /// Returns its number.
    pub fn open_issue(&self, user: &str, title: &str, body: &str) -> u64 {
        self.api(user, "POST issues", json!({"title": title, "body": body}))["number"].as_u64().unwrap()
    }

    pub fn label(&self, user: &str, issue: u64) {
        self.api(user, &format!("POST issues/{issue}/labels"), json!({"labels": ["karr"]}));
    }

    /// One that the owner has written and labelled.
    pub fn order(&self, title: &str) -> u64 {
        let issue = self.open_issue("owner", title, "");
        self.label("owner", issue);
        issue
    }

    pub fn comment(&self, user: &str, thread: u64, text: &str) {
        self.api(user, &format!("POST issues/{thread}/comments"), json!({"body": text}));
    }

    pub fn comments(&self, thread: u64) -> Vec<String> {
        let comments = self.get(&format!("issues/{thread}/comments"));
        comments
            .as_array()
            .unwrap()
            .iter()
            .map(|comment| comment["body"].as_str().unwrap().to_owned())
            .collect()
    }

    /// `kind` is `issues` or `pulls`.
    pub fn close(&self, kind: &str, number: u64) {
        self.api("owner", &format!("PATCH {kind}/{number}"), json!({"state": "closed"}));
    }

    pub fn is_open(&self, thread: u64) -> bool {
        self.get(&format!("issues/{thread}"))["state"] == "open"
    }

    /// By number.
    pub fn pulls(&self) -> Vec<Value> {
        let mut pulls = self.get("pulls?state=all").as_array().unwrap().clone();
        pulls.sort_by_key(|pull| pull["number"].as_u64());
        pulls
    }

    /// For each pull request, its state and the branch that it goes to.
    pub fn targets(&self) -> Vec<String> {
        let state = |pull: &Value| {
            if pull["merged_at"].is_null() {
                pull["state"].as_str().unwrap().to_owned()
            } else {
                "merged".into()
            }
        };
        self.pulls()
            .iter()
            .map(|pull| format!("{} {}", state(pull), pull["base"]["ref"].as_str().unwrap()))
            .collect()
    }

    pub fn squash(&self, pull: u64) {
        let (method, order) = match self.kind() {
            Kind::GitHub => ("PUT", json!({"merge_method": "squash"})),
            Kind::Gitea => ("POST", json!({"Do": "squash"})),
        };
        until(|| self.try_api("owner", &format!("{method} pulls/{pull}/merge"), order.clone()).0 == 200);
    }

    /// Gives a commit the status of a check.
    pub fn report(&self, commit: &str, check: &str, state: &str) {
        let status =
            json!({"context": check, "state": state, "description": format!("{check} says {state}")});
        self.api("owner", &format!("POST statuses/{commit}"), status);
    }

    pub fn commit_of(&self, card: u64) -> String {
        self.board.card(card)["commit"].as_str().unwrap().to_owned()
    }

    /// The names of the forge's branches.
    pub fn branches(&self) -> String {
        let listing = self.board.git(&["ls-remote", "--heads", "origin"]);
        Vec::from_iter(listing.lines().filter_map(|line| Some(line.split_once("refs/heads/")?.1))).join(" ")
    }

    pub fn files_on_main(&self) -> String {
        self.board.git(&["fetch", "-q", "origin", "main"]);
        files(&self.board, "FETCH_HEAD")
    }

    /// A clone with the cards and no `.karr`, that pushes as this user.
    pub fn clone(&self, user: &str, name: &str) -> Repo {
        self.world
            .command("git")
            .args(["clone", "-q", "--template=", &self.clone_url(user), name])
            .run()
            .ok();
        let clone = Repo::at(&self.world.root, name);
        clone.karr(&["sync", "--pull"]);
        clone
    }

    pub fn runs(&self) -> usize {
        self.world.runs().len()
    }

    pub fn prompt(&self) -> String {
        self.world.read("prompt")
    }
}
