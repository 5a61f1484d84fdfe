//! What Claude Code, Codex and Gemini CLI really printed against a mock server.

use std::fs;
use std::path::Path;

use crate::world::{Run, World};

#[test]
fn captured_runs_give_their_class_reset_tokens_and_cost() {
    let world = World::new();
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/transcripts");
    let index = fs::read_to_string(dir.join("index.tsv")).unwrap();
    let rows = Vec::from_iter(index.lines().skip(1));
    assert!(!rows.is_empty(), "the index lists no transcript");
    for row in rows {
        let [file, cli, _, format, exit, expected, reset, tokens, cost] =
            row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("a row without nine columns: {row}")
        };
        let reset: Option<i64> = reset.parse().ok();
        // Gemini states its reset as "after 2h30m", so that is how long before the reset the clock stands.
        let now =
            chrono::DateTime::from_timestamp(reset.unwrap_or(super::NOW) - 9000, 0).unwrap().to_rfc3339();
        let class = match expected {
            "success" | "max-turns" => None,
            _ if file.contains("plain-503") => Some("server"),
            class => Some(class),
        };
        // A stream must read the same whether or not its agent was given the right kind.
        for kind in ["shell"].into_iter().chain((format == "stream").then(|| cli.trim_end_matches("-cli"))) {
            let mut command = world.foundation(&["classify", "--kind", kind, "--exit", exit, "--now", &now]);
            command
                .arg(dir.join(file))
                .env("TZ", if file.contains("weekly") { "Europe/Berlin" } else { "UTC" });
            let answer = command.run().ok().json();
            assert_eq!(answer["class"].as_str(), class, "{file} as {kind}");
            if reset.is_some() || file.contains("daily") {
                assert_eq!(answer["reset_at"].as_i64(), reset, "{file} as {kind}");
            }
            if format == "stream" {
                assert_eq!(answer["tokens"].as_u64(), tokens.parse().ok(), "{file} as {kind}");
                assert_eq!(answer["cost_usd"].as_f64(), cost.parse().ok(), "{file} as {kind}");
            }
        }
    }
}
