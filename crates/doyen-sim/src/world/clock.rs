//! A host's monotonic clock, which has an origin and a rate of its own.

use doyen_core::Instant;

use super::Time;
use crate::Ppm;

const MILLION: u64 = 1_000_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct Clock {
    /// It read `reading` at the true time `since`.
    since: Time,
    reading: u64,
    /// Its ticks in a million true ones.
    rate: u64,
}

impl Clock {
    pub const TRUE: Self = Self {
        since: 0,
        reading: 0,
        rate: MILLION,
    };

    pub fn read(self, now: Time) -> Instant {
        let elapsed = now - self.since;
        let ticks = elapsed / MILLION * self.rate + elapsed % MILLION * self.rate / MILLION;
        Instant::from_nanos(self.reading + ticks)
    }

    /// The first true time at which it reads `instant` or more.
    pub fn reaches(self, instant: Instant) -> Time {
        let ticks = instant.as_nanos().saturating_sub(self.reading);
        let whole = (ticks / self.rate).saturating_mul(MILLION);
        let rest = (ticks % self.rate * MILLION).div_ceil(self.rate);
        self.since.saturating_add(whole).saturating_add(rest)
    }

    pub fn set_drift(&mut self, now: Time, drift: Ppm) {
        let rate = MILLION.saturating_add_signed(drift.into()).max(1);
        *self = Self {
            since: now,
            reading: self.read(now).as_nanos(),
            rate,
        };
    }

    /// After a power cut it counts from somewhere else.
    pub fn reset(&mut self, now: Time, reading: u64) {
        (self.since, self.reading) = (now, reading);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drifting_clock_reaches_a_reading_neither_early_nor_late() {
        for drift in [-900_000, -49_999, 0, 1, 50_000, 9_000_000] {
            let mut clock = Clock::TRUE;
            clock.set_drift(777, drift);
            for nanos in [778, 1_000_000, 1_234_567_891, 31_000_000_000_000_003] {
                let (instant, when) = (
                    Instant::from_nanos(nanos),
                    clock.reaches(Instant::from_nanos(nanos)),
                );
                assert!(clock.read(when) >= instant && clock.read(when - 1) < instant);
            }
        }
    }
}
