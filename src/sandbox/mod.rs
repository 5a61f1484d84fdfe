//! Confines a command to the files and variables that its card needs, with no root and nothing to install.
//!
//! A [`Sandbox`] starts with what every build needs and what the owner has opened. Whoever runs a command adds its
//! directory. The command is then started through a hidden subcommand, which has the kernel restrict it for good.

mod bounds;
mod git_settings;
mod hint;
mod home;
#[cfg_attr(not(target_os = "linux"), path = "no_kernel.rs")]
mod kernel;
mod programs;
mod rules;
mod site;
mod tools;
mod variables;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

pub use home::Home;
pub use kernel::Kernel;
pub use rules::{CONFINE, Rules};
pub use site::{Resident, Site};

use crate::config::Access;
use crate::git::Repo;
use crate::process::own_binary;
use bounds::{Bounds, Resolved, real};
use variables::Variables;

/// The directory of the homes that hold each agent's CLI directory.
const CLI_HOMES: &str = "cli";

/// Scripts spell these with `~`, and asdf looks for its versions there.
const SHOWN_AT_HOME: [&str; 4] = [".nvm", ".asdf", ".sdkman", ".tool-versions"];

/// Where programs that a command installs into its home end up.
const OWN_PROGRAMS: [&str; 3] = [".local/bin", ".cargo/bin", "go/bin"];

#[derive(Clone, Debug)]
pub struct Sandbox {
    rules: Rules,
    /// What every command of the board can read, whatever the owner has opened.
    defaults: Vec<PathBuf>,
    variables: Variables,
    bounds: Bounds,
    home: Home,
    /// The directory of the board's private homes.
    homes: PathBuf,
    /// The owner's home, as it is spelt in settings.
    owners_home: PathBuf,
    /// What the owner has opened below the real home: each place in a home, with its real path.
    opened_at_home: Vec<(PathBuf, PathBuf)>,
    /// The place of the agent's CLI directory, and the home that really holds it.
    cli: Option<(PathBuf, Home)>,
}

impl Sandbox {
    /// Also makes the private home ready.
    pub fn new(site: &Site, resident: Resident) -> Result<Sandbox> {
        Kernel::find()?;
        let mut sandbox = Sandbox {
            rules: Rules { unix_sockets: site.settings.unix_sockets, ..Rules::default() },
            defaults: Vec::new(),
            variables: variables::kept(site.config),
            bounds: site.bounds(),
            home: site.home(resident)?,
            homes: site.homes(),
            owners_home: site.config.surroundings.home.clone(),
            opened_at_home: Vec::new(),
            cli: None,
        };
        sandbox.bounds.check_openings()?;
        sandbox.allow_the_system();
        sandbox.allow(Access::Read, own_binary()?);
        sandbox.allow_tools(site);
        // A clone borrows the repository's objects. Only directories named `objects` are opened, because a run in the
        // checkout could add any other to the repository's alternates.
        let objects = site.repo.into_iter().flat_map(Repo::object_dirs).map(|dir| real(&dir));
        objects.filter(|dir| dir.ends_with("objects")).for_each(|dir| sandbox.rules.allow(Access::Read, dir));
        sandbox.defaults = sandbox.rules.read.clone();
        sandbox.allow_openings(resident)?;
        for place in SHOWN_AT_HOME {
            sandbox.show_at_home(&sandbox.owners_home.join(place))?;
        }
        let filters = site.git_filters()?;
        for (_, command) in &filters {
            // A filter with a relative path is not found from the home. It lies in the command's directory, which is open.
            sandbox.allow_started_by(command, &site.home_dir(resident))?;
        }
        for (place, content) in site.git_files()? {
            sandbox.put_file(&place, Some(&content))?;
        }
        let access = if resident == Resident::Git { Access::Read } else { Access::Write };
        sandbox.rules.allow(access, sandbox.home.dir().to_owned());
        sandbox.set("HOME", sandbox.home.dir().to_owned());
        sandbox.set("GIT_CONFIG_PARAMETERS", git_settings::parameters(&sandbox.home, &filters));
        // Without its capabilities root cannot give files away, and tar would fail on trying.
        sandbox.set("TAR_OPTIONS", "--no-same-owner");
        sandbox.pass_on(&site.settings.env);
        Ok(sandbox)
    }

    /// The same with no home, and no rights but to read the system, the tools and the repository's objects.
    pub fn bare(&self) -> Sandbox {
        let mut variables = self.variables.clone();
        variables.retain(|name, _| name == "PATH");
        // Without one, git fails on any setting that starts with `~`.
        variables.insert("HOME".to_owned(), "/nonexistent".into());
        let rules =
            Rules { read: self.defaults.clone(), write: vec!["/dev/null".into()], unix_sockets: false };
        Sandbox { rules, variables, ..self.clone() }
    }

    /// Opens a place of our own choosing. Links on the way are followed, so no command must be able to replace it.
    pub fn allow(&mut self, access: Access, path: &Path) {
        self.rules.allow(access, real(path));
    }

    /// Makes `dir` the place where the command works.
    pub fn work_in(&mut self, dir: &Path) {
        self.allow(Access::Write, dir);
        for file in tools::looked_up_from(&real(dir)) {
            self.allow_by_default(&file);
        }
    }

    /// Gives the agent `name` the directory `place` of the home, such as `.codex`, for itself alone. It is to hold a
    /// login, which `setup` and other agents must not read. Returns the home that really holds it.
    pub fn own_cli_dir(&mut self, name: &str, place: &Path) -> Result<Home> {
        let own = Home::open(&self.homes.join(CLI_HOMES).join(name))?;
        own.put_dir(place)?;
        self.opened_at_home.retain(|(opened, _)| opened != place);
        own.keep_links(
            self.opened_at_home.iter().filter(|(opened, _)| opened.starts_with(place)).cloned().collect(),
        )?;
        self.home.put_link(place, &own.dir().join(place))?;
        self.rules.allow(Access::Write, own.dir().to_owned());
        self.cli = Some((place.to_owned(), own.clone()));
        Ok(own)
    }

    /// Puts a file into the private home, or with `None` removes it, unless the owner's own appears there.
    pub fn put_file(&self, place: &Path, content: Option<&[u8]>) -> Result<()> {
        self.home_for(place).map_or(Ok(()), |home| home.put_file(place, content))
    }

    /// Makes a path of the owner's home appear at its place in the private one. That opens nothing.
    fn show_at_home(&self, path: &Path) -> Result<()> {
        if let Some(place) = self.place_at_home(path)
            && let Some(home) = self.home_for(&place)
            && path.exists()
        {
            home.put_link(&place, path)?;
        }
        Ok(())
    }

    /// Gives the command this directory for its temporary files.
    pub fn use_scratch(&mut self, dir: &Path) {
        self.allow(Access::Write, dir);
        self.set("TMPDIR", dir);
        let mut options = self.variables.remove("JAVA_TOOL_OPTIONS").unwrap_or_default();
        options.push(format!(" {}", variables::java_options(self.home.dir(), dir)));
        self.set("JAVA_TOOL_OPTIONS", options);
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.to_owned(), value.into());
    }

    /// Passes on these variables of ours. A name that ends in `*` stands for all that start with it.
    pub fn pass_on(&mut self, names: &[impl AsRef<str>]) {
        self.variables.extend(variables::inherited(names));
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.remove(name);
    }

    pub fn has(&self, name: &str) -> bool {
        self.variables.get(name).is_some_and(|value| !value.is_empty())
    }

    /// The directories to add to the `PATH`.
    pub fn own_programs(&self) -> Vec<PathBuf> {
        OWN_PROGRAMS.iter().map(|dir| self.home.dir().join(dir)).collect()
    }

    pub fn can_write(&self, path: &Path) -> bool {
        self.rules.allows(Access::Write, &real(path))
    }

    /// Whether the command can change what this name leads to, through the file or through its directory.
    pub fn can_replace(&self, file: &Path) -> bool {
        self.can_write(file) || file.parent().is_some_and(|dir| self.can_write(dir))
    }

    /// A command that runs `program` inside. Its arguments, its directory and more variables can be added.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = Command::new(own_binary()?);
        command.args(self.rules.to_arguments()).arg(program).env_clear().envs(&self.variables);
        Ok(command)
    }

    fn allow_the_system(&mut self) {
        tools::system(&self.bounds).into_iter().for_each(|path| self.rules.allow(Access::Read, path));
        tools::DEVICES.iter().for_each(|device| self.allow(Access::Write, Path::new(device)));
    }

    fn allow_openings(&mut self, resident: Resident) -> Result<()> {
        let mut at_home = Vec::new();
        for (opening, resolved) in &self.bounds.openings {
            match resolved {
                Resolved::At(real) => {
                    self.rules.allow(opening.access, real.clone());
                    at_home.extend(self.place_at_home(&opening.path).map(|place| (place, real.clone())));
                }
                // What is written to a missing path would end up in the private home, where nobody looks.
                Resolved::Missing if opening.access == Access::Read => {}
                _ if resident == Resident::Agents => {
                    self.bounds
                        .warning(opening, resolved)
                        .iter()
                        .for_each(|warning| tracing::warn!("{warning}"));
                }
                _ => {}
            }
        }
        // A place inside another opened one needs no link of its own.
        at_home.sort();
        at_home.dedup_by(|later, earlier| later.0.starts_with(&earlier.0));
        self.opened_at_home.clone_from(&at_home);
        // What lies in a CLI's directory is put there when that agent starts.
        let is_a_clis = |dir: &Path| {
            self.home
                .dir()
                .join(dir)
                .read_link()
                .is_ok_and(|to| to.starts_with(real(&self.homes).join(CLI_HOMES)))
        };
        at_home.retain(|(place, _)| !place.ancestors().skip(1).any(is_a_clis));
        self.home.keep_links(at_home)
    }

    fn allow_tools(&mut self, site: &Site) {
        for (name, dir) in site.toolchains() {
            self.allow_by_default(&dir);
            self.set(name, &dir);
        }
        let mut others = variables::authorities(&self.variables);
        others.extend(tools::other_toolchains(&self.owners_home));
        others.extend(SHOWN_AT_HOME.map(|place| self.owners_home.join(place)));
        others.iter().for_each(|path| self.allow_by_default(path));
        let path = self.variables.get("PATH").cloned().unwrap_or_default();
        for dir in std::env::split_paths(&path).filter(|dir| dir.is_absolute()) {
            if let Resolved::At(dir) = self.bounds.resolve(&dir)
                && !self.bounds.is_too_wide(&dir)
                && (dir.starts_with(&self.bounds.home) || !self.rules.allows(Access::Read, &dir))
            {
                tools::behind(&dir, &self.bounds).iter().for_each(|path| self.allow_by_default(path));
            }
        }
    }

    /// Lets the command read a path that the owner has not named, unless that would open too much.
    fn allow_by_default(&mut self, path: &Path) {
        if let Resolved::At(real) = self.bounds.resolve(path)
            && !self.bounds.is_too_wide(&real)
        {
            self.rules.allow(Access::Read, real);
        }
    }

    /// `None` for a place at which something that the owner has opened appears.
    fn home_for(&self, place: &Path) -> Option<&Home> {
        match &self.cli {
            _ if self.opened_at_home.iter().any(|(opened, _)| place.starts_with(opened)) => None,
            Some((dir, own)) if place.starts_with(dir) => Some(own),
            _ => Some(&self.home),
        }
    }

    fn place_at_home(&self, path: &Path) -> Option<PathBuf> {
        let place =
            path.strip_prefix(&self.owners_home).or_else(|_| path.strip_prefix(&self.bounds.home)).ok()?;
        let is_below = place.file_name().is_some() && !place.iter().any(|step| step == "..");
        is_below.then(|| place.to_owned())
    }
}
