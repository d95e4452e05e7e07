//! What a node can say about itself and the others, for people and for metrics.

use std::time::Duration;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::{Algorithm, GroupId, Instant, Leader, Name, NodeId, Quorum, Reason, Role};

/// How far a node has come since it started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode, Serialize, Deserialize)]
#[cbor(index_only)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It has no state and has found no cluster. Founding needs every listed voter.
    #[n(0)]
    Founding,
    /// It has found its cluster but has no state, so it learns from other voters before it votes.
    #[n(1)]
    Joining,
    /// It waits out the promises that it may have made before it started.
    #[n(2)]
    Quiet,
    /// It takes its full part: if it is a voter, it can vote.
    #[n(3)]
    Ready,
}

/// Why a node does not stand for election.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode, Serialize, Deserialize)]
#[cbor(index_only)]
#[serde(rename_all = "snake_case")]
pub enum Hindrance {
    /// It belongs to no cluster yet.
    #[n(0)]
    NoCluster,
    /// It is a witness.
    #[n(1)]
    Witness,
    /// It is listed as a voter, but the stored voter set lacks it.
    #[n(2)]
    NotAdmitted,
    /// An operator drained it.
    #[n(3)]
    Drained,
    /// It cannot reach a majority of voters that are able to vote.
    #[n(4)]
    NoMajority,
    /// It has no quorum set, in a cluster that needs a majority.
    #[n(5)]
    QuorumMismatch,
}

/// A setting on which a member disagrees with this node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mismatch {
    /// Its lease.
    Lease(Duration),
    /// Its algorithm.
    Algorithm(Algorithm),
    /// Its quorum.
    Quorum(Quorum),
    /// The priority that it gives itself.
    Priority(i32),
    /// It lists other members.
    Members,
    /// It belongs to another cluster.
    Cluster,
    /// It does not list this node.
    Stranger,
}

/// One member, as this node sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberStatus {
    /// Its id.
    pub id: NodeId,
    /// Its name.
    pub name: Name,
    /// Its role under the stored voter set.
    pub role: Role,
    /// Its priority in this node's list.
    pub priority: i32,
    /// Whether it answers. `None` if it has not been asked, as in a large cluster.
    pub reachable: Option<bool>,
    /// When its last answer arrived.
    pub answered_at: Option<Instant>,
    /// The last measured round trip.
    pub round_trip: Option<Duration>,
    /// Its standing, as it last reported it.
    pub standing: Option<Standing>,
    /// Why it does not stand for election, as it last reported it.
    pub hindrance: Option<Hindrance>,
    /// What its user says about it, such as a failing health check. Untrusted text.
    pub note: String,
    /// The version of Doyen that it runs. Untrusted text.
    pub version: String,
    /// Up to 16 members that it reports as not answering.
    pub cannot_reach: Vec<NodeId>,
    /// The settings on which it disagrees with this node.
    pub mismatches: Vec<Mismatch>,
}

/// One election, as this node sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ElectionStatus {
    /// The election.
    pub name: Name,
    /// The leader that this node hears.
    pub leader: Option<Leader>,
    /// With no leader in earshot, the one that some voter says it hears.
    pub hearsay: Option<NodeId>,
    /// When the leader last changed.
    pub since: Instant,
    /// Why the previous leadership ended.
    pub reason: Reason,
    /// Whether this node campaigns.
    pub candidate: bool,
}

/// An Invitation group.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// Its id, which names its coordinator.
    pub id: GroupId,
    /// Its members, the coordinator included, in the natural order of their names.
    pub members: Vec<NodeId>,
}
