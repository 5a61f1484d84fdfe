use std::path::Path;

use chrono::DateTime;

use super::*;
use crate::classify::{Cards, Class};
use crate::process::Ending;

fn capture(name: &str) -> String {
    std::fs::read_to_string(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/transcripts").join(name),
    )
    .unwrap()
}

fn first_lines(name: &str, count: usize) -> String {
    capture(name).split_inclusive('\n').take(count).collect()
}

/// Shortly after the captures were made.
fn now() -> Time {
    DateTime::from_timestamp(1_798_214_400, 0).unwrap()
}

/// The transcript of an output that arrives in pieces of seeded sizes, and what it showed.
fn read(kind: &str, output: impl AsRef<[u8]>) -> (Transcript, String) {
    let (mut transcript, mut shown) = (Transcript::new(Kind::named(kind).unwrap()), Vec::new());
    let (mut rest, mut sizes) = (output.as_ref(), fastrand::Rng::with_seed(7));
    while !rest.is_empty() {
        let (piece, later) = rest.split_at(sizes.usize(1..200).min(rest.len()));
        transcript.feed(piece, &mut |bytes| shown.extend_from_slice(bytes));
        rest = later;
    }
    transcript.finish(&mut |bytes| shown.extend_from_slice(bytes));
    (transcript, String::from_utf8_lossy(&shown).into_owned())
}

fn class(kind: &str, output: &str, ending: Ending) -> Option<Class> {
    read(kind, output).0.judge(ending, Cards::Unchanged, &[], now()).fault.map(|fault| fault.class)
}

fn agent(kind: &str, definition: AgentDefinition) -> Agent {
    Agent { name: Some("big".into()), kind: Kind::named(kind).unwrap(), definition, shorthand: None }
}

fn words(kind: &str, definition: AgentDefinition) -> Vec<String> {
    shlex::split(&agent(kind, definition).command_line(Walls::ItsOwn(&["/srv/my shop/.git".into()]), None))
        .unwrap()
}

#[test]
fn settings_reach_the_cli_as_single_arguments() {
    let definition = AgentDefinition {
        command: "claude\n".into(),
        allowed_tools: vec!["Bash(make test:*)".into(), "Edit".into()],
        max_turns: Some(0),
        ..AgentDefinition::default()
    };
    assert_eq!(
        words("claude-code", definition).join("|"),
        "claude|-p|--output-format|stream-json|--verbose|--include-partial-messages\
         |--permission-mode|dontAsk|--allowed-tools|Bash(make test:*),Edit|--tools|Bash,Edit"
    );
}

#[test]
fn codex_gets_one_exec_and_the_directories_to_write_to() {
    for command in ["codex", "codex exec", "exec codex", "docker exec box codex"] {
        let words = words("codex", AgentDefinition { command: command.into(), ..AgentDefinition::default() })
            .join("|");
        assert!(
            words.contains("codex|exec|--json|-s|workspace-write|--add-dir|/srv/my shop/.git|"),
            "{words}"
        );
    }
}

#[test]
fn a_stream_is_shown_as_words_and_actions_and_plain_output_as_it_is() {
    for file in ["claude-code/success.txt", "claude-code/success-partial-messages.txt"] {
        assert_eq!(
            read("claude-code", capture(file)).1,
            "> Bash: echo claim=$KARR_CLAIM\nThe task is done.\n"
        );
        assert_eq!(read("shell", capture(file)).1, capture(file));
    }
    assert!(
        read("codex", capture("codex/success.txt"))
            .1
            .ends_with("echo claim=$KARR_CLAIM'\nThe task is done.\n")
    );
    let gemini = read("gemini", capture("gemini-cli/success.txt")).1;
    assert!(gemini.ends_with("> run_shell_command: echo claim=$KARR_CLAIM\nThe task is done.\n"), "{gemini}");
}

#[test]
fn pieces_are_joined_and_other_lines_pass_through_even_if_they_are_not_text() {
    let piece = |text: &str| format!(r#"{{"type":"stream_event","event":{{"delta":{{"text":"{text}"}}}}}}"#);
    let events = format!("{}\n\n{}\n{{\"type\":\"result\"}}", piece("Half "), piece(r"done.\u001b"));
    let (transcript, shown) = read("claude-code", [b"warning \xff\n", events.as_bytes()].concat());
    assert_eq!(shown, "warning \u{fffd}\nHalf done.\\u{1b}\n");
    assert!(transcript.has_final_report());
}

#[test]
fn a_failed_tool_call_is_shown_with_its_reason() {
    let claude = read("claude-code", capture("claude-code/success-tool-denied.txt")).1;
    assert!(claude.contains("HEAD\n> failed: This command requires approval\n"), "{claude}");
    let codex = read("codex", capture("codex/success-tool-prints-429.txt")).1;
    assert!(codex.contains("\n> failed: curl: (22) HTTP 429"), "{codex}");
}

#[test]
fn an_error_is_shown_once() {
    assert_eq!(read("claude-code", capture("claude-code/billing.txt")).1, "! Credit balance is too low\n");
    assert_eq!(read("codex", capture("codex/billing.txt")).1.matches("Quota exceeded").count(), 1);
}

#[test]
fn a_report_is_final_only_while_nothing_follows_it() {
    for kind in ["shell", "claude-code"] {
        let mut transcript = Transcript::new(Kind::named(kind).unwrap());
        for (bytes, is_final) in [
            (r#"{"type":"res"#, false),
            (r#"ult"}"#, true),
            ("\n\n", true),
            ("building", false),
            ("\n", false),
        ] {
            transcript.feed(bytes.as_bytes(), &mut |_| {});
            assert_eq!(transcript.has_final_report(), is_final, "{kind} after {bytes:?}");
        }
    }
}

#[test]
fn tokens_are_counted_once_while_the_run_lasts() {
    let events = capture("claude-code/success-partial-messages.txt");
    let before_the_report = events.trim_end().rsplit_once('\n').unwrap().0;
    assert_eq!(read("claude-code", before_the_report).0.spent().token_count(), Some(2100));
}

#[test]
fn a_run_that_is_ended_while_its_cli_retries_takes_the_class_of_the_retry() {
    let gemini: String =
        capture("gemini-cli/rate-limit.txt").split_inclusive("Retrying after").next().unwrap().into();
    for ending in [Ending::TimedOut, Ending::Stalled] {
        assert_eq!(class("codex", &capture("codex/network-waiting.txt"), ending), Some(Class::Network));
        assert_eq!(
            class("claude-code", &first_lines("claude-code/network.txt", 2), ending),
            Some(Class::Network)
        );
        assert_eq!(
            class("claude-code", &first_lines("claude-code/auth-oauth.txt", 2), ending),
            Some(Class::Auth)
        );
        assert_eq!(class("gemini", &gemini, ending), Some(Class::RateLimit));
    }
}

#[test]
fn a_run_that_is_ended_at_work_is_not_scanned() {
    let recovered = first_lines("claude-code/success-after-retry.txt", 3);
    assert_eq!(class("claude-code", &recovered, Ending::TimedOut), Some(Class::Timeout));
    assert_eq!(class("shell", "API Error: 429\n", Ending::Stalled), Some(Class::Stalled));
    let printed_long_ago = capture("codex/network-waiting.txt") + "compiling\n";
    assert_eq!(class("shell", &printed_long_ago, Ending::TimedOut), Some(Class::Timeout));
    assert_eq!(class("shell", "API Error: 429\n", Ending::Capped), None);
    assert_eq!(class("shell", "", Ending::Signalled(9)), Some(Class::Exit));
}

#[test]
fn an_error_in_the_output_is_excused_when_the_board_moved() {
    let verdict = read("shell", "rate limit reached\n").0.judge(Ending::Exited(0), Cards::Moved, &[], now());
    assert_eq!((verdict.fault, verdict.excused.as_deref()), (None, Some("rate limit")));
}

#[test]
fn a_boards_own_pattern_is_a_plain_substring_and_never_matches_the_models_words() {
    let patterns = ["Gateway (EU) asleep".to_owned(), "task is done".to_owned(), String::new()];
    let judge = |kind, output: &str| {
        read(kind, output).0.judge(Ending::Exited(0), Cards::Unchanged, &patterns, now()).fault
    };
    let fault = judge("shell", "the GATEWAY (eu) asleep, try again in 5m\n").unwrap();
    assert_eq!((fault.class, fault.label.as_str()), (Class::Custom, "Gateway (EU) asleep"));
    assert_eq!(fault.reset_at, Some(now() + chrono::TimeDelta::minutes(5)));
    for kind in ["shell", "codex"] {
        assert_eq!(judge(kind, &first_lines("codex/success.txt", 6)), None);
    }
}

#[test]
fn denied_permissions_are_named() {
    let transcript = read("claude-code", capture("claude-code/success-tool-denied.txt")).0;
    assert_eq!(
        transcript.judge(Ending::Exited(0), Cards::Unchanged, &[], now()).denied,
        ["Bash: git update-ref refs/karr/x HEAD"]
    );
}

#[test]
fn a_reserve_holds_until_the_reset_once_less_than_it_is_left() {
    let transcript = read("claude-code", capture("claude-code/success-near-limit.txt")).0;
    let verdict = transcript.judge(Ending::Exited(0), Cards::Moved, &[], now());
    let until = |reserve| {
        agent("claude-code", AgentDefinition { reserve, ..AgentDefinition::default() })
            .reserve_until(&verdict, now())
    };
    assert_eq!(until(Some(0.2)).map(|time| time.timestamp()), Some(1_798_221_600));
    assert_eq!((until(Some(0.08)), until(None)), (None, None));
}

#[test]
fn an_impossible_bill_gives_way_to_the_estimate() {
    let bill = |id| {
        let usage = serde_json::json!({"input_tokens": 1_000_000});
        serde_json::json!({"type": "result", "session_id": id, "total_cost_usd": 1e308, "usage": usage})
    };
    let transcript = read("shell", format!("{}\n{}\n", bill("a"), bill("b"))).0;
    assert_eq!(transcript.spent().cost, Some(Cost::Estimated(20.0)));
}

#[test]
fn never_more_than_the_whole_of_a_window_is_left() {
    let event = r#"{"type":"rate_limit_event","rate_limit_info":{"utilization":-1,"resetsAt":1798221600}}"#;
    let verdict = read("claude-code", event).0.judge(Ending::Exited(0), Cards::Moved, &[], now());
    assert_eq!(verdict.windows[0].left, 1.0);
}
