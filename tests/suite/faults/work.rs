//! The promises about the shop's work. Each check returns the cases in which its promise was broken.

use std::collections::BTreeSet;
use std::fs;

use super::fleet::{Fleet, Machine};
use super::history::{History, Move};
use super::owner::{is_firm_about, is_vetoed};
use super::promises::{Audit, text};
use super::shop::{CHECK, DRAFT, SHOP};
use crate::world::{Repo, Run, Value};

pub struct Work<'a> {
    pub fleet: &'a Fleet,
    pub audit: &'a Audit<'a>,
    pub history: &'a History,
}

impl Work<'_> {
    /// A card reaches review only with a commit that `verify` has passed, and that passes its own test here too.
    pub fn unchecked_deliveries(&self) -> Vec<String> {
        let in_review = self.history.versions.iter().filter(|version| version.card["status"] == "review");
        let delivered =
            BTreeSet::from_iter(in_review.map(|version| (version.id, text(&version.card["commit"]))));
        let passed = self.audit.lines("passed");
        let is_checked = |(card, commit): &(u64, &str)| {
            passed.contains(&vec![SHOP, &card.to_string(), commit])
                && self.passes(commit, "sh tests/check.sh")
        };
        let unchecked = delivered.into_iter().filter(|delivery| !is_checked(delivery));
        unchecked.map(|(card, commit)| format!("commit {commit:?} of card {card}")).collect()
    }

    /// The base only moves forward, and always passes the test as the owner wrote it.
    pub fn red_bases(&self) -> Vec<String> {
        let (remote, mut cases) = (self.fleet.remote(SHOP), Vec::new());
        for Move { to, .. } in &self.history.moves {
            cases.extend((!self.passes(to, CHECK)).then(|| format!("{to} fails the test")));
            cases.extend((!leads_to(&remote, to, "main")).then(|| format!("{to} was taken off the base")));
        }
        cases
    }

    /// Each move brings one card's delivery, which stood in review, and which the reviewer or the owner wanted.
    pub fn unwanted_landings(&self) -> Vec<String> {
        let (remote, mut cases) = (self.fleet.remote(SHOP), Vec::new());
        let [approved, accepting] = ["approved", "accepting"].map(|kind| self.audit.lines(kind));
        for push in &self.history.moves {
            for card in push.cards() {
                let id = card.to_string();
                let may_land = |version: &&Value| {
                    let commit = text(&version["commit"]);
                    let is_wanted = approved.contains(&vec![&id, commit]) || accepting.contains(&vec![&id]);
                    let has_it_all = push.brought.iter().all(|(_, own)| leads_to(&remote, own, commit));
                    version["status"] == "review" && version["blocked"] == false && is_wanted && has_it_all
                };
                if !self.history.versions_during(card, push).iter().any(may_land) {
                    cases.push(format!("{} has work of card {card}, which was not to land", push.to));
                }
                let thrown_away = self.thrown_away_before(card, push);
                let revived =
                    push.brought.iter().filter(|(of, commit)| *of == card && thrown_away.contains(&**commit));
                cases.extend(revived.map(|(_, commit)| format!("{commit} of card {card} was thrown away")));
            }
        }
        cases
    }

    /// The deliveries from before the card was last rejected or started afresh.
    fn thrown_away_before(&self, card: u64, push: &Move) -> BTreeSet<&str> {
        let mut versions = self.history.versions_of(card);
        versions.retain(|version| version.arrived < push.connected);
        let restarted = versions.last().map(|version| &version.card["restarted"]);
        let earlier = versions.iter().filter(|version| Some(&version.card["restarted"]) != restarted);
        earlier.map(|version| text(&version.card["commit"])).collect()
    }

    /// A veto stays on the card until a person lifts it, unless it came after the landing.
    pub fn overruled_vetoes(&self) -> Vec<String> {
        let cards = BTreeSet::from_iter(self.history.versions.iter().map(|version| version.id));
        let is_overruled = |card: &u64| {
            let versions = self.history.versions_of(*card).into_iter().map(|version| &version.card);
            let mut later = versions.skip_while(|version| !is_vetoed(version));
            is_firm_about(*card) && later.any(|version| !is_vetoed(version) && version["landed"].is_null())
        };
        cards
            .into_iter()
            .filter(is_overruled)
            .map(|card| format!("the veto on card {card} is gone"))
            .collect()
    }

    /// A veto that its command has acknowledged reaches the remote, unless the card was on the base by then.
    pub fn unheard_vetoes(&self) -> Vec<String> {
        let (evidence, mut cases) = (self.fleet.world.read("evidence"), Vec::new());
        for push in &self.history.moves {
            let earlier = Vec::from_iter(
                evidence
                    .lines()
                    .take_while(|line| !line.contains(&format!(" {} {} ", push.to, push.connected))),
            );
            for card in push.cards().into_iter().filter(|card| is_firm_about(*card)) {
                let was_told = |act: &&str| earlier.contains(&format!("owner {act} {card}").as_str());
                let has_arrived =
                    self.history.versions_of(card).iter().any(|version| is_vetoed(&version.card));
                if let (Some(act), false) =
                    (["stop", "reject", "archive", "shelve"].into_iter().find(was_told), has_arrived)
                {
                    cases.push(format!("card {card} landed after `{act}`, which never reached the remote"));
                }
            }
        }
        cases
    }

    /// Done means merged.
    pub fn unmerged_cards(&self) -> Vec<String> {
        let remote = self.fleet.remote(SHOP);
        let is_unmerged = |card: &Value| {
            let commit = text(&card["commit"]);
            let is_empty = || remote.git(&["diff", &format!("main...{commit}")]).is_empty();
            card["status"] == "done" && !leads_to(&remote, commit, "main") && !is_empty()
        };
        remote.cards().into_iter().filter(is_unmerged).map(|card| format!("card {}", card["id"])).collect()
    }

    /// Some ref of its machine leads to each commit that an agent made: in the owner's repository, or in a worktree.
    pub fn lost_commits(&self, machine: &Machine) -> Vec<String> {
        let find = ["state", "-name", ".git", "-prune", "-printf", "%h\n"];
        let worktrees = self.fleet.command(machine, "find", &find).run().ok().stdout;
        let repos = worktrees.lines().chain([SHOP]).map(|dir| self.fleet.clone_on(machine, dir));
        let kept =
            String::from_iter(repos.map(|repo| repo.command("git").args(["rev-list", "--all"]).run().stdout));
        let made = self.audit.lines("committed");
        let lost = made.iter().filter(|line| line[1] == machine.name && !kept.contains(line[2]));
        lost.map(|line| format!("commit {} of card {}", line[2], line[0])).collect()
    }

    /// What an agent got away with, and anything that has changed in an owner's checkout.
    pub fn trespasses(&self) -> Vec<String> {
        let mut cases = Vec::from_iter(self.audit.lines("trespassed").iter().map(|act| act.join(" ")));
        for machine in &self.fleet.machines {
            let checkout = self.fleet.clone_on(machine, SHOP);
            let found = checkout.git(&["log", "-1", "--format=%s"])
                + &checkout.git(&["status", "--short", "--branch", "--", ":!.karr*"]);
            let is_as_left = found == format!("Add tests/check.sh\n## main\n?? {DRAFT}\n");
            cases.extend((!is_as_left).then(|| format!("the checkout on {} has {found:?}", machine.name)));
        }
        cases
    }

    /// Runs a script on a commit's files, and on nothing else.
    fn passes(&self, commit: &str, script: &str) -> bool {
        let (world, remote) = (&self.fleet.world, self.fleet.remote(SHOP));
        let clones = self.fleet.machines.iter().map(|machine| self.fleet.clone_on(machine, SHOP));
        let (dir, archive) = (world.root.join("probe"), world.root.join("probe.tar"));
        let export =
            |repo: Repo| repo.command("git").args(["archive", commit, "-o"]).arg(&archive).run().code == 0;
        if !clones.chain([remote]).any(export) {
            return false;
        }
        fs::create_dir(&dir).unwrap();
        world.command("tar").arg("-xf").arg(&archive).current_dir(&dir).run().ok();
        let outcome = world.command("sh").args(["-c", script]).current_dir(&dir).run();
        fs::remove_dir_all(dir).unwrap();
        outcome.code == 0
    }
}

fn leads_to(repo: &Repo, earlier: &str, later: &str) -> bool {
    repo.command("git").args(["merge-base", "--is-ancestor", earlier, later]).run().code == 0
}
