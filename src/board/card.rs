//! A card, and its text: YAML frontmatter and a Markdown body. Keys that this program does not know
//! survive every rewrite, and times keep their spelling.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use super::legacy::Encoding;
use super::times::{has_expired, parse_instant};
use super::{Blocker, BoardConfig};
use crate::base::clock::{self, Time};
use crate::base::yaml::{self, Map, Node};

pub type CardId = u64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Card {
    pub id: CardId,
    pub title: String,
    pub status: String,
    pub priority: String,
    pub class: String,
    /// Empty if the text had none. It is then shown and written as the present time, as is `updated`.
    pub created: String,
    pub updated: String,
    pub started: Option<String>,
    pub completed: Option<String>,
    pub claimed_by: Option<String>,
    pub claimed_at: Option<String>,
    pub assignee: Option<String>,
    pub estimate: Option<String>,
    pub due: Option<String>,
    pub blocked: bool,
    pub block_reason: Option<String>,
    pub blocker: Blocker,
    pub tags: Vec<String>,
    pub depends_on: Vec<CardId>,
    pub parent: Option<CardId>,
    /// The keys that App::karr does not have: each [`super::Field`], and any that this program does not know either.
    pub unknown: Map,
    pub body: String,
}

impl Card {
    /// A card for `Board::create`, with the board's defaults.
    pub fn draft(title: impl Into<String>, config: &BoardConfig) -> Card {
        Card {
            title: title.into(),
            status: config.default_status.clone(),
            priority: config.default_priority.clone(),
            class: config.default_class.clone(),
            ..Card::default()
        }
    }

    pub(super) fn parse(text: &str, encoding: Encoding) -> Result<Card> {
        let (frontmatter, body) = split(text)?;
        let mut node = yaml::parse(frontmatter)?;
        encoding.repair(&mut node);
        let Node::Map(map) = node else { bail!("its frontmatter is not a list of `key: value` lines") };
        Card::from_parts(map, body)
    }

    pub(super) fn from_parts(map: Map, body: &str) -> Result<Card> {
        let mut fields = Fields(map);
        let id = fields.text("id")?.context("it has no id")?;
        let mut card = Card {
            id: id.parse().map_err(|_| anyhow!("its id {id:?} is not a number"))?,
            title: fields.scalar("title")?.context("it has no title")?,
            status: fields.text("status")?.unwrap_or_else(|| "backlog".to_owned()),
            priority: fields.text("priority")?.unwrap_or_else(|| "medium".to_owned()),
            class: fields.text("class")?.unwrap_or_else(|| "standard".to_owned()),
            created: fields.text("created")?.unwrap_or_default(),
            updated: fields.text("updated")?.unwrap_or_default(),
            started: fields.text("started")?,
            completed: fields.text("completed")?,
            claimed_by: fields.text("claimed_by")?,
            claimed_at: fields.text("claimed_at")?,
            assignee: fields.text("assignee")?,
            estimate: fields.text("estimate")?,
            due: fields.text("due")?,
            block_reason: fields.text("block_reason")?,
            tags: fields.list("tags")?,
            depends_on: fields
                .list("depends_on")?
                .iter()
                .map(|id| card_id("depends_on", id))
                .collect::<Result<_>>()?,
            parent: fields.text("parent")?.map(|id| card_id("parent", &id)).transpose()?,
            body: body.trim_end_matches('\n').to_owned(),
            ..Card::default()
        };
        let blocked = fields.text("blocked")?.unwrap_or_default();
        match blocked.trim().to_lowercase().as_str() {
            "" | "false" | "no" | "off" | "0" => {}
            "true" | "yes" | "on" | "1" => card.blocked = true,
            _ => card.block(card.block_reason.clone().unwrap_or(blocked)),
        }
        card.blocker = match fields.take_blocker() {
            _ if !card.blocked => Blocker::Hand,
            Some(blocker) => blocker,
            None => Blocker::of_format_1(card.block_reason.as_deref()),
        };
        // An emptied map keeps its allocation, which adds up over a large board.
        if !fields.0.is_empty() {
            card.unknown = fields.0;
        }
        Ok(card)
    }

    /// The keys that are set.
    pub fn frontmatter(&self) -> Map {
        let text = |text: &String| Node::Text(text.clone());
        let optional = |value: &Option<String>| value.as_ref().filter(|value| !value.is_empty()).map(text);
        let list = |items: Vec<Node>| (!items.is_empty()).then_some(Node::List(items));
        // Without the field, a reason that is worded like one of format 1 would be taken for it.
        let goes_without_saying = self.blocker == Blocker::Hand
            && Blocker::of_format_1(self.block_reason.as_deref()) == Blocker::Hand;
        let known = [
            ("assignee", optional(&self.assignee)),
            ("block_reason", optional(&self.block_reason)),
            ("blocked", self.blocked.then(|| true.into())),
            ("blocked_by", (self.blocked && !goes_without_saying).then(|| self.blocker.to_string().into())),
            ("claimed_at", optional(&self.claimed_at)),
            ("claimed_by", optional(&self.claimed_by)),
            ("class", Some(text(&self.class))),
            ("completed", optional(&self.completed)),
            ("created", Some(or_now(&self.created).into())),
            ("depends_on", list(self.depends_on.iter().map(Node::number).collect())),
            ("due", optional(&self.due)),
            ("estimate", optional(&self.estimate)),
            ("id", Some(Node::number(self.id))),
            ("parent", self.parent.map(Node::number)),
            ("priority", Some(text(&self.priority))),
            ("started", optional(&self.started)),
            ("status", Some(text(&self.status))),
            ("tags", list(self.tags.iter().map(text).collect())),
            ("title", Some(text(&self.title))),
            ("updated", Some(or_now(&self.updated).into())),
        ];
        let mut map = self.unknown.clone();
        map.extend(known.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));
        map
    }

    pub fn to_text(&self) -> Result<String> {
        let frontmatter = yaml::emit(&Node::Map(self.frontmatter()))?;
        Ok(match self.body.trim_end_matches('\n') {
            "" => format!("{frontmatter}---\n"),
            body => format!("{frontmatter}---\n\n{body}\n"),
        })
    }

    /// The frontmatter's keys, and `body` unless it is empty.
    pub fn to_json(&self) -> Value {
        let body = (!self.body.is_empty()).then(|| ("body".to_owned(), self.body.as_str().into()));
        self.frontmatter().into_iter().map(|(key, value)| (key, value.to_json())).chain(body).collect()
    }

    /// A new reason does not make an undelivered card delivered.
    pub fn block(&mut self, reason: impl Into<String>) {
        self.block_as(if self.is_undelivered() { Blocker::OnDone } else { Blocker::Hand }, reason);
    }

    /// Says that the block which it has just been given is no person's own.
    pub fn ascribe_block_to_run(&mut self) {
        if self.blocked && self.blocker == Blocker::Hand {
            self.blocker = Blocker::Run;
        }
    }

    pub fn why_blocked(&self) -> &str {
        self.block_reason.as_deref().unwrap_or("no reason given")
    }

    pub fn block_as(&mut self, blocker: Blocker, reason: impl Into<String>) {
        (self.blocked, self.blocker) = (true, blocker);
        self.block_reason = Some(reason.into()).filter(|reason| !reason.is_empty());
    }

    /// Whether it is finished, but its work did not get where it should.
    pub fn is_undelivered(&self) -> bool {
        self.blocker == Blocker::OnDone
    }

    pub fn unblock(&mut self) {
        (self.blocked, self.block_reason, self.blocker) = (false, None, Blocker::Hand);
    }

    pub fn claim(&mut self, name: &str, now: Time) {
        self.claimed_by = Some(name.to_owned());
        self.claimed_at = Some(clock::utc_stamp(now));
    }

    pub fn release(&mut self) {
        self.claimed_by = None;
        self.claimed_at = None;
    }

    /// Who holds the card, unless the claim has expired.
    pub fn live_claim(&self, config: &BoardConfig, now: Time) -> Option<&str> {
        let holder = self.claimed_by.as_deref()?;
        let since = self.claimed_at.as_deref().and_then(parse_instant);
        (!since.is_some_and(|since| has_expired(since, config.claim_timeout, now))).then_some(holder)
    }

    /// Adds a paragraph to the body.
    pub fn append_note(&mut self, note: impl AsRef<str>) {
        self.body = join_paragraphs(&self.body, note.as_ref());
    }

    pub fn has_tag(&self, tag: &str) -> bool {
        self.tags.iter().any(|own| own == tag)
    }
}

pub(super) fn join_paragraphs(first: &str, second: &str) -> String {
    match (first.trim_end_matches('\n'), second.trim_end_matches('\n')) {
        ("", only) | (only, "") => only.to_owned(),
        (first, second) => format!("{first}\n\n{second}"),
    }
}

fn or_now(time: &str) -> String {
    if time.is_empty() { clock::utc_stamp(clock::now()) } else { time.to_owned() }
}

fn card_id(key: &str, text: &str) -> Result<CardId> {
    text.parse().map_err(|_| anyhow!("{text:?} in `{key}` is not a card id"))
}

/// The frontmatter, with its opening line so that errors count lines as an editor does, and the body.
fn split(text: &str) -> Result<(&str, &str)> {
    if !text.starts_with("---\n") {
        bail!("it does not start with a `---` line");
    }
    for start in memchr::memmem::find_iter(text.as_bytes(), "\n---") {
        let rest = text[start + 4..].trim_start_matches([' ', '\t']);
        if let Some(body) = rest.strip_prefix('\n').or(rest.is_empty().then_some("")) {
            return Ok((&text[..=start], body.strip_prefix('\n').unwrap_or(body)));
        }
    }
    bail!("its frontmatter has no closing `---` line")
}

/// The frontmatter's keys that have not been taken yet.
struct Fields(Map);

impl Fields {
    fn scalar(&mut self, key: &str) -> Result<Option<String>> {
        self.0.remove(key).map_or(Ok(None), |node| scalar(key, node))
    }

    /// Empty text is as good as none.
    fn text(&mut self, key: &str) -> Result<Option<String>> {
        Ok(self.scalar(key)?.filter(|text| !text.is_empty()))
    }

    /// Another tool may use the same key for something else, and keeps it.
    fn take_blocker(&mut self) -> Option<Blocker> {
        let blocker = Blocker::parse(self.0.get("blocked_by")?.as_str()?)?;
        self.0.remove("blocked_by");
        Some(blocker)
    }

    fn list(&mut self, key: &str) -> Result<Vec<String>> {
        match self.0.remove(key) {
            Some(Node::List(items)) => {
                items.into_iter().filter_map(|item| scalar(key, item).transpose()).collect()
            }
            Some(node) if !node.is_null() && node.as_str() != Some("") => bail!("`{key}` is not a list"),
            _ => Ok(Vec::new()),
        }
    }
}

fn scalar(key: &str, node: Node) -> Result<Option<String>> {
    match node {
        _ if node.is_null() => Ok(None),
        Node::Text(text) | Node::Bare(text) => Ok(Some(text)),
        Node::List(_) | Node::Map(_) => {
            bail!("`{key}` holds a list or mapping where text belongs; put it in quotes")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(frontmatter: &str) -> Result<Card> {
        Card::parse(&format!("---\nid: 1\ntitle: t\n{frontmatter}\n---"), Encoding::Single)
    }

    #[test]
    fn any_text_survives_in_every_field() {
        let pieces = [
            "yes", "null", "~", "007", "1e3", ": ", " ", " #", "\n", "\n\n", "\r", "\r\n", "\t", "'", "\"",
            "\\", "- ", "---", "\n---\n", "\n--- \n", "...", "ö", "Ã¼", "漢", "🚀", "\u{85}", "\u{2028}",
            "\u{feff}", "\0", "\x1b", "[", "{", "&a", "*a", "!", "|", ">", "%", "word ",
        ];
        let mut rng = fastrand::Rng::with_seed(3);
        let mut text = || -> String { (0..rng.usize(1..8)).filter_map(|_| rng.choice(pieces)).collect() };
        for _ in 0..2000 {
            let card = Card {
                id: 7,
                title: text(),
                status: text(),
                priority: text(),
                class: text(),
                created: text(),
                updated: text(),
                assignee: Some(text()),
                claimed_by: Some(text()),
                blocked: true,
                block_reason: Some(text()),
                tags: vec![text(), text()],
                unknown: Map::from([(text(), text().into()), ("zz".to_owned(), text().into())]),
                body: text().trim_end_matches('\n').to_owned(),
                ..Card::default()
            };
            let written = card.to_text().unwrap();
            let as_read = written.strip_suffix('\n').unwrap();
            assert_eq!(Card::parse(as_read, Encoding::Single).unwrap(), card, "{written}");
        }
    }

    #[test]
    fn blocked_is_read_in_all_its_spellings() {
        for (frontmatter, blocked, reason) in [
            ("blocked: ' YES '", true, None),
            ("blocked: 1", true, None),
            ("blocked: off\nblock_reason: kept", false, Some("kept")),
            ("blocked: ~", false, None),
            ("blocked: vendor", true, Some("vendor")),
            ("blocked: vendor\nblock_reason: legal", true, Some("legal")),
        ] {
            let card = parse(frontmatter).unwrap();
            assert_eq!((card.blocked, card.block_reason.as_deref()), (blocked, reason), "{frontmatter}");
        }
    }

    #[test]
    fn who_blocked_a_card_is_a_field_that_format_1_gets_from_the_reason() {
        for (reason, blocker) in [
            ("on_done failed (exit=1: no)", Blocker::OnDone),
            ("triage: the agent timed out", Blocker::Job("triage".to_owned())),
            ("waiting for the answer to question #3: Which?", Blocker::Question(3)),
        ] {
            let mut card = parse(&format!("blocked: true\nblock_reason: '{reason}'")).unwrap();
            assert_eq!(card.blocker, blocker);
            let reread =
                |card: &Card| Card::parse(&card.to_text().unwrap(), Encoding::Single).unwrap().blocker;
            card.unblock();
            card.block(reason);
            assert_eq!(reread(&card), Blocker::Hand, "a person may choose the same words");
            card.block_as(blocker.clone(), "other words");
            assert_eq!(reread(&card), blocker);
        }
        assert!(parse("blocked_by: [4]").unwrap().to_text().unwrap().contains("blocked_by"));
    }

    #[test]
    fn a_list_field_must_be_a_list_or_empty() {
        assert!(parse("tags: ''\ndepends_on: ~").is_ok());
        for frontmatter in ["tags: a", "tags: {a: b}", "depends_on: 4", "depends_on: [x]"] {
            assert!(parse(frontmatter).is_err(), "{frontmatter}");
        }
    }

    #[test]
    fn the_closing_line_may_trail_blanks_and_the_body_keeps_its_own_rules() {
        let card = Card::parse("---\nid: 1\ntitle: t\n--- \t\n\n\na\n---\nb\n\n", Encoding::Single).unwrap();
        assert_eq!(card.body, "\na\n---\nb");
    }
}
