//! What one run has spent, for every kind of agent. Pure.
//!
//! The meter adds up the model's answers as they come, so it has a figure however the run ends. The totals that a
//! CLI states correct that figure. They may include the earlier runs of a resumed conversation, which are paid for.

use std::collections::HashMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::config::Price;

/// Beyond this many, an answer that is announced twice counts twice. Memory stays bounded, and a budget errs safely.
const MOST_ANSWERS: usize = 100_000;
const MOST_CONVERSATIONS: usize = 10_000;
/// Dollars that differ by less are the same.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    /// With those that were written to the cache, and without those read from it.
    pub input: u64,
    pub cached: u64,
    /// With thinking.
    pub output: u64,
}

impl Tokens {
    /// The figure that budgets and the history count. Cache reads are cheap and would dwarf the rest.
    pub fn count(self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub fn plus(self, other: Tokens) -> Tokens {
        self.each(other, u64::saturating_add)
    }

    fn minus(self, other: Tokens) -> Tokens {
        self.each(other, u64::saturating_sub)
    }

    fn max(self, other: Tokens) -> Tokens {
        self.each(other, u64::max)
    }

    fn each(self, other: Tokens, combine: fn(u64, u64) -> u64) -> Tokens {
        Tokens {
            input: combine(self.input, other.input),
            cached: combine(self.cached, other.cached),
            output: combine(self.output, other.output),
        }
    }

    pub fn usd(self, price: Price) -> f64 {
        (self.input as f64 * price.input
            + self.cached as f64 * price.cached
            + self.output as f64 * price.output)
            / 1e6
    }
}

/// Tells one answer from another. A digest, since an id may have any length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AnswerId(u64);

impl AnswerId {
    pub fn of(name: impl Hash) -> AnswerId {
        let mut hasher = DefaultHasher::new();
        name.hash(&mut hasher);
        AnswerId(hasher.finish())
    }
}

/// One answer of the model, as far as it has come. With an id it may be announced again, with higher counts.
pub struct Answer {
    pub id: Option<AnswerId>,
    pub tokens: Tokens,
}

/// What a CLI says that it has used.
pub enum Totals {
    OfRun(Tokens),
    /// For the whole conversation, so they may include any part of an earlier run.
    OfConversation(Tokens),
    /// The dollars of the whole conversation. Each earlier run is in them either whole or not at all.
    Bill {
        tokens: Option<Tokens>,
        usd: f64,
    },
}

/// `None` stands for a figure that nothing told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub tokens: Option<Tokens>,
    pub cost: Option<Cost>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cost {
    Stated(f64),
    /// At least a part of it is tokens times a price.
    Estimated(f64),
}

impl Cost {
    pub fn usd(self) -> f64 {
        match self {
            Cost::Stated(usd) | Cost::Estimated(usd) => usd,
        }
    }

    fn plus(self, other: Cost) -> Cost {
        match (self, other) {
            (Cost::Stated(one), Cost::Stated(other)) => Cost::Stated(one + other),
            _ => Cost::Estimated(self.usd() + other.usd()),
        }
    }
}

impl Spent {
    fn plus(self, other: Spent) -> Spent {
        Spent {
            tokens: self.tokens.into_iter().chain(other.tokens).reduce(Tokens::plus),
            cost: self.cost.into_iter().chain(other.cost).reduce(Cost::plus),
        }
    }

    pub fn token_count(&self) -> Option<u64> {
        self.tokens.map(Tokens::count)
    }

    pub fn stated_usd(&self) -> Option<f64> {
        if let Some(Cost::Stated(usd)) = self.cost { Some(usd) } else { None }
    }
}

impl fmt::Display for Spent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let cost = self.cost.map(|cost| match cost {
            Cost::Stated(usd) => format!("${usd:.4}"),
            Cost::Estimated(usd) => format!("${usd:.4} (estimated)"),
        });
        let tokens = self.token_count().map(|count| format!("{count} tokens"));
        f.write_str(&Vec::from_iter(tokens.into_iter().chain(cost)).join(", "))
    }
}

/// What was booked for an earlier run of the same conversation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Booked {
    pub spent: Spent,
    /// KILL gives a CLI no time to save its totals, so the next run's lack this one.
    pub was_killed: bool,
}

impl Booked {
    pub fn was_answered(&self) -> bool {
        self.spent.token_count().is_some_and(|count| count > 0)
    }
}

#[derive(Default)]
pub struct Meter {
    answers: HashMap<AnswerId, Tokens>,
    current: Figures,
    /// A plain command may start one CLI after another.
    finished: Vec<Figures>,
}

/// What is known of one conversation in this run.
#[derive(Default)]
struct Figures {
    /// Of all answers.
    sum: Option<Tokens>,
    of_run: Option<Tokens>,
    of_conversation: Option<Tokens>,
    bill: Option<Bill>,
}

struct Bill {
    tokens: Option<Tokens>,
    usd: f64,
    /// What had been counted when it came. A CLI that was waiting for a command goes on after its bill.
    counted: Tokens,
}

impl Meter {
    pub fn count(&mut self, answer: Answer) {
        let growth = self.note(answer);
        self.current.sum = Some(self.current.sum.unwrap_or_default().plus(growth));
    }

    /// For an answer that is known to be new. Some gateways give all of theirs the same id.
    pub fn count_anew(&mut self, answer: Answer) {
        if let Some(id) = answer.id {
            self.answers.remove(&id);
        }
        self.count(answer);
    }

    /// For an answer of an earlier run, which is not to be counted if it is announced again.
    pub fn pass_over(&mut self, answer: Answer) {
        self.note(answer);
    }

    /// Returns what the answer has gained.
    fn note(&mut self, Answer { id, tokens }: Answer) -> Tokens {
        let before = id.and_then(|id| self.answers.get(&id)).copied();
        if let Some(id) = id
            && (before.is_some() || self.answers.len() < MOST_ANSWERS)
        {
            self.answers.insert(id, tokens.max(before.unwrap_or_default()));
        }
        tokens.minus(before.unwrap_or_default())
    }

    pub fn take(&mut self, totals: Totals) {
        self.current.take(totals);
    }

    /// What comes now is another conversation's, and its totals do not replace those so far.
    pub fn begin_another(&mut self) {
        if self.finished.len() < MOST_CONVERSATIONS {
            self.finished.push(std::mem::take(&mut self.current));
        }
    }

    pub fn has_answers(&self) -> bool {
        self.current.sum.is_some()
    }

    /// `earlier` are the runs that its conversation has had before.
    pub fn spent(&self, price: Price, earlier: &[Booked]) -> Spent {
        let finished = self.finished.iter().map(|figures| figures.spent(price, &[]));
        finished.fold(self.current.spent(price, earlier), Spent::plus)
    }
}

impl Figures {
    fn take(&mut self, totals: Totals) {
        match totals {
            Totals::OfRun(tokens) => self.of_run = higher(self.of_run, Some(tokens)),
            Totals::OfConversation(tokens) => self.of_conversation = Some(tokens),
            // A CLI that crashes, or does not know its model's price, bills nothing for tokens that were served.
            Totals::Bill { tokens, usd } if usd <= 0.0 && self.counted().unwrap_or_default().count() > 0 => {
                self.of_conversation = tokens.or(self.of_conversation);
            }
            Totals::Bill { tokens, usd } => {
                self.bill = Some(Bill { tokens, usd, counted: self.counted().unwrap_or_default() });
            }
        }
    }

    /// The tokens that are known to be this run's.
    fn counted(&self) -> Option<Tokens> {
        higher(self.sum, self.of_run)
    }

    fn spent(&self, price: Price, earlier: &[Booked]) -> Spent {
        let paid = sum(earlier.iter().filter_map(|run| run.spent.tokens));
        let tokens = higher(self.counted(), self.of_conversation.map(|totals| totals.minus(paid)));
        let Some(bill) = &self.bill else {
            return Spent { tokens, cost: tokens.map(|tokens| Cost::Estimated(tokens.usd(price))) };
        };
        let carried = bill.carried(earlier);
        let billed = bill.tokens.map(|all| all.minus(sum(carried.iter().filter_map(|spent| spent.tokens))));
        let own = bill.counted.max(billed.unwrap_or_default());
        let mut cost = bill.part_for(own, &carried, price);
        let unbilled = tokens.unwrap_or_default().minus(own);
        if unbilled != Tokens::default() {
            cost = cost.plus(Cost::Estimated(unbilled.usd(price)));
        }
        Spent { tokens: higher(tokens, billed), cost: Some(cost) }
    }
}

impl Bill {
    /// This run's part of it, given the run's own tokens and what was booked for the earlier runs that it includes.
    fn part_for(&self, own: Tokens, carried: &[Spent], price: Price) -> Cost {
        let earlier = carried.iter().copied().fold(Spent::default(), Spent::plus);
        let rest = (self.usd - earlier.cost.map_or(0.0, Cost::usd)).max(0.0);
        // If an earlier run's estimate was too high, the rest would be too low, and that run may be in another day's
        // budget. This run then pays at least its share by tokens.
        let all = own.plus(earlier.tokens.unwrap_or_default()).usd(price);
        let share = if all > 0.0 { self.usd * own.usd(price) / all } else { 0.0 };
        match earlier.cost {
            Some(Cost::Estimated(_)) if share > rest + ROUNDING => Cost::Estimated(share),
            _ => Cost::Stated(rest),
        }
    }

    /// The earlier runs that it includes. We do not always know of a KILL, but a run cannot be in a bill that has
    /// no room for its tokens. Half of them is room enough, as the CLI may not have kept an answer that was cut off.
    fn carried(&self, earlier: &[Booked]) -> Vec<Spent> {
        let mut room = self.tokens.map_or(u64::MAX, |all| all.minus(self.counted).count());
        let mut carried = Vec::new();
        for run in earlier.iter().filter(|run| !run.was_killed) {
            let tokens = run.spent.token_count().unwrap_or(0);
            if room >= tokens.div_ceil(2) {
                room = room.saturating_sub(tokens);
                carried.push(run.spent);
            }
        }
        carried
    }
}

fn higher(one: Option<Tokens>, other: Option<Tokens>) -> Option<Tokens> {
    one.into_iter().chain(other).reduce(Tokens::max)
}

fn sum(tokens: impl Iterator<Item = Tokens>) -> Tokens {
    tokens.fold(Tokens::default(), Tokens::plus)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A dollar for a thousand tokens of input.
    const PRICE: Price = Price { input: 1000.0, cached: 100.0, output: 5000.0 };

    fn input(input: u64) -> Tokens {
        Tokens { input, ..Tokens::default() }
    }

    fn after(answers: &[u64], totals: Option<Totals>) -> Meter {
        let mut meter = Meter::default();
        answers.iter().for_each(|tokens| meter.count(Answer { id: None, tokens: input(*tokens) }));
        totals.into_iter().for_each(|totals| meter.take(totals));
        meter
    }

    fn bill(tokens: u64, usd: f64) -> Option<Totals> {
        Some(Totals::Bill { tokens: Some(input(tokens)), usd })
    }

    fn spent(tokens: u64, cost: Cost) -> Spent {
        Spent { tokens: Some(input(tokens)), cost: Some(cost) }
    }

    #[test]
    fn an_answer_counts_once_at_its_highest_and_each_sort_of_token_has_its_price() {
        let (mut meter, id) = (Meter::default(), Some(AnswerId::of("a")));
        for output in [1, 200, 1] {
            meter.count(Answer { id, tokens: Tokens { input: 1000, cached: 5000, output } });
        }
        let spent = meter.spent(PRICE, &[]);
        assert_eq!((spent.token_count(), spent.cost), (Some(1200), Some(Cost::Estimated(2.5))));
        meter.count_anew(Answer { id, tokens: input(1000) });
        assert_eq!(meter.spent(PRICE, &[]).token_count(), Some(2200));
    }

    #[test]
    fn totals_win_only_where_they_are_higher() {
        let tokens = |totals| after(&[1000, 1000], Some(totals)).spent(PRICE, &[]).token_count();
        assert_eq!([500, 9000].map(|count| tokens(Totals::OfRun(input(count)))), [Some(2000), Some(9000)]);
    }

    #[test]
    fn a_stated_cost_replaces_the_estimate_unless_it_is_nothing() {
        assert_eq!(after(&[1000], bill(3000, 0.25)).spent(PRICE, &[]), spent(3000, Cost::Stated(0.25)));
        assert_eq!(after(&[1000], bill(0, 0.0)).spent(PRICE, &[]), spent(1000, Cost::Estimated(1.0)));
        assert_eq!(after(&[], bill(0, 0.0)).spent(PRICE, &[]), spent(0, Cost::Stated(0.0)));
    }

    #[test]
    fn answers_after_a_bill_are_added_to_it() {
        let mut meter = after(&[1000], bill(1000, 0.25));
        meter.count(Answer { id: None, tokens: input(2000) });
        assert_eq!(meter.spent(PRICE, &[]), spent(3000, Cost::Estimated(2.25)));
    }

    #[test]
    fn an_earlier_run_is_taken_off_a_bill_only_if_it_is_in_it() {
        let own = |totals, was_killed| {
            let earlier = Booked { spent: spent(4000, Cost::Estimated(1.0)), was_killed };
            after(&[1000], totals).spent(PRICE, &[earlier])
        };
        assert_eq!(own(bill(5000, 1.5), false), spent(1000, Cost::Stated(0.5)));
        assert_eq!(own(bill(4000, 1.5), false), spent(1000, Cost::Stated(0.5)), "less its last answer");
        assert_eq!(
            own(bill(5000, 0.5), false),
            spent(1000, Cost::Estimated(0.1)),
            "its estimate was too high"
        );
        assert_eq!(own(bill(1000, 0.5), false), spent(1000, Cost::Stated(0.5)), "a KILL that we did not see");
        assert_eq!(own(bill(5000, 1.5), true), spent(5000, Cost::Stated(1.5)), "the rest is its subagents'");
    }

    #[test]
    fn a_conversations_totals_never_book_an_earlier_run_again() {
        let earlier = [Booked { spent: spent(4000, Cost::Estimated(4.0)), was_killed: true }];
        let own = |answers: &[u64], all| {
            after(answers, Some(Totals::OfConversation(input(all)))).spent(PRICE, &earlier).token_count()
        };
        assert_eq!([own(&[1000], 5000), own(&[1000], 3000), own(&[], 5000)], [Some(1000); 3]);
    }
}
