use super::*;

fn around() -> Surroundings {
    Surroundings { home: "/home/me".into(), base: "/cwd".into(), variable: |_| None }
}

fn config(text: &str) -> Result<Config> {
    Config::parse(Path::new("/etc/fleet/config.yml"), Some(text), around())
}

fn board(config_text: &str, karr: &str) -> Result<(BoardSettings, Vec<String>)> {
    KarrFile { path: ".karr".into(), text: Some(karr.to_owned()) }.settings(&config(config_text)?)
}

fn complaint<T>(result: Result<T>) -> String {
    format!("{:#}", result.err().unwrap())
}

#[test]
fn karr_beats_the_config_and_mode_beats_drain() {
    let mode = |karr| board("mode: ticket", karr).unwrap().0.mode;
    assert_eq!(mode("# nothing"), Mode::Ticket);
    assert_eq!(mode("drain: Off"), Mode::Single);
    assert_eq!(mode("drain:"), Mode::Single);
    assert_eq!(mode("drain: no\nmode: Drain"), Mode::Drain);
}

#[test]
fn a_blank_switches_off_claude_and_the_drained_hook_but_unsets_the_rest() {
    let (settings, _) =
        board("claude: Yes\non_drained: make\nmax_attempts: '5'", "claude:\non_drained:\nmax_attempts:")
            .unwrap();
    assert_eq!((settings.claude.enabled, settings.on_drained, settings.max_attempts), (false, None, 5));
}

#[test]
fn bare_numbers_are_in_perls_unit() {
    let (settings, _) = board("{}", "max_runtime: 90\ncooldown_base: 0.5\ncooldown_max: 2h").unwrap();
    let seconds =
        [settings.max_runtime.unwrap(), settings.cooldown_base, settings.cooldown_max].map(|d| d.as_secs());
    assert_eq!(seconds, [90, 30, 7200]);
}

#[test]
fn paths_expand_and_one_stands_for_a_list() {
    let config = config("dirs: ~/my shop//\nscan: [src, /srv]\nstate_dir: var").unwrap();
    assert_eq!(config.dirs, [Path::new("/home/me/my shop")]);
    assert_eq!(config.scan, [Path::new("/cwd/src"), Path::new("/srv")]);
    assert_eq!(config.state_dir, Path::new("/etc/fleet/var"));
}

#[test]
fn a_bad_value_names_file_and_key() {
    assert!(complaint(config("concurrent: 1.5")).starts_with("/etc/fleet/config.yml: concurrent: '1.5'"));
    assert!(complaint(board("{}", "budget: {usd: lots}")).starts_with(".karr: budget.usd: 'lots'"));
    assert!(complaint(board("{}", "command:claude")).contains("a space after the colon"));
}

#[test]
fn a_misspelt_key_suggests_the_right_one() {
    let warnings = config("command: x\nagents: {big: {command: x, knid: codex}}").unwrap().warnings;
    assert!(warnings[0].ends_with("unknown key 'agents.big.knid'; did you mean 'kind'?"), "{warnings:?}");
    assert!(warnings[1].ends_with("did you mean 'default_command'?"), "{warnings:?}");
}

#[test]
fn a_misspelt_budget_is_refused_rather_than_ignored() {
    assert!(complaint(config("budget: {run: 5}")).contains("did you mean 'runs'?"));
}

#[test]
fn a_bad_agent_spoils_only_itself() {
    let agents =
        config("agents: {a: {command: x, probe_every: 5min}, b: {command: x, reserve: 20%}}").unwrap().agents;
    assert!(agents["a"].as_ref().unwrap_err().starts_with("agents.a.probe_every"));
    assert_eq!(agents["b"].as_ref().unwrap().reserve, Some(0.2));
}

#[test]
fn text_that_looks_like_a_number_keeps_its_spelling_and_the_last_key_wins() {
    let (settings, _) =
        board("claude_bin: 0x1F", "prompt: old\nprompt: 1.10\nerror_patterns: [1e3, 007]").unwrap();
    assert_eq!((settings.claude.bin.as_str(), settings.prompt.as_deref()), ("0x1F", Some("1.10")));
    assert_eq!(settings.error_patterns, ["1e3", "007"]);
}

#[test]
fn only_an_unquoted_false_switches_a_hook_off() {
    let verify = |karr| board("verify: make", karr).unwrap().0.verify;
    assert_eq!(verify("verify: false"), None);
    assert_eq!(verify("verify: 'false'").as_deref(), Some("false"));
    assert_eq!(verify("verify:").as_deref(), Some("make"));
}

#[test]
fn an_unknown_on_idle_warns_and_skips() {
    let (settings, warnings) = board("on_idle: Always-Run", "on_idle: never").unwrap();
    assert_eq!(settings.on_idle, OnIdle::Skip);
    assert_eq!(warnings, [".karr: on_idle: 'never' is unknown; write one of: skip, on-change, always-run"]);
}

#[test]
fn a_section_of_the_wrong_shape_is_shown_the_right_one() {
    for (text, expected) in [
        ("agents: [a]", "agents: expected `NAME: {command: ...}` lines"),
        ("triage: {owners: shop}", "triage.owners: expected `OWNER: BOARD-DIRECTORY` lines"),
        ("budget: 5", "budget: expected indented `key: value` lines"),
        ("notify: [{command: x}, {on: budget}]", "notify.2.*: give exactly one of"),
        ("notify: {command: x, on: [bugdet]}", "notify.1.on: 'bugdet' is unknown"),
    ] {
        let complaint = complaint(config(text));
        assert!(complaint.starts_with(&format!("/etc/fleet/config.yml: {expected}")), "{complaint}");
    }
}

#[test]
fn events_know_their_names() {
    assert!(Event::NAMED.iter().all(|(name, event)| event.name() == *name));
}

#[test]
fn every_key_is_in_the_settings_reference() {
    let every_section = "agents: {a: {command: x}}\nbudget: {}\nnotify: {command: x}\ntriage: {}";
    let (file, karr) = (Document::parse(every_section).unwrap(), Document::parse("{}").unwrap());
    let config = resolve(Path::new("/config.yml"), &file, around()).unwrap();
    karr_file::resolve(&karr, Path::new("/shop/.karr"), &config).unwrap();
    let keys = [file.known_keys(), karr.known_keys()].concat();
    let reference = include_str!("../../docs/settings.md");
    let first_cells: String =
        reference.lines().filter_map(|row| row.strip_prefix('|')?.split('|').next()).collect();
    let missing: Vec<_> = keys.iter().filter(|key| !first_cells.contains(&format!("`{key}`"))).collect();
    assert!(
        missing.is_empty() && keys.contains(&"peers_command"),
        "docs/settings.md has no row for {missing:?}"
    );
}
