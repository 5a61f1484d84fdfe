//! Three clones, random work online and offline, and the promise that no acknowledged write is lost.

use std::collections::BTreeSet;

use super::Pair;
use crate::world::*;

const STEPS: usize = 70;

/// Every write leaves a mark that occurs nowhere else, so it can be looked for in any text.
#[derive(Default)]
struct Ledger {
    acknowledged: Vec<String>,
    /// The marks that a later write saw, and replaced or deleted on purpose.
    superseded: BTreeSet<String>,
}

impl Ledger {
    fn supersede(&mut self, seen: &Value) {
        let seen = seen.to_string();
        self.superseded.extend(self.acknowledged.iter().filter(|mark| seen.contains(*mark)).cloned());
    }

    fn write(&mut self, rng: &mut fastrand::Rng, clone: &Repo, mark: String) {
        let online = rng.u8(..3) == 0;
        if online {
            // The write's own pull then brings nothing, so the list below is what it decides on.
            clone.does("sync --pull --prune");
        }
        let cards = clone.answers("list");
        let card = rng.choice(cards.as_array().unwrap()).unwrap_or(&Value::Null);
        let (id, holder) = (&card["id"], &card["claimed_by"]);
        let as_holder = if holder.is_string() { format!("--claim {holder}") } else { String::new() };
        let (line, replaced) = match if card.is_null() { 0 } else { rng.u8(..12) } {
            // The estimate never changes, so it tells the cards apart whatever their ids become.
            0..2 => (format!("create Untitled{mark:.5} --status todo --estimate {mark}"), &Value::Null),
            2..4 => (format!("edit {id} --title {mark} {as_holder}"), &card["title"]),
            4 => (format!("edit {id} --assignee {mark} {as_holder}"), &card["assignee"]),
            5 => (format!("edit {id} --add-tag {mark} {as_holder}"), &Value::Null),
            6..9 => (format!("edit {id} -a {mark} {as_holder}"), &Value::Null),
            9..11 if holder.is_null() => (format!("move {id} in-progress --claim {mark}"), &Value::Null),
            9..11 => (format!("edit {id} --release --status todo"), holder),
            _ => (format!("delete {id} --yes {as_holder}"), card),
        };
        clone.does(&format!("{line} {}", if online { "" } else { "--local-only" }));
        self.supersede(replaced);
        self.acknowledged.extend(line.contains(&mark).then_some(mark));
    }
}

fn no_acknowledged_write_is_lost(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let pair = Pair::with(&[]);
    let clones = [&pair.a, &pair.b, &pair.world.clone_of(&pair.remote, "c")];
    let mut ledger = Ledger::default();
    for step in 0..STEPS {
        let clone = clones[rng.usize(..3)];
        match rng.u8(..5) {
            0 => drop(clone.does("sync --prune")),
            _ => ledger.write(&mut rng, clone, format!("m{step:04}z")),
        }
    }
    for clone in clones.iter().chain(&clones) {
        clone.does("sync --prune");
    }
    let cards = pair.remote.answers("list");
    let mut kept = cards.to_string();
    for clone in clones {
        assert_eq!(clone.board_refs(), pair.remote.board_refs(), "seed {seed}");
        kept += &clone.answers("conflicts").to_string();
    }
    for mark in &ledger.acknowledged {
        assert!(kept.contains(mark) || ledger.superseded.contains(mark), "seed {seed} lost {mark}");
        assert!(cards.to_string().matches(mark).count() <= 1, "seed {seed} doubled {mark}");
    }
    assert!(
        ledger.acknowledged.len() > STEPS / 2 && ledger.superseded.len() < ledger.acknowledged.len(),
        "seed {seed}"
    );
}

#[test]
fn three_clones_agree_and_every_write_is_kept_parked_or_superseded() {
    let seeds = std::env::var("KARR_TEST_SEEDS").map_or(4, |count| count.parse().unwrap());
    (0..seeds).for_each(no_acknowledged_write_is_lost);
}
