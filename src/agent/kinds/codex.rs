//! OpenAI's Codex CLI. It runs its commands in a sandbox, and tells its tokens only when a turn completes.

use std::path::PathBuf;

use serde_json::Value;

use super::{Description, Setting, model_flag};
use crate::agent::stream::{Reader, Reading, string};
use crate::base::text::{one_line, quote, quote_path};
use crate::classify::{Conclusion, Report, Trouble};
use crate::config::AgentDefinition;

pub(super) static KIND: Description = Description {
    name: "codex",
    arguments,
    removed_variables: &[],
    reader: Some(|| Box::<Events>::default()),
    unsupported: &[
        Setting::AllowedTools,
        Setting::MaxTurns,
        Setting::MaxRunTokens,
        Setting::Reserve,
        Setting::UsdBudget,
    ],
};

fn arguments(definition: &AgentDefinition, writable: &[PathBuf]) -> Vec<String> {
    let has_exec = definition
        .command
        .split_whitespace()
        .skip_while(|word| !word.contains("codex"))
        .any(|word| word == "exec");
    let sandbox = definition.permission_mode.as_deref().unwrap_or("workspace-write");
    let mut words = vec![format!("{}--json -s {}", if has_exec { "" } else { "exec " }, quote(sandbox))];
    // The sandbox keeps even the repository's own `.git` read-only until it is named.
    words.extend(writable.iter().map(|dir| format!("--add-dir {}", quote_path(dir))));
    words.extend(model_flag(definition));
    let flags = [
        "-c approval_policy=never",
        // A login shell resets PATH, and with it loses `karr`.
        "-c allow_login_shell=false",
        // Builds fetch their dependencies.
        "-c sandbox_workspace_write.network_access=true",
        // Otherwise it waits for a dead network for ever.
        "--disable unbounded_connection_retries",
        "--skip-git-repo-check",
        r#""$PROMPT""#,
    ];
    words.extend(flags.map(String::from));
    words
}

#[derive(Default)]
struct Events {
    session: Option<String>,
}

impl Reader for Events {
    fn event(&mut self, event: &Value, reading: &mut Reading) {
        let conclusion = match string(&event["type"]) {
            "thread.started" => return self.session = event["thread_id"].as_str().map(one_line),
            "item.started" | "item.updated" => return started(event, reading),
            "item.completed" => return completed(&event["item"], reading),
            "error" if event["message"].is_string() => {
                return reading.trouble(Trouble::saying(string(&event["message"])));
            }
            "turn.completed" => {
                reading.account.usage.tokens = tokens(&event["usage"]);
                Conclusion::Success
            }
            "turn.failed" => {
                let trouble = Trouble::saying(string(&event["error"]["message"]));
                if reading.account.trouble.as_ref() != Some(&trouble) {
                    reading.trouble(trouble.clone());
                }
                Conclusion::Failed { name: None, trouble }
            }
            _ => return,
        };
        reading.report(Report { conclusion, session: self.session.clone(), ..Report::default() });
    }
}

fn started(event: &Value, reading: &mut Reading) {
    reading.working();
    let item = &event["item"];
    match (string(&event["type"]), string(&item["type"])) {
        ("item.started", "command_execution") => reading.action("shell", string(&item["command"])),
        ("item.started", "mcp_tool_call") => reading.action(string(&item["server"]), string(&item["tool"])),
        _ => {}
    }
}

fn completed(item: &Value, reading: &mut Reading) {
    match string(&item["type"]) {
        // A notice, such as a deprecation: neither a failure nor a sign of life.
        "error" => return reading.paragraph(string(&item["message"])),
        "agent_message" => reading.paragraph(string(&item["text"])),
        "command_execution" if item["status"] == "declined" => {
            reading.denied("shell", string(&item["command"]))
        }
        "command_execution" if item["status"] == "failed" => {
            reading.failed(string(&item["aggregated_output"]))
        }
        "web_search" => reading.action("search", string(&item["query"])),
        "file_change" => {
            for change in item["changes"].as_array().into_iter().flatten() {
                reading.action(string(&change["kind"]), string(&change["path"]));
            }
        }
        _ => {}
    }
    reading.working();
}

/// `input_tokens` includes those read from the cache.
fn tokens(usage: &Value) -> Option<u64> {
    let fresh =
        usage["input_tokens"].as_u64()?.saturating_sub(usage["cached_input_tokens"].as_u64().unwrap_or(0));
    Some(fresh.saturating_add(usage["output_tokens"].as_u64()?))
}
