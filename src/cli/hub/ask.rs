//! `ask`: puts a question into the hub's mailbox. Scripts take its id from the first line.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::NonEmptyStringValueParser;

use crate::base::clock;
use crate::base::text::{one_line, printable};
use crate::board::CardId;
use crate::cli::Invocation;
use crate::cli::asking::serving;
use crate::cli::console::outln;
use crate::cli::environment::{actor, find_board, variable};
use crate::exec::RUN_VARIABLE;
use crate::hub::{CardAtHand, Hub, Policy, Question, Written};
use crate::notify;

/// Ask a person a question, on which a step or a card can wait
#[derive(clap::Args)]
#[command(after_help = "Examples:
  karr-foundation ask 'Which region?' --step go --options eu,us
  karr-foundation ask 'Drop the old API?' --card 12 --policy use_default --default no --wait 8h")]
pub struct Args {
    /// The question
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    question: String,
    /// What the person needs to know in order to answer
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context: Option<String>,
    /// The possible answers, separated by commas
    #[arg(long, value_name = "A,B", allow_negative_numbers = true)]
    options: Option<String>,
    /// The answer that `use_default` takes
    #[arg(long, value_name = "ANSWER", allow_negative_numbers = true)]
    default: Option<String>,
    /// What happens after the deadline: block (go on waiting), use_default or escalate_to_ai [default: block]
    #[arg(long)]
    policy: Option<String>,
    /// The time until the deadline, such as 90s or 8h
    #[arg(long, value_name = "DURATION", value_parser = wait, allow_negative_numbers = true)]
    wait: Option<Duration>,
    /// The chain's question step that waits for the answer
    #[arg(long, value_name = "ID")]
    step: Option<String>,
    /// Block this card until the answer comes. Its board is $KARR_REPO, or else the current directory
    #[arg(long, value_name = "ID")]
    card: Option<CardId>,
    /// Print the question as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(invocation: &Invocation, args: Args) -> Result<()> {
    let config = invocation.load_config()?;
    let hub = Hub::require(&config)?;
    let card = args.card.map(find_card).transpose()?;

    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let options = args.options.iter().flat_map(|options| options.split(',')).map(str::trim);
    let mut question = Question::default();
    question.options = options.filter(|option| !option.is_empty()).map(str::to_owned).collect();
    question.policy = args.policy.as_deref().map(Policy::named).transpose()?.unwrap_or_default();
    question.card = card.as_ref().map(CardAtHand::address).transpose()?;
    (question.text, question.context) = (args.question, given(args.context));
    (question.default, question.step) = (given(args.default), given(args.step));
    let asked = hub.ask(&question.prepared(args.wait, clock::now())?, invocation.dry_run)?;

    show(&asked, args.json, invocation.dry_run);
    if invocation.dry_run {
        return Ok(());
    }
    asked.value.announce(&config);
    let asker = actor(variable("KARR_CLAIM").as_ref());
    if let Some(card) = card {
        card.block(&config, &asked.value, &asker)?;
    }
    // The tick that started a run sends what it has queued.
    if variable(RUN_VARIABLE).is_none() {
        notify::deliver(&config);
    }
    Ok(())
}

fn find_card(id: CardId) -> Result<CardAtHand> {
    let dir = std::path::absolute(variable("KARR_REPO").unwrap_or_else(|| ".".to_owned()))?;
    let board = find_board(Some(&dir))?;
    // Before the question is asked, which a refusal of the block could not take back.
    if let (Some(asker), Some(board)) = (serving::asker(), &board)
        && !asker.can_reach(board.repo(), id)
    {
        return Err(
            asker.refuse("karr-foundation ask", &format!("card {id} is not this run's. Ask about your own"))
        );
    }
    CardAtHand::find(board, &dir, id)
}

fn show(asked: &Written<Question>, as_json: bool, dry_run: bool) {
    let question = &asked.value;
    if as_json {
        return super::questions::print_written(asked, dry_run);
    }
    let (id, text) = (question.id, printable(&question.text));
    if dry_run {
        outln!("Would ask question #{id}: {text}\n  nothing written (--dry-run)");
    } else {
        outln!("Asked question #{id}: {text}\n  answer with: {}", one_line(&question.answer_hint()));
    }
    outln!("  nobody answers: {}", question.fallback());
}

/// A negative number is left for the mailbox to refuse, as it does 0.
fn wait(text: &str) -> Result<Duration> {
    if text.parse::<i64>().is_ok_and(i64::is_negative) {
        return Ok(Duration::ZERO);
    }
    let wait = clock::parse_seconds(text)?;
    ensure!(wait.subsec_nanos() == 0, "give a whole number of seconds");
    Ok(wait)
}
