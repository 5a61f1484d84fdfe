//! A `chain` that is signalled or killed while a step runs.

use nix::sys::signal::Signal;

use super::*;
use crate::world::{COUNT, FINISH_TASK, GitDaemon, Running, WAIT_FOR_GO, alive, cards, signal, until, yaml};

/// Records its supervisor's id and its own, then waits.
fn waiting() -> String {
    format!(r#"{COUNT}echo $PPID $$ >> "$OUT/pids"; {WAIT_FOR_GO}"#)
}

/// A shell step and a ticket step, both running.
fn under_way(world: &World) -> (Repo, Running) {
    let tools = world.board("tools", &[], Value::Null);
    let shop = world.board("shop", &cards(1), json!({"command": waiting() + FINISH_TASK}));
    let hub = hub(world, json!({"concurrent": 2}));
    plan(world, json!([shell("deploy", &tools, &waiting()), ticket("fix", &shop, 1)]));
    let chain = world.foundation(&["chain"]).start();
    until(|| world.pids().len() == 4);
    (hub, chain)
}

fn kill(chain: Running) {
    chain.signal(Signal::SIGKILL);
    chain.wait().exits(137);
}

#[test]
fn a_signal_ends_the_commands_fails_the_shell_step_and_requeues_the_ticket() {
    let world = World::new();
    let (hub, chain) = under_way(&world);
    chain.signal(Signal::SIGTERM);
    chain.wait().exits(143);
    assert!(world.processes().is_empty());
    assert_eq!(states(&hub, &["deploy", "fix"]), ["failed", "pending"]);
}

#[test]
fn a_signalled_chain_does_not_wait_for_a_remote_that_hangs_and_loses_no_result() {
    let world = World::new();
    let (shop, daemon) = (world.board("shop", &[], Value::Null), GitDaemon::start(&world));
    let (remote, [here]) = fleet(&world, json!({}));
    here.connect(&daemon.url(&remote));
    here.plan(json!([shell("a", &shop, &waiting())]));
    let chain = here.command(&["chain"]).env("KARR_TRANSPORT_TIMEOUT", "3600").start();
    until(|| !world.pids().is_empty());
    daemon.set_delay(std::time::Duration::from_secs(3600));
    chain.signal(Signal::SIGINT);
    chain.wait().exits(130);
    here.connect(remote.dir());
    here.kf(&["chain"]);
    assert_has(step(&remote, "a")["result"]["detail"].as_str().unwrap(), "interrupted by a signal");
}

#[test]
fn a_live_chains_steps_are_left_alone() {
    let world = World::new();
    let (hub, chain) = under_way(&world);
    assert_has(&world.kf(&["chain"]).stdout, "nothing ready");
    world.go();
    chain.wait().ok();
    assert_eq!(states(&hub, &["deploy", "fix"]), ["done", "done"]);
}

#[test]
fn a_killed_chains_steps_are_settled_once_their_supervisors_have_ended() {
    let world = World::new();
    let (hub, chain) = under_way(&world);
    kill(chain);
    world.kf(&["chain"]);
    assert_eq!(states(&hub, &["deploy", "fix"]), ["running", "running"]);

    world.go();
    until(|| world.processes().is_empty());
    world.kf(&["chain"]);
    assert_eq!((states(&hub, &["deploy", "fix"]), world.runs().len()), (vec!["done".to_owned(); 2], 2));
}

#[test]
fn after_a_crash_the_leftovers_are_ended_and_only_the_ticket_runs_again() {
    let world = World::new();
    let (hub, chain) = under_way(&world);
    kill(chain);
    let pids = world.pids();
    for supervisor in [pids[0], pids[2]] {
        signal(supervisor, Signal::SIGKILL);
        until(|| !alive(supervisor));
    }
    let next = world.foundation(&["chain"]).start();
    until(|| world.runs().len() == 3);
    assert!(!pids.into_iter().any(alive));
    world.go();
    next.wait().ok();
    assert_eq!(states(&hub, &["deploy", "fix"]), ["failed", "done"]);
    assert_eq!((&step(&hub, "fix")["attempts"], world.runs()[2].as_str()), (&json!("2"), "shop 1"));
}

#[test]
fn a_step_is_not_taken_for_dead_without_evidence_from_its_own_machine() {
    let world = World::new();
    let (hub, chain) = under_way(&world);
    kill(chain);
    world.go();
    until(|| world.processes().is_empty());
    let dead = step(&hub, "deploy");
    let strangers = [
        json!({"host": "elsewhere"}),
        json!({"run": "another", "pid_space": "a machine of the same name"}),
        json!({"host": null, "pid": null}),
    ];
    for stranger in strangers {
        hub.put(&[(format!("{STEPS}deploy"), yaml(&with(dead.clone(), stranger)))]);
        world.kf(&["chain"]);
        assert_eq!(states(&hub, &["deploy"]), ["running"]);
    }
    hub.put(&[(format!("{STEPS}deploy"), yaml(&dead))]);
    world.kf(&["chain"]);
    assert_eq!(states(&hub, &["deploy"]), ["done"]);
}
