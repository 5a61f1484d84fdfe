//! Talking to a remote, and fetching from it. Most of what travels here is this program's own bookkeeping, so the
//! owner's hooks and signatures stay out of it. Only a push of code runs the hooks.

use std::time::Duration;

use anyhow::{Result, bail};

use super::program::{Call, NO_HOOKS, Output};
use super::remote::{Cargo, Urls, userinfo};
use super::{Oid, Remote, Repo};

/// Names the clone whose fetch or push is in progress, for the hooks of a remote on the same machine.
const TRANSPORT_VARIABLE: &str = "KARR_TRANSPORT_OF";

impl Repo {
    /// Whether this process was started by a git hook during this very clone's fetch or push.
    pub fn is_inside_own_transport(&self) -> bool {
        std::env::var_os(TRANSPORT_VARIABLE).is_some_and(|clone| clone == self.common_dir())
    }
}

impl Remote<'_> {
    /// Fetches `refspec`. With a wildcard, refs that the remote no longer has are pruned.
    pub fn fetch(&self, refspec: &str) -> Result<()> {
        self.fetch_all(&[refspec])
    }

    /// [`Remote::fetch`] of several refspecs in one conversation.
    pub fn fetch_all(&self, refspecs: &[&str]) -> Result<()> {
        self.fetch_with(&[], refspecs)
    }

    /// Fetches commits that have no parents, and gives them no name.
    pub(super) fn fetch_commits(&self, commits: impl IntoIterator<Item = Oid>) -> Result<()> {
        let ids = Vec::from_iter(commits.into_iter().map(|commit| commit.to_string()));
        if ids.is_empty() {
            return Ok(());
        }
        // Without history there is nothing in common to find, and git would offer every card that this clone has.
        self.fetch_with(
            &["-c", "fetch.negotiationAlgorithm=noop"],
            &Vec::from_iter(ids.iter().map(String::as_str)),
        )
    }

    fn fetch_with(&self, settings: &[&str], refspecs: &[&str]) -> Result<()> {
        let options = [
            "-c",
            "fetch.pruneTags=false",
            "-c",
            "core.fsync=loose-object",
            "fetch",
            "--prune",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--no-write-commit-graph",
            // A partial clone would leave the texts behind.
            "--no-filter",
            // A configured refspec such as `refs/*:refs/*` would overwrite unpublished work.
            "--refmap=",
            "--stdin",
            self.name(),
        ];
        let fetch =
            || self.converse(self.call(settings.iter().chain(&options).copied()).input(refspecs.join("\n")));
        let mut output = fetch()?;
        if output.met_a_lock() {
            let mut was_abandoned = self.repo.remove_abandoned_locks()?;
            for (_, destination) in refspecs.iter().filter_map(|refspec| refspec.split_once(':')) {
                was_abandoned |= self.repo.remove_abandoned_lock_of(destination)?;
            }
            if was_abandoned {
                output = fetch()?;
            }
        }
        if !output.succeeded() {
            bail!("cannot fetch from {}: {}", self.name(), output.complaint());
        }
        Ok(())
    }

    /// Whether the remote has a ref that matches `pattern`. Never prompts, and takes 10 s at most.
    pub fn has(&self, pattern: &str) -> Result<bool> {
        let call = self.call(["ls-remote", self.name(), pattern]).in_passing(Duration::from_secs(10));
        // The pattern also matches the tail of a longer name.
        Ok(self.ask(call, "reach")?.contains(&format!("\t{}", pattern.trim_end_matches('*'))))
    }

    /// Every ref that it has, as git prints them.
    pub(super) fn list_refs(&self) -> Result<String> {
        // In the first version of git's protocol the refs are the remote's greeting, which saves asking for them.
        let protocol =
            self.repo.setting("protocol.version").is_none().then_some(["-c", "protocol.version=0"]);
        let arguments = protocol.into_iter().flatten().chain(["ls-remote", "--symref", self.name()]);
        self.ask(self.call(arguments), "fetch from")
    }

    /// Whether it also answers to a process that has no ssh agent, as under a timer.
    pub fn answers_without_ssh_agent(&self) -> bool {
        let call = self.call(["ls-remote", self.name(), "HEAD"]).in_passing(Duration::from_secs(10));
        self.ask(call.variable("SSH_AUTH_SOCK", ""), "reach").is_ok()
    }

    pub(super) fn call<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Call {
        let options: &[&str] = match self.cargo {
            Cargo::Bookkeeping => &["-c", NO_HOOKS],
            Cargo::Code => &[],
        };
        self.repo.git(options.iter().copied().chain(arguments)).over_the_network()
    }

    /// What the call prints. `verb` says in an error what could not be done.
    fn ask(&self, call: Call, verb: &str) -> Result<String> {
        let output = self.converse(call)?;
        if !output.succeeded() {
            bail!("cannot {verb} {}: {}", self.name(), output.complaint());
        }
        Ok(output.stdout)
    }

    /// Runs a call that talks to the remote.
    pub(super) fn converse(&self, call: Call) -> Result<Output> {
        let call = call.variable(TRANSPORT_VARIABLE, self.repo.common_dir());
        let mut output = call.batch_ssh_if_unattended(self.repo.setting("core.sshCommand")).output()?;
        if !output.succeeded() {
            // Git also prints `token@host` on its own, where it no longer looks like a URL.
            let Urls { fetch, push } = self.urls()?;
            for userinfo in push.iter().chain([&fetch]).filter_map(|url| userinfo(url)) {
                output.stderr = output.stderr.replace(userinfo, "");
            }
        }
        Ok(output)
    }
}
