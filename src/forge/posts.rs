//! All that we write on a forge. Pure.
//!
//! Text that is not our own stands in a fence, where it can neither mention anybody nor close an issue, and its secrets
//! are masked. A title can have no fence, so what would have such an effect there is broken up by an invisible space.

use std::sync::LazyLock;

use regex::Regex;

use crate::base::{secrets, text};
use crate::board::{Card, CardId};
use crate::delivery::{Evidence, Proposal};

/// GitHub takes 65,536 characters. A text of nothing but backticks triples with its fence, and a post has two such.
const LONGEST_QUOTE: usize = 9000;
const LONGEST_TITLE: usize = 200;
const MOST_FILES: usize = 100;
const REPLY: &str = "A reply from somebody who may push to this repository goes to its agent.";

/// The first line of each post, which no reader sees. A quotation of the post does not start with it.
#[derive(Debug, PartialEq)]
pub struct Mark {
    /// Stands for one card of one board.
    pub card: String,
    /// Tells this post, or this version of it, from the card's others.
    pub post: String,
}

impl Mark {
    pub fn new(board: Option<&str>, card: &Card, post: impl Into<String>) -> Mark {
        let key = text::digest(format!("{} {} {}", board.unwrap_or_default(), card.id, card.created));
        Mark { card: text::head(&key, 16).to_owned(), post: post.into() }
    }

    pub fn of(text: &str) -> Option<Mark> {
        let (card, post) =
            text.lines().next()?.strip_prefix("<!-- karr:")?.strip_suffix(" -->")?.split_once(':')?;
        Some(Mark { card: card.to_owned(), post: post.to_owned() })
    }

    pub fn on(&self, text: &str) -> String {
        format!("<!-- karr:{}:{} -->\n{text}", self.card, self.post)
    }
}

pub fn title(card: &Card) -> String {
    static ACTIVE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(@|[#!]|\bGH-|://|\[)([\w-])|^(W)(IP)").expect("the pattern is valid")
    });
    let title = text::one_line(&secrets::mask(&card.title));
    match text::head(title.trim(), LONGEST_TITLE) {
        "" => format!("Card {}", card.id),
        title => ACTIVE.replace_all(title, "$1$3\u{200b}$2$4").into_owned(),
    }
}

/// Changes when the description has to. It is the same on every machine, so that none undoes another's.
pub fn version_of(proposal: &Proposal) -> String {
    text::head(&text::digest(format!("{} {:?}", proposal.commit, proposal.evidence.beneath)), 12).to_owned()
}

/// It names the issue without a closing word, which Gitea would act on even for a merge into another card's branch.
pub fn description(proposal: &Proposal, issue: Option<u64>) -> String {
    let Proposal { commit, evidence, .. } = proposal;
    // What only holds on this machine, or is nobody else's business, is left out.
    let public =
        Evidence { cost_usd: None, held: None, last_try: None, pull_request: None, ..evidence.clone() };
    let findings = public.warnings().into_iter().chain(public.details());
    let findings = Vec::from_iter(findings.map(|finding| format!("{}: {}", finding.label, finding.text)));
    let files = evidence.files.iter().take(MOST_FILES);
    let files = Vec::from_iter(
        files.map(|file| format!("+{} -{}  {}", file.added, file.removed, text::one_line(&file.path))),
    );
    let stack = proposal.parent.map(|parent| {
        format!(
            "\n\nIt is built on card {parent}. Merge that first, and this one is turned towards the base."
        )
    });
    format!(
        "An agent's work on card {}{}, at {commit}.\n\n{}\n\n{}:\n\n{}{}\n\nMerge this to land the card, comment to send it \
         back to its agent, or close it to reject it.",
        evidence.card,
        issue.map(|issue| format!(", for issue #{issue}")).unwrap_or_default(),
        quote(&findings.join("\n")),
        evidence.size(),
        quote(&files.join("\n")),
        stack.unwrap_or_default(),
    )
}

pub fn blocked(card: CardId, reason: &str) -> String {
    format!("Card {card} is blocked, and needs an answer:\n\n{}\n\n{REPLY}", quote(reason))
}

pub fn may_be_edited(card: &Card) -> String {
    format!(
        "This issue has changed since it was labelled, and its author may not push to this repository. Card {} has this copy \
         of it:\n\n{}\n\nReply with `/go` to have that worked, or close the issue.",
        card.id,
        quote(&format!("{}\n\n{}", card.title, card.body))
    )
}

pub fn many_returns(card: CardId, count: u32) -> String {
    format!(
        "Comments have sent card {card} back {count} times, so further ones wait. Reply with `/go` to pass them on. If they \
         are a bot's, list its login under `ignored` in the settings of the forge."
    )
}

pub fn still_red(card: CardId, checks: &str) -> String {
    format!(
        "CI still fails for card {card}, and will not send it back for this:\n\n{}\n\n{REPLY}",
        quote(checks)
    )
}

pub fn no_change(evidence: &Evidence) -> String {
    let note = quote(evidence.note.as_deref().unwrap_or("It left no note."));
    format!(
        "The agent of card {} has finished without changing anything:\n\n{note}\n\n{REPLY}",
        evidence.card
    )
}

pub fn held_for_ci_files(proposal: &Proposal) -> String {
    format!(
        "Card {0} is finished, but it is not pushed, since CI would run these changes with the repository's secrets:\n\n{1}\n\n\
         Read it with `karr-foundation review {0}`, and let it go on with `karr-foundation accept {0}`. {REPLY}",
        proposal.evidence.card,
        quote(&proposal.ci_files.join("\n"))
    )
}

pub fn stuck(card: CardId, why: &str) -> String {
    format!(
        "Card {card} must not be merged as it is:\n\n{}\n\n`karr-foundation review {card}` says how to go on.",
        quote(why)
    )
}

pub fn closing(card: CardId, why: &str) -> String {
    format!("This is closed, as card {card} {why}.")
}

/// Masked before it is cut, as half a secret is no longer known for one.
fn quote(text: &str) -> String {
    let whole = text::printable(&secrets::mask(text)).into_owned();
    let rest = if whole.len() > LONGEST_QUOTE { "\n[The rest is on the card.]" } else { "" };
    text::fence(&format!("{}{rest}", text::head(&whole, LONGEST_QUOTE)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_mentions_nobody_closes_nothing_and_makes_no_draft() {
        let shown = |text: &str| {
            title(&Card { id: 4, title: text.into(), ..Card::default() }).replace('\u{200b}', "|")
        };
        assert_eq!(shown("Ask @jo, fixes #1 and a/b!2, gh-3"), "Ask @|jo, fixes #|1 and a/b!|2, gh-|3");
        assert_eq!(
            shown("closes https://x.example/a/b/issues/1 [skip ci]"),
            "closes https://|x.example/a/b/issues/1 [|skip ci]"
        );
        assert_eq!(
            ["wip: cart", "[WIP] cart", " ", "Größe\n2"].map(shown),
            ["w|ip: cart", "[|WIP] cart", "Card 4", "Größe 2"]
        );
    }

    #[test]
    fn a_mark_counts_only_at_the_very_start() {
        let mark = Mark::new(Some("board"), &Card::default(), "notice1");
        assert_eq!(Mark::of(&mark.on("Why?").replace('\n', "\r\n")).as_ref(), Some(&mark));
        assert_eq!(Mark::of(&format!("> {}", mark.on("Why?"))), None);
        assert_eq!(Mark::of(&format!("As you said:\n{}", mark.on("Why?"))), None);
    }

    #[test]
    fn no_text_leaves_its_fence_or_outgrows_a_post() {
        for reason in ["`".repeat(100_000), "ö".repeat(100_000), "```\r@jo fixes #1".to_owned()] {
            let quoted = quote(&reason);
            let fence = quoted.lines().next().unwrap();
            assert!(
                2 * quoted.len() < 58_000 && quoted.matches(fence).count() == 2 && !quoted.contains('\r')
            );
        }
    }
}
