//! A made-up history, written straight into the ledger.

use rusqlite::{Connection, params};

use super::*;

pub const HOUR: i64 = 3600;

pub struct History(Connection);

impl History {
    /// Call it before the config is final: it has the program create the ledger.
    pub fn begin(w: &World) -> History {
        w.config(json!({"triage": {"owners": {"ledger": w.root}}}));
        w.kf(&["triage", "report", "--owner", "ledger", "--surface", "test", "create the ledger"]);
        let db = Connection::open(w.state_dir().join("foundation.db")).unwrap();
        db.execute_batch("DELETE FROM triage_issues; PRAGMA synchronous = OFF").unwrap();
        w.config(json!({}));
        History(db)
    }

    /// `end` is an outcome, or the class of an error.
    pub fn run(&self, board: &Repo, ago: i64, seconds: i64, end: &str, cost: Option<f64>) {
        let is_outcome = ["progress", "idle", "stuck", "running"].contains(&end);
        let (outcome, class) = if is_outcome { (end, None) } else { ("common-error", Some(end)) };
        let (started, tokens) = ((epoch() - ago) * 1000, cost.map(|cost| (cost * 90_000.0) as i64));
        let row = params![board.name(), board.dir(), started, seconds, outcome, class, tokens, cost];
        let insert =
            "INSERT INTO runs (board, path, agent, started, seconds, outcome, class, tokens, cost_usd)
                      VALUES (?, ?, 'claude-code', ?, ?, ?, ?, ?, ?)";
        self.0.execute(insert, row).unwrap();
    }

    pub fn delivery(&self, board: &Repo, ago: i64, card: i64, title: &str, status: &str) {
        let row = params![
            (epoch() - ago) * 1000,
            board.name(),
            board.dir(),
            card,
            title,
            status,
            format!("karr/{card}")
        ];
        self.0.execute("INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?, NULL)", row).unwrap();
    }
}

/// This many boards that have been worked at night for a week, and once long before.
pub fn week(w: &World, boards: usize) {
    const NAMES: [&str; 4] = ["shop", "billing", "docs", "mobile-app"];
    const TITLES: [&str; 4] = [
        "Export orders as CSV",
        "Retry webhooks that time out",
        "Explain the refund window",
        "Keep the basket after a restart",
    ];
    let (history, mut rng) = (History::begin(w), fastrand::Rng::with_seed(8));
    for n in 0..boards {
        let name = if n < 4 {
            NAMES[n].to_owned()
        } else {
            format!("{}-service-with-a-long-name-{n}", NAMES[n % 4])
        };
        let blocked = json!({
            "title": "Move invoices to the new tax API",
            "blocked": true,
            "block_reason": "The sandbox key has expired",
        });
        let card = if n % 4 == 1 { blocked } else { json!({"status": "done"}) };
        let board = w.board(&format!("home/src/{name}"), &[card], json!({"command": "true"}));
        if n % 4 == 0 {
            deliver_three(&board, &history);
        }
        history.run(&board, 40 * 24 * HOUR, 600, "progress", Some(0.5));
        for night in 0..7 {
            let mut ago = night * 24 * HOUR + rng.i64(8 * HOUR..11 * HOUR);
            for _ in 0..rng.usize(2..12 - 2 * (n % 4)) {
                let seconds = rng.i64(300..1800);
                let (end, cost) = match rng.u8(..16) {
                    0 => ("usage-limit", 0.0),
                    1 => ("timeout", 1.4),
                    2 | 3 => ("stuck", 0.2),
                    _ => ("progress", seconds as f64 / 1600.0),
                };
                history.run(&board, ago, seconds, end, Some(cost));
                ago -= seconds + rng.i64(200..1500);
            }
            let (card, status) =
                if night == 0 && n % 4 == 0 { (1, "review") } else { (rng.i64(2..60), "done") };
            history.delivery(&board, ago, card, TITLES[(n + night as usize) % 4], status);
        }
    }
    w.config(json!({"hub": w.repo("hub").path}));
    w.kf(&["ask", "Drop support for iOS 15?", "--options", "yes,no", "--context", "It is 2% of sessions."]);
}

/// Puts three cards into review: the second is stacked on the first, and the third has weakened a test.
fn deliver_three(board: &Repo, history: &History) {
    board.commit_file("tests/basket_test.py", &"assert total() == 3\n".repeat(14));
    let cards = [
        (
            "main",
            "Export orders as CSV",
            "One row for each order. Fields with commas are quoted.",
            vec![("shop/export.py", 64), ("tests/export_test.py", 41)],
        ),
        (
            "karr/1",
            "Offer the export in the admin menu",
            "It needs the role that sees orders.",
            vec![("shop/admin/menu.py", 12)],
        ),
        (
            "main",
            "Speed up the basket",
            "All tests pass now.",
            vec![("shop/basket.py", 9), ("tests/basket_test.py", 0)],
        ),
    ];
    for (id, (start, title, note, files)) in (1..).zip(cards) {
        let branch = format!("karr/{id}");
        board.git(&["switch", "-qc", &branch, start]);
        files.iter().for_each(|(path, lines)| board.commit_file(path, &"pass\n".repeat(*lines)));
        let commit = board.git(&["rev-parse", "HEAD"]).trim().to_owned();
        let fields = json!({"title": title, "status": "review", "branch": branch, "commit": commit, "verified": commit, "handoff_note": note});
        board.put_card(id, fields);
        history.run(board, 9 * HOUR + id as i64, 1, "progress", Some(0.37 * id as f64));
        history.0.execute("UPDATE runs SET card = ? WHERE id = last_insert_rowid()", [id as i64]).unwrap();
    }
    board.git(&["switch", "-q", "main"]);
}
