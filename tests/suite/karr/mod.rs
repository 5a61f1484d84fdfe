//! The `karr` command in one clone.

mod cards;
mod claims;
mod conventions;
mod files;
mod import;
mod noncharacters;
mod perl;
mod reports;
mod settings;

use crate::world::*;

impl Repo {
    /// `karr` with the words of this line, split as a shell would; not yet started.
    pub fn karr_line(&self, line: &str) -> std::process::Command {
        let words = shlex::split(line).unwrap();
        self.karr_command(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// Runs a `karr` command line and expects exit 0.
    #[track_caller]
    pub fn does(&self, line: &str) -> Done {
        self.karr_line(line).run().ok()
    }

    /// Runs a `karr` command line and expects it to fail with this exit code.
    #[track_caller]
    pub fn refuses(&self, code: i32, line: &str) -> Done {
        self.karr_line(line).run().exits(code)
    }

    /// Runs a `karr` command line with `--json`.
    #[track_caller]
    pub fn answers(&self, line: &str) -> Value {
        self.does(&format!("{line} --json")).json()
    }

    /// Every board ref with its commit.
    pub fn board_refs(&self) -> String {
        self.git(&["for-each-ref", "refs/karr/"])
    }
}

/// A board named `shop` with these cards, in a world of its own.
pub fn shop(cards: &[Value]) -> (World, Repo) {
    let world = World::new();
    let repo = world.repo("shop");
    repo.put_board(cards);
    (world, repo)
}

/// One field of each object in an array.
pub fn column(objects: &Value, key: &str) -> Value {
    objects.as_array().unwrap().iter().map(|object| object[key].clone()).collect()
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
