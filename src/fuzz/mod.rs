//! The checks that `.ci/fuzz` runs on generated input, one for each parser of ours. No parser may panic or hang, and
//! what one accepts must keep its promise, such as meaning the same when it is written back.
//!
//! A new check is a function, a row in [`CHECKS`] and a directory of seeds in `fuzz/seeds`.

mod agents;
mod documents;
mod outside;
mod records;
mod requests;
mod texts;

use crate::base::clock::Time;

/// Panics if a promise is broken. Gives `None` if the parser refuses the input, or finds nothing in it.
pub type Check = fn(&[u8]) -> Option<()>;

/// Each check with the name of its directory of seeds.
pub const CHECKS: &[(&str, Check)] = &[
    ("arguments", requests::arguments),
    ("backup", documents::backup),
    ("board-config", documents::board_config),
    ("card", documents::card),
    ("crontab", outside::crontab),
    ("error-lines", agents::error_lines),
    ("family", texts::family),
    ("forge-answers", outside::forge_answers),
    ("git-output", outside::git_output),
    ("plain-text", texts::plain_text),
    ("plan", documents::plan),
    ("precheck", documents::precheck),
    ("records", records::records),
    ("request", requests::request),
    ("secrets", texts::secrets),
    ("session-files", agents::session_files),
    ("settings", documents::settings),
    ("shell-text", texts::shell_text),
    ("splice", outside::splice),
    ("stream", agents::stream),
    ("times", texts::times),
    ("triage-report", texts::triage_report),
    ("yaml", documents::yaml),
];

/// The night before the clocks change in Europe.
const NOW: Time = Time::from_timestamp(1_774_738_800, 0).unwrap();

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::*;
    use crate::base::files;

    #[test]
    fn every_check_has_seeds_that_its_parser_accepts_and_that_pass() {
        let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
        let dirs = BTreeSet::from_iter(CHECKS.iter().map(|(name, _)| seeds.join(name)));
        assert_eq!(BTreeSet::from_iter(files::entries(&seeds)), dirs);
        for (name, check) in CHECKS {
            for seed in files::entries(&seeds.join(name)) {
                // Names the seed if its check panics.
                println!("{}", seed.display());
                assert!(check(&std::fs::read(&seed).unwrap()).is_some(), "{} is refused", seed.display());
            }
        }
    }
}
