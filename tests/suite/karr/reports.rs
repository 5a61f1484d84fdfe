//! The commands that summarise: board, context, metrics, log, needs and dashboard.

use std::fs;

use super::{assert_says, column, shop};
use crate::world::*;

fn busy_shop() -> (World, Repo) {
    shop(&[
        json!({"title": "Export", "priority": "high", "claimed_by": "ann", "blocked": "Vendor", "due": "2020-03-01"}),
        json!({"title": "漢字 🚀", "status": "in-progress", "assignee": "jo", "claimed_by": "bob", "started": stamp(3600), "body": "Text"}),
        json!({"status": "done", "claimed_by": "ann", "created": stamp(4 * 3600), "started": stamp(2 * 3600), "completed": stamp(3600)}),
        json!({"status": "archived", "completed": stamp(0)}),
        json!({"status": "limbo"}),
    ])
}

#[test]
fn the_board_shows_every_open_card_and_counts_the_finished() {
    let (_world, shop) = busy_shop();
    let expected = "# shop\n\n## Backlog\n(empty)\n\n## Todo\n- 1 | Export | priority:high | @ann | blocked:Vendor | due:2020-03-01\n\n\
        ## In Progress\n- 2 | 漢字 🚀 | @bob\n\n## Review\n(empty)\n\n## Limbo\n- 5 | Card 5\n\n4 tasks (1 done hidden)  2 claimed  1 blocked\n";
    assert_eq!(shop.does("").stdout, expected);
    assert_says(&shop.does("--done").stdout, "## Done\n- 3 | Card 3\n");
    assert_says(&shop.does("board --group-by assignee").stdout, "## jo\n- 2 ");
    assert_eq!(
        shop.does("board --compact").stdout,
        "backlog(0): -\ntodo(1): 1\nin-progress(1): 2\nreview(0): -\ndone(1): 3\nlimbo(1): 5\n"
    );
    let board = shop.answers("board");
    assert_eq!(
        (&board["total"], &board["columns"][4]),
        (&json!(4), &json!({"count": 1, "status": "done", "tasks": []}))
    );
    assert_eq!(board["columns"][2]["tasks"][0].get("body"), None);
}

#[test]
fn on_a_terminal_the_board_is_coloured_and_wide_characters_line_up() {
    let (_world, shop) = busy_shop();
    let on_terminal = |line: &str| {
        let terminal = nix::pty::openpty(None, None).unwrap();
        assert!(shop.karr_line(line).env("TERM", "xterm").stdout(terminal.slave).status().unwrap().success());
        let mut shown = Vec::new();
        // A terminal whose other end has closed reads as an error.
        let _ = std::io::Read::read_to_end(&mut fs::File::from(terminal.master), &mut shown);
        String::from_utf8(shown).unwrap()
    };
    assert_says(&on_terminal("board"), "\x1b[");
    let plain = on_terminal("board --no-color");
    assert_says(&plain, "- 1 | Export  | priority:high");
    assert_says(&plain, "- 2 | 漢字 🚀 | @bob");
}

#[test]
fn the_briefing_has_its_sections_and_other_peoples_activity() {
    let (_world, shop) = busy_shop();
    shop.does("edit 5 -a own");
    shop.karr_line("edit 5 -a other").env("KARR_ROLE", "agent").run().ok();
    let text = shop.does("context").stdout;
    assert_says(&text, "**4 tasks** | 3 active | 1 blocked | 1 overdue");
    assert_says(&text, "### In Progress\n\n- **#2** 漢字 🚀 (medium, @jo)\n");
    assert_says(&text, "- **#1** Export (high) — blocked: Vendor");
    let sections = shop.answers("context")["sections"].clone();
    assert_eq!(
        column(&sections, "name"),
        json!(["in-progress", "blocked", "overdue", "recently-completed", "activity"])
    );
    assert_eq!(sections[4]["items"].as_array().unwrap().len(), 1);
    assert_eq!(shop.answers("context --sections recently-completed --days 0")["sections"], json!([]));
    assert_eq!(
        shop.does("context --compact").stdout,
        "board_name=shop\ntotal_tasks=4\nactive=3\nblocked=1\noverdue=1\n"
    );
}

#[test]
fn a_written_briefing_replaces_only_its_own_block() {
    let (_world, shop) = shop(&[json!({"title": "<!-- END kanban-md context -->"})]);
    let (file, own) =
        (shop.path.join("AGENTS.md"), "\u{feff}# Rules\r\n<!-- BEGIN kanban-md context -->\r\nKeep this\r\n");
    write(&file, own);
    std::os::unix::fs::symlink("AGENTS.md", shop.path.join("CLAUDE.md")).unwrap();
    shop.does("context --write-to CLAUDE.md");
    let once = fs::read_to_string(&file).unwrap();
    shop.does("context --write-to CLAUDE.md");
    assert_eq!(fs::read_to_string(&file).unwrap(), once);
    assert!(
        once.starts_with(own)
            && once.ends_with("context -->\r\n")
            && !once.replace("\r\n", "").contains('\n'),
        "{once:?}"
    );
}

#[test]
fn metrics_come_from_the_times_on_the_cards() {
    let (_world, shop) = busy_shop();
    shop.put_card(6, json!({"status": "done", "created": "2020-01-01T09:00:00Z", "started": "2020-01-01", "completed": "2020-01-01"}));
    let metrics = shop.answers("metrics --since 2021-01-01");
    let expected = json!({"throughput_7d": 1, "avg_lead_time_hours": 3.0, "avg_cycle_time_hours": 1.0, "flow_efficiency": 0.33, "unusable_timestamps": 0});
    assert_eq!(overlay(metrics.clone(), &expected), metrics);
    assert_eq!(column(&metrics["aging_items"], "id"), json!([2]));
    let all = shop.answers("metrics");
    assert_eq!(
        (&all["unusable_timestamps"], &all["negative_lead_samples"], &all["cycle_samples"]),
        (&json!(1), &json!(1), &json!(1))
    );
    assert_says(&shop.does("metrics").stdout, "1 in 7 days");
}

#[test]
fn the_log_merges_everyones_entries_by_time() {
    let (_world, shop) = shop(&[]);
    let entry = |agent, action, day| json!({"action": action, "agent": agent, "detail": "todo", "task_id": day, "ts": format!("2026-02-0{day}T10:00:00Z")});
    let ann = format!("{}\nnot json\n{}", entry("ann", "create", 1), entry("ann", "move", 3));
    shop.put(&[("refs/karr/log/user/ann", ann), ("refs/karr/log/bob", entry("bob", "move", 2).to_string())]);
    for (options, ids) in [
        ("", json!([1, 2, 3])),
        ("--agent ann --action move", json!([3])),
        ("--since 2026-02-02", json!([2, 3])),
        ("--last 1", json!([3])),
    ] {
        assert_eq!(column(&shop.answers(&format!("log {options}")), "task_id"), ids, "{options}");
    }
    assert_eq!(shop.does("log --task k2 --compact").stdout, "2026-02-02T10:00:00Z bob move #2 todo\n");
    for options in ["--since soon", "--action eat", "--task x", "--last 0"] {
        shop.refuses(2, &format!("log {options}"));
    }
}

#[test]
fn only_settled_links_are_resolved() {
    let world = World::new();
    let waiting = |tags: &[&str]| json!({"tags": tags, "blocked": "Billing"});
    let links = [
        "needs:billing#1",
        "needs:billing#2",
        "needs:billing#9",
        "needs:bare#1",
        "needs:unheard#1",
        "needs:../x#1",
    ];
    let shop = world.board("shop", &[waiting(&links), waiting(&["needs:billing#1", "web"])], Value::Null);
    world.board(
        "billing",
        &[json!({"status": "done", "tags": ["escalated-from:shop#2"]}), json!({})],
        Value::Null,
    );
    world.repo("bare");
    let report = shop.answers("needs --board bare=../bare");
    assert_eq!(
        column(&report[0]["needs"], "state"),
        json!(["settled", "open", "missing", "no-board", "unknown-board"])
    );
    assert_eq!(
        (&report[0]["needs"][0]["verified"], &report[1]["needs"][0]["verified"]),
        (&json!(0), &json!(1))
    );
    let resolved = shop.answers("needs --resolve");
    assert_eq!(
        (column(&resolved, "unblocked"), &resolved[1]["was_blocked_because"]),
        (json!([0, 1]), &json!("Billing"))
    );
    assert_eq!((&shop.card(1)["tags"], &shop.card(2)["tags"]), (&json!(links[1..]), &json!(["web"])));
    assert_eq!(column(&shop.answers("log"), "action"), json!(["needs", "needs"]));
}

#[test]
fn the_dashboard_finds_boards_to_its_depth_and_outlives_a_broken_one() {
    let (world, _shop) = busy_shop();
    world.repo("a/b/deep").put_board(&cards(7));
    world.repo("plain");
    world.repo("broken").put(&[("refs/karr/config", "[")]);
    let done = world.kf(&["karr", "dashboard", "--json"]);
    assert_says(&done.stderr, "broken");
    let found = done.json();
    assert_eq!(
        (column(&found["boards"], "name"), &found["no_board"]),
        (json!(["a/b/deep", "shop"]), &json!(["plain"]))
    );
    assert_eq!(found["summary"]["open"], 10);
    let text = world.kf(&["karr", "dashboard", "--depth", "2", "--hide-no-board"]).stdout;
    assert!(text.contains("漢字 🚀  @bob") && !text.contains("deep") && !text.contains("plain"), "{text}");
}
