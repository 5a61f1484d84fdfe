//! What is checked and shipped is one commit, whatever else a run leaves lying about.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_handoff_is_refused_with_what_to_do_until_the_work_is_one_commit() {
    let conflict = "git switch -qc side; echo a > README; git commit -qam A; git switch -q -; echo b > README; git commit -qam B";
    for (mess, advice, mend) in [
        ("git checkout -q --orphan new; git commit -qm New".to_owned(), "no history", "git switch -q karr/1"),
        ("touch draft".to_owned(), "untracked files: draft", "rm draft"),
        ("echo more >> README".to_owned(), "README. Commit", "git commit -qam More"),
        (format!("{conflict}; git merge side"), "git merge --abort", "git merge --abort"),
        (format!("{conflict}; git rebase side"), "git rebase --continue", "git rebase --abort"),
    ] {
        let world = World::new();
        let command = format!(r#"{mess}; ! karr handoff 1 2> "$OUT/said" && {mend} && karr handoff 1"#);
        let board = board(&world, 1, json!({"command": command, "setup": "touch left-by-setup"}));
        world.tick();
        assert_says(&world.read("said"), advice);
        assert_eq!((board.statuses(), worktrees(&world)), (vec!["review".into()], 0), "{mess}");
    }
}

#[test]
fn what_a_run_does_after_its_handoff_is_part_of_the_delivery_or_sends_it_back() {
    let world = World::new();
    let command = format!("{TELL_PLACE}{FINISH_TASK} touch late; [ ! -e \"$OUT/go\" ] || {{ {COMMIT}}}");
    let board =
        board(&world, 1, json!({"command": format!("rm -f late; {command}"), "verify": "test -e late"}));
    world.tick();
    assert_says(&body(&board, 1), "untracked files: late");
    assert!(board.statuses() == ["todo"] && place(&world).join("late").exists());
    world.go();
    world.tick();
    assert_eq!(files(&board, board.card(1)["commit"].as_str().unwrap()), ["README", "card1", "late"]);
}

#[test]
fn verify_sees_neither_ignored_files_nor_the_agents_home_but_keeps_its_caches() {
    let world = World::new();
    let command = format!(r#"touch built "$HOME/agents"; {COMMIT}{FINISH_TASK}"#);
    let verify = r#"ls > "$OUT/tree"; ls "$HOME" > "$OUT/home"; touch "$HOME/cache"
        [ "$KARR_COMMIT $KARR_BASE" = "$(git rev-parse HEAD) $(git rev-parse main)" ]"#;
    let board = board(&world, 2, json!({"command": command, "setup": "touch installed", "verify": verify}));
    board.commit_file(".gitignore", "built\ninstalled\n");
    world.tick();
    world.tick();
    assert_eq!([world.read("tree"), world.read("home")], ["README\ncard2\ninstalled\n", "cache\n"]);
    assert_eq!(board.statuses(), ["review"; 2]);
}

#[test]
fn a_submitted_card_keeps_its_status_and_claim_everywhere_until_it_has_passed() {
    let world = World::new();
    let command = format!(
        r#"karr move 1 in-progress --claim "$KARR_CLAIM"; {COMMIT}{FINISH_TASK} karr list --json > "$OUT/listed""#
    );
    let board = board(&world, 1, json!({"command": command, "verify": format!("{COUNT}{WAIT_FOR_GO}")}));
    let remote = world.remote_for(&board);
    let tick = world.foundation(&[]).start();
    until(|| world.runs().len() == 1);
    assert!(remote.statuses() == ["in-progress"] && remote.card(1)["claimed_by"].is_string());
    assert_eq!(world.read("listed").trim(), "[]");
    world.go();
    tick.wait().ok();
    assert!(remote.statuses() == ["review"] && remote.card(1)["claimed_by"].is_null());
    board.does("move 1 done");
}

#[test]
fn the_column_for_delivered_cards_comes_from_the_board() {
    for (statuses, skipped, column) in [
        (json!(["todo", "qa", "shipped"]), json!(["qa"]), "qa"),
        (json!(["todo", "doing", "qa", "shipped"]), json!([]), "qa"),
        (json!(["todo", "shipped"]), json!([]), "shipped"),
    ] {
        let world = World::new();
        let command = format!("{COMMIT} karr move 1 qa || karr move 1 shipped");
        let board = board(&world, 1, json!({"command": command, "skip_statuses": skipped, "verify": COUNT}));
        board.put_config(json!({"statuses": statuses, "defaults": {"status": "todo"}}));
        world.tick();
        assert_eq!((board.statuses(), world.runs().len()), (vec![column.to_owned()], 1));
    }
}

#[test]
fn a_handoff_that_blocks_or_is_taken_back_submits_nothing() {
    for lines in
        ["karr handoff 1 --block stuck", "karr handoff 1; karr move 1 in-progress --claim \"$KARR_CLAIM\""]
    {
        let world = World::new();
        let board = board(
            &world,
            1,
            json!({"command": format!("{COMMIT}{lines}"), "verify": COUNT, "on_done": COUNT}),
        );
        world.tick();
        assert!(world.runs().is_empty() && board.statuses() != ["review"], "{lines}");
        assert_eq!(files(&board, "karr/1"), ["README", "card1"]);
    }
}

#[test]
fn on_done_pushes_the_checked_commit_through_the_owners_remote_and_hooks_and_none_of_the_runs() {
    let world = World::new();
    let plant = r#"mkdir hooks; echo 'touch "$OUT/planted"' > hooks/pre-push; chmod +x hooks/pre-push
        git config core.hooksPath hooks; git remote add origin "$OUT/elsewhere"; "#;
    let on_done = r#"git push -q origin "$KARR_BRANCH""#;
    let more =
        json!({"command": format!("{plant}{COMMIT}{FINISH_TASK}"), "on_done": on_done, "setup": COUNT});
    let board = board(&world, 1, more);
    let (remote, hook) = (world.remote_for(&board), board.path.join("hooks/pre-push"));
    write(&hook, "#!/bin/sh\ntouch \"$OUT/owners\"\n");
    fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();
    board.git(&["config", "core.hooksPath", "hooks"]);
    world.tick();
    assert_eq!(remote.card(1)["commit"], remote.git(&["rev-parse", "karr/1"]).trim());
    assert_eq!(["owners", "planted"].map(|name| world.out.join(name).exists()), [true, false]);
    assert_eq!(world.runs().len(), 1, "`setup` is only for the agent and for `verify`");
}

#[test]
fn a_rewritten_tip_other_branches_and_the_stash_are_kept() {
    let world = World::new();
    let commit = |name: &str| format!("git commit -q --allow-empty -m {name}; ");
    let board = board(&world, 1, json!({"command": commit("first")}));
    world.tick();
    let command = format!(
        "git reset -q --hard HEAD^; git switch -q --detach; {}git tag t; git switch -qc side karr/1; {}git switch -q karr/1; echo idea > README; git stash -qm idea; {}{FINISH_TASK}",
        commit("tagged"),
        commit("aside"),
        commit("second")
    );
    board.settings(settings(json!({"command": command})));
    world.tick();
    let kept = board.git(&["for-each-ref", "--sort=subject", "--format=%(subject)", "refs/karr-local/kept"]);
    assert_eq!((kept.as_str(), worktrees(&world)), ("On karr/1: idea\naside\nfirst\ntagged\n", 0));
    assert_eq!(board.git(&["log", "--format=%s", "karr/1"]), "second\nAdd README\n");
}

#[test]
fn the_tips_of_what_a_run_reset_amended_or_left_detached_are_kept() {
    let world = World::new();
    let command = format!(
        "{}{}git reset -q --hard HEAD^^; git switch -q --detach; {}git switch -q karr/1; {}{}git commit -q --amend -m good; {FINISH_TASK}",
        add("beneath"),
        add("reset"),
        add("detached"),
        add("first"),
        add("amended")
    );
    let board = board(&world, 1, json!({"command": command}));
    world.tick();
    let kept = board.git(&["for-each-ref", "--sort=subject", "--format=%(subject)", "refs/karr-local/kept"]);
    assert_eq!((kept.as_str(), worktrees(&world)), ("amended\ndetached\nreset\n", 0));
    assert_eq!(board.git(&["log", "--format=%s", "karr/1"]), "good\nfirst\nAdd README\n");
}

#[test]
fn an_edit_to_a_file_that_setup_made_stops_no_handoff_and_is_kept() {
    for is_set_up_again in [false, true] {
        let world = World::new();
        let setup = "echo made | tee deps.lock > untouched";
        let board = board(&world, 1, json!({"setup": setup, "command": "echo edited > deps.lock"}));
        world.tick();
        if is_set_up_again {
            board.git(&["switch", "-q", "karr/1"]);
            board.commit_file("owners", "");
            board.git(&["switch", "-q", "main"]);
        }
        let command = format!("git commit -q --allow-empty -m work; {FINISH_TASK}");
        board.settings(settings(json!({"setup": setup, "command": command})));
        world.kf(&["--force"]);
        assert_eq!((board.statuses(), worktrees(&world)), (vec!["review".into()], 0));
        let [kept] = &board.refs("refs/karr-local/kept")[..] else { panic!("not one commit is kept") };
        assert_eq!(files(&board, kept), ["deps.lock"]);
        assert_eq!(board.git(&["show", &format!("{kept}:deps.lock")]), "edited\n");
    }
}

#[test]
fn a_branch_that_its_owner_deleted_or_merged_is_not_started_from() {
    for line in ["branch -D karr/1", "merge --squash karr/1"] {
        let world = World::new();
        let board = board(&world, 1, json!({"command": format!("{COMMIT}{FINISH_TASK}")}));
        world.remote_for(&board);
        world.tick();
        board.git(&Vec::from_iter(line.split(' ')));
        board.commit_file("later", "");
        board.does("move 1 todo");
        world.tick();
        assert_eq!(board.git(&["log", "--format=%s", "karr/1"]), "Card 1\nAdd later\nAdd README\n", "{line}");
    }
}

#[test]
fn a_later_card_with_the_same_id_gets_nothing_of_the_earlier_one() {
    let world = World::new();
    let board = board(&world, 1, json!({"command": format!("{COMMIT} touch draft")}));
    world.tick();
    let old = board.git(&["rev-parse", "karr/1"]);
    for line in ["destroy --yes", "init", "create Another --status todo"] {
        board.does(line);
    }
    board.settings(settings(json!({"command": format!(r#"ls > "$OUT/tree"; {FINISH_TASK}"#)})));
    assert_says(&world.tick().stderr, "set-aside");
    assert_eq!((world.read("tree").as_str(), files(&board, "karr/1")), ("README\n", vec!["README".into()]));
    assert_eq!(board.git(&["for-each-ref", "--format=%(objectname)", "refs/karr-local/kept"]), old);
    assert_eq!(worktrees(&world), 1, "the draft is kept");
}

#[test]
fn the_owners_git_settings_arrive_as_they_are_spelt() {
    let world = World::new();
    let (command, on_done) = (format!("{COMMIT}{FINISH_TASK}"), r#"git config alias.odd > "$OUT/alias""#);
    let board = board(&world, 1, json!({"command": command, "on_done": on_done}));
    let odd = "log --grep=\\d \"a b\" # ;\nmore";
    for (key, value) in [("alias.odd", odd), ("diff.a\"b.xfuncname", r"^\s*def"), ("user.name", "A \"B\" C")]
    {
        board.git(&["config", key, value]);
    }
    world.tick();
    assert_eq!(world.read("alias").trim(), odd);
    assert_eq!(board.git(&["log", "-1", "--format=%an", "karr/1"]), "A \"B\" C\n");
}

#[test]
fn a_card_without_commits_follows_a_base_that_was_rewritten_and_one_with_commits_can_see_the_new_base() {
    let world = World::new();
    let board = board(&world, 1, json!({"command": "karr edit 1 -a later"}));
    board.commit_file("mistake", "");
    world.tick();
    board.git(&["reset", "-q", "--hard", "HEAD^"]);
    board.settings(settings(json!({"command": format!(r#"{COMMIT} git rev-parse main > "$OUT/main""#)})));
    world.tick();
    assert_eq!(files(&board, "karr/1"), ["README", "card1"]);
    board.commit_file("news", "");
    world.tick();
    assert_eq!(world.read("main"), board.git(&["rev-parse", "main"]));
}

#[test]
fn no_card_is_cut_from_a_branch_that_the_owner_is_only_reviewing() {
    let world = World::new();
    let board = board(&world, 2, json!({"command": format!("{COMMIT}{FINISH_TASK}")}));
    world.tick();
    board.git(&["switch", "-q", "karr/1"]);
    world.tick();
    assert_eq!(files(&board, "karr/2"), ["README", "card2"]);
}

#[test]
fn a_run_that_removes_its_worktree_does_not_deliver_an_earlier_commit() {
    let world = World::new();
    let board = board(&world, 1, json!({"command": format!(r#"{COMMIT}{FINISH_TASK} rm -rf "$KARR_REPO""#)}));
    world.tick();
    assert_says(&body(&board, 1), "worktree was removed");
    assert_eq!(board.statuses(), ["todo"]);
}
