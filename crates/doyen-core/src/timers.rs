//! A map whose entries each fall due at an instant.

use std::collections::{BTreeMap, BTreeSet};

use crate::Instant;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Timers<K, V = ()> {
    entries: BTreeMap<K, (Instant, V)>,
    order: BTreeSet<(Instant, K)>,
}

impl<K, V> Default for Timers<K, V> {
    fn default() -> Self {
        Self {
            entries: BTreeMap::new(),
            order: BTreeSet::new(),
        }
    }
}

impl<K: Ord + Clone, V> Timers<K, V> {
    pub fn set(&mut self, key: K, due: Instant, value: V) {
        self.remove(&key);
        self.order.insert((due, key.clone()));
        self.entries.insert(key, (due, value));
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.entries.get_mut(key).map(|(_, value)| value)
    }

    pub fn due(&self, key: &K) -> Option<Instant> {
        self.entries.get(key).map(|(due, _)| *due)
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (key, (due, value)) = self.entries.remove_entry(key)?;
        self.order.remove(&(due, key));
        Some(value)
    }

    pub fn next(&self) -> Option<Instant> {
        self.order.first().map(|(due, _)| *due)
    }

    /// Takes out the earliest entry if it is due.
    pub fn pop(&mut self, now: Instant) -> Option<(K, V)> {
        let (_, key) = self.order.first().filter(|(due, _)| *due <= now)?;
        let key = key.clone();
        self.remove(&key).map(|value| (key, value))
    }
}

/// The first of some timers, any of which may be unset.
pub(crate) fn earliest(timers: impl IntoIterator<Item = Option<Instant>>) -> Option<Instant> {
    let earlier = |first: Option<Instant>, timer: Option<Instant>| match (first, timer) {
        (Some(first), Some(timer)) => Some(first.min(timer)),
        _ => first.or(timer),
    };
    timers.into_iter().fold(None, earlier)
}

/// Clears a timer that is due, and says whether it was.
pub(crate) fn fire(timer: &mut Option<Instant>, now: Instant) -> bool {
    timer.take_if(|due| *due <= now).is_some()
}
