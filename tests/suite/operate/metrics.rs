//! Prometheus's text format.

use super::*;

/// Two boards of one awkward name, after a run on each.
fn metrics(w: &World) -> String {
    let usage = json!({"input_tokens": 7, "output_tokens": 3});
    let report = json!({"type": "result", "subtype": "success", "total_cost_usd": 0.25, "usage": usage});
    for dir in ["a/sh\"o\\p\n", "b/sh\"o\\p\n"] {
        w.board(dir, &[json!({}), json!({"blocked": true})], json!({"agent": "big"}));
    }
    w.board("broken", &[], json!({"mode": "sideways"}));
    w.config(json!({"agents": {"big": {"command": format!("{FINISH_NEXT}echo '{report}'")}}}));
    w.tick();
    w.kf(&["metrics"]).stdout
}

#[test]
fn each_board_has_series_of_its_own_whatever_its_name() {
    let w = World::new();
    let text = metrics(&w);
    for parent in ["a", "b"] {
        let board = format!(r#"board="sh\"o\\p\n",path="{}/{parent}/sh\"o\\p\n""#, w.root.display());
        let series = [
            format!("karr_cards{{{board},status=\"done\"}} 1\n"),
            format!("karr_cards_blocked{{{board}}} 1\n"),
            format!("karr_recent_runs{{{board},outcome=\"progress\"}} 1\n"),
            format!("karr_recent_tokens{{{board},agent=\"big\"}} 10\n"),
            format!("karr_recent_cost_dollars{{{board},agent=\"big\"}} 0.25\n"),
            format!("karr_recent_deliveries{{{board}}} 1\n"),
        ];
        has(&text, &series.each_ref().map(String::as_str));
    }
    let trouble = format!("karr_board_trouble{{board=\"broken\",path=\"{}/broken\"}} 1\n", w.root.display());
    has(&text, &[&trouble, "karr_paused 0\n", "karr_agent_failing{agent=\"big\"} 0\n"]);
}

#[test]
#[ignore = "needs promtool"]
fn promtool_has_no_complaint() {
    let w = World::new();
    let done = w.command("promtool").args(["check", "metrics"]).run_with(metrics(&w)).ok();
    assert_eq!(done.stdout + &done.stderr, "");
}
