//! `answer`: answers a question in the hub's mailbox.

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;

use crate::base::text::printable;
use crate::cli::Invocation;
use crate::cli::console::outln;
use crate::hub::{Answer, Hub};

/// Answer a question
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr-foundation answer 3 eu --note 'The contract says so'")]
pub struct Args {
    /// The question's number, as `questions` lists it
    #[arg(allow_negative_numbers = true)]
    id: String,
    /// The answer
    #[arg(value_parser = NonEmptyStringValueParser::new(), allow_negative_numbers = true)]
    answer: String,
    /// A remark to keep with the answer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// Accept an answer outside the options, or replace an earlier one
    #[arg(long)]
    force: bool,
    /// Print the question and its answer as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(invocation: &Invocation, args: Args) -> Result<()> {
    let hub = Hub::require(&invocation.load_config()?)?;
    let note = args.note.filter(|note| !note.is_empty());
    let answer = Answer { text: args.answer.clone(), note, ..Answer::default() };
    let answered = hub.answer(&args.id, answer, args.force, invocation.dry_run)?;
    let (id, question, answer) =
        (answered.value.id, printable(&answered.value.text), printable(&args.answer));
    if args.json {
        super::questions::print_written(&answered, invocation.dry_run);
    } else if invocation.dry_run {
        outln!("Would answer question #{id}: {answer}\n  {question}\n  nothing written (--dry-run)");
    } else {
        outln!("Answered question #{id}: {answer}\n  {question}");
    }
    Ok(())
}
