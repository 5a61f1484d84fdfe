//! What must hold after a round, judged by the actors' evidence, plain git and SQLite. Each check returns the
//! cases in which its promise was broken.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Connection;

use super::fleet::{BOARDS, DEAR_RUNS, Fleet, LAVISH_ANSWERS, Machine, STEPS};
use super::history::History;
use super::shop::SHOP;
use super::work::Work;
use crate::world::{Repo, Run, Value};

pub struct Audit<'a> {
    fleet: &'a Fleet,
    evidence: String,
    /// As the remotes have them.
    cards: Vec<(&'static str, Value)>,
    steps: BTreeMap<String, Value>,
}

impl<'a> Audit<'a> {
    pub fn of(fleet: &'a Fleet) -> Audit<'a> {
        let cards = |board| fleet.remote(board).cards().into_iter().map(move |card| (board, card));
        let hub = fleet.remote("hub");
        let step = |name: String| (name[STEPS.len()..].to_owned(), hub.document(&name));
        Audit {
            fleet,
            cards: BOARDS.into_iter().flat_map(cards).collect(),
            steps: hub.refs(STEPS).into_iter().map(step).collect(),
            evidence: fleet.world.read("evidence"),
        }
    }

    pub fn broken_promises(&self, history: &History) -> Vec<String> {
        let work = Work { fleet: self.fleet, audit: self, history };
        let promises = [
            ("two commands in one place", self.crowding()),
            ("process left", self.on_machines(Self::processes)),
            ("lost", self.lost_writes()),
            ("lost", self.on_machines(|_, machine| work.lost_commits(machine))),
            ("run twice", self.repeated_work()),
            ("budget", self.on_machines(Self::overspending)),
            ("delivered unverified", [self.unverified(), work.unchecked_deliveries()].concat()),
            ("red base", work.red_bases()),
            ("veto", [work.unwanted_landings(), work.overruled_vetoes(), work.unheard_vetoes()].concat()),
            ("done but not merged", work.unmerged_cards()),
            ("outside the workspace", work.trespasses()),
            ("damaged", self.damage()),
            ("unfinished", self.unfinished()),
        ];
        let name = |(promise, cases): (&'static str, Vec<String>)| {
            cases.into_iter().map(move |case| format!("{promise}: {case}"))
        };
        promises.into_iter().flat_map(name).collect()
    }

    /// The work that further ticks and chains still have to do, or to clear away.
    pub fn unfinished(&self) -> Vec<String> {
        let mut open = self.on_machines(Self::loose_ends);
        for (board, card) in &self.cards {
            // A check that was killed has failed, and so has a triage run. Both rightly wait for a person.
            let reason = text(&card["block_reason"]);
            let is_handed_over =
                *board != SHOP && ["on_done", "job triage"].contains(&text(&card["blocked_by"]));
            let is_dropped = *board == SHOP && card["status"] == "archived";
            let is_done = is_dropped || (card["status"] == "done" && card["blocked"] == false);
            if !is_done && !is_handed_over && card["title"] != "remarks" {
                open.push(format!("card {} of {board} is {} {reason}", card["id"], card["status"]));
            }
        }
        for (id, step) in &self.steps {
            let mut needs = step["needs"].as_array().into_iter().flatten();
            let is_ready = needs.all(|need| self.steps[text(need)]["state"] == "done");
            if step["state"] == "running" || (step["state"] == "pending" && is_ready) {
                open.push(format!("step {id} is {}", step["state"]));
            }
        }
        for board in BOARDS {
            let leases = self.fleet.remote(board).refs("refs/karr-lease");
            open.extend(leases.iter().map(|lease| format!("{board} has {lease}")));
        }
        open
    }

    fn loose_ends(&self, machine: &Machine) -> Vec<String> {
        let mut open = Vec::new();
        for name in BOARDS.into_iter().chain(["hub"]) {
            let clone = self.fleet.clone_on(machine, name);
            // A person's remark that was not acknowledged is that person's to publish.
            let shared = |repo: &Repo| {
                let refs = repo.git(&["for-each-ref", "refs/karr/tasks", STEPS]);
                Vec::from_iter(refs.lines().filter(|line| !line.ends_with("tasks/1/data")).map(str::to_owned))
            };
            if shared(&clone) != shared(&self.fleet.remote(name)) {
                open.push(format!("{name} differs from its remote"));
            }
            let records = clone.path.join(".git/karr-foundation/runs").read_dir().into_iter().flatten();
            open.extend(records.map(|record| format!("{name} has {:?}", record.unwrap().file_name())));
            let deliveries =
                clone.path.join(".git/karr-foundation/submitted").read_dir().into_iter().flatten();
            let deliveries = deliveries.map(|file| file.unwrap().file_name().into_string().unwrap());
            open.extend(
                deliveries
                    .filter(|file| file.ends_with(".json"))
                    .map(|file| format!("{name} has the delivery {file}")),
            );
        }
        let queries = [
            "SELECT 'run ' || id || ' is running' FROM runs WHERE outcome = 'running'",
            "SELECT 'an issue is ' || state FROM triage_issues WHERE state IN ('queued', 'running')",
        ];
        open.extend(queries.iter().flat_map(|query| ledger(machine, query)));
        open
    }

    /// A lease keeps two machines off one card only while their clocks agree.
    fn crowding(&self) -> Vec<String> {
        let before_any_jump = self.evidence.lines().take_while(|line| !line.starts_with("fault ClockJump"));
        let doubled = before_any_jump.filter(|line| line.starts_with("doubled "));
        let crowded = self.evidence.lines().filter(|line| line.starts_with("crowded "));
        doubled.chain(crowded).map(str::to_owned).collect()
    }

    fn processes(&self, machine: &Machine) -> Vec<String> {
        self.fleet.processes(machine).iter().map(|(pid, arguments)| format!("{pid} {arguments:?}")).collect()
    }

    fn lost_writes(&self) -> Vec<String> {
        let mut lost = self.on_machines(|audit, machine| {
            let sent = audit.lines("reported").iter().filter(|line| line[0] == machine.name).count();
            let kept = number(machine, "SELECT total(issue ->> 'count') FROM triage_issues");
            Vec::from_iter((kept < sent).then(|| format!("only {kept} of {sent} reports are counted")))
        });
        for line in self.lines("wrote") {
            let on_board = self.cards.iter().filter(|(board, _)| *board == line[0]);
            let copies: usize = on_board.map(|(_, card)| card.to_string().matches(line[1]).count()).sum();
            lost.extend((copies != 1).then(|| format!("{} has {} {copies} times", line[0], line[1])));
        }
        for board in BOARDS {
            let on_board = self.cards.iter().filter(|(on, _)| *on == board);
            let ids = Vec::from_iter(on_board.map(|(_, card)| text(&card["id"])));
            let gone = ["1", "2", "3", "4", "5"].into_iter().filter(|id| !ids.contains(id));
            lost.extend(gone.map(|id| format!("card {id} of {board}")));
        }
        let answers = self.fleet.questions_with("answer");
        let unanswered = self.lines("answered").into_iter().filter(|line| !answers.contains(&line[0].into()));
        lost.extend(unanswered.map(|line| format!("the answer to question {}", line[0])));
        lost
    }

    fn repeated_work(&self) -> Vec<String> {
        let mut repeated = Vec::new();
        for (id, step) in self.steps.iter().filter(|(_, step)| step["kind"] == "shell") {
            let [starts, ends] =
                ["step", "stepped"].map(|kind| self.lines(kind).iter().filter(|line| line[0] == id).count());
            if starts > 1 || (step["state"] == "done" && ends != 1) {
                repeated
                    .push(format!("step {id} is {} after {starts} starts and {ends} ends", step["state"]));
            }
        }
        let mut accepted = BTreeSet::new();
        for line in self.evidence.lines().map(|line| Vec::from_iter(line.split(' '))) {
            match line[..] {
                ["accepted", board, card] => _ = accepted.insert((board, card)),
                ["checking", board, card] => _ = accepted.remove(&(board, card)),
                // In the shop, a landing or the owner may send a delivered card back.
                ["started", board, card, _] if board != SHOP && accepted.contains(&(board, card)) => {
                    repeated.push(format!("card {card} of {board} got an agent after its delivery"));
                }
                _ => {}
            }
        }
        let triaged =
            self.cards.iter().filter_map(|(_, card)| text(&card["body"]).split_once("Fingerprint: "));
        let mut seen = BTreeSet::new();
        let twice = triaged.filter_map(|(_, rest)| rest.lines().next()).filter(|issue| !seen.insert(*issue));
        repeated.extend(twice.map(|issue| format!("the issue {issue} has two cards")));
        repeated
    }

    fn overspending(&self, machine: &Machine) -> Vec<String> {
        let starts = Vec::from_iter(self.lines("started").into_iter().filter(|line| line[2] == machine.name));
        let [dear, lavish] =
            ["dear", "lavish"].map(|agent| starts.iter().filter(|line| line[0] == agent).count());
        let answers = self.lines("spent").iter().filter(|line| line[0] == machine.name).count();
        let runs =
            starts.len() + self.lines("reviewing").iter().filter(|line| line[2] == machine.name).count();
        let counted = number(machine, "SELECT count(*) FROM runs");
        let cases = [
            (dear > DEAR_RUNS).then(|| format!("{dear} runs of {DEAR_RUNS}")),
            (answers > LAVISH_ANSWERS + lavish)
                .then(|| format!("{answers} answers of {LAVISH_ANSWERS} in {lavish} runs")),
            (runs > counted).then(|| format!("only {counted} of {runs} runs are counted")),
        ];
        cases.into_iter().flatten().collect()
    }

    /// On the boards that are worked in the checkout, where a delivery has no commit.
    fn unverified(&self) -> Vec<String> {
        let passed = self.lines("passed");
        let done = self.cards.iter().filter(|(board, card)| *board != SHOP && card["status"] == "done");
        let unchecked = done.filter(|(board, card)| !passed.contains(&vec![*board, text(&card["id"]), "-"]));
        unchecked.map(|(board, card)| format!("card {} of {board}", card["id"])).collect()
    }

    fn damage(&self) -> Vec<String> {
        let mut damage = self.on_machines(|_, machine| ledger(machine, "PRAGMA integrity_check"));
        damage.retain(|verdict| !verdict.ends_with(": ok"));
        for name in BOARDS.into_iter().chain(["hub"]) {
            let clones = self.fleet.machines.iter().map(|machine| self.fleet.clone_on(machine, name));
            for repo in clones.chain([self.fleet.remote(name)]) {
                let fsck = repo.command("git").args(["fsck", "--strict", "--no-dangling"]).run();
                damage.extend(
                    (fsck.code != 0).then(|| format!("{}: {}{}", repo.dir(), fsck.stdout, fsck.stderr)),
                );
            }
        }
        damage
    }

    /// What the round has tried, by kind: a line for each run's habit, act of the owner and answer of a model.
    pub fn events(&self) -> Vec<String> {
        let kind = |line: &str| match Vec::from_iter(line.split(' '))[..] {
            ["started" | "reviewing", ..] => Some("agent run".to_owned()),
            ["habit", habit] => Some(format!("habit {habit}")),
            ["owner", act, _] => Some(format!("owner {act}")),
            ["spent", _] => Some("answer".to_owned()),
            _ => None,
        };
        self.evidence.lines().filter_map(kind).collect()
    }

    /// The other words of each line of evidence that starts with this one.
    pub fn lines(&self, kind: &str) -> Vec<Vec<&str>> {
        let rest = self.evidence.lines().filter_map(|line| line.strip_prefix(kind)?.strip_prefix(' '));
        rest.map(|rest| rest.split(' ').collect()).collect()
    }

    fn on_machines(&self, check: impl Fn(&Self, &Machine) -> Vec<String>) -> Vec<String> {
        let cases = |machine: &'a Machine| {
            check(self, machine).into_iter().map(|case| format!("{}: {case}", machine.name))
        };
        self.fleet.machines.iter().flat_map(cases).collect()
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The first column of each row.
fn ledger(machine: &Machine, query: &str) -> Vec<String> {
    let db = Connection::open(machine.dir.join("state/foundation.db")).unwrap();
    let rows = db.prepare(query).and_then(|mut rows| rows.query_map([], |row| row.get(0))?.collect());
    rows.unwrap_or_else(|error| vec![format!("the ledger cannot be read: {error}")])
}

fn number(machine: &Machine, query: &str) -> usize {
    ledger(machine, &format!("SELECT format('%d', ({query}))"))[0].parse().unwrap_or(0)
}
