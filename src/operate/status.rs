//! The overview as text and as JSON. The text is App::karr's, with `run:`, `worktree:` and `next:` lines added.

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::Overview;
use super::overview::{AgentSummary, BoardSummary, Contents, KeptWorktree, Pause, Staffing, WorktreeState};
use super::runs::{LiveRun, Worker};
use super::wording::{block, counted, dollars, or_no_reason};
use crate::base::clock::{self, Time};
use crate::base::text::one_line;
use crate::board::CardId;

/// Blocks of lines, each followed by a blank one. `verbose` adds each agent's kind and description.
pub fn text(overview: &Overview, verbose: bool) -> String {
    let Overview { now, pause, boards, agents, .. } = overview;
    let width = agents.iter().map(|agent| one_line(&agent.name).width()).max().unwrap_or(0);
    let question = |question: &crate::hub::Question| {
        [format!("#{}  {}", question.id, question.text), format!("    {}", question.terms(*now))]
    };
    let mut blocks = vec![block("Paused", pause_lines(pause))];
    blocks.extend(boards.iter().map(|board| block(&board.name, board_lines(board, *now))));
    blocks.push(block("Agents", agents.iter().flat_map(|agent| agent_lines(agent, width, verbose, *now))));
    blocks.push(block("Open questions", overview.questions.iter().flat_map(question)));
    blocks.concat()
}

fn pause_lines(pause: &Pause) -> Vec<String> {
    let line = |what: &str, reason: &String, flag: &str| {
        format!("{what}: {} (`karr-foundation resume{flag}` ends it)", or_no_reason(reason))
    };
    let everything = pause.everything.iter().map(|reason| line("everything", reason, ""));
    everything.chain(pause.triage.iter().map(|reason| line("triage", reason, " --triage"))).collect()
}

fn board_lines(board: &BoardSummary, now: Time) -> Vec<String> {
    let contents = &board.contents;
    let mut lines = Vec::new();
    if contents.is_known {
        let (total, flags) =
            (counted(contents.counts.values().sum(), "task"), flags(contents, now).join(", "));
        lines.push(if flags.is_empty() { total } else { format!("{total}  [{flags}]") });
    }
    let counts: Vec<String> =
        contents.counts.iter().map(|(status, count)| format!("{status}:{count}")).collect();
    lines.extend((!counts.is_empty()).then(|| counts.join("  ")));
    let mut detail = |label: &str, text: &str| {
        lines.extend((!text.is_empty()).then(|| format!("{:13}{text}", format!("{label}:"))));
    };
    match (&contents.disabled, &contents.staffing) {
        (Some(reason), _) => detail("disabled", or_no_reason(reason)),
        (None, Staffing::Broken(problem)) => detail("agent-error", problem),
        (None, Staffing::Waiting(why)) => detail("waiting", why),
        _ => {}
    }
    contents.forge_troubles.iter().for_each(|trouble| detail("forge", trouble));
    contents.runs.iter().for_each(|run| detail("run", &run_line(run, now)));
    detail("in-progress", &ids(contents.in_progress.iter().copied()));
    detail("blocked", &ids(contents.blocked.iter().map(|card| card.id)));
    for KeptWorktree { worktree, state, .. } in &contents.worktrees {
        let state = match state {
            WorktreeState::Clean => "",
            WorktreeState::Uncommitted => " (uncommitted work)",
            WorktreeState::Unknown => " (could not be read)",
        };
        detail(
            "worktree",
            &format!("#{} on {} in {}{state}", worktree.card, worktree.branch(), worktree.dir().display()),
        );
    }
    match &board.next {
        Ok(plan) => detail("next", &format!("run {plan}")),
        Err(hold) => detail("next", &format!("skip -- {}", hold.explain(now))),
    }
    lines
}

fn run_line(run: &LiveRun, now: Time) -> String {
    let worker = match &run.worker {
        Worker::Agent(name) => format!("agent '{name}'"),
        Worker::Command => "its command".to_owned(),
        Worker::Supervisor => "no agent just now".to_owned(),
    };
    let parts = [
        run.card.map(|id| format!("#{id}")),
        Some(worker),
        Some(format!("for {}", clock::span(run.elapsed(now)))),
        run.cost_usd.map(|cost| format!("{} so far", dollars(cost))),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

fn flags(contents: &Contents, now: Time) -> Vec<String> {
    let cooldown = contents.cooldown.as_ref().map(|wait| {
        format!("cooldown {}s ({})", clock::between(now, wait.until).as_secs_f64().ceil(), wait.cause)
    });
    let agent = match &contents.staffing {
        Staffing::Nobody => None,
        Staffing::Command => Some("agent".to_owned()),
        Staffing::Named { name, failing } => {
            Some(format!("agent:{name}{}", if *failing { " failing" } else { "" }))
        }
        Staffing::Waiting(_) => Some("agent-waiting".to_owned()),
        Staffing::Broken(_) => Some("agent-error".to_owned()),
    };
    let flags = [
        contents.disabled.as_ref().map(|_| "disabled".to_owned()),
        contents.running.then(|| "agent-running".to_owned()),
        cooldown,
        if contents.disabled.is_none() { agent } else { None },
    ];
    flags.into_iter().flatten().collect()
}

fn ids(ids: impl Iterator<Item = CardId>) -> String {
    ids.map(|id| format!("#{id}")).collect::<Vec<_>>().join(", ")
}

fn agent_lines(summary: &AgentSummary, width: usize, verbose: bool, now: Time) -> Vec<String> {
    let name = one_line(&summary.name);
    let beside_name = |text: &str| format!("{name}{}  {text}", " ".repeat(width - name.width()));
    let agent = match &summary.agent {
        Ok(agent) => agent,
        Err(problem) => return vec![beside_name(&format!("broken ({problem})"))],
    };
    let state = match (&summary.failing, &summary.last_outage) {
        (Some(failing), _) => {
            format!("failing since {}: {}", clock::when(failing.since, now), failing.wait.in_words(now))
        }
        (None, Some(outage)) => {
            let (length, end) = (outage_length(outage.seconds()), clock::when(outage.recovered_at(), now));
            format!("ok (last outage {length}, back at {end})")
        }
        (None, None) => "ok".to_owned(),
    };
    let role = if agent.definition.coordinator { "  (coordinator)" } else { "" };
    let mut lines = vec![beside_name(&format!("{state}{role}"))];
    if verbose {
        let kind = format!("kind: {}", agent.kind.name());
        let description = agent.definition.description.iter().flat_map(|text| text.lines());
        lines.extend(
            [kind.as_str()].into_iter().chain(description).map(|line| format!("{:width$}  {line}", "")),
        );
    }
    lines
}

fn outage_length(seconds: u64) -> String {
    match seconds {
        ..90 => format!("{seconds}s"),
        90..5400 => format!("{}m", seconds / 60),
        _ => format!("{:.1}h", seconds as f64 / 3600.0),
    }
}

pub fn json(overview: &Overview) -> Value {
    let Overview { now, pause, boards, agents, .. } = overview;
    json!({
        "paused": pause.everything.is_some(),
        "pause_reason": pause.everything,
        "triage_paused": pause.everything.is_some() || pause.triage.is_some(),
        "boards": boards.iter().map(|board| board_json(board, *now)).collect::<Value>(),
        "agents": agents.iter().map(agent_json).collect::<Value>(),
        "questions": overview.questions.iter().map(|question| question.to_json(*now)).collect::<Value>(),
    })
}

fn board_json(board: &BoardSummary, now: Time) -> Value {
    let contents = &board.contents;
    let next = match &board.next {
        Ok(plan) => json!({"action": "run", "reason": plan.to_string(), "until": null}),
        Err(hold) => {
            json!({"action": "skip", "reason": hold.explain(now), "until": hold.until.map(clock::utc_stamp)})
        }
    };
    let worktree = |KeptWorktree { worktree, state, .. }: &KeptWorktree| {
        let uncommitted = match state {
            WorktreeState::Clean => Some(false),
            WorktreeState::Uncommitted => Some(true),
            WorktreeState::Unknown => None,
        };
        let path = worktree.dir().to_string_lossy();
        json!({"card": worktree.card, "branch": worktree.branch(), "path": path, "uncommitted": uncommitted})
    };
    let run = |run: &LiveRun| {
        let agent = if let Worker::Agent(name) = &run.worker { Some(name) } else { None };
        let (started, seconds) = (clock::utc_stamp(run.started), run.elapsed(now).as_secs());
        json!({"card": run.card, "agent": agent, "started": started, "seconds": seconds, "cost_usd": run.cost_usd})
    };
    json!({
        "name": board.name,
        "path": board.path.to_string_lossy(),
        "counts": contents.counts,
        "running": contents.running,
        "runs": contents.runs.iter().map(run).collect::<Value>(),
        "blocked": contents.blocked.iter().map(|card| card.id).collect::<Value>(),
        "worktrees": contents.worktrees.iter().map(worktree).collect::<Value>(),
        "next": next,
    })
}

fn agent_json(summary: &AgentSummary) -> Value {
    let (agent, failing) = (summary.agent.as_ref(), summary.failing.as_ref());
    let (state, error) = match (agent, failing) {
        (Err(problem), _) => ("broken", Some(problem)),
        (Ok(_), Some(failing)) => ("failing", Some(&failing.error)),
        (Ok(_), None) => ("ok", None),
    };
    json!({
        "name": summary.name,
        "kind": agent.ok().map(|agent| agent.kind.name()),
        "coordinator": agent.is_ok_and(|agent| agent.definition.coordinator),
        "state": state,
        "error": error,
        "since": failing.map(|failing| clock::utc_stamp(failing.since)),
        "until": failing.map(|failing| clock::utc_stamp(failing.wait.until)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_given_in_the_unit_that_suits_it() {
        assert_eq!([89, 90, 5399, 5400].map(outage_length), ["89s", "1m", "89m", "1.5h"]);
    }
}
