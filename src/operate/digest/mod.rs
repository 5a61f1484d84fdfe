//! The morning read: what needs a person, what was delivered, when agents ran and what they cost. The ledger
//! is asked only for the days shown, so its age costs nothing.

mod card_needs;
mod charts;
mod failing;
mod fold;
mod gather;
mod need;
mod needs;
mod page;
mod spending;
mod text;

pub use gather::Digest;
pub use page::html;
pub use text::text;
