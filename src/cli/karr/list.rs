//! `karr list`

use anyhow::Result;
use rayon::prelude::*;

use super::context::Context;
use super::render::{align, compact_line};
use super::values;
use crate::base::clock;
use crate::base::text::one_line;
use crate::board::query::{Filter, GroupBy, Holder, Selection, Sort};
use crate::board::{BoardConfig, Card};
use crate::cli::console::{self, outln};
use crate::cli::environment::variable;

/// List cards: without a filter, the open ones
///
/// With KARR_CLAIM set, only that name's cards, unless --unclaimed or --claimed-by is given.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  karr list --status todo,in-progress --sort priority\n  karr list --search csv --json"
)]
pub struct Args {
    /// Only these statuses
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::item)]
    status: Vec<String>,
    /// Only these priorities
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::item)]
    priority: Vec<String>,
    /// Only this class of service
    #[arg(long)]
    class: Option<String>,
    /// Only archived cards, whatever --status says
    #[arg(long)]
    archived: bool,
    /// Only cards assigned to this name
    #[arg(long, value_name = "NAME")]
    assignee: Option<String>,
    /// Only cards with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only cards claimed by this name, even if the claim has expired
    #[arg(long, value_name = "NAME", conflicts_with = "unclaimed")]
    claimed_by: Option<String>,
    /// Only cards without a live claim
    #[arg(long)]
    unclaimed: bool,
    /// Only blocked cards
    #[arg(long, conflicts_with = "not_blocked")]
    blocked: bool,
    /// Only cards that are not blocked
    #[arg(long)]
    not_blocked: bool,
    /// Only cards with this text, in any case, in the title, the body or a tag
    #[arg(short, long, value_name = "TEXT")]
    search: Option<String>,
    /// The order; ties go by id
    #[arg(long, value_name = "FIELD", default_value = "id")]
    sort: Sort,
    /// Reverse the order
    #[arg(short, long)]
    reverse: bool,
    /// Show at most this many; 0 shows all
    #[arg(short = 'n', long, value_name = "N", default_value_t = 0)]
    limit: usize,
    /// Divide the table into groups
    #[arg(long, value_name = "FIELD")]
    group_by: Option<GroupBy>,
}

impl Args {
    fn filter(&self) -> Filter {
        let name = self.claimed_by.clone().or_else(|| variable("KARR_CLAIM"));
        Filter {
            statuses: self.status.clone(),
            only_archived: self.archived,
            priorities: self.priority.clone(),
            class: self.class.clone(),
            assignee: self.assignee.clone(),
            tag: self.tag.clone(),
            holder: if self.unclaimed { Some(Holder::Nobody) } else { name.map(Holder::Named) },
            blocked: (self.blocked || self.not_blocked).then_some(self.blocked),
            text: self.search.clone(),
        }
    }
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let (board, passed_over) = (context.read()?, context.passed_over());
    let config = &board.config;
    let offered = board.cards.values().filter(|card| !passed_over.contains(&card.id));
    let Selection { mut cards, hidden } = args.filter().select(offered, config, clock::now())?;
    cards.sort_by(|a, b| args.sort.compare(config, a, b));
    if args.reverse {
        cards.reverse();
    }
    if args.limit > 0 {
        cards.truncate(args.limit);
    }
    if context.flags.json {
        let objects: Vec<String> =
            cards.par_iter().with_min_len(200).map(|card| card.to_json().to_string()).collect();
        outln!("[{}]", objects.join(","));
    } else if context.flags.compact {
        console::out(cards.iter().map(|card| compact_line(card) + "\n").collect::<String>());
    } else {
        outln!("{}", table(args, config, &cards, hidden));
    }
    Ok(())
}

fn table(args: &Args, config: &BoardConfig, cards: &[&Card], hidden: usize) -> String {
    let groups = match args.group_by {
        Some(field) => {
            field.groups(config, cards).into_iter().map(|(name, cards)| (Some(name), cards)).collect()
        }
        None => vec![(None, cards.to_vec())],
    };
    let header = ["ID", "STATUS", "TITLE"].map(str::to_owned).to_vec();
    let rows = groups.iter().flat_map(|(_, cards)| cards).map(|card| row(card));
    let mut rows = align(&[header].into_iter().chain(rows).collect::<Vec<_>>(), "  ").into_iter();
    let mut lines = Vec::from_iter(rows.next());
    for (name, cards) in &groups {
        lines.extend(name.map(|name| format!("\n{} ({})", one_line(name), cards.len())));
        lines.extend(rows.by_ref().take(cards.len()));
    }
    let hidden = (hidden > 0).then(|| format!(" ({hidden} {} hidden)", one_line(config.final_status())));
    format!("{}\n\n{} task(s){}", lines.join("\n"), cards.len(), hidden.unwrap_or_default())
}

fn row(card: &Card) -> Vec<String> {
    let mut notes = vec![card.priority.clone()];
    notes.extend([&card.assignee, &card.claimed_by].into_iter().flatten().map(|name| format!("@{name}")));
    notes.extend(card.blocked.then(|| "blocked".to_owned()));
    let title = format!("{} [{}]", one_line(&card.title), one_line(&notes.join(", ")));
    vec![format!("#{}", card.id), one_line(&card.status), title]
}
