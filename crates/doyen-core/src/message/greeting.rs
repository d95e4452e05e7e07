//! The messages by which nodes find each other, found a cluster and join one.

use std::time::Duration;

use minicbor::{Decode, Encode};

use crate::{
    Acceptor, Algorithm, BootId, CharterId, Hindrance, Instant, Marks, NodeId, Quorum, Standing,
    Term, Voters,
};

/// What a node says about itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Profile {
    /// Its start.
    #[n(0)]
    pub boot: BootId,
    /// Its lease.
    #[n(1)]
    pub lease: Duration,
    /// Its algorithm.
    #[n(2)]
    pub algorithm: Algorithm,
    /// Its quorum.
    #[n(3)]
    pub quorum: Quorum,
    /// Its priority.
    #[n(4)]
    pub priority: i32,
    /// A digest of the members that it knows.
    #[n(5)]
    pub members: u64,
    /// A digest of the voters that its settings list.
    #[n(6)]
    pub listed_voters: u64,
    /// Its voter set.
    #[n(7)]
    pub charter: Option<CharterId>,
    /// How far it has come since it started.
    #[n(8)]
    pub standing: Standing,
    /// Why it does not stand for election.
    #[n(9)]
    pub hindrance: Option<Hindrance>,
    /// The highest term that it has heard of.
    #[n(10)]
    pub highest: Term,
    /// Some of the members that do not answer it.
    #[n(11)]
    pub cannot_reach: Vec<NodeId>,
    /// What its user says about it.
    #[n(12)]
    pub note: String,
    /// Its version of Doyen.
    #[n(13)]
    pub version: String,
    /// Whether its votes have long been waiting for its disk.
    #[n(14)]
    pub stalled: bool,
}

/// Asks for a [`Welcome`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Hello {
    /// The sender's clock. The receiver only echoes it.
    #[n(0)]
    pub sent_at: Instant,
    /// The sender.
    #[n(1)]
    pub profile: Profile,
}

/// Answers a [`Hello`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Welcome {
    /// The start of the node that asked.
    #[n(0)]
    pub boot: BootId,
    /// The hello's `sent_at`.
    #[n(1)]
    pub echo: Instant,
    /// The sender.
    #[n(2)]
    pub profile: Profile,
    /// Whether the sender counts the asker as a member.
    #[n(3)]
    pub knows_you: bool,
    /// For an asker that has no state, or an older voter set.
    #[n(4)]
    pub testimony: Option<Testimony>,
}

/// What a node has stored, for one that must catch up.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Testimony {
    /// No term that it has granted is higher.
    #[n(0)]
    pub ceiling: Term,
    /// No promise that it holds is longer.
    #[n(1)]
    pub longest: Duration,
    /// Its wall clock, as the time since 1970.
    #[n(2)]
    pub wall: Duration,
    /// Whether it founded the cluster with this very start of the asker.
    #[n(3)]
    pub founded_with_you: bool,
    /// The floor of its voter set.
    #[n(4)]
    pub floor: Term,
    /// Its voter set, unless the asker's settings list the same voters.
    #[n(5)]
    pub voters: Option<Voters>,
    /// Its marks.
    #[n(6)]
    pub marks: Marks,
    /// Its part in choosing the next voter set.
    #[n(7)]
    pub acceptor: Acceptor,
    /// A digest of its voter set. The asker's settings may have changed since it asked.
    #[n(8)]
    pub voters_digest: u64,
    /// The ceiling that is on its disk.
    #[n(9)]
    pub durable_ceiling: Term,
}
