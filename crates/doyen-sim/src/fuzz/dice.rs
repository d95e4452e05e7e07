//! The chances that a history is made of.

use std::ops::RangeInclusive;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub(super) struct Dice(ChaCha8Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn percent(&mut self, percent: u32) -> bool {
        self.0.random_ratio(percent, 100)
    }

    pub fn among(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.random_range(range)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.among(0..=choices.len() as u32 - 1) as usize].clone()
    }

    /// Each of the choices with this chance.
    pub fn some<T: Clone>(&mut self, choices: &[T], percent: u32) -> Vec<T> {
        let chosen = choices.iter().filter(|_| self.percent(percent));
        chosen.cloned().collect()
    }

    /// So many thousandths of a lease.
    pub fn time(&mut self, lease: Duration, thousandths: RangeInclusive<u32>) -> Duration {
        lease / 1000 * self.among(thousandths)
    }

    /// How long a fault lasts: a moment, part of a lease, about a lease, or several.
    pub fn spell(&mut self, lease: Duration) -> Duration {
        let thousandths = self.pick(&[0..=30, 0..=600, 500..=1300, 1000..=3000]);
        self.time(lease, thousandths)
    }
}
