//! The supervisor is killed at every stage of a delivery. Some stages last a millisecond, so strace does the
//! killing: once just after each stage is stored, and once when its step is done but the next is not stored yet.

use std::collections::BTreeSet;

use crate::done::{board, worktrees};
use crate::world::*;

/// For each moment: makes a world with `prepare`, kills the program there, and gives the world to `check`. Returns the
/// stages of the kills.
fn kill_at_each_moment(
    arguments: &[&str],
    prepare: impl Fn(&World) -> [Repo; 2],
    check: impl Fn(&World, &[Repo; 2]),
) -> BTreeSet<String> {
    let mut stages = BTreeSet::new();
    for (calls, path) in [("fsync", "submitted"), ("rename,renameat,renameat2", "submitted/1.json")] {
        for count in 1.. {
            let world = World::new();
            let repos = prepare(&world);
            let private = repos[0].path.join(".git/karr-foundation");
            let mut strace = world.command("strace");
            strace.args(["-f", "-o/dev/null"]);
            strace.arg(format!("--trace={calls}")).arg(format!("--inject={calls}:signal=KILL:when={count}"));
            strace.arg("-P").arg(private.join(path)).arg(BINARY).args(arguments).run();
            let stage = match &read_json(&private.join("submitted/1.json"))["stage"] {
                Value::String(stage) => stage.clone(),
                Value::Object(stage) => stage.keys().cloned().collect(),
                // The kill came before the submission was stored, or after the delivery's end.
                _ if count == 1 => continue,
                _ => break,
            };
            println!("killed at {calls} {count}, in the stage {stage}");
            stages.insert(stage);
            check(&world, &repos);
            assert_eq!(world.processes(), [0; 0]);
            assert!(!private.join("submitted/1.json").exists());
        }
    }
    stages
}

/// Kills the supervisor of a card's run, and runs `check` on the remote after one more tick.
fn kill_at_each_stage(verify: &str, check: impl Fn(&World, &Repo)) -> BTreeSet<String> {
    let prepare = |world: &World| {
        let note = r#"echo "$KARR_ROLE $(git rev-parse HEAD)" >> "$OUT/steps""#;
        let command = format!("{COUNT}git commit -q --allow-empty -m Work; {FINISH_TASK}");
        let (verify, on_done) = (format!("{note}; {verify}"), note);
        let settings = json!({"command": command, "verify": verify, "reviewer": "critic", "on_done": on_done, "max_attempts": 1});
        let board = board(world, 1, settings);
        let remote = world.remote_for(&board);
        world.config(json!({
            "notify": [{"command": r#"cat >> "$OUT/told""#, "on": "delivered"}],
            "agents": {"critic": {"command": format!("{note}; karr-foundation verdict pass")}},
        }));
        [board, remote]
    };
    kill_at_each_moment(&[], prepare, |world, [board, remote]| {
        // The checks that count are those of the run's day.
        board.settings(
            json!({"mode": "ticket", "workspace": "worktree", "command": COUNT, "max_attempts": 1}),
        );
        world.tick();
        assert_eq!((world.runs().len(), remote.refs("refs/karr-lease")), (1, vec![]));
        assert_eq!(remote.git(&["rev-parse", "refs/karr-work/1"]), board.git(&["rev-parse", "karr/1"]));
        check(world, remote);
    })
}

/// Kills an `accept` whose base has gained a file with this text, and runs `check` on the remote after one more tick.
fn kill_a_landing_at_each_stage(text: &str, check: impl Fn(&Repo)) -> BTreeSet<String> {
    let prepare = |world: &World| {
        // Only the merge can fail it, as a base that fails by itself sends no card back.
        let verify = "! ls | grep -q card || ! grep -qs poison l*";
        let settings = json!({"command": format!("{COMMIT}{FINISH_TASK}"), "verify": verify});
        let board = board(world, 1, settings);
        let remote = world.remote_for(&board);
        board.git(&["push", "-qu", "origin", "main"]);
        world.tick();
        board.commit_file("later", text);
        board.git(&["push", "-q"]);
        [board, remote]
    };
    kill_at_each_moment(&["accept", "shop#1"], prepare, |world, [board, remote]| {
        board.settings(
            json!({"mode": "ticket", "workspace": "worktree", "command": COUNT, "max_iterations": 0}),
        );
        world.tick();
        check(remote);
    })
}

/// The commands that ran, with their commits. One that ran again after a kill is listed once.
fn steps(world: &World) -> Vec<String> {
    let mut steps = Vec::from_iter(world.read("steps").lines().map(str::to_owned));
    steps.dedup();
    steps
}

#[test]
#[ignore = "needs strace"]
fn a_good_card_is_checked_and_shipped_whatever_stage_its_supervisor_is_killed_in() {
    let stages = kill_at_each_stage("true", |world, remote| {
        let card = remote.card(1);
        let commit = card["commit"].as_str().unwrap();
        assert_eq!(remote.git(&["rev-parse", "refs/karr-work/1"]).trim(), commit);
        assert_eq!(steps(world), ["verify", "reviewer", "on_done"].map(|role| format!("{role} {commit}")));
        assert_eq!(
            (&card["status"], &card["claimed_by"], worktrees(world)),
            (&json!("review"), &Value::Null, 0)
        );
        let ledger = rusqlite::Connection::open(world.state_dir().join("foundation.db")).unwrap();
        assert_eq!(ledger.query_row("SELECT count(*) FROM deliveries", [], |row| row.get(0)), Ok(1));
        assert_eq!(world.read("told").matches("delivered to review").count(), 1);
    });
    let all = ["Submitted", "Checking", "Passed", "Reviewing", "Moving", "Shipping", "Shipped", "Delivered"];
    assert_eq!(stages, all.map(str::to_owned).into());
}

#[test]
#[ignore = "needs strace"]
fn a_bad_card_is_sent_back_once_whatever_stage_its_supervisor_is_killed_in() {
    let stages = kill_at_each_stage("false", |world, remote| {
        let card = remote.card(1);
        assert_eq!((&card["status"], &card["blocked"]), (&json!("todo"), &json!(true)));
        assert_eq!(card["body"].as_str().unwrap().matches("`verify` failed").count(), 1);
        let commit =
            |name| format!("verify {}", Repo::at(&world.root, "shop").git(&["rev-parse", name]).trim());
        assert_eq!(steps(world), ["karr/1", "main"].map(commit));
    });
    assert_eq!(
        stages,
        ["Submitted", "Checking", "Failed", "DoubtingBase", "Returned"].map(str::to_owned).into()
    );
}

#[test]
#[ignore = "needs strace"]
fn a_good_merge_lands_once_whatever_stage_its_accept_is_killed_in() {
    let stages = kill_a_landing_at_each_stage("harmless", |remote| {
        let subjects = remote.git(&["log", "--first-parent", "--format=%s", "main"]);
        assert_eq!(subjects, "Merge card 1: Card 1\nAdd later\nAdd README\n");
        assert_eq!((remote.statuses(), remote.refs("refs/karr-work")), (vec!["done".to_owned()], vec![]));
    });
    assert_eq!(stages, ["Approved", "Merged", "Cleared", "OnBase", "Landed"].map(str::to_owned).into());
}

#[test]
#[ignore = "needs strace"]
fn a_bad_merge_goes_back_once_whatever_stage_its_accept_is_killed_in() {
    let stages = kill_a_landing_at_each_stage("poison", |remote| {
        assert_eq!(remote.git(&["log", "-1", "--format=%s", "main"]), "Add later\n");
        let card = remote.card(1);
        assert_eq!(
            (&card["status"], card["body"].as_str().unwrap().matches("did not land").count()),
            (&json!("todo"), 1)
        );
    });
    assert_eq!(stages, ["Approved", "Merged", "Bounced", "Returned"].map(str::to_owned).into());
}
