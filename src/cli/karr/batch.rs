//! Telling what became of each card that a command was to change.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::context::{self, Context, published, whereabouts};
use crate::base::text::{one_line, printable, quote};
use crate::board::{BoardConfig, Caller, Card, CardId, Change, Changed, ExpiredClaim, Refusal, Transacted};
use crate::cli::asking::serving;
use crate::cli::console::{errln, outln};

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

/// Makes the change to each card, all in one transaction, and prints the `report` of each.
pub fn change_all(
    context: &Context,
    ids: &[CardId],
    change: &Change,
    caller: &Caller,
    report: impl Fn(&Changed) -> Report,
) -> Result<()> {
    let written = context.write(|| {
        let config = context.board.config()?;
        context.board.check_change(change, &config)?;
        Ok(Vec::from_iter(
            ids.iter().map(|&id| (id, change_one(context, &config, id, change, caller, &report))),
        ))
    })?;
    print_all(context, written)
}

/// Makes the change within a running transaction, and adds the warnings to its `report`.
pub fn change_one(
    context: &Context,
    config: &BoardConfig,
    id: CardId,
    change: &Change,
    caller: &Caller,
    report: impl Fn(&Changed) -> Report,
) -> Result<Report> {
    let changed = context.board.change(id, change, caller, &context::actor(caller))?;
    let sets_status = !matches!(change, Change::Edit { status: None, .. });
    let warnings = if changed.is_new && sets_status {
        context.board.dependency_warnings(&changed.card, config)
    } else {
        Vec::new()
    };
    let report = Report { written: changed.is_new, ..report(&changed) };
    Ok(report.overriding(changed.expired).warn("dependency_warnings", warnings))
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
        _ => return format!("{error:#}"),
    };
    format!("{error:#}\n{remedy}")
}
