//! With a forge, landing is merging the pull request.

use super::*;

const ADD_WORKFLOW: &str =
    r#"echo $$ > "card$KARR_TASK"; [ "$KARR_TASK" = 2 ] || { mkdir -p .ci; echo env > .ci/run; }"#;

on_both! {
    fn an_accepted_stack_waits_for_its_checks_and_is_then_merged_in_order(kind) {
        let site = Site::new(kind, &in_a_row(2), json!({"stack": 3, "verify": TRACED}));
        site.ticks(1);
        site.report(&site.commit_of(1), "test", "pending");
        let accepted = site.command(&["accept", "1", "2"]).run().exits(1);
        assert_says(&accepted.stdout, "shop#1 is accepted, and waits for the check test to finish");
        assert_says(&accepted.stdout, "shop#2 is accepted, and waits for #1 to land");
        site.ticks(1);
        assert_says(&site.world.kf(&["review"]).stdout, "for the check test to finish");
        assert_eq!(site.files_on_main(), "README");

        let person = site.clone("writer", "person");
        person.commit_file("news", "x\n");
        person.git(&["push", "-q"]);
        site.report(&site.commit_of(1), "test", "success");
        site.ticks(1);
        assert_eq!((statuses(&site.board), site.targets()), ("done done".into(), vec!["merged main".into(); 2]));
        assert!(site.world.read("checked").ends_with("README card1 news\nREADME card1 card2 news\n"));
    }

    fn land_auto_merges_only_what_is_green_and_passes_together_with_the_base(kind) {
        let site = Site::new(kind, &cards(3), json!({"verify": NOT_BOTH}));
        site.ticks(3);
        site.report(&site.commit_of(3), "test", "pending");
        site.set(json!({"land": "auto", "max_iterations": 0}));
        site.ticks(1);
        assert_eq!((statuses(&site.board), site.files_on_main()), ("done todo review".into(), "README card1".into()));
        assert_says(&body(&site.board, 2), "they clash");
        site.report(&site.commit_of(3), "test", "success");
        site.ticks(1);
        assert_eq!(site.files_on_main(), "README card1 card3");
    }

    fn land_auto_merges_nothing_over_a_writers_objection(kind) {
        let site = Site::new(kind, &cards(1), json!({"command": agent(r#"cat "$OUT/text" > card1"#), "verify": "true"}));
        site.ticks(1);
        site.api("writer", "POST pulls/1/reviews", json!({"event": "REQUEST_CHANGES", "body": "It drops data"}));
        site.set(json!({"land": "auto"}));
        site.ticks(2);
        assert_says(&site.world.kf(&["review"]).stdout, "no new commit since it was sent back");
        assert_says(&site.comments(1).concat(), "without changing anything");

        write(&site.world.out.join("text"), "better");
        site.comment("writer", 1, "It really does");
        site.ticks(2);
        assert_says(&site.world.kf(&["review"]).stdout, "for writer, who has asked for changes");
        let approval = if kind == Kind::GitHub { "APPROVE" } else { "APPROVED" };
        site.api("writer", "POST pulls/1/reviews", json!({"event": approval}));
        site.ticks(1);
        assert_eq!((site.runs(), statuses(&site.board)), (3, "done".into()));
    }

    fn the_protection_of_the_base_holds(kind) {
        let site = Site::new(kind, &cards(1), json!({}));
        site.ticks(1);
        match kind {
            Kind::GitHub => site.mock().inner().shop().protection = Some("At least 1 approving review is required."),
            Kind::Gitea => _ = site.api("owner", "POST branch_protections", json!({"rule_name": "main", "required_approvals": 1})),
        }
        assert_says(&site.command(&["accept", "1"]).run().exits(1).stderr, "approv");
        site.ticks(1);
        assert_eq!((statuses(&site.board), site.files_on_main()), ("review".into(), "README".into()));
    }

    fn ci_configuration_is_not_pushed_until_it_is_accepted(kind) {
        let settings = json!({"command": agent(ADD_WORKFLOW), "stack": 3, "land": "auto", "verify": "true"});
        let site = Site::new(kind, &[], settings);
        let issue = site.order("Speed up CI");
        site.ticks(1);
        site.board.karr(&["create", "On top", "--status", "todo", "--depends-on", "1"]);
        site.ticks(2);
        assert_eq!((statuses(&site.board), site.branches()), ("review review".into(), "main".into()));
        assert_says(&site.comments(issue).concat(), ".ci/run");

        site.report(&tip(&site.board, "main"), "test", "success");
        assert_says(&site.command(&["accept", "1"]).run().exits(1).stdout, "waits for CI to start");
        site.ticks(1);
        assert_eq!(site.branches(), "karr/1 main");
    }
}

#[test]
fn a_comment_or_a_new_delivery_takes_an_accept_back() {
    let site = Site::new(Kind::GitHub, &cards(1), json!({"command": agent("touch card1")}));
    site.ticks(1);
    site.report(&site.commit_of(1), "test", "pending");
    site.command(&["accept", "1"]).run().exits(1);
    site.comment("owner", 1, "Wait, is this right?");
    site.report(&site.commit_of(1), "test", "success");
    site.ticks(2);
    assert_eq!(
        (site.runs(), statuses(&site.board), site.targets()),
        (2, "review".into(), vec!["open main".into()])
    );
}

#[test]
fn a_repository_that_allows_only_squashes_gets_one() {
    let site = Site::new(Kind::GitHub, &cards(1), json!({"land": "auto", "verify": "true"}));
    site.api("owner", "PATCH ", json!({"allow_merge_commit": false, "allow_squash_merge": true}));
    site.ticks(1);
    assert_eq!((statuses(&site.board), site.files_on_main()), ("done".into(), "README card1".into()));
}

#[test]
fn a_commit_that_would_close_another_issue_waits_for_a_person() {
    let command = format!("{CLAIM} touch card1; git add -A; git commit -qm 'Fixes #9'; {HAND_OFF}");
    let site =
        Site::new(Kind::GitHub, &cards(1), json!({"command": command, "land": "auto", "verify": "true"}));
    site.ticks(2);
    assert_eq!(
        (site.targets(), &evidence(&site.world, 1)["flags"]),
        (vec!["open main".into()], &json!(["closes-issues"]))
    );
}

#[test]
fn a_clone_without_the_forge_does_not_pass_over_its_checks() {
    let site = Site::new(Kind::GitHub, &cards(1), json!({}));
    site.ticks(1);
    assert_says(
        &kf(&site.clone("owner", "laptop"), &["accept", "1"]).exits(1).stderr,
        "/pull/1. Merge it there",
    );
    assert_eq!(site.files_on_main(), "README");
}
