//! Hands libFuzzer's inputs to the check that `$FUZZ_CHECK` names. One binary serves all checks, as each instrumented
//! binary would have to be linked by itself.

#![no_main]

use std::sync::LazyLock;

use karr_foundation::fuzz::{CHECKS, Check};

static CHECK: LazyLock<Check> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_CHECK").unwrap_or_default();
    let found = CHECKS.iter().find(|(name, _)| *name == wanted);
    found.expect("FUZZ_CHECK must be the name of a directory in fuzz/seeds").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    CHECK(input);
});
