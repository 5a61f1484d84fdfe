//! What the agents of a board said, in order. The board's log has every event, but the output of a pass in a
//! worktree is in its card's log; here it is put back after the event that it followed.

mod tail;

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::board::CardId;
use crate::config::{Config, KarrFile, Workspace};
use crate::run::Checkout;
use tail::Tail;

/// The card logs of this many passes are kept open, which is more than ever run on one board at once.
const OPEN_PASSES: usize = 64;

pub struct Logs<'a> {
    config: &'a Config,
    checkout: &'a Checkout,
    follows: bool,
    main: Tail,
    /// Whether `main` is a card's own log, which needs nothing added and nothing left out.
    is_whole: bool,
    wanted: Option<CardId>,
    /// The card that each supervisor works, by process id.
    cards: HashMap<u32, CardId>,
    /// Whether the output after the last event is wanted.
    shows_output: bool,
    passes: VecDeque<PassOutput>,
}

/// An event line, taken apart.
struct Event<'a> {
    stamp: &'a str,
    pid: u32,
    text: &'a str,
}

impl Event<'_> {
    fn of(line: &str) -> Option<Event<'_>> {
        static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^\[(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\] (\d+): (.*)").expect("the pattern is valid")
        });
        let (_, [stamp, pid, text]) = SHAPE.captures(line)?.extract();
        Some(Event { stamp, pid: pid.parse().ok()?, text })
    }

    /// The card that an event such as `TICKET task#4` or `AUTOBLOCK task#4: WHY` is about.
    fn card(&self) -> Option<CardId> {
        self.text.split(' ').nth(1)?.strip_prefix("task#")?.trim_end_matches(':').parse().ok()
    }
}

impl<'a> Logs<'a> {
    /// With `card`, only the passes that were given that card, and the events about it.
    pub fn open(config: &'a Config, checkout: &'a Checkout, card: Option<CardId>, follows: bool) -> Logs<'a> {
        let settings = || KarrFile::read(&checkout.path).and_then(|karr| karr.settings(config));
        let uses_worktrees =
            || settings().is_ok_and(|(settings, _)| settings.workspace == Workspace::Worktree);
        // A card's own log reaches further back than the board's, which all cards fill and which is rotated sooner.
        let own =
            card.map(|card| checkout.card_log(config, card)).filter(|log| log.exists() && uses_worktrees());
        Logs {
            config,
            checkout,
            follows,
            is_whole: own.is_some(),
            main: Tail::new(own.unwrap_or_else(|| checkout.log()), follows),
            wanted: card,
            cards: HashMap::new(),
            shows_output: card.is_none(),
            passes: VecDeque::new(),
        }
    }

    /// Hands on the lines that have been written since the last call.
    pub fn read(&mut self, show: &mut dyn FnMut(&str)) -> Result<()> {
        while let Some(line) = self.main.next_line()? {
            match Event::of(&line) {
                _ if self.is_whole => show(&line),
                Some(event) => self.on_event(&line, &event, show)?,
                None if self.shows_output => show(&line),
                None => {}
            }
        }
        self.passes.iter_mut().try_for_each(|pass| pass.catch_up(show))
    }

    fn on_event(&mut self, line: &str, event: &Event, show: &mut dyn FnMut(&str)) -> Result<()> {
        let is_ticket = ["TICKET ", "RECOVER task#"].iter().any(|start| event.text.starts_with(start));
        if is_ticket || event.text.starts_with("START role=hook ") {
            self.cards.remove(&event.pid);
            self.cards.extend(event.card().map(|card| (event.pid, card)));
        }
        self.shows_output = self.wanted.is_none() || self.cards.get(&event.pid) == self.wanted.as_ref();
        if !self.shows_output && event.card() != self.wanted {
            return Ok(());
        }
        if let (Some(card), true) = (event.card(), is_ticket) {
            self.passes.retain(|pass| pass.pid != event.pid);
            self.passes.truncate(OPEN_PASSES);
            let log = Tail::new(self.checkout.card_log(self.config, card), self.follows);
            self.passes.push_front(PassOutput::new(log, event));
        }
        let mut pass = self.passes.iter_mut().find(|pass| pass.pid == event.pid);
        pass.iter_mut().try_for_each(|pass| pass.catch_up(show))?;
        show(line);
        pass.map_or(Ok(()), |pass| {
            pass.shown_events.insert(line.to_owned());
            pass.catch_up(show)
        })
    }
}

/// One pass's part of a card's log, in which its events stand a second time.
struct PassOutput {
    log: Tail,
    pid: u32,
    began: String,
    shown_events: HashSet<String>,
    /// An event that the board's log has yet to reach.
    ahead: Option<String>,
    is_within: bool,
}

impl PassOutput {
    fn new(log: Tail, ticket: &Event) -> PassOutput {
        let (pid, began) = (ticket.pid, ticket.stamp.to_owned());
        PassOutput { log, pid, began, shown_events: HashSet::new(), ahead: None, is_within: false }
    }

    /// Shows the output up to the first event that has not been shown yet.
    fn catch_up(&mut self, show: &mut dyn FnMut(&str)) -> Result<()> {
        while let Some(line) =
            self.ahead.take().map_or_else(|| self.log.next_line(), |line| Ok(Some(line)))?
        {
            match Event::of(&line).map(|event| event.pid == self.pid && *event.stamp >= *self.began) {
                Some(true) if !self.shown_events.remove(&line) => {
                    self.ahead = Some(line);
                    break;
                }
                Some(is_ours) => self.is_within = is_ours,
                None if self.is_within => show(&line),
                None => {}
            }
        }
        Ok(())
    }
}
