//! What stays of an error message when its instance is taken away. The family depends on the message alone,
//! never on those seen before, so it is the same in any order and on any machine.
//!
//! Fingerprints are stored, and other programs may hold them, so a known message should keep its family;
//! `tests::fingerprints_are_for_ever` is there to catch a change.

mod codes;
mod lines;
mod payload;
mod template;
#[cfg(test)]
mod tests;
mod words;

use std::collections::HashSet;

use sha2::{Digest, Sha256};

use crate::base::text;
use template::words_of;

/// The most that a family can say; what a message says later is detail.
const LONGEST: usize = 800;
const LINES_AT_EACH_END: usize = 2;

/// A message with `*` for each variable part, such as `job * failed after *`.
pub fn of(message: &str) -> String {
    let message = console::strip_ansi_codes(message);
    let message = payload::strip(&message);
    let mut seen = HashSet::new();
    let mut templates: Vec<String> = lines::telling(&message).iter().map(|line| template::of(line)).collect();
    templates.retain(|template| seen.insert(digest(words_of(template))));
    // A compiler names the cause first and a script last. Between them come consequences.
    if templates.len() > 2 * LINES_AT_EACH_END {
        templates.drain(LINES_AT_EACH_END..templates.len() - LINES_AT_EACH_END);
    }
    let share = LONGEST / templates.len().max(1);
    templates.iter().map(|template| text::head(template, share)).collect::<Vec<_>>().join(" | ")
}

/// Whether the family has an HTTP status or an exit code, which are the only numbers that it can have.
pub fn has_a_code(family: &str) -> bool {
    words_of(family).any(|word| word.bytes().all(|byte| byte.is_ascii_digit()))
}

fn same(one: &str, other: &str) -> bool {
    words_of(one).eq(words_of(other))
}

pub fn fingerprint(owner: &str, surface: &str, family: &str) -> String {
    hex::encode(digest([owner, surface].map(str::to_owned).into_iter().chain(words_of(family))))
}

/// A short hash of a list of texts.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<str>>) -> [u8; 8] {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part.as_ref());
    }
    let hash = hash.finalize();
    std::array::from_fn(|at| hash[at])
}

/// A family, and the messages known to have it.
#[derive(Clone, Copy)]
pub struct Failure<'a> {
    pub family: &'a str,
    pub samples: &'a [String],
}

impl Failure<'_> {
    /// Whether the two are the same family, or one is a wrapper around the other.
    pub fn is_akin_to(self, other: Failure) -> bool {
        (words_of(self.family).next().is_some() && same(self.family, other.family))
            || self.wraps(other.family)
            || other.wraps(self.family)
    }

    /// `export failed: disk full` wraps `disk full`, and so does `export failed: {"error":"disk full"}`.
    fn wraps(self, inner: &str) -> bool {
        let after_colon = self.family.match_indices(": ").any(|(at, _)| same(&self.family[at..], inner));
        let carries = |sample: &String| payload::complaints(sample).iter().any(|text| same(&of(text), inner));
        // A lone "failed" or "timeout" says too little to close another issue.
        let says_enough = words_of(inner).map(|word| word.len() + 1).sum::<usize>() > "timeout ".len();
        says_enough && (after_colon || (!self.samples.is_empty() && self.samples.iter().all(carries)))
    }
}
