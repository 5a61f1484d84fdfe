//! `karr unlock`

use anyhow::Result;
use serde_json::json;

use super::batch::{self, Report};
use super::context::Context;
use super::values::Ids;
use crate::base::clock;
use crate::base::text::one_line;
use crate::board::{CardId, PickLock, add_missing};
use crate::cli::asking::Needs;

/// List or break the locks that a killed `karr pick` can leave; claims are not touched
#[derive(clap::Args)]
#[command(after_help = "Example:\n  karr unlock\n  karr unlock 9")]
pub struct Args {
    /// Break the locks of these cards, separated by commas
    ids: Option<Ids>,
    /// Break every lock
    #[arg(long, conflicts_with = "ids")]
    all: bool,
}

impl Args {
    pub fn needs(&self) -> Needs {
        if self.ids.is_some() || self.all { Needs::Owner } else { Needs::ToRead }
    }
}

pub fn run(args: &Args, context: &Context) -> Result<()> {
    if args.ids.is_none() && !args.all {
        return list(context);
    }
    let written = context.write(|| {
        let locks = context.board.locks()?;
        let mut ids = args.ids.clone().unwrap_or_default().0;
        if args.all {
            add_missing(&mut ids, locks.iter().map(|lock| lock.card));
        }
        Ok(ids.into_iter().map(|id| (id, break_locks(id, &locks, context))).collect::<Vec<_>>())
    })?;
    if written.value.is_empty() {
        return context.conclude(written, json!([]), "No locks held.");
    }
    batch::print_all(context, written)
}

fn break_locks(id: CardId, locks: &[PickLock], context: &Context) -> Result<Report> {
    let locks: Vec<&PickLock> = locks.iter().filter(|lock| lock.card == id).collect();
    locks.iter().try_for_each(|lock| context.board.break_lock(lock))?;
    let mut report = match locks.first() {
        Some(PickLock { owner, .. }) => Report::new(
            "Broke the lock on task",
            id,
            format!(" (held by {owner})"),
            json!({"broken": true, "id": id, "owner": owner}),
        ),
        None => Report::new("Task", id, " is not locked".to_owned(), json!({"broken": false, "id": id})),
    };
    report.written = locks.iter().any(|lock| lock.is_obsolete);
    Ok(report)
}

fn list(context: &Context) -> Result<()> {
    context.pull()?;
    let (timeout, now) = (context.board.config()?.lock_timeout, clock::now());
    let (mut objects, mut lines) = (Vec::new(), Vec::new());
    for lock in context.board.locks()? {
        let (age, expired) = (clock::between(lock.since, now), lock.has_expired(timeout, now));
        let state = if lock.is_obsolete {
            " (obsolete)"
        } else if expired {
            " (expired)"
        } else {
            ""
        };
        lines.push(format!(
            "Task {} is locked by {}, for {} now{state}",
            lock.card,
            one_line(&lock.owner),
            clock::span(age)
        ));
        objects.push(json!({
            "age": age.as_secs(), "expired": expired, "held_since": lock.since.timestamp(),
            "legacy": lock.is_obsolete, "owner": lock.owner, "task_id": lock.card,
        }));
    }
    context.print(
        objects.into(),
        &if lines.is_empty() { "No locks held.".to_owned() } else { lines.join("\n") },
    );
    Ok(())
}
