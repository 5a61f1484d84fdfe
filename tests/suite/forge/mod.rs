//! Issues in, pull requests out. What both forges have to do is tested twice: against a mock of GitHub, and against a real
//! Gitea.

/// Makes two tests of a function that takes the kind of forge.
macro_rules! on_both {
    ($(fn $name:ident($kind:ident) $body:block)+) => {$(
        mod $name {
            use super::*;

            fn test($kind: Kind) $body

            #[test]
            fn github() {
                test(Kind::GitHub)
            }

            #[test]
            #[ignore = "needs Gitea"]
            fn gitea() {
                test(Kind::Gitea)
            }
        }
    )+};
}

mod gitea;
mod github;
mod issues;
mod landing;
mod meanwhile;
mod pulls;
mod setup;
mod site;
mod stacks;

use site::{Kind, Site};

use crate::land::*;

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

/// An agent that does this in its first run, and ordinary work in each later one.
fn at_first(act: &str) -> String {
    let work = r#"echo $$ >> "card$KARR_TASK""#;
    agent(&format!(r#"if [ ! -e "$OUT/first" ]; then touch "$OUT/first"; {act}; exit; fi; {work}"#))
}
