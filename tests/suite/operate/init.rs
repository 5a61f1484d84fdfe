//! From a repository to a worked card.

use super::*;

fn board_names(w: &World) -> Vec<Value> {
    let status = w.kf(&["status", "--json"]).json();
    status["boards"].as_array().unwrap().iter().map(|board| board["name"].clone()).collect()
}

fn text_of(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn the_printed_steps_lead_to_a_card_on_its_own_branch() {
    let w = World::new();
    let repo = w.repo("home/my shop: #1");
    repo.commit_file("src/main.c", "");
    program(&w, "claude", &format!("touch made; git add made; git commit -qm Make; {FINISH_TASK}"));
    let made =
        with_bin(&w, &["init", "--agent", "claude-code"]).current_dir(repo.path.join("src")).run().ok();
    assert_eq!(made.stderr, "");
    paste(&w, made.stdout.lines().find(|line| line.contains(" create ")).unwrap());
    assert_eq!(with_bin(&w, &[]).run().ok().stderr, "");
    assert_eq!(repo.statuses(), ["review"]);
    has(&repo.git(&["ls-tree", "karr/1"]), &["made"]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    has(&text_of(&w.config_file), &["budget: {", "\"~/my shop: #1\""]);
    assert_eq!(w.kf(&["ask", "Is there a hub?"]).stderr, "");
    with_bin(&w, &["doctor"]).run().ok();
}

#[test]
fn no_agent_runs_until_one_is_asked_for() {
    let w = World::new();
    let repo = w.repo("shop");
    w.kf(&["init", repo.dir()]);
    repo.karr(&["create", "First"]);
    has(&w.tick().stdout, &["No agent will run"]);
    w.kf(&["init", repo.dir(), "--agent", "codex"]);
    has(&w.kf(&["--dry-run"]).stdout, &["would run agent 'codex' on card #1"]);
}

#[test]
fn every_commented_setting_is_a_valid_one() {
    let w = World::new();
    let repo = w.repo("shop");
    w.kf(&["init", repo.dir(), "--agent", "gemini"]);
    let setting = regex::Regex::new(r"(?m)^# ([a-z_]+: )").unwrap();
    for file in [repo.path.join(".karr"), w.config_file.clone()] {
        assert!(setting.is_match(&text_of(&file)));
        write(&file, &setting.replace_all(&text_of(&file), "$1"));
    }
    let rehearsal = w.kf(&["--dry-run"]);
    assert_eq!(rehearsal.stderr, "");
    has(&rehearsal.stdout, &["no actionable tasks"]);
}

#[test]
fn a_second_call_and_a_dry_run_change_nothing() {
    let w = World::new();
    let repo = w.repo("shop");
    for flags in [&["--dry-run"][..], &[]] {
        let before = files(&w.root);
        w.kf(&[&["init", repo.dir(), "--agent", "codex"], flags].concat());
        assert!(files(&w.root) == before);
        w.kf(&["init", repo.dir(), "--agent", "codex"]);
    }
}

#[test]
fn a_config_keeps_its_comments_its_line_ends_and_its_link() {
    let w = World::new();
    let (shop, wiki) = (w.board("shop", &cards(1), json!({"command": "mine"})), w.repo("wiki"));
    let real = w.home.join("dotfiles/karr.yml");
    let old = format!(
        "# my fleet\r\ndirs:\r\n- {} # größe\r\nagents:\r\n  big: {{kind: codex, command: x}}\r\n",
        shop.dir()
    );
    write(&real, &format!("\u{feff}{old}"));
    fs::remove_file(&w.config_file).unwrap();
    std::os::unix::fs::symlink(&real, &w.config_file).unwrap();
    has(
        &w.kf(&["init", shop.dir(), "--agent", "codex"]).stdout,
        &["kept; to use the agent, write `agent: big`"],
    );
    w.kf(&["init", wiki.dir(), "--agent", "codex"]);
    assert_eq!(text_of(shop.path.join(".karr")), "command: \"mine\"\n");
    assert_eq!(text_of(&real), old.replace("agents:", &format!("- {}\r\nagents:", wiki.dir())));
    has(&text_of(wiki.path.join(".karr")), &["\nagent: big\n"]);
}

#[test]
fn a_config_of_only_comments_is_filled_and_a_broken_one_is_left_alone() {
    let w = World::new();
    let repo = w.repo("shop");
    write(&w.config_file, "dirs:\n\t- a\n");
    let before = files(&w.root);
    has(&w.foundation(&["init", repo.dir()]).run().exits(1).stderr, &["config.yml", "tab"]);
    assert!(files(&w.root) == before);
    write(&w.config_file, "# soon");
    w.kf(&["init", repo.dir()]);
    assert!(text_of(&w.config_file).starts_with("# soon\n"));
    assert_eq!(board_names(&w), ["shop"]);
}

#[test]
fn calls_at_once_lose_no_board() {
    let w = World::new();
    let repos = ["a", "b", "c", "d"].map(|name| w.repo(name));
    for running in repos.map(|repo| w.foundation(&["init", repo.dir()]).start()) {
        running.wait().ok();
    }
    assert_eq!(board_names(&w).len(), 4);
}

#[test]
fn a_tracked_karr_is_not_trusted_until_its_owner_says_so() {
    let w = World::new();
    w.board("mine", &[], json!({"command": "true"}));
    let clone = w.repo("clone");
    clone.put_board(&cards(1));
    clone.commit_file(".karr", &yaml(&json!({"command": format!("{COUNT}{FINISH_NEXT}")})));
    has(&w.kf(&["init", clone.dir()]).stderr, &["git tracks its .karr", "karr-foundation trust"]);
    w.tick();
    assert!(w.runs().is_empty());
    w.kf(&["trust", clone.dir()]);
    w.kf(&["init", clone.dir()]);
    w.tick();
    assert_eq!(w.runs(), ["clone"]);
}

#[test]
fn a_clone_joins_the_board_of_its_remote_and_never_starts_a_rival() {
    let w = World::new();
    let remote = w.remote_for(&w.board("shop", &cards(2), Value::Null));
    let clone = w.repo("clone");
    clone.git(&["remote", "add", "origin", &format!("{}-gone", remote.dir())]);
    has(&w.foundation(&["init", clone.dir()]).run().exits(1).stderr, &["may have a board already"]);
    assert!(clone.refs("refs/karr").is_empty());
    clone.git(&["remote", "set-url", "origin", remote.dir()]);
    has(&w.kf(&["init", clone.dir()]).stdout, &["fetched from origin, with 2 cards"]);
}

#[test]
fn what_cannot_be_a_board_is_refused_with_the_next_step() {
    let w = World::new();
    has(&w.foundation(&["init"]).run().exits(1).stderr, &["run `git init` there first"]);
    has(&w.foundation(&["init", "nowhere"]).run().exits(1).stderr, &["is no directory"]);
    has(&w.foundation(&["init", "--agent", "claude"]).run().exits(2).stderr, &["claude-code"]);
    assert!(!w.config_file.exists());
}
