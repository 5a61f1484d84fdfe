//! What a sync does with one ref.

use git2::Oid;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Both sides agree.
    Nothing,
    /// Only the remote has changed.
    Pull,
    /// Only this clone has changed.
    Push,
    /// Both have changed, differently.
    Conflict,
}

/// `base` is the remote's value at the last sync. Absence is a value like any other.
pub fn decide(base: Option<Oid>, local: Option<Oid>, remote: Option<Oid>) -> Step {
    if local == remote {
        Step::Nothing
    } else if local == base {
        Step::Pull
    } else if remote == base {
        Step::Push
    } else {
        Step::Conflict
    }
}

#[cfg(test)]
mod tests {
    use super::{Step::*, *};

    #[test]
    fn every_case_has_its_step() {
        let [a, b, c] = [1, 2, 3].map(|byte| Oid::from_bytes(&[byte; 20]).ok());
        for (base, local, remote, step, case) in [
            (a, a, a, Nothing, "untouched"),
            (a, b, b, Nothing, "our push arrived unacknowledged"),
            (a, None, None, Nothing, "deleted on both sides"),
            (a, a, b, Pull, "edited there"),
            (None, None, a, Pull, "created there"),
            (a, a, None, Pull, "deleted there"),
            (a, b, a, Push, "edited here"),
            (None, a, None, Push, "created here"),
            (a, None, a, Push, "deleted here"),
            (a, b, c, Conflict, "edited on both sides"),
            (None, a, b, Conflict, "created on both sides"),
            (a, None, b, Conflict, "deleted here, edited there"),
            (a, b, None, Conflict, "edited here, deleted there"),
        ] {
            assert_eq!(decide(base, local, remote), step, "{case}");
        }
    }
}
