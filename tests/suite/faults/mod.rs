//! The fault campaign: rounds of random faults against a working fleet, each followed by a check of every
//! promise. It needs `unshare` to be allowed a user and a mount namespace, so it runs only when asked:
//!
//!     FAULTS=1000 FAULT_SEED=1 cargo test --test suite faults::campaign -- --ignored --nocapture
//!
//! Round N has the seed `FAULT_SEED` + N. A seed gives the dice, but not the moments at which processes get the
//! processor, so each failure that a campaign has found has a test of its own beside it.

mod clock;
mod disk;
mod fleet;
mod gaps;
mod history;
mod owner;
mod promises;
mod shop;
mod stages;
mod storm;
mod work;

use std::collections::BTreeMap;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use fleet::Fleet;
use history::History;
use promises::Audit;
use storm::Storm;

use crate::world::Run;

const FAULTS_PER_ROUND: usize = 50;
/// How long the fleet may go without getting further. It outlasts a board's first rest.
const PATIENCE: Duration = Duration::from_secs(75);
/// A fleet that is still busy this long after the last fault goes round in a circle.
const LONGEST_CALM: Duration = Duration::from_secs(900);

#[test]
#[ignore = "needs a mount namespace, and minutes"]
fn campaign() {
    disk::with_own_mounts(|| {
        let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
        let (total, first_seed) = (setting("FAULTS", 100) as usize, setting("FAULT_SEED", 1u64));
        let (began, mut counts, mut failed) = (Instant::now(), BTreeMap::new(), Vec::new());
        for (seed, done) in (first_seed..).zip((0..total).step_by(FAULTS_PER_ROUND)) {
            let (mut dice, round_began) = (Rng::with_seed(seed), Instant::now());
            let fleet = Fleet::new(&mut dice);
            let faults = Storm::rage(&fleet, dice, FAULTS_PER_ROUND.min(total - done));
            let audit = calm(&fleet);
            let history = History::of(&fleet, &audit);
            let broken = audit.broken_promises(&history);
            let landings = history.moves.iter().filter(|push| !push.brought.is_empty());
            let events = audit.events().into_iter().chain(landings.map(|_| "landing".to_owned()));
            for event in faults.iter().map(|fault| format!("fault {fault:?}")).chain(events) {
                *counts.entry(event).or_insert(0) += 1;
            }
            println!("seed {seed}: {} promises broken, in {:.0?}", broken.len(), round_began.elapsed());
            if !broken.is_empty() {
                println!("  {}\n  {}", broken.join("\n  "), keep(&fleet, seed));
                failed.push(seed);
            }
        }
        println!("{total} faults in {} s: {counts:?}", began.elapsed().as_secs());
        assert!(failed.is_empty(), "promises were broken with the seeds {failed:?}");
        for event in ["agent run", "answer", "landing"] {
            assert!(counts.contains_key(event), "with no {event}, the campaign has not tried what it is for");
        }
    });
}

/// Only the timer works now, and people who settle what waits for them, until all is done or nothing changes any more.
fn calm(fleet: &Fleet) -> Audit<'_> {
    fleet.note("calm");
    let (began, mut seen) = (Instant::now(), BTreeMap::new());
    let mut is_over = |audit: &Audit| {
        let open = audit.unfinished();
        let is_finished = open.is_empty();
        let first_seen = *seen.entry((open, audit.events().len())).or_insert_with(Instant::now);
        is_finished || first_seen.elapsed() > PATIENCE || began.elapsed() > LONGEST_CALM
    };
    loop {
        for machine in &fleet.machines {
            fleet.start_tick(machine);
            fleet.start_chain(machine);
        }
        fleet.answer_questions(&fleet.machines[0]);
        wait_for(4 * PATIENCE, || fleet.machines.iter().all(|machine| machine.load() == 0));
        owner::settle(fleet, |machine, act| fleet.run_script(machine, "owner.sh", act));
        if is_over(&Audit::of(fleet)) {
            wait_for(PATIENCE, || fleet.machines.iter().all(|machine| fleet.processes(machine).is_empty()));
            // A supervisor whose tick was killed may have had more to say.
            let audit = Audit::of(fleet);
            if is_over(&audit) {
                return audit;
            }
        }
        sleep(Duration::from_millis(300));
    }
}

/// Gives up quietly: the audit says what is amiss.
fn wait_for(patience: Duration, condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() && began.elapsed() < patience {
        sleep(Duration::from_millis(50));
    }
}

fn keep(fleet: &Fleet, seed: u64) -> String {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("faults-{seed}-{}", std::process::id()));
    fleet.world.command("cp").arg("-a").arg(&fleet.world.root).arg(&copy).run();
    format!("{} is a copy of that fleet; its story is in out/evidence", copy.display())
}
