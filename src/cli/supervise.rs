//! The supervisor's end of the conversation with the process that started it. That process may be dead, stopped
//! or slow, and none of these may hold up a deadline.

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, SyncSender, TrySendError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tracing::Level;

use super::{Invocation, events};
use crate::run::{Interpreter, JobResult, Machine};
use crate::supervisor::{self, Message, Order};

/// How long a message waits for a listener that has fallen behind, before it is dropped. The log has it all.
const PATIENCE: Duration = Duration::from_secs(1);

pub fn run(invocation: &Invocation, interpret: Interpreter) -> Result<ExitCode> {
    let Order { job, limits, command, shows_output } = serde_json::from_reader(std::io::stdin())
        .context("this command is for the program itself; run a tick instead")?;
    let (sender, messages) = mpsc::sync_channel(64);
    let writer = std::thread::spawn(move || {
        for message in messages {
            let line = serde_json::to_string(&message).unwrap_or_default() + "\n";
            let _ = std::io::stdout().write_all(line.as_bytes());
            if matches!(message, Message::Done(_)) {
                return;
            }
        }
    });
    let outlet = Arc::new(Outlet { sender: sender.clone(), is_behind: AtomicBool::new(false) });
    let listener = outlet.clone();
    events::listen(move |level, text| {
        listener.offer(if level <= Level::WARN {
            Message::Warning(text.to_owned())
        } else {
            Message::Detail(text.to_owned())
        });
    });
    let result = match invocation.load_config() {
        Ok(config) => {
            let observer = Arc::new(move |progress| outlet.offer(Message::Progress(progress)));
            supervisor::supervise(
                &Machine { command, shows_output, observer, ..Machine::new(config) },
                &job,
                &limits,
                interpret,
            )
        }
        Err(error) => JobResult::Failed(format!("{error:#}")),
    };
    // Every lock is free by now, so this one may wait.
    let _ = sender.send(Message::Done(result));
    let _ = writer.join();
    Ok(ExitCode::SUCCESS)
}

struct Outlet {
    sender: SyncSender<Message>,
    is_behind: AtomicBool,
}

impl Outlet {
    fn offer(&self, mut message: Message) {
        let began = Instant::now();
        while let Err(TrySendError::Full(refused)) = self.sender.try_send(message) {
            if self.is_behind.load(Ordering::Relaxed) || began.elapsed() > PATIENCE {
                return self.is_behind.store(true, Ordering::Relaxed);
            }
            message = refused;
            std::thread::sleep(Duration::from_millis(1));
        }
        self.is_behind.store(false, Ordering::Relaxed);
    }
}
