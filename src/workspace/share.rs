//! A card's work travels with a shared board as `refs/karr-work/ID`, with its note beside it. That is no branch,
//! so it starts no CI.

use anyhow::Result;
use memchr::memmem;

use super::note::{NOTE_COPIES, kept_ref, own_ref};
use super::{Note, Workspaces, branch_on_origin, card_of, turn_in};
use crate::base::secrets::{self, Variable};
use crate::base::text;
use crate::board::CardId;
use crate::git::{Commit, Oid, PushError, RefUpdate, Remote, Repo, race};

const WORK: &str = "refs/karr-work/";
const NOTES: &str = "refs/karr-work-notes/";
/// What the remote had at the last fetch or push.
const WORK_COPIES: &str = "refs/karr-local/shared-work/";

pub(super) const FETCH_SHARED: [&str; 2] = [
    "+refs/karr-work/*:refs/karr-local/shared-work/*",
    "+refs/karr-work-notes/*:refs/karr-local/shared-notes/*",
];

#[derive(Debug, PartialEq)]
pub enum Shared {
    /// The remote has the work, or there is no work or no remote.
    Yes,
    /// It stays on this machine, for this reason.
    No(String),
    /// The remote did not answer, so it is worth another try.
    NotYet(String),
}

/// A card's work and its note, ready to be pushed.
pub struct Parcel {
    card: CardId,
    pub updates: [RefUpdate; 2],
}

impl Parcel {
    /// Records that the remote has it.
    pub fn note_arrival(&self, repo: &Repo) -> Result<()> {
        let mut copies = [WORK_COPIES, NOTE_COPIES].into_iter().zip(&self.updates);
        copies.try_for_each(|(copies, update)| repo.set(&format!("{copies}{}", self.card), update.new))
    }
}

impl Workspaces<'_> {
    /// The card's saved work, if there is some to share and it may go in one push with the cards.
    pub fn parcel(&self, card: CardId) -> Result<Option<Parcel>> {
        match (self.pack(card)?, self.repo().remote()?) {
            (Ok(parcel), Some(remote)) if !remote.has_push_hook()? => Ok(Some(parcel)),
            _ => Ok(None),
        }
    }

    /// Pushes the card's saved work.
    pub fn share(&self, card: CardId) -> Result<Shared> {
        let repo = self.repo();
        let push = || {
            let shared = match self.pack(card)? {
                Ok(parcel) => match repo.require_remote()?.for_code().push_leased(&parcel.updates) {
                    Ok(()) => parcel.note_arrival(repo).map(|()| Shared::Yes)?,
                    Err(error) => return Ok(Err(error)),
                },
                Err(shared) => shared,
            };
            self.note_if_shared(card).map(|()| Ok(shared))
        };
        let catch_up = || {
            let _turn = self.turn()?;
            let fetched = repo.require_remote()?.fetch_all(&FETCH_SHARED);
            Ok(fetched.err().map(|error| Shared::NotYet(format!("{error:#}"))))
        };
        Ok(match race(3, push, catch_up)? {
            Ok(shared) => shared,
            Err(error @ PushError::Unreachable(_)) => Shared::NotYet(error.to_string()),
            Err(error) => Shared::No(error.to_string()),
        })
    }

    /// The name of a secret variable whose value a push of `tip` would publish.
    pub fn secret_in(&self, tip: Commit) -> Result<Option<String>> {
        Ok(secret_in(self.repo(), tip, &secrets::known())?.map(str::to_owned))
    }

    /// Removes the card's work from the remote, if it has nothing that `tips` lack.
    pub fn unshare(&self, card: CardId, tips: &[Commit]) -> Result<()> {
        let repo = self.repo();
        let covered =
            self.shared_tip(card).filter(|theirs| tips.iter().any(|tip| repo.leads_to(*theirs, *tip)));
        let (Some(_), Some(remote)) = (covered, repo.remote()?) else { return Ok(()) };
        let pairs = [(WORK, WORK_COPIES), (NOTES, NOTE_COPIES)]
            .map(|(there, here)| (format!("{there}{card}"), format!("{here}{card}")));
        let mut updates = Vec::new();
        for (name, copy) in &pairs {
            updates.extend(repo.target(copy)?.map(|old| RefUpdate {
                name: name.clone(),
                expected: Some(old),
                new: None,
            }));
        }
        match remote.push_leased(&updates) {
            Err(error) if !error.lost_race() => Err(error.into()),
            _ => pairs.iter().try_for_each(|(_, copy)| repo.set(copy, None)),
        }
    }

    /// Tells other machines where the branch was pushed, so that they can tell if it is rewritten.
    pub(super) fn share_note(&self, card: CardId) -> Result<()> {
        let (repo, copy) = (self.repo(), format!("{NOTE_COPIES}{card}"));
        let is_shared =
            self.note(card)?.is_some_and(|note| note.tip.is_some() && note.tip == self.shared_tip(card));
        if is_shared && let Some(remote) = repo.remote()? {
            let (expected, new) = (repo.target(&copy)?, repo.target(&own_ref(card, "note"))?);
            remote.push_leased(&[RefUpdate { name: format!("{NOTES}{card}"), expected, new }])?;
            repo.set(&copy, new)?;
        }
        Ok(())
    }

    /// What there is to push, or else how the work stands without a push.
    fn pack(&self, card: CardId) -> Result<Result<Parcel, Shared>> {
        let repo = self.repo();
        let (Some(remote), Some(note)) = (repo.remote()?, self.note(card)?) else {
            return Ok(Err(Shared::Yes));
        };
        let (Some(tip), Some(base)) = (note.tip, note.base) else { return Ok(Err(Shared::Yes)) };
        let theirs = self.shared_tip(card);
        if theirs == Some(tip) || (theirs.is_none() && repo.leads_to(tip, base)) {
            return Ok(Err(Shared::Yes));
        }
        if let Some(variable) = self.secret_in(tip)? {
            return Ok(Err(Shared::No(format!("a commit contains the value of {variable}"))));
        }
        if branch_on_origin(&note.base_branch).is_none()
            && has_code(repo, &remote)?
            && is_unpushed(repo, base)?
        {
            let why = format!("it builds on commits of {} that have not been pushed", note.base_branch);
            return Ok(Err(Shared::No(why)));
        }
        // The push must overwrite no work that nobody has discarded.
        if let Some(theirs) = theirs.filter(|theirs| !repo.leads_to(*theirs, tip))
            && !repo.has_work(base, theirs)?
            && !note.dropped.iter().any(|dropped| repo.leads_to(theirs, *dropped))
        {
            return Ok(Err(Shared::No("the remote has other work on this card".to_owned())));
        }
        let updates = [
            RefUpdate { name: format!("{WORK}{card}"), expected: theirs.map(|tip| tip.0), new: Some(tip.0) },
            RefUpdate {
                name: format!("{NOTES}{card}"),
                expected: repo.target(&format!("{NOTE_COPIES}{card}"))?,
                new: repo.target(&own_ref(card, "note"))?,
            },
        ];
        Ok(Ok(Parcel { card, updates }))
    }

    fn note_if_shared(&self, card: CardId) -> Result<()> {
        match self.note(card)? {
            Some(note)
                if note.tip.is_some() && note.tip == self.shared_tip(card) && note.shared_at != note.tip =>
            {
                self.write_note(card, &Note { shared_at: note.tip, ..note }).map(drop)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn shared_tip(&self, card: CardId) -> Option<Commit> {
        self.repo().commit(&format!("{WORK_COPIES}{card}"))
    }

    /// Any peer can write it, so one that cannot be read counts as absent.
    pub(super) fn shared_note(&self, card: CardId) -> Option<Note> {
        self.note_at(&format!("{NOTE_COPIES}{card}")).ok().flatten()
    }
}

/// Takes the work of all cards off the remote, once this clone has kept it. Returns how many cards had some.
pub fn unshare_all(repo: &Repo, remote: &Remote) -> Result<usize> {
    let _turn = turn_in(repo)?;
    remote.fetch_all(&FETCH_SHARED)?;
    let (mut deletions, mut copies, mut count) = (Vec::new(), Vec::new(), 0);
    for (there, here) in [(WORK, WORK_COPIES), (NOTES, NOTE_COPIES)] {
        for (name, old) in repo.list_below(here)? {
            // Any other name is not ours to delete.
            let Ok(card) = name.parse::<CardId>() else { continue };
            if there == WORK {
                repo.set(&kept_ref(card, Commit(old)), Some(old))?;
                count += 1;
            }
            deletions.push(RefUpdate { name: format!("{there}{name}"), expected: Some(old), new: None });
            copies.push(format!("{here}{name}"));
        }
    }
    if !deletions.is_empty() {
        remote.push_leased(&deletions)?;
    }
    copies.iter().try_for_each(|copy| repo.set(copy, None)).map(|()| count)
}

/// The git command that deletes what [`unshare_all`] does, and keeps nothing.
pub fn unshare_command(remote: &Remote) -> String {
    format!("git push --prune {} '{WORK}*:{WORK}*' '{NOTES}*:{NOTES}*'", text::quote(remote.name()))
}

/// Whether the remote is known to have a branch other than a card's. One that has none was chosen for the cards
/// alone, and their work cannot get there without its history.
fn has_code(repo: &Repo, remote: &Remote) -> Result<bool> {
    let branches = repo.list_below(&format!("refs/remotes/{}/", remote.name()))?;
    Ok(branches.keys().any(|branch| card_of(branch).is_none()))
}

fn is_unpushed(repo: &Repo, commit: Commit) -> Result<bool> {
    Ok(unpushed(repo, commit)?.next().transpose()?.is_some())
}

/// The commits up to `tip` that no remote is known to have.
fn unpushed(repo: &Repo, tip: Commit) -> Result<git2::Revwalk<'_>> {
    let mut commits = repo.raw().revwalk()?;
    commits.push(tip.0)?;
    commits.hide_glob("refs/remotes/*")?;
    commits.hide_glob(&format!("{WORK_COPIES}*"))?;
    Ok(commits)
}

/// The name of a variable whose value a commit adds that no remote has yet, even if a later one removes it. A base
/// in this clone may have such commits too.
fn secret_in<'a>(repo: &Repo, tip: Commit, variables: &'a [Variable]) -> Result<Option<&'a str>> {
    if variables.is_empty() {
        return Ok(None);
    }
    let raw = repo.raw();
    let holds = |bytes: &[u8], variable: &Variable| memmem::find(bytes, variable.value.as_bytes()).is_some();
    // A submodule's commit and a side that is absent are no blobs.
    let content = |id: Oid| {
        let blob = raw.find_blob(id).map(|blob| blob.content().to_owned()).unwrap_or_default();
        large_file(repo, &blob).unwrap_or(blob)
    };
    for commit in unpushed(repo, tip)? {
        let commit = raw.find_commit(commit?)?;
        let before = commit.parents().next().map(|parent| parent.tree()).transpose()?;
        let changes = raw.diff_tree_to_tree(before.as_ref(), Some(&commit.tree()?), None)?;
        let message = [commit.raw_header_bytes(), commit.message_raw_bytes()].concat();
        let files = changes.deltas().map(|change| {
            let whole =
                |file: git2::DiffFile| [file.path_bytes().unwrap_or_default(), &content(file.id())].concat();
            let old = if change.old_file().exists() { whole(change.old_file()) } else { Vec::new() };
            (old, whole(change.new_file()))
        });
        for (old, new) in [(Vec::new(), message)].into_iter().chain(files) {
            if let Some(variable) =
                variables.iter().find(|variable| holds(&new, variable) && !holds(&old, variable))
            {
                return Ok(Some(&variable.name));
            }
        }
    }
    Ok(None)
}

/// The content that an LFS pointer stands for, which the push would take along.
fn large_file(repo: &Repo, pointer: &[u8]) -> Option<Vec<u8>> {
    let lines = str::from_utf8(pointer.strip_prefix(b"version https://git-lfs")?).ok()?.lines();
    let id = lines.filter_map(|line| line.strip_prefix("oid sha256:")).find(|id| hex::decode(id).is_ok())?;
    std::fs::read(repo.common_dir().join("lfs/objects").join(id.get(..2)?).join(id.get(2..4)?).join(id)).ok()
}
