//! init, config, skills and free-form refs.

use std::fs;

use super::{assert_says, shop};
use crate::world::*;

#[test]
fn init_writes_four_refs_and_no_file() {
    let world = World::new();
    let repo = world.repo("shop");
    repo.refuses(1, "init --statuses todo,done");
    assert_eq!(repo.board_refs(), "");
    assert_eq!(
        repo.answers("init --name 007"),
        json!({"board": {"name": "007"}, "gitignore": [], "remote": null})
    );
    assert_eq!(repo.blob("refs/karr/config"), "---\nboard:\n  name: '007'\nversion: 1\n");
    assert_eq!((repo.refs("refs/karr").len(), repo.blob("refs/karr/meta/board-id").len()), (4, 33));
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), "");
    repo.refuses(1, "init");
}

#[test]
fn init_leaves_a_remotes_board_alone() {
    let (world, shop) = shop(&cards(1));
    let fresh = world.repo("fresh");
    fresh.git(&["remote", "add", "origin", world.remote_for(&shop).dir()]);
    assert_says(&fresh.refuses(1, "init").stderr, "karr sync");
    assert_eq!(fresh.answers("init --new-board --claude-skill")["remote"], "origin");
    assert!(fresh.path.join(".claude/skills/kanban-issues-karr-ticket/SKILL.md").exists());
}

#[test]
fn config_stores_only_what_differs_from_the_defaults() {
    let (world, shop) = shop(&[]);
    shop.put_config(json!({"wip_limits": {"todo": 2}}));
    let original = shop.document("refs/karr/config");
    assert_eq!(shop.does("config set claim_timeout 2d").stdout, "Set claim_timeout = 48h\n");
    assert_eq!(
        shop.answers("config set foundation.enabled off"),
        json!({"key": "foundation.enabled", "value": 0})
    );
    assert_eq!(shop.answers("config get claim_timeout"), json!({"claim_timeout": "48h"}));
    assert_says(&shop.does("config --compact").stdout, "\nfoundation.enabled=0\n");
    assert_eq!(
        shop.answers("disable --reason Freeze"),
        json!({"foundation": {"enabled": 0, "reason": "Freeze"}})
    );
    assert_eq!(shop.answers("enable"), json!({"foundation": {"enabled": 1}}));
    shop.does("config set claim_timeout 1h");
    assert_eq!(shop.document("refs/karr/config"), original);
    for line in ["nope", "get nope", "set statuses a,b"] {
        shop.refuses(1, &format!("config {line}"));
    }
    for line in [
        "set defaults.status nope",
        "set lock_timeout soon",
        "set foundation.enabled maybe",
        "set board.name x --defaults",
        "get",
    ] {
        shop.refuses(2, &format!("config {line}"));
    }
    assert_eq!(world.kf(&["karr", "config", "get", "lock_timeout", "--defaults"]).stdout, "5m\n");
    assert_eq!(shop.refs("refs/karr/log"), [""; 0]);
}

#[test]
fn a_changed_skill_is_outdated_until_it_is_updated() {
    let (_world, shop) = shop(&[]);
    shop.does("skill install --agent codex");
    shop.does("skill check");
    let skill = shop.path.join(".agents/skills/karr-foundation/SKILL.md");
    write(&skill, "mine");
    shop.does("skill install");
    assert_eq!(fs::read_to_string(&skill).unwrap(), "mine");
    shop.refuses(1, "skill check");
    shop.does("skill update");
    assert_says(&shop.does("skill show").stdout, &fs::read_to_string(&skill).unwrap());
    assert!(!shop.path.join(".claude").exists());
}

#[test]
fn a_payload_travels_in_its_own_ref_but_never_in_a_protected_one() {
    let (world, a) = shop(&[]);
    let b = world.clone_of(&world.remote_for(&a), "b");
    let stored = a.does("set-refs plans/x one two");
    assert_eq!((stored.stdout.as_str(), stored.stderr.as_str()), ("", "Stored refs/plans/x\n"));
    assert_eq!(b.does("get-refs refs/plans/x").stdout, "one two\n");
    b.karr_line("set-refs plans/x").run_with("Größe\nline\n").ok();
    assert_eq!(a.does("get-refs plans/x").stdout, "Größe\nline\n");
    a.refuses(1, "get-refs plans/none");
    for name in
        ["heads/main", "refs/karr/config", "stash", "karr-foundation/chain/meta", "karr-foundation", "a..b"]
    {
        a.refuses(2, &format!("set-refs {name} text"));
    }
    a.does("set-refs karrousel/x text");
}
