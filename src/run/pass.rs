//! One turn of a supervisor on a board that it holds. A [`Pass`] is what the work of that turn shares: the facts,
//! the record, the log and the watch on the remote. However the work ends, it leaves the board pushed and the lease
//! freed.

use anyhow::{Context, Result};
use tracing::warn;

use super::record::Record;
use super::remote_watch::RemoteWatch;
use super::trust::Trust;
use super::{BoardFacts, BoardState, Checkout, Interpreter, Machine, Occupancy, lease};
use crate::base::secrets::{self, Variable};
use crate::base::{clock, files};
use crate::board::{Action, Actor, BoardConfig, Card, CardId};
use crate::config::{Event, ForgeSettings};
use crate::exec::{Log, Place, Runner};
use crate::sandbox::Site;
use crate::workspace::Workspaces;

pub struct Pass<'a> {
    pub machine: &'a Machine,
    pub checkout: &'a Checkout,
    pub facts: BoardFacts,
    pub record: Record,
    pub runner: Runner<'a>,
    pub remote: RemoteWatch,
    /// The named agent that it was begun for, and whose slot it has.
    pub agent: Option<String>,
    pub(super) interpreter: Interpreter,
}

impl<'a> Pass<'a> {
    pub fn begin(
        machine: &'a Machine,
        checkout: &'a Checkout,
        facts: BoardFacts,
        occupancy: Occupancy,
        interpreter: Interpreter,
    ) -> Result<Pass<'a>> {
        let log = Log::open(checkout.log(), facts.settings.log_max_size)?;
        files::make_dir(&checkout.private)?;
        checkout.remember_claim_name()?;
        Trust::of(&machine.config, checkout).remember();
        let record = Record::begin(checkout, occupancy, clock::now())?;
        checkout.owe_push();
        let withheld = facts.settings.forge.as_ref().map(ForgeSettings::token_variables).unwrap_or_default();
        // The owner may have given the variable a name that does not sound like a secret.
        let token = |name: &String| Variable::new(name.clone(), &std::env::var(name).ok()?);
        secrets::learn(withheld.iter().filter_map(token).collect());
        let runner = Runner {
            withheld,
            config: &machine.config,
            stop: &machine.stop,
            observer: &*machine.observer,
            shows_output: machine.shows_output,
            name: checkout.name(),
            trace: record.trace(),
            log,
            side_log: None,
        };
        let remote = RemoteWatch::start(&machine.config, checkout);
        Ok(Pass { machine, checkout, facts, record, runner, remote, agent: None, interpreter })
    }

    /// Does `work`, and then whatever must follow it.
    pub fn complete<T>(mut self, work: impl FnOnce(&mut Pass) -> T) -> T {
        let result = work(&mut self);
        drop(self.remote);
        self.record.close();
        if self.machine.stop.signal().is_none() {
            self.checkout.publish();
        } else if let Some(board) = &self.checkout.board
            // After a signal there is no time to wait for a sync.
            && let Err(error) = lease::free_finished(self.checkout, board)
        {
            warn!("{error:#}; the next tick tries again");
        }
        result
    }

    /// The card that it has in hand.
    pub fn card(&self) -> Option<CardId> {
        self.record.notes.running.card
    }

    pub fn workspaces(&self) -> Result<Workspaces<'a>> {
        let workspaces = self.checkout.workspaces(&self.machine.config, &self.facts.settings);
        workspaces.context("this is no git repository; remove `workspace: worktree`")
    }

    pub fn site(&self) -> Site<'a> {
        self.checkout.site(&self.machine.config, &self.facts.settings)
    }

    /// The owner's checkout, as a place for a command.
    pub fn place(&self, card: Option<CardId>, variables: &[(String, String)]) -> Place {
        self.facts.place(self.checkout, card, variables)
    }

    /// Sends the commands' output to this card's own log, or with `None` to the board's again.
    pub fn log_apart(&mut self, card: Option<CardId>) -> Result<()> {
        self.runner.side_log = None;
        if let Some(card) = card {
            let path = self.checkout.card_log(&self.machine.config, card);
            path.parent().map(files::make_dir).transpose()?;
            self.runner.side_log = Some(Log::open(path, self.facts.settings.log_max_size)?);
        }
        Ok(())
    }

    pub fn event(&mut self, event: impl AsRef<str>) {
        self.runner.event(event);
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.facts.refresh(self.machine, self.checkout)
    }

    /// Sends news of a card.
    pub fn tell(&self, event: Event, card: &Card, news: &str) {
        self.machine.notify(
            event,
            &self.checkout.path,
            Some(card.id),
            format!("{}: {news}", card.title),
            None,
        );
    }

    /// Changes `.karr.state`. The commands have run by now, so a full disk only warns.
    pub fn remember<T: Default>(&self, change: impl FnOnce(&mut BoardState) -> T) -> T {
        BoardState::update(self.checkout, change).inspect_err(|error| warn!("{error:#}")).unwrap_or_default()
    }

    /// Changes a card in the foundation's own name, if `change` still wants to when it sees the card.
    pub fn amend(
        &self,
        id: CardId,
        action: Action,
        change: impl FnMut(&mut Card, &BoardConfig) -> Result<bool>,
    ) -> Result<Option<Card>> {
        self.checkout
            .board
            .as_ref()
            .map_or(Ok(None), |board| board.amend(id, &Actor::foundation(), action, change))
    }
}
