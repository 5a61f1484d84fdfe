//! Measures the figures in `docs/figures.md` on the release binary, and fails if one misses its target.
//! `cargo bench` takes all of them; `cargo bench -- NAME...` only those named.

#[path = "../suite/world/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the tests' harness, of which a benchmark needs only part")]
mod world;

mod limits;
mod measure;
mod shared;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use measure::{Cost, Report, best_of_each, cost};
use world::*;

type Figure = fn(&mut Report);

const FIGURES: [(&str, Figure); 14] = [
    ("idle", idle),
    ("scale", scale),
    ("cards", large_board),
    ("output", output),
    ("sandbox", sandbox),
    ("remotes", remotes),
    ("shared", shared::costs),
    ("trips", shared::round_trips),
    ("plans", shared::plans),
    ("growth", shared::growth),
    ("review", review),
    ("ledger", ledger),
    ("triage", triage),
    ("limits", limits::refusals),
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let Some(unknown) = wanted.iter().find(|word| !FIGURES.iter().any(|(name, _)| name == word)) {
        eprintln!("there is no figure '{unknown}'; choose from {:?}", FIGURES.map(|(name, _)| name));
        return ExitCode::from(2);
    }
    let mut report = Report::default();
    for (_, figure) in
        FIGURES.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
    {
        figure(&mut report);
    }
    report.exit_code()
}

fn card(status: &str) -> Value {
    json!({"status": status, "body": "A few lines that say what is wanted, and why.\n".repeat(6)})
}

fn shell(world: &World, dir: &Path, text: &str) -> Command {
    let mut command = world.command("sh");
    command.current_dir(dir).args(["-c", text]);
    command
}

/// A scanned directory of `count` boards with 49 finished cards and a blocked one each, in loose refs.
fn idle_fleet(count: usize) -> World {
    let world = World::new();
    let mut cards = vec![card("done"); 49];
    cards.push(json!({"blocked": true}));
    world.board("fleet/0", &cards, json!({"command": "false"}));
    let copy = format!("seq {} | xargs -P2 -I N cp -al 0 N", count - 1);
    cost(&mut shell(&world, &world.root.join("fleet"), &copy));
    world.config(json!({"dirs": [], "scan": "fleet"}));
    world
}

fn idle(report: &mut Report) {
    let world = idle_fleet(1000);
    report.note("first tick over 1,000 boards", cost(&mut world.foundation(&[])));
    let find = shell(&world, &world.root, "find fleet/*/.git/refs/karr -newer fleet");
    let [tick, status, find] =
        best_of_each(5, [world.foundation(&[]), world.foundation(&["--status"]), find]);
    report.ratio("idle tick over 1,000 boards / find over their refs", tick, find, 1.5);
    report.ratio("--status over 1,000 boards / the same find", status, find, 1.5);
}

fn scale(report: &mut Report) {
    let (small, large) = (idle_fleet(1000), idle_fleet(10_000));
    let [small, large] = best_of_each(4, [small.foundation(&[]), large.foundation(&[])]);
    report.ratio("idle tick over 10,000 boards / over 1,000", large, small, 12.0);
    report.megabytes("memory of the tick over 10,000 boards", large, 100.0);
}

fn large_board(report: &mut Report) {
    let world = World::new();
    let [small, large] = [("small", 100), ("large", 10_000)]
        .map(|(name, count)| world.board(name, &vec![card("todo"); count], Value::Null));
    let read_all = "git for-each-ref --format='%(objectname):data' refs/karr/tasks | git cat-file --batch";
    let commands = [
        large.karr_command(&["list", "--json"]),
        large.karr_command(&["pick", "--claim", "a"]),
        shell(&world, &large.path, read_all),
    ];
    let [list, pick, git] = best_of_each(5, commands);
    report.ratio("list --json of 10,000 cards / git reading them", list, git, 1.25);
    report.ratio("pick among 10,000 cards / git reading them", pick, git, 1.25);
    let [large, small] = best_of_each(20, [large, small].map(|board| board.karr_command(&["show", "7"])));
    report.ratio("show among 10,000 cards / among 100", large, small, 1.5);
}

fn output(report: &mut Report) {
    let world = World::new();
    let noise = "yes 'compiling the next of very many modules, which takes a while' | head -c 300000000";
    world.board("noisy", &cards(1), json!({"command": noise}));
    let [tick, cat] = best_of_each(
        3,
        [world.foundation(&["--force"]), shell(&world, &world.root, &format!("{noise} | cat > plain.log"))],
    );
    report.ratio("300 MB of agent output / cat to a file", tick, cat, 2.0);
    for kind in ["shell", "claude-code"] {
        let world = World::new();
        world.board("noisy", &cards(1), json!({"agent": "loud"}));
        let command = r"printf '{'; head -c 1000000000 /dev/zero | tr '\0' x; :";
        world.config(json!({"agents": {"loud": {"kind": kind, "command": command}}}));
        report.megabytes(
            &format!("memory while a {kind} agent prints 1 GB as one line"),
            cost(&mut world.foundation(&[])),
            30.0,
        );
    }
}

/// What a drain takes longer for each of its runs, so that making the rules counts as well as entering them.
fn sandbox(report: &mut Report) {
    const RUNS: usize = 20;
    let drain = |extent: &str| {
        let world = World::new();
        world.board("shop", &cards(RUNS), json!({"command": FINISH_NEXT, "sandbox": extent}));
        let taken = cost(&mut world.foundation(&[])).time;
        assert_eq!(world.kf(&["history", "--json"]).json().as_array().unwrap().len(), RUNS);
        taken
    };
    let rounds = Vec::from_iter((0..7).map(|_| ["on", "off"].map(drain)));
    let [on, off] = [0, 1].map(|at| rounds.iter().map(|round| round[at]).min().unwrap() / RUNS as u32);
    let what = format!("a confined run against one that is not: {on:.1?} - {off:.1?}");
    report.at_most(&what, on.saturating_sub(off).as_secs_f64() * 1000.0, " ms", 20.0);
}

fn remotes(report: &mut Report) {
    let world = World::new();
    let (slow, hanging) = (GitDaemon::start(&world), GitDaemon::start(&world));
    slow.set_delay(Duration::from_millis(200));
    hanging.set_delay(Duration::from_secs(600));
    for number in 0..100 {
        let board =
            world.board(&format!("board{number}"), &vec![card("done"); 10], json!({"command": "false"}));
        board.git(&["remote", "set-url", "origin", &slow.url(&world.remote_for(&board))]);
    }
    let tick = cost(&mut world.foundation(&[]));
    report.seconds("first pull of 100 boards whose remotes take 200 ms", tick.time, 5.0);
    let [tick] = best_of_each(3, [world.foundation(&[])]);
    report.seconds("a later pull of them", tick.time, 5.0);

    let stuck = world.board("stuck", &cards(1), json!({"command": "false"}));
    stuck.git(&["remote", "add", "origin", &hanging.url(&stuck)]);
    let ready = world.board("ready", &cards(1), json!({"command": COUNT}));
    world.config(json!({"dirs": [stuck.path, ready.path]}));
    let (began, _tick) = (Instant::now(), world.foundation(&[]).start());
    until(|| !world.runs().is_empty());
    report.seconds("start of an agent behind a board whose remote hangs", began.elapsed(), 1.0);
}

/// A hundred cards that agents have really delivered, on thirty boards whose bases have moved since. A third of the
/// boards have a stack of four, and all have `protect`, which starts git for each card.
fn review(report: &mut Report) {
    let world = World::new();
    let work = r#"for n in 1 2 3 4 5; do seq 200 | sed "s/$/ $KARR_TASK/" > "src/$KARR_TASK$n.txt"; done"#;
    let command = format!("{work}; {COMMIT}{FINISH_TASK}");
    let settings = json!({
        "mode": "ticket", "workspace": "worktree", "command": command, "verify": "true", "stack": 3, "protect": "db/",
    });
    let stack =
        [json!({}), json!({"depends_on": [1]}), json!({"depends_on": [2]}), json!({"depends_on": [3]})];
    let boards = Vec::from_iter((0..30).map(|number| {
        let mut cards = if number < 10 { stack.to_vec() } else { cards(3) };
        cards.extend(vec![card("done"); 46]);
        let board = world.board(&format!("board{number}"), &cards, settings.clone());
        cost(&mut shell(
            &world,
            &board.path,
            "mkdir src; for n in $(seq 500); do echo $n > src/old$n; done; git add src; git commit -qm Start",
        ));
        board
    }));
    (0..3).for_each(|_| _ = cost(&mut world.foundation(&[])));
    boards.iter().for_each(|board| board.commit_file("later", ""));
    assert_eq!(world.kf(&["review", "--json"]).json().as_array().unwrap().len(), 100);
    let [review, tick] = best_of_each(5, [world.foundation(&["review"]), world.foundation(&[])]);
    report.seconds("review of 100 cards on 30 boards", review.time, 1.0);
    report.note("a tick while they wait", tick);
}

/// A board with a budget and a history of one run every ten minutes up to now.
fn with_history(runs: usize) -> World {
    let world = World::new();
    world.board(
        "shop",
        &cards(1),
        json!({"command": "true", "on_idle": "always-run", "budget": {"runs": 1000}}),
    );
    world.tick();
    let ledger = rusqlite::Connection::open(world.state_dir().join("foundation.db")).unwrap();
    let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
        INSERT INTO runs (board, path, started, seconds, outcome, exit, tokens, cost_usd)
        SELECT board, path, started - i * 600000, 60, 'progress', 0, 5000, 0.1 FROM n, (SELECT * FROM runs WHERE id = 1)";
    assert_eq!(ledger.execute(fill, [runs as i64]).unwrap(), runs);
    world
}

fn ledger(report: &mut Report) {
    let worlds = [100_000, 100].map(with_history);
    for (what, arguments) in [("a tick with one run", &[][..]), ("digest", &["digest"])] {
        let [old, young] = best_of_each(20, worlds.each_ref().map(|world| world.foundation(arguments)));
        report.ratio(&format!("{what} with 100,000 runs in the ledger / with 100"), old, young, 1.5);
    }
}

fn triage(report: &mut Report) {
    let [(few, _), (many, storm)] = [1000, 100_000].map(|events| {
        let world = World::new();
        world.config(json!({"triage": {"owners": {"shop": world.board("shop", &[], Value::Null).path}}}));
        let event = |n| json!({"owner": "shop", "surface": "sync", "run_id": format!("run-{n}"), "message": format!("job {n} failed after {}ms", n % 97)});
        write(&world.root.join("events"), &(0..events).map(|n| format!("{}\n", event(n))).collect::<String>());
        let storm: Cost = cost(&mut shell(&world, &world.root, &format!("'{BINARY}' triage report --jsonl < events")));
        (world, storm)
    });
    report.seconds("100,000 events of one family", storm.time, 5.0);
    let [few_size, many_size] =
        [&few, &many].map(|world| world.state_dir().join("foundation.db").metadata().unwrap().len() as f64);
    report.at_most(
        &format!("database after 100,000 events / after 1,000: {many_size} B / {few_size} B"),
        many_size / few_size,
        "",
        1.0,
    );
    let [one] = best_of_each(
        20,
        [many.foundation(&["triage", "report", "--owner", "shop", "--surface", "sync", "disk full"])],
    );
    report.seconds("one triage report", one.time, 0.05);
}
