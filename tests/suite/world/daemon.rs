//! A real network transport: `git daemon` behind a loopback port that a test can take away or slow down.

use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use super::{Repo, World, sealed};

/// Serves every repository of a world, for fetch and push.
pub struct GitDaemon {
    port: u16,
    down: Arc<AtomicBool>,
    delay_ms: Arc<AtomicU64>,
}

impl GitDaemon {
    // The test owns the socket and starts one daemon per connection, so the port is never free for another
    // test to take.
    pub fn start(world: &World) -> GitDaemon {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let daemon = GitDaemon { port, down: Arc::default(), delay_ms: Arc::default() };
        let (root, down, delay_ms) = (world.root.clone(), daemon.down.clone(), daemon.delay_ms.clone());
        thread::spawn(move || {
            for connection in listener.incoming().flatten().filter(|_| !down.load(Ordering::SeqCst)) {
                let mut git = sealed(&root, "git");
                git.args([
                    "daemon",
                    "--inetd",
                    "--export-all",
                    "--enable=receive-pack",
                    "--log-destination=none",
                ]);
                git.arg(format!("--base-path={}", root.display()));
                git.stdin(OwnedFd::from(connection.try_clone().unwrap())).stdout(OwnedFd::from(connection));
                let delay = Duration::from_millis(delay_ms.load(Ordering::SeqCst));
                thread::spawn(move || {
                    thread::sleep(delay);
                    git.status()
                });
            }
        });
        daemon
    }

    pub fn url(&self, remote: &Repo) -> String {
        format!("git://127.0.0.1:{}/{}", self.port, remote.name())
    }

    /// While down, every new connection is dropped.
    pub fn set_down(&self, down: bool) {
        self.down.store(down, Ordering::SeqCst);
    }

    /// Makes every new connection wait this long for its answer. A long delay is a remote that hangs.
    pub fn set_delay(&self, delay: Duration) {
        self.delay_ms.store(delay.as_millis() as u64, Ordering::SeqCst);
    }
}
