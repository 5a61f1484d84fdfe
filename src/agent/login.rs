//! The logins that confined agents use. Each is a home under the state directory, with a CLI's directory in it.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Agent, Cli, Kind};
use crate::base::files;
use crate::base::secrets::{self, Variable};
use crate::base::text;
use crate::config::{Config, own_command};

/// An agent that starts one of the CLIs that we know.
#[derive(Clone, Copy)]
pub struct Account<'a> {
    /// The agent's, or for a plain command its CLI's kind.
    pub name: &'a str,
    pub kind: Kind,
    pub cli: &'static Cli,
}

impl Agent {
    pub fn account(&self) -> Option<Account<'_>> {
        let kind = self.cli_kind()?;
        Some(Account { name: self.name.as_deref().unwrap_or(kind.name()), kind, cli: kind.cli()? })
    }
}

impl Account<'_> {
    /// A file name for it. Two names that differ only in unusual characters still get two.
    pub fn file_name(&self) -> String {
        let is_plain = self.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if is_plain && !self.name.is_empty() { self.name.to_owned() } else { text::digest(self.name) }
    }

    /// Where `login` keeps this agent's login.
    pub fn login_home(&self, config: &Config) -> PathBuf {
        logins(config, self.kind).join(self.file_name())
    }

    /// The file of its own login, or else that of its kind, or of the first agent of its kind which has one.
    pub fn login_file(&self, config: &Config) -> Option<PathBuf> {
        let mut others = Vec::from_iter(files::entries(&logins(config, self.kind)));
        others.sort();
        let homes = [self.login_home(config), logins(config, self.kind).join(self.kind.name())]
            .into_iter()
            .chain(others);
        homes.map(|home| self.file_in(&home)).find(|file| file.symlink_metadata().is_ok())
    }

    pub fn file_in(&self, home: &Path) -> PathBuf {
        home.join(self.cli.dir).join(self.cli.login.file)
    }

    /// Whether a confined run would have a login or a key, as far as we can tell.
    pub fn has_credentials(&self, config: &Config) -> bool {
        let around = &config.surroundings;
        let keys = self.cli.key_variables(around);
        let is_set = |name: &String| (around.variable)(name).is_some_and(|value| !value.is_empty());
        let is_in_settings = |(_, text): &(_, Option<String>)| {
            text.iter().any(|text| self.cli.keys.iter().any(|key| text.contains(key)))
        };
        keys.iter().any(is_set)
            || self.login_file(config).is_some()
            || self.cli.owners_settings(around).iter().any(is_in_settings)
    }

    /// The arguments of this program that log it in.
    pub fn login_arguments(&self) -> String {
        format!("login {}", text::quote(self.name))
    }

    pub fn login_command(&self, config: &Config) -> String {
        own_command(config, &self.login_arguments())
    }
}

/// Has the tokens of all logins, and the keys in the owner's settings for each CLI, kept off cards and remotes. A CLI
/// may renew its token at any time, so call this often.
pub fn guard_tokens(config: &Config) {
    let mut found = Vec::new();
    for (kind, cli) in Kind::all().filter_map(|kind| Some((kind, kind.cli()?))) {
        for home in files::entries(&logins(config, kind)) {
            let content =
                files::read_own(&home.join(cli.dir).join(cli.login.file)).ok().flatten().unwrap_or_default();
            let text = String::from_utf8_lossy(&content);
            let values = serde_json::from_str(&text)
                .map_or_else(|_| vec![text.trim().to_owned()], |json| tokens(&json));
            let name = format!("the login of {}", kind.name());
            found.extend(values.into_iter().filter_map(|value| Variable::new(name.clone(), &value)));
        }
        for (file, text) in cli.owners_settings(&config.surroundings) {
            // What looks like a key in the owner's instructions is most likely an example.
            if let Some(text) = text
                && !file.ends_with(".md")
            {
                let variable = |(name, value)| Variable::new(format!("{name} in {}/{file}", cli.dir), value);
                found.extend(keys_in_settings(&text).filter_map(variable));
            }
        }
    }
    secrets::learn(found);
}

fn tokens(json: &Value) -> Vec<String> {
    let entries = json.as_object().into_iter().flatten();
    let of_entry = |(key, value): (&String, &Value)| match value.as_str() {
        Some(token) if secrets::is_secret_name(key) => vec![token.to_owned()],
        _ => tokens(value),
    };
    entries.flat_map(of_entry).collect()
}

/// The name and the value of each key in JSON, TOML or a `.env` file. The text is not parsed, since an agent's copy
/// also has its comments.
fn keys_in_settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r#"([A-Za-z0-9_-]+)["']?[ \t]*[=:][ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s"',{}\[\]]+))"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    SETTING.captures_iter(text).filter_map(|found| {
        let (_, [name, value]) = found.extract();
        let is_header = name.eq_ignore_ascii_case("authorization");
        let value = if is_header { value.rsplit(' ').next()? } else { value };
        ((is_header || secrets::is_secret_name(name)) && !only_points_to_a_key(name, value))
            .then_some((name, value))
    })
}

/// Whether a setting says where a key is found. Honest commits name the same variables, files and programs.
fn only_points_to_a_key(name: &str, value: &str) -> bool {
    const ENDINGS: [&str; 10] =
        ["ENV_KEY", "ENV", "VAR", "FILE", "PATH", "URL", "HELPER", "COMMAND", "CMD", "INSTRUCTIONS"];
    let (name, variable) = (name.to_ascii_uppercase(), value.trim_matches(['$', '{', '}']));
    let is_a_variable =
        variable.contains('_') && variable.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'));
    is_a_variable || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn logins(config: &Config, kind: Kind) -> PathBuf {
    config.state_dir.join("logins").join(kind.name())
}
