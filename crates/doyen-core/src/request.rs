//! What a node can be asked to do for the cluster, and why it may say no.

use minicbor::{Decode, Encode};

use crate::{Mark, Marks, Member, Name, Node, NodeId, Roster};

/// Something that takes other nodes' help. Any node can be asked.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// Move the lead of an election. The work stops only once the successor is sure to follow.
    Transfer {
        /// The election.
        election: Name,
        /// The successor, or the best other candidate.
        to: Option<NodeId>,
    },
    /// Keep a node from leading, across its restarts, or let it lead again.
    Drain {
        /// The node.
        node: NodeId,
        /// Which of the two.
        drained: bool,
    },
    /// Add a running node to the voter set.
    AddVoter(Member),
    /// Take a node out of the voter set.
    RemoveVoter(NodeId),
    /// Raise an election's mark on a majority, or only read it.
    ///
    /// At most one request for a mark ever succeeds, and only above all that succeeded before.
    Mark {
        /// The election.
        election: Name,
        /// The new mark.
        mark: Option<Mark>,
    },
}

/// Why a node will not do what it was asked, or could not.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The node campaigns in [`Node::MAX_ELECTIONS`] already.
    #[error(
        "this node is in {} elections, which is the limit",
        Node::MAX_ELECTIONS
    )]
    #[n(0)]
    TooManyElections,
    /// The grace is more than half the lease.
    #[error("the grace is more than half the lease; shorten the grace or lengthen the lease")]
    #[n(1)]
    GraceTooLong,
    /// Too many requests are under way on this node.
    #[error("too many requests are under way; try again later")]
    #[n(2)]
    Busy,
    /// The request names a node that is not a member.
    #[error("no member has that name")]
    #[n(3)]
    UnknownMember,
    /// The election has no leader that this node hears.
    #[error("the election has no leader that this node can reach")]
    #[n(4)]
    NoLeader,
    /// The leader knows of no other node that stands in the election.
    #[error("no other node is a candidate that the leader can reach")]
    #[n(5)]
    NoSuccessor,
    /// The chosen successor does not stand in the election.
    #[error(
        "{0} is no candidate now: it is down, drained, unhealthy, a witness or not in this election"
    )]
    #[n(6)]
    NotACandidate(#[n(0)] Name),
    /// The successor's claim did not reach a majority in time, so the leader carried on.
    #[error("the successor could not reach a majority, so the leader carries on")]
    #[n(7)]
    SuccessorNotReady,
    /// The leader is already handing over.
    #[error("another handover is under way")]
    #[n(8)]
    HandingOver,
    /// The lead moved, but not to the chosen node.
    #[error("the lead went to {0} instead")]
    #[n(9)]
    WentElsewhere(#[n(0)] Name),
    /// The node that must act did not answer.
    #[error("{0} does not answer")]
    #[n(10)]
    NoAnswer(#[n(0)] Name),
    /// A majority did not answer in time. The request may have taken effect, or may yet.
    #[error("a majority of voters did not answer in time; the request may still take effect")]
    #[n(11)]
    NoMajority,
    /// The node belongs to no cluster: none is founded yet, or its quorum is none.
    #[error("there is no voter set: the cluster is not founded yet, or its quorum is none")]
    #[n(12)]
    NoCluster,
    /// The new voter has not found the cluster and caught up.
    #[error(
        "{0} is not ready to vote: start it first, with the cluster's key and a member list that includes it"
    )]
    #[n(13)]
    NotJoined(#[n(0)] Name),
    /// The node to remove is not a voter.
    #[error("that node is not a voter")]
    #[n(14)]
    NotAVoter,
    /// The change would leave no voter, or too many.
    #[error("a cluster has 1 to {} voters", Roster::MAX_MEMBERS)]
    #[n(15)]
    VoterCount,
    /// The change would stop the cluster.
    #[error("too few of the resulting voters are up to form a majority")]
    #[n(16)]
    WouldLoseMajority,
    /// Another request has set this mark or a higher one.
    #[error("slot {} is already recorded", .0.slot)]
    #[n(17)]
    MarkTaken(#[n(0)] Mark),
    /// [`Marks::MAX`] elections have a mark already.
    #[error("{} elections have a record of runs, which is the limit", Marks::MAX)]
    #[n(18)]
    TooManyMarks,
}
