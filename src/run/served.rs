//! Runs a command that asks its supervisor for whatever it wants of a board: an agent, or a script on its code.

use std::sync::Arc;

use anyhow::Result;

use super::Pass;
use super::rights::{Acts, Asker, Assignment};
use super::trust::Trust;
use crate::agent::login;
use crate::base::clock;
use crate::exec::channel::{CHANNELS, Server};
use crate::exec::{Command, Program, Ran, SUPERVISOR_VARIABLE};

/// Fails only if the command was not started.
pub fn run_served(pass: &mut Pass, mut command: Command, assignment: Assignment) -> Result<(Ran, Acts)> {
    let server = Server::open(&pass.machine.config.state_dir.join(CHANNELS))?;
    command.place = command.place.with(SUPERVISOR_VARIABLE, server.dir().display());
    if let Program::Agent { agent, writable, .. } = &mut command.program {
        writable.push(server.dir().to_owned());
        agent.kind.files().iter().try_for_each(|(name, text)| server.put(name, text))?;
    }
    let Command { role, place, rights, .. } = &command;
    let asker = Arc::new(Asker::new(
        pass.checkout,
        &pass.facts,
        &pass.remote,
        *role,
        place.clone(),
        rights,
        assignment,
    ));
    let trust = Trust::of(&pass.machine.config, pass.checkout);
    if command.rights.sandbox().is_none_or(|sandbox| sandbox.can_replace(&pass.checkout.path.join(".karr"))) {
        trust.watch(&pass.record.id)?;
    }
    let (interpret, board) = (pass.interpreter, pass.checkout.board.as_ref());
    let find_veto = || board.and_then(|board| asker.find_veto(board, clock::now()));
    let config = &pass.machine.config;
    login::guard_tokens(config);
    let serve = |request| {
        login::guard_tokens(config);
        interpret(request, &asker)
    };
    let ran = server.serve_during(&serve, || pass.runner.run(command, &mut || find_veto().is_some()));
    trust.end_watch(&pass.record.id);
    let ran = ran?;
    // One that came too late to end the command counts all the same.
    find_veto();
    let acts = asker.acts().clone();
    for refusal in &acts.refusals {
        pass.event(format!("REFUSED {refusal}"));
    }
    Ok((ran, acts))
}
