//! Masks the secrets in what a run adds to a card. What the card had before is left as it is.

use std::collections::BTreeSet;

use crate::base::secrets::mask;
use crate::board::Card;

/// `found` is the card before the write.
pub(super) fn mask_additions(found: &Card, card: &mut Card) {
    card.body = with_new_lines_masked(&found.body, &card.body);
    let texts = [
        (Some(&found.title), Some(&mut card.title)),
        (found.block_reason.as_ref(), card.block_reason.as_mut()),
        (found.assignee.as_ref(), card.assignee.as_mut()),
        (found.estimate.as_ref(), card.estimate.as_mut()),
    ];
    for (old, new) in texts {
        if let Some(new) = new.filter(|new| Some(&**new) != old) {
            *new = mask(new);
        }
    }
    // A link to another board has that board's name in it, which may look like a key.
    let is_link = |tag: &str| tag.split_once(':').is_some_and(|(_, link)| link.contains('#'));
    for tag in card.tags.iter_mut().filter(|tag| !found.tags.contains(tag) && !is_link(tag)) {
        *tag = mask(tag);
    }
}

fn with_new_lines_masked(old: &str, new: &str) -> String {
    if let Some(added) = new.strip_prefix(old).filter(|added| added.starts_with('\n') || old.is_empty()) {
        return format!("{old}{}", mask(added));
    }
    // A private key has many lines, so new ones that follow each other are masked together.
    let known: BTreeSet<&str> = old.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let lines: Vec<&str> = new.split_inclusive('\n').collect();
    let is_known = |line: &str| known.contains(line.trim());
    let parts = lines.chunk_by(|one, next| is_known(one) == is_known(next));
    parts.map(|part| if is_known(part[0]) { part.concat() } else { mask(&part.concat()) }).collect()
}
