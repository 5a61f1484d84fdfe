//! `karr repair`

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use super::context::Context;
use crate::base::text::one_line;
use crate::board::Repairs;
use crate::board::kanban_md::ignore::{self, GITIGNORE};
use crate::cli::asking::Needs;
use crate::cli::user_files;

/// Find, or mend, what App::karr and earlier releases wrote wrongly
///
/// That is text encoded as UTF-8 twice, a start date that lies before the card's creation, and lines in
/// .gitignore that hide every tasks/ and config.yml in the project.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr repair\n  karr repair --yes")]
pub struct Args {
    /// Mend it; without this nothing is changed
    #[arg(long)]
    yes: bool,
}

impl Args {
    pub fn needs(&self) -> Needs {
        if self.yes { Needs::Owner } else { Needs::ToRead }
    }
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let repo = context.board.repo();
    let (bare_lines, hidden) = (ignore::bare_lines_of(repo), ignore::hidden_by_bare_lines(repo)?);
    if args.yes {
        let written = context.write(|| {
            if !bare_lines.is_empty() {
                let path = repo.root().join(GITIGNORE);
                user_files::save(&path, &ignore::anchored(&user_files::read_verbatim(&path)?))?;
            }
            context.board.repair(true)
        })?;
        let (json, text) = report(&written.value, &bare_lines, &hidden, true);
        return context.conclude(written, json, &text);
    }
    context.require_board()?;
    let (json, text) = report(&context.board.repair(false)?, &bare_lines, &hidden, false);
    context.print(json, &text);
    Ok(())
}

fn report(repairs: &Repairs, bare_lines: &[&str], hidden: &[PathBuf], applied: bool) -> (Value, String) {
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
    lines.extend(bare_lines.iter().map(|line| format!("{GITIGNORE} hides every {line}, at any depth")));
    let hidden: Vec<String> = hidden.iter().map(|path| one_line(&path.to_string_lossy())).collect();
    if !hidden.is_empty() {
        lines.push(format!(
            "The repair lets git see these paths. Give any that holds a secret a line of its own in {GITIGNORE}:\n  {}",
            hidden.join("\n  ")
        ));
    }
    let is_sound = repairs.is_empty() && bare_lines.is_empty();
    let verdict = match applied {
        _ if is_sound => "Nothing to repair.",
        false => "Nothing was changed. To repair this, run:\nkarr repair --yes",
        true if *is_legacy && !unreadable.is_empty() => {
            "Repaired, but for the marker, which waits until every ref can be read."
        }
        true => "Repaired.",
    };
    lines.push(verdict.to_owned());
    if applied && !bare_lines.is_empty() {
        lines.push(format!("Commit {GITIGNORE}, so that agents get it too."));
    }
    let json = json!({
        "applied": applied, "encoded_twice": encoded_twice, "legacy": is_legacy, "started_early": started_early, "unreadable": unreadable,
        "gitignore": bare_lines, "hidden": hidden,
    });
    (json, lines.join("\n"))
}
