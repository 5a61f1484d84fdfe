//! The checks of one board, and of a repository's way to its remote.

use super::notes::{Level, Notes};
use super::programs::Programs;
use super::{forge, sandbox};
use crate::board::Board;
use crate::board::kanban_md::ignore::{self, GITIGNORE};
use crate::config::{Config, Workspace};
use crate::git::{ORIGIN, Remote, Repo};
use crate::operate::wording::{karr_command, own_command, shell_path};
use crate::run::{BoardFacts, Checkout, Hold, MachineFacts, Route};
use crate::workspace;

pub fn check(
    notes: &mut Notes,
    machine_facts: &MachineFacts,
    programs: &Programs,
    checkout: Result<Checkout, Hold>,
) -> Option<String> {
    let config = &machine_facts.machine.config;
    let seen = checkout.and_then(|checkout| {
        Ok((BoardFacts::at(machine_facts.machine, &checkout).map_err(Hold::broken)?, checkout))
    });
    let (facts, checkout) =
        seen.inspect_err(|hold| notes.relay(Level::Fault, &hold.to_string(), "correct it")).ok()?;
    let init = own_command(config, &format!("init {}", shell_path(config, &checkout.path)));
    if let Some(why) = &facts.distrust {
        notes.relay(Level::Fault, why, "trust it");
        return None;
    }
    if !facts.is_board {
        notes.add(Level::Warning, "it has no board and no .karr", init);
        return None;
    }
    facts.warnings.iter().for_each(|warning| notes.relay(Level::Warning, warning, "correct or remove it"));
    let bare_lines = checkout.repo().map(ignore::bare_lines_of).unwrap_or_default();
    if !bare_lines.is_empty() {
        let problem = format!(
            "{GITIGNORE} hides every {} at any depth, so an agent's new files of that name are never committed",
            bare_lines.join(" and ")
        );
        let repair = karr_command(config, &checkout.path, "repair --yes");
        notes.add(Level::Fault, problem, format!("run `{repair}`, and commit {GITIGNORE}"));
    }
    if facts.board.config.disabled().is_some() {
        return Some("disabled, so nothing runs there".to_owned());
    }
    let mut agents = match machine_facts.route(&checkout, &facts.settings).0 {
        Route::Agents(agents) => agents,
        Route::Wait => Vec::new(),
        Route::Nobody if machine_facts.machine.roster.coordinator().is_some() => Vec::new(),
        Route::Nobody => {
            notes.add(Level::Warning, "no agent works it", format!("{init} --agent claude-code"));
            return None;
        }
        Route::Broken(problem) => {
            notes.relay(Level::Fault, &problem, "correct the agent's definition");
            Vec::new()
        }
    };
    match facts.settings.reviewer().map(|name| machine_facts.machine.roster.get(name)) {
        Some(Ok(reviewer)) if agents.iter().all(|agent| agent.name != reviewer.name) => {
            agents.push(reviewer.clone())
        }
        Some(Err(problem)) => {
            notes.relay(Level::Fault, &format!("reviewer: {problem}"), "correct `reviewer`")
        }
        _ => {}
    }
    agents.iter().for_each(|agent| programs.check_agent(notes, agent, &checkout.path));
    let settings = &facts.settings;
    sandbox::check(notes, config, &checkout, settings, &agents);
    let hooks = [
        ("setup", &settings.setup),
        ("verify", &settings.verify),
        ("on_done", &settings.on_done),
        ("on_drained", &settings.on_drained),
    ];
    for (key, hook) in hooks.into_iter().filter_map(|(key, hook)| Some((key, hook.as_ref()?))) {
        // A script in the repository may be the work of `setup`, or of the agent.
        let level = if hook.starts_with("./") { Level::Warning } else { Level::Fault };
        programs.check(notes, level, &format!("`{key}`"), hook, &checkout.path);
    }
    let unbounded = agents.iter().find(|agent| agent.kind.streams() && agent.definition.budget.is_none());
    if unbounded.is_some() && config.budget.is_none() && settings.budget.is_none() {
        let remedy = format!("add `budget: {{runs: 50}}` to {}", config.path.display());
        notes.add(Level::Warning, "no budget limits what its agent spends", remedy);
    }
    if let Some(repo) = checkout.repo() {
        identity(notes, repo);
        if settings.workspace == Workspace::Worktree {
            base(notes, config, repo, settings.base.as_deref(), programs);
        }
        if let Some(settings) = &settings.forge {
            forge::check(notes, (machine_facts.machine, programs), (repo, &facts), settings);
        }
        match &facts.read_only {
            Some(why) => notes.relay(Level::Fault, why, &karr_command(config, &checkout.path, "readonly")),
            None => remote(notes, config, repo, Some(programs)),
        }
    }
    if let Some(failure) =
        checkout.board.as_ref().filter(|board| board.repo().has_remote()).and_then(Board::last_push_failure)
    {
        let sync = karr_command(config, &checkout.path, "sync");
        notes.add(
            Level::Warning,
            format!("its last push failed: {failure}"),
            format!("mend that, and run `{sync}`"),
        );
    }
    // A forge may refuse a push in a hook, which no question reaches.
    Some(match checkout.repo().and_then(|repo| repo.remote().ok()?) {
        Some(remote) => {
            format!("ready; {} answers, but only a push shows whether it takes one", remote.name())
        }
        None => "ready".to_owned(),
    })
}

fn identity(notes: &mut Notes, repo: &Repo) {
    let identity = repo.identity();
    for (key, value, example) in [("name", identity.name, "NAME"), ("email", identity.email, "ADDRESS")] {
        if value.is_none() {
            let remedy = format!("git config --global user.{key} {example}");
            notes.add(Level::Fault, format!("git has no user.{key}, which an agent's commits need"), remedy);
        }
    }
}

/// Checks what a card's branch is cut from. Code comes from `origin` even where the cards do not.
fn base(notes: &mut Notes, config: &Config, repo: &Repo, base: Option<&str>, programs: &Programs) {
    let Ok(Some(origin)) = repo.remote_named(ORIGIN) else {
        if base.is_none() && repo.raw().head().is_err() {
            notes.add(Level::Fault, "a worktree needs a commit to branch from", "make a first commit");
        }
        return;
    };
    let is_fetched = base.is_none_or(|base| workspace::branch_on_origin(base).is_some());
    // The board's own remote has a fuller check, and one fault is reported once.
    let holds_cards = matches!(repo.remote(), Ok(Some(remote)) if remote.name() == ORIGIN);
    if is_fetched && !holds_cards && answers(notes, config, repo, &origin) {
        ssh_agent(notes, &origin, programs);
    }
}

pub fn remote(notes: &mut Notes, config: &Config, repo: &Repo, programs: Option<&Programs>) {
    let remote = match repo.remote() {
        Ok(Some(remote)) => remote,
        Ok(None) => return,
        Err(error) => {
            return notes.add(
                Level::Fault,
                format!("{error:#}"),
                karr_command(config, repo.root(), "remote NAME"),
            );
        }
    };
    if !answers(notes, config, repo, &remote) {
        return;
    }
    let name = remote.name();
    let dir = shell_path(config, repo.root());
    if let Err(error) = remote.probe_push() {
        let remedy = format!("get write access, or check `git -C {dir} remote -v`");
        return notes.add(Level::Fault, format!("cannot push to {name}: {}", error.reason()), remedy);
    }
    if !remote.is_one_repository().unwrap_or(true) {
        let problem = format!(
            "{name} pushes to another URL than it fetches from, which works only if both lead to one repository"
        );
        let remedy =
            "the next push finds out; if they are two, choose a remote with one URL by `karr remote NAME`";
        notes.add(Level::Warning, problem, remedy);
    }
    if let Some(programs) = programs {
        ssh_agent(notes, &remote, programs);
    }
}

/// Whether the remote can be read. If not, that is noted as a fault.
fn answers(notes: &mut Notes, config: &Config, repo: &Repo, remote: &Remote) -> bool {
    let Err(error) = remote.has("HEAD") else { return true };
    let remedy = format!(
        "make `git -C {} fetch {}` work without a prompt: check the URL, the key or the credential helper",
        shell_path(config, repo.root()),
        remote.name()
    );
    notes.add(Level::Fault, format!("{error:#}"), remedy);
    false
}

fn ssh_agent(notes: &mut Notes, remote: &Remote, programs: &Programs) {
    let is_ssh = |url: String| url.starts_with("ssh://") || (url.contains(':') && !url.contains("://"));
    if programs.timer_lacks("SSH_AUTH_SOCK")
        && remote.url().is_some_and(is_ssh)
        && !remote.answers_without_ssh_agent()
    {
        let problem = format!("{} answers only through your ssh agent, which a timer lacks", remote.name());
        notes.add(Level::Warning, problem, "give the remote a key without a passphrase, in ~/.ssh/config");
    }
}
