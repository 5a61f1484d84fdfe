//! Fetching and pushing, and telling apart the ways a push can fail.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::program::{Call, Output, without_userinfo};
use super::{REMOTE, RefUpdate, Repo};

/// Names the clone whose fetch or push is in progress, for the hooks that git runs meanwhile.
const TRANSPORT_VARIABLE: &str = "KARR_TRANSPORT_OF";

/// Why a push did not happen. Each holds the reason, without credentials.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PushError {
    /// A lease was lost: the remote no longer holds what the push expected.
    #[error("the remote has changed meanwhile: {0}")]
    Stale(String),
    /// Another push was writing the same refs at that moment.
    #[error("the remote is busy with the same refs: {0}")]
    Contended(String),
    /// These credentials may not write.
    #[error("the remote denies write access: {0}")]
    Denied(String),
    /// A hook or a policy refused these refs.
    #[error("the remote rejected the push: {0}")]
    Rejected(String),
    /// No answer. The push may have arrived all the same.
    #[error("the remote is unreachable: {0}")]
    Unreachable(String),
    #[error("the push failed: {0}")]
    Other(String),
}

impl PushError {
    /// Whether someone else's push came first.
    pub fn lost_race(&self) -> bool {
        matches!(self, PushError::Stale(_) | PushError::Contended(_))
    }

    /// Whether the remote's answer never came, so that another try may go differently.
    pub fn is_unanswered(&self) -> bool {
        matches!(self, PushError::Unreachable(_) | PushError::Other(_))
    }

    pub fn reason(&self) -> &str {
        let (Self::Stale(reason)
        | Self::Contended(reason)
        | Self::Denied(reason)
        | Self::Rejected(reason)
        | Self::Unreachable(reason)
        | Self::Other(reason)) = self;
        reason
    }
}

impl From<anyhow::Error> for PushError {
    fn from(error: anyhow::Error) -> PushError {
        PushError::Other(format!("{error:#}"))
    }
}

impl Repo {
    /// Fetches `refspec`. With a wildcard, refs that the remote no longer has are pruned.
    pub fn fetch(&self, refspec: &str) -> Result<()> {
        let arguments = [
            "-c",
            "fetch.pruneTags=false",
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
            REMOTE,
            refspec,
        ];
        let mut output = self.converse(Call::new(self.root(), arguments))?;
        let destination = refspec.rsplit(':').next().unwrap_or(refspec);
        if output.met_a_lock()
            && (self.remove_abandoned_locks()? | self.remove_abandoned_lock_of(destination)?)
        {
            output = self.converse(Call::new(self.root(), arguments))?;
        }
        if !output.succeeded() {
            bail!("cannot fetch from {REMOTE}: {}", output.complaint());
        }
        Ok(())
    }

    /// Whether the remote has a ref that matches `pattern`. Never prompts, and takes 10 s at most.
    pub fn remote_has(&self, pattern: &str) -> Result<bool> {
        let call = Call::new(self.root(), ["ls-remote", REMOTE, pattern]).in_passing(Duration::from_secs(10));
        let output = self.converse(call)?;
        if !output.succeeded() {
            bail!("cannot reach {REMOTE}: {}", output.complaint());
        }
        // The pattern also matches the tail of a longer name.
        Ok(output.stdout.contains(&format!("\t{}", pattern.trim_end_matches('*'))))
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
        self.push(options, refspecs.chain(wildcard).collect())
    }

    /// Asks whether the remote would take a push, and changes nothing.
    pub fn probe_push(&self) -> Result<(), PushError> {
        self.push(vec!["--dry-run".to_owned()], vec![":refs/karr-probe/write-access".to_owned()])
    }

    /// Where pushes go, without userinfo.
    pub fn push_url(&self) -> Option<String> {
        let [_, url] = self.urls()?;
        Some(match userinfo(&url) {
            Some(userinfo) => url.replacen(userinfo, "", 1),
            None => url,
        })
    }

    fn push(&self, mut options: Vec<String>, refspecs: Vec<String>) -> Result<(), PushError> {
        if refspecs.is_empty() {
            return Ok(());
        }
        // A remote on this machine is served by our own child, whose maintenance would detach and run on.
        let local_path = self.local_push_path();
        if local_path.is_some() && self.setting(&format!("remote.{REMOTE}.receivepack")).is_none() {
            options.push("--receive-pack=git -c receive.autogc=false receive-pack".to_owned());
        }
        let not_a_mirror = format!("remote.{REMOTE}.mirror=false");
        let send = |atomic: &str| {
            let fixed = [
                "-c",
                &not_a_mirror,
                "push",
                "--porcelain",
                "--no-follow-tags",
                "--recurse-submodules=no",
                atomic,
            ];
            let options = options.iter().map(String::as_str);
            let refspecs = refspecs.iter().map(String::as_str);
            self.converse(Call::new(
                self.root(),
                fixed.into_iter().chain(options).chain([REMOTE]).chain(refspecs),
            ))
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

    /// The remote's directory, if pushes go to this machine.
    fn local_push_path(&self) -> Option<PathBuf> {
        let url = self.push_url()?;
        url.strip_prefix("file://")
            .or((!url.contains(':')).then_some(&url))
            .map(|path| self.root().join(path))
    }

    /// Whether this process was started by a git hook during this very clone's fetch or push.
    pub fn is_inside_own_transport(&self) -> bool {
        std::env::var_os(TRANSPORT_VARIABLE).is_some_and(|clone| clone == self.common_dir())
    }

    /// Runs a call that talks to the remote.
    fn converse(&self, call: Call) -> Result<Output> {
        let call = call.variable(TRANSPORT_VARIABLE, self.common_dir());
        let mut output = call.batch_ssh_if_unattended(self.setting("core.sshCommand")).output()?;
        if !output.succeeded() {
            // Git also prints `token@host` on its own, where it no longer looks like a URL.
            for url in self.urls().iter().flatten() {
                output.stderr = output.stderr.replace(userinfo(url).unwrap_or("\0"), "");
            }
        }
        Ok(output)
    }

    /// The fetch and the push URL, as configured.
    fn urls(&self) -> Option<[String; 2]> {
        let remote = self.raw().find_remote(REMOTE).ok()?;
        let urls = [remote.url_bytes(), remote.pushurl_bytes().unwrap_or(remote.url_bytes())];
        Some(urls.map(|url| String::from_utf8_lossy(url).into_owned()))
    }
}

fn hex(oid: Option<git2::Oid>) -> String {
    oid.map(|oid| oid.to_string()).unwrap_or_default()
}

/// The `user:password@` of a URL, or the `user@` of scp's `user@host:path`.
fn userinfo(url: &str) -> Option<&str> {
    let rest = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest,
        None => url.split_once(':')?.0,
    };
    Some(&rest[..=rest.rfind('@')?])
}

const NO_CONNECTION: [&str; 12] = [
    "could not resolve",
    "unable to look up",
    "connect to host",
    "unable to connect",
    "failed to connect",
    "connection refused",
    "connection reset",
    "connection closed",
    "timed out",
    "network is unreachable",
    "hung up unexpectedly",
    "does not appear to be a git repository",
];

const NO_ACCESS: [&str; 17] = [
    "authentication failed",
    "could not read username",
    "could not read password",
    "returned error: 401",
    "returned error: 403",
    "http 401",
    "http 403",
    "permission denied",
    "permission to ",
    "access denied",
    "write access",
    "not allowed to push",
    "read only",
    "read-only",
    "service not enabled",
    "insufficient permission",
    "unable to create temporary object directory",
];

const BUSY: [&str; 6] = [
    "cannot lock ref",
    "failed to lock",
    "failed to update ref",
    "already exists",
    "incorrect old value",
    "reference does not exist",
];

fn classify(output: &Output) -> PushError {
    let complaint = output.complaint();
    if output.status.is_none_or(|status| status.code().is_none()) {
        return PushError::Unreachable(complaint);
    }
    // A refused ref is `!`, its refspec and the reason. Those that fell with it only blame the atomic push.
    let refusals: Vec<(&str, &str)> = output
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("!\t")?.split_once(':')?.1.split_once('\t'))
        .collect();
    let cause = refusals.iter().find(|(_, reason)| !reason.contains("atomic"));
    let refusal =
        cause.or(refusals.first()).map(|(name, reason)| without_userinfo(&format!("{name} {reason}")));
    let reason = cause.map_or("", |(_, reason)| reason);
    let stderr = output.stderr.to_lowercase();
    let says = |text: &str, phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let denied =
        says(&stderr, &NO_ACCESS) && !says(&stderr, &["rate limit", "rate-limit", "too many requests"]);
    match refusal {
        Some(refusal) if says(reason, &["stale info", "fetch first", "non-fast-forward"]) => {
            PushError::Stale(refusal)
        }
        Some(_) if denied && !reason.contains("hook") => PushError::Denied(complaint),
        Some(_) if cause.is_none() => PushError::Stale(complaint),
        Some(_) if says(reason, &BUSY) => PushError::Contended(complaint),
        // The connection broke before the remote gave its verdict.
        Some(_) if reason.contains("remote failure") => PushError::Unreachable(complaint),
        Some(refusal) => PushError::Rejected(format!("{refusal}; {complaint}")),
        None if says(&stderr, &NO_CONNECTION[..5]) => PushError::Unreachable(complaint),
        // Without git's own `fatal`, the words came from a local pre-push hook.
        None if denied && stderr.contains("fatal:") => PushError::Denied(complaint),
        None if says(&stderr, &NO_CONNECTION) => PushError::Unreachable(complaint),
        None => PushError::Other(complaint),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    use super::*;

    fn class(reasons: &[&str], stderr: &str) -> String {
        let stdout = reasons.iter().map(|reason| format!("!\tabc:refs/karr/config\t{reason}\n")).collect();
        let error =
            classify(&Output { status: Some(ExitStatus::from_raw(256)), stdout, stderr: stderr.into() });
        format!("{error:?}").split('(').next().unwrap().to_owned()
    }

    #[test]
    fn a_failed_push_is_classed_by_its_cause() {
        let collateral = "[rejected] (atomic push failed)";
        for (reasons, stderr, expected) in [
            (&[collateral, "[rejected] (stale info)"][..], "", "Stale"),
            (&["[remote rejected] (atomic transaction failed)"], "remote: error: cannot lock ref", "Stale"),
            (&["[remote rejected] (failed to update ref)"], "", "Contended"),
            (&["[remote rejected] (failed to update ref)"], "remote: x.lock: Permission denied", "Denied"),
            (
                &["[remote rejected] (unpacker error)"],
                "unable to create temporary object directory",
                "Denied",
            ),
            (&["[remote rejected] (pre-receive hook declined)"], "remote: Permission denied", "Rejected"),
            (&["[remote rejected] (deny updating a hidden ref)", collateral], "", "Rejected"),
            (&["[remote failure] (remote failed to report status)"], "", "Unreachable"),
            (&[], "fatal: unable to access 'x': The requested URL returned error: 403", "Denied"),
            (&[], "remote: API rate limit exceeded\nfatal: The requested URL returned error: 403", "Other"),
            (
                &[],
                "host: Permission denied (publickey).\nfatal: Could not read from remote repository.",
                "Denied",
            ),
            (&[], "ssh: connect to host h port 22: Permission denied\nfatal: Could not read", "Unreachable"),
            (&[], "fatal: unable to access 'x': Could not resolve host: h", "Unreachable"),
            (&[], "./lint: Permission denied\nerror: failed to push some refs", "Other"),
        ] {
            assert_eq!(class(reasons, stderr), expected, "{reasons:?} {stderr}");
        }
    }

    #[test]
    fn userinfo_is_found_in_both_url_forms_and_not_in_paths() {
        assert_eq!(userinfo("https://jo:p@ss@host/x.git"), Some("jo:p@ss@"));
        assert_eq!(userinfo("git@host:x.git"), Some("git@"));
        assert_eq!(userinfo("/srv/jo@work/x.git"), None);
        assert_eq!(userinfo("file:///srv/jo@work/x.git"), None);
    }
}
