//! Several clones of one hub, and a remote that is not always there.

use super::*;
use crate::world::{COUNT, WAIT_FOR_GO, until, write};

fn questions_on(repo: &Repo) -> Vec<String> {
    let asks = repo.refs(QUESTIONS).into_iter().filter(|name| name.ends_with("/ask"));
    asks.map(|name| repo.document(&name)["question"].as_str().unwrap().to_owned()).collect()
}

/// Runs this shell text before each of the clone's pushes, which fails if the text does.
fn before_each_push(hub: &Repo, text: &str) {
    hub.git(&["config", "remote.origin.receivepack", &format!("{text}\ngit receive-pack")]);
}

#[test]
fn a_second_machine_finds_nothing_ready_while_the_step_runs() {
    let world = World::new();
    let shop = world.board("shop", &[], Value::Null);
    let (remote, [first, second]) = fleet(&world, json!({}));
    first.plan(json!([shell("a", &shop, &format!("{COUNT}{WAIT_FOR_GO}"))]));
    let running = first.command(&["chain"]).start();
    until(|| !world.runs().is_empty());
    assert_eq!(step(&remote, "a")["pid"], running.pid().to_string());
    assert_has(&second.kf(&["chain"]).stdout, "nothing ready");
    assert_has(&second.command(&["plan"]).run_with("[{id: b, kind: plan}]").exits(1).stderr, "still running");
    world.go();
    running.wait().ok();
    assert_eq!((states(&remote, &["a"]), world.runs().len()), (vec!["done".to_owned()], 1));
}

#[test]
fn the_loser_of_a_claim_runs_nothing() {
    let world = World::new();
    let shop = world.board("shop", &[], Value::Null);
    let (remote, [slow, fast]) = fleet(&world, json!({}));
    slow.plan(json!([mark("a", &shop)]));
    before_each_push(&slow.hub, &format!(r#"touch "$OUT/claiming"; {WAIT_FOR_GO}"#));
    let losing = slow.command(&["chain"]).start();
    until(|| world.out.join("claiming").exists());
    fast.kf(&["chain"]);
    world.go();
    assert_has(&losing.wait().ok().stdout, ": 1 declined\n");
    assert_eq!(world.runs(), ["a"]);
    assert_eq!(step(&slow.hub, "a"), step(&remote, "a"));
}

#[test]
fn a_claim_that_cannot_be_pushed_is_taken_back() {
    let world = World::new();
    let shop = world.board("shop", &[], Value::Null);
    let (_, [here]) = fleet(&world, json!({}));
    here.plan(json!([mark("a", &shop)]));
    let before = step(&here.hub, "a");
    before_each_push(&here.hub, "exit 1");
    let done = here.kf(&["chain"]);
    assert_has(&done.stdout, ": 1 declined\n");
    assert_has(&done.stderr, "cannot push the hub");
    assert_eq!((step(&here.hub, "a"), world.runs().len()), (before, 0));

    before_each_push(&here.hub, "true");
    here.kf(&["chain"]);
    assert_eq!(world.runs(), ["a"]);
}

#[test]
fn an_outage_stops_the_chain_and_the_result_is_published_later() {
    let world = World::new();
    let shop = world.board("shop", &[], Value::Null);
    let (remote, [here]) = fleet(&world, json!({}));
    let cut = format!("git -C '{}' remote set-url origin /nowhere/hub.git", here.hub.dir());
    here.plan(json!([shell("a", &shop, &cut), with(mark("b", &shop), json!({"needs": "a"}))]));
    assert_has(&here.kf(&["chain"]).stderr, "no further step is started");
    assert_eq!(states(&remote, &["a", "b"]), ["running", "pending"]);
    assert_has(&here.command(&["chain"]).run().exits(1).stderr, "cannot pull the hub");

    here.connect(remote.dir());
    here.kf(&["chain"]);
    assert_eq!(states(&remote, &["a", "b"]), ["done", "done"]);
}

#[test]
fn a_push_without_a_pull_leaves_what_this_clone_does_not_know() {
    let world = World::new();
    let (remote, [here, there]) = fleet(&world, json!({}));
    here.plan(json!([question("go")]));
    there.plan(json!([question("go"), question("new")]));
    let theirs = remote.git(&["for-each-ref", "refs/karr-foundation/chain"]);
    here.hub.git(&["config", "remote.origin.uploadpack", "false"]);
    assert_has(&here.kf(&["ask", "Ship?"]).stderr, "cannot pull the hub");
    assert_eq!(questions_on(&remote), ["Ship?"]);
    assert_eq!(remote.git(&["for-each-ref", "refs/karr-foundation/chain"]), theirs);
}

#[test]
fn a_deletion_whose_push_failed_is_published_by_the_next() {
    let world = World::new();
    let (remote, [here]) = fleet(&world, json!({}));
    here.plan(json!([question("old")]));
    here.disconnect();
    assert_has(&here.plan(json!([question("new")])).stderr, "cannot push the hub");
    here.connect(remote.dir());
    here.kf(&["ask", "Ship?"]);
    assert_eq!(remote.refs(STEPS), [format!("{STEPS}new")]);
    assert!(here.hub.refs("refs/karr-local/foundation-deleted").is_empty());
}

#[test]
fn a_plan_written_offline_replaces_the_chain_whole() {
    let world = World::new();
    let shop = world.board("shop", &[], Value::Null);
    let (remote, [here, there]) = fleet(&world, json!({}));
    here.plan(json!([shell("a", &shop, "true")]));
    here.disconnect();
    here.plan(json!([mark("a", &shop)]));
    there.kf(&["chain"]);
    here.connect(remote.dir());
    here.kf(&["chain"]);
    assert_eq!(world.runs(), ["a"]);
}

#[test]
fn simultaneous_questions_each_keep_the_id_that_they_printed() {
    let world = World::new();
    let (remote, peers) = fleet::<4>(&world, json!({}));
    let asks = (0..8).map(|n| peers[n % 4].command(&["ask", &format!("Question {n}?"), "--json"]).start());
    for ask in asks.collect::<Vec<_>>() {
        let asked = ask.wait().ok().json();
        assert_eq!(
            remote.document(&format!("{QUESTIONS}{}/ask", asked["id"]))["question"],
            asked["question"]
        );
    }
    assert_eq!(questions_on(&remote).len(), 8);
}

#[test]
fn of_simultaneous_answers_exactly_one_is_accepted() {
    let world = World::new();
    let (remote, peers) = fleet::<4>(&world, json!({}));
    peers[0].kf(&["ask", "Who?"]);
    let answers: Vec<_> =
        peers.iter().map(|peer| peer.command(&["answer", "1", peer.hub.name()]).start()).collect();
    let accepted = peers
        .iter()
        .zip(answers)
        .filter_map(|(peer, answer)| (answer.wait().code == 0).then(|| peer.hub.name()));
    assert_eq!(
        accepted.collect::<Value>(),
        json!([remote.document(&format!("{QUESTIONS}1/answer"))["answer"]])
    );
}

#[test]
fn a_question_asked_offline_moves_aside_with_its_answer_when_karr_syncs() {
    let world = World::new();
    let (remote, [here, there]) = fleet(&world, json!({}));
    here.disconnect();
    assert_eq!(here.kf(&["ask", "Mine?", "--json"]).json()["published"], false);
    here.kf(&["answer", "1", "mine"]);
    there.kf(&["ask", "Theirs?"]);
    here.connect(remote.dir());

    assert_has(&here.hub.karr(&["sync"]).stderr, "is now #2");
    assert_eq!(questions_on(&remote), ["Theirs?", "Mine?"]);
    assert_eq!(remote.document(&format!("{QUESTIONS}2/answer"))["answer"], "mine");
    let open = there.kf(&["questions", "--json"]);
    assert_eq!((open.json().as_array().unwrap().len(), open.stderr.as_str()), (1, ""));
}

#[test]
fn a_step_that_perl_pushes_back_to_pending_is_not_run_again() {
    let world = World::new();
    let shop = world.board("shop", &[], Value::Null);
    let (remote, [here]) = fleet(&world, json!({}));
    here.plan(json!([mark("a", &shop)]));
    let name = format!("{STEPS}a");
    let pending = remote.git(&["rev-parse", &name]);
    here.kf(&["chain"]);
    remote.git(&["update-ref", &name, pending.trim()]);
    here.kf(&["chain"]);
    assert_eq!((states(&remote, &["a"]), world.runs().len()), (vec!["done".to_owned()], 1));
}

#[test]
fn the_result_of_a_step_that_was_replaced_does_not_touch_the_new_chain() {
    let world = World::new();
    let shop = world.board("shop", &[], Value::Null);
    let (remote, [here, there]) = fleet(&world, json!({}));
    here.plan(json!([shell("a", &shop, &format!("{COUNT}{WAIT_FOR_GO}"))]));
    let running = here.command(&["chain"]).start();
    until(|| !world.runs().is_empty());
    there.command(&["plan", "--force"]).run_with("[{id: a, kind: plan}]").ok();
    let replaced = step(&remote, "a");
    world.go();
    running.wait().ok();
    assert_eq!((step(&remote, "a"), step(&here.hub, "a")), (replaced.clone(), replaced));
}

#[test]
fn a_peer_that_pushes_an_earlier_chain_back_gets_none_of_it_run_again() {
    let world = World::new();
    let shop = world.board("shop", &[], Value::Null);
    let (remote, [here, stale]) = fleet(&world, json!({}));
    stale.plan(json!([mark("old", &shop)]));
    here.kf(&["chain"]);
    here.plan(json!([question("new")]));
    stale.hub.git(&["push", "-q", "origin", "+refs/karr-foundation/*:refs/karr-foundation/*"]);
    assert_has(&here.kf(&["chain"]).stderr, "a peer has reverted");
    assert_eq!((world.runs(), remote.refs(STEPS)), (vec!["old".to_owned()], vec![format!("{STEPS}new")]));
}

#[test]
fn a_claim_that_arrived_and_was_taken_back_is_no_revert_to_another_machine() {
    let world = World::new();
    let shop = world.board("shop", &[], Value::Null);
    let (remote, [here, there]) = fleet(&world, json!({}));
    here.plan(json!([mark("a", &shop)]));
    there.kf(&["sync"]);
    // The push arrives and the other machine sees it, but its answer is lost.
    let look = format!("{} --config '{}' sync", crate::world::BINARY, there.config);
    let hook = remote.path.join("hooks/post-receive");
    write(&hook, &format!("#!/bin/sh\nrm \"$0\"; (unset GIT_DIR; {look}); kill -KILL $PPID\n"));
    std::fs::set_permissions(&hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    assert_has(&here.kf(&["chain"]).stdout, ": 1 declined\n");
    assert_eq!(
        (states(&there.hub, &["a"]), states(&remote, &["a"])),
        (vec!["running".into()], vec!["pending".into()])
    );
    assert_eq!(there.kf(&["chain"]).stderr, "");
    assert_eq!(world.runs(), ["a"]);
}

#[test]
fn a_large_plan_replaces_another_on_every_machine() {
    let world = World::new();
    let (remote, [north, south]) = fleet(&world, json!({}));
    let plan = |ids: std::ops::Range<u32>| {
        Value::from_iter(ids.map(|id| json!({"id": format!("s{id}"), "kind": "plan"})))
    };
    north.plan(plan(0..120));
    south.plan(plan(60..190));
    north.kf(&["sync"]);
    let refs = |repo: &Repo| repo.git(&["for-each-ref", "refs/karr-foundation"]);
    assert_eq!([refs(&north.hub), refs(&south.hub)], [refs(&remote), refs(&remote)]);
    assert_eq!((remote.refs(STEPS).len(), remote.refs(&format!("{STEPS}s59")).len()), (130, 0));
    south.hub.git(&["fsck", "--no-dangling"]);
}

#[test]
fn a_plan_that_has_arrived_only_in_part_leaves_no_chain_to_run() {
    let world = World::new();
    let (remote, [north]) = fleet(&world, json!({}));
    let plan = Value::from_iter((0..20).map(|id| json!({"id": format!("s{id}"), "kind": "plan"})));
    north.plan(plan.clone());
    let hook = remote.path.join("hooks/pre-receive");
    let one_small_push = r#"[ "$(wc -l)" -le 16 ] || sleep 600; mkdir "$OUT/once""#;
    crate::sync::script(&hook, one_small_push);
    north.command(&["plan"]).env("KARR_TRANSPORT_TIMEOUT", "4").run_with(plan.to_string()).ok();
    assert!(world.out.join("once").exists(), "no part has arrived");
    assert_eq!(remote.refs("refs/karr-foundation/chain/meta"), [""; 0]);
    std::fs::remove_file(hook).unwrap();
    north.kf(&["sync"]);
    let [here, there] = [&north.hub, &remote].map(|repo| repo.git(&["for-each-ref", "refs/karr-foundation"]));
    assert_eq!((there.lines().count(), here), (21, there.clone()));
}
