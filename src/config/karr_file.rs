//! A board's `.karr`. Its keys overrule the config's, which have overruled the built-in values.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::Config;
use super::board::{BoardSettings, Land, Mode, SharedKeys, Workspace};
use super::budget::{Budget, BudgetKeys};
use super::document::{Document, in_file};
use super::forge::{ForgeSettings, ForgeValue};
use super::value::{self, Names, Text, set};
use crate::base::files::{self, MEGABYTE};

/// A board's `.karr` as found. Trust and settings are both taken from this one reading of it.
pub struct KarrFile {
    pub path: PathBuf,
    /// `None` if the board has no such file.
    pub text: Option<String>,
}

impl KarrFile {
    pub fn read(board: &Path) -> Result<KarrFile> {
        let path = board.join(".karr");
        Ok(KarrFile { text: files::read(&path, MEGABYTE)?, path })
    }

    /// The board's settings, and warnings about the file.
    pub fn settings(&self, config: &Config) -> Result<(BoardSettings, Vec<String>)> {
        let (settings, warnings) = Document::parse(self.text.as_deref().unwrap_or_default())
            .and_then(|document| resolve(&document, &self.path, config))
            .with_context(|| self.path.display().to_string())?;
        Ok((settings, in_file(&self.path, warnings)))
    }
}

/// The keys that only `.karr` has.
#[derive(Default, Deserialize)]
struct KarrKeys {
    command: Option<Text>,
    agent: Option<Names>,
    prompt: Option<Text>,
    budget: Option<BudgetKeys>,
    forge: Option<ForgeValue>,
    #[serde(default, deserialize_with = "value::blank_is_off")]
    drain: Option<bool>,
}

pub(super) fn resolve(karr: &Document, file: &Path, config: &Config) -> Result<(BoardSettings, Vec<String>)> {
    let (own, shared): (KarrKeys, SharedKeys) = (karr.read()?, karr.read()?);
    let (mut settings, mut warnings) = (config.board_defaults.clone(), Vec::new());
    set(&mut settings.command, own.command);
    set(&mut settings.agents, own.agent);
    set(&mut settings.prompt, own.prompt);
    settings.budget = own.budget.map(Budget::from);
    set(&mut settings.mode, own.drain.map(|drain| if drain { Mode::Drain } else { Mode::Single }));
    let worktree_warnings = shared.warnings_without_worktree();
    settings.apply_shared(shared, (file, &config.surroundings), &mut warnings);
    match settings.workspace {
        Workspace::Checkout => warnings.extend(worktree_warnings),
        Workspace::Worktree if settings.mode == Mode::Ticket => {}
        Workspace::Worktree => bail!(
            "workspace: a worktree is made for one card; add `mode: ticket`, or write `workspace: checkout`"
        ),
    }
    if settings.workspace == Workspace::Worktree && settings.land == Land::Auto && settings.verify.is_none() {
        warnings.push(
            "land: `auto` lands only what has been checked, so cards wait for you; add `verify`".to_owned(),
        );
    }
    if let Some(ForgeValue(Some(forge))) = own.forge {
        settings.apply_forge(forge, &mut warnings);
    }
    warnings.extend(karr.unknown_keys());
    Ok((settings, warnings))
}

impl BoardSettings {
    fn apply_forge(&mut self, forge: ForgeSettings, warnings: &mut Vec<String>) {
        if self.workspace != Workspace::Worktree {
            return warnings.push(
                "forge: a pull request needs a card's own commit; add `workspace: worktree`".to_owned(),
            );
        }
        let tokens = forge.token_variables();
        for name in self.sandbox.env.extract_if(.., |name| tokens.contains(name)) {
            warnings.push(format!(
                "sandbox.env: no run gets {name}, which may be the forge's token; give runs a token of their own, under \
                 another name"
            ));
        }
        self.forge = Some(forge);
    }
}
