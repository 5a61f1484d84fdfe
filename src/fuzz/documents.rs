//! YAML, and the documents that are written in it.

use std::path::Path;

use crate::agent::Roster;
use crate::base::yaml::{self, Map, Node};
use crate::board::kanban_md::{self, ConfigFile};
use crate::board::{Backup, BoardConfig, Card};
use crate::config::{Config, KarrFile, Surroundings};
use crate::hub::Plan;

/// Tokens move forward through the text, any text can be written as a key and as a value, and a document means the
/// same when it is written back.
pub fn yaml(input: &[u8]) -> Option<()> {
    let text = &*String::from_utf8_lossy(input);
    let mut reached = 0;
    for token in yaml::tokens(text) {
        assert!(reached <= token.start && !text[token.start..token.end].is_empty(), "{token:?}");
        reached = token.end;
    }

    let list = Node::List(vec![text.into(), Node::Map(Map::from([(text.to_owned(), text.into())]))]);
    let holder = Node::Map(Map::from([(text.to_owned(), list)]));
    let written = yaml::emit(&holder).unwrap();
    assert_eq!(yaml::parse(&written).expect(&written), holder);
    assert!(!written.contains("\n---"), "it cannot serve as frontmatter: {written}");

    let document = yaml::parse(text).ok()?;
    document.as_map()?;
    let written = yaml::emit(&document).unwrap();
    assert_eq!(yaml::parse(&written).expect(&written).to_json(), document.to_json());
    Some(())
}

/// A card that can be read survives being written.
pub fn card(input: &[u8]) -> Option<()> {
    let mut card = kanban_md::parse_card(&String::from_utf8_lossy(input)).ok()?;
    // A missing time would be written as the present one.
    card.created.push('0');
    card.updated.push('0');
    let written = card.to_text().unwrap();
    let read_back = kanban_md::parse_card(&written).expect(&written);
    assert_eq!(read_back.to_json(), card.to_json());
    assert_eq!(Card { unknown: card.unknown.clone(), ..read_back }, card);
    Some(())
}

/// A board's settings are the same after a way through kanban-md's file.
pub fn board_config(input: &[u8]) -> Option<()> {
    let file = ConfigFile::parse(&String::from_utf8_lossy(input)).ok()?;
    let config = file.applied_to(&BoardConfig::default()).ok()?;
    config.validate().ok()?;
    let written = ConfigFile::text_of(&config, 1).unwrap();
    let read_back = ConfigFile::parse(&written).and_then(|file| file.applied_to(&config)).expect(&written);
    assert_eq!(ConfigFile::text_of(&read_back, 1).unwrap(), written);
    assert_eq!(read_back.final_status(), config.final_status());
    Some(())
}

/// A backup that is written back has all its refs.
pub fn backup(input: &[u8]) -> Option<()> {
    let backup = Backup::parse(&String::from_utf8_lossy(input)).ok()?;
    let written = backup.to_text().unwrap();
    assert_eq!(Backup::parse(&written).expect(&written).ref_count(), backup.ref_count());
    Some(())
}

/// A refused config or `.karr` is always named.
pub fn settings(input: &[u8]) -> Option<()> {
    let text = String::from_utf8_lossy(input);
    let around = || Surroundings { home: "/home".into(), base: "/".into(), variable: |_| None };
    let empty = Config::parse(Path::new("/config.yml"), None, around()).unwrap();
    let as_config =
        Config::parse(Path::new("/file"), Some(&text), around()).map(|config| Roster::new(&config));
    let as_karr = KarrFile { path: "/file".into(), text: Some(text.into_owned()) }.settings(&empty);
    for error in [as_config.as_ref().err(), as_karr.as_ref().err()].into_iter().flatten() {
        assert!(format!("{error:#}").starts_with("/file: "), "{error:#}");
    }
    (as_config.is_ok() || as_karr.is_ok()).then_some(())
}

/// An accepted plan has steps.
pub fn plan(input: &[u8]) -> Option<()> {
    let plan = Plan::parse(&String::from_utf8_lossy(input)).ok()?;
    assert!(!plan.in_step_order().is_empty());
    Some(())
}

/// A precheck is accepted only with a comparison.
pub fn precheck(input: &[u8]) -> Option<()> {
    let precheck = String::from_utf8_lossy(input);
    Plan::parse(&serde_json::json!([{"id": "a", "kind": "question", "precheck": precheck}]).to_string())
        .ok()?;
    assert!(precheck.contains("==") || precheck.contains("!=") || precheck.trim().is_empty());
    Some(())
}
