//! The supervisor's side: asks the gate again under the lock, with the remote's latest, and does what it says.

use anyhow::anyhow;
use tracing::warn;

use super::agent_pass::agent_pass;
use super::{Limits, chores, resume};
use crate::base::clock;
use crate::base::lock::Lock;
use crate::exec::Interrupted;
use crate::run::record::{self, Passes, Record};
use crate::run::{
    self, BoardFacts, BoardLock, Checkout, Halt, Handling, Hold, Interpreter, Job, JobResult, Left, Looked,
    Machine, MachineFacts, Occupancy, Pass, Phase, Plan, Reason, Receipt, RunResult, Ticket, Work,
};
use crate::{delivery, forge};

/// Far more than the agents and the hook of one job come to.
const MOST_TURNS: usize = 64;

/// Does the job in this process, which must have no other children.
pub fn supervise(machine: &Machine, job: &Job, limits: &Limits, interpreter: Interpreter) -> JobResult {
    let receipt = match job.receipt.as_deref().map(Receipt::sign).transpose() {
        Ok(receipt) => receipt,
        Err(error) => return JobResult::Held(Hold::broken(error)),
    };
    let serve = || {
        machine.stop.catch_signals()?;
        let checkout = &Checkout::open(&machine.config, &machine.config.candidate(&job.board))?;
        let (work, phase) = (&job.work, Phase::Start);
        Supervisor {
            machine,
            checkout,
            work,
            limits,
            interpreter,
            slot: None,
            handed_over: Vec::new(),
            phase,
            owes_landing: false,
            looked: job.looked.clone(),
        }
        .serve()
    };
    let result = match serve() {
        Ok(ran) => JobResult::Ran(ran),
        Err(_) if machine.stop.signal().is_some() => JobResult::Interrupted,
        Err(Halt::Held(hold)) => JobResult::Held(hold),
        Err(Halt::Failed(error)) => JobResult::Failed(format!("{error:#}")),
    };
    if let Some(Err(error)) = receipt.map(|receipt| receipt.store(&result)) {
        warn!("{error:#}");
    }
    result
}

struct Supervisor<'a> {
    machine: &'a Machine,
    checkout: &'a Checkout,
    work: &'a Work,
    limits: &'a Limits,
    interpreter: Interpreter,
    /// The machine's slot, kept from the first turn to the last.
    slot: Option<Lock>,
    /// The agents that have made way for the next one in line.
    handed_over: Vec<String>,
    phase: Phase,
    /// Whether its next turn is for landing what it has just delivered.
    owes_landing: bool,
    /// The tick's look at the remote, which only the first turn may rely on.
    looked: Option<Looked>,
}

/// What one turn under the lock leaves to do.
enum Turn {
    /// Ask again. The job's result so far comes along.
    Again(Option<RunResult>),
    /// The job is done, with this result unless it has one already.
    Over(Option<RunResult>),
}

impl Supervisor<'_> {
    fn serve(&mut self) -> Result<RunResult, Halt> {
        let mut result = None;
        for _ in 0..MOST_TURNS {
            match self.turn() {
                Ok(Turn::Again(ran)) => result = ran.or(result),
                Ok(Turn::Over(ran)) => return Ok(ran.or(result).unwrap_or_else(RunResult::idle)),
                // An ordinary hold just ends the job. `Busy` is passed on even after a run, since the scheduler can
                // wait for the next agent's slot.
                Err(Halt::Held(hold)) if !hold.is_trouble() && !matches!(hold.reason, Reason::Busy(_)) => {
                    return result.ok_or(Halt::Held(hold));
                }
                Err(halt) => return Err(halt),
            }
        }
        Err(anyhow!(
            "the job in {} does not come to an end; please report that",
            self.checkout.path.display()
        )
        .into())
    }

    fn plan(&self, facts: &BoardFacts, work: &Work) -> Result<Plan, Hold> {
        let mut machine_facts = MachineFacts::take(self.machine);
        machine_facts.handed_over.clone_from(&self.handed_over);
        machine_facts.next_in(self.phase, self.checkout, facts, work)
    }

    fn turn(&mut self) -> Result<Turn, Halt> {
        static SETTLE: Work = Work::Settle;
        let (machine, checkout) = (self.machine, self.checkout);
        let work = if std::mem::take(&mut self.owes_landing) { &SETTLE } else { self.work };
        if machine.stop.signal().is_some() {
            return Err(Halt::Failed(Interrupted.into()));
        }
        let mut facts = BoardFacts::at(machine, checkout).map_err(Hold::broken)?;
        let foreseen = self.plan(&facts, work)?;
        let occupancy = match foreseen {
            Plan::Hook | Plan::SuppressedHook => Occupancy::Whole,
            _ => facts.occupancy(work),
        };
        let _lock = BoardLock::take(checkout, occupancy)?;
        let mut dead = self.adopt_dead_passes(&mut facts, occupancy)?;
        if self.slot.is_none() {
            self.slot = Some(run::slot(&machine.config, None, self.limits.ceiling(&machine.config))?);
        }
        // The board may have waited hours for its turn. What is resumed looks at the remote by itself.
        let resumes = self.phase == Phase::Start && facts.has_unfinished_work();
        let mut looked =
            self.looked.take().filter(|looked| foreseen.is_a_ticket() && looked.is_fresh(clock::now()));
        let must_pull = self.phase != Phase::AfterAgent && !resumes && work.is_on_cards() && looked.is_none();
        let pulled = if must_pull { checkout.pull()? } else { None };
        if let Some(pulled) = pulled
            && foreseen.is_a_ticket()
        {
            looked = Some(Looked::after(&pulled.look, &machine.config, checkout, &facts.settings));
        }
        facts.refresh(machine, checkout).map_err(Hold::broken)?;
        let plan = self.plan(&facts, work)?;
        // Records that we keep locked without finishing them would look like live passes to everyone else.
        if !matches!(plan, Plan::Resume) {
            dead.clear();
        }
        let agent_limit =
            if let Plan::Agent { agent, .. } = &plan { self.limits.of_agent(agent) } else { None };
        let _agent_slot =
            agent_limit.map(|(name, limit)| run::slot(&machine.config, Some(name), limit)).transpose()?;
        Pass::begin(machine, checkout, facts, occupancy, self.interpreter)?.complete(|pass| {
            match (plan, work) {
                (Plan::Resume, _) => {
                    let delivered = resume::resume(pass, dead)?;
                    self.phase = Phase::Resumed;
                    tell_the_forge(pass);
                    self.owes_landing = matches!(work, Work::Board { .. }) && self.has_landings(pass);
                    Ok(match work {
                        // That was the run which this job asks for.
                        Work::Ticket(Ticket { card: Some(card), .. }) if delivered.contains(card) => {
                            Turn::Over(Some(RunResult { left: Some(Left::Submitted), ..RunResult::idle() }))
                        }
                        Work::Resume => Turn::Over(None),
                        _ => Turn::Again(None),
                    })
                }
                (Plan::Shell, Work::Shell { command, timeout, variables }) => {
                    Ok(Turn::Over(Some(chores::shell_step(pass, command, *timeout, variables)?)))
                }
                (Plan::Agent { agent, .. }, Work::Coordinator { prompt, wanted, .. }) => {
                    Ok(Turn::Over(Some(chores::coordinate(pass, &agent, prompt, wanted)?)))
                }
                (Plan::Settle, _) => {
                    delivery::settle(pass)?;
                    // A forge merges one card at a time, and the next is then checked against the base that has it.
                    while tell_the_forge(pass) {
                        delivery::settle(pass)?;
                    }
                    Ok(if matches!(self.work, Work::Settle) { Turn::Over(None) } else { Turn::Again(None) })
                }
                (Plan::Agent { agent, cards, .. }, _) => {
                    pass.agent.clone_from(&agent.name);
                    let ended = agent_pass(pass, work, &agent, &cards, looked.as_ref())?;
                    tell_the_forge(pass);
                    if ended.hands_over && work.handling() == Handling::ByTheBoard {
                        self.handed_over.extend(agent.name);
                        return Ok(Turn::Again(Some(ended.result)));
                    }
                    Ok(self.then_hook(pass, ended.result))
                }
                (Plan::NoTicket, _) => {
                    let result = chores::no_ticket(pass);
                    Ok(self.then_hook(pass, result))
                }
                (Plan::SuppressedHook, _) => {
                    chores::note_suppressed_hook(pass);
                    Ok(Turn::Over(None))
                }
                (Plan::Hook, _) if occupancy == Occupancy::Whole => {
                    chores::hook(pass)?;
                    Ok(Turn::Over(None))
                }
                // The pull took the last card away; the hook needs the checkout, which this turn does not hold.
                (Plan::Hook | Plan::Shell, _) => Ok(Turn::Again(None)),
            }
        })
    }

    fn then_hook(&mut self, pass: &Pass, result: RunResult) -> Turn {
        self.phase = Phase::AfterAgent;
        let has_hook =
            pass.facts.settings.on_drained.is_some() && self.work.handling() == Handling::ByTheBoard;
        self.owes_landing = result.fault.is_none() && self.has_landings(pass);
        if (has_hook && result.fault.is_none()) || self.owes_landing {
            Turn::Again(Some(result))
        } else {
            Turn::Over(Some(result))
        }
    }

    /// What follows the job, be it a hook or a chain's next step, is to find its card on the base. A caller that looks
    /// after the card by itself has to hear of the delivery first.
    fn has_landings(&self, pass: &Pass) -> bool {
        pass.facts.settings.lands_by_itself()
            && self.work.handling() == Handling::ByTheBoard
            && !delivery::chores(&self.machine.config, self.checkout, &pass.facts).is_empty()
    }

    /// Ends what dead passes left running, and brings `facts` into line with the lock that is now ours. Returns
    /// the records that have something to finish.
    fn adopt_dead_passes(&self, facts: &mut BoardFacts, occupancy: Occupancy) -> Result<Vec<Record>, Halt> {
        // With the lock in our hands, such a record is of a pass that is dying, or that another tick is clearing.
        let is_in_the_way =
            |passes: &Passes| passes.running.iter().any(|pass| occupancy == Occupancy::Whole || !pass.shared);
        if is_in_the_way(&record::passes(self.checkout)) {
            return Err(Reason::Locked(None).into());
        }
        let dead = record::adopt_unfinished(self.checkout);
        (facts.passes, facts.is_locked) = (record::passes(self.checkout), false);
        // Their locks are ours now, which makes them look alive.
        let adopted = Vec::from_iter(dead.iter().map(|record| record.notes.running.clone()));
        facts.passes.running.retain(|pass| !adopted.contains(pass));
        if is_in_the_way(&facts.passes) {
            return Err(Reason::Locked(None).into());
        }
        facts.passes.unfinished.extend(adopted);
        facts.submitted = self.checkout.submitted();
        Ok(dead)
    }
}

/// So that a delivery has its pull request without waiting for the next tick. Returns whether anything was done.
fn tell_the_forge(pass: &mut Pass) -> bool {
    if pass.facts.settings.forge.is_none() || pass.machine.stop.signal().is_some() {
        return false;
    }
    let has_acted = forge::tell(pass.machine, pass.checkout);
    has_acted && pass.refresh().inspect_err(|error| warn!("{error:#}")).is_ok()
}
