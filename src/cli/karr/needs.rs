//! `karr needs`

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};

use super::context::{Context, not_found};
use super::values::Ids;
use crate::base::text::one_line;
use crate::board::links::{Directory, ESCALATED_FROM, Finding, Link, LinkState, NEEDS};
use crate::board::{Action, Card, Snapshot};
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

/// One card, with what is at the far end of each of its links.
struct Waiting {
    card: Card,
    needs: Vec<(Link, Finding)>,
    /// The card before a resolution changed it.
    before: Option<Card>,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let directory = directory(args)?;
    let own_name = board_name(context.board.repo().root());
    let present = |cards: &[Waiting]| {
        let json = cards.iter().map(|waiting| waiting.json(&own_name, args.resolve)).collect();
        let text: Vec<String> = cards.iter().map(|waiting| waiting.text(&own_name)).collect();
        (json, if text.is_empty() { "No card waits for another board.".to_owned() } else { text.join("\n") })
    };
    if !args.resolve {
        let (json, text) = present(&survey(args, &context.read()?, &directory)?);
        context.print(json, &text);
        return Ok(());
    }
    let written = context.write(|| {
        let cards = survey(args, &context.snapshot()?, &directory)?;
        cards.into_iter().map(|waiting| waiting.resolve(context)).collect::<Result<Vec<_>>>()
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

fn survey(args: &Args, board: &Snapshot, directory: &Directory) -> Result<Vec<Waiting>> {
    let cards: Vec<&Card> = match &args.ids {
        Some(Ids(ids)) => {
            ids.iter().map(|id| board.cards.get(id).ok_or_else(|| not_found(*id))).collect::<Result<_>>()?
        }
        None => board.cards.values().filter(|card| !card.links(NEEDS).is_empty()).collect(),
    };
    let follow = |link: Link| {
        let finding = directory.follow(&link);
        (link, finding)
    };
    let waiting = |card: &Card| Waiting {
        card: card.clone(),
        needs: card.links(NEEDS).into_iter().map(follow).collect(),
        before: None,
    };
    Ok(cards.into_iter().map(waiting).collect())
}

impl Waiting {
    fn settled(&self) -> impl Iterator<Item = &Link> {
        self.needs.iter().filter(|(_, finding)| finding.state == LinkState::Settled).map(|(link, _)| link)
    }

    fn resolve(self, context: &Context) -> Result<Waiting> {
        let is_settled = |tag: &String| {
            Link::in_tag(tag, NEEDS).is_some_and(|link| self.settled().any(|settled| *settled == link))
        };
        let resolved =
            context.board.amend(self.card.id, &environment::actor(None), Action::Needs, |card, _| {
                let removed = card.tags.extract_if(.., |tag| is_settled(tag)).count();
                if card.links(NEEDS).is_empty() {
                    card.unblock();
                }
                Ok(removed > 0)
            })?;
        Ok(match resolved {
            Some(card) => Waiting { card, needs: self.needs, before: Some(self.card) },
            None => self,
        })
    }

    /// The card as it was blocked, if the resolution unblocked it.
    fn unblocked(&self) -> Option<&Card> {
        self.before.as_ref().filter(|before| before.blocked && !self.card.blocked)
    }

    /// Whether the far card names this one in return.
    fn is_verified(&self, finding: &Finding, own_name: &str) -> bool {
        let this = Link { board: own_name.to_owned(), card: self.card.id };
        finding.card.as_ref().is_some_and(|far| far.links(ESCALATED_FROM).contains(&this))
    }

    fn json(&self, own_name: &str, resolving: bool) -> Value {
        let need = |(link, finding): &(Link, Finding)| {
            let mut json = json!({
                "ref": link.to_string(), "board": link.board, "task": link.card, "state": finding.state.name(),
                "detail": finding.detail, "verified": u8::from(self.is_verified(finding, own_name)),
            });
            if let Some(far) = &finding.card {
                json["status"] = far.status.as_str().into();
                json["title"] = far.title.as_str().into();
                json["back_refs"] = far.links(ESCALATED_FROM).iter().map(Link::to_string).collect();
            }
            json
        };
        let needs: Value = self.needs.iter().map(need).collect();
        let mut json = json!({"id": self.card.id, "title": self.card.title, "blocked": u8::from(self.card.blocked), "needs": needs});
        if resolving {
            json["resolved"] = self.settled().map(Link::to_string).collect();
            json["unblocked"] = u8::from(self.unblocked().is_some()).into();
            if let Some(before) = self.unblocked() {
                json["was_blocked_because"] = before.block_reason.clone().into();
            }
        }
        json
    }

    fn text(&self, own_name: &str) -> String {
        let mut lines = vec![format!(
            "#{} {}{}",
            self.card.id,
            self.card.title,
            if self.card.blocked { " [blocked]" } else { "" }
        )];
        for (link, finding) in &self.needs {
            let one_way = finding.card.is_some() && !self.is_verified(finding, own_name);
            let caveat = if one_way { "; that card does not name this one" } else { "" };
            let removed = if self.before.is_some() && finding.state == LinkState::Settled {
                ", link removed"
            } else {
                ""
            };
            lines.push(format!(
                "  needs {link}: {} ({}{caveat}){removed}",
                finding.state.name(),
                finding.detail
            ));
        }
        lines.extend(
            self.unblocked()
                .map(|before| format!("  unblocked; it was {}", super::render::blocked_label(before, ": "))),
        );
        lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
    }
}
