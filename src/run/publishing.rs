//! A checkout's side of the sync: taking the remote's changes, and giving it the cards, the work and the leases that it
//! is owed, in as few pushes as may be.

use anyhow::Result;
use tracing::{info, warn};

use super::lease::{self, Release};
use super::{Checkout, Hold, Reason, record};
use crate::board::{Board, Pulled};
use crate::workspace::Parcel;

/// What may go in one push with the cards. Whatever does not arrive that way is left to its own push.
pub(super) struct Riders<'a> {
    pub work: Option<Parcel>,
    /// A pass that has yet to close its record, but needs its lease no longer.
    pub ending: Option<&'a str>,
}

impl Checkout {
    /// Takes the remote's changes, and publishes what is owed: a push that failed or was killed, or the undoing
    /// of a revert. `None` without a remote.
    pub fn pull(&self) -> Result<Option<Pulled>, Hold> {
        let mut pulled = self.pull_only()?;
        if let Some(pulled) = &mut pulled
            && self.shared_board().is_some_and(Board::owes_push)
        {
            self.publish();
            // A push that is overtaken pulls again.
            pulled.has_news = true;
        }
        Ok(pulled)
    }

    pub(super) fn pull_only(&self) -> Result<Option<Pulled>, Hold> {
        let Some(board) = self.shared_board() else { return Ok(None) };
        info!("sync --pull {}", self.path.display());
        Ok(board.pull().map_err(|error| Reason::PullFailed(format!("{error:#}")))?)
    }

    /// Pushes what is unpublished, and frees the leases of the passes that are over. What cannot be done now stays
    /// owed to the next tick.
    pub fn publish(&self) {
        if let Err(error) = self.publish_with(None) {
            warn!("push error in {}: {error:#}; the next tick tries again", self.path.display());
        }
    }

    pub(super) fn publish_with(&self, work: Option<Parcel>) -> Result<()> {
        let Some(board) = self.shared_board() else { return Ok(()) };
        let is_quiet =
            || anyhow::Ok(!record::any_exists(self) && !lease::any_held(board)? && !board.has_unpublished()?);
        let push = || {
            let has_nothing = work.is_none() && !board.has_unpublished()?;
            if has_nothing || self.push_along(board, Riders { work, ending: None })? {
                Ok(())
            } else {
                board.sync()
            }
        };
        let published = push()
            .and(lease::free_finished(self, board))
            .and_then(|()| if is_quiet()? { board.clear_owed_push() } else { Ok(()) });
        // Asked again, because another pass may have begun, and owed a push, just before the mark was cleared.
        if !is_quiet().unwrap_or(false) {
            self.owe_push();
        }
        published
    }

    /// One push of the cards, the `riders` and the end of every finished lease. False if none of it arrived.
    pub(super) fn push_along(&self, board: &Board, Riders { work, ending }: Riders) -> Result<bool> {
        let mut releases = lease::finished(self, board.repo(), ending)?;
        // Git refuses a push that names a ref twice. Killed runs leave several leases on one card, which go one by one.
        let names = Vec::from_iter(releases.iter().map(|release| release.update.name.clone()));
        releases.retain(|release| names.iter().filter(|name| **name == release.update.name).count() == 1);
        let freeing = releases.iter().map(|Release { update, .. }| update);
        let updates = Vec::from_iter(work.iter().flat_map(|work| &work.updates).chain(freeing).cloned());
        if !board.push_along(&updates)? {
            return Ok(false);
        }
        work.iter().try_for_each(|work| work.note_arrival(board.repo()))?;
        releases.iter().try_for_each(|release| release.note_arrival(board.repo())).map(|()| true)
    }

    /// Has every tick call [`Checkout::publish`] until nothing is left. Call it before the write, so that no kill can
    /// come between the two.
    pub fn owe_push(&self) {
        self.board.iter().for_each(Board::owe_push);
    }
}
