//! The crontab line and the systemd units.

use super::*;

/// A board whose config lies at an awkward path and names it by a relative one.
fn awkward(w: &World) -> (Repo, String) {
    let board = w.board("my $work 100%/shop", &cards(1), json!({"command": "my-agent"}));
    program(w, "my-agent", FINISH_NEXT);
    (board, w.machine("it's \"50%\" $HOME", json!({"dirs": ["shop"]})))
}

fn timer(w: &World, args: &[&str]) -> Done {
    with_bin(w, &[&["timer"], args].concat()).run()
}

#[test]
fn the_crontab_line_works_from_crons_bare_environment() {
    let w = World::new();
    let (board, config) = awkward(&w);
    let line = with_bin(&w, &["timer", "cron", "--config", &config])
        .current_dir(board.path.join(".."))
        .run()
        .ok()
        .stdout;
    let command = line.strip_prefix("*/5 * * * * ").unwrap();
    assert!(!command.replace(r"\%", "").contains('%'), "{line}");
    let done = w
        .command("/bin/sh")
        .args(["-c", &command.replace(r"\%", "%")])
        .env("PATH", "/usr/bin:/bin")
        .run()
        .ok();
    assert_eq!((done.stdout + &done.stderr, board.statuses()), (String::new(), vec!["done".to_owned()]));
}

#[test]
fn installing_keeps_other_lines_and_a_second_time_changes_nothing() {
    let w = World::new();
    w.board("shop", &[], Value::Null);
    let own = "MAILTO=me\n# backups\n0 3 * * * backup # karr-foundation is next\n";
    write(&w.out.join("crontab"), own);
    timer(&w, &["cron", "--install", "--dry-run"]).ok();
    assert_eq!(w.read("crontab"), own);
    timer(&w, &["cron", "--install"]).ok();
    let installed = w.read("crontab");
    assert_eq!(installed, format!("{own}{}", timer(&w, &["cron"]).stdout));
    has(&timer(&w, &["cron", "--install"]).ok().stdout, &["Already installed"]);
    timer(&w, &["cron", "--install", "--every", "2h"]).ok();
    assert_eq!(w.read("crontab"), installed.replace("*/5 * ", "0 */2 "));
    let other = w.machine("other", json!({}));
    timer(&w, &["cron", "--install", "--config", &other]).ok();
    write(&w.config_file, "broken: [");
    timer(&w, &["cron", "--remove"]).ok();
    assert_eq!(w.read("crontab"), format!("{own}{}", timer(&w, &["cron", "--config", &other]).stdout));
}

#[test]
fn a_crontab_that_cannot_be_read_is_not_replaced() {
    let w = World::new();
    w.board("shop", &[], Value::Null);
    program(&w, "crontab", r#"[ "$1" = -l ] || exec cat > "$OUT/crontab"; echo 'I/O error' >&2; exit 1"#);
    has(&timer(&w, &["cron", "--install"]).exits(1).stderr, &["I/O error"]);
    assert_eq!(w.read("crontab"), "");
}

#[test]
fn what_a_scheduler_cannot_do_is_said() {
    let w = World::new();
    has(&timer(&w, &["cron"]).exits(1).stderr, &["karr-foundation init"]);
    w.board("shop", &[], Value::Null);
    has(&timer(&w, &["cron", "--every", "7m"]).exits(2).stderr, &["divide an hour"]);
    timer(&w, &["systemd", "--every", "5"]).exits(2);
    let long: String = (0..100).map(|n| format!("/opt/tool-{n}/bin:")).collect();
    let cut = w.foundation(&["timer", "cron"]).env("PATH", long).run().ok();
    assert!(cut.stdout.len() < 1010 && cut.stdout.contains(":/usr/bin:/bin "), "{}", cut.stdout);
    has(&cut.stderr, &["/opt/tool-99/bin"]);
}

#[test]
fn units_are_installed_once_and_removed_again() {
    let w = World::new();
    w.board("shop", &[], Value::Null);
    let dir = w.home.join(".config/systemd/user");
    timer(&w, &["systemd", "--install", "--every", "90s"]).ok();
    assert_eq!(w.read("systemctl"), "--user daemon-reload\n--user enable --now karr-foundation.timer\n");
    let units = files(&dir);
    let [tick, launcher, schedule] = [0, 1, 2].map(|n| String::from_utf8_lossy(&units[n].1));
    has(&tick, &[&format!("ExecStart=\"{BINARY}\""), "KillMode=process"]);
    has(&launcher, &["--no-block karr-foundation-tick@${INVOCATION_ID}.service"]);
    has(&schedule, &["OnUnitActiveSec=1m30s"]);
    has(&timer(&w, &["systemd", "--install", "--every", "90s"]).ok().stdout, &["Already installed"]);
    assert_eq!(files(&dir), units);
    timer(&w, &["systemd", "--remove"]).ok();
    has(&w.read("systemctl"), &["disable --now karr-foundation.timer"]);
    assert_eq!(files(&dir), []);
}

#[test]
fn a_unit_that_the_user_wrote_is_neither_replaced_nor_removed() {
    let w = World::new();
    w.board("shop", &[], Value::Null);
    let dir = w.home.join(".config/systemd/user");
    write(&dir.join("karr-foundation.timer"), "[Timer]\n");
    for flag in ["--install", "--remove"] {
        has(&timer(&w, &["systemd", flag]).exits(1).stderr, &["move it away"]);
    }
    assert_eq!((files(&dir).len(), w.read("systemctl")), (1, String::new()));
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_reads_the_units_as_they_are_meant() {
    let w = World::new();
    let (board, config) = awkward(&w);
    let dir = board.path.parent().unwrap();
    with_bin(&w, &["timer", "systemd", "--install", "--config", &config]).current_dir(dir).run().ok();
    let verify = |level| {
        let units = files(&w.home.join(".config/systemd/user")).into_iter().map(|(path, _)| path);
        let mut verify = w.command("systemd-analyze");
        verify.args(["--user", "verify"]).args(units).env("XDG_RUNTIME_DIR", &w.out);
        let done = verify.env("SYSTEMD_LOG_LEVEL", level).run().ok();
        done.stdout + &done.stderr
    };
    assert_eq!(verify("info"), "");
    let as_dumped = config.replace('"', "\\\"").replace('$', "\\$\\$");
    has(
        &verify("debug"),
        &[&format!("WorkingDirectory: {}\n", dir.display()), &as_dumped, "OnUnitActiveSec: 5min"],
    );
}

#[test]
#[ignore = "needs Debian's cron"]
fn cron_accepts_the_line() {
    let w = World::new();
    let (_, config) = awkward(&w);
    // With -n, crontab checks a file and installs nothing.
    let is_accepted = |line: &str| {
        write(&w.out.join("lines"), line);
        w.command("crontab").arg("-n").arg(w.out.join("lines")).run().code == 0
    };
    let long: String = (0..100).map(|n| format!("/opt/tool-{n}/bin:")).collect();
    for every in ["1m", "5m", "1h", "6h", "1d"] {
        let mut timer = w.foundation(&["timer", "cron", "--every", every, "--config", &config]);
        let line = timer.env("PATH", &long).run().ok().stdout;
        assert!(is_accepted(&line) && !is_accepted(&format!("x{line}")), "{line}");
    }
}
