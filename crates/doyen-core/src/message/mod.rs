//! Everything that nodes say to each other.
//!
//! The numbers on fields and variants are the wire format. A reader skips fields that it does not
//! know, so an optional field can be added without a new wire version; a number is never reused.

mod greeting;
mod lease;
mod nomination;
mod operation;

use minicbor::{Decode, Encode};

pub use greeting::*;
pub use lease::*;
pub use nomination::*;
pub use operation::*;

use crate::{BootId, Name, RequestId, Term};

/// One message from one node to another.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Message {
    /// Keeps a promise alive, and carries the holder's orders.
    #[n(0)]
    Heartbeat(#[n(0)] Box<Heartbeat>),
    /// Acknowledges a heartbeat, and carries the voter's answers.
    #[n(1)]
    Ack(#[n(0)] Box<Ack>),
    /// Turns a heartbeat down.
    #[n(2)]
    Rebuff(#[n(0)] Box<Rebuff>),
    /// A guard's release, on behalf of a node that has died.
    #[n(3)]
    Farewell {
        /// The start of the node that won the term.
        #[n(0)]
        boot: BootId,
        /// The election.
        #[n(1)]
        election: Name,
        /// The term whose work has stopped.
        #[n(2)]
        term: Term,
    },
    /// The sender is exiting, so nobody need wait for it.
    #[n(4)]
    Goodbye,
    /// Asks whether the receiver is there, and who it is.
    #[n(5)]
    Hello(#[n(0)] Box<Hello>),
    /// Answers a hello.
    #[n(6)]
    Welcome(#[n(0)] Box<Welcome>),
    /// A step of an algorithm.
    #[n(7)]
    Nomination(#[n(0)] Nomination),
    /// One part of an operator's request.
    #[n(8)]
    Call(#[n(0)] RequestId, #[n(1)] Box<Call>),
    /// Answers a call.
    #[n(9)]
    Reply(#[n(0)] RequestId, #[n(1)] Box<Reply>),
}

/// What a message is for. Costs are counted by class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// The messages that textbooks count.
    Algorithm,
    /// Ring's acknowledgement of each hop.
    HopAck,
    /// Claims, grants, affirms and releases.
    Lease,
    /// Periodic traffic: heartbeats, greetings and their answers.
    Heartbeat,
    /// Operators' requests and the record of schedules.
    Operation,
}

impl Message {
    /// Every value of [`Self::kind`].
    #[rustfmt::skip]
    pub const KINDS: &'static [&'static str] = &[
        "election", "ok", "decline", "coordinator", "received",
        "probe", "invite", "accept", "move", "confirm", "confirmed", "ask", "appoint",
        "claim", "affirm", "designate", "release", "withdraw", "farewell",
        "grant", "wait", "refuse", "abstain", "call", "reply",
        "heartbeat", "ack", "rebuff", "check", "checked", "hello", "welcome", "goodbye",
    ];

    /// The name of this sort of message, in lower case.
    pub fn kind(&self) -> &'static str {
        self.label().0
    }

    /// What it is for.
    pub fn class(&self) -> Class {
        self.label().1
    }

    /// A heartbeat or an acknowledgement that carries something is named after the newest thing.
    fn label(&self) -> (&'static str, Class) {
        match self {
            Self::Heartbeat(heartbeat) => match heartbeat.orders.items.last() {
                Some(order) => (order.kind(), Class::Lease),
                None => ("heartbeat", Class::Heartbeat),
            },
            Self::Ack(ack) => match ack.answers.items.last() {
                Some(answer) => (answer.kind(), Class::Lease),
                None => ("ack", Class::Heartbeat),
            },
            Self::Rebuff(_) => ("rebuff", Class::Heartbeat),
            Self::Farewell { .. } => ("farewell", Class::Lease),
            Self::Goodbye => ("goodbye", Class::Heartbeat),
            Self::Hello(_) => ("hello", Class::Heartbeat),
            Self::Welcome(_) => ("welcome", Class::Heartbeat),
            Self::Nomination(nomination) => nomination.label(),
            Self::Call(..) => ("call", Class::Operation),
            Self::Reply(..) => ("reply", Class::Operation),
        }
    }
}
