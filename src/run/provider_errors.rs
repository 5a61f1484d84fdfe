//! Catches what the error patterns get wrong. An error that looks like the provider's may be one card's own: a failure
//! that we misread, or a request that the provider always refuses. Unchecked, that card would keep its agent parked
//! for all boards. So it gives way to other cards, and is charged once they have shown that the agent works. Pure.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::base::clock::Time;
use crate::board::CardId;
use crate::classify::{Blame, Class, Verdict};
use crate::ledger::runs::{INTERRUPTED, RUNNING, Run};

/// Fewer errors in a row than this are an ordinary outage.
const SUSPICIOUS: u32 = 3;

/// The provider errors that a card has met in a row. The times are the starts of their runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProviderErrors {
    count: u32,
    pub first: Time,
    last: Time,
    /// Set by the one that made them suspicious.
    suspect_since: Option<Time>,
    /// The agents that met them, and have not got through on another card since. A plain command has no name.
    unproven: BTreeSet<String>,
}

/// Takes in a run of `agent` that began at `started` and was not ended from outside.
pub(super) fn note(
    by_card: &mut BTreeMap<CardId, ProviderErrors>,
    card: Option<CardId>,
    agent: &Agent,
    verdict: &Verdict,
    started: Time,
) {
    let agent = agent.name.clone().unwrap_or_default();
    if verdict.fault.as_ref().is_none_or(|fault| fault.class.blame() != Blame::Provider) {
        by_card.retain(|id, _| Some(*id) != card);
        by_card.values_mut().for_each(|errors| _ = errors.unproven.remove(&agent));
    } else if let Some(card) = card
        && could_be_a_cards(verdict)
    {
        let (first, last, unproven) = (started, started, BTreeSet::new());
        let none = ProviderErrors { count: 0, first, last, suspect_since: None, unproven };
        let errors = by_card.entry(card).or_insert(none);
        (errors.count, errors.last) = (errors.count.saturating_add(1), started);
        errors.unproven.insert(agent);
        if errors.count >= SUSPICIOUS {
            errors.suspect_since.get_or_insert(started);
        }
    }
}

/// Whether one card could be the cause. It cannot be of a stated reset, or of what a CLI reports about its account.
pub(super) fn could_be_a_cards(verdict: &Verdict) -> bool {
    verdict.fault.as_ref().is_some_and(|fault| {
        let is_about_the_account = matches!(fault.class, Class::UsageLimit | Class::Billing | Class::Auth);
        fault.class.blame() == Blame::Provider
            && fault.reset_at.is_none()
            && !(is_about_the_account && verdict.report.is_some())
    })
}

impl ProviderErrors {
    pub(super) fn gives_way_since(&self) -> Option<Time> {
        (self.are_suspicious() && !self.unproven.is_empty()).then_some(self.last)
    }

    pub(super) fn are_suspicious(&self) -> bool {
        self.suspect_since.is_some()
    }

    /// Whether the agent has been working for other cards, and still is as far as we know. `others` are its runs on
    /// them since [`ProviderErrors::first`], oldest first.
    pub(super) fn are_the_cards_own(&self, others: &[Run]) -> bool {
        let is_good = |run: &Run| {
            run.end.class.is_none() && ![RUNNING, INTERRUPTED].contains(&run.end.outcome.as_str())
        };
        let met_one = |run: &Run| {
            run.end
                .class
                .as_deref()
                .and_then(Class::named)
                .is_some_and(|class| class.blame() == Blame::Provider)
        };
        let Some(latest) = others.iter().rfind(|run| is_good(run) || met_one(run)) else { return false };
        // Where other cards have met errors too, there has been an outage, and it may be back. Then a success counts
        // for one try only.
        let proof_after = if others.iter().any(met_one) { Some(self.last) } else { self.suspect_since };
        is_good(latest) && proof_after.is_some_and(|time| latest.started > time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::clock::MINUTE;
    use crate::ledger::runs::End;

    /// The third error came at minute 10, and the last at 25. Each other run is its minute, its card, and whether it met an error.
    fn is_charged(others: &[(u32, CardId, bool)]) -> bool {
        let at = |minute: u32| Time::UNIX_EPOCH + minute * MINUTE;
        let run = |&(minute, card, has_failed): &(u32, CardId, bool)| {
            let (outcome, class) =
                if has_failed { ("common-error", Some("server")) } else { ("progress", None) };
            let end = End { outcome: outcome.into(), class: class.map(Into::into), ..End::default() };
            let (board, path) = Default::default();
            Run { id: 0, board, path, card: Some(card), agent: None, started: at(minute), end }
        };
        let errors = ProviderErrors {
            count: 4,
            first: at(0),
            last: at(25),
            suspect_since: Some(at(10)),
            unproven: BTreeSet::new(),
        };
        errors.are_the_cards_own(&Vec::from_iter(others.iter().map(run)))
    }

    #[test]
    fn only_another_cards_success_after_the_third_error_lays_the_blame_on_a_card() {
        assert!(!is_charged(&[]) && !is_charged(&[(5, 2, false)]) && !is_charged(&[(20, 2, true)]));
        assert!(is_charged(&[(20, 2, false)]));
    }

    #[test]
    fn after_an_outage_each_charge_needs_a_success_of_its_own() {
        assert!(
            !is_charged(&[(20, 2, false), (30, 3, true)]) && !is_charged(&[(15, 3, true), (20, 2, false)])
        );
        assert!(is_charged(&[(15, 3, true), (30, 2, false)]));
    }
}
