//! What we store as JSON. A crash, a full disk or another machine may have left anything in its place.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::stored;
use crate::delivery::Delivery;
use crate::run::record::Notes;
use crate::run::{BoardState, Job, LastRun};
use crate::workspace::Note;

/// A record that can be read can be read again once it is saved.
pub fn records(input: &[u8]) -> Option<()> {
    let kinds = [
        saved::<Delivery>,
        saved::<LastRun>,
        saved::<Note>,
        saved::<Job>,
        saved::<Notes>,
        saved::<BoardState>,
    ];
    kinds.map(|saved| saved(input)).into_iter().flatten().next()
}

fn saved<T: Serialize + DeserializeOwned>(input: &[u8]) -> Option<()> {
    let record: T = stored::from_text(input).ok()?;
    assert_can_be_stored(&record);
    Some(())
}

pub fn assert_can_be_stored<T: Serialize + DeserializeOwned>(record: &T) {
    let written = stored::to_text(record).unwrap();
    stored::from_text::<T>(&written).expect(&written);
}
