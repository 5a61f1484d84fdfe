//! The whole board as one YAML document, and back.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::legacy::Encoding;
use super::names::{BOARD, BOARD_ID, CONFIG, Kind, NEXT_ID};
use super::{Board, BoardConfig, Card};
use crate::base::clock;
use crate::base::files::{self, MEGABYTE};
use crate::base::yaml::{self, Map, Node};

/// Full ref names, each with its text as a reader sees it.
pub struct Backup(BTreeMap<String, String>);

impl Backup {
    /// The largest backup that is read, in bytes.
    pub const LIMIT: usize = 256 * MEGABYTE;

    pub fn parse(text: &str) -> Result<Backup> {
        let document = yaml::parse_within(text, Self::LIMIT)?;
        match document.get("version").and_then(Node::as_str) {
            Some("1") => {}
            Some(other) => bail!("its version is {other}, and only version 1 can be read"),
            None => bail!("it is not a backup: there is no `version: 1`"),
        }
        let refs = document.get("refs").and_then(Node::as_map).filter(|refs| !refs.is_empty());
        let refs = refs.context("it has no `refs`")?;
        let entry = |(name, text): (&String, &Node)| {
            let is_board_ref = name.starts_with(BOARD.prefix) && !name.contains(char::is_control);
            ensure!(
                is_board_ref && git2::Reference::is_valid_name(name),
                "{name:?} is not a ref under {}",
                BOARD.prefix
            );
            let parents = name.match_indices('/').map(|(slash, _)| &name[..slash]);
            if let Some(parent) = parents.into_iter().find(|parent| refs.contains_key(*parent)) {
                bail!("git cannot hold both {parent} and {name}");
            }
            let text = if text.is_null() {
                ""
            } else {
                text.as_str().with_context(|| format!("{name} is not text"))?
            };
            ensure!(text.len() <= MEGABYTE, "{name} is larger than the limit of 1 MB");
            Ok((name.clone(), text.strip_suffix('\n').unwrap_or(text).to_owned()))
        };
        refs.iter().map(entry).collect::<Result<_>>().map(Backup)
    }

    pub fn to_text(&self) -> Result<String> {
        let refs = self.0.iter().map(|(name, text)| (name.clone(), text.as_str().into())).collect();
        yaml::emit(&Node::Map(Map::from([
            ("version".into(), Node::number(1)),
            ("refs".into(), Node::Map(refs)),
        ])))
    }

    pub fn ref_count(&self) -> usize {
        self.0.len()
    }
}

impl Board {
    /// Every ref that holds text, and a sentence for each that does not.
    pub fn backup(&self) -> Result<(Backup, Vec<String>)> {
        let refs = Vec::from_iter(self.repo.list(BOARD.prefix)?);
        let (mut texts, mut omitted) = (BTreeMap::new(), Vec::new());
        for (name, text) in self.repo.map_texts(&refs, |name, text| (name.clone(), text))? {
            match text {
                Ok(text) => drop(texts.insert(name, text)),
                Err(error) => omitted.push(format!("{name} is not in the backup: {error:#}")),
            }
        }
        Ok((Backup(texts), omitted))
    }

    /// Saves the board in the git directory, for an owner who changes their mind. `None` if there is no board.
    pub fn leave_backup(&self) -> Result<Option<PathBuf>> {
        let (backup, omitted) = self.backup()?;
        omitted.iter().for_each(|omission| tracing::warn!("{omission}"));
        if backup.0.is_empty() {
            return Ok(None);
        }
        let path = self.new_backup_path("board")?.with_added_extension("yml");
        files::replace(&path, backup.to_text()?)?;
        Ok(Some(path))
    }

    /// Copies files of the work tree that are about to be replaced, and returns the directory of the copies.
    pub fn leave_copies(&self, paths: &[PathBuf]) -> Result<PathBuf> {
        let directory = self.new_backup_path("files")?;
        files::make_dir(&directory)?;
        for path in paths {
            let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            files::replace(&directory.join(path.file_name().unwrap_or_default()), bytes)?;
        }
        Ok(directory)
    }

    fn new_backup_path(&self, kind: &str) -> Result<PathBuf> {
        let directory = self.repo.private_dir().join("backups");
        files::make_dir(&directory)?;
        Ok(directory.join(format!("{kind}-{}", clock::now().format("%Y%m%dT%H%M%S%.3fZ"))))
    }

    /// Makes the board equal to the backup. Nothing is written unless all of it is sound, and nothing is
    /// deleted before everything is written. The next id never falls, since branches and links may still name the
    /// cards that came after the backup.
    pub fn restore(&self, backup: &Backup) -> Result<()> {
        let (current, _) = self.backup()?;
        ensure!(
            backup.0.contains_key(CONFIG) || !self.exists()?,
            "the backup has no {CONFIG}, so restoring it would delete the board"
        );
        let counter = |backup: &Backup| {
            let highest = backup.0.keys().filter_map(|name| Kind::of(name).card()).max().unwrap_or(0);
            let stored = backup.0.get(NEXT_ID).and_then(|text| text.trim().parse().ok());
            highest.saturating_add(1).max(stored.unwrap_or(0))
        };
        let next_id = counter(&current).max(counter(backup));
        let mut changes = Vec::new();
        let differing = backup.0.iter().filter(|(name, text)| current.0.get(*name) != Some(text));
        for (name, text) in differing.filter(|(name, _)| *name != NEXT_ID) {
            let kind = Kind::of(name);
            let checked = match kind {
                Kind::Card(_) if !text.is_empty() => Card::parse(text, Encoding::Single).map(drop),
                Kind::Config => BoardConfig::parse(text, Encoding::Single).map(drop),
                _ => Ok(()),
            };
            let ending = if kind == Kind::Log || text.is_empty() { "" } else { "\n" };
            let stored = checked.and_then(|()| self.repo.store(&[text, ending].concat()));
            changes.push((name, stored.with_context(|| format!("correct or remove {name} in the backup"))?));
        }
        let mut surplus = self.repo.list(BOARD.prefix)?;
        surplus.retain(|name, _| !backup.0.contains_key(name) && name != BOARD_ID && name != NEXT_ID);
        self.raise_counter(next_id)?;
        changes.into_iter().try_for_each(|(name, version)| self.overwrite(name, Some(version)))?;
        self.delete_all(&surplus)
    }
}
