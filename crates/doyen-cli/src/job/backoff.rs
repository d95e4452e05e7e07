//! How long to wait before a job that keeps ending is tried again.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(10);
/// A run that outlasts the wait before it by this much was no part of a crash loop.
const STEADY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Backoff(Duration);

impl Backoff {
    /// The wait after a run of this length.
    pub fn after(&mut self, run: Duration) -> Duration {
        let doubled = self.0 * u32::from(run < self.0 + STEADY) * 2;
        self.0 = doubled.clamp(SHORTEST, LONGEST);
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_to_a_limit_and_a_steady_run_resets_it() {
        let mut backoff = Backoff::default();
        let runs = [0, 0, 0, 0, 0, 0, 0, 0, 5, 60].map(Duration::from_secs);
        let waits = runs.map(|run| backoff.after(run).as_millis());
        let expected = [100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000, 100];
        assert_eq!(waits, expected);
    }
}
