//! `karr needs`

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};

use super::context::Context;
use super::render::blocked_label;
use super::values::Ids;
use crate::base::text::one_line;
use crate::board::Waiting;
use crate::board::links::{Directory, ESCALATED_FROM, Finding, Link, LinkState};
use crate::cli::Invocation;
use crate::cli::asking::Needs;
use crate::cli::environment;
use crate::config::board_name;

/// Report what cards wait for on other boards
///
/// A board's name is that of its directory, looked up in karr-foundation's `dirs` and `scan`.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr needs\n  karr needs --resolve --board billing=../billing")]
pub struct Args {
    /// Only these cards, separated by commas
    ids: Option<Ids>,
    /// Remove the links that are settled, and unblock a card that loses its last one
    #[arg(long)]
    resolve: bool,
    /// Where a board is; may be repeated
    #[arg(long = "board", value_name = "NAME=PATH", value_parser = named_path)]
    boards: Vec<(String, PathBuf)>,
    /// The karr-foundation config to look names up in
    #[arg(long, value_name = "FILE")]
    fleet_config: Option<PathBuf>,
}

impl Args {
    pub fn needs(&self) -> Needs {
        if self.fleet_config.is_some() { Needs::Owner } else { Needs::ToWriteCards }
    }
}

fn named_path(text: &str) -> Result<(String, PathBuf)> {
    let pair = text.split_once('=').filter(|(name, path)| !name.is_empty() && !path.is_empty());
    pair.map(|(name, path)| (name.to_owned(), path.into())).context("write it as NAME=PATH")
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let directory = directory(args)?;
    let ids = args.ids.as_ref().map(|ids| ids.0.as_slice());
    let own_name = board_name(context.board.repo().root());
    let present = |cards: &[Waiting]| {
        let json = cards.iter().map(|waiting| json(waiting, &own_name, args.resolve)).collect();
        let text: Vec<String> = cards.iter().map(|waiting| text(waiting, &own_name)).collect();
        (json, if text.is_empty() { "No card waits for another board.".to_owned() } else { text.join("\n") })
    };
    if !args.resolve {
        let (json, text) = present(&Waiting::survey(&context.read()?, ids, &directory)?);
        context.print(json, &text);
        return Ok(());
    }
    let written = context.write(|| {
        let cards = Waiting::survey(&context.snapshot()?, ids, &directory)?;
        cards
            .into_iter()
            .map(|waiting| waiting.resolve(&context.board, &environment::actor(None)))
            .collect::<Result<Vec<_>>>()
    })?;
    let (json, text) = present(&written.value);
    context.conclude(written, json, &text)
}

fn directory(args: &Args) -> Result<Directory> {
    if !args.boards.is_empty() {
        environment::refuse_if_confined("karr needs --board")?;
    }
    let invocation = Invocation { config: args.fleet_config.clone(), ..Invocation::default() };
    let config = invocation.load_config()?;
    ensure!(config.found || args.fleet_config.is_none(), "there is no config at {}", config.path.display());
    Ok(Directory {
        named: args.boards.iter().map(|(name, path)| (name.clone(), environment::path(path))).collect(),
        ..Directory::of(&config)
    })
}

fn json(waiting: &Waiting, own_name: &str, resolving: bool) -> Value {
    let need = |(link, finding): &(Link, Finding)| {
        let mut json = json!({
            "ref": link.to_string(), "board": link.board, "task": link.card, "state": finding.state.name(),
            "detail": finding.detail, "verified": u8::from(waiting.is_verified(finding, own_name)),
        });
        if let Some(far) = &finding.card {
            json["status"] = far.status.as_str().into();
            json["title"] = far.title.as_str().into();
            json["back_refs"] = far.links(ESCALATED_FROM).iter().map(Link::to_string).collect();
        }
        json
    };
    let needs: Value = waiting.needs.iter().map(need).collect();
    let mut json = json!({"id": waiting.card.id, "title": waiting.card.title, "blocked": u8::from(waiting.card.blocked), "needs": needs});
    if resolving {
        json["resolved"] = waiting.settled().map(Link::to_string).collect();
        json["unblocked"] = u8::from(waiting.unblocked().is_some()).into();
        if let Some(before) = waiting.unblocked() {
            json["was_blocked_because"] = before.block_reason.clone().into();
        }
    }
    json
}

fn text(waiting: &Waiting, own_name: &str) -> String {
    let mut lines = vec![format!(
        "#{} {}{}",
        waiting.card.id,
        waiting.card.title,
        if waiting.card.blocked { " [blocked]" } else { "" }
    )];
    for (link, finding) in &waiting.needs {
        let one_way = finding.card.is_some() && !waiting.is_verified(finding, own_name);
        let caveat = if one_way { "; that card does not name this one" } else { "" };
        let removed = if waiting.before.is_some() && finding.state == LinkState::Settled {
            ", link removed"
        } else {
            ""
        };
        lines.push(format!("  needs {link}: {} ({}{caveat}){removed}", finding.state.name(), finding.detail));
    }
    lines.extend(
        waiting.unblocked().map(|before| format!("  unblocked; it was {}", blocked_label(before, ": "))),
    );
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
}
