//! Running side by side: on one machine within its limits, and on several through the lease.

use std::time::Duration;

use super::boards;
use crate::world::*;

#[test]
fn the_ceiling_holds_across_ticks_and_a_second_tick_does_not_wait() {
    let world = World::new();
    boards(&world, ["a", "b", "c", "d"]);
    world.config(json!({"concurrent": 2, "default_command": format!("{COUNT}{WAIT_FOR_GO}{FINISH_NEXT}")}));
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 2);
    assert_eq!(world.kf(&["--verbose"]).stdout.matches("every slot under `concurrent` is taken").count(), 2);
    assert_eq!(world.runs().len(), 2);
    world.go();
    tick.wait().ok();
    assert_eq!(world.runs().len(), 4);
}

#[test]
fn a_limited_agents_boards_wait_without_holding_up_the_others() {
    let world = World::new();
    for (name, agent) in [("a", "one"), ("b", "one"), ("c", "many"), ("d", "many")] {
        world.board(name, &cards(1), json!({"agent": agent}));
    }
    let command = format!("{COUNT}{WAIT_FOR_GO}{FINISH_NEXT}");
    world.config(json!({"concurrent": 4, "agents": {"one": {"command": command, "concurrent": 1}, "many": {"command": command}}}));
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 3);
    assert!(world.kf(&["--verbose"]).stdout.contains("/b -- every slot of agent 'one' is taken"));
    world.go();
    tick.wait().ok();
    assert_eq!(world.runs()[3..], ["b"]);
}

#[test]
fn a_boards_or_the_hubs_remote_that_hangs_delays_no_other_board_and_a_signal_ends_the_wait() {
    let world = World::new();
    let [hanging, _] = boards(&world, ["hanging", "fine"]);
    let daemon = GitDaemon::start(&world);
    daemon.set_delay(Duration::from_secs(600));
    hanging.git(&["remote", "add", "origin", &daemon.url(&hanging)]);
    let hub = world.repo("hub");
    hub.git(&["remote", "add", "origin", &daemon.url(&hub)]);
    world.config(json!({"default_command": COUNT, "hub": hub.path}));
    let tick = world.foundation(&[]).env("KARR_TRANSPORT_TIMEOUT", "0").start();
    until(|| world.runs() == ["fine"]);
    tick.signal(nix::sys::signal::SIGTERM);
    tick.wait().exits(143);
    until(|| world.processes().is_empty());
}

/// Two machines with clones of one ticket board. Returns the remote and each machine's config.
fn two_machines(world: &World, cards: &[Value], command: &str) -> (Repo, [String; 2]) {
    let remote = world.remote_for(&world.board("a", cards, Value::Null));
    world.clone_of(&remote, "b");
    let config = |name| {
        world.machine(
            &format!("machine-{name}"),
            json!({"dirs": name, "mode": "ticket", "default_command": command}),
        )
    };
    (remote, ["a", "b"].map(config))
}

#[test]
fn two_machines_never_start_on_one_card() {
    let world = World::new();
    let (remote, configs) = two_machines(&world, &cards(2), &format!("{COUNT}{WAIT_FOR_GO}{FINISH_TASK}"));
    let ticks = configs.map(|config| world.foundation(&["--config", &config]).start());
    until(|| world.runs().len() == 2);
    assert_eq!(remote.refs("refs/karr-lease"), ["refs/karr-lease/1", "refs/karr-lease/2"]);
    world.go();
    ticks.into_iter().for_each(|tick| drop(tick.wait().ok()));
    assert_eq!((remote.statuses(), remote.refs("refs/karr-lease")), (vec!["done".to_owned(); 2], vec![]));
}

#[test]
fn a_dead_machines_lease_is_respected_until_it_expires() {
    let world = World::new();
    let (remote, [config, _]) = two_machines(&world, &cards(1), COUNT);
    for (age, runs) in [(-3600, 0), (1, 1)] {
        let terms = json!({"host": "far", "claim": "far-abc", "run": "1", "expires": stamp(age)});
        remote.put(&[("refs/karr-lease/1", terms.to_string())]);
        assert_eq!(world.kf(&["--config", &config]).stderr, "");
        assert_eq!((world.runs().len(), remote.refs("refs/karr-lease").len()), (runs, 1 - runs));
    }
}

#[test]
fn a_card_finished_elsewhere_during_a_slow_push_of_its_lease_gets_no_run() {
    let world = World::new();
    let (remote, [config, _]) = two_machines(&world, &cards(2), COUNT);
    let hook = remote.path.join("hooks/post-receive");
    write(
        &hook,
        &format!("#!/bin/sh\nrm \"$0\"; unset GIT_DIR; '{BINARY}' karr --dir ../b move 1 done; sleep 5\n"),
    );
    world.command("chmod").arg("+x").arg(&hook).run().ok();
    world.kf(&["--config", &config]);
    assert_eq!((world.runs(), remote.refs("refs/karr-lease")), (vec!["a 2".to_owned()], vec![]));
}
