//! Notifications: the services' rules, and the outbox. Triage supplies the events.

mod mock;
mod refusals;

use std::fs;

use mock::{Chat, TOKEN};

use crate::triage::{Desk, recording};
use crate::world::{Run, Value, WAIT_FOR_GO, json, until};

/// A desk whose next sweep has one message to send: the breaker's.
fn with_an_alert(channels: Value) -> Desk {
    let desk = Desk::notifying("true", json!({"max_events_per_hour": 0}), channels);
    desk.report("disk full");
    desk
}

#[test]
fn discord_gets_one_message_that_the_outcome_edits() {
    let chat = Chat::discord();
    let desk = Desk::notifying(
        &recording("fixed --note 'rotated the logs'"),
        json!({}),
        json!([{"discord": chat.url()}]),
    );
    desk.report("disk full at /srv/private");
    desk.tick();
    desk.tick();
    assert_eq!(chat.requests(), ["POST 200", "PATCH 200"]);
    let message = &chat.messages()[0];
    assert!(
        message.contains("shop #1: sync: disk full at *") && message.contains("fixed: rotated the logs"),
        "{message}"
    );
}

#[test]
fn a_recommendation_notifies_once_on_each_service_and_its_text_stays_text() {
    let (discord, slack) = (Chat::discord(), Chat::slack());
    let agent =
        recording(&format!("recommendation --note '@everyone <!channel> & ``` {}'", "😀".repeat(1900)));
    let desk =
        Desk::notifying(&agent, json!({}), json!([{"discord": discord.url()}, {"slack": slack.url()}]));
    desk.report("disk full");
    desk.tick();
    assert_eq!(discord.requests(), ["POST 200", "PATCH 200", "POST 200"]);
    assert!(
        discord
            .messages()
            .iter()
            .all(|message| message.contains("@everyone") && message.matches("```").count() == 2)
    );
    let [start, outcome] = &slack.messages()[..] else { panic!("{:?}", slack.messages()) };
    assert!(start.contains("an agent is on it") && outcome.contains("&lt;!channel&gt; &amp;"), "{outcome}");
}

#[test]
fn an_outcome_whose_message_was_deleted_is_posted_anew() {
    let chat = Chat::discord();
    let agent = format!("{WAIT_FOR_GO}{}", recording("ignored"));
    let desk = Desk::notifying(&agent, json!({}), json!([{"discord": chat.url()}]));
    desk.report("disk full");
    let sweep = desk.foundation(&["triage", "sweep"]).start();
    until(|| chat.messages().len() == 1);
    chat.delete_messages();
    desk.go();
    sweep.wait().ok();
    assert_eq!(chat.requests(), ["POST 200", "PATCH 404", "POST 200"]);
    assert!(chat.messages()[0].contains("ignored"));
}

#[test]
fn messages_survive_an_outage_in_order_and_hold_up_no_other_channel() {
    let (down, up) = (Chat::discord(), Chat::slack());
    down.fail(&[503; 6]);
    let desk = Desk::notifying(
        &recording("fixed"),
        json!({}),
        json!([{"discord": down.url()}, {"slack": up.url()}]),
    );
    desk.report("disk full");
    let first = desk.tick();
    assert_eq!((first.stderr.matches("HTTP 503").count(), up.messages().len()), (1, 2), "{}", first.stderr);
    until(|| {
        assert_eq!(desk.tick().stderr, "", "one warning for each outage");
        !down.messages().is_empty()
    });
    desk.tick();
    assert_eq!(down.requests()[6..], ["POST 200", "PATCH 200"]);
    assert_eq!(up.messages().len(), 2);
}

#[test]
fn a_rate_limit_is_waited_out() {
    for (key, start) in [("discord", Chat::discord as fn() -> Chat), ("slack", Chat::slack)] {
        let (short, long) = (start(), start());
        short.limit(0.25);
        long.limit(600.5);
        let desk = with_an_alert(json!([{key: short.url()}, {key: long.url()}]));
        for _ in 0..3 {
            desk.tick();
        }
        assert_eq!(short.requests(), ["POST 429", "POST 200"]);
        assert_eq!(long.requests(), ["POST 429"]);
    }
}

#[test]
fn a_message_that_a_service_rejects_is_dropped_aloud() {
    let chat = Chat::slack();
    chat.fail(&[400]);
    let desk = with_an_alert(json!([{"slack": chat.url()}]));
    assert!(desk.tick().stderr.contains("a breaker message is dropped"));
    desk.tick();
    assert_eq!(chat.requests(), ["POST 400"]);
}

#[test]
fn messages_wait_for_a_corrected_url_and_no_url_is_ever_shown_or_stored() {
    let chat = Chat::slack();
    let wrong = [chat.url().replace("/hook/", "/typo/"), chat.url().replace("/hook/", "/ho ok/")];
    let desk = with_an_alert(json!([{"slack": wrong[0]}, {"slack": wrong[1]}]));
    let tick = desk.kf(&["--verbose"]);
    let mut seen = tick.stdout + &tick.stderr;
    assert!(seen.contains("notify.1 (slack): the service answered HTTP 404"), "{seen}");
    assert!(seen.contains("notify.2 (slack): the webhook's URL is malformed"), "{seen}");
    seen += &String::from_utf8_lossy(&fs::read(desk.state_dir().join("foundation.db")).unwrap());
    assert!(!seen.contains(TOKEN));

    desk.configure(json!({"max_per_hour": 0}), json!([{"slack_env": "HOOK"}]));
    assert!(desk.tick().stderr.contains("$HOOK is not set"));
    desk.foundation(&[]).env("HOOK", chat.url()).run().ok();
    assert_eq!(chat.messages().len(), 1);
}

#[test]
fn a_command_gets_the_events_it_asks_for_as_json_until_it_succeeds() {
    let desk = with_an_alert(json!([
        {"command": r#"test -e "$OUT/go" && test -e config.yml && cat >> "$OUT/told""#, "on": ["breaker"]},
        {"command": r#"cat >> "$OUT/other""#, "on": ["question"]},
    ]));
    assert!(desk.tick().stderr.contains("notify.1 (command): the command exited 1"));
    desk.go();
    desk.tick();
    desk.tick();
    let told: Value = serde_json::from_str(&desk.read("told")).unwrap();
    assert_eq!(
        (&told["event"], &told["board"], desk.read("other")),
        (&json!("breaker"), &Value::Null, String::new())
    );
    assert!(told["text"].as_str().unwrap().contains("max_events_per_hour"));
}

#[test]
fn overlapping_ticks_send_a_message_once_and_a_notifier_leaves_nothing_behind() {
    let desk = with_an_alert(json!([{"command": r#"sleep 600 & sleep 0.3; echo x >> "$OUT/told""#}]));
    let ticks: Vec<_> = (0..6).map(|_| desk.foundation(&[]).start()).collect();
    ticks.into_iter().for_each(|tick| drop(tick.wait().ok()));
    assert_eq!((desk.read("told"), desk.processes()), ("x\n".to_owned(), vec![]));
}

#[test]
fn a_message_that_nobody_took_for_a_week_is_dropped_aloud() {
    let desk = with_an_alert(json!([{"command": r#"echo x >> "$OUT/tries"; false"#}]));
    desk.tick();
    desk.ledger().execute("UPDATE outbox SET queued = queued - 8 * 86400", []).unwrap();
    let tries = desk.read("tries");
    assert!(desk.tick().stderr.contains("dropped 1 undelivered"));
    assert_eq!(desk.read("tries"), tries);
}
