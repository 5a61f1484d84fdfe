//! A private home, and the things that we put into it. Commands write there too, so we follow no link in it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, mkdirat, openat, readlinkat, renameat, symlinkat, unlinkat};
use rustix::io::Errno;

use crate::base::{files, stored};

#[derive(Clone, Debug)]
pub struct Home {
    dir: PathBuf,
}

/// The links that were put for the owner's settings, so that they can go when those change.
#[derive(Default, PartialEq, serde::Serialize, serde::Deserialize)]
struct Placed {
    links: Vec<(PathBuf, PathBuf)>,
}

impl Home {
    pub fn open(dir: &Path) -> Result<Home> {
        files::make_dir(dir)?;
        Ok(Home { dir: super::bounds::real(dir) })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Makes `place` a file with this content, or with `None` removes it.
    pub fn put_file(&self, place: &Path, content: Option<&[u8]>) -> Result<()> {
        self.at(place, |dir, name| {
            let Some(content) = content else {
                return match unlinkat(dir, name, AtFlags::empty()) {
                    Err(Errno::NOENT | Errno::ISDIR) => Ok(()),
                    removed => Ok(removed?),
                };
            };
            let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let mut found = Vec::new();
            let read = openat(dir, name, flags, Mode::empty()).is_ok_and(|file| {
                File::from(file).take(content.len() as u64 + 1).read_to_end(&mut found).is_ok()
            });
            if read && found == content {
                return Ok(());
            }
            let (draft, flags) = (draft_name(), flags | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL);
            File::from(openat(dir, &draft, flags, Mode::RUSR | Mode::WUSR)?).write_all(content)?;
            self.replace(dir, &draft, name)
        })
    }

    pub fn put_link(&self, place: &Path, target: &Path) -> Result<()> {
        self.at(place, |dir, name| {
            if is_link_to(dir, name, target) {
                return Ok(());
            }
            let draft = draft_name();
            symlinkat(target, dir, &draft)?;
            self.replace(dir, &draft, name)
        })
    }

    pub fn put_dir(&self, place: &Path) -> Result<()> {
        self.at(place, |dir, name| enter(dir, name).map(drop))
    }

    /// Puts these links, each a place and a target, and removes those of the last call that are not among them. A
    /// link to what is no longer open would break every tool that keeps its cache there.
    pub fn keep_links(&self, links: Vec<(PathBuf, PathBuf)>) -> Result<()> {
        let (list, placed) = (self.dir.with_added_extension("links"), Placed { links });
        let before: Placed = stored::load(&list).ok().flatten().unwrap_or_default();
        for (place, target) in before.links.iter().filter(|link| !placed.links.contains(link)) {
            let link = self.dir.join(place);
            let is_in_here = link.parent().is_some_and(|dir| super::bounds::real(dir) == dir);
            if is_in_here && link.read_link().is_ok_and(|found| found == *target) {
                self.put_file(place, None)?;
            }
        }
        if placed != before {
            stored::save(&list, &placed)?;
        }
        placed.links.iter().try_for_each(|(place, target)| self.put_link(place, target))
    }

    fn replace(&self, dir: &OwnedFd, draft: &str, name: &OsStr) -> Result<()> {
        if renameat(dir, draft, dir, name) == Err(Errno::ISDIR) {
            // The directory that is in the way is removed beside the home, where no command can meddle with it.
            let aside = self.dir.with_file_name(draft);
            renameat(dir, name, CWD, &aside)?;
            renameat(dir, draft, dir, name)?;
            files::remove_tree(&aside)?;
        }
        Ok(())
    }

    /// Calls `act` with the directory that holds `place`, and the last name of that path.
    fn at(&self, place: &Path, act: impl FnOnce(&OwnedFd, &OsStr) -> Result<()>) -> Result<()> {
        let done = || {
            let (parent, name) = place.parent().zip(place.file_name()).context("it has no name")?;
            // A command may have taken away the owner's own right to enter.
            rustix::fs::chmod(&self.dir, Mode::RWXU)?;
            let top = OwnedFd::from(File::open(&self.dir)?);
            act(&parent.iter().try_fold(top, |dir, step| enter(&dir, step))?, name)
        };
        done().with_context(|| {
            let (place, home) = (place.display(), self.dir.display());
            format!("cannot prepare {place} in the private home {home}; it holds only caches, so you can remove it")
        })
    }
}

/// Opens the directory `name`, which it first becomes if it is anything else.
fn enter(dir: &OwnedFd, name: &OsStr) -> Result<OwnedFd> {
    let open = || openat(dir, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty());
    open().or_else(|_| {
        // Either fails if another pass has been quicker, and the second opening shows any other trouble.
        let _ = unlinkat(dir, name, AtFlags::empty());
        let _ = mkdirat(dir, name, Mode::RWXU);
        Ok(open()?)
    })
}

fn is_link_to(dir: &OwnedFd, name: &OsStr, target: &Path) -> bool {
    readlinkat(dir, name, Vec::new()).is_ok_and(|found| found.as_bytes() == target.as_os_str().as_bytes())
}

fn draft_name() -> String {
    format!(".karr-{:016x}", fastrand::u64(..))
}
