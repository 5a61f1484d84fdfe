//! A person's command, run as a board's agent would be, in a checkout of the base that is then thrown away.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tracing::warn;

use super::confinement::{self, Launcher};
use super::remote_watch::RemoteWatch;
use super::{Asker, Assignment, BoardFacts, Checkout, Interpreter, Machine, MachineFacts, Route};
use crate::agent::Agent;
use crate::base::text;
use crate::config::Access;
use crate::exec::channel::{CHANNELS, Server};
use crate::exec::{Place, RUN_VARIABLE, Rights, Role, SUPERVISOR_VARIABLE, Start};
use crate::process::{self, Ending, Family};
use crate::sandbox::Resident;
use crate::workspace::FreshCheckout;

pub struct Trial<'a> {
    machine: &'a Machine,
    checkout: &'a Checkout,
    facts: BoardFacts,
    agent: Option<Agent>,
}

pub struct Tried {
    pub ending: Ending,
    /// What the sandbox seems to have refused it.
    pub hint: Option<String>,
}

impl<'a> Trial<'a> {
    /// Fails if the board's agent would not be started for a reason that concerns this too.
    pub fn on(machine: &'a Machine, checkout: &'a Checkout) -> Result<Trial<'a>> {
        let (facts, path) = (BoardFacts::at(machine, checkout)?, checkout.path.display());
        if !facts.is_board {
            bail!("{path} is no board; give the name of one, or run `karr-foundation init` there");
        }
        if let Some(why) = &facts.distrust {
            bail!("{path} is {why}");
        }
        let agent = match MachineFacts::take(machine).route(checkout, &facts.settings).0 {
            Route::Agents(agents) => agents.into_iter().next(),
            Route::Broken(problem) => bail!("{problem}"),
            Route::Nobody | Route::Wait => None,
        };
        Ok(Trial { machine, checkout, facts, agent })
    }

    /// On a board without an agent, it is confined whenever an agent CLI would be.
    pub fn is_confined(&self) -> bool {
        let launcher = self.agent.as_ref().map_or(Launcher::Us, Launcher::of);
        launcher.is_confined(self.facts.settings.sandbox.extent, self.facts.settings.workspace)
    }

    /// Runs `words` on our own terminal. With `errors` its stderr passes through that, and can give a hint.
    pub fn run(
        &self,
        words: &[OsString],
        errors: Option<fn(&[u8])>,
        interpret: Interpreter,
    ) -> Result<Tried> {
        let (config, id) = (&self.machine.config, format!("{:016x}", fastrand::u64(..)));
        let (program, arguments) = words.split_first().context("no command is given")?;
        self.machine.stop.catch_signals()?;
        let (fresh, place) = self.check_out()?;
        let server = Server::open(&config.state_dir.join(CHANNELS))?;
        let place = place.with(SUPERVISOR_VARIABLE, server.dir().display()).with(RUN_VARIABLE, &id);
        let (rights, watch) = (self.rights(&fresh)?, RemoteWatch::start(config, self.checkout));
        let asker = Arc::new(Asker::new(
            self.checkout,
            &self.facts,
            &watch,
            Role::Agent,
            place.clone(),
            &rights,
            Assignment::default(),
        ));
        let text = Vec::from_iter(words.iter().map(|word| text::quote(&word.to_string_lossy()))).join(" ");
        let start = Start {
            role: Role::Agent,
            place: &place,
            rights,
            agent: self.agent.as_ref(),
            text: &text,
            run: &id,
        };
        // Through the shell, a program that is missing is reported as it would be to the agent.
        let mut prepared = start.prepare("/bin/sh".as_ref(), config)?;
        prepared.process.args(["-c", r#"exec "$@""#, "sh"]).arg(program).args(arguments);
        let (ending, said) = server.serve_during(&|request| interpret(request, &asker), || {
            process::attend(
                &mut prepared.process,
                errors,
                Family::marked(RUN_VARIABLE, &id),
                &self.machine.stop,
            )
        })?;
        let sandbox = if ending == Ending::Exited(0) { None } else { prepared.sandbox };
        Ok(Tried { ending, hint: sandbox.and_then(|sandbox| sandbox.hint(&said)) })
    }

    fn check_out(&self) -> Result<(FreshCheckout, Place)> {
        let setting = self.facts.settings.base.as_deref();
        let workspaces = self.checkout.workspaces(&self.machine.config, &self.facts.settings);
        let workspaces = workspaces.context("this is no git repository, so it has no base to check out")?;
        let base = match (workspaces.fetch(setting), workspaces.known_base(setting)) {
            (Err(error), Some(known)) => {
                warn!("{error:#}; the base is taken as it was last fetched");
                known
            }
            (fetched, _) => fetched?,
        };
        let fresh = workspaces.fresh_for_trial(&base)?;
        let place = Place { dir: fresh.dir().to_owned(), ..self.facts.place(self.checkout, None, &[]) };
        Ok((fresh, place.with("KARR_COMMIT", base.commit).with("KARR_BASE", base.commit)))
    }

    fn rights(&self, fresh: &FreshCheckout) -> Result<Rights> {
        if !self.is_confined() {
            return Ok(Rights::Owners);
        }
        let site = self.checkout.site(&self.machine.config, &self.facts.settings);
        let mut rights = confinement::in_clone(&site, Resident::Agents, fresh.dir())?;
        // It has our streams already, and programs open them again, as in `> /dev/stdout`.
        if let Rights::Confined(sandbox) = &mut rights {
            for (name, access) in
                [("/dev/stdin", Access::Read), ("/dev/stdout", Access::Write), ("/dev/stderr", Access::Write)]
            {
                let stream = Path::new(name).canonicalize().ok().filter(|stream| !stream.is_dir());
                if let Some(stream) = &stream {
                    sandbox.allow(access, stream);
                }
            }
        }
        Ok(rights)
    }
}
