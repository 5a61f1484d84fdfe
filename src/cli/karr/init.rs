//! `karr init`

use anyhow::{Result, bail};
use serde_json::json;

use super::context::Context;
use super::{remote, skill, values};
use crate::base::text::one_line;
use crate::base::yaml::Node;
use crate::board::BoardConfig;

/// Create a board in this repository
///
/// The next write or `karr sync` publishes it on origin, unless `karr remote` says otherwise.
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
    let whereabouts = remote::whereabouts(repo)?;
    match (!args.new_board).then(|| board.remote_has_board()) {
        Some(Ok(true)) => bail!(
            "the remote already has a board. `karr init --new-board` would start a separate one. To fetch that board, run:\n\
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
    let mut text = format!("Initialized karr board {} in refs/karr/\n{whereabouts}", one_line(&config.name));
    if args.claude_skill {
        text +=
            &format!("\nInstalled the agent skills in {}", skill::install_for_claude(repo.root())?.display());
    }
    let remote = repo.remote()?.map(|remote| remote.name().to_owned());
    // App::karr lists under `gitignore` the lines that it adds there.
    context.print(json!({"board": {"name": config.name}, "gitignore": [], "remote": remote}), &text);
    Ok(())
}
