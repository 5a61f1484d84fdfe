//! `karr conflicts`

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::context::Context;
use super::values::Ids;
use crate::base::clock;
use crate::base::text::{one_line, printable};
use crate::board::conflicts::Parked;
use crate::board::{Board, Card};
use crate::cli::asking::Needs;

/// Show the versions that lost in a sync, and how they differ from the board
///
/// They are kept in this clone only. Copy what you still want with `karr edit`, then clear them.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr conflicts\n  karr conflicts 9\n  karr conflicts 9 --clear")]
pub struct Args {
    /// Only these cards, each in full
    ids: Option<Ids>,
    /// Forget them after showing them
    #[arg(long)]
    clear: bool,
}

impl Args {
    pub fn needs(&self) -> Needs {
        if self.clear { Needs::Owner } else { Needs::ToRead }
    }
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let mut parked = context.board.parked()?;
    // Parked versions are shown even after the board was destroyed.
    if parked.is_empty() {
        context.require_board()?;
    }
    if let Some(Ids(ids)) = &args.ids {
        parked.retain(|version| version.id.is_some_and(|id| ids.contains(&id)));
        if let Some(id) = ids.iter().find(|&&id| parked.iter().all(|version| version.id != Some(id))) {
            bail!("no version of task {id} is parked\nkarr conflicts");
        }
    }
    let comparisons: Vec<Comparison> =
        parked.iter().map(|version| Comparison::new(version, &context.board)).collect();
    let mut text: Vec<String> =
        comparisons.iter().map(|comparison| comparison.text(args.ids.is_some() || args.clear)).collect();
    text.push(match parked.len() {
        0 => "No conflicts.".to_owned(),
        count if args.clear => format!("Cleared {count} parked version(s)."),
        count => format!("{count} parked version(s). `karr conflicts --clear` forgets them."),
    });
    context.print(comparisons.iter().map(Comparison::json).collect(), &text.join("\n\n"));
    if args.clear {
        parked.iter().try_for_each(|version| context.board.discard_parked(version))?;
    }
    Ok(())
}

/// A parked version beside the card that is on the board now. Both are null unless they are readable cards.
struct Comparison<'a> {
    version: &'a Parked,
    parked: Value,
    current: Value,
}

impl<'a> Comparison<'a> {
    fn new(version: &'a Parked, board: &Board) -> Comparison<'a> {
        let json = |card: Option<&Card>| card.map_or(Value::Null, Card::to_json);
        let current = version.id.and_then(|id| board.card(id).ok()?);
        Comparison { version, parked: json(version.card.as_ref()), current: json(current.as_ref()) }
    }

    /// `None` if there are not two cards to compare.
    fn differing_fields(&self) -> Option<BTreeSet<&String>> {
        let keys = self.parked.as_object()?.keys().chain(self.current.as_object()?.keys());
        Some(keys.filter(|key| *key != "updated" && self.parked[key] != self.current[key]).collect())
    }

    fn json(&self) -> Value {
        let Parked { name, kept_at, id, written, text, .. } = self.version;
        json!({
            "ref": name, "parked_ref": kept_at, "id": id, "written": clock::utc_stamp(*written), "text": text,
            "parked": self.parked, "current": self.current, "fields": self.differing_fields().unwrap_or_default(),
        })
    }

    fn text(&self, in_full: bool) -> String {
        let Parked { name, id, written, text, card, .. } = self.version;
        let subject =
            id.zip(card.as_ref()).map_or(name.clone(), |(id, card)| format!("Task #{id}: {}", card.title));
        let mut lines = vec![format!("{} (written {})", one_line(&subject), clock::utc_stamp(*written))];
        let fields = self.differing_fields();
        for &field in fields.iter().flatten() {
            lines.push(format!("  {}", one_line(field)));
            for (side, card) in [("parked", &self.parked), ("board ", &self.current)] {
                let value = match &card[field] {
                    Value::Null => "(unset)".to_owned(),
                    Value::String(text) => text.replace('\n', "\n            "),
                    other => other.to_string(),
                };
                lines.push(format!("    {side}  {value}"));
            }
        }
        match &fields {
            Some(fields) if fields.is_empty() => lines.push("  The board now says the same.".to_owned()),
            None if card.is_some() => lines.push("  This card is no longer on the board.".to_owned()),
            _ => {}
        }
        if in_full || fields.is_none() {
            lines.push(text.clone());
        }
        printable(&lines.join("\n")).into_owned()
    }
}
