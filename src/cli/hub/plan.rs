//! `plan`: checks a list of steps and makes it the hub's chain.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tracing::warn;

use crate::base::files;
use crate::base::text::one_line;
use crate::cli::console::{Usage, out, outln};
use crate::cli::{Invocation, user_files};
use crate::hub::{Hub, Plan, Step};

/// Check a plan and make it the hub's chain, in place of the present one
#[derive(clap::Args)]
#[command(after_help = "Example:
  karr-foundation plan <<'END'
  - {id: fix, kind: ticket, repo: /srv/shop, ticket: 12}
  - {id: go, kind: question, needs: fix}
  - {id: ship, kind: shell, repo: /srv/shop, needs: go, command: make deploy}
  END")]
pub struct Args {
    /// The plan, in YAML or JSON [default: standard input]
    #[arg(long, value_name = "PATH")]
    input: Option<PathBuf>,
    /// Replace the chain even while one of its steps is running
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(invocation: &Invocation, args: Args) -> Result<()> {
    if args.input.is_none() && io::stdin().is_terminal() {
        return Err(Usage("plan needs a plan: give --input PATH, or pipe one in".to_owned()).into());
    }
    let hub = Hub::require(&invocation.load_config()?)?;
    let plan = read(args.input)?;
    plan.warnings.iter().for_each(|warning| warn!("{warning}"));

    let (written, steps) = if invocation.dry_run {
        hub.rehearse_plan(args.force)?;
        (None, plan.steps.iter().collect())
    } else {
        (Some(hub.write_plan(&plan, args.force)?), plan.in_step_order())
    };
    let count = steps.len();
    match &written {
        _ if args.json => outln!(
            "{}",
            json!({
                "chain": written.as_ref().map(|written| &written.value),
                "dry_run": invocation.dry_run,
                "published": written.as_ref().is_some_and(|written| written.published),
                "steps": steps.iter().map(|step| step.to_json()).collect::<Value>(),
            })
        ),
        None => out(format!(
            "The chain is valid: {count} step(s), nothing written (--dry-run)\n{}",
            listing(&steps)
        )),
        Some(chain) => outln!(
            "Wrote chain {}: {count} step(s)\n{}  execute it with: karr-foundation chain",
            chain.value,
            listing(&steps)
        ),
    }
    Ok(())
}

fn read(input: Option<PathBuf>) -> Result<Plan> {
    let path = input.filter(|path| path.as_os_str() != "-");
    let name = path.as_ref().map_or("the plan".to_owned(), |path| format!("the plan {}", path.display()));
    let source = user_files::open(path.as_deref()).with_context(|| format!("cannot read {name}"))?;
    let text = files::read_from(source, Plan::LARGEST);
    text.and_then(|text| Plan::parse(&text)).with_context(|| format!("{name} is refused"))
}

fn listing(steps: &[&Step]) -> String {
    let width = steps.iter().map(|step| step.id.len()).max().unwrap_or(0);
    steps.iter().map(|step| format!("  {:width$}  {}\n", step.id, outline(step))).collect()
}

/// `ticket #12, in /srv/shop, needs a, b`
pub(super) fn outline(step: &Step) -> String {
    let ticket = step.text("ticket").map(|ticket| format!(" #{ticket}"));
    let repo = step.text("repo").map(|repo| format!(", in {repo}"));
    let needs = (!step.needs.is_empty()).then(|| format!(", needs {}", step.needs.join(", ")));
    one_line(
        &[ticket, repo, needs]
            .into_iter()
            .flatten()
            .fold(step.kind_name().to_owned(), |line, part| line + &part),
    )
}
