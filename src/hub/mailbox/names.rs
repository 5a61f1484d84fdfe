//! The names of a question's two refs, `ID/ask` and `ID/answer`.

use super::question::QuestionId;
use crate::hub::store::QUESTIONS;

pub fn is_ask(name: &str) -> bool {
    matches!(parse_name(name), Some((_, "ask")))
}

pub(super) fn ask_ref(id: QuestionId) -> String {
    format!("{QUESTIONS}{id}/ask")
}

pub(super) fn answer_ref(id: QuestionId) -> String {
    format!("{QUESTIONS}{id}/answer")
}

pub(super) fn parse_name(name: &str) -> Option<(QuestionId, &str)> {
    let (id, part) = name.strip_prefix(QUESTIONS)?.split_once('/')?;
    Some((parse_id(id)?, part))
}

/// The length is bounded, so that there is always a next id.
pub(super) fn parse_id(text: &str) -> Option<QuestionId> {
    if text.len() < 16 && !text.starts_with(['0', '+']) { text.parse().ok() } else { None }
}
