//! One fault at one chosen moment: between two writes, where a random one would rarely fall.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use super::disk::{Disk, with_own_mounts};
use crate::world::*;

/// Kills the supervisor, from one of its commands or its git.
const DIE: &str = "kill -KILL $PPID; sleep 600";

/// `karr-foundation` with a git that first runs `script` if its arguments match the shell pattern. `git` in the
/// script is the real one.
fn with_git_trap(world: &World, args: &[&str], pattern: &str, script: &str) -> Command {
    let (dir, path) = (world.root.join("trap"), std::env::var("PATH").unwrap());
    let text =
        format!("#!/bin/sh\nPATH='{path}'\ncase \"$*\" in {pattern}) {script};; esac\nexec git \"$@\"\n");
    write(&dir.join("git"), &text);
    fs::set_permissions(dir.join("git"), Permissions::from_mode(0o755)).unwrap();
    let mut command = world.foundation(args);
    command.env("PATH", format!("{}:{path}", dir.display()));
    command
}

fn tick_with_trap(world: &World, pattern: &str, script: &str) {
    with_git_trap(world, &[], pattern, script).run().ok();
}

/// The notes of the board's only run.
fn notes(board: &Repo) -> PathBuf {
    let files =
        board.path.join(".git/karr-foundation/runs").read_dir().unwrap().map(|file| file.unwrap().path());
    files.into_iter().find(|file| file.extension().unwrap() == "json").unwrap()
}

/// Makes the board's killed run one that began this long before its death.
fn backdate(board: &Repo, seconds: i64) {
    let mut record = read_json(&notes(board));
    record["uncharged_since"] = stamp(seconds).into();
    write(&notes(board), &record.to_string());
    // A run that lasts has this file, whose date says when it was last seen alive.
    fs::File::options().append(true).create(true).open(notes(board).with_extension("family")).unwrap();
}

fn worktree_board(world: &World, count: usize, more: Value) -> Repo {
    let settings =
        json!({"mode": "ticket", "workspace": "worktree", "command": format!("{COUNT}{FINISH_TASK}")});
    let board = world.board("shop", &cards(count), overlay(settings, &more));
    board.commit_file("README", "hello\n");
    board
}

#[test]
fn a_lease_that_an_outage_kept_from_being_freed_is_freed_by_the_next_tick() {
    let world = World::new();
    let board = world.board("shop", &cards(1), json!({"mode": "ticket", "command": FINISH_TASK}));
    let remote = world.remote_for(&board);
    tick_with_trap(&world, "*' :refs/karr-lease/1'", "exit 128");
    assert_eq!(remote.refs("refs/karr-lease").len(), 1);
    world.tick();
    assert_eq!((remote.refs("refs/karr-lease"), board.refs("refs/karr-local/lease-held")), (vec![], vec![]));
}

#[test]
fn a_lease_that_arrives_after_its_push_was_given_up_is_freed_by_the_next_tick() {
    let world = World::new();
    let board = world.board("shop", &cards(1), json!({"mode": "ticket", "command": FINISH_TASK}));
    let remote = world.remote_for(&board);
    let lose_the_answer = r#"for refspec; do :; done; printf %s "$refspec" > "$OUT/late"; exit 128"#;
    with_git_trap(&world, &[], "*push*[0-9a-f]:refs/karr-lease/1", lose_the_answer).run();
    board.git(&["push", "origin", &world.read("late")]);
    // Or the next pass would take the lease over, and free it as its own.
    board.karr(&["move", "1", "done"]);
    world.tick();
    assert_eq!((remote.refs("refs/karr-lease"), board.refs("refs/karr-local/lease-held")), (vec![], vec![]));
}

#[test]
fn a_lease_that_the_remote_refused_leaves_nothing_to_free() {
    let world = World::new();
    let board = world.board("shop", &cards(1), json!({"mode": "ticket", "command": FINISH_TASK}));
    world.remote_for(&board).git(&["config", "receive.hideRefs", "refs/karr-lease"]);
    assert!(world.kf(&[]).stderr.contains("cannot take the lease"));
    assert!(board.refs("refs/karr-local/lease-held").is_empty());
}

#[test]
fn no_other_machine_gets_a_card_whose_delivery_is_not_published_yet() {
    let world = World::new();
    let settings = json!({"mode": "ticket", "command": format!("{COUNT}{FINISH_TASK}true")});
    let board = world.board("shop", &cards(1), settings.clone());
    let remote = world.remote_for(&board);
    let copy = world.clone_of(&remote, "copy");
    copy.settings(settings);
    tick_with_trap(&world, "*push*refs/karr/log/*", "exit 128");
    world.kf(&["--config", &world.machine("other", json!({"dirs": [copy.path]}))]);
    world.tick();
    assert_eq!((world.runs(), remote.statuses()), (vec!["shop 1".to_owned()], vec!["done".to_owned()]));
    assert!(remote.refs("refs/karr-lease").is_empty());
}

#[test]
fn a_refused_card_never_looks_delivered_on_the_remote_and_is_told_why_after_a_kill() {
    let world = World::new();
    let verify = r#"touch "$OUT/refused"; false"#;
    let board =
        world.board("shop", &cards(1), json!({"command": FINISH_NEXT, "verify": verify, "max_attempts": 1}));
    let remote = world.remote_for(&board);
    tick_with_trap(&world, "*fetch*", &format!(r#"[ ! -e "$OUT/refused" ] || {{ {DIE}; }}"#));
    assert_eq!(remote.statuses(), ["todo"]);
    write(&board.path.join(".karr"), "command: 'true'\n");
    world.tick();
    assert_eq!(remote.statuses(), ["todo"]);
    assert_eq!(remote.card(1)["body"].as_str().unwrap().matches("`verify` failed").count(), 1);
}

#[test]
fn a_card_that_another_machine_finished_after_a_crash_is_not_sent_back() {
    let world = World::new();
    let command = format!("karr pick --move in-progress; {DIE}");
    let board =
        world.board("shop", &cards(1), json!({"mode": "ticket", "verify": "false", "command": command}));
    world.tick();
    backdate(&board, 86_400);
    board.put_card(1, json!({"status": "done", "updated": stamp(0)}));
    world.tick();
    assert_eq!(board.statuses(), ["done"]);
}

#[test]
fn a_run_that_takes_its_supervisor_with_it_counts_against_its_card_after_a_minute() {
    let world = World::new();
    let settings = json!({"mode": "ticket", "max_card_runs": 2, "command": format!("{COUNT}{DIE}")});
    let board = world.board("shop", &cards(1), settings);
    for lasted in [0, 0, 90, 90] {
        world.tick();
        backdate(&board, lasted);
    }
    world.tick();
    assert_eq!((world.runs().len(), &board.card(1)["blocked"]), (4, &json!(true)));
}

#[test]
fn runs_whose_ends_could_not_be_recorded_are_completed_by_a_later_tick() {
    let world = World::new();
    let command = format!("{COUNT}{WAIT_FOR_GO}{FINISH_NEXT}");
    let board = world.board("shop", &cards(2), json!({"command": command}));
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 1);
    let ledger = rusqlite::Connection::open(world.state_dir().join("foundation.db")).unwrap();
    ledger
        .execute_batch("CREATE TRIGGER full BEFORE UPDATE ON runs BEGIN SELECT raise(FAIL, 'full'); END")
        .unwrap();
    world.go();
    tick.wait().ok();
    ledger.execute_batch("DROP TRIGGER full").unwrap();
    world.tick();
    let history = world.kf(&["history", "--json"]).json();
    assert_eq!([&history[0]["outcome"], &history[1]["outcome"]], ["progress"; 2]);
    assert_eq!(board.path.join(".git/karr-foundation/runs").read_dir().unwrap().count(), 0);
}

#[test]
fn the_history_names_the_card_that_a_stuck_drain_held() {
    let world = World::new();
    world.board("shop", &cards(1), json!({"command": r#"[ -e "$OUT/go" ] || karr pick; touch "$OUT/go""#}));
    world.tick();
    assert_eq!(world.kf(&["history", "--json"]).json()[1]["card"], 1);
}

#[test]
fn a_killed_runs_processes_are_ended_even_if_its_notes_are_torn() {
    let world = World::new();
    let command = format!(r#"echo $PPID $$ >> "$OUT/pids"; {WAIT_FOR_GO}"#);
    let board = world.board("shop", &cards(1), json!({"command": command}));
    kill_tick_and_supervisor(&world, world.foundation(&[]).start());
    write(&notes(&board), "{\"runn");
    write(&notes(&board).with_extension("family"), "");
    write(&notes(&board).with_extension("json.draft.tmp"), "");
    board.settings(json!({"command": FINISH_NEXT}));
    world.kf(&["trust", board.dir()]);
    world.tick();
    assert_eq!((world.processes(), board.statuses()), (vec![], vec!["done".to_owned()]));
    assert_eq!(board.path.join(".git/karr-foundation/runs").read_dir().unwrap().count(), 0);
}

/// Waits for an agent to note its supervisor's id and its own, and leaves it an orphan.
fn kill_tick_and_supervisor(world: &World, tick: Running) {
    until(|| world.pids().len() == 2);
    tick.signal(nix::sys::signal::SIGKILL);
    tick.wait();
    signal(world.pids()[0], nix::sys::signal::SIGKILL);
    until(|| !alive(world.pids()[0]));
}

#[test]
fn a_slow_tick_does_not_join_an_orphan_in_its_worktree() {
    let world = World::new();
    let command = format!(r#"{COUNT}[ -e "$OUT/go" ] || {{ echo $PPID $$ >> "$OUT/pids"; sleep 600; }}"#);
    let board = worktree_board(&world, 2, json!({"parallel": 3, "command": command}));
    let elsewhere = json!({"host": "far", "claim": "far-1", "run": "1", "expires": stamp(-3600)});
    world.remote_for(&board).put(&[("refs/karr-lease/1", elsewhere.to_string())]);
    // This one has one slot. It has chosen its cards, and is asking for the first.
    let hold = format!(r#"touch "$OUT/asking"; {WAIT_FOR_GO}true"#);
    let slow = with_git_trap(&world, &[], "*push*karr-lease/1", &hold).start();
    until(|| world.out.join("asking").exists());
    let other = world.machine("other", json!({}));
    kill_tick_and_supervisor(&world, world.foundation(&["--config", &other]).start());
    write(&board.path.join(".karr"), "broken: [");
    world.go();
    slow.wait().ok();
    assert_eq!(world.runs().len(), 1);
}

#[test]
fn a_worktree_that_git_was_killed_while_writing_is_made_again() {
    for end in [DIE, "kill -KILL $$"] {
        let world = World::new();
        let board =
            worktree_board(&world, 1, json!({"command": format!("{COUNT}test -e README && {FINISH_TASK}")}));
        let remote = world.remote_for(&board);
        tick_with_trap(&world, "*' checkout --quiet '*", &format!("touch .git/index.lock; {end}"));
        assert!(world.runs().is_empty());
        world.kf(&["wake", "shop"]);
        world.tick();
        assert_eq!((remote.statuses(), world.runs().len()), (vec!["review".to_owned()], 1));
        assert_eq!(crate::done::worktrees(&world), 0);
        board.git(&["fsck"]);
    }
}

#[test]
fn a_notifier_that_hangs_does_not_outlive_a_killed_tick() {
    let world = World::new();
    world.board("shop", &cards(1), json!({"command": FINISH_NEXT}));
    world.config(json!({"notify": [{"command": r#"sleep 600 & echo $! >> "$OUT/pids"; wait"#}]}));
    let tick = world.foundation(&[]).start();
    // The tick, the notifier with its child, and what minds them.
    until(|| world.pids().len() == 1 && world.processes().len() == 4);
    tick.signal(nix::sys::signal::SIGKILL);
    tick.wait();
    until(|| world.processes().is_empty());
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_full_disk_ends_no_agent_and_only_puts_off_the_refusal_of_its_card() {
    with_own_mounts(|| {
        let world = World::new();
        let disk = Disk::mount(&world.root.join("disk"));
        let command = format!("{FINISH_TASK}{COUNT}{WAIT_FOR_GO}seq 100000; {COUNT}");
        let settings = json!({"mode": "ticket", "command": command, "verify": "false", "max_attempts": 1});
        let board = world.board("disk/shop", &cards(1), settings);
        world.config(json!({"state_dir": world.root.join("disk/state")}));
        let tick = world.foundation(&[]).start();
        until(|| world.runs().len() == 1);
        disk.fill(0);
        world.go();
        assert!(tick.wait().ok().stderr.contains("No space left"));
        assert_eq!((world.runs().len(), &board.card(1)["blocked"]), (2, &json!(false)));
        disk.free();
        world.tick();
        assert_eq!((world.runs().len(), &board.card(1)["blocked"]), (2, &json!(true)));
        assert_eq!(board.statuses(), ["todo"]);
    });
}

#[test]
fn a_tick_ends_what_a_killed_chain_left_running_in_the_hub() {
    let world = World::new();
    world.board("shop", &[], json!({"command": "true"}));
    let hub = world.repo("hub");
    world.config(json!({"hub": hub.path}));
    let command = r#"echo $PPID $$ >> "$OUT/pids"; sleep 600"#;
    let plan = json!([{"id": "wait", "kind": "shell", "repo": hub.path, "command": command}]);
    world.foundation(&["plan"]).run_with(plan.to_string()).ok();
    kill_tick_and_supervisor(&world, world.foundation(&["chain"]).start());
    world.tick();
    assert!(world.processes().is_empty());
}

#[test]
fn a_card_that_is_handed_off_meanwhile_in_another_worktree_is_checked_only_there() {
    let world = World::new();
    let command = format!(
        r#"{COUNT}until [ "$(wc -l < "$OUT/runs")" = 2 ]; do sleep 0.05; done
           [ "$KARR_TASK" = 2 ] || {{ {WAIT_FOR_GO}}}; karr handoff "$KARR_TASK" "#
    );
    let verify = r#"echo "$KARR_TASK $KARR_BRANCH" >> "$OUT/go""#;
    worktree_board(&world, 2, json!({"parallel": 2, "command": command, "verify": verify}));
    world.config(json!({"concurrent": 2}));
    world.tick();
    assert_eq!(world.read("go"), "2 karr/2\n1 karr/1\n");
}

#[test]
fn two_leases_that_killed_runs_left_on_one_card_keep_nothing_from_being_published() {
    let world = World::new();
    let board = world.board("shop", &cards(2), json!({"mode": "ticket", "command": FINISH_TASK}));
    let origin = world.remote_for(&board);
    board.put(&["one", "two"].map(|run| (format!("refs/karr-local/lease-held/2-{run}"), run)));
    assert_eq!(world.tick().stderr, "");
    assert_eq!(origin.card(1)["status"], "done");
    assert_eq!(origin.refs("refs/karr-lease"), [""; 0]);
}
