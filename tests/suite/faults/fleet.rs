//! The fleet of one round: two machines that share three boards and a hub, each on a disk of its own.

use std::cell::RefCell;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use super::disk::Disk;
use crate::world::{BINARY, GitDaemon, Repo, Run, Value, World, cards, json, overlay, write};

/// The shared boards, each named after how it is worked.
pub const BOARDS: [&str; 3] = ["drain", "ticket", "worktree"];
/// Each machine's budget for the agent `dear`, whose two boards have more cards than that.
pub const DEAR_RUNS: usize = 3;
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
    started: RefCell<Vec<Child>>,
}

impl Fleet {
    pub fn new() -> Fleet {
        let world = World::new();
        write(&world.out.join("actor.sh"), include_str!("actor.sh"));
        ["busy", "good", "bin"].iter().for_each(|dir| fs::create_dir(world.out.join(dir)).unwrap());
        for name in ["karr", "karr-foundation"] {
            std::os::unix::fs::symlink(BINARY, world.out.join("bin").join(name)).unwrap();
        }
        world.remote_for(&world.repo("hub"));
        for name in BOARDS {
            let first = world.repo(name);
            let titles = ["plain", "hasty", "unclear", "plain"].map(|title| json!({"title": title}));
            first.put_board(&[&[json!({"title": "remarks", "status": "backlog"})], &titles[..]].concat());
            first.commit_file("README", "hello\n");
            first.git(&["push", "-q", world.remote_for(&first).dir(), "main"]);
        }
        let fleet = Fleet { machines: ["north", "south"].map(|name| Machine::new(&world, name)), world };
        let kf = |args: &[&str]| fleet.command(&fleet.machines[0], BINARY, args);
        kf(&["plan"]).run_with(plan().to_string()).ok();
        kf(&["ask", "Go on?", "--step", "gate"]).run().ok();
        fleet
    }

    pub fn remote(&self, name: &str) -> Repo {
        Repo::at(&self.world.root, &format!("{name}.git"))
    }

    pub fn clone_on(&self, machine: &Machine, name: &str) -> Repo {
        Repo::at(&self.world.root, &format!("{}/{name}", machine.name))
    }

    pub fn command(&self, machine: &Machine, program: &str, args: &[&str]) -> Command {
        let mut command = self.world.command(program);
        let path = format!("{}/bin:{}", self.world.out.display(), std::env::var("PATH").unwrap());
        command.args(args).current_dir(&machine.dir).env("PATH", path).env("MACHINE", machine.name);
        command.env("KARR_FOUNDATION_CONFIG", machine.dir.join("config.yml"));
        command
    }

    /// Starts a program in the background. What it prints goes to `$OUT/MACHINE.log`.
    fn start(&self, machine: &Machine, program: &str, args: &[&str]) {
        let log = self.world.out.join(format!("{}.log", machine.name));
        let log = || File::options().append(true).create(true).open(&log).unwrap();
        let child =
            self.command(machine, program, args).stdin(Stdio::null()).stdout(log()).stderr(log()).spawn();
        machine.started.borrow_mut().push(child.unwrap());
    }

    pub fn start_tick(&self, machine: &Machine) {
        self.start(machine, BINARY, &["--verbose"]);
    }

    pub fn start_chain(&self, machine: &Machine) {
        self.start(machine, BINARY, &["chain"]);
    }

    /// Has a person at this machine play a role of `actor.sh`.
    pub fn start_person(&self, machine: &Machine, args: &[&str]) {
        self.start(machine, "sh", &[&[self.world.out.join("actor.sh").to_str().unwrap()], args].concat());
    }

    /// The ids of the published questions that have this part, `ask` or `answer`.
    pub fn questions_with(&self, part: &str) -> Vec<String> {
        let id = |name: &String| Some(name.strip_prefix(QUESTIONS)?.strip_suffix(part)?.replace('/', ""));
        self.remote("hub").refs(QUESTIONS).iter().filter_map(id).collect()
    }

    pub fn answer_questions(&self, machine: &Machine) {
        let answered = self.questions_with("answer");
        for id in self.questions_with("ask").iter().filter(|id| !answered.contains(id)) {
            self.start_person(machine, &["answer", id]);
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
        let mut agents = json!({"dear": {"command": actor("dear-agent"), "budget": {"runs": DEAR_RUNS}}});
        for board in BOARDS {
            let role = |role: &str| actor(&format!("{role} {board}"));
            agents[board] = json!({"command": role("agent")});
            let mode = match board {
                "worktree" => {
                    json!({"mode": "ticket", "workspace": board, "parallel": 2, "setup": role("setup")})
                }
                _ => json!({"mode": board}),
            };
            let checks = json!({"agent": board, "verify": role("verify"), "on_done": role("on-done")});
            clone(board).settings(overlay(mode, &checks));
        }
        for board in ["dear-1", "dear-2"] {
            let local = world.repo(&format!("{name}/{board}"));
            local.put_board(&cards(DEAR_RUNS));
            local.settings(json!({"agent": "dear"}));
        }
        // Waits are short, and a card may fail without end, so that the faults alone cannot block it.
        let config = json!({
            "dirs": [BOARDS[0], BOARDS[1], BOARDS[2], "dear-1", "dear-2"], "hub": "hub", "agents": agents,
            "sandbox": {"write": [world.out], "env": ["OUT", "MACHINE"]},
            "concurrent": 3, "budget": {"runs": 10000}, "notify": [{"command": "cat"}],
            "cooldown_base": "1s", "cooldown_max": "1s", "probe_every": "1s", "max_attempts": 100, "max_card_runs": 0,
            "triage": {"owners": {"ticket": "ticket"}, "stale_after": "2s", "max_per_hour": 1000},
        });
        world.machine(name, config);
        Machine { name, dir, disk, network, started: RefCell::default() }
    }

    /// How many of the programs that the campaign started here are still running.
    pub fn load(&self) -> usize {
        let mut started = self.started.borrow_mut();
        started.retain_mut(|child| child.try_wait().unwrap().is_none());
        started.len()
    }
}

fn actor(arguments: &str) -> String {
    format!(r#"exec sh "$OUT/actor.sh" {arguments}"#)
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
        shell("c1", "worktree", &[]),
        shell("c2", "hub", &[]),
        shell("c3", "dear-1", &[]),
        shell("c4", "dear-2", &[]),
        {"id": "gate", "kind": "question"},
        shell("d1", "hub", &["gate"]),
        {"id": "t1", "kind": "ticket", "repo": "ticket", "ticket": 5},
        {"id": "t2", "kind": "ticket", "repo": "worktree", "ticket": 5, "needs": ["gate"]},
        shell("e1", "hub", &["t1", "t2"]),
    ])
}
