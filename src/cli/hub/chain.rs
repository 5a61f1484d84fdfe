//! `chain`: runs the steps that are ready, or shows them.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::plan::outline;
use crate::base::clock;
use crate::base::text::one_line;
use crate::cli::asking::{Needs, serving};
use crate::cli::console::outln;
use crate::cli::{Invocation, display};
use crate::hub::{self, Chain, Hub, Kind, Question, Step, StepState, Summary};
use crate::notify;
use crate::run::Machine;

/// Run the steps of the hub's chain that are ready
#[derive(clap::Args)]
#[command(after_help = "Examples:
  karr-foundation chain             from cron, on each machine
  karr-foundation chain --dry-run   what it would do
  karr-foundation chain --show      how far the chain has come")]
pub struct Args {
    /// Run nothing, and print every step with its state
    #[arg(long)]
    show: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn needs(&self) -> Needs {
        if self.show { Needs::ToRead } else { Needs::Owner }
    }
}

pub fn run(invocation: &Invocation, args: Args) -> Result<ExitCode> {
    if args.json && serving::asker().is_none() {
        display::reserve_stdout();
    }
    let machine = invocation.machine()?;
    let hub = Hub::require(&machine.config)?;
    if args.show || machine.dry_run {
        if !machine.dry_run {
            hub.pull_or_warn();
        }
        match hub.chain()? {
            None => no_chain(&hub, args.json),
            Some(chain) if args.show => show(&chain, &hub.open_questions()?, args.json),
            Some(chain) => rehearse(&machine, &hub, &chain, args.json),
        }
        return Ok(ExitCode::SUCCESS);
    }
    machine.stop.catch_signals()?;
    let outcome = hub::execute(&machine, &hub).map(|summary| match summary {
        None => no_chain(&hub, args.json),
        Some(summary) => {
            report(&machine, &summary, args.json);
            hub::coordinate(&machine, Some(&hub), &summary.deviations);
        }
    });
    if machine.stop.signal().is_none() {
        notify::deliver(&machine.config);
        outcome?;
    }
    Ok(crate::cli::tick::exit_code(&machine))
}

fn no_chain(hub: &Hub, as_json: bool) {
    if as_json {
        outln!("{}", json!({"chain": null, "steps": []}));
    } else {
        outln!("No chain in {}; write one with `karr-foundation plan`", hub.root().display());
    }
}

fn report(machine: &Machine, summary: &Summary, as_json: bool) {
    let Summary { chain, run, steps, deviations } = summary;
    if as_json {
        let planner: Value =
            deviations.iter().map(|it| json!({"step": it.step(), "reason": it.reason})).collect();
        return outln!(
            "{}",
            json!({"chain": chain, "run": run, "counts": summary.counts(), "steps": steps, "planner": planner})
        );
    }
    let counts: Vec<String> =
        summary.counts().iter().map(|(what, count)| format!("{count} {what}")).collect();
    let counts = if counts.is_empty() { "nothing ready".to_owned() } else { counts.join(", ") };
    machine.say(one_line(&format!("chain {chain}: {counts}")));
    if !deviations.is_empty() {
        let steps: Vec<String> = deviations
            .iter()
            .map(|it| format!("{} ({})", it.step().unwrap_or_default(), it.reason))
            .collect();
        let advice = match machine.roster.coordinator().and_then(|agent| agent.name.as_ref()) {
            Some(name) => format!("the coordination agent '{name}' is called when that is due"),
            None => "no agent has `role: coordinator`, so a person must re-plan with `karr-foundation plan`"
                .to_owned(),
        };
        machine.say(one_line(&format!("the planner is wanted for step(s) {} -- {advice}", steps.join(", "))));
    }
}

fn rehearse(machine: &Machine, hub: &Hub, chain: &Chain, as_json: bool) {
    let (id, ready) = (&chain.header.id, hub::rehearse(machine, hub, chain));
    if as_json {
        let entry = |(step, verdict): &(&Step, String)| json!({"step": step.id, "kind": step.kind_name(), "verdict": verdict});
        return outln!(
            "{}",
            json!({"chain": id, "dry_run": true, "steps": ready.iter().map(entry).collect::<Value>()})
        );
    }
    outln!("chain {}: {} step(s) ready, nothing run (--dry-run)", one_line(id), ready.len());
    ready.iter().for_each(|(step, verdict)| outln!("  {}", one_line(&format!("{step}: {verdict}"))));
}

fn show(chain: &Chain, open: &[Question], as_json: bool) {
    if as_json {
        return outln!("{}", chain.to_json());
    }
    let (header, steps) = (&chain.header, chain.steps());
    let done = steps.iter().filter(|step| step.state == StepState::Done).count();
    let note = header.text("note").map(|note| format!(" -- {note}")).unwrap_or_default();
    outln!("{}", one_line(&format!("chain {}: {done} of {} step(s) done{note}", header.id, steps.len())));
    let width = steps.iter().map(|step| step.id.len()).max().unwrap_or(0);
    for step in steps {
        let why = explain(chain, step, open).map(|why| format!(" -- {}", one_line(&why))).unwrap_or_default();
        outln!("  {:width$}  {:7}  {}{why}", step.id, step.state.name(), outline(step));
    }
}

fn explain(chain: &Chain, step: &Step, open: &[Question]) -> Option<String> {
    let holds_it =
        |question: &&Question| step.kind == Kind::Question && question.step.as_ref() == Some(&step.id);
    let questions: Vec<String> =
        open.iter().filter(holds_it).map(|question| question.standing(clock::now())).collect();
    let or_unknown = |key| step.text(key).unwrap_or("?");
    match (step.state, step.detail()) {
        (StepState::Running, _) => Some(format!("on {} since {}", or_unknown("host"), or_unknown("started"))),
        (StepState::Pending, _) if !chain.is_ready(step) => {
            Some(format!("waits for {}", Vec::from_iter(chain.unmet_needs(step)).join(", ")))
        }
        (StepState::Pending, _) if !questions.is_empty() => Some(questions.join("; ")),
        (StepState::Pending, None) => Some("ready".to_owned()),
        (StepState::Pending, Some(last)) => {
            Some(format!("ready again after {} attempt(s): {last}", step.attempts()))
        }
        (_, detail) => detail.map(str::to_owned),
    }
}
