//! Everything that waits for a person, however long it has waited, each with the command that settles it.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::card_needs::{of_cards, of_waiting, waiting_on};
use super::failing::{Demand, Failures, Remedy};
use super::need::{Kind, Need};
use crate::base::clock::{HOUR, Time};
use crate::base::text::quote;
use crate::board::CardId;
use crate::config::{Config, board_name};
use crate::hub::{self, Policy, Question};
use crate::ledger::runs::Run;
use crate::operate::Overview;
use crate::operate::overview::{AgentSummary, BoardSummary, Staffing, excerpt};
use crate::operate::review;
use crate::operate::wording::{counted, karr_command, local, or_no_reason, own_command, shell_path};
use crate::run::{Machine, Plan, Reason};
use crate::{notify, triage};

/// Work that is ready for longer than this is not just waiting for the next tick.
const NEGLECT: Duration = HOUR.saturating_mul(3);

/// `runs` are those of the last days, oldest first.
pub fn gather(machine: &Machine, overview: &Overview, runs: &[Run]) -> Result<Vec<Need>> {
    let (config, mut in_review) = (&machine.config, Vec::new());
    let mut needs = of_machine(config, overview)?;
    needs.extend(overview.agents.iter().filter_map(|agent| of_agent(config, overview, agent, runs)));
    let is_defaulted = |question: &&Question| {
        question.policy == Policy::UseDefault
            && question.deadline.is_some_and(|deadline| deadline <= overview.now)
    };
    needs.extend(
        overview.questions.iter().filter(|open| !is_defaulted(open)).map(|open| of_question(config, open)),
    );
    for step in hub::troubled_steps(config) {
        let (place, title) = (
            format!("step {}", step.id),
            format!("The chain waits for a new plan, as this step is {}", step.state.name()),
        );
        needs.push(Need::new(
            Kind::Blocked,
            &place,
            &title,
            step.detail().map(excerpt),
            own_command(config, "chain --show"),
        ));
    }
    let issues = triage::needing_a_person(config)?;
    for issue in &issues {
        let (place, state) = (format!("{} {}", issue.owner, issue.surface), issue.state);
        let detail =
            issue.note.as_deref().map_or(state.to_string(), |note| format!("{state}: {}", excerpt(note)));
        let settle = own_command(config, &format!("triage record-outcome {} fixed", issue.fingerprint));
        needs.push(Need::new(Kind::Issue, &place, &excerpt(&issue.family), Some(detail), settle));
    }
    for board in &overview.boards {
        // Such a card moves on by itself once its question or its issue is settled.
        let is_listed_above = |id: CardId| {
            let mut waiting = overview.questions.iter().filter_map(|question| question.card.as_ref());
            waiting.any(|waiting| waiting.id == id && board_name(&waiting.repo) == board.name)
                || (board.contents.triage_cards.contains(&id)
                    && issues.iter().any(|issue| issue.card == Some(id)))
        };
        needs.extend(of_board(config, board).or_else(|| of_command(config, board, runs, overview.now)));
        needs.extend(board.contents.forge_troubles.iter().map(|trouble| {
            Need::new(
                Kind::Stopped,
                &board.name,
                "Its forge is in trouble",
                Some(trouble.clone()),
                own_command(config, "doctor"),
            )
        }));
        needs.extend(of_cards(config, board, is_listed_above));
        if board.contents.in_review > 0 {
            let waiting =
                waiting_on(machine, board).inspect_err(|error| warn!("{error:#}")).unwrap_or_default();
            in_review.extend(waiting.into_iter().filter(|each| !is_listed_above(each.evidence.card)));
        }
    }
    review::sort_worst_first(&mut in_review);
    needs.extend(in_review.into_iter().map(|waiting| of_waiting(config, waiting)));
    needs.sort_by_key(|need| need.kind);
    Ok(needs)
}

fn of_machine(config: &Config, overview: &Overview) -> Result<Vec<Need>> {
    let mut needs = Vec::new();
    let mut stopped = |place: &str, title: &str, detail: &str, arguments: &str| {
        needs.push(Need::new(
            Kind::Stopped,
            place,
            title,
            Some(detail.to_owned()),
            own_command(config, arguments),
        ));
    };
    match (&overview.pause.everything, &overview.pause.triage) {
        (Some(reason), _) => stopped("this machine", "Everything is paused", or_no_reason(reason), "resume"),
        (_, Some(reason)) => {
            stopped("this machine", "Triage is paused", or_no_reason(reason), "resume --triage")
        }
        _ => {}
    }
    // An unreachable remote, a failing `setup` and a dead timer all look like this from here.
    let is_neglected = |board: &&BoardSummary| {
        let ready_since =
            board.contents.workable_since.map(|since| since.max(board.contents.last_run.unwrap_or(since)));
        matches!(board.next, Ok(Plan::Agent { .. }))
            && ready_since.is_some_and(|since| since < overview.now - NEGLECT)
    };
    let neglected: Vec<&str> =
        overview.boards.iter().filter(is_neglected).map(|board| board.name.as_str()).collect();
    if !neglected.is_empty() && !overview.boards.iter().any(|board| board.contents.running) {
        let detail = format!("On {}", excerpt(&neglected.join(", ")));
        stopped("this machine", "Work has been ready for hours, and no agent has started", &detail, "doctor");
    }
    for backlog in notify::backlog(config)? {
        let title = format!("{} cannot be sent", counted(backlog.waiting, "notification"));
        stopped(&backlog.channel, &title, &backlog.error, "doctor");
    }
    Ok(needs)
}

fn of_agent(config: &Config, overview: &Overview, agent: &AgentSummary, runs: &[Run]) -> Option<Need> {
    let is_its = |board: &&BoardSummary| matches!(&board.contents.staffing, Staffing::Named { name, .. } if *name == agent.name);
    let failures = Failures {
        runs: runs.iter().filter(|run| run.agent.as_ref() == Some(&agent.name)).collect(),
        failing: agent.failing.clone().map(|failing| (failing.since, failing.wait.cause, failing.wait.end)),
        demand: overview.boards.iter().filter(is_its).map(Demand::of).max().unwrap_or(Demand::None),
    };
    let trouble = failures.trouble(overview.now)?;
    let is_confined = overview.boards.iter().any(|board| board.contents.logins.contains(&agent.name));
    let command = match &trouble.remedy {
        Remedy::LogIn if is_confined => format!("login {}", quote(&agent.name)),
        Remedy::LogIn | Remedy::Wake => format!("wake --agent {}", quote(&agent.name)),
        Remedy::ReadLog(Some(board)) => format!("logs {}", shell_path(config, Path::new(board))),
        Remedy::ReadLog(None) => "doctor".to_owned(),
    };
    let place = format!("agent {}", agent.name);
    Some(Need::new(Kind::Stopped, &place, trouble.title, Some(trouble.detail), own_command(config, &command)))
}

/// The trouble of a board's plain command. A named agent's is listed once, and not for each of its boards.
fn of_command(config: &Config, board: &BoardSummary, runs: &[Run], now: Time) -> Option<Need> {
    let contents = &board.contents;
    if !matches!(contents.staffing, Staffing::Command) || contents.workable == 0 {
        return None;
    }
    let runs = runs.iter().filter(|run| run.agent.is_none() && board.real_path == Path::new(&run.path));
    let mut failures = Failures { runs: runs.collect(), failing: None, demand: Demand::of(board) };
    failures.failing = failures.outage().map(|(since, cause)| (since, cause, contents.last_wait));
    let (trouble, path) = (failures.trouble(now)?, shell_path(config, &board.path));
    let command = match (&trouble.remedy, contents.logins.first()) {
        (Remedy::LogIn, Some(name)) => format!("login {}", quote(name)),
        (Remedy::LogIn | Remedy::Wake, _) => format!("wake {path}"),
        (Remedy::ReadLog(_), _) => format!("logs {path}"),
    };
    Some(Need::new(
        Kind::Stopped,
        &board.name,
        trouble.title,
        Some(trouble.detail),
        own_command(config, &command),
    ))
}

fn of_question(config: &Config, question: &Question) -> Need {
    let card = question.card.as_ref().map(|card| format!("{} #{}", board_name(&card.repo), card.id));
    let default = if question.policy == Policy::UseDefault {
        question.default.as_ref().zip(question.deadline)
    } else {
        None
    };
    let details = [
        question.context.as_deref().map(excerpt),
        (!question.options.is_empty())
            .then(|| format!("Options: {}.", excerpt(&question.options.join(", ")))),
        default.map(|(answer, deadline)| {
            format!("Becomes '{}' on {}.", excerpt(answer), local(deadline, "%a %-d %b at %H:%M"))
        }),
    ];
    let detail =
        Some(details.into_iter().flatten().collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty());
    let answer = own_command(config, &format!("answer {} ANSWER", question.id));
    Need::new(Kind::Question, card.as_deref().unwrap_or("hub"), &excerpt(&question.text), detail, answer)
}

fn of_board(config: &Config, board: &BoardSummary) -> Option<Need> {
    let path = shell_path(config, &board.path);
    let stopped = |title: &str, detail: String, command| {
        Need::new(Kind::Stopped, &board.name, title, Some(detail), command)
    };
    if let Some(failure) = &board.contents.red_base {
        let detail = format!(
            "{failure}. Mend the base or the settings, and the board goes on; or have it go on anyway"
        );
        return Some(stopped(
            "The base fails its own checks",
            detail,
            own_command(config, &format!("wake {path}")),
        ));
    }
    let hold = board.next.as_ref().err().filter(|hold| hold.is_trouble())?;
    let command = match hold.reason {
        Reason::Untrusted(_) => own_command(config, &format!("trust {path}")),
        Reason::ReadOnly(_) => karr_command(config, &board.path, "readonly"),
        _ => own_command(config, "doctor"),
    };
    Some(stopped("The board cannot run", hold.to_string(), command))
}
