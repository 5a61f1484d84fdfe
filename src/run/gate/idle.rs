//! What the open cards of a board wait for, when none of them is work for an agent. Pure.

use std::collections::BTreeMap;

use super::BoardFacts;
use crate::base::clock::Time;
use crate::base::text;
use crate::board::Card;

const MOST_NAMED: usize = 5;

/// Such as `in review: #1, #2; blocked: #4`. Empty if no card is open.
pub(super) fn open_cards(facts: &BoardFacts, now: Time) -> String {
    let mut groups = BTreeMap::<String, Vec<String>>::new();
    for card in facts.board.cards.values() {
        if let Some(wait) = wait_of(card, facts, now) {
            groups.entry(wait).or_default().push(format!("#{}", card.id));
        }
    }
    let groups = groups.iter().map(|(wait, cards)| format!("{wait}: {}", text::some_of(cards, MOST_NAMED)));
    text::one_line(&Vec::from_iter(groups.take(2 * MOST_NAMED)).join("; "))
}

fn wait_of(card: &Card, facts: &BoardFacts, now: Time) -> Option<String> {
    let (board, config, settings) = (&facts.board, &facts.board.config, &facts.settings);
    if config.is_terminal(&card.status) {
        return None;
    }
    let is_set_aside = config.is_held_back(&card.status)
        || settings.skip_statuses.contains(&card.status)
        || card.awaits_merge(config, &settings.skip_statuses);
    let holder = if facts.claimant.holds(card) { None } else { card.live_claim(config, now) };
    let is_open = |id: &&u64| {
        let is_over = |other: &Card| config.is_terminal(&other.status) && !other.is_undelivered();
        board.versions.contains_key(id) && !board.cards.get(id).is_some_and(is_over)
    };
    Some(if card.blocked {
        "blocked".to_owned()
    } else if is_set_aside {
        format!("in {}", card.status)
    } else if let Some(holder) = holder {
        format!("claimed by {holder}")
    } else if let Some(tag) = settings.skip_tags.iter().find(|tag| card.has_tag(tag)) {
        format!("left to {tag}")
    } else {
        format!("waiting for #{}", card.depends_on.iter().find(is_open)?)
    })
}
