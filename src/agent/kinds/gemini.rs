//! Google's Gemini CLI. It announces its retries on stderr, not as events, and tells its tokens only at the end.

use serde_json::Value;

use super::{Description, Setting, Walls, allowed_tools_flag, model_flag};
use crate::agent::cli::{Cli, Handover, Login, Mover};
use crate::agent::stream::{Reader, Reading, gist, string};
use crate::base::text::{one_line, quote};
use crate::classify::{Conclusion, Report, Trouble};
use crate::config::AgentDefinition;

pub(super) static KIND: Description = Description {
    name: "gemini",
    arguments,
    files: &[(POLICY, "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 1\n")],
    cli: Some(CLI),
    shell_tool: Some("run_shell_command"),
    // With this set the CLI takes itself to be in GitHub Actions and hides `KARR_CLAIM` from its tools.
    removed_variables: &["GITHUB_SHA"],
    reader: Some(|| Box::<Events>::default()),
    unsupported: &[Setting::MaxTurns, Setting::MaxRunTokens, Setting::Reserve, Setting::UsdBudget],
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

fn arguments(definition: &AgentDefinition, _: Walls) -> Vec<String> {
    let mode = definition.permission_mode.as_deref().unwrap_or("yolo");
    let mut words = vec![format!("-o stream-json --approval-mode {} --skip-trust", quote(mode))];
    if let Some(flag) = allowed_tools_flag(definition) {
        words.extend([flag, format!(r#"--policy "$KARR_SUPERVISOR/{POLICY}""#)]);
    }
    words.extend(model_flag(definition));
    words
}

#[derive(Default)]
struct Events {
    session: Option<String>,
    /// The latest tool call and its gist; a result names its call only by id.
    last_call: (String, String),
    /// How many more lines may belong to the last retry notice.
    notice_lines: usize,
}

impl Reader for Events {
    fn event(&mut self, event: &Value, reading: &mut Reading) {
        self.notice_lines = 0;
        match string(&event["type"]) {
            "init" => self.session = event["session_id"].as_str().map(one_line),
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
                self.result(event, reading)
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

impl Events {
    fn result(&self, event: &Value, reading: &mut Reading) {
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
        reading.account.usage.tokens = tokens(stats);
        let duration_ms = stats["duration_ms"].as_u64().filter(|&ms| ms > 0);
        reading.report(Report {
            conclusion,
            duration_ms,
            session: self.session.clone(),
            ..Report::default()
        });
    }
}

/// `input_tokens` includes those read from the cache.
fn tokens(stats: &Value) -> Option<u64> {
    let fresh = stats["input_tokens"].as_u64()?.saturating_sub(stats["cached"].as_u64().unwrap_or(0));
    Some(fresh.saturating_add(stats["output_tokens"].as_u64()?))
}
