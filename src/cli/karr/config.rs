//! `karr config`, `karr disable` and `karr enable`

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::context::Context;
use super::flags::Flags;
use super::render::align;
use crate::base::text::{one_line, printable};
use crate::base::yaml::Node;
use crate::board::{BoardConfig, settings};
use crate::cli::asking::Needs;
use crate::cli::console::{Usage, outln};
use crate::cli::environment::keep_to_own_board;

/// Show or change the board's settings
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  karr config\n  karr config get claim_timeout\n  karr config set defaults.status todo"
)]
pub struct Args {
    /// show, get or set
    #[arg(default_value = "show")]
    action: String,
    /// A key such as board.name
    key: Option<String>,
    /// The value to set
    value: Option<String>,
    /// Show the built-in values instead; needs no repository
    #[arg(long)]
    pub defaults: bool,
}

impl Args {
    pub fn needs(&self) -> Needs {
        if self.action == "set" { Needs::Owner } else { Needs::ToRead }
    }
}

/// Keep karr-foundation from working this board, on every machine
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr disable --reason 'Release freeze'")]
pub struct DisableArgs {
    /// Why, for whoever wonders later
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

enum Request<'a> {
    Show,
    Get(&'a str),
    Set(&'a str, &'a str),
}

impl Args {
    fn request(&self) -> Result<Request<'_>> {
        let misuse = |text: &str| Err(Usage(text.to_owned()).into());
        match (self.action.as_str(), self.key.as_deref(), self.value.as_deref()) {
            ("show", None, _) => Ok(Request::Show),
            ("get", Some(key), None) => Ok(Request::Get(key)),
            ("set", ..) if self.defaults => misuse("the built-in values cannot be set; leave out --defaults"),
            ("set", Some(key), Some(value)) => Ok(Request::Set(key, value)),
            ("show", ..) => misuse("`show` takes no key. For one value, run:\nkarr config get KEY"),
            ("get", ..) => misuse("`get` takes one key:\nkarr config get KEY"),
            ("set", ..) => misuse("`set` takes a key and a value:\nkarr config set KEY VALUE"),
            (other, ..) => bail!("unknown action {other:?}; there are show, get and set:\nkarr config show"),
        }
    }
}

pub fn show_defaults(args: &Args, flags: Flags) -> Result<()> {
    print(&args.request()?, &BoardConfig::default(), flags)
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let request = args.request()?;
    if let Request::Set(key, text) = request {
        return set(key, text, context);
    }
    context.require_board()?;
    print(&request, &context.board.config()?, context.flags)
}

fn print(request: &Request, config: &BoardConfig, flags: Flags) -> Result<()> {
    let rows = rows("", config.tree());
    match *request {
        Request::Get(key) => {
            let value = config.get(key);
            if value.is_none() {
                settings::check_unset(key, rows.iter().map(|(key, _)| key.as_str()))?;
            }
            match value {
                _ if flags.json => outln!("{}", json!({key: value.map_or(Value::Null, Node::to_json)})),
                value => outln!("{}", printable(&value.map(describe).unwrap_or_default())),
            }
        }
        _ if flags.json => outln!("{}", config.tree().to_json()),
        _ if flags.compact => rows.iter().for_each(|(key, value)| outln!("{key}={value}")),
        _ => outln!(
            "{}",
            align(&rows.into_iter().map(|(key, value)| vec![key, value]).collect::<Vec<_>>(), "  ")
                .join("\n")
        ),
    }
    Ok(())
}

/// Dotted keys with their values.
fn rows(key: &str, node: &Node) -> Vec<(String, String)> {
    let Some(map) = node.as_map() else { return vec![(one_line(key), one_line(&describe(node)))] };
    let dot = if key.is_empty() { "" } else { "." };
    map.iter().flat_map(|(inner, value)| rows(&format!("{key}{dot}{inner}"), value)).collect()
}

/// A value on one line. A status or class is its name, with its other settings in brackets.
fn describe(node: &Node) -> String {
    match node {
        Node::List(items) => items.iter().map(describe).collect::<Vec<_>>().join(", "),
        Node::Map(map) => {
            let others = map.iter().filter(|(key, _)| *key != "name");
            let others = others
                .map(|(key, value)| format!("{key}: {}", describe(value)))
                .collect::<Vec<_>>()
                .join(", ");
            match node.get("name").map(describe) {
                Some(name) if others.is_empty() => name,
                Some(name) => format!("{name} ({others})"),
                None => others,
            }
        }
        scalar => scalar.as_str().unwrap_or_default().to_owned(),
    }
}

fn set(key: &str, text: &str, context: &Context) -> Result<()> {
    // Before the pull, so that a mistyped key costs no round trip.
    settings::check_writable(key)?;
    let written = context.write(|| context.board.configure(|config| config.with_setting(key, text)))?;
    let value = written.value.get(key).cloned().unwrap_or_else(Node::null);
    context.conclude(
        written,
        json!({"key": key, "value": value.to_json()}),
        &format!("Set {key} = {}", one_line(&describe(&value))),
    )
}

pub fn disable(args: &DisableArgs, context: &Context) -> Result<()> {
    keep_to_own_board(Some(context.board.repo()), "karr disable")?;
    let reason = args.reason.as_deref();
    let written = context.write(|| context.board.configure(|config| config.disable(reason)))?;
    let (mut json, mut text) =
        (json!({"foundation": {"enabled": 0}}), "Board disabled for karr-foundation".to_owned());
    if let Some(reason) = reason {
        json["foundation"]["reason"] = reason.into();
        text += &format!(": {}", one_line(reason));
    }
    context.conclude(written, json, &text)
}

pub fn enable(context: &Context) -> Result<()> {
    let written = context.write(|| context.board.configure(BoardConfig::enable))?;
    context.conclude(written, json!({"foundation": {"enabled": 1}}), "Board enabled for karr-foundation")
}
