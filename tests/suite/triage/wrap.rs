//! `triage wrap` is invisible to the job and to whoever called it.

use std::process::Command;

use nix::sys::signal::SIGTERM;

use super::Desk;
use crate::world::{BINARY, Run, WAIT_FOR_GO, json, until, write};

const WRAP: [&str; 7] = ["triage", "wrap", "--owner", "shop", "--surface", "job", "--"];

impl Desk {
    fn wrapped(&self, script: &str) -> Command {
        let mut command = self.foundation(&WRAP);
        command.args(["sh", "-c", script]);
        command
    }

    /// A shell line in which `"$@"` is the prefix that wraps.
    fn line(&self, line: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-c", line, "sh", BINARY]).args(WRAP);
        command
    }
}

fn desk() -> Desk {
    Desk::new("true", json!({}))
}

#[test]
fn input_output_and_exit_code_pass_through_and_only_a_failure_is_reported() {
    let desk = desk();
    desk.line(r#"head -c 3000000 /dev/urandom > in; "$@" cat < in > copy && cmp in copy"#).run().ok();
    assert!(desk.states().is_empty());
    let done = desk.wrapped("seq 90000; printf 'no space on ftp://me:hunter2@a' >&2; exit 4").run().exits(4);
    assert_eq!(
        (done.stdout.lines().count(), done.stderr.as_str()),
        (90_000, "no space on ftp://me:hunter2@a")
    );
    let shown = desk.shown(0);
    assert_eq!(shown["family"], "no space on *");
    assert!(shown["samples"][0].as_str().unwrap().ends_with("\n90000\nno space on ftp://me:***@a"));
}

#[test]
fn lines_keep_their_order_when_both_outputs_are_one_file() {
    let done =
        desk().line(r#""$@" sh -c 'for n in $(seq 300); do echo a; echo b >&2; done' 2>&1"#).run().ok();
    assert_eq!(done.stdout, "a\nb\n".repeat(300));
}

#[test]
fn a_broken_ledger_or_config_adds_only_one_line_and_only_to_a_failure() {
    let desk = desk();
    for broken in [desk.state_dir().join("foundation.db"), desk.config_file.clone()] {
        write(&broken, "[ this is neither a database nor YAML");
        assert_eq!(desk.wrapped("echo err >&2").run().ok().stderr, "err\n");
        let done = desk.wrapped("echo out; echo err >&2; exit 7").run().exits(7);
        assert_eq!((done.stdout.as_str(), done.stderr.lines().count()), ("out\n", 2), "{}", done.stderr);
        assert!(done.stderr.starts_with("err\nkarr-foundation: the failure is not recorded: "));
    }
}

#[test]
fn a_job_that_cannot_start_or_is_killed_exits_as_in_a_shell() {
    let desk = desk();
    desk.foundation(&WRAP).arg("./missing").run().exits(127);
    desk.wrapped("kill -9 $$").run().exits(137);
    assert_eq!(
        desk.column("family"),
        ["cannot start .*: No such file or directory (os error *)", "killed by SIGKILL"]
    );
}

#[test]
fn a_signal_reaches_the_job() {
    let desk = desk();
    let wrapper = desk.wrapped(&format!("trap 'echo bye; exit 9' TERM; echo up; {WAIT_FOR_GO}")).start();
    until(|| wrapper.stdout() == "up\n");
    wrapper.signal(SIGTERM);
    assert_eq!(wrapper.wait().exits(9).stdout, "up\nbye\n");
}

#[test]
fn what_the_job_leaves_in_the_background_neither_holds_us_up_nor_loses_output() {
    let desk = desk();
    desk.line(&format!(r#""$@" sh -c '({WAIT_FOR_GO} echo late) & echo early' > "$OUT/log""#)).run().ok();
    desk.go();
    until(|| desk.read("log") == "early\nlate\n" && desk.processes().is_empty());
}

#[test]
fn a_reader_that_leaves_ends_the_job_and_a_full_disk_fails_it() {
    let desk = desk();
    assert_eq!(desk.line(r#""$@" yes | head -1"#).run().ok().stdout, "y\n");
    assert!(desk.states().is_empty());
    desk.line(r#""$@" echo dump > /dev/full"#).run().exits(1);
    assert_eq!(desk.states(), ["queued"]);
}
