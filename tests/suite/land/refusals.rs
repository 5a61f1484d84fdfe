//! What cannot be done gets a message with the next step, and changes nothing.

use super::*;

#[track_caller]
fn refused(repos: &[&Repo], args: &[&str], parts: &[&str]) {
    let before = state(repos);
    let said = kf(repos[0], args).exits(1).stderr;
    parts.iter().for_each(|part| assert_says(&said, part));
    assert_eq!(state(repos), before);
}

fn delivered(world: &World) -> (Repo, Repo) {
    let board = shop(world, &[json!({}), json!({"status": "backlog"})], json!({"verify": "true"}));
    let origin = publish(world, &board);
    world.tick();
    (board, origin)
}

#[test]
fn a_name_that_leads_to_no_card_in_review_is_refused_by_every_command() {
    let world = World::new();
    let (board, origin) = delivered(&world);
    let twins = ["a/wiki", "b/wiki"].map(|name| world.board(name, &cards(1), Value::Null));
    for command in [&["accept"][..], &["revise", "-m", "x"], &["reject"], &["review"], &["stop"]] {
        let refused =
            |card, parts| refused(&[&board, &origin, &twins[0]], &[command, &[card]].concat(), parts);
        refused("9", &["no card 9", "`karr list`"]);
        refused("shpo#1", &["did you mean 'shop'"]);
        refused("wiki#1", &["a/wiki", "b/wiki", "give the path"]);
        if command != ["stop"] {
            refused("2", &["in backlog", "in review"]);
        }
        assert_says(&world.foundation(&[command, &["1"]].concat()).run().exits(1).stderr, "BOARD#1");
    }
    kf(&board, &["accept", "one"]).exits(2);
    kf(&board, &["revise", "1", "-m", " "]).exits(2);
    assert_says(&kf(&board, &["revise", "1", "-m", &"x".repeat(16_001)]).exits(2).stderr, "over 16000 bytes");
}

#[test]
fn a_dry_run_says_what_would_happen_and_moves_no_ref() {
    let world = World::new();
    let (board, origin) = delivered(&world);
    let all_refs = || [&board, &origin].map(|repo| repo.git(&["for-each-ref"]));
    let before = all_refs();
    for command in
        [&["accept", "1"][..], &["revise", "1", "-m", "x", "--fresh"], &["reject", "1"], &["stop", "1"]]
    {
        assert_says(&kf(&board, &[command, &["--dry-run"]].concat()).ok().stdout, "Would ");
    }
    assert_eq!(all_refs(), before);
}

#[test]
fn a_commit_that_this_clone_lacks_names_the_machine_that_has_it() {
    let world = World::new();
    let board = shop(&world, &[], json!({}));
    board.put_card(
        1,
        json!({"status": "review", "branch": "karr/1", "commit": "a".repeat(40), "work_on": "north"}),
    );
    board.put_card(2, json!({"status": "review", "branch": "karr/2", "commit": "main"}));
    board.put_card(3, json!({"status": "review"}));
    refused(
        &[&board],
        &["accept", "1"],
        &["aaaaaaaaaa is not in this clone", "on north", "revise shop#1 --fresh"],
    );
    refused(&[&board], &["accept", "2"], &["is not in this clone"]);
    refused(&[&board], &["accept", "3"], &["no commit and no branch"]);
}

#[test]
fn a_protected_base_keeps_the_card_in_review_and_no_tick_tries_again() {
    let world = World::new();
    let (board, origin) = delivered(&world);
    hook(&origin.path, "update", r#"[ "$1" != refs/heads/main ] || { echo main is protected >&2; exit 1; }"#);
    refused(&[&board, &origin], &["accept", "1"], &["main is protected", "pull request"]);
    hook(&origin.path, "update", "true");
    world.tick();
    assert_eq!(statuses(&origin), "review backlog");
    kf(&board, &["accept", "1"]).ok();
}

#[test]
fn an_unreachable_remote_changes_nothing_now_or_later() {
    for cards_are_shared in [true, false] {
        let world = World::new();
        let (board, origin) = delivered(&world);
        if !cards_are_shared {
            board.karr(&["remote", "--none"]);
        }
        board.git(&["remote", "set-url", "origin", world.root.join("away").to_str().unwrap()]);
        refused(&[&board, &origin], &["accept", "1"], &["cannot fetch from origin"]);
        if cards_are_shared {
            refused(&[&board, &origin], &["reject", "1"], &["nothing was changed", "karr sync"]);
        }
        assert_says(&kf(&board, &["review"]).ok().stdout, "card1");
        board.git(&["remote", "set-url", "origin", origin.dir()]);
        world.tick();
        assert_eq!((files(&origin, "main"), statuses(&board)), ("README".into(), "review backlog".into()));
    }
}

#[test]
fn a_checked_out_base_does_not_move_over_the_owners_files_or_during_a_rebase() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({}));
    world.tick();
    for exclusions in ["", "card1\n"] {
        write(&board.path.join(".git/info/exclude"), exclusions);
        write(&board.path.join("card1"), "mine");
        refused(&[&board], &["accept", "1"], &["main is checked out in", "card1"]);
        assert_eq!(std::fs::read_to_string(board.path.join("card1")).unwrap(), "mine");
    }
    std::fs::remove_file(board.path.join("card1")).unwrap();
    board.command("git").args(["rebase", "-q", "--root", "--exec", "false"]).run().exits(1);
    refused(&[&board], &["accept", "1"], &["is being rebased"]);
}

#[test]
fn what_the_owner_took_off_the_base_does_not_come_back_with_a_card() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({}));
    board.commit_file("passwords", "oops");
    world.tick();
    board.git(&["reset", "-q", "--hard", "HEAD~"]);
    refused(&[&board], &["accept", "1"], &["taken off the base", "revise shop#1"]);
    kf(&board, &["revise", "1", "-m", "Once more"]).ok();
    world.tick();
    refused(&[&board], &["accept", "1"], &["taken off the base"]);
    let obedient = agent(r#"eval "$(grep -o 'git rebase --onto [^`]*' "$OUT/prompt")""#);
    board.settings(json!({"mode": "ticket", "workspace": "worktree", "command": obedient}));
    kf(&board, &["revise", "1", "-m", "Once more"]).ok();
    world.tick();
    kf(&board, &["accept", "1"]).ok();
    assert_eq!(files(&board, "main"), "README card1");
}

#[test]
fn a_secret_that_only_the_timer_knows_is_not_pushed_by_a_persons_accept() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"command": agent("echo made-up-value-0123456789 > .env")}));
    let origin = publish(&world, &board);
    board.karr(&["remote", "--none"]);
    world.foundation(&[]).env("SHOP_API_KEY", "made-up-value-0123456789").run().ok();
    refused(&[&board, &origin], &["accept", "1"], &["the value of SHOP_API_KEY"]);
    board.git(&["switch", "-q", "karr/1"]);
    board.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    board.git(&["switch", "-q", "main"]);
    refused(&[&board, &origin], &["accept", "1", "--tip"], &["with SHOP_API_KEY set"]);
    let mut knowing = board.command(BINARY);
    knowing.env("SHOP_API_KEY", "made-up-value-0123456789").args(["accept", "1", "--tip"]);
    assert_says(&knowing.run().exits(1).stderr, "the value of SHOP_API_KEY");
    assert_eq!(files(&origin, "main"), "README");
}

#[test]
fn a_run_can_settle_no_card_and_give_no_verdict() {
    let world = World::new();
    let tries = r#"for words in 'accept 1' 'reject 1' 'revise 1 -m x' 'stop 1' 'verdict pass' review; do
        karr-foundation $words > /dev/null 2>&1; printf $? >> "$OUT/codes"; done"#;
    let board = shop(
        &world,
        &cards(2),
        json!({"command": agent(&format!("touch card$KARR_TASK; [ $KARR_TASK = 1 ] || {{ {tries}; }}"))}),
    );
    ticks(&world, 2);
    assert_eq!((world.read("codes"), statuses(&board)), ("111110".into(), "review review".into()));
    assert_says(&kf(&board, &["verdict", "pass"]).exits(1).stderr, "use `accept` or `revise`");
}

#[test]
fn a_dry_run_foresees_a_conflict() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({}));
    world.tick();
    board.commit_file("card1", "the owner's");
    refused(&[&board], &["accept", "1", "--dry-run"], &["would not land: it conflicts with main in card1"]);
}

#[test]
fn a_base_that_was_only_reworded_leaves_each_card_its_own_change() {
    let world = World::new();
    let board = shop(&world, &cards(2), json!({"command": agent("[ $KARR_TASK = 1 ] || touch card2")}));
    board.commit_file("owners", "x");
    ticks(&world, 2);
    board.git(&["commit", "-q", "--amend", "-m", "Reworded"]);
    world.tick();
    assert_eq!(evidence(&world, 1)["flags"], json!(["empty"]));
    assert_eq!(evidence(&world, 2)["files"].as_array().unwrap().len(), 1);
    kf(&board, &["accept", "2"]).ok();
}

#[test]
fn a_base_that_somebody_has_broken_sends_no_good_card_back() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({"verify": "! ls | grep -q broken"}));
    world.tick();
    board.commit_file("broken", "by the owner\n");
    assert_says(&kf(&board, &["accept", "1"]).exits(1).stderr, "`verify` fails on the base too");
    assert_eq!(statuses(&board), "review");
    board.git(&["revert", "--no-edit", "HEAD"]);
    kf(&board, &["accept", "1"]).ok();
    assert_eq!((statuses(&board), world.runs().len()), ("done".to_owned(), 1));
}

#[test]
fn work_that_the_base_has_already_is_not_called_rejected() {
    let world = World::new();
    let board = shop(&world, &cards(1), json!({}));
    world.tick();
    board.git(&["merge", "-q", "karr/1"]);
    assert_says(&kf(&board, &["reject", "1"]).exits(1).stderr, "has its work already");
    assert_eq!(statuses(&board), "review");
}

#[test]
fn a_veto_ends_a_landings_check_of_the_base() {
    let world = World::new();
    let verify = format!("ls | grep -q broken || exit 0; ls | grep -q card && exit 1; {PAUSE}");
    let board = shop(&world, &cards(1), json!({"verify": verify}));
    world.tick();
    board.commit_file("broken", "by the owner\n");
    let accept = board.command(BINARY).args(["accept", "1"]).start();
    until_busy(&world);
    kf(&board, &["reject", "1"]).ok();
    assert_says(&accept.wait().exits(1).stderr, "somebody archived the card");
}
