//! What is particular to git 3.0's defaults. `.ci/formats` runs the other tests of syncing in those formats.

use super::{age, script};
use crate::karr::assert_says;
use crate::world::*;

/// An empty repository, made with these options of `git init`.
fn repo(world: &World, name: &str, options: &[&str]) -> Repo {
    world.command("git").args(["init", "-q", "--template=", name]).args(options).run().ok();
    Repo::at(&world.root, name)
}

#[test]
fn a_remote_with_the_other_hash_is_named_as_the_cause_and_the_write_is_kept() {
    let world = World::new();
    let shop = repo(&world, "shop", &["--object-format=sha256"]);
    let remote = repo(&world, "shop.git", &["--bare", "--object-format=sha1"]);
    shop.put_board(&cards(1));
    shop.git(&["remote", "add", "origin", remote.dir()]);
    assert_says(&shop.refuses(1, "move 1 done").stderr, "different hashes");
    remote.put_board(&[]);
    assert_says(&shop.refuses(1, "sync").stderr, "different hashes");
    assert_eq!(shop.statuses(), ["done"]);
}

#[test]
fn a_bare_hub_keeps_its_remote_where_bare_repositories_must_be_explicit() {
    let world = World::new();
    let [hub, remote] = ["hub.git", "remote.git"].map(|name| repo(&world, name, &["--bare"]));
    hub.git(&["remote", "add", "origin", remote.dir()]);
    world.config(json!({"hub": hub.path}));
    // With an `includeIf`, the settings too come from the git program.
    hub.git(&["config", "--global", "includeIf.gitdir:/nowhere/.path", "none"]);
    hub.git(&["config", "--global", "safe.bareRepository", "explicit"]);
    world.kf(&["ask", "Which region?"]);
    assert_says(&remote.git(&["--git-dir=.", "for-each-ref"]), "refs/karr-foundation/questions/1");
}

#[test]
#[ignore = "needs git 2.45"]
fn a_reftable_shares_every_ref_with_a_clone_that_has_files() {
    let world = World::new();
    let [table, files] =
        ["reftable", "files"].map(|format| repo(&world, format, &[&format!("--ref-format={format}")]));
    table.put_board(&cards(2));
    // This name sorts before a `*`, where libgit2 would begin.
    table.put(&[("refs/karr/%first", "text")]);
    table.git(&["remote", "add", "origin", repo(&world, "shop.git", &["--bare"]).dir()]);
    table.does("delete 2 --yes");
    files.git(&["remote", "add", "origin", "../shop.git"]);
    files.does("sync");
    assert_eq!((files.board_refs(), files.cards().len()), (table.board_refs(), 1));
}

#[test]
#[ignore = "needs git 2.45"]
fn a_damaged_reftable_is_an_error_and_no_empty_board() {
    for damage in ["echo torn >", "rm"] {
        let world = World::new();
        let shop = repo(&world, "shop", &["--ref-format=reftable"]);
        shop.put_board(&cards(1));
        let script = format!("cd .git/reftable; {damage} $(tail -1 tables.list)");
        shop.command("sh").args(["-c", &script]).run().ok();
        for line in ["list", "sync", "backup", "init"] {
            assert_says(&shop.refuses(1, line).stderr, "cannot");
        }
    }
}

#[test]
#[ignore = "needs git 2.45"]
fn a_reftables_lock_is_not_taken_from_a_git_that_is_only_slow() {
    let world = World::new();
    let shop = repo(&world, "shop", &["--ref-format=reftable"]);
    shop.put_board(&cards(1));
    shop.commit_file("README", "");
    let hook = format!(r#"[ "$1" = prepared ] || exit 0; touch "$OUT/held"; {WAIT_FOR_GO}"#);
    script(&shop.path.join(".git/hooks/reference-transaction"), &hook);
    let git = shop.command("git").args(["branch", "slow"]).start();
    until(|| world.out.join("held").exists());
    age(&shop.path.join(".git/reftable/tables.list.lock"));
    assert_says(&shop.refuses(1, "edit 1 -a note").stderr, "if no git is running there, remove");
    world.go();
    git.wait().ok();
    assert_eq!(shop.refs("refs/heads"), ["refs/heads/main", "refs/heads/slow"]);
}
