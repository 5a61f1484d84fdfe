//! The hub: plans, chains, questions and the coordination agent, on one machine and on several.

mod cards;
mod chain;
mod coordinator;
mod machines;
mod mailbox;
mod plan;
mod prechecks;
mod race;
mod recovery;

use crate::world::{Done, Repo, Run, Value, World, json, overlay};

const STEPS: &str = "refs/karr-foundation/chain/step/";
const QUESTIONS: &str = "refs/karr-foundation/questions/";
const LOGS: &str = "refs/karr-foundation/log/";

/// A channel that appends each notification to `$OUT/told`, one JSON object a line.
const TELL: &str = r#"{ cat; echo; } >> "$OUT/told""#;

/// A local hub, named in the default config along with these settings.
fn hub(world: &World, settings: Value) -> Repo {
    let hub = world.repo("hub");
    world.config(overlay(json!({"hub": hub.path}), &settings));
    hub
}

/// One of several machines, each with its own config and its own clone of the hub.
struct Peer<'a> {
    world: &'a World,
    config: String,
    hub: Repo,
}

/// The hub's bare remote, and `N` machines that share it.
fn fleet<const N: usize>(world: &World, settings: Value) -> (Repo, [Peer<'_>; N]) {
    let remote = world.remote_for(&world.repo("hub"));
    let peer = |number| {
        let hub = world.clone_of(&remote, &format!("hub{number}"));
        let config = world.machine(&format!("machine{number}"), overlay(json!({"hub": hub.path}), &settings));
        Peer { world, config, hub }
    };
    let peers = std::array::from_fn(peer);
    (remote, peers)
}

impl Peer<'_> {
    fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = self.world.foundation(&[&["--config", &self.config], args].concat());
        command.current_dir(self.home());
        command
    }

    /// Where its relative paths start.
    fn home(&self) -> &std::path::Path {
        std::path::Path::new(&self.config).parent().unwrap()
    }

    #[track_caller]
    fn kf(&self, args: &[&str]) -> Done {
        self.command(args).run().ok()
    }

    #[track_caller]
    fn plan(&self, plan: Value) -> Done {
        self.command(&["plan"]).run_with(plan.to_string()).ok()
    }

    fn connect(&self, url: &str) {
        self.hub.git(&["remote", "set-url", "origin", url]);
    }

    fn disconnect(&self) {
        self.connect("/nowhere/hub.git");
    }
}

#[track_caller]
fn plan(world: &World, plan: Value) -> Done {
    world.foundation(&["plan"]).run_with(plan.to_string()).ok()
}

fn shell(id: &str, repo: &Repo, command: &str) -> Value {
    json!({"id": id, "kind": "shell", "repo": repo.path, "command": command})
}

fn ticket(id: &str, repo: &Repo, card: u64) -> Value {
    json!({"id": id, "kind": "ticket", "repo": repo.path, "ticket": card})
}

fn question(id: &str) -> Value {
    json!({"id": id, "kind": "question"})
}

/// A shell step that records its own id as a run.
fn mark(id: &str, repo: &Repo) -> Value {
    shell(id, repo, &format!(r#"echo {id} >> "$OUT/runs""#))
}

fn with(step: Value, more: Value) -> Value {
    overlay(step, &more)
}

#[track_caller]
fn step(hub: &Repo, id: &str) -> Value {
    hub.document(&format!("{STEPS}{id}"))
}

#[track_caller]
fn states(hub: &Repo, ids: &[&str]) -> Vec<String> {
    ids.iter().map(|id| step(hub, id)["state"].as_str().unwrap().to_owned()).collect()
}

/// Every entry of every run log.
fn logged(hub: &Repo) -> Vec<Value> {
    let segments: Vec<String> = hub.refs(LOGS).iter().map(|name| hub.blob(name)).collect();
    segments.iter().flat_map(|text| text.lines()).map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The notifications of one event that [`TELL`] has received.
fn told(world: &World, event: &str) -> Vec<Value> {
    let text = world.read("told");
    let notices = serde_json::Deserializer::from_str(&text).into_iter::<Value>().map(Result::unwrap);
    notices.filter(|notice| notice["event"] == event).collect()
}

/// Writes a question as another program would, with these fields put over a plain one.
fn put_question(hub: &Repo, id: u64, fields: Value) {
    let plain = json!({"id": id, "question": "Ship?", "policy": "block", "asked": "2026-01-05T09:00:00Z"});
    hub.put(&[(format!("{QUESTIONS}{id}/ask"), crate::world::yaml(&overlay(plain, &fields)))]);
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
