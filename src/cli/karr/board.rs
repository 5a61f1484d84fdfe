//! `karr board`

use anyhow::Result;
use serde_json::{Value, json};

use super::context::Context;
use super::flags::Flags;
use super::render::{Tone, align, blocked_label, fit, title_case};
use crate::base::clock::{self, Time};
use crate::base::text::one_line;
use crate::board::query::GroupBy;
use crate::board::{Card, Summary};
use crate::cli::console::outln;
use crate::operate::wording::counted;

/// Show the board, column by column
#[derive(clap::Args, Default)]
#[command(after_help = "Example:\n  karr board --done\n  karr board --group-by assignee --tags")]
pub struct Args {
    /// Also show the finished cards
    #[arg(long)]
    done: bool,
    /// Show each card's tags
    #[arg(long)]
    tags: bool,
    /// Divide the cards by this field instead of their status
    #[arg(long, value_name = "FIELD")]
    group_by: Option<GroupBy>,
}

/// `done` is the same flag, given before the command.
pub fn run(args: &Args, done: bool, context: &Context) -> Result<()> {
    let board = context.read()?;
    let view = View {
        board: Summary::of(&board),
        args,
        shows_done: done || args.done,
        flags: context.flags,
        now: clock::now(),
    };
    match context.flags {
        Flags { json: true, .. } => outln!("{}", view.json()),
        Flags { compact: true, .. } => outln!("{}", view.compact()),
        _ => outln!("{}", view.text()),
    }
    Ok(())
}

struct View<'a> {
    board: Summary<'a>,
    args: &'a Args,
    shows_done: bool,
    flags: Flags,
    now: Time,
}

impl View<'_> {
    fn hides(&self, status: &str) -> bool {
        !self.shows_done && status == self.board.config.final_status()
    }

    fn json(&self) -> Value {
        let column = |(status, cards): (&str, Vec<&Card>)| {
            let shown = if self.hides(status) { &[] } else { &cards[..] }.iter();
            let tasks: Value =
                shown.map(|&card| Card { body: String::new(), ..card.clone() }.to_json()).collect();
            json!({"count": cards.len(), "status": status, "tasks": tasks})
        };
        json!({"columns": self.board.columns().into_iter().map(column).collect::<Value>(), "name": self.board.config.name, "total": self.board.cards.len()})
    }

    fn compact(&self) -> String {
        let line = |(status, cards): (&str, Vec<&Card>)| {
            let ids = cards.iter().map(|card| card.id.to_string()).collect::<Vec<_>>().join(",");
            format!("{}({}): {}", one_line(status), cards.len(), if ids.is_empty() { "-" } else { &ids })
        };
        self.board.columns().into_iter().map(line).collect::<Vec<_>>().join("\n")
    }

    fn text(&self) -> String {
        let shown: Vec<&Card> =
            self.board.cards.iter().copied().filter(|card| !self.hides(&card.status)).collect();
        let sections: Vec<(String, Vec<&Card>)> = match self.args.group_by {
            None | Some(GroupBy::Status) => {
                let columns = self.board.columns().into_iter().filter(|(status, _)| !self.hides(status));
                columns.map(|(status, cards)| (title_case(status), cards)).collect()
            }
            Some(field) => field
                .groups(self.board.config, &shown)
                .into_iter()
                .map(|(name, cards)| (name.to_owned(), cards))
                .collect(),
        };
        // One set of widths for the whole board. A pipe gets no padding, so that a line can be matched.
        let rows: Vec<Vec<String>> =
            sections.iter().flat_map(|(_, cards)| cards).map(|card| self.cells(card)).collect();
        let separator = format!(" {} ", Tone::Faint.paint("|", self.flags));
        let rows = if self.flags.on_terminal {
            align(&rows, &separator)
        } else {
            rows.iter().map(|row| row.join(&separator)).collect()
        };
        let mut rows = rows.into_iter();
        let mut lines = vec![Tone::Heading.paint(&format!("# {}", self.board.config.name), self.flags)];
        for (heading, cards) in &sections {
            lines.push(format!("\n{}", Tone::Heading.paint(&format!("## {heading}"), self.flags)));
            lines.extend(rows.by_ref().take(cards.len()));
            lines.extend(cards.is_empty().then(|| Tone::Faint.paint("(empty)", self.flags)));
        }
        format!("{}\n\n{}", lines.join("\n"), self.footer(self.board.cards.len() - shown.len()))
    }

    /// The id, the title, and whatever else is worth a look.
    fn cells(&self, card: &Card) -> Vec<String> {
        let (config, is_open) = (self.board.config, !self.board.config.is_terminal(&card.status));
        let due_tone = if card.is_overdue(config, self.now) { Tone::Trouble } else { Tone::Plain };
        let grouped_otherwise = !matches!(self.args.group_by, None | Some(GroupBy::Status));
        let claim_tone = if card.live_claim(config, self.now).is_some() { Tone::Active } else { Tone::Faint };
        let notes = [
            grouped_otherwise
                .then(|| (Tone::of_status(config, &card.status), format!("status:{}", card.status))),
            (card.priority != config.default_priority)
                .then(|| (Tone::of_priority(config, &card.priority), format!("priority:{}", card.priority))),
            if is_open {
                card.claimed_by.as_ref().map(|name| (claim_tone, format!("@{name}")))
            } else {
                None
            },
            (card.blocked && is_open).then(|| (Tone::Trouble, blocked_label(card, ":"))),
            card.due.as_ref().map(|due| (due_tone, format!("due:{due}"))),
            (self.args.tags && !card.tags.is_empty())
                .then(|| (Tone::Faint, format!("#{}", card.tags.join(" #")))),
        ];
        let notes: Vec<String> =
            notes.into_iter().flatten().map(|(tone, text)| tone.paint(&text, self.flags)).collect();
        let mut cells = vec![
            format!("- {}", card.id),
            fit(&card.title, if notes.is_empty() { 10 } else { 40 }, self.flags),
        ];
        cells.extend(
            (!notes.is_empty()).then(|| notes.join(&format!(" {} ", Tone::Faint.paint("|", self.flags)))),
        );
        cells
    }

    fn footer(&self, hidden: usize) -> String {
        let mut footer = counted(self.board.cards.len(), "task");
        if hidden > 0 {
            footer += &format!(" ({hidden} {} hidden)", self.board.config.final_status());
        }
        for (count, what) in
            [(self.board.claimed().count(), "claimed"), (self.board.blocked().count(), "blocked")]
        {
            if count > 0 {
                footer += &format!("  {count} {what}");
            }
        }
        Tone::Faint.paint(&footer, self.flags)
    }
}
