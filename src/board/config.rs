//! A board's configuration: the built-in defaults, with the overrides that `refs/karr/config` holds.

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::legacy::Encoding;
use super::times::parse_timeout;
use crate::base::clock::{HOUR, MINUTE};
use crate::base::yaml::{self, Map, Node};

pub const BACKLOG: &str = "backlog";
pub const ARCHIVED: &str = "archived";

static DEFAULTS: LazyLock<Node> = LazyLock::new(|| {
    let text = "
version: 1
board: {name: Kanban Board}
tasks_dir: tasks
statuses: [backlog, todo, {name: in-progress, require_claim: 1}, {name: review, require_claim: 1}, done, archived]
priorities: [low, medium, high, critical]
classes: [{name: expedite}, {name: fixed-date}, {name: standard}, {name: intangible}]
claim_timeout: 1h
lock_timeout: 5m
defaults: {status: backlog, priority: medium, class: standard}
foundation: {enabled: 1}
";
    yaml::parse(text).expect("the defaults are valid YAML")
});

#[derive(Clone, Debug, PartialEq)]
pub struct BoardConfig {
    pub name: String,
    pub tasks_dir: String,
    /// In column order.
    pub statuses: Vec<String>,
    /// Most urgent last.
    pub priorities: Vec<String>,
    /// Most urgent first.
    pub classes: Vec<String>,
    pub default_status: String,
    pub default_priority: String,
    pub default_class: String,
    /// Zero is never, as for `lock_timeout`.
    pub claim_timeout: Duration,
    pub lock_timeout: Duration,
    tree: Node,
}

impl Default for BoardConfig {
    fn default() -> BoardConfig {
        BoardConfig::from_tree(DEFAULTS.clone()).expect("the defaults are a valid config")
    }
}

impl BoardConfig {
    pub(super) fn parse(text: &str, encoding: Encoding) -> Result<BoardConfig> {
        let mut overrides = yaml::parse(text)?;
        encoding.repair(&mut overrides);
        ensure!(
            overrides.is_null() || overrides.as_map().is_some(),
            "it is not a list of `key: value` lines"
        );
        let mut tree = DEFAULTS.clone();
        if !overrides.is_null() {
            overlay(&mut tree, overrides);
        }
        BoardConfig::from_tree(tree)
    }

    pub(super) fn from_tree(tree: Node) -> Result<BoardConfig> {
        for section in ["board", "defaults", "foundation"] {
            ensure!(
                tree.get(section).is_none_or(|node| node.as_map().is_some()),
                "`{section}` is not a mapping"
            );
        }
        let setting = |key: &str| lookup(&tree, key).or_else(|| lookup(&DEFAULTS, key));
        let text = |key: &str| setting(key).and_then(Node::as_str).unwrap_or_default().to_owned();
        let names = |key: &str| -> Result<Vec<String>> {
            let entries =
                setting(key).and_then(Node::as_list).with_context(|| format!("`{key}` is not a list"))?;
            let name = |entry| {
                entry_name(entry)
                    .map(str::to_owned)
                    .with_context(|| format!("an entry of `{key}` has no name"))
            };
            entries.iter().map(name).collect()
        };
        let timeout = |key: &str| parse_timeout(&text(key));
        let config = BoardConfig {
            name: text("board.name"),
            tasks_dir: text("tasks_dir"),
            statuses: names("statuses")?,
            priorities: names("priorities")?,
            classes: names("classes")?,
            default_status: text("defaults.status"),
            default_priority: text("defaults.priority"),
            default_class: text("defaults.class"),
            claim_timeout: timeout("claim_timeout").unwrap_or(HOUR),
            lock_timeout: timeout("lock_timeout").unwrap_or(5 * MINUTE),
            tree,
        };
        ensure!(!config.statuses.is_empty(), "`statuses` is empty");
        Ok(config)
    }

    /// Defaults and overrides together.
    pub fn tree(&self) -> &Node {
        &self.tree
    }

    /// The value of a dotted key such as `board.name`.
    pub fn get(&self, key: &str) -> Option<&Node> {
        lookup(&self.tree, key)
    }

    /// This config with a dotted key set or removed.
    pub fn with(&self, key: &str, value: Option<Node>) -> Result<BoardConfig> {
        let mut tree = self.tree.clone();
        put(&mut tree, key, value);
        BoardConfig::from_tree(tree)
    }

    /// This config with `changes` put over it.
    pub(super) fn overlaid(&self, changes: Map) -> Result<BoardConfig> {
        let mut tree = self.tree.clone();
        overlay(&mut tree, Node::Map(changes));
        BoardConfig::from_tree(tree)
    }

    /// What the ref stores: `version`, and whatever differs from the defaults.
    pub(super) fn to_text(&self) -> Result<String> {
        let mut overrides = difference(&self.tree, Some(&DEFAULTS)).unwrap_or(Node::Map(Map::new()));
        put(&mut overrides, "version", Some(self.get("version").cloned().unwrap_or(Node::number(1))));
        put(&mut overrides, "next_id", None);
        yaml::emit(&overrides)
    }

    /// The checks that a config must pass to be written. Reading is more lenient.
    pub fn validate(&self) -> Result<()> {
        ensure!(!self.name.is_empty(), "`board.name` is empty");
        ensure!(!self.tasks_dir.is_empty(), "`tasks_dir` is empty");
        ensure!(self.statuses.len() >= 2, "a board needs at least 2 statuses");
        ensure!(!self.priorities.is_empty(), "a board needs at least 1 priority");
        for (kind, names, default) in [
            ("status", &self.statuses, &self.default_status),
            ("priority", &self.priorities, &self.default_priority),
            ("class", &self.classes, &self.default_class),
        ] {
            let mut seen = BTreeSet::new();
            if let Some(name) = names.iter().find(|name| name.is_empty() || !seen.insert(*name)) {
                bail!("the {kind} name {name:?} is empty or listed twice");
            }
            ensure!(
                names.is_empty() || names.contains(default),
                "the default {kind} {default:?} is not among {}",
                names.join(", ")
            );
        }
        let timeout = self.get("claim_timeout").and_then(Node::as_str).unwrap_or("1h");
        let unsigned = timeout.strip_prefix('-').unwrap_or(timeout);
        ensure!(
            parse_timeout(unsigned).is_some(),
            "`claim_timeout` {timeout:?} is not a duration such as 30m or 1h30m"
        );
        Ok(())
    }

    /// Why karr-foundation must leave this board alone; the reason may be empty.
    pub fn disabled(&self) -> Option<&str> {
        let enabled = self.get("foundation")?.as_map()?.get("enabled")?;
        (!is_on(enabled)).then(|| self.get("foundation.reason").and_then(Node::as_str).unwrap_or_default())
    }

    /// The column of a status.
    pub fn position(&self, status: &str) -> Option<usize> {
        self.statuses.iter().position(|name| name == status)
    }

    /// The status of finished work: the last one, or the one before a closing `archived`.
    pub fn final_status(&self) -> &str {
        match self.statuses.as_slice() {
            [.., before, last] if last == ARCHIVED => before,
            statuses => statuses.last().map_or(ARCHIVED, String::as_str),
        }
    }

    pub fn is_terminal(&self, status: &str) -> bool {
        status == ARCHIVED || status == self.final_status()
    }

    /// A held-back card is never picked and cannot gain a claim.
    pub fn is_held_back(&self, status: &str) -> bool {
        status == BACKLOG && self.position(BACKLOG).is_some()
    }

    /// Whether agents are given the cards of this column.
    pub fn is_worked(&self, status: &str, skip_statuses: &[String]) -> bool {
        !self.is_terminal(status)
            && !self.is_held_back(status)
            && !skip_statuses.iter().any(|it| it == status)
    }

    pub fn requires_claim(&self, status: &str) -> bool {
        let entries =
            self.get("statuses").or(DEFAULTS.get("statuses")).and_then(Node::as_list).unwrap_or_default();
        entries
            .iter()
            .any(|entry| entry_name(entry) == Some(status) && entry.get("require_claim").is_some_and(is_on))
    }

    /// Where finished work waits for a person: `review`, or else the last open status.
    pub fn handoff_status(&self) -> Option<&str> {
        let open = || self.statuses.iter().rfind(|status| !self.is_terminal(status));
        self.statuses.iter().find(|status| *status == "review").or_else(open).map(String::as_str)
    }

    /// The column of `handoff`, unless it is just where cards are worked, as on a board of `todo`, `doing` and
    /// `done`. `skip_statuses` are the columns that the owner keeps agents away from.
    pub fn review_status(&self, skip_statuses: &[String]) -> Option<&str> {
        let status = self.handoff_status()?;
        let follows_the_work = self
            .promotion_status()
            .and_then(|first| self.position(first))
            .is_some_and(|first| self.position(status) > Some(first + 1));
        // App::karr gives the name `review` that meaning on any board.
        let waits_for_a_person = status == "review" || skip_statuses.iter().any(|skipped| skipped == status);
        (waits_for_a_person || (follows_the_work && status != "in-progress")).then_some(status)
    }

    /// Whether moving a card there calls it finished.
    pub fn means_finished(&self, status: &str, skip_statuses: &[String]) -> bool {
        let review = self.review_status(skip_statuses);
        let is_past_the_work = review.is_some_and(|review| self.position(status) >= self.position(review));
        status != ARCHIVED && (is_past_the_work || status == self.final_status())
    }

    /// The first open status after `backlog`; on a board without one, the first open status.
    pub fn promotion_status(&self) -> Option<&str> {
        let after_backlog = &self.statuses[self.position(BACKLOG).map_or(0, |position| position + 1)..];
        after_backlog.iter().map(String::as_str).find(|status| !self.is_terminal(status))
    }

    /// Zero for the most urgent priority; an unknown one ranks last.
    pub fn priority_rank(&self, priority: &str) -> usize {
        self.priorities.iter().rev().position(|name| name == priority).unwrap_or(usize::MAX)
    }
}

pub(super) fn is_on(flag: &Node) -> bool {
    !flag.is_null() && flag.as_bool().unwrap_or(true)
}

fn entry_name(entry: &Node) -> Option<&str> {
    entry.get("name").unwrap_or(entry).as_str()
}

fn lookup<'a>(tree: &'a Node, key: &str) -> Option<&'a Node> {
    key.split('.').try_fold(tree, Node::get)
}

fn put(tree: &mut Node, key: &str, value: Option<Node>) {
    if tree.as_map().is_none() {
        *tree = Node::Map(Map::new());
    }
    let Node::Map(map) = tree else { return };
    match (key.split_once('.'), value) {
        (Some((section, rest)), value) => {
            put(map.entry(section.to_owned()).or_insert_with(Node::null), rest, value)
        }
        (None, Some(value)) => drop(map.insert(key.to_owned(), value)),
        (None, None) => drop(map.remove(key)),
    }
}

/// Mappings merge; anything else replaces.
fn overlay(tree: &mut Node, changes: Node) {
    match (tree, changes) {
        (Node::Map(map), Node::Map(changes)) => {
            for (key, change) in changes {
                overlay(map.entry(key).or_insert_with(Node::null), change);
            }
        }
        (tree, change) => *tree = change,
    }
}

fn difference(tree: &Node, default: Option<&Node>) -> Option<Node> {
    let (Node::Map(map), Some(Node::Map(defaults))) = (tree, default) else {
        return (Some(tree) != default).then(|| tree.clone());
    };
    let differing =
        map.iter().filter_map(|(key, value)| Some((key.clone(), difference(value, defaults.get(key))?)));
    Some(differing.collect::<Map>()).filter(|map| !map.is_empty()).map(Node::Map)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(text: &str) -> BoardConfig {
        BoardConfig::parse(text, Encoding::Single).unwrap()
    }

    #[test]
    fn only_overrides_and_unknown_keys_are_stored() {
        let config = config("board: {name: Shop}\nclaim_timeout: 1h\nnext_id: 4\nwip_limits: {todo: 2}");
        assert_eq!(
            config.to_text().unwrap(),
            "---\nboard:\n  name: Shop\nversion: 1\nwip_limits:\n  todo: 2\n"
        );
    }

    #[test]
    fn the_special_statuses_follow_the_columns() {
        let custom = config("statuses: [backlog, doing, qa, shipped]");
        assert_eq!((custom.promotion_status(), custom.handoff_status()), (Some("doing"), Some("qa")));
        assert!(
            custom.is_terminal("shipped") && custom.is_terminal("archived") && !custom.is_terminal("done")
        );
        assert!(!custom.requires_claim("doing") && config("").requires_claim("review"));
        assert!(!config("statuses: [todo, done]").is_held_back("backlog"));
    }

    #[test]
    fn the_review_column_is_not_the_one_in_which_cards_are_worked() {
        for (statuses, skipped, review) in [
            ("backlog, todo, in-progress, review, done", "", Some("review")),
            ("backlog, todo, doing, qa, shipped", "", Some("qa")),
            ("todo, qa, shipped", "qa", Some("qa")),
            ("backlog, todo, doing, done", "", None),
            ("ready, todo, in-progress, done", "", None),
            ("todo, done", "", None),
        ] {
            let config = config(&format!("statuses: [{statuses}]"));
            assert_eq!(config.review_status(&[skipped.to_owned()]), review, "{statuses}");
        }
    }

    #[test]
    fn a_board_is_disabled_by_any_word_for_off() {
        for off in ["0", "'0'", "false", "no", "'False'", "~", "''"] {
            assert_eq!(config(&format!("foundation: {{enabled: {off}}}")).disabled(), Some(""), "{off}");
        }
        assert_eq!(config("foundation: {reason: old}").disabled(), None);
    }

    #[test]
    fn an_unusable_timeout_is_the_default_and_zero_is_never() {
        for (text, seconds) in [("-5m", 3600), ("soon", 3600), ("90", 3600), ("0", 0), ("2d", 3600)] {
            assert_eq!(config(&format!("claim_timeout: {text}")).claim_timeout.as_secs(), seconds, "{text}");
        }
    }

    #[test]
    fn a_config_of_the_wrong_shape_is_not_taken_for_the_defaults() {
        for text in ["just text", "statuses: todo", "statuses: []", "foundation: off", "classes: [{}]"] {
            assert!(BoardConfig::parse(text, Encoding::Single).is_err(), "{text}");
        }
    }
}
