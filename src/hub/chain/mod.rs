//! The stored chain, and which of its steps are ready. The submodules work it off.

mod assess;
mod execute;
mod facts;
mod limits;
mod reporter;
mod ticket;
mod upgrade;
mod verdict;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub use assess::rehearse;
pub use execute::execute;
pub use reporter::Summary;

use super::step::{Step, StepState};
use super::store::{self, HEADER, Hub, STEPS, step_ref};
use crate::base::yaml::Map;
use crate::git::Oid;

#[derive(Clone)]
pub struct Header {
    pub id: String,
    pub(super) fields: Map,
}

/// A step at the version in which it was read.
#[derive(Clone)]
struct Stored {
    version: Oid,
    step: Step,
}

pub struct Chain {
    pub header: Header,
    /// By id. Steps that are left over from another chain are not among them.
    steps: BTreeMap<String, Stored>,
}

impl Header {
    pub fn text(&self, key: &str) -> Option<&str> {
        store::text(&self.fields, key)
    }
}

impl Hub {
    pub(super) fn header(&self) -> Result<Option<Header>> {
        let read = |fields| {
            Ok(Header { id: store::text(&fields, "id").context("it has no `id`")?.to_owned(), fields })
        };
        Ok(self.repo.target(HEADER)?.and_then(|version| self.decode(HEADER, version, read)))
    }

    /// The chain as this clone has it.
    pub fn chain(&self) -> Result<Option<Chain>> {
        self.chain_reusing(BTreeMap::new())
    }

    /// Reads only the steps that are not `known` at their present version.
    fn chain_reusing(&self, mut known: BTreeMap<String, Stored>) -> Result<Option<Chain>> {
        let Some(header) = self.header()? else { return Ok(None) };
        let steps = self.repo.list_below(STEPS)?.into_iter().filter_map(|(id, version)| {
            let stored = known.remove(&id).filter(|known| known.version == version);
            let stored = stored.or_else(|| self.step_at(&id, version))?;
            (stored.step.text("chain") == Some(&header.id)).then_some((id, stored))
        });
        Ok(Some(Chain { steps: steps.collect(), header }))
    }

    fn step_at(&self, id: &str, version: Oid) -> Option<Stored> {
        self.decode(&step_ref(id), version, |fields| {
            let step = Step::read(fields)?;
            ensure!(step.id == id, "it holds the step '{}'", step.id);
            Ok(Stored { version, step })
        })
    }
}

impl Chain {
    /// In step order.
    pub fn steps(&self) -> Vec<&Step> {
        self.select(|_| true)
    }

    /// The needs of a step that are not done.
    pub fn unmet_needs<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = &'a str> {
        let is_done = |id: &str| self.steps.get(id).is_some_and(|need| need.step.state == StepState::Done);
        step.needs.iter().map(String::as_str).filter(move |need| !is_done(need))
    }

    pub fn is_ready(&self, step: &Step) -> bool {
        step.state == StepState::Pending && self.unmet_needs(step).next().is_none()
    }

    fn select(&self, wanted: impl Fn(&Step) -> bool) -> Vec<&Step> {
        let mut steps: Vec<&Step> =
            self.steps.values().map(|stored| &stored.step).filter(|step| wanted(step)).collect();
        steps.sort_by(|a, b| a.order().cmp(&b.order()));
        steps
    }

    pub fn to_json(&self) -> Value {
        let step = |step: &Step| {
            let mut json = step.to_json();
            json["ready"] = self.is_ready(step).into();
            json
        };
        json!({
            "chain": self.header.id,
            "created": self.header.text("created"),
            "note": self.header.text("note"),
            "planner": self.header.text("planner"),
            "limits": self.header.fields.get("limits").map(|limits| limits.to_json()),
            "steps": self.steps().into_iter().map(step).collect::<Value>(),
        })
    }
}
