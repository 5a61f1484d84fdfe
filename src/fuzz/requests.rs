//! What a run sends to its supervisor.

use crate::exec::channel::Request;
use crate::exec::channel::door::Announcements;

/// The door lets only plain file names through, however its bytes are cut, and a request that can be read is the same
/// when it is sent again.
pub fn request(input: &[u8]) -> Option<()> {
    let ids = Announcements::default().feed(input);
    let mut door = Announcements::default();
    assert_eq!(Vec::from_iter(input.chunks(7).flat_map(|piece| door.feed(piece))), ids);
    assert!(ids.iter().all(|id| u64::from_str_radix(id, 16).is_ok()), "{ids:?}");

    let request = Request::from_bytes(input).ok()?;
    assert_eq!(Request::from_bytes(&request.to_bytes().unwrap()).unwrap(), request);
    Some(())
}
