//! Several clones of one board, and the remote between them.

mod formats;
mod guards;
mod large;
mod merging;
mod packing;
mod property;
mod races;
mod reverts;
mod settings;
mod sharing;
mod transport;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::karr::shop;
use crate::world::*;

/// Two clones and their bare remote, all in sync.
struct Pair {
    a: Repo,
    b: Repo,
    remote: Repo,
    world: World,
}

impl Pair {
    fn with(cards: &[Value]) -> Pair {
        let (world, a) = shop(cards);
        let remote = world.remote_for(&a);
        Pair { b: world.clone_of(&remote, "b"), a, remote, world }
    }

    /// Syncs `a`, `b` and `a`, and checks that all three then hold the same commits. Returns what `b` said.
    #[track_caller]
    fn settle(&self) -> String {
        let [_, said, _] = [&self.a, &self.b, &self.a].map(|clone| clone.does("sync").stderr);
        assert_eq!(self.a.board_refs(), self.remote.board_refs());
        assert_eq!(self.b.board_refs(), self.remote.board_refs());
        said
    }

    /// Has `a` run a `karr` line between the pull and the push of `b`'s next write.
    fn overtake(&self, line: &str) {
        let once = "git config --unset remote.origin.receivepack";
        let other = format!("{BINARY} karr --dir {} {line} >&2", self.a.dir());
        self.b.git(&["config", "remote.origin.receivepack", &format!("{once}; {other}; git receive-pack")]);
    }
}

pub fn script(path: &Path, text: &str) {
    write(path, &format!("#!/bin/sh\n{text}\n"));
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
}

/// Makes a file look an hour old.
fn age(path: &Path) {
    let an_hour_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(3600);
    std::fs::File::open(path).unwrap().set_modified(an_hour_ago).unwrap();
}
