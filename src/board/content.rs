//! What a writer may set on a card, apart from its status and its claim. A new card and an edit set it alike.

use chrono::NaiveDate;

use super::links::{ESCALATED_FROM, Link, NEEDS};
use super::{BadValue, BoardConfig, Card, CardId, Refusal};
use crate::base::clock::Time;

/// A field that is `None` or empty leaves the card as it is.
#[derive(Clone, Default, PartialEq)]
pub struct Content {
    pub title: Option<String>,
    pub priority: Option<String>,
    pub class: Option<String>,
    pub assignee: Option<String>,
    pub estimate: Option<String>,
    pub body: Option<String>,
    pub note: Option<Note>,
    pub due: Option<Update<NaiveDate>>,
    /// With the reason for it.
    pub block: Option<Update<String>>,
    pub tags: ListEdit<String>,
    pub depends_on: ListEdit<CardId>,
    pub needs: ListEdit<Link>,
    pub escalated_from: Vec<Link>,
}

#[derive(Clone, PartialEq)]
pub enum Update<T> {
    Set(T),
    Clear,
}

/// An item that is in both lists is removed.
#[derive(Clone, PartialEq)]
pub struct ListEdit<T> {
    pub add: Vec<T>,
    pub remove: Vec<T>,
}

impl<T> ListEdit<T> {
    pub fn adding(add: Vec<T>) -> ListEdit<T> {
        ListEdit { add, remove: Vec::new() }
    }
}

// A derived one would ask for a default `T`.
impl<T> Default for ListEdit<T> {
    fn default() -> ListEdit<T> {
        ListEdit::adding(Vec::new())
    }
}

/// A paragraph for the end of the body.
#[derive(Clone, PartialEq)]
pub struct Note {
    pub text: String,
    /// Whether it starts with the date and time.
    pub is_stamped: bool,
}

impl Content {
    pub(super) fn check(&self, config: &BoardConfig) -> Result<(), BadValue> {
        config.check_priorities(&self.priority)?;
        config.check_classes(&self.class)
    }

    pub(super) fn apply(&self, card: &mut Card, now: Time) {
        for (field, value) in [
            (&mut card.title, &self.title),
            (&mut card.priority, &self.priority),
            (&mut card.class, &self.class),
            (&mut card.body, &self.body),
        ] {
            if let Some(value) = value {
                field.clone_from(value);
            }
        }
        card.assignee = self.assignee.clone().or(card.assignee.take());
        card.estimate = self.estimate.clone().or(card.estimate.take());
        match &self.note {
            Some(Note { text, is_stamped: true }) => {
                card.append_note(format!("{} {text}", now.format("%Y-%m-%d %H:%M")))
            }
            Some(Note { text, .. }) => card.append_note(text),
            None => {}
        }
        match &self.due {
            Some(Update::Set(day)) => card.due = Some(day.to_string()),
            Some(Update::Clear) => card.due = None,
            None => {}
        }
        match &self.block {
            Some(Update::Set(reason)) => card.block(reason),
            Some(Update::Clear) => card.unblock(),
            None => {}
        }
        add_missing(&mut card.tags, self.tags.add.iter().cloned());
        add_missing(&mut card.tags, self.needs.add.iter().map(|link| link.to_tag(NEEDS)));
        add_missing(&mut card.tags, self.escalated_from.iter().map(|link| link.to_tag(ESCALATED_FROM)));
        card.tags.retain(|tag| !self.tags.remove.contains(tag));
        card.drop_needs(&self.needs.remove);
        add_missing(&mut card.depends_on, self.depends_on.add.iter().copied());
        card.depends_on.retain(|id| !self.depends_on.remove.contains(id));
    }

    /// [`Content::apply`] for a card that has its id.
    pub(super) fn apply_to_stored(&self, card: &mut Card, now: Time) -> Result<(), Refusal> {
        if self.depends_on.add.contains(&card.id) {
            return Err(Refusal::DependsOnItself { id: card.id });
        }
        self.apply(card, now);
        Ok(())
    }
}

/// Appends, in their order, the items that the list lacks.
pub fn add_missing<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
