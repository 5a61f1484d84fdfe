//! What a run may do to the cards, and what it did. Every write that it asks for passes here, so nobody has to
//! work out afterwards whose a change was.

mod acts;
mod asker;
mod guards;
mod masking;
mod own_board;
mod rules;

pub use acts::{Acts, Assignment, LONGEST_FEEDBACK, LONGEST_NOTE, Opinion, Submissions};
pub use asker::{Asker, Interpreter};
