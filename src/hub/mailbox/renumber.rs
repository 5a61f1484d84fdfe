//! Saves a question that was asked offline under an id which another clone has used meanwhile.

use anyhow::Result;
use tracing::warn;

use super::names::{answer_ref, ask_ref, parse_name};
use super::question::QuestionId;
use crate::base::yaml::{self, Node};
use crate::git::sync::{Namespace, Step as Change, View};
use crate::git::{Repo, contend};
use crate::hub::store;

/// Before a pull replaces a question that only this clone has, copies it to a free id, with its answer.
pub fn renumber_displaced(repo: &Repo, view: &View) -> Result<()> {
    let questions = || {
        view.all()
            .filter_map(|versions| Some((parse_name(&Namespace::FLEET.local(versions.name))?.0, versions)))
    };
    let mut highest = questions().map(|(id, _)| id).max().unwrap_or(0);
    for (id, versions) in
        questions().filter(|(_, v)| v.name.ends_with("/ask") && v.step() == Change::Conflict)
    {
        let Some(ours) = versions.local else { continue };
        let under = |id: QuestionId, version| {
            let mut fields = store::document(repo, version)?;
            fields.insert("id".to_owned(), Node::number(id));
            yaml::emit(&Node::Map(fields))
        };
        if under(id, ours).is_err() {
            continue;
        }
        contend("the next question id", || {
            highest += 1;
            Ok(repo.swap(&ask_ref(highest), None, Some(&under(highest, ours)?))?.then_some(()))
        })?;
        let answer_name = answer_ref(id);
        let answer = view.versions(&answer_name[Namespace::FLEET.prefix.len()..]);
        if let Some(unpublished) =
            answer.local.filter(|local| ![answer.base, answer.remote].contains(&Some(*local)))
        {
            repo.swap(&answer_ref(highest), None, Some(&under(highest, unpublished)?))?;
            repo.point(&answer_name, answer.local, answer.remote)?;
        }
        warn!(
            "another clone has used the id #{id} meanwhile; the question that was asked here is now #{highest}"
        );
    }
    Ok(())
}
