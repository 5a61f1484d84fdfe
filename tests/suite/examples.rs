//! The examples in `ex/` do what they say.

use std::path::Path;

use crate::world::*;

fn example(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("ex").join(name)
}

fn run_example(name: &str) -> String {
    World::new().command(example(name)).env("KARR_FOUNDATION", BINARY).run().ok().stdout
}

#[test]
fn every_example_config_and_karr_file_loads_without_a_warning() {
    let files: Vec<_> = example("config").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.len() >= 4);
    for file in files {
        let world = World::new();
        let [shop, ..] = ["shop", "wiki", "hub"]
            .map(|name| world.board(&format!("home/src/{name}"), &cards(1), Value::Null));
        let is_karr = file.extension().unwrap() == "karr";
        std::fs::copy(if is_karr { example("config/fleet.yml") } else { file.clone() }, &world.config_file)
            .unwrap();
        if is_karr {
            std::fs::copy(&file, shop.path.join(".karr")).unwrap();
        }
        let done =
            world.foundation(&["--dry-run"]).env("KARR_DISCORD_URL", "http://127.0.0.1:9/unused").run().ok();
        let line = done.stdout.lines().find(|line| line.starts_with("shop: ")).unwrap_or_default();
        assert!(
            line.contains("would run") || line.contains("outside the hours"),
            "{}: {done:?}",
            file.display()
        );
        assert_eq!(done.stderr, "", "{}", file.display());
    }
}

#[test]
fn the_demo_stacks_a_feature_sends_one_card_back_and_lands_them_all() {
    let shown = run_example("demo.sh");
    for expected in [
        "on top of #1, #2",
        "it removes or skips tests in tests/total.sh",
        "Sent shop#4 back",
        "Merge card 4",
    ] {
        assert!(shown.contains(expected), "{shown}");
    }
    assert_eq!(shown.matches(" landed on main").count(), 4, "{shown}");
}

#[test]
fn the_drain_example_finishes_cards_blocks_a_stuck_one_and_waits_out_a_rate_limit() {
    let shown = run_example("drain.sh");
    for expected in [
        "DELIVERED task#3",
        "AUTOBLOCK task#2",
        "shop: skip -- agent 'demo' waits: rate limit",
        "common-error (rate limit)",
    ] {
        assert!(shown.contains(expected), "{shown}");
    }
    assert!(
        shown.trim_end().lines().last().is_some_and(|run| run.contains("#4") && run.contains("progress")),
        "{shown}"
    );
}

#[test]
fn the_overnight_example_sends_one_card_back_and_pushes_three_branches() {
    let shown = run_example("overnight.sh");
    assert!(
        shown.contains("test_total: off by one cent") && shown.contains("  karr/1\n  karr/2\n  karr/3\n"),
        "{shown}"
    );
}

#[test]
fn the_chain_example_waits_for_an_answer_from_another_machine_and_then_ships() {
    let shown = run_example("chain.sh");
    let (before, after) = shown.split_once("answer 1 eu").unwrap();
    assert!(before.contains("Which region") && !before.contains("shipped to eu"), "{shown}");
    assert!(after.trim_end().ends_with("shipped to eu"), "{shown}");
}
