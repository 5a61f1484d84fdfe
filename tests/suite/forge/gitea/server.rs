//! A real Gitea on loopback, with its data in a test's world and everything that would leave the machine switched off.
//! `$GITEA` names its program.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use nix::sys::signal::Signal;
use nix::unistd::{User, geteuid};

use crate::world::{Run, Running, World, until, write};

pub struct Server {
    pub url: String,
    dir: PathBuf,
    process: Running,
}

impl Server {
    pub fn start(world: &World) -> Server {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let (dir, url) = (world.root.join("gitea"), format!("http://{address}"));
        let off = ["cron.update_checker", "mailer", "mirror", "federation", "packages"];
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {}\nROOT_URL = {url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 20000\n[log]\nLEVEL = warn\n\
             [security]\nINSTALL_LOCK = true\nDISABLE_WEBHOOKS = true\n[repository]\nDISABLE_MIGRATIONS = true\n\
             [openid]\nENABLE_OPENID_SIGNIN = false\n[oauth2]\nJWT_SIGNING_ALGORITHM = HS256\n{}",
            address.port(),
            off.map(|section| format!("[{section}]\nENABLED = false\n")).concat()
        );
        write(&dir.join("app.ini"), &settings);
        if let Some(user) = its_user() {
            fs::set_permissions(&world.root, fs::Permissions::from_mode(0o711)).unwrap();
            for path in [&dir, &dir.join("app.ini")] {
                chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())).unwrap();
            }
        }
        let mut process = command(&dir, &["web"]).start();
        until(|| process.has_ended() || TcpStream::connect(address).is_ok());
        assert!(!process.has_ended(), "Gitea has not started: {:?}", process.wait());
        Server { url, dir, process }
    }

    /// Creates an ordinary user, and returns a token that has every scope.
    pub fn add_user(&self, name: &str) -> String {
        let email = format!("{name}@example.org");
        let details =
            ["--username", name, "--email", &email, "--random-password", "--must-change-password=false"];
        command(&self.dir, &["admin", "user", "create"]).args(details).run().ok();
        self.token(name, "all")
    }

    pub fn token(&self, user: &str, scopes: &str) -> String {
        let details = ["--username", user, "--token-name", scopes, "--scopes", scopes, "--raw"];
        let made = command(&self.dir, &["admin", "user", "generate-access-token"]).args(details).run().ok();
        made.stdout.lines().last().unwrap().to_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.signal(Signal::SIGKILL);
        until(|| self.process.has_ended());
    }
}

/// Gitea refuses to run as root.
fn its_user() -> Option<User> {
    geteuid().is_root().then(|| User::from_name("nobody").unwrap().unwrap())
}

fn command(dir: &PathBuf, words: &[&str]) -> Command {
    let mut command = Command::new(std::env::var_os("GITEA").expect("$GITEA names Gitea's program"));
    command.current_dir(dir).env_clear().env("HOME", dir).env("GITEA_WORK_DIR", dir);
    command.env("PATH", "/usr/local/bin:/usr/bin:/bin").arg("--config").arg(dir.join("app.ini")).args(words);
    if let Some(user) = its_user() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}
