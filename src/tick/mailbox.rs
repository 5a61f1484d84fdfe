//! Lets the writers of a board's forge read and answer the hub's questions about its cards.

use anyhow::Result;

use crate::config::Config;
use crate::forge::{Mailbox, OpenQuestion};
use crate::hub::{self, Answer};

pub(super) struct HubMailbox<'a>(pub &'a Config);

impl Mailbox for HubMailbox<'_> {
    fn open_question(&self, id: u64) -> Option<OpenQuestion> {
        let question = hub::open_questions(self.0).into_iter().find(|question| question.id == id)?;
        let options =
            (!question.options.is_empty()).then(|| format!("Options: {}", question.options.join(", ")));
        let text =
            Vec::from_iter([question.text].into_iter().chain(question.context).chain(options)).join("\n\n");
        // An agent can make sense of any reply, but a chain's step goes by the very words.
        Some(OpenQuestion {
            text,
            choices: if question.step.is_some() { question.options } else { Vec::new() },
        })
    }

    fn answer(&self, id: u64, text: &str, login: &str) -> Result<()> {
        let note = Some(format!("{login} wrote this on the forge."));
        hub::answer_for_card(self.0, id, Answer { text: text.to_owned(), note, ..Answer::default() })
    }
}
