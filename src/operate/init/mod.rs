//! Making a repository a working board: its cards' refs, its `.karr`, and its place in the config. Whatever is
//! there already is kept, so a second call changes nothing and an interrupted one can be repeated.

mod board;
mod config_file;
mod forge;
pub mod splice;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tracing::warn;

use super::wording::{karr_command, own_command, shell_path};
use crate::agent::Kind;
use crate::base::files;
use crate::config::{Config, ForgeKind, KarrFile, Reach, Surroundings};
use crate::git::{self, Repo};
use crate::run::trust::{Doubt, Trust};
use crate::run::{BoardFacts, Checkout, Machine, MachineFacts, Route};
use config_file::ConfigFile;

/// What a `.karr` without an agent says in its place.
const NO_AGENT: &str = "# agent: claude-code";

pub struct Request<'a> {
    pub dir: &'a Path,
    pub agent: Option<Kind>,
    /// The remote that the owner wants the cards on.
    pub share: Option<String>,
    pub forge: Option<ForgeKind>,
    pub config: &'a Path,
    pub surroundings: Surroundings,
    pub dry_run: bool,
}

#[derive(Default)]
pub struct Report {
    /// Each part, and what became of it.
    pub parts: Vec<(&'static str, String)>,
    /// Commands, and what each is for.
    pub next: Vec<(String, &'static str)>,
}

pub fn init(request: Request) -> Result<Report> {
    let Request { dir, agent, dry_run, .. } = request;
    let root = repository_root(dir)?;
    let mut file = ConfigFile::open(request.config, request.surroundings, dry_run)?;
    // Until it has a place under `dirs`, which would trust whatever its `.karr` says, it is judged as if scanned.
    let checkout = Checkout::open(&file.config, &file.config.candidate(&root))?;
    let board = checkout.board.as_ref().context("the repository has gone; try again")?;
    let karr = KarrFile::read(&root)?;
    let is_covered = file.config.covering(&root).is_some();
    if checkout.reach == Reach::Scanned && karr.text.is_none() && board.repo().tracks(Path::new(".karr"))? {
        bail!("git tracks a .karr that is missing here; restore it and read it, or `git rm .karr`");
    }
    let doubt = Trust::of(&file.config, &checkout).doubt(&karr)?;
    // Whoever runs `init` here means this board, though perhaps not a `.karr` that somebody else has written.
    let objection = doubt.filter(|doubt| karr.text.is_some() && *doubt != Doubt::Appeared);
    let objection = objection.map(|doubt| doubt.explain(&file.config, &checkout));

    // The config is edited in memory first, so that a file which cannot be extended stops everything.
    let is_new = file.is_new;
    let agent = agent.map(|kind| file.agent_of(kind)).transpose()?;
    if !is_covered && objection.is_none() {
        file.add_board(&root)?;
    }
    let config = file.config.clone();
    let (mut text, news) = match objection {
        None => karr_text(&karr, board.repo(), agent.as_deref(), &config)?,
        Some(_) => (None, "kept, and not trusted".to_owned()),
    };
    let mut parts = vec![(".karr", news)];
    if let (Some(kind), None) = (request.forge, &objection) {
        let so_far = KarrFile { path: karr.path.clone(), text: text.clone().or(karr.text.clone()) };
        let (with_forge, news) = forge::add(&so_far, kind, board.repo(), &config)?;
        text = with_forge.or(text);
        parts.push(("forge", news));
    }
    let mut report = Report::default();
    report
        .parts
        .extend(board::make(board, &checkout.name(), request.share, dry_run)?.into_iter().chain(parts));
    report.parts.push(("config", format!("{}: {}", shell_path(&config, &config.path), file.news())));
    if !dry_run {
        checkout.exclude_own_files()?;
        if is_new {
            make_hub(&config)?;
        }
        file.save()?;
        text.map(|text| files::replace(&karr.path, text)).transpose()?;
        if objection.is_none() {
            Trust::of(&config, &checkout).grant(&KarrFile::read(&root)?)?;
        }
    }
    match objection {
        Some(why) => warn!("{} will not run: {why}, and `init` again", root.display()),
        None if !dry_run => report.next = next_steps(&Machine::new(config), &checkout)?,
        None => {}
    }
    Ok(report)
}

fn repository_root(dir: &Path) -> Result<std::path::PathBuf> {
    let shown = dir.display();
    ensure!(dir.is_dir(), "{shown} is no directory; give the directory of a git repository");
    let repo = Repo::discover(dir)?;
    let repo =
        repo.with_context(|| format!("{shown} is not in a git repository; run `git init` there first"))?;
    ensure!(
        !repo.raw().is_bare(),
        "{shown} is a bare repository, where no agent can work; use a clone of it"
    );
    Ok(repo.root().to_owned())
}

/// The text to write to `.karr`, if any, and what to say about it.
fn karr_text(
    karr: &KarrFile,
    repo: &Repo,
    agent: Option<&str>,
    config: &Config,
) -> Result<(Option<String>, String)> {
    let agent_line = agent.map(|name| format!("agent: {}", config_file::scalar(name)));
    let Some(old) = &karr.text else {
        let has_commit = repo.raw().head().is_ok();
        let (workspace, place) = if has_commit {
            (
                "# Each card gets a worktree on the branch karr/ID, so your checkout is never touched.\n",
                "a worktree of its own",
            )
        } else {
            (
                "# Once there is a commit, this gives each card a worktree and leaves your checkout alone.\n# ",
                "your checkout",
            )
        };
        let text = include_str!("karr.yml")
            .replace("{workspace}", &format!("{workspace}workspace: worktree"))
            .replace("{stack}", if has_commit { "stack: 3" } else { "# stack: 3" })
            .replace("{agent}", agent_line.as_deref().unwrap_or(NO_AGENT));
        let worker = agent.map_or("no agent yet".to_owned(), |name| format!("agent '{name}'"));
        return Ok((Some(text), format!("written: {worker}, one card at a time, in {place}")));
    };
    let (settings, _) = karr.settings(config)?;
    let is_open =
        settings.command.is_none() && settings.agents.is_empty() && old.lines().any(|line| line == NO_AGENT);
    Ok(match agent.zip(agent_line) {
        Some((name, line)) if is_open => {
            (Some(old.replacen(NO_AGENT, &line, 1)), format!("agent '{name}' enabled"))
        }
        Some((name, line)) if !settings.agents.iter().any(|known| known == name) => {
            (None, format!("kept; to use the agent, write `{line}` there, and no `command`"))
        }
        _ => (None, "kept".to_owned()),
    })
}

fn make_hub(config: &Config) -> Result<()> {
    let Some(hub) = config.hub.as_ref().filter(|hub| !hub.join(".git").exists()) else { return Ok(()) };
    files::make_dir(hub)?;
    git::run(hub, ["init", "--quiet", "--template="]).map(drop)
}

fn next_steps(machine: &Machine, checkout: &Checkout) -> Result<Vec<(String, &'static str)>> {
    let (config, facts) = (&machine.config, BoardFacts::at(machine, checkout)?);
    let route = MachineFacts::take(machine).route(checkout, &facts.settings).0;
    let lacks_agent = matches!(route, Route::Nobody);
    let accounts = route.confined_accounts(&facts.settings);
    let login = accounts.into_iter().find(|account| !account.has_credentials(config));
    let scheduler = if Path::new("/run/systemd/system").exists() { "systemd" } else { "cron" };
    let choose = format!("init {} --agent claude-code", shell_path(config, &checkout.path));
    let steps = [
        lacks_agent.then(|| (own_command(config, &choose), "enable an agent (or codex, or gemini)")),
        login.map(|account| {
            (account.login_command(config), "log the agent in, as its sandbox hides your own login")
        }),
        facts.settings.forge.as_ref().filter(|forge| forge.token_env.is_none()).map(|forge| {
            match forge.kind {
                ForgeKind::GitHub => ("gh auth login".to_owned(), "give it a token, unless GH_TOKEN has one"),
                ForgeKind::Gitea => {
                    ("export GITEA_TOKEN=TOKEN".to_owned(), "give it a token, and the timer too")
                }
            }
        }),
        Some((
            karr_command(config, &checkout.path, "create 'What to do'"),
            if facts.settings.forge.is_some() { "add a card, or label an issue" } else { "add a card" },
        )),
        Some((own_command(config, ""), "work it now, while you watch")),
        Some((own_command(config, &format!("timer {scheduler} --install")), "keep working unattended")),
        Some((own_command(config, "doctor"), "check that nothing stands in the way")),
    ];
    Ok(steps.into_iter().flatten().collect())
}
