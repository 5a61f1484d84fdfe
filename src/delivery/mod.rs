//! What follows an agent's word that a card is finished: the check, the reviewer, the move to review, `on_done`, the
//! landing on the base, or the way back.
//!
//! A delivery is a stored value. [`next`] gives its next step from that value and the facts, and each step ends by
//! storing the stage that it leads to. So going on after a kill is just asking again, with the checks that were
//! stored.

mod accept;
mod advance;
mod approval;
mod card;
mod checks;
mod evidence;
mod flags;
mod inspector;
mod landing;
mod lookup;
mod next;
mod notes;
mod obstacle;
mod policy;
mod proposal;
mod reviewer;
mod revise;
mod send_back;
mod settle;
mod state;
mod store;
mod submit;
pub mod upgrade;
mod verdict;
mod weakening;

pub use accept::{AcceptOptions, Accepted, accept};
pub use advance::advance;
pub use evidence::{Evidence, Finding, Grade, Tone};
pub use inspector::Inspector;
pub use landing::set_landed;
pub use lookup::{fetch_for, find_card, latest_facts, unmerged};
pub use obstacle::Obstacle;
pub use proposal::{Consent, Content, Proposal, note_merge};
pub use revise::{Answer, Answered, Start};
pub use settle::{Chore, chores, settle};
use state::{Approval, Approver, Change, Checks};
pub use state::{Candidate, Cause, Delivery, Feedback, Origin, Stage};
pub use store::{ForgeWord, Store};
pub use submit::Submitter;
pub use verdict::Review;
