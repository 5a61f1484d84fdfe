//! An HTTP status and an exit code tell failures apart.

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
