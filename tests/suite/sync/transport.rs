//! The way to the remote: a real network, one that hangs, and git settings that could get in the way.

use std::time::Duration;

use super::{Pair, script};
use crate::karr::{assert_says, column};
use crate::world::*;

fn over_the_network(cards: &[Value]) -> (Pair, GitDaemon) {
    let pair = Pair::with(cards);
    let daemon = GitDaemon::start(&pair.world);
    for clone in [&pair.a, &pair.b] {
        clone.git(&["remote", "set-url", "origin", &daemon.url(&pair.remote)]);
    }
    (pair, daemon)
}

#[test]
fn a_board_syncs_over_git_daemon_and_outlasts_an_outage() {
    let (pair, daemon) = over_the_network(&cards(2));
    pair.a.does("create 'From a'");
    pair.a.does("delete 2 --yes");
    daemon.set_down(true);
    let before = pair.b.board_refs();
    assert_says(&pair.b.refuses(1, "create Refused").stderr, "cannot fetch");
    assert_eq!(pair.b.board_refs(), before);
    pair.b.does("create 'From b' --local-only");
    daemon.set_down(false);
    pair.settle();
    assert_eq!(column(&pair.a.answers("list"), "title"), json!(["Card 1", "From a", "From b"]));
}

#[test]
fn a_remote_that_never_answers_is_given_up_on() {
    let (pair, daemon) = over_the_network(&cards(1));
    daemon.set_delay(Duration::from_secs(600));
    let done = pair.b.karr_line("move 1 done").env("KARR_TRANSPORT_TIMEOUT", "0.2").run().exits(1);
    assert_says(&done.stderr, "timed out");
    assert_eq!(pair.b.statuses(), ["todo"]);
    until(|| pair.world.processes().is_empty());
}

#[test]
fn a_push_that_hangs_keeps_the_change_and_leaves_no_process() {
    let pair = Pair::with(&cards(1));
    let ssh = pair.world.root.join("ssh");
    script(&ssh, "echo \"$*\" >> \"$OUT/ssh\"; trap '' TERM; exec sleep 600");
    pair.b.git(&["config", "core.sshCommand", ssh.to_str().unwrap()]);
    pair.b.git(&["config", "remote.origin.pushurl", "ssh://localhost/shop.git"]);
    pair.b.does("move 1 done --local-only");
    let done = pair.b.karr_line("sync --push").env("KARR_TRANSPORT_TIMEOUT", "1").run().exits(1);
    assert_says(&done.stderr, "unreachable");
    assert_says(&pair.world.read("ssh"), "BatchMode=yes");
    until(|| pair.world.processes().is_empty());
    pair.b.git(&["config", "--unset", "remote.origin.pushurl"]);
    pair.settle();
    assert_eq!(pair.a.statuses(), ["done"]);
}

#[test]
fn a_killed_sync_leaves_no_helper_of_git_even_if_that_ignores_term() {
    let pair = Pair::with(&cards(1));
    let hang = r#"trap '' TERM; touch "$OUT/hanging"; sleep 600; git upload-pack"#;
    pair.b.git(&["config", "remote.origin.uploadpack", hang]);
    let sync = pair.b.karr_line("sync").start();
    until(|| pair.world.out.join("hanging").exists());
    sync.signal(nix::sys::signal::SIGKILL);
    sync.wait();
    until(|| pair.world.processes().is_empty());
}

#[test]
fn a_local_write_does_not_wait_for_a_sync_that_hangs() {
    let pair = Pair::with(&cards(1));
    pair.b.git(&[
        "config",
        "remote.origin.uploadpack",
        &format!("touch \"$OUT/hanging\"; {WAIT_FOR_GO}git upload-pack"),
    ]);
    let sync = pair.b.karr_line("sync").start();
    until(|| pair.world.out.join("hanging").exists());
    pair.b.does("move 1 done --local-only");
    pair.world.go();
    sync.wait().ok();
    assert_eq!(pair.remote.statuses(), ["done"]);
}

#[test]
fn credentials_in_a_url_are_neither_printed_nor_stored() {
    let pair = Pair::with(&cards(1));
    let ssh = pair.world.root.join("ssh");
    script(&ssh, "echo \"$*: Permission denied (publickey).\" >&2; exit 255");
    pair.b.git(&["config", "core.sshCommand", ssh.to_str().unwrap()]);
    for userinfo in ["jo:s3cret", "s3cret"] {
        pair.b.git(&["config", "remote.origin.pushurl", &format!("ssh://{userinfo}@localhost/shop.git")]);
        let mut said = pair.b.refuses(1, "move 1 done").stderr;
        said += &pair.b.does("readonly --json").stdout;
        said += &pair.b.git(&["config", "--get-regexp", "^karr"]);
        assert!(said.contains("ssh://localhost/shop.git") && !said.contains("s3cret"), "{said}");
        pair.b.does("readonly off");
    }
}

#[test]
fn the_users_git_settings_and_variables_do_not_redirect_a_sync() {
    let pair = Pair::with(&cards(1));
    let decoy = pair.world.repo("decoy");
    pair.b.commit_file("README", "");
    pair.b.git(&["tag", "-am", "Private", "v1"]);
    for (key, value) in [
        ("remote.origin.fetch", "+refs/*:refs/*"),
        ("remote.origin.mirror", "true"),
        ("fetch.pruneTags", "true"),
        ("push.followTags", "true"),
    ] {
        pair.b.git(&["config", key, value]);
    }
    pair.remote.git(&["config", "receive.advertiseAtomic", "false"]);
    pair.b.does("edit 1 -a unpublished --local-only");
    let redirections = [("GIT_DIR", decoy.path.join(".git")), ("GIT_NAMESPACE", "elsewhere".into())];
    pair.b.karr_line("sync").envs(redirections).run().ok();
    assert_eq!(pair.remote.card(1)["body"], "unpublished");
    assert_eq!(pair.remote.refs("refs"), pair.b.refs("refs/karr"));
    assert_eq!((pair.b.refs("refs/tags").len(), decoy.refs("refs").len()), (1, 0));
}

#[test]
fn a_new_board_reaches_an_empty_remote_with_its_first_write_and_says_so() {
    let world = World::new();
    let repo = world.repo("shop");
    let remote = world.remote_for(&repo);
    repo.does("sync");
    let made = repo.does("init");
    assert_says(&made.stdout, &format!("Cards go to origin ({})", remote.dir()));
    assert_says(&made.stderr, "unpublished");
    assert_says(&repo.does("create First").stderr, "now published on origin");
    assert_eq!(repo.does("create Second").stderr, "");
    assert_eq!(remote.board_refs(), repo.board_refs());
}

#[test]
fn a_hook_of_the_remote_that_syncs_the_pushing_clone_does_not_wait_for_it() {
    let pair = Pair::with(&cards(1));
    let sync = format!(r#"{BINARY} karr --dir {} sync; echo $? > "$OUT/synced""#, pair.b.dir());
    script(&pair.remote.path.join("hooks/post-receive"), &sync);
    pair.b.does("move 1 done");
    assert_eq!(
        (pair.remote.statuses(), pair.world.read("synced")),
        (vec!["done".to_owned()], "0\n".to_owned())
    );
}

#[test]
fn a_pull_fetches_only_when_the_remote_has_something_new() {
    let pair = Pair::with(&cards(1));
    let trace = pair.world.out.join("trace");
    let round_trips = |line: &str| {
        write(&trace, "");
        pair.b.karr_line(line).env("GIT_TRACE", &trace).run().ok();
        let calls = pair.world.read("trace");
        ["ls-remote", "fetch", "push"].map(|verb| calls.matches(&format!("built-in: git {verb} ")).count())
    };
    assert_eq!(round_trips("edit 1 -a ours"), [1, 0, 1]);
    assert_eq!(round_trips("edit 1 -a again"), [1, 0, 1]);
    pair.a.does("edit 1 -a theirs");
    assert_eq!(round_trips("edit 1 -a last"), [1, 1, 1]);
}
