//! A board's settings as the `config.yml` of kanban-md, which spells some of them in its own way.

use anyhow::{Result, ensure};

use crate::base::yaml::{self, Map, Node};
use crate::board::config::is_on;
use crate::board::{BoardConfig, CardId};

pub const CONFIG_FILE: &str = "config.yml";

/// What an import takes from the file. Its `version` is kanban-md's own.
const KNOWN_KEYS: [&str; 9] = [
    "board",
    "tasks_dir",
    "statuses",
    "priorities",
    "classes",
    "claim_timeout",
    "lock_timeout",
    "defaults",
    "foundation",
];

#[derive(Default, PartialEq)]
pub struct ConfigFile {
    settings: Map,
    pub(super) next_id: CardId,
}

impl ConfigFile {
    pub fn parse(file: &str) -> Result<ConfigFile> {
        let document = yaml::parse(file)?;
        ensure!(document.is_null() || document.as_map().is_some(), "it is not a list of `key: value` lines");
        let mut settings: Map =
            KNOWN_KEYS.iter().filter_map(|&key| Some((key.to_owned(), document.get(key)?.clone()))).collect();
        spell_flags(&mut settings, |on| Node::number(u8::from(on)));
        let next_id =
            document.get("next_id").and_then(Node::as_str).and_then(|id| id.parse().ok()).unwrap_or(0);
        Ok(ConfigFile { settings, next_id })
    }

    /// The file's text for this config.
    pub fn text_of(config: &BoardConfig, next_id: CardId) -> Result<String> {
        let mut settings = config.tree().as_map().cloned().unwrap_or_default();
        spell_flags(&mut settings, Node::from);
        settings.insert("next_id".to_owned(), Node::number(next_id));
        yaml::emit(&Node::Map(settings))
    }

    /// Whether it is a board's, and not some other program's file of the same name.
    pub fn describes_a_board(&self) -> bool {
        self.settings.contains_key("board") && self.settings.contains_key("statuses")
    }

    /// Whether it is a copy of a board's settings. kanban-md's own files have no `foundation`.
    pub(super) fn was_materialized(&self) -> bool {
        self.settings.contains_key("foundation")
    }

    /// `config` with the file's settings put over it. A list that only spells the board's own or the default
    /// differently is no change, or the board would stop following the defaults.
    pub fn applied_to(&self, config: &BoardConfig) -> Result<BoardConfig> {
        let (mut settings, defaults) = (self.settings.clone(), BoardConfig::default());
        for key in ["statuses", "classes"] {
            let Some(list) = settings.get_mut(key) else { continue };
            let mut known = [config, &defaults].into_iter().filter_map(|config| config.get(key));
            *list = known.find(|known| plainly(known) == plainly(list)).cloned().unwrap_or(plainly(list));
        }
        config.overlaid(settings)
    }
}

/// A list of statuses or classes without what kanban-md adds whenever it saves one, and with a bare name for
/// each entry that has nothing else.
fn plainly(list: &Node) -> Node {
    let plain_entry = |entry: &Node| {
        let Some(mut fields) = entry.as_map().cloned() else { return entry.clone() };
        let is_expedite = entry.get("name").and_then(Node::as_str) == Some("expedite");
        fields.retain(|key, value| match key.as_str() {
            "show_duration" => false,
            "wip_limit" => !(is_expedite && value.as_str() == Some("1")),
            "bypass_column_wip" => is_on(value) != is_expedite,
            "require_claim" => is_on(value),
            _ => true,
        });
        match fields.get("name") {
            Some(name) if fields.len() == 1 => name.clone(),
            _ => Node::Map(fields),
        }
    };
    list.as_list()
        .map_or_else(|| list.clone(), |entries| Node::List(entries.iter().map(plain_entry).collect()))
}

/// kanban-md wants real booleans where a board stores 0 and 1.
fn spell_flags(settings: &mut Map, spell: fn(bool) -> Node) {
    let respell = |node: &mut Node, key: &str| {
        if let Node::Map(map) = node
            && let Some(flag) = map.get_mut(key)
        {
            *flag = spell(is_on(flag));
        }
    };
    for (section, key) in
        [("statuses", "require_claim"), ("classes", "bypass_column_wip"), ("foundation", "enabled")]
    {
        match settings.get_mut(section) {
            Some(Node::List(entries)) => entries.iter_mut().for_each(|entry| respell(entry, key)),
            Some(node) => respell(node, key),
            None => {}
        }
    }
}
