//! Two machines share one board and one Gitea, race for everything, and are killed at random. Each issue must get one
//! card and one pull request, each question one comment, and each of a person's comments must reach its card once.
//!
//! `FAULT_SEED` gives other kills. What the processes are doing at each kill is up to the clock.

use std::time::{Duration, Instant};

use super::*;

const ISSUES: u64 = 6;
const MOST_KILLS: usize = 60;

/// It asks about every other card before it works on it.
const AGENT: &str = r#"id=$KARR_TASK; karr move $id in-progress > /dev/null
case $PROMPT in
*"The answer"*) ;;
*Unclear*) karr edit $id --block 'What is meant?'; exit ;;
esac
echo $$ >> card-$id; git add -A; git commit -qm "Card $id"; karr handoff $id > /dev/null"#;

/// What a person does after each round: they answer each question, send each pull request back once, and then merge it.
fn act_as_the_owner(site: &Site, board: &Repo) {
    for issue in (1..=ISSUES).filter(|issue| site.comments(*issue).len() == 1) {
        site.comment("owner", issue, "The answer");
    }
    for pull in site.pulls().iter().filter(|pull| pull["state"] == "open") {
        let (number, id) =
            (pull["number"].as_u64().unwrap(), pull["head"]["ref"].as_str().unwrap()[5..].parse().unwrap());
        let (card, has_heard) = (board.card(id), body(board, id).contains("One more thing"));
        if site.comments(number).is_empty() {
            site.comment("owner", number, "One more thing");
        } else if has_heard
            && card["status"] == "review"
            && card["commit"] == pull["head"]["sha"]
            && id % 3 != 0
        {
            site.squash(number);
        } else if has_heard && card["status"] == "review" && card["commit"] == pull["head"]["sha"] {
            site.command(&["accept", &id.to_string()]).run();
        }
    }
}

#[test]
#[ignore = "needs Gitea"]
fn two_machines_that_are_killed_do_everything_once() {
    let seed = std::env::var("FAULT_SEED").map_or(17, |seed| seed.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(seed);
    let settings = json!({"command": AGENT, "verify": "true", "parallel": 2, "max_attempts": 50, "max_card_runs": 0, "cooldown_base": 0});
    let site = Site::new(Kind::Gitea, &[], settings);
    let (two, watcher) = (site.clone("writer", "two"), site.clone("owner", "watcher"));
    two.settings(site.settings.clone());
    // The second machine has a token of another account's.
    let other = site.world.machine("m2", json!({"dirs": [two.path], "concurrent": 2}));
    site.world.config(json!({"concurrent": 2}));
    (1..=ISSUES).for_each(|issue| _ = site.order(if issue % 2 == 0 { "Unclear" } else { "Plain" }));

    let (began, mut kills) = (Instant::now(), 0);
    while watcher.cards().is_empty()
        || watcher.cards().iter().any(|card| card["status"] != "done" || !card["forge"].is_null())
    {
        assert!(
            began.elapsed().as_secs() < 900,
            "seed {seed}: {:#?}\n{}\n{}",
            watcher.cards(),
            site.board.log(),
            two.log()
        );
        let second =
            site.world.foundation(&["--config", &other]).env("SHOP_ACCESS", &site.tokens["writer"]).start();
        let mut ticks = [site.command(&[]).start(), second];
        while !ticks.iter_mut().all(Running::has_ended) {
            let kill_at = Instant::now() + Duration::from_millis(rng.u64(..5000));
            until(|| Instant::now() >= kill_at || ticks.iter_mut().all(Running::has_ended));
            kills += usize::from(kills < MOST_KILLS && site.world.kill_one(&mut rng));
        }
        watcher.karr(&["sync", "--pull"]);
        act_as_the_owner(&site, &watcher);
    }
    until(|| site.world.processes().is_empty());

    let logs = format!("seed {seed}:\n{}\n{}", site.board.log(), two.log());
    let mut issues = Vec::from_iter(watcher.cards().iter().map(|card| card["issue_url"].to_string()));
    issues.sort();
    issues.dedup();
    assert_eq!([watcher.cards().len(), issues.len()], [ISSUES as usize; 2], "{logs}");
    assert_eq!(site.targets(), ["merged main"; ISSUES as usize], "{logs}");
    for card in watcher.cards() {
        let number = |field: &str| card[field].as_str().unwrap().rsplit('/').next().unwrap().parse().unwrap();
        let (asked, heard) = (usize::from(card["title"] == "Unclear"), |words| {
            card["body"].as_str().unwrap().matches(words).count()
        });
        let comments =
            [site.comments(number("issue_url")).len(), site.comments(number("pull_request")).len()];
        assert_eq!(
            (comments, heard("The answer"), heard("One more thing")),
            ([2 * asked, 1], asked, 1),
            "{card}\n{logs}"
        );
        assert!(!site.is_open(number("issue_url")));
    }
    assert_eq!(
        (site.branches(), site.files_on_main().matches("card-").count()),
        ("main".into(), ISSUES as usize)
    );
    let [first, second] = [&site.board, &two].map(|repo| repo.log().matches("FORGE task").count());
    println!(
        "seed {seed}: {kills} kills, and {first} and {second} steps on the forge in {:.0?}",
        began.elapsed()
    );
    assert!(kills > 0 && first > 0 && second > 0, "seed {seed} has not tried what it is for");
}
