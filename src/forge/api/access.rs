//! Where a board's forge is, and the token for it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use ureq::http::Uri;

use crate::base::clock::SECOND;
use crate::base::secrets::{self, Variable};
use crate::config::{ForgeKind, ForgeSettings, is_repository_name};
use crate::git::{ORIGIN, Repo};
use crate::process::{self, Ending};
use crate::run::Machine;

const GITHUB: &str = "github.com";

pub struct Access {
    pub(super) kind: ForgeKind,
    pub(super) api_url: String,
    /// `OWNER/NAME`.
    pub(super) repository: String,
    pub(super) token: String,
    /// Such as `$GH_TOKEN`, or `gh`.
    pub token_source: String,
}

/// A forge's own site, and a repository there.
#[derive(Debug, PartialEq)]
struct Address {
    site: String,
    repository: String,
}

impl Access {
    /// From then on this process masks the token, and pushes no commit that has it.
    pub fn find(machine: &Machine, repo: &Repo, settings: &ForgeSettings) -> Result<Access> {
        let Address { site, repository } = address(repo, settings)?;
        let host = host_of(&site);
        let set = |name: &str| {
            let value =
                (machine.config.surroundings.variable)(name).filter(|value| !value.trim().is_empty())?;
            Some((value.trim().to_owned(), format!("${name}")))
        };
        let names = settings
            .token_env
            .as_deref()
            .map_or(usual_variables(settings, &host).to_vec(), |name| vec![name]);
        let asks_gh = settings.kind == ForgeKind::GitHub && settings.token_env.is_none();
        let found = names.iter().find_map(|name| set(name));
        let Some((token, token_source)) = found.or_else(|| asks_gh.then(|| from_gh(machine, &host))?) else {
            let gh = if asks_gh { ", or log in with `gh auth login`" } else { "" };
            bail!("there is no token for {site}; set ${} where the timer starts the tick{gh}", names[0]);
        };
        ensure!(
            token.bytes().all(|byte| byte.is_ascii_graphic()),
            "{token_source} has more than a token in it; set it to the token alone"
        );
        secrets::learn(Vec::from_iter(Variable::new(
            token_source.trim_start_matches('$').to_owned(),
            &token,
        )));
        Ok(Access {
            kind: settings.kind,
            api_url: api_url(settings.kind, &site),
            repository,
            token,
            token_source,
        })
    }

    /// The address of the repository's page. It needs neither a token nor the network.
    pub fn page(repo: &Repo, settings: &ForgeSettings) -> Result<String> {
        address(repo, settings).map(|Address { site, repository }| format!("{site}/{repository}"))
    }

    /// Whether it is a Gitea on this very machine, which has no limit and no other users to be spared.
    pub fn is_at_hand(repo: &Repo, settings: &ForgeSettings) -> bool {
        settings.kind == ForgeKind::Gitea
            && address(repo, settings).is_ok_and(|found| is_at_hand(settings.kind, &found.site))
    }
}

pub(super) fn is_at_hand(kind: ForgeKind, url: &str) -> bool {
    let host = host_of(url);
    let is_loopback =
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    kind == ForgeKind::Gitea && is_loopback
}

fn address(repo: &Repo, settings: &ForgeSettings) -> Result<Address> {
    let origin = repo.remote_named(ORIGIN)?.with_context(|| {
        format!(
            "there is no remote named {ORIGIN} to push the cards' branches to; add it with `git remote add`"
        )
    })?;
    let of_origin = || {
        origin.url().as_deref().and_then(parse_remote).with_context(|| {
            format!("the URL of {ORIGIN} names no repository on a forge; give `url` and `repo` under `forge`")
        })
    };
    let site = match (&settings.url, settings.kind) {
        (Some(url), _) if host_of(url).strip_prefix("api.").is_some_and(is_hosted_by_github) => {
            url.replacen("api.", "", 1)
        }
        (Some(url), _) => url.trim_end_matches("/api/v1").trim_end_matches("/api/v3").to_owned(),
        (None, ForgeKind::GitHub) => match of_origin() {
            Ok(found) if !is_an_alias_of_github(&host_of(&found.site)) => found.site,
            _ => format!("https://{GITHUB}"),
        },
        (None, ForgeKind::Gitea) => of_origin()?.site,
    };
    let repository = settings.repo.clone().map_or_else(|| of_origin().map(|found| found.repository), Ok)?;
    // People paste the address of the repository's page.
    Ok(Address { site: site.trim_end_matches(&format!("/{repository}")).to_owned(), repository })
}

/// For a URL without userinfo. The port of ssh says nothing about that of the site.
fn parse_remote(url: &str) -> Option<Address> {
    let (scheme, host, path) = match url.split_once("://") {
        Some((scheme @ ("http" | "https"), rest)) => {
            rest.split_once('/').map(|(host, path)| (scheme, host, path))?
        }
        Some(("ssh" | "git", rest)) => {
            rest.split_once('/').and_then(|(host, path)| Some(("https", host.split(':').next()?, path)))?
        }
        Some(_) => return None,
        None => url.split_once(':').map(|(host, path)| ("https", host, path))?,
    };
    let path = format!("/{}", path.trim_matches('/').trim_end_matches(".git"));
    let (prefix, repository) = path.split_at(path.rmatch_indices('/').nth(1)?.0);
    let repository = repository.trim_start_matches('/').to_owned();
    is_repository_name(&repository)
        .then(|| Address { site: format!("{scheme}://{host}{prefix}"), repository })
}

/// People with several accounts give github.com another name in their ssh config.
fn is_an_alias_of_github(host: &str) -> bool {
    host.ends_with(".github.com")
        || host.starts_with("github.com-")
        || host == GITHUB
        || (host.contains("github") && !host.contains('.'))
}

fn host_of(site: &str) -> String {
    site.parse::<Uri>().ok().and_then(|url| Some(url.host()?.to_lowercase())).unwrap_or_default()
}

fn is_hosted_by_github(host: &str) -> bool {
    host == GITHUB || host.ends_with(".ghe.com")
}

fn api_url(kind: ForgeKind, site: &str) -> String {
    match (kind, host_of(site)) {
        (ForgeKind::Gitea, _) => format!("{site}/api/v1"),
        (ForgeKind::GitHub, host) if is_hosted_by_github(&host) => format!("https://api.{host}"),
        (ForgeKind::GitHub, _) => format!("{site}/api/v3"),
    }
}

/// A token for github.com goes to another host only if the owner has named that host as this board's forge.
fn usual_variables(settings: &ForgeSettings, host: &str) -> &'static [&'static str] {
    let all = settings.kind.token_variables();
    match settings.kind {
        ForgeKind::GitHub if is_hosted_by_github(host) => &all[2..],
        ForgeKind::GitHub if settings.url.is_none() => &all[..2],
        _ => all,
    }
}

/// Asked once for all boards, and with a deadline, since a keyring may wait for somebody to unlock it.
fn from_gh(machine: &Machine, host: &str) -> Option<(String, String)> {
    static TOKENS: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());
    let ask = || {
        let mut command = process::shell(r#"exec gh auth token --hostname "$0" 2> /dev/null"#, "/".as_ref());
        let (ending, output) = process::run_aside(command.arg(host), "", 10 * SECOND, &machine.stop).ok()?;
        Some(output.trim().to_owned()).filter(|token| ending == Ending::Exited(0) && !token.is_empty())
    };
    let mut tokens = TOKENS.lock().unwrap_or_else(PoisonError::into_inner);
    tokens.entry(host.to_owned()).or_insert_with(ask).clone().map(|token| (token, "gh".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_write_a_remote_gives_its_site_and_repository() {
        for (url, site) in [
            ("https://github.com/jo/shop.git", "https://github.com"),
            ("github.com:jo/shop", "https://github.com"),
            ("ssh://git.example.org:2222/jo/shop.git/", "https://git.example.org"),
            ("http://example.org:3000/git/jo/shop.git", "http://example.org:3000/git"),
        ] {
            assert_eq!(parse_remote(url), Some(Address { site: site.into(), repository: "jo/shop".into() }));
        }
        for url in ["/srv/jo/shop.git", "file:///srv/jo/shop", "https://example.org/shop", "host:jo/.."] {
            assert_eq!(parse_remote(url), None, "{url}");
        }
    }

    #[test]
    fn each_kind_of_github_has_its_own_address_and_variables() {
        let api = |site| api_url(ForgeKind::GitHub, site);
        assert_eq!(api("https://github.com"), "https://api.github.com");
        assert_eq!(api("https://acme.ghe.com"), "https://api.acme.ghe.com");
        assert_eq!(api("https://git.example.org"), "https://git.example.org/api/v3");
        let variables = |host| usual_variables(&ForgeSettings::of(ForgeKind::GitHub), host);
        assert_eq!(variables("github.com"), ["GH_TOKEN", "GITHUB_TOKEN"]);
        assert_eq!(variables("gitlab.example.org"), ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]);
        assert!(["ssh.github.com", "github.com-work", "github-work"].map(is_an_alias_of_github) == [true; 3]);
        assert!(!is_an_alias_of_github("github.example.org"));
    }
}
