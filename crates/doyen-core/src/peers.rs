//! Which peers answer. This decides whom to wait for; it never shortens a lease.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::timers::fire;
use crate::timing::Timing;
use crate::{Instant, NodeId, Profile};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Peer {
    pub answered_at: Option<Instant>,
    pub round_trip: Option<Duration>,
    pub greeted_at: Option<Instant>,
    pub profile: Option<Box<Profile>>,
    /// It does not count this node as a member.
    pub stranger: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Peers {
    pub table: BTreeMap<NodeId, Peer>,
    /// Peers that owe an answer, and since when.
    owing: BTreeMap<NodeId, Instant>,
    /// Peers that have owed one for too long. Only an answer clears them, so it takes both ways.
    suspects: BTreeSet<NodeId>,
    pub remind_at: Option<Instant>,
    /// Something has changed that bears on who can be counted on.
    pub changed: bool,
    /// The peers that it concerns.
    pub uncounted: BTreeSet<NodeId>,
}

impl Peers {
    pub fn is_suspect(&self, id: NodeId) -> bool {
        self.suspects.contains(&id)
    }

    pub fn suspects(&self) -> impl Iterator<Item = NodeId> {
        self.suspects.iter().copied()
    }

    pub fn profile(&self, id: NodeId) -> Option<&Profile> {
        self.table.get(&id)?.profile.as_deref()
    }

    /// Has a peer counted again, if there is `news` of it.
    pub fn note(&mut self, id: NodeId, news: bool) {
        if news {
            self.changed = true;
            self.uncounted.insert(id);
        }
    }

    pub fn note_all(&mut self) {
        self.changed = true;
        (self.uncounted).extend(self.table.keys().chain(&self.suspects));
    }

    pub fn asked(&mut self, id: NodeId, now: Instant, timing: Timing) {
        if !self.is_suspect(id) {
            self.owing.entry(id).or_insert(now);
            self.remind_at.get_or_insert(now + timing.resend());
        }
    }

    pub fn answered(&mut self, id: NodeId, sent_at: Instant, now: Instant, timing: Timing) {
        let peer = self.table.entry(id).or_default();
        peer.answered_at = Some(now);
        peer.round_trip = Some(now - sent_at);
        // No lease can be won and kept over a slower link, so it counts as broken.
        if now - sent_at <= timing.silence().min(timing.gathering().trusted()) {
            let cleared = self.suspects.remove(&id);
            self.note(id, cleared);
            self.settle(id);
        }
    }

    pub fn give_up(&mut self, id: NodeId) {
        let new = self.suspects.insert(id);
        self.note(id, new);
        self.settle(id);
    }

    pub fn forget(&mut self, id: NodeId) {
        self.table.remove(&id);
        self.suspects.remove(&id);
        self.note(id, true);
        self.settle(id);
    }

    fn settle(&mut self, id: NodeId) {
        self.owing.remove(&id);
        if self.owing.is_empty() {
            self.remind_at = None;
        }
    }

    /// Gives up on the peers that are long overdue, and returns those worth asking again.
    pub fn overdue(&mut self, now: Instant, timing: Timing) -> Vec<NodeId> {
        if !fire(&mut self.remind_at, now) {
            return Vec::new();
        }
        let out_of_patience =
            |(id, since): (&NodeId, &Instant)| (now - *since >= timing.patience()).then_some(*id);
        for id in Vec::from_iter(self.owing.iter().filter_map(out_of_patience)) {
            self.give_up(id);
        }
        self.remind_at = (!self.owing.is_empty()).then(|| now + timing.resend());
        let late = (self.owing.iter()).filter(|(_, since)| now - **since >= timing.resend());
        late.map(|(id, _)| *id).collect()
    }
}
