//! A plan as it is typed: checked whole before anything is written, and then written in place of the chain.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::precheck::Fact;
use super::step::{Kind, Step, StepState};
use super::store::{self, HEADER, Hub, STEPS, mapping, step_ref};
use super::sync::Written;
use crate::base::clock;
use crate::base::files::MEGABYTE;
use crate::base::text::{head, nearest, some_of};
use crate::base::yaml::{self, Map, Node};
use crate::git::{RefUpdate, Refs};

const MOST_STEPS: usize = 10_000;
/// How many steps an error names.
const MOST_NAMED: usize = 30;
const TOP_KEYS: [&str; 4] = ["steps", "limits", "note", "planner"];
/// A step or header leaves this much of a ref's megabyte to the keys that are added later.
const LARGEST_DOCUMENT: usize = MEGABYTE * 3 / 4;

pub struct Plan {
    /// In the order of the document.
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
    /// `limits`, `note` and `planner`.
    header: Map,
}

impl Plan {
    /// The most bytes that a plan may have.
    pub const LARGEST: usize = 16 * MEGABYTE;

    pub fn parse(text: &str) -> Result<Plan> {
        // JSON first: it writes an emoji as two escapes, which YAML does not accept.
        let document = yaml::parse_json(text).unwrap_or_else(|| yaml::parse_within(text, Plan::LARGEST))?;
        let (items, header) = split(document)?;
        let count = items.len();
        ensure!(count <= MOST_STEPS, "it has {count} steps, and the limit is {MOST_STEPS}; split it up");
        check_size(&header)?;
        let steps =
            (1..).zip(items).map(|(place, item)| read_step(place, item)).collect::<Result<Vec<_>>>()?;
        check_graph(&steps)?;
        Ok(Plan { warnings: steps.iter().flat_map(doubts).collect(), steps, header })
    }

    pub fn in_step_order(&self) -> Vec<&Step> {
        let mut steps: Vec<&Step> = self.steps.iter().collect();
        steps.sort_by(|a, b| a.order().cmp(&b.order()));
        steps
    }
}

impl Hub {
    /// Everything that [`Hub::write_plan`] would refuse, without writing.
    pub fn rehearse_plan(&self, force: bool) -> Result<()> {
        self.pull_or_warn();
        self.replaceable_steps(force).map(drop)
    }

    /// Replaces the chain, and returns the new one's id.
    pub fn write_plan(&self, plan: &Plan, force: bool) -> Result<Written<String>> {
        self.write(|| {
            let mut old = self.replaceable_steps(force)?;
            let now = clock::now();
            let chain = format!("{}-{}", now.format("%Y%m%dT%H%M%SZ"), store::random_suffix());
            let text_of = |step: &Step| {
                let mut fields = step.fields.clone();
                fields.insert("chain".to_owned(), chain.as_str().into());
                yaml::emit(&Node::Map(fields))
            };
            let commits =
                self.repo.store_all(&plan.steps.iter().map(text_of).collect::<Result<Vec<_>>>()?)?;
            let mut written = Vec::new();
            for (step, commit) in plan.steps.iter().zip(commits) {
                let name = step_ref(&step.id);
                written.push(RefUpdate { expected: old.remove(&name), name, new: Some(commit) });
            }
            let mut header = plan.header.clone();
            header.extend(mapping([
                ("id", Some(chain.as_str().into())),
                ("created", Some(clock::utc_stamp(now).into())),
            ]));
            header.extend(self.outdated_questions(&plan.steps, now)?);
            // The header comes last: until it is in place, none of the new steps is ready.
            written.push(self.replacement(HEADER.to_owned(), self.repo.target(HEADER)?, header)?);
            let deleted =
                old.into_iter().map(|(name, old)| RefUpdate { name, expected: Some(old), new: None });
            Ok((deleted.chain(written).collect(), chain))
        })
    }

    fn replaceable_steps(&self, force: bool) -> Result<Refs> {
        let stored = self.repo.list(STEPS)?;
        let is_running = |version| {
            store::document(&self.repo, version)
                .is_ok_and(|step| StepState::of(&step).ok() == Some(StepState::Running))
        };
        let running = stored.iter().filter(|(_, version)| !force && is_running(**version));
        let running: Vec<&str> = running.map(|(name, _)| &name[STEPS.len()..]).collect();
        ensure!(
            running.is_empty(),
            "the plan is refused: step(s) {} still running. Wait, or replace the chain anyway with --force",
            some_of(&running, MOST_NAMED)
        );
        Ok(stored)
    }
}

/// The steps, and what else the top level holds.
fn split(document: Node) -> Result<(Vec<Node>, Map)> {
    let mut top = match document {
        Node::Map(top) => top,
        Node::List(_) => Map::from([("steps".to_owned(), document)]),
        _ if document.is_null() => bail!("it is empty; give a list of steps"),
        _ => bail!("it is a single value; give a list of steps, or a mapping with `steps`"),
    };
    if let Some(key) = top.keys().find(|key| !TOP_KEYS.contains(&key.as_str())) {
        match nearest(key, TOP_KEYS) {
            Some(near) => bail!("unknown top-level key `{key}`; did you mean `{near}`?"),
            None => bail!("unknown top-level key `{key}`; a plan has only {}", TOP_KEYS.join(", ")),
        }
    }
    top.retain(|_, value| !value.is_null());
    let steps = match top.remove("steps") {
        Some(Node::List(steps)) if !steps.is_empty() => steps,
        Some(Node::List(_)) | None => bail!("it has no steps"),
        Some(_) => bail!("`steps` is no list; start each step with `- `"),
    };
    let is_mapping = top.get("limits").is_none_or(|limits| limits.as_map().is_some());
    ensure!(is_mapping, "`limits` is no mapping; write it like {{concurrent: 2}}");
    for key in ["note", "planner"] {
        ensure!(
            top.get(key).is_none_or(|value| value.as_str().is_some()),
            "`{key}` takes text, not a list or mapping"
        );
    }
    Ok((steps, top))
}

fn read_step(place: usize, item: Node) -> Result<Step> {
    let name = match item.get("id").and_then(Node::as_str).filter(|id| !id.trim().is_empty()) {
        Some(id) => format!("step '{}'", head(id, 80)),
        None => format!("step number {place}"),
    };
    let read = || {
        let Node::Map(fields) = item else { bail!("it is no mapping; write it like {{id: a, kind: plan}}") };
        check_size(&fields)?;
        let step = Step::read(fields)?;
        let kind = step.kind_name();
        ensure!(step.kind != Kind::Unknown, "the kind {kind:?} is none of ticket, shell, question and plan");
        Ok(step)
    };
    read().context(name)
}

fn check_size(fields: &Map) -> Result<()> {
    let size = yaml::emit(&Node::Map(fields.clone()))?.len();
    ensure!(size <= LARGEST_DOCUMENT, "its {size} bytes are more than the limit of {LARGEST_DOCUMENT}");
    Ok(())
}

/// Unique ids, needs that exist, and no cycle. It does not recurse, so a plan may be one long line.
fn check_graph(steps: &[Step]) -> Result<()> {
    let mut places = HashMap::new();
    for (place, step) in steps.iter().enumerate() {
        ensure!(places.insert(step.id.as_str(), place).is_none(), "step '{}': duplicate id", step.id);
    }
    let mut dependents = vec![Vec::new(); steps.len()];
    for (place, step) in steps.iter().enumerate() {
        for need in &step.needs {
            let unknown = || {
                let hint = if need.contains([',', ' ']) { "; write several as a list: [a, b]" } else { "" };
                anyhow!("step '{}': it needs '{need}', which is no step of this plan{hint}", step.id)
            };
            dependents[*places.get(need.as_str()).ok_or_else(unknown)?].push(place);
        }
    }
    let mut unmet: Vec<usize> = steps.iter().map(|step| step.needs.len()).collect();
    let mut free: Vec<usize> = (0..steps.len()).filter(|&place| unmet[place] == 0).collect();
    while let Some(place) = free.pop() {
        for &dependent in &dependents[place] {
            unmet[dependent] -= 1;
            if unmet[dependent] == 0 {
                free.push(dependent);
            }
        }
    }
    let stuck = steps.iter().zip(unmet).filter(|(_, unmet)| *unmet > 0);
    let stuck: Vec<&str> = stuck.map(|(step, _)| step.id.as_str()).collect();
    ensure!(stuck.is_empty(), "step(s) {} are in or behind a cycle of `needs`", some_of(&stuck, MOST_NAMED));
    Ok(())
}

/// What is allowed, but probably not meant.
fn doubts(step: &Step) -> Vec<String> {
    let unknown_fact = step.precheck.as_ref().filter(|precheck| precheck.fact().is_none()).map(|precheck| {
        let facts = Fact::ALL.map(|(_, name, _)| name).join(", ");
        format!("its precheck can never hold, because `{}` is none of {facts}", precheck.name)
    });
    let no_card = if step.card().is_none() { step.text("ticket") } else { None };
    let no_card =
        no_card.map(|ticket| format!("the ticket {ticket:?} is no card number, so it will not be found"));
    step.unknown_keys()
        .chain(unknown_fact)
        .chain(no_card)
        .map(|doubt| format!("step '{}': {doubt}", step.id))
        .collect()
}
