//! `sandbox:`, which is a switch or a mapping that widens the default. The lists of the config and of `.karr` add up.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Deserializer};

use super::Surroundings;
use super::value::{self, kinds, or, set};
use crate::base::text;
use crate::base::yaml::Node;

const FORMS: &str = "`on`, `off`, or a mapping with `read`, `write`, `env` or `unix_sockets`";

/// Which of a board's commands are confined.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Extent {
    /// All but a plain command in the owner's checkout.
    #[default]
    Usual,
    On,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Access {
    Read,
    /// It includes reading.
    Write,
}

/// A path that the owner has opened to confined commands.
#[derive(Clone, Debug)]
pub struct Opening {
    pub access: Access,
    pub path: PathBuf,
    /// The settings file that lists it.
    pub file: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct SandboxSettings {
    pub extent: Extent,
    pub openings: Vec<Opening>,
    /// The names of the variables that are passed on.
    pub env: Vec<String>,
    pub unix_sockets: bool,
}

impl Access {
    pub fn key(self) -> &'static str {
        match self {
            Access::Read => "read",
            Access::Write => "write",
        }
    }
}

impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: sandbox.{}: {}", self.file.display(), self.access.key(), self.path.display())
    }
}

pub(super) enum SandboxValue {
    Switch(Extent),
    Wider(SandboxKeys),
}

/// A mistyped key is an error here, as the board would otherwise pay for a run that cannot build.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SandboxKeys {
    read: Option<Paths>,
    write: Option<Paths>,
    env: Option<Variables>,
    unix_sockets: Option<bool>,
}

impl SandboxSettings {
    /// A digest that changes with these settings and with these commands, and so tells when they may do better.
    pub fn digest_with(&self, scripts: &[&Option<String>]) -> String {
        let openings = Vec::from_iter(self.openings.iter().map(|opening| (opening.access, &opening.path)));
        text::digest(format!("{:?}", (scripts, self.extent, openings, &self.env, self.unix_sockets)))
    }

    pub(super) fn apply(&mut self, value: SandboxValue, file: &Path, around: &Surroundings) {
        let keys = match value {
            SandboxValue::Switch(extent) => return self.extent = extent,
            SandboxValue::Wider(keys) => keys,
        };
        // A board that says what its sandbox is to allow wants one, whatever the config says of the others.
        if self.extent == Extent::Off {
            self.extent = Extent::Usual;
        }
        for (access, paths) in [(Access::Read, keys.read), (Access::Write, keys.write)] {
            self.openings.extend(or(paths, Vec::new()).iter().map(|path| Opening {
                access,
                path: around.expand_from(file.parent().unwrap_or(file), path),
                file: file.to_owned(),
            }));
        }
        self.env.extend(or(keys.env, Vec::new()));
        set(&mut self.unix_sockets, keys.unix_sockets);
    }
}

impl<'de> Deserialize<'de> for SandboxValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<SandboxValue, D::Error> {
        value::word_or_mapping(deserializer, FORMS, switch, SandboxValue::Wider)
    }
}

fn switch(word: &str) -> Result<SandboxValue> {
    let node = Node::from(word);
    match node.as_bool() {
        Some(true) => Ok(SandboxValue::Switch(Extent::On)),
        Some(false) => Ok(SandboxValue::Switch(Extent::Off)),
        None => bail!("{} is unknown; write {FORMS}", value::shown(&node)),
    }
}

kinds! {
    Paths(Vec<PathBuf>) = paths;
    Variables(Vec<String>) = variables;
}

fn paths(node: &Node) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for item in node.as_list().unwrap_or(std::slice::from_ref(node)) {
        let path = match item {
            // YAML takes this for no value, which nobody means in a list of paths.
            Node::Bare(text) if text == "~" => text.clone(),
            _ if item.is_null() => continue,
            _ => value::string(item)?.trim().to_owned(),
        };
        let shown = value::shown(item);
        let is_anchored = ["/", "~", ".", ".."].iter().any(|start| Path::new(&path).starts_with(start));
        ensure!(is_anchored, "{shown} is no full path; start it with /, ~/ or ./");
        if path.contains(['*', '$']) || path.contains(", ") {
            bail!("{shown} is not one plain path; list each, as in [~/.npmrc, ~/.m2], with no * and no $");
        }
        paths.push(path.into());
    }
    Ok(paths)
}

fn variables(node: &Node) -> Result<Vec<String>> {
    let names = value::names(node)?;
    for name in &names {
        // What follows the sign may be a secret, so it is not repeated.
        if let Some((name, _)) = name.split_once('=') {
            bail!(
                "{} is given a value; write only its name, and set it for the tick",
                value::shown(&name.into())
            );
        }
        ensure!(
            value::is_variable_name(name),
            "{} is no variable's name; write one like DATABASE_URL",
            value::shown(&name.as_str().into())
        );
        if ["HOME", "TMPDIR"].contains(&name.as_str()) {
            bail!("a confined command has a {name} of its own; open what it needs with `read` or `write`");
        }
    }
    Ok(names)
}
