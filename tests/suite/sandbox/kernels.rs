//! The same promises on older kernels, which are imitated by asking Landlock for less.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use nix::libc;

use super::*;

/// Those versions of Landlock that differ for us, as far as this kernel has them.
fn versions() -> impl Iterator<Item = i64> {
    // SAFETY: with no attributes and the flag 1, this call reads no memory and only returns the version.
    let newest = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) };
    assert!(newest >= 2, "these tests need Landlock");
    [2, 3, 4, 6, 9].into_iter().filter(move |version| *version <= newest)
}

fn with_version(world: &World, version: i64) -> impl FnOnce(&str) -> String {
    move |script| inside(world, script).env("KARR_LANDLOCK_ABI", version.to_string()).run().ok().stdout
}

fn perl(code: &str) -> String {
    format!("perl -MSocket -MFcntl -e 'exit not {code}'")
}

fn connect(address: &str) -> String {
    perl(&format!(r#"(socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, pack_sockaddr_un("{address}")))"#))
}

#[test]
fn no_version_lets_a_command_read_or_empty_a_file_outside() {
    let (world, board) = shop(json!({"sandbox": {"read": "~/notes"}}));
    write(&world.home.join("notes"), "kept");
    let notes = r#""$ENV{HOME}/notes""#;
    let refused = [
        "cat $OUT/../home/.ssh/id",
        ": > ~/notes",
        &perl(&format!("truncate({notes}, 0)")),
        &perl(&format!("sysopen(F, {notes}, O_RDONLY | O_TRUNC)")),
    ];
    let allowed =
        ["grep kept ~/notes", "mkdir a b && echo 1 > a/f && echo 2 > a/f && ln a/f b/g && truncate -s0 b/g"];
    versions().for_each(|version| assert_allows(with_version(&world, version), &allowed, &refused));
    resettle(&board, json!({"sandbox": "off"}));
    assert_allows(by_shell(&world), &refused, &[]);
}

#[test]
fn no_version_lets_a_command_reach_anothers_socket_until_the_owner_allows_it() {
    let (world, board) = shop(json!({}));
    let (path, name) = (world.out.join("agent.sock"), format!("karr-test-{}", fastrand::u64(..)));
    let _listeners = [
        UnixListener::bind(&path).unwrap(),
        UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap(),
    ];
    let _log = UnixDatagram::bind(world.out.join("log.sock")).unwrap();
    let send = r#"(socketpair(A, B, AF_UNIX, SOCK_DGRAM, 0) and send(A, "x", 0, pack_sockaddr_un("$ENV{OUT}/log.sock")))"#;
    let others = [&*connect("$ENV{OUT}/agent.sock"), &connect(&format!(r"\0{name}")), &perl(send)];
    let always =
        [&*perl("socketpair(A, B, AF_UNIX, SOCK_STREAM, 0)"), &perl("socket(S, AF_INET, SOCK_STREAM, 0)")];
    for version in versions() {
        assert_allows(with_version(&world, version), &always, &others);
        let mut refused = inside(
            &world,
            &format!("{} || echo \"connect $OUT/agent.sock: Permission denied\" >&2; false", others[0]),
        );
        assert_says(
            &refused.env("KARR_LANDLOCK_ABI", version.to_string()).run().stderr,
            "unix_sockets: true",
        );
    }
    resettle(&board, json!({"sandbox": {"unix_sockets": true}}));
    versions().for_each(|version| assert_allows(with_version(&world, version), &others, &[]));
}

#[test]
fn own_sockets_work_and_outside_processes_are_safe_from_signals_where_the_kernel_can_tell_them_apart() {
    let (world, _) = shop(json!({}));
    let own = perl(
        r#"($a = pack_sockaddr_un("$ENV{TMPDIR}/s") and socket(L, AF_UNIX, SOCK_STREAM, 0) and bind(L, $a) and listen(L, 1) and socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, $a))"#,
    );
    let signal = format!("kill -0 {}", std::process::id());
    for version in versions() {
        let (allowed, refused): (&[&str], &[&str]) = match version {
            9.. => (&[&own], &[&signal]),
            6.. => (&[], &[&own, &signal]),
            _ => (&[&signal], &[&own]),
        };
        assert_allows(with_version(&world, version), allowed, refused);
    }
}

#[test]
fn a_card_is_delivered_with_every_version() {
    for version in versions() {
        let (world, board) =
            shop(json!({"command": format!("{COMMIT}{FINISH_TASK}"), "verify": "test -s card1"}));
        world.foundation(&[]).env("KARR_LANDLOCK_ABI", version.to_string()).run().ok();
        assert_eq!(board.statuses(), ["review"], "{version}: {}", board.log());
    }
}

#[test]
fn a_kernel_that_cannot_confine_runs_only_what_need_not_be_confined() {
    for version in ["0", "1"] {
        let (world, board) = shop(json!({}));
        world.board(
            "plain",
            &cards(1),
            json!({"mode": "single", "command": format!("{COUNT}{FINISH_NEXT}")}),
        );
        let kf = |args: &[&str]| world.foundation(args).env("KARR_LANDLOCK_ABI", version).run();
        assert_says(&kf(&[]).stderr, "`sandbox: off`");
        assert_says(&kf(&["doctor"]).exits(1).stdout, "`sandbox: off`");
        assert_says(&kf(&["shell", "shop", "--", "true"]).exits(1).stderr, "`sandbox: off`");
        assert_eq!((world.runs(), board.cooling()), (vec!["plain".to_owned()], 0));

        let command = format!("{COMMIT}{FINISH_TASK}");
        resettle(&board, json!({"command": command, "sandbox": "off"}));
        kf(&[]).ok();
        assert_eq!(board.statuses(), ["review"]);
    }
}
