//! `plan`: what it accepts, what it refuses, and what it leaves in the refs.

use super::*;
use crate::world::{cards, write};

fn listing(hub: &Repo) -> String {
    hub.git(&["for-each-ref"])
}

#[test]
fn a_plan_is_stored_and_listed_as_perl_does() {
    let world = World::new();
    let hub = hub(&world, json!({}));
    let text = "steps:\n\
        - {id: ship, kind: shell, repo: /srv/shop, needs: [10, 9], command: make deploy, timeout: 1h30m}\n\
        - {id: 10, kind: ticket, repo: /srv/shop, ticket: 12, precheck: ticket_status == todo}\n\
        - {id: 9, kind: question, needs: 10, note: 'true'}\n\
        limits: {concurrent: 2}\nnote: yes\n";
    let said = world.foundation(&["plan"]).run_with(text).ok().stdout;

    let header = hub.document("refs/karr-foundation/chain/meta");
    let chain = header["id"].as_str().unwrap();
    assert!(regex::Regex::new(r"^\d{8}T\d{6}Z-[0-9a-f]{6}$").unwrap().is_match(chain), "{chain}");
    assert_eq!((&header["limits"], &header["note"]), (&json!({"concurrent": "2"}), &json!("yes")));
    assert_eq!(
        said,
        format!(
            "Wrote chain {chain}: 3 step(s)\n  9     question, needs 10\n  10    ticket #12, in /srv/shop\n  \
             ship  shell, in /srv/shop, needs 10, 9\n  execute it with: karr-foundation chain\n"
        )
    );
    assert_eq!(
        hub.blob(&format!("{STEPS}9")),
        format!(
            "---\nchain: {chain}\nid: '9'\nkind: question\nneeds:\n- '10'\nnote: 'true'\nstate: pending\n"
        )
    );
    assert_has(&hub.blob(&format!("{STEPS}ship")), "\ntimeout: 5400\n");
}

#[test]
fn a_refused_plan_changes_nothing_and_names_the_step_and_the_fault() {
    let world = World::new();
    let hub = hub(&world, json!({}));
    plan(&world, json!([question("keep")]));
    let before = listing(&hub);
    let refusals = [
        ("", "it is empty"),
        ("just text", "single value"),
        ("[{id: a", "line"),
        ("[]", "no steps"),
        ("note: x", "no steps"),
        ("steps: {id: a}", "`steps` is no list"),
        ("{steps: [{id: a, kind: plan}], force: true}", "top-level key `force`"),
        ("{steps: [{id: a, kind: plan}], limits: 3}", "`limits` is no mapping"),
        ("{steps: [{id: a, kind: plan}], planner: [x]}", "`planner` takes text"),
        ("[{id: a, kind: plan}, oops]", "step number 2: it is no mapping"),
        ("[{kind: plan}]", "step number 1: it has no `id`"),
        ("[{id: ../x, kind: plan}]", "step '../x': an id has"),
        ("[{id: 4, kind: plan}, {id: '4', kind: plan}]", "step '4': duplicate id"),
        ("[{id: a}]", "step 'a': it has no `kind`"),
        ("[{id: a, kind: magic}]", "step 'a': the kind \"magic\""),
        ("[{id: a, kind: shell, repo: /x}]", "step 'a': a shell step needs `command`"),
        ("[{id: a, kind: shell, repo: /x, command: [make]}]", "step 'a': `command` takes one value"),
        ("[{id: a, kind: ticket, ticket: 1}]", "step 'a': a ticket step needs `repo`"),
        ("[{id: a, kind: ticket, repo: /x}]", "step 'a': a ticket step needs `ticket`"),
        ("[{id: a, kind: plan, agent: ~}]", "step 'a': `agent` is not allowed"),
        ("[{id: a, kind: plan, timeout: -1}]", "step 'a': `timeout`"),
        ("[{id: a, kind: plan, timeout: 0.5}]", "step 'a': `timeout`"),
        ("[{id: a, kind: plan, precheck: a = b}]", "step 'a': the precheck"),
        ("[{id: a, kind: plan, state: over}]", "step 'a': the state \"over\""),
        ("[{id: a, kind: plan, on_stall: [x]}]", "step 'a': `on_stall` takes one value"),
        ("[{id: a, kind: plan, needs: {b: c}}]", "step 'a': `needs` takes"),
        ("[{id: a, kind: plan, needs: a}]", "step 'a': it needs itself"),
        ("[{id: a, kind: plan, needs: ghost}]", "step 'a': it needs 'ghost'"),
        (
            "[{id: a, kind: plan, needs: b}, {id: b, kind: plan, needs: a}, {id: c, kind: plan, needs: b}, \
             {id: d, kind: plan}]",
            "step(s) a, b, c are in or behind a cycle",
        ),
    ];
    for (text, complaint) in refusals {
        assert_has(&world.foundation(&["plan"]).run_with(text).exits(1).stderr, complaint);
    }
    assert_has(&world.foundation(&["plan", "--input", "gone.yml"]).run().exits(1).stderr, "gone.yml");
    assert_eq!(listing(&hub), before);
}

#[test]
fn ten_thousand_steps_in_one_line_are_valid_and_one_more_is_refused() {
    let world = World::new();
    let hub = hub(&world, json!({}));
    let line = |count: usize| {
        let step = |n| if n == 1 { question("1") } else { json!({"id": n, "kind": "plan", "needs": n - 1}) };
        (1..=count).rev().map(step).collect::<Value>().to_string()
    };
    let said = world.foundation(&["plan", "--dry-run"]).run_with(line(10_000)).ok().stdout;
    assert!(
        said.starts_with(
            "The chain is valid: 10000 step(s), nothing written (--dry-run)\n  10000  plan, needs"
        )
    );
    assert_has(&world.foundation(&["plan"]).run_with(line(10_001)).exits(1).stderr, "the limit is 10000");
    assert_eq!(listing(&hub), "");
}

#[test]
fn a_plan_replaces_the_steps_and_leaves_the_mailbox() {
    let world = World::new();
    let hub = hub(&world, json!({}));
    plan(&world, json!([question("old"), with(question("both"), json!({"state": "done"}))]));
    world.kf(&["ask", "Ship?"]);
    plan(&world, json!([question("both")]));
    assert_eq!(hub.refs(STEPS), [format!("{STEPS}both")]);
    assert_eq!(states(&hub, &["both"]), ["pending"]);
    assert_eq!(hub.refs(QUESTIONS).len(), 1);
    assert!(hub.refs("refs/karr-local").is_empty());
}

#[test]
fn only_force_replaces_a_chain_with_a_running_step() {
    let world = World::new();
    let hub = hub(&world, json!({}));
    hub.put(&[(format!("{STEPS}busy"), "---\nchain: other\nid: busy\nkind: plan\nstate: running\n")]);
    let new = json!([question("new")]).to_string();
    for flags in [&["plan"][..], &["plan", "--dry-run"]] {
        assert_has(&world.foundation(flags).run_with(&new).exits(1).stderr, "busy still running");
    }
    world.foundation(&["plan", "--force"]).run_with(&new).ok();
    assert_eq!(hub.refs(STEPS), [format!("{STEPS}new")]);
}

#[test]
fn an_unknown_key_warns_and_survives_the_run() {
    let world = World::new();
    let shop = world.board("shop", &cards(1), Value::Null);
    let hub = hub(&world, json!({}));
    let warned = plan(&world, json!([with(mark("a", &shop), json!({"need": {"deep": [1]}}))])).stderr;
    assert_has(&warned, "step 'a': unknown key `need` is kept but has no effect; did you mean `needs`?");
    world.kf(&["chain"]);
    assert_eq!(
        (&step(&hub, "a")["state"], &step(&hub, "a")["need"]),
        (&json!("done"), &json!({"deep": ["1"]}))
    );
}

#[test]
fn a_ticket_that_is_no_card_number_warns() {
    let world = World::new();
    hub(&world, json!({}));
    let warned = plan(&world, json!([{"id": "a", "kind": "ticket", "repo": "/x", "ticket": "12.0"}])).stderr;
    assert_has(&warned, "step 'a': the ticket \"12.0\" is no card number");
}

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let world = World::new();
    hub(&world, json!({}));
    let read = |text: &str| {
        write(&world.root.join("plan.txt"), text);
        world.kf(&["plan", "--input", "plan.txt", "--dry-run", "--json"]).json()["steps"].clone()
    };
    let clean = read("- id: a\n  kind: plan\n  note: 😀\n");
    assert_eq!(clean[0]["note"], "😀");
    assert_eq!(read("\u{feff}- id: a\r\n  kind: plan\r\n  note: 😀\r\n"), clean);
    assert_eq!(read("[\n\t{\"id\":\"a\",\n\t\"kind\":\"plan\",\"note\":\"\\ud83d\\ude00\"}\n]"), clean);
}

#[test]
fn a_json_plan_is_limited_by_its_values_and_not_by_punctuation_in_its_text() {
    let world = World::new();
    hub(&world, json!({}));
    let check = |text: &str| {
        write(&world.root.join("plan.json"), text);
        world.foundation(&["plan", "--input", "plan.json", "--dry-run"]).run()
    };
    let braces = r#"\"{"#.repeat(70_000);
    check(&format!(r#"[{{"id":"a","kind":"plan","note":"\ud83d\ude00{braces}"}}]"#)).exits(0);
    assert_has(&check(&format!("[{}{{}}]", "{},".repeat(70_000))).stderr, "more values than the limit");
}

#[test]
fn every_hub_command_says_how_to_get_a_hub() {
    let world = World::new();
    for (settings, advice) in
        [(json!({}), "add `hub: PATH`"), (json!({"hub": world.out}), "is no git repository")]
    {
        world.config(settings);
        for args in [&["plan"][..], &["chain"], &["ask", "Ship?"], &["answer", "1", "yes"], &["questions"]] {
            assert_has(&world.foundation(args).run().exits(1).stderr, advice);
        }
    }
}
