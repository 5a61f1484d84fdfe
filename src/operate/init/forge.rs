//! What `init --forge` adds to a `.karr`.

use anyhow::{Result, ensure};

use crate::config::{Config, ForgeKind, ForgeSettings, KarrFile, Workspace};
use crate::forge::Access;
use crate::git::Repo;

/// What a `.karr` without a forge says in its place.
const NO_FORGE: &str = "# forge: github";

/// The text to write to `.karr`, if it changes, and what to say about it. `karr` is that file as `init` leaves it
/// otherwise.
pub fn add(
    karr: &KarrFile,
    kind: ForgeKind,
    repo: &Repo,
    config: &Config,
) -> Result<(Option<String>, String)> {
    let (settings, _) = karr.settings(config)?;
    let (old, line) = (karr.text.as_deref().unwrap_or_default(), format!("forge: {}", kind.name()));
    ensure!(
        settings.workspace == Workspace::Worktree,
        "a forge needs worktrees; make a first commit if there is none, and have `mode: ticket` and `workspace: worktree` \
         in .karr"
    );
    let is_set = settings.forge.is_some() || old.lines().any(|line| line.starts_with("forge:"));
    ensure!(
        !is_set || settings.forge.as_ref().is_some_and(|forge| forge.kind == kind),
        ".karr says something else under `forge`; write `{line}` there"
    );
    let forge = settings.forge.unwrap_or_else(|| ForgeSettings::of(kind));
    let news =
        format!("issues with the label `{}` in {} become cards", forge.label, Access::page(repo, &forge)?);
    if is_set {
        return Ok((None, format!("kept: {news}")));
    }
    let text = if old.lines().any(|line| line == NO_FORGE) {
        old.replacen(NO_FORGE, &line, 1)
    } else {
        format!("{}\n{line}\n", old.strip_suffix('\n').unwrap_or(old))
    };
    let added = KarrFile { path: karr.path.clone(), text: Some(text) };
    let has_it = added.settings(config).is_ok_and(|(settings, _)| settings.forge.is_some());
    ensure!(has_it, ".karr is written in a way that cannot be added to; put `{line}` there yourself");
    Ok((added.text, news))
}
