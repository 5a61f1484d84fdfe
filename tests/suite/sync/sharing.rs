//! Which remote a board goes to, and that it goes nowhere by accident.

use super::Pair;
use crate::karr::{assert_says, column, shop};
use crate::world::*;

/// An empty bare repository, which `repo` knows under the same name.
fn add_remote(world: &World, repo: &Repo, name: &str) -> Repo {
    let remote = bare(world, name);
    repo.git(&["remote", "add", name, remote.dir()]);
    remote
}

fn bare(world: &World, name: &str) -> Repo {
    let directory = format!("{name}.git");
    world.command("git").args(["init", "-q", "--template=", "--bare", &directory]).run().ok();
    Repo::at(&world.root, &directory)
}

#[test]
fn a_new_board_stays_in_its_clone_until_it_is_shared_and_is_worked_all_the_same() {
    let world = World::new();
    let repo = world.repo("shop");
    repo.commit_file("README", "");
    let (public, private) = (add_remote(&world, &repo, "origin"), add_remote(&world, &repo, "cards"));
    repo.git(&["push", "-q", "origin", "main"]);
    repo.commit_file("unpushed", "");
    assert_says(&world.kf(&["init", repo.dir()]).stdout, "stay in this clone; `karr remote NAME`");
    repo.settings(json!({"mode": "ticket", "workspace": "worktree", "command": FINISH_TASK}));
    for line in ["create Secret", "set-refs plans/x text", "sync"] {
        repo.does(line);
    }
    world.tick();
    assert_eq!((repo.statuses(), private.refs("refs").len()), (vec!["review".to_owned()], 0));
    assert_eq!(repo.git(&["ls-tree", "--name-only", "karr/1"]), "README\n", "code still comes from origin");

    assert_eq!(repo.answers("remote cards"), json!({"remote": "cards", "url": private.dir()}));
    assert_says(&repo.does("create Second").stderr, "now published on cards");
    world.tick();
    assert_eq!(private.statuses(), ["review", "review"]);
    assert_eq!(public.refs("refs"), ["refs/heads/main"]);
}

#[test]
fn init_shares_on_request_and_only_through_a_remote_that_exists() {
    let world = World::new();
    for (name, flags) in [("origin", &["--share"][..]), ("cards", &["--share", "cards"])] {
        let repo = world.repo(&format!("for-{name}"));
        let init = || world.foundation(&[&["init", repo.dir()], flags].concat()).run();
        assert_says(&init().exits(1).stderr, "has no remote named");
        assert_eq!(repo.board_refs(), "");
        let remote = add_remote(&world, &repo, name);
        assert_says(&init().ok().stdout, &format!("go to {name} ({})", remote.dir()));
        repo.does("create First");
        assert_eq!(remote.cards().len(), 1);
    }
}

#[test]
fn an_agent_cannot_share_a_board_that_its_owner_keeps_local() {
    let world = World::new();
    let share = format!(r#"(karr remote origin; {BINARY} init --share) 2> "$OUT/said"; {FINISH_TASK}"#);
    let board = world.board("shop", &cards(1), json!({"mode": "ticket", "command": share}));
    let public = add_remote(&world, &board, "origin");
    board.does("remote --none");
    world.tick();
    assert_eq!(world.read("said").matches("only a person may do that").count(), 2);
    assert_eq!((board.statuses(), public.refs("refs").len()), (vec!["done".to_owned()], 0));
}

#[test]
fn init_does_not_cut_a_shared_hub_off_its_remote() {
    let world = World::new();
    let hub = world.repo("hub");
    add_remote(&world, &hub, "origin");
    hub.put(&[("refs/karr-foundation/notes/x", "text")]);
    assert_says(&world.foundation(&["init", hub.dir()]).run().exits(1).stderr, "--share");
    assert_eq!(hub.answers("remote")["remote"], "origin");
}

#[test]
fn a_chosen_remote_that_has_gone_is_never_replaced_by_origin() {
    let (world, shop) = shop(&cards(1));
    let public = add_remote(&world, &shop, "origin");
    assert_says(&shop.refuses(1, "remote cards").stderr, "no remote named \"cards\"");
    add_remote(&world, &shop, "cards");
    shop.does("remote cards");
    shop.git(&["remote", "remove", "cards"]);
    assert_says(&shop.refuses(1, "create Secret").stderr, "karr remote --none");
    shop.does("remote --none");
    shop.does("create Secret");
    assert_eq!((shop.cards().len(), public.refs("refs").len()), (2, 0));
}

#[test]
fn a_board_moves_between_remotes_with_what_was_done_in_between() {
    let pair = Pair::with(&cards(3));
    let second = add_remote(&pair.world, &pair.a, "cards");
    pair.a.does("remote cards");
    pair.a.does("edit 1 -a there");
    assert_eq!((second.cards().len(), &pair.remote.card(1)["body"]), (3, &json!("")));
    pair.a.does("remote --none");
    pair.a.does("delete 2 --yes");
    pair.b.does("edit 3 -a meanwhile");
    pair.a.does("remote origin");
    pair.settle();
    assert_eq!(column(&pair.b.answers("list"), "body"), json!(["there", "meanwhile"]));
}

#[test]
fn an_owner_who_stops_sharing_during_a_run_is_obeyed_at_its_end() {
    let world = World::new();
    let command = format!("{COUNT}{WAIT_FOR_GO}{FINISH_TASK}");
    let board = world.board("shop", &cards(1), json!({"mode": "ticket", "command": command}));
    let remote = world.remote_for(&board);
    let tick = world.foundation(&[]).start();
    until(|| !world.runs().is_empty());
    board.does("remote --none");
    board.does("create Secret");
    world.go();
    tick.wait().ok();
    assert_eq!((board.statuses()[0].as_str(), remote.statuses()), ("done", vec!["todo".to_owned()]));
}

#[test]
fn a_push_url_that_leads_to_a_fork_gets_no_card() {
    let pair = Pair::with(&cards(1));
    let fork = bare(&pair.world, "fork");
    fork.git(&["fetch", "-q", pair.remote.dir(), "refs/karr/*:refs/karr/*"]);
    let before = fork.git(&["for-each-ref"]);
    pair.a.git(&["remote", "set-url", "--push", "origin", fork.dir()]);
    for line in ["create Second", "create Third", "sync --push --force"] {
        assert_says(&pair.a.refuses(1, line).stderr, "karr remote cards");
    }
    assert_eq!(fork.git(&["for-each-ref"]), before);
    pair.a.git(&["remote", "add", "cards", pair.remote.dir()]);
    pair.a.does("remote cards");
    pair.a.does("sync");
    assert_eq!(pair.remote.cards().len(), 3);
}

#[test]
fn another_url_of_the_same_repository_works_and_a_mirror_beside_it_gets_no_card() {
    let pair = Pair::with(&cards(1));
    let mirror = bare(&pair.world, "mirror");
    pair.a.git(&["config", &format!("url.file://{}.pushInsteadOf", pair.remote.dir()), pair.remote.dir()]);
    for url in [mirror.dir(), pair.remote.dir()] {
        pair.b.git(&["remote", "set-url", "--push", "--add", "origin", url]);
    }
    pair.a.does("create 'From a'");
    pair.b.does("create 'From b'");
    assert_eq!((pair.remote.cards().len(), mirror.refs("refs").len()), (3, 0));
    assert_eq!(pair.remote.refs("refs"), pair.remote.refs("refs/karr"));
}
