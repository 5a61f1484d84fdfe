//! Fetching from a remote and pushing to it. Most of what travels here is this program's own bookkeeping, so the
//! owner's hooks and signatures stay out of it. Only a push of code runs the hooks.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::program::{Call, FLUSHED, NO_HOOKS, Output};
use super::push_error::classify;
use super::remote::{Cargo, Urls, shown, userinfo};
use super::{PushError, RefUpdate, Remote, Repo};
use crate::base::text;

/// Names the clone whose fetch or push is in progress, for the hooks of a remote on the same machine.
const TRANSPORT_VARIABLE: &str = "KARR_TRANSPORT_OF";

/// The key of git's configuration that remembers, as a digest, two URLs that lead to one repository.
const SAME_REPOSITORY: &str = "karr.sameRepository";

/// Passes a URL to git without showing its credentials in the list of processes.
const URL_VARIABLE: &str = "KARR_PUSH_URL";

impl Repo {
    /// Whether this process was started by a git hook during this very clone's fetch or push.
    pub fn is_inside_own_transport(&self) -> bool {
        std::env::var_os(TRANSPORT_VARIABLE).is_some_and(|clone| clone == self.common_dir())
    }
}

/// One of a remote's URLs for pushes.
#[derive(Clone, Copy)]
enum Target<'a> {
    Only(&'a str),
    /// Git would push to all of them, and the others may be public mirrors.
    OneOfSeveral(&'a str),
}

impl Remote<'_> {
    /// Fetches `refspec`. With a wildcard, refs that the remote no longer has are pruned.
    pub fn fetch(&self, refspec: &str) -> Result<()> {
        self.fetch_all(&[refspec])
    }

    /// [`Remote::fetch`] of several refspecs in one conversation.
    pub fn fetch_all(&self, refspecs: &[&str]) -> Result<()> {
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
            self.name(),
        ];
        let fetch = || self.converse(self.call(options.iter().chain(refspecs).copied()));
        let mut output = fetch()?;
        if output.met_a_lock() {
            let mut was_abandoned = self.repo.remove_abandoned_locks()?;
            for destination in refspecs.iter().filter_map(|refspec| refspec.rsplit(':').next()) {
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
        Ok(self.listing(call)?.contains(&format!("\t{}", pattern.trim_end_matches('*'))))
    }

    /// `None` if the remote has no commits yet.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let listing = self.listing(self.call(["ls-remote", "--symref", self.name(), "HEAD"]))?;
        let branch =
            |line: &str| Some(line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD")?.to_owned());
        Ok(listing.lines().find_map(branch))
    }

    /// Whether it also answers to a process that has no ssh agent, as under a timer.
    pub fn answers_without_ssh_agent(&self) -> bool {
        let call = self.call(["ls-remote", self.name(), "HEAD"]).in_passing(Duration::from_secs(10));
        self.listing(call.variable("SSH_AUTH_SOCK", "")).is_ok()
    }

    /// Makes all of these changes on the remote or none, each only if the ref there holds what it expects.
    pub fn push_leased(&self, updates: &[RefUpdate]) -> Result<(), PushError> {
        self.push_with(updates, None, false)
    }

    /// Makes these changes on the remote, whatever it holds.
    pub fn push_forced(&self, updates: &[RefUpdate]) -> Result<(), PushError> {
        self.push_with(updates, None, true)
    }

    /// Unless `forced`, the refs of the `wildcard` refspec are only created: no commit of ours descends from another.
    pub(super) fn push_with(
        &self,
        updates: &[RefUpdate],
        wildcard: Option<String>,
        forced: bool,
    ) -> Result<(), PushError> {
        let lease =
            |update: &RefUpdate| format!("--force-with-lease={}:{}", update.name, hex(update.expected));
        let options = if forced { vec!["--force".to_owned()] } else { updates.iter().map(lease).collect() };
        let refspecs = updates.iter().map(|update| format!("{}:{}", hex(update.new), update.name));
        let refspecs: Vec<String> = refspecs.chain(wildcard).collect();
        if refspecs.is_empty() {
            return Ok(());
        }
        let urls = self.urls()?;
        let target = match self.known_target(&urls) {
            Some(target) => target,
            None => self.find_target(&urls)?,
        };
        self.push(target, options, &refspecs)
    }

    /// Asks whether the remote lets this clone begin a push, and changes nothing. A hook there, which is how
    /// some forges refuse a reader, is not reached.
    pub fn probe_push(&self) -> Result<(), PushError> {
        let urls = self.urls()?;
        let Some(target) = self.known_target(&urls).or_else(|| targets(&urls).next()) else { return Ok(()) };
        self.push(target, vec!["--dry-run".to_owned()], &[":refs/karr-probe/write-access".to_owned()])
    }

    /// Whether it is known that pushes reach the repository that is fetched from.
    pub fn is_one_repository(&self) -> Result<bool> {
        Ok(self.known_target(&self.urls()?).is_some())
    }

    fn known_target<'u>(&self, urls: &'u Urls) -> Option<Target<'u>> {
        let proven = self.repo.setting(SAME_REPOSITORY);
        targets(urls).find(|target| target.url() == urls.fetch || proven == Some(pair_digest(urls, *target)))
    }

    /// Two URLs may be https and ssh for one repository, or an upstream and its fork, and their spelling cannot
    /// tell which. So an empty ref is pushed through the one and looked for through the other.
    fn find_target<'u>(&self, urls: &'u Urls) -> Result<Target<'u>, PushError> {
        let (name, commit) =
            (format!("refs/karr-probe/{:016x}", fastrand::u64(..)), self.repo.store_anonymous()?);
        for target in targets(urls) {
            self.push(target, Vec::new(), &[format!("{commit}:{name}")])?;
            let has_arrived = self.has(&name);
            // One that stays behind says nothing, and is in nobody's way.
            let _ = self.push(target, Vec::new(), &[format!(":{name}")]);
            if has_arrived? {
                self.repo.set_setting(SAME_REPOSITORY, Some(&pair_digest(urls, target)))?;
                return Ok(target);
            }
        }
        let pushes: Vec<String> = urls.push.iter().map(|url| shown(url)).collect();
        Err(PushError::Misdirected(format!(
            "{} fetches from {} but pushes to another repository, {}. Give the board a remote with one URL \
             (`git remote add cards URL`, then `karr remote cards`), or none (`karr remote --none`)",
            self.name(),
            shown(&urls.fetch),
            pushes.join(" and ")
        )))
    }

    fn push(&self, target: Target, mut options: Vec<String>, refspecs: &[String]) -> Result<(), PushError> {
        let (naming, name) = match target {
            Target::Only(_) => (None, self.name()),
            Target::OneOfSeveral(_) => {
                (Some(format!("--config-env=remote.karr-push.url={URL_VARIABLE}")), "karr-push")
            }
        };
        // A remote on this machine is served by our own child, whose maintenance would detach and run on.
        let local_path = self.local_path(target.url());
        if local_path.is_some() && self.repo.setting(&format!("remote.{name}.receivepack")).is_none() {
            options.push(format!("--receive-pack=git -c receive.autogc=false -c {FLUSHED} receive-pack"));
        }
        let not_a_mirror = format!("remote.{name}.mirror=false");
        let send = |atomic: &str| {
            let fixed = [
                "-c",
                &not_a_mirror,
                "push",
                "--porcelain",
                "--no-signed",
                "--no-follow-tags",
                "--recurse-submodules=no",
                atomic,
            ];
            let options = options.iter().map(String::as_str);
            let refspecs = refspecs.iter().map(String::as_str);
            let arguments =
                naming.as_deref().into_iter().chain(fixed).chain(options).chain([name]).chain(refspecs);
            self.converse(self.call(arguments).variable(URL_VARIABLE, target.url()))
        };
        let mut atomic = "--atomic";
        let mut output = send(atomic)?;
        if output.stderr.contains("does not support --atomic") {
            atomic = "--no-atomic";
            output = send(atomic)?;
        }
        if output.met_a_lock()
            && let Some(Ok(Some(remote))) = local_path.map(Repo::open)
            && remote.remove_abandoned_locks()?
        {
            output = send(atomic)?;
        }
        if output.succeeded() { Ok(()) } else { Err(classify(&output)) }
    }

    /// The directory behind a URL, if it is on this machine.
    fn local_path(&self, url: &str) -> Option<PathBuf> {
        url.strip_prefix("file://")
            .or((!url.contains(':')).then_some(url))
            .map(|path| self.repo.root().join(path))
    }

    fn call<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Call {
        let options: &[&str] = match self.cargo {
            Cargo::Bookkeeping => &["-c", NO_HOOKS],
            Cargo::Code => &[],
        };
        Call::new(self.repo.root(), options.iter().copied().chain(arguments)).over_the_network()
    }

    fn listing(&self, call: Call) -> Result<String> {
        let output = self.converse(call)?;
        if !output.succeeded() {
            bail!("cannot reach {}: {}", self.name(), output.complaint());
        }
        Ok(output.stdout)
    }

    /// Runs a call that talks to the remote.
    fn converse(&self, call: Call) -> Result<Output> {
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

impl<'a> Target<'a> {
    fn url(self) -> &'a str {
        let (Target::Only(url) | Target::OneOfSeveral(url)) = self;
        url
    }
}

fn targets(urls: &Urls) -> impl Iterator<Item = Target<'_>> {
    urls.push
        .iter()
        .map(|url| if urls.push.len() == 1 { Target::Only(url) } else { Target::OneOfSeveral(url) })
}

fn pair_digest(urls: &Urls, target: Target) -> String {
    text::digest(format!("{}\n{}", shown(&urls.fetch), shown(target.url())))
}

fn hex(oid: Option<git2::Oid>) -> String {
    oid.map(|oid| oid.to_string()).unwrap_or_default()
}
