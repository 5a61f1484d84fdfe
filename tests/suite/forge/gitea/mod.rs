//! What only a real Gitea shows: its rights, its paging, and two machines that are killed while they use it.

mod campaign;
mod runner;
mod server;

pub use server::Server;

use super::*;

#[test]
#[ignore = "needs Gitea"]
fn a_readers_refused_push_makes_the_clone_read_only() {
    let site = Site::new(Kind::Gitea, &cards(1), json!({}));
    site.board.git(&["remote", "set-url", "origin", &site.clone_url("stranger")]);
    assert_says(&site.board.karr_command(&["create", "Two"]).run().exits(1).stderr, "denies write access");
    assert_says(&site.poll().stderr, "read-only");
    assert_eq!((site.board.cards().len(), site.runs()), (1, 0));
}

#[test]
#[ignore = "needs Gitea"]
fn more_cards_than_it_takes_in_one_push_get_through() {
    let site = Site::new(Kind::Gitea, &[], json!({}));
    (1..=110).for_each(|id| site.board.put_card(id, json!({})));
    site.board.karr_command(&["sync"]).env("KARR_TRANSPORT_TIMEOUT", "10").run().ok();
    assert_eq!(site.board.git(&["ls-remote", "origin", "refs/karr/tasks/*"]).lines().count(), 110);
}

#[test]
#[ignore = "needs Gitea"]
fn an_unknown_label_makes_no_card_of_every_issue() {
    let site = Site::new(Kind::Gitea, &[], json!({"max_iterations": 0}));
    site.order("Labelled");
    (0..55).for_each(|_| _ = site.open_issue("owner", "Not labelled", ""));
    for (label, count) in [("agent", 0), ("KARR", 1)] {
        site.set_forge(json!({"label": label}));
        site.ticks(1);
        assert_eq!(site.board.cards().len(), count);
    }
}

#[test]
#[ignore = "needs Gitea"]
fn a_failure_is_found_on_whichever_page_of_the_statuses_it_is() {
    let site = Site::new(Kind::Gitea, &cards(1), json!({}));
    site.ticks(1);
    for (run, failing) in [(2, 0), (3, 55)] {
        let commit = site.commit_of(1);
        (0..56).for_each(|check| {
            site.report(
                &commit,
                &format!("check{check:02}"),
                if check == failing { "failure" } else { "success" },
            )
        });
        site.ticks(1);
        assert_eq!(site.runs(), run);
    }
}

#[test]
#[ignore = "needs Gitea"]
fn a_failed_job_gives_its_log_to_the_owners_token_and_its_link_to_any_other() {
    let site = Site::new(Kind::Gitea, &cards(1), json!({}));
    let runner = runner::Runner::register(&site);
    let workflow = "name: ci\non: [push, pull_request]\njobs: {test: {runs-on: here, steps: [run: make]}}\n";
    site.board.commit_file(".gitea/workflows/ci.yml", workflow);
    site.board.git(&["push", "-q"]);
    runner.finish_job("SUCCESS", "all is well");
    site.ticks(1);
    let prompt_after_failing = |token: &str| {
        (0..2).for_each(|_| runner.finish_job("FAILURE", "building\nthe total is wrong"));
        site.command(&[]).env("SHOP_ACCESS", token).run().ok();
        site.prompt()
    };
    let with_the_log = prompt_after_failing(&site.tokens["owner"]);
    let (why_it_is_back, _) = with_the_log.split_once("You work unattended").unwrap();
    assert_eq!(
        why_it_is_back.matches("Its log ends:\nbuilding\nthe total is wrong").count(),
        1,
        "{with_the_log}"
    );
    let with_a_link = prompt_after_failing(&site.tokens["writer"]);
    assert_says(&with_a_link, "/owner/shop/actions/runs/");
    assert_eq!(site.runs(), 3);
}

#[test]
#[ignore = "needs Gitea"]
fn a_token_that_is_no_administrators_still_tells_writers_from_readers() {
    let site = Site::new(Kind::Gitea, &cards(1), json!({}));
    site.api("owner", "PUT collaborators/stranger", json!({"permission": "read"}));
    let token = site.gitea().token("writer", "write:issue,write:repository,read:user");
    let tick = || assert_eq!(site.command(&[]).env("SHOP_ACCESS", &token).run().ok().stderr, "");
    tick();
    for (user, runs) in [("stranger", 1), ("owner", 2)] {
        site.comment(user, 1, "Quote the commas");
        tick();
        assert_eq!(site.runs(), runs, "{user}");
    }
}

#[test]
#[ignore = "needs Gitea"]
fn a_team_that_may_push_counts_and_whoever_cannot_be_told_is_named() {
    let mut site = Site::new(Kind::Gitea, &[], json!({"max_iterations": 0}));
    site.tokens.insert("member", site.gitea().add_user("member"));
    site.api("owner", "POST /orgs", json!({"username": "acme"}));
    site.api("owner", "POST transfer", json!({"new_owner": "acme"}));
    for (user, code) in [("member", "write"), ("stranger", "read")] {
        let units = json!({"repo.code": code, "repo.issues": "write", "repo.pulls": "read"});
        let team = json!({"name": code, "permission": "read", "units_map": units, "includes_all_repositories": true});
        let team = site.api("owner", "POST /orgs/acme/teams", team)["id"].clone();
        site.api("owner", &format!("PUT /teams/{team}/members/{user}"), Value::Null);
        site.api(user, "POST /repos/acme/shop/issues", json!({"title": user, "labels": [1]}));
    }
    site.set_forge(json!({"repo": "acme/shop"}));
    site.board.git(&[
        "remote",
        "set-url",
        "origin",
        &site.clone_url("owner").replace("owner/shop", "acme/shop"),
    ]);

    let said = site.command(&[]).env("SHOP_ACCESS", &site.tokens["writer"]).run().ok().stderr;
    assert_says(&said, "whether member may push");
    assert_eq!(site.board.cards().len(), 0);
    site.ticks(1);
    assert_eq!(Vec::from_iter(site.board.cards().iter().map(|card| card["title"].clone())), ["member"]);
}
