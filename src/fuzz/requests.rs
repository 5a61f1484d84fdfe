//! What a run sends to its supervisor.

use crate::cli;
use crate::exec::channel::door::Announcements;
use crate::exec::channel::{Request, Tool};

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

/// The arguments of either tool, one a line. They are only parsed, and a refusal says why.
pub fn arguments(input: &[u8]) -> Option<()> {
    let text = String::from_utf8_lossy(input);
    let (tool, words) =
        text.strip_prefix("karr\n").map_or((Tool::Foundation, &*text), |rest| (Tool::Karr, rest));
    let parsed = cli::check_arguments(tool, words.lines().map(Into::into).collect());
    parsed.map_err(|refusal| assert!(!refusal.to_string().trim().is_empty())).ok()
}
