//! Who answers for a failure when no pattern can tell.

use super::*;

const SERVER_ERROR: &str = "echo 'API Error: 500 Internal server error'; exit 1; ";

fn fails_on_card_1(otherwise: &str) -> String {
    format!(r#"{COUNT} [ "$KARR_TASK" = 1 ] && {{ {SERVER_ERROR} }}; {otherwise}"#)
}

fn cards_run(world: &World) -> String {
    world.runs().iter().filter_map(|run| run.chars().last()).collect()
}

#[test]
fn a_card_that_alone_meets_a_providers_error_gives_way_and_is_then_charged() {
    let world = World::new();
    let board = world.board("shop", &cards(3), json!({"mode": "ticket", "agent": "big"}));
    world.config(json!({"agents": {"big": {"command": fails_on_card_1(FINISH_TASK)}}}));
    ticks(&world, 5);
    assert_eq!(world.agent_state("big")["state"], "ok", "the fourth error parks nobody");
    ticks(&world, 3);
    assert_eq!(cards_run(&world), "1112131");
    has(board.card(1)["block_reason"].as_str().unwrap(), &["2 attempts", "server error"]);
}

#[test]
fn successes_on_other_boards_count_too() {
    let world = World::new();
    let bad = world.board("shop", &cards(1), json!({"mode": "ticket", "agent": "big"}));
    let agents = json!({"agents": {"big": {"command": fails_on_card_1(FINISH_TASK)}}});
    world.config(agents.clone());
    ticks(&world, 5);
    assert_eq!(bad.card(1)["blocked"], false, "so far it looks like an outage");
    world.board("wiki", &[json!({"status": "done"}), json!({})], json!({"mode": "ticket", "agent": "big"}));
    world.config(agents);
    ticks(&world, 2);
    assert_eq!(bad.card(1)["blocked"], true);
}

#[test]
fn a_long_outage_goes_round_the_cards_and_charges_none() {
    let world = World::new();
    let command = format!(r#"{COUNT} [ -e "$OUT/go" ] || {{ {SERVER_ERROR} }}; {FINISH_TASK}"#);
    let board =
        world.board("shop", &cards(2), json!({"mode": "ticket", "command": command, "max_attempts": 1}));
    ticks(&world, 9);
    world.go();
    ticks(&world, 2);
    assert_eq!((cards_run(&world).as_str(), board.statuses()), ("11122212121", vec!["done".to_owned(); 2]));
}

#[test]
fn an_outage_that_comes_back_blocks_no_card() {
    let world = World::new();
    let command = format!(r#"rm "$OUT/go" || {{ {SERVER_ERROR} }}; {FINISH_TASK}"#);
    let board = world.board("shop", &cards(3), json!({"mode": "ticket", "command": command}));
    ticks(&world, 9);
    world.go();
    ticks(&world, 8);
    assert_eq!(board.statuses(), ["done", "todo", "todo"]);
    assert!(board.cards().iter().all(|card| card["blocked"] == false));
}

#[test]
fn limits_with_a_stated_reset_make_no_card_a_suspect() {
    let world = World::new();
    let limit = format!("echo 'Claude AI usage limit reached|{}'; exit 1", epoch() + 7200);
    let board =
        world.board("shop", &cards(2), json!({"mode": "ticket", "command": format!("{COUNT}{limit}")}));
    ticks(&world, 4);
    assert_eq!((cards_run(&world).as_str(), &board.state()["provider_errors"]), ("1111", &Value::Null));
}

#[test]
fn a_fallbacks_success_does_not_hand_the_bad_card_back_to_the_first_agent() {
    let world = World::new();
    world.board("shop", &cards(4), json!({"mode": "ticket", "agent": ["big", "small"]}));
    let agent = json!({"command": fails_on_card_1(FINISH_TASK)});
    world.config(json!({"agents": {"big": agent, "small": agent}}));
    ticks(&world, 3);
    assert_eq!((cards_run(&world).as_str(), &history(&world, "agent")[4]), ("11123", &json!("big")));
}

#[test]
fn quick_failures_that_cost_tokens_count_as_the_cards_runs() {
    let world = World::new();
    let board = claude_shop(&world, &(answer(100_000) + "exit 3"), json!({"max_card_runs": 2}));
    ticks(&world, 3);
    assert_eq!(starts(&world), "fresh fresh");
    has(board.card(1)["block_reason"].as_str().unwrap(), &["after 2 runs", "exit code 3"]);
}

#[test]
fn an_agent_that_picks_its_own_cards_is_given_another_too() {
    let world = World::new();
    // As the built-in prompt says: the card that it holds, or else the next.
    let pick = r#"karr list | grep -q Card || karr pick --move in-progress
        KARR_TASK=$(karr list --status in-progress | grep -o 'Card [0-9]' | head -n 1 | cut -c 6); "#;
    let board =
        world.board("shop", &cards(2), json!({"command": pick.to_owned() + &fails_on_card_1(FINISH_TASK)}));
    ticks(&world, 4);
    assert_eq!((&cards_run(&world)[..4], &board.statuses()[1][..]), ("1112", "done"));
}

#[test]
fn a_tools_failure_parks_nobody() {
    let world = World::new();
    world.board("shop", &cards(1), json!({"agent": "big"}));
    let command = "echo 'npm error 503 Service Unavailable - GET https://registry.example/left-pad'; exit 1";
    world.config(json!({"agents": {"big": {"command": command}}}));
    world.tick();
    assert_eq!(
        (history(&world, "class"), &world.agent_state("big")["state"]),
        (json!(["exit"]), &json!("ok"))
    );
}

#[test]
fn a_block_says_whether_it_was_turns_or_verify_and_the_same_edit_is_no_progress() {
    let cases = [
        (out_of_turns(), "not finished after 2 attempts; the last run ran out of turns"),
        (
            DELIVER.to_owned(),
            "not finished after 2 attempts; the last run failed `verify` (exit=1: 1 test failed)",
        ),
        ("echo same > draft".to_owned(), "no progress after 2 attempts"),
    ];
    for (script, reason) in cases {
        let world = World::new();
        let board = claude_shop(&world, &script, json!({"verify": "[ ! -e work ] || ! echo 1 test failed"}));
        ticks(&world, 3);
        assert_eq!(board.card(1)["block_reason"], format!("auto-block: {reason} (foundation)"));
    }
}

#[test]
fn an_edit_in_the_checkout_costs_no_attempt_either() {
    let world = World::new();
    let board = world.board("shop", &cards(1), json!({"mode": "ticket", "command": "echo more >> draft"}));
    ticks(&world, 3);
    assert_eq!((&board.card(1)["blocked"], &board.state()["attempts"]), (&json!(false), &json!({})));
}

/// The digest after each of these ticks, with a named agent and with a plain command.
fn digests(command: &str, count: usize, after_each: impl Fn(&World)) -> [Vec<String>; 2] {
    [json!({"agent": "big"}), json!({"command": command})].map(|settings| {
        let world = World::new();
        world.board("shop", &cards(1), settings);
        world.config(json!({"agents": {"big": {"command": command}}}));
        let digest = |_| {
            ticks(&world, 1);
            after_each(&world);
            world.kf(&["digest"]).stdout
        };
        (0..count).map(digest).collect()
    })
}

#[test]
fn three_failures_for_no_known_reason_need_the_owner() {
    for digests in digests("echo 'The broker declined.'; exit 9", 3, |_| ()) {
        has(&digests[1], &["Nothing needs you"]);
        has(&digests[2], &["keeps failing", "exit code 9: The broker declined.", " logs "]);
    }
}

/// Moves the failures so far 40 minutes into the past.
fn age(world: &World) {
    age_runs(world, 2400);
    let mut record = world.agent_state("big");
    if let Some(since) = record["failing_since"].as_i64() {
        record["failing_since"] = json!(since - 2400);
        write(&world.config_file.with_file_name("agents.state"), &json!({"big": record}).to_string());
    }
}

#[test]
fn an_hour_of_failures_needs_the_owner_unless_their_end_is_stated() {
    for digests in digests(SERVER_ERROR, 2, age) {
        has(&digests[0], &["Nothing needs you"]);
        has(&digests[1], &["failing for over an hour", "provider's server error, since"]);
    }
    for digests in digests(&format!("echo 'Claude AI usage limit reached|{}'", epoch() + 7200), 2, age) {
        has(&digests[1], &["Nothing needs you", "usage limit until"]);
    }
}

#[test]
fn the_hours_of_a_usage_limit_are_not_held_against_the_error_that_follows() {
    let limit = format!("echo 'Claude AI usage limit reached|{}'", epoch() + 7200);
    let command =
        format!(r#"{COUNT} [ $(wc -l < "$OUT/runs") -lt 3 ] && {{ {limit}; exit 1; }}; {SERVER_ERROR}"#);
    for digests in digests(&command, 3, age) {
        has(&digests[2], &["Nothing needs you", "server error"]);
    }
}

#[test]
fn a_card_on_which_the_command_fails_at_once_gives_way_and_is_not_blocked() {
    let world = World::new();
    let command = format!(r#"{COUNT} [ "$KARR_TASK" = 1 ] && exit 1; {FINISH_TASK}"#);
    let board = world.board("shop", &cards(3), json!({"mode": "ticket", "command": command}));
    ticks(&world, 6);
    assert_eq!((cards_run(&world).as_str(), &board.card(1)["blocked"]), ("111231", &json!(false)));
}
