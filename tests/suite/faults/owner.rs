//! The owner of the shop, who has second thoughts at night and settles what is left in the morning. `owner.sh` types
//! the commands.

use fastrand::Rng;

use super::fleet::{Fleet, Machine};
use super::shop::{self, SHOP};
use crate::world::{Run, Value, write};

/// About half of the cards the owner never takes back a veto, so that the audit can tell one that was overruled.
pub fn is_firm_about(card: u64) -> bool {
    card.is_multiple_of(2)
}

/// Whether a person has stopped work on this version of a card.
pub fn is_vetoed(card: &Value) -> bool {
    let is_stopped = card["blocked"] == true && card["blocked_by"].is_null();
    is_stopped || card["status"] == "archived" || card["status"] == "backlog"
}

/// Does something to one of the cards that have just taken a step, as those have most to show.
pub fn have_a_whim(fleet: &Fleet, machine: &Machine, dice: &mut Rng) {
    let steps = shop::steps(&fleet.world);
    let Some(&card) = dice.choice(&steps[steps.len().saturating_sub(2)..]) else { return };
    let acts: &[&str] = if is_firm_about(card) {
        &["stop", "reject", "archive", "shelve", "accept", "accept", "accept"]
    } else {
        &["stop", "shelve", "revise", "revise", "restart", "restart", "unblock", "accept", "accept"]
    };
    fleet.start_script(machine, "owner.sh", &[dice.choice(acts).unwrap(), &card.to_string()]);
}

/// Pushes a harmless commit to the base from a third clone, unless a landing is quicker.
pub fn push_own_work(fleet: &Fleet, name: &str) {
    let desk = fleet.desk();
    desk.git(&["fetch", "-q", "origin", "main"]);
    desk.git(&["reset", "-q", "--hard", "FETCH_HEAD"]);
    write(&desk.path.join(name), "the owner's\n");
    desk.git(&["add", name]);
    desk.git(&["commit", "-qm", "The owner's own work"]);
    desk.command("git").args(["push", "-q", "origin", "HEAD:main"]).run();
}

/// Gives each card that waits for a person what it waits for, and leaves the others alone. `act` starts `owner.sh`.
pub fn settle(fleet: &Fleet, act: impl Fn(&Machine, &[&str])) {
    let cards = fleet.remote(SHOP).cards();
    let [north, south] = &fleet.machines;
    for card in cards.iter().filter(|card| card["title"] != "remarks") {
        let (id, status) = (card["id"].as_str().unwrap(), card["status"].as_str().unwrap());
        // A check that was killed has failed, so a card can be blocked by its `on_done`.
        let is_held = is_vetoed(card) || card["blocked_by"] == "on_done";
        let is_archived =
            |id: &&Value| cards.iter().any(|card| card["id"] == **id && card["status"] == "archived");
        match (status, card["depends_on"].as_array().into_iter().flatten().find(is_archived)) {
            ("archived", _) => {}
            ("done", _) if card["blocked"] == false => {}
            _ if is_held && is_firm_about(id.parse().unwrap()) => act(north, &["archive", id]),
            ("backlog", _) => act(north, &["unshelve", id]),
            _ if is_held => act(north, &["unblock", id]),
            (_, Some(dropped)) => act(north, &["untie", id, dropped.as_str().unwrap()]),
            // Only the machine that has checked a card knows all that holds it.
            ("review", _) => [north, south].into_iter().for_each(|machine| act(machine, &["judge", id])),
            _ => {}
        }
    }
}
