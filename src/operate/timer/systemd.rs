//! The timer as systemd user units. A timer skips its turn while its service is still active, so that service
//! only launches the tick, as a new instance of a template, and is over at once.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::call::{self, Call};
use super::scheduler::{Installed, complaint, run};
use crate::base::files::{self, MEGABYTE};
use crate::base::{clock, text};
use crate::config::Config;

/// The first line of each unit. A file without it is the user's own, and is left alone.
const MARK: &str =
    "# Written by `karr-foundation timer systemd`. Put changes into a drop-in (systemctl --user edit).";

pub struct Unit {
    pub path: PathBuf,
    pub text: String,
}

/// The tick's template, the launcher and the timer.
fn paths(config: &Config) -> [PathBuf; 3] {
    let chosen = (config.surroundings.variable)("XDG_CONFIG_HOME").map(PathBuf::from);
    let base =
        chosen.filter(|dir| dir.is_absolute()).unwrap_or_else(|| config.surroundings.home.join(".config"));
    let name = call::name(config);
    ["-tick@.service", ".service", ".timer"].map(|ending| base.join(format!("systemd/user/{name}{ending}")))
}

pub fn units(config: &Config, call: &Call, every: Duration) -> Result<Vec<Unit>> {
    let Call { name, binary, .. } = call;
    ensure!(
        !binary.contains(['"', '\'']),
        "systemd starts no program with a quote in its path; move {binary}"
    );
    let (binary, path) = (word(binary), word(&format!("PATH={}", call.path.join(":"))));
    let config_file = word(&call.config.replace('$', "$$"));
    let dir = call.dir.as_ref().map_or("~".to_owned(), |dir| dir.replace('%', "%%"));
    let every = clock::span(every);
    let tick = format!(
        "[Unit]\nDescription=A tick of karr-foundation\nCollectMode=inactive-or-failed\n\n\
         [Service]\nType=exec\nExecStart={binary} --config {config_file}\nEnvironment={path}\n\
         WorkingDirectory={dir}\nSyslogIdentifier={name}\n\
         # A supervisor whose tick has died finishes its pass, and then ends its own processes.\n\
         KillMode=process\nOOMPolicy=continue\nSuccessExitStatus=143\n"
    );
    let launcher = format!(
        "[Unit]\nDescription=Launch a tick of karr-foundation beside those still running\n\n\
         [Service]\nType=oneshot\n\
         ExecStart=systemctl --user start --no-block {name}-tick@${{INVOCATION_ID}}.service\n"
    );
    let timer = format!(
        "[Unit]\nDescription=Tick karr-foundation every {every}\n\n\
         [Timer]\nOnActiveSec=5s\nOnUnitActiveSec={every}\nAccuracySec=5s\n\n\
         [Install]\nWantedBy=timers.target\n"
    );
    let unit = |(path, text)| Unit { path, text: format!("{MARK}\n{text}") };
    Ok(paths(config).into_iter().zip([tick, launcher, timer]).map(unit).collect())
}

fn word(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\\\"").replace('%', "%%"))
}

/// Writes the units and starts the timer. Returns whether a file changed.
pub fn install(config: &Config, units: &[Unit], dry_run: bool) -> Result<bool> {
    let mut changed = Vec::new();
    for unit in units {
        changed.extend((read_ours(&unit.path)?.as_ref() != Some(&unit.text)).then_some(unit));
    }
    if !dry_run {
        for Unit { path, text } in &changed {
            path.parent().map(files::make_dir).transpose()?;
            files::replace(path, text)?;
        }
        systemctl(&["daemon-reload"])
            .and_then(|_| systemctl(&["enable", "--now", &timer_name(config)]))
            .map_err(|error| {
                anyhow::anyhow!(
                    "the units are written, but the timer is not started: {error:#}. Try again in a login \
                     session, or take them away with --remove and use `karr-foundation timer cron --install`"
                )
            })?;
    }
    Ok(!changed.is_empty())
}

/// Stops the timer and deletes the units; ticks in progress finish. Returns whether there were any.
pub fn remove(config: &Config, dry_run: bool) -> Result<bool> {
    let mut present = Vec::new();
    for path in paths(config) {
        present.extend(read_ours(&path)?.map(|_| path));
    }
    if !dry_run && !present.is_empty() {
        let stopped = systemctl(&["disable", "--now", &timer_name(config)]);
        present.iter().try_for_each(|path| files::remove(path))?;
        if let Err(error) = stopped.and_then(|_| systemctl(&["daemon-reload"])) {
            tracing::warn!("{error:#}; if the timer is running, `systemctl --user daemon-reload` ends it");
        }
    }
    Ok(!present.is_empty())
}

fn read_ours(path: &Path) -> Result<Option<String>> {
    let text = files::read(path, MEGABYTE)?;
    let is_ours = text.as_ref().is_none_or(|text| text.starts_with(MARK));
    ensure!(is_ours, "{} was not written by this command; move it away first", path.display());
    Ok(text)
}

fn timer_name(config: &Config) -> String {
    format!("{}.timer", call::name(config))
}

fn systemctl(arguments: &[&str]) -> Result<String> {
    let output = run("systemctl", &[&["--user"], arguments].concat(), b"")?;
    let said = output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned());
    said.with_context(|| complaint("systemctl", &output))
}

/// The command that keeps the user's timers running after a logout, if that is still to be done.
pub fn linger_command() -> Option<String> {
    let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).ok()??.name;
    let lingers = Path::new("/var/lib/systemd/linger").join(&user).exists();
    (!lingers).then(|| format!("loginctl enable-linger {}", text::quote(&user)))
}

pub(super) fn installed(config: &Config) -> Option<Installed> {
    let [tick, ..] = paths(config);
    let unit = read_ours(&tick).ok()??.replace("%%", "%");
    let first_word =
        |key: &str| shlex::split(unit.lines().find_map(|line| line.strip_prefix(key))?)?.into_iter().next();
    let timer = timer_name(config);
    // What a drop-in adds, and what the user's manager gives to every unit.
    let settings =
        [systemctl(&["cat", &tick.file_name()?.to_string_lossy()]), systemctl(&["show-environment"])];
    let settings: String = settings.into_iter().flatten().collect();
    let names = settings.split([' ', '\n', '"']).flat_map(|word| word.rsplit('=').skip(1));
    Some(Installed {
        scheduler: "systemd",
        binary: first_word("ExecStart=")?.into(),
        path: first_word("Environment=")?.strip_prefix("PATH=")?.to_owned(),
        variables: names.map(str::to_owned).collect(),
        obstacle: systemctl(&["is-active", &timer])
            .is_err()
            .then(|| (format!("{timer} is not running"), format!("systemctl --user enable --now {timer}"))),
    })
}
