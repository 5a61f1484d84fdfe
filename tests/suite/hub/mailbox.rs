//! Asking and answering, and the steps that wait for an answer.

use super::*;
use crate::world::{FINISH_TASK, cards, stamp};

/// A question step `go`, and a step behind it that records the answer.
fn gated(world: &World, settings: Value) -> Repo {
    let (shop, hub) = (world.board("shop", &[], Value::Null), hub(world, settings));
    let ship =
        with(shell("ship", &shop, r#"printf %s "$KARR_ANSWER" > "$OUT/answer""#), json!({"needs": "go"}));
    plan(world, json!([question("go"), ship, mark("aside", &shop)]));
    hub
}

fn overdue(policy: &str) -> Value {
    json!({"step": "go", "policy": policy, "default": "no", "deadline": stamp(1)})
}

#[test]
fn ask_and_answer_print_and_store_what_perl_does() {
    let world = World::new();
    let hub = hub(&world, json!({}));
    let flags = [
        "--options",
        " eu, ,us",
        "--default",
        "eu",
        "--policy",
        "use_default",
        "--wait",
        "1h",
        "--context",
        "",
    ];
    let said = world.kf(&[&["ask", "Which region?"][..], &flags].concat()).stdout;
    let ask = hub.document(&format!("{QUESTIONS}1/ask"));
    let (asked, deadline) = (ask["asked"].as_str().unwrap(), ask["deadline"].as_str().unwrap());
    let time = |stamp: &str| stamp.parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    assert_eq!((time(deadline) - time(asked)).num_seconds(), 3600);
    assert_eq!(
        said,
        format!(
            "Asked question #1: Which region?\n  answer with: karr-foundation answer 1 <eu|us>\n  \
             nobody answers: use_default after {deadline}\n"
        )
    );
    assert_eq!(
        hub.blob(&format!("{QUESTIONS}1/ask")),
        format!(
            "---\nasked: {asked}\nasked_by: Test <test@example.org>\ndeadline: {deadline}\ndefault: eu\nid: 1\n\
             options:\n- eu\n- us\npolicy: use_default\nquestion: Which region?\n"
        )
    );
    assert_eq!(
        world.kf(&["ask", "null"]).stdout,
        "Asked question #2: null\n  answer with: karr-foundation answer 2 <answer>\n  nobody answers: block\n"
    );
    assert_eq!(
        world.kf(&["answer", "1", "eu", "--note", "cheaper"]).stdout,
        "Answered question #1: eu\n  Which region?\n"
    );
    let answer = hub.document(&format!("{QUESTIONS}1/answer"));
    assert_eq!([&answer["question"], &answer["answer"], &answer["note"]], ["Which region?", "eu", "cheaper"]);
    let open = world.kf(&["questions", "--json"]).json();
    assert!(
        open.as_array().unwrap().len() == 1 && open[0]["id"] == 2 && open[0]["question"] == "null",
        "{open}"
    );
}

#[test]
fn a_bad_question_or_answer_is_refused_and_a_dry_run_writes_nothing() {
    let world = World::new();
    let hub = hub(&world, json!({}));
    world.kf(&["ask", "Ship?", "--options", "yes,no"]);
    let (before, long) = (hub.git(&["for-each-ref"]), "x".repeat(70_000));
    let calls: [(&[&str], i32); 18] = [
        (&["ask"], 2),
        (&["ask", ""], 2),
        (&["ask", "Q", "--wait", "soon"], 2),
        (&["ask", "Q", "--wait", "1.5"], 2),
        (&["ask", " \n"], 1),
        (&["ask", &long], 1),
        (&["ask", "Q", "--wait", "0"], 1),
        (&["ask", "Q", "--policy", "shrug"], 1),
        (&["ask", "Q", "--policy", "escalate_to_ai"], 1),
        (&["ask", "Q", "--policy", "use_default", "--wait", "5"], 1),
        (&["ask", "Q", "--options", "a,b", "--default", "c"], 1),
        (&["ask", "Q", "--dry-run"], 0),
        (&["answer", "1", ""], 2),
        (&["answer", "01", "yes"], 1),
        (&["answer", "2", "yes", "--force"], 1),
        (&["answer", "1", "Yes"], 1),
        (&["answer", "1", "Yes", "--dry-run"], 1),
        (&["answer", "1", "yes", "--dry-run"], 0),
    ];
    for (args, code) in calls {
        world.foundation(args).run().exits(code);
    }
    assert_eq!(hub.git(&["for-each-ref"]), before);

    world.kf(&["answer", "1", "yes"]);
    assert_has(&world.foundation(&["answer", "1", "no"]).run().exits(1).stderr, "already answered");
    assert_eq!(world.kf(&["answer", "1", "maybe", "--force", "--json"]).json()["answer"], "maybe");
}

#[test]
fn an_open_question_holds_its_branch_alone_and_the_answer_frees_it_in_one_call() {
    let world = World::new();
    let hub = gated(&world, json!({}));
    world.kf(&["ask", "Which region?", "--step", "go"]);
    assert_has(&world.kf(&["chain"]).stdout, "step go (question): left pending -- question #1 open");
    assert_eq!(states(&hub, &["go", "ship", "aside"]), ["pending", "pending", "done"]);
    assert!(step(&hub, "go")["attempts"].is_null());
    assert_has(&world.kf(&["chain", "--show"]).stdout, "pending  question -- question #1 open (block)\n");
    assert!(logged(&hub).iter().all(|entry| entry["event"] != "planner"));

    let answer = "eu $(touch oops) `x` 'a' \"b\"\nline two";
    world.kf(&["answer", "1", answer]);
    assert_has(&world.kf(&["chain"]).stdout, "done -- question #1 answered 'eu ");
    assert_eq!(states(&hub, &["go", "ship"]), ["done", "done"]);
    assert_eq!((world.read("answer").as_str(), &step(&hub, "go")["attempts"]), (answer, &json!("1")));
}

#[test]
fn a_step_waits_for_all_of_its_questions() {
    let world = World::new();
    let hub = gated(&world, json!({}));
    world.kf(&["ask", "Where?", "--step", "go"]);
    world.kf(&["ask", "When?", "--step", "go"]);
    world.kf(&["answer", "2", "now"]);
    world.kf(&["chain"]);
    assert_eq!(states(&hub, &["go"]), ["pending"]);
    world.kf(&["answer", "1", "eu"]);
    world.kf(&["chain"]);
    assert_eq!(world.read("answer"), "eu\nnow");
}

#[test]
fn a_ticket_step_finds_the_answer_in_its_environment_and_its_prompt() {
    let world = World::new();
    let command = format!(r#"printf '%s|%s' "$KARR_ANSWER" "$PROMPT" > "$OUT/seen"; {FINISH_TASK}"#);
    let shop = world.board("shop", &cards(1), json!({"command": command}));
    hub(&world, json!({}));
    plan(&world, json!([question("go"), with(ticket("fix", &shop, 1), json!({"needs": "go"}))]));
    world.kf(&["ask", "Which office?", "--step", "go"]);
    world.kf(&["answer", "1", "Lisbon"]);
    world.kf(&["chain"]);
    assert!(world.read("seen").starts_with("Lisbon|") && world.read("seen").ends_with("```\nLisbon\n```"));
}

#[test]
fn a_question_step_is_stale_without_a_question_or_on_a_failed_precheck() {
    let world = World::new();
    let hub = hub(&world, json!({}));
    plan(
        &world,
        json!([question("unasked"), with(question("go"), json!({"precheck": "question_state == open"}))]),
    );
    world.kf(&["ask", "Ship?", "--step", "go"]);
    world.kf(&["answer", "1", "yes"]);
    assert_has(&world.kf(&["chain"]).stdout, "question_state is 'answered'");
    assert_eq!(states(&hub, &["unasked", "go"]), ["stale", "stale"]);
}

#[test]
fn an_overdue_default_settles_the_step_without_an_answer_ref() {
    let world = World::new();
    let hub = gated(&world, json!({}));
    put_question(&hub, 1, overdue("use_default"));
    world.kf(&["chain"]);
    assert_eq!((world.read("answer").as_str(), hub.refs(QUESTIONS).len()), ("no", 1));
}

#[test]
fn a_late_answer_beats_the_default() {
    let world = World::new();
    let hub = gated(&world, json!({}));
    put_question(&hub, 1, overdue("use_default"));
    world.kf(&["answer", "1", "yes"]);
    world.kf(&["chain"]);
    assert_eq!(world.read("answer"), "yes");
}

#[test]
fn of_the_overdue_questions_only_an_escalation_wants_the_planner() {
    let world = World::new();
    let hub = gated(&world, json!({}));
    put_question(&hub, 1, overdue("block"));
    assert!(!world.kf(&["chain"]).stdout.contains("planner"));
    put_question(&hub, 2, overdue("escalate_to_ai"));
    assert_has(&world.kf(&["chain"]).stdout, "wanted for step(s) go (escalate_to_ai on question #2)");
    assert_eq!(states(&hub, &["go"]), ["pending"]);
    assert!(logged(&hub).iter().any(|entry| entry["policy"] == "escalate_to_ai"));
}

#[test]
fn a_question_that_aged_out_gives_its_id_to_the_next_but_not_its_answer() {
    let world = World::new();
    let (remote, [here]) = fleet(&world, json!({}));
    put_question(&remote, 1, json!({}));
    let answer =
        |days: i64| format!("id: 1\nquestion: Ship?\nanswer: yes\nanswered: {}\n", stamp(days * 86_400));
    remote.put(&[(format!("{QUESTIONS}1/answer"), answer(29))]);
    assert_has(&here.kf(&["ask", "Ship?", "--dry-run"]).stdout, "#2");
    remote.put(&[(format!("{QUESTIONS}1/answer"), answer(31))]);
    assert_has(&here.kf(&["ask", "Ship?"]).stdout, "Asked question #1:");
    assert_eq!(remote.refs(QUESTIONS), [format!("{QUESTIONS}1/ask")]);
    assert_eq!(here.kf(&["questions", "--json"]).json()[0]["state"], "open");
}

#[test]
fn a_foreign_answer_or_a_malformed_question_is_named_and_skipped() {
    let world = World::new();
    let hub = hub(&world, json!({}));
    put_question(&hub, 1, json!({}));
    hub.put(&[
        (format!("{QUESTIONS}1/answer"), "question: Other?\nanswer: no\n"),
        (format!("{QUESTIONS}2/ask"), "["),
    ]);
    let listed = world.kf(&["questions"]);
    assert_has(&listed.stdout, "#1  Ship?\n");
    assert_has(&listed.stderr, "questions/1/answer is skipped");
    assert_has(&listed.stderr, "questions/2/ask is skipped");
    world.kf(&["answer", "1", "yes"]);
    assert_has(&world.kf(&["ask", "Next?"]).stdout, "#3");
}

#[test]
fn open_questions_show_in_the_status_as_harmless_text() {
    let world = World::new();
    let hub = gated(&world, json!({}));
    world.kf(&["ask", "Ship\u{1b}[2J today?", "--options", "yes,no"]);
    put_question(&hub, 2, overdue("use_default"));
    let status = world.kf(&["--status"]).stdout;
    assert_has(&status, "Open questions\n  #1  Ship");
    assert_has(
        &status,
        " today?\n      options: yes, no  block\n  #2  Ship?\n      overdue: use_default (no)\n",
    );
    assert!(!status.contains('\u{1b}') && !world.kf(&["questions"]).stdout.contains('\u{1b}'));
}

#[test]
fn each_question_is_announced_once_wherever_it_was_asked() {
    let world = World::new();
    world.board("shop", &[], json!({"command": "true"}));
    let hub = hub(&world, json!({"notify": {"command": TELL}}));
    world.kf(&["ask", "Which region?"]);
    assert_eq!(told(&world, "question").len(), 1);
    put_question(&hub, 2, json!({}));
    world.tick();
    world.tick();
    let told = told(&world, "question");
    assert_eq!(told.len(), 2);
    assert_has(told[1]["text"].as_str().unwrap(), "karr-foundation answer 2 <answer>");
}

/// Writes the steps of [`gated`] that matter once more, as a new plan.
fn plan_again(world: &World, hub: &Repo) {
    let ship = shell("ship", hub, r#"printf %s "$KARR_ANSWER" > "$OUT/answer""#);
    plan(world, json!([question("go"), with(ship, json!({"needs": "go"}))]));
}

#[test]
fn an_answer_to_an_earlier_plan_approves_no_later_one() {
    for is_used in [true, false] {
        let world = World::new();
        let hub = gated(&world, json!({}));
        world.kf(&["ask", "Ship?", "--step", "go"]);
        world.kf(&["answer", "1", "yes"]);
        if is_used {
            world.kf(&["chain"]);
        }
        plan_again(&world, &hub);
        world.kf(&["chain"]);
        assert_eq!(states(&hub, &["go", "ship"]), ["stale", "pending"]);

        plan(&world, json!([mark("other", &hub)]));
        plan_again(&world, &hub);
        world.kf(&["ask", "Ship?", "--step", "go"]);
        world.kf(&["answer", "2", "no"]);
        world.kf(&["chain"]);
        assert_eq!(world.read("answer"), "no");
    }
}

#[test]
fn a_question_that_is_asked_ahead_of_its_plan_or_still_open_counts_for_that_plan_alone() {
    let world = World::new();
    let hub = gated(&world, json!({}));
    world.kf(&["ask", "Where?", "--step", "go"]);
    plan_again(&world, &hub);
    world.kf(&["answer", "1", "eu"]);
    world.kf(&["chain"]);
    assert_eq!(world.read("answer"), "eu");

    world.kf(&["ask", "Where next?", "--step", "go"]);
    world.kf(&["answer", "2", "us"]);
    plan_again(&world, &hub);
    world.kf(&["chain"]);
    assert_eq!(world.read("answer"), "us");

    plan_again(&world, &hub);
    world.kf(&["chain"]);
    assert_eq!(states(&hub, &["go"]), ["stale"]);
}

#[test]
fn a_default_from_a_clock_that_is_ahead_approves_no_later_plan() {
    let world = World::new();
    let hub = gated(&world, json!({}));
    put_question(&hub, 1, with(overdue("use_default"), json!({"asked": stamp(-86_400)})));
    plan_again(&world, &hub);
    world.kf(&["chain"]);
    assert_eq!(states(&hub, &["go"]), ["stale"]);
}
