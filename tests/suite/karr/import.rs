//! An import applies what changed in the files, and undoes nobody's work.

use std::fs;

use super::{assert_says, column, shop};
use crate::world::*;

/// What kanban-md writes for a board that has all the defaults.
const KANBAN_MD_CONFIG: &str = "version: 10
board: {name: shop}
tasks_dir: tasks
statuses:
  - {name: backlog, show_duration: false}
  - {name: todo, require_claim: false}
  - {name: in-progress, require_claim: true}
  - {name: review, require_claim: true}
  - {name: done, show_duration: false}
  - {name: archived, show_duration: false}
priorities: [low, medium, high, critical]
classes: [{name: expedite, wip_limit: 1, bypass_column_wip: true}, {name: fixed-date}, {name: standard}, intangible]
claim_timeout: 1h
tui: {title_lines: 2}
next_id: 7
";

fn edit(repo: &Repo, file: &str, old: &str, new: &str) {
    let text = fs::read_to_string(repo.path.join(file)).unwrap();
    assert_says(&text, old);
    write(&repo.path.join(file), &text.replace(old, new));
}

/// A board whose files are written, a colleague's clone, and their remote.
fn materialized(count: usize) -> (World, [Repo; 3]) {
    let (world, shop) = shop(&cards(count));
    let remote = world.remote_for(&shop);
    let colleague = world.clone_of(&remote, "colleague");
    shop.does("materialize");
    (world, [shop, colleague, remote])
}

#[test]
fn changing_the_columns_keeps_all_that_a_colleague_has_done_meanwhile() {
    let (_world, [shop, colleague, remote]) = materialized(2);
    for line in ["create New", "move 2 done", "delete 1 --yes", "disable"] {
        colleague.does(line);
    }
    edit(&shop, "config.yml", "- todo\n", "- todo\n- waiting\n");
    assert_eq!(shop.does("import --yes").stderr, "");
    assert_eq!(remote.statuses(), ["done", "backlog"]);
    let config = remote.document("refs/karr/config");
    assert_eq!((&config["statuses"][2], &config["foundation"]["enabled"]), (&json!("waiting"), &json!("0")));
}

#[test]
fn an_import_that_deletes_a_card_leaves_a_backup_that_brings_it_back() {
    let (_world, [shop, _, remote]) = materialized(2);
    fs::remove_file(shop.path.join("tasks/002-card-2.md")).unwrap();
    let said = shop.does("import --yes").stderr;
    assert_eq!(remote.cards().len(), 1);
    shop.does(said.split_once("To get it back: karr ").expect(&said).1.trim_end());
    assert_eq!(column(&json!(remote.cards()), "title"), json!(["Card 1", "Card 2"]));
}

#[test]
fn the_columns_of_a_board_without_cards_can_be_changed() {
    let (_world, [shop, _, remote]) = materialized(0);
    edit(&shop, "config.yml", "- critical\n", "- critical\n- blocker\n");
    shop.does("import --yes");
    assert_eq!(remote.document("refs/karr/config")["priorities"][4], "blocker");
}

#[test]
fn an_edited_file_merges_with_the_board_and_what_loses_is_parked() {
    let (_world, [shop, colleague, remote]) = materialized(4);
    for line in ["move 1 done", "edit 2 --title Theirs", "edit 3 -a keep", "delete 4 --yes"] {
        colleague.does(line);
    }
    for id in [1, 2, 4] {
        edit(&shop, &format!("tasks/00{id}-card-{id}.md"), "title: Card", "title: Mine");
    }
    fs::remove_file(shop.path.join("tasks/003-card-3.md")).unwrap();
    assert_says(&shop.does("import --yes").stderr, "card 3 has changed since its file was written");
    assert_eq!(column(&json!(remote.cards()), "title"), json!(["Mine 1", "Theirs", "Card 3"]));
    assert_eq!(remote.statuses()[0], "done");
    assert_eq!(column(&column(&shop.answers("conflicts"), "parked"), "title"), json!(["Mine 2", "Mine 4"]));

    colleague.does("edit 1 --title Later");
    assert_eq!(shop.does("import --yes").stderr, "");
    assert_eq!(remote.card(1)["title"], "Later", "an edit is applied once");
}

#[test]
fn a_new_file_whose_id_a_colleague_has_taken_gets_the_next_one() {
    let (_world, [shop, colleague, remote]) = materialized(1);
    colleague.does("create Theirs");
    write(&shop.path.join("tasks/draft.md"), "---\nid: 2\ntitle: Draft\n---\n");
    edit(&shop, "tasks/001-card-1.md", "id: 1\n", "id: 1\ndepends_on: [2]\n");
    assert_says(&shop.does("import --yes").stderr, "\"Draft\" is now card 3");
    edit(&shop, "tasks/draft.md", "Draft", "Mine");
    shop.does("import --yes");
    shop.does("materialize");
    shop.does("import --yes");
    assert_eq!(column(&remote.answers("list"), "title"), json!(["Card 1", "Theirs", "Mine"]));
    assert_eq!((&remote.card(1)["depends_on"], &shop.answers("create T")["id"]), (&json!(["3"]), &json!(4)));
}

#[test]
fn files_of_unknown_age_delete_nothing_and_undo_nothing() {
    let (_world, [shop, colleague, remote]) = materialized(3);
    fs::remove_file(shop.path.join(".git/karr-foundation/files.json")).unwrap();
    for line in ["create New", "move 2 done", "delete 3 --yes", "disable"] {
        colleague.does(line);
    }
    edit(&shop, "tasks/001-card-1.md", "title: Card", "title: Mine");
    assert_says(&shop.does("import --yes").stderr, "card 2 differs from its file");
    assert_eq!(column(&json!(remote.cards()), "title"), json!(["Mine 1", "Card 2", "New"]));
    assert_eq!(remote.statuses()[1], "done");
    assert_eq!(remote.document("refs/karr/config")["foundation"]["enabled"], "0");
}

#[test]
fn a_forced_import_replaces_everything_and_files_rebuild_a_destroyed_board() {
    let (_world, [shop, colleague, remote]) = materialized(2);
    colleague.does("create New");
    colleague.does("move 2 done");
    assert_eq!(shop.answers("import --yes --force"), json!({"imported": 2, "deleted": [3]}));
    assert_eq!(remote.statuses(), ["todo", "todo"]);
    shop.does("destroy --yes");
    shop.does("import --yes");
    assert_eq!(shop.statuses(), ["todo", "todo"]);
}

#[test]
fn a_board_that_an_import_creates_is_published_only_to_a_remote_that_was_chosen() {
    for (choice, published) in [("remote", 0), ("remote origin", 1)] {
        let world = World::new();
        let shop = world.repo("shop");
        world.command("git").args(["init", "-q", "--bare", "public.git"]).run().ok();
        shop.git(&["remote", "add", "origin", "../public.git"]);
        write(&shop.path.join("kanban/config.yml"), KANBAN_MD_CONFIG);
        write(&shop.path.join("kanban/tasks/001-first.md"), "---\nid: 1\ntitle: Secret\n---\n");
        shop.does(choice);
        assert_eq!(shop.does("import --yes").stdout.contains("karr remote"), published == 0);
        let on_remote = shop.git(&["ls-remote", "origin", "refs/karr/tasks/*"]);
        assert_eq!((shop.cards().len(), on_remote.lines().count()), (1, published));
    }
}

#[test]
fn an_old_copy_of_the_files_undoes_neither_an_import_nor_an_enable() {
    let (_world, [shop, colleague, remote]) = materialized(1);
    shop.does("disable");
    shop.does("materialize");
    for file in ["config.yml", "tasks/001-card-1.md"] {
        write(&colleague.path.join(file), &fs::read_to_string(shop.path.join(file)).unwrap());
    }
    edit(&shop, "tasks/001-card-1.md", "status: todo", "status: done");
    shop.does("import --yes");
    shop.does("enable");
    assert_says(&colleague.does("import --yes").stderr, "the board's own settings won");
    assert_eq!(remote.statuses(), ["done"]);
    assert_eq!(remote.document("refs/karr/config")["foundation"], Value::Null);
    assert_eq!(colleague.answers("conflicts").as_array().unwrap().len(), 2);
}

#[test]
fn a_removed_file_is_a_deletion_that_no_colleague_takes_for_a_loss() {
    let (_world, [shop, colleague, _]) = materialized(2);
    fs::remove_file(shop.path.join("tasks/002-card-2.md")).unwrap();
    shop.does("import --yes");
    assert_eq!((colleague.does("sync").stderr.as_str(), colleague.cards().len()), ("", 1));
}

#[test]
fn a_removed_setting_returns_to_its_default_unless_kanban_md_has_dropped_it() {
    let (_world, [shop, _, remote]) = materialized(1);
    for line in ["config set claim_timeout 5h", "disable", "materialize"] {
        shop.does(line);
    }
    edit(&shop, "config.yml", "claim_timeout: 5h\n", "");
    assert_says(&shop.does("import --yes").stdout, "Applied the settings");
    assert_eq!(remote.document("refs/karr/config")["claim_timeout"], Value::Null);
    write(&shop.path.join("config.yml"), KANBAN_MD_CONFIG);
    shop.does("import --yes");
    assert_eq!(remote.document("refs/karr/config")["foundation"]["enabled"], "0");
}

#[test]
fn materialize_keeps_a_copy_of_a_file_of_unknown_age_that_it_replaces() {
    let (_world, [shop, ..]) = materialized(2);
    fs::remove_file(shop.path.join(".git/karr-foundation/files.json")).unwrap();
    edit(&shop, "tasks/001-card-1.md", "Card 1", "Edited");
    let said = shop.does("materialize").stderr;
    let copies = said.trim().strip_prefix("1 file(s) differed from the board. Copies are in ").unwrap();
    assert_says(&fs::read_to_string(format!("{copies}/001-card-1.md")).unwrap(), "Edited");
}

#[test]
fn materialize_does_not_overwrite_edits_that_are_not_imported() {
    for (file, old) in [("tasks/001-card-1.md", "Card 1"), ("config.yml", "shop")] {
        let (_world, shop) = shop(&cards(1));
        shop.does("materialize");
        edit(&shop, file, old, "Edited");
        assert_says(&shop.refuses(1, "materialize").stderr, &format!("{file} has edits"));
        assert_says(&fs::read_to_string(shop.path.join(file)).unwrap(), "Edited");
        shop.does("materialize --force");
        assert_says(&fs::read_to_string(shop.path.join(file)).unwrap(), old);
    }
}

#[test]
fn a_board_of_kanban_md_is_found_in_its_directory_and_brings_no_default_along() {
    let (_world, shop) = shop(&[]);
    let overrides = shop.document("refs/karr/config");
    write(&shop.path.join("config.yml"), "database: {host: db}\n");
    write(&shop.path.join("kanban/config.yml"), KANBAN_MD_CONFIG);
    write(&shop.path.join("kanban/tasks/001-first.md"), "---\nid: 1\ntitle: First\nstatus: todo\n---\n");
    shop.does("import --yes");
    assert_eq!((shop.statuses(), shop.document("refs/karr/config")), (vec!["todo".to_owned()], overrides));
    assert_eq!(shop.answers("create Next")["id"], 7);
}
