//! The ways in for an error: an argument, stdin, JSON Lines and a wrapped command.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::caller::caller;
use super::wrap;
use crate::base::clock::{self, Time};
use crate::base::files::MEGABYTE;
use crate::base::text;
use crate::cli::console::{self, Usage, errln, outln};
use crate::cli::environment::variable;
use crate::cli::{Invocation, asking, user_files};
use crate::config::{self, Config};
use crate::ledger::Ledger;
use crate::notify::EVENT_VARIABLE;
use crate::triage::{self, Caller, Event, READ_OF_A_MESSAGE, Report, Skip};

const LONGEST_LINE: usize = 64 * MEGABYTE;

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Who owns the error: a name under triage.owners
    #[arg(long)]
    owner: Option<String>,
    /// The job or service that failed
    #[arg(long, required_unless_present = "jsonl")]
    surface: Option<String>,
    #[command(flatten)]
    run: RunArgs,
    /// When the failed run started, as RFC 3339 or epoch seconds [default: now]
    #[arg(long, value_name = "TIME", value_parser = triage::parse_time)]
    started_at: Option<Time>,
    /// Read events from stdin instead, one JSON object a line, with the keys owner, surface, message, run_id,
    /// started_at and branch
    #[arg(long, conflicts_with_all = ["owner", "surface", "run_id", "branch", "started_at", "message"])]
    jsonl: bool,
    /// The error text, or - to read it from stdin
    #[arg(required_unless_present = "jsonl", allow_hyphen_values = true)]
    message: Option<OsString>,
}

#[derive(clap::Args)]
pub struct WrapArgs {
    /// Who owns the command's errors: a name under triage.owners
    #[arg(long)]
    owner: Option<String>,
    /// A name for the job
    #[arg(long)]
    surface: String,
    #[command(flatten)]
    run: RunArgs,
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
struct RunArgs {
    /// Names the run, so that a repeated report of it counts once
    #[arg(long, value_name = "ID")]
    run_id: Option<String>,
    /// The branch that the run was on. Errors from triage's own branches are skipped
    #[arg(long)]
    branch: Option<String>,
}

pub fn report(invocation: &Invocation, args: ReportArgs) -> Result<ExitCode> {
    let mut recorder = Recorder::new(invocation)?;
    let Some(message) = args.message else {
        return each_batch(|events| recorder.record(events));
    };
    let message = if message == "-" {
        read_message(user_files::open(None)?)?
    } else {
        message.to_string_lossy().into_owned()
    };
    if message.trim().is_empty() {
        bail!(Usage("the message is empty; give the error's text".to_owned()));
    }
    recorder.record(&[args.run.event(
        args.owner,
        args.surface.unwrap_or_default(),
        message,
        args.started_at,
    )])?;
    Ok(ExitCode::SUCCESS)
}

/// The job's exit code is not ours to change. We add to its output only if a failure would otherwise be lost.
pub fn wrap(invocation: &Invocation, args: WrapArgs) -> ExitCode {
    let started_at = clock::now();
    let ended = wrap::run(&args.command[0], &args.command[1..]);
    if let Some(message) = ended.failure {
        let event = args.run.event(args.owner, args.surface, message, Some(started_at));
        let skip = own_work().or(is_triage_command(&args.command).then_some(Skip::AboutTriage));
        let recorded = match asking::channel() {
            _ if invocation.dry_run => Ok(BTreeSet::new()),
            Some(_) if skip == Some(Skip::AboutTriage) => Ok(BTreeSet::new()),
            Some(channel) => hand_over(&channel, &[event]).map(|_| BTreeSet::new()),
            None => invocation.load_config().and_then(|config| {
                triage::record(&config, &Ledger::open(&config.state_dir)?, &[event], skip.as_ref())
            }),
        };
        match recorded {
            Err(error) => {
                let why = text::one_line(&format!("{error:#}"));
                errln!("karr-foundation: the failure is not recorded: {why}")
            }
            Ok(skips) if invocation.verbose => skips.iter().for_each(tell_of),
            _ => {}
        }
    }
    ExitCode::from(ended.code)
}

pub fn fingerprint(with_family: bool) -> Result<ExitCode> {
    each_batch(|events| {
        let line = |event: &Event| match with_family {
            true => format!("{} {}\n", event.fingerprint, event.family),
            false => format!("{}\n", event.fingerprint),
        };
        console::out(events.iter().map(line).collect::<String>());
        Ok(())
    })
}

impl RunArgs {
    fn event(
        self,
        owner: Option<String>,
        surface: String,
        message: String,
        started_at: Option<Time>,
    ) -> Event {
        // An unset shell variable must not make every run the same run.
        let run_id = self.run_id.filter(|id| !id.trim().is_empty());
        Report { owner: owner.unwrap_or_default(), surface, message, run_id, started_at, branch: self.branch }
            .into()
    }
}

/// Has the supervisor record what a run reports. Returns what it had to say.
fn hand_over(channel: &Path, events: &[Event]) -> Result<String> {
    let mut said = String::new();
    // No event is longer than a tenth of a megabyte, so these fit into one request.
    for events in events.chunks(16) {
        let lines: String = events.iter().map(|event| event.report.to_json() + "\n").collect();
        let answer = asking::send(channel, &["triage", "report", "--jsonl"], lines.into_bytes())?;
        let text: String = answer.output.into_iter().map(|(_, text)| text).collect();
        ensure!(answer.code == 0, "{}", text.trim_start_matches("karr-foundation: ").trim_end());
        if !said.contains(&text) {
            said += &text;
        }
    }
    Ok(said)
}

struct Recorder<'a> {
    invocation: &'a Invocation,
    destination: Destination,
    told: BTreeSet<Skip>,
}

enum Destination {
    /// The ledger is opened by the first event.
    Ledger(Box<Config>, Option<Ledger>),
    Supervisor(PathBuf),
}

impl Recorder<'_> {
    fn new(invocation: &Invocation) -> Result<Recorder<'_>> {
        let destination = match asking::channel() {
            Some(channel) => Destination::Supervisor(channel),
            None => Destination::Ledger(invocation.load_config()?.into(), None),
        };
        Ok(Recorder { invocation, destination, told: BTreeSet::new() })
    }

    fn record(&mut self, events: &[Event]) -> Result<()> {
        if self.invocation.dry_run {
            events.iter().for_each(|event| outln!("would record {} {}", event.fingerprint, event.family));
            return Ok(());
        }
        let (config, ledger) = match &mut self.destination {
            Destination::Supervisor(channel) => return hand_over(channel, events).map(console::err),
            Destination::Ledger(config, Some(ledger)) => (config, ledger),
            Destination::Ledger(config, closed) => {
                let ledger = closed.insert(Ledger::open(&config.state_dir)?);
                (config, ledger)
            }
        };
        for skip in triage::record(config, ledger, events, own_work().as_ref())? {
            // These two are nearly always a slip; the others are what the user asked for.
            let is_news = self.invocation.verbose || matches!(skip, Skip::NoOwner | Skip::UnknownOwner(_));
            if is_news && !self.told.contains(&skip) {
                tell_of(&skip);
                self.told.insert(skip);
            }
        }
        Ok(())
    }
}

fn tell_of(skip: &Skip) {
    errln!("karr-foundation: an event is recorded as skipped: {skip}");
}

/// Whether this process descends from something that triage started: an agent, its checks, `peers_command`,
/// or a notifier with triage's news.
fn own_work() -> Option<Skip> {
    let own_events = [config::Event::Triage.name(), config::Event::Breaker.name()];
    let is_notifier = variable(EVENT_VARIABLE).is_some_and(|event| own_events.contains(&event.as_str()));
    (is_notifier || matches!(caller(), Caller::Triage(_))).then_some(Skip::FromTriage)
}

/// Also inside a `sh -c` text.
fn is_triage_command(command: &[OsString]) -> bool {
    let line = command.join(" ".as_ref());
    let line = line.to_string_lossy();
    let mut words = line.split_whitespace();
    words.any(|word| Path::new(word).ends_with("karr-foundation")) && words.any(|word| word == "triage")
}

/// The start and the end of the input, which is read to its end so that its writer is not cut off.
fn read_message(mut input: impl Read) -> Result<String> {
    const HALF: usize = READ_OF_A_MESSAGE / 2;
    let mut bytes = Vec::new();
    while (&mut input).take(MEGABYTE as u64).read_to_end(&mut bytes).context("cannot read the message")? > 0 {
        if bytes.len() > READ_OF_A_MESSAGE {
            bytes.drain(HALF..bytes.len() - HALF);
        }
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Hands on stdin's events in batches: whatever has arrived, so a slow stream is recorded as it comes. A bad
/// line is named, and makes the exit code 1.
fn each_batch(mut take: impl FnMut(&[Event]) -> Result<()>) -> Result<ExitCode> {
    let mut input = BufReader::with_capacity(MEGABYTE, user_files::open(None)?);
    let (mut batch, mut line, mut code) = (Vec::new(), Vec::new(), ExitCode::SUCCESS);
    for number in 1u64.. {
        line.clear();
        let size = (&mut input)
            .take(LONGEST_LINE as u64)
            .read_until(b'\n', &mut line)
            .context("cannot read stdin")?;
        if number == 1 && (line.starts_with(b"\xff\xfe") || line.starts_with(b"\xfe\xff")) {
            bail!("the input is UTF-16; JSON Lines is UTF-8, so convert it with `iconv -f UTF-16 -t UTF-8`");
        }
        let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&line);
        let report = if size == LONGEST_LINE && !line.ends_with(b"\n") {
            input.skip_until(b'\n').context("cannot read stdin")?;
            Some(Err(anyhow!("it is longer than the limit of {} MB", LONGEST_LINE / MEGABYTE)))
        } else {
            Some(text.trim()).filter(|text| !text.is_empty()).map(Report::from_json)
        };
        match report {
            Some(Ok(report)) => batch.push(report.into()),
            Some(Err(error)) => {
                errln!("karr-foundation: line {number}: {}", text::one_line(&format!("{error:#}")));
                code = ExitCode::FAILURE;
            }
            None => {}
        }
        if !batch.is_empty() && !input.buffer().contains(&b'\n') {
            take(&std::mem::take(&mut batch))?;
        }
        if size == 0 {
            break;
        }
    }
    Ok(code)
}
