//! Everything that waits for a person, however long it has waited, each with the command that settles it.

use std::time::Duration;

use anyhow::Result;

use super::{class_of, local, when};
use crate::base::clock::{DAY, HOUR};
use crate::base::text::{one_line, quote};
use crate::board::ARCHIVED;
use crate::classify::Class;
use crate::config::{Config, board_name};
use crate::hub::{self, Policy, Question};
use crate::ledger::Ledger;
use crate::ledger::runs::{self, Scope};
use crate::operate::Overview;
use crate::operate::overview::{BoardSummary, CardNote, Staffing, Whereabouts, excerpt};
use crate::operate::wording::{counted, karr_command, or_no_reason, own_command, shell_path};
use crate::run::{Plan, Reason};
use crate::{notify, triage};

/// Work that is ready for longer than this is not just waiting for the next tick.
const NEGLECT: Duration = HOUR.saturating_mul(3);

/// In order of urgency: first what stops whole boards.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Stopped,
    Question,
    Blocked,
    Issue,
    Review,
    Leftover,
}

impl Kind {
    pub fn label(self) -> &'static str {
        ["stopped", "question", "blocked", "issue", "review", "leftover"][self as usize]
    }
}

pub struct Need {
    pub kind: Kind,
    /// Such as `shop #4`.
    pub place: String,
    pub title: String,
    pub detail: Option<String>,
    pub command: String,
}

fn need(kind: Kind, place: &str, title: &str, detail: Option<String>, command: String) -> Need {
    let detail = detail.as_deref().map(one_line);
    Need { kind, place: one_line(place), title: one_line(title), detail, command: one_line(&command) }
}

pub fn gather(config: &Config, overview: &Overview) -> Result<Vec<Need>> {
    let mut needs = of_machine(config, overview)?;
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
        needs.push(need(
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
        needs.push(need(Kind::Issue, &place, &excerpt(&issue.family), Some(detail), settle));
    }
    for board in &overview.boards {
        // Such a card moves on by itself once its question or its issue is settled.
        let is_listed_above = |card: &CardNote| {
            let mut waiting = overview.questions.iter().filter_map(|question| question.card.as_ref());
            waiting.any(|waiting| waiting.id == card.id && board_name(&waiting.repo) == board.name)
                || (card.is_triage && issues.iter().any(|issue| issue.card == Some(card.id)))
        };
        needs.extend(of_board(config, board));
        needs.extend(of_cards(config, board, is_listed_above));
    }
    needs.sort_by_key(|need| need.kind);
    Ok(needs)
}

fn of_machine(config: &Config, overview: &Overview) -> Result<Vec<Need>> {
    let mut needs = Vec::new();
    let mut stopped = |place: &str, title: &str, detail: &str, arguments: &str| {
        needs.push(need(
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
    let ledger = Ledger::open_existing(&config.state_dir)?;
    for agent in &overview.agents {
        let Some((failing, ledger)) = agent.failing.as_ref().zip(ledger.as_ref()) else { continue };
        // `agents.state` has no room for the class; the run that failed has it.
        let runs = runs::since(ledger.connection(), Scope::Agent(&agent.name), failing.since - DAY)?;
        let class = runs.iter().rev().find_map(class_of);
        if let Some(advice) = class.and_then(advice) {
            let detail = format!("{}, since {}", failing.error, when(failing.since, overview.now));
            let is_confined = overview.boards.iter().any(|board| board.contents.logins.contains(&agent.name));
            let command = if is_confined && class == Some(Class::Auth) { "login" } else { "wake --agent" };
            stopped(
                &format!("agent {}", agent.name),
                advice,
                &detail,
                &format!("{command} {}", quote(&agent.name)),
            );
        }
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

/// What a person has to do about an error that waiting will not mend.
fn advice(class: Class) -> Option<&'static str> {
    class.needs_person().then_some(match class {
        Class::Auth => "The agent has to be logged in again",
        Class::Billing => "The agent's account needs credit",
        _ => "The agent's command cannot start",
    })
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
    need(Kind::Question, card.as_deref().unwrap_or("hub"), &excerpt(&question.text), detail, answer)
}

fn of_board(config: &Config, board: &BoardSummary) -> Option<Need> {
    let path = shell_path(config, &board.path);
    let stopped =
        |title: &str, detail: String, command| need(Kind::Stopped, &board.name, title, Some(detail), command);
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
    let Some(hold) = board.next.as_ref().err().filter(|hold| hold.is_trouble()) else {
        // A named agent's trouble is listed once, and not for each of its boards.
        let is_its_own = matches!(board.contents.staffing, Staffing::Command) && board.contents.workable > 0;
        if !is_its_own {
            return None;
        }
        let class = board.contents.last_error?;
        let command = match board.contents.logins.first() {
            Some(name) if class == Class::Auth => format!("login {}", quote(name)),
            _ => format!("wake {path}"),
        };
        return Some(stopped(
            advice(class)?,
            format!("Its last run ended in an error of class {class}"),
            own_command(config, &command),
        ));
    };
    let command = match hold.reason {
        Reason::Untrusted(_) => own_command(config, &format!("trust {path}")),
        Reason::ReadOnly(_) => karr_command(config, &board.path, "readonly"),
        _ => own_command(config, "doctor"),
    };
    Some(stopped("The board cannot run", hold.to_string(), command))
}

fn of_cards(config: &Config, board: &BoardSummary, is_listed: impl Fn(&CardNote) -> bool) -> Vec<Need> {
    let contents = &board.contents;
    let place = |id| format!("{} #{id}", board.name);
    let about = |kind, card: &CardNote, detail, arguments: String| {
        // Only its holder may change a claimed card.
        let claim =
            card.claimed_by.as_ref().map(|holder| format!(" --claim {}", quote(holder))).unwrap_or_default();
        need(
            kind,
            &place(card.id),
            &card.title,
            detail,
            karr_command(config, &board.path, &(arguments + &claim)),
        )
    };
    let blocked =
        contents.blocked.iter().filter(|card| card.status != ARCHIVED && !is_listed(card)).map(|card| {
            let reason = or_no_reason(card.block_reason.as_deref().unwrap_or_default()).to_owned();
            about(Kind::Blocked, card, Some(reason), format!("edit {} --unblock", card.id))
        });
    let lacking_code = contents.lacking_code.iter().map(|(card, missing)| {
        let detail = format!("It waits, as {missing}. Bring that work into the base. If it is there already, or not needed, remove the dependency");
        about(
            Kind::Blocked,
            card,
            Some(detail),
            format!("edit {} --remove-depends-on {}", card.id, missing.through),
        )
    });
    let stuck = contents.stuck.iter().map(|(card, obstacle)| {
        let logs =
            own_command(config, &format!("logs {} --card {}", shell_path(config, &board.path), card.id));
        need(
            Kind::Stopped,
            &place(card.id),
            &card.title,
            Some(format!("Its delivery cannot go on, as {obstacle}")),
            logs,
        )
    });
    let for_review = contents.for_review.iter().filter(|card| !is_listed(card)).map(|card| {
        let detail = card.work.as_ref().map(|work| match work {
            Whereabouts::Branch(branch) => format!("On branch {branch}"),
            Whereabouts::Commit { commit, remote: None } => {
                format!("At commit {commit}, which its branch lacks")
            }
            Whereabouts::Commit { commit, remote: Some(remote) } => {
                format!(
                    "At commit {commit}; get it with `git fetch {} refs/karr-work/{}`",
                    quote(remote),
                    card.id
                )
            }
        });
        about(Kind::Review, card, detail, format!("move {} {}", card.id, quote(&contents.final_status)))
    });
    let leftovers =
        contents.worktrees.iter().filter(|kept| kept.has_own_work && !kept.is_workable).map(|kept| {
            let look = format!("git -C {} status", shell_path(config, kept.worktree.dir()));
            let detail = format!("Commit it to {}, or discard it", kept.worktree.branch());
            need(
                Kind::Leftover,
                &place(kept.worktree.card),
                "Its worktree holds uncommitted work",
                Some(detail),
                look,
            )
        });
    stuck.chain(blocked).chain(lacking_code).chain(for_review).chain(leftovers).collect()
}
