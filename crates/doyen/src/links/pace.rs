//! How often things may happen.

use std::time::Duration;

use doyen_core::Instant;

const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The links' times, which follow from the lease. None of them bears on safety.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The wait before the first repeat of something unanswered.
    pub retry: Duration,
    /// The wait between handshake repeats doubles up to this.
    pub slowest_retry: Duration,
    /// After this long unanswered, packets ask for a sign of life. After as long again, a new
    /// handshake starts.
    pub silence: Duration,
    /// How long a process has to show that it still runs when another claims its name.
    pub contest: Duration,
    /// How long unsent and half-received messages, and sessions under a removed key, are kept.
    pub patience: Duration,
    /// The least time between look-ups of one name.
    pub lookup: Duration,
}

impl Pace {
    pub fn for_lease(lease: Duration) -> Self {
        Self {
            retry: (lease / 30).clamp(millis(2), millis(200)),
            slowest_retry: (lease / 3).clamp(millis(10), millis(2000)),
            silence: (lease / 2).clamp(millis(25), millis(5000)),
            contest: (lease / 2).clamp(millis(100), millis(2000)),
            patience: (lease * 2).clamp(millis(2000), millis(10_000)),
            lookup: lease.clamp(millis(500), millis(5000)),
        }
    }
}

/// A rate limit.
#[derive(Clone, Copy, Default)]
pub struct Gate {
    /// When the whole burst is available again.
    rested_at: Instant,
}

impl Gate {
    /// Lets through `burst` calls at once, and then one in each `interval`.
    pub fn admit(&mut self, now: Instant, interval: Duration, burst: u32) -> bool {
        let admitted = self.rested_at - now <= interval * (burst - 1);
        if admitted {
            self.rested_at = self.rested_at.max(now) + interval;
        }
        admitted
    }
}
