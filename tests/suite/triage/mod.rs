//! Triage, from a report to a settled card.

mod codes;
mod guards;
mod outcomes;
mod reports;
mod wrap;

use crate::world::{BINARY, COUNT, Done, Repo, Run, Value, World, epoch, json, overlay, until};

/// Five different failures.
const FAULTS: [&str; 5] =
    ["connection refused", "permission denied", "disk full", "bad certificate", "no such table"];

/// An agent that counts its start, saves its prompt and records this outcome.
pub fn recording(outcome: &str) -> String {
    format!(
        r#"{COUNT} printf %s "$PROMPT" > "$OUT/prompt"; karr-foundation triage record-outcome "$KARR_FINGERPRINT" {outcome}"#
    )
}

/// A world with one owner, `shop`, whose board has this agent.
pub struct Desk {
    world: World,
    shop: Repo,
}

impl std::ops::Deref for Desk {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Desk {
    fn new(agent: &str, triage: Value) -> Desk {
        Desk::notifying(agent, triage, json!([{"command": r#"cat >> "$OUT/told""#}]))
    }

    pub fn notifying(agent: &str, triage: Value, channels: Value) -> Desk {
        // The limits count by the clock hour, so no test may straddle two.
        until(|| epoch() % 3600 < 3600 - 50);
        let world = World::new();
        let shop = world.board("shop", &[], json!({"command": agent}));
        let desk = Desk { world, shop };
        desk.configure(triage, channels);
        desk
    }

    pub fn configure(&self, triage: Value, channels: Value) {
        let triage = overlay(json!({"owners": {"shop": self.shop.path}}), &triage);
        // With a single slot, the slot would do the lease's work and hide its absence.
        self.config(json!({"triage": triage, "notify": channels, "concurrent": 2}));
    }

    pub fn report(&self, message: &str) {
        self.send(&[json!({"message": message})]);
    }

    /// Reports these events, which are `shop`'s and from the surface `sync` unless they say otherwise.
    #[track_caller]
    fn send(&self, events: &[Value]) -> Done {
        let line = |event| format!("{}\n", overlay(json!({"owner": "shop", "surface": "sync"}), event));
        self.foundation(&["triage", "report", "--jsonl"])
            .run_with(events.iter().map(line).collect::<String>())
            .ok()
    }

    #[track_caller]
    fn sweep(&self) -> Done {
        self.kf(&["triage", "sweep"])
    }

    fn triage_status(&self) -> Value {
        self.kf(&["triage", "status", "--json"]).json()
    }

    /// One key of every issue, in the order of their first reports.
    fn column(&self, key: &str) -> Vec<Value> {
        self.triage_status()["issues"].as_array().unwrap().iter().map(|issue| issue[key].clone()).collect()
    }

    pub fn states(&self) -> Vec<Value> {
        self.column("state")
    }

    fn fingerprint(&self, index: usize) -> String {
        self.column("fingerprint")[index].as_str().unwrap().to_owned()
    }

    fn shown(&self, index: usize) -> Value {
        self.kf(&["triage", "show", &self.fingerprint(index), "--json"]).json()
    }

    /// The texts that the default channel has got.
    fn told(&self) -> Vec<String> {
        let text = |line| serde_json::from_str::<Value>(line).unwrap()["text"].as_str().unwrap().to_owned();
        self.read("told").lines().map(text).collect()
    }

    /// For making time pass.
    pub fn ledger(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.state_dir().join("foundation.db")).unwrap()
    }

    fn turn_the_hour(&self) {
        self.ledger().execute("UPDATE triage_hours SET hour = hour - 1", []).unwrap();
    }
}

#[test]
fn the_storm_example_ends_with_one_card_and_one_run() {
    until(|| epoch() % 3600 < 3600 - 50);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/ex/storm.sh");
    let shown = World::new().command(script).env("KARR_FOUNDATION", BINARY).run().ok().stdout;
    assert!(shown.contains("recommendation  20000  #1") && shown.ends_with("Agent runs: 1\n"), "{shown}");
}
