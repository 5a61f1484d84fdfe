//! `karr repair`

use anyhow::Result;
use serde_json::{Value, json};

use super::context::Context;
use crate::board::Repairs;

/// Find, or mend, what old releases of App::karr wrote wrongly
///
/// That is text encoded as UTF-8 twice, and a start date that lies before the card's creation.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr repair\n  karr repair --yes")]
pub struct Args {
    /// Mend it; without this nothing is changed
    #[arg(long)]
    yes: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    if args.yes {
        let written = context.write(|| context.board.repair(true))?;
        let (json, text) = report(&written.value, true);
        return context.conclude(written, json, &text);
    }
    context.require_board()?;
    let (json, text) = report(&context.board.repair(false)?, false);
    context.print(json, &text);
    Ok(())
}

fn report(repairs: &Repairs, applied: bool) -> (Value, String) {
    let Repairs { encoded_twice, started_early, unreadable, is_legacy } = repairs;
    let mut lines = Vec::new();
    for (refs, fault) in [
        (encoded_twice, "is encoded twice"),
        (started_early, "starts before its creation"),
        (unreadable, "cannot be read"),
    ] {
        lines.extend(refs.iter().map(|name| format!("{name} {fault}")));
    }
    lines.extend(
        is_legacy.then(|| "The board lacks the marker that says its text is encoded once".to_owned()),
    );
    let is_sound = encoded_twice.is_empty() && started_early.is_empty() && !is_legacy;
    let verdict = match applied {
        _ if is_sound => "Nothing to repair.",
        false => "Nothing was changed. To repair this, run:\nkarr repair --yes",
        true if *is_legacy && !unreadable.is_empty() => {
            "Repaired, but for the marker, which waits until every ref can be read."
        }
        true => "Repaired.",
    };
    lines.push(verdict.to_owned());
    let json = json!({
        "applied": applied, "encoded_twice": encoded_twice, "legacy": is_legacy, "started_early": started_early, "unreadable": unreadable,
    });
    (json, lines.join("\n"))
}
