//! Brings a board's files into its refs. By default only what changed in the files is applied.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::plan::{self, Step};
use super::{Baseline, CONFIG_FILE, ConfigFile, Files};
use crate::base::clock;
use crate::board::activity::{Entry, Whose};
use crate::board::merge::{Merged, merge_configs};
use crate::board::names::{BOARD, CONFIG, card_ref};
use crate::board::renumber::redirect;
use crate::board::resolve::are_created_together;
use crate::board::store::Moves;
use crate::board::{Action, Actor, Board, BoardConfig, Card, CardId, Snapshot, parse_time};

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// What has changed in the files since the baseline.
    Changes,
    /// The files become the board's only cards.
    Everything,
}

/// What an import has done, by the board's ids.
#[derive(Default)]
pub struct Imported {
    pub written: Vec<CardId>,
    pub deleted: Vec<CardId>,
    pub has_changed_settings: bool,
    /// For the next baseline.
    pub moves: Moves,
    /// A sentence for each thing that was not done as the files say.
    pub warnings: Vec<String>,
}

impl Board {
    /// Creates the board if there is none. Everything is checked before any card changes. `back_up` is called
    /// first if the import replaces everything or deletes a card.
    pub fn import(
        &self,
        files: &Files,
        extent: Extent,
        actor: &Actor,
        back_up: impl FnOnce() -> Result<()>,
    ) -> Result<Imported> {
        let board = self.snapshot()?;
        let baseline = self.baseline()?.filter(|baseline| baseline.files.home == files.home);
        let cards: BTreeMap<CardId, Card> =
            files.cards.keys().filter_map(|&id| Some((id, files.card(id)?))).collect();
        let config_file = files.config().context(CONFIG_FILE)?;
        let age = match (&baseline, extent) {
            (_, Extent::Everything) => ConfigAge::Current,
            (Some(baseline), _) => {
                ConfigAge::Since(Box::new(baseline.files.config()?.applied_to(&BoardConfig::default())?))
            }
            (None, _) if config_file.was_materialized() && !board.versions.is_empty() => ConfigAge::Unknown,
            (None, _) => ConfigAge::Current,
        };
        let merge_config = |current: &BoardConfig| merged_config(&config_file, &age, current);
        let config = merge_config(&board.config).context(CONFIG_FILE)?;

        let mut imported = Imported::default();
        let highest = cards.keys().next_back().copied().unwrap_or(0);
        let mut next_id = self.next_id(&board)?.max(highest.saturating_add(1)).max(config_file.next_id);
        let steps = match extent {
            Extent::Everything => replace_all(&cards, &board),
            Extent::Changes => {
                imported.moves = baseline.as_ref().map(|baseline| baseline.moves.clone()).unwrap_or_default();
                imported.moves.retain(|id, _| cards.contains_key(id));
                for card in cards.values().filter(|card| is_displaced(card, baseline.as_ref(), &board)) {
                    imported.warnings.push(format!(
                        "the board has another card {}, so {:?} is now card {next_id}",
                        card.id, card.title
                    ));
                    imported.moves.insert(card.id, next_id);
                    next_id = next_id.checked_add(1).context("the board has run out of card ids")?;
                }
                self.changes(&cards, baseline.as_ref(), &imported.moves, &board)?
            }
        };

        // Everything is stored before any ref moves, so a card that is refused changes nothing.
        let (mut updates, mut parked) = (Vec::new(), Vec::new());
        for Planned { id, file, step } in steps {
            let store = |card: &Card| self.store_card(card).with_context(|| format!("card {id}"));
            let store_edit = |mut card: Card| {
                // An editor leaves `updated` alone, and an older copy of the file would then pass for an edit.
                let has_same_date = |old: &Card| parse_time(&old.updated) == parse_time(&card.updated);
                if extent == Extent::Changes && board.cards.get(&id).is_some_and(has_same_date) {
                    card.updated = clock::utc_stamp(clock::now());
                }
                store(&card).map(|version| (id, Some(version)))
            };
            match step {
                Step::Nothing => {}
                Step::Write(card) => updates.push(store_edit(card)?),
                Step::Delete => updates.push((id, None)),
                Step::Spare => imported.warnings.push(format!(
                    "card {id} has changed since its file was written, so it is not deleted; `karr delete {id}` does that"
                )),
                Step::Park { why, merged } => {
                    updates.extend(merged.map(store_edit).transpose()?);
                    parked.extend(file.as_ref().map(store).transpose()?.map(|version| (card_ref(id), version)));
                    imported.warnings.push(format!("card {id} {why}. {PARKED}"));
                }
            }
        }
        if !config.lost.is_empty() {
            parked.push((
                CONFIG.to_owned(),
                self.repo.store(&config_file.applied_to(&board.config)?.to_text()?)?,
            ));
            let lost = config.lost.join(", ");
            imported.warnings.push(format!("the board's own {lost} won over {CONFIG_FILE}. {PARKED}"));
        }

        if extent == Extent::Everything || updates.iter().any(|(_, new)| new.is_none()) {
            back_up()?;
        }
        if !self.exists()? {
            self.init(&config.value)?;
        }
        imported.has_changed_settings =
            self.configure(|current| Ok(merge_config(current)?.value))? != board.config;
        self.create_board_id()?;
        self.raise_counter(next_id)?;
        parked.iter().try_for_each(|(name, version)| self.park(BOARD.within(name), *version))?;
        for (id, new) in updates {
            ensure!(
                self.swap(&card_ref(id), board.versions.get(&id).copied(), new)?,
                "card {id} was changed during the import, so not all files were applied; run it again"
            );
            if new.is_some() {
                imported.written.push(id);
            } else {
                // Without this entry, other clones would take the card for lost and park their copy of it.
                self.log(actor, Action::Delete, &Card { id, ..Card::default() });
                imported.deleted.push(id);
            }
        }
        Ok(imported)
    }

    fn changes(
        &self,
        cards: &BTreeMap<CardId, Card>,
        baseline: Option<&Baseline>,
        moves: &Moves,
        board: &Snapshot,
    ) -> Result<Vec<Planned>> {
        let deleted_earlier: BTreeSet<CardId> = match baseline {
            Some(_) => BTreeSet::new(),
            None => self.activity(Whose::Everyone)?.iter().filter_map(Entry::deleted_card).collect(),
        };
        // The baseline's own moves also cover the files that have gone since.
        let moves: Moves = baseline.iter().flat_map(|old| old.moves.clone()).chain(moves.clone()).collect();
        let on_board = |mut card: Card| {
            redirect(&mut card, &Card::default(), &moves);
            Card { id: moves.get(&card.id).copied().unwrap_or(card.id), ..card }
        };
        let file_ids: BTreeSet<&CardId> =
            cards.keys().chain(baseline.iter().flat_map(|old| old.files.cards.keys())).collect();
        let plan_one = |file_id: &CardId| {
            let id = moves.get(file_id).copied().unwrap_or(*file_id);
            let file = cards.get(file_id).cloned().map(on_board);
            let before = baseline.and_then(|old| old.files.card(*file_id)).map(on_board);
            let current = board.cards.get(&id);
            let step = match (&before, &file, current) {
                (_, Some(file), _) if board.is_unreadable(id) => Step::Write(file.clone()),
                (Some(before), ..) => plan::since(before, file.as_ref(), current),
                (None, Some(file), Some(current)) => plan::of_unknown_age(file, current),
                (None, Some(_), None) if deleted_earlier.contains(&id) => plan::deleted_earlier(),
                (None, Some(file), None) => Step::Write(file.clone()),
                (None, None, _) => Step::Nothing,
            };
            Planned { id, file, step }
        };
        Ok(file_ids.into_iter().map(plan_one).collect())
    }
}

const PARKED: &str = "The file's version is parked; see `karr conflicts`";

/// One card's step, with its id on the board and its file as the board would hold it.
struct Planned {
    id: CardId,
    file: Option<Card>,
    step: Step,
}

fn replace_all(cards: &BTreeMap<CardId, Card>, board: &Snapshot) -> Vec<Planned> {
    let changed = cards.values().filter(|card| board.cards.get(&card.id) != Some(card));
    let writes = changed.map(|card| (card.id, Step::Write(card.clone())));
    let deletions = board.versions.keys().filter(|id| !cards.contains_key(id)).map(|&id| (id, Step::Delete));
    writes.chain(deletions).map(|(id, step)| Planned { id, file: None, step }).collect()
}

/// Whether this is a new file whose id the board has given to another card.
fn is_displaced(file: &Card, baseline: Option<&Baseline>, board: &Snapshot) -> bool {
    let Some(holder) = board.cards.get(&file.id) else { return false };
    match baseline {
        Some(baseline) => !baseline.files.cards.contains_key(&file.id) && !plan::says_the_same(file, holder),
        None => !are_created_together(file, holder),
    }
}

/// How the settings in the file relate to the board's.
enum ConfigAge {
    /// All that the file says holds.
    Current,
    /// What the file has changed since it said this holds.
    Since(Box<BoardConfig>),
    /// It is a copy of the board's settings that may lack what others have set since, such as a `karr disable`.
    Unknown,
}

/// `current` with what holds of the file.
fn merged_config(file: &ConfigFile, age: &ConfigAge, current: &BoardConfig) -> Result<Merged<BoardConfig>> {
    let (earlier, edited) = match age {
        // kanban-md drops the keys that it does not know, so only in our own file is a missing key an edit.
        ConfigAge::Since(earlier) if file.was_materialized() => {
            (&**earlier, file.applied_to(&BoardConfig::default())?)
        }
        ConfigAge::Since(earlier) => (&**earlier, file.applied_to(earlier)?),
        ConfigAge::Current | ConfigAge::Unknown => (current, file.applied_to(current)?),
    };
    let unchanged = |lost| Ok(Merged { value: current.clone(), lost });
    match age {
        // A fault that the board has already is no reason to refuse the cards.
        _ if edited == *earlier => unchanged(Vec::new()),
        ConfigAge::Unknown => unchanged(vec!["settings".to_owned()]),
        ConfigAge::Current | ConfigAge::Since(_) => merge_configs([earlier, &edited, current]),
    }
}
