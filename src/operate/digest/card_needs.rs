//! The needs that are about one card of a board.

use anyhow::Result;

use super::need::{Kind, Need};
use crate::base::text::{one_line, quote};
use crate::board::{AGENT_TAG, ARCHIVED, CardId};
use crate::config::{Config, board_address};
use crate::delivery::Obstacle;
use crate::operate::overview::{BoardSummary, CardNote, WorktreeState, excerpt};
use crate::operate::review::{self, Waiting};
use crate::operate::wording::{karr_command, or_no_reason, own_command, shell_path};
use crate::run::{BoardFacts, Checkout, Machine};

/// Its cards in review, without the blocked ones, which are listed as that, and those that wait for an agent.
pub(super) fn waiting_on(machine: &Machine, board: &BoardSummary) -> Result<Vec<Waiting>> {
    let checkout = Checkout::open(&machine.config, &machine.config.candidate(&board.path))?;
    let mut waiting = review::waiting(&machine.config, &checkout, &BoardFacts::at(machine, &checkout)?)?;
    waiting
        .retain(|each| !matches!(each.evidence.obstacle, Some(Obstacle::Blocked(_) | Obstacle::Reworked(_))));
    Ok(waiting)
}

pub(super) fn of_waiting(config: &Config, waiting: Waiting) -> Need {
    let read = (!waiting.evidence.files.is_empty()).then(|| format!("review {}", waiting.card_address()));
    let commands = read
        .into_iter()
        .chain([waiting.next_step()])
        .map(|arguments| one_line(&own_command(config, &arguments)));
    Need {
        kind: Kind::Review,
        place: one_line(&format!("{} #{}", waiting.board, waiting.evidence.card)),
        title: excerpt(&waiting.evidence.title),
        detail: None,
        commands: commands.collect(),
        evidence: Some(Box::new(waiting.evidence)),
    }
}

pub(super) fn of_cards(
    config: &Config,
    board: &BoardSummary,
    is_listed: impl Fn(CardId) -> bool,
) -> Vec<Need> {
    let contents = &board.contents;
    let place = |id| format!("{} #{id}", board.name);
    let about = |kind, card: &CardNote, detail, arguments: String| {
        // Only its holder may change a claimed card.
        let claim =
            card.claimed_by.as_ref().map(|holder| format!(" --claim {}", quote(holder))).unwrap_or_default();
        Need::new(
            kind,
            &place(card.id),
            &card.title,
            detail,
            karr_command(config, &board.path, &(arguments + &claim)),
        )
    };
    let blocked =
        contents.blocked.iter().filter(|card| card.status != ARCHIVED && !is_listed(card.id)).map(|card| {
            let reason = or_no_reason(card.block_reason.as_deref().unwrap_or_default()).to_owned();
            let mut need = about(Kind::Blocked, card, Some(reason), format!("edit {} --unblock", card.id));
            let answer = format!("revise {}#{} -m TEXT", board_address(config, &board.path), card.id);
            need.commands.insert(0, one_line(&own_command(config, &answer)));
            need
        });
    let lacking_code = contents.lacking_code.iter().map(|(card, missing)| {
        let detail = format!(
            "It waits, as {missing}. Bring that work into the base. If it is there already, \
             or not needed, remove the dependency"
        );
        about(
            Kind::Blocked,
            card,
            Some(detail),
            format!("edit {} --remove-depends-on {}", card.id, missing.through),
        )
    });
    let logs = |card: &CardNote| {
        own_command(config, &format!("logs {} --card {}", shell_path(config, &board.path), card.id))
    };
    let stuck = contents.stuck.iter().map(|(card, obstacle)| {
        let detail = format!("Its delivery cannot go on, as {obstacle}");
        Need::new(Kind::Stopped, &place(card.id), &card.title, Some(detail), logs(card))
    });
    let hogs = contents.hogs.iter().map(|(card, count)| {
        let detail = format!(
            "It has used up a budget {count} times in a row. Split it or block it, or raise the budget"
        );
        Need::new(Kind::Blocked, &place(card.id), &card.title, Some(detail), logs(card))
    });
    let unstaffed = contents.unstaffed.iter().map(|(card, name)| {
        let detail = format!(
            "It waits for the agent '{name}', which this machine's config lacks. \
             Define that, or remove the tag"
        );
        about(
            Kind::Blocked,
            card,
            Some(detail),
            format!("edit {} --remove-tag {}", card.id, quote(&format!("{AGENT_TAG}{name}"))),
        )
    });
    let set_aside = contents.set_aside.iter().filter(|card| !is_listed(card.id)).map(|card| {
        about(
            Kind::Review,
            card,
            Some(format!("In {}", card.status)),
            format!("move {} {}", card.id, quote(&contents.final_status)),
        )
    });
    let leftovers = contents.worktrees.iter().filter(|kept| !kept.is_workable).filter_map(|kept| {
        let branch = kept.worktree.branch();
        let (title, detail) = match kept.state {
            WorktreeState::Clean => return None,
            WorktreeState::Uncommitted => {
                ("Its worktree holds uncommitted work", format!("Commit it to {branch}, or discard it"))
            }
            WorktreeState::Unknown => {
                ("Its worktree could not be read", format!("It may hold work that {branch} lacks"))
            }
        };
        let look = format!("git -C {} status", shell_path(config, kept.worktree.dir()));
        Some(Need::new(Kind::Leftover, &place(kept.worktree.card), title, Some(detail), look))
    });
    stuck
        .chain(blocked)
        .chain(hogs)
        .chain(lacking_code)
        .chain(unstaffed)
        .chain(set_aside)
        .chain(leftovers)
        .collect()
}
