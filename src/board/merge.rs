//! Three-way merges of cards, configs and activity segments. Pure.
//!
//! A merge of its own result with the same remote changes nothing, so a sync that was killed before it
//! recorded the merge can repeat it.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::card::join_paragraphs;
use super::{BoardConfig, Card, Field, parse_time};
use crate::base::yaml::{Map, Node};

pub(super) struct Merged<T> {
    pub value: T,
    /// The fields that both sides changed differently. They have the remote's value.
    pub lost: Vec<String>,
}

/// Collects the fields in which the local side loses.
#[derive(Default)]
struct Merger {
    lost: Vec<String>,
}

impl Merger {
    fn field<T: PartialEq>(&mut self, name: &str, [base, local, remote]: [T; 3]) -> T {
        if remote == base {
            return local;
        }
        if local != base && local != remote {
            self.lost.push(name.to_owned());
        }
        remote
    }

    /// Key by key, and so on down through nested mappings.
    fn map(&mut self, path: &str, sides: [&Map; 3]) -> Map {
        let empty = Map::new();
        let keys: BTreeSet<&String> = sides.iter().flat_map(|map| map.keys()).collect();
        let mut merge_key = |key: &String| match sides.map(|map| map.get(key)) {
            [base, Some(Node::Map(local)), Some(Node::Map(remote))] => {
                let base = base.and_then(Node::as_map).unwrap_or(&empty);
                Some(Node::Map(self.map(&format!("{path}{key}."), [base, local, remote])))
            }
            values => self.field(&format!("{path}{key}"), values).cloned(),
        };
        keys.into_iter().filter_map(|key| Some((key.clone(), merge_key(key)?))).collect()
    }

    fn body(&mut self, sides @ [base, local, remote]: [&str; 3]) -> String {
        match (appended(base, local), appended(base, remote)) {
            (Some(ours), Some(theirs)) => join_paragraphs(remote, after_common_paragraphs(ours, theirs)),
            _ if local == base || remote == base => self.field("body", sides).to_owned(),
            (Some(note), None) => with_note(remote, note),
            (None, Some(note)) => with_note(local, note),
            (None, None) if appended(remote, local).is_some() => local.to_owned(),
            (None, None) if appended(local, remote).is_some() => remote.to_owned(),
            (None, None) => self.field("body", sides).to_owned(),
        }
    }
}

pub(super) fn merge_cards(base: &Card, local: &Card, remote: &Card) -> Merged<Card> {
    let mut merger = Merger::default();
    let changed_holder =
        |card: &Card| card.claimed_by != base.claimed_by || card.claimed_at != base.claimed_at;
    let claim_is_lost =
        changed_holder(local) && changed_holder(remote) && local.claimed_by != remote.claimed_by;
    let sides = [base, local, remote];
    // A claim is one value, never the name of one side with the time of the other.
    let claimant = match (changed_holder(local), changed_holder(remote)) {
        (true, true) if !claim_is_lost && is_later(&local.claimed_at, &remote.claimed_at) => local,
        (_, true) => remote,
        (_, false) => local,
    };
    // If the remote's claim beats ours, the status that was set under our claim is dropped with it.
    let is_outclaimed = claim_is_lost && local.claimed_by.is_some() && remote.claimed_by.is_some();
    if !is_outclaimed {
        merger.field("status", sides.map(|card| &card.status));
    }
    let remote_moved =
        remote.status != base.status || (local.status == base.status && remote.completed != base.completed);
    // A landing closes only the commit that it has landed, and not one that was delivered meanwhile.
    let is_new = |card: &Card, field| card.field(field) != base.field(field);
    let is_landing_outdated = is_new(local, Field::Landed)
        && local.field(Field::Landed).is_some()
        && is_new(remote, Field::Commit)
        && remote.field(Field::Commit) != local.field(Field::Commit);
    let mover = if is_outclaimed || remote_moved || is_landing_outdated { remote } else { local };
    if claim_is_lost {
        merger.lost.push("claim".to_owned());
    }
    let (blocked, block_reason, blocker) =
        merger.field("blocked", sides.map(|card| (card.blocked, &card.block_reason, &card.blocker)));
    let mut text = |name: &str, get: fn(&Card) -> &String| merger.field(name, sides.map(get)).clone();
    let (title, priority) = (text("title", |card| &card.title), text("priority", |card| &card.priority));
    let (class, created) = (text("class", |card| &card.class), text("created", |card| &card.created));
    let mut value = Card {
        id: remote.id,
        title,
        priority,
        class,
        created,
        updated: if parse_time(&local.updated) > parse_time(&remote.updated) { local } else { remote }
            .updated
            .clone(),
        status: mover.status.clone(),
        completed: mover.completed.clone(),
        started: if remote.started == base.started { local } else { remote }.started.clone(),
        claimed_by: claimant.claimed_by.clone(),
        claimed_at: claimant.claimed_at.clone(),
        assignee: merger.field("assignee", sides.map(|card| &card.assignee)).clone(),
        estimate: merger.field("estimate", sides.map(|card| &card.estimate)).clone(),
        due: merger.field("due", sides.map(|card| &card.due)).clone(),
        blocked,
        block_reason: block_reason.clone(),
        blocker: blocker.clone(),
        tags: merge_sets(sides.map(|card| card.tags.as_slice())),
        depends_on: merge_sets(sides.map(|card| card.depends_on.as_slice())),
        parent: merger.field("parent", sides.map(|card| card.parent)),
        unknown: merger.map("", sides.map(|card| &card.unknown)),
        body: merger.body(sides.map(|card| card.body.as_str())),
    };
    if is_landing_outdated {
        value.set_field(Field::Landed, remote.field(Field::Landed).map(str::to_owned));
    }
    Merged { value, lost: merger.lost }
}

pub(super) fn merge_configs(sides: [&BoardConfig; 3]) -> Result<Merged<BoardConfig>> {
    let (mut merger, empty) = (Merger::default(), Map::new());
    let tree = merger.map("", sides.map(|config| config.tree().as_map().unwrap_or(&empty)));
    let value = BoardConfig::from_tree(Node::Map(tree))?;
    // Each side may be valid while their sum is not, as when one drops the status that the other made the default.
    value.validate()?;
    Ok(Merged { value, lost: merger.lost })
}

/// The remote's lines, then the local ones that it lacks. `None` if it lacks none.
pub(super) fn merge_lines(local: &str, remote: &str) -> Option<String> {
    let mut unmatched: HashMap<&str, usize> = HashMap::new();
    remote.lines().for_each(|line| *unmatched.entry(line).or_default() += 1);
    let mut missing = Vec::new();
    for line in local.lines() {
        match unmatched.get_mut(line) {
            Some(count @ 1..) => *count -= 1,
            _ => missing.push(line),
        }
    }
    (!missing.is_empty()).then(|| remote.lines().chain(missing).collect::<Vec<_>>().join("\n"))
}

/// What either side added is there, and what either removed is gone.
fn merge_sets<T: Clone + Ord>([base, local, remote]: [&[T]; 3]) -> Vec<T> {
    let [in_base, in_local, in_remote] = [base, local, remote].map(BTreeSet::from_iter);
    let kept = remote.iter().filter(|item| in_local.contains(item) || !in_base.contains(item));
    kept.chain(local.iter().filter(|item| !in_base.contains(item) && !in_remote.contains(item)))
        .cloned()
        .collect()
}

fn is_later(a: &Option<String>, b: &Option<String>) -> bool {
    a.as_deref().and_then(parse_time) > b.as_deref().and_then(parse_time)
}

/// What `text` has after `base`, if it starts with all of it. A note that is stored may follow one newline or two.
fn appended<'a>(base: &str, text: &'a str) -> Option<&'a str> {
    match text.strip_prefix(base)? {
        rest if rest.is_empty() || base.is_empty() => Some(rest),
        rest => rest.strip_prefix("\n\n").or_else(|| rest.strip_prefix('\n')),
    }
}

/// `ours` without the paragraphs at its start that `theirs` starts with too, or nothing if `theirs` has it all.
fn after_common_paragraphs<'a>(ours: &'a str, theirs: &str) -> &'a str {
    let common = ours.split("\n\n").zip(theirs.split("\n\n")).take_while(|(a, b)| a == b);
    let rest = ours.get(common.map(|(paragraph, _)| paragraph.len() + 2).sum()..).unwrap_or_default();
    if has_paragraphs(theirs, rest) { "" } else { rest }
}

fn with_note(text: &str, note: &str) -> String {
    join_paragraphs(text, if has_paragraphs(text, note) { "" } else { note })
}

fn has_paragraphs(text: &str, paragraphs: &str) -> bool {
    format!("\n\n{text}\n\n").contains(&format!("\n\n{paragraphs}\n\n"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::HOUR;

    #[test]
    fn a_landing_that_was_published_late_does_not_close_a_later_delivery() {
        let land = |card: &mut Card| {
            card.status = "done".into();
            card.set_field(Field::Landed, Some("a commit of the base".into()));
        };
        let merged = merge(land, |card| card.set_field(Field::Commit, Some("another".into()))).value;
        assert_eq!((merged.status.as_str(), merged.field(Field::Landed)), ("todo", None));
        assert_eq!(merge(land, |card| card.append_note("a note")).value.status, "done");
    }

    fn merge(ours: impl Fn(&mut Card), theirs: impl Fn(&mut Card)) -> Merged<Card> {
        let mut base =
            Card { status: "todo".into(), body: "start".into(), tags: vec!["old".into()], ..Card::default() };
        base.updated = "2026-02-03T08:00:00Z".into();
        let (mut local, mut remote) = (base.clone(), base.clone());
        ours(&mut local);
        theirs(&mut remote);
        let merged = merge_cards(&base, &local, &remote);
        let again = merge_cards(&base, &merged.value, &remote);
        assert_eq!((&again.value, again.lost), (&merged.value, vec![]), "a repeated merge changes nothing");
        merged
    }

    fn claim(card: &mut Card, name: &str, hours: u32) {
        card.claim(name, parse_time("2026-02-03").unwrap() + HOUR * hours);
    }

    #[test]
    fn different_fields_and_both_notes_are_kept_with_the_later_time() {
        let merged = merge(
            |card| {
                card.append_note("ours");
                card.tags = vec!["a".into()];
                card.status = "done".into();
                card.completed = Some("2026-02-03".into());
                card.updated = "2026-02-03T10:00:00Z".into();
            },
            |card| {
                card.append_note("theirs");
                card.tags.push("b".into());
                card.block("vendor");
                card.updated = "2026-02-03T11:00:00+02:00".into();
            },
        );
        let card = merged.value;
        assert!(merged.lost.is_empty() && card.blocked && card.completed.is_some());
        assert_eq!((card.body.as_str(), card.status.as_str()), ("start\n\ntheirs\n\nours", "done"));
        assert_eq!(
            (card.tags, card.updated.as_str()),
            (vec!["b".to_owned(), "a".into()], "2026-02-03T10:00:00Z")
        );
    }

    #[test]
    fn the_remote_wins_only_the_field_that_both_changed() {
        let ours = |card: &mut Card| (card.title, card.priority) = ("ours".into(), "high".into());
        let merged = merge(ours, |card| card.title = "theirs".into());
        assert_eq!((merged.value.title.as_str(), merged.value.priority.as_str()), ("theirs", "high"));
        assert_eq!(merged.lost, ["title"]);
    }

    #[test]
    fn of_two_claims_one_loses_whole() {
        let ours = |card: &mut Card| {
            claim(card, "ann", 2);
            card.status = "in-progress".into();
        };
        let Merged { value: card, lost } = merge(ours, |card| claim(card, "bob", 1));
        assert_eq!(
            (card.claimed_by.unwrap(), card.claimed_at.unwrap()),
            ("bob".into(), "2026-02-03T01:00:00Z".into())
        );
        assert_eq!((card.status.as_str(), lost), ("todo", vec!["claim".to_owned()]));
    }

    #[test]
    fn one_name_that_claimed_twice_keeps_the_later_time() {
        let merged = merge(|card| claim(card, "ann", 2), |card| claim(card, "ann", 1));
        assert_eq!((merged.value.claimed_at.unwrap(), merged.lost), ("2026-02-03T02:00:00Z".into(), vec![]));
    }

    #[test]
    fn a_note_survives_a_rewrite_but_two_rewrites_conflict() {
        let rewrite = |text: &'static str| move |card: &mut Card| card.body = text.into();
        assert_eq!(merge(|card| card.append_note("note"), rewrite("new")).value.body, "new\n\nnote");
        assert_eq!(merge(rewrite("new"), |card| card.append_note("note")).value.body, "new\n\nnote");
        assert_eq!(merge(rewrite("a"), rewrite("b")).lost, ["body"]);
    }

    #[test]
    fn a_note_that_has_already_arrived_is_not_doubled() {
        let merged =
            merge(|card| card.append_note("sent\n\nours"), |card| card.append_note("sent\n\ntheirs"));
        assert_eq!(merged.value.body, "start\n\nsent\n\ntheirs\n\nours");
    }

    #[test]
    fn segments_keep_every_line_of_both_sides() {
        assert_eq!(merge_lines("a\nb\nb", "a\nc\nb").as_deref(), Some("a\nc\nb\nb"));
        assert_eq!(merge_lines("a", "a\nc"), None);
    }
}
