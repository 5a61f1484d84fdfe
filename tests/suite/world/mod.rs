//! A sealed scratch world: its own home and config, a cleared environment, and real repositories. Boards
//! are built and read with plain git, so a test does not depend on the code that it checks.

mod daemon;
mod process;
mod repo;

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub use daemon::GitDaemon;
pub use process::{Done, Run, Running, alive};
pub use repo::Repo;
pub use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_karr-foundation");

// Pieces of agent commands.
/// Records a start as `BOARD CARD`, which [`World::runs`] reads back.
pub const COUNT: &str = r#"echo "$(basename "$KARR_REPO") $KARR_TASK" >> "$OUT/runs"; "#;
pub const FINISH_NEXT: &str = "karr pick --move done; ";
pub const FINISH_TASK: &str = r#"karr move "$KARR_TASK" done; "#;
/// Put before `karr`, this makes it a person's command that happens to come during the run.
pub const AS_PERSON: &str = r#"env -u KARR_SUPERVISOR -u KARR_RUN KARR_ROLE=user PATH="${PATH%:*}" "#;
/// Commits a file named after the card.
pub const COMMIT: &str =
    r#"echo "$KARR_TASK" >> "card$KARR_TASK"; git add -A; git commit -qm "Card $KARR_TASK"; "#;
/// Holds the agent until [`World::go`].
pub const WAIT_FOR_GO: &str = r#"until [ -e "$OUT/go" ]; do sleep 0.05; done; "#;

pub struct World {
    pub root: PathBuf,
    pub home: PathBuf,
    /// Where agents leave evidence; they find it in `$OUT`.
    pub out: PathBuf,
    pub config_file: PathBuf,
    boards: RefCell<Vec<PathBuf>>,
    _scratch: tempfile::TempDir,
}

impl World {
    pub fn new() -> World {
        let scratch = tempfile::Builder::new().prefix("karr-test-").tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let (home, out) = (root.join("home"), root.join("out"));
        fs::create_dir(&out).unwrap();
        write(
            &home.join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.org\n[init]\ndefaultBranch = main\n",
        );
        let config_file = home.join(".config/karr-foundation/config.yml");
        World { root, home, out, config_file, boards: RefCell::default(), _scratch: scratch }
    }

    /// Any program, sealed into this world.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        sealed(&self.root, program)
    }

    /// `karr-foundation` with these arguments, not yet started.
    pub fn foundation(&self, args: &[&str]) -> Command {
        let mut command = self.command(BINARY);
        command.args(args);
        command
    }

    /// Runs `karr-foundation` with these arguments and expects exit 0.
    #[track_caller]
    pub fn kf(&self, args: &[&str]) -> Done {
        self.foundation(args).run().ok()
    }

    #[track_caller]
    pub fn tick(&self) -> Done {
        self.kf(&[])
    }

    /// An empty repository at this path below the root.
    pub fn repo(&self, name: &str) -> Repo {
        self.command("git").args(["init", "-q", "--template=", name]).run().ok();
        Repo::at(&self.root, name)
    }

    /// A board with these cards (see [`Repo::put_card`]) and, unless null, this `.karr`. The config is
    /// rewritten to list all boards so far, so call [`World::config`] after the last one.
    pub fn board(&self, name: &str, cards: &[Value], settings: Value) -> Repo {
        let repo = self.repo(name);
        repo.put_board(cards);
        if !settings.is_null() {
            repo.settings(settings);
        }
        self.boards.borrow_mut().push(repo.path.clone());
        self.config(json!({}));
        repo
    }

    /// Gives `repo` a bare `origin` and publishes its board there.
    pub fn remote_for(&self, repo: &Repo) -> Repo {
        let name = format!("{}.git", repo.name());
        self.command("git").args(["init", "-q", "--template=", "--bare", &name]).run().ok();
        let remote = Repo::at(&self.root, &name);
        remote.git(&["fetch", "-q", repo.dir(), "+refs/karr/*:refs/karr/*"]);
        repo.follow(&remote);
        remote
    }

    /// Another machine's copy of `remote`, in sync with it.
    pub fn clone_of(&self, remote: &Repo, name: &str) -> Repo {
        let clone = self.repo(name);
        clone.follow(remote);
        clone
    }

    /// Writes the default config. `dirs` lists every board made so far, unless it is given.
    pub fn config(&self, settings: Value) {
        self.write_config(&self.config_file, settings);
    }

    /// Writes the config of another machine, which has its own state, and returns its path.
    pub fn machine(&self, name: &str, settings: Value) -> String {
        let path = self.root.join(name).join("config.yml");
        self.write_config(&path, settings);
        path.display().to_string()
    }

    fn write_config(&self, path: &Path, settings: Value) {
        // Scripted agents leave their evidence in `$OUT` also when they are confined.
        let usual = json!({"dirs": *self.boards.borrow(), "sandbox": {"write": [self.out], "env": ["OUT"]}});
        write(path, &yaml(&overlay(usual, &settings)));
    }

    /// The default config's state directory.
    pub fn state_dir(&self) -> PathBuf {
        self.home.join(".local/state/karr-foundation")
    }

    /// An agent's record in the default config's `agents.state`, or null.
    pub fn agent_state(&self, name: &str) -> Value {
        read_json(&self.config_file.with_file_name("agents.state"))[name].clone()
    }

    /// The text of `$OUT/name`; empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.out.join(name)).unwrap_or_default()
    }

    /// The starts that [`COUNT`] recorded.
    pub fn runs(&self) -> Vec<String> {
        self.read("runs").lines().map(|line| line.trim().to_owned()).collect()
    }

    /// The process ids that agents appended to `$OUT/pids`.
    pub fn pids(&self) -> Vec<u32> {
        self.read("pids").split_whitespace().map(|pid| pid.parse().unwrap()).collect()
    }

    pub fn go(&self) {
        write(&self.out.join("go"), "");
    }

    /// Every live process of this world, known by the `$OUT` that only they carry.
    pub fn processes(&self) -> Vec<u32> {
        process::carrying(&format!("OUT={}", self.out.display()))
    }

    /// Kills one of those that is `karr-foundation`: a tick, a supervisor, an `accept` or a run's `karr`.
    pub fn kill_one(&self, rng: &mut fastrand::Rng) -> bool {
        let is_ours =
            |pid: &u32| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe.as_os_str() == BINARY);
        let ours = Vec::from_iter(self.processes().into_iter().filter(is_ours));
        rng.choice(ours).map(|pid| signal(pid, nix::sys::signal::SIGKILL)).is_some()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.processes().into_iter().for_each(|pid| signal(pid, nix::sys::signal::SIGKILL));
    }
}

fn sealed(root: &Path, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root).env_clear().env("HOME", root.join("home")).env("OUT", root.join("out"));
    command.env("PATH", std::env::var_os("PATH").unwrap());
    command.envs([("TZ", "UTC"), ("LANG", "C.UTF-8"), ("GIT_CONFIG_NOSYSTEM", "1")]);
    // So any test can be run on SHA-256 or reftable repositories.
    let formats = ["GIT_DEFAULT_HASH", "GIT_DEFAULT_REF_FORMAT"].into_iter();
    command.envs(formats.filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

/// Signals a process that may already be gone.
pub fn signal(pid: u32, signal: nix::sys::signal::Signal) {
    let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid as i32), signal);
}

/// `count` plain cards in `todo`.
pub fn cards(count: usize) -> Vec<Value> {
    vec![json!({}); count]
}

/// The time `seconds_ago`, as cards store it.
pub fn stamp(seconds_ago: i64) -> String {
    (chrono::Utc::now() - chrono::TimeDelta::seconds(seconds_ago)).format("%Y-%m-%dT%H:%M:%SZ").to_string()
}

pub fn epoch() -> i64 {
    chrono::Utc::now().timestamp()
}

/// Waits for a condition, and fails the test if a minute is not enough.
#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "still not so after a minute");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Writes a file, creating its directory.
pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// A JSON file's value; null if there is no such file.
pub fn read_json(path: &Path) -> Value {
    fs::read(path).map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap())
}

/// A mapping as YAML, a key a line. The values are JSON, which YAML includes.
pub fn yaml(mapping: &Value) -> String {
    mapping.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}\n")).collect()
}

/// `base` with the keys of `changes` put over it.
pub fn overlay(mut base: Value, changes: &Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}
