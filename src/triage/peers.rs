//! Who else is on it: what an agent should know before it touches an issue.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::event::storable;
use super::family::Failure;
use super::{FINGERPRINT_VARIABLE, Issue, IssueState, Summary, board_dir, card};
use crate::base::{clock, text};
use crate::board::{Board, CardId};
use crate::config::Config;
use crate::process::{self, Ending, Stop};

const MOST_LISTED: usize = 30;
const LONGEST_LINE: usize = 200;
const LONGEST_OUTPUT: usize = 8 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);
/// `EX_TEMPFAIL`: the exit code with which `peers_command` says that somebody else is on it.
const TAKEN: i32 = 75;
/// Set for `peers_command`, so that it can call `triage show` without being called again.
const ASKING_VARIABLE: &str = "KARR_PEERS";

#[derive(Default, Serialize)]
pub struct Peers {
    siblings: Vec<Summary>,
    cards: Vec<OpenCard>,
    commits: Vec<String>,
    command: Option<Answer>,
    /// What could not be looked at.
    problems: Vec<String>,
}

#[derive(Serialize)]
struct OpenCard {
    id: CardId,
    status: String,
    title: String,
}

#[derive(Serialize)]
struct Answer {
    exit: i32,
    output: String,
}

/// Whether two issues of one owner are the same failure, seen on another surface or through a wrapper.
pub(super) fn are_siblings(one: &Issue, other: &Issue) -> bool {
    fn failure(issue: &Issue) -> Failure<'_> {
        Failure { family: &issue.family, samples: &issue.samples }
    }
    let is_escalation_of = |a: &Issue, b: &Issue| b.escalated_to.as_ref() == Some(&a.fingerprint);
    one.owner == other.owner
        && one.fingerprint != other.fingerprint
        && other.state != IssueState::Skipped
        && !is_escalation_of(one, other)
        && !is_escalation_of(other, one)
        && failure(one).is_akin_to(failure(other))
}

impl Peers {
    /// A fresh snapshot. What cannot be gathered is named in it, and stops nothing.
    pub fn gather(config: &Config, issue: &Issue, all: &[Issue]) -> Peers {
        let siblings = all.iter().filter(|other| are_siblings(issue, other)).take(MOST_LISTED);
        let mut peers = Peers { siblings: siblings.map(Summary::from).collect(), ..Peers::default() };
        let looked = card::board_of(config, &issue.owner).and_then(|board| peers.look_at(&board, issue));
        peers.problems.extend(looked.err().map(|error| format!("{error:#}")));
        peers
    }

    /// Adds what `peers_command` says.
    pub fn ask_command(&mut self, config: &Config, issue: &Issue, stop: &Stop) {
        if let Err(error) = self.ask(config, issue, stop) {
            self.problems.push(format!("{error:#}"));
        }
    }

    /// For a run, for which no program of the owner's is started.
    pub fn skip_command(&mut self, config: &Config) {
        if config.triage.as_ref().is_some_and(|triage| triage.peers_command.is_some()) {
            self.problems
                .push("peers_command is not asked during a run; the prompt has its answer".to_owned());
        }
    }

    pub(super) fn is_taken(&self) -> bool {
        self.command.as_ref().is_some_and(|answer| answer.exit == TAKEN)
    }

    fn look_at(&mut self, board: &Board, issue: &Issue) -> Result<()> {
        let line = |line: &str| text::one_line(&storable(line, LONGEST_LINE));
        let snapshot = board.snapshot()?;
        let open = snapshot.cards.values().rev().filter(|card| !snapshot.config.is_terminal(&card.status));
        self.cards = open
            .filter(|card| Some(card.id) != issue.card)
            .take(MOST_LISTED)
            .map(|card| OpenCard { id: card.id, status: line(&card.status), title: line(&card.title) })
            .collect();
        // Every branch, since somebody's fix may not be merged yet.
        let log = board.repo().git(["log", "--branches", "--remotes", "-15", "--format=%h %cs %s"]).succeed();
        match log {
            Ok(log) => self.commits = log.lines().map(line).collect(),
            // A repository without a commit has no log.
            Err(_) if board.repo().raw().head().is_err() => {}
            Err(error) => self.problems.push(format!("{error:#}")),
        }
        Ok(())
    }

    fn ask(&mut self, config: &Config, issue: &Issue, stop: &Stop) -> Result<()> {
        let Some(command) = config.triage.as_ref().and_then(|triage| triage.peers_command.as_ref()) else {
            return Ok(());
        };
        if (config.surroundings.variable)(ASKING_VARIABLE).is_some() {
            return Ok(());
        }
        let mut shell = process::shell(command, board_dir(config, &issue.owner)?);
        process::equip(&mut shell, config)?;
        shell.env(FINGERPRINT_VARIABLE, &issue.fingerprint).env(ASKING_VARIABLE, "1");
        let (ending, output) = process::run_aside(&shell, "", TIMEOUT, stop)?;
        if ending == Ending::TimedOut {
            self.problems.push(format!("peers_command did not end within {}", clock::span(TIMEOUT)));
        }
        self.command = Some(Answer { exit: ending.exit_code(), output: storable(&output, LONGEST_OUTPUT) });
        Ok(())
    }
}

impl fmt::Display for Peers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut section = |title: &str, lines: Vec<String>| {
            writeln!(f, "{title}:{}", if lines.is_empty() { " none" } else { "" })?;
            lines.iter().try_for_each(|line| writeln!(f, "  {}", text::one_line(line)))
        };
        let sibling = |it: &Summary| format!("{} {} {}: {}", it.fingerprint, it.state, it.surface, it.family);
        section("Sibling issues", self.siblings.iter().map(sibling).collect())?;
        let card = |card: &OpenCard| format!("#{} [{}] {}", card.id, card.status, card.title);
        section("Other open cards", self.cards.iter().map(card).collect())?;
        section("Recent commits", self.commits.clone())?;
        if let Some(Answer { exit, output }) = &self.command {
            section(&format!("peers_command (exit {exit})"), output.lines().map(str::to_owned).collect())?;
        }
        if self.problems.is_empty() {
            Ok(())
        } else {
            section("Could not be looked at", self.problems.clone())
        }
    }
}
