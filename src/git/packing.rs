//! Keeps a repository small and quick: each write leaves three loose objects and a loose ref, and git pays for each of
//! those in every fetch and push.

use std::ffi::OsStr;
use std::time::Duration;

use anyhow::{Result, ensure};
use tracing::warn;

use super::program::{FLUSHED, NO_HOOKS};
use super::repo::RefFormat;
use super::sync::Namespace;
use super::{Call, Repo};
use crate::base::clock::HOUR;
use crate::base::files;
use crate::base::lock::{Access, Lock};
use crate::process::Ending;

/// How the name of each ref of this program begins.
pub(super) const OURS: &str = "refs/karr";

/// Fewer loose refs than this are read in about the time that it takes to start git.
const MOST_LOOSE_REFS: usize = 64;

/// With a remote, each has a twin in the mirror.
const MOST_LOOSE_SHARED_REFS: usize = MOST_LOOSE_REFS / 2;

/// Loose objects are spread evenly over 256 directories, so git counts those of one. This stands for about a thousand.
const MOST_LOOSE_OBJECTS_IN_ONE_DIRECTORY: usize = 4;

/// With fewer refs than this, a commit graph saves a push less than a few milliseconds.
const INDEXED_FROM: usize = 1000;

/// Git's default for `gc.autoPackLimit`.
const MOST_PACKS: usize = 50;

/// So that a damaged repository or a full disk costs neither the work nor a warning in every tick.
const REST_AFTER_FAILURE: Duration = HOUR;

impl Repo {
    /// For the end of a command that has written. Loose refs alone are worth its waiting only if each fetch and push
    /// pays for them.
    pub fn pack_if_due(&self) {
        if self.has_many_loose_objects() || (self.has_many_loose_refs() && self.has_remote()) {
            self.pack();
        }
    }

    /// Packs the loose refs and objects, if there are many. It loses nothing, and leaves the existing packs alone. A
    /// failure only warns, as everything works without it.
    pub fn pack(&self) {
        let has_many_objects = self.has_many_loose_objects();
        if has_many_objects || self.has_many_loose_refs() {
            self.look_after(|| {
                self.pack_refs()?;
                if has_many_objects {
                    self.pack_objects()?;
                }
                self.index_commits()
            });
        }
    }

    /// Whether [`Repo::pack`] or [`Repo::collect_garbage`] is likely to find something to do. It starts no program.
    pub fn is_untidy(&self) -> bool {
        self.has_many_loose_refs() || self.has_many_loose_objects() || self.has_many_packs()
    }

    /// Git's own `gc --auto`, which may take minutes in a large repository.
    pub fn collect_garbage(&self) {
        // Before 2.41 git would by default unpack every version of a card that was replaced.
        let cruft = self.setting("gc.cruftPacks").is_none().then_some("gc.cruftPacks=true");
        let settings = [NO_HOOKS, FLUSHED, "gc.autoDetach=false", "maintenance.autoDetach=false"].into_iter();
        // Other processes may have just written objects that no ref points at yet.
        let grace = self
            .setting("gc.pruneExpire")
            .is_some_and(|expiry| expiry == "now")
            .then_some("gc.pruneExpire=1.hour.ago");
        let settings = settings.chain(cruft).chain(grace).flat_map(|setting| ["-c", setting]);
        self.look_after(|| succeed(self.git(settings.chain(["gc", "--auto", "--quiet"]))));
    }

    /// Exclusive while refs may be being packed, and shared by those who must not meet that. `None` if it is taken.
    pub(super) fn packing_lock(&self, access: Access) -> Result<Option<Lock>> {
        files::make_dir(&self.private_dir())?;
        Lock::attempt(&self.private_dir().join("packing.lock"), access)
    }

    /// Does `work`, unless another process is at it or the owner has switched git's own upkeep off.
    fn look_after(&self, work: impl FnOnce() -> Result<()>) {
        let mark = self.private_dir().join("packing-failed");
        let age = mark.metadata().and_then(|mark| mark.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age < REST_AFTER_FAILURE) || self.is_off("gc.auto") {
            return;
        }
        let attempt = || {
            let Some(_lock) = self.packing_lock(Access::Exclusive)? else { return Ok(()) };
            self.remove_abandoned_locks()?;
            work()
        };
        if let Err(error) = attempt() {
            warn!("cannot pack {}: {error:#}; `git gc` there may say more", self.common_dir().display());
            // Without the mark, the next try merely comes sooner.
            let _ = files::replace(&mark, "");
        }
    }

    fn pack_refs(&self) -> Result<()> {
        self.loose_refs.set(0);
        // A reftable is kept short by each write to it.
        if self.ref_format == RefFormat::Reftable || self.is_off("gc.packRefs") {
            return Ok(());
        }
        succeed(self.git(["-c", NO_HOOKS, "-c", FLUSHED, "pack-refs", "--all"]))
    }

    /// `gc --auto` packs only what a ref leads to, and would leave the replaced versions of cards loose for two weeks.
    fn pack_objects(&self) -> Result<()> {
        let packs = self.common_dir().join("objects/pack/pack");
        let options =
            ["--quiet", "--local", "--non-empty", "--delta-base-offset", "--pack-loose-unreachable"];
        let words = ["pack-objects"].into_iter().chain(options).map(OsStr::new);
        succeed(self.git(words.chain([packs.as_os_str()])))?;
        succeed(self.git(["prune-packed", "--quiet"]))
    }

    /// Each push and fetch goes through the commit of every ref, and finds it sooner in git's commit graph.
    fn index_commits(&self) -> Result<()> {
        let mut commits = String::new();
        for namespace in [Namespace::BOARD, Namespace::FLEET] {
            commits.extend(self.list(namespace.prefix)?.values().map(|commit| format!("{commit}\n")));
        }
        if commits.lines().count() < INDEXED_FROM || self.is_off("gc.writeCommitGraph") {
            return Ok(());
        }
        succeed(
            self.git(["commit-graph", "write", "--split", "--stdin-commits", "--no-progress"]).input(commits),
        )
    }

    fn is_off(&self, key: &str) -> bool {
        self.setting(key).is_some_and(|value| git2::Config::parse_bool(value) == Ok(false))
    }

    /// Lists all refs of ours in order to count the loose ones. Without this call the count comes from the listings that
    /// were made anyway, since an idle tick cannot afford another.
    pub fn count_loose_refs(&self) -> &Repo {
        // Whoever needs the refs themselves meets the same error.
        let _ = self.list(OURS);
        self
    }

    pub(super) fn note_loose_refs(&self, prefix: &str, count: usize) {
        if prefix.starts_with(OURS) {
            self.loose_refs.set(self.loose_refs.get().max(count));
        }
    }

    fn has_many_loose_refs(&self) -> bool {
        let count = self.loose_refs.get();
        count > MOST_LOOSE_REFS || (count > MOST_LOOSE_SHARED_REFS && self.has_remote())
    }

    fn has_many_loose_objects(&self) -> bool {
        let sample = files::entries(&self.common_dir().join("objects/17"));
        // A killed writer leaves a file with another kind of name, which packing does not remove.
        let objects = sample
            .filter(|file| file.file_name().is_some_and(|name| hex::decode(name.as_encoded_bytes()).is_ok()));
        objects.count() > MOST_LOOSE_OBJECTS_IN_ONE_DIRECTORY
    }

    fn has_many_packs(&self) -> bool {
        let files = files::entries(&self.common_dir().join("objects/pack"));
        files.filter(|file| file.extension().is_some_and(|extension| extension == "pack")).count()
            > MOST_PACKS
    }
}

/// Neither a signal nor another process's lock is a failure, as the next try may do without them.
fn succeed(call: Call) -> Result<()> {
    let output = call.output()?;
    let was_stopped = matches!(output.ending, Ending::Signalled(_) | Ending::Interrupted(_));
    ensure!(output.succeeded() || output.met_a_lock() || was_stopped, "git failed: {}", output.complaint());
    Ok(())
}
