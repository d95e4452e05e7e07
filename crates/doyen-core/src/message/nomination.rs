//! The messages of the three algorithms.

use std::time::Duration;

use minicbor::bytes::ByteVec;
use minicbor::{Decode, Encode};

use crate::{Class, GroupId, Instant, Name, NodeId, Roster};

/// A step of one of the algorithms.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Nomination {
    /// Bully, in one election.
    #[n(0)]
    Bully(#[n(0)] Name, #[n(1)] BullyMessage),
    /// Ring.
    #[n(1)]
    Ring(#[n(0)] Box<RingMessage>),
    /// Invitation.
    #[n(2)]
    Invitation(#[n(0)] Box<InvitationMessage>),
}

/// A message of the Bully algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum BullyMessage {
    /// Asks a higher node whether it is alive.
    #[n(0)]
    Election {
        /// Shared by all the elections that one node's noticing sets off.
        #[n(0)]
        round: u64,
    },
    /// It is, and it takes over.
    #[n(1)]
    Ok,
    /// It is, but it is no candidate.
    #[n(2)]
    Decline,
    /// The sender has won.
    #[n(3)]
    Coordinator,
}

/// A message of the Ring algorithm.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum RingMessage {
    /// The token, on either lap.
    #[n(0)]
    Token(#[n(0)] Token),
    /// The successor has the token.
    #[n(1)]
    Received(#[n(0)] TokenId),
}

/// One lap of one token.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct TokenId {
    /// The election.
    #[n(0)]
    pub election: Name,
    /// The node at which the lap starts and ends.
    #[n(1)]
    pub initiator: NodeId,
    /// Tells apart the tokens of one initiator.
    #[n(2)]
    pub round: u64,
    /// False on the ELECTION lap, true on the COORDINATOR lap.
    #[n(3)]
    pub announcing: bool,
}

/// Ring's token.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Token {
    /// Which token, and which lap.
    #[n(0)]
    pub id: TokenId,
    /// The nodes that the ELECTION lap has visited.
    #[n(1)]
    pub visited: MemberSet,
    /// The highest candidate among them.
    #[n(2)]
    pub best: Option<NodeId>,
}

/// A coordinator's standing in a merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Seniority {
    /// Whether it leads the default election, which outranks any priority.
    #[n(0)]
    pub leads: bool,
    /// Its priority.
    #[n(1)]
    pub priority: i32,
    /// Its lease, which sets how often its members hear from it.
    #[n(2)]
    pub lease: Duration,
}

/// A message of the Invitation algorithm.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum InvitationMessage {
    /// A coordinator shows itself to a node that may be a higher one. It carries the sender's clock.
    #[n(0)]
    Probe(#[n(0)] Seniority, #[n(1)] Instant),
    /// A coordinator invites a lower one. It echoes the clock of the probe that it answers.
    #[n(1)]
    Invite(#[n(0)] Seniority, #[n(1)] Option<Instant>),
    /// The sender wants to join. Its lease sets how long it will wait for the new group.
    #[n(2)]
    Accept(#[n(0)] Duration),
    /// The coordinator of a group tells its members whom to join.
    #[n(3)]
    Move(#[n(0)] GroupId, #[n(1)] NodeId),
    /// The coordinator announces the new group.
    #[n(4)]
    Confirm(#[n(0)] GroupId, #[n(1)] Seniority, #[n(2)] MemberSet),
    /// A member is in it.
    #[n(5)]
    Confirmed(#[n(0)] GroupId),
    /// The coordinator is still there.
    #[n(6)]
    Check(#[n(0)] GroupId, #[n(1)] Seniority),
    /// So is the member.
    #[n(7)]
    Checked(#[n(0)] GroupId),
    /// A member asks to lead a vacant election.
    #[n(8)]
    Ask(#[n(0)] Name),
    /// The coordinator nominates it.
    #[n(9)]
    Appoint(#[n(0)] Name),
}

impl Nomination {
    pub(crate) fn label(&self) -> (&'static str, Class) {
        let kind = match self {
            Self::Bully(_, message) => match message {
                BullyMessage::Election { .. } => "election",
                BullyMessage::Ok => "ok",
                BullyMessage::Decline => "decline",
                BullyMessage::Coordinator => "coordinator",
            },
            Self::Ring(message) => match &**message {
                RingMessage::Token(token) if token.id.announcing => "coordinator",
                RingMessage::Token(_) => "election",
                RingMessage::Received(_) => return ("received", Class::HopAck),
            },
            Self::Invitation(message) => match **message {
                InvitationMessage::Probe(..) => "probe",
                InvitationMessage::Invite(..) => "invite",
                InvitationMessage::Accept(_) => "accept",
                InvitationMessage::Move(..) => "move",
                InvitationMessage::Confirm(..) => "confirm",
                InvitationMessage::Confirmed(_) => "confirmed",
                InvitationMessage::Check(..) => return ("check", Class::Heartbeat),
                InvitationMessage::Checked(_) => return ("checked", Class::Heartbeat),
                InvitationMessage::Ask(_) => "ask",
                InvitationMessage::Appoint(_) => "appoint",
            },
        };
        (kind, Class::Algorithm)
    }
}

/// Some members of a roster, one bit each, so that thousands fit one datagram.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct MemberSet {
    #[n(0)]
    roster: u64,
    #[n(1)]
    bits: ByteVec,
}

impl MemberSet {
    pub(crate) fn new(roster: &Roster, members: impl IntoIterator<Item = NodeId>) -> Self {
        let mut set = Self {
            roster: roster.digest(),
            bits: vec![0; roster.ids().len().div_ceil(8)].into(),
        };
        for member in members {
            set.insert(roster, member);
        }
        set
    }

    /// Whether the set was made for a roster with the same members. If not, it cannot be read.
    pub(crate) fn fits(&self, roster: &Roster) -> bool {
        self.roster == roster.digest() && self.bits.len() == roster.ids().len().div_ceil(8)
    }

    pub(crate) fn insert(&mut self, roster: &Roster, member: NodeId) {
        if let Some(position) = roster.position(member).filter(|_| self.fits(roster)) {
            self.bits[position / 8] |= 1 << (position % 8);
        }
    }

    pub(crate) fn holds(&self, position: usize) -> bool {
        let byte = self.bits.get(position / 8);
        byte.is_some_and(|byte| byte >> (position % 8) & 1 == 1)
    }

    /// The members in the order of the roster, or `None` if the set is of another roster.
    pub fn members(&self, roster: &Roster) -> Option<Vec<NodeId>> {
        let held = (roster.ids().iter().enumerate()).filter(|(position, _)| self.holds(*position));
        self.fits(roster).then(|| held.map(|(_, id)| *id).collect())
    }
}
