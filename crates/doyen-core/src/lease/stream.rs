//! A numbered stream, applied in order and sent again until it is acknowledged.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{Answer, Batch, Instant, Name, Order};

/// The most items in flight: few enough for a default socket buffer.
pub(super) const WINDOW: usize = 512;

/// The room for items in a message that must fit one datagram, and the most that an item needs
/// beside its election's name.
const BATCH_BYTES: usize = 960;
const ITEM_BYTES: usize = 40;

pub(super) trait Item: Clone {
    fn election(&self) -> &Name;
}

impl Item for Order {
    fn election(&self) -> &Name {
        &self.election
    }
}

impl Item for Answer {
    fn election(&self) -> &Name {
        &self.election
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Outbox<T> {
    /// The number of the first unacknowledged item.
    first: u64,
    items: VecDeque<T>,
    /// How many of them have been sent.
    sent: usize,
    /// When the receiver last made progress, or was first given something to acknowledge.
    waiting_since: Instant,
}

impl<T: Item> Outbox<T> {
    pub fn new() -> Self {
        Self {
            first: 0,
            items: VecDeque::new(),
            sent: 0,
            waiting_since: Instant::default(),
        }
    }

    pub fn push(&mut self, item: T) {
        self.items.push_back(item);
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn has_unsent(&self) -> bool {
        self.sent < self.items.len().min(WINDOW)
    }

    pub fn acknowledge(&mut self, applied: u64, now: Instant) {
        let count = usize::try_from(applied.saturating_sub(self.first)).unwrap_or(usize::MAX);
        if count == 0 || count > self.items.len() {
            return;
        }
        self.items.drain(..count);
        self.first = applied;
        self.sent = self.sent.saturating_sub(count);
        self.waiting_since = now;
        if self.items.is_empty() {
            self.items.shrink_to(16);
        }
    }

    /// Starts again from the first unacknowledged item if there has been no progress for a while.
    pub fn rewind_if_stuck(&mut self, now: Instant, wait: Duration) {
        if now - self.waiting_since >= wait {
            self.sent = 0;
        }
    }

    /// The next items to send, which may be none.
    pub fn next_batch(&mut self, now: Instant) -> Batch<T> {
        let (mut start, mut end) = (self.sent, self.sent);
        if self.has_unsent() {
            // Repeating a short backlog means that one lost or late datagram delays nothing.
            if self.fit_from(0) == self.items.len() {
                start = 0;
            }
            end = start + self.fit_from(start);
            if self.sent == 0 {
                self.waiting_since = now;
            }
        }
        self.sent = end;
        Batch {
            first: self.first + start as u64,
            items: self.items.range(start..end).cloned().collect(),
        }
    }

    fn fit_from(&self, start: usize) -> usize {
        let mut bytes = 0;
        let fits = |item: &&T| {
            bytes += ITEM_BYTES + item.election().as_str().len();
            bytes <= BATCH_BYTES
        };
        self.items.range(start..).take_while(fits).count()
    }
}

impl<T> Batch<T> {
    /// The items that come next for a receiver that has `applied` so many. It counts them in.
    pub(super) fn unseen(mut self, applied: &mut u64) -> Vec<T> {
        let seen = applied.checked_sub(self.first).map(usize::try_from);
        match seen {
            Some(Ok(seen)) if seen <= self.items.len() => drop(self.items.drain(..seen)),
            _ => self.items.clear(),
        }
        *applied += self.items.len() as u64;
        self.items
    }
}
