//! What keeps triage from running away. Each test fails if its guard is taken out.

use nix::sys::signal::{SIGKILL, SIGTERM};

use super::{Desk, FAULTS, recording};
use crate::world::{BINARY, COUNT, Run, Running, WAIT_FOR_GO, alive, json, signal, until};

/// Notes its own and its supervisor's process id, and waits.
fn waiting_agent(then: &str) -> String {
    format!(r#"echo $$ $PPID >> "$OUT/pids"; {WAIT_FOR_GO}{then}"#)
}

impl Desk {
    fn report_faults(&self, count: usize) {
        FAULTS[..count].iter().for_each(|fault| self.report(fault));
    }

    fn sweep_until_started(&self) -> Running {
        let sweep = self.foundation(&["triage", "sweep"]).start();
        until(|| self.pids().len() == 2);
        sweep
    }

    /// Adds the owner `platform`, with a board of its own, and reports a failure of it.
    fn add_platform(&self, agent: &str, triage: serde_json::Value) -> crate::world::Repo {
        let platform = self.board("platform", &[], json!({"command": agent}));
        let owners = json!({"owners": {"shop": self.shop.path, "platform": platform.path}});
        self.configure(crate::world::overlay(owners, &triage), json!([]));
        platform
    }

    fn report_for_platform(&self) {
        self.send(&[json!({"owner": "platform", "message": "proxy is down"})]);
    }
}

#[test]
fn a_storm_costs_one_card_one_run_and_nothing_before_a_sweep() {
    let desk = Desk::new(&recording("ignored"), json!({"max_events_per_hour": 100_000}));
    desk.send(
        &(0..3000)
            .map(|n| json!({"message": format!("job {n} failed after {}ms", n % 97)}))
            .collect::<Vec<_>>(),
    );
    desk.foundation(&[
        "triage",
        "wrap",
        "--owner",
        "shop",
        "--surface",
        "sync",
        "--",
        "sh",
        "-c",
        "echo job 1 failed after 2s; exit 3",
    ])
    .run()
    .exits(3);
    desk.kf(&["triage", "peers", &desk.fingerprint(0)]);
    assert!(desk.runs().is_empty() && desk.shop.cards().is_empty() && desk.told().is_empty());
    for _ in 0..3 {
        desk.tick();
        desk.report("job 5 failed after 7ms");
    }
    assert_eq!((desk.runs(), desk.shop.statuses()), (vec!["shop 1".to_owned()], vec!["done".to_owned()]));
    assert_eq!((desk.states(), desk.column("count")), (vec![json!("ignored")], vec![json!(3004)]));
}

#[test]
fn the_ordinary_drain_never_takes_a_triage_card() {
    let desk = Desk::new(
        &format!("{COUNT} echo 'API Error: 529 overloaded_error'; exit 1"),
        json!({"max_per_hour": 1}),
    );
    desk.report_faults(1);
    desk.tick();
    desk.shop.end_cooldown();
    desk.tick();
    assert_eq!((desk.runs().len(), desk.shop.statuses()), (1, vec!["todo".to_owned()]));
}

#[test]
fn a_sweep_starts_one_agent_on_the_oldest_issue_up_to_the_hourly_cap() {
    let desk = Desk::new(&recording("fixed"), json!({"max_per_hour": 2}));
    desk.report_faults(4);
    desk.sweep();
    assert_eq!(desk.states(), ["fixed", "queued", "queued", "queued"]);
    desk.sweep();
    desk.sweep();
    assert_eq!(desk.runs().len(), 2);
    assert!(desk.kf(&["triage", "sweep", "--dry-run"]).stdout.contains("max_per_hour is 2"));
    desk.turn_the_hour();
    desk.sweep();
    assert_eq!(desk.states(), ["fixed", "fixed", "fixed", "queued"]);
}

#[test]
fn the_breaker_trips_past_either_limit_alerts_once_and_lasts_for_the_hour() {
    for (limit, last_straw) in [("max_new_per_hour", FAULTS[3]), ("max_events_per_hour", FAULTS[2])] {
        let desk = Desk::new(&recording("fixed"), json!({limit: 3}));
        desk.report_faults(3);
        assert_eq!(desk.triage_status()["breaker"], false);
        desk.report(last_straw);
        desk.sweep();
        desk.sweep();
        assert!(desk.runs().is_empty() && desk.triage_status()["breaker"] == true);
        assert!(matches!(&desk.told()[..], [alert] if alert.contains(limit)), "{:?}", desk.told());
        desk.turn_the_hour();
        desk.sweep();
        assert_eq!(desk.runs().len(), 1);
    }
}

#[test]
fn racing_sweeps_start_one_agent() {
    let agent = waiting_agent(&recording("fixed"));
    let desk = Desk::new(&agent, json!({}));
    // All racers would be past the look at the lease while this runs.
    let platform = desk.add_platform(&agent, json!({"peers_command": "sleep 0.5"}));
    desk.report_faults(1);
    desk.report_for_platform();
    let mut sweeps: Vec<_> = (0..6).map(|_| desk.foundation(&["triage", "sweep"]).start()).collect();
    until(|| {
        !desk.pids().is_empty()
            && sweeps.iter_mut().map(Running::has_ended).filter(|ended| !ended).count() == 1
    });
    assert_eq!(desk.triage_status()["lease"]["fingerprint"], desk.fingerprint(0));
    desk.go();
    sweeps.into_iter().for_each(|sweep| drop(sweep.wait().ok()));
    assert_eq!(
        (desk.runs().len(), platform.cards().len(), desk.triage_status()["hour"]["runs"].clone()),
        (1, 0, json!(1))
    );
}

#[test]
fn the_lease_outlives_a_killed_sweep_for_as_long_as_its_agent_works() {
    let desk = Desk::new(&waiting_agent(&recording("recommendation")), json!({}));
    desk.add_platform(&recording("fixed"), json!({"stale_after": 0}));
    desk.report_faults(1);
    desk.report_for_platform();
    let sweep = desk.sweep_until_started();
    sweep.signal(SIGKILL);
    sweep.wait();
    desk.sweep();
    assert_eq!(desk.states(), ["running", "queued"]);
    desk.go();
    until(|| !desk.pids().into_iter().any(alive));
    desk.sweep();
    assert_eq!(desk.states(), ["recommendation", "fixed"]);
    assert_eq!(desk.shop.statuses(), ["review"]);
}

#[test]
fn an_outage_is_not_held_against_the_issue_of_a_killed_sweep() {
    let desk = Desk::new(&waiting_agent("echo 'API Error: 429 rate_limit_error'; exit 1"), json!({}));
    desk.report_faults(1);
    let sweep = desk.sweep_until_started();
    sweep.signal(SIGKILL);
    sweep.wait();
    desk.go();
    until(|| !desk.pids().into_iter().any(alive));
    desk.sweep();
    assert!(desk.states() == ["queued"] && desk.triage_status()["lease"].is_null());
}

#[test]
fn a_run_whose_supervisor_died_fails_and_frees_the_lease() {
    let desk = Desk::new(&waiting_agent(""), json!({}));
    desk.add_platform(&recording("fixed"), json!({}));
    desk.report_faults(1);
    desk.report_for_platform();
    let sweep = desk.sweep_until_started();
    let [agent, supervisor] = desk.pids()[..] else { unreachable!() };
    sweep.signal(SIGKILL);
    sweep.wait();
    signal(supervisor, SIGKILL);
    until(|| !alive(supervisor));
    desk.sweep();
    assert_eq!(desk.states(), ["failed", "fixed"]);
    assert!(desk.shop.card(1)["blocked"] == true && !alive(agent));
}

#[test]
fn an_interrupted_run_goes_back_to_the_queue() {
    let desk = Desk::new(&waiting_agent(""), json!({}));
    desk.report_faults(1);
    let sweep = desk.sweep_until_started();
    sweep.signal(SIGTERM);
    sweep.wait().exits(143);
    assert_eq!((desk.states(), desk.processes()), (vec![json!("queued")], vec![]));
    assert!(desk.triage_status()["lease"].is_null());
}

#[test]
fn a_closed_sibling_settles_an_issue_without_an_agent() {
    let desk = Desk::new(&recording("fixed"), json!({}));
    desk.add_platform(&recording("ignored"), json!({}));
    desk.send(&[
        json!({"message": "disk full"}),
        json!({"message": "disk full", "surface": "import"}),
        json!({"message": "export 7 failed: disk full"}),
        json!({"message": "disk full", "owner": "platform"}),
    ]);
    desk.sweep();
    assert!(desk.read("prompt").contains(&format!("{} queued import", desk.fingerprint(1))));
    desk.sweep();
    assert_eq!(desk.states(), ["fixed", "resolved_noise", "resolved_noise", "ignored"]);
    assert_eq!(
        (desk.runs(), desk.shop.cards().len()),
        (vec!["shop 1".to_owned(), "platform 1".to_owned()], 1)
    );

    desk.kf(&["triage", "record-outcome", &desk.fingerprint(1), "queued"]);
    desk.sweep();
    assert_eq!(desk.states()[1], "fixed", "a person who reopens it gets an agent");
}

#[test]
fn a_failed_sibling_settles_nothing() {
    let desk = Desk::new(&recording("failed"), json!({}));
    desk.send(&[json!({"message": "disk full"}), json!({"message": "disk full", "surface": "import"})]);
    desk.sweep();
    desk.sweep();
    assert_eq!((desk.states(), desk.runs().len()), (vec![json!("failed"); 2], 2));
}

#[test]
fn an_issue_that_somebody_else_is_on_stays_queued() {
    let peers = r#"[ "$KARR_FINGERPRINT" = "$(cat "$OUT/taken")" ] && exit 75; echo "PR 7 in $(basename "$PWD")"; exit 1"#;
    let desk = Desk::new(&recording("fixed"), json!({"peers_command": peers}));
    desk.report_faults(2);
    crate::world::write(&desk.out.join("taken"), &desk.fingerprint(0));
    desk.sweep();
    desk.sweep();
    assert_eq!((desk.states(), desk.shop.cards().len()), (vec![json!("queued"), json!("fixed")], 1));
    assert!(desk.read("prompt").contains("PR 7 in shop"));
}

#[test]
fn what_triage_starts_cannot_feed_it() {
    let feed =
        |surface: &str| format!("{BINARY} triage report --owner shop --surface {surface} 'disk full'; ");
    let agent = format!("{}{}; {}", feed("agent"), recording("fixed"), feed("sync"));
    let desk =
        Desk::notifying(&agent, json!({"peers_command": feed("peers")}), json!([{"command": feed("pager")}]));
    desk.report("disk full");
    desk.tick();
    assert_eq!(desk.states(), ["fixed", "skipped", "skipped", "skipped"]);
    assert_eq!(
        (desk.column("count")[0].clone(), desk.triage_status()["hour"]["events"].clone()),
        (json!(1), json!(1))
    );
}

#[test]
fn failures_of_triage_itself_and_of_its_branches_are_skipped() {
    let desk = Desk::new(&recording("fixed"), json!({}));
    desk.add_platform("true", json!({}));
    desk.report_faults(1);
    desk.sweep();
    desk.send(&[
        json!({"message": "`karr-foundation triage status` exited 1"}),
        json!({"message": "tests are red", "branch": "refs/heads/karr/1"}),
        json!({"message": "lint is red", "branch": "karr/2"}),
        json!({"message": "tests are red", "branch": "karr/1", "owner": "platform"}),
    ]);
    desk.foundation(&[
        "triage",
        "wrap",
        "--owner",
        "shop",
        "--surface",
        "cron",
        "--",
        BINARY,
        "triage",
        "show",
        "x",
    ])
    .run()
    .exits(1);
    assert_eq!(desk.states(), ["fixed", "skipped", "skipped", "queued", "queued", "skipped"]);
}

#[test]
fn an_agent_can_neither_reopen_its_issue_nor_close_another() {
    let meddle = r#"karr-foundation triage record-outcome "$(cat "$OUT/other")" ignored 2>> "$OUT/refused""#;
    let desk = Desk::new(&format!(r#"{} 2> "$OUT/refused"; {meddle}"#, recording("queued")), json!({}));
    desk.report_faults(2);
    crate::world::write(&desk.out.join("other"), &desk.fingerprint(1));
    desk.sweep();
    assert_eq!(desk.states(), ["failed", "queued"]);
    assert!(desk.read("refused").contains("only a person") && desk.read("refused").contains("cannot decide"));
}

#[test]
fn an_issue_is_escalated_once_and_an_escalation_never() {
    let escalate = r#"karr-foundation triage escalate "$KARR_FINGERPRINT" --note 'the proxy drops it' 2>> "$OUT/refused"; echo $? >> "$OUT/codes"; "#;
    let agent = format!("{escalate}{escalate}{}", recording("recommendation"));
    let desk = Desk::new(&agent, json!({}));
    desk.add_platform(&agent, json!({"escalate_to": "platform", "max_per_hour": 9}));
    desk.report_faults(1);
    for _ in 0..3 {
        desk.sweep();
    }
    assert_eq!(
        (desk.runs(), desk.read("codes")),
        (vec!["shop 1".to_owned(), "platform 1".to_owned()], "0\n1\n1\n1\n".to_owned())
    );
    assert_eq!(desk.shown(1)["escalated_from"], desk.fingerprint(0));
    assert!(desk.read("prompt").contains("the proxy drops it") && desk.read("prompt").contains(FAULTS[0]));
    assert!(
        desk.read("refused").contains("is itself an escalation") && desk.triage_status()["hour"]["runs"] == 2
    );
}

#[test]
fn a_pause_stops_agents_but_not_reports() {
    for scope in [&["--triage"][..], &[]] {
        let desk = Desk::new(&recording("fixed"), json!({}));
        desk.kf(&[&["pause"], scope].concat());
        desk.report_faults(1);
        desk.tick();
        desk.sweep();
        assert!(
            desk.triage_status()["paused"] == true
                && desk.states() == ["queued"]
                && desk.shop.cards().is_empty()
        );
        desk.kf(&[&["resume"], scope].concat());
        desk.tick();
        assert_eq!(desk.states(), ["fixed"]);
    }
}

#[test]
fn a_board_that_cannot_run_keeps_its_issue_queued_and_the_next_is_tried() {
    let desk = Desk::new(&recording("fixed"), json!({}));
    desk.add_platform(&recording("fixed"), json!({}));
    desk.shop.put_config(json!({"foundation": {"enabled": false}}));
    desk.report_faults(1);
    desk.report_for_platform();
    desk.sweep();
    assert_eq!(desk.states(), ["queued", "fixed"]);
    assert!(desk.shop.cards().is_empty() && desk.triage_status()["hour"]["runs"] == 1);
}

#[test]
fn while_other_ticks_fill_the_slots_an_issue_gets_neither_card_nor_message() {
    let desk = Desk::new(&recording("fixed"), json!({}));
    for name in ["one", "two"] {
        desk.board(name, &[json!({})], json!({"command": waiting_agent(""), "mode": "ticket"}));
    }
    desk.configure(json!({}), json!([{"command": r#"cat >> "$OUT/told""#}]));
    let tick = desk.foundation(&[]).start();
    until(|| desk.pids().len() == 4);
    desk.report_faults(1);
    desk.sweep();
    assert!(desk.states() == ["queued"] && desk.shop.cards().is_empty() && desk.told().is_empty());
    desk.go();
    tick.wait().ok();
}

#[test]
fn a_dry_run_tells_the_decision_and_changes_nothing() {
    let desk = Desk::new(&recording("fixed"), json!({"peers_command": COUNT}));
    desk.report_faults(1);
    let (before, fingerprint) = (desk.triage_status(), desk.fingerprint(0));
    for command in [&["triage", "sweep"][..], &[], &["triage", "record-outcome", &fingerprint, "fixed"]] {
        let said = desk.kf(&[command, &["--dry-run"]].concat()).stdout;
        assert!(said.contains("would") && said.contains(&fingerprint), "{said}");
    }
    desk.kf(&["--dry-run", "triage", "report", "--owner", "shop", "--surface", "sync", "more"]);
    assert_eq!(desk.triage_status(), before);
    assert!(desk.runs().is_empty() && desk.shop.cards().is_empty() && desk.told().is_empty());
}

#[test]
fn a_peers_command_can_look_at_the_issue_without_calling_itself() {
    let peers = r#"echo x >> "$OUT/asked"; [ "$(wc -l < "$OUT/asked")" -lt 3 ] && karr-foundation triage show "$KARR_FINGERPRINT""#;
    let desk = Desk::new("true", json!({"peers_command": peers}));
    desk.report_faults(1);
    let peers = desk.kf(&["triage", "peers", &desk.fingerprint(0), "--json"]).json();
    assert!(peers["command"]["output"].as_str().unwrap().contains(FAULTS[0]) && desk.read("asked") == "x\n");
}

#[test]
fn a_sibling_that_has_recurred_settles_nothing() {
    let desk = Desk::new(&recording("fixed"), json!({}));
    desk.report("disk full");
    desk.sweep();
    desk.send(&[json!({"message": "disk full"}), json!({"message": "disk full", "surface": "import"})]);
    desk.sweep();
    assert_eq!(desk.states(), ["recurred", "fixed"]);
}

#[test]
fn a_siblings_fix_settles_a_later_failure_only_for_an_hour_and_says_so() {
    let desk = Desk::new(&recording("fixed"), json!({}));
    desk.report("disk full");
    desk.sweep();
    desk.send(&[json!({"message": "disk full", "surface": "import"})]);
    desk.sweep();
    let reopen = format!("record-outcome {} queued", desk.fingerprint(1));
    assert!(desk.told().iter().any(|text| text.contains(&reopen)), "{:?}", desk.told());

    let age = "UPDATE triage_issues SET issue = json_set(issue, '$.since', ?)";
    desk.ledger().execute(age, [crate::world::stamp(7200)]).unwrap();
    desk.send(&[json!({"message": "disk full", "surface": "export"})]);
    desk.sweep();
    assert_eq!(desk.states(), ["fixed", "resolved_noise", "fixed"]);
}
