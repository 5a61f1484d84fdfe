//! The real Claude Code, Codex and Gemini CLI, started by a tick against a mock model. `.ci/real-cli/run`
//! installs them and runs these tests where there is no network but loopback.

mod confined;
mod model;
mod reviewing;
mod spending;

use std::fs;
use std::process::Command;

use model::{Limit, Model, TOKENS_PER_ANSWER};

use crate::world::{Done, Repo, Run, Value, World, cards, epoch, json, overlay, write};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cli {
    ClaudeCode,
    Codex,
    Gemini,
}

impl Cli {
    /// The name of its agent in the config.
    fn agent(self) -> &'static str {
        match self {
            Cli::ClaudeCode => "claude",
            Cli::Codex => "codex",
            Cli::Gemini => "gemini",
        }
    }
}

const FINISH: &str = r#"karr move "$KARR_TASK" done --claim "$KARR_CLAIM""#;

/// The remote answers only those who have this variable. The tick has it, and no confined agent does.
const REMOTE_KEY: &str = "REMOTE_ACCESS";

const SUBSCRIPTION: &str = "CLAUDE_CODE_OAUTH_TOKEN";

/// A world whose home points every CLI at the mock.
struct Stage {
    world: World,
    model: Model,
    /// The variable with Claude Code's key. Only a subscription has a usage limit.
    claude_key: &'static str,
}

impl Stage {
    /// The model has each agent run `command`.
    fn new(command: &str, limit: Option<Limit>) -> Stage {
        let routes = |table| fs::read_to_string(format!("/proc/self/net/{table}")).unwrap_or_default();
        let is_sealed = routes("route").lines().count() <= 1
            && routes("ipv6_route").lines().all(|route| route.ends_with(" lo"));
        assert!(is_sealed, "there is a route out; use .ci/real-cli/run");

        let (world, model) = (World::new(), Model::start(command, limit));
        let codex = format!(
            r#"model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features = {{ plugins = false, apps = false }}
model_providers.mock = {{ name = "mock", base_url = "{}/v1", env_key = "MOCK_API_KEY" }}
"#,
            model.url
        );
        let gemini = json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false},
            "general": {"enableAutoUpdate": false},
        });
        write(&world.home.join(".codex/config.toml"), &codex);
        write(&world.home.join(".gemini/settings.json"), &gemini.to_string());
        let is_subscribed = limit.is_some_and(|limit| limit.cli == Cli::ClaudeCode);
        Stage { world, model, claude_key: if is_subscribed { SUBSCRIPTION } else { "ANTHROPIC_API_KEY" } }
    }

    /// For a test that plans a usage limit.
    fn subscribed(command: &str) -> Stage {
        Stage { claude_key: SUBSCRIPTION, ..Stage::new(command, None) }
    }

    /// Defines an agent for each CLI; `claude` has these further keys.
    fn configure(&self, board: &Repo, claude: Value) {
        self.configure_each(board, [claude, json!({}), json!({})]);
    }

    /// The further keys are those of Claude Code, Codex and Gemini CLI.
    fn configure_each(&self, board: &Repo, [claude, codex, gemini]: [Value; 3]) {
        let mut plain = json!({"kind": "claude-code", "command": "claude"});
        // Claude Code refuses to bypass its permissions as root.
        if nix::unistd::geteuid().is_root() {
            plain["allowed_tools"] = json!(["Bash", "Read", "Edit", "Write", "Glob", "Grep"]);
        }
        let agents = json!({
            "claude": overlay(plain, &claude),
            "codex": overlay(json!({"kind": "codex", "command": "codex"}), &codex),
            "gemini": overlay(json!({"kind": "gemini", "command": "gemini", "model": "gemini-2.5-pro"}), &gemini),
        });
        self.world.config(json!({"dirs": [board.path], "agents": agents}));
    }

    /// A board with one card and a remote, worked in ticket mode by the first of `clis` that can.
    fn board(&self, clis: &[Cli], settings: Value) -> (Repo, Repo) {
        let agents: Vec<_> = clis.iter().map(|cli| cli.agent()).collect();
        let settings = overlay(json!({"mode": "ticket", "agent": agents}), &settings);
        let board = self.world.board("shop", &cards(1), settings);
        self.configure(&board, json!({}));
        let remote = self.world.remote_for(&board);
        for service in ["upload", "receive"] {
            let guarded = format!(r#"test -n "${REMOTE_KEY}" && git {service}-pack"#);
            board.git(&["config", &format!("remote.origin.{service}pack"), &guarded]);
        }
        (board, remote)
    }

    fn tick(&self) -> Done {
        shown(self.tick_command().run().ok())
    }

    fn tick_command(&self) -> Command {
        self.with_keys(&[self.claude_key, "MOCK_API_KEY", "GEMINI_API_KEY"])
    }

    fn tick_with(&self, keys: &[&str]) -> Done {
        shown(self.with_keys(keys).run().ok())
    }

    /// A tick that has dummy values in these variables.
    fn with_keys(&self, keys: &[&str]) -> Command {
        let mut tick = self.foundation(&["--verbose"]);
        tick.envs(keys.iter().chain([&REMOTE_KEY]).map(|name| (name, "dummy")));
        tick
    }

    fn foundation(&self, args: &[&str]) -> Command {
        let mut command = self.world.foundation(args);
        command.envs(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"].map(|name| (name, &self.model.url)));
        command.envs(
            ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"]
                .map(|name| (name, "1")),
        );
        // The CLIs keep sockets and error reports in the temporary directory.
        let scratch = self.world.root.join("tmp");
        fs::create_dir_all(&scratch).unwrap();
        command.envs(["TMPDIR", "CLAUDE_CODE_TMPDIR"].map(|name| (name, &scratch)));
        // As in GitHub Actions, where Gemini CLI would hide the claim name from its tools.
        command.env("GITHUB_SHA", "0123abc");
        command
    }

    fn history(&self) -> Vec<Value> {
        self.world.kf(&["history", "--json"]).json().as_array().unwrap().clone()
    }
}

/// Prints a tick's output, for the case that the test fails.
fn shown(done: Done) -> Done {
    println!("{}{}", done.stdout, done.stderr);
    done
}

#[test]
#[ignore = "starts the real CLI; use .ci/real-cli/run"]
fn claude_code_drains_a_board_that_app_karr_wrote() {
    let stage = Stage::new(
        r#"id=$(karr pick --claim "$KARR_CLAIM" --move in-progress --json | sed -n 's/.*"id": *\([0-9]*\).*/\1/p')
           karr move "$id" done --claim "$KARR_CLAIM""#,
        None,
    );
    let board = stage.world.repo("shop");
    board.import(fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/perl-board.fi")).unwrap());
    board.settings(json!({"agent": "claude"}));
    stage.configure(&board, json!({}));
    let before = board.karr(&["show", "3", "--json"]).json();

    stage.tick();

    let status = |id| board.card(id)["status"].clone();
    assert_eq!([3, 5, 7, 9, 12, 14].map(status), ["done"; 6]);
    assert_eq!([4, 8, 10, 11].map(status), ["backlog", "todo", "review", "archived"]);
    assert_eq!(board.karr(&["show", "3", "--json"]).json()["title"], before["title"]);
    // Whether the claim on card 2 has expired depends on today's date.
    assert_eq!(stage.history().len(), 6 + usize::from(status(2) == "done"));
    assert_eq!(board.state()["last_outcome"], "progress");
    assert!(board.log().contains("RESULT success (2 turns"), "{}", board.log());
}

fn finishes_a_card(cli: Cli, command: &str, settings: Value) -> Stage {
    let stage = Stage::new(command, None);
    let (board, remote) = stage.board(&[cli], settings);

    stage.tick();

    assert_eq!(remote.statuses(), ["done"]);
    assert!(board.card(1)["claimed_by"].as_str().unwrap().starts_with("shop-"));
    assert!(stage.model.requests(cli)[0].contains("Card 1"), "the prompt names the card");
    let log = board.log();
    assert!(log.contains("\nThe card is finished.\n") && !log.contains(r#""type":"#), "{log}");
    let [run] = &stage.history()[..] else { panic!("more or less than one run") };
    assert_eq!((&run["outcome"], &run["tokens"]), (&json!("progress"), &json!(2 * TOKENS_PER_ANSWER)));
    assert!(run["cost_usd"].as_f64().is_some_and(|usd| usd > 0.0));
    assert_eq!(run["cost_estimated"], cli != Cli::ClaudeCode);
    assert!(!log.contains("session file"), "{log}");
    assert_eq!(stage.world.processes(), [0; 0]);
    stage
}

#[test]
#[ignore = "starts the real CLI; use .ci/real-cli/run"]
fn claude_code_finishes_a_card_and_leaves_no_process() {
    finishes_a_card(Cli::ClaudeCode, &format!("nohup sleep 600 > /dev/null 2>&1 & {FINISH}"), json!({}));
}

#[test]
#[ignore = "starts the real CLI; use .ci/real-cli/run"]
fn codex_finishes_a_card_inside_its_own_sandbox_when_ours_is_off() {
    let command = format!(r#"touch inside "$HOME/outside"; {FINISH}"#);
    let stage = finishes_a_card(Cli::Codex, &command, json!({"sandbox": "off"}));
    assert!(stage.world.root.join("shop/inside").exists());
    assert!(!stage.world.home.join("outside").exists(), "the sandbox was off");
}

#[test]
#[ignore = "starts the real CLI; use .ci/real-cli/run"]
fn codex_finishes_a_card_in_the_checkout() {
    finishes_a_card(Cli::Codex, FINISH, json!({}));
}

#[test]
#[ignore = "starts the real CLI; use .ci/real-cli/run"]
fn gemini_finishes_a_card_and_leaves_no_process() {
    finishes_a_card(Cli::Gemini, &format!("nohup sleep 600 > /dev/null 2>&1 & {FINISH}"), json!({}));
}

fn is_parked_while_the_fallback_works(cli: Cli, fallback: Cli) {
    // On a whole minute, since Codex states no seconds.
    let until = (epoch() + 3 * 3600) / 60 * 60;
    let stage = Stage::new(FINISH, Some(Limit { cli, until }));
    let (board, remote) = stage.board(&[cli, fallback], json!({}));

    stage.tick();

    assert_eq!(remote.statuses(), ["done"]);
    let parked = stage.world.agent_state(cli.agent());
    assert_eq!(parked["state"], "failing");
    // The margin is at most a minute. A reset stated as a duration is late by the time that the CLI takes to exit.
    assert!((until..until + 90).contains(&parked["next_attempt"].as_i64().unwrap()), "{parked} for {until}");
    let runs: Vec<Value> = stage.history().iter().map(|run| json!([run["agent"], run["class"]])).collect();
    assert_eq!(runs, [json!([cli.agent(), "usage-limit"]), json!([fallback.agent(), null])]);
    assert_eq!(board.cooling(), 0);

    let asked = stage.model.requests(cli).len();
    remote.put_card(2, json!({}));
    stage.tick();
    assert_eq!(remote.statuses(), ["done", "done"]);
    assert_eq!(stage.model.requests(cli).len(), asked, "a parked agent is left alone");
}

#[test]
#[ignore = "starts the real CLIs; use .ci/real-cli/run"]
fn claude_code_at_its_usage_limit_is_parked_while_the_fallback_works() {
    is_parked_while_the_fallback_works(Cli::ClaudeCode, Cli::Codex);
}

#[test]
#[ignore = "starts the real CLIs; use .ci/real-cli/run"]
fn codex_at_its_usage_limit_is_parked_while_the_fallback_works() {
    is_parked_while_the_fallback_works(Cli::Codex, Cli::Gemini);
}

#[test]
#[ignore = "starts the real CLIs; use .ci/real-cli/run"]
fn gemini_at_its_usage_limit_is_parked_while_the_fallback_works() {
    is_parked_while_the_fallback_works(Cli::Gemini, Cli::ClaudeCode);
}

#[test]
#[ignore = "starts the real CLI; use .ci/real-cli/run"]
fn claude_code_is_ended_without_blame_when_it_passes_its_token_cap() {
    let stage = Stage::new("sleep 100", None);
    let (board, _) = stage.board(&[Cli::ClaudeCode], json!({}));
    stage.configure(&board, json!({"max_run_tokens": TOKENS_PER_ANSWER - 1}));

    stage.tick();

    assert_eq!(stage.model.requests(Cli::ClaudeCode).len(), 1);
    let [run] = &stage.history()[..] else { panic!("more or less than one run") };
    assert_eq!((&run["class"], &run["tokens"]), (&Value::Null, &json!(TOKENS_PER_ANSWER)));
    assert_eq!((board.cooling(), stage.world.processes()), (0, vec![]));
}
