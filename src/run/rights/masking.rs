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
    if let Some(added) =
        new.strip_prefix(old).filter(|added| added.starts_with("\n\n") || added.is_empty() || old.is_empty())
    {
        return format!("{old}{}", mask(added));
    }
    // Only the old lines that look like secrets are spared, as the others may be what marks a new one as such.
    let looks_secret = |line: &&str| !line.starts_with("-----") && mask(line) != *line;
    let spared: BTreeSet<&str> = old.lines().map(str::trim).filter(looks_secret).collect();
    let lines: Vec<&str> = new.split_inclusive('\n').collect();
    let is_spared = |line: &str| spared.contains(line.trim());
    let parts = lines.chunk_by(|one, next| is_spared(one) == is_spared(next));
    parts.map(|part| if is_spared(part[0]) { part.concat() } else { mask(&part.concat()) }).collect()
}

#[cfg(test)]
mod tests {
    use super::with_new_lines_masked;

    #[test]
    fn a_new_key_is_masked_even_if_the_card_had_its_first_line() {
        let (begin, end) = ("-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----");
        let key = format!("{begin}\nbWFkZSB1cCBmb3IgYSB0ZXN0\n{end}");
        assert!(!with_new_lines_masked(&format!("It starts with\n{begin}"), &key).contains("bWFk"));
        assert!(!with_new_lines_masked(begin, &key).contains("bWFk"));
    }
}
