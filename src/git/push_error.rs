//! The ways in which a push can fail, told apart by what git printed.

use super::program::{INTERRUPTED, Output, without_userinfo};
use crate::process::Ending;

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
    /// Nothing was sent, because it would not have reached the repository that is fetched from.
    #[error("nothing was pushed: {0}")]
    Misdirected(String),
    /// No answer. The push may have arrived all the same.
    #[error("the remote is unreachable: {0}")]
    Unreachable(String),
    #[error("the push failed: {0}")]
    Other(String),
}

impl PushError {
    /// The race was lost before any push, to a writer in the same clone.
    pub fn lost_in_this_clone() -> PushError {
        PushError::Stale("another process of this clone has changed the same refs".to_owned())
    }

    /// Whether someone else's push came first.
    pub fn lost_race(&self) -> bool {
        matches!(self, PushError::Stale(_) | PushError::Contended(_))
    }

    /// Whether the remote's answer never came, so that another try may go differently.
    pub fn is_unanswered(&self) -> bool {
        matches!(self, PushError::Unreachable(_) | PushError::Other(_))
    }

    /// Whether it was sent, and neither answered nor stopped by a signal to this process.
    pub(super) fn is_silence(&self) -> bool {
        self.is_unanswered() && self.reason() != INTERRUPTED
    }

    pub fn reason(&self) -> &str {
        let (Self::Stale(reason)
        | Self::Contended(reason)
        | Self::Denied(reason)
        | Self::Rejected(reason)
        | Self::Misdirected(reason)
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

/// What git says of a remote that cannot make several changes as one.
pub(super) const NOT_ATOMIC: &str = "does not support --atomic";

/// Git cannot send objects between a SHA-1 and a SHA-256 repository.
pub(super) const OTHER_HASH: &str = "this clone and its remote name objects by different hashes, SHA-1 and SHA-256. \
    Give the board a remote that was created with this clone's (`git rev-parse --show-object-format` prints it), and \
    choose that with `karr remote`";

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

/// Gitea lets a reader begin a push, and turns them away in its hook. Any other hook's refusal is about the refs.
const GITEA_READER: &str = "user permission denied for writing";

const BUSY: [&str; 6] = [
    "cannot lock ref",
    "failed to lock",
    "failed to update ref",
    "already exists",
    "incorrect old value",
    "reference does not exist",
];

pub(super) fn classify(output: &Output) -> PushError {
    let complaint = output.complaint();
    if !matches!(output.ending, Ending::Exited(_)) {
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
        Some(_) if stderr.contains(GITEA_READER) => PushError::Denied(complaint),
        Some(_) if cause.is_none() => PushError::Stale(complaint),
        Some(_) if says(reason, &BUSY) => PushError::Contended(complaint),
        // The connection broke before the remote gave its verdict.
        Some(_) if reason.contains("remote failure") => PushError::Unreachable(complaint),
        Some(refusal) => PushError::Rejected(format!("{refusal}; {complaint}")),
        None if stderr.contains("hash algorithm") => PushError::Misdirected(OTHER_HASH.to_owned()),
        None if stderr.contains(NOT_ATOMIC) => PushError::Rejected(complaint),
        None if says(&stderr, &NO_CONNECTION[..5]) => PushError::Unreachable(complaint),
        // Without git's own `fatal`, the words came from some other program that git started.
        None if denied && stderr.contains("fatal:") => PushError::Denied(complaint),
        None if says(&stderr, &NO_CONNECTION) => PushError::Unreachable(complaint),
        None => PushError::Other(complaint),
    }
}

#[cfg(any(test, fuzzing))]
impl PushError {
    /// For a push that printed this, and exited with 1.
    pub fn of_output(stdout: &str, stderr: &str) -> PushError {
        let ending = Ending::Exited(1);
        classify(&Output { ending, stdout: stdout.to_owned(), stderr: stderr.to_owned() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn class(reasons: &[&str], stderr: &str) -> String {
        let stdout = reasons.iter().map(|reason| format!("!\tabc:refs/karr/config\t{reason}\n")).collect();
        let error = classify(&Output { ending: Ending::Exited(1), stdout, stderr: stderr.into() });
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
            (
                &["[remote rejected] (pre-receive hook declined)"],
                "User permission denied for writing.",
                "Denied",
            ),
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
}
