//! `karr context`

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::context::Context;
use super::render::blocked_label;
use super::{log, values};
use crate::base::clock::{self, DAY};
use crate::base::text::one_line;
use crate::board::activity::{Entry, Whose};
use crate::board::{Card, Summary};
use crate::cli::console::outln;
use crate::cli::{environment, user_files};

const BEGIN: &str = "<!-- BEGIN kanban-md context -->";
const END: &str = "<!-- END kanban-md context -->";

/// Print a Markdown briefing on the board, for an agent's instructions
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  karr context --sections blocked,overdue\n  karr context --write-to AGENTS.md"
)]
pub struct Args {
    /// Only these sections
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    sections: Vec<Section>,
    /// How many days back a card counts as recently completed
    #[arg(long, value_name = "N", default_value_t = 7)]
    days: u32,
    /// How many of other people's changes to show
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = values::at_least_one)]
    activity_limit: usize,
    /// Put the briefing into this file, in place of the last one
    #[arg(long, value_name = "FILE")]
    write_to: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Section {
    InProgress,
    Blocked,
    Overdue,
    RecentlyCompleted,
    Activity,
}

impl Section {
    /// Its name in JSON, and its heading.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Section::InProgress => ("in-progress", "In Progress"),
            Section::Blocked => ("blocked", "Blocked"),
            Section::Overdue => ("overdue", "Overdue"),
            Section::RecentlyCompleted => ("recently-completed", "Recently Completed"),
            Section::Activity => ("activity", "Recent Activity"),
        }
    }
}

struct Item {
    json: Value,
    line: String,
}

impl Item {
    fn of_card(card: &Card, note: Option<String>) -> Item {
        let mut json =
            json!({"id": card.id, "title": card.title, "status": card.status, "priority": card.priority});
        for (key, value) in [("assignee", &card.assignee), ("note", &note)] {
            value.iter().for_each(|value| json[key] = value.as_str().into());
        }
        let assignee = card.assignee.as_ref().map(|name| format!(", @{name}")).unwrap_or_default();
        let note = note.map(|note| format!(" — {note}")).unwrap_or_default();
        Item {
            json,
            line: format!("**#{}** {} ({}{assignee}){note}", card.id, one_line(&card.title), card.priority),
        }
    }

    fn of_entry(entry: &Entry) -> Item {
        Item { json: json!(entry), line: log::cells(entry, "#").join(" ") }
    }
}

/// `note` says what, if anything, puts a card into the section.
fn items<'a>(cards: impl IntoIterator<Item = &'a Card>, note: fn(&Card) -> Option<String>) -> Vec<Item> {
    cards.into_iter().map(|card| Item::of_card(card, note(card))).collect()
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let (snapshot, now) = (context.read()?, clock::now());
    let board = Summary::of(&snapshot);
    let mut sections = Vec::new();
    for section in Section::value_variants()
        .iter()
        .filter(|section| args.sections.is_empty() || args.sections.contains(section))
    {
        let items = match section {
            Section::InProgress => items(board.in_progress(), |_| None),
            Section::Blocked => items(board.blocked(), |card| Some(blocked_label(card, ": "))),
            Section::Overdue => items(board.overdue(now), |card| Some(format!("due {}", card.due.as_ref()?))),
            Section::RecentlyCompleted => items(board.completed_within(DAY * args.days, now), |card| {
                Some(format!("completed {}", card.completed.as_ref()?))
            }),
            Section::Activity => {
                let entries = context.board.activity(Whose::Others(&environment::actor(None).role))?;
                entries.iter().rev().take(args.activity_limit).map(Item::of_entry).collect()
            }
        };
        sections.extend((!items.is_empty()).then(|| (section.names(), items)));
    }
    let name = &board.config.name;
    let [total, active, blocked, overdue] =
        [board.cards.len(), board.active().count(), board.blocked().count(), board.overdue(now).count()];
    let summary = format!("**{total} tasks** | {active} active | {blocked} blocked | {overdue} overdue");
    let mut markdown = format!("{BEGIN}\n## Board: {}\n\n{summary}\n", inert(name));
    for ((_, heading), items) in &sections {
        markdown += &format!("\n### {heading}\n\n");
        markdown.extend(items.iter().map(|item| format!("- {}\n", inert(&item.line))));
    }
    markdown += END;
    if let Some(path) = &args.write_to {
        write_block(path, &markdown)?;
    }
    if context.flags.json {
        let sections = sections.into_iter().map(|((name, _), items)| json!({"name": name, "items": items.into_iter().map(|item| item.json).collect::<Value>()}));
        let summary = json!({"active": active, "blocked": blocked, "overdue": overdue, "total_tasks": total});
        outln!(
            "{}",
            json!({"board_name": name, "sections": sections.collect::<Value>(), "summary": summary})
        );
    } else if context.flags.compact {
        outln!(
            "board_name={}\ntotal_tasks={total}\nactive={active}\nblocked={blocked}\noverdue={overdue}",
            one_line(name)
        );
    } else {
        outln!(
            "{}",
            args.write_to.as_ref().map_or(markdown, |path| format!("Context written to {}", path.display()))
        );
    }
    Ok(())
}

/// Text that can neither start a line of its own nor end the block.
fn inert(text: &str) -> String {
    one_line(text).replace("<!--", "&lt;!--")
}

fn write_block(path: &Path, block: &str) -> Result<()> {
    let mut text = user_files::read_verbatim(path)?;
    // The last opening before a closing: a stray one further up must not take the text in between with it.
    let found = text.match_indices(END).find_map(|(end, _)| Some(text[..end].rfind(BEGIN)?..end + END.len()));
    match found {
        Some(range) => text.replace_range(range, &user_files::in_style_of(&text, block)),
        None if text.is_empty() => user_files::append_lines(&mut text, block),
        None => user_files::append_lines(&mut text, &format!("\n{block}")),
    }
    user_files::save_as_named(path, &text)
}
