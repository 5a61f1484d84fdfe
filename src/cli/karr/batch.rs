//! Changing cards under the claim rules, and telling what became of each.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::context::{Context, not_found, published, whereabouts};
use crate::base::clock::{self, Time};
use crate::base::text::{one_line, printable, quote};
use crate::board::{Action, BoardConfig, Card, CardId, ExpiredClaim, Refusal, Transacted, check_claim};
use crate::cli::asking::serving;
use crate::cli::console::{errln, outln};
use crate::cli::environment;

/// What a command did with one card.
pub struct Report {
    /// The text is `VERB ID REST`.
    verb: &'static str,
    id: CardId,
    rest: String,
    json: Value,
    warnings: Vec<String>,
    /// Lines below the first.
    pub details: String,
    /// Whether there was a write to publish.
    pub written: bool,
}

impl Report {
    pub fn new(verb: &'static str, id: CardId, rest: String, json: Value) -> Report {
        Report { verb, id, rest, json, warnings: Vec::new(), details: String::new(), written: true }
    }

    /// The common shape: `Updated task 9: TITLE`.
    pub fn titled(verb: &'static str, card: &Card, json: Value) -> Report {
        Report::new(verb, card.id, format!(": {}", card.title), json)
    }

    /// In JSON these are a list under `key`.
    pub fn warn(mut self, key: &str, warnings: Vec<String>) -> Report {
        if !warnings.is_empty() {
            self.json[key] = json!(warnings);
            self.warnings.extend(warnings);
        }
        self
    }

    pub fn overriding(mut self, expired: Option<ExpiredClaim>) -> Report {
        if let Some(claim) = expired {
            let since = claim.claimed_at.as_deref().unwrap_or_default();
            self.warnings.push(format!(
                "task {}: overriding the expired claim of {} (from {since})",
                self.id, claim.held_by
            ));
            self.json["expired_claim"] = json!(claim);
        }
        self
    }

    fn print_text(&self, context: &Context, whereabouts: &str) {
        if !context.flags.quiet {
            for warning in &self.warnings {
                errln!("Warning: {}", one_line(warning));
            }
        }
        let whereabouts = if self.written { whereabouts } else { "" };
        outln!("{} {}{whereabouts}{}{}", self.verb, self.id, one_line(&self.rest), printable(&self.details));
    }
}

/// Who asks for a change.
pub struct Caller<'a> {
    /// The name for the claim check.
    pub name: Option<&'a str>,
    /// The name for the log.
    pub logged_as: Option<&'a String>,
    /// False for `edit --release`, which may touch anyone's card.
    pub respects_claims: bool,
}

pub struct Changed {
    pub card: Card,
    pub old_status: String,
    pub written: bool,
    pub expired: Option<ExpiredClaim>,
}

/// Runs the claim check and `edit` on the card as it is at the moment of writing.
pub fn change(
    context: &Context,
    id: CardId,
    caller: &Caller,
    action: Action,
    mut edit: impl FnMut(&mut Card, &BoardConfig, Time) -> Result<bool>,
) -> Result<Changed> {
    context.board.ensure_not_renumbered(id)?;
    let mut seen = None;
    let stored = context.board.amend(id, &environment::actor(caller.logged_as), action, |card, config| {
        let (now, old_status) = (clock::now(), card.status.clone());
        let expired =
            if caller.respects_claims { check_claim(card, config, caller.name, now)? } else { None };
        let written = edit(card, config, now)?;
        seen = Some(Changed {
            card: card.clone(),
            old_status,
            written,
            expired: if written { expired } else { None },
        });
        Ok(written)
    })?;
    match (stored, seen) {
        // A card that a run submits keeps its status for now, and the run is told what it asked for.
        (Some(card), Some(seen)) if card.status != seen.card.status => Ok(seen),
        (Some(card), Some(seen)) => Ok(Changed { card, ..seen }),
        (None, Some(seen)) if !seen.written => Ok(seen),
        _ => Err(not_found(id)),
    }
}

/// Tries every id in one transaction. `prepare` checks the arguments against the board before any write.
pub fn run(
    context: &Context,
    ids: &[CardId],
    prepare: impl Fn(&BoardConfig) -> Result<()>,
    mut each: impl FnMut(CardId, &BoardConfig) -> Result<Report>,
) -> Result<()> {
    let written = context.write(|| {
        let config = context.board.config()?;
        prepare(&config)?;
        Ok(ids.iter().map(|&id| (id, each(id, &config))).collect::<Vec<_>>())
    })?;
    print_all(context, written)
}

pub fn print_all(context: &Context, written: Transacted<Vec<(CardId, Result<Report>)>>) -> Result<()> {
    let mut objects = Vec::new();
    for (id, outcome) in &written.value {
        match outcome {
            Ok(report) if context.flags.json => objects.push(report.json.clone()),
            Ok(report) => report.print_text(context, whereabouts(&written)),
            Err(error) if context.flags.json => {
                objects.push(json!({"error": explain(error).lines().next(), "id": id}))
            }
            Err(error) => errln!("{}", printable(&explain(error))),
        }
    }
    match objects.as_slice() {
        _ if !context.flags.json => {}
        [only] => outln!("{only}"),
        several => outln!("{}", json!(several)),
    }
    let (failed, total) =
        (written.value.iter().filter(|(_, outcome)| outcome.is_err()).count(), written.value.len());
    match published(written) {
        Err(failure) if failed > 0 => bail!("{failure}\n{failed} of {total} ids failed"),
        Ok(()) if failed > 0 => bail!(Failures { failed, total }),
        outcome => outcome,
    }
}

/// The last line of a batch that did not wholly succeed.
#[derive(Debug, thiserror::Error)]
#[error("{failed} of {total} ids failed")]
pub struct Failures {
    failed: usize,
    total: usize,
}

/// Prints the result of a command about one card, then fails if the push did.
pub fn print_one(context: &Context, written: Transacted<Report>) -> Result<()> {
    if context.flags.json {
        outln!("{}", written.value.json);
    } else {
        written.value.print_text(context, whereabouts(&written));
    }
    published(written)
}

/// The error, and for a refusal by the board's rules a command that would work.
pub fn explain(error: &anyhow::Error) -> String {
    let remedy = match error.downcast_ref() {
        Some(Refusal::Claimed { id, .. }) => {
            let stop =
                format!("To stop an agent that is working on it:\nkarr edit {id} --release --block WHY\n");
            let stop = if serving::asker().is_none() { stop.as_str() } else { "" };
            format!("{stop}If that claim is abandoned, release it:\nkarr edit {id} --release")
        }
        Some(Refusal::ClaimRequired { id, status }) => {
            format!("karr move {id} {} --claim NAME", quote(status))
        }
        Some(Refusal::HeldBack { id }) => {
            format!("Move it out of backlog, and claim it there:\nkarr move {id} --next --claim NAME")
        }
        Some(Refusal::UnknownStatus { .. }) | None => return format!("{error:#}"),
    };
    format!("{error:#}\n{remedy}")
}
