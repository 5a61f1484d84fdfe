//! Backups and kanban-md files, as editors and other systems leave them.

use std::fs;

use super::{assert_says, column, shop};
use crate::world::*;

fn as_windows_saves(text: &str) -> [Vec<u8>; 2] {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
}

#[test]
fn a_backup_restores_the_same_board_however_it_was_saved() {
    let (_world, shop) = shop(&[json!({"body": "Größe\n\nzwei"}), json!({})]);
    let (cards, backup) = (shop.cards(), shop.does("backup").stdout);
    for saved in as_windows_saves(&backup) {
        shop.does("delete 1 --yes");
        shop.does("create Later");
        shop.karr_line("restore --yes").run_with(saved).ok();
        assert_eq!((shop.cards(), shop.answers("log")), (cards.clone(), json!([])));
    }
    assert_eq!(shop.answers("create Last")["id"], 5, "no id is given out twice");
}

#[test]
fn destroy_and_restore_confirm_on_stderr_and_leave_a_backup_that_brings_the_board_back() {
    let (_world, shop) = shop(&cards(1));
    let early = shop.does("backup").stdout;
    shop.does("create Later");
    let cards = shop.cards();
    for (line, confirmation) in
        [("destroy --yes", "Deleted refs/karr/"), ("restore --yes", "Restored refs/karr/")]
    {
        let done = shop.karr_line(line).run_with(&early).ok();
        assert_eq!(done.stdout, "");
        assert_says(&done.stderr, confirmation);
        assert_ne!(shop.cards(), cards);
        shop.does(done.stderr.lines().find_map(|line| line.split_once(": karr ")).unwrap().1);
        assert_eq!(shop.cards(), cards);
    }
}

#[test]
fn a_body_comes_from_a_file_however_it_was_saved_or_from_standard_input() {
    let (_world, shop) = shop(&[]);
    let (text, file) = ("# Größe\n\n$(zwei) `drei`\n", shop.path.join("body.md"));
    for (id, saved) in (1..).zip(as_windows_saves(text)) {
        fs::write(&file, saved).unwrap();
        shop.does("create T --body-file body.md");
        assert_eq!(shop.card(id)["body"], text.trim());
    }
    shop.karr_line("edit 1,2 --body-file -").run_with("piped\n").ok();
    let before = shop.board_refs();
    assert_says(&shop.karr_line("edit 1 --body-file -").run_with("\n").exits(2).stderr, "is empty");
    assert_says(&shop.refuses(1, "create T --body-file missing.md").stderr, "no file missing.md");
    shop.refuses(2, "edit 1 --body-file body.md -a note");
    fs::write(&file, "x".repeat(1_100_000)).unwrap();
    assert_says(&shop.refuses(1, "create T --body-file body.md").stderr, "1 MB");
    assert_eq!(
        (column(&shop.answers("list"), "body"), shop.board_refs()),
        (json!(["piped", "piped"]), before)
    );
}

#[test]
fn a_faulty_backup_is_named_and_changes_nothing() {
    let (_world, shop) = shop(&cards(1));
    let before = shop.board_refs();
    let with = |entry: &str| format!("version: 1\nrefs:\n  refs/karr/config: 'version: 1'\n  {entry}\n");
    for (backup, cause) in [
        (with("refs/heads/main: x"), "refs/heads/main"),
        (with("refs/karr/a..b: x"), "a..b"),
        (with("refs/karr/config/x: x"), "both"),
        (with("refs/karr/tasks/2/data: no card"), "tasks/2/data"),
        (with(&format!("refs/karr/tasks/2/data: {}", "x".repeat(1_100_000))), "1 MB"),
        ("version: 2\nrefs: {}".to_owned(), "version is 2"),
        ("version: 1\nrefs: {}".to_owned(), "no `refs`"),
        ("version: 1\nrefs: {refs/karr/x: y}".to_owned(), "would delete the board"),
        (String::new(), "not a backup"),
    ] {
        assert_says(&shop.karr_line("restore --yes").run_with(backup).exits(1).stderr, cause);
    }
    for line in ["restore", "destroy", "import"] {
        assert_says(&shop.refuses(1, line).stderr, "--yes");
    }
    assert_eq!(shop.board_refs(), before);
}

#[test]
fn files_import_as_the_same_cards_however_they_were_saved() {
    let (_world, shop) = shop(&[json!({"title": "Export: CSV!", "body": "Größe\n\nzwei"}), json!({})]);
    shop.does("materialize");
    let config = fs::read_to_string(shop.path.join("config.yml")).unwrap();
    assert!(config.contains("next_id: 3") && config.contains("require_claim: true"), "{config}");
    let (file, cards, before) = (shop.path.join("tasks/001-export-csv.md"), shop.cards(), shop.board_refs());
    write(&shop.path.join("tasks/._001-export-csv.md"), "\0\x05");
    for saved in as_windows_saves(&fs::read_to_string(&file).unwrap()) {
        fs::write(&file, saved).unwrap();
        shop.does("import --yes");
        assert_eq!((shop.cards(), shop.board_refs()), (cards.clone(), before.clone()));
    }
    fs::rename(shop.path.join("tasks/002-card-2.md"), shop.path.join("tasks/002.bak")).unwrap();
    write(&shop.path.join("tasks/new.md"), "---\nid: 40\ntitle: New\n---");
    write(&shop.path.join("config.yml"), &config.replace("name: shop", "name: Shop"));
    assert_eq!(shop.answers("import --yes"), json!({"imported": 2, "deleted": [2]}));
    assert_eq!(
        (shop.answers("create T")["id"].clone(), shop.answers("board")["name"].clone()),
        (json!(41), json!("Shop"))
    );
}

#[test]
fn one_bad_file_is_named_and_nothing_is_imported() {
    let (_world, shop) = shop(&cards(2));
    let before = shop.board_refs();
    assert_says(&shop.refuses(1, "import --yes").stderr, "no card files");
    write(&shop.path.join("tasks/001-good.md"), "---\nid: 1\ntitle: Changed\n---\n");
    let too_large = format!("---\nid: 3\ntitle: T\n---\n{}", "x".repeat(1_100_000));
    for (text, cause) in [
        (&b"# Notes"[..], "`---`"),
        (b"---\nid: 3\ntitle: a: b\n---\n", "line 3"),
        (b"---\nid: 1\ntitle: Twin\n---\n", "both have the id 1"),
        (b"---\nid: 3\ntitle: Gr\xf6\xdfe\n---\n", "not UTF-8"),
        (too_large.as_bytes(), "1 MB"),
    ] {
        fs::write(shop.path.join("tasks/bad.md"), text).unwrap();
        let complaint = shop.refuses(1, "import --yes").stderr;
        assert!(complaint.contains("bad.md") && complaint.contains(cause), "{complaint}");
    }
    assert_eq!(shop.board_refs(), before);
}

#[test]
fn materialize_removes_its_own_old_files_and_nobody_elses() {
    let (_world, shop) = shop(&cards(2));
    shop.does("materialize");
    write(&shop.path.join("tasks/003-draft.md"), "---\nid: 3\ntitle: Draft\n---\n");
    shop.does("edit 1 --title Renamed");
    shop.does("delete 2 --yes");
    shop.does("materialize");
    shop.does("import --yes");
    assert_eq!(column(&shop.answers("list"), "title"), json!(["Renamed", "Draft"]));
    write(&shop.path.join("config.yml"), "database: secret\n");
    assert_says(&shop.refuses(1, "materialize").stderr, "not a board's config");
    shop.does("materialize --force");
    shop.git(&["add", "--force", "tasks"]);
    assert_says(&shop.refuses(1, "materialize").stderr, "git tracks");
    shop.git(&["update-index", "--split-index"]);
    assert_says(&shop.refuses(1, "materialize").stderr, "git tracks");
}

#[test]
fn a_boards_config_cannot_send_files_out_of_the_work_tree() {
    let (world, shop) = shop(&cards(1));
    std::os::unix::fs::symlink(&world.out, shop.path.join("link")).unwrap();
    for directory in ["../out", world.out.to_str().unwrap(), "link", ".git/hooks", "tasks\n*"] {
        shop.put_config(json!({"tasks_dir": directory}));
        assert_says(&shop.refuses(1, "materialize --force").stderr, "tasks_dir");
    }
    assert_eq!(fs::read_dir(&world.out).unwrap().count(), 0);
}
