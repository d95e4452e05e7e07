//! Remembers what has been received, so that nothing is accepted twice.

use std::collections::{HashSet, VecDeque};

use super::noise::Stamp;

/// The recent counters of one session.
#[derive(Default)]
pub struct Window {
    /// One above the highest counter seen.
    next: u64,
    /// Bit `counter % SPAN` is set for each counter seen among the last `SPAN`.
    seen: [u64; Self::SPAN as usize / 64],
}

impl Window {
    /// A packet that this many later ones have overtaken counts as a replay.
    const SPAN: u64 = 1024;

    fn place(counter: u64) -> (usize, u64) {
        ((counter % Self::SPAN / 64) as usize, 1 << (counter % 64))
    }

    pub fn is_fresh(&self, counter: u64) -> bool {
        let (word, bit) = Self::place(counter);
        counter >= self.next || (self.next - counter <= Self::SPAN && self.seen[word] & bit == 0)
    }

    /// Records the counter of a fresh, authentic packet, and says whether it is the newest.
    pub fn record(&mut self, counter: u64) -> bool {
        for skipped in (self.next..counter).take(Self::SPAN as usize) {
            let (word, bit) = Self::place(skipped);
            self.seen[word] &= !bit;
        }
        let (word, bit) = Self::place(counter);
        self.seen[word] |= bit;
        let newest = counter >= self.next;
        self.next = self.next.max(counter.saturating_add(1));
        newest
    }
}

/// The stamps of recent hellos and farewells, which belong to no session.
///
/// Replaying those does no harm. This only keeps it from costing any time.
#[derive(Default)]
pub struct Stamps {
    set: HashSet<Stamp>,
    order: VecDeque<Stamp>,
}

impl Stamps {
    /// Four handshakes with each member of the largest cluster.
    const CAPACITY: usize = 16_384;

    /// Records a stamp, and says whether it is new.
    pub fn insert(&mut self, stamp: Stamp) -> bool {
        if !self.set.insert(stamp) {
            return false;
        }
        if self.order.len() == Self::CAPACITY
            && let Some(oldest) = self.order.pop_front()
        {
            self.set.remove(&oldest);
        }
        self.order.push_back(stamp);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_agrees_with_a_set_of_all_counters() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut window, mut all, mut top) = (Window::default(), HashSet::new(), 0_u64);
            for _ in 0..5000 {
                let reach = [3, 70, 1100, 3000][random.usize(..4)];
                let counter = (top + random.u64(..reach)).saturating_sub(random.u64(..2 * reach));
                let fresh = !all.contains(&counter) && counter + Window::SPAN > top;
                assert_eq!(window.is_fresh(counter), fresh, "seed {seed}");
                if fresh {
                    assert_eq!(window.record(counter), all.is_empty() || counter > top);
                    all.insert(counter);
                    top = top.max(counter);
                }
            }
        }
    }
}
