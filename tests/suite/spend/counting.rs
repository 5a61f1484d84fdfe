//! Every run is counted, however it ends.

use super::*;

#[test]
fn a_run_that_times_out_is_booked_at_its_price_and_says_so_in_words() {
    let world = World::new();
    claude_shop(&world, &(answer(500_000) + "sleep 600"), json!({"max_runtime": 3}));
    world.tick();
    let booked = ["tokens", "cost_usd", "cost_estimated"].map(|field| history(&world, field)[0].clone());
    assert_eq!(booked, [json!(500_000), json!(0.5), json!(true)]);
    has(&world.kf(&["history"]).stdout, &["(timed out after 3s)", "~$0.50"]);
    for command in ["status", "digest"] {
        let said = world.kf(&[command]).stdout;
        assert!(
            said.contains("in cooldown: timed out after 3s; next try at ") && !said.contains("143"),
            "{said}"
        );
    }
}

#[test]
fn without_a_price_the_default_follows_the_kind_and_claudes_model() {
    for (model, usd) in [("claude-sonnet-5", 6.0), ("claude-unheard-of", 20.0)] {
        let world = World::new();
        let script = say(json!({"type": "system", "subtype": "init", "model": model})) + &answer(1_000_000);
        shop(&world, overlay(cli(&world, "claude-code", &script), &json!({"price": null})), json!({}));
        world.tick();
        assert_eq!(history(&world, "cost_usd"), json!([usd]));
    }
}

#[test]
fn claudes_totals_have_its_subagents_and_its_own_cost() {
    let world = World::new();
    let models = json!({
        "big": {"inputTokens": 900, "cacheCreationInputTokens": 100, "cacheReadInputTokens": 7000, "outputTokens": 50},
        "small": {"inputTokens": 80_000, "outputTokens": 950},
    });
    let totals =
        result(json!({"usage": {"input_tokens": 1000}, "modelUsage": models, "total_cost_usd": 0.75}));
    claude_shop(&world, &(answer(1000) + DELIVER + &totals), json!({}));
    world.tick();
    let booked = ["tokens", "cost_usd", "cost_estimated"].map(|field| history(&world, field)[0].clone());
    assert_eq!(booked, [json!(82_000), json!(0.75), json!(false)]);
}

#[test]
fn an_agent_ends_with_its_supervisor_and_what_it_had_used_stays_booked() {
    let world = World::new();
    let script = format!(
        r#"[ $n = 1 ] || exit 0; timeout 600 sh -c 'echo $$ >> "$OUT/pids"; sleep 600' & {WAIT_FOR_GO} {} wait"#,
        answer(2_000_000)
    );
    let board = claude_shop(&world, &script, json!({}));
    let tick = world.foundation(&[]).start();
    // `timeout` has a process group of its own, which the supervisor has to see first.
    let families = || {
        let files =
            board.path.join(".git/karr-foundation/runs").read_dir().unwrap().map(|file| file.unwrap().path());
        files.map(|file| std::fs::read_to_string(file).unwrap_or_default()).collect::<String>()
    };
    until(|| world.pids().first().is_some_and(|pid| families().contains(&format!("[{pid},"))));
    world.go();
    until(|| history(&world, "tokens") == json!([2_000_000]));
    // The tick would end the agent, so it goes first.
    tick.signal(nix::sys::signal::SIGKILL);
    signal(supervisor(&board), nix::sys::signal::SIGKILL);
    tick.wait();
    until(|| world.processes().is_empty());
    world.tick();
    assert_eq!(
        (&history(&world, "outcome")[0], &history(&world, "cost_usd")[0]),
        (&json!("interrupted"), &json!(2.0))
    );
    assert_eq!(starts(&world), "fresh resumed");
    has(&world.read("prompt2"), &["cut off by a signal"]);
}

#[test]
fn what_a_cli_prints_while_it_is_ended_is_counted_and_never_logged_as_json() {
    let world = World::new();
    let farewell = world.out.join("farewell");
    let failure = result(json!({"is_error": true, "result": "API Error: 500", "api_error_status": 500}));
    write(
        &farewell,
        &(answer(300) + &failure + r#"printf '{"type":"user","message":{"content":"half an ev'"#),
    );
    let script = format!("trap '. {}; exit 143' TERM; {} sleep 600 & wait", farewell.display(), answer(1000));
    claude_shop(&world, &script, json!({"max_runtime": 3}));
    world.tick();
    assert_eq!((history(&world, "tokens"), history(&world, "class")), (json!([1300]), json!(["timeout"])));
    assert!(!card_log(&world).contains(r#"{""#), "{}", card_log(&world));
}

#[test]
fn a_cli_that_waits_for_a_background_command_is_not_ended_by_its_report() {
    let world = World::new();
    let tasks = |tasks| say(json!({"type": "system", "subtype": "background_tasks_changed", "tasks": tasks}));
    // Longer than a command may live on after a report.
    let waiting = tasks(json!([{"task_id": "b1"}])) + &result(json!({})) + "sleep 12; " + &tasks(json!([]));
    let board = claude_shop(&world, &(waiting + DELIVER + &result(json!({}))), json!({}));
    world.tick();
    assert_eq!(board.statuses(), ["review"]);
}

#[test]
fn waiting_until_the_deadline_is_a_timeout_only_if_the_card_is_unfinished() {
    for (work, class) in [("", json!("timeout")), (DELIVER, Value::Null)] {
        let world = World::new();
        let server = say(json!({"type": "system", "subtype": "background_tasks_changed", "tasks": [{}]}));
        claude_shop(
            &world,
            &format!("{work}{server}{} sleep 600", result(json!({}))),
            json!({"max_runtime": 5}),
        );
        world.tick();
        assert_eq!(history(&world, "class")[0], class);
    }
}

#[test]
fn a_price_that_is_misspelt_or_incomplete_is_named() {
    for (price, says) in [
        (json!({"input": 1, "outptu": 2}), "outptu"),
        (json!({"input": 1}), "output"),
        (json!(3), "key: value"),
    ] {
        let world = World::new();
        shop(&world, overlay(cli(&world, "codex", ""), &json!({"price": price})), json!({}));
        has(&world.tick().stderr, &["agents.big.price", says]);
        assert_eq!(starts(&world), "");
    }
}

#[test]
fn the_owners_price_beats_claudes_guess_for_another_makers_model() {
    let world = World::new();
    let script = say(json!({"type": "system", "subtype": "init", "model": "qwen3-coder"}))
        + &answer(250_000)
        + &result(json!({"total_cost_usd": 3}));
    claude_shop(&world, &script, json!({}));
    world.tick();
    assert_eq!(history(&world, "cost_usd"), json!([0.25]));
}

#[test]
fn a_command_that_starts_several_conversations_pays_for_each() {
    let world = World::new();
    let bill = |(id, usd): (&str, f64)| result(json!({"session_id": id, "total_cost_usd": usd}));
    let command = [("a", 2.0), ("a", 5.0), ("b", 3.0), ("c", 0.5)].map(bill).concat();
    // At the default price of a plain command that is a dollar.
    let cut_off = say(json!({"type": "system", "subtype": "init", "session_id": "z"})) + &answer(100_000);
    let command = cut_off + &command;
    world.board("shop", &cards(1), json!({"command": command}));
    world.tick();
    assert_eq!(history(&world, "cost_usd"), json!([9.5]));
}
