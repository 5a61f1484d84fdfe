//! Four machines race through one plan over a real transport, while calls are killed and the remote comes
//! and goes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::*;
use crate::world::{GitDaemon, Running, WAIT_FOR_GO, until};

const STEP_COUNT: usize = 40;
const KILLS: usize = 15;

fn id(number: usize) -> String {
    format!("s{number:02}")
}

/// The remote's steps, in order.
fn survey(onlooker: &Peer) -> Vec<Value> {
    onlooker.kf(&["chain", "--show", "--json"]).json()["steps"].as_array().unwrap().clone()
}

/// Kills the call that has claimed the first step, while that step waits. So one kill is sure to meet a running step.
fn kill_in_the_first_step(world: &World, remote: &Repo, calls: &mut [Running]) {
    until(|| world.runs().contains(&format!("start {}", id(0))));
    let owner: u32 = step(remote, &id(0))["pid"].as_str().unwrap().parse().unwrap();
    let call = calls.iter_mut().find(|call| call.pid() == owner).unwrap();
    assert!(!call.has_ended());
    call.signal(Signal::SIGKILL);
    until(|| call.has_ended());
    world.go();
}

/// Keeps a call going on every machine until `KILLS` have died of a kill and one has met an outage. Both come at
/// random moments, so the sleeps here are the test's input and not a wait.
fn wreak_havoc(mut calls: Vec<Running>, peers: &[Peer], daemon: &GitDaemon, random: &mut fastrand::Rng) {
    // On a fast machine, most calls would otherwise have ended before their kill.
    daemon.set_delay(Duration::from_millis(50));
    let (mut kills, mut outages, started) = (0, 0, Instant::now());
    while kills < KILLS || outages == 0 {
        assert!(started.elapsed() < Duration::from_secs(180), "only {kills} kills and {outages} outages");
        std::thread::sleep(Duration::from_millis(random.u64(20..250)));
        daemon.set_down(random.u8(..5) == 0);
        let victim = &mut calls[random.usize(..peers.len())];
        if random.bool() && !victim.has_ended() {
            victim.signal(Signal::SIGKILL);
        }
        for (call, peer) in calls.iter_mut().zip(peers) {
            if call.has_ended() {
                let ended = std::mem::replace(call, peer.command(&["chain"]).start()).wait();
                match ended.code {
                    0 => {}
                    137 => kills += 1,
                    _ => {
                        assert_has(&ended.stderr, "cannot pull the hub");
                        outages += 1;
                    }
                }
            }
        }
    }
    daemon.set_down(false);
    daemon.set_delay(Duration::ZERO);
    calls.into_iter().for_each(|call| drop(call.wait()));
}

#[test]
fn under_kills_and_outages_no_step_runs_twice_or_early_or_is_left_running() {
    let world = World::new();
    let daemon = GitDaemon::start(&world);
    let (remote, peers) = fleet::<5>(&world, json!({"scan": "work", "concurrent": 2}));
    let (onlooker, racers) = peers.split_first().unwrap();
    // Every machine has its own copy of each repository, so that no shared lock hides a double run.
    for racer in racers {
        racer.connect(&daemon.url(&remote));
        (0..4).for_each(|repo| std::fs::create_dir_all(racer.home().join(format!("work/r{repo}"))).unwrap());
    }

    let mut random = fastrand::Rng::with_seed(5);
    let needs: Vec<BTreeSet<usize>> = (0..STEP_COUNT)
        .map(|number| {
            if number < 12 {
                BTreeSet::new()
            } else {
                (0..random.u8(1..3)).map(|_| random.usize(..number)).collect()
            }
        })
        .collect();
    let step_for = |(number, needs): (usize, &BTreeSet<usize>)| {
        let me = id(number);
        let work = if number == 0 { WAIT_FOR_GO } else { "sleep 0.05;" };
        let command = format!(r#"echo start {me} >> "$OUT/runs"; {work} echo end {me} >> "$OUT/runs""#);
        let needs: Value = needs.iter().map(|need| id(*need)).collect();
        json!({"id": me, "kind": "shell", "repo": format!("work/r{}", number % 4), "command": command, "needs": needs})
    };
    onlooker.plan(needs.iter().enumerate().map(step_for).collect());

    let mut calls: Vec<Running> = racers.iter().map(|racer| racer.command(&["chain"]).start()).collect();
    kill_in_the_first_step(&world, &remote, &mut calls);
    wreak_havoc(calls, racers, &daemon, &mut random);
    until(|| {
        let calls: Vec<Running> = racers.iter().map(|racer| racer.command(&["chain"]).start()).collect();
        calls.into_iter().for_each(|call| drop(call.wait().ok()));
        survey(onlooker).iter().all(|step| step["state"] != "running" && step["ready"] == false)
    });

    let (runs, steps) = (world.runs(), survey(onlooker));
    let place = |what: &str, number| runs.iter().position(|line| *line == format!("{what} {}", id(number)));
    assert_eq!(BTreeSet::from_iter(&runs).len(), runs.len(), "a step ran twice: {runs:?}");
    for (number, step) in steps.iter().enumerate() {
        if place("start", number).is_some() {
            for &need in &needs[number] {
                assert!(
                    steps[need]["state"] == "done" && place("end", need) < place("start", number),
                    "{step}: {runs:?}"
                );
            }
        }
        match step["state"].as_str().unwrap() {
            "done" => assert!(place("end", number).is_some(), "{step}"),
            "failed" => assert_has(step["detail"].as_str().unwrap(), "died while running it"),
            _ => assert!(step["state"] == "pending" && place("start", number).is_none(), "{step}"),
        }
    }
    assert_eq!(steps.len(), STEP_COUNT);
    assert_eq!(steps[0]["state"], "done", "its supervisor has outlived the call");
    until(|| world.processes().is_empty());
}
