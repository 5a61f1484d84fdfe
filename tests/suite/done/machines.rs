//! A card's work travels with a shared board.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

/// One board on two machines.
struct Pair {
    world: World,
    here: Repo,
    there: Repo,
    remote: Repo,
    config_there: String,
}

impl Pair {
    fn new(count: usize) -> Pair {
        let world = World::new();
        let here = board(&world, count, json!({}));
        let remote = world.remote_for(&here);
        here.git(&["push", "-q", "origin", "main"]);
        let there = world.clone_of(&remote, "there");
        let config_there = world.machine("south", json!({"dirs": [there.path]}));
        Pair { world, here, there, remote, config_there }
    }

    fn run_here(&self, command: &str) -> Done {
        self.here.settings(settings(json!({"command": command, "sandbox": {"env": "SHOP_TOKEN"}})));
        self.world.foundation(&[]).env("SHOP_TOKEN", "made-up-value-4711").run().ok()
    }

    fn run_there(&self, command: &str) -> Done {
        self.there.settings(settings(json!({"command": command})));
        self.world.kf(&["--config", &self.config_there])
    }

    fn shared_files(&self) -> Vec<String> {
        files(&self.remote, "refs/karr-work/1")
    }
}

#[test]
fn each_machine_goes_on_from_the_others_work_and_no_branch_is_pushed() {
    let pair = Pair::new(1);
    pair.run_here(&add("a"));
    pair.run_there(&add("b"));
    pair.run_here(&format!("{}{FINISH_TASK}", add("c")));
    assert_eq!(pair.here.git(&["log", "--format=%s", "karr/1"]), "c\nb\na\nAdd README\n");
    assert_eq!(pair.remote.card(1)["commit"], pair.remote.git(&["rev-parse", "refs/karr-work/1"]).trim());
    assert_eq!(pair.remote.refs("refs/heads"), ["refs/heads/main"]);
}

#[test]
fn what_a_reviewer_pushed_and_what_the_owner_committed_are_merged() {
    let pair = Pair::new(1);
    pair.run_here(&format!("{}{FINISH_TASK}", add("a")));
    pair.here.git(&["push", "-q", "origin", "karr/1"]);
    pair.there.git(&["fetch", "-q"]);
    for (repo, file) in [(&pair.there, "reviewers"), (&pair.here, "owners")] {
        repo.git(&["switch", "-q", "karr/1"]);
        repo.commit_file(file, "");
    }
    pair.there.git(&["push", "-q", "origin", "karr/1"]);
    pair.here.git(&["switch", "-q", "main"]);
    pair.here.does("move 1 todo");
    pair.run_here(&add("b"));
    assert_eq!(pair.shared_files(), ["README", "a", "b", "owners", "reviewers"]);
}

#[test]
fn work_that_one_machine_rewrote_does_not_come_back_from_the_other() {
    let pair = Pair::new(1);
    pair.run_here(&add("wrong"));
    pair.run_there(&format!("git reset -q --hard HEAD^; {}", add("right")));
    pair.run_here(&add("more"));
    assert_eq!(pair.shared_files(), ["README", "more", "right"]);
    assert_eq!(pair.here.git(&["for-each-ref", "--format=%(subject)", "refs/karr-local/kept"]), "wrong\n");
}

#[test]
fn work_that_ever_held_a_secret_stays_on_its_machine_and_the_card_says_so() {
    let pair = Pair::new(1);
    pair.run_here(&format!(r#"echo "$SHOP_TOKEN" > key; {}rm key; {}"#, add("a"), add("b")));
    assert!(pair.remote.refs("refs/karr-work").is_empty());
    assert_says(&body(&pair.remote, 1), "a commit contains the value of SHOP_TOKEN");
    assert!(pair.remote.card(1)["work_on"].is_string());

    pair.run_here(&format!("git reset -q --hard HEAD^^; {}", add("clean")));
    assert!(pair.shared_files() == ["README", "clean"] && pair.remote.card(1)["work_on"].is_null());
}

#[test]
fn a_refused_work_ref_stops_nothing_but_a_dependent_card_on_another_machine() {
    let pair = Pair::new(2);
    pair.here.does("edit 2 --add-depends-on 1");
    let hook = pair.remote.path.join("hooks/update");
    write(&hook, "#!/bin/sh\ncase $1 in refs/karr-work*) exit 1;; esac\n");
    fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();
    pair.run_here(&format!("{}{FINISH_TASK}", add("a")));
    assert_eq!(pair.remote.statuses(), ["review", "todo"]);
    assert_says(&body(&pair.remote, 1), "Its work is only on ");

    pair.here.does("move 1 done");
    pair.run_there(COUNT);
    assert!(pair.world.runs().is_empty());
    pair.run_here(&add("b"));
    assert_eq!(files(&pair.here, "karr/2"), ["README", "a", "b"]);
}

#[test]
fn a_dependency_that_another_machine_delivered_brings_its_code() {
    let pair = Pair::new(2);
    pair.here.does("edit 2 --add-depends-on 1");
    pair.run_here(&format!("{}{FINISH_TASK}", add("a")));
    pair.here.does("move 1 done");
    pair.run_there(&add("b"));
    assert_eq!(files(&pair.there, "karr/2"), ["README", "a", "b"]);
}

#[test]
fn a_secret_in_a_base_that_only_this_clone_has_holds_the_work_back_too() {
    let pair = Pair::new(1);
    pair.here.commit_file("key", "made-up-value-4711");
    pair.here.settings(settings(json!({"base": "main", "command": add("a")})));
    pair.world.foundation(&[]).env("SHOP_TOKEN", "made-up-value-4711").run().ok();
    assert!(pair.remote.refs("refs/karr-work").is_empty());
    assert_says(&body(&pair.remote, 1), "the value of SHOP_TOKEN");
}

#[test]
fn work_on_the_owners_unpushed_commits_stays_here_until_those_are_pushed() {
    let pair = Pair::new(1);
    pair.here.commit_file("private", "");
    let run = |file| {
        pair.here.settings(settings(json!({"base": "main", "command": add(file)})));
        pair.world.tick();
    };
    run("a");
    assert!(pair.remote.refs("refs/karr-work").is_empty());
    assert_says(&body(&pair.remote, 1), "commits of main that have not been pushed");
    pair.here.git(&["push", "-q", "origin", "main"]);
    run("b");
    assert_eq!(pair.shared_files(), ["README", "a", "b", "private"]);
}

#[test]
fn a_remote_without_code_gets_the_work_with_all_its_history() {
    let world = World::new();
    let here = board(&world, 1, json!({"base": "main", "command": add("a")}));
    let remote = world.remote_for(&here);
    world.tick();
    assert_eq!(files(&remote, "refs/karr-work/1"), ["README", "a"]);
}

#[test]
fn destroying_a_board_takes_its_cards_code_off_the_remote_and_keeps_it_here() {
    let pair = Pair::new(1);
    pair.run_there(&add("theirs"));
    assert_says(&pair.here.does("destroy --yes").stderr, "the code of 1 card(s)");
    assert_eq!(pair.remote.refs("refs"), ["refs/heads/main"]);
    assert_eq!(files(&pair.here, &pair.here.refs("refs/karr-local/kept/1")[0]), ["README", "theirs"]);
}

#[test]
fn a_destroy_that_leaves_the_code_on_the_remote_prints_the_command_that_deletes_it() {
    for (line, code) in [("destroy --yes", 1), ("destroy --yes --local-only", 0)] {
        let pair = Pair::new(1);
        pair.run_here(&add("a"));
        let hook = pair.remote.path.join("hooks/update");
        crate::sync::script(&hook, "case $1 in refs/karr-work*) exit 1;; esac");
        let said = pair.here.karr_line(line).run().exits(code).stderr;
        assert_eq!(pair.shared_files(), ["README", "a"]);
        fs::remove_file(hook).unwrap();
        let command = said.split('`').find(|part| part.starts_with("git push")).expect(&said);
        pair.here.command("sh").args(["-c", command]).run().ok();
        assert_eq!(
            ["refs/karr-work", "refs/karr-work-notes"].map(|name| pair.remote.refs(name).len()),
            [0, 0]
        );
    }
}

#[test]
fn a_commit_that_was_taken_off_origins_branch_comes_back_on_no_machine() {
    for (pusher, later, is_run_there) in
        [("on_done", "", true), ("on_done", "later", false), ("owner", "", false)]
    {
        let pair = Pair::new(1);
        let on_done = if pusher == "on_done" { "git push -q origin karr/1" } else { "true" };
        let command = format!("{}{}{FINISH_TASK}", add("good"), add("bad"));
        pair.here.settings(settings(json!({"command": command, "on_done": on_done})));
        pair.world.tick();
        pair.here.git(&["push", "-q", "origin", "karr/1"]);
        pair.here.does("move 1 todo");
        if !later.is_empty() {
            pair.run_here(&add(later));
        }
        pair.remote.git(&["branch", "-f", "karr/1", "karr/1^"]);
        let _ = if is_run_there { pair.run_there(&add("more")) } else { pair.run_here(&add("more")) };
        assert_eq!(pair.shared_files(), ["README", "good", "more"], "{pusher} {later}");
    }
}

#[test]
fn the_digest_says_how_to_get_what_another_machine_delivered() {
    let pair = Pair::new(1);
    pair.run_here(&add("a"));
    pair.run_there(&format!("{}{FINISH_TASK}", add("b")));
    pair.world.kf(&["sync"]);
    assert_says(&pair.world.kf(&["digest"]).stdout, "$ karr-foundation review shop#1");
    assert_says(&pair.world.kf(&["review", "shop#1"]).stdout, "diff --git a/b b/b");
}

#[test]
fn a_card_waits_for_a_delivered_commit_that_this_machine_cannot_get() {
    let pair = Pair::new(2);
    let elsewhere = "0123456789012345678901234567890123456789";
    pair.remote.put_card(1, json!({"status": "done", "branch": "karr/1", "commit": elsewhere}));
    pair.remote.put_card(2, json!({"depends_on": [1]}));
    pair.run_there(COUNT);
    assert!(pair.world.runs().is_empty());
    assert_says(
        &pair.world.kf(&["--config", &pair.config_there, "digest"]).stdout,
        "only another machine has",
    );
}

#[test]
fn origins_branch_stands_when_a_person_goes_back_behind_an_amended_commit() {
    let pair = Pair::new(1);
    for work in [add("a") + &add("b"), "git commit -q --amend -m Better; ".to_owned()] {
        let more =
            json!({"command": format!("{work}{FINISH_TASK}"), "on_done": "git push -qf origin karr/1"});
        pair.here.settings(settings(more));
        pair.world.tick();
        pair.here.does("move 1 todo");
    }
    pair.remote.git(&["branch", "-f", "karr/1", "karr/1^"]);
    pair.run_here(&add("c"));
    assert_eq!(pair.shared_files(), ["README", "a", "c"]);
}

#[test]
fn a_fresh_start_on_one_machine_holds_on_another_that_never_saw_the_discarded_tip() {
    let pair = Pair::new(1);
    pair.run_there(&add("old"));
    pair.run_here(&add("older"));
    pair.here.git(&["branch", "-D", "karr/1"]);
    pair.run_here(&add("new"));
    pair.run_there(&add("newer"));
    assert_eq!(pair.shared_files(), ["README", "new", "newer"]);
}

const CLAIM: &str = r#"karr move "$KARR_TASK" in-progress; "#;

#[test]
fn a_delivered_card_takes_three_pushes_of_which_the_last_has_its_work_and_frees_its_lease() {
    let pair = Pair::new(1);
    crate::sync::script(
        &pair.remote.path.join("hooks/pre-receive"),
        r#"echo $(cut -d' ' -f3 | grep -v /log/ | sort) >> "$OUT/pushes""#,
    );
    let command = format!("{CLAIM}{COMMIT}karr handoff $KARR_TASK --note finished");
    pair.here.settings(settings(json!({"command": command, "verify": "true"})));
    pair.world.tick();
    let last = "refs/karr-lease/1 refs/karr-work-notes/1 refs/karr-work/1 refs/karr/tasks/1/data";
    assert_eq!(pair.world.read("pushes"), format!("refs/karr-lease/1\nrefs/karr/tasks/1/data\n{last}\n"));
    assert_eq!(
        (pair.remote.statuses(), pair.remote.refs("refs/karr-lease")),
        (vec!["review".into()], vec![])
    );
}

#[test]
fn a_slow_check_does_not_keep_the_work_from_the_remote() {
    let pair = Pair::new(1);
    let command = format!("{COMMIT}{FINISH_TASK}");
    pair.here.settings(settings(json!({"command": command, "verify": WAIT_FOR_GO})));
    let tick = pair.world.foundation(&[]).start();
    until(|| !pair.remote.refs("refs/karr-work").is_empty());
    assert_eq!(pair.remote.statuses(), ["todo"]);
    pair.world.go();
    tick.wait().ok();
    assert_eq!(pair.remote.card(1)["commit"], pair.remote.git(&["rev-parse", "refs/karr-work/1"]).trim());
}

#[test]
fn a_card_or_a_board_that_is_stopped_between_the_ticks_look_and_the_lease_gets_no_run() {
    for (stop, sign) in [("move 1 done", "no actionable tasks"), ("disable", "board disabled")] {
        let pair = Pair::new(1);
        let other = format!("{BINARY} karr --dir {} {stop} >&2", pair.there.dir());
        let once = format!("git config --unset remote.origin.receivepack; {other}; git receive-pack");
        pair.here.git(&["config", "remote.origin.receivepack", &once]);
        pair.run_here(COUNT);
        assert_eq!((pair.world.runs(), pair.remote.refs("refs/karr-lease")), (vec![], vec![]), "{stop}");
        pair.world.kf(&["sync"]);
        assert_says(&pair.world.kf(&["--dry-run"]).stdout, sign);
    }
}

#[test]
fn a_remote_that_holds_another_board_by_the_runs_end_gets_nothing_of_the_card() {
    let pair = Pair::new(1);
    let command = format!("{COUNT}{WAIT_FOR_GO}{CLAIM}");
    pair.here.settings(settings(json!({"command": command})));
    let tick = pair.world.foundation(&[]).start();
    until(|| !pair.world.runs().is_empty());
    pair.remote.put(&[("refs/karr/meta/board-id", "another")]);
    let before = pair.remote.board_refs();
    pair.world.go();
    assert_says(&tick.wait().stderr, "different board");
    assert_eq!(pair.remote.board_refs(), before);
}

#[test]
fn a_remote_that_knows_no_atomic_push_gets_the_card_and_its_work_all_the_same() {
    let pair = Pair::new(1);
    pair.remote.git(&["config", "receive.advertiseAtomic", "false"]);
    assert_eq!(pair.run_here(&format!("{CLAIM}{COMMIT}{FINISH_TASK}")).stderr, "");
    assert_eq!(pair.remote.card(1)["commit"], pair.remote.git(&["rev-parse", "refs/karr-work/1"]).trim());
    assert_eq!(pair.remote.refs("refs/karr-lease"), [""; 0]);
}

#[test]
fn a_card_that_on_done_publishes_has_its_work_there_already() {
    let pair = Pair::new(1);
    let on_done = r#"karr edit 1 -a shipped; git ls-remote origin 'refs/karr-work/*' > "$OUT/there""#;
    pair.here.settings(settings(json!({"command": format!("{COMMIT}{FINISH_TASK}"), "on_done": on_done})));
    pair.world.tick();
    assert_says(&pair.world.read("there"), pair.remote.card(1)["commit"].as_str().unwrap());
}
