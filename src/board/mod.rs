//! A kanban board in the refs under `refs/karr/`, in the format of App::karr: its cards, their rules,
//! and how two copies of it merge.
//!
//! A write that was acknowledged is never lost silently. It stays on the board until a later write
//! replaces it, or it is parked where `karr conflicts` shows it.

mod access;
pub mod activity;
mod along;
mod backup;
mod block;
mod card;
mod config;
pub mod conflicts;
mod field;
mod guard;
mod identity;
mod intake;
pub mod kanban_md;
mod legacy;
pub mod links;
mod merge;
mod names;
mod pick;
mod pull;
mod renumber;
mod repair;
mod resolve;
mod returns;
mod rules;
mod store;
mod times;
mod transact;
mod write;

pub use access::ReadOnlyMode;
pub use activity::{Action, Actor};
pub use backup::Backup;
pub use block::Blocker;
pub use card::{Card, CardId};
pub use config::{ARCHIVED, BACKLOG, BoardConfig};
pub use field::Field;
pub use guard::Guard;
pub use identity::Identity;
pub use names::{agent_name, slug};
pub use pick::{PickLock, PickRequest};
pub use pull::{PullOptions, Pulled};
pub use repair::Repairs;
pub use returns::Sender;
pub use rules::{
    AGENT_TAG, ExpiredClaim, Refusal, WorkRules, change_status, check_claim, pick_order, workable,
};
pub use store::{Board, Snapshot};
pub use times::{parse_date, parse_time, parse_timeout};
pub use transact::{Network, Subject, SyncOptions, Transacted, Transaction};
