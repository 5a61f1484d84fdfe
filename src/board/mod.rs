//! A kanban board in the refs under `refs/karr/`, in the format of App::karr: its cards, their rules,
//! and how two copies of it merge.
//!
//! A write that was acknowledged is never lost silently. It stays on the board until a later write
//! replaces it, or it is parked where `karr conflicts` shows it.

mod access;
mod action;
pub mod activity;
mod along;
mod backup;
mod block;
mod card;
mod change;
mod config;
pub mod conflicts;
mod content;
mod dependencies;
mod field;
pub mod flow;
mod guard;
mod identity;
mod intake;
pub mod kanban_md;
mod known;
mod legacy;
pub mod links;
mod merge;
mod names;
mod pick;
mod pull;
pub mod query;
mod renumber;
mod repair;
mod requests;
mod resolve;
mod returns;
mod rules;
pub mod settings;
mod store;
mod summary;
mod times;
mod transact;
mod waiting;
mod write;

pub use access::ReadOnlyMode;
pub use action::{Action, Actor};
pub use backup::Backup;
pub use block::Blocker;
pub use card::{Card, CardId};
pub use change::{Caller, Change, Changed, NewCard, Target};
pub use config::{ARCHIVED, BACKLOG, BoardConfig};
pub use content::{Content, ListEdit, Note, Update, add_missing};
pub use field::Field;
pub use guard::Guard;
pub use identity::Identity;
pub use known::BadValue;
pub use names::{agent_name, slug};
pub use pick::{PickLock, PickRequest};
pub use pull::{PullOptions, Pulled};
pub use repair::Repairs;
pub use returns::Sender;
pub use rules::{AGENT_TAG, ExpiredClaim, Refusal, WorkRules, change_status, pick_order, workable};
pub use store::{Board, NotFound, Snapshot};
pub use summary::Summary;
pub use times::{parse_date, parse_time};
pub use transact::{Network, Subject, SyncOptions, Transacted, Transaction};
pub use waiting::Waiting;
