//! One tick: discover the boards, pull them, sweep triage, work the boards in fair order, coordinate, notify
//! and pack. A board's trouble is reported and never keeps another from its turn.

mod board_plan;
mod boards;
mod jobs;
mod mailbox;
mod schedule;
mod upkeep;

use std::path::PathBuf;

use anyhow::Result;
use tracing::{info, warn};

use board_plan::{BoardPlan, Code};
pub use boards::{each_board, find_board};
use schedule::Leftovers;

use crate::agent::Walls;
use crate::config::board_name;
use crate::delivery::Chore;
use crate::run::trust::{self, Trust};
use crate::run::{self, Machine, MachineFacts, Plan};
use crate::supervisor::Limits;
use crate::{hub, notify, triage};

pub struct Tick<'a> {
    machine: &'a Machine,
    force: bool,
    limits: Limits,
    hub_pull: hub::HubPull,
    /// In discovery order.
    boards: Vec<BoardPlan>,
}

impl<'a> Tick<'a> {
    /// Looks at every board, after ending whatever killed runs left behind. Fails if there is no board.
    pub fn begin(machine: &'a Machine, force: bool) -> Result<Tick<'a>> {
        machine.stop.catch_signals()?;
        let (limits, hub_pull) = hub::before_tick(machine);
        let machine_facts = MachineFacts::take(machine);
        machine_facts.warnings().iter().for_each(|warning| warn!("{warning}"));
        let code = if machine.dry_run { Code::Fresh } else { Code::ToBeFetched };
        let boards = each_board(&machine.config, |candidate, checkout| {
            if let Ok(checkout) = &checkout
                && !machine.dry_run
                && let trust = Trust::of(&machine.config, checkout)
                && !trust.is_stranger()
            {
                run::end_orphans(checkout);
                trust.end_dead_watches();
                trust.remember();
            }
            BoardPlan::of(&machine_facts, candidate, checkout.as_ref().map_err(Clone::clone), force, code)
        });
        if !machine.dry_run {
            trust::note_first_tick(&machine.config);
        }
        Ok(Tick { machine, force, limits, hub_pull, boards: boards? })
    }

    /// Execution is opt-in; without any agent a tick only shows the boards.
    pub fn has_agent(&self) -> bool {
        let for_triage = self
            .machine
            .config
            .triage
            .as_ref()
            .is_some_and(|triage| triage.agent.is_some() || self.boards.is_empty());
        for_triage || self.boards.iter().any(|board| board.has_agent)
    }

    pub fn run(self) {
        let Tick { machine, force, limits, hub_pull, boards } = self;
        triage::sweep_in_tick(machine);
        let left = if machine.dry_run {
            Leftovers { unrouted: rehearse(machine, boards), to_pack: Vec::new() }
        } else {
            schedule::work(machine, force, limits, boards)
        };
        hub::after_tick(machine, hub_pull, left.unrouted);
        if machine.stop.signal().is_none() && !machine.dry_run {
            notify::deliver(&machine.config);
            upkeep::pack(machine, left.to_pack);
        }
    }
}

/// Says what each board would do. Returns the unrouted ones.
fn rehearse(machine: &Machine, boards: Vec<BoardPlan>) -> Vec<(PathBuf, String)> {
    for board in &boards {
        board.warnings.iter().for_each(|warning| warn!("{warning}"));
        let name = board_name(&board.candidate.path);
        if board.wants_forge {
            machine.say(format!("{name}: would ask its forge for news"));
        }
        board
            .chores
            .iter()
            .filter(|chore| !matches!(chore, Chore::Tidy(_)))
            .for_each(|chore| machine.say(format!("{name}: would {chore}")));
        match &board.next {
            Ok(plan) => machine.say(format!("{name}: would run {plan}")),
            Err(hold) => machine.say(format!("{name}: skip -- {hold}")),
        }
        if let Ok(Plan::Agent { agent, .. }) = &board.next {
            let named = agent.name.as_ref().map(|name| format!("agent={name} ")).unwrap_or_default();
            let walls = if board.confines { Walls::Ours } else { Walls::ItsOwn(&[]) };
            info!("START {named}command={}\nDRY-RUN (skipped)", agent.command_line(walls, None));
        }
    }
    boards.into_iter().filter_map(|board| Some((board.candidate.path, board.unrouted?))).collect()
}
