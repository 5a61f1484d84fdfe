//! The real CLIs from a new card to merged code.

use super::confined::DELIVER;
use super::*;
use crate::karr::assert_says;

#[test]
#[ignore = "starts the real CLI; use .ci/real-cli/run"]
fn the_start_of_the_readme_ends_with_the_first_card_merged() {
    let stage = Stage::new(DELIVER, None);
    let shop = stage.world.repo("shop");
    shop.commit_file("README", "shop\n");
    let in_shop = |args: &[&str]| shown(stage.foundation(args).current_dir(&shop.path).run().ok()).stdout;
    in_shop(&["init", "--agent", "claude-code"]);
    assert_says(&fs::read_to_string(shop.path.join(".karr")).unwrap(), "\nstack: 3\n");
    shop.karr(&["create", "Export orders as CSV", "--body", "One row for each order, with a test."]);
    stage.tick();
    let evidence = in_shop(&["review", "1"]);
    assert!(evidence.contains("+karr/1\n") && evidence.contains("cost  "));
    in_shop(&["accept", "1"]);
    assert!(shop.path.join("feature").exists() && shop.statuses() == ["done"]);
}

#[test]
#[ignore = "starts the real CLI; use .ci/real-cli/run"]
fn each_cli_gives_a_verdict_as_a_reviewer_and_its_run_is_counted() {
    for cli in [Cli::ClaudeCode, Cli::Codex, Cli::Gemini] {
        let stage = Stage::new("karr-foundation verdict pass -m 'It does what the card asks'", None);
        let settings = json!({
            "command": DELIVER, "workspace": "worktree", "verify": "true", "reviewer": cli.agent(), "land": "auto",
        });
        let (board, remote) = stage.board(&[], settings);
        board.commit_file("README", "shop\n");
        board.git(&["push", "-q", remote.dir(), "main"]);
        stage.tick();
        assert_eq!(
            (remote.git(&["show", "main:feature"]), remote.statuses()),
            ("karr/1\n".into(), vec!["done".into()])
        );
        assert_says(&stage.model.requests(cli)[0], "+karr/1");
        assert_eq!(stage.history()[1]["tokens"], 2 * TOKENS_PER_ANSWER, "{cli:?}");
    }
}
