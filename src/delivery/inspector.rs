//! Gathers the evidence of a board's cards, from the cards, the repository and this machine's records. It uses no
//! network, and moves no ref.

use std::cell::OnceCell;

use anyhow::{Context, Result};
use serde_json::Value;
use tracing::info;

use super::flags::{self, Flag, Guarded};
use super::obstacle::Version;
use super::weakening::weakens_tests;
use super::{Delivery, Evidence, Obstacle, Review, Stage, Store, policy};
use crate::base::clock::{self, Time};
use crate::base::{secrets, text};
use crate::board::{Card, Field, parse_time};
use crate::config::{Config, Workspace};
use crate::git::{Commit, FileChange, Merge};
use crate::ledger::{Ledger, runs};
use crate::run::{BoardFacts, Checkout, LONGEST_NOTE};
use crate::workspace::{self, Offer, Whereabouts, Workspaces};

/// What the field `verified` holds for work that is no commit of its own.
pub(super) const IN_THE_CHECKOUT: &str = "checkout";

pub struct Inspector<'a> {
    config: &'a Config,
    pub(super) checkout: &'a Checkout,
    pub(super) facts: &'a BoardFacts,
    pub(super) workspaces: Workspaces<'a>,
    ledger: OnceCell<Option<Ledger>>,
}

impl<'a> Inspector<'a> {
    pub fn new(config: &'a Config, checkout: &'a Checkout, facts: &'a BoardFacts) -> Result<Inspector<'a>> {
        let workspaces = checkout.workspaces(config, &facts.settings);
        let workspaces =
            workspaces.with_context(|| format!("{} is no git repository", checkout.path.display()))?;
        Ok(Inspector { config, checkout, facts, workspaces, ledger: OnceCell::new() })
    }

    /// What cannot be read is its obstacle.
    pub fn evidence(&self, card: &Card) -> Evidence {
        let mut evidence = self.said_by(card);
        if let Err(error) = self.look_at_work(card, &mut evidence) {
            evidence.obstacle = Some(Obstacle::Trouble(format!("{error:#}")));
        }
        if card.blocked {
            evidence.obstacle = Some(Obstacle::Blocked(secrets::mask(card.why_blocked())));
        }
        evidence
    }

    /// The card's own change as a unified diff. Empty if it has no commit here.
    pub fn diff(&self, card: &Card) -> Result<String> {
        self.offer(card)?
            .map_or(Ok(String::new()), |offer| self.workspaces.repo().patch(offer.start, offer.tree))
    }

    /// Whether its commit has to be fetched before there is anything to show.
    pub fn lacks_work(&self, card: &Card) -> bool {
        matches!(self.workspaces.whereabouts(card), Ok(Whereabouts::Elsewhere(_)))
    }

    pub(super) fn offer(&self, card: &Card) -> Result<Option<Offer>> {
        self.workspaces.whereabouts(card)?.commit().map(|commit| self.offer_of(card, commit)).transpose()
    }

    /// The commit that it names, or the later one that a person has accepted.
    pub(super) fn commit_to_land(&self, card: &Card) -> Result<Option<Commit>> {
        match self.acceptance(card)? {
            Some((approval, _)) => Ok(Some(approval.commit)),
            None => Ok(self.workspaces.whereabouts(card)?.commit()),
        }
    }

    pub(super) fn offer_of(&self, card: &Card, commit: Commit) -> Result<Offer> {
        let base = self.workspaces.base_of(card, self.facts.settings.base.as_deref())?;
        self.workspaces.offer(card, commit, base, &self.facts.board)
    }

    /// This machine's last delivery of the card, if that is the one which the card names.
    pub(super) fn delivery_of(&self, card: &Card) -> Result<Option<Delivery>> {
        Ok(Store::of(self.checkout).latest(card.id)?.filter(|delivery| delivery.is_named_by(card)))
    }

    fn said_by(&self, card: &Card) -> Evidence {
        let field = |field| card.field(field).map(str::to_owned);
        Evidence {
            card: card.id,
            title: card.title.clone(),
            branch: field(Field::Branch),
            commit: field(Field::Commit),
            verified: card.field(Field::Verified)
                == Some(card.field(Field::Commit).unwrap_or(IN_THE_CHECKOUT)),
            note: field(Field::HandoffNote).or_else(|| last_note(card)).map(|note| without_fences(&note)),
            review: Review::on(card),
            cost_usd: self.cost_of(card),
            pull_request: field(Field::PullRequest),
            ..Evidence::default()
        }
    }

    fn cost_of(&self, card: &Card) -> Option<f64> {
        let quietly = |error: &anyhow::Error| info!("{error:#}");
        let ledger = self
            .ledger
            .get_or_init(|| Ledger::open_existing(&self.config.state_dir).inspect_err(quietly).ok()?);
        let (path, since) =
            (self.checkout.real_path(), parse_time(&card.created).unwrap_or(Time::UNIX_EPOCH));
        runs::cost_of_card(ledger.as_ref()?.connection(), (&path, card.id), since)
            .inspect_err(quietly)
            .ok()?
    }

    fn look_at_work(&self, card: &Card, evidence: &mut Evidence) -> Result<()> {
        // Looking may run git, which a stranger's settings could make start any program.
        if let Some(why) = &self.facts.distrust {
            anyhow::bail!("its board is {why}");
        }
        let commit = match self.workspaces.whereabouts(card)? {
            Whereabouts::Here(commit) => commit,
            Whereabouts::Elsewhere(commit) => {
                let machine = card.field(Field::WorkOn).map(str::to_owned);
                evidence.obstacle = Some(Obstacle::Elsewhere { commit, machine });
                return Ok(());
            }
            Whereabouts::Nowhere => {
                let should_have_one = self.facts.settings.workspace == Workspace::Worktree
                    || card.field(Field::WorkOn).is_some();
                evidence.obstacle = should_have_one.then_some(Obstacle::NoWork);
                return Ok(());
            }
        };
        let accepted = self.accepted_commit(card)?;
        evidence.verified &= accepted.is_none_or(|accepted| accepted == commit);
        let commit = accepted.unwrap_or(commit);
        let (offer, delivery) = (self.offer_of(card, commit)?, self.delivery_of(card)?);
        let branch = (!self.workspaces.is_branch_deleted(card.id)?).then(|| workspace::branch(card.id));
        (evidence.branch, evidence.commit) = (branch, Some(commit.to_string()));
        evidence.base = Some(offer.base.name.clone());
        evidence.beneath = offer.cards_beneath();
        let conflicts = match self.merge_of(&offer)? {
            Merge::Clean(_) => Vec::new(),
            Merge::Conflicts(paths) => paths,
        };
        evidence.files = self.workspaces.repo().changes(offer.start, offer.tree)?;
        evidence.flags = self.flags(&offer, &evidence.files, conflicts)?;
        evidence.flags.extend(self.forge_flags(card, &offer)?);
        evidence.is_unchanged = self.is_unchanged(card, &offer)?;
        evidence.obstacle = self.moved(card, &offer)?.or_else(|| self.obstacle(&offer, delivery.as_ref()));
        if let Some(Stage::Unlanded(why)) = delivery.as_ref().map(|delivery| &delivery.stage) {
            evidence.last_try = Some(secrets::mask(why));
        }
        let objection = if accepted.is_some() {
            evidence.beneath.first().map(|id| policy::Objection::Dependency(*id))
        } else if self.facts.settings.lands_by_itself() {
            policy::objection(card, evidence, delivery.as_ref(), self.facts, clock::now())
        } else {
            return Ok(());
        };
        evidence.held =
            objection.map(|objection| objection.to_string()).or_else(|| self.forge_wait(card.id, commit));
        Ok(())
    }

    /// A merge of the base is no answer to what a person has said.
    fn is_unchanged(&self, card: &Card, offer: &Offer) -> Result<bool> {
        let repo = self.workspaces.repo();
        let Some(sent_back) = card.field(Field::SentBack).and_then(|id| repo.commit(id)) else {
            return Ok(false);
        };
        Ok(repo.leads_to(sent_back, offer.commit)
            && repo.subjects(offer.commit, [sent_back, offer.base.commit], 1)?.is_empty())
    }

    fn moved(&self, card: &Card, offer: &Offer) -> Result<Option<Obstacle>> {
        let Some(moved) = self.workspaces.moved_branches(card, offer.commit)?.into_iter().next() else {
            return Ok(None);
        };
        if self.workspaces.was_overtaken(card.id, offer.commit, moved.tip)? {
            return Ok(Some(Obstacle::Diverged(moved.name)));
        }
        let repo = self.workspaces.repo();
        let mut added = repo.subjects(moved.tip, [offer.commit, offer.base.commit], 100)?;
        if added.is_empty() && repo.leads_to(offer.commit, moved.tip) {
            added.push("a merge".to_owned());
        }
        Ok(Some(Obstacle::Moved { branch: moved.name, added }))
    }

    /// What the commit itself has against it.
    pub(super) fn obstacle(&self, offer: &Offer, delivery: Option<&Delivery>) -> Option<Obstacle> {
        let (repo, board) = (self.workspaces.repo(), &self.facts.board);
        let beneath = offer.beneath.iter().find_map(|&(id, work)| {
            let card = self.checkout.board.as_ref().and_then(|board| board.card(id).ok()?);
            let is_current = card.as_ref().is_some_and(|card| self.workspaces.still_has(card, work));
            let version = if is_current { Version::Current } else { Version::Replaced };
            Obstacle::beneath(
                (id, card.as_ref()),
                version,
                (&board.config, &self.facts.settings.skip_statuses),
            )
        });
        let change = delivery.and_then(|delivery| delivery.change.as_ref());
        // A rewritten branch may still have it, which only a process that knows the value can tell.
        let secret = change.and_then(|change| {
            let name = change.secret.clone()?;
            let is_known = secrets::known().iter().any(|variable| variable.name == name);
            (repo.leads_to(change.commit, offer.commit) || !is_known).then_some(name)
        });
        beneath.or(offer.has_dropped_base.then_some(Obstacle::DroppedBase)).or(secret.map(Obstacle::Secret))
    }

    fn flags(&self, offer: &Offer, files: &[FileChange], conflicts: Vec<String>) -> Result<Vec<Flag>> {
        let (repo, settings) = (self.workspaces.repo(), &self.facts.settings);
        let scripts_in = |tree, path| {
            Some(serde_json::from_slice::<Value>(&repo.file_in(tree, path)?).ok()?.get("scripts")?.clone())
        };
        let packages = files
            .iter()
            .map(|file| &file.path)
            .filter(|path| path.rsplit('/').next() == Some("package.json"));
        let packages = packages.filter(|path| scripts_in(offer.start, path) != scripts_in(offer.tree, path));
        let hooks = repo.setting("core.hooksPath");
        let guarded = Guarded {
            scripts: settings.setup.iter().chain(&settings.verify).map(String::as_str).collect(),
            hooks: hooks.as_deref().map(|dir| dir.trim_start_matches("./").trim_end_matches('/')),
            listed: &self.listed_in_protect(offer)?,
            new_package_scripts: &Vec::from_iter(packages.cloned()),
        };
        let versions =
            |path| [offer.start, offer.tree].map(|tree| repo.file_in(tree, path).unwrap_or_default());
        let weakened = files.iter().filter(|file| weakens_tests(file, || versions(&file.path)));
        Ok(flags::flags(files, weakened.map(|file| file.path.clone()).collect(), conflicts, &guarded))
    }

    /// Only git itself knows all that a pathspec can say.
    fn listed_in_protect(&self, offer: &Offer) -> Result<Vec<String>> {
        let pathspecs = &self.facts.settings.protect;
        if pathspecs.is_empty() || offer.is_empty() {
            return Ok(Vec::new());
        }
        let [from, to] = [offer.start, offer.tree].map(|tree| tree.0.to_string());
        let words = ["diff-tree", "-r", "--name-only", "-z", &from, &to, "--"].into_iter();
        let listing = self
            .workspaces
            .repo()
            .git(words.chain(pathspecs.iter().map(String::as_str)))
            .succeed()
            .context("`protect` cannot be used; correct it")?;
        Ok(listing.split_terminator('\0').map(str::to_owned).collect())
    }
}

/// A card that no run has handed off, such as triage's recommendation, has its news at the end of its body.
fn last_note(card: &Card) -> Option<String> {
    let last = card
        .body
        .rsplit("\n\n")
        .next()
        .filter(|last| !last.is_empty() && card.field(Field::Commit).is_none())?;
    Some(text::head(last, LONGEST_NOTE).to_owned())
}

fn without_fences(note: &str) -> String {
    let is_fence = |line: &&str| line.len() >= 3 && line.bytes().all(|byte| byte == b'`');
    Vec::from_iter(note.lines().filter(|line| !is_fence(line) && !line.is_empty())).join("\n")
}
