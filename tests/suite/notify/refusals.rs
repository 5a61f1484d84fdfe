//! A service that refuses: its reason is shown, it is not pestered, and only a faulty message is given up.

use super::*;
use crate::world::Done;

fn doctors_finding(doctor: Done) -> String {
    let findings = doctor.json()["findings"].as_array().unwrap().clone();
    findings.iter().map(Value::to_string).find(|finding| finding.contains("holds back")).unwrap()
}

#[test]
fn a_forum_channel_says_what_it_needs_and_keeps_its_messages() {
    let (forum, post) = (Chat::discord(), Chat::discord());
    let reason = "Webhooks posted to forum channels must have a thread_name or thread_id";
    forum.refuse(Some((400, json!({"message": reason, "code": 220_001}))));
    let desk = with_an_alert(json!([{"discord": forum.url()}]));
    let warning = desk.tick().stderr;
    assert!(warning.contains(&format!("HTTP 400 ({reason}); add `?thread_id=`")), "{warning}");
    assert_eq!((desk.tick().stderr, forum.requests().len()), (String::new(), 1));
    desk.configure(json!({"max_per_hour": 0}), json!([{"discord": post.url()}]));
    desk.tick();
    assert_eq!(post.messages().len(), 1);
}

#[test]
fn the_reason_for_a_dropped_message_is_shown_without_the_url() {
    let chat = Chat::discord();
    let reason = format!("Blocked \x1b[2J at {} for {TOKEN} {}", chat.url(), "x".repeat(5000));
    chat.refuse(Some((400, json!({"message": reason, "code": 200_000}))));
    let warning = with_an_alert(json!([{"discord": chat.url()}])).tick().stderr;
    assert!(warning.contains(r"dropped: the service answered HTTP 400 (Blocked \u{1b}[2J at *** for *** x"));
    assert!(!warning.contains(TOKEN) && warning.len() < 1000, "{warning}");
}

#[test]
fn a_webhook_that_is_gone_is_asked_once_an_hour_and_loses_nothing() {
    for (key, chat, status, body) in [
        ("discord", Chat::discord(), 404, json!({"message": "Unknown Webhook", "code": 10015})),
        ("discord", Chat::discord(), 401, json!({"message": "Invalid Webhook Token", "code": 50027})),
        ("slack", Chat::slack(), 403, json!("action_prohibited")),
        ("slack", Chat::slack(), 410, json!("channel_is_archived")),
    ] {
        let reason = body["message"].as_str().or(body.as_str()).unwrap().to_owned();
        chat.refuse(Some((status, body)));
        let desk = with_an_alert(json!([{key: chat.url()}]));
        let an_hour_passes = || {
            desk.ledger()
                .execute("UPDATE outbox_trouble SET not_before_ms = not_before_ms - 3600000", [])
                .unwrap()
        };
        assert!(desk.tick().stderr.contains(&format!("HTTP {status} ({reason})")));
        desk.tick();
        assert_eq!(chat.requests().len(), 1);
        let finding = doctors_finding(desk.foundation(&["doctor", "--json"]).run());
        assert!(finding.contains(&reason) && finding.contains("it is tried again after 2"), "{finding}");

        an_hour_passes();
        assert_eq!((desk.tick().stderr, chat.requests().len()), (String::new(), 2));
        chat.refuse(None);
        an_hour_passes();
        desk.tick();
        assert_eq!(chat.messages().len(), 1);
    }
}

#[test]
fn a_url_that_is_corrected_in_its_variable_is_tried_at_once() {
    let chat = Chat::discord();
    let (right, wrong) = (chat.url(), chat.url().replace("/hook/", "/typo/"));
    let desk = with_an_alert(json!([{"discord_env": "HOOK"}]));
    let with = |url: &str, arguments: &[&str]| desk.foundation(arguments).env("HOOK", url).run();
    with(&wrong, &[]).ok();
    with(&wrong, &[]).ok();
    assert!(doctors_finding(desk.foundation(&["doctor", "--json"]).run()).contains("tried again after"));
    assert!(doctors_finding(with(&right, &["doctor", "--json"])).contains("the next tick tries again"));
    with(&right, &[]).ok();
    assert_eq!(chat.requests(), ["POST 404", "POST 200"]);
}

#[test]
fn an_outage_that_turns_into_a_refusal_warns_again() {
    let chat = Chat::discord();
    chat.fail(&[503, 404]);
    let desk = with_an_alert(json!([{"discord": chat.url()}]));
    assert!(desk.tick().stderr.contains("HTTP 503"));
    assert!(desk.tick().stderr.contains("HTTP 404"));
}
