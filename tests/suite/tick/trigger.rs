//! When an agent starts, and when it does not.

use crate::world::*;

#[test]
fn a_board_is_drained_with_one_run_for_each_card() {
    let world = World::new();
    let board =
        world.board("shop", &cards(3), json!({"command": format!("{COUNT}{FINISH_NEXT}"), "max_runtime": 0}));
    let done = world.tick();
    assert_eq!((board.statuses(), world.runs().len()), (vec!["done".to_owned(); 3], 3));
    assert_eq!((done.stdout + &done.stderr).as_str(), "");
    assert_eq!(board.state()["last_outcome"], "progress");
    assert_eq!(board.git(&["status", "--porcelain"]), "");
}

#[test]
fn cards_that_no_agent_could_work_start_none() {
    let world = World::new();
    let waiting = [
        json!({"status": "done"}),
        json!({"status": "backlog"}),
        json!({"status": "review"}),
        json!({"blocked": true}),
        json!({"tags": ["triage"]}),
        json!({"depends_on": [4]}),
        json!({"claimed_by": "other", "claimed_at": stamp(0)}),
    ];
    world.board("shop", &waiting, json!({"command": COUNT}));
    world
        .board("custom", &[json!({"status": "released"})], json!({"command": COUNT}))
        .put_config(json!({"statuses": ["todo", "released"]}));
    world
        .board("off", &cards(1), json!({"command": COUNT}))
        .put_config(json!({"foundation": {"enabled": 0, "reason": "moving"}}));
    world.board("never", &cards(1), json!({"command": COUNT, "max_iterations": 0}));
    assert!(world.kf(&["--verbose"]).stdout.contains("/off -- board disabled: moving"));
    assert!(world.runs().is_empty());
}

#[test]
fn a_bare_pick_inside_a_run_takes_only_workable_cards() {
    let world = World::new();
    let held =
        [json!({"status": "review"}), json!({"tags": ["triage"]}), json!({"depends_on": [1]}), json!({})];
    let board = world.board("shop", &held, json!({"command": FINISH_NEXT}));
    world.tick();
    assert_eq!(board.statuses(), ["review", "todo", "todo", "done"]);
}

#[test]
fn an_idle_agent_rests_until_a_card_changes_or_it_is_forced() {
    let world = World::new();
    let board = world.board("shop", &cards(1), json!({"command": COUNT}));
    world.tick();
    board.put(&[("refs/karr/log/user/someone", "{}")]);
    assert!(world.kf(&["--verbose"]).stdout.contains("resting"));
    assert_eq!((world.runs().len(), board.cooling()), (1, 0));
    board.put_card(2, json!({}));
    world.tick();
    world.kf(&["--force"]);
    assert_eq!(world.runs().len(), 3);
}

#[test]
fn a_finished_card_that_is_reopened_or_whose_column_is_no_longer_final_is_seen_at_once() {
    let world = World::new();
    let board =
        world.board("shop", &vec![json!({"status": "done"}); 6], json!({"command": COUNT, "mode": "ticket"}));
    world.tick();
    assert!(board.path.join(".git/karr-foundation/dormant-cards").exists());
    board.put_card(3, json!({}));
    world.tick();
    board.put_config(json!({"statuses": ["todo", "done", "released"]}));
    world.tick();
    assert_eq!(world.runs(), ["shop 3", "shop 1"]);
}

#[test]
fn on_idle_decides_what_a_board_without_work_does() {
    let world = World::new();
    for on_idle in ["skip", "on-change", "always-run"] {
        world.board(on_idle, &[], json!({"command": COUNT, "on_idle": on_idle}));
    }
    world.tick();
    world.tick();
    assert_eq!(world.runs(), ["on-change", "always-run", "always-run"]);
}

#[test]
fn ticket_mode_starts_nothing_without_a_card_even_when_forced() {
    let world = World::new();
    let closed = [
        json!({"status": "done"}),
        json!({"blocked": true}),
        json!({"claimed_by": "other", "claimed_at": stamp(0)}),
    ];
    let board = world.board("shop", &closed, json!({"command": COUNT, "mode": "ticket"}));
    world.kf(&["--force"]);
    assert!(world.runs().is_empty() && board.log().contains("TICKET none assignable -- no agent run"));
}

#[test]
fn tickets_follow_the_boards_own_order_and_statuses() {
    let world = World::new();
    let tickets = [
        json!({"priority": "critical", "claimed_by": ""}),
        json!({"priority": "fire"}),
        json!({"priority": "fire", "status": "released"}),
        json!({"priority": "low", "class": "expedite"}),
    ];
    let command = format!(r#"{COUNT}karr move "$KARR_TASK" released"#);
    let board = world.board("shop", &tickets, json!({"command": command, "mode": "ticket"}));
    board.put_config(json!({"statuses": ["backlog", "todo", "released"], "priorities": ["low", "medium", "critical", "fire"]}));
    (0..4).for_each(|_| drop(world.tick()));
    assert_eq!(world.runs(), ["shop 4", "shop 2", "shop 1"]);
}

#[test]
fn the_next_run_has_the_same_claim_name_and_goes_on_with_its_card() {
    let world = World::new();
    let command = r#"echo "$KARR_CLAIM" >> "$OUT/names"; karr list --compact | grep -q . && karr move 1 done || karr pick"#;
    let board = world.board("My Shop!", &cards(1), json!({"command": command, "mode": "single"}));
    world.tick();
    world.tick();
    let names = world.read("names");
    let (first, second) = names.trim().split_once('\n').unwrap();
    assert!(
        first == second && first.strip_prefix("my-shop-").is_some_and(|suffix| suffix.len() == 3),
        "{names}"
    );
    assert_eq!(board.statuses(), ["done"]);
}

#[test]
fn a_remote_card_is_pulled_worked_and_pushed_also_after_a_remote_enable() {
    let world = World::new();
    let board = world.board("shop", &[], json!({"command": FINISH_NEXT}));
    board.put_config(json!({"foundation": {"enabled": 0}}));
    let remote = world.remote_for(&board);
    remote.put_card(1, json!({}));
    remote.put_config(json!({}));
    world.tick();
    assert_eq!(remote.statuses(), ["done"]);
}

#[test]
fn a_board_whose_agent_could_not_write_is_skipped_aloud() {
    let world = World::new();
    world.board("offline", &cards(1), json!({"command": COUNT})).git(&[
        "remote",
        "add",
        "origin",
        "../gone.git",
    ]);
    let foreign = world.board("foreign", &cards(1), json!({"command": COUNT}));
    world.remote_for(&foreign).put(&[("refs/karr/meta/board-id", "0123456789abcdef0123456789abcdef\n")]);
    let reader = world.board("reader", &cards(1), json!({"command": COUNT}));
    world.remote_for(&reader);
    reader.karr(&["readonly", "on"]);
    world.board("fine", &cards(1), json!({"command": COUNT}));
    let warnings = world.tick().stderr;
    assert!(warnings.matches("pull error in").count() == 2 && warnings.contains("read-only"), "{warnings}");
    assert_eq!(world.runs(), ["fine"]);
}

#[test]
fn what_a_pass_could_not_push_is_pushed_by_the_next_tick() {
    let world = World::new();
    let command = r#"mv ../shop.git ../away.git; karr pick --move done --local-only"#;
    let remote = world.remote_for(&world.board("shop", &cards(1), json!({"command": command})));
    assert!(world.tick().stderr.contains("push error"));
    std::fs::rename(world.root.join("away.git"), &remote.path).unwrap();
    world.tick();
    assert_eq!(remote.statuses(), ["done"]);
}
