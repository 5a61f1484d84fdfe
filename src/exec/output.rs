//! A running command's output, on its way to the log, the terminal and whoever judges it.

use std::time::{Duration, Instant};

use super::{Allowance, Log, Progress, Trace};
use crate::agent::{AnswerId, Transcript};
use crate::base::{secrets, text};
use crate::process::{Ending, Family, Observer, Tether};

/// How much of the end of the output is kept as evidence.
const EVIDENCE: usize = 4000;

/// An answer that is silent for longer is not waited for, once the run has spent what it may.
const PAUSE_IN_AN_ANSWER: Duration = Duration::from_secs(5);

/// The log, and the terminal if someone watches.
pub(super) struct Sink<'a> {
    log: &'a mut Log,
    terminal: Option<&'a dyn Fn(Progress)>,
    /// Keeps a character whole that two chunks share.
    decoder: encoding_rs::Decoder,
}

impl<'a> Sink<'a> {
    pub fn new(log: &'a mut Log, terminal: Option<&'a dyn Fn(Progress)>) -> Sink<'a> {
        Sink { log, terminal, decoder: encoding_rs::UTF_8.new_decoder_without_bom_handling() }
    }

    fn write(&mut self, bytes: &[u8]) {
        self.log.output(bytes);
        let Some(show) = self.terminal else { return };
        for piece in bytes.chunks(32 << 10) {
            let mut text = String::with_capacity(3 * piece.len() + 16);
            let _ = self.decoder.decode_to_string(piece, &mut text, false);
            show(Progress::Output { pass: std::process::id(), text });
        }
    }
}

pub(super) struct Tee<'a> {
    pub sink: Sink<'a>,
    pub trace: &'a Trace,
    pub is_vetoed: &'a mut dyn FnMut() -> bool,
    /// An agent's output goes through its transcript. `tail` keeps the end of what is logged.
    pub agent: Option<Metered<'a>>,
    pub tail: Vec<u8>,
    pub leader: u32,
}

/// An agent's transcript, and whoever decides what it may spend.
pub(super) struct Metered<'a> {
    transcript: &'a mut Transcript,
    allowance: &'a mut dyn Allowance,
    printed: Instant,
    /// The answer in the middle of which it passed its allowance.
    last_answer: Option<AnswerId>,
    tether: Option<Tether>,
}

impl<'a> Metered<'a> {
    pub fn new(transcript: &'a mut Transcript, allowance: &'a mut dyn Allowance) -> Metered<'a> {
        Metered { transcript, allowance, printed: Instant::now(), last_answer: None, tether: None }
    }

    /// An answer that has begun is paid for. So it may finish, which tells its tokens and keeps it for a later run.
    fn overspent(&mut self) -> Option<Ending> {
        self.transcript.catch_up();
        let ending = self.allowance.check(self.transcript)?;
        let is_finishing = self.transcript.open_answer().is_some_and(|open| {
            open == *self.last_answer.get_or_insert(open) && self.printed.elapsed() < PAUSE_IN_AN_ANSWER
        });
        (!is_finishing && !self.transcript.has_final_report()).then_some(ending)
    }
}

impl Tee<'_> {
    /// Ends the output. Returns the evidence, and the longer end of the output that it was cut from.
    pub fn finish(mut self) -> (String, String) {
        if let Some(agent) = self.agent {
            agent.transcript.finish(&mut |bytes| self.sink.write(bytes));
        }
        // Masked before the cut, which could otherwise part a secret from what gives it away.
        let plain = secrets::mask(&console::strip_ansi_codes(&String::from_utf8_lossy(&self.tail)));
        (text::printable(text::tail(plain.trim_end(), EVIDENCE)).into_owned(), plain)
    }
}

impl Observer for Tee<'_> {
    fn output(&mut self, bytes: &[u8]) {
        let mut show = |shown: &[u8]| {
            self.sink.write(shown);
            self.tail.extend_from_slice(&shown[shown.len().saturating_sub(4 * EVIDENCE)..]);
            if self.tail.len() > 8 * EVIDENCE {
                self.tail.drain(..self.tail.len() - 4 * EVIDENCE);
            }
        };
        match &mut self.agent {
            Some(agent) => {
                agent.printed = Instant::now();
                agent.transcript.feed(bytes, &mut show);
            }
            None => show(bytes),
        }
    }

    fn last_words(&mut self, bytes: &[u8]) {
        let Some(Metered { transcript, .. }) = &mut self.agent else { return self.sink.write(bytes) };
        transcript.seal();
        transcript.feed(bytes, &mut |shown| self.sink.write(shown));
    }

    fn has_reported(&mut self) -> bool {
        self.agent.as_ref().is_some_and(|agent| agent.transcript.has_final_report())
    }

    fn overspent(&mut self) -> Option<Ending> {
        self.agent.as_mut()?.overspent()
    }

    fn is_vetoed(&mut self) -> bool {
        self.trace.beat();
        (self.is_vetoed)()
    }

    fn family_changed(&mut self, leader: u32, family: &Family) {
        if let Some(Metered { tether, .. }) = &mut self.agent {
            if self.leader != leader {
                let warn =
                    |error: &_| tracing::warn!("the agent would outlive a kill of its supervisor: {error:#}");
                *tether = Tether::new().inspect_err(warn).ok();
            }
            tether.iter().for_each(|tether| tether.hold_family(leader, family));
        }
        self.leader = leader;
        self.trace.save(family);
    }
}
