//! What every part of a node shares: who it is, what time it is, and where effects go.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use crate::peers::Peers;
use crate::roster::Ranking;
use crate::timing::Timing;
use crate::{
    BootId, CharterId, Effect, Event, Instant, Message, Name, NodeId, Quorum, Roster, Term,
};

/// In a cluster up to this size, talk between all pairs is cheaper than waiting one's turn.
const SMALL: usize = 9;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Local {
    pub id: NodeId,
    pub boot: BootId,
    pub quorum: Quorum,
    pub timing: Timing,
    pub now: Instant,
    /// The configured members, under the stored voter set.
    pub roster: Arc<Roster>,
    pub charter: Option<CharterId>,
    /// The highest term heard of in any election. A claim above it is above every floor known.
    pub highest: Term,
    pub peers: Peers,
    /// Elections in which something has happened since they were last reviewed.
    pub unreviewed: BTreeSet<Name>,
    pub effects: VecDeque<Effect>,
    /// Messages to this node itself, which is a voter like any other.
    pub loopback: VecDeque<Message>,
    pub serial: u64,
}

impl Local {
    pub fn send(&mut self, to: NodeId, message: Message) {
        if to == self.id {
            self.loopback.push_back(message);
        } else {
            self.effects.push_back(Effect::Send { to, message });
        }
    }

    pub fn report(&mut self, event: Event) {
        self.effects.push_back(Effect::Event(event));
    }

    pub fn review(&mut self, election: &Name) {
        self.unreviewed.insert(election.clone());
    }

    pub fn hear_of(&mut self, term: Term) {
        self.highest = self.highest.max(term.min(Term::MAX));
    }

    /// A number that this node has not used before, in this start or, by chance alone, in another.
    pub fn unique(&mut self) -> u64 {
        self.serial += 1;
        self.boot.0.wrapping_add(self.serial)
    }

    pub fn priority(&self) -> i32 {
        self.roster.get(self.id).map_or(0, |member| member.priority)
    }

    pub fn is_small(&self) -> bool {
        self.roster.ids().len() <= SMALL
    }

    /// How many members should act before this one.
    pub fn ahead(&self, ranking: Ranking<'_>) -> usize {
        let answering = |id: &NodeId| !self.peers.is_suspect(*id);
        ranking.above(self.id).filter(answering).count()
    }

    /// Notes that a peer owes an answer.
    pub fn expect_answer(&mut self, from: NodeId) {
        if from != self.id {
            self.peers.asked(from, self.now, self.timing);
        }
    }

    /// Notes the answer to something sent at `sent_at`.
    pub fn answered(&mut self, from: NodeId, sent_at: Instant) {
        if from != self.id {
            self.peers.answered(from, sent_at, self.now, self.timing);
        }
    }
}
