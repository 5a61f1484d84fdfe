//! Unpacks the home directory that release 1.0.0 wrote into a test's world. `make.sh`, beside the archive, says what
//! is in it. Nothing is changed but the paths, and the age of the notifications.

use std::fs::{self, File};
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::world::*;

const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/release-1.0.0/home.tar.gz");
/// Where the home directory was when it was written.
const OLD_HOME: &str = "/srv/home";

pub struct OldHome {
    world: World,
    pub shop: Repo,
    pub remote: Repo,
    /// A tick ends the processes and removes the temporary files of a killed pass by its id, which all copies share.
    /// So only one copy is in use at a time.
    _turn: File,
}

impl std::ops::Deref for OldHome {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl OldHome {
    pub fn unpack() -> OldHome {
        let turn = File::open(ARCHIVE).unwrap();
        turn.lock().unwrap();
        let world = World::new();
        let home = world.home.to_str().unwrap();
        world.command("tar").args(["--no-same-owner", "-xzf", ARCHIVE, "-C", home]).run().ok();

        let (old_key, key) = (shop_key(OLD_HOME), shop_key(home));
        for dir in ["worktrees", "logs"].map(|name| world.state_dir().join(name)) {
            fs::rename(dir.join(&old_key), dir.join(&key)).unwrap();
        }
        edit_texts(&world.home, &|text| text.replace(OLD_HOME, home).replace(&old_key, &key));
        let ledger = rusqlite::Connection::open(world.state_dir().join("foundation.db")).unwrap();
        for table in ["runs", "deliveries"] {
            let statement = format!("UPDATE {table} SET path = replace(path, ?, ?)");
            ledger.execute(&statement, [OLD_HOME, home]).unwrap();
        }
        // The outbox drops what has waited for a week.
        ledger.execute("UPDATE outbox SET queued = ?", [epoch()]).unwrap();

        let (shop, remote) = (Repo::at(&world.root, "home/shop"), Repo::at(&world.root, "home/shop.git"));
        OldHome { world, shop, remote, _turn: turn }
    }
}

/// The name that release 1.0.0 gave to the board's directories in the state directory.
fn shop_key(home: &str) -> String {
    format!("shop-{}", hex::encode(&Sha256::digest(format!("{home}/shop"))[..6]))
}

/// Leaves links and binary files alone.
fn edit_texts(dir: &Path, edit: &impl Fn(&str) -> String) {
    for entry in dir.read_dir().unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        if kind.is_dir() {
            edit_texts(&path, edit);
        } else if kind.is_file()
            && let Ok(text) = String::from_utf8(fs::read(&path).unwrap())
            && !text.contains('\0')
            && edit(&text) != text
        {
            fs::write(&path, edit(&text)).unwrap();
        }
    }
}
