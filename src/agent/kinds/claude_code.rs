//! Claude Code. It alone tells its tokens in its output, its cost, and how much of a subscription is left.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::description::{Description, Walls, allowed_tools_flag, model_flag};
use crate::agent::ConversationId;
use crate::agent::cli::{Cli, Handover, Login, Mover};
use crate::agent::meter::{Answer, AnswerId, Tokens, Totals};
use crate::agent::session_files::{Holds, Layout};
use crate::agent::stream::{Model, Reader, Reading, gist, number, string};
use crate::base::clock::{self, Time};
use crate::base::text::{one_line, quote};
use crate::classify::{Class, Conclusion, Report, Trouble, Window};
use crate::config::{AgentDefinition, DEFAULT_MAX_TURNS, Price};

pub(super) static KIND: Description = Description {
    name: "claude-code",
    arguments,
    files: &[],
    cli: Some(CLI),
    shell_tool: Some("Bash"),
    removed_variables: &[],
    reader: Some(|| Box::<Events>::default()),
    // The output lacks a subagent's last answer, and the output tokens of its others.
    session_files: Some(Layout {
        top: "projects",
        may_hold: is_of_subagents,
        belongs: |_, _, _| true,
        answer: |record| if record["type"] == "assistant" { answer(&record["message"]) } else { None },
        holds: Holds::SubagentsAnswers,
    }),
    price: Price { input: 20.0, cached: 1.0, output: 50.0 },
    unsupported: &[],
};

/// At the kind's price, a run of these would be ended at a fraction of its budget. Each input price is that of a
/// write to the one-hour cache, which costs twice as much as plain input.
const CHEAPER_MODELS: [(&str, Price); 3] = [
    ("opus", Price { input: 10.0, cached: 0.5, output: 25.0 }),
    ("sonnet", Price { input: 6.0, cached: 0.3, output: 15.0 }),
    ("haiku", Price { input: 2.0, cached: 0.1, output: 5.0 }),
];

const CLI: Cli = Cli {
    program: "claude",
    dir: ".claude",
    moved_by: Mover::Dir("CLAUDE_CONFIG_DIR"),
    settings: &["settings.json", "CLAUDE.md"],
    for_copy: without_own_sandbox,
    variables: &[
        "ANTHROPIC_*",
        "CLAUDE_*",
        "DISABLE_*",
        "API_TIMEOUT_MS",
        "BASH_DEFAULT_TIMEOUT_MS",
        "BASH_MAX_TIMEOUT_MS",
        "MAX_THINKING_TOKENS",
        "IS_SANDBOX",
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_REGION",
        "CLOUD_ML_REGION",
    ],
    // It would otherwise download each new version into every board's home.
    fixed: &[("DISABLE_AUTOUPDATER", Some("1")), ("CLAUDE_CODE_TMPDIR", None), ("ANTHROPIC_ADMIN_KEY", None)],
    keys: &[
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "CLAUDE_CODE_OAUTH_TOKEN",
        "AWS_BEARER_TOKEN_BEDROCK",
    ],
    keys_named_in: |_| Vec::new(),
    inner_sandbox: None,
    login: Login {
        arguments: &["setup-token"],
        advice: "Claude Code will make a token that lasts a year. Copy it when it is shown.",
        file: "token",
        handover: Handover::Token { prefix: "sk-ant-", variable: "CLAUDE_CODE_OAUTH_TOKEN" },
    },
};

const BYPASS: &str = "bypassPermissions";

/// A higher bill is not believed, and the cost is estimated from the tokens. A plain command can print any number, and
/// a sum that reached infinity could not be stored.
const MOST_USD: f64 = 1e6;

/// `PROJECT/ID/subagents/...`
fn is_of_subagents(place: &Path, id: &str) -> bool {
    place.iter().skip(1).zip([id, "subagents"]).all(|(step, wanted)| step == wanted)
        && (place.iter().count() > 1 || place.extension().is_none())
}

/// Its optional sandbox mounts directories, which ours forbids.
fn without_own_sandbox(text: String) -> String {
    let Ok(Value::Object(mut settings)) = serde_json::from_str(&text) else { return text };
    if settings.remove("sandbox").is_some() { Value::Object(settings).to_string() } else { text }
}

fn arguments(definition: &AgentDefinition, _: Walls, resumed: Option<&ConversationId>) -> Vec<String> {
    let mode = match definition.permission_mode.as_deref().unwrap_or(BYPASS) {
        // With permissions bypassed, `Bash(make:*)` would allow every command.
        BYPASS if !definition.allowed_tools.is_empty() => "dontAsk",
        mode => mode,
    };
    let mut words = vec![
        // Only partial messages carry the true count of output tokens before the run ends.
        "-p --output-format stream-json --verbose --include-partial-messages".to_owned(),
        format!("--permission-mode {}", quote(mode)),
    ];
    let turns = definition.max_turns.unwrap_or(DEFAULT_MAX_TURNS);
    if turns > 0 {
        words.push(format!("--max-turns {turns}"));
    }
    if let Some(flag) = allowed_tools_flag(definition) {
        words.extend([flag, format!("--tools {}", quote(&tool_names(&definition.allowed_tools)))]);
    }
    words.extend(model_flag(definition));
    words.extend(resumed.map(|id| format!("--resume {id}")));
    words
}

/// The `Bash,Edit` of `Bash(make test:*)` and `Edit`. Tools that need no permission can only be left out this way.
fn tool_names(allowed: &[String]) -> String {
    let outside_brackets =
        allowed.iter().flat_map(|tool| tool.split(')')).filter_map(|part| part.split('(').next());
    let names = outside_brackets.flat_map(|part| part.split([',', ' ']));
    let built_in: BTreeSet<&str> =
        names.filter(|name| !name.is_empty() && !name.starts_with("mcp__")).collect();
    Vec::from_iter(built_in).join(",")
}

#[derive(Default)]
struct Events {
    /// Whether text has come in pieces, so that whole messages only repeat it.
    saw_pieces: bool,
    /// The end of the subscription window that refused the last request.
    refused_until: Option<Time>,
}

impl Reader for Events {
    fn event(&mut self, event: &Value, reading: &mut Reading) {
        match (string(&event["type"]), string(&event["subtype"])) {
            ("stream_event", _) => self.piece(event, reading),
            ("assistant", _) => self.message(event, reading),
            ("user", _) => tool_results(&event["message"]["content"], reading),
            ("rate_limit_event", _) => self.limits(&event["rate_limit_info"], reading),
            ("system", "init") => begin(event, reading),
            ("system", "background_tasks_changed") => {
                reading.account.is_waiting = event["tasks"].as_array().is_some_and(|tasks| !tasks.is_empty());
            }
            ("system", "api_retry") => reading.trouble(retry(event)),
            ("result", _) if is_own_result(event) => self.result(event, reading),
            _ => {}
        }
    }
}

impl Events {
    fn piece(&mut self, event: &Value, reading: &mut Reading) {
        reading.working();
        let piece = &event["event"];
        match string(&piece["type"]) {
            "message_start" => {
                let Some(answer) = answer(&piece["message"]) else { return };
                reading.open_answer = answer.id;
                reading.meter.count_anew(answer);
            }
            "message_delta" => {
                let open = reading.open_answer.take();
                let id = event["api_message_id"].as_str().map(AnswerId::of).or(open);
                if let Some(tokens) = tokens(&piece["usage"]) {
                    reading.meter.count(Answer { id, tokens });
                }
            }
            "content_block_stop" => reading.end_line(),
            _ => {}
        }
        if let Some(words) = piece["delta"]["text"].as_str() {
            self.saw_pieces = true;
            reading.words(words);
        }
    }

    fn message(&mut self, event: &Value, reading: &mut Reading) {
        let message = &event["message"];
        let blocks = message["content"].as_array().map_or(&[][..], Vec::as_slice);
        if event["error"].is_string() {
            let words = blocks.first().map_or("", |block| string(&block["text"]));
            return reading.trouble(self.api_error(event, words));
        }
        reading.working();
        self.refused_until = None;
        if let Some(answer) = answer(message) {
            reading.meter.count(answer);
        }
        for block in blocks {
            match string(&block["type"]) {
                "text" if !self.saw_pieces => reading.paragraph(string(&block["text"])),
                "tool_use" => reading.action(string(&block["name"]), gist(&block["input"])),
                _ => {}
            }
        }
    }

    fn limits(&mut self, info: &Value, reading: &mut Reading) {
        let named = info["unifiedWindows"].as_object().into_iter().flat_map(|windows| windows.values());
        let windows: Vec<Window> = named.chain([info]).filter_map(window).collect();
        if !windows.is_empty() {
            reading.account.windows = windows;
        }
        // A plain 429 is `rejected` too, but has no end. With paid overage the run goes on regardless.
        let refused = info["status"] == "rejected" && info["isUsingOverage"] != true;
        self.refused_until = if refused { resets_at(info) } else { None };
        if let Some(end) = self.refused_until {
            reading.trouble(Trouble {
                class: Some(Class::UsageLimit),
                reset_at: Some(end),
                ..Trouble::saying(format!("usage limit until {}", clock::local_stamp(end)))
            });
        }
    }

    fn api_error(&self, event: &Value, message: &str) -> Trouble {
        let status = status(&event["api_error_status"]);
        let limited = self.refused_until.is_some() && status.as_deref().is_none_or(|status| status == "429");
        let class = match string(&event["api_error"]) {
            "usage_limit_reached" => Some(Class::UsageLimit),
            _ if limited => Some(Class::UsageLimit),
            "no_credential" => Some(Class::Auth),
            "connection_failed" => Some(Class::Network),
            _ => class_of(string(&event["error"])),
        };
        Trouble { message: message.to_owned(), status, class, reset_at: self.refused_until }
    }

    fn result(&mut self, event: &Value, reading: &mut Reading) {
        totals(event).for_each(|totals| reading.meter.take(totals));
        for denial in event["permission_denials"].as_array().into_iter().flatten() {
            reading.denied(string(&denial["tool_name"]), gist(&denial["tool_input"]));
        }
        let conclusion = self.conclusion(event, reading);
        reading.report(Report {
            conclusion,
            turns: event["num_turns"].as_u64(),
            duration_ms: event["duration_ms"].as_f64().map(|ms| ms as u64),
            session: event["session_id"].as_str().map(one_line),
            ..Report::default()
        });
    }

    fn conclusion(&self, event: &Value, reading: &mut Reading) -> Conclusion {
        let (subtype, reason) = (string(&event["subtype"]), string(&event["terminal_reason"]));
        let message = event["result"].as_str().unwrap_or(string(&event["errors"][0]));
        let mut trouble = self.api_error(event, message);
        if trouble.status.is_none() {
            if subtype == "error_max_turns" || reason == "max_turns" {
                return Conclusion::OutOfTurns;
            }
            if subtype == "error_max_budget_usd" || reason == "budget_exhausted" {
                return Conclusion::OutOfMoney;
            }
        }
        if event["is_error"] != true && event["is_error"] != 1 {
            return Conclusion::Success;
        }
        match &reading.account.trouble {
            // The event before the result has the error's code.
            Some(announced) if announced.message == message => {
                trouble.class = trouble.class.or(announced.class)
            }
            _ => reading.paragraph(message),
        }
        // A failed API call has the subtype `success`, which would make an odd label.
        let subtype = Some(one_line(subtype)).filter(|name| !["", "success"].contains(&name.as_str()));
        Conclusion::Failed {
            name: trouble.status.as_ref().map(|status| format!("api {status}")).or(subtype),
            trouble,
        }
    }
}

fn begin(event: &Value, reading: &mut Reading) {
    reading.begin(&event["session_id"]);
    let model = string(&event["model"]);
    reading.model = match CHEAPER_MODELS.iter().find(|(name, _)| model.contains(name)) {
        Some((_, price)) => Model::Cheaper(*price),
        None if model.is_empty() || model.contains("claude") => Model::Unknown,
        None => Model::Foreign,
    };
}

fn tool_results(results: &Value, reading: &mut Reading) {
    reading.working();
    for result in results.as_array().into_iter().flatten().filter(|result| result["is_error"] == true) {
        reading.failed(result["content"].as_str().unwrap_or(string(&result["content"][0]["text"])));
    }
}

/// Gemini CLI also ends with a `result`, which has a `status` where this one has `is_error`.
fn is_own_result(event: &Value) -> bool {
    event.get("is_error").is_some() || !event["status"].is_string()
}

fn retry(event: &Value) -> Trouble {
    let (code, status) = (string(&event["error"]), status(&event["error_status"]));
    let cause = status.as_ref().map_or("no answer".to_owned(), |status| format!("status {status}"));
    Trouble {
        message: format!("retrying after {cause} ({code})"),
        class: class_of(code).or(status.is_none().then_some(Class::Network)),
        status,
        reset_at: None,
    }
}

fn class_of(code: &str) -> Option<Class> {
    match code {
        "rate_limit" => Some(Class::RateLimit),
        "authentication_failed" => Some(Class::Auth),
        "billing_error" => Some(Class::Billing),
        "server_error" => Some(Class::Server),
        _ => None,
    }
}

fn status(value: &Value) -> Option<String> {
    match value {
        Value::Number(status) => Some(status.to_string()),
        Value::String(status) if !status.is_empty() => Some(one_line(status)),
        _ => None,
    }
}

fn answer(message: &Value) -> Option<Answer> {
    let id = message["id"].as_str().filter(|id| !id.is_empty()).map(AnswerId::of);
    Some(Answer { id, tokens: tokens(&message["usage"])? })
}

fn tokens(usage: &Value) -> Option<Tokens> {
    let names = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
    usage.is_object().then(|| tokens_named(usage, names))
}

fn tokens_named(usage: &Value, names: [&str; 4]) -> Tokens {
    let [input, written, cached, output] = names.map(|name| number(&usage[name]));
    Tokens { input: input.saturating_add(written), cached, output }
}

/// A result's `usage` has only the main agent's last turn. `modelUsage` and the cost have the whole conversation.
fn totals(result: &Value) -> impl Iterator<Item = Totals> {
    let names = ["inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens"];
    let models = result["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
    let all = models.map(|model| tokens_named(model, names)).reduce(Tokens::plus);
    let whole = match result["total_cost_usd"].as_f64().filter(|usd| (0.0..=MOST_USD).contains(usd)) {
        Some(usd) => Some(Totals::Bill { tokens: all, usd }),
        None => all.map(Totals::OfConversation),
    };
    tokens(&result["usage"]).map(Totals::OfRun).into_iter().chain(whole)
}

fn window(info: &Value) -> Option<Window> {
    Some(Window { left: (1.0 - info["utilization"].as_f64()?).clamp(0.0, 1.0), resets_at: resets_at(info)? })
}

fn resets_at(info: &Value) -> Option<Time> {
    clock::from_epoch(info["resetsAt"].as_f64()?)
}
