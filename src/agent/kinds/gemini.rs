//! Google's Gemini CLI. It announces its retries on stderr, not as events. Only its session files tell its tokens
//! during a run.

use std::path::Path;

use serde_json::Value;

use super::description::{Description, Setting, Walls, allowed_tools_flag, model_flag};
use crate::agent::ConversationId;
use crate::agent::cli::{Cli, Handover, Login, Mover};
use crate::agent::meter::{Answer, AnswerId, Tokens, Totals};
use crate::agent::session_files::{Holds, Layout};
use crate::agent::stream::{Reader, Reading, gist, number, string};
use crate::base::text::{self, quote};
use crate::classify::{Conclusion, Report, Trouble};
use crate::config::{AgentDefinition, Price};

pub(super) static KIND: Description = Description {
    name: "gemini",
    arguments,
    files: &[(POLICY, "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 1\n")],
    cli: Some(CLI),
    shell_tool: Some("run_shell_command"),
    // With this set the CLI takes itself to be in GitHub Actions and hides `KARR_CLAIM` from its tools.
    removed_variables: &["GITHUB_SHA"],
    reader: Some(|| Box::<Events>::default()),
    session_files: Some(Layout {
        top: "tmp",
        may_hold: is_of_conversation,
        belongs: |_, _, _| true,
        answer: recorded_answer,
        holds: Holds::AllAnswers,
    }),
    price: Price { input: 5.0, cached: 0.5, output: 25.0 },
    unsupported: &[Setting::MaxTurns, Setting::Reserve],
};

/// Refuses every tool. `--allowed-tools`, which by itself only spares a question, ranks above it.
const POLICY: &str = "only-allowed-tools.toml";

const CLI: Cli = Cli {
    program: "gemini",
    dir: ".gemini",
    moved_by: Mover::Home("GEMINI_CLI_HOME"),
    settings: &["settings.json", ".env", "GEMINI.md"],
    for_copy: |text| text,
    variables: &[
        "GEMINI_*",
        "GOOGLE_API_KEY",
        "GOOGLE_CLOUD_LOCATION",
        "GOOGLE_CLOUD_PROJECT*",
        "GOOGLE_GEMINI_*",
        "GOOGLE_GENAI_*",
        "GOOGLE_VERTEX_*",
    ],
    // Its own sandbox needs a container engine, and a run has nobody to click on a browser.
    fixed: &[("GEMINI_SANDBOX", Some("false")), ("NO_BROWSER", Some("true"))],
    keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    keys_named_in: |_| Vec::new(),
    inner_sandbox: None,
    login: Login {
        arguments: &["--skip-trust"],
        advice: "Gemini CLI will start. Sign in with Google, and then type /quit.",
        file: "oauth_creds.json",
        handover: Handover::Copy { chosen_by: "GOOGLE_GENAI_USE_GCA" },
    },
};

/// A retry notice with the provider's message in it has no more lines than this.
const LONGEST_NOTICE: usize = 4;

fn arguments(definition: &AgentDefinition, _: Walls, resumed: Option<&ConversationId>) -> Vec<String> {
    let mode = definition.permission_mode.as_deref().unwrap_or("yolo");
    let mut words = vec![format!("-o stream-json --approval-mode {} --skip-trust", quote(mode))];
    if let Some(flag) = allowed_tools_flag(definition) {
        words.extend([flag, format!(r#"--policy "$KARR_SUPERVISOR/{POLICY}""#)]);
    }
    words.extend(model_flag(definition));
    words.extend(resumed.map(|id| format!("--resume {id}")));
    words
}

#[derive(Default)]
struct Events {
    /// The latest tool call and its gist; a result names its call only by id.
    last_call: (String, String),
    /// How many more lines may belong to the last retry notice.
    notice_lines: usize,
}

impl Reader for Events {
    fn event(&mut self, event: &Value, reading: &mut Reading) {
        self.notice_lines = 0;
        match string(&event["type"]) {
            "init" => reading.begin(&event["session_id"]),
            "message" if event["role"] == "assistant" => {
                reading.working();
                reading.words(string(&event["content"]));
            }
            "tool_use" => {
                reading.working();
                self.last_call =
                    (string(&event["tool_name"]).to_owned(), gist(&event["parameters"]).to_owned());
                reading.action(&self.last_call.0, &self.last_call.1);
            }
            "tool_result" => {
                reading.working();
                if let Some(message) = event["error"]["message"].as_str() {
                    reading.failed(message);
                }
                if matches!(string(&event["error"]["type"]), "policy_violation" | "tool_not_registered") {
                    reading.denied(&self.last_call.0, &self.last_call.1);
                }
            }
            "error" if event["severity"] == "warning" => reading.paragraph(string(&event["message"])),
            "error" if event["severity"].is_string() => {
                reading.trouble(Trouble::saying(string(&event["message"])))
            }
            "result" if event["status"].is_string() && event.get("is_error").is_none() => {
                result(event, reading)
            }
            _ => {}
        }
    }

    fn other_line(&mut self, line: &str, reading: &mut Reading) {
        if line.starts_with("Attempt ") && line.contains(" failed") {
            reading.account.trouble = Some(Trouble::saying(line));
            self.notice_lines = if line.contains("Retrying") { 0 } else { LONGEST_NOTICE };
        } else if self.notice_lines > 0
            && let Some(trouble) = &mut reading.account.trouble
        {
            trouble.message.extend(["\n", line]);
            self.notice_lines -= 1;
        }
    }
}

fn result(event: &Value, reading: &mut Reading) {
    let (stats, error) = (&event["stats"], &event["error"]);
    let conclusion = match (string(&event["status"]), string(&error["type"])) {
        ("success", _) => Conclusion::Success,
        (_, "FatalTurnLimitedError") => Conclusion::OutOfTurns,
        _ => {
            let stated = error["message"].as_str().map(Trouble::saying);
            let trouble = stated.or(reading.account.trouble.take()).unwrap_or_default();
            reading.trouble(trouble.clone());
            Conclusion::Failed { name: None, trouble }
        }
    };
    if let Some(all) = tokens(stats, ["input_tokens", "output_tokens", "total_tokens"]) {
        reading.meter.take(Totals::OfRun(all));
    }
    let duration_ms = stats["duration_ms"].as_u64().filter(|&ms| ms > 0);
    reading.report(Report { conclusion, duration_ms, ..Report::default() });
}

/// `PROJECT/chats/session-TIME-START_OF_ID.jsonl`, and for its subagents `PROJECT/chats/ID/...`.
fn is_of_conversation(place: &Path, id: &str) -> bool {
    let mut steps = place.iter().skip(1).map(|step| step.to_string_lossy());
    let own_file = format!("-{}.jsonl", text::head(id, 8));
    steps.next().is_none_or(|dir| dir == "chats")
        && steps.next().is_none_or(|name| name == id || name.ends_with(&own_file))
}

/// The line of an answer is written again whenever one of its tool calls gets further.
fn recorded_answer(line: &Value) -> Option<Answer> {
    if line["type"] != "gemini" {
        return None;
    }
    let tokens = tokens(&line["tokens"], ["input", "output", "total"])?;
    Some(Answer { id: line["id"].as_str().map(AnswerId::of), tokens })
}

/// The input includes what was read from the cache. The output leaves out thinking, which the final figures have only
/// in their total.
fn tokens(counts: &Value, [input, output, total]: [&str; 3]) -> Option<Tokens> {
    let input = counts[input].as_u64()?.saturating_add(number(&counts["tool"]));
    let output = number(&counts[output]).saturating_add(number(&counts["thoughts"]));
    let (cached, beside_input) = (number(&counts["cached"]), number(&counts[total]).saturating_sub(input));
    Some(Tokens { input: input.saturating_sub(cached), cached, output: output.max(beside_input) })
}
