//! A process that keeps changing its id is ended like any other, and nobody else is.

use std::fs::File;

use nix::sys::signal::{SIGKILL, SIGTERM};

use crate::triage::Desk;
use crate::world::*;

/// A single chain of processes that ignore TERM, each of which makes a session, forks and exits. The chain holds
/// a lock on `$OUT/hopping`. It stops when that file is gone, and after a minute at the latest.
const HOPPER: &str = r#"
    use POSIX 'setsid';
    $SIG{TERM} = 'IGNORE';
    my ($pause, $end, $file, $hops) = ($ARGV[0], time + 60, "$ENV{OUT}/hopping", 0);
    open my $lock, '>', $file or die;
    flock $lock, 2 or die;
    while (time < $end && -e $file) {
        POSIX::_exit(0) if fork // 1;
        setsid;
        mkdir "$ENV{OUT}/under-way" if ++$hops == 20;
        select undef, undef, undef, $pause if $pause;
    }
    mkdir "$ENV{OUT}/outlasted";
"#;

/// Shell text that starts the hopper, with this many seconds between its hops, and waits until it is under way.
fn hop(pause: f64) -> String {
    format!(
        r#"perl -e {} {pause} </dev/null >/dev/null 2>&1; until [ -e "$OUT/under-way" ]; do sleep 0.01; done; "#,
        shlex::try_quote(HOPPER).unwrap()
    )
}

fn is_hopping(world: &World) -> bool {
    File::open(world.out.join("hopping")).unwrap().try_lock().is_err()
}

#[track_caller]
fn assert_ended(world: &World) {
    assert!(!is_hopping(world), "it is still hopping");
    assert!(world.out.join("under-way").exists() && !world.out.join("outlasted").exists());
}

#[test]
fn a_hopping_process_ends_with_the_command_that_started_it() {
    for pause in [0.001, 0.0] {
        let world = World::new();
        world.board("shop", &cards(1), json!({"command": hop(pause)}));
        assert_eq!(world.tick().stderr, "");
        assert_ended(&world);
    }
}

#[test]
fn a_hopping_process_ends_at_the_deadline() {
    let world = World::new();
    world.board("shop", &cards(1), json!({"command": hop(0.001) + "sleep 600", "max_runtime": 3}));
    world.tick();
    assert_ended(&world);
}

#[test]
fn a_signal_ends_a_hopping_process_and_others_keep_their_grace() {
    let world = World::new();
    let tidy =
        r#"trap 'sleep 0.2; echo tidied >> "$OUT/said"; exit' TERM; touch "$OUT/ready"; sleep 600 & wait"#;
    world.board("shop", &cards(1), json!({"command": hop(0.001) + tidy}));
    let tick = world.foundation(&[]).start();
    until(|| world.out.join("ready").exists());
    tick.signal(SIGTERM);
    tick.wait().exits(143);
    assert_ended(&world);
    assert_eq!(world.read("said"), "tidied\n");
}

#[test]
fn a_hopping_process_does_not_outlive_a_killed_supervisor() {
    let world = World::new();
    world.board("shop", &cards(1), json!({"command": hop(0.001) + "kill -KILL $PPID; sleep 600"}));
    assert!(world.tick().stderr.contains("its supervisor was killed"));
    until(|| !is_hopping(&world));
    assert_ended(&world);
}

#[test]
fn a_notifier_leaves_no_hopping_process() {
    let desk = Desk::notifying("true", json!({"max_events_per_hour": 0}), json!([{"command": hop(0.001)}]));
    desk.report("disk full");
    desk.tick();
    assert_ended(&desk);
}

#[test]
fn a_killed_tick_takes_all_of_its_notifier_with_it() {
    let command = hop(0.001) + r#"touch "$OUT/ready"; sleep 600"#;
    let desk = Desk::notifying("true", json!({"max_events_per_hour": 0}), json!([{"command": command}]));
    desk.report("disk full");
    let tick = desk.foundation(&[]).start();
    until(|| desk.out.join("ready").exists());
    tick.signal(SIGKILL);
    tick.wait();
    until(|| !is_hopping(&desk) && desk.processes().is_empty());
    assert_ended(&desk);
}

#[test]
fn what_a_daemon_of_gits_starts_during_a_run_lives_on() {
    let world = World::new();
    let command = r#"touch "$OUT/go"; until [ -e "$OUT/orphaned" ]; do sleep 0.05; done"#;
    let board = world.board("shop", &cards(1), json!({"command": command}));
    world.remote_for(&board);
    let daemon =
        format!(r#"{WAIT_FOR_GO} (setsid sleep 600 & echo $! >> "$OUT/pids"); touch "$OUT/orphaned""#);
    let once_locked = r#"[ -e "$OUT/../shop/.karr.lock" ] && mkdir "$OUT/once" 2>/dev/null &&"#;
    let start =
        format!("{once_locked} setsid -f sh -c '{daemon}' </dev/null >/dev/null 2>&1; git-upload-pack");
    board.git(&["config", "remote.origin.uploadpack", &start]);
    world.tick();
    assert!(alive(world.pids()[0]));
}
