//! The fleet of one round: two machines that share three boards and a hub, each with its own disk, network and clock.

use std::cell::RefCell;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use fastrand::Rng;

use super::clock::Clock;
use super::disk::Disk;
use super::shop::{self, SHOP};
use crate::land::hook;
use crate::world::{BINARY, GitDaemon, Repo, Run, Value, World, cards, json, overlay, write};

/// The shared boards. The first two are worked in the checkout, and are named after their modes.
pub const BOARDS: [&str; 3] = ["drain", "ticket", SHOP];
/// Each machine's budget for the agent `dear`, whose two boards have more cards than that.
pub const DEAR_RUNS: usize = 3;
/// Each machine's budget for the agent `lavish`, which has two boards too, in answers of 1,000 tokens.
pub const LAVISH_ANSWERS: usize = 5;
const SCRIPTS: [(&str, &str); 4] = [
    ("common.sh", include_str!("common.sh")),
    ("actor.sh", include_str!("actor.sh")),
    ("unruly.sh", include_str!("unruly.sh")),
    ("owner.sh", include_str!("owner.sh")),
];
pub const STEPS: &str = "refs/karr-foundation/chain/step/";
const QUESTIONS: &str = "refs/karr-foundation/questions/";

pub struct Fleet {
    // Before the world, so that the disks are unmounted when it is removed.
    pub machines: [Machine; 2],
    pub world: World,
}

pub struct Machine {
    pub name: &'static str,
    pub dir: PathBuf,
    pub disk: Disk,
    /// Its way to every remote.
    pub network: GitDaemon,
    pub clock: Clock,
    started: RefCell<Vec<Child>>,
}

/// The program that is tried. `FAULT_BINARY` names another build, such as the release or one that is broken on purpose.
pub fn binary() -> String {
    std::env::var("FAULT_BINARY").unwrap_or(BINARY.to_owned())
}

impl Fleet {
    pub fn new(dice: &mut Rng) -> Fleet {
        let world = World::new();
        SCRIPTS.iter().for_each(|(name, text)| write(&world.out.join("scripts").join(name), text));
        ["busy", "good", "tries", "bin"].iter().for_each(|dir| fs::create_dir(world.out.join(dir)).unwrap());
        for name in ["karr", "karr-foundation"] {
            std::os::unix::fs::symlink(binary(), world.out.join("bin").join(name)).unwrap();
        }
        write(&world.home.join("secret"), "made up\n");
        world.remote_for(&world.repo("hub"));
        for name in BOARDS {
            let first = world.repo(name);
            let work = match name {
                SHOP => shop::deal(&world, dice),
                _ => ["plain", "hasty", "unclear", "plain"].map(|title| json!({"title": title})).to_vec(),
            };
            first.put_board(&[vec![json!({"title": "remarks", "status": "backlog"})], work].concat());
            first.commit_file("tests/check.sh", shop::CHECK);
            first.git(&["push", "-q", world.remote_for(&first).dir(), "main"]);
        }
        let fleet = Fleet { machines: ["north", "south"].map(|name| Machine::new(&world, name)), world };
        shop::watch(&fleet.remote(SHOP));
        // Code takes another way to the remote where there is such a hook.
        hook(&fleet.clone_on(&fleet.machines[1], SHOP).path.join(".git"), "pre-push", "sleep 0.2");
        let kf = |args: &[&str]| fleet.command(&fleet.machines[0], &binary(), args);
        kf(&["plan"]).run_with(plan().to_string()).ok();
        kf(&["ask", "Go on?", "--step", "gate"]).run().ok();
        fleet
    }

    pub fn remote(&self, name: &str) -> Repo {
        Repo::at(&self.world.root, &format!("{name}.git"))
    }

    /// A clone of the shop on neither machine, where its owner writes code.
    pub fn desk(&self) -> Repo {
        Repo::at(&self.world.root, SHOP)
    }

    pub fn clone_on(&self, machine: &Machine, name: &str) -> Repo {
        Repo::at(&self.world.root, &format!("{}/{name}", machine.name))
    }

    pub fn command(&self, machine: &Machine, program: &str, args: &[&str]) -> Command {
        let mut command = self.world.command(program);
        let path = format!("{}/bin:{}", self.world.out.display(), std::env::var("PATH").unwrap());
        command.args(args).current_dir(&machine.dir).env("PATH", path).env("MACHINE", machine.name);
        command.env("KARR_FOUNDATION_CONFIG", machine.dir.join("config.yml"));
        machine.clock.attach(&mut command);
        command
    }

    /// Starts a program in the background. What it prints goes to `$OUT/MACHINE.log`.
    fn spawn(&self, machine: &Machine, program: &str, args: &[&str]) -> Child {
        let log = self.world.out.join(format!("{}.log", machine.name));
        let log = || File::options().append(true).create(true).open(&log).unwrap();
        self.command(machine, program, args).stdin(Stdio::null()).stdout(log()).stderr(log()).spawn().unwrap()
    }

    fn spawn_script(&self, machine: &Machine, name: &str, args: &[&str]) -> Child {
        let path = self.world.out.join("scripts").join(name);
        self.spawn(machine, "sh", &[&[path.to_str().unwrap()], args].concat())
    }

    pub fn start_tick(&self, machine: &Machine) {
        machine.started.borrow_mut().push(self.spawn(machine, &binary(), &["--verbose"]));
    }

    pub fn start_chain(&self, machine: &Machine) {
        machine.started.borrow_mut().push(self.spawn(machine, &binary(), &["chain"]));
    }

    /// Has a person at this machine start one of the scripts.
    pub fn start_script(&self, machine: &Machine, name: &str, args: &[&str]) {
        machine.started.borrow_mut().push(self.spawn_script(machine, name, args));
    }

    /// The same, but waits for its end. It may fail, as a person's command may.
    pub fn run_script(&self, machine: &Machine, name: &str, args: &[&str]) {
        self.spawn_script(machine, name, args).wait().unwrap();
    }

    /// The ids of the published questions that have this part, `ask` or `answer`.
    pub fn questions_with(&self, part: &str) -> Vec<String> {
        let id = |name: &String| Some(name.strip_prefix(QUESTIONS)?.strip_suffix(part)?.replace('/', ""));
        self.remote("hub").refs(QUESTIONS).iter().filter_map(id).collect()
    }

    pub fn answer_questions(&self, machine: &Machine) {
        let answered = self.questions_with("answer");
        for id in self.questions_with("ask").iter().filter(|id| !answered.contains(id)) {
            self.start_script(machine, "actor.sh", &["answer", id]);
        }
    }

    /// The live processes of this machine, each with its arguments.
    pub fn processes(&self, machine: &Machine) -> Vec<(u32, Vec<String>)> {
        let words = |pid: u32, file: &str| -> Vec<String> {
            let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
            String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
        };
        let mark = format!("MACHINE={}", machine.name);
        let here = self.world.processes().into_iter().filter(|pid| words(*pid, "environ").contains(&mark));
        here.map(|pid| (pid, words(pid, "cmdline"))).collect()
    }

    /// Adds a line to the evidence, which is in the order of events.
    pub fn note(&self, line: &str) {
        let file = File::options().append(true).create(true).open(self.world.out.join("evidence"));
        std::io::Write::write_all(&mut file.unwrap(), format!("{line}\n").as_bytes()).unwrap();
    }
}

impl Machine {
    fn new(world: &World, name: &'static str) -> Machine {
        let dir = world.root.join(name);
        let (disk, network) = (Disk::mount(&dir), GitDaemon::start(world));
        let clone = |board: &str| {
            let remote = Repo::at(&world.root, &format!("{board}.git"));
            let clone = world.clone_of(&remote, &format!("{name}/{board}"));
            clone.git(&["remote", "set-url", "origin", &network.url(&remote)]);
            clone
        };
        clone("hub");
        // No jump of a clock is as long as these windows, so that a budget has to hold through each.
        let mut agents = json!({
            "dear": {"command": actor("dear-agent"), "budget": {"runs": DEAR_RUNS, "per": "90d"}},
            "lavish": {
                "kind": "claude-code", "command": actor("lavish-agent"),
                "budget": {"tokens": LAVISH_ANSWERS * 1000, "per": "90d"},
            },
            "reviewer": {"command": script("unruly.sh", "reviewer")},
        });
        for board in BOARDS {
            let (role, clone) = (|role: &str| actor(&format!("{role} {board}")), clone(board));
            let (command, settings) = match board {
                SHOP => (script("unruly.sh", "agent"), shop::settings()),
                _ => (role("agent"), json!({"mode": board, "verify": role("verify")})),
            };
            agents[board] = json!({"command": command});
            clone.settings(overlay(settings, &json!({"agent": board, "on_done": role("on-done")})));
        }
        shop::check_out(&Repo::at(&world.root, &format!("{name}/{SHOP}")));
        let mut dirs = BOARDS.map(str::to_owned).to_vec();
        for (agent, number) in [("dear", 1), ("dear", 2), ("lavish", 1), ("lavish", 2)] {
            let local = world.repo(&format!("{name}/{agent}-{number}"));
            local.put_board(&cards(DEAR_RUNS));
            local.settings(json!({"agent": agent}));
            dirs.push(local.name().to_owned());
        }
        // Waits are short, and a card may fail without end, so that the faults alone cannot block it.
        let config = json!({
            "dirs": dirs, "hub": "hub", "agents": agents, "sandbox": {"write": [world.out], "env": ["OUT", "MACHINE"]},
            "concurrent": 5, "budget": {"runs": 10000}, "notify": [{"command": "cat"}],
            "cooldown_base": "1s", "cooldown_max": "1s", "probe_every": "1s", "max_attempts": 100, "max_card_runs": 0,
            "triage": {"owners": {"ticket": "ticket"}, "stale_after": "2s", "max_per_hour": 1000},
        });
        world.machine(name, config);
        Machine { name, dir, disk, network, clock: Clock::new(world, name), started: RefCell::default() }
    }

    /// How many of the programs that the campaign started here are still running.
    pub fn load(&self) -> usize {
        let mut started = self.started.borrow_mut();
        started.retain_mut(|child| child.try_wait().unwrap().is_none());
        started.len()
    }
}

/// The command that starts one of the scripts.
pub fn script(name: &str, arguments: &str) -> String {
    format!(r#"sh "$OUT/scripts/{name}" {arguments}"#)
}

fn actor(arguments: &str) -> String {
    script("actor.sh", arguments)
}

/// A repository is named by a relative path, so either machine may run any step.
fn plan() -> Value {
    let shell = |id: &str, repo: &str, needs: &[&str]| json!({"id": id, "kind": "shell", "repo": repo, "command": actor(&format!("step {id}")), "needs": needs});
    json!([
        shell("a1", "hub", &[]),
        shell("a2", "drain", &["a1"]),
        shell("a3", "hub", &["a2"]),
        shell("b1", "ticket", &[]),
        shell("b2", "hub", &["b1"]),
        shell("c1", SHOP, &[]),
        shell("c2", "hub", &[]),
        shell("c3", "dear-1", &[]),
        shell("c4", "dear-2", &[]),
        {"id": "gate", "kind": "question"},
        shell("d1", "hub", &["gate"]),
        {"id": "t1", "kind": "ticket", "repo": "ticket", "ticket": 5},
        {"id": "t2", "kind": "ticket", "repo": SHOP, "ticket": 5, "needs": ["gate"]},
        shell("e1", "hub", &["t1", "t2"]),
    ])
}
