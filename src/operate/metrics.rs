//! The overview and the last day's runs in Prometheus's text format. Every metric is a gauge, so none
//! depends on how old the ledger is.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Overview;
use super::overview::{BoardSummary, Contents};
use super::runs::recorded;
use crate::base::clock::DAY;
use crate::base::text::one_line;
use crate::config::Config;
use crate::ledger::runs::Run;
use crate::run::Hold;

/// Labels as they are printed, and a value.
type Sample = (String, f64);

pub fn text(config: &Config, overview: &Overview) -> Result<String> {
    let (runs, deliveries) = recorded(config, overview.now - DAY)?;
    let each_board = |value: fn(&BoardSummary) -> Option<f64>| {
        let sample = move |board: &BoardSummary| Some((board_labels(board, &[]), value(board)?));
        overview.boards.iter().filter_map(sample)
    };
    let cards = overview.boards.iter().flat_map(|board| {
        let counts = board.contents.counts.iter();
        counts.map(move |(status, count)| (board_labels(board, &[("status", status)]), *count as f64))
    });
    let each_run = |label: &'static str, value: fn(&Run) -> Option<f64>| {
        runs.iter().filter_map(move |run| {
            let detail =
                if label == "outcome" { &run.end.outcome } else { run.agent.as_deref().unwrap_or("") };
            Some((labels(&[("board", &run.board), ("path", &run.path), (label, detail)]), value(run)?))
        })
    };
    let delivered =
        deliveries.iter().map(|card| (labels(&[("board", &card.board), ("path", &card.path)]), 1.0));
    let agents = overview.agents.iter().map(|agent| {
        (labels(&[("agent", &agent.name)]), f64::from(agent.failing.is_some() || agent.agent.is_err()))
    });
    let alone = |value: f64| [(String::new(), value)];
    let families = [
        gauge("paused", "1 while the machine is paused.", alone(overview.pause.everything.is_some().into())),
        gauge("questions_open", "Questions without an answer.", alone(overview.questions.len() as f64)),
        gauge("agent_failing", "1 from an agent's failure until its next good run.", agents),
        gauge("cards", "Cards by status.", cards),
        gauge(
            "cards_workable",
            "Cards that an agent could take.",
            each_board(|board| Some(known(board)?.workable as f64)),
        ),
        gauge(
            "cards_blocked",
            "Blocked cards.",
            each_board(|board| Some(known(board)?.blocked.len() as f64)),
        ),
        gauge(
            "board_running",
            "1 while a pass runs.",
            each_board(|board| Some(board.contents.running.into())),
        ),
        gauge(
            "board_trouble",
            "1 if the board cannot run until a person mends it.",
            each_board(|board| Some(board.next.as_ref().is_err_and(Hold::is_trouble).into())),
        ),
        gauge(
            "board_held_until_timestamp_seconds",
            "When the board's cooldown, rest or other wait ends.",
            each_board(|board| Some(board.next.as_ref().err()?.until?.timestamp() as f64)),
        ),
        gauge(
            "board_last_run_timestamp_seconds",
            "When an agent last ran on the board.",
            each_board(|board| Some(board.contents.last_run?.timestamp() as f64)),
        ),
        gauge("recent_runs", "Agent runs of the last 24 hours.", each_run("outcome", |_| Some(1.0))),
        gauge(
            "recent_tokens",
            "Tokens of those runs.",
            each_run("agent", |run| Some(run.end.usage.tokens? as f64)),
        ),
        gauge(
            "recent_cost_dollars",
            "What those runs cost.",
            each_run("agent", |run| run.end.usage.cost_usd),
        ),
        gauge("recent_deliveries", "Cards delivered in the last 24 hours.", delivered),
    ];
    Ok(families.concat())
}

fn known(board: &BoardSummary) -> Option<&Contents> {
    Some(&board.contents).filter(|contents| contents.is_known)
}

/// Samples with equal labels add up, since a series may appear only once.
fn gauge(name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) -> String {
    let mut series = BTreeMap::<String, f64>::new();
    samples.into_iter().for_each(|(labels, value)| *series.entry(labels).or_default() += value);
    let lines: String =
        series.iter().map(|(labels, value)| format!("karr_{name}{labels} {value}\n")).collect();
    format!("# HELP karr_{name} {help}\n# TYPE karr_{name} gauge\n{lines}")
}

/// The path tells apart two boards of one name.
fn board_labels(board: &BoardSummary, more: &[(&str, &str)]) -> String {
    labels(&[&[("board", board.name.as_str()), ("path", &board.real_path.to_string_lossy())], more].concat())
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let escaped = |value: &str| {
        let lines = value.split('\n').map(|line| one_line(line).replace('\\', r"\\").replace('"', "\\\""));
        lines.collect::<Vec<_>>().join(r"\n")
    };
    let pairs: Vec<String> =
        pairs.iter().map(|(name, value)| format!("{name}=\"{}\"", escaped(value))).collect();
    format!("{{{}}}", pairs.join(","))
}
