//! How many refs go into one push. Some hosts run a program for each, and may need half a second a ref.

use std::time::Duration;

/// A slow host takes this many well within the default time limit.
const CAUTIOUS: usize = 100;

/// A change of up to this many refs is one command's, and arrives whole or not at all.
pub(super) const INDIVISIBLE: usize = 16;

/// A push that gets no answer for this long has met some limit, whether ours or a proxy's.
const LONG: Duration = Duration::from_secs(25);

#[derive(Debug, PartialEq)]
pub(super) struct Pace {
    pub size: usize,
    /// Half of the smallest push that was too large.
    most: usize,
    total: usize,
    limit: Duration,
}

impl Pace {
    /// For a remote that has none of the refs yet, and so can come to no harm by getting some before the others.
    pub fn in_batches(total: usize, limit: Duration) -> Pace {
        Pace { size: CAUTIOUS, most: usize::MAX, total, limit }
    }

    pub fn all_at_once(total: usize, limit: Duration) -> Pace {
        Pace { size: total, ..Pace::in_batches(total, limit) }
    }

    /// Aims at a third of the time limit. It never shrinks, as the time may all have gone into connecting.
    pub fn after_success(&mut self, took: Duration) {
        let room = (self.limit / 3).div_duration_f64(took).clamp(1.0, 8.0);
        self.size = ((self.size as f64 * room) as usize).min(self.most);
    }

    /// Shrinks the batches after a push of `sent` refs got no answer. False if a smaller one would fare no better.
    pub fn after_silence(&mut self, sent: usize, took: Duration) -> bool {
        (self.size, self.most) = ((sent / 4).clamp(1, CAUTIOUS), sent / 2);
        self.total > INDIVISIBLE && sent > 1 && took >= self.limit.min(LONG)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Duration = Duration::from_secs(120);

    #[test]
    fn batches_grow_on_a_quick_host_and_stay_below_one_that_timed_out() {
        let mut pace = Pace::in_batches(10_000, LIMIT);
        let mut after = |seconds| {
            pace.after_success(Duration::from_secs(seconds));
            pace.size
        };
        assert_eq!([100, 20, 0].map(&mut after), [100, 200, 1600]);
        assert!(pace.after_silence(1600, LIMIT));
        assert_eq!(pace.size, 100);
        (0..3).for_each(|_| pace.after_success(Duration::from_secs(1)));
        assert_eq!(pace.size, 800);
    }

    #[test]
    fn only_a_large_change_that_took_long_is_split() {
        let splits = |total, sent, took| Pace::all_at_once(total, LIMIT).after_silence(sent, took);
        assert!(splits(17, 17, LIMIT) && splits(17, 2, LONG));
        assert!(!splits(16, 16, LIMIT) && !splits(17, 1, LIMIT) && !splits(17, 17, Duration::from_secs(1)));
    }
}
