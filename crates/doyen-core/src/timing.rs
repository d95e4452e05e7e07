//! Every delay of the protocol, derived from the one setting that users choose.

use std::time::Duration;

/// A node without state waits at least this long before it asks what it may have voted for.
///
/// Votes gathered over a longer time never add up to a win, so whatever the lost state had helped
/// to decide is by then stored on the rest of a majority.
pub(crate) const AMNESIA: Duration = Duration::from_millis(1500);

/// The delays that follow from a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Timing {
    pub lease: Duration,
}

impl Timing {
    /// The part of a lease that its holder relies on. The rest covers clock drift and the kill.
    pub fn trusted(self) -> Duration {
        self.lease * 9 / 10
    }

    /// The times that apply while votes are being gathered.
    pub fn gathering(self) -> Self {
        Self {
            lease: self.lease.min(AMNESIA),
        }
    }

    pub fn heartbeat(self) -> Duration {
        self.lease / 10
    }

    /// How soon something unanswered is sent again.
    pub fn resend(self) -> Duration {
        self.lease / 20
    }

    /// How long a peer may leave requests unanswered before nobody waits for it.
    pub fn patience(self) -> Duration {
        self.lease / 4
    }

    /// How long a leader may be silent before a successor is nominated.
    pub fn silence(self) -> Duration {
        self.lease / 2
    }

    /// How long an algorithm waits for one answer.
    pub fn answer(self) -> Duration {
        self.lease / 16
    }

    /// How long a node waits when `ahead` others should act before it.
    ///
    /// The first few are a step apart. Later ones close up, so that the last of thousands waits
    /// less than a lease, and the death of the best k nodes wakes about k others at once.
    pub fn stagger(self, ahead: usize) -> Duration {
        let step = self.lease / 40;
        let ahead = u32::try_from(ahead).unwrap_or(u32::MAX);
        if ahead < 4 {
            return step * ahead;
        }
        let doublings = ahead.ilog2();
        let start = 1 << doublings;
        step * 2 * doublings + step * 2 * (ahead - start) / start
    }

    /// The allowance for a token to visit this many members.
    pub fn lap(self, members: usize) -> Duration {
        self.lease / 1000 * u32::try_from(members).unwrap_or(u32::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stagger_rises_with_rank_and_stays_below_a_lease() {
        let timing = Timing {
            lease: crate::DEFAULT_LEASE,
        };
        let delays: Vec<_> = (0..crate::Roster::MAX_MEMBERS)
            .map(|ahead| timing.stagger(ahead))
            .collect();
        assert_eq!(delays[0], Duration::ZERO);
        assert!(delays.windows(2).all(|pair| pair[0] < pair[1]));
        assert!(delays[delays.len() - 1] < timing.lease);
    }
}
