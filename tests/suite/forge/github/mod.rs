//! What only GitHub has: limits, conditional requests, check runs and redirects. Also the answers that go wrong, which
//! only a mock can give.

mod description;
mod mock;
mod state;

pub use mock::{Fault, Mock, token};

use super::*;

fn github(cards: &[Value], settings: Value) -> Site {
    Site::new(Kind::GitHub, cards, settings)
}

fn fail(site: &Site, part: &'static str, fault: Fault) {
    site.mock().inner().faults = vec![(part, fault)];
}

fn mend(site: &Site) {
    site.mock().inner().faults.clear();
}

/// Ends the wait for a forge that is limited or has not answered, as time would.
fn wait_out(site: &Site) {
    std::fs::remove_dir_all(site.world.state_dir().join("forge-waits")).unwrap();
}

fn counted(requests: &[String]) -> Vec<&String> {
    requests.iter().filter(|request| !request.ends_with(" 304")).collect()
}

#[test]
fn a_board_is_polled_once_a_minute_and_an_idle_one_only_conditionally() {
    let site = github(&[], json!({}));
    site.order("Export orders");
    site.ticks(1);
    site.comment("stranger", 2, "Nice");
    site.ticks(1);
    site.mock().requests();

    let began = std::time::Instant::now();
    site.poll();
    let idle = site.mock().requests();
    assert_eq!((idle.is_empty(), counted(&idle)), (false, vec![]));
    (0..5).for_each(|_| _ = site.command(&[]).run().ok());
    assert!(site.mock().requests().is_empty() || began.elapsed().as_secs() >= 55);
}

#[test]
fn a_quiet_pull_request_costs_no_request_until_somebody_writes_on_it() {
    let site = github(&cards(1), json!({}));
    site.ticks(1);
    site.mock().inner().shop().threads[0].fields["updated_at"] = json!(stamp(3600));
    site.ticks(1);
    site.mock().requests();
    site.ticks(1);
    assert_eq!(site.mock().requests().len(), 3, "the repository, its issues and its pull requests");
    site.comment("owner", 1, "Quote the commas");
    site.ticks(1);
    assert_eq!(site.runs(), 2);
}

#[test]
#[ignore = "takes minutes, as GitHub wants a second between writes"]
fn thirty_boards_with_a_hundred_pull_requests_stay_within_half_of_the_hourly_limit() {
    let site = github(&cards(13), json!({"parallel": 13}));
    let mut dirs = vec![site.board.path.clone()];
    for name in (2..=30).map(|number| format!("shop{number}")) {
        let forge = overlay(site.settings["forge"].clone(), &json!({"repo": format!("owner/{name}")}));
        let board =
            site.world.board(&name, &cards(3), overlay(site.settings.clone(), &json!({"forge": forge})));
        board.commit_file("README", "shop\n");
        site.mock().inner().repositories.insert(name, state::State::new(publish(&site.world, &board)));
        dirs.push(board.path);
    }
    site.world.config(json!({"dirs": dirs, "concurrent": 8}));
    let pulls = || site.mock().inner().repositories.values().map(|state| state.threads.len()).sum::<usize>();
    for _ in 0..4 {
        let mut tick = site.command(&[]).start();
        while !tick.has_ended() {
            let so_far = pulls();
            until(|| pulls() > so_far || tick.has_ended());
        }
        site.world.kf(&["wake"]);
    }
    let (opened, first) = (pulls(), site.mock().requests());
    site.ticks(1);
    let idle = site.mock().requests();
    println!("opening: {} counted requests; a poll after it: {} requests", counted(&first).len(), idle.len());
    assert_eq!((opened, counted(&idle)), (100, vec![]));
    // GitHub also allows no more than 900 reads in a minute, conditional or not.
    assert!(counted(&first).len() < 2500 && idle.len() < 900);
}

#[test]
fn a_rate_limit_is_waited_out_in_silence_while_agents_work() {
    let site = github(&cards(2), json!({}));
    let reset =
        vec![("X-RateLimit-Remaining", "0".to_owned()), ("X-RateLimit-Reset", (epoch() + 1800).to_string())];
    fail(&site, "", Fault::Answers(403, reset, r#"{"message": "API rate limit exceeded"}"#.into()));
    site.ticks(2);
    assert_eq!((site.mock().requests().len(), site.runs()), (1, 2));
    mend(&site);
    wait_out(&site);
    site.ticks(1);
    assert_eq!(site.targets(), ["open main", "open main"]);
}

#[test]
fn a_malformed_or_oversized_answer_is_told_once_and_loses_nothing() {
    let site = github(&cards(1), json!({}));
    site.ticks(1);
    site.comment("owner", 1, "Quote the commas");
    for (answer, complaint) in [
        ("<html>Sign in</html>".to_owned(), "is malformed JSON"),
        (r#"[{"id": "one"}]"#.to_owned(), "lacks what we need"),
        (format!("[{}]", " ".repeat(17 << 20)), "larger than 16 MB"),
    ] {
        fail(&site, "/comments", Fault::Answers(200, Vec::new(), answer));
        let said = site.poll().stderr + &site.poll().stderr;
        assert_eq!((said.lines().count(), site.runs()), (1, 1), "{said}");
        assert_says(&said, complaint);
    }
    mend(&site);
    site.ticks(1);
    assert_says(&site.prompt(), "Quote the commas");
}

#[test]
fn what_was_posted_without_an_answer_is_found_again_and_not_posted_twice() {
    let site = github(&[], json!({"command": at_first(r#"karr edit "$KARR_TASK" --block Why?"#)}));
    let issue = site.order("Export orders");
    fail(&site, "POST", Fault::LosesTheAnswer);
    site.ticks(2);
    site.comment("owner", issue, "Because");
    site.ticks(1);
    assert_eq!((site.comments(issue).len(), site.pulls().len()), (2, 1));
    // The card has never heard of this pull request.
    site.close("pulls", 2);
    site.ticks(1);
    assert_eq!((statuses(&site.board), site.pulls().len()), ("archived".into(), 1));
}

#[test]
fn a_strangers_copy_of_our_mark_keeps_no_question_from_being_asked() {
    let site = github(&[], json!({"command": at_first(r#"karr edit "$KARR_TASK" --block Why?"#)}));
    let issue = site.order("Export orders");
    fail(&site, "POST", Fault::LosesTheAnswer);
    site.ticks(1);
    let ours = site.comments(issue).remove(0);
    let mut inner = site.mock().inner();
    inner.faults.clear();
    inner.shop().threads[0].comments.clear();
    drop(inner);
    site.comment("stranger", issue, &ours);
    site.ticks(2);
    assert_eq!(site.comments(issue).len(), 2);
}

#[test]
fn a_failed_job_gives_the_end_of_its_log_with_or_without_the_right_to_read_checks() {
    let site = github(&cards(1), json!({}));
    site.ticks(1);
    for failure in ["first", "second"] {
        let lines = format!(
            "2026-01-05T09:00:00.1234567Z \x1b[31mthe {failure} test fails\x1b[0m\npassword=hunter2\n##[error]exit 1\n"
        );
        site.mock().inner().log = ["building\n".repeat(400_000), lines, "tidying\n".repeat(1000)].concat();
        let check = json!({"name": "test", "head_sha": site.commit_of(1), "status": "completed", "conclusion": "failure"});
        site.api("owner", "POST check-runs", check);
        site.ticks(1);
        assert_says(
            &site.prompt(),
            &format!("building\nthe {failure} test fails\npassword=***\n##[error]exit 1\n```"),
        );
        fail(&site, "/check-runs", Fault::Answers(403, Vec::new(), "{}".into()));
    }
    site.ticks(1);
    site.mock().requests();
    site.ticks(1);
    assert_eq!(counted(&site.mock().requests()), [""; 0]);
}

#[test]
fn a_refused_push_is_told_once_with_its_reason_and_is_made_later() {
    let site = github(&cards(1), json!({}));
    let origin = site.mock().inner().shop().origin.path.clone();
    hook(
        &origin,
        "update",
        r#"[ "$1" != refs/heads/karr/1 ] || { echo refusing to allow a workflow; exit 1; }"#,
    );
    let said = site.poll().stderr + &site.poll().stderr;
    assert_eq!((said.matches("refusing to allow a workflow").count(), site.pulls().len()), (1, 0), "{said}");
    hook(&origin, "update", "");
    site.ticks(1);
    assert_eq!((site.runs(), site.pulls().len()), (1, 1));
}

#[test]
fn a_pull_request_that_somebody_has_just_opened_is_no_trouble() {
    let site = github(&cards(1), json!({}));
    let errors = json!([{"message": "A pull request already exists for owner:karr/1."}]);
    let refusal = json!({"message": "Validation Failed", "errors": errors}).to_string();
    fail(&site, "POST", Fault::Answers(422, Vec::new(), refusal));
    site.ticks(1);
    mend(&site);
    site.api("writer", "POST pulls", json!({"head": "karr/1", "base": "main", "title": "Mine"}));
    site.ticks(1);
    assert_eq!(site.board.card(1)["pull_request"], site.pulls()[0]["html_url"]);
}

#[test]
fn a_comment_is_found_after_a_full_page_that_has_not_changed() {
    let site = github(&cards(1), json!({}));
    site.ticks(1);
    (0..100).for_each(|_| site.comment("stranger", 1, "Me too"));
    site.ticks(1);
    site.comment("writer", 1, "Quote the commas");
    site.ticks(1);
    assert_says(&site.prompt(), "Quote the commas");
}

#[test]
fn a_renamed_repository_goes_on_working_and_no_redirect_takes_the_token_elsewhere() {
    let site = github(&cards(1), json!({}));
    site.set_forge(json!({"repo": "owner/old-name"}));
    site.ticks(1);
    assert_eq!(site.targets(), ["open main"]);
    let elsewhere = Mock::start(&site.board);
    fail(
        &site,
        "",
        Fault::Answers(
            301,
            vec![("Location", format!("{}/api/v3/repos/owner/shop", elsewhere.url))],
            String::new(),
        ),
    );
    assert_says(&site.poll().stderr, "redirects to another address");
    assert_eq!(elsewhere.requests(), [""; 0]);
}

#[test]
fn a_labelled_pull_request_is_no_issue_and_a_paused_machine_calls_nobody() {
    let site = github(&cards(1), json!({}));
    site.ticks(1);
    site.label("owner", 1);
    site.ticks(1);
    assert_eq!(site.board.cards().len(), 1);
    site.world.kf(&["pause"]);
    site.mock().requests();
    site.ticks(1);
    assert_eq!(site.mock().requests(), [""; 0]);
}
