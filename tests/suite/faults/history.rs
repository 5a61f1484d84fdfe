//! What reached the shop's remote during a round, and when: each version of each card, and each move of the base.

use std::collections::BTreeSet;

use super::shop::SHOP;
use super::{Audit, Fleet};
use crate::world::{Repo, Value};

pub struct History {
    /// In the order of their arrival.
    pub versions: Vec<Version>,
    pub moves: Vec<Move>,
}

/// Ticks since boot.
pub type Moment = u64;

pub struct Version {
    pub id: u64,
    pub card: Value,
    pub arrived: Moment,
}

pub struct Move {
    pub to: String,
    /// The commits that agents made and that the base did not have, each with its card.
    pub brought: Vec<(u64, String)>,
    pub connected: Moment,
    pub arrived: Moment,
}

impl History {
    pub fn of(fleet: &Fleet, audit: &Audit) -> History {
        let (remote, mut versions, mut moves) = (fleet.remote(SHOP), Vec::new(), Vec::new());
        for line in audit.lines("pushed") {
            let [name, old, new, connected, arrived] = line[..] else { panic!("{line:?}") };
            let [connected, arrived] = [connected, arrived].map(|moment| moment.parse().unwrap());
            match Vec::from_iter(name.split('/'))[1..] {
                ["karr", "tasks", id, "data"] if new.contains(|digit| digit != '0') => {
                    versions.push(Version { id: id.parse().unwrap(), card: remote.card_at(new), arrived });
                }
                ["heads", "main"] => {
                    let brought = agents_commits(&remote, &format!("{old}..{new}"));
                    moves.push(Move { to: new.to_owned(), brought, connected, arrived });
                }
                _ => {}
            }
        }
        History { versions, moves }
    }

    pub fn versions_of(&self, card: u64) -> Vec<&Version> {
        self.versions.iter().filter(|version| version.id == card).collect()
    }

    /// The versions that the card had at some time while the base was being pushed.
    pub fn versions_during(&self, card: u64, push: &Move) -> Vec<&Value> {
        let versions = self.versions_of(card);
        let standing = versions.iter().rposition(|version| version.arrived < push.connected).unwrap_or(0);
        let during = versions[standing..].iter().take_while(|version| version.arrived <= push.arrived);
        during.map(|version| &version.card).collect()
    }
}

impl Move {
    pub fn cards(&self) -> BTreeSet<u64> {
        self.brought.iter().map(|(card, _)| *card).collect()
    }
}

fn agents_commits(repo: &Repo, range: &str) -> Vec<(u64, String)> {
    let commit = |line: &str| {
        let (id, card) = line.split_once(" Card ")?;
        Some((card.parse().unwrap(), id.to_owned()))
    };
    repo.git(&["log", "--format=%H %s", range]).lines().filter_map(commit).collect()
}
