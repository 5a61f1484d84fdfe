//! Two machines land thirty cards while their processes are killed. The base must pass its check at every commit that
//! it has ever pointed at, and each card must land exactly once.
//!
//! `FAULT_SEED` gives other cards and other kills. What the processes are doing at each kill is up to the clock.

use std::time::{Duration, Instant};

use super::*;

const CARDS: u64 = 30;
const MOST_KILLS: usize = 40;

/// No two cards may hold the same slot, and no conflict may be left in a file.
const VERIFY: &str =
    r#"! grep -rq '^<<<<<<<' . --exclude-dir=.git && [ -z "$(cat slot-* 2>/dev/null | sort | uniq -d)" ]"#;

/// The title says what the card does beside adding its own file. It resolves a conflict by keeping both sides, and
/// takes the lowest slot that is free in its worktree, which another card may take at the same time.
const AGENT: &str = r#"id=$KARR_TASK; karr move $id in-progress > /dev/null
[ ! -e shared ] || sed -i '/^<<<<<<<\|^=======\|^>>>>>>>/d' shared
echo $id > card-$id
case $PROMPT in
*Conflicting*) grep -qsx $id shared || echo $id >> shared ;;
*Clashing*) rm -f slot-$id; n=1; while cat slot-* 2>/dev/null | grep -qx $n; do n=$((n + 1)); done; echo $n > slot-$id ;;
esac
git add -A; git commit -qm "Card $id"; karr handoff $id > /dev/null"#;

fn deck(rng: &mut fastrand::Rng) -> Vec<Value> {
    let card = |id: u64| match id % 6 {
        1 | 2 if id % 12 < 6 => json!({"title": "Conflicting"}),
        1 | 2 => json!({"title": "Clashing"}),
        4 | 5 => json!({"title": "Stacked", "depends_on": [id - rng.u64(1..3)]}),
        _ => json!({"title": "Plain"}),
    };
    (1..=CARDS).map(card).collect()
}

#[test]
fn two_machines_land_thirty_cards_through_kills_and_the_base_never_breaks() {
    let seed = std::env::var("FAULT_SEED").map_or(16, |seed| seed.parse().unwrap());
    let (world, mut rng) = (World::new(), fastrand::Rng::with_seed(seed));
    let settings = json!({
        "mode": "ticket", "workspace": "worktree",
        "command": AGENT, "verify": VERIFY, "stack": 2, "parallel": 2, "land": "review", "max_attempts": 50,
        "max_card_runs": 0, "cooldown_base": 0,
    });
    let one = shop(&world, &deck(&mut rng), settings.clone());
    let origin = publish(&world, &one);
    origin.git(&["config", "core.logAllRefUpdates", "true"]);
    let two = clone(&world, &origin, "two");
    std::fs::copy(one.path.join(".karr"), two.path.join(".karr")).unwrap();
    let machines = [("m1", &one), ("m2", &two)]
        .map(|(name, repo)| (world.machine(name, json!({"dirs": [repo.path], "concurrent": 2})), repo));

    let (began, mut kills, mut is_landing) = (Instant::now(), 0, false);
    while origin.statuses().iter().any(|status| status != "done") {
        let is_overdue = began.elapsed() > Duration::from_secs(600);
        assert!(!is_overdue, "seed {seed}: {:#?}\n{}\n{}", origin.cards(), one.log(), two.log());
        let waiting = (1..=CARDS).zip(origin.statuses()).filter(|(_, status)| status == "review");
        let waiting = Vec::from_iter(waiting.map(|(id, _)| id.to_string()));
        // Nothing lands until two pairs of each kind wait, so that some are sure to collide.
        if !is_landing
            && ["1", "2", "7", "8", "13", "14", "19", "20"]
                .iter()
                .all(|id| waiting.iter().any(|card| card == id))
        {
            is_landing = true;
            [&one, &two]
                .iter()
                .for_each(|repo| repo.settings(overlay(settings.clone(), &json!({"land": "auto"}))));
        }
        let mut running = Vec::new();
        for (config, repo) in &machines {
            running.push(world.foundation(&["--config", config]).start());
            // A person on each machine accepts whatever waits, against the other and against `land: auto`.
            if is_landing && !waiting.is_empty() && rng.bool() {
                running
                    .push(repo.command(BINARY).args(["--config", config, "accept"]).args(&waiting).start());
            }
        }
        while !running.iter_mut().all(Running::has_ended) {
            let kill_at = Instant::now() + Duration::from_millis(rng.u64(..1500));
            until(|| Instant::now() >= kill_at || running.iter_mut().all(Running::has_ended));
            let most = if is_landing { MOST_KILLS } else { MOST_KILLS / 4 };
            kills += usize::from(kills < most && world.kill_one(&mut rng));
        }
    }
    until(|| world.processes().is_empty());

    let bases = origin.git(&["log", "--walk-reflogs", "--format=%H", "main"]);
    let probe = clone(&world, &origin, "probe");
    let mut later = tip(&origin, "main");
    for base in bases.lines() {
        probe.git(&["merge-base", "--is-ancestor", base, &later]);
        probe.git(&["checkout", "-q", base]);
        assert_eq!(probe.command("sh").args(["-c", VERIFY]).run().code, 0, "seed {seed}: {base} is red");
        // Each move brings exactly one card that the base did not have.
        let brought = origin.git(&["diff", "--name-only", base, &later, "--", "card-*"]);
        assert_eq!(brought.lines().count(), usize::from(base != later), "seed {seed}: {base}..{later}");
        later = base.to_owned();
    }
    assert_eq!(bases.lines().count() as u64, CARDS, "seed {seed}");
    for (id, card) in (1..).zip(origin.cards()) {
        origin.git(&["merge-base", "--is-ancestor", card["commit"].as_str().unwrap(), "main"]);
        assert_eq!(origin.git(&["show", &format!("main:card-{id}")]), format!("{id}\n"));
        let is_shared = origin.git(&["show", "main:shared"]).lines().any(|line| line == u64::to_string(&id));
        assert_eq!(is_shared, card["title"] == "Conflicting", "seed {seed}: card {id}");
    }
    let logs = one.log() + &two.log();
    let [conflicts, failures] =
        ["it conflicts with", "fails the check"].map(|words| logs.matches(words).count());
    println!(
        "seed {seed}: {kills} kills, {conflicts} conflicts and {failures} failed merges in {:.0?}",
        began.elapsed()
    );
    assert!(kills > 0 && conflicts > 0 && failures > 0, "seed {seed} has not tried what it is for");
}
