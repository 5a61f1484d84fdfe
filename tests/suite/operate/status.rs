//! The overview.

use super::*;

#[test]
fn the_overview_is_perls_with_what_comes_next() {
    let w = World::new();
    let cards = [
        json!({"status": "done"}),
        json!({"blocked": true}),
        json!({"status": "archived"}),
        json!({"status": "in-progress"}),
        json!({"blocked": true}),
    ];
    w.board("shop", &cards, json!({"agent": ["big", "small"], "mode": "ticket"}));
    w.board("wiki", &[], json!({"command": "true"})).put_config(json!({"foundation": {"enabled": false}}));
    w.board("blog", &[], Value::Null);
    let small = json!({"command": "b", "role": "coordinator", "description": "cheap\nand quick"});
    // Only so rare a probe can park an agent until a fixed date that is far away.
    let agents = json!({"big": {"command": "a", "probe_every": "36500d"}, "small": small});
    w.config(json!({"agents": agents, "hub": w.repo("hub").path}));
    let outage = json!({"failing_since": 0, "recovered_at": 660, "seconds": 660});
    let big = json!({"state": "failing", "failing_since": 60, "next_attempt": 4_102_444_800u64, "last_error": "api 429"});
    let health = json!({"big": big, "small": {"state": "ok", "recovered": [outage]}});
    write(&w.config_file.with_file_name("agents.state"), &health.to_string());
    w.kf(&["ask", "Ship today?", "--options", "yes,no"]);
    let expected = "\
shop
  5 tasks  [agent:small]
  archived:1  done:1  in-progress:1  todo:2
  in-progress: #4
  blocked:     #2, #5
  next:        run agent 'small' on card #4

wiki
  0 tasks  [disabled]
  disabled:    no reason given
  next:        skip -- board disabled

blog
  0 tasks
  next:        skip -- no agent configured (see --status)

Agents
  big    failing since 1 Jan 1970 00:01: api 429; next try at 1 Jan 2100 00:00
  small  ok (last outage 11m, back at 1 Jan 1970 00:11)  (coordinator)

Open questions
  #1  Ship today?
      options: yes, no  block

";
    assert_eq!(w.kf(&["--status"]).stdout, expected);
    let described = "(coordinator)\n         kind: shell\n         cheap\n         and quick\n";
    has(&w.kf(&["status", "--verbose"]).stdout, &[described]);
    let status = w.kf(&["status", "--json"]).json();
    assert_eq!(
        (&status["agents"][0]["state"], &status["questions"][0]["id"]),
        (&json!("failing"), &json!(1))
    );
}

#[test]
fn each_way_of_lacking_an_agent_has_its_flag() {
    let w = World::new();
    w.board("typo", &cards(1), json!({"agent": "bgi"}));
    w.board("own", &cards(1), json!({"agent": "big"}));
    let assigned = w.board("assigned", &cards(1), Value::Null);
    w.config(json!({"agents": {"big": {"command": "a"}}}));
    let beside = |name| w.config_file.with_file_name(name);
    write(&beside("assignment.yml"), &format!("repos:\n  {}: [big, WAIT]\n", assigned.dir()));
    write(
        &beside("agents.state"),
        &json!({"big": {"state": "failing", "next_attempt": epoch() + 999}}).to_string(),
    );
    let flags = [
        "[agent-error]",
        "agent-error: agent 'bgi'",
        "[agent:big failing]",
        "[agent-waiting]",
        "waiting:     every",
    ];
    has(&w.kf(&["status"]).stdout, &flags);
}

#[test]
fn json_tells_a_cooldown_a_pause_and_a_broken_board_apart() {
    let w = World::new();
    w.board("failing", &cards(1), json!({"command": "exit 7"}));
    w.tick();
    w.board("broken", &cards(1), json!({"mode": "sideways"}));
    w.board("ready", &cards(2), json!({"command": "true"}));
    let status = w.kf(&["--status", "--json"]).json();
    let [failing, broken, ready] = [0, 1, 2].map(|n| &status["boards"][n]);
    assert!(failing["next"]["until"].as_str().unwrap() > stamp(0).as_str());
    has(broken["next"]["reason"].as_str().unwrap(), &["sideways"]);
    assert_eq!((&ready["next"]["action"], &ready["counts"]), (&json!("run"), &json!({"todo": 2})));
    assert_eq!(status["paused"], false);
    has(&w.kf(&["status"]).stdout, &["[cooldown ", "s (failed with exit code 7), agent]"]);
    w.kf(&["pause", "--reason", "release \x1b[2Jday"]);
    assert_eq!(w.kf(&["status", "--json"]).json()["paused"], true);
    has(&w.kf(&["status"]).stdout, &["Paused\n  everything: release \\u{1b}[2Jday"]);
}

#[test]
fn looking_pulls_and_writes_nothing() {
    let w = World::new();
    let board = w.board("shop", &cards(1), json!({"command": COUNT, "budget": {"runs": 5}}));
    w.remote_for(&board).put_card(2, json!({}));
    let before = files(&w.root);
    for command in ["status", "digest", "metrics"] {
        w.kf(&[command]);
    }
    w.kf(&["logs", "shop"]);
    assert!(files(&w.root) == before);
}

#[test]
fn a_worktree_shows_once_its_run_has_left_work_in_it() {
    let w = World::new();
    let command = format!("touch draft; {COUNT}{WAIT_FOR_GO}");
    let board =
        w.board("shop", &cards(1), json!({"command": command, "mode": "ticket", "workspace": "worktree"}));
    board.commit_file("README", "");
    let tick = w.foundation(&[]).start();
    until(|| w.runs().len() == 1);
    let during = w.kf(&["status"]).stdout;
    assert!(during.contains("agent-running") && !during.contains("worktree:"), "{during}");
    w.go();
    tick.wait().ok();
    has(&w.kf(&["status"]).stdout, &["worktree:    #1 on karr/1 in ", "(uncommitted work)"]);
    board.karr(&["move", "1", "done"]);
    w.tick();
    has(&w.kf(&["digest"]).stdout, &["leftover  shop #1"]);

    let listed = || w.kf(&["status", "--json"]).json()["boards"][0]["worktrees"][0].clone();
    let dir = std::path::PathBuf::from(listed()["path"].as_str().unwrap());
    assert_eq!(listed()["uncommitted"], true);
    std::fs::remove_file(dir.join("draft")).unwrap();
    has(&w.kf(&["status"]).stdout, &[&format!("in {}\n", dir.display())]);
    assert_eq!(listed()["uncommitted"], false);
    assert!(!w.kf(&["digest"]).stdout.contains("leftover"));

    std::fs::remove_file(dir.join(".git/HEAD")).unwrap();
    has(&w.kf(&["status"]).stdout, &[&format!("in {} (could not be read)\n", dir.display())]);
    assert!(listed()["uncommitted"].is_null());
    has(&w.kf(&["digest"]).stdout, &["Its worktree could not be read"]);
}
