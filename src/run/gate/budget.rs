//! Budgets: whether one is spent, when it frees, what it leaves for a run, and reserving a run against all that
//! apply. A budget whose ledger cannot be read counts as spent.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::Connection;
use tracing::warn;

use super::{Hold, Reason};
use crate::agent::Agent;
use crate::base::clock::{self, Time};
use crate::base::waits;
use crate::board::CardId;
use crate::config::{BoardSettings, Budget, Config, KarrFile};
use crate::ledger::runs::{self, Run, Scope, Usage};
use crate::ledger::{self, Ledger};
use crate::notify;
use crate::run::Checkout;

/// The budgets that one agent's runs on one board count against.
pub struct Budgets<'a> {
    config: &'a Config,
    checkout: &'a Checkout,
    path: PathBuf,
    agent: &'a Agent,
    /// As they were when the pass began.
    caps: Caps,
    /// As the files have them now. They hold as well, and not instead, so that an agent cannot edit away its budget.
    edited: Caps,
}

/// The machine's budget, the agent's and the board's.
type Caps = [Option<Budget>; 3];

impl<'a> Budgets<'a> {
    pub fn of(
        config: &'a Config,
        checkout: &'a Checkout,
        settings: &BoardSettings,
        agent: &'a Agent,
    ) -> Budgets<'a> {
        let caps = [config.budget, agent.definition.budget, settings.budget];
        Budgets { config, checkout, path: checkout.real_path(), agent, caps, edited: caps }
    }

    /// Takes in a cap that the owner has set or lowered since the pass began.
    pub fn read_edits(&mut self) {
        // A file may be half saved. If it stays broken, the next tick says so.
        let Ok(config) = Config::load(&self.config.path, self.config.surroundings.clone()) else { return };
        let agent = self.agent.name.as_ref().and_then(|name| config.agents.get(name)?.as_ref().ok()?.budget);
        let board = KarrFile::read(&self.checkout.path).and_then(|karr| karr.settings(&config));
        self.edited = [config.budget, agent, board.map_or(self.edited[2], |(settings, _)| settings.budget)];
    }

    /// Each budget that applies, with whose it is. One that was edited comes twice: as it was, and as it is.
    fn each(&self) -> impl Iterator<Item = (String, Scope<'_>, Budget)> {
        let changed = std::array::from_fn(|at| self.edited[at].filter(|cap| Some(*cap) != self.caps[at]));
        [self.caps, changed].into_iter().flat_map(|caps| self.named(caps)).flatten()
    }

    fn named(&self, [machine, agent, board]: Caps) -> [Option<(String, Scope<'_>, Budget)>; 3] {
        let agent = self.agent.name.as_deref().zip(agent);
        [
            machine.map(|budget| ("the machine's".to_owned(), Scope::Machine, budget)),
            agent.map(|(name, budget)| (format!("the '{name}' agent's"), Scope::Agent(name), budget)),
            board.map(|budget| {
                (format!("the '{}' board's", self.checkout.name()), Scope::Board(&self.path), budget)
            }),
        ]
    }

    /// Whether all have room. `ledger` is opened if need be, but never created.
    pub fn check(&self, ledger: &mut Option<Ledger>, now: Time) -> Result<(), Hold> {
        if self.each().next().is_some() && ledger.is_none() {
            *ledger = Ledger::open_existing(&self.config.state_dir).map_err(fail_closed)?;
        }
        let hold = self.hold(ledger.as_ref().map(Ledger::connection), now);
        hold.map_err(|error| fail_closed(ledger::explain(&self.config.state_dir, error)))?.map_or(Ok(()), Err)
    }

    /// The spent budget that frees last.
    fn hold(&self, db: Option<&Connection>, now: Time) -> Result<Option<Hold>> {
        let mut holds = Vec::new();
        for (whose, scope, budget) in self.each() {
            let window = db.map_or(Ok(Vec::new()), |db| window(db, scope, &budget, now))?;
            holds.extend(
                spent(&budget, &window)
                    .map(|(spent, until)| Hold { reason: Reason::Budget { whose, spent }, until }),
            );
        }
        Ok(holds.into_iter().max_by_key(|hold| (hold.until.is_none(), hold.until)))
    }

    pub fn state_dir(&self) -> &Path {
        &self.config.state_dir
    }

    /// Whether any of them limits tokens or money.
    pub fn caps_usage(&self) -> bool {
        self.each().any(|(.., budget)| budget.tokens.is_some() || budget.usd.is_some())
    }

    /// What each of them leaves for the run with this `row`.
    pub fn rooms(&self, db: &Connection, row: i64, now: Time) -> Result<Vec<Room>> {
        let room = |(whose, scope, budget)| {
            let mut others = window(db, scope, &budget, now)?;
            others.retain(|run| run.id != row);
            Ok(Room { whose, budget, used: Used::by(others.iter().map(|run| run.end.usage)) })
        };
        self.each().map(room).collect()
    }

    /// Whether one of them caps tokens or money, and not only runs.
    pub fn cap_usage(&self) -> bool {
        self.each().any(|(_, _, budget)| budget.tokens.is_some() || budget.usd.is_some())
    }

    /// Checks and records a starting run in one transaction, so overlapping ticks cannot both take the last
    /// one. Returns its row, unless the ledger is unusable and no budget depends on it.
    pub fn reserve(&self, card: Option<CardId>, now: Time) -> Result<Option<i64>, Hold> {
        let reserved = Ledger::open(&self.config.state_dir).and_then(|ledger| {
            ledger.write(|db| match self.hold(Some(db), now)? {
                Some(hold) => Ok(Err(hold)),
                None => {
                    runs::begin(db, &self.checkout.name(), &self.path, card, self.agent.name.as_deref(), now)
                        .map(Ok)
                }
            })
        });
        match reserved {
            Ok(Err(hold)) => Err(hold),
            Ok(Ok(row)) => {
                self.each().for_each(|(whose, ..)| _ = notify::rearm(self.config, &notice_key(&whose)));
                Ok(Some(row))
            }
            Err(error) if self.each().next().is_some() => Err(fail_closed(error)),
            Err(error) => {
                warn!("this run goes unrecorded: {error:#}");
                Ok(None)
            }
        }
    }

    /// The caps that a finished run slipped past by reporting no figure.
    pub fn uncounted(&self, usage: Usage) -> Vec<Uncounted> {
        let uncounted = |(whose, _, budget): (String, Scope, Budget)| {
            let caps = [
                ("usd", budget.usd.is_some(), usage.cost_usd.is_some()),
                ("tokens", budget.tokens.is_some(), usage.tokens.is_some()),
                ("runs", budget.runs.is_some(), true),
            ];
            let (key, ..) = caps.iter().find(|(_, is_set, is_counted)| *is_set && !is_counted)?;
            let is_unbounded = !caps.iter().any(|(_, is_set, is_counted)| *is_set && *is_counted);
            Some(Uncounted { cap: format!("{whose} budget.{key}"), is_unbounded })
        };
        self.each().filter_map(uncounted).collect()
    }
}

fn window(db: &Connection, scope: Scope, budget: &Budget, now: Time) -> Result<Vec<Run>> {
    let mut window = runs::since(db, scope, now - budget.per)?;
    window.retain(|run| !waits::has_run_out(run.started, budget.per, now));
    Ok(window)
}

/// A budget, with what the other runs in its window have used of it.
pub struct Room {
    whose: String,
    budget: Budget,
    used: Used,
}

impl Room {
    /// Why a run with this usage may not go on, if it may not. Its place among the `runs` is reserved already.
    pub fn passed_by(&self, own: Usage) -> Option<String> {
        let cap = self.used.plus(own).reached(&Budget { runs: None, ..self.budget })?;
        Some(format!("{} budget is spent ({cap})", self.whose))
    }
}

#[derive(Clone, Copy, Default)]
struct Used {
    runs: f64,
    tokens: f64,
    usd: f64,
}

impl Used {
    fn by(runs: impl Iterator<Item = Usage>) -> Used {
        runs.fold(Used::default(), Used::plus)
    }

    fn of(run: Usage) -> Used {
        Used { runs: 1.0, tokens: run.tokens.unwrap_or(0) as f64, usd: run.cost_usd.unwrap_or(0.0).max(0.0) }
    }

    fn plus(self, run: Usage) -> Used {
        let run = Used::of(run);
        Used { runs: self.runs + run.runs, tokens: self.tokens + run.tokens, usd: self.usd + run.usd }
    }

    fn minus(self, run: Usage) -> Used {
        let run = Used::of(run);
        Used { runs: self.runs - run.runs, tokens: self.tokens - run.tokens, usd: self.usd - run.usd }
    }

    /// A cap of the budget that this reaches, in words.
    fn reached(self, budget: &Budget) -> Option<String> {
        let Used { runs, tokens, usd } = self;
        // Sums of floats fall short: ten runs of $0.10 come to just under $1.
        let reached = |used: f64, limit: Option<f64>| limit.filter(|limit| used >= limit - 1e-9);
        let cap = reached(usd, budget.usd)
            .map(|limit| format!("${usd:.2} of ${limit:.2}"))
            .or_else(|| {
                Some(format!("{tokens} of {} tokens", reached(tokens, budget.tokens.map(|n| n as f64))?))
            })
            .or_else(|| Some(format!("{runs} of {} runs", reached(runs, budget.runs.map(f64::from))?)))?;
        Some(format!("{cap} in {}", clock::span(budget.per)))
    }
}

pub struct Uncounted {
    pub cap: String,
    /// No other cap of its budget counted the run either.
    pub is_unbounded: bool,
}

pub(super) fn notice_key(whose: &str) -> String {
    format!("budget:{whose}")
}

fn fail_closed(error: anyhow::Error) -> Hold {
    Reason::Broken(format!("the budget cannot be checked, so nothing runs: {error:#}")).into()
}

/// What of the budget is used up by the runs in its window, oldest first, and when enough of them will have
/// left the window. A cap of zero never frees.
fn spent(budget: &Budget, window: &[Run]) -> Option<(String, Option<Time>)> {
    let mut used = Used::by(window.iter().map(|run| run.end.usage));
    let cap = used.reached(budget)?;
    let last_to_go = window.iter().find(|run| {
        used = used.minus(run.end.usage);
        used.reached(budget).is_none()
    });
    Some((cap, last_to_go.map(|run| run.started + budget.per)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::{DAY, HOUR};

    fn window(costs: &[f64]) -> Vec<Run> {
        let run = |(hour, cost): (u32, &f64)| Run {
            id: 0,
            board: String::new(),
            path: String::new(),
            card: None,
            agent: None,
            started: Time::UNIX_EPOCH + hour * HOUR,
            end: runs::End {
                usage: Usage { cost_usd: Some(*cost), ..Usage::default() },
                ..runs::End::default()
            },
        };
        (0..).zip(costs).map(run).collect()
    }

    #[test]
    fn a_budget_frees_when_enough_runs_have_left_its_window() {
        let budget = Budget { runs: Some(4), tokens: None, usd: Some(1.0), per: DAY };
        assert_eq!(spent(&budget, &window(&[0.1, 0.2, 0.6])), None);
        let frees = Some(Time::UNIX_EPOCH + HOUR + DAY);
        assert_eq!(
            spent(&budget, &window(&[0.1, 0.3, 0.6, 0.2])),
            Some(("$1.20 of $1.00 in 1d".to_owned(), frees))
        );
    }

    #[test]
    fn a_budget_of_nothing_never_frees() {
        let budget = Budget { runs: Some(0), tokens: None, usd: None, per: DAY };
        assert_eq!(spent(&budget, &[]), Some(("0 of 0 runs in 1d".to_owned(), None)));
    }
}
