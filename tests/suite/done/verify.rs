//! `verify` and `on_done`.

use nix::sys::signal::{SIGKILL, SIGTERM};

use super::*;

#[test]
fn a_false_done_comes_back_with_masked_evidence_that_the_next_run_sees() {
    let world = World::new();
    let verify =
        r#"test -e fixed || { echo "$KARR_ROLE: off" by one at postgres://app:hunter2@db/shop; exit 1; }"#;
    let command = format!(
        r#"printf %s "$PROMPT" | grep -q 'verify: off by one' && touch fixed; karr pick; {FINISH_TASK}"#
    );
    let board =
        world.board("shop", &cards(1), json!({"mode": "ticket", "verify": verify, "command": command}));
    let remote = world.remote_for(&board);
    world.tick();
    let card = remote.card(1);
    assert_eq!((&card["status"], &card["completed"]), (&json!("todo"), &Value::Null));
    assert!(!card.to_string().contains("hunter2") && board.state()["last_outcome"] == "stuck");
    world.tick();
    assert_eq!(remote.statuses(), ["done"]);
}

#[test]
fn a_card_that_never_passes_is_blocked_in_any_mode_and_despite_commits() {
    for mode in ["ticket", "drain"] {
        let world = World::new();
        let command = format!("{COUNT} git commit -q --allow-empty -m step; karr handoff 1");
        let board = world.board(
            "shop",
            &cards(1),
            json!({"mode": mode, "verify": "false", "on_done": COUNT, "command": command}),
        );
        (0..3).for_each(|_| drop(world.tick()));
        assert_eq!(
            (world.runs().len(), &board.card(1)["status"], &board.card(1)["blocked"]),
            (2, &json!("todo"), &json!(true))
        );
    }
}

#[test]
fn archiving_and_a_persons_moves_are_no_deliveries() {
    let world = World::new();
    let command = format!("karr archive 1; {AS_PERSON}karr move 2 done");
    let board = world.board("shop", &cards(2), json!({"verify": "false", "command": command}));
    world.tick();
    assert_eq!(board.statuses(), ["archived", "done"]);
}

#[test]
fn an_agent_cannot_edit_the_check_away_for_its_own_run() {
    let world = World::new();
    let board = world.board(
        "shop",
        &cards(1),
        json!({"mode": "ticket", "verify": "false", "command": format!(": > .karr; {FINISH_TASK}")}),
    );
    world.tick();
    assert_says(&body(&board, 1), "`verify` failed");
    assert_eq!(std::fs::read(board.path.join(".karr")).unwrap(), b"");
    assert_eq!(board.statuses(), ["todo"]);
}

#[test]
fn the_check_is_owed_after_a_timeout_and_has_its_own_time() {
    let world = World::new();
    let settings = json!({"mode": "ticket", "max_runtime": 4, "verify": "echo checking; sleep 600", "command": format!("{FINISH_TASK} sleep 600")});
    let board = world.board("shop", &cards(1), settings);
    world.tick();
    let card = board.card(1);
    assert!(
        card["status"] == "todo"
            && card["body"]
                .as_str()
                .unwrap()
                .contains("(timed out after 4s). Its output ends:\n\n```\nchecking"),
        "{card}"
    );
}

#[test]
fn the_check_is_owed_after_a_signal_or_a_killed_supervisor() {
    for (role, how) in [("agent", SIGTERM), ("agent", SIGKILL), ("verify", SIGKILL)] {
        let world = World::new();
        let die = format!(
            r#"[ "$KARR_ROLE" != {role} ] || [ -e "$OUT/go" ] || {{ kill -{} $PPID; sleep 600; }}"#,
            how as i32
        );
        let settings = json!({"mode": "ticket", "max_attempts": 1, "verify": format!("{die}; false"), "command": format!("{COUNT}{FINISH_TASK}{die}")});
        let board = world.board("shop", &cards(1), settings);
        let remote = world.remote_for(&board);
        world.tick();
        assert_eq!(remote.statuses(), ["todo"]);
        world.go();
        world.tick();
        assert_eq!((&remote.card(1)["status"], &remote.card(1)["blocked"]), (&json!("todo"), &json!(true)));
        assert_eq!(
            (world.runs().len(), remote.refs("refs/karr-lease"), world.processes()),
            (1, vec![], vec![])
        );
    }
}

#[test]
fn a_card_that_is_reopened_during_a_run_and_finished_by_it_is_verified() {
    for (was, becomes) in [("done", "done"), ("review", "review"), ("review", "done")] {
        let world = World::new();
        let command = format!("{COUNT}{WAIT_FOR_GO}karr pick --move in-progress; karr move 1 {becomes}");
        let settings = json!({"mode": "single", "verify": "false", "command": command});
        let board = world.board("shop", &[json!({"status": was}), json!({"priority": "low"})], settings);
        let tick = world.foundation(&[]).start();
        until(|| world.runs().len() == 1);
        board.put_card(1, json!({"status": "todo"}));
        world.go();
        tick.wait().ok();
        assert_eq!(board.statuses(), ["in-progress", "todo"], "{was} to {becomes}");
        assert!(board.card(1)["body"].as_str().unwrap().contains("`verify` failed"));
    }
}

#[test]
fn a_note_on_a_card_that_somebody_else_finished_is_no_delivery() {
    for at_start in ["done", "todo"] {
        let world = World::new();
        let command = format!("{COUNT}{WAIT_FOR_GO}karr edit 1 --append-body seen");
        let settings = json!({"mode": "single", "verify": COUNT, "command": command});
        let board = world.board("shop", &[json!({"status": at_start}), json!({})], settings);
        let tick = world.foundation(&[]).start();
        until(|| world.runs().len() == 1);
        board.put_card(1, json!({"status": "done"}));
        world.go();
        tick.wait().ok();
        assert_eq!((&board.card(1)["body"], world.runs().len()), (&json!("seen"), 1), "{at_start}");
    }
}

#[test]
fn a_chain_step_is_verified_too() {
    let world = World::new();
    let board = world.board("shop", &cards(1), json!({"verify": "false", "command": FINISH_TASK}));
    let hub = world.repo("hub");
    world.config(json!({"hub": hub.path}));
    world
        .foundation(&["plan"])
        .run_with(json!([{"id": "fix", "kind": "ticket", "repo": board.path, "ticket": 1}]).to_string())
        .ok();
    world.kf(&["chain"]);
    assert_eq!(board.statuses(), ["todo"]);
    assert_says(&body(&board, 1), "`verify` failed");
    assert_eq!(hub.document("refs/karr-foundation/chain/step/fix")["state"], "pending");
}

#[test]
fn on_done_follows_a_passed_check_and_the_owner_hears_of_the_delivery() {
    let world = World::new();
    let note = r#"echo "$KARR_ROLE $KARR_TASK" >> "$OUT/order""#;
    world.board("shop", &cards(2), json!({"verify": note, "on_done": note, "command": FINISH_NEXT}));
    world.config(json!({"notify": [{"command": r#"cat >> "$OUT/told""#, "on": "delivered"}]}));
    world.tick();
    assert_eq!(world.read("order"), "verify 1\non_done 1\nverify 2\non_done 2\n");
    assert_eq!(world.read("told").matches("delivered to done").count(), 2);
}

#[test]
fn a_person_who_finishes_the_assigned_card_is_not_overruled() {
    let world = World::new();
    let board = world.board(
        "shop",
        &cards(1),
        json!({"mode": "ticket", "verify": "false", "command": format!("{AS_PERSON}karr move 1 done")}),
    );
    world.tick();
    assert_eq!(board.statuses(), ["done"]);
}

#[test]
fn a_card_is_checked_even_if_the_agent_lost_its_environment() {
    let world = World::new();
    let settings =
        json!({"mode": "single", "verify": "false", "command": r#"env -i PATH="$PATH" karr move 1 done"#});
    let board = world.board("shop", &cards(1), settings);
    world.tick();
    assert_says(&body(&board, 1), "`verify` failed");
    assert_eq!(board.statuses(), ["todo"]);
}

#[test]
fn a_card_that_never_passes_is_blocked_even_if_its_agent_always_exits_badly() {
    let world = World::new();
    let settings = json!({"mode": "ticket", "verify": "false", "cooldown_base": 0, "max_card_runs": 2, "command": format!("{FINISH_TASK} exit 3")});
    let board = world.board("shop", &cards(1), settings);
    world.tick();
    world.tick();
    assert_eq!(board.card(1)["blocked"], true);
}

#[test]
fn nothing_builds_on_a_card_whose_on_done_failed_until_a_person_unblocks_it() {
    let world = World::new();
    let settings = json!({"mode": "ticket", "on_done": "false", "command": format!("{COUNT}{FINISH_TASK}")});
    let board = world.board("shop", &cards(2), settings);
    board.karr(&["edit", "2", "--add-depends-on", "1"]);
    world.tick();
    world.tick();
    assert_eq!(board.statuses(), ["done", "todo"]);

    let hub = world.repo("hub");
    world.config(json!({"hub": hub.path}));
    let plan = json!([{"id": "fix", "kind": "ticket", "repo": board.path, "ticket": 1}]);
    world.foundation(&["plan"]).run_with(plan.to_string()).ok();
    world.kf(&["chain"]);
    assert_eq!(hub.document("refs/karr-foundation/chain/step/fix")["state"], "failed");

    board.karr(&["edit", "1", "--unblock"]);
    world.tick();
    assert_eq!((board.statuses(), world.runs().len()), (vec!["done".to_owned(); 2], 2));
}
