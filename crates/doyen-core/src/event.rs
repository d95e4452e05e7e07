//! What comes out of a node: messages to send, state to store and changes to report.

use std::fmt;
use std::time::Duration;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::{Group, Instant, Mark, Message, Name, NodeId, Refusal, RequestId, Stored, Term};

/// Something that a node asks of whoever runs it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Effect {
    /// Send a message. It may be lost, late, reordered or doubled.
    Send {
        /// The receiver, never this node.
        to: NodeId,
        /// The message.
        message: Message,
    },
    /// Replace the stored state, then call [`crate::Node::handle_stored`].
    ///
    /// One write is outstanding at a time. Retry a failed one; the node does without it meanwhile.
    Store(Box<Stored>),
    /// Something happened.
    Event(Event),
}

/// A change that the node's user may act on or record.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// This node may start its work. It must call [`crate::Node::release`] once that has stopped.
    Elected {
        /// The election.
        election: Name,
        /// The leadership.
        lease: Lease,
    },
    /// Deadlines have moved: read them from [`crate::Node::leases`].
    Renewed,
    /// This node must stop its work. The lease is still renewed, where it can be, until the release.
    Deposed {
        /// The election.
        election: Name,
        /// The term that ends.
        term: Term,
        /// Why it ends.
        reason: Reason,
    },
    /// The leader that this node knows of has changed.
    LeaderChanged {
        /// The election.
        election: Name,
        /// The leader now, if there is one.
        leader: Option<Leader>,
        /// The last leader before it.
        previous: Option<NodeId>,
        /// Why the previous leadership ended.
        reason: Reason,
        /// The time since the previous leader released or was last heard.
        gap: Option<Duration>,
    },
    /// The algorithm nominated this node, which now claims the lease.
    Nominated {
        /// The election.
        election: Name,
    },
    /// A long vacancy made this node claim without being nominated.
    Backstop {
        /// The election.
        election: Name,
    },
    /// This node's Invitation group has changed.
    Regrouped(Group),
    /// The members or the voter set have changed: read [`crate::Node::roster`].
    RosterChanged,
    /// [`crate::Node::standing`] has changed.
    StandingChanged,
    /// A request has ended.
    Answered {
        /// The request.
        request: RequestId,
        /// How it ended.
        outcome: Result<Outcome, Refusal>,
    },
}

/// What a request achieved.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Outcome {
    /// It was carried out.
    #[n(0)]
    Done,
    /// The highest mark that a majority held before the request.
    #[n(1)]
    Marked(#[n(0)] Option<Mark>),
}

/// This node's own leadership of one election.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lease {
    /// The term, which is the fencing token.
    pub term: Term,
    /// The work must have stopped by then, unless the lease is renewed first.
    pub deadline: Instant,
}

/// A node that holds a lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leader {
    /// The node.
    pub node: NodeId,
    /// Its term.
    pub term: Term,
}

/// Why a leadership ended, and so why the next one began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode, Serialize, Deserialize)]
#[cbor(index_only)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// This node knows of no earlier leader.
    #[n(0)]
    Started,
    /// The leader's heartbeats stopped and its lease ran out.
    #[n(1)]
    Silent,
    /// The leader could not renew its lease with a majority.
    #[n(2)]
    LostMajority,
    /// The leader's node died, and its guard stopped the work.
    #[n(3)]
    NodeDied,
    /// The leader gave the election up.
    #[n(4)]
    Resigned,
    /// The leader's node was told to stop.
    #[n(5)]
    Shutdown,
    /// The leader's job ended by itself.
    #[n(6)]
    JobExited,
    /// The leader's health check or start hook failed.
    #[n(7)]
    Unhealthy,
    /// An operator drained the leader.
    #[n(8)]
    Drained,
    /// An operator moved the lead.
    #[n(9)]
    Transferred,
    /// A higher priority took the lead.
    #[n(10)]
    Preempted,
    /// With no quorum, two leaders met and the lower yielded.
    #[n(11)]
    Outranked,
    /// The leader was removed from the cluster.
    #[n(12)]
    Removed,
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Started => "no earlier leader is known",
            Self::Silent => "the leader fell silent",
            Self::LostMajority => "the leader lost its majority",
            Self::NodeDied => "the leader's node died",
            Self::Resigned => "the leader resigned",
            Self::Shutdown => "the leader shut down",
            Self::JobExited => "the leader's job exited",
            Self::Unhealthy => "the leader was unhealthy",
            Self::Drained => "the leader was drained",
            Self::Transferred => "an operator transferred the lead",
            Self::Preempted => "a higher priority took over",
            Self::Outranked => "the leader met a higher one",
            Self::Removed => "the leader was removed from the cluster",
        })
    }
}
