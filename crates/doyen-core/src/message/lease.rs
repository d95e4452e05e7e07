//! The messages between the holder of a lease and the voters.

use std::time::Duration;

use minicbor::{Decode, Encode};

use crate::{BootId, CharterId, Epoch, Instant, Name, NodeId, Reason, Term};

/// One conversation of a holder with one voter. The voter keeps one promise for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct SessionId {
    /// The holder's start.
    #[n(0)]
    pub boot: BootId,
    /// Rises with each session of that start.
    #[n(1)]
    pub number: u64,
}

/// A run of consecutive items of a numbered stream.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Batch<T> {
    /// The number of the first item.
    #[n(0)]
    pub first: u64,
    /// The items.
    #[n(1)]
    pub items: Vec<T>,
}

/// From a holder to a voter.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Heartbeat {
    /// The session.
    #[n(0)]
    pub session: SessionId,
    /// The promise to extend, or `None` to ask for one.
    #[n(1)]
    pub epoch: Option<Epoch>,
    /// The voter set that the holder counts a majority of.
    #[n(2)]
    pub charter: Option<CharterId>,
    /// The holder's clock. The voter only echoes it.
    #[n(3)]
    pub sent_at: Instant,
    /// How long the promise must last.
    #[n(4)]
    pub lease: Duration,
    /// The holder's priority.
    #[n(5)]
    pub priority: i32,
    /// The highest term that the holder has heard of, in any election.
    #[n(6)]
    pub highest: Term,
    /// How many answers the holder has applied.
    #[n(7)]
    pub applied: u64,
    /// Orders that the voter has not acknowledged.
    #[n(8)]
    pub orders: Batch<Order>,
}

/// From a voter to a holder.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Ack {
    /// The session.
    #[n(0)]
    pub session: SessionId,
    /// The promise.
    #[n(1)]
    pub epoch: Epoch,
    /// The `sent_at` of the newest heartbeat that extended the promise.
    #[n(2)]
    pub echo: Instant,
    /// Whether that heartbeat has only just arrived, so that this measures a round trip.
    #[n(3)]
    pub prompt: bool,
    /// The highest term that the voter has heard of, in any election.
    #[n(4)]
    pub highest: Term,
    /// How many orders the voter has applied.
    #[n(5)]
    pub applied: u64,
    /// Answers that the holder has not acknowledged.
    #[n(6)]
    pub answers: Batch<Answer>,
}

/// A heartbeat extended nothing: its promise is gone, or it names another voter set.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Rebuff {
    /// The session.
    #[n(0)]
    pub session: SessionId,
    /// The heartbeat's `sent_at`.
    #[n(1)]
    pub echo: Instant,
    /// The voter's own voter set.
    #[n(2)]
    pub charter: Option<CharterId>,
    /// Whether the promise is gone.
    #[n(3)]
    pub lapsed: bool,
}

/// What a holder tells voters about one term of one election.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Order {
    /// The election.
    #[n(0)]
    pub election: Name,
    /// The term.
    #[n(1)]
    pub term: Term,
    /// What about it.
    #[n(2)]
    pub action: Action,
}

/// The substance of an [`Order`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Action {
    /// Asks for a vote.
    #[n(0)]
    Claim {
        /// The last leader chose this claimant, so it goes before others.
        #[n(0)]
        heir: bool,
        /// Every member must answer, so that the claimant knows whose turn is next.
        #[n(1)]
        roll_call: bool,
    },
    /// The sender has won, and asks for the vote whatever the floor.
    #[n(1)]
    Affirm {
        /// Why the leadership before it ended.
        #[n(0)]
        reason: Reason,
        /// An operator chose this leader, so it is not preempted.
        #[n(1)]
        pinned: bool,
    },
    /// Tells one member its place in the succession.
    #[n(2)]
    Designate(#[n(0)] Designation),
    /// The work has stopped.
    #[n(3)]
    Release {
        /// Why.
        #[n(0)]
        reason: Reason,
        /// Whether an heir is about to claim.
        #[n(1)]
        heir: bool,
    },
    /// A claim is given up.
    #[n(4)]
    Withdraw,
}

/// A member's place in a leader's succession.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Designation {
    /// It has none.
    #[n(0)]
    None,
    /// It claims as soon as the leader releases.
    #[n(1)]
    Heir,
    /// It claims now, and the leader stops for this reason once the claim waits at a majority.
    #[n(2)]
    Offer(#[n(0)] Reason),
}

impl Order {
    pub(crate) fn kind(&self) -> &'static str {
        match self.action {
            Action::Claim { .. } => "claim",
            Action::Affirm { .. } => "affirm",
            Action::Designate(_) => "designate",
            Action::Release { .. } => "release",
            Action::Withdraw => "withdraw",
        }
    }
}

/// How a claim or an affirm stands at one member. It is sent again whenever that changes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Answer {
    /// The election.
    #[n(0)]
    pub election: Name,
    /// The term.
    #[n(1)]
    pub term: Term,
    /// How it stands.
    #[n(2)]
    pub response: Response,
}

/// The substance of an [`Answer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Response {
    /// The vote.
    #[n(0)]
    pub verdict: Verdict,
    /// A node with a better right to the vote.
    #[n(1)]
    pub rival: Option<Rival>,
    /// The member's priority, if it is a candidate itself.
    #[n(2)]
    pub candidate: Option<i32>,
    /// The member was offered the lead, and its claim waits at a majority.
    #[n(3)]
    pub ready: bool,
}

/// A member's vote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
#[cbor(index_only)]
pub enum Verdict {
    /// It does not vote, or cannot yet.
    #[n(0)]
    Abstain,
    /// The vote is not free yet.
    #[n(1)]
    Wait,
    /// The vote is the sender's until it releases or its promise lapses.
    #[n(2)]
    Grant,
    /// The term is not above the floor.
    #[n(3)]
    Refuse,
}

/// Another node that wants the same vote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Rival {
    /// The node.
    #[n(0)]
    pub node: NodeId,
    /// Whether it leads, and does not merely claim.
    #[n(1)]
    pub leads: bool,
}

impl Answer {
    pub(crate) fn kind(&self) -> &'static str {
        match self.response.verdict {
            Verdict::Abstain => "abstain",
            Verdict::Wait => "wait",
            Verdict::Grant => "grant",
            Verdict::Refuse => "refuse",
        }
    }
}
