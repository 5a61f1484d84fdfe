//! A budget holds during a run.

use super::*;
use crate::fleet::{TELL, told};

/// Waits until the ledger has this many tokens in all.
fn until_booked(world: &World, tokens: u64) {
    until(|| {
        history(world, "tokens").as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>() == tokens
    });
}

#[test]
fn a_budget_ends_the_run_that_passes_it_at_no_charge_and_tells_the_owner() {
    let world = World::new();
    let agent = cli(&world, "claude-code", &(answer(1_000_000).repeat(3) + "sleep 600"));
    let board =
        shop(&world, Value::Null, json!({"budget": {"usd": 2.5}, "max_attempts": 1, "max_card_runs": 1}));
    world.config(json!({"agents": {"big": agent}, "notify": [{"command": TELL, "on": "budget"}]}));
    world.tick();
    assert_eq!(told(&world), ["budget"]);
    ticks(&world, 1);
    assert_eq!((history(&world, "cost_usd"), history(&world, "class")), (json!([3.0]), json!([null])));
    assert_eq!((&board.card(1)["blocked"], board.cooling()), (&json!(false), 0));
    has(&board.log(), &["BUDGET the 'shop' board's budget is spent ($3.00 of $2.50 in 1d)"]);
}

#[test]
fn a_run_under_a_cap_is_ended_when_the_ledger_cannot_record_its_answers() {
    let world = World::new();
    let script = format!(r#"touch "$OUT/busy"; {WAIT_FOR_GO}{}sleep 600"#, answer(1000));
    let board = claude_shop(&world, &script, json!({"budget": {"usd": 5}}));
    let tick = world.foundation(&[]).start();
    until(|| world.out.join("busy").exists());
    let ledger = rusqlite::Connection::open(world.state_dir().join("foundation.db")).unwrap();
    let refusal =
        "CREATE TRIGGER no_room BEFORE UPDATE ON runs BEGIN SELECT RAISE(FAIL, 'the disk is full'); END";
    ledger.execute(refusal, []).unwrap();
    world.go();
    tick.wait();
    has(&board.log(), &["BUDGET the ledger cannot record what it spends -- the run was ended"]);
}

#[test]
fn runs_under_way_share_what_is_left() {
    let world = World::new();
    let script = format!("{} {WAIT_FOR_GO} {} sleep 600", answer(400), answer(300));
    for name in ["a", "b"] {
        world.board(name, &cards(1), json!({"mode": "ticket", "agent": "big"}));
    }
    // Neither would pass it by itself.
    world.config(json!({"agents": {"big": cli(&world, "claude-code", &script)}, "concurrent": 2, "budget": {"tokens": 1000}}));
    let tick = world.foundation(&[]).start();
    until_booked(&world, 800);
    world.go();
    tick.wait().ok();
    assert_eq!(history(&world, "tokens"), json!([700, 700]));
}

#[test]
fn a_cap_that_is_lowered_during_a_run_ends_it_at_its_next_answer() {
    for whose in ["machine's", "'big' agent's", "'shop' board's"] {
        let world = World::new();
        let agent =
            cli(&world, "claude-code", &format!("{} {WAIT_FOR_GO} {} sleep 600", answer(400), answer(300)));
        let board = world.board("shop", &cards(1), json!({"agent": "big"}));
        world.config(json!({"agents": {"big": agent}, "budget": {"tokens": 5000}}));
        let tick = world.foundation(&[]).start();
        until_booked(&world, 400);
        let lower = json!({"budget": {"tokens": 500}});
        match whose {
            "machine's" => world.config(overlay(json!({"agents": {"big": agent}}), &lower)),
            "'big' agent's" => world.config(json!({"agents": {"big": overlay(agent, &lower)}})),
            _ => board.settings(overlay(json!({"agent": "big"}), &lower)),
        }
        world.go();
        tick.wait().ok();
        assert_eq!(history(&world, "tokens"), json!([700]));
        has(&board.log(), &[&format!("BUDGET the {whose} budget is spent (700 of 500 tokens")]);
    }
}

#[test]
fn an_agent_cannot_edit_away_its_budget() {
    for edit in ["echo 'budget: {tokens: 9000}' > .karr", "echo 'budget: [' > .karr", "rm .karr"] {
        let world = World::new();
        let command = format!("{edit}; {} sleep 600", answer(1200));
        let board = world.board("shop", &cards(1), json!({"command": command, "budget": {"tokens": 1000}}));
        world.foundation(&[]).run();
        has(&board.log(), &["BUDGET the 'shop' board's budget is spent (1200 of 1000 tokens"]);
    }
}

#[test]
fn a_pipe_in_the_place_of_the_settings_hangs_no_run_and_is_named() {
    let world = World::new();
    let command = format!("rm .karr; mkfifo .karr; {} sleep 600", answer(1200));
    let board = world.board("shop", &cards(1), json!({"command": command, "budget": {"tokens": 1000}}));
    world.foundation(&[]).run();
    has(&board.log(), &["BUDGET the 'shop' board's budget is spent"]);
    has(&world.foundation(&[]).run().stderr, &[".karr", "it is a named pipe"]);
}

#[test]
fn the_answer_that_passes_a_budget_may_finish_so_that_its_output_is_counted() {
    let world = World::new();
    let piece = |event| say(json!({"type": "stream_event", "event": event}));
    let begin =
        piece(json!({"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 2000}}}));
    let words = piece(json!({"type": "content_block_delta", "delta": {"text": "."}}));
    let end = piece(json!({"type": "message_delta", "usage": {"output_tokens": 50}}));
    let script = format!(r#"{begin} until [ -e "$OUT/go" ]; do {words} sleep 0.05; done; {end} sleep 600"#);
    claude_shop(&world, &script, json!({"budget": {"tokens": 1000}}));
    let tick = world.foundation(&[]).start();
    until_booked(&world, 2000);
    world.go();
    tick.wait().ok();
    assert_eq!(history(&world, "tokens"), json!([2050]));
}

#[test]
fn the_next_agent_goes_on_when_one_has_spent_its_own_budget() {
    let world = World::new();
    let board = shop(&world, Value::Null, json!({"agent": ["big", "small"]}));
    let big = cli(&world, "claude-code", &(answer(2_000_000) + "sleep 600"));
    let agents =
        json!({"big": overlay(big, &json!({"budget": {"usd": 1}})), "small": cli(&world, "codex", DELIVER)});
    world.config(json!({"agents": agents}));
    world.tick();
    assert_eq!((board.statuses(), starts(&world)), (vec!["review".to_owned()], "fresh fresh".to_owned()));
    has(&world.read("prompt2"), &["Card 1", "a budget was spent"]);
}

#[test]
fn a_plain_command_that_prints_a_stream_is_held_to_its_budget_too() {
    let world = World::new();
    let command = format!(
        "echo starting; {} yes 'no {{ event' | head -n 50000; {} sleep 600",
        answer(600),
        answer(600)
    );
    world.board("shop", &cards(1), json!({"command": command, "budget": {"tokens": 1000}}));
    world.tick();
    assert_eq!((history(&world, "tokens"), history(&world, "class")), (json!([1200]), json!([null])));
}

#[test]
fn a_card_that_keeps_using_up_the_budget_gives_way_and_needs_the_owner() {
    let world = World::new();
    let script =
        format!(r#"{COUNT} [ "$KARR_TASK" = 2 ] && {{ {DELIVER} exit; }}; {} sleep 600"#, answer(2000));
    let board = claude_shop(&world, &script, json!({"budget": {"tokens": 1000}}));
    board.put_card(2, json!({}));
    for _day in 0..4 {
        world.tick();
        age_runs(&world, 86_400);
    }
    assert_eq!((world.runs().len(), &board.statuses()[1][..]), (4, "review"));
    has(&world.kf(&["digest"]).stdout, &["shop #1", "used up a budget 3 times in a row"]);
}
