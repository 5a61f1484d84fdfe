//! The guard of a run's own board. Beyond the rules it turns "finished" into a submission, keeps a run from
//! undoing a veto, and notes what the run did.

use std::sync::Arc;

use anyhow::Result;
use tracing::info;

use super::rules::finishes;
use super::{Asker, LONGEST_NOTE};
use crate::base::{clock, text};
use crate::board::{Action, BoardConfig, Card, Field, Guard};
use crate::run::{Standing, Veto};

pub(super) struct OwnBoard(pub Arc<Asker>);

impl Guard for OwnBoard {
    fn review(
        &self,
        action: Action,
        found: Option<&Card>,
        card: &mut Card,
        config: &BoardConfig,
    ) -> Result<()> {
        let asker = &self.0;
        self.check_veto(action, found, config)?;
        let git_dir = asker.git_dir.clone().unwrap_or_default();
        asker.apply_rules(&git_dir, &asker.settings, action, found, card, config)?;
        let Some(found) = found else { return Ok(()) };

        let (is_finished, asked) =
            (finishes(action, found, card, config, &asker.settings), card.status.clone());
        let is_held_back = is_finished && asker.settings.holds_back_finished_cards();
        if is_held_back {
            hold_back(found, card, config);
        } else if is_finished {
            card.set_returned(None);
        }
        if is_finished {
            let note = card.body.strip_prefix(&found.body).map(str::trim).filter(|note| !note.is_empty());
            if note.is_some() || !asker.acts().submitted.contains(&card.id) {
                card.set_field(
                    Field::HandoffNote,
                    note.map(|note| text::head(note, LONGEST_NOTE).to_owned()),
                );
            }
        }
        let standing = Standing::of(card, config, &asker.claim, clock::now());
        let is_taken_back =
            card.blocked || (!is_finished && (action == Action::Move || asked != found.status));
        match &asker.submissions {
            Some(_) if is_taken_back => asker.withdraw_card(card.id)?,
            Some(submissions) if is_finished => {
                let refuse = |error| asker.refuse(&format!("karr {}", action.name()), &format!("{error:#}"));
                submissions.submit(card.id, standing.clone(), &asked, config).map_err(refuse)?;
                asker.acts().submitted.insert(card.id);
            }
            Some(submissions) if asker.acts().submitted.contains(&card.id) => {
                submissions.restate(card.id, standing.clone())?;
            }
            _ => {}
        }
        let (id, status) = (card.id, &card.status);
        if is_held_back && card.blocked {
            info!("Card {id} is blocked, so it is not submitted and stays in {status}.");
        } else if is_held_back {
            info!(
                "Card {id} is submitted. It stays in {status} until this run has ended and its checks have passed."
            );
        }
        asker.acts().allowed = Some((card.id, standing));
        Ok(())
    }

    fn written(&self, action: Action, card: &Card, config: &BoardConfig) {
        let (asker, mut acts) = (&self.0, self.0.acts());
        if action == Action::Create {
            acts.created.insert((asker.git_dir.clone().unwrap_or_default(), card.id));
        }
        let holder = card.live_claim(config, clock::now());
        acts.names.extend(holder.map(str::to_owned));
        acts.touched.insert(card.id, Standing::of(card, config, &asker.claim, clock::now()));
        acts.allowed = None;
    }
}

impl OwnBoard {
    fn check_veto(&self, action: Action, found: Option<&Card>, config: &BoardConfig) -> Result<()> {
        let (asker, mut acts) = (&self.0, self.0.acts());
        let on_this_card = found.and_then(|found| match asker.standing(&acts, found.id) {
            Some(standing) => standing.veto(Some(found), config, &asker.settings.skip_statuses, clock::now()),
            None if asker.open_at_start.contains(&found.id) => Veto::shown_by(found, config),
            None => None,
        });
        if acts.veto.is_none() && found.map(|found| found.id) == asker.card {
            acts.veto.clone_from(&on_this_card);
        }
        let why = match (&acts.veto, on_this_card) {
            (Some(veto), _) => format!("this run is being ended, as {veto}. Stop here"),
            (None, Some(veto)) => format!("{veto} during this run, and that stands. Leave it"),
            (None, None) => return Ok(()),
        };
        drop(acts);
        Err(asker.refuse(&format!("karr {}", action.name()), &why))
    }
}

/// Undoes the move, and any release, but keeps a claim that came with it.
fn hold_back(found: &Card, card: &mut Card, config: &BoardConfig) {
    card.status.clone_from(&found.status);
    card.started.clone_from(&found.started);
    card.completed.clone_from(&found.completed);
    if card.claimed_by.is_none() || config.is_held_back(&found.status) {
        card.claimed_by.clone_from(&found.claimed_by);
        card.claimed_at.clone_from(&found.claimed_at);
    }
}
