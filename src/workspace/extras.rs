//! What a checkout needs beside its commit: submodules, LFS files and the blobs that a partial clone left behind.
//! All of it comes from where the base or the owner says, never from an address that a run has committed.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tracing::{info, warn};

use super::Workspaces;
use super::clone::CloneDir;
use crate::base::files;
use crate::git::{Commit, ORIGIN, Oid, Refs, parse_settings, without_userinfo};

const SUBMODULE_MODE: &str = "160000";

impl Workspaces<'_> {
    /// Brings in the submodules and LFS files of `commit`, which is checked out. Submodules are fetched with the owner's
    /// credentials, so no command may have been in the clone yet.
    pub(super) fn fill(&self, clone: &CloneDir, commit: Commit, base: Commit) -> Result<()> {
        self.fill_large_files(clone, commit)?;
        self.fill_submodules(clone, base).context("cannot fetch its submodules")
    }

    /// The same for a worktree. The submodules are fetched into a new clone beside it, and taken from there.
    pub(super) fn refill(&self, clone: &CloneDir, commit: Commit, base: Commit) -> Result<()> {
        self.fill_large_files(clone, commit)?;
        let is_current = |listing: String| listing.lines().all(|line| line.starts_with(' '));
        if !clone.dir.join(".gitmodules").exists()
            || clone.git(["submodule", "status", "--recursive"])?.succeed().is_ok_and(is_current)
        {
            return Ok(());
        }
        let source = self.make_clone(clone.beside("new"), &Refs::default())?;
        self.check_out(&source, "source", commit)?;
        let taken = self.fill_submodules(&source, base).and_then(|()| take_submodules(&source, clone));
        files::remove_tree(&source.dir)?;
        taken.context("cannot fetch its submodules")
    }

    /// Whether `commit` moves a submodule. It may then point at work that exists only inside its worktree.
    pub(super) fn changes_a_submodule(&self, base: Commit, commit: Commit) -> Result<bool> {
        let changes =
            self.repo().git(["diff-tree", "-r", &base.to_string(), &commit.to_string()]).succeed()?;
        Ok(changes.lines().any(|change| change.split(' ').nth(1) == Some(SUBMODULE_MODE)))
    }

    /// Whether a branch inside a submodule has commits that came from no remote.
    pub(super) fn has_work_in_a_submodule(&self, clone: &CloneDir) -> Result<bool> {
        if !clone.dir.join(".gitmodules").exists() {
            return Ok(false);
        }
        let unpublished = "git rev-list --max-count=1 --branches '--glob=refs/stash*' --not --remotes";
        Ok(!clone.git(["submodule", "--quiet", "foreach", "--recursive", unpublished])?.succeed()?.is_empty())
    }

    fn fill_submodules(&self, clone: &CloneDir, base: Commit) -> Result<()> {
        let (repo, list) = (self.repo(), format!("{base}:.gitmodules"));
        if repo.raw().revparse_single(&list).is_err() {
            return Ok(());
        }
        let parent = match repo.remote_named(ORIGIN)? {
            Some(origin) => origin.secret_url()?,
            None => repo.root().to_string_lossy().into_owned(),
        };
        // Without `--init`, git fetches only the submodules whose URLs are set.
        let mut urls = Vec::new();
        for (key, url) in parse_settings(&repo.git(["config", "--list", "-z", "--blob", &list]).succeed()?) {
            if key.starts_with("submodule.") && key.ends_with(".url") {
                let url = repo.setting(&key).unwrap_or_else(|| resolve(&url, &parent));
                clone.git(["config", "--", &key, &without_userinfo(&url)])?.succeed()?;
                urls.push((key, url));
            }
        }
        // The environment keeps credentials out of the list of processes and out of the clone's own settings.
        let mut update = clone.git(["submodule", "--quiet", "update", "--checkout"])?.over_the_network();
        update = update.variable("GIT_CONFIG_COUNT", urls.len().to_string());
        for (number, (key, url)) in urls.iter().enumerate() {
            update = update.variable(&format!("GIT_CONFIG_KEY_{number}"), key);
            update = update.variable(&format!("GIT_CONFIG_VALUE_{number}"), url);
        }
        update.batch_ssh_if_unattended(repo.setting("core.sshCommand")).succeed()?;
        // What a submodule says of its own submodules came from a trusted URL. Its address is then not needed.
        let within = "git submodule --quiet update --init --recursive --checkout";
        clone.git(["submodule", "--quiet", "foreach", within])?.over_the_network().succeed()?;
        if urls.iter().any(|(_, url)| *url != without_userinfo(url)) {
            let forget = "git config --unset remote.origin.url || true";
            clone.git(["submodule", "--quiet", "foreach", "--recursive", forget])?.succeed()?;
        }
        Ok(())
    }

    fn fill_large_files(&self, clone: &CloneDir, commit: Commit) -> Result<()> {
        let commit = commit.to_string();
        let uses_lfs = ["grep", "--quiet", "filter=lfs", &commit, "--", ":(glob)**/.gitattributes"];
        if self.repo().setting("filter.lfs.clean").is_none() || self.repo().git(uses_lfs).answer()?.is_none()
        {
            return Ok(());
        }
        // The owner's repository does the fetching, and the clone then finds the files through its alternates.
        if self.repo().remote_named(ORIGIN)?.is_some()
            && let Err(error) = self.repo().git(["lfs", "fetch", ORIGIN, &commit]).succeed()
        {
            info!("not every LFS file of {commit} is on {ORIGIN}: {error:#}");
        }
        clone.git(["lfs", "checkout"])?.succeed().map(drop).context("cannot check out its LFS files")
    }

    /// Copies the LFS files that were added in a clone, as a fetch brings only their pointers.
    pub(super) fn take_large_files(&self, clone: &CloneDir) -> Result<()> {
        let (theirs, ours) =
            (clone.git_dir().join("lfs/objects"), self.repo().common_dir().join("lfs/objects"));
        let inside = clone.dir.canonicalize()?;
        for file in
            files::entries(&theirs).flat_map(|dir| files::entries(&dir)).flat_map(|dir| files::entries(&dir))
        {
            let target = ours.join(file.strip_prefix(&theirs)?);
            // A link on the way could lead to the files of another repository.
            if !target.exists() && file.canonicalize().is_ok_and(|real| real.starts_with(&inside)) {
                copy_if_genuine(&file, &target).with_context(|| format!("cannot copy {}", file.display()))?;
            }
        }
        Ok(())
    }

    /// Makes a partial clone fetch the blobs of `commit`, which a clone that borrows from it could not.
    pub(super) fn complete_partial_clone(&self, commit: Commit) -> Result<()> {
        let repo = self.repo();
        if repo.setting(&format!("remote.{ORIGIN}.promisor")).is_some() {
            let nothing = Oid::hash_object_ext(git2::ObjectType::Tree, &[], commit.0.object_format())?;
            repo.git(["diff-tree", "-r", "--shortstat", &nothing.to_string(), &commit.to_string()])
                .succeed()?;
        }
        Ok(())
    }
}

/// Brings each submodule of `clone` to the commit that it has in `source`, outer ones first.
fn take_submodules(source: &CloneDir, clone: &CloneDir) -> Result<()> {
    let tell = r#"printf '%s\0' "$toplevel" "$name" "$sm_path""#;
    let listing = source.git(["submodule", "--quiet", "foreach", "--recursive", tell])?.succeed()?;
    let (words, top) = (Vec::from_iter(listing.split_terminator('\0')), source.dir.canonicalize()?);
    let git = |dir: &Path, arguments: &[&str]| {
        let options = ["-C", &*dir.to_string_lossy(), "-c", "protocol.file.allow=always"].map(str::to_owned);
        let arguments = options.iter().map(String::as_str).chain(arguments.iter().copied());
        clone.git_reading(Some(&source.dir), arguments)?.succeed()
    };
    for &[around, name, path] in words.as_chunks().0 {
        let (from, parent) =
            (format!("{around}/{path}"), clone.dir.join(Path::new(around).strip_prefix(&top)?));
        if parent.join(path).join(".git").exists() {
            git(
                &parent.join(path),
                &["fetch", "--quiet", "--no-tags", "--", &from, "+HEAD:refs/remotes/karr/taken"],
            )?;
        }
        git(&parent, &["submodule", "--quiet", "init", "--", path])?;
        let url = format!("submodule.{name}.url={from}");
        git(
            &parent,
            &["-c", &url, "submodule", "--quiet", "update", "--no-fetch", "--checkout", "--", path],
        )?;
    }
    Ok(())
}

/// An LFS file is named after its SHA-256. Anything else there is not one, and may be a link to a file of the owner's.
fn copy_if_genuine(file: &Path, target: &Path) -> Result<()> {
    let dir: PathBuf = target.parent().unwrap_or(target).to_owned();
    files::make_dir(&dir)?;
    let (mut source, mut digest) = (files::open_own(file, File::options().read(true))?, Sha256::new());
    let (mut draft, mut chunk) = (tempfile::NamedTempFile::new_in(&dir)?, vec![0; 1 << 16]);
    while let length @ 1.. = source.read(&mut chunk)? {
        digest.update(&chunk[..length]);
        std::io::Write::write_all(&mut draft, &chunk[..length])?;
    }
    if target.ends_with(hex::encode(digest.finalize())) {
        draft.as_file().sync_data()?;
        fs::rename(draft.path(), target)?;
    } else {
        warn!("{} is no LFS file, and is not saved", file.display());
    }
    Ok(())
}

/// A submodule's URL, which may be relative to that of the repository around it.
fn resolve(url: &str, parent: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let (mut rest, mut dir) = (url, format!("{}/", parent.trim_end_matches('/')));
    while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
        if step == ".." {
            dir.truncate(dir[..dir.len().saturating_sub(1)].rfind(['/', ':']).map_or(0, |end| end + 1));
        }
        rest = after;
    }
    dir + rest
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn a_relative_url_starts_from_the_repository_around_it() {
        for (url, parent, resolved) in [
            ("../lib.git", "https://example.org/team/shop.git", "https://example.org/team/lib.git"),
            ("../../other/lib", "git@example.org:team/shop", "git@example.org:other/lib"),
            ("./lib", "/srv/shop/", "/srv/shop/lib"),
            ("/srv/lib", "/srv/shop", "/srv/lib"),
        ] {
            assert_eq!(resolve(url, parent), resolved);
        }
    }
}
