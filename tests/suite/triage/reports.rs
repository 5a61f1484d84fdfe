//! Recording: counts, bad input, secrets and size.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use super::{Desk, FAULTS};
use crate::world::{Run, Value, World, json, until};

const REPORT: [&str; 6] = ["triage", "report", "--owner", "shop", "--surface", "sync"];

fn desk() -> Desk {
    Desk::new("true", json!({"ignore": ["Smoke-Test"]}))
}

#[test]
fn racing_reporters_lose_no_count_and_a_repeated_run_counts_once() {
    let desk = desk();
    let report =
        |n: u32| desk.foundation(&REPORT).args(["--run-id", &(n % 16).to_string(), "disk full"]).start();
    (0..24).map(report).collect::<Vec<_>>().into_iter().for_each(|reporter| drop(reporter.wait().ok()));
    assert_eq!(desk.column("count"), [16]);
    desk.send(&[
        json!({"message": "disk full", "run_id": 3}),
        json!({"message": "another failure", "run_id": 3}),
    ]);
    for _ in 0..2 {
        desk.foundation(&REPORT).args(["--run-id", "", "disk full"]).run().ok();
    }
    assert_eq!(desk.column("count"), [18, 1]);
}

#[test]
fn a_bad_line_is_named_and_the_rest_are_kept() {
    let desk = desk();
    let good = r#"{"owner":"shop","surface":"sync","message":"disk full"}"#;
    let bad = [
        r#"{"owner":"shop","#,
        "[1]",
        r#"{"owner":"shop","surface":"a"}"#,
        r#"{"message":"a","started_at":"soon"}"#,
    ];
    let input = format!("\u{feff}{good}\r\n\r\n{}\n{good}", bad.join("\n"));
    let done = desk.foundation(&["triage", "report", "--jsonl"]).run_with(input).exits(1);
    let causes = [
        "line 3: it is not JSON",
        "line 4: it is not a JSON object",
        "line 5: `message`",
        "line 6: `started_at`",
    ];
    assert!(
        causes.iter().all(|cause| done.stderr.contains(cause)) && done.stderr.lines().count() == 4,
        "{}",
        done.stderr
    );
    assert_eq!(desk.column("count"), [2]);
}

#[test]
fn a_stream_is_recorded_as_it_arrives() {
    let desk = desk();
    let mut reporter =
        desk.foundation(&["triage", "report", "--jsonl"]).stdin(Stdio::piped()).spawn().unwrap();
    writeln!(
        reporter.stdin.as_ref().unwrap(),
        "{}",
        json!({"owner": "shop", "surface": "a", "message": "b"})
    )
    .unwrap();
    until(|| desk.states() == ["queued"]);
    assert!(reporter.wait().unwrap().success());
}

#[test]
fn events_without_a_known_owner_or_on_the_ignore_list_are_skipped() {
    let desk = desk();
    let done = desk.send(&[
        json!({"message": "disk full", "owner": null}),
        json!({"message": "disk full", "owner": "shpo"}),
        json!({"message": "disk full", "surface": "nightly-SMOKE-test"}),
        json!({"message": "disk full in /srv/smoke-test"}),
    ]);
    assert!(done.stderr.contains("'shpo' is not under `triage.owners`"), "{}", done.stderr);
    desk.sweep();
    assert!(desk.states() == ["skipped"; 4] && desk.shop.cards().is_empty());
    desk.report("disk full in /srv/live");
    assert_eq!(
        (&desk.shown(3)["state"], &desk.shown(3)["samples"]),
        (&json!("queued"), &json!(["disk full in /srv/live"]))
    );
}

#[test]
fn a_message_is_masked_and_cut_before_it_is_stored() {
    let desk = desk();
    let message =
        [b"-first \xff mysql://app:hunter2@db ", "ä ".repeat(1 << 20).as_bytes(), b"Bearer hunter2 last"]
            .concat();
    desk.foundation(&REPORT).arg("-").run_with(message).ok();
    let shown = desk.shown(0);
    let sample = shown["samples"][0].as_str().unwrap();
    assert!(sample.len() <= 16 << 10 && sample.starts_with("-first") && sample.ends_with("Bearer *** last"));
    for file in fs::read_dir(desk.state_dir()).unwrap().flatten().filter(|file| file.path().is_file()) {
        assert!(!String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains("hunter2"));
    }
    desk.foundation(&REPORT).arg("-").run().exits(2);
}

#[test]
fn a_storm_does_not_grow_the_ledger() {
    let desk = desk();
    let size_after = |events: std::ops::Range<u32>| {
        desk.send(
            &events.map(|n| json!({"message": format!("job {n} failed"), "run_id": n})).collect::<Vec<_>>(),
        );
        fs::metadata(desk.state_dir().join("foundation.db")).unwrap().len()
    };
    assert_eq!(size_after(0..1000), size_after(1000..20_000));
    assert_eq!(desk.shown(0)["samples"], json!(["job 0 failed", "job 19998 failed", "job 19999 failed"]));
}

#[test]
fn closed_issues_age_out_after_ninety_quiet_days() {
    let desk = Desk::new("true", json!({"max_per_hour": 0}));
    desk.send(&[json!({"message": FAULTS[0]}), json!({"message": FAULTS[1]})]);
    desk.kf(&["triage", "record-outcome", &desk.fingerprint(0), "ignored"]);
    for (days, states) in [(89, &["ignored", "queued"][..]), (2, &["queued"])] {
        desk.ledger()
            .execute("UPDATE triage_issues SET quiet_since = quiet_since - ? * 86400", [days])
            .unwrap();
        desk.sweep();
        assert_eq!(desk.states(), states);
    }
}

#[test]
fn fingerprint_agrees_with_report_and_needs_no_config() {
    let (desk, bare) = (desk(), World::new());
    let events = FAULTS
        .map(|fault| json!({"owner": "shop", "surface": "sync", "message": format!("{fault}, token=a")}));
    desk.send(&events);
    let input = events.iter().map(Value::to_string).collect::<Vec<_>>().join("\n");
    let printed = bare.foundation(&["triage", "fingerprint"]).run_with(input).ok();
    assert_eq!(desk.column("fingerprint"), printed.stdout.lines().collect::<Vec<_>>());
    assert!(!bare.state_dir().exists() && printed.stderr.is_empty());
}

#[test]
fn a_prefix_must_name_exactly_one_issue() {
    let desk = desk();
    // Of 17 fingerprints, two start with the same hex digit.
    desk.send(
        &('a'..='q').map(|surface| json!({"message": "disk full", "surface": surface})).collect::<Vec<_>>(),
    );
    let mut starts: Vec<String> =
        desk.column("fingerprint").iter().map(|print| print.as_str().unwrap()[..1].to_owned()).collect();
    starts.sort();
    let shared = &starts.windows(2).find(|pair| pair[0] == pair[1]).unwrap()[0];
    for (prefix, error) in [(shared.as_str(), "is ambiguous"), ("%", "no issue has"), ("", "no issue has")] {
        assert!(
            desk.foundation(&["triage", "show", prefix]).run().exits(1).stderr.contains(error),
            "{prefix}"
        );
    }
    let listed = desk.kf(&["triage", "status"]).stdout;
    assert!(
        listed.contains("17/15 new fingerprints")
            && listed.contains(&format!("{}  queued", desk.fingerprint(0))),
        "{listed}"
    );
}
