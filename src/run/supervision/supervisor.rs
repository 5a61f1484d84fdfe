//! The supervisor's side: asks the gate again under the lock, with the remote's latest, and does what it says.

use anyhow::{Result, bail};

use super::Limits;
use super::locks::{self, BoardLock};
use crate::base::lock::Lock;
use crate::process::Ending;
use crate::run::pass::{Interrupted, Shift};
use crate::run::record::{self, Passes, Record};
use crate::run::{
    BoardFacts, Checkout, Hold, Job, Machine, MachineFacts, Outcome, Pass, Plan, Reason, Work, Worked,
};

/// Far more than the dead passes, agents and hook of one job come to.
const MOST_TURNS: usize = 64;

/// Does the job in this process, which must have no other children.
pub fn supervise(machine: &Machine, job: &Job, limits: &Limits) -> Pass {
    let serve = || {
        machine.stop.catch_signals()?;
        let checkout = Checkout::open(&machine.config, &machine.config.candidate(&job.board))?;
        let slot = None;
        Supervisor {
            machine,
            checkout: &checkout,
            work: &job.work,
            limits,
            slot,
            spent: Vec::new(),
            after_pass: false,
        }
        .serve()
    };
    match serve() {
        Ok(worked) => Pass::Worked(worked),
        Err(_) if machine.stop.signal().is_some() => Pass::Interrupted,
        Err(error) => error.downcast().map_or_else(|error| Pass::Failed(format!("{error:#}")), Pass::Held),
    }
}

struct Supervisor<'a> {
    machine: &'a Machine,
    checkout: &'a Checkout,
    work: &'a Work,
    limits: &'a Limits,
    /// The machine's slot, kept from the first turn to the last.
    slot: Option<Lock>,
    /// Agents that have handed over.
    spent: Vec<String>,
    after_pass: bool,
}

/// What one turn under the lock leaves to do.
enum Turn {
    /// Ask again. The job's result so far comes along.
    Again(Option<Worked>),
    /// The job is done, with this result unless it has one already.
    Over(Option<Worked>),
}

impl Supervisor<'_> {
    fn serve(&mut self) -> Result<Worked> {
        let mut result = None;
        for _ in 0..MOST_TURNS {
            match self.turn() {
                Ok(Turn::Again(worked)) => result = worked.or(result),
                Ok(Turn::Over(worked)) => {
                    return Ok(worked.or(result).unwrap_or(Worked::new(Outcome::Idle, Ending::Exited(0))));
                }
                Err(error) => {
                    // That the next agent is busy is for the crew to hear, which can wait for it.
                    let is_just_held =
                        |hold: &Hold| !hold.is_trouble() && !matches!(hold.reason, Reason::Busy(_));
                    return result.filter(|_| error.downcast_ref().is_some_and(is_just_held)).ok_or(error);
                }
            }
        }
        bail!(
            "the records in {} cannot be settled; check that you can write there",
            self.checkout.private.display()
        )
    }

    fn plan(&self, facts: &BoardFacts) -> Result<Plan, Hold> {
        let mut machine_facts = MachineFacts::take(self.machine);
        machine_facts.spent.clone_from(&self.spent);
        if self.after_pass {
            machine_facts.next_after_pass(self.checkout, facts, self.work)
        } else {
            machine_facts.next(self.checkout, facts, self.work)
        }
    }

    fn turn(&mut self) -> Result<Turn> {
        let (machine, checkout, work) = (self.machine, self.checkout, self.work);
        if machine.stop.signal().is_some() {
            bail!(Interrupted);
        }
        let mut facts = BoardFacts::at(machine, checkout).map_err(Hold::broken)?;
        let shared = !matches!(self.plan(&facts)?, Plan::Hook { .. }) && facts.shares(work);
        let _lock = BoardLock::take(checkout, shared.then_some(facts.settings.parallel))?;
        let dead = self.clear_the_dead(&mut facts, shared)?;
        if self.slot.is_none() {
            self.slot = Some(locks::slot(&machine.config, None, self.limits.ceiling(&machine.config))?);
        }
        // The board may have waited hours for its turn.
        if !self.after_pass && dead.is_none() && matches!(work, Work::Board { .. } | Work::Ticket { .. }) {
            checkout.pull()?;
        }
        facts.refresh(checkout).map_err(Hold::broken)?;
        let (plan, has_hook) = (self.plan(&facts)?, facts.settings.on_drained.is_some());
        if let Some(record) = dead {
            Shift::resume(machine, checkout, work, facts, record)?.complete(|shift| shift.settle())?;
            return Ok(Turn::Again(None));
        }
        let agent_limit =
            if let Plan::Agent { agent, .. } = &plan { self.limits.of_agent(agent) } else { None };
        let _agent_slot =
            agent_limit.map(|(name, limit)| locks::slot(&machine.config, Some(name), limit)).transpose()?;
        Shift::begin(machine, checkout, work, facts, shared)?.complete(|shift| match (plan, work) {
            (Plan::Shell, Work::Shell { command, timeout, .. }) => {
                Ok(Turn::Over(Some(shift.shell_step(command, *timeout)?)))
            }
            (Plan::Agent { agent, .. }, Work::Coordinator { prompt, wanted, .. }) => {
                Ok(Turn::Over(Some(shift.coordinate(&agent, prompt, wanted)?)))
            }
            (Plan::Agent { agent, cards }, _) => {
                let pass = shift.agent_pass(&agent, &cards)?;
                if pass.hands_over && !work.is_triage() {
                    self.spent.extend(agent.name);
                    return Ok(Turn::Again(Some(pass.worked)));
                }
                Ok(self.then_hook(pass.worked, has_hook))
            }
            (Plan::NoTicket, _) => Ok(self.then_hook(shift.no_ticket(), has_hook)),
            (Plan::Hook { suppressed }, _) if !shared => shift.hook(suppressed).map(|()| Turn::Over(None)),
            // The pull took the last card away; the hook needs the checkout, which this turn does not hold.
            (Plan::Hook { .. } | Plan::Settle | Plan::Shell, _) => Ok(Turn::Again(None)),
        })
    }

    fn then_hook(&mut self, worked: Worked, has_hook: bool) -> Turn {
        self.after_pass = true;
        if has_hook && worked.fault.is_none() && !self.work.is_triage() {
            Turn::Again(Some(worked))
        } else {
            Turn::Over(Some(worked))
        }
    }

    /// Ends what dead passes left running, and brings `look` into line with the lock that is now ours. Returns
    /// a record that has something to settle.
    fn clear_the_dead(&self, facts: &mut BoardFacts, shared: bool) -> Result<Option<Record>> {
        // With the lock in our hands, such a record is of a pass that is dying, or that another tick is clearing.
        let is_in_the_way = |passes: &Passes| passes.running.iter().any(|pass| !shared || !pass.shared);
        if is_in_the_way(&record::passes(self.checkout)) {
            bail!(Hold::from(Reason::Locked(None)));
        }
        let dead = record::adopt_owing(self.checkout);
        (facts.passes, facts.is_locked) = (record::passes(self.checkout), false);
        facts
            .passes
            .running
            .retain(|pass| dead.as_ref().is_none_or(|dead| dead.notes.running.pid != pass.pid));
        if is_in_the_way(&facts.passes) || (facts.passes.owed && dead.is_none()) {
            bail!(Hold::from(Reason::Locked(None)));
        }
        facts.passes.owed = dead.is_some();
        Ok(dead)
    }
}
