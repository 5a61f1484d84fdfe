//! Which plan a question is for. A question names only a step's id, and a later plan may use that id again. So each
//! plan lists, as it is written, the questions that were settled for earlier ones. No clocks are compared, since
//! those of two machines may differ by more than the time between an answer and a plan.

use anyhow::Result;

use super::Question;
use crate::base::clock::Time;
use crate::base::yaml::{Map, Node};
use crate::hub::step::{Kind, Step, StepState};
use crate::hub::store::{self, HEADER, Hub, mapping, step_ref};

/// The key of that list in a chain's header. It names commits, because a question's id can be used again.
const OUTDATED: &str = "outdated_questions";

impl Hub {
    /// The current chain's id, if that chain has no step `step` left to wait for an answer. A question that is asked
    /// now can then only be meant for the next plan.
    pub(super) fn chain_without_use_for(&self, step: &str) -> Result<Option<String>> {
        let waits =
            self.fields_of(&step_ref(step))?.and_then(|fields| Step::read(fields).ok()).is_some_and(|step| {
                step.kind == Kind::Question && matches!(step.state, StepState::Pending | StepState::Running)
            });
        if waits { Ok(None) } else { self.chain_id() }
    }

    /// What the header of a plan with these steps has to say about the questions that exist.
    pub(in crate::hub) fn outdated_questions(&self, steps: &[Step], now: Time) -> Result<Map> {
        let Some(replaced) = self.chain_id()? else { return Ok(Map::new()) };
        let is_outdated = |question: &Question| {
            question.is_settled(now)
                && question.after_chain.as_ref() != Some(&replaced)
                && steps.iter().any(|step| question.names(step))
        };
        let outdated = self.questions()?.into_iter().filter(is_outdated);
        let commits: Vec<Node> =
            outdated.filter_map(|question| Some(question.version?.to_string().as_str().into())).collect();
        Ok(mapping([(OUTDATED, (!commits.is_empty()).then_some(Node::List(commits)))]))
    }

    fn chain_id(&self) -> Result<Option<String>> {
        Ok(self.fields_of(HEADER)?.and_then(|header| store::text(&header, "id").map(str::to_owned)))
    }

    fn fields_of(&self, name: &str) -> Result<Option<Map>> {
        Ok(self.repo.target(name)?.and_then(|version| self.decode(name, version, Ok)))
    }
}

impl Question {
    /// Whether it counts for this step of the chain that has this header.
    pub(in crate::hub) fn is_for(&self, step: &Step, header: &Map) -> bool {
        let commit = self.version.map(|version| version.to_string());
        let outdated = header.get(OUTDATED).and_then(Node::as_list).unwrap_or_default();
        self.names(step) && !outdated.iter().any(|listed| listed.as_str() == commit.as_deref())
    }

    fn names(&self, step: &Step) -> bool {
        step.kind == Kind::Question && self.step.as_ref() == Some(&step.id)
    }
}
