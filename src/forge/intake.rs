//! Makes one card of each open issue that a writer has labelled.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::Regex;

use super::api::{Issue, Labelling};
use super::link::Link;
use super::visit::{Passing, Visit};
use crate::base::clock::{self, SECOND, Time};
use crate::base::text;
use crate::board::{Actor, Board, BoardConfig, Card, CardId, Field, Subject, Transacted, Transaction};

/// A card holds a megabyte, with all the notes that it is yet to get.
const LONGEST_BODY: usize = 200_000;

pub const MAY_BE_EDITED: &str = "The issue has changed since it was labelled, and its author may not push to this \
    repository. Read the card, and unblock it if it is to be worked.";

/// How far the text of an issue can be relied on.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Writer,
    /// Somebody else wrote it, and a writer has labelled it as it is.
    Vouched,
    /// Its author may have rewritten it since, which no forge tells.
    Doubtful,
}

impl Visit<'_> {
    /// The name under which the board knows that the issue has had its card.
    pub(super) fn name_of(&self, issue: &Issue) -> String {
        format!("issue-{}-{}", self.api.repository.id, issue.number)
    }

    /// Returns the new card, if it gets one.
    pub(super) fn take_in(&mut self, issue: &Issue) -> Result<Option<CardId>> {
        let Some(source) = self.source_of(issue)? else { return Ok(None) };
        if !self.take_turn()? {
            return Ok(None);
        }
        let (board, name) = (self.board, self.name_of(issue));
        let mut link = Link::to(self.api.repository.id);
        link.issue = Some(issue.number);
        let create = || {
            if board.taken_in()?.contains(&name) {
                return Ok(None);
            }
            // A kill may have come between the two writes below.
            let mut created = None;
            if cards_of(board, &issue.html_url)?.is_empty() {
                let mut card = draft(issue, source, &board.config()?, &self.facts.settings.skip_statuses);
                link.write_to(&mut card)?;
                created = Some(board.create(&Actor::foundation(), card)?.id);
            }
            board.note_taken_in(&name).map(|()| created)
        };
        let written =
            board.transact(Transaction { subject: Subject::Chosen, ..Transaction::default() }, create);
        let created = written.and_then(Transacted::published).context(Passing)?;
        created.into_iter().for_each(|id| self.event(id, &format!("made from {}", issue.html_url)));
        self.reread().map(|()| created)
    }

    /// `None` unless a writer has labelled it. A template labels an issue in the name of whoever submits it.
    fn source_of(&self, issue: &Issue) -> Result<Option<Source>> {
        let (api, writers) = (&self.api, &self.writers);
        let Some(Labelling { by, at }) = api.dialect.labelling(api, issue.number, &self.settings.label)?
        else {
            return Ok(None);
        };
        if !writers.include(api, by.as_deref())? {
            tracing::info!("{} gets no card, as no writer has labelled it", issue.html_url);
            return Ok(None);
        }
        if writers.include(api, issue.author().as_deref())? {
            return Ok(Some(Source::Writer));
        }
        // The forge dates an event and the change that it makes to the issue a moment apart.
        let explains = |event: Time| issue.updated_at <= event + 2 * SECOND;
        let mut is_as_seen = explains(at);
        if !is_as_seen && let Some(last) = api.dialect.comments(api, issue.number)?.pop() {
            is_as_seen =
                explains(last.created_at) && writers.include(api, last.remark().author.as_deref())?;
        }
        Ok(Some(if is_as_seen { Source::Vouched } else { Source::Doubtful }))
    }
}

/// Deletes the card if an older one has its issue. A machine that died before it could push a new card brings that along
/// when it is back, and another may have made one meanwhile.
pub fn drop_if_second(board: &Board, card: &Card) -> Result<()> {
    let Some(issue) = card.field(Field::Issue).filter(|_| card.field(Field::Commit).is_none()) else {
        return Ok(());
    };
    if cards_of(board, issue)?.first().is_some_and(|first| *first < card.id)
        && card.live_claim(&board.config()?, clock::now()).is_none()
    {
        board.transact(Transaction::default(), || board.delete(card.id, &Actor::foundation(), |_| Ok(())))?;
        tracing::info!("card #{} is deleted, as {issue} has an older one", card.id);
    }
    Ok(())
}

fn cards_of(board: &Board, issue: &str) -> Result<Vec<CardId>> {
    let cards = board.snapshot()?.cards.into_values();
    Ok(cards.filter(|card| card.field(Field::Issue) == Some(issue)).map(|card| card.id).collect())
}

fn draft(issue: &Issue, source: Source, config: &BoardConfig, skip_statuses: &[String]) -> Card {
    let whole = text::printable(issue.body.as_deref().unwrap_or_default());
    let whole = if source == Source::Writer { whole.as_ref().into() } else { as_shown(&whole) };
    let mut card = Card::draft(text::one_line(&issue.title), config);
    card.body = text::head(whole.trim(), LONGEST_BODY).to_owned();
    if whole.trim().len() > LONGEST_BODY {
        card.append_note(format!("[The rest is only in {}.]", issue.html_url));
    }
    let first = config.statuses.iter().find(|status| config.is_worked(status, skip_statuses));
    card.status = first.unwrap_or(&config.default_status).clone();
    card.set_field(Field::Issue, Some(issue.html_url.clone()));
    if source == Source::Doubtful {
        card.block(MAY_BE_EDITED);
        card.ascribe_block_to_run();
    }
    card
}

/// Without the comments of HTML and Markdown, as the writer who labelled the issue has only read its page. Code is shown
/// whatever is in it.
fn as_shown(markdown: &str) -> Cow<'_, str> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        let code = r"(?<code>^ {0,3}```.*?^ {0,3}```|`[^`\n]+`)";
        let hidden = r"<!--.*?-->|<\?.*?\?>|^ {0,3}<!--.*|^ {0,3}\[[^\]\n]*\]:\s*(#|<>)[^\n]*";
        Regex::new(&format!("(?sm){code}|{hidden}")).expect("the pattern is valid")
    });
    PARTS.replace_all(markdown, "$code")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_page_hides_is_left_out_and_nothing_else() {
        assert_eq!(as_shown("a<!-- b\n`c` -->d<?e f?>\n[//]: # (g)\n<!-- h\ni"), "ad\n\n");
        for shown in
            ["It fails on `<!--` and `-->`", "a <!-- b", "```\n<!-- a -->\n```", "[1]: https://example.org"]
        {
            assert_eq!(as_shown(shown), shown);
        }
    }
}
