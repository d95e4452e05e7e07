//! This node's side of every link: who it is, and what is waiting to leave the machine.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use doyen_core::{Instant, Name, NodeId};

use super::bulk::Room;
use super::contest::NameInUse;
use super::noise::{self, Introduction};
use super::pace::{Gate, Pace};
use super::report::{DropCause, Traffic};
use super::wire::Route;
use crate::key::KeyRing;

/// The least time between two log lines on one subject.
pub const LOG_INTERVAL: Duration = Duration::from_secs(60);

/// Something that the links hand to the node.
#[derive(Debug, PartialEq, Eq)]
pub enum LinkEvent {
    /// An authentic message, from a link or a farewell.
    Message { from: NodeId, bytes: Vec<u8> },
    /// This process must stop.
    NameInUse(NameInUse),
    /// A line for the log, already rate-limited. Writing it may block, so it is not done here.
    Warning(String),
}

pub struct Local {
    pub name: Name,
    pub id: NodeId,
    pub process: u64,
    pub keys: KeyRing,
    pub pace: Pace,
    pub room: Room,
    pub traffic: Traffic,
    pub events: VecDeque<LinkEvent>,
    pub transmits: VecDeque<(Route, Vec<u8>)>,
    /// Peers that may have moved, so that their names should be looked up again.
    pub sought: Vec<NodeId>,
    started: Instant,
    complaints: [Gate; DropCause::ALL.len()],
}

impl Local {
    pub fn new(name: Name, keys: KeyRing, lease: Duration, now: Instant) -> Self {
        Self {
            id: NodeId::of(&name),
            name,
            process: noise::random(),
            keys,
            pace: Pace::for_lease(lease),
            room: Room::default(),
            traffic: Traffic::default(),
            events: VecDeque::new(),
            transmits: VecDeque::new(),
            sought: Vec::new(),
            started: now,
            complaints: Default::default(),
        }
    }

    pub fn uptime(&self, now: Instant) -> Duration {
        now - self.started
    }

    pub fn introduce(&self, now: Instant, to: &Name, observed: Option<SocketAddr>) -> Vec<u8> {
        let introduction = Introduction {
            from: self.name.clone(),
            to: to.clone(),
            process: self.process,
            uptime: self.uptime(now),
            observed,
        };
        introduction.to_bytes()
    }

    /// Reads the introduction of the node that a header names as its sender.
    pub fn meet(&self, from: NodeId, payload: &[u8]) -> Result<Introduction, DropCause> {
        let peer: Introduction = minicbor::decode(payload).map_err(|_| DropCause::Undecodable)?;
        let as_addressed = NodeId::of(&peer.from) == from && peer.to == self.name;
        as_addressed.then_some(peer).ok_or(DropCause::OtherName)
    }

    /// Counts a dropped packet, and now and then logs one.
    pub fn discard(&mut self, now: Instant, from: SocketAddr, cause: DropCause) {
        let total = self.traffic.count(cause);
        if let Some(complaint) = cause.complaint()
            && self.may_complain(now, cause)
        {
            self.warn(format!(
                "dropped a packet from {from}: {complaint} ({total} so far)"
            ));
        }
    }

    pub fn warn(&mut self, line: String) {
        self.events.push_back(LinkEvent::Warning(line));
    }

    pub fn may_complain(&mut self, now: Instant, cause: DropCause) -> bool {
        self.complaints[cause as usize].admit(now, LOG_INTERVAL, 1)
    }
}
