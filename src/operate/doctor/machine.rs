//! The checks that concern the whole machine. Each returns what there is to say if it finds nothing.

use nix::unistd::{AccessFlags, access};

use super::board;
use super::notes::{Level, Notes};
use super::programs::{GIVE_TO_TIMER, Programs};
use crate::base::clock;
use crate::config::{Config, Destination, Webhook};
use crate::git::Repo;
use crate::hub::Hub;
use crate::ledger::Ledger;
use crate::operate::timer::{self, Installed};
use crate::operate::wording::{counted, or_no_reason, own_command, shell_path};
use crate::run::MachineFacts;
use crate::{base::text, notify, process};

/// The variables by which the agent CLIs sign in, if they were not logged in by hand.
const CREDENTIALS: [&str; 6] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
    "GEMINI_API_KEY",
];

pub fn config(notes: &mut Notes, machine_facts: &MachineFacts, boards: usize) -> Option<String> {
    let config = &machine_facts.machine.config;
    let path = shell_path(config, &config.path);
    if !config.found || boards == 0 {
        let problem = if config.found { "names no board" } else { "does not exist" };
        notes.add(
            Level::Fault,
            format!("{path} {problem}"),
            format!("run `{}` in a repository", own_command(config, "init")),
        );
    }
    let (_, complaints) = config.candidates();
    let broken = machine_facts.machine.roster.broken().map(|(_, problem)| problem);
    for problem in complaints.iter().map(String::as_str).chain(broken) {
        notes.relay(Level::Fault, problem, &format!("correct it in {path}"));
    }
    for warning in
        config.warnings.iter().chain(machine_facts.machine.roster.warnings()).chain(&machine_facts.warnings())
    {
        notes.relay(Level::Warning, warning, "correct or remove it");
    }
    if let Some(reason) = &machine_facts.paused {
        notes.add(
            Level::Warning,
            format!("the machine is paused: {}", or_no_reason(reason)),
            own_command(config, "resume"),
        );
    }
    Some(format!("{path}, with {}", counted(boards, "board")))
}

pub fn state(notes: &mut Notes, config: &Config) -> Option<String> {
    let nearest = config.state_dir.ancestors().find(|dir| dir.exists())?;
    if !nearest.is_dir() || access(nearest, AccessFlags::W_OK | AccessFlags::X_OK).is_err() {
        let problem = format!("{} is no directory that you can write to", nearest.display());
        notes.add(Level::Fault, problem, "mend that, or choose another `state_dir`");
    } else if let Err(error) =
        Ledger::open_existing(&config.state_dir).and_then(|ledger| ledger.iter().try_for_each(Ledger::verify))
    {
        notes.relay(
            Level::Fault,
            &format!("{error:#}"),
            "check that it is a file which you can read and write",
        );
    }
    Some(shell_path(config, &config.state_dir))
}

pub fn timer(
    notes: &mut Notes,
    config: &Config,
    timers: &[Installed],
    programs: &Programs,
) -> Option<String> {
    programs.check(notes, Level::Fault, "every sync", "git", &config.surroundings.home);
    let command = |scheduler: &str, flag: &str| own_command(config, &format!("timer {scheduler} {flag}"));
    match timers {
        [] => {
            let remedy = format!("`{}`, or `timer cron --install`", command("systemd", "--install"));
            notes.add(Level::Warning, "none is installed, so only you start ticks", remedy);
        }
        [_] => {}
        _ => notes.add(Level::Warning, "both systemd and cron start ticks", command("cron", "--remove")),
    }
    for Installed { scheduler, binary, path, obstacle, .. } in timers {
        let own = process::own_binary().ok().and_then(|own| own.canonicalize().ok());
        let file = if binary.starts_with("~") { config.surroundings.expand(binary) } else { binary.clone() };
        let (starts, install) =
            (format!("{scheduler} starts {}", binary.display()), command(scheduler, "--install"));
        match which::which_in(file, Some(path), &config.surroundings.home) {
            Err(_) => notes.add(Level::Fault, format!("{starts}, which it cannot find"), install),
            Ok(found) if found.canonicalize().ok() != own => {
                notes.add(Level::Warning, format!("{starts}, which is not this program"), install);
            }
            Ok(_) => {}
        }
        if let Some((problem, remedy)) = obstacle {
            notes.add(Level::Fault, problem, remedy);
        } else if *scheduler == "systemd"
            && let Some(remedy) = timer::systemd::linger_command()
        {
            notes.add(Level::Warning, "it stops when you log out", remedy);
        }
    }
    Some(format!("{} starts the ticks", timers.first()?.scheduler))
}

/// The agents that no board's own check covers, and how all of them are doing.
pub fn agents(notes: &mut Notes, machine_facts: &MachineFacts, programs: &Programs) -> Option<String> {
    let (config, roster) = (&machine_facts.machine.config, &machine_facts.machine.roster);
    let for_triage = config.triage.as_ref().and_then(|triage| triage.agent.as_deref()).and_then(|name| {
        roster
            .get(name)
            .inspect_err(|error| notes.relay(Level::Fault, &format!("triage: {error}"), "correct it"))
            .ok()
    });
    for agent in roster.coordinator().into_iter().chain(for_triage) {
        programs.check_agent(notes, agent, config.hub.as_ref().unwrap_or(&config.surroundings.home));
    }
    for name in config.agents.keys() {
        if let Some(parked) = machine_facts.health.parked(name, clock::now()) {
            let problem = format!("'{name}' is failing: {}", parked.wait.in_words(clock::now()));
            let wake = own_command(config, &format!("wake --agent {}", text::quote(name)));
            notes.add(Level::Warning, problem, format!("wait, or mend the cause and run `{wake}`"));
        }
    }
    for name in CREDENTIALS.into_iter().filter(|name| programs.timer_lacks(name)) {
        let remedy = format!("use `karr-foundation login AGENT` instead, or {GIVE_TO_TIMER}");
        notes.add(Level::Warning, format!("{name} is set in this shell, but not for a timer"), remedy);
    }
    None
}

pub fn hub(notes: &mut Notes, config: &Config) -> Option<String> {
    let dir = config.hub.as_ref()?;
    match Hub::require(config).and_then(|hub| Repo::open(hub.root())) {
        Ok(repo) => repo.iter().for_each(|repo| board::remote(notes, config, repo, None)),
        Err(error) => notes.relay(Level::Fault, &format!("{error:#}"), "correct `hub:` in the config"),
    }
    Some(shell_path(config, dir))
}

pub fn notify(
    notes: &mut Notes,
    config: &Config,
    timer: Option<&Installed>,
    programs: &Programs,
) -> Option<String> {
    for channel in &config.notify {
        match &channel.destination {
            Destination::Command(command) => {
                programs.check(notes, Level::Fault, "a channel", command, &config.surroundings.base);
            }
            Destination::Discord(Webhook::Variable { variable, .. })
            | Destination::Slack(Webhook::Variable { variable, .. }) => {
                if !timer.is_some_and(|timer| timer.variables.contains(variable)) {
                    notes.add(
                        Level::Warning,
                        format!("a timer has no {variable}, and so no webhook"),
                        GIVE_TO_TIMER,
                    );
                }
            }
            Destination::Discord(_) | Destination::Slack(_) => {}
        }
    }
    // A ledger that cannot be read is the finding of `state`.
    for backlog in notify::backlog(config).unwrap_or_default() {
        let problem = format!(
            "{} holds back {}: {}",
            backlog.channel,
            counted(backlog.waiting, "message"),
            backlog.error
        );
        let remedy =
            format!("check that channel's webhook or command; {}", notify::next_try(backlog.resting_until));
        notes.add(Level::Warning, problem, remedy);
    }
    (!config.notify.is_empty()).then(|| counted(config.notify.len(), "channel"))
}
