//! One run of an agent on a board, from its reservation in the budgets to the end of its command.

use std::path::PathBuf;
use std::time::Duration;

use super::judging::{RunOrder, Unjudged};
use super::spending::{Keep, Spending};
use super::{Assignment, Halt, Handling, Judged, Pass, history, run_served};
use crate::agent::{Agent, Conversation, Transcript};
use crate::base::clock;
use crate::exec::{Command, Place, Program, Rights, Role};
use crate::process::{Ending, Limits};

const DEFAULT_STALL: Duration = Duration::from_secs(15 * 60);

pub struct AgentRun<'a> {
    pub role: Role,
    pub agent: &'a Agent,
    pub prompt: String,
    pub place: Place,
    pub rights: Rights,
    pub runtime: Option<Duration>,
    pub order: RunOrder,
    pub handling: Handling,
    pub assignment: Assignment,
}

impl<'a> AgentRun<'a> {
    /// Runs it, judges it, and draws the consequences for the agent and the ledger.
    pub fn start(self, pass: &mut Pass, keep: Keep) -> Result<Judged, Halt> {
        self.execute(pass, None, keep)?.judge(pass)
    }

    /// The same, on an earlier conversation. `None` if the CLI refuses that, which leaves no trace but in the log.
    pub fn resume(
        self,
        pass: &mut Pass,
        conversation: Conversation,
        keep: Keep,
    ) -> Result<Option<Judged>, Halt> {
        pass.event(format!(
            "RESUME conversation {}, for its run {}",
            conversation.id,
            conversation.runs.len() + 1
        ));
        let run = self.execute(pass, Some(conversation), keep)?;
        if !run.was_refused() {
            return run.judge(pass).map(Some);
        }
        pass.event("NOTE the CLI could not resume the conversation -- starting afresh, at no charge");
        keep(None);
        history::cancel(pass, run.row);
        Ok(None)
    }

    fn execute(
        self,
        pass: &mut Pass,
        resumed: Option<Conversation>,
        keep: Keep,
    ) -> Result<Unjudged<'a>, Halt> {
        let AgentRun { role, agent, prompt, place, rights, runtime, order, handling, assignment } = self;
        let (before, mut transcript) = (pass.facts.board.clone(), Transcript::of_run(agent, resumed));
        let stall = pass.facts.settings.stall_timeout.or(agent.kind.streams().then_some(DEFAULT_STALL));
        let limits = Limits { runtime, stall: stall.filter(|stall| !stall.is_zero()) };
        let subject = pass
            .card()
            .and_then(|id| before.cards.get(&id))
            .map(|card| format!("#{} {}", card.id, card.title));
        // Codex keeps a git directory read-only unless it is named.
        let mut writable: Vec<PathBuf> = match pass.checkout.repo() {
            Some(_) if place.dir != pass.checkout.path => vec![place.dir.join(".git")],
            Some(repo) => [repo.common_dir(), repo.raw().path()].map(|dir| dir.components().collect()).into(),
            None => Vec::new(),
        };
        writable.dedup();
        let is_confined = rights.sandbox().is_some();
        let is_charged = role == Role::Agent && handling == Handling::ByTheBoard;
        let started = clock::now();
        pass.record.notes.uncharged_since = is_charged.then_some(started);
        let budgets = history::budgets(pass, agent);
        let ended = history::reserve(pass, &budgets, started).and_then(|row| {
            let mut spending = Spending::new(budgets, agent.definition.max_run_tokens, row, keep);
            let program = Program::Agent {
                agent,
                prompt,
                writable,
                transcript: &mut transcript,
                allowance: &mut spending,
            };
            let command = Command { role, program, place, rights, limits, subject };
            let (ran, acts) =
                run_served(pass, command, assignment).inspect_err(|_| history::cancel(pass, row))?;
            if ran.ending == Ending::OverBudget {
                let passed = spending.passed_budget(&transcript.spent());
                let passed = passed.unwrap_or_else(|| "its estimated cost had passed a budget".to_owned());
                pass.event(format!(
                    "BUDGET {passed} -- the run was ended, and does not count against the card"
                ));
            }
            Ok((row, ran, acts))
        });
        pass.record.notes.uncharged_since = None;
        let (row, ran, acts) = ended?;
        Ok(Unjudged {
            role,
            agent,
            order,
            is_charged,
            is_confined,
            started,
            before,
            row,
            ran,
            acts,
            transcript,
        })
    }
}
