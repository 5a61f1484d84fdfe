//! The end of a tick: the repositories that have had a run, or have grown untidy, are packed.

use rayon::prelude::*;

use crate::config::Candidate;
use crate::git::Repo;
use crate::run::{Checkout, Machine, enter_board, record};

/// The hub is added to these `boards`.
pub(super) fn pack(machine: &Machine, mut boards: Vec<Candidate>) {
    if let Some(hub) = &machine.config.hub
        && boards.iter().all(|board| board.path != *hub)
        && Repo::open(hub).is_ok_and(|repo| repo.is_some_and(|repo| repo.count_loose_refs().is_untidy()))
    {
        boards.push(machine.config.candidate(hub));
    }
    boards.par_iter().for_each(|candidate| {
        if machine.stop.signal().is_some() {
            return;
        }
        let _board = enter_board(&candidate.path);
        // The next tick reports a board that can no longer be opened.
        let Ok(checkout) = Checkout::open(&machine.config, candidate) else { return };
        let Some(repo) = checkout.repo() else { return };
        repo.count_loose_refs().pack();
        // Another tick's agent may be at work there, and has better uses for the disk.
        if !record::any_exists(&checkout) && machine.stop.signal().is_none() {
            repo.collect_garbage();
        }
    });
}
