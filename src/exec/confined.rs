//! What a confined agent gets beyond the board's sandbox, because its CLI needs it.

use std::path::Path;

use anyhow::Result;

use crate::agent::login::Account;
use crate::agent::{Agent, Handover};
use crate::base::files;
use crate::config::{Access, Config};
use crate::sandbox::{Home, Sandbox};

/// Gives the agent's CLI its files, its provider's variables, copies of the owner's settings, and its login.
pub(super) fn admit_agent(sandbox: &mut Sandbox, agent: &Agent, dir: &Path, config: &Config) -> Result<()> {
    let Some(account) = agent.account() else { return Ok(()) };
    let (cli, around) = (account.cli, &config.surroundings);
    let owners_dir = cli.owners_dir(around);
    // The command may name the CLI by its path, or be a wrapper that starts it by its name.
    for name in cli.started_in(&agent.definition.command).chain([cli.program.to_owned()]) {
        sandbox.allow_cli(&name, dir, &owners_dir);
    }
    sandbox.pass_on(cli.variables);
    sandbox.pass_on(&cli.key_variables(around));
    for (name, value) in cli.fixed {
        match value {
            Some(value) => sandbox.set(name, value),
            None => sandbox.unset(name),
        }
    }
    // An owner who opens the CLI's real directory wants it used as it is, with the login in it.
    if sandbox.can_write(&owners_dir) {
        let (name, value) = cli.moved_to(&around.home);
        if !sandbox.has(name) {
            sandbox.set(name, value);
        }
        return Ok(());
    }
    let own = sandbox.own_cli_dir(&account.file_name(), Path::new(cli.dir))?;
    let (name, value) = cli.moved_to(own.dir());
    sandbox.set(name, value);
    for (name, text) in cli.owners_settings(around) {
        sandbox
            .put_file(&Path::new(cli.dir).join(name), text.map(cli.for_copy).as_deref().map(str::as_bytes))?;
    }
    hand_over_login(sandbox, &own, account, config)
}

fn hand_over_login(sandbox: &mut Sandbox, own: &Home, account: Account, config: &Config) -> Result<()> {
    let (cli, file) = (account.cli, account.login_file(config));
    let place = Path::new(cli.dir).join(cli.login.file);
    let content = || file.as_deref().map(files::read_own).transpose().map(Option::flatten);
    let has_key = cli.key_variables(&config.surroundings).iter().any(|name| sandbox.has(name));
    match (cli.login.handover, &file) {
        (Handover::Token { variable, .. }, Some(_)) if !has_key => {
            sandbox.set(variable, String::from_utf8_lossy(&content()?.unwrap_or_default()).trim());
        }
        (Handover::Token { .. }, _) => {}
        (Handover::Link, Some(file)) => {
            file.parent().iter().for_each(|dir| sandbox.allow(Access::Write, dir));
            own.put_link(&place, file)?;
        }
        (Handover::Copy { chosen_by }, Some(_)) => {
            own.put_file(&place, content()?.as_deref())?;
            if !has_key {
                sandbox.set(chosen_by, "true");
            }
        }
        (Handover::Link | Handover::Copy { .. }, None) => own.put_file(&place, None)?,
    }
    Ok(())
}
