//! One `chain` call: takes up every ready step once, until no more become ready.
//!
//! A step starts only after the remote has accepted its claim, and is claimed only when it can start at once.
//! Its result is written here first, so an outage delays the news but loses none.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::mem;
use std::time::Duration;

use anyhow::Result;
use tracing::warn;

use super::assess::{Assessor, Elsewhere, NOT_EXECUTED, Prospect};
use super::reporter::{Count, Reporter, Summary};
use super::ticket::CardState;
use super::{Chain, Stored, upgrade, verdict};
use crate::base::{clock, host};
use crate::git::sync::publish;
use crate::git::{PushError, contend};
use crate::hub::coordinator::Deviation;
use crate::hub::runlog::RunLog;
use crate::hub::step::{Kind, Owner, Report, Step, StepState};
use crate::hub::store::{Hub, step_ref};
use crate::hub::sync::FLEET;
use crate::run::{self, Collected, Job, JobResult, Machine, Reason, Receipt};
use crate::supervisor::Scheduler;

/// Works the chain. `None` if the hub has none.
pub fn execute(machine: &Machine, hub: &Hub) -> Result<Option<Summary>> {
    hub.pull()?;
    // What an earlier call could not publish may be what other machines wait for.
    hub.push_or_warn();
    let Some(chain) = hub.chain()? else { return Ok(None) };
    let log = RunLog::begin(hub, clock::now());
    let owner = Owner { host: host::name(), pid: std::process::id().cast_signed(), run: log.run.clone() };
    let limits = chain.header.limits(&machine.config);
    let mut call = Call {
        machine,
        hub,
        reporter: Reporter::start(machine, log, &chain.header.id, &owner),
        ceiling: limits.ceiling(&machine.config) as usize,
        scheduler: Scheduler::new(machine, limits),
        owner,
        chain,
        queue: VecDeque::new(),
        seen: HashSet::new(),
        running: BTreeMap::new(),
        needs_pull: false,
        has_lost_remote: false,
    };
    let worked = call.recover().and_then(|()| call.work());
    // Whatever went wrong, the steps that run must get their results.
    while call.collect() {}
    let summary = call.reporter.end(&call.chain.header.id);
    if machine.stop.signal().is_some() {
        hub.push_in_a_hurry();
    } else {
        hub.push_or_warn();
    }
    worked.map(|()| Some(summary))
}

struct Call<'a> {
    machine: &'a Machine,
    hub: &'a Hub,
    owner: Owner,
    reporter: Reporter<'a>,
    scheduler: Scheduler<'a, String>,
    ceiling: usize,
    chain: Chain,
    /// Ready steps that have not been taken up, in order.
    queue: VecDeque<Step>,
    /// Every step that was ever queued, by its key.
    seen: HashSet<String>,
    /// The steps that are claimed and with the scheduler, by their keys.
    running: BTreeMap<String, (Step, Receipt)>,
    /// Whether a step was taken up or has ended since the last pull.
    needs_pull: bool,
    /// A pull has failed, so no further step is taken up.
    has_lost_remote: bool,
}

impl Call<'_> {
    /// Gives the steps that a dead call on this machine has left running the results that their jobs have stored.
    /// A step is taken for dead only on evidence from its own machine: a wrong guess would run it twice.
    fn recover(&mut self) -> Result<()> {
        let running =
            self.chain.steps.values().filter_map(|stored| Some((stored.clone(), stored.step.owner()?)));
        for (stored, owner) in running.collect::<Vec<_>>() {
            let (step, checkout) = (&stored.step, self.assessor().checkout(&stored.step));
            let is_quiet = || checkout.as_ref().is_none_or(|checkout| !run::is_running(checkout));
            let (result, receipt) = match Receipt::collect(&self.machine.config, &receipt_name(step, &owner))?
            {
                Collected::Over(result, receipt) => (*result, Some(receipt)),
                Collected::Unknown if upgrade::has_died(self.hub, &owner) && is_quiet() => {
                    (JobResult::Killed, None)
                }
                Collected::Unknown | Collected::Running => continue,
            };
            if let Some(checkout) = &checkout {
                run::end_orphans(checkout);
            }
            let (state, report) = self.verdict(step, &result);
            if self.conclude_unrun(&stored, state, &report)?
                && let Some(receipt) = receipt
            {
                receipt.discard();
            }
        }
        self.reload()
    }

    fn verdict(&self, step: &Step, result: &JobResult) -> (StepState, Report) {
        if step.kind != Kind::Ticket {
            return verdict::of_shell(result);
        }
        // If the board cannot be read now, the next call looks again.
        let card = self.assessor().card_state(step).inspect_err(|error| warn!("{error:#}"));
        verdict::of_ticket(result, &card.unwrap_or(CardState::InHand))
    }

    fn work(&mut self) -> Result<()> {
        while self.machine.stop.signal().is_none() && !self.has_lost_remote {
            let has_room = self.running.len() < self.ceiling
                && (self.running.is_empty() || run::has_free_slot(&self.machine.config));
            let went_on = has_room && (self.take_up_next()? || self.queue_ready_steps()?);
            if !went_on && !self.collect() {
                break;
            }
        }
        Ok(())
    }

    /// Starts a new round. False if no step has become ready.
    fn queue_ready_steps(&mut self) -> Result<bool> {
        if mem::take(&mut self.needs_pull) {
            self.catch_up()?;
        }
        let (chain, seen) = (&self.chain, &mut self.seen);
        let ready =
            chain.select(|step| chain.is_ready(step)).into_iter().filter(|step| seen.insert(key(step)));
        let waiting = self.queue.len();
        self.queue.extend(ready.cloned());
        Ok(self.queue.len() > waiting)
    }

    fn catch_up(&mut self) -> Result<()> {
        if self.machine.stop.signal().is_none()
            && let Err(error) = self.hub.pull()
        {
            warn!("{error:#}; no further step is started");
            self.has_lost_remote = true;
        }
        self.reload()
    }

    fn reload(&mut self) -> Result<()> {
        if let Some(chain) = self.hub.chain_reusing(mem::take(&mut self.chain.steps))? {
            self.chain = chain;
        }
        Ok(())
    }

    /// Takes up the first queued step that need not wait for one of ours. False if there is none.
    fn take_up_next(&mut self) -> Result<bool> {
        let assessor = Assessor { machine: self.machine, hub: self.hub };
        // The repositories that have no room, so that a long queue asks the scheduler only once about each.
        let mut full = HashSet::new();
        let fits = |step: &Step| {
            let repo = step.text("repo").map(str::to_owned);
            let fits = self.running.is_empty()
                || (!full.contains(&repo)
                    && assessor.outline(step).is_none_or(|job| self.scheduler.has_room(&job)));
            if !fits {
                full.insert(repo);
            }
            fits
        };
        let Some(step) = self.queue.iter().position(fits).and_then(|place| self.queue.remove(place)) else {
            return Ok(false);
        };
        self.take_up(&step)?;
        self.needs_pull = true;
        Ok(true)
    }

    fn take_up(&mut self, queued: &Step) -> Result<()> {
        let current = self.current(&queued.id)?;
        let Some(stored) =
            current.filter(|now| now.step.state == StepState::Pending && key(&now.step) == key(queued))
        else {
            self.reporter.passed_over(queued, Count::Declined, "another process has taken it");
            return Ok(());
        };
        let step = &stored.step;
        match self.assessor().assess(&self.chain, step) {
            // Other ticks have every slot, so a claim would only be given back.
            Prospect::Runs { .. } if !run::has_free_slot(&self.machine.config) => {
                self.reporter.held(step, &Reason::Busy(None).into())
            }
            Prospect::Runs { job, card_status } => self.start(&stored, job, card_status.as_deref())?,
            Prospect::Ends(state, report) => drop(self.conclude_unrun(&stored, state, &report)?),
            Prospect::Skipped(Elsewhere::Absent) => {
                self.reporter.passed_over(step, Count::Skipped, "its repository is not on this machine")
            }
            Prospect::Skipped(Elsewhere::Uncovered) => {
                let why =
                    format!("`dirs` and `scan` in {} do not cover it", self.machine.config.path.display());
                warn!("{step} is skipped: {why}. Add it there if steps may run in it");
                self.reporter.passed_over(step, Count::Skipped, &why);
            }
            Prospect::Planner => {
                let reason = format!("kind: {} {NOT_EXECUTED}", step.kind_name());
                self.reporter.left_pending(step, Count::Skipped, &reason);
                self.reporter.wants_planner(Deviation::of_step(step, reason), "plan");
            }
            Prospect::Paused(hold) => self.reporter.left_pending(step, Count::Pending, &hold.to_string()),
            Prospect::Held(hold) => self.reporter.held(step, &hold),
            Prospect::Waits { detail, escalations } => {
                self.reporter.left_pending(step, Count::Pending, &detail);
                for (question, reason) in escalations {
                    let deviation = Deviation::of_step(step, reason).until_settled(question);
                    self.reporter.wants_planner(deviation, "escalate_to_ai");
                }
            }
        }
        Ok(())
    }

    fn start(&mut self, stored: &Stored, mut job: Job, card_status: Option<&str>) -> Result<()> {
        let step = stored.step.claimed(&self.owner, card_status, clock::now());
        // The receipt comes before the claim, and stays even if the claim fails. A push that got no answer may
        // still have arrived, and the next call then needs the receipt to give the step back.
        let receipt = Receipt::issue(&self.machine.config, &receipt_name(&step, &self.owner), &mut job)?;
        if self.machine.stop.signal().is_none() && self.win(stored, &step)? {
            self.reporter.claimed(&step);
            self.scheduler.add(key(&step), job);
            self.running.insert(key(&step), (step, receipt));
            // This starts it, before anything else can wait for the network.
            if let Some((key, result)) = self.scheduler.poll(Duration::ZERO) {
                self.record(&key, result);
            }
        }
        Ok(())
    }

    /// Ends a step for which this call runs no command. False if another process came first.
    fn conclude_unrun(&mut self, stored: &Stored, state: StepState, report: &Report) -> Result<bool> {
        let (owner, now) = (&self.owner, clock::now());
        // The claim and the result are one write, so no kill can leave the step running for ever.
        let claimed = (stored.step.kind == Kind::Question && state == StepState::Done)
            .then(|| stored.step.claimed(owner, None, now));
        let step = claimed.as_ref().unwrap_or(&stored.step).concluded(state, report, &owner.run, now);
        let won = self.win(stored, &step)?;
        if won {
            if let Some(claimed) = &claimed {
                self.reporter.claimed(claimed);
            }
            self.reporter.concluded(&step, &report.detail);
        }
        Ok(won)
    }

    /// Replaces the step here and on the remote, or nowhere.
    fn win(&mut self, stored: &Stored, step: &Step) -> Result<bool> {
        let update = self.hub.replacement(step_ref(&step.id), Some(stored.version), step.fields.clone())?;
        let Err(error) = publish(&self.hub.repo, FLEET, &[update]) else { return Ok(true) };
        if !matches!(error, PushError::Stale(_)) {
            warn!("{}: {error}; step {} is left as it was", self.hub.cannot("push"), step.id);
        }
        self.reporter.passed_over(step, Count::Declined, &error.to_string());
        // Whoever won has probably taken more of the queue. And if our push merely got no answer, it may have
        // arrived. A pull shows both.
        self.catch_up()?;
        self.push();
        Ok(false)
    }

    /// Waits for the next step to end, and records its result. False if none is running.
    fn collect(&mut self) -> bool {
        let Some((key, result)) = self.scheduler.next() else { return false };
        self.record(&key, result);
        true
    }

    fn record(&mut self, key: &str, result: JobResult) {
        let Some((step, receipt)) = self.running.remove(key) else { return };

        if let JobResult::Held(hold) = &result {
            self.reporter.report_hold(&step, hold);
        }
        let (state, report) = self.verdict(&step, &result);
        let finished = self.finish(&step, state, &report);
        // Without its result in the hub, the step needs the receipt for a later call.
        if finished.is_ok() {
            receipt.discard();
        }
        match finished {
            Ok(Some(finished)) => self.reporter.concluded(&finished, &report.detail),
            Ok(None) => {
                warn!(
                    "{step} ended ({}), but was replaced meanwhile, so that is not recorded",
                    report.detail
                );
                self.reporter.passed_over(&step, Count::Declined, "it was replaced while it ran");
            }
            Err(error) => warn!("{step} ended ({}), but that cannot be recorded: {error:#}", report.detail),
        }
        self.push();
        self.needs_pull = true;
    }

    /// After a signal, only the last push uses the network.
    fn push(&self) {
        if self.machine.stop.signal().is_none() {
            self.hub.push_or_warn();
        }
    }

    /// `None` if the step is no longer the one that was claimed.
    fn finish(&self, claimed: &Step, state: StepState, report: &Report) -> Result<Option<Step>> {
        let (me, name) = (&self.owner, step_ref(&claimed.id));
        contend(&name, || {
            let Some(now) = self.current(&claimed.id)?.filter(|now| is_still_ours(&now.step, claimed, me))
            else {
                return Ok(Some(None));
            };
            let step = claimed.concluded(state, report, &me.run, clock::now());
            let update = self.hub.replacement(name.clone(), Some(now.version), step.fields.clone())?;
            Ok(self.hub.repo.apply(&update)?.then_some(Some(step)))
        })
    }

    fn current(&self, id: &str) -> Result<Option<Stored>> {
        Ok(self.hub.repo.target(&step_ref(id))?.and_then(|version| self.hub.step_at(id, version)))
    }

    fn assessor(&self) -> Assessor<'_> {
        Assessor { machine: self.machine, hub: self.hub }
    }
}

/// Tells a step from one with its id in another chain.
fn key(step: &Step) -> String {
    format!("{}/{}", step.text("chain").unwrap_or_default(), step.id)
}

/// Names one attempt at one step, from what the step itself says of it.
fn receipt_name(step: &Step, Owner { host, pid, run }: &Owner) -> String {
    format!("{} {host} {pid} {run}", key(step))
}

/// App::karr may have pushed the step's older self over our claim. Without our result it would run again.
fn is_still_ours(now: &Step, claimed: &Step, me: &Owner) -> bool {
    let was_undone = now.state == StepState::Pending && now.attempts() < claimed.attempts();
    key(now) == key(claimed) && (was_undone || now.owner().as_ref() == Some(me))
}
