//! The flags that every command takes, and the config and machine that they lead to.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tracing::warn;

use super::display;
use crate::config::{BASE_VARIABLE, CONFIG_VARIABLE, Config, Surroundings};
use crate::run::Machine;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Options of every command", next_display_order = 900)]
pub struct Invocation {
    /// The config file [default: $KARR_FOUNDATION_CONFIG, or ~/.config/karr-foundation/config.yml]
    #[arg(long, global = true, value_name = "PATH")]
    pub config: Option<PathBuf>,
    /// Shell text that replaces every board's agent
    #[arg(long, global = true, value_name = "CMD", id = "agent_command")]
    pub command: Option<String>,
    /// Say what would be done, and change nothing
    #[arg(long, global = true, alias = "dry_run")]
    pub dry_run: bool,
    // In Perl, which has no --version, these prefixes are unique.
    /// Also print skip reasons, log lines and agent output
    #[arg(long, global = true, aliases = ["v", "ve", "ver"])]
    pub verbose: bool,
}

impl Invocation {
    /// The config's absolute path, and what it is to be read against.
    pub fn config_place(&self) -> Result<(PathBuf, Surroundings)> {
        let named = |variable| env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
        let inherited = if self.config.is_none() { named(CONFIG_VARIABLE) } else { None };
        let base = match named(BASE_VARIABLE) {
            Some(base) if inherited.is_some() => base,
            _ => env::current_dir().context("the current directory is gone; change to another")?,
        };
        let home = env::home_dir().context("there is no home directory; set HOME")?;
        let surroundings = Surroundings { home, base, variable: |name| env::var(name).ok() };
        let path = self.config.clone().or(inherited).unwrap_or_else(|| surroundings.default_config());
        Ok((surroundings.expand(path), surroundings))
    }

    /// The config, silently. A missing file counts as empty.
    pub fn load_config(&self) -> Result<Config> {
        let (path, surroundings) = self.config_place()?;
        Config::load(&path, surroundings)
    }

    /// The machine, with its progress on the terminal. What is wrong with the config is said first.
    pub fn machine(&self) -> Result<Machine> {
        let config = self.load_config()?;
        if !config.found {
            warn!("config not found at {} -- nothing to do", config.path.display());
        }
        Ok(self.machine_with(config))
    }

    /// The same for a command that needs no config, as it works in any clone.
    pub fn machine_for_any_clone(&self) -> Result<Machine> {
        let config = self.load_config()?;
        ensure!(
            config.found || self.config.is_none(),
            "config not found at {}; correct --config",
            config.path.display()
        );
        Ok(self.machine_with(config))
    }

    fn machine_with(&self, config: Config) -> Machine {
        let (verbose, side_by_side) = (self.verbose, config.concurrent > 1);
        let machine = Machine {
            command: self.command.clone(),
            dry_run: self.dry_run,
            shows_output: verbose || display::is_watched(),
            observer: Arc::new(move |progress| display::show_progress(progress, side_by_side)),
            ..Machine::new(config)
        };
        machine.warnings().iter().for_each(|warning| warn!("{warning}"));
        machine
    }
}
