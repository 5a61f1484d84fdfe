//! `questions`: what waits for an answer.

use anyhow::Result;
use serde_json::Value;

use crate::base::clock;
use crate::base::text::{one_line, printable};
use crate::cli::Invocation;
use crate::cli::console::outln;
use crate::config::board_name;
use crate::hub::{Hub, Question, Written};

/// List the questions that have no answer yet
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation questions --json")]
pub struct Args {
    /// Print them as a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(invocation: &Invocation, args: Args) -> Result<()> {
    let hub = Hub::require(&invocation.load_config()?)?;
    if !invocation.dry_run {
        hub.pull_or_warn();
    }
    let (questions, now) = (hub.open_questions()?, clock::now());
    if args.json {
        outln!("{}", questions.iter().map(|question| question.to_json(now)).collect::<Value>());
        return Ok(());
    }
    if questions.is_empty() {
        outln!("No open questions");
    }
    for question in &questions {
        outln!("#{}  {}", question.id, indented(&question.text));
        let details = [
            question.context.as_deref().map(indented),
            question.step.as_ref().map(|step| one_line(&format!("holds step {step}"))),
            question
                .card
                .as_ref()
                .map(|card| one_line(&format!("holds card {} of {}", card.id, board_name(&card.repo)))),
            Some(one_line(&question.terms(now))),
            Some(format!("answer with: {}", one_line(&question.answer_hint()))),
        ];
        details.into_iter().flatten().for_each(|detail| outln!("    {detail}"));
    }
    Ok(())
}

/// The JSON of `ask` and `answer`.
pub(super) fn print_written(written: &Written<Question>, dry_run: bool) {
    let mut json = written.value.to_json(clock::now());
    json["dry_run"] = dry_run.into();
    json["published"] = written.published.into();
    outln!("{json}");
}

fn indented(text: &str) -> String {
    printable(text.trim_end()).replace('\n', "\n    ")
}
