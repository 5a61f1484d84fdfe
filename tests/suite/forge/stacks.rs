//! Pull requests of cards that are built on one another.

use super::*;

fn stack(kind: Kind) -> Site {
    let site = Site::new(kind, &in_a_row(2), json!({"stack": 3}));
    site.ticks(1);
    assert_eq!(site.targets(), ["open main", "open karr/1"]);
    site
}

on_both! {
    fn a_stacked_pull_request_follows_its_dependency_to_the_base(kind) {
        let site = stack(kind);
        assert_says(site.pulls()[1]["body"].as_str().unwrap(), "built on");
        site.squash(1);
        site.ticks(1);
        assert_eq!((statuses(&site.board), site.branches()), ("done review".into(), "karr/2 main".into()));
        assert_eq!(site.targets(), ["merged main", "open main"]);
        assert_lacks(site.pulls()[1]["body"].as_str().unwrap(), "built on");
    }

    fn a_merge_into_the_dependencys_branch_finishes_nothing_until_the_base_has_it(kind) {
        let site = stack(kind);
        site.squash(2);
        site.ticks(1);
        assert_eq!((statuses(&site.board), site.pulls().len()), ("review review".into(), 2));
        site.squash(1);
        site.ticks(2);
        assert_eq!((statuses(&site.board), site.files_on_main()), ("done done".into(), "README card1 card2".into()));
    }

    fn a_merge_into_a_branch_that_has_landed_already_gets_a_new_pull_request(kind) {
        let site = stack(kind);
        site.squash(1);
        site.squash(2);
        site.ticks(2);
        assert_eq!(statuses(&site.board), "done review");
        assert_eq!(site.targets(), ["merged main", "merged karr/1", "open main"]);
    }

    fn a_deleted_base_is_no_rejection(kind) {
        let site = stack(kind);
        site.squash(1);
        site.board.git(&["push", "-q", "origin", ":karr/1"]);
        site.ticks(2);
        assert_eq!((statuses(&site.board), site.targets().pop()), ("done review".into(), Some("open main".into())));
    }

    fn rejected_work_is_never_turned_towards_the_base(kind) {
        let site = stack(kind);
        site.close("pulls", 1);
        site.ticks(2);
        assert_eq!((statuses(&site.board), site.targets()), ("archived review".into(), vec!["closed main".into(), "open karr/1".into()]));
        let [warning] = &site.comments(2)[..] else { panic!("{}", site.board.log()) };
        assert_says(warning, "which was rejected");
        site.close("pulls", 2);
        site.ticks(1);
        assert_eq!(site.branches(), "main");
    }
}
