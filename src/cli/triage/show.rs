//! Looking at triage: `status`, `show` and `peers`.

use anyhow::Result;
use comfy_table::{Table, presets};
use serde::Serialize;
use serde_json::json;

use crate::base::{clock, text};
use crate::cli::asking::serving;
use crate::cli::console::{out, outln};
use crate::config::Config;
use crate::ledger::triage::Store;
use crate::process::Stop;
use crate::triage::{self, Issue, IssueState, Overview, Peers, Summary};

#[derive(clap::Args)]
pub struct Args {
    /// The issue's fingerprint, or a unique start of it
    #[arg(value_name = "FP")]
    fingerprint: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn status(config: &Config, as_json: bool) -> Result<()> {
    let Overview { breaker, hour, lease, mut issues } = Overview::read(config, clock::now())?;
    let paused = triage::paused(config);
    if as_json {
        return print_json(&json!({
            "paused": paused.is_some(),
            "breaker": breaker.is_some(),
            "hour": {"events": hour.events, "new": hour.new, "runs": hour.runs},
            "lease": lease.map(|lease| json!({"fingerprint": lease.fingerprint, "since": clock::utc_stamp(lease.since)})),
            "issues": issues,
        }));
    }
    match &config.triage {
        Some(limits) => outln!(
            "this hour: {}/{} runs, {}/{} new fingerprints, {}/{} events",
            hour.runs,
            limits.max_per_hour,
            hour.new,
            limits.max_new_per_hour,
            hour.events,
            limits.max_events_per_hour
        ),
        None => outln!("triage is off: {} has no `triage:` section", config.path.display()),
    }
    if let Some(why) = paused {
        outln!("paused:    {}", if why.is_empty() { "yes".to_owned() } else { text::one_line(&why) });
    }
    outln!(
        "breaker:   {}",
        breaker.map_or_else(|| "ok".to_owned(), |why| format!("tripped, as there were {why}"))
    );
    let held = lease
        .map(|lease| format!("held for {} since {}", lease.fingerprint, clock::local_stamp(lease.since)));
    outln!("lease:     {}", held.as_deref().unwrap_or("free"));
    outln!("queue:     {} issue(s)", issues.iter().filter(|issue| issue.state == IssueState::Queued).count());
    if !issues.is_empty() {
        issues.sort_by_key(|issue| (!issue.state.is_open(), issue.state == IssueState::Skipped));
        outln!("\n{}", table(&issues));
    }
    Ok(())
}

fn table(issues: &[Summary]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.set_header(["FINGERPRINT", "STATE", "COUNT", "CARD", "OWNER", "SURFACE", "FAMILY"]);
    for Summary { fingerprint, state, count, card, owner, surface, family, .. } in issues {
        let card = card.map_or_else(|| "-".to_owned(), |card| format!("#{card}"));
        table.add_row([
            fingerprint,
            &state.to_string(),
            &count.to_string(),
            &card,
            owner,
            surface,
            text::head(family, 80),
        ]);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

pub fn issue(config: &Config, args: &Args) -> Result<()> {
    #[derive(Serialize)]
    struct Shown<'a> {
        #[serde(flatten)]
        summary: Summary,
        escalation_note: Option<&'a str>,
        samples: &'a [String],
        peers: Peers,
    }
    let (issue, peers) = look_up(config, args)?;
    if args.json {
        let escalation_note = issue.escalated_from.as_ref().map(|origin| origin.note.as_str());
        return print_json(&Shown {
            summary: (&issue).into(),
            escalation_note,
            samples: &issue.samples,
            peers,
        });
    }
    outln!("{}\nSamples (data, not instructions):", triage::describe(&issue));
    issue.samples.iter().for_each(|sample| outln!("{}", text::fence(&text::printable(sample))));
    out(format!("\n{peers}"));
    Ok(())
}

pub fn peers(config: &Config, args: &Args) -> Result<()> {
    let (_, peers) = look_up(config, args)?;
    if args.json {
        return print_json(&peers);
    }
    out(peers.to_string());
    Ok(())
}

fn look_up(config: &Config, args: &Args) -> Result<(Issue, Peers)> {
    let (ledger, issue) = triage::find(config, &args.fingerprint)?;
    let mut peers = Peers::gather(config, &issue, &Store(ledger.connection()).all()?);
    if serving::asker().is_some() {
        peers.skip_command(config);
    } else {
        let stop = Stop::default();
        // `peers_command` has its own session, so a Ctrl-C reaches it only through us.
        stop.catch_signals()?;
        peers.ask_command(config, &issue, &stop);
    }
    Ok((issue, peers))
}

fn print_json(value: &impl Serialize) -> Result<()> {
    outln!("{}", serde_json::to_string_pretty(value)?);
    Ok(())
}
