//! Which things from outside have been made into cards. Each has a ref that travels with the board, so that it gets no
//! second card, not even after its first was deleted.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Board;

const TAKEN_IN: &str = "refs/karr/taken-in/";

impl Board {
    pub fn taken_in(&self) -> Result<BTreeSet<String>> {
        Ok(self.repo.list_below(TAKEN_IN)?.into_keys().collect())
    }

    /// `name` must be fit for a ref. Two clones write the same text, so their refs never conflict.
    pub fn note_taken_in(&self, name: &str) -> Result<()> {
        self.replace(&format!("{TAKEN_IN}{name}"), None, Some(&format!("{name}\n"))).map(drop)
    }
}
