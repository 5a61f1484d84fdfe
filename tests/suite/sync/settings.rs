//! The owner's git configuration: what of it holds for a board, and what is meant for code alone.

use super::{Pair, script};
use crate::world::*;

#[test]
fn cards_leases_and_the_hub_run_no_hook_and_are_not_signed_while_code_keeps_its_hooks() {
    let world = World::new();
    let on_done = r#"git push origin HEAD:refs/heads/code || echo refused > "$OUT/code""#;
    let board =
        world.board("shop", &cards(2), json!({"mode": "ticket", "command": FINISH_TASK, "on_done": on_done}));
    board.commit_file("README", "");
    let remote = world.remote_for(&board);
    world.config(json!({"hub": board.path}));
    for hook in ["pre-push", "reference-transaction"] {
        script(&board.path.join(".git/hooks").join(hook), &format!(r#"echo {hook} >> "$OUT/hooks"; exit 1"#));
    }
    board.git(&["config", "push.gpgSign", "true"]);
    board.does("delete 2 --yes");
    assert_eq!(world.kf(&["ask", "Ship?"]).stderr, "");
    assert_eq!(world.tick().stderr, "");
    assert_eq!((remote.statuses(), remote.refs("refs/karr-foundation").len()), (vec!["done".to_owned()], 1));
    assert_eq!((world.read("hooks").as_str(), world.read("code").as_str()), ("pre-push\n", "refused\n"));
}

#[test]
fn a_checkout_may_take_longer_than_the_network_may() {
    let world = World::new();
    let board = world.board(
        "shop",
        &cards(1),
        json!({"mode": "ticket", "workspace": "worktree", "command": FINISH_TASK}),
    );
    board.commit_file("README", "");
    world.foundation(&[]).env("KARR_TRANSPORT_TIMEOUT", "0.000001").run().ok();
    assert_eq!(board.statuses(), ["review"]);
}

#[test]
fn settings_are_those_that_git_itself_sees() {
    let pair = Pair::with(&[]);
    let included = pair.world.home.join("included");
    write(&included, "[user]\nemail = included@example.org\n");
    pair.a.git(&["config", "user.email", "own@example.org"]);
    pair.a.does("create Own");
    pair.b
        .karr_line("create Variable")
        .env("GIT_CONFIG_GLOBAL", &included)
        .env("KARR_ROLE", "variable")
        .run()
        .ok();
    let condition = format!("includeIf.hasconfig:remote.*.url:{}.path", pair.remote.dir());
    pair.b.git(&["config", "--global", &condition, included.to_str().unwrap()]);
    pair.b.does("create Included");
    let logs = ["user/included", "user/own", "variable/included"];
    assert_eq!(
        pair.remote.refs("refs/karr/log"),
        logs.map(|log| format!("refs/karr/log/{log}%40example.org"))
    );

    write(&included, "[karr]\nremote = .\n");
    pair.b.does("create Private");
    assert_eq!((pair.b.cards().len(), pair.remote.cards().len()), (4, 3));
}

#[test]
#[ignore = "needs strace"]
fn a_cards_objects_and_ref_are_on_disk_before_the_write_is_acknowledged() {
    let (world, shop) = crate::karr::shop(&cards(1));
    let trace = world.out.join("trace");
    let mut strace = shop.command("strace");
    strace.args(["-y", "-e", "trace=fsync,fdatasync,rename,renameat,renameat2,write", "-o"]).arg(&trace);
    strace.args([BINARY, "karr", "edit", "1", "-a", "note"]).run().ok();
    let calls = world.read("trace");
    let mut calls = calls.lines();
    let object = ("fsync(", "objects/tmp_object");
    let in_order = [
        object,
        object,
        object,
        ("fsync(", "tasks/1/data.lock"),
        ("rename", "tasks/1/data.lock"),
        ("fsync(", "tasks/1>"),
        ("write(1", "Updated task"),
    ];
    for (call, file) in in_order {
        assert!(
            calls.any(|line| line.starts_with(call) && line.contains(file)),
            "no {call} of {file} in its turn"
        );
    }
}
