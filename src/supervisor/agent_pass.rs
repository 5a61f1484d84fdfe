//! An agent's pass: one run, or in drain mode as many as there is work, time and budget for. Each run is followed
//! by the saving of its commits, by what it costs its cards, and by their deliveries.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use tracing::warn;

use super::prompt::Briefing;
use super::recall::Recall;
use super::resume;
use super::ticket::{self, Taken};
use super::worktrees::{self, Ready};
use crate::agent::Agent;
use crate::base::clock;
use crate::board::CardId;
use crate::config::{Mode, OnIdle, Workspace};
use crate::delivery::{Origin, Stage, Store, Submitter};
use crate::exec::Role;
use crate::git::Oid;
use crate::process::Ending;
use crate::run::confinement::{self, Launcher};
use crate::run::tally::{self, Blame};
use crate::run::{
    self, AgentRun, Assignment, CardsSoFar, Halt, Judged, LastRun, LastRuns, Left, Looked, MachineFacts,
    Outcome, Pass, Reason, RunEnd, RunOrder, RunResult, Standing, Veto, Work, cards_digest,
};
use crate::sandbox::Resident;
use crate::workspace::Shared;

pub struct Ended {
    pub result: RunResult,
    /// The pass stopped because this agent can do no more, so the next one in line may go on.
    pub hands_over: bool,
}

/// `tickets` are the cards to try, best first, and empty outside ticket mode.
pub fn agent_pass(
    pass: &mut Pass,
    work: &Work,
    agent: &Agent,
    tickets: &[CardId],
    looked: Option<&Looked>,
) -> Result<Ended, Halt> {
    let taken = if tickets.is_empty() { None } else { Some(ticket::take(pass, work, tickets, looked)?) };
    let may_go_on =
        |pass: &Pass| MachineFacts::take(pass.machine).may_go_on(pass.checkout, &pass.facts, work, agent);
    if let Some(Taken { card, worktree: Some(_), .. }) = &taken {
        // Making the worktree can take minutes, so the gate is asked again. If it says no, no run has had the
        // worktree, and the record must not ask a later tick to save it.
        let unsaved = pass.record.notes.unsaved.take();
        pass.refresh()?;
        run::ticket(&pass.facts, *card, work, clock::now())?;
        if let Some(veto) = pass.remote.veto() {
            return Err(Reason::Card(*card, format!("is not worked, as {veto}")).into());
        }
        may_go_on(pass)?;
        pass.record.notes.unsaved = unsaved;
    }
    let (began, cards_before) = (Instant::now(), cards_digest(&pass.facts.board));
    let settings = pass.facts.settings.clone();
    let mut runs = Runs { work, agent, taken: taken.as_ref(), so_far: CardsSoFar::default() };
    let (mut result, mut last) = runs.run(pass, settings.max_runtime, RunOrder::First)?;
    let (mut outcome, mut longest, mut held) = (result.outcome, last.elapsed, None);
    let most_runs = if taken.is_none() && settings.mode == Mode::Drain { settings.max_iterations } else { 1 };
    for _ in 1..most_runs {
        let left = settings.max_runtime.map(|limit| limit.saturating_sub(began.elapsed()));
        let is_over = matches!(result.outcome, Outcome::Idle | Outcome::CommonError) || last.was_cut_short;
        let has_work = !pass.facts.untagged(clock::now()).is_empty();
        if is_over || left.is_some_and(|left| left <= longest) || !has_work {
            break;
        }
        match may_go_on(pass).map_err(Halt::from).and_then(|()| runs.run(pass, left, RunOrder::Later)) {
            Ok(next) => (result, last) = next,
            Err(Halt::Held(hold)) => {
                pass.event(format!("STOP {hold}"));
                pass.machine.announce(&pass.checkout.path, &hold);
                held = Some(hold);
                break;
            }
            Err(failure) => return Err(failure),
        }
        (outcome, longest) = (outcome.max(result.outcome), longest.max(last.elapsed));
    }
    let (result, cards_after) = (RunResult { outcome, ..result }, cards_digest(&pass.facts.board));
    let rests = taken.is_none() && settings.on_idle != OnIdle::AlwaysRun && cards_after == cards_before;
    run::close_pass(pass, &result, &last.verdict, rests.then_some(cards_after));
    if let Some(Taken { worktree: Some(_), .. }) = &taken {
        worktrees::tidy(pass);
    }
    let is_spent = last.ending == Ending::OverBudget
        || held
            .is_some_and(|hold| matches!(hold.reason, Reason::AgentFailing { .. } | Reason::Budget { .. }));
    // A card that the run did submit needs no second agent.
    let is_submitted = taken.is_some() && !last.acts.submitted.is_empty();
    Ok(Ended { result, hands_over: agent.name.is_some() && (last.has_parked || is_spent) && !is_submitted })
}

/// The runs of one agent in one pass.
struct Runs<'a> {
    work: &'a Work,
    agent: &'a Agent,
    taken: Option<&'a Taken>,
    so_far: CardsSoFar,
}

impl<'a> Runs<'a> {
    fn ready(&self) -> Option<&'a Ready> {
        self.taken?.worktree.as_ref()
    }

    /// One run and all that follows it, in the order in which a kill loses least: its commits are saved, it is charged
    /// to its cards, and those that it submitted are delivered.
    fn run(
        &mut self,
        pass: &mut Pass,
        runtime: Option<Duration>,
        order: RunOrder,
    ) -> Result<(RunResult, Judged), Halt> {
        let ready = self.ready();
        let tips_before = if ready.is_some() { BTreeSet::new() } else { branch_tips(pass) };
        let recall = Recall::take(pass, ready);
        let (mut judged, record) = self.start(pass, &recall, runtime, order)?;
        let saved =
            ready.map(|ready| worktrees::save(pass, &ready.worktree).inspect_err(|error| warn!("{error:#}")));
        recall.close(pass, record, &judged);
        judged.unless_interrupted()?;

        let away = pass.remote.look(pass.checkout).err().map(|hold| hold.to_string());
        let mut looked = away.is_none().then(Instant::now);
        pass.refresh()?;
        judged.look_for_veto(pass);
        excuse_if_hindered(pass, &mut judged, away)?;
        let left = judged.left(pass);
        let has_committed = match (ready, &saved) {
            (Some(ready), Some(Ok(note))) => note.tip != ready.note.tip,
            (Some(_), _) => false,
            (None, _) => !branch_tips(pass).is_subset(&tips_before),
        };
        // Only a card that is left unfinished can be charged, and a large checkout takes time to look through.
        let has_changed_files = has_committed || (judged.card.is_some() && recall.have_drafts_changed(pass));
        let left = if has_changed_files && matches!(left, Some(Left::Untouched)) {
            Some(Left::Progressed)
        } else {
            left
        };
        let is_fruitless =
            judged.verdict.fault.is_none() && !has_committed && judged.acts.submitted.is_empty();
        if is_fruitless && let Some(hint) = &judged.hint {
            warn!("its agent finished no card: {hint}");
        }
        let carried = match (ready, saved) {
            (Some(ready), Some(Ok(_))) => share_or_carry(pass, ready.worktree.card, &judged)?,
            _ => None,
        };
        // This copy is taken before the charge, as an automatic block must not count as the run's progress.
        let after = pass.facts.board.clone();
        let files = if has_changed_files { tally::Files::Changed } else { tally::Files::Unchanged };
        judged.charge(pass, &mut self.so_far, files)?;

        let (mut sent_back, mut veto) = (BTreeSet::new(), None);
        for &card in &judged.acts.submitted {
            // Only the first delivery comes right after the look.
            match resume::deliver(pass, card, Some(&judged), looked.take())? {
                Some(Stage::Returned(_)) => drop(sent_back.insert(card)),
                Some(Stage::Withdrawn(withdrawn)) => veto = Some(withdrawn),
                _ => {}
            }
        }
        if !judged.acts.submitted.is_empty() {
            pass.refresh()?;
        }
        let result = RunResult { left, ..judged.conclude(pass, &mut self.so_far, &after, &sent_back) };
        if let Some(card) = carried {
            if veto.is_none() {
                pass.remote.hand_in(pass.checkout, &pass.record.id);
            }
            pass.remote.carry(None);
            share(pass, card, veto.as_ref())?;
        }
        Ok((result, judged))
    }

    /// Goes on with the card's conversation if it can, and else begins one.
    fn start(
        &self,
        pass: &mut Pass,
        recall: &Recall,
        runtime: Option<Duration>,
        order: RunOrder,
    ) -> Result<(Judged, LastRun), Halt> {
        let ready = self.ready();
        let card = |id: Option<CardId>| pass.facts.board.cards.get(&id?);
        let briefing =
            Briefing::new(&pass.facts, self.work, self.agent, card(pass.card()), ready, recall.recap());
        let dir = ready.map_or(pass.checkout.path.as_path(), |ready| ready.worktree.dir());
        let record = recall.record(pass, self.agent, dir, briefing.told());
        let going_on = || {
            let conversation = recall.conversation(pass, self.agent, dir)?;
            Some((conversation, briefing.for_going_on(card(recall.card)?, &recall.last.as_ref()?.told)))
        };
        let (going_on, afresh) = (going_on(), briefing.for_a_new_conversation());
        let keep = &mut |conversation| recall.keep(&record, conversation);
        if let Some((conversation, prompt)) = going_on
            && let Some(judged) = self.plan(pass, prompt, runtime, order)?.resume(pass, conversation, keep)?
        {
            return Ok((judged, record));
        }
        let judged = self.plan(pass, afresh, runtime, order)?.start(pass, keep)?;
        Ok((judged, record))
    }

    fn plan(
        &self,
        pass: &Pass,
        prompt: String,
        runtime: Option<Duration>,
        order: RunOrder,
    ) -> Result<AgentRun<'_>> {
        let (facts, handling) = (&pass.facts, self.work.handling());
        let (card, ready) = (pass.card().and_then(|id| facts.board.cards.get(&id)), self.ready());
        let (launcher, site) = (Launcher::of(self.agent), pass.site());
        let (place, workspace, rights) = match ready {
            Some(Ready { place, .. }) => (
                place.clone(),
                Workspace::Worktree,
                confinement::in_clone(&site, Resident::Agents, &place.dir)?,
            ),
            None => {
                let place = pass.place(pass.card(), self.work.variables());
                (place, Workspace::Checkout, confinement::in_checkout(&site, launcher)?)
            }
        };
        let submitter = Submitter {
            store: Store::of(pass.checkout),
            run: Origin::new(
                place.clone(),
                (workspace, launcher),
                &facts.settings,
                pass.remote.lease(),
                handling,
            ),
            skip_statuses: facts.settings.skip_statuses.clone(),
            worktree: ready.map(|ready| (ready.worktree.clone(), ready.note.clone())),
        };
        let claim = facts.claimant.name_for(pass.card());
        let assignment = Assignment {
            card: card.map(|card| (card.id, Standing::of(card, &facts.board.config, &claim, clock::now()))),
            submissions: Some(Box::new(submitter)),
        };
        let (role, agent) = (Role::Agent, self.agent);
        Ok(AgentRun { role, agent, prompt, place, rights, runtime, order, handling, assignment })
    }
}

/// A run costs its cards nothing if a veto ended it, or if it could not write to the board. `away` says why the remote
/// could not be reached after the run.
fn excuse_if_hindered(pass: &mut Pass, judged: &mut Judged, away: Option<String>) -> Result<()> {
    if let Some(veto) = &judged.acts.veto {
        let id = pass.card().unwrap_or_default();
        pass.event(format!(
            "VETO task#{id} -- {veto}; its work is kept, and this run does not count against the card"
        ));
        judged.blame = Blame::Nobody;
        LastRuns::of(pass.checkout).note_end(id, RunEnd::Vetoed(veto.clone()));
        run::release_claim(pass, id, &pass.facts.claimant.name_for(Some(id)))?;
    } else if !judged.has_moved
        && let Some(trouble) = away.or(pass.facts.read_only.clone())
    {
        // The agent may have needed the remote for its work, which is not the card's fault.
        pass.event(format!("NOTE {trouble} -- this run does not count against the card"));
        judged.blame = Blame::Nobody;
    }
    Ok(())
}

/// Shares the card's saved work now, or leaves it to go with the card's own push. In that case it returns the card.
fn share_or_carry(pass: &mut Pass, card: CardId, judged: &Judged) -> Result<Option<CardId>> {
    let (settings, veto) = (&pass.facts.settings, judged.acts.veto.as_ref());
    // A forge's visit and `on_done` may publish the card by themselves, and its work has to be there first.
    let may_wait = veto.is_none() && settings.forge.is_none() && settings.on_done.is_none();
    if may_wait && judged.acts.submitted.contains(&card) && worktrees::send_with_the_card(pass, card) {
        return Ok(Some(card));
    }
    share(pass, card, veto)?;
    Ok(None)
}

/// What the remote does not take now stays in the record, for a later tick.
fn share(pass: &mut Pass, card: CardId, veto: Option<&Veto>) -> Result<()> {
    let is_anothers = veto.is_some_and(Veto::takes_the_card);
    let shared = if is_anothers { Ok(Shared::Yes) } else { worktrees::share(pass, card) };
    match shared {
        Ok(Shared::Yes | Shared::No(_)) => pass.record.notes.unsaved = None,
        Ok(Shared::NotYet(_)) => {}
        Err(error) => warn!("the work of card #{card} is not shared yet: {error:#}"),
    }
    pass.record.save_if_possible();
    pass.refresh()
}

/// The tips of the branches and of HEAD in the owner's checkout. A new tip after a run means that it has committed.
fn branch_tips(pass: &Pass) -> BTreeSet<Oid> {
    let Some(repo) = pass.checkout.repo() else { return BTreeSet::new() };
    let branches = repo.list("refs/heads/").unwrap_or_default().into_values();
    branches.chain(repo.commit("HEAD").map(|head| head.0)).collect()
}
