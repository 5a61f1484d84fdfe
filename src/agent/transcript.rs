//! One run's output as it arrives: passed on for people, and kept in bounded memory for the verdict.

use super::Kind;
use super::stream::Stream;
use super::tail::Tail;
use crate::base::clock::Time;
use crate::classify::{self, Account, Evidence, Verdict};
use crate::process::Ending;

pub struct Transcript(Output);

enum Output {
    Plain(Tail),
    Events(Box<Stream>),
}

impl Transcript {
    pub fn new(kind: Kind) -> Self {
        Self(match kind.reader() {
            Some(reader) => Output::Events(Box::new(Stream::new(reader))),
            None => Output::Plain(Tail::default()),
        })
    }

    /// Takes the next bytes, and hands `show` what the log and the terminal get.
    pub fn feed(&mut self, bytes: &[u8], show: &mut dyn FnMut(&[u8])) {
        match &mut self.0 {
            Output::Plain(tail) => {
                tail.push(bytes);
                show(bytes);
            }
            Output::Events(stream) => stream.feed(bytes, show),
        }
    }

    /// Marks the end of the output.
    pub fn finish(&mut self, show: &mut dyn FnMut(&[u8])) {
        if let Output::Events(stream) = &mut self.0 {
            stream.finish(show);
        }
    }

    /// Whether the last thing printed is the agent's report.
    pub fn has_final_report(&self) -> bool {
        match &self.0 {
            Output::Plain(tail) => ends_with_report(tail.last_line()),
            Output::Events(stream) => match stream.unfinished_line() {
                [] => stream.report_is_last(),
                line => ends_with_report(line),
            },
        }
    }

    /// The tokens used so far, if the output says so while the run lasts.
    pub fn tokens_so_far(&self) -> Option<u64> {
        match &self.0 {
            Output::Plain(_) => None,
            Output::Events(stream) => stream.account().usage.tokens,
        }
    }

    pub fn judge(
        &self,
        ending: Ending,
        cards: classify::Cards,
        error_patterns: &[String],
        now: Time,
    ) -> Verdict {
        let (account, output) = match &self.0 {
            Output::Plain(tail) => {
                let output = tail.text();
                (account_in(output.as_bytes()), output)
            }
            Output::Events(stream) => (stream.account().clone(), stream.other_lines()),
        };
        classify::judge(Evidence { ending, cards, account, output: &output }, error_patterns, now)
    }
}

fn ends_with_report(line: &[u8]) -> bool {
    line.ends_with(b"}") && account_in(line).report.is_some()
}

/// A plain command may be any CLI started with its JSON flag, so the reader of each kind gets a look.
/// The one that finds the most in the output is believed.
fn account_in(output: &[u8]) -> Account {
    if memchr::memmem::find(output, b"\"type\"").is_none() {
        return Account::default();
    }
    let accounts = Kind::all().filter_map(Kind::reader).map(|reader| {
        let mut stream = Stream::new(reader);
        stream.feed(output, &mut |_| {});
        stream.finish(&mut |_| {});
        // Amid other text an event may be anything, such as a file that was printed. Only the last line tells
        // how the run ended.
        let mut account = stream.account().clone();
        account.report.take_if(|_| !stream.report_is_last());
        account.trouble.take_if(|_| !output.trim_ascii_end().ends_with(b"}"));
        account
    });
    let found = |account: &Account| {
        (account.report.is_some(), account.trouble.is_some(), account.usage != Default::default())
    };
    accounts.max_by_key(found).unwrap_or_default()
}
