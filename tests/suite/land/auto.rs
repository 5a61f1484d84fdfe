//! `land: auto`.

use super::*;

fn auto(more: Value) -> Value {
    overlay(json!({"land": "auto", "verify": "true"}), &more)
}

fn change_settings(board: &Repo, from: &str, to: &str) {
    let path = board.path.join(".karr");
    write(&path, &std::fs::read_to_string(&path).unwrap().replace(from, to));
}

#[test]
fn a_feature_is_on_the_base_after_one_tick_and_the_hook_runs_once_after_that() {
    let world = World::new();
    let hook = r#"echo $(git ls-tree --name-only origin/main) >> "$OUT/hook""#;
    let board = shop(&world, &in_a_row(4), auto(json!({"stack": 1, "on_drained": hook})));
    let origin = publish(&world, &board);
    let tick = world.tick();
    assert_eq!(
        (statuses(&origin), tick.stdout + &tick.stderr),
        ("done done done done".into(), String::new())
    );
    world.tick();
    assert_eq!(world.read("hook"), "README card1 card2 card3 card4\n");
}

#[test]
fn a_flagged_card_and_a_runs_own_card_wait_for_a_person_and_so_do_those_on_top() {
    let world = World::new();
    let work = "touch card$KARR_TASK; case $KARR_TASK in 1) touch .gitlab-ci.yml;; 3) karr create Idea --status todo;; esac";
    let three = [json!({}), json!({"depends_on": [1]}), json!({})];
    let board = shop(&world, &three, auto(json!({"command": agent(work), "stack": 1})));
    ticks(&world, 4);
    assert_eq!(
        (statuses(&board), files(&board, "main")),
        ("review review done review".into(), "README card3".into())
    );
    let listed = world.kf(&["review"]).stdout;
    ["for you, as it is flagged", "for #1 to land", "for you, as a run created it"]
        .iter()
        .for_each(|why| assert_says(&listed, why));
    kf(&board, &["accept", "1"]).ok();
    world.tick();
    assert_eq!(statuses(&board), "done done done review");
}

#[test]
fn without_verify_nothing_lands_and_cards_delivered_then_still_wait_once_there_is_one() {
    let world = World::new();
    let board = shop(&world, &cards(1), auto(json!({"verify": ""})));
    assert_says(&world.tick().stderr, "add `verify`");
    change_settings(&board, r#"verify: """#, "verify: 'true'");
    world.tick();
    assert_eq!(statuses(&board), "review");
}

#[test]
fn only_the_machine_that_checked_a_card_lands_it_and_the_oldest_goes_first() {
    let world = World::new();
    let board = shop(
        &world,
        &[json!({}), json!({"priority": "high"})],
        json!({"verify": NOT_BOTH, "land": "review"}),
    );
    let origin = publish(&world, &board);
    ticks(&world, 2);
    change_settings(&board, r#""review""#, "auto");
    let two = clone(&world, &origin, "two");
    std::fs::copy(board.path.join(".karr"), two.path.join(".karr")).unwrap();
    world.kf(&["--config", &world.machine("m2", json!({"dirs": [two.path]}))]);
    assert_eq!(statuses(&origin), "review review");
    assert_says(&world.kf(&["--dry-run"]).stdout, "shop: would land card #2\nshop: would land card #1\n");
    world.tick();
    assert_eq!(files(&origin, "main"), "README card2");
    assert_says(&body(&origin, 1), "It did not land");
}

#[test]
fn an_owner_who_switches_it_off_or_pauses_during_the_check_is_in_time() {
    let acts: [fn(&World, &Repo); 3] = [
        |_, board| change_settings(board, r#""auto""#, "review"),
        |world, _| _ = world.kf(&["pause"]),
        |_, board| _ = kf(board, &["stop", "1"]).ok(),
    ];
    for act in acts {
        let world = World::new();
        let verify = format!("if ls | grep -q later; then {PAUSE} fi");
        let board = shop(&world, &cards(1), json!({"verify": verify, "land": "review"}));
        world.tick();
        board.commit_file("later", "");
        change_settings(&board, r#""review""#, r#""auto""#);
        let tick = world.foundation(&[]).start();
        until_busy(&world);
        act(&world, &board);
        world.go();
        tick.wait().ok();
        world.tick();
        assert_eq!((files(&board, "main"), statuses(&board)), ("README later".into(), "review".into()));
    }
}

#[test]
fn a_protected_base_is_told_once_is_soon_left_alone_and_costs_no_second_check() {
    let world = World::new();
    let board = shop(&world, &cards(1), auto(json!({"verify": TRACED})));
    let origin = publish(&world, &board);
    hook(
        &origin.path,
        "update",
        &format!(r#"[ "$1" != refs/heads/main ] || {{ echo >> {}/pushes; exit 1; }}"#, world.out.display()),
    );
    let said = Vec::from_iter((0..5).map(|_| world.tick().stderr));
    assert!(said[0].contains("takes no push") && said[1..].concat().is_empty(), "{said:?}");
    assert_eq!([world.read("pushes").lines().count(), world.read("checked").lines().count()], [3, 1]);
    assert_says(&world.kf(&["digest"]).stdout, "takes no push");
}

#[test]
fn no_hook_of_the_owners_runs_the_code_that_has_just_landed() {
    let world = World::new();
    let board = shop(&world, &cards(1), auto(json!({})));
    hook(&board.path.join(".git"), "post-merge", r#"echo ran > "$OUT/hook""#);
    world.tick();
    assert!(board.path.join("card1").exists() && world.read("hook").is_empty());
}

#[test]
fn a_chains_next_step_finds_the_card_on_the_base() {
    let world = World::new();
    let board = shop(&world, &cards(1), auto(json!({})));
    world.config(json!({"hub": world.repo("hub").path}));
    let plan = json!([
        {"id": "fix", "kind": "ticket", "repo": board.path, "ticket": 1},
        {"id": "ship", "kind": "shell", "repo": board.path, "needs": "fix", "command": r#"ls > "$OUT/shipped""#},
    ]);
    world.foundation(&["plan"]).run_with(plan.to_string()).ok();
    world.kf(&["chain"]);
    assert_eq!(world.read("shipped"), "README\ncard1\n");
}

#[test]
fn a_card_whose_branch_the_owner_has_deleted_does_not_land_by_itself() {
    let world = World::new();
    let board = shop(&world, &cards(1), auto(json!({"land": "review"})));
    world.tick();
    board.git(&["branch", "-qD", "karr/1"]);
    change_settings(&board, r#""review""#, "auto");
    world.tick();
    assert_eq!((statuses(&board), files(&board, "main")), ("review".into(), "README".into()));
    assert_says(&world.kf(&["review"]).stdout, "its branch has been deleted");
}
