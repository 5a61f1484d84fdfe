//! What the checks of a pull request come to. Pure.

use std::time::Duration;

use super::api::{Check, CheckState};
use crate::base::clock::MINUTE;
use crate::base::text;

/// A commit that has just been pushed has no checks yet, like one that will never get any.
const TIME_TO_START: Duration = MINUTE.saturating_mul(10);

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Green,
    /// In words that follow "waits".
    Waits(String),
    /// With the failures that are the card's own.
    Red(Vec<Check>),
}

/// What the branch has that the pull request is to be merged into.
pub struct Beneath<'a> {
    pub checks: &'a [Check],
    pub has_ci_files: bool,
}

/// Whether [`judge`] needs the checks of the branch beneath.
pub fn needs_comparison(own: &[Check]) -> bool {
    own.is_empty() || own.iter().any(|check| check.state == CheckState::Failed)
}

/// `age` is the time since the pull request last changed.
pub fn judge(own: &[Check], beneath: &Beneath, age: Duration) -> Verdict {
    let with = |state| Vec::from_iter(own.iter().filter(|check| check.state == state).cloned());
    // A run cannot mend what is broken without its card, and would be wasted.
    let may_be_inherited = |check: &Check| {
        let is_doubtful = |other: &Check| matches!(other.state, CheckState::Failed | CheckState::Pending);
        beneath.checks.iter().any(|other| other.name == check.name && is_doubtful(other))
    };
    let (inherited, mut failed): (Vec<_>, Vec<_>) =
        with(CheckState::Failed).into_iter().partition(may_be_inherited);
    // A workflow that runs for pushes and for pull requests fails twice.
    failed.sort_by(|one, other| one.name.cmp(&other.name));
    failed.dedup_by(|one, other| one.name == other.name);
    let (stopped, pending) = (with(CheckState::Stopped), with(CheckState::Pending));
    if !failed.is_empty() {
        Verdict::Red(failed)
    } else if !inherited.is_empty() {
        Verdict::Waits(format!(
            "for {}, which fails and has not passed on its base either",
            names(&inherited)
        ))
    } else if !stopped.is_empty() {
        Verdict::Waits(format!("for you to start {} again", names(&stopped)))
    } else if !pending.is_empty() {
        Verdict::Waits(format!("for {} to finish", names(&pending)))
    } else if own.is_empty() && (beneath.has_ci_files || !beneath.checks.is_empty()) && age < TIME_TO_START {
        Verdict::Waits("for CI to start".to_owned())
    } else {
        Verdict::Green
    }
}

/// `the check lint`, or `the checks lint, test`.
pub fn names(checks: &[Check]) -> String {
    let names = Vec::from_iter(checks.iter().map(|check| text::head(&check.name, 80)));
    format!("the check{} {}", if names.len() == 1 { "" } else { "s" }, text::some_of(&names, 3))
}

#[cfg(test)]
mod tests {
    use super::CheckState::*;
    use super::*;

    fn verdict(own: &[CheckState], base: &[CheckState], minutes: u32) -> String {
        let checks = |states: &[CheckState]| {
            Vec::from_iter(["a", "b"].iter().zip(states).map(|(name, state)| Check::new(name, *state, &[])))
        };
        match judge(&checks(own), &Beneath { checks: &checks(base), has_ci_files: false }, minutes * MINUTE) {
            Verdict::Green => "green".to_owned(),
            Verdict::Waits(what) => what,
            Verdict::Red(failed) => format!("red: {}", names(&failed)),
        }
    }

    #[test]
    fn only_a_failure_that_the_base_lacks_is_the_cards() {
        assert_eq!(verdict(&[Failed, Pending], &[Passed], 0), "red: the check a");
        assert_eq!(verdict(&[Failed, Failed], &[Failed], 0), "red: the check b");
        assert_eq!(
            verdict(&[Failed], &[Pending], 0),
            "for the check a, which fails and has not passed on its base either"
        );
        assert_eq!(verdict(&[Passed, Stopped], &[], 0), "for you to start the check b again");
    }

    #[test]
    fn no_checks_are_green_only_where_none_are_to_come() {
        assert_eq!(verdict(&[], &[], 0), "green");
        assert_eq!([0, 10].map(|minutes| verdict(&[], &[Passed], minutes)), ["for CI to start", "green"]);
        assert_eq!(verdict(&[Passed, Pending], &[], 600), "for the check b to finish");
    }
}
