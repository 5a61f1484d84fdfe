//! What holds for every command: spellings, exit codes, and repositories that cannot be used.

use super::{assert_says, shop};
use crate::world::*;

#[test]
fn options_take_underscores_prefixes_and_values_that_start_with_a_dash() {
    let (world, shop) = shop(&cards(1));
    shop.does("edit 1 --append_body '- item' --prio=high --title --json --local_only");
    let card = world.kf(&["karr", "--dir", shop.dir(), "show", "1", "--json"]).json();
    assert_eq!(
        (&card["body"], &card["priority"], &card["title"]),
        (&json!("- item"), &json!("high"), &json!("--json"))
    );
    write(&shop.path.join("deep/down/file"), "");
    world.kf(&["karr", "list", "--dir", "shop/deep/down"]);
}

#[test]
fn misuse_is_exit_2_and_changes_nothing() {
    let (_world, shop) = shop(&cards(1));
    let before = shop.board_refs();
    for line in [
        "nope",
        "list --nope",
        "list extra",
        "edit 1 --title ''",
        "edit 1 --title=",
        "move '' done",
        "show 1-3",
        "archive",
        "sync --json",
        "--json sync",
        "move 1 done --compact",
        "list --version",
        "sync --force",
        "sync --pull --push --force",
        "dashboard --dir .",
        "--dir . skill show",
        "completion csh",
        "readonly maybe",
    ] {
        assert_eq!(shop.refuses(2, line).stdout, "", "{line}");
    }
    assert_eq!(shop.board_refs(), before);
    assert_eq!(shop.does("--version").stdout, format!("karr {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn no_board_is_a_failure_whose_last_line_is_the_remedy() {
    let world = World::new();
    let empty = world.repo("empty");
    for line in
        ["", "list --json", "show 1", "log", "create T", "config", "backup", "destroy --yes", "conflicts"]
    {
        let done = empty.refuses(1, line);
        assert_eq!((done.stdout.as_str(), done.stderr.lines().last()), ("", Some("karr init")), "{line}");
    }
    assert_says(&world.foundation(&["karr", "list"]).run().exits(1).stderr, "not a git repository");
}

#[test]
fn a_board_without_its_config_is_read_but_not_written_until_init() {
    let (_world, shop) = shop(&cards(2));
    shop.git(&["update-ref", "-d", "refs/karr/config"]);
    shop.git(&["update-ref", "-d", "refs/karr/meta/encoding"]);
    assert_says(&shop.does("list").stderr, "karr init");
    shop.refuses(1, "create T");
    shop.does("init");
    assert_eq!(shop.answers("create T")["id"], 3);
    assert_eq!(shop.refs("refs/karr/meta/encoding"), [""; 0]);
}

#[test]
fn a_repository_that_cannot_be_opened_says_why() {
    let world = World::new();
    let repo = world.repo("modern");
    write(
        &repo.path.join(".git/config"),
        "[core]\nrepositoryformatversion = 1\n[extensions]\ntimetravel = true\n",
    );
    assert_says(&repo.refuses(1, "list").stderr, "timetravel");
}

#[test]
fn a_linked_worktree_shares_the_board() {
    let (world, shop) = shop(&cards(1));
    shop.commit_file("README", "");
    shop.git(&["worktree", "add", "-q", "--detach", "../My Branch!"]);
    let worktree = Repo::at(&world.root, "My Branch!");
    worktree.does("move 1 done");
    assert_eq!(shop.statuses(), ["done"]);
    assert_eq!(worktree.does("agent-name").stdout, "my-branch\n");
    assert_eq!(worktree.answers("agentname --unique")["name"].as_str().unwrap().len(), "my-branch-xyz".len());
}

#[test]
fn control_characters_never_reach_the_output_raw() {
    let hostile = "a\x1b[2J\x07\rb";
    let (_world, shop) = shop(&[
        json!({"title": hostile, "body": hostile, "assignee": hostile, "blocked": hostile, "started": stamp(0)}),
    ]);
    shop.karr(&["edit", "1", "--claim", hostile]);
    let readers = ["list", "list --compact", "show 1", "board", "context", "dashboard", "metrics", "log"];
    // The refusal names the claim.
    let writers = [("move 1 done", 1), ("edit 1 --release", 0)];
    for (line, code) in readers.map(|line| (line, 0)).into_iter().chain(writers) {
        let done = shop.karr_line(line).run().exits(code);
        assert!(!(done.stdout + &done.stderr).contains(['\x1b', '\x07', '\r']), "{line}");
    }
}

#[test]
fn completion_scripts_know_the_commands() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish"] {
        assert_says(&world.kf(&["karr", "completion", shell]).stdout, "handoff");
    }
}
