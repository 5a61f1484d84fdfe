//! Creating, finding, editing and deleting cards.

use super::{assert_says, column, shop};
use crate::world::*;

#[test]
fn a_created_card_is_stored_in_the_shared_format() {
    let (_world, shop) = shop(&cards(1));
    let line = "create 'Export: CSV' --priority high --tags 'a, b' --due 2031-02-03 --depends-on k1 --needs billing#31 --body Text";
    assert_eq!(shop.does(line).stdout, "Created task 2: Export: CSV\n");
    let now = shop.card(2)["created"].as_str().unwrap().to_owned();
    let expected = format!(
        "---\nclass: standard\ncreated: {now}\ndepends_on:\n- 1\ndue: 2031-02-03\nid: 2\npriority: high\nstatus: backlog\n\
         tags:\n- a\n- b\n- needs:billing#31\ntitle: 'Export: CSV'\nupdated: {now}\n---\n\nText\n"
    );
    assert_eq!(shop.blob("refs/karr/tasks/2/data"), expected);
    assert_eq!(shop.blob("refs/karr/meta/next-id"), "3\n");
    assert_eq!(shop.git(&["log", "--format=%P|%an|%s", "refs/karr/tasks/2/data"]), "|Test|karr ref update\n");
    let entry = shop.blob("refs/karr/log/user/test%40example.org");
    assert!(
        entry.starts_with(r#"{"action":"create","agent":"Test","detail":"backlog","task_id":2,"ts":""#),
        "{entry}"
    );
    shop.git(&["fsck", "--strict"]);
}

#[test]
fn a_refused_create_takes_no_id() {
    let (_world, shop) = shop(&cards(1));
    let before = shop.board_refs();
    for options in [
        "--status nope",
        "--priority nope",
        "--class nope",
        "--depends-on 7",
        "--due 2031-02-30",
        "--needs -x#1",
        "--title U",
    ] {
        shop.refuses(2, &format!("create T {options}"));
    }
    for line in ["create", "create T --status review", "create T --claim ann"] {
        shop.refuses(1, line);
    }
    assert_eq!(shop.board_refs(), before);
}

#[test]
fn a_counter_that_lags_never_overwrites_a_card() {
    let (_world, shop) = shop(&cards(1));
    shop.put_card(7, json!({}));
    shop.put(&[("refs/karr/meta/next-id", "junk")]);
    assert_eq!(shop.answers("create T")["id"], 8);
}

#[test]
fn a_card_cannot_grow_past_the_limit() {
    let (_world, shop) = shop(&[json!({"body": "x".repeat(1_000_000)})]);
    let before = shop.board_refs();
    assert_says(&shop.refuses(1, &format!("edit 1 -a {}", "y".repeat(100_000))).stderr, "limit of 1 MB");
    assert_eq!(shop.board_refs(), before);
}

#[test]
fn list_filters_sorts_and_limits() {
    let (_world, shop) = shop(&[
        json!({"title": "beta", "priority": "low", "tags": ["web"], "due": "2031-01-01", "assignee": "jo"}),
        json!({"title": "Alpha", "priority": "critical", "blocked": true, "body": "GRÖSSE"}),
        json!({"status": "done"}),
        json!({"status": "archived"}),
        json!({"status": "backlog", "class": "expedite", "claimed_by": "ann", "claimed_at": stamp(0)}),
    ]);
    for (options, ids) in [
        ("", json!([1, 2, 5])),
        ("--status done,archived", json!([3, 4])),
        ("--archived --status todo", json!([4])),
        ("--priority low,critical --not-blocked", json!([1])),
        ("--class expedite", json!([5])),
        ("--tag web --assignee jo", json!([1])),
        ("--blocked", json!([2])),
        ("--claimed-by ann", json!([5])),
        ("--unclaimed", json!([1, 2])),
        ("-s grösse", json!([2])),
        ("--sort title", json!([2, 1, 5])),
        ("--sort priority", json!([2, 5, 1])),
        ("--sort status", json!([5, 1, 2])),
        ("--sort due -r -n 2", json!([5, 2])),
    ] {
        assert_eq!(column(&shop.answers(&format!("list {options}")), "id"), ids, "{options}");
    }
    for options in [
        "--status nope",
        "--limit -1",
        "--blocked --not-blocked",
        "--unclaimed --claimed-by a",
        "--sort nope",
    ] {
        shop.refuses(2, &format!("list {options}"));
    }
    assert_eq!(shop.does("list --compact --tag web").stdout, "#1          todo beta\n");
    let table = shop.does("list --group-by tag").stdout;
    for part in ["web (1)\n#1  todo     beta [low, @jo]", "[critical, blocked]", "3 task(s) (1 done hidden)"]
    {
        assert_says(&table, part);
    }
}

#[test]
fn show_gives_what_it_can_and_fails_for_the_rest() {
    let (_world, shop) = shop(&[
        json!({"body": "Text", "depends_on": [2]}),
        json!({"updated": stamp(60), "claimed_by": "ann"}),
    ]);
    let shown = shop.does("view K1").stdout;
    assert!(
        shown.starts_with("Task #1: Card 1\nStatus:   todo\n") && shown.ends_with("\n\nText\n"),
        "{shown}"
    );
    assert_says(&shown, "Depends:  2 (todo)");
    assert_eq!(column(&shop.refuses(1, "show 1,7 --json").json(), "id"), json!([1]));
    assert_eq!(shop.answers("show")["id"], 2);
    assert_eq!(shop.answers("show --me"), json!([]));
    shop.does("edit 1 -a note");
    assert_eq!(shop.answers("show --me --last 5")["id"], 1);
    assert_eq!(shop.answers("show --agent ann")["id"], 2);
    shop.refuses(2, "show --last 0");
}

#[test]
fn an_edit_changes_what_it_names_and_keeps_the_rest() {
    let (_world, shop) = shop(&[
        json!({"tags": ["a", "b"], "due": "2031-01-01", "sprint": {"n": 4}, "body": "Text"}),
        json!({}),
    ]);
    let line = "edit 1 --add-tag b,c --remove-tag a,z --clear-due --add-depends-on 2 --add-needs x#1 -a note -t --block Vendor";
    assert_eq!(shop.answers(line), json!({"id": 1, "title": "Card 1"}));
    let card = shop.answers("show 1");
    assert_eq!(card["tags"], json!(["b", "c", "needs:x#1"]));
    assert_eq!(
        (&card["due"], &card["sprint"], &card["depends_on"]),
        (&Value::Null, &json!({"n": 4}), &json!([2]))
    );
    assert!(
        regex::Regex::new(r"^Text\n\n\d{4}-\d\d-\d\d \d\d:\d\d note$")
            .unwrap()
            .is_match(card["body"].as_str().unwrap())
    );
    assert_ne!(card["updated"], card["created"]);
    shop.does("edit 1 --unblock --remove-needs x#1 --remove-depends-on 2,9");
    let text = shop.blob("refs/karr/tasks/1/data");
    assert!(["block", "needs", "depends"].iter().all(|key| !text.contains(key)), "{text}");
    for options in [
        "",
        "-t",
        "--claim a --release",
        "--block x --unblock",
        "--body x -a y",
        "--due 2031-01-01 --clear-due",
        "--add-depends-on 9",
    ] {
        shop.refuses(2, &format!("edit 1 {options}"));
    }
}

#[test]
fn a_batch_keeps_its_successes_and_counts_its_failures() {
    let (_world, shop) = shop(&cards(2));
    let done = shop.refuses(1, "edit 1,2,9 --add-depends-on 2 --json");
    let failures = [
        json!({"error": "Task 2 cannot depend on itself", "id": 2}),
        json!({"error": "Task 9 not found", "id": 9}),
    ];
    assert_eq!(done.json(), json!([{"id": 1, "title": "Card 1"}, failures[0], failures[1]]));
    assert_eq!(done.stderr, "2 of 3 ids failed\n");
    assert_eq!(column(&shop.answers("log"), "task_id"), json!([1]));
}

#[test]
fn a_move_steps_through_the_columns_and_a_repeat_writes_nothing() {
    let (_world, shop) =
        shop(&[json!({"status": "backlog", "depends_on": [2, 9], "tags": ["needs:x#1"]}), json!({})]);
    shop.refuses(1, "move 1 --prev");
    let moved = shop.does("move 1 --next");
    assert_eq!(
        (moved.stdout.as_str(), moved.stderr.matches("Warning:").count()),
        ("Moved task 1: backlog -> todo\n", 3)
    );
    let before = shop.board_refs();
    assert_eq!(shop.does("move 1 todo").stdout, "Task 1 is already at todo: Card 1\n");
    assert_eq!(shop.board_refs(), before);
    assert_says(&shop.refuses(1, "move 1 --next").stderr, "karr move 1 in-progress --claim NAME");
    assert_eq!(shop.does("move 1 review --claim ann --quiet").stderr, "");
    let expected =
        json!({"changed": true, "id": 1, "new_status": "done", "old_status": "review", "title": "Card 1"});
    assert_eq!(shop.answers("move 1 done --claim ann"), expected);
    shop.refuses(1, "move 1");
    shop.refuses(2, "move 1 todo --next");
}

#[test]
fn archiving_twice_is_harmless() {
    let (_world, shop) = shop(&cards(1));
    assert_eq!(
        shop.answers("archive 1"),
        json!({"id": 1, "old_status": "todo", "status": "archived", "title": "Card 1"})
    );
    assert_eq!(shop.answers("archive 1")["note"], "already archived");
    shop.put_config(json!({"statuses": ["backlog", "done"]}));
    shop.refuses(2, "archive 1");
}

#[test]
fn delete_warns_asks_and_takes_silence_for_no_answer() {
    let (_world, shop) =
        shop(&[json!({"tags": ["escalated-from:x#4"]}), json!({"depends_on": [1]}), json!({})]);
    assert_says(&shop.refuses(1, "delete 1").stderr, "karr delete 1 --yes");
    let done = shop.karr_line("delete 3,2").run_with("Yes\nno\n").ok();
    assert_eq!(done.stdout, "Deleted task 3: Card 3\nSkipped task 2: Card 2\n");
    let deleted = shop.answers("delete 1 -y");
    assert_says(&deleted["dependent_warnings"].to_string(), "task 2");
    assert_says(&deleted["cross_board_warnings"].to_string(), "x#4");
    assert_eq!((shop.cards().len(), shop.refs("refs/karr-local").len()), (1, 0));
    assert_eq!(shop.answers("log --last 1")[0].get("detail"), None);
}

#[test]
fn an_unreadable_card_is_named_spared_and_can_be_deleted() {
    let (_world, shop) = shop(&cards(2));
    shop.put(&[("refs/karr/tasks/1/data", "---\ntitle: [unclosed\n---\n"), ("refs/karr/tasks/3/data", "")]);
    let listed = shop.does("list --json");
    assert_eq!((column(&listed.json(), "id"), listed.stderr.lines().count()), (json!([2]), 1));
    assert_says(&listed.stderr, "card 1");
    assert_says(&shop.refuses(1, "edit 1 --title T").stderr, "cannot be read");
    assert_eq!(shop.answers("pick --claim ann")["id"], 2);
    shop.does("delete 1 --yes");
    assert_eq!(shop.does("list").stderr, "");
}

#[test]
fn a_large_board_reads_the_same_loose_and_packed() {
    let (_world, shop) = shop(&cards(450));
    let loose = shop.answers("list");
    assert_eq!(column(&loose, "id"), (1..=450).collect::<Value>());
    shop.git(&["pack-refs", "--all"]);
    assert_eq!(shop.answers("list"), loose);
    shop.does("delete 7 --yes");
    shop.does("edit 8 --title New");
    assert_eq!(shop.answers("list")[6]["title"], "New");
    shop.does("destroy --yes");
    assert_eq!(shop.board_refs(), "");
}

#[test]
fn the_log_starts_a_new_segment_when_one_is_full() {
    let (_world, shop) = shop(&cards(1));
    let first = "refs/karr/log/user/test%40example.org";
    shop.put(&[(first, "x".repeat(8150))]);
    shop.does("edit 1 -a one");
    shop.does("edit 1 -a two");
    assert_eq!((shop.blob(first).len(), shop.blob(&format!("{first}+000001")).lines().count()), (8150, 2));
    assert_eq!(shop.answers("log").as_array().unwrap().len(), 2);
}

#[test]
fn any_text_survives_the_trip_through_a_card_a_backup_and_a_file() {
    let (_world, shop) = shop(&[]);
    let pieces = [
        "yes", "~", "007", ": ", " #", " ", "\n", "\r", "\n---\n", "'", "\"", "\\", "-", "--", "ö", "Ã¼",
        "🚀", "\u{85}", "\x1b", "$(id)",
    ];
    let mut rng = fastrand::Rng::with_seed(9);
    let mut text = || (0..rng.usize(1..6)).filter_map(|_| rng.choice(pieces)).collect::<String>() + "x";
    let entered: Vec<[String; 3]> = (0..25).map(|_| [text(), text(), text()]).collect();
    for [title, assignee, body] in &entered {
        shop.karr(&["create", "--title", title, "--assignee", assignee, "--body", body]);
    }
    let listed = shop.answers("list");
    for (index, key) in ["title", "assignee", "body"].into_iter().enumerate() {
        assert_eq!(column(&listed, key), entered.iter().map(|texts| texts[index].clone()).collect::<Value>());
    }
    let backup = shop.does("backup").stdout;
    shop.does("materialize");
    shop.does("destroy --yes");
    shop.karr_line("restore --yes").run_with(backup).ok();
    assert_eq!(shop.answers("list"), listed);
    shop.does("destroy --yes");
    shop.does("import --yes");
    assert_eq!(shop.answers("list"), listed);
}
