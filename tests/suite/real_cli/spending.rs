//! The real CLIs' tokens, budgets and conversations.

use super::confined::{DELIVER, worktree_board};
use super::model::Step;
use super::*;
use crate::operate::has;
use crate::world::{signal, until};

fn run(command: &str) -> Step {
    Step::Run(command.to_owned())
}

/// It ignores TERM. A CLI that saw it end first could ask for one more answer, and be gone before that came.
fn outlast_the_run() -> Step {
    run("trap '' TERM; sleep 600")
}

/// What each run was booked at, in answers.
fn answers_booked(stage: &Stage) -> Vec<f64> {
    let answers = |run: &Value| run["tokens"].as_f64().unwrap_or(0.0) / TOKENS_PER_ANSWER as f64;
    stage.history().iter().map(answers).collect()
}

/// A tick whose agent gets KILL once it has made the file `busy`.
fn tick_and_kill(stage: &Stage, answers: f64) {
    let tick = stage.tick_command().start();
    until(|| stage.world.out.join("busy").exists() && answers_booked(stage).last() == Some(&answers));
    let is_the_agents = |pid: &u32| {
        let variables = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        variables.split(|byte| *byte == 0).any(|variable| variable == b"KARR_ROLE=agent")
    };
    let doomed = Vec::from_iter(stage.world.processes().into_iter().filter(is_the_agents));
    // Stopped first, so that none of them sees another die and reports that.
    for name in [nix::sys::signal::SIGSTOP, nix::sys::signal::SIGKILL] {
        doomed.iter().for_each(|pid| signal(*pid, name));
    }
    shown(tick.wait().ok());
}

/// One conversation meets a usage limit, a KILL and a timeout, and then delivers.
fn books_what_is_served_however_a_run_ends(cli: Cli) {
    let limit = Limit { cli, until: epoch() + 3 * 3600 };
    let stage = Stage::subscribed("true");
    let (board, remote) = worktree_board(&stage, cli);
    let settings = |max_runtime| {
        let settings =
            json!({"mode": "ticket", "workspace": "worktree", "agent": cli.agent(), "budget": {"usd": 50}});
        board.settings(overlay(settings, &json!({"max_runtime": max_runtime})));
        stage.world.kf(&["wake"]);
    };

    settings("5m");
    stage.model.plan([run("echo learned-in-run-one"), Step::Refuse(limit)]);
    stage.tick();
    settings("5m");
    stage.model.plan([run("true"), run(r#"touch "$OUT/busy"; sleep 600"#)]);
    tick_and_kill(&stage, 2.0);
    settings("20s");
    stage.model.plan([outlast_the_run()]);
    let timed_out = stage.tick();
    settings("5m");
    stage.model.plan([run("true"), run("true"), run(DELIVER), Step::Finish]);
    stage.tick();

    assert_eq!(remote.statuses(), ["review"]);
    assert_eq!((answers_booked(&stage), stage.model.answers()), (vec![1.0, 2.0, 1.0, 4.0], 8));
    let classes = Vec::from_iter(stage.history().iter().map(|run| run["class"].clone()));
    assert_eq!(json!(classes), json!(["usage-limit", "exit", "timeout", null]));
    assert!(stage.history().iter().all(|run| run["cost_usd"].as_f64().is_some()));
    let last = stage.model.requests(cli).pop().unwrap();
    has(&last, &["learned-in-run-one", "usage limit", "cut off by a signal", "timed out after 20s"]);
    assert_eq!(last.matches("You work unattended").count(), 1);
    let log = stage.world.kf(&["logs", "shop", "--card", "1"]).stdout;
    assert!(!log.contains(r#""type":"#) && !timed_out.stderr.contains("session file"), "{log}");
}

fn is_ended_by_its_budget_when_it_loops(cli: Cli) {
    let stage = Stage::new("true", None);
    let (board, _) = stage.board(&[cli], json!({"budget": {"usd": 2.5}}));
    // A dollar for each answer.
    let price = json!({"price": {"input": 1000, "cached": 0, "output": 0}});
    stage.configure_each(&board, [price.clone(), price.clone(), price]);
    stage.model.plan((0..30).map(|round| run(&format!("sleep 2; echo {round}"))));

    stage.tick();
    stage.tick();

    assert_eq!((answers_booked(&stage), stage.model.answers()), (vec![3.0], 3));
    assert_eq!((&stage.history()[0]["cost_usd"], &board.card(1)["blocked"]), (&json!(3.0), &json!(false)));
    assert_eq!(stage.world.processes(), [0; 0]);
}

/// The run is cut off, so no final total can make up for what the meter has missed.
fn counts_its_subagents(cli: Cli) {
    let stage = Stage::new("true", None);
    let (board, _) = stage.board(&[cli], json!({"max_runtime": "20s"}));
    stage.configure(&board, json!({"allowed_tools": ["Bash", "Agent"]}));
    // Codex's goes on beside its parent, and either may get the next answer.
    let meanwhile = if cli == Cli::Codex { outlast_the_run() } else { Step::Finish };
    stage.model.plan([Step::Delegate, run("true"), meanwhile, outlast_the_run()]);

    stage.tick();

    // Without a subagent, the third answer would have been the last.
    assert_eq!((answers_booked(&stage), stage.model.answers()), (vec![4.0], 4));
}

fn starts_afresh_when_its_conversation_is_gone(cli: Cli) {
    let stage = Stage::subscribed(DELIVER);
    let (_, remote) = worktree_board(&stage, cli);
    stage.model.plan([run("true"), Step::Refuse(Limit { cli, until: epoch() + 3 * 3600 })]);
    stage.tick();
    fs::remove_dir_all(stage.world.state_dir().join("homes")).unwrap();
    stage.model.plan([]);
    stage.world.kf(&["wake"]);

    has(&stage.tick().stdout, &["RESUME", "starting afresh"]);

    assert_eq!((remote.statuses(), answers_booked(&stage)), (vec!["review".to_owned()], vec![1.0, 2.0]));
}

macro_rules! for_each_cli {
    ($($promise:ident),*) => {$(
        mod $promise {
            use super::Cli;

            #[test]
            #[ignore = "starts the real CLI; use .ci/real-cli/run"]
            fn claude_code() {
                super::$promise(Cli::ClaudeCode);
            }

            #[test]
            #[ignore = "starts the real CLI; use .ci/real-cli/run"]
            fn codex() {
                super::$promise(Cli::Codex);
            }

            #[test]
            #[ignore = "starts the real CLI; use .ci/real-cli/run"]
            fn gemini() {
                super::$promise(Cli::Gemini);
            }
        }
    )*};
}

for_each_cli!(
    books_what_is_served_however_a_run_ends,
    is_ended_by_its_budget_when_it_loops,
    counts_its_subagents,
    starts_afresh_when_its_conversation_is_gone
);

#[test]
#[ignore = "starts the real CLI; use .ci/real-cli/run"]
fn claude_codes_own_cost_is_booked_once_across_a_resume() {
    let stage = Stage::new("true", None);
    let (board, _) = worktree_board(&stage, Cli::ClaudeCode);
    stage.configure(&board, json!({"max_turns": 2}));
    stage.model.plan([run("true"), run("true"), run(DELIVER), Step::Finish]);

    stage.tick();
    has(&stage.tick().stdout, &["RESUME"]);

    let [first, second] = &stage.history()[..] else { panic!("more or less than two runs") };
    let usd = |run: &Value| run["cost_usd"].as_f64().unwrap();
    assert!(usd(first) > 0.0 && (usd(first) - usd(second)).abs() < 1e-9, "{first} {second}");
    assert_eq!((answers_booked(&stage), &second["cost_estimated"]), (vec![2.0, 2.0], &json!(false)));
}

#[test]
#[ignore = "starts the real CLI; use .ci/real-cli/run"]
fn claude_code_finishes_a_card_whose_tests_go_to_the_background() {
    let stage = Stage::new("true", None);
    let (_, remote) = worktree_board(&stage, Cli::ClaudeCode);
    // Longer than a command may live on after its report.
    let tests = Step::RunInBackground(r#"sleep 15; touch "$OUT/tested""#.to_owned());
    stage.model.plan([
        tests,
        Step::Finish,
        run(&format!(r#"test -e "$OUT/tested" && {DELIVER}"#)),
        Step::Finish,
    ]);

    stage.tick();

    assert_eq!((remote.statuses(), answers_booked(&stage)), (vec!["review".to_owned()], vec![4.0]));
}
