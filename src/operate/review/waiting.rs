//! One card that waits in review.

use serde_json::{Value, json};

use crate::board::CardId;
use crate::delivery::{Evidence, Grade};

pub struct Waiting {
    pub board: String,
    /// What names the board in a command.
    pub(super) address: String,
    pub evidence: Evidence,
}

impl Waiting {
    /// Such as `shop#4`, for a command.
    pub fn card_address(&self) -> String {
        self.address_of(self.evidence.card)
    }

    fn address_of(&self, card: CardId) -> String {
        format!("{}#{card}", self.address)
    }

    /// Whether nothing that is known speaks against it.
    pub fn is_clear(&self) -> bool {
        self.evidence.grade() >= Grade::Unchecked
    }

    /// The arguments of the command that lands it with all beneath it, or that gets it past its obstacle.
    pub fn next_step(&self) -> String {
        let Evidence { card, beneath, obstacle, .. } = &self.evidence;
        match obstacle {
            Some(obstacle) => obstacle.remedy(&self.card_address()),
            None => format!(
                "accept {}",
                Vec::from_iter(beneath.iter().chain([card]).map(|id| self.address_of(*id))).join(" ")
            ),
        }
    }

    pub fn to_json(&self) -> Value {
        let Evidence { card, title, branch, commit, files, verified, flags, note, cost_usd, .. } =
            &self.evidence;
        let files =
            files.iter().map(|file| json!({"path": file.path, "added": file.added, "removed": file.removed}));
        let mut entry = json!({
            "board": self.board, "card": card, "title": title, "branch": branch, "commit": commit,
            "files": Value::from_iter(files), "verified": verified,
            "flags": Value::from_iter(flags.iter().map(|flag| flag.kind.name())), "note": note, "cost_usd": cost_usd,
        });
        if let Some(url) = &self.evidence.pull_request {
            entry["pull_request"] = url.as_str().into();
        }
        entry
    }
}
