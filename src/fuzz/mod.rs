//! Feeds our parsers mutated input. None may panic, and what one accepts must keep its promise.
//!
//! `cargo test` runs a few seeded rounds. `FUZZ_ROUNDS` and `FUZZ_SEED` make a long run of it.

mod mutate;

use std::path::Path;

use mutate::fuzz;

use crate::agent::{Kind, Transcript};
use crate::base::clock::{DAY, Time};
use crate::base::{secrets, yaml};
use crate::board::kanban_md;
use crate::classify::Cards;
use crate::config::{Config, KarrFile, Surroundings};
use crate::hub::Plan;
use crate::process::Ending;
use crate::triage::{Event, Report};

/// The night before the clocks change in Europe.
const NOW: Time = Time::from_timestamp(1_774_738_800, 0).unwrap();

const YAML_PIECES: &[&str] = &[
    "---\n",
    "\n...\n",
    ": ",
    "- ",
    "? ",
    "&a ",
    "*a",
    "!!str ",
    "!x",
    "!<",
    "%TAG ! ",
    "%YAML 1.1\n",
    "|",
    "|+\n ",
    ">-2\n",
    "[",
    "]",
    "{",
    "}",
    ",",
    " #",
    "'",
    "\"",
    "\\x",
    "\\U0001F600",
    "\\ud800",
    "\\\n",
    "~",
    "null",
    "\n  ",
    "\t",
];

fn files_in(dir: &str) -> Vec<String> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(dir).read_dir().unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

fn error_lines() -> Vec<String> {
    files_in("tests/fixtures/lines").iter().flat_map(|file| file.lines().map(str::to_owned)).collect()
}

#[test]
fn a_card_that_can_be_read_survives_being_written() {
    let stream = include_str!("../../tests/fixtures/perl-board.fi");
    let cards = stream.split("\nreset ").filter_map(|blob| Some(blob[blob.find("---\n")?..].to_owned()));
    fuzz(&cards.collect::<Vec<_>>(), YAML_PIECES, |text| {
        let Ok(card) = kanban_md::parse_card(text) else { return };
        let Ok(written) = card.to_text() else { return };
        let read_back = kanban_md::parse_card(&written).expect(&written);
        assert_eq!(
            (&read_back.title, &read_back.status, &read_back.tags),
            (&card.title, &card.status, &card.tags)
        );
        assert_eq!((read_back.blocked, read_back.unknown.len()), (card.blocked, card.unknown.len()));
    });
}

#[test]
fn yaml_that_can_be_read_means_the_same_when_written() {
    fuzz(&files_in("ex/config"), YAML_PIECES, |text| {
        let Some(node) = yaml::parse(text).ok().filter(|node| node.as_map().is_some()) else { return };
        assert_eq!(yaml::parse(&yaml::emit(&node).unwrap()).unwrap().to_json(), node.to_json());
    });
}

#[test]
fn a_refused_settings_file_is_always_named() {
    let around = || Surroundings { home: "/home".into(), base: "/".into(), variable: |_| None };
    let empty = Config::parse(Path::new("/config.yml"), None, around()).unwrap();
    fuzz(&files_in("ex/config"), YAML_PIECES, |text| {
        let as_config = Config::parse(Path::new("/file"), Some(text), around()).err();
        let as_karr = KarrFile { path: "/file".into(), text: Some(text.to_owned()) }.settings(&empty).err();
        assert!(as_config.iter().chain(&as_karr).all(|error| format!("{error:#}").starts_with("/file: ")));
    });
}

#[test]
fn a_precheck_is_accepted_only_with_a_comparison() {
    let prechecks = ["ticket_status == todo", " ticket_claimed!=\"\" ", "a.b == 'x y'"].map(str::to_owned);
    fuzz(&prechecks, &["==", "!=", "=", "'", "\"", " "], |precheck| {
        let plan = serde_json::json!([{"id": "a", "kind": "question", "precheck": precheck}]);
        let is_comparison = precheck.contains("==") || precheck.contains("!=") || precheck.trim().is_empty();
        assert!(Plan::parse(&plan.to_string()).is_err() || is_comparison);
    });
}

#[test]
fn an_accepted_plan_has_steps() {
    let plan = "steps:\n- {id: a, kind: ticket, repo: /r, ticket: 1, timeout: 5, precheck: x == y}\n\
                - {id: 2, kind: shell, repo: /r, command: make, needs: [a], on_stall: plan}\nlimits: {concurrent: 2}\n";
    fuzz(&[plan.to_owned()], YAML_PIECES, |text| {
        Plan::parse(text).iter().for_each(|plan| assert!(!plan.in_step_order().is_empty()));
    });
}

#[test]
fn a_reset_is_always_within_the_next_eight_days() {
    let pieces = [
        " resets ",
        " try again in ",
        " at ",
        "2:30am",
        "25:61",
        "12pm",
        " (Europe/Berlin)",
        " (Nowhere/Land)",
        "+99:99",
        "UTC-5",
        "Feb 30",
        "Mar 29th, 2026 ",
        "tomorrow",
        "h",
        "m",
        "s",
        " days ",
        "ms",
        "|1774738900",
        "2026-03-29T02:30:00",
    ];
    let with_reset: Vec<String> = error_lines().into_iter().filter(|line| line.contains(" -> ")).collect();
    fuzz(&with_reset, &pieces, |line| {
        let mut transcript = Transcript::new(Kind::SHELL);
        transcript.feed(line.as_bytes(), &mut |_| {});
        let reset = transcript
            .judge(Ending::Exited(1), Cards::Unchanged, &[], NOW)
            .fault
            .and_then(|fault| fault.reset_at);
        assert!(reset.is_none_or(|reset| NOW < reset && reset <= NOW + 8 * DAY));
    });
}

#[test]
fn a_stream_means_the_same_however_it_is_cut() {
    let streams = ["claude-code", "codex", "gemini-cli"]
        .map(|cli| files_in(&format!("tests/fixtures/transcripts/{cli}")))
        .concat();
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        "\"",
        ":",
        ",",
        "null",
        "true",
        "\\u0000",
        "\\ud800",
        r#"{"type":"result"}"#,
        r#""error":"#,
    ];
    fuzz(&streams, &pieces, |stream| {
        for kind in Kind::all() {
            let [whole, in_pieces] = [stream.len().max(1), 61].map(|size| {
                let mut transcript = Transcript::new(kind);
                stream.as_bytes().chunks(size).for_each(|chunk| transcript.feed(chunk, &mut |_| {}));
                transcript.finish(&mut |_| {});
                transcript.judge(Ending::Exited(0), Cards::Unchanged, &[], NOW)
            });
            assert_eq!(whole, in_pieces);
        }
    });
}

#[test]
fn any_message_has_a_short_family_and_no_password_survives_masking() {
    let pieces = [
        "{\"a\":",
        "}",
        "\"",
        "'",
        "(",
        ")",
        "[",
        "=",
        "://",
        "@",
        "/",
        "\n    at ",
        "Traceback",
        "0x",
        "\x1b[",
        "Bearer ",
    ];
    fuzz(&error_lines(), &pieces, |message| {
        assert!(Event::from(Report { message: message.to_owned(), ..Report::default() }).family.len() < 1000);
        assert!(!secrets::mask(&format!("{message} \npostgres://app:hunter2@db/shop")).contains("hunter2"));
    });
}
