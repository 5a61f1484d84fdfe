//! Cards that are settled in another clone, or merged by other means.

use super::*;

#[test]
fn a_clone_with_no_config_reviews_and_lands_and_the_first_machine_tidies_up() {
    let world = World::new();
    let board = shop(&world, &cards(2), json!({"verify": "true"}));
    let origin = publish(&world, &board);
    let laptop = clone(&world, &origin, "laptop");
    ticks(&world, 2);
    let there = |args: &[&str]| {
        laptop.command(BINARY).env("XDG_CONFIG_HOME", world.root.join("none")).args(args).run()
    };
    let listed = there(&["review", "--json"]).ok();
    assert_eq!(
        (&listed.json()[0]["files"][0]["path"], &listed.json()[0]["verified"]),
        (&json!("card1"), &json!(true))
    );
    assert_eq!(listed.stderr, "");
    there(&["accept", "laptop#1"]).ok();
    assert_says(&there(&["accept", "2"]).exits(1).stderr, "--no-verify");
    assert_eq!(files(&origin, "main"), "README card1");
    there(&["accept", "2", "--no-verify"]).ok();
    world.tick();
    assert_eq!((statuses(&board), board.refs("refs/heads/karr")), ("done done".into(), vec![]));
}

#[test]
fn a_card_that_says_it_was_verified_is_checked_all_the_same_where_there_is_a_verify() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"verify": "true"}));
    let origin = publish(&world, &board);
    world.tick();
    let laptop = clone(&world, &origin, "laptop");
    laptop.settings(json!({"verify": "false"}));
    assert_says(&kf(&laptop, &["accept", "1"]).exits(1).stderr, "its merge with origin/main fails");
    assert_eq!(files(&origin, "main"), "README");
}

#[test]
fn a_tick_closes_a_card_that_was_merged_rebased_or_squashed() {
    for how in [
        "git merge -q --no-edit FETCH_HEAD",
        "git cherry-pick FETCH_HEAD",
        "git merge --squash FETCH_HEAD && git commit -m Squashed",
    ] {
        let world = World::new();
        let board = shop(&world, &in_a_row(2), json!({}));
        let origin = publish(&world, &board);
        world.tick();
        let two = clone(&world, &origin, "two");
        two.commit_file("later", "");
        two.command("sh")
            .args(["-c", &format!("git fetch -q origin refs/karr-work/1 && {how} && git push -q")])
            .run()
            .ok();
        assert_eq!(world.tick().stderr, "");
        assert_eq!(
            (statuses(&origin), world.read("saw")),
            ("done review".into(), "README\ncard1\nlater\n".into()),
            "{how}"
        );
        assert_eq!(origin.refs("refs/karr-work"), ["refs/karr-work/2"]);
    }
}

#[test]
fn a_machine_that_never_saw_a_squashed_commit_works_the_card_that_depends_on_it() {
    let world = World::new();
    let board = shop(&world, &[json!({}), json!({"depends_on": [1], "status": "backlog"})], json!({}));
    let origin = publish(&world, &board);
    world.tick();
    board
        .command("sh")
        .args(["-c", "git merge --squash karr/1 && git commit -m Squashed && git push -q"])
        .run()
        .ok();
    world.tick();
    origin.git(&["gc", "-q", "--prune=now"]);
    let two = clone(&world, &origin, "two");
    two.karr(&["move", "2", "todo"]);
    std::fs::copy(board.path.join(".karr"), two.path.join(".karr")).unwrap();
    world.kf(&["--config", &world.machine("m2", json!({"dirs": [two.path]}))]);
    assert_eq!(statuses(&origin), "done review");
}

#[test]
fn what_a_person_added_to_a_merged_cards_branch_stays() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({}));
    world.tick();
    board.git(&["merge", "-q", "karr/1"]);
    board.git(&["switch", "-q", "karr/1"]);
    board.commit_file("more", "");
    board.git(&["switch", "-q", "main"]);
    assert_says(&world.kf(&["--dry-run"]).stdout, "shop: would close card #1");
    world.tick();
    assert_eq!((statuses(&board), files(&board, "karr/1")), ("done".into(), "README card1 more".into()));
}

#[test]
fn a_board_with_nothing_in_review_starts_no_git_in_an_idle_tick() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"land": "auto", "verify": "true", "stack": 3}));
    publish(&world, &board);
    board.karr(&["remote", "--none"]);
    let traced_tick = |file: &str| {
        world.foundation(&[]).env("GIT_TRACE", world.out.join(file)).run().ok();
        world.read(file)
    };
    assert_says(&traced_tick("busy"), "git push");
    assert_eq!(statuses(&board), "done");
    assert_eq!(traced_tick("idle"), "");
}

#[test]
fn a_clone_that_was_never_synced_lists_and_lands_work_that_no_run_has_handed_off() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"command": format!("{COMMIT}karr edit 1 --block Unsure")}));
    let origin = publish(&world, &board);
    world.tick();
    board.karr(&["edit", "1", "--unblock", "--status", "review", "--claim", "me"]);
    for (name, command) in [("reader", &["review"][..]), ("lander", &["accept", "1"])] {
        world.command("git").args(["clone", "-q", origin.dir(), name]).run().ok();
        let mut there = Repo::at(&world.root, name).command(BINARY);
        assert_says(
            &there.env("XDG_CONFIG_HOME", world.root.join("none")).args(command).run().ok().stdout,
            "#1 ",
        );
    }
    assert_eq!((files(&origin, "main"), statuses(&origin)), ("README card1".into(), "done".into()));
}

#[test]
fn of_two_cards_that_have_only_a_branch_the_merged_one_is_closed_and_the_empty_one_is_not() {
    let world = World::new();
    let board = shop(&world, &vec![json!({"status": "review"}); 2], json!({}));
    board.git(&["branch", "karr/2"]);
    board.git(&["switch", "-qc", "karr/1"]);
    board.commit_file("by-hand", "");
    board.git(&["switch", "-q", "main"]);
    board.git(&["merge", "-q", "karr/1"]);
    world.tick();
    assert_eq!(statuses(&board), "done review");
}

/// Card 1 waits in review, and a second clone is at hand for the owner.
fn one_card_and_a_laptop(world: &World) -> [Repo; 3] {
    let board = shop(world, &cards(1), json!({}));
    let origin = publish(world, &board);
    world.tick();
    let laptop = clone(world, &origin, "laptop");
    [board, origin, laptop]
}

/// `delay` has the board's `accept` come to [`PAUSE`] somewhere, and the owner stops the card just then.
fn a_veto_keeps_the_card_off_the_base(delay: impl FnOnce(&Repo)) {
    let world = World::new();
    let [board, origin, laptop] = one_card_and_a_laptop(&world);
    delay(&board);
    let accept = board.command(BINARY).args(["accept", "1"]).start();
    until_busy(&world);
    kf(&laptop, &["stop", "1"]).ok();
    world.go();
    assert_says(&accept.wait().exits(1).stderr, "somebody blocked the card");
    assert_eq!(files(&origin, "main"), "README");
}

#[test]
fn a_veto_during_a_slow_push_hook_keeps_the_card_off_the_base() {
    a_veto_keeps_the_card_off_the_base(|board| hook(&board.path.join(".git"), "pre-push", PAUSE));
}

#[test]
fn a_veto_after_the_last_look_keeps_the_card_off_the_base() {
    // The push of the base is the first that `accept` makes, and this holds it just before it connects.
    a_veto_keeps_the_card_off_the_base(|board| {
        board.git(&["config", "remote.origin.receivepack", &format!("{PAUSE} git receive-pack")]);
    });
}

#[test]
fn a_remote_without_atomic_pushes_takes_a_landing() {
    let world = World::new();
    let [board, origin, _] = one_card_and_a_laptop(&world);
    origin.git(&["config", "receive.advertiseAtomic", "false"]);
    kf(&board, &["accept", "1"]).ok();
    assert_eq!(files(&origin, "main"), "README card1");
}

#[test]
fn a_pause_during_a_slow_push_hook_keeps_a_card_from_landing_by_itself() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"verify": "true", "land": "auto"}));
    let origin = publish(&world, &board);
    hook(&board.path.join(".git"), "pre-push", &format!("grep -q refs/heads/main || exit 0; {PAUSE}"));
    let tick = world.foundation(&[]).start();
    until_busy(&world);
    world.kf(&["pause"]);
    world.go();
    tick.wait().ok();
    assert_eq!([statuses(&origin), files(&origin, "main")], ["review", "README"]);
}

#[test]
fn a_push_hook_that_refuses_is_named() {
    let world = World::new();
    let [board, origin, _] = one_card_and_a_laptop(&world);
    hook(&board.path.join(".git"), "pre-push", "exit 1");
    assert_says(&kf(&board, &["accept", "1"]).exits(1).stderr, "your `pre-push` hook");
    assert_eq!([statuses(&origin), files(&origin, "main")], ["review", "README"]);
}

#[test]
fn a_card_does_not_land_while_the_remote_has_not_heard_of_its_delivery() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"verify": r#"touch "$OUT/refusing""#, "land": "auto"}));
    let origin = publish(&world, &board);
    hook(&origin.path, "pre-receive", r#"[ ! -e "$OUT/refusing" ] || ! grep -q refs/karr/tasks"#);
    assert_says(&world.tick().stderr, "lacks the card's last change");
    assert_eq!([statuses(&board), files(&origin, "main")], ["review", "README"]);
    std::fs::remove_file(world.out.join("refusing")).unwrap();
    ticks(&world, 2);
    assert_eq!([statuses(&origin), files(&origin, "main")], ["done", "README card1"]);
}
