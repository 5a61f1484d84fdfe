//! A second opinion on each write to a card, for a writer that has fewer rights than a person.

use anyhow::Result;

use super::{Action, BoardConfig, Card};

pub trait Guard {
    /// Refuses the write, or changes what is written. `found` is `None` for a new card, which has no id yet.
    /// It is asked again if another writer was faster.
    fn review(
        &self,
        action: Action,
        found: Option<&Card>,
        card: &mut Card,
        config: &BoardConfig,
    ) -> Result<()>;

    /// The card is now as given.
    fn written(&self, action: Action, card: &Card, config: &BoardConfig);
}
