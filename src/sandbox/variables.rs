//! The environment of a confined command. It starts empty, and gets only what describes the machine.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::base::secrets;
use crate::config::{Config, Destination, Webhook};

pub(super) type Variables = BTreeMap<String, OsString>;

/// A name that ends in `*` stands for all that start with it.
const KEPT: [&str; 21] = [
    "PATH",
    "LANG",
    "LANGUAGE",
    "LC_*",
    "TZ",
    "TERM",
    "COLORTERM",
    "NO_COLOR",
    "USER",
    "LOGNAME",
    "SHELL",
    "KARR_*",
    "GIT_CONFIG_NOSYSTEM",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
];

/// These name certificate authorities, in files that have to be readable too.
const AUTHORITIES: [&str; 9] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "PIP_CERT",
];

pub(super) fn kept(config: &Config) -> Variables {
    let mut variables = inherited(KEPT.iter().chain(&AUTHORITIES));
    // `KARR_*` is meant for our own variables. One that is named like a secret is the owner's, and is withheld.
    variables.retain(|name, _| !secrets::is_secret_name(name));
    for channel in &config.notify {
        if let Destination::Discord(Webhook::Variable { variable, .. })
        | Destination::Slack(Webhook::Variable { variable, .. }) = &channel.destination
        {
            variables.remove(variable);
        }
    }
    variables
}

pub(super) fn authorities(variables: &Variables) -> Vec<PathBuf> {
    let named = AUTHORITIES.iter().filter_map(|name| variables.get(*name));
    named.map(PathBuf::from).filter(|path| path.is_absolute()).collect()
}

/// The variables of this process with these names.
pub(super) fn inherited(names: impl IntoIterator<Item = impl AsRef<str>>) -> Variables {
    let names = Vec::from_iter(names);
    let is_named = |name: &str| {
        let mut wanted = names.iter().map(AsRef::as_ref);
        wanted.any(|wanted| wanted.strip_suffix('*').map_or(wanted == name, |start| name.starts_with(start)))
    };
    let all = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    all.filter(|(name, _)| is_named(name)).collect()
}

/// Java reads neither `HOME` nor `TMPDIR`.
pub(super) fn java_options(home: &Path, scratch: &Path) -> String {
    format!(r#"-Duser.home="{}" -Djava.io.tmpdir="{}""#, home.display(), scratch.display())
}
