//! What `review`, the digest and the notification show of a finished card.

use super::*;

/// Card 1 is good, 2 is empty, and 3 guts the check and a test.
fn three_kinds(world: &World) -> Repo {
    let work = "case $KARR_TASK in 1) printf 'a\\nb\\n' > csv.py;; 3) echo 'exit 0' > check.sh; : > tests/cart.py;; esac";
    let board = shop(world, &cards(3), json!({"command": agent(work), "verify": "sh check.sh"}));
    board.commit_file("check.sh", "test -e README\n");
    board.commit_file("tests/cart.py", "assert total() == 3\n");
    world.config(json!({"notify": [{"command": r#"cat >> "$OUT/told""#, "on": "delivered"}]}));
    ticks(world, 3);
    board
}

#[test]
fn the_list_has_the_worst_news_first_and_ends_with_the_command_that_lands_the_rest() {
    let world = World::new();
    three_kinds(&world);
    let expected = "\
3 cards in review, 2 to look at

protected  shop#3  Card 3
           protected      it changes check.sh
           tests-changed  it removes or skips tests in tests/cart.py
           files          2 files, +1 -2: check.sh, tests/cart.py
           check          verify passed
           note           Did card 3

empty      shop#2  Card 2
           empty          it changes nothing
           check          verify passed
           note           Did card 2

ready      shop#1  Card 1
           files          1 file, +2 -0: csv.py
           check          verify passed
           note           Did card 1

To read one:            karr-foundation review shop#3
To land the good ones:  karr-foundation accept shop#1
";
    assert_eq!(world.kf(&["review"]).stdout, expected);
    assert_says(&world.foundation(&["review"]).env("CLICOLOR_FORCE", "1").run().stdout, "\x1b[31m");
}

#[test]
fn json_the_digest_its_page_and_the_notification_have_the_same_evidence() {
    let world = World::new();
    let board = three_kinds(&world);
    let good = json!({
        "board": "shop", "card": 1, "title": "Card 1", "branch": "karr/1", "commit": tip(&board, "karr/1"),
        "files": [{"path": "csv.py", "added": 2, "removed": 0}], "verified": true, "flags": [], "note": "Did card 1",
        "cost_usd": null,
    });
    assert_eq!(evidence(&world, 1), good);
    assert_eq!(evidence(&world, 3)["flags"], json!(["protected", "tests-changed"]));
    let shown = || [world.kf(&["digest"]).stdout, world.kf(&["digest", "--html", "-"]).stdout];
    for text in shown().iter().chain([&world.read("told")]) {
        for part in [
            "it changes check.sh",
            "it changes nothing",
            "csv.py",
            "Did card 1",
            "verify passed",
            "review shop#3",
        ] {
            assert_says(text, part);
        }
    }
    world.kf(&["accept", "shop#1"]);
    for text in shown() {
        assert_eq!((text.matches("csv.py").count(), text.contains("accept shop#1")), (1, false), "{text}");
    }
}

#[test]
fn one_card_is_shown_with_its_own_diff_and_nothing_in_it_drives_the_terminal() {
    let world = World::new();
    let work = r#"printf 'x\033[2Jy\n' > "$(printf 'a\033]0;b')""#;
    let board = shop(&world, &[json!({"title": "Wipe \u{1b}[2J it"})], json!({"command": agent(work)}));
    world.tick();
    board.commit_file("later", "the owner's\n");
    let shown = kf(&board, &["review", "1"]).ok().stdout;
    assert_says(&shown, "+x\\u{1b}[2Jy\n");
    assert_says(&shown, "To land it:       karr-foundation accept shop#1");
    assert!(!shown.contains('\x1b') && !shown.contains("later"), "{shown}");
    assert_eq!(evidence(&world, 1)["verified"], false);
}

#[test]
#[ignore = "needs script"]
fn on_a_terminal_a_card_goes_through_gits_pager_and_accept_shows_its_check() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"verify": "echo 12 tests pass"}));
    world.tick();
    board.git(&["config", "core.pager", r#"cat > "$OUT/paged""#]);
    board.commit_file("later", "");
    let on_a_terminal = |words: &str| {
        board
            .command("script")
            .args(["-qec", &format!("'{BINARY}' {words}"), "/dev/null"])
            .env("TERM", "xterm")
            .run()
            .ok()
            .stdout
    };
    assert_eq!(on_a_terminal("review 1"), "");
    assert_says(&world.read("paged"), "+++ b/card1");
    let shown = on_a_terminal("accept 1");
    ["checking its merge with main", "12 tests pass", "landed"]
        .iter()
        .for_each(|part| assert_says(&shown, part));
}

#[test]
fn protect_adds_pathspecs_of_the_config_and_of_the_board_to_the_built_in_ones() {
    let world = World::new();
    let paths = ["db/1.sql", "db/notes.md", "Deploy.SH", "src/a.rs", "web/.claude/settings.json"];
    let work = format!(
        r#"set -- {}; eval "file=\${{$KARR_TASK}}"; mkdir -p "$(dirname $file)"; echo x > $file"#,
        paths.join(" ")
    );
    shop(&world, &cards(5), json!({"command": agent(&work), "protect": ["/db, :!*.md", ":!web"]}));
    world.config(json!({"protect": ":(icase,glob)deploy.*"}));
    ticks(&world, 5);
    let is_flagged = |card| evidence(&world, card)["flags"] == json!(["protected"]);
    assert_eq!([1, 2, 3, 4, 5].map(is_flagged), [true, false, true, false, true]);
}

#[test]
fn new_scripts_in_the_package_that_verify_runs_are_protected_and_a_new_dependency_is_not() {
    let world = World::new();
    let work = r#"case $KARR_TASK in 1) sed -i s/jest/true/ package.json;; 2) sed -i 's/"a"/"b"/' package.json;; esac"#;
    let board = shop(&world, &cards(2), json!({"command": agent(work), "verify": "true || npm test"}));
    board.commit_file("package.json", r#"{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}"#);
    ticks(&world, 2);
    assert_eq!([1, 2].map(|card| evidence(&world, card)["flags"].clone()), [json!(["protected"]), json!([])]);
}

#[test]
fn a_card_that_only_merged_a_later_base_is_empty_and_no_tick_closes_it() {
    let world = World::new();
    let command = format!(
        r#"{COUNT}{CLAIM}[ -e draft ] || {{ touch draft; exit; }}; rm draft; git merge -q main; {HAND_OFF}"#
    );
    let board = shop(&world, &cards(1), json!({"command": command}));
    world.tick();
    board.commit_file("later", "x\n");
    ticks(&world, 2);
    assert_eq!((statuses(&board), evidence(&world, 1)["flags"].clone()), ("review".into(), json!(["empty"])));
    kf(&board, &["accept", "1"]).ok();
    assert_eq!(statuses(&board), "done");
}

#[test]
fn the_cost_is_that_of_all_the_cards_runs() {
    let world = World::new();
    let report = crate::tick::report(json!({"total_cost_usd": 0.25}));
    let board = shop(&world, &cards(1), json!({"command": agent("echo $$ >> work") + &report}));
    world.tick();
    kf(&board, &["revise", "1", "-m", "Again"]).ok();
    world.tick();
    assert_eq!(evidence(&world, 1)["cost_usd"], 0.5);
}

#[test]
fn a_skip_for_want_of_work_says_what_the_open_cards_wait_for() {
    let world = World::new();
    let held = json!({"status": "in-progress", "claimed_by": "ann", "claimed_at": stamp(0)});
    let open =
        [json!({}), json!({"depends_on": [1]}), json!({"blocked": true}), json!({"status": "backlog"}), held];
    shop(&world, &open, json!({}));
    world.tick();
    let expected = "(blocked: #3; claimed by ann: #5; in backlog: #4; in review: #1; waiting for #1: #2)";
    assert_says(&world.kf(&["--dry-run"]).stdout, expected);
}

#[test]
fn a_renamed_file_shows_only_what_has_changed_in_it() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"command": agent("git mv old new; echo edit >> new")}));
    board.commit_file("old", &"a line\n".repeat(30));
    world.tick();
    let shown = kf(&board, &["review", "1"]).ok().stdout;
    assert!(shown.contains("rename from old") && !shown.contains("-a line"), "{shown}");
}

#[test]
fn a_card_from_the_checkout_shows_its_check_and_one_that_no_run_handed_off_its_last_note() {
    let world = World::new();
    let advice = json!({"status": "review", "body": "The disk is full.\n\n```\nBuy a disk\n```"});
    world.board(
        "shop",
        &[json!({}), advice],
        json!({"mode": "ticket", "command": HAND_OFF, "verify": "true"}),
    );
    world.tick();
    assert_eq!(
        (&evidence(&world, 1)["verified"], &evidence(&world, 2)["note"]),
        (&json!(true), &json!("Buy a disk"))
    );
}
