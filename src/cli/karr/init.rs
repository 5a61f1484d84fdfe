//! `karr init`

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::json;

use super::context::Context;
use super::{files, skill, values};
use crate::base::text::one_line;
use crate::base::yaml::Node;
use crate::board::BoardConfig;
use crate::board::kanban_md::CONFIG_FILE;
use crate::git::Repo;

/// Create a board in this repository
///
/// It stays in this clone until the next write or `karr sync` publishes it.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr init --name Shop")]
pub struct Args {
    /// The board's name
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// The columns in order, backlog among them. None will require a claim
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::item)]
    statuses: Vec<String>,
    /// Create a board even though the remote has one
    #[arg(long)]
    new_board: bool,
    /// Also install the agent skills under .claude/skills
    #[arg(long)]
    claude_skill: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let (board, repo) = (&context.board, context.board.repo());
    if board.exists()? {
        bail!("a board already exists in {}. To see it, run:\nkarr board", repo.root().display());
    }
    match (!args.new_board).then(|| board.remote_has_board()) {
        Some(Ok(true)) => bail!(
            "origin already has a board. `karr init --new-board` would start a separate one. To fetch that board, run:\n\
             karr sync"
        ),
        Some(Err(error)) => tracing::warn!("{error:#}; whether it has a board already is unknown"),
        Some(Ok(false)) | None => {}
    }
    let mut config = BoardConfig::default();
    if let Some(name) = &args.name {
        config = config.with("board.name", Some(name.as_str().into()))?;
    }
    if !args.statuses.is_empty() {
        let statuses = args.statuses.iter().map(|status| status.as_str().into()).collect();
        config = config.with("statuses", Some(Node::List(statuses)))?;
    }
    board.init(&config)?;
    let ignored =
        ignore_file_view(repo, &config).inspect_err(|error| tracing::warn!("{error:#}")).unwrap_or_default();
    let mut text = format!("Initialized karr board {} in refs/karr/", one_line(&config.name));
    if !ignored.is_empty() {
        text += &format!("\nAdded {} to .gitignore", ignored.join(" and "));
    }
    if args.claude_skill {
        text +=
            &format!("\nInstalled the agent skills in {}", skill::install_for_claude(repo.root())?.display());
    }
    context.print(json!({"board": {"name": config.name}, "gitignore": ignored}), &text);
    Ok(())
}

/// Keeps what `karr materialize` writes out of commits, unless the project has files of its own there.
fn ignore_file_view(repo: &Repo, config: &BoardConfig) -> Result<Vec<String>> {
    if repo.raw().is_bare()
        || repo.tracks(Path::new(&config.tasks_dir))?
        || repo.tracks(Path::new(CONFIG_FILE))?
    {
        return Ok(Vec::new());
    }
    let path = repo.root().join(".gitignore");
    let mut text = files::read_verbatim(&path)?;
    let mut entries = vec![format!("{}/", config.tasks_dir), CONFIG_FILE.to_owned()];
    let bare = |line: &str| line.trim_matches(['\u{feff}', ' ', '/']).to_owned();
    entries.retain(|entry| !text.lines().any(|line| bare(line) == bare(entry)));
    if !entries.is_empty() {
        files::append_lines(&mut text, &entries.join("\n"));
        files::save(&path, &text)?;
    }
    Ok(entries)
}
