//! The passes that work no card: the `on_drained` hook, a chain's shell step and the coordination agent.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::json;

use super::command::Role;
use super::{Interrupted, Shift};
use crate::agent::Agent;
use crate::base::clock;
use crate::process::Ending;
use crate::run::{Outcome, Worked};

impl Shift<'_> {
    /// The hook's exit code and output are recorded, and never held against the board or its agent.
    pub fn hook(&mut self, suppressed: bool) -> Result<()> {
        let (settings, before) = (self.facts.settings.clone(), self.facts.board.fingerprint.clone());
        let Some(hook) = settings.on_drained.filter(|_| !suppressed) else {
            let (rounds, cap) =
                (self.facts.state.on_drained_rounds.unwrap_or(0), settings.on_drained_max_rounds);
            self.event(format!(
                "ON-DRAINED suppressed -- it made work {rounds} times in a row (on_drained_max_rounds: {cap}); --force runs it again"
            ));
            self.remember(|state| state.on_drained_suppressed = Some(before));
            return Ok(());
        };
        let exit =
            self.run_script(Role::Hook, &hook, None, settings.on_drained_max_runtime)?.ending.exit_code();
        self.facts.refresh(self.checkout)?;
        let made_work = self.facts.board.fingerprint != before;
        self.event(format!(
            "ON-DRAINED exit={exit}{}",
            if made_work { " -- the board moved, so it is no longer drained" } else { "" }
        ));
        self.remember(|state| {
            (state.hash, state.on_drained_hash) = (Some(self.facts.board.fingerprint.clone()), Some(before));
            state.on_drained_rounds =
                Some(if made_work { state.on_drained_rounds.unwrap_or(0).saturating_add(1) } else { 0 });
            state.on_drained_suppressed = None;
            let at = clock::local_stamp(clock::now());
            state.last_on_drained = Some(json!({"at": at, "exit": exit, "made_work": u8::from(made_work)}));
        });
        Ok(())
    }

    pub fn no_ticket(&mut self) -> Worked {
        self.event("TICKET none assignable -- no agent run");
        self.remember(|state| state.last_outcome = Some(Outcome::Idle));
        Worked::new(Outcome::Idle, Ending::Exited(0))
    }

    pub fn shell_step(&mut self, command: &str, timeout: Option<Duration>) -> Result<Worked> {
        let runtime = timeout.or(self.facts.settings.max_runtime).filter(|limit| !limit.is_zero());
        let ran = self.run_script(Role::Chain, command, None, runtime)?;
        Ok(Worked::new(if ran.succeeded() { Outcome::Progress } else { Outcome::Stuck }, ran.ending))
    }

    pub fn coordinate(&mut self, agent: &Agent, prompt: &str, wanted: &str) -> Result<Worked> {
        self.event(format!("COORDINATION wanted: {wanted}"));
        let ran =
            self.recorded_run(Role::Coordinator, agent, prompt.to_owned(), self.facts.settings.max_runtime)?;
        // Its job is to talk about other agents' errors, so what it prints is excused as if the board had moved.
        let mut verdict = ran.transcript.judge(ran.ending, true, &[], clock::now());
        verdict.excused = None;
        self.judge_agent(agent, &verdict, ran.ending, ran.elapsed);
        self.finish_row(agent, &verdict, &ran, Outcome::Progress, None);
        if matches!(ran.ending, Ending::Interrupted(_)) {
            bail!(Interrupted);
        }
        self.log_verdict(&verdict, ran.ending);
        let reported = verdict.report.as_ref().map(|report| report.ended().to_owned());
        self.event(match &verdict.fault {
            Some(fault) => format!("COORDINATION failed: {}", fault.label),
            None => format!("COORDINATION {}", reported.as_deref().unwrap_or("done")),
        });
        let outcome = if verdict.fault.is_some() { Outcome::CommonError } else { Outcome::Progress };
        Ok(Worked { fault: verdict.fault, reported, ..Worked::new(outcome, ran.ending) })
    }
}
