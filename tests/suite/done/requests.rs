//! Inside a run, `karr` asks the supervisor, which does only what a run may.

use nix::sys::signal::SIGKILL;

use super::*;

/// Has the agent of card 1 run each line, and returns each one's exit code and messages.
fn ask(world: &World, board: &Repo, more: Value, lines: &[&str]) -> Vec<(i32, String)> {
    let try_line = |(n, line)| format!(r#"({line}) 2> "$OUT/said-{n}"; echo $? > "$OUT/code-{n}"; "#);
    let command: String = lines.iter().enumerate().map(try_line).collect();
    board.settings(settings(overlay(json!({"command": command}), &more)));
    world.tick();
    let answer =
        |n| (world.read(&format!("code-{n}")).trim().parse().unwrap(), world.read(&format!("said-{n}")));
    (0..lines.len()).map(answer).collect()
}

#[test]
fn the_owners_commands_are_refused_with_a_reason_and_a_log_line_in_either_workspace() {
    for workspace in ["checkout", "worktree"] {
        let world = World::new();
        let board = board(&world, 2, json!({}));
        write(&world.out.join("backup"), &board.does("backup").stdout);
        let before = board.board_refs();
        let lines = [
            "karr destroy --yes",
            r#"karr restore --yes --input "$OUT/backup""#,
            "karr import --yes",
            "karr delete 1 --yes",
            "karr config set board.name mine",
            "karr set-refs plans/x text",
            "karr enable",
            "karr sync --push",
            "karr-foundation resume",
            "karr-foundation wake",
            "karr-foundation trust .",
            "karr-foundation answer 1 yes",
            "echo '[]' | karr-foundation plan",
            "karr-foundation --config /dev/null status",
            "karr-foundation",
        ];
        for (line, (code, said)) in
            lines.iter().zip(ask(&world, &board, json!({"workspace": workspace}), &lines))
        {
            assert!(code == 1 && said.contains("a run is refused this command"), "{line}: {code} {said}");
        }
        assert_eq!(board.board_refs(), before);
        assert_eq!(world.kf(&["logs", "shop"]).stdout.matches("REFUSED karr").count(), lines.len());
    }
}

#[test]
fn in_a_worktree_a_run_changes_only_its_own_card_and_those_that_it_created() {
    let world = World::new();
    let board = board(&world, 2, json!({}));
    let cases = [
        ("karr edit 1 -a mine", ""),
        ("karr create New --status todo", ""),
        ("karr edit 3 -a also-mine", ""),
        ("karr show 2", ""),
        ("karr edit 2 -a theirs", "is not this run's"),
        ("karr archive 2", "is not this run's"),
        ("karr move 3 done", "cannot finish card 3"),
        ("karr handoff 3", "cannot finish card 3"),
        ("karr create Done --status done", "cannot start in done"),
        ("karr edit 1 --add-tag agent:dear", "only a person chooses"),
        ("karr create Dear --tags agent:dear", "only a person chooses"),
    ];
    for ((line, refusal), (code, said)) in
        cases.iter().zip(ask(&world, &board, json!({}), &cases.map(|case| case.0)))
    {
        assert!(code == i32::from(!refusal.is_empty()) && said.contains(refusal), "{line}: {code} {said}");
    }
    assert_eq!([1, 2, 3].map(|id| body(&board, id)), ["mine", "", "also-mine"]);
    assert_eq!(board.statuses(), ["todo"; 3]);
}

#[test]
fn a_run_creates_fifty_cards_at_most_and_their_runs_start_no_more_work() {
    let world = World::new();
    let command = format!("for n in $(seq 51); do karr create Child --status todo; done; {FINISH_TASK}");
    let board = board(&world, 1, json!({"command": command}));
    world.tick();
    assert_eq!((board.cards().len(), &board.card(51)["status"]), (51, &json!("todo")));
    assert_says(&world.kf(&["digest"]).stdout, "New cards from runs");

    let lines = ["karr create Grandchild --status todo", "karr move 52 todo"];
    let answers = ask(&world, &board, json!({}), &lines);
    assert_eq!((answers[0].0, answers[1].0, &board.card(52)["status"]), (0, 1, &json!("backlog")));
}

#[test]
fn files_and_standard_input_are_the_clients_and_exit_codes_stay() {
    let world = World::new();
    let board = board(&world, 1, json!({}));
    let lines = [
        "mkdir sub; cd sub; echo 'from a file' > text; karr create A --body-file text",
        "echo 'from a pipe' | karr create B --body-file -",
        "karr context --write-to sub/CONTEXT.md && grep -q 'Card 1\\|shop' sub/CONTEXT.md",
        "karr create C --body-file absent",
        "karr show 99",
        "karr move",
        "head -c 2200000 /dev/zero | tr '\\0' x | karr create D --body-file -",
        "karr list",
    ];
    let answers = ask(&world, &board, json!({}), &lines);
    assert_eq!(
        Vec::from_iter(answers.iter().map(|answer| answer.0)),
        [0, 0, 0, 1, 1, 2, 1, 0],
        "{answers:?}"
    );
    assert_says(&answers[3].1, "absent");
    assert_says(&answers[6].1, "2 MB");
    assert_eq!(
        (board.cards().len(), [2, 3].map(|id| body(&board, id))),
        (3, ["from a file", "from a pipe"].map(String::from))
    );
}

#[test]
fn noise_and_a_client_that_hangs_harm_no_run() {
    let world = World::new();
    let noise = r#"cd "$KARR_SUPERVISOR"; test -p door || exit; head -c 9000 /dev/urandom > door; echo > door
        mkfifo 0123456789abcdef.ask 0123456789abcdef.answer; echo 0123456789abcdef > door; cd "$KARR_REPO"; "#;
    let board = board(&world, 1, json!({"command": format!("{noise}{COMMIT}{FINISH_TASK}")}));
    world.tick();
    assert_eq!(board.statuses(), ["review"]);
}

#[test]
fn a_client_whose_supervisor_is_gone_says_so_and_writes_nothing() {
    let world = World::new();
    let command = format!(
        r#"trap '' TERM; echo $PPID >> "$OUT/pids"; {WAIT_FOR_GO} karr move 1 done > "$OUT/said" 2>&1; echo $? > "$OUT/code""#
    );
    let board = board(&world, 1, json!({"command": command}));
    let (tick, before) = (world.foundation(&[]).start(), board.board_refs());
    until(|| world.pids().len() == 1);
    tick.signal(SIGKILL);
    tick.wait();
    signal(world.pids()[0], SIGKILL);
    until(|| !alive(world.pids()[0]));
    world.go();
    until(|| world.read("code") == "1\n");
    assert_says(&world.read("said"), "supervisor");
    assert_eq!(board.board_refs(), before);
}

#[test]
fn a_secret_variable_reaches_no_card_and_no_message() {
    let (world, secret) = (World::new(), "made-up-value-4711");
    let command = format!(
        r#"karr edit 1 -a "key $SHOP_TOKEN"; echo "$SHOP_TOKEN" | karr create "$SHOP_TOKEN" --body-file -
           OWN_SECRET=another-made-up-one; export OWN_SECRET; karr edit 1 -a "$OWN_SECRET"; {FINISH_TASK}"#
    );
    let verify = r#"echo "no access with $SHOP_TOKEN"; false"#;
    let sandbox = json!({"env": "SHOP_TOKEN"});
    let board = board(
        &world,
        1,
        json!({"command": command, "verify": verify, "max_attempts": 1, "sandbox": sandbox}),
    );
    world.config(json!({"notify": [{"command": r#"cat >> "$OUT/told""#}]}));
    world.foundation(&[]).env("SHOP_TOKEN", secret).run().ok();
    let written = format!("{:?}{}{}", board.cards(), board.does("log").stdout, world.read("told"));
    assert!(written.contains("no access with") && board.cards().len() == 2, "{written}");
    assert_says(&body(&board, 1), "key ***\n\n***");
    assert_says(&world.read("told"), "no access with ***");
    assert!(!written.contains(secret) && !written.contains("another-made-up-one"), "{written}");
}

#[test]
fn a_remote_that_is_away_costs_a_run_nothing_and_its_delivery_waits() {
    let world = World::new();
    let command =
        format!("{COUNT}{WAIT_FOR_GO}set -e; karr edit 1 -a note; karr create New; {COMMIT}{FINISH_TASK}");
    let board = board(&world, 1, json!({"command": command, "on_done": r#"echo shipped >> "$OUT/shipped""#}));
    let (remote, network) = (world.remote_for(&board), GitDaemon::start(&world));
    board.git(&["remote", "set-url", "origin", &network.url(&remote)]);
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 1);
    network.set_down(true);
    world.go();
    assert_says(&tick.wait().stderr, "waits for the remote");
    world.foundation(&[]).run();
    assert_eq!((&board.card(1)["status"], world.read("shipped").as_str()), (&json!("todo"), ""));

    network.set_down(false);
    board.karr(&["edit", "2", "--block", "not now"]);
    world.tick();
    assert_eq!((&remote.card(1)["status"], world.read("shipped").as_str()), (&json!("review"), "shipped\n"));
    assert_eq!(
        (world.runs().len(), remote.cards().len(), files(&remote, "refs/karr-work/1").len()),
        (1, 2, 2)
    );
}

#[test]
fn only_what_a_run_adds_to_a_card_is_masked() {
    let world = World::new();
    let (owners, key) = ("token = lexer.next()", "ghp_abcdefghijklmnopqrstuvwxyz0123456789");
    let command = format!(
        r#"set -e; karr move 1 in-progress --claim "$KARR_CLAIM" --dir "$KARR_REPO"
           printf 'first {key}\n{owners}' | karr edit 1 --body-file -; karr edit 1 -a{key}; karr handoff 1"#
    );
    let board = world.board(
        "sk-dashboard",
        &[json!({"body": owners})],
        json!({"mode": "ticket", "command": command}),
    );
    world.tick();
    assert_eq!(
        (board.statuses(), body(&board, 1)),
        (vec!["review".into()], format!("first ***\n{owners}\n\n***"))
    );
}

#[test]
fn a_secret_of_several_lines_is_masked_whatever_its_line_ends() {
    let world = World::new();
    let verify = r#"echo "$SHOP_SECRET" | sed 's/$/\r/'; false"#;
    let board = board(
        &world,
        1,
        json!({"command": FINISH_TASK, "verify": verify, "sandbox": {"env": "SHOP_SECRET"}}),
    );
    world.foundation(&[]).env("SHOP_SECRET", "made-up-first-line\nmade-up-second-line").run().ok();
    assert!(body(&board, 1).contains("***") && !body(&board, 1).contains("made-up"));
}

#[test]
fn a_remote_that_hangs_keeps_no_write_waiting_for_it() {
    let world = World::new();
    let command = format!(
        r#"{COUNT}{WAIT_FOR_GO}karr edit 1 -a note; karr create New --status backlog; touch "$OUT/written""#
    );
    let board = board(&world, 1, json!({"command": command}));
    world.remote_for(&board);
    let gate = r#"while [ -e "$OUT/go" ] && [ ! -e "$OUT/written" ]; do sleep 0.05; done; git upload-pack"#;
    board.git(&["config", "remote.origin.uploadpack", gate]);
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 1);
    world.go();
    until(|| world.out.join("written").exists());
    tick.wait().ok();
    assert_eq!(Repo::at(&world.root, "shop.git").cards().len(), 2);
}
