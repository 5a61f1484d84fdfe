//! `forge:`, which is the name of a kind of forge, or a mapping that says more about it.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Deserializer};

use super::value::{self, Names, kinds, or};
use crate::base::secrets;
use crate::base::yaml::Node;

const FORMS: &str = "`github`, `gitea`, `off`, or a mapping with `kind`";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ForgeKind {
    GitHub,
    Gitea,
}

/// What is not given is taken from `origin`, or from the kind's usual variables.
#[derive(Clone, Debug, PartialEq)]
pub struct ForgeSettings {
    pub kind: ForgeKind,
    /// Without a `/` at its end.
    pub url: Option<String>,
    /// `OWNER/NAME`.
    pub repo: Option<String>,
    pub token_env: Option<String>,
    pub label: String,
    pub trusted: Vec<String>,
    /// Logins whose remarks reach no agent, although they may push.
    pub ignored: Vec<String>,
}

impl ForgeKind {
    pub const NAMES: [(&str, ForgeKind); 2] = [("github", ForgeKind::GitHub), ("gitea", ForgeKind::Gitea)];

    pub fn name(self) -> &'static str {
        ForgeKind::NAMES[self as usize].0
    }

    /// Where its own tools look for a token.
    pub fn token_variables(self) -> &'static [&'static str] {
        match self {
            ForgeKind::GitHub => {
                &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"]
            }
            ForgeKind::Gitea => &["GITEA_TOKEN"],
        }
    }
}

impl ForgeSettings {
    pub fn of(kind: ForgeKind) -> ForgeSettings {
        ForgeSettings {
            kind,
            url: None,
            repo: None,
            token_env: None,
            label: "karr".to_owned(),
            trusted: Vec::new(),
            ignored: Vec::new(),
        }
    }

    /// Every variable that may hold its token.
    pub fn token_variables(&self) -> Vec<String> {
        let usual = self.kind.token_variables().iter().map(|name| (*name).to_owned());
        self.token_env.iter().cloned().chain(usual).collect()
    }
}

/// Whether the text is `OWNER/NAME`, and so can stand in the path of a URL.
pub fn is_repository_name(text: &str) -> bool {
    let is_name = |name: &str| {
        name.contains(|c| c != '.') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    text.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}

/// `None` if it is switched off.
pub(super) struct ForgeValue(pub Option<ForgeSettings>);

/// A mistyped key is an error here, as the token would otherwise go to another host than was meant.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ForgeKeys {
    kind: KindName,
    url: Option<Url>,
    repo: Option<RepositoryName>,
    token_env: Option<TokenVariable>,
    label: Option<Label>,
    trusted: Option<Names>,
    ignored: Option<Names>,
}

impl<'de> Deserialize<'de> for ForgeValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<ForgeValue, D::Error> {
        value::word_or_mapping(deserializer, FORMS, short_form, long_form)
    }
}

fn short_form(word: &str) -> Result<ForgeValue> {
    let node = Node::from(word);
    match value::choice(&node, &ForgeKind::NAMES) {
        Ok(kind) => Ok(ForgeValue(Some(ForgeSettings::of(kind)))),
        Err(_) if node.as_bool() == Some(false) => Ok(ForgeValue(None)),
        Err(_) => bail!("{} is unknown; write {FORMS}", value::shown(&secrets::mask(word).into())),
    }
}

fn long_form(keys: ForgeKeys) -> ForgeValue {
    let usual = ForgeSettings::of(keys.kind.into());
    let logins = |names: Option<Names>| {
        let names: Vec<String> = or(names, Vec::new());
        names.iter().map(|login| login.trim_start_matches('@').to_owned()).collect()
    };
    ForgeValue(Some(ForgeSettings {
        url: keys.url.map(Into::into),
        repo: keys.repo.map(Into::into),
        token_env: keys.token_env.map(Into::into),
        label: or(keys.label, usual.label),
        trusted: logins(keys.trusted),
        ignored: logins(keys.ignored),
        kind: usual.kind,
    }))
}

kinds! {
    KindName(ForgeKind) = |node| value::choice(node, &ForgeKind::NAMES);
    Url(String) = url;
    RepositoryName(String) = repository_name;
    TokenVariable(String) = token_variable;
    Label(String) = label;
}

/// The complaints do not repeat the value, which may have a token in it.
fn url(node: &Node) -> Result<String> {
    let url = value::string(node)?.trim().trim_end_matches('/').to_owned();
    ensure!(!url.contains('@'), "it has a name or a token in it; remove that, and use `token_env`");
    let parsed = url.parse::<ureq::http::Uri>().ok();
    let is_plain =
        parsed.is_some_and(|url| matches!(url.scheme_str(), Some("http" | "https")) && url.query().is_none());
    ensure!(is_plain, "it is not the address of a server; write one like https://git.example.org");
    Ok(url)
}

fn repository_name(node: &Node) -> Result<String> {
    let text = value::string(node)?;
    let name = text.trim().trim_matches('/').trim_end_matches(".git");
    ensure!(is_repository_name(name), "it is not a repository's name; write it as OWNER/NAME");
    Ok(name.to_owned())
}

fn token_variable(node: &Node) -> Result<String> {
    let text = value::string(node)?;
    let name = text.trim().trim_start_matches('$').trim_matches(['{', '}']);
    let is_a_token = secrets::mask(name) != name || (name.len() >= 32 && hex::decode(name).is_ok());
    ensure!(
        value::is_variable_name(name) && !is_a_token,
        "it is no variable's name; write one like FORGE_TOKEN, and set that to the token for the tick"
    );
    // Confined commands keep the other variables that start like our own.
    ensure!(
        !name.starts_with("KARR_") || secrets::is_secret_name(name),
        "agents would see {name}; choose a name that ends in _TOKEN"
    );
    Ok(name.to_owned())
}

fn label(node: &Node) -> Result<String> {
    let label = value::string(node)?.trim().to_owned();
    ensure!(
        !label.is_empty() && !label.contains(','),
        "{} is not one label; write one like karr",
        value::shown(node)
    );
    Ok(label)
}
