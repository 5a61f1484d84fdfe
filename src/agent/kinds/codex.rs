//! OpenAI's Codex CLI. It has a sandbox of its own, which cannot work inside ours. Only its session files tell its
//! tokens during a run, and those of its subagents at all.

use std::path::Path;

use serde_json::Value;

use super::description::{Description, Setting, Walls, model_flag};
use crate::agent::ConversationId;
use crate::agent::cli::{Cli, Handover, InnerSandbox, Login, Mover};
use crate::agent::meter::{Answer, AnswerId, Tokens, Totals};
use crate::agent::session_files::{Holds, Layout};
use crate::agent::stream::{Reader, Reading, number, string};
use crate::base::text::{quote, quote_path};
use crate::classify::{Conclusion, Report, Trouble};
use crate::config::{AgentDefinition, Price};

pub(super) static KIND: Description = Description {
    name: "codex",
    arguments,
    files: &[],
    cli: Some(CLI),
    shell_tool: None,
    removed_variables: &[],
    reader: Some(|| Box::new(Events)),
    session_files: Some(Layout {
        top: "sessions",
        may_hold: |_, _| true,
        belongs: is_of_conversation,
        answer: recorded_answer,
        holds: Holds::AllAnswers,
    }),
    price: Price { input: 10.0, cached: 1.0, output: 50.0 },
    unsupported: &[Setting::AllowedTools, Setting::MaxTurns, Setting::Reserve],
};

/// A keyring is out of a confined run's reach.
const LOGIN_IN_A_FILE: &str = "cli_auth_credentials_store=file";

const CLI: Cli = Cli {
    program: "codex",
    dir: ".codex",
    moved_by: Mover::Dir("CODEX_HOME"),
    settings: &["config.toml", "AGENTS.md"],
    for_copy: |text| text,
    variables: &["OPENAI_*", "CODEX_*", "AZURE_OPENAI_*"],
    fixed: &[
        ("OPENAI_ADMIN_KEY", None),
        ("CODEX_SQLITE_HOME", None),
        ("CODEX_GITHUB_PERSONAL_ACCESS_TOKEN", None),
    ],
    keys: &["CODEX_API_KEY", "OPENAI_API_KEY", "CODEX_ACCESS_TOKEN"],
    keys_named_in: providers_keys,
    inner_sandbox: Some(InnerSandbox {
        switches: &["danger-full-access", "--dangerously-bypass", "--yolo"],
        needed_by: "read-only",
    }),
    login: Login {
        arguments: &["login", "-c", LOGIN_IN_A_FILE],
        advice: "Codex will sign in a second time. Your own login stays as it is.",
        file: "auth.json",
        handover: Handover::Link,
    },
};

/// A provider of the owner's own names the variable with its key.
fn providers_keys(settings: &str) -> Vec<String> {
    let named =
        regex::Regex::new(r#"(?m)^[^#\n]*\benv_key\s*=\s*["'](\w+)["']"#).expect("the pattern is valid");
    named.captures_iter(settings).map(|found| found[1].to_owned()).collect()
}

fn arguments(definition: &AgentDefinition, walls: Walls, resumed: Option<&ConversationId>) -> Vec<String> {
    let has_exec = definition
        .command
        .split_whitespace()
        .skip_while(|word| !word.contains("codex"))
        .any(|word| word == "exec");
    let mut words = vec![format!("{}--json", if has_exec { "" } else { "exec " })];
    match walls {
        // Inside our sandbox its own would fail every command, and Codex would exit 0 all the same.
        Walls::Ours => words.push(format!("-s danger-full-access -c {LOGIN_IN_A_FILE}")),
        Walls::ItsOwn(writable) => {
            words.push(format!(
                "-s {}",
                quote(definition.permission_mode.as_deref().unwrap_or("workspace-write"))
            ));
            // Its sandbox keeps even the repository's own `.git` read-only until it is named.
            words.extend(writable.iter().map(|dir| format!("--add-dir {}", quote_path(dir))));
            // Builds fetch their dependencies.
            words.push("-c sandbox_workspace_write.network_access=true".to_owned());
        }
    }
    words.extend(model_flag(definition));
    let flags = [
        "-c approval_policy=never",
        // A login shell resets PATH, and with it loses `karr`.
        "-c allow_login_shell=false",
        // Otherwise it waits for a dead network for ever.
        "--disable unbounded_connection_retries",
        "--skip-git-repo-check",
    ];
    words.extend(flags.map(String::from));
    // Codex refuses `-s` after `resume`, so this comes after the flags.
    words.extend(resumed.map(|id| format!("resume {id}")));
    // The prompt is on stdin.
    words.push("-".to_owned());
    words
}

struct Events;

impl Reader for Events {
    fn event(&mut self, event: &Value, reading: &mut Reading) {
        let conclusion = match string(&event["type"]) {
            "thread.started" => return reading.begin(&event["thread_id"]),
            "item.started" | "item.updated" => return started(event, reading),
            "item.completed" => return completed(&event["item"], reading),
            // An `error` with a severity is Gemini CLI's, which this reader sees in the output of a plain command.
            "error" if event["message"].is_string() && event.get("severity").is_none() => {
                return reading.trouble(Trouble::saying(string(&event["message"])));
            }
            "turn.completed" => {
                if let Some(all) = tokens(&event["usage"]) {
                    reading.meter.take(Totals::OfConversation(all));
                }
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
        reading.report(Report { conclusion, ..Report::default() });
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

/// A subagent has a file of its own, whose first line names the conversation.
fn is_of_conversation(file: &Path, first: &Value, id: &str) -> bool {
    file.to_string_lossy().ends_with(&format!("-{id}.jsonl")) || first["payload"]["session_id"] == id
}

fn recorded_answer(line: &Value) -> Option<Answer> {
    if line["type"] != "token_usage_record" {
        return None;
    }
    let record = line.get("payload").unwrap_or(line);
    // A provider may give every answer the same id, but the turn's running total grows with each.
    let so_far = number(&record["turn_token_usage"]["total_tokens"]);
    let id = record["response_id"].as_str().map(|id| AnswerId::of((id, string(&record["turn_id"]), so_far)));
    Some(Answer { id, tokens: tokens(&record["usage"])? })
}

/// `input_tokens` includes those of the cache, and `output_tokens` the reasoning.
fn tokens(usage: &Value) -> Option<Tokens> {
    let cached = number(&usage["cached_input_tokens"]);
    let input = usage["input_tokens"].as_u64()?.saturating_sub(cached);
    Some(Tokens { input, cached, output: number(&usage["output_tokens"]) })
}
