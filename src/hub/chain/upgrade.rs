//! Reads what a killed `chain` of format 1 has left. Its running steps have no receipt. Instead the call kept a file
//! in the hub's clone locked for as long as it lived.

use crate::base::{lock, text};
use crate::hub::step::Owner;
use crate::hub::store::Hub;

/// Whether the file shows that the call ran here, and has died.
pub(super) fn has_died(hub: &Hub, owner: &Owner) -> bool {
    let name = text::digest(format!("{} {} {}", owner.host, owner.pid, owner.run));
    let file = hub.repo.private_dir().join("chains").join(name);
    file.exists() && !lock::is_held(&file)
}
