//! An HTTP status and an exit code tell failures apart, and an issue that is stored without them stays as it is.

use super::*;

#[test]
fn each_status_and_each_exit_code_is_an_issue_of_its_own() {
    let desk = Desk::new("true", json!({}));
    for message in ["HTTP 404 from /orders", "HTTP 500 from /orders", "HTTP 404 from /carts", "exit status 1"]
    {
        desk.report(message);
    }
    for job in ["echo copying; exit 1", "echo copying; exit 137"] {
        desk.foundation(&["triage", "wrap", "--owner", "shop", "--surface", "sync", "--", "sh", "-c", job])
            .run();
    }
    let families =
        ["HTTP 404 from *", "HTTP 500 from *", "exit status 1", "copying", "exit code 137 | copying"];
    assert_eq!(desk.column("family"), families);
    assert_eq!(desk.column("count"), [2, 1, 1, 1, 1]);
}

#[test]
fn an_issue_that_is_stored_without_its_status_keeps_its_events_and_hides_no_other_status() {
    let desk = Desk::new(&recording("ignored"), json!({}));
    desk.report("HTTP down from /orders");
    // The row as release 1.0.0 wrote it for `HTTP 404 from /orders`.
    let stored = "2f2f577c3d3a0577";
    let rewrite = "UPDATE triage_issues SET fingerprint = ?1, issue = json_set(issue, '$.fingerprint', ?1,
                   '$.family', 'HTTP * from *', '$.samples', json_array('HTTP 404 from /orders'))";
    desk.ledger().execute(rewrite, [stored]).unwrap();
    desk.kf(&["triage", "record-outcome", stored, "fixed"]);

    desk.report("HTTP 404 from /carts");
    desk.sweep();
    let shown = desk.kf(&["triage", "show", stored, "--json"]).json();
    assert_eq!((&shown["family"], &shown["count"]), (&json!("HTTP * from *"), &json!(2)));
    assert_eq!((desk.states(), desk.runs().len()), (vec![json!("recurred")], 0));

    desk.report("HTTP 500 from /orders");
    desk.sweep();
    assert_eq!((desk.states(), desk.runs().len()), (vec![json!("recurred"), json!("ignored")], 1));
}
