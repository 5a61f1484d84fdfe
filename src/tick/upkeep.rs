//! The end of a tick: the repositories that have had a run, or have grown untidy, are packed.

use rayon::prelude::*;

use crate::config::Candidate;
use crate::run::{Checkout, Machine, enter_board, record};

pub(super) fn pack(machine: &Machine, boards: &[Candidate]) {
    boards.par_iter().filter(|_| machine.stop.signal().is_none()).for_each(|candidate| {
        let _board = enter_board(&candidate.path);
        // The next tick reports a board that can no longer be opened.
        let Ok(checkout) = Checkout::open(&machine.config, candidate) else { return };
        let Some(repo) = checkout.repo() else { return };
        repo.count_loose_refs();
        // Another tick's agent is at work there, and has better uses for the disk.
        if record::any_exists(&checkout) { repo.pack() } else { repo.collect_garbage() }
    });
}
