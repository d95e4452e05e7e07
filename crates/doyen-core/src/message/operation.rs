//! The messages that carry out requests.

use minicbor::{Decode, Encode};

use crate::{Charter, CharterId, Mark, Marks, Name, NodeId, Proposal, Refusal, Term};

/// What one node asks of another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Call {
    /// Hand this term of this election over, to this node or to the best.
    #[n(0)]
    Transfer(#[n(0)] Name, #[n(1)] Term, #[n(2)] Option<NodeId>),
    /// Stop standing for election, or stand again.
    #[n(1)]
    Drain(#[n(0)] bool),
    /// A question that a majority of this voter set must answer.
    #[n(2)]
    Poll(#[n(0)] CharterId, #[n(1)] Question),
}

/// What a majority of voters is asked.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Question {
    /// Report an election's mark, and raise it to this one if that is higher.
    #[n(0)]
    Mark(#[n(0)] Name, #[n(1)] Option<Mark>, #[n(2)] crate::RequestId),
    /// Paxos, first phase: heed no lower proposal for the next voter set.
    #[n(1)]
    Prepare(#[n(0)] Proposal),
    /// Paxos, second phase: accept this as the next voter set.
    #[n(2)]
    Propose(#[n(0)] Proposal, #[n(1)] Charter),
}

/// The answer to a [`Call`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Reply {
    /// It is under way: ask again.
    #[n(0)]
    Working,
    /// It is done and stored.
    #[n(1)]
    Done,
    /// It will not be done.
    #[n(2)]
    Refused(#[n(0)] Refusal),
    /// The mark that the voter held before the request, which it has now stored.
    #[n(3)]
    Marked(#[n(0)] Option<Mark>),
    /// The answer to a prepare.
    #[n(4)]
    Prepared {
        /// The proposal that the voter last accepted.
        #[n(0)]
        accepted: Option<(Proposal, Charter)>,
        /// No term that it has granted is higher.
        #[n(1)]
        ceiling: Term,
        /// Its marks.
        #[n(2)]
        marks: Marks,
    },
    /// The voter heeds this higher proposal.
    #[n(5)]
    Outbid(#[n(0)] Proposal),
}
