//! One push to a remote: atomic wherever the remote can do that, and with a lease on each ref.

use std::path::PathBuf;

use anyhow::Result;

use super::program::FLUSHED;
use super::push_error::{NOT_ATOMIC, classify};
use super::remote::Target;
use super::{PushError, RefUpdate, Remote, Repo, Setting};

/// A remote that exists for one push only, in which the real one's settings would be in the way.
const STAND_IN: &str = "karr-push";

/// The real remote's settings that the stand-in takes over.
const FOR_CONNECTING: [&str; 6] = ["url", "pushurl", "receivepack", "proxy", "proxyauthmethod", "vcs"];

/// What a push makes of a ref that no longer holds what its update expects.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lease {
    Required,
    Ignored,
}

/// Refs that a push takes from directories of this clone. Each is given as a prefix.
#[derive(Clone, Copy)]
pub(super) struct Wildcard<'a> {
    /// Where they go on the remote.
    pub there: &'a str,
    /// The values to push.
    pub new: &'a str,
    /// Git takes these for the leases, and moves them to the new values.
    pub expected: &'a str,
    /// Whether a ref that has no new value is deleted.
    pub prunes: bool,
}

/// What `git push` is told.
#[derive(Default)]
pub(super) struct Order<'a> {
    /// Options and refspecs.
    words: Vec<String>,
    wildcard: Option<Wildcard<'a>>,
    must_be_atomic: bool,
}

impl<'a> Order<'a> {
    pub fn of(words: impl IntoIterator<Item = impl Into<String>>) -> Order<'a> {
        Order { words: words.into_iter().map(Into::into).collect(), ..Order::default() }
    }

    fn with(mut self, option: &str) -> Order<'a> {
        self.words.push(option.to_owned());
        self
    }

    fn to_make(updates: &[RefUpdate], wildcard: Option<Wildcard<'a>>, lease: Lease) -> Order<'a> {
        let mut words = Vec::new();
        for RefUpdate { name, expected, new } in updates {
            if lease == Lease::Required {
                words.push(format!("--force-with-lease={name}:{}", hex(*expected)));
            }
            words.push(format!("{}:{name}", hex(*new)));
        }
        if let Some(Wildcard { there, new, prunes, .. }) = wildcard {
            words.push(format!("{new}*:{there}*"));
            words.extend(prunes.then(|| "--prune".to_owned()));
        }
        match lease {
            Lease::Ignored => words.push("--force".to_owned()),
            Lease::Required if wildcard.is_some() => {
                words.extend(["--force-with-lease", "--no-force-if-includes"].map(str::to_owned));
            }
            Lease::Required => {}
        }
        Order { words, wildcard, must_be_atomic: false }
    }
}

impl Remote<'_> {
    /// Makes these changes on the remote, each only if the ref there holds what it expects. Only a remote that
    /// knows no atomic push may make some without the others.
    pub fn push_leased(&self, updates: &[RefUpdate]) -> Result<(), PushError> {
        self.push_with(updates, None, Lease::Required)
    }

    /// [`Remote::push_leased`] for changes of which one without the others would do harm. An update that changes
    /// nothing makes the push depend on that ref.
    pub fn push_together(&self, updates: &[RefUpdate]) -> Result<(), PushError> {
        let order = Order { must_be_atomic: true, ..Order::to_make(updates, None, Lease::Required) };
        self.push(self.target(&self.urls()?)?, &order)
    }

    /// Runs the owner's `pre-push` hook as a push of this update would, and sends nothing.
    pub fn rehearse(&self, update: &RefUpdate) -> Result<(), PushError> {
        let order = Order::to_make(std::slice::from_ref(update), None, Lease::Required);
        self.push(self.target(&self.urls()?)?, &order.with("--dry-run"))
    }

    /// Makes an update that has been rehearsed, unless one of the `pins` has moved. Git checks those before it runs a
    /// hook, which may take minutes, so none runs here. A remote that knows no atomic push cannot be held to pins.
    pub fn push_rehearsed(&self, update: &RefUpdate, pins: &[RefUpdate]) -> Result<(), PushError> {
        let push = |pins: &[RefUpdate]| {
            let updates = [pins, std::slice::from_ref(update)].concat();
            let order = Order::to_make(&updates, None, Lease::Required).with("--no-verify");
            self.push(self.target(&self.urls()?)?, &Order { must_be_atomic: !pins.is_empty(), ..order })
        };
        match push(pins) {
            Err(error) if error.reason().contains(NOT_ATOMIC) => push(&[]),
            pushed => pushed,
        }
    }

    /// Whether a push of code would run a hook of the owner's, and so cannot share a push with the cards.
    pub fn has_push_hook(&self) -> Result<bool> {
        let hook = self.repo.git(["rev-parse", "--git-path", "hooks/pre-push"]).succeed()?;
        // Newer versions of git also take hooks from their settings.
        let is_configured = self.repo.settings()?.under("hook.").next().is_some();
        Ok(is_configured || self.repo.root().join(hook.trim_end_matches('\n')).exists())
    }

    /// Makes these changes on the remote, whatever it holds.
    pub fn push_forced(&self, updates: &[RefUpdate]) -> Result<(), PushError> {
        self.push_with(updates, None, Lease::Ignored)
    }

    pub(super) fn push_with(
        &self,
        updates: &[RefUpdate],
        wildcard: Option<Wildcard>,
        lease: Lease,
    ) -> Result<(), PushError> {
        if updates.is_empty() && wildcard.is_none() {
            return Ok(());
        }
        self.push(self.target(&self.urls()?)?, &Order::to_make(updates, wildcard, lease))
    }

    pub(super) fn push(&self, target: Target, order: &Order) -> Result<(), PushError> {
        let stand_in = self.stand_in(target, order.wildcard)?;
        let name = if stand_in.is_empty() { self.name() } else { STAND_IN };
        // A URL may hold credentials, which must not show in the list of processes.
        let variable = |place| format!("KARR_PUSH_SETTING_{place}");
        let naming = stand_in.iter().enumerate();
        let mut words =
            Vec::from_iter(naming.map(|(place, (key, _))| {
                format!("--config-env=remote.{STAND_IN}.{key}={}", variable(place))
            }));
        words.extend(["-c".to_owned(), format!("remote.{name}.mirror=false")]);
        let fixed =
            ["push", "--porcelain", "--no-signed", "--no-follow-tags", "--recurse-submodules=no", name];
        words.extend(fixed.map(str::to_owned));
        // A remote on this machine is served by our own child, whose maintenance would detach and run on. So that
        // is switched off, and we pack the remote ourselves after the push.
        let local_path = self.local_path(target.url());
        if local_path.is_some() && self.repo.setting(&format!("remote.{}.receivepack", self.name())).is_none()
        {
            words.push(format!("--receive-pack=git -c receive.autogc=false -c {FLUSHED} receive-pack"));
        }
        let send = |atomic: &str| {
            let call = self.call(
                words
                    .iter()
                    .map(String::as_str)
                    .chain([atomic])
                    .chain(order.words.iter().map(String::as_str)),
            );
            let values = stand_in.iter().enumerate();
            self.converse(
                values.fold(call, |call, (place, (_, value))| call.variable(&variable(place), value)),
            )
        };
        let mut atomic = "--atomic";
        let mut output = send(atomic)?;
        if output.stderr.contains(NOT_ATOMIC) && !order.must_be_atomic {
            atomic = "--no-atomic";
            output = send(atomic)?;
        }
        if let Some(Ok(Some(remote))) = local_path.map(Repo::open) {
            if output.met_a_lock() && remote.remove_abandoned_locks()? {
                output = send(atomic)?;
            }
            if output.succeeded() {
                remote.pack_if_due();
            }
        }
        if output.succeeded() { Ok(()) } else { Err(classify(&output)) }
    }

    /// The settings of the [`STAND_IN`], by the last part of their keys. None if the real remote will do.
    fn stand_in(&self, target: Target, wildcard: Option<Wildcard>) -> Result<Vec<Setting>> {
        if let (Target::Only(_), None) = (target, wildcard) {
            return Ok(Vec::new());
        }
        let (known, section) = (self.repo.settings()?, format!("remote.{}.", self.name()));
        let own = known.under(&section).filter(|(key, _)| FOR_CONNECTING.contains(key));
        let mut settings = Vec::from_iter(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
        if let Target::OneOfSeveral(url) = target {
            settings.retain(|(key, _)| !key.ends_with("url"));
            settings.push(("url".to_owned(), url.to_owned()));
        }
        let tracking =
            |Wildcard { there, expected, .. }| ("fetch".to_owned(), format!("+{there}*:{expected}*"));
        settings.extend(wildcard.map(tracking));
        Ok(settings)
    }

    /// The directory behind a URL, if it is on this machine.
    fn local_path(&self, url: &str) -> Option<PathBuf> {
        url.strip_prefix("file://")
            .or((!url.contains(':')).then_some(url))
            .map(|path| self.repo.root().join(path))
    }
}

fn hex(oid: Option<git2::Oid>) -> String {
    oid.map(|oid| oid.to_string()).unwrap_or_default()
}
