//! A damaged ledger is found, named, and left behind by following the advice.

use rusqlite::Connection;

use super::*;

const PAGE: usize = 4096;

/// A world with a budget, a run and an issue in its ledger and a card still to work, and the ledger's path.
fn with_a_ledger() -> (World, PathBuf) {
    let w = World::new();
    let command = format!("{COUNT}{FINISH_TASK}");
    w.board("shop", &cards(2), json!({"mode": "ticket", "command": command, "budget": {"runs": 50}}));
    w.tick();
    w.kf(&["triage", "report", "--owner", "shop", "--surface", "ci", "disk full"]);
    let path = w.state_dir().join("foundation.db");
    (w, path)
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn execute(path: &Path, statement: &str) {
    Connection::open(path).unwrap().execute_batch(statement).unwrap();
}

/// The message and the remedy of `doctor`'s one fault.
#[track_caller]
fn fault(w: &World) -> (String, String) {
    let report = with_bin(w, &["doctor", "--json"]).run().exits(1).json();
    let faults =
        Vec::from_iter(report["findings"].as_array().unwrap().iter().filter(|it| it["level"] == "fault"));
    let [fault] = faults[..] else { panic!("{report}") };
    ["message", "remedy"].map(|key| fault[key].as_str().unwrap().to_owned()).into()
}

#[test]
fn doctor_finds_each_kind_of_damage_and_its_remedy_works() {
    let damages: [fn(&Path); 10] = [
        // The version that a program must have in order to write.
        |path| edit(path, |bytes| bytes[18] = 0xff),
        |path| edit(path, |bytes| bytes[..16].fill(0)),
        // The format's number, as nonsense and as none.
        |path| edit(path, |bytes| bytes[60..64].fill(0x7f)),
        |path| edit(path, |bytes| bytes[60..64].fill(0)),
        |path| edit(path, |bytes| bytes[PAGE..].fill(0xff)),
        |path| edit(path, |bytes| bytes[5 * PAGE..6 * PAGE].fill(0)),
        |path| edit(path, |bytes| bytes.truncate(3 * PAGE + 100)),
        |path| edit(path, |bytes| bytes.truncate(50)),
        |path| execute(path, "DROP TABLE outbox_once"),
        |path| execute(path, "UPDATE triage_issues SET issue = substr(issue, 2)"),
    ];
    for damage in damages {
        let (w, path) = with_a_ledger();
        damage(&path);
        let (message, remedy) = fault(&w);
        has(&message, &[&format!("the ledger {} is damaged", path.display())]);
        has(&remedy, &["without the history"]);
        let companions = ["-wal", "-shm"].map(|end| PathBuf::from(format!("{}{end}", path.display())));
        companions.iter().for_each(|companion| write(companion, "left by a crash"));
        paste(&w, remedy.split('`').nth(1).unwrap());
        assert!(!companions.iter().any(|companion| companion.exists()));
        assert_eq!((w.tick().stderr, w.runs().len()), (String::new(), 2));
        with_bin(&w, &["doctor"]).run().ok();
    }
}

#[test]
fn whatever_the_damage_stops_names_the_file_and_the_way_on() {
    let (w, path) = with_a_ledger();
    w.config(json!({"triage": {"owners": {"shop": w.root.join("shop")}}, "notify": [{"command": "true"}]}));
    edit(&path, |bytes| bytes[PAGE..].fill(0xff));
    let failures =
        [&["history"][..], &["triage", "status"]].map(|command| w.foundation(command).run().exits(1).stderr);
    let said = w.tick().stderr + &failures.concat();
    has(&said, &["triage: the ledger", "so nothing runs: the ledger", "notifications: the ledger"]);
    said.lines().for_each(|line| has(line, &[&format!("{} is damaged", path.display()), "`mv "]));
    assert_eq!(w.runs().len(), 1);
}

#[test]
fn a_ledger_from_a_newer_release_is_not_damaged_and_stays() {
    let (w, path) = with_a_ledger();
    execute(&path, "DROP TABLE deliveries; PRAGMA user_version = 99");
    let (message, remedy) = fault(&w);
    has(&message, &["foundation.db", "a newer release wrote it"]);
    assert_eq!(remedy, "upgrade karr-foundation");
}

#[test]
fn a_ledger_that_cannot_be_opened_is_not_given_up() {
    let w = World::new();
    w.board("shop", &cards(1), json!({"command": "true"}));
    fs::create_dir_all(w.state_dir().join("foundation.db")).unwrap();
    assert_eq!(fault(&w).1, "check that it is a file which you can read and write");
}
