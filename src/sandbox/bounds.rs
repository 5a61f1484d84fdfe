//! What no rule may open by oversight: the owner's home, our config and state, and the boards. And which links may
//! be followed on the way to a rule's path.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::base::files;
use crate::config::{Access, Config, Opening, Reach};

/// The directory of all private homes, in the state directory.
pub(super) const HOMES: &str = "homes";

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

/// A place that opens only to whoever names it.
#[derive(Clone, Debug)]
struct Vault {
    path: PathBuf,
    /// What it is, for a message.
    what: &'static str,
    /// The paths that count as naming it.
    names: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub(super) struct Bounds {
    pub home: PathBuf,
    vaults: [Vault; 3],
    boards: Vec<PathBuf>,
    /// The directories in which some confined command may have put a link.
    replaceable: Vec<PathBuf>,
    /// What the owner has opened, each with its real path. One that does not exist has none.
    pub openings: Vec<(Opening, Resolved)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Resolved {
    At(PathBuf),
    Missing,
    /// The way there leads through this link, which a confined command could have made.
    Doubtful(PathBuf),
}

impl Resolved {
    pub fn real(&self) -> Option<&Path> {
        if let Resolved::At(real) = self { Some(real) } else { None }
    }
}

impl Bounds {
    pub fn new(config: &Config, checkout: &Path, openings: &[Opening]) -> Bounds {
        let (home, file, state) =
            (real(&config.surroundings.home), real(&config.path), real(&config.state_dir));
        let config_dirs = [file.parent().map(Path::to_owned), config.path.parent().map(real)];
        let config_names = config_dirs.into_iter().flatten().chain([file.clone()]).collect();
        // A scanned directory may also hold toolchains, which are clones too.
        let is_worked = |dir: &Path| [".karr", ".karr.log"].iter().any(|name| dir.join(name).exists());
        let covered = config.candidates().0.into_iter();
        let covered = covered.filter(|found| found.reach == Reach::Listed || is_worked(&found.path));
        let boards = covered.map(|found| found.path).chain(config.hub.clone()).chain([checkout.to_owned()]);
        let boards: Vec<PathBuf> = boards.map(|board| real(&board)).collect();

        let writable = openings.iter().filter(|opening| opening.access == Access::Write);
        let replaceable = writable.map(|opening| real(&opening.path)).chain(boards.iter().cloned());
        let ours = [state.join("worktrees"), state.join(HOMES)];
        // Whoever opens the whole home has no secret left there that a link could give away.
        let replaceable = replaceable.filter(|dir| !home.starts_with(dir)).chain(ours).collect();
        let vaults = [
            Vault { path: home.clone(), what: "your whole home", names: vec![home.clone()] },
            Vault { path: file, what: "the config", names: config_names },
            Vault { path: state.clone(), what: "the state directory", names: vec![state] },
        ];
        let mut bounds = Bounds { home, vaults, boards, replaceable, openings: Vec::new() };
        bounds.openings =
            openings.iter().map(|opening| (opening.clone(), bounds.resolve(&opening.path))).collect();
        bounds
    }

    /// Fails if an opening takes in a vault that the owner has not named.
    pub fn check_openings(&self) -> Result<()> {
        for (opening, resolved) in &self.openings {
            if let Some(vault) = resolved.real().and_then(|real| self.unnamed_vault_in(real, opening.access))
            {
                bail!(
                    "{opening} would open {}; name a narrower path, or else list {} too",
                    vault.what,
                    vault.path.display()
                );
            }
        }
        Ok(())
    }

    /// Fails if an agent that may write to this checkout could write to a vault.
    pub fn check_checkout(&self, checkout: &Path) -> Result<()> {
        match self.unnamed_vault_in(&real(checkout), Access::Write) {
            Some(vault) => bail!(
                "a run in {} could write to {}; use `workspace: worktree`, or allow that with `sandbox: {{write: \
                 [{}]}}`",
                checkout.display(),
                vault.what,
                vault.path.display()
            ),
            None => Ok(()),
        }
    }

    /// What the owner should know about an opening, ending in what to do.
    pub fn warning(&self, opening: &Opening, resolved: &Resolved) -> Option<String> {
        Some(match resolved {
            Resolved::At(real) => match (self.exposed_by(real), self.board_opened_by(real)) {
                (Some(what), _) => {
                    format!("{opening} opens {what} to confined commands; name only what they need")
                }
                (None, Some(board)) if opening.access == Access::Write => format!(
                    "{opening} lets confined commands change the .karr or the git hooks of {}, which then run with all \
                     your rights; name only what they need",
                    board.display()
                ),
                (None, _) => return None,
            },
            Resolved::Missing => {
                format!("{opening} does not exist, so it opens nothing; create or remove it")
            }
            Resolved::Doubtful(link) => format!(
                "{opening} stays closed, as an agent could have made the link {}; name the place that it should lead to",
                link.display()
            ),
        })
    }

    /// The board whose settings or git directory this path takes in.
    pub fn board_opened_by(&self, real: &Path) -> Option<&Path> {
        let is_opened =
            |board: &&PathBuf| board.join(".karr").starts_with(real) || real.starts_with(board.join(".git"));
        self.boards.iter().find(is_opened).map(PathBuf::as_path)
    }

    /// The vault that this opening gives away, in whole or, for the state directory, in part.
    pub fn exposed_by(&self, real: &Path) -> Option<&'static str> {
        let [_, _, state] = &self.vaults;
        let whole = self.vaults.iter().find(|vault| vault.path.starts_with(real));
        whole.or(real.starts_with(&state.path).then_some(state)).map(|vault| vault.what)
    }

    fn unnamed_vault_in(&self, real: &Path, access: Access) -> Option<&Vault> {
        let named = self.openings.iter().filter(|(opening, _)| opening.access >= access);
        let named = named.filter_map(|(_, resolved)| resolved.real());
        let named =
            named.filter(|path| self.vaults.iter().any(|vault| vault.names.iter().any(|name| name == path)));
        let named: Vec<&Path> = named.collect();
        let is_named = |vault: &Vault| named.iter().any(|path| vault.path.starts_with(path));
        self.vaults.iter().find(|vault| vault.path.starts_with(real) && !is_named(vault))
    }

    /// Whether a default rule for this path would open a vault or a board.
    pub fn is_too_wide(&self, real: &Path) -> bool {
        self.guarded().any(|guarded| guarded.starts_with(real))
    }

    /// The path itself, or if that is too wide, all that lies in it beside the guarded places. Landlock has no
    /// rule that takes a right away.
    pub fn around_the_guarded(&self, real: PathBuf) -> Vec<PathBuf> {
        if !self.is_too_wide(&real) {
            return vec![real];
        }
        if self.guarded().any(|guarded| *guarded == real) {
            return Vec::new();
        }
        let entries = files::entries(&real).filter(|entry| !entry.is_symlink());
        entries.flat_map(|entry| self.around_the_guarded(entry)).collect()
    }

    fn guarded(&self) -> impl Iterator<Item = &PathBuf> {
        self.vaults.iter().map(|vault| &vault.path).chain(&self.boards)
    }

    /// Like `canonicalize`, but follows no link that a confined command could have made. Such a link to `~/.ssh`
    /// would open the keys to the next run.
    pub fn resolve(&self, path: &Path) -> Resolved {
        let steps = |path: &Path| Vec::from_iter(path.iter().rev().map(OsString::from));
        let (mut real, mut ahead, mut links) = (PathBuf::from("/"), steps(path), 0);
        while let Some(step) = ahead.pop() {
            if step == ".." {
                real.pop();
                continue;
            }
            let next: PathBuf = real.join(step).components().collect();
            match next.read_link() {
                Ok(_) if self.replaceable.iter().any(|dir| real.starts_with(dir)) => {
                    return Resolved::Doubtful(next);
                }
                Ok(target) if links < MOST_LINKS => {
                    links += 1;
                    ahead.extend(steps(&target));
                }
                Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => real = next,
                _ => return Resolved::Missing,
            }
        }
        Resolved::At(real)
    }
}

/// The real path of a place that need not exist yet.
pub(super) fn real(path: &Path) -> PathBuf {
    let found =
        path.ancestors().find_map(|start| Some((start.canonicalize().ok()?, path.strip_prefix(start).ok()?)));
    found.map_or_else(|| path.to_owned(), |(start, rest)| start.join(rest).components().collect())
}
