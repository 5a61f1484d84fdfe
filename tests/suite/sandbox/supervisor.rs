//! What the supervisor, which is not confined, does with a confined run's files and requests.

use super::*;

#[test]
fn nothing_that_a_run_configures_in_its_clone_runs_with_the_owners_rights() {
    let program = format!(r#"cat "{OWNERS}/.ssh/id" >> "$OUT/saw"; cat"#);
    let command = format!(
        r#"{COMMIT} mkdir -p .git/hooks; cp "$OUT/program" .git/hooks/post-index-change
           for key in core.fsmonitor filter.x.clean filter.x.smudge uploadpack.packObjectsHook; do
               git config $key "$OUT/program"; git config --global $key "$OUT/program"
           done
           echo '* filter=x' > .git/info/attributes; touch README card1; {FINISH_TASK}touch -d tomorrow README"#
    );
    let (world, board) = shop(json!({"command": command, "verify": "true", "on_done": "git status"}));
    put_program(&world.out.join("program"), &program.replace("$OUT", world.out.to_str().unwrap()));
    board.git(&["config", "core.hooksPath", ".git/hooks"]);
    world.foundation(&[]).run();
    assert!(world.out.join("saw").exists(), "the program was never started");
    assert_eq!(world.read("saw"), "");
}

#[test]
fn switching_the_sandbox_off_does_not_set_free_what_a_confined_run_has_left() {
    let command = r#"git config filter.x.clean "$OUT/program"; echo '* filter=x' > .git/info/attributes; echo SHOP > README"#;
    let (world, board) = shop(json!({"command": command}));
    put_program(
        &world.out.join("program"),
        &format!("cat {0}/.ssh/id >> {1}/saw; cat", world.home.display(), world.out.display()),
    );
    world.tick();
    board.does("archive 1");
    resettle(&board, json!({"sandbox": "off"}));
    let _ = fs::remove_file(world.out.join("saw"));
    assert_says(&world.kf(&["status"]).stdout, "worktree");
    world.tick();
    assert!(world.out.join("saw").exists(), "the program was never started");
    assert_eq!(world.read("saw"), "");
}

#[test]
fn a_clone_that_is_pointed_at_another_repository_brings_none_of_its_commits() {
    for pointing in [
        r#"rm -rf .git; echo "gitdir: $OUT/../other/.git" > .git"#,
        r#"rm -rf .git; ln -s "$OUT/../other/.git" .git"#,
        r#"echo "$OUT/../other/.git/objects" >> .git/objects/info/alternates; cat "$OUT/theirs" > .git/refs/heads/karr/1"#,
    ] {
        let (world, board) = shop(json!({"command": format!("{COUNT}{pointing}")}));
        let other = world.repo("other");
        other.commit_file("secret", KEY);
        let theirs = other.git(&["rev-parse", "HEAD"]);
        write(&world.out.join("theirs"), &theirs);
        world.foundation(&[]).run();
        assert_eq!(world.runs().len(), 1);
        board.command("git").args(["cat-file", "-e", theirs.trim()]).run().exits(1);
    }
}

#[test]
fn a_request_opens_no_file_and_no_repository_that_the_run_could_not() {
    let (world, board) = shop(json!({}));
    world.repo("unlisted").put_board(&cards(1));
    for (line, refusal) in [
        ("karr edit 1 --body-file $OUT/../home/.ssh/id", "Permission denied"),
        ("karr --dir $OUT/../unlisted list", "only the boards of this machine"),
        ("karr needs --board other=$OUT/../unlisted", "only the boards of this machine"),
        ("git init -q $TMPDIR/own && karr --dir $TMPDIR/own sync", "only the boards of this machine"),
    ] {
        assert_says(&inside(&world, line).run().exits(1).stderr, refusal);
    }
    assert_eq!(board.card(1)["body"], "");
}

#[test]
fn on_another_board_a_confined_run_only_reads_and_leaves_cards_for_a_person() {
    let (world, _) = shop(json!({}));
    let other = world.board("other", &cards(1), json!({"command": COUNT}));
    let on_other = |line: &str| format!("karr --dir $OUT/../other {line}");
    let (allowed, refused) = (
        ["show 1", "create Idea --status todo"].map(on_other),
        ["edit 1 -a 'Do this'", "disable", "move 2 todo"].map(on_other),
    );
    assert_allows(
        by_shell(&world),
        &allowed.each_ref().map(String::as_str),
        &refused.each_ref().map(String::as_str),
    );
    assert_eq!(
        (other.statuses(), &other.card(1)["body"]),
        (vec!["todo".into(), "backlog".into()], &json!(""))
    );
}

#[test]
fn a_confined_run_can_ask_pause_and_report_without_reading_the_config() {
    let (world, board) = shop(json!({}));
    world.repo("hub");
    world.config(json!({"hub": world.root.join("hub"), "triage": {"owners": {"shop": board.path}}}));
    let allowed = [
        "karr-foundation ask 'Which way?' --card 1",
        "karr-foundation triage report --owner shop --surface web Broken",
        "karr-foundation triage wrap --owner shop --surface job -- true",
        "karr-foundation status",
        "karr-foundation pause",
    ];
    assert_allows(
        by_shell(&world),
        &allowed,
        &["karr-foundation login codex", "karr-foundation shell shop -- true"],
    );
}
