//! Undoes the reverts of a peer that force-pushes what it held earlier.
//!
//! A remote version that this clone has already replaced is a revert. It is made into an unpublished local
//! change, which the rest of the sync treats like any other.

use anyhow::Result;

use super::replaced::Replaced;
use super::{Session, Versions, View};
use crate::git::objects::{Certainty, Lineage};

impl Session<'_> {
    /// Keeps the local version, or the deletion, of each `wanted` ref that the remote has reverted, for the next
    /// push to publish. Returns their names.
    pub fn put_back_reverts(&self, view: &mut View, wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let mut suspects = Vec::new();
        for versions in view.all().filter(|versions| wanted(versions.name)) {
            if self.is_suspect(&versions)? {
                suspects.push(versions);
            }
        }
        let replaced =
            if suspects.is_empty() { Replaced::default() } else { self.repo.replaced(self.namespace)? };
        if replaced.is_empty() {
            return Ok(Vec::new());
        }
        let mut put_back = Vec::new();
        for versions in suspects {
            let lineages = [versions.base, versions.local, versions.remote]
                .map(|version| version.map(|version| self.repo.lineage(version)));
            if let Some(certainty) = as_revert(&replaced, versions.name, lineages) {
                self.put_back(&versions, certainty)?;
                put_back.push(versions.name.to_owned());
            }
        }
        if !put_back.is_empty() {
            view.local = self.repo.list_below(self.namespace.prefix)?;
            view.fetched.mirror = self.repo.list_below(&self.namespace.mirror(&self.remote))?;
        }
        Ok(put_back)
    }

    /// Whether the pull would otherwise take something from the remote's version.
    fn is_suspect(&self, versions: &Versions) -> Result<bool> {
        if versions.remote.is_none() || versions.remote == versions.local {
            return Ok(false);
        }
        // A ref that was deleted while the clone had no remote has no tombstone.
        Ok(versions.remote != versions.base
            || (versions.local.is_none()
                && self.repo.target(&self.namespace.tombstone(versions.name))?.is_none()))
    }

    /// The mirror moves last, so that a sync that is killed finds the same revert again.
    fn put_back(&self, versions: &Versions, certainty: Certainty) -> Result<()> {
        match versions.local.zip(versions.remote) {
            Some((local, revert)) => {
                let marked = self.repo.store_put_back(local, revert, certainty)?;
                // If a local writer was faster, its version is newer still.
                self.repo.point(&self.namespace.local(versions.name), Some(local), Some(marked))?;
            }
            None => self.repo.set(&self.namespace.tombstone(versions.name), versions.remote)?,
        }
        self.repo.set(&self.mirrored(versions.name), versions.remote)
    }
}

/// `None` unless the remote's version is a revert.
fn as_revert(
    replaced: &Replaced,
    name: &str,
    [base, local, remote]: [Option<Lineage>; 3],
) -> Option<Certainty> {
    let remote = remote?;
    let certainty = replaced.certainty(name, remote.original)?;
    let Some(local) = local else { return replaced.was_deleted(name).then_some(certainty) };
    // Another clone has called our version the revert. One of the two has followed a revert that it could not know
    // for one, and they must not undo each other for ever. So this clone gives way, unless only the other has doubts.
    let is_disputed = remote
        .undoes
        .is_some_and(|undone| local.original == undone || base.is_some_and(|base| base.original == undone));
    let knows_better = certainty == Certainty::Sure && remote.certainty == Certainty::Doubtful;
    (remote.original != local.original && (!is_disputed || knows_better)).then_some(certainty)
}

#[cfg(test)]
mod tests {
    use git2::Oid;

    use super::*;

    #[test]
    fn only_a_version_that_this_clone_has_replaced_is_a_revert() {
        let [old, new, newer, unseen] = [1, 2, 3, 4].map(|byte| Oid::from_bytes(&[byte; 20]).unwrap());
        let lineage = |original, undoes, certainty| Some(Lineage { original, undoes, certainty });
        let plain = |original| lineage(original, None, Certainty::Sure);
        let put_back = |original, undone| lineage(original, Some(undone), Certainty::Sure);
        let in_doubt = |original, undone| lineage(original, Some(undone), Certainty::Doubtful);
        let edited = format!("{old} card\n{new} card\n{unseen} other\ntorn");
        let deleted = format!("{old} card\n{new} card deleted\n");
        let misled = format!("{old} card\n{new} card predated\n");
        let returned = format!("{deleted}{newer} card\n");
        for (record, versions, expected, case) in [
            (&edited, [plain(newer), plain(newer), plain(old)], true, "an old version"),
            (&edited, [plain(new), plain(newer), plain(old)], true, "beside an unpublished edit"),
            (&edited, [None, plain(newer), plain(new)], true, "without a mirror"),
            (&edited, [plain(newer), plain(newer), plain(unseen)], false, "never seen for this ref"),
            (
                &edited,
                [plain(newer), plain(newer), put_back(new, old)],
                true,
                "put back by a clone that lags",
            ),
            (&edited, [plain(unseen), plain(unseen), put_back(new, unseen)], false, "our mistake, corrected"),
            (&edited, [plain(unseen), plain(newer), put_back(new, unseen)], false, "the same, since edited"),
            (&edited, [plain(new), plain(new), put_back(new, old)], false, "our own version, put back"),
            (&edited, [plain(newer), plain(newer), in_doubt(old, newer)], true, "the other's mistake"),
            (&misled, [plain(newer), plain(newer), in_doubt(old, newer)], false, "both in doubt"),
            (&misled, [plain(newer), plain(newer), plain(new)], true, "perhaps only a wrong clock"),
            (&deleted, [None, None, plain(old)], true, "deleted on purpose"),
            (&deleted, [None, None, plain(unseen)], false, "deleted here, edited there"),
            (&edited, [None, None, plain(new)], false, "lost, and now recovered"),
            (&returned, [None, None, plain(newer)], false, "deleted, made again, and lost"),
        ] {
            assert_eq!(as_revert(&Replaced::parse(record), "card", versions).is_some(), expected, "{case}");
        }
    }
}
