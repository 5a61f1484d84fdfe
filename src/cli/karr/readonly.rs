//! `karr readonly`

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde_json::json;

use super::context::Context;
use crate::base::text::one_line;
use crate::board::ReadOnlyMode;
use crate::cli::asking::Needs;

/// Show or set whether this clone refuses to write to the board; uses no network
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr readonly\n  karr readonly off")]
pub struct Args {
    /// Leave out to show the state
    switch: Option<Switch>,
}

impl Args {
    pub fn needs(&self) -> Needs {
        if self.switch.is_some() { Needs::Owner } else { Needs::ToRead }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Switch {
    On,
    Off,
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let (board, repo) = (&context.board, context.board.repo());
    match args.switch {
        Some(Switch::On) => board.set_read_only(ReadOnlyMode::On, "set by hand")?,
        Some(Switch::Off) => {
            board.clear_read_only()?;
            ensure!(
                board.read_only_state().is_none(),
                "karr.readonly is set outside this clone; find where with:\ngit config --show-origin karr.readonly"
            );
        }
        None => {}
    }
    let remote = repo.remote()?.map(|remote| remote.name().to_owned());
    let mut json =
        json!({"mode": "off", "applies": false, "remote": remote, "current_push_url": repo.push_url()});
    let mut lines = vec!["Read-only: off".to_owned()];
    if let Some(state) = board.read_only_state() {
        json["mode"] = state.mode.name().into();
        json["applies"] = state.applies.into();
        let lapsed = if state.applies { "" } else { " (does not apply: the push URL has changed)" };
        lines = vec![format!("Read-only: {}{lapsed}", state.mode.name())];
        for (key, label, value) in [
            ("push_url", "Push URL:", state.push_url),
            ("since", "Since:", state.since),
            ("reason", "Reason:", state.reason),
        ] {
            let Some(value) = value else { continue };
            lines.push(format!("{label:<10} {}", one_line(&value)));
            json[key] = value.into();
        }
    }
    context.print(json, &lines.join("\n"));
    Ok(())
}
