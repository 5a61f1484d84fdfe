//! Runs a command that asks its supervisor for whatever it wants of a board: an agent, or a script on its code.

use std::sync::Arc;

use anyhow::Result;

use super::rights::{Acts, Asker, Submissions};
use super::trust::Trust;
use super::{Pass, Standing};
use crate::agent::login;
use crate::base::clock;
use crate::board::CardId;
use crate::exec::channel::{Answer, CHANNELS, Request, Server};
use crate::exec::{Command, Program, Ran, SUPERVISOR_VARIABLE};

/// Carries out a request as the command line would. It is handed down, as that layer is above this one.
pub type Interpreter = fn(Request, &Arc<Asker>) -> Answer;

/// What a command is there for.
#[derive(Default)]
pub struct Assignment {
    /// Its card, as it stood when the supervisor last looked. A veto on this one ends the command.
    pub card: Option<(CardId, Standing)>,
    /// Takes the cards that it calls finished. Without this it can finish none that has checks to pass.
    pub submissions: Option<Box<dyn Submissions>>,
}

/// Fails only if the command was not started.
pub fn run_served(pass: &mut Pass, mut command: Command, assignment: Assignment) -> Result<(Ran, Acts)> {
    let server = Server::open(&pass.machine.config.state_dir.join(CHANNELS))?;
    command.place = command.place.with(SUPERVISOR_VARIABLE, server.dir().display());
    if let Program::Agent { agent, writable, .. } = &mut command.program {
        writable.push(server.dir().to_owned());
        agent.kind.files().iter().try_for_each(|(name, text)| server.put(name, text))?;
    }
    let who = (command.role, command.place.clone(), &command.rights);
    let asker = Arc::new(Asker::new((pass.checkout, &pass.facts, &pass.remote), who, assignment));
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
