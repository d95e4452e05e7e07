//! Events in the order of their times, and of their making where times are equal.

use std::cmp::{Ordering, Reverse};
use std::collections::{BinaryHeap, VecDeque};

use super::Time;

#[derive(Clone, Debug)]
struct Entry<T> {
    key: (Time, u64),
    event: T,
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl<T> Eq for Entry<T> {}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Queue<T> {
    heap: BinaryHeap<Reverse<Entry<T>>>,
    /// Messages with equal delays arrive in the order of sending, and need no sorting.
    line: VecDeque<Entry<T>>,
    made: u64,
}

impl<T> Queue<T> {
    pub fn new() -> Self {
        Self {
            heap: BinaryHeap::new(),
            line: VecDeque::new(),
            made: 0,
        }
    }

    fn entry(&mut self, at: Time, event: T) -> Entry<T> {
        self.made += 1;
        Entry {
            key: (at, self.made),
            event,
        }
    }

    pub fn push(&mut self, at: Time, event: T) {
        let entry = self.entry(at, event);
        self.heap.push(Reverse(entry));
    }

    /// As [`Self::push`], and faster for events that mostly come in order.
    pub fn push_in_line(&mut self, at: Time, event: T) {
        if self.line.back().is_some_and(|last| last.key.0 > at) {
            return self.push(at, event);
        }
        let entry = self.entry(at, event);
        self.line.push_back(entry);
    }

    /// As [`Self::push`], for a queue whose events at one time go by a rank that is given.
    pub fn push_ranked(&mut self, at: Time, rank: usize, event: T) {
        self.heap.push(Reverse(Entry {
            key: (at, rank as u64),
            event,
        }));
    }

    pub fn len(&self) -> usize {
        self.heap.len() + self.line.len()
    }

    /// The first event, if it comes before `limit`.
    pub fn pop_before(&mut self, limit: Time) -> Option<(Time, T)> {
        let never = (Time::MAX, 0);
        let in_heap = self.heap.peek().map_or(never, |entry| entry.0.key);
        let in_line = self.line.front().map_or(never, |entry| entry.key);
        if in_heap.min(in_line).0 >= limit {
            return None;
        }
        let entry = if in_line < in_heap {
            self.line.pop_front()?
        } else {
            self.heap.pop()?.0
        };
        Some((entry.key.0, entry.event))
    }
}
