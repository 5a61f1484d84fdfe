//! The board as the files of kanban-md: `config.yml`, and one Markdown file for each card.

use anyhow::{Context, Result, ensure};

use super::config::is_on;
use super::legacy::Encoding;
use super::names::{CONFIG, Kind, NEXT_ID, TASKS, card_ref};
use super::{Board, BoardConfig, Card, CardId, Snapshot, slug};
use crate::base::text;
use crate::base::yaml::{self, Map, Node};

pub const CONFIG_FILE: &str = "config.yml";

/// What an import takes from `config.yml`. Its `version` is kanban-md's own.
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

/// `009-export-add-csv.md`
pub fn file_name(card: &Card) -> String {
    let slug = slug(&card.title);
    let slug = text::head(&slug, 50).trim_end_matches('-');
    format!("{:03}-{}.md", card.id, if slug.is_empty() { "task" } else { slug })
}

/// A card's file, as any editor on any system saves it.
pub fn parse_card(file: &str) -> Result<Card> {
    // With plain line ends around it, a carriage return in the body is the author's own.
    let is_crlf = file.split_once("\n---").is_some_and(|(frontmatter, _)| frontmatter.contains('\r'));
    let file = if is_crlf { &file.replace("\r\n", "\n") } else { file };
    let (first_line, rest) = file.trim_start().split_once('\n').unwrap_or((file, ""));
    Card::parse(&format!("{}\n{rest}", first_line.trim_end()), Encoding::Single)
}

/// The settings of a `config.yml`.
#[derive(Default)]
pub struct ConfigFile {
    settings: Map,
    next_id: CardId,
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

    /// Whether it is a board's, and not some other program's file of the same name.
    pub fn describes_a_board(&self) -> bool {
        self.settings.contains_key("board") && self.settings.contains_key("statuses")
    }

    /// `config` with the file's settings put over it.
    pub fn applied_to(&self, config: &BoardConfig) -> Result<BoardConfig> {
        let applied = config.overlaid(self.settings.clone())?;
        if applied != *config {
            applied.validate()?;
        }
        Ok(applied)
    }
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

impl Board {
    /// The id that the next card would get.
    pub fn next_id(&self, board: &Snapshot) -> Result<CardId> {
        let highest = board.versions.keys().next_back().copied().unwrap_or(0);
        Ok(self.number_at(self.repo.target(NEXT_ID)?).max(highest.saturating_add(1)))
    }

    /// The text of `config.yml`.
    pub fn config_file(&self, board: &Snapshot) -> Result<String> {
        let mut settings = board.config.tree().as_map().cloned().unwrap_or_default();
        spell_flags(&mut settings, Node::from);
        settings.insert("next_id".to_owned(), Node::number(self.next_id(board)?));
        yaml::emit(&Node::Map(settings))
    }

    /// Makes these the board's only cards, and creates the board if there is none. Returns the ids that it deleted.
    pub fn import(&self, cards: &[Card], file: &ConfigFile) -> Result<Vec<CardId>> {
        let config = file.applied_to(&self.config()?).context(CONFIG_FILE)?;
        let (mut surplus, encoding) = (self.repo.list(TASKS)?, self.encoding()?);
        surplus.retain(|name, _| Kind::of(name).card().is_some());
        // Everything is stored before any ref moves, so a card that is refused changes nothing.
        let mut changes = Vec::new();
        for card in cards {
            let stored = surplus
                .remove(&card_ref(card.id))
                .and_then(|version| self.card_at(card.id, version, encoding).ok()?);
            if stored.as_ref() != Some(card) {
                changes.push((
                    card_ref(card.id),
                    self.store_card(card).with_context(|| format!("card {}", card.id))?,
                ));
            }
        }
        if self.repo.target(CONFIG)?.is_none() {
            self.init(&config)?;
        }
        self.configure(|current| file.applied_to(current))?;
        self.create_board_id()?;
        let ids =
            cards.iter().map(|card| card.id).chain(surplus.keys().filter_map(|name| Kind::of(name).card()));
        self.raise_counter(ids.max().unwrap_or(0).saturating_add(1).max(file.next_id))?;
        changes.iter().try_for_each(|(name, version)| self.overwrite(name, Some(*version)))?;
        self.delete_all(&surplus)?;
        let mut deleted: Vec<CardId> = surplus.keys().filter_map(|name| Kind::of(name).card()).collect();
        deleted.sort_unstable();
        Ok(deleted)
    }
}
