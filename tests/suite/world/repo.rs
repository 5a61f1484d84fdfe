//! A repository in a test's world, written and read with plain git.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs};

use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, json};

use super::{BINARY, Done, Run, epoch, overlay, read_json, sealed, write, yaml};

#[derive(Clone)]
pub struct Repo {
    pub path: PathBuf,
    world_root: PathBuf,
}

impl Repo {
    pub fn at(world_root: &Path, name: &str) -> Repo {
        Repo { path: world_root.join(name), world_root: world_root.to_owned() }
    }

    pub fn dir(&self) -> &str {
        self.path.to_str().unwrap()
    }

    pub fn name(&self) -> &str {
        self.path.file_name().unwrap().to_str().unwrap()
    }

    /// Any program, to be started in this repository.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = sealed(&self.world_root, program);
        command.current_dir(&self.path);
        command
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.command("git").args(args).run().ok().stdout
    }

    /// `karr` with these arguments, not yet started.
    pub fn karr_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(BINARY);
        command.arg("karr").args(args);
        command
    }

    /// Runs `karr` with these arguments and expects exit 0.
    #[track_caller]
    pub fn karr(&self, args: &[&str]) -> Done {
        self.karr_command(args).run().ok()
    }

    /// Points each ref at a new commit that holds its text.
    pub fn put(&self, refs: &[(impl AsRef<str>, impl AsRef<str>)]) {
        let commit = |name: &str, text: &str| {
            format!(
                "commit {name}\ncommitter Test <test@example.org> 1767600000 +0000\ndata 15\nkarr ref update\n\
                 M 100644 inline data\ndata {}\n{text}\n",
                text.len()
            )
        };
        self.import(refs.iter().map(|(name, text)| commit(name.as_ref(), text.as_ref())).collect::<String>());
    }

    /// Loads a `git fast-import` stream.
    pub fn import(&self, stream: impl AsRef<[u8]>) {
        self.command("git").args(["fast-import", "--quiet", "--force"]).run_with(stream).ok();
    }

    pub fn put_board(&self, cards: &[Value]) {
        let mut refs = vec![
            ("refs/karr/config".to_owned(), self.config_text(&json!({}))),
            ("refs/karr/meta/encoding".to_owned(), "2\n".to_owned()),
            ("refs/karr/meta/board-id".to_owned(), format!("{:032x}\n", fastrand::u128(..))),
            ("refs/karr/meta/next-id".to_owned(), format!("{}\n", cards.len() + 1)),
        ];
        refs.extend((1..).zip(cards).map(|(id, fields)| card_ref(id, fields)));
        self.put(&refs);
    }

    /// Replaces the board's config by these overrides.
    pub fn put_config(&self, overrides: Value) {
        self.put(&[("refs/karr/config", self.config_text(&overrides))]);
    }

    /// Writes a `todo` card titled `Card ID`, with these fields (and `body`) put over it.
    pub fn put_card(&self, id: u64, fields: Value) {
        self.put(&[card_ref(id, &fields)]);
    }

    fn config_text(&self, overrides: &Value) -> String {
        format!("---\n{}", yaml(&overlay(json!({"board": {"name": self.name()}, "version": 1}), overrides)))
    }

    /// Makes `remote` this repository's origin and takes its board, as after a sync.
    pub fn follow(&self, remote: &Repo) {
        self.git(&["remote", "add", "origin", remote.dir()]);
        self.git(&[
            "fetch",
            "-q",
            "origin",
            "+refs/karr/*:refs/karr/*",
            "+refs/karr/*:refs/karr-remote/origin/*",
        ]);
    }

    pub fn refs(&self, prefix: &str) -> Vec<String> {
        self.git(&["for-each-ref", "--format=%(refname)", prefix]).lines().map(str::to_owned).collect()
    }

    #[track_caller]
    pub fn blob(&self, name: &str) -> String {
        self.git(&["cat-file", "blob", &format!("{name}:data")])
    }

    /// A ref's YAML payload, with every scalar as text.
    #[track_caller]
    pub fn document(&self, name: &str) -> Value {
        load_yaml(&self.blob(name))
    }

    /// A card's fields as text, plus `body` and a boolean `blocked`. A missing field is null.
    #[track_caller]
    pub fn card(&self, id: u64) -> Value {
        self.card_at(&format!("refs/karr/tasks/{id}/data"))
    }

    /// The card that this ref or commit holds.
    #[track_caller]
    pub fn card_at(&self, name: &str) -> Value {
        let text = self.blob(name);
        let (front, body) = text.split_once("\n---\n").unwrap();
        let card = load_yaml(&format!("{front}\n"));
        let blocked = card["blocked"] == "true" || card["blocked"] == "1";
        overlay(card, &json!({"body": body.trim(), "blocked": blocked}))
    }

    /// Every card, by id.
    pub fn cards(&self) -> Vec<Value> {
        let id = |name: &String| name.strip_prefix("refs/karr/tasks/")?.strip_suffix("/data")?.parse().ok();
        let mut ids: Vec<u64> = self.refs("refs/karr/tasks").iter().filter_map(id).collect();
        ids.sort_unstable();
        ids.into_iter().map(|id| self.card(id)).collect()
    }

    pub fn statuses(&self) -> Vec<String> {
        self.cards().iter().map(|card| card["status"].as_str().unwrap().to_owned()).collect()
    }

    /// Writes `.karr`.
    pub fn settings(&self, settings: Value) {
        write(&self.path.join(".karr"), &yaml(&settings));
    }

    /// `.karr.state`; null if there is none.
    pub fn state(&self) -> Value {
        read_json(&self.path.join(".karr.state"))
    }

    pub fn edit_state(&self, changes: Value) {
        write(&self.path.join(".karr.state"), &overlay(self.state(), &changes).to_string());
    }

    /// Seconds of cooldown left.
    pub fn cooling(&self) -> i64 {
        (self.state()["cooldown_until"].as_f64().unwrap_or(0.0) as i64 - epoch()).max(0)
    }

    pub fn end_cooldown(&self) {
        self.edit_state(json!({"cooldown_until": 0}));
    }

    /// `.karr.log`; empty if there is none.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path.join(".karr.log")).unwrap_or_default()).into_owned()
    }

    pub fn commit_file(&self, name: &str, text: &str) {
        write(&self.path.join(name), text);
        self.git(&["add", "-f", name]);
        self.git(&["commit", "-qm", &format!("Add {name}")]);
    }
}

fn card_ref(id: u64, fields: &Value) -> (String, String) {
    let plain = json!({
        "id": id, "title": format!("Card {id}"), "status": "todo", "priority": "medium", "class": "standard",
        "created": "2026-01-05T09:00:00Z", "updated": "2026-01-05T09:00:00Z",
    });
    let mut card = overlay(plain, fields);
    let body = card.as_object_mut().unwrap().remove("body");
    let body = body.map(|body| format!("\n{}\n", body.as_str().unwrap())).unwrap_or_default();
    (format!("refs/karr/tasks/{id}/data"), format!("---\n{}---\n{body}", yaml(&card)))
}

/// A `serde_yaml::Value` loses the spelling of numbers, so it gives only the shape for a second reading.
fn load_yaml(text: &str) -> Value {
    let shape = serde_yaml::from_str(text).unwrap();
    AsText(&shape).deserialize(serde_yaml::Deserializer::from_str(text)).unwrap()
}

struct AsText<'a>(&'a serde_yaml::Value);

impl<'de> DeserializeSeed<'de> for AsText<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.0.is_sequence() || self.0.is_mapping() {
            deserializer.deserialize_any(self)
        } else {
            String::deserialize(deserializer).map(Value::from)
        }
    }
}

impl<'de> Visitor<'de> for AsText<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a mapping")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let shapes = self.0.as_sequence().unwrap().iter();
        shapes.map(|shape| list.next_element_seed(AsText(shape)).map(Option::unwrap)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let shapes = self.0.as_mapping().unwrap().values();
        shapes
            .map(|shape| Ok((map.next_key::<String>()?.unwrap(), map.next_value_seed(AsText(shape))?)))
            .collect()
    }
}
