//! What an agent prints, and the session files of its CLI. An agent can write anything to either.

use std::fs::{self, File};
use std::io::Write;

use super::NOW;
use super::records::assert_can_be_stored;
use crate::agent::{Agent, Conversation, Kind, Spent, Transcript};
use crate::base::clock::DAY;
use crate::classify::{Cards, Verdict};
use crate::process::Ending;

/// An odd size, so that cuts fall everywhere in a line.
const PIECE: usize = 61;

/// A stream means and costs the same however it is cut, and what comes of it can be stored.
pub fn stream(input: &[u8]) -> Option<()> {
    let mut has_news = false;
    for kind in Kind::all() {
        let [whole, in_pieces] = [input.len().max(1), PIECE].map(|size| {
            let (mut transcript, mut shown) = (Transcript::new(kind), Vec::new());
            for piece in input.chunks(size) {
                transcript.feed(piece, &mut |bytes| shown.extend_from_slice(bytes));
            }
            transcript.finish(&mut |bytes| shown.extend_from_slice(bytes));
            let verdict = transcript.judge(Ending::Exited(0), Cards::Unchanged, &[], NOW);
            (verdict, transcript.spent(), transcript.conversation(None).map(|it| it.runs), shown)
        });
        assert_eq!(whole, in_pieces, "{kind:?}");
        let (verdict, spent, ..) = whole;
        assert_sound(&verdict);
        assert_is_a_price(spent);
        has_news |= verdict != Verdict::default();
    }
    meter_resumed_runs(input);
    has_news.then_some(())
}

/// The same output from three runs of one conversation, so that a bill is shared with earlier runs.
fn meter_resumed_runs(input: &[u8]) {
    let mut conversation = None;
    for _ in 0..3 {
        let mut transcript = run_of(Kind::CLAUDE_CODE, conversation);
        transcript.feed(input, &mut |_| {});
        transcript.finish(&mut |_| {});
        assert_is_a_price(transcript.spent());
        conversation = transcript.conversation(Some(Ending::Exited(0)));
    }
    conversation.iter().for_each(assert_can_be_stored);
}

/// A failed run of a plain command always has a fault, whatever it printed.
pub fn error_lines(input: &[u8]) -> Option<()> {
    let mut transcript = Transcript::new(Kind::SHELL);
    transcript.feed(input, &mut |_| {});
    let verdict = transcript.judge(Ending::Exited(1), Cards::Unchanged, &["asleep".to_owned()], NOW);
    assert!(verdict.fault.is_some() || verdict.capped);
    assert_sound(&verdict);
    verdict.fault?.line.map(drop)
}

/// For each kind, the event that names the conversation `a1`, and a file of that conversation.
const SESSIONS: [(&str, &str, &str); 3] = [
    (
        "claude-code",
        r#"{"type":"system","subtype":"init","session_id":"a1"}"#,
        "projects/p/a1/subagents/s.jsonl",
    ),
    ("codex", r#"{"type":"thread.started","thread_id":"a1"}"#, "sessions/rollout-a1.jsonl"),
    ("gemini", r#"{"type":"init","session_id":"a1"}"#, "tmp/p/chats/session-a1.jsonl"),
];

/// A file that is followed as it grows costs the same as one that is read at the end, and a resumed run does not pay
/// for it again.
pub fn session_files(input: &[u8]) -> Option<()> {
    let dir = tempfile::tempdir().unwrap();
    let mut has_tokens = false;
    for (kind, opening, place) in SESSIONS {
        let (kind, path) = (Kind::named(kind).unwrap(), dir.path().join(place));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let mut file = File::create(path).unwrap();
        let start = |resumed| {
            let mut transcript = run_of(kind, resumed);
            transcript.follow(dir.path());
            transcript.feed(format!("{opening}\n").as_bytes(), &mut |_| {});
            transcript
        };
        let finish = |mut transcript: Transcript| {
            transcript.finish(&mut |_| {});
            (transcript.spent(), transcript.conversation(None))
        };

        let mut following = start(None);
        for piece in input.chunks(PIECE) {
            file.write_all(piece).unwrap();
            following.catch_up();
        }
        let (spent, conversation) = finish(following);
        assert_is_a_price(spent);
        assert_eq!(finish(start(None)).0, spent, "{kind:?}");
        assert_eq!(finish(start(conversation)).0, Spent::default(), "{kind:?}");
        has_tokens |= spent.tokens.is_some();
    }
    has_tokens.then_some(())
}

fn run_of(kind: Kind, resumed: Option<Conversation>) -> Transcript {
    Transcript::of_run(&Agent { kind, ..Agent::plain("cli") }, resumed)
}

/// Its evidence is safe to print, and its reset is within the next eight days.
fn assert_sound(verdict: &Verdict) {
    assert_can_be_stored(verdict);
    assert!(verdict.windows.iter().all(|window| (0.0..=1.0).contains(&window.left)), "{verdict:?}");
    let Some(fault) = &verdict.fault else { return };
    let printed = [&fault.label].into_iter().chain(&fault.line).chain(&verdict.denied);
    assert!(printed.flat_map(|text| text.chars()).all(|c| !c.is_control()), "{verdict:?}");
    assert!(fault.reset_at.is_none_or(|reset| NOW < reset && reset <= NOW + 8 * DAY), "{fault:?}");
}

fn assert_is_a_price(spent: Spent) {
    assert!(spent.cost.is_none_or(|cost| (0.0..f64::INFINITY).contains(&cost.usd())), "{spent:?}");
}
