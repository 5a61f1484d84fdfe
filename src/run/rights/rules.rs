//! Which writes a run is refused, and how its new cards start. Pure. Each refusal says what to do instead.

use crate::board::{AGENT_TAG, ARCHIVED, Action, BACKLOG, BoardConfig, Card, CardId, Field};
use crate::config::BoardSettings;

const MOST_NEW_CARDS: usize = 50;

pub(super) const ONLY_CREATE: &str = "on another board a confined run may only read cards and create them. \
    Leave a note on your own card instead";

/// How a run stands to one card.
pub(super) struct Rules<'a> {
    /// Both are those of the card's board.
    pub config: &'a BoardConfig,
    pub settings: &'a BoardSettings,
    pub is_in_worktree: bool,
    pub is_on_a_runs_card: bool,
    /// Whether it is confined to another board.
    pub is_guest: bool,
    /// Whether there is a delivery to take this card through its checks.
    pub can_submit: bool,
    pub is_assigned: bool,
    pub has_created_it: bool,
    /// How many cards it has created so far.
    pub created: usize,
}

/// Whether this write calls the card finished.
pub(super) fn finishes(
    action: Action,
    found: &Card,
    card: &Card,
    config: &BoardConfig,
    settings: &BoardSettings,
) -> bool {
    let (status, skipped) = (&card.status, &settings.skip_statuses);
    match action {
        Action::Handoff if settings.holds_back_finished_cards() => true,
        _ if *status == found.status => false,
        Action::Handoff => config.review_status(skipped) == Some(status),
        _ => config.means_finished(status, skipped),
    }
}

impl Rules<'_> {
    pub fn check_change(&self, action: Action, found: &Card, card: &Card) -> Result<(), String> {
        let id = card.id;
        if self.is_guest {
            return Err(ONLY_CREATE.to_owned());
        }
        if self.is_in_worktree && !self.is_assigned && !self.has_created_it {
            return Err(format!(
                "card {id} is not this run's, which may change only its own card and those that it creates. \
                 Leave a note on your own card instead"
            ));
        }
        if finishes(action, found, card, self.config, self.settings) && !self.may_finish() {
            return Err(format!(
                "this run cannot finish card {id}, as that would skip the card's checks. Leave it open"
            ));
        }
        let leaves_the_backlog = card.status != found.status && card.status != ARCHIVED;
        if self.starts_cards_held_back()
            && self.has_created_it
            && (leaves_the_backlog || (found.blocked && !card.blocked))
        {
            return Err(format!(
                "card {id} waits for a person, as a run created the card that you are working. Leave it"
            ));
        }
        self.check_tags(&found.tags, &card.tags)
    }

    /// Marks a new card as a run's. `parent` is the card that the run is assigned.
    pub fn admit(&self, card: &mut Card, parent: Option<CardId>) -> Result<(), String> {
        if self.created >= MOST_NEW_CARDS {
            return Err(format!(
                "a run may create {MOST_NEW_CARDS} cards, and this one has. Put the rest into one note"
            ));
        }
        if self.settings.holds_back_finished_cards()
            && self.config.means_finished(&card.status, &self.settings.skip_statuses)
        {
            return Err(format!(
                "a new card cannot start in {}, as that would skip its checks. Create it open",
                card.status
            ));
        }
        self.check_tags(&[], &card.tags)?;
        card.set_field(
            Field::FiledBy,
            Some(parent.map_or("a run".to_owned(), |id| format!("the run on #{id}"))),
        );
        // Otherwise agents could keep each other busy for ever, or instruct one that has more rights.
        if (self.starts_cards_held_back() || self.is_guest) && self.config.is_held_back(BACKLOG) {
            card.status = BACKLOG.to_owned();
            card.release();
        } else if self.is_guest {
            card.block("a run on another board created it");
        } else if self.starts_cards_held_back() {
            card.block("a run created it while working a card that another run had created");
        }
        Ok(())
    }

    fn may_finish(&self) -> bool {
        if self.is_in_worktree {
            self.can_submit && self.is_assigned
        } else {
            self.can_submit || !self.settings.holds_back_finished_cards()
        }
    }

    fn starts_cards_held_back(&self) -> bool {
        self.is_in_worktree && self.is_on_a_runs_card
    }

    fn check_tags(&self, before: &[String], after: &[String]) -> Result<(), String> {
        let choice =
            |tags: &[String]| Vec::from_iter(tags.iter().filter(|tag| tag.starts_with(AGENT_TAG)).cloned());
        if (self.is_in_worktree || self.is_guest) && choice(before) != choice(after) {
            return Err(format!(
                "only a person chooses a card's agent. Leave the `{AGENT_TAG}` tags as they are"
            ));
        }
        Ok(())
    }
}
