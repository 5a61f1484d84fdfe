//! `karr edit`

use anyhow::{Result, bail};
use serde_json::json;

use super::batch::{self, Caller, Changed, Report};
use super::context::{self, Context};
use super::create::{Fields, check_dependencies};
use super::values::{self, Ids, add_missing};
use crate::base::clock::Time;
use crate::board::links::{Link, NEEDS};
use crate::board::{Action, BoardConfig, Card, CardId, Refusal, change_status};
use crate::cli::console::Usage;

/// Change the fields of cards, add a note, claim, release or block them
#[derive(clap::Args)]
#[command(after_help = "Example:
  karr edit 9 --priority high --add-tag web
  karr edit 9 -a 'The cause is in the importer' --timestamp
  karr edit 9 --block 'Waiting for the vendor' --release")]
pub struct Args {
    /// The cards, separated by commas
    ids: Ids,
    #[command(flatten)]
    changes: Changes,
    /// Start the note with the date and time, in UTC
    #[arg(short, long)]
    timestamp: bool,
}

#[derive(clap::Args, Clone, Default, PartialEq)]
struct Changes {
    /// The new title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The new status, by the same rules as for `karr move`
    #[arg(long)]
    status: Option<String>,
    #[command(flatten)]
    fields: Fields,
    /// Remove the due date
    #[arg(long, conflicts_with = "due")]
    clear_due: bool,
    /// Add a note to the end of the body
    #[arg(short, long, value_name = "TEXT", conflicts_with_all = ["body", "body_file"])]
    append_body: Option<String>,
    /// Add these tags
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::item)]
    add_tag: Vec<String>,
    /// Remove these tags
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = values::item)]
    remove_tag: Vec<String>,
    /// Depend on these cards too
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = values::id)]
    add_depends_on: Vec<CardId>,
    /// No longer depend on these cards
    #[arg(long, value_name = "IDS", value_delimiter = ',', value_parser = values::id)]
    remove_depends_on: Vec<CardId>,
    /// Wait for these cards of other boards too
    #[arg(long, value_name = "BOARD#ID", value_delimiter = ',', value_parser = values::link)]
    add_needs: Vec<Link>,
    /// No longer wait for these cards of other boards
    #[arg(long, value_name = "BOARD#ID", value_delimiter = ',', value_parser = values::link)]
    remove_needs: Vec<Link>,
    /// Act as this name, and claim the cards for it [default: $KARR_CLAIM, where the status requires a claim]
    #[arg(long, value_name = "NAME", conflicts_with = "release")]
    claim: Option<String>,
    /// Clear the claim, whoever holds it
    #[arg(long)]
    release: bool,
    /// Block the cards, so that none is picked
    #[arg(long, value_name = "REASON", conflicts_with = "unblock")]
    block: Option<String>,
    /// Lift the block
    #[arg(long)]
    unblock: bool,
}

/// A note as it goes into a body.
pub fn note(text: &str, stamped: bool, now: Time) -> String {
    if stamped { format!("{} {text}", now.format("%Y-%m-%d %H:%M")) } else { text.to_owned() }
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    let changes = &Changes { fields: args.changes.fields.with_body_read()?, ..args.changes.clone() };
    if *changes == Changes::default() {
        bail!(Usage(
            "nothing to change; name at least one field. They are listed by:\nkarr edit --help".to_owned()
        ));
    }
    let name = if changes.release { None } else { context::caller(&changes.claim) };
    let caller = Caller {
        name: name.as_deref(),
        logged_as: changes.claim.as_ref(),
        respects_claims: !changes.release,
    };
    let check = |config: &BoardConfig| {
        values::check("status", &changes.status, &config.statuses)?;
        changes.fields.check(config)?;
        check_dependencies(&context.board, &changes.add_depends_on)
    };
    batch::run(context, &args.ids.0, check, |id, config| {
        let Changed { card, expired, .. } =
            batch::change(context, id, &caller, Action::Edit, |card, config, now| {
                changes.apply_to_status_and_claim(card, config, caller.name, now)?;
                changes.apply_to_content(card, args.timestamp, now).map(|()| true)
            })?;
        let warnings = changes.status.as_ref().map(|_| context.board.dependency_warnings(&card, config));
        let report = Report::titled("Updated task", &card, json!({"id": id, "title": card.title}));
        Ok(report.overriding(expired).warn("dependency_warnings", warnings.unwrap_or_default()))
    })
}

impl Changes {
    fn apply_to_status_and_claim(
        &self,
        card: &mut Card,
        config: &BoardConfig,
        caller: Option<&str>,
        now: Time,
    ) -> Result<()> {
        if self.release {
            card.release();
        }
        let ends_in = self.status.as_ref().unwrap_or(&card.status);
        let claim = if self.claim.is_some() || config.requires_claim(ends_in) { caller } else { None };
        match (&self.status, claim) {
            (Some(status), _) => drop(change_status(card, config, status, claim, now)?),
            (None, Some(_)) if config.is_held_back(&card.status) => bail!(Refusal::HeldBack { id: card.id }),
            (None, Some(name)) => card.claim(name, now),
            (None, None) => {}
        }
        Ok(())
    }

    fn apply_to_content(&self, card: &mut Card, stamped: bool, now: Time) -> Result<()> {
        if self.add_depends_on.contains(&card.id) {
            bail!("Task {} cannot depend on itself", card.id);
        }
        self.title.iter().for_each(|title| card.title.clone_from(title));
        self.fields.apply(card);
        card.due.take_if(|_| self.clear_due);
        self.append_body.iter().for_each(|text| card.append_note(note(text, stamped, now)));
        add_missing(
            &mut card.tags,
            self.add_tag.iter().cloned().chain(self.add_needs.iter().map(|link| link.to_tag(NEEDS))),
        );
        let is_dropped_link =
            |tag: &str| Link::in_tag(tag, NEEDS).is_some_and(|link| self.remove_needs.contains(&link));
        card.tags.retain(|tag| !self.remove_tag.contains(tag) && !is_dropped_link(tag));
        add_missing(&mut card.depends_on, self.add_depends_on.iter().copied());
        card.depends_on.retain(|id| !self.remove_depends_on.contains(id));
        match &self.block {
            Some(reason) => card.block(reason),
            None if self.unblock => card.unblock(),
            None => {}
        }
        Ok(())
    }
}
