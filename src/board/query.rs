//! Choosing, ordering and grouping cards for a reader. Pure.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::{ARCHIVED, BadValue, BoardConfig, Card, parse_time};
use crate::base::clock::Time;

/// A card matches if it meets every condition. A field that is `None` or empty is no condition.
pub struct Filter {
    /// Without any, the open cards.
    pub statuses: Vec<String>,
    /// Overrules `statuses`.
    pub only_archived: bool,
    pub priorities: Vec<String>,
    pub class: Option<String>,
    pub assignee: Option<String>,
    pub tag: Option<String>,
    pub holder: Option<Holder>,
    pub blocked: Option<bool>,
    /// To be found, in any case, in the title, the body or a tag.
    pub text: Option<String>,
}

pub enum Holder {
    /// The card has no claim, or an expired one.
    Nobody,
    /// Even if the claim has expired.
    Named(String),
}

pub struct Selection<'a> {
    pub cards: Vec<&'a Card>,
    /// How many finished cards match, and are left out only because no status was asked for.
    pub hidden: usize,
}

impl Filter {
    pub fn select<'a>(
        &self,
        cards: impl Iterator<Item = &'a Card>,
        config: &BoardConfig,
        now: Time,
    ) -> Result<Selection<'a>, BadValue> {
        config.check_sought_statuses(&self.statuses)?;
        config.check_priorities(&self.priorities)?;
        config.check_classes(&self.class)?;
        let text = self.text.as_deref().map(str::to_lowercase);
        let has_text = |card: &Card| {
            let mut texts = [&card.title, &card.body].into_iter().chain(&card.tags);
            text.as_ref().is_none_or(|sought| texts.any(|text| text.to_lowercase().contains(sought)))
        };
        let mut selection = Selection { cards: Vec::new(), hidden: 0 };
        for card in cards.filter(|card| self.admits_fields(card, config, now) && has_text(card)) {
            let is_wanted = if self.only_archived {
                card.status == ARCHIVED
            } else if self.statuses.is_empty() {
                selection.hidden += usize::from(card.status == config.final_status());
                !config.is_terminal(&card.status)
            } else {
                self.statuses.contains(&card.status)
            };
            if is_wanted {
                selection.cards.push(card);
            }
        }
        Ok(selection)
    }

    fn admits_fields(&self, card: &Card, config: &BoardConfig, now: Time) -> bool {
        (self.priorities.is_empty() || self.priorities.contains(&card.priority))
            && self.class.as_ref().is_none_or(|class| *class == card.class)
            && (self.assignee.is_none() || self.assignee == card.assignee)
            && self.tag.as_ref().is_none_or(|tag| card.has_tag(tag))
            && self.blocked.is_none_or(|blocked| blocked == card.blocked)
            && match &self.holder {
                Some(Holder::Nobody) => card.live_claim(config, now).is_none(),
                Some(Holder::Named(name)) => card.claimed_by.as_ref() == Some(name),
                None => true,
            }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Sort {
    Id,
    Title,
    Status,
    Priority,
    Created,
    Updated,
    Due,
}

impl Sort {
    pub fn compare(self, config: &BoardConfig, a: &Card, b: &Card) -> Ordering {
        let column = |card: &Card| config.position(&card.status).unwrap_or(usize::MAX);
        match self {
            Sort::Id => a.id.cmp(&b.id),
            Sort::Title => a.title.to_lowercase().cmp(&b.title.to_lowercase()),
            Sort::Status => column(a).cmp(&column(b)),
            Sort::Priority => config.priority_rank(&a.priority).cmp(&config.priority_rank(&b.priority)),
            Sort::Created => parse_time(&a.created).cmp(&parse_time(&b.created)),
            Sort::Updated => parse_time(&a.updated).cmp(&parse_time(&b.updated)),
            Sort::Due => (a.due.is_none(), &a.due).cmp(&(b.due.is_none(), &b.due)),
        }
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum GroupBy {
    Assignee,
    Tag,
    Class,
    Priority,
    Status,
}

impl GroupBy {
    /// The groups that have a card, in the board's own order where it has one.
    pub fn groups<'a>(self, config: &BoardConfig, cards: &[&'a Card]) -> Vec<(&'a str, Vec<&'a Card>)> {
        let mut groups: BTreeMap<(usize, &str), Vec<&Card>> = BTreeMap::new();
        for &card in cards {
            let keys: Vec<(Option<usize>, &str)> = match self {
                GroupBy::Assignee => {
                    vec![card.assignee.as_deref().map_or((None, "(unassigned)"), |name| (Some(0), name))]
                }
                GroupBy::Tag if card.tags.is_empty() => vec![(None, "(untagged)")],
                GroupBy::Tag => card.tags.iter().map(|tag| (Some(0), tag.as_str())).collect(),
                GroupBy::Class => {
                    vec![(config.classes.iter().position(|class| *class == card.class), &card.class)]
                }
                GroupBy::Priority => vec![(Some(config.priority_rank(&card.priority)), &card.priority)],
                GroupBy::Status => vec![(config.position(&card.status), &card.status)],
            };
            for (rank, name) in keys {
                groups.entry((rank.unwrap_or(usize::MAX), name)).or_default().push(card);
            }
        }
        groups.into_iter().map(|((_, name), cards)| (name, cards)).collect()
    }
}
