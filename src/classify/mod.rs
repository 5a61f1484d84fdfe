//! What a run's ending and output mean: whether it failed, whose fault that is, and until when.
//! Everything here is a pure function of values, the time among them.

mod block;
mod class;
mod fault;
mod glossary;
mod hints;
mod line;
mod material;
mod origin;
mod pattern;
mod provider;
mod report;
mod reset;
mod scan;
mod table;
mod tools;
mod verdict;
mod wording;
mod wrapper;

pub use class::{Blame, Class};
pub use fault::Fault;
pub use line::json_object;
pub use report::{Account, Conclusion, Report, Trouble, Window};
pub use reset::is_believable;
pub use verdict::{Cards, Evidence, Verdict, judge};
