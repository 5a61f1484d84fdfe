//! Makes odd input out of good input.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// What trips up any parser: edges of number types, wide and invisible characters, and line breaks.
const AWKWARD: &[&str] = &[
    "0",
    "-1",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
    "99999999999999999999999",
    "1e308",
    "1e999",
    ".5",
    "٣",
    "ö",
    "İ",
    "ß",
    "漢",
    "🚀",
    "\u{301}",
    "\u{feff}",
    "\u{a0}",
    "\u{85}",
    "\u{2028}",
    "\0",
    "\r",
    "\r\n",
    "\n",
    " ",
];

/// Calls `check` on mutations of the samples. If it panics, the input is shown.
pub fn fuzz(samples: &[String], pieces: &[&str], check: impl Fn(&str)) {
    let setting = |name, default| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let mut rng = Rng::with_seed(setting("FUZZ_SEED", 1));
    for _ in 0..setting("FUZZ_ROUNDS", 300) {
        let mut input = rng.choice(samples).unwrap().clone();
        for _ in 0..1 << rng.u32(..4) {
            mutate(&mut input, samples, pieces, &mut rng);
        }
        assert!(catch_unwind(AssertUnwindSafe(|| check(&input))).is_ok(), "the input was {input:?}");
    }
}

fn mutate(input: &mut String, samples: &[String], pieces: &[&str], rng: &mut Rng) {
    let place = stretch(input, rng);
    let other = rng.choice(samples).unwrap();
    match rng.u32(..8) {
        0 => input.replace_range(place, ""),
        1 => input.truncate(place.end),
        2 => input.insert_str(place.start, &other[stretch(other, rng)]),
        3 => input.replace_range(number_at(input, place.start), rng.choice(AWKWARD).unwrap()),
        4 => input.insert_str(place.start, rng.choice(AWKWARD).unwrap()),
        5 => input.replace_range(place, rng.choice(pieces).unwrap()),
        _ => input.insert_str(place.start, rng.choice(pieces).unwrap()),
    }
}

fn stretch(text: &str, rng: &mut Rng) -> std::ops::Range<usize> {
    let (start, longest) = (text.floor_char_boundary(rng.usize(..=text.len())), 1 << rng.u32(..7));
    start..text.ceil_char_boundary(start + rng.usize(..=longest))
}

/// The first run of digits from `start` on.
fn number_at(text: &str, start: usize) -> std::ops::Range<usize> {
    let first = text[start..].find(|c: char| c.is_ascii_digit()).map_or(text.len(), |offset| start + offset);
    first..text[first..].find(|c: char| !c.is_ascii_digit()).map_or(text.len(), |length| first + length)
}
