//! The links of one node, as a state machine with no IO.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::net::SocketAddr;
use std::time::Duration;

use doyen_core::{Instant, Name, NodeId};

use super::farewell;
use super::local::{LinkEvent, Local};
use super::noise::{self, Handshake};
use super::pace::Gate;
use super::peer::{Offer, Peer};
use super::report::{DropCause, LinkTrouble};
use super::window::Stamps;
use super::wire::{Header, Kind, MAX_MESSAGE, Packet, Route, VERSION};
use crate::key::KeyRing;

/// Up to this many members, all links are opened at the start, so that no failover waits for a
/// handshake. Above it they are opened on use, since the pairs grow with the square.
const MAX_EAGER_MEMBERS: usize = 64;

/// Peers that hold the key but are not listed, such as hosts about to be added.
pub const MAX_STRANGERS: usize = 256;

/// One hello from every member of the largest cluster.
const MAX_QUEUED_HELLOS: usize = 4096;

/// An answer takes about 0.1 ms, and heartbeats must not wait behind a thousand of them.
const HELLOS_PER_TURN: usize = 8;

pub struct Links {
    pub local: Local,
    peers: HashMap<NodeId, Peer>,
    strangers: HashSet<NodeId>,
    /// Peers that have had input since the last turn.
    touched: Vec<NodeId>,
    timers: BTreeSet<(Instant, NodeId)>,
    hellos: VecDeque<(Route, Vec<u8>)>,
    stamps: Stamps,
    /// Limits the replies to packets in unknown names.
    replies: Gate,
}

impl Links {
    pub fn new(name: Name, keys: KeyRing, lease: Duration, now: Instant) -> Self {
        Self {
            local: Local::new(name, keys, lease, now),
            peers: HashMap::new(),
            strangers: HashSet::new(),
            touched: Vec::new(),
            timers: BTreeSet::new(),
            hellos: VecDeque::new(),
            stamps: Stamps::default(),
            replies: Gate::default(),
        }
    }

    pub fn peer(&self, id: NodeId) -> Option<&Peer> {
        self.peers.get(&id)
    }

    pub fn strangers(&self) -> impl Iterator<Item = &Peer> {
        self.strangers.iter().filter_map(|id| self.peers.get(id))
    }

    /// A peer that is about to change, and so is advanced in the next turn.
    pub fn touch(&mut self, id: NodeId) -> Option<(&mut Peer, &mut Local)> {
        let peer = self.peers.get_mut(&id)?;
        if !std::mem::replace(&mut peer.touched, true) {
            self.touched.push(id);
        }
        Some((peer, &mut self.local))
    }

    /// Sets the member list. A removed member keeps its link as a stranger, to hear of its removal.
    pub fn set_members<'a>(&mut self, names: impl Iterator<Item = &'a Name>) {
        let names: HashMap<NodeId, &Name> = names.map(|name| (NodeId::of(name), name)).collect();
        for (&id, &name) in &names {
            self.strangers.remove(&id);
            let peer = self
                .peers
                .entry(id)
                .or_insert_with(|| Peer::new(name.clone()));
            let added = !std::mem::replace(&mut peer.listed, true);
            let eager = names.len() <= MAX_EAGER_MEMBERS || id == self.local.id;
            if added && eager && peer.heard_at().is_none() {
                peer.dial();
                self.touch(id);
            }
        }
        self.peers.retain(|id, peer| {
            if !peer.listed || names.contains_key(id) {
                return true;
            }
            peer.listed = false;
            self.strangers.len() < MAX_STRANGERS && self.strangers.insert(*id)
        });
    }

    pub fn set_addresses(
        &mut self,
        now: Instant,
        id: NodeId,
        found: Result<Vec<SocketAddr>, String>,
    ) {
        if let Some((peer, local)) = self.touch(id) {
            peer.set_addresses(now, local, found);
        }
    }

    pub fn set_keys(&mut self, now: Instant, keys: KeyRing) {
        self.local.keys = keys;
        for id in self.peers.keys().copied().collect::<Vec<_>>() {
            if let Some((peer, local)) = self.touch(id) {
                peer.review_keys(now, local);
            }
        }
    }

    /// Queues a message. It leaves in the next turn, or once there is a link.
    pub fn send(&mut self, now: Instant, to: NodeId, message: &[u8]) {
        let sendable = message.len() <= MAX_MESSAGE && to != self.local.id;
        match self.touch(to).filter(|_| sendable) {
            Some((peer, local)) => peer.send(now, local, message),
            None => _ = self.local.traffic.count(DropCause::Unsent),
        }
    }

    pub fn handle_datagram(&mut self, now: Instant, route: Route, datagram: &[u8]) {
        self.local.traffic.packets_received += 1;
        self.local.traffic.bytes_received += datagram.len() as u64;
        let Some(packet) = Packet::parse(datagram) else {
            return self.local.discard(now, route.remote, DropCause::Malformed);
        };
        if let Err(cause) = self.handle_packet(now, route, &packet) {
            self.local.discard(now, route.remote, cause);
            self.reject(now, route, packet.header, cause);
        }
    }

    fn handle_packet(
        &mut self,
        now: Instant,
        route: Route,
        packet: &Packet,
    ) -> Result<(), DropCause> {
        let header = packet.header;
        if header.version != VERSION && header.kind != Kind::OtherVersion {
            return Err(DropCause::OtherVersion);
        }
        if header.kind == Kind::Farewell {
            return self.handle_farewell(packet);
        }
        if header.to != self.local.id {
            return Err(DropCause::OtherName);
        }
        if header.kind == Kind::Hello {
            return self.queue_hello(now, route, packet);
        }
        let (peer, local) = self.touch(header.from).ok_or(DropCause::UnknownLink)?;
        match header.kind {
            Kind::Data => peer.handle_data(now, local, route, packet),
            Kind::Welcome => peer.handle_welcome(now, local, route, packet),
            _ => peer.handle_rejection(now, local, header),
        }
    }

    /// Tells the sender why its packet was dropped, where that helps it. The answer is no longer
    /// than the packet and is never answered, so it can neither amplify nor loop.
    fn reject(&mut self, now: Instant, route: Route, header: Header, cause: DropCause) {
        let (kind, trouble) = match (header.kind, cause) {
            (Kind::Hello | Kind::Data, DropCause::OtherVersion) => (
                Kind::OtherVersion,
                Some(LinkTrouble::OtherVersion(header.version)),
            ),
            (Kind::Hello, DropCause::OtherKey) => (Kind::OtherKey, Some(LinkTrouble::OtherKey)),
            (Kind::Hello | Kind::Data, DropCause::OtherName) => (Kind::OtherName, None),
            (Kind::Data, DropCause::UnknownLink) => (Kind::UnknownLink, None),
            _ => return,
        };
        if let Some((peer, trouble)) = self.peers.get_mut(&header.from).zip(trouble) {
            peer.suspect(now, &mut self.local, trouble);
        }
        if self.may_reply(now, header.from) {
            let rejection = header.reply(kind).to_bytes();
            self.local.transmits.push_back((route, rejection));
        }
    }

    fn may_reply(&mut self, now: Instant, to: NodeId) -> bool {
        let gate = self.peers.get_mut(&to).map(|peer| &mut peer.replies);
        let burst = KeyRing::MAX_KEYS as u32;
        gate.unwrap_or(&mut self.replies)
            .admit(now, self.local.pace.retry, burst)
    }

    fn handle_farewell(&mut self, packet: &Packet) -> Result<(), DropCause> {
        let (key, stamp) = noise::check_stamp(&self.local.keys, packet)?;
        if !self.stamps.insert(stamp) {
            return Err(DropCause::Replayed);
        }
        let (from, bytes) = (packet.header.from, farewell::open(key, packet)?);
        if from != self.local.id {
            self.local
                .events
                .push_back(LinkEvent::Message { from, bytes });
        }
        Ok(())
    }

    fn queue_hello(
        &mut self,
        now: Instant,
        route: Route,
        packet: &Packet,
    ) -> Result<(), DropCause> {
        let (_, stamp) = noise::check_stamp(&self.local.keys, packet)?;
        if self.hellos.len() == MAX_QUEUED_HELLOS {
            return Err(DropCause::Overloaded);
        }
        if self.stamps.insert(stamp) {
            self.hellos
                .push_back((route, [packet.head, packet.body].concat()));
            return Ok(());
        }
        // The welcome may have been lost.
        let Header { from, session, .. } = packet.header;
        let welcome = self.peer(from).and_then(|peer| peer.welcome(session));
        let welcome = welcome.ok_or(DropCause::Replayed)?.to_vec();
        if !self.may_reply(now, from) {
            return Err(DropCause::Replayed);
        }
        self.local.transmits.push_back((route, welcome));
        Ok(())
    }

    fn answer_hello(&mut self, now: Instant, route: Route, hello: &[u8]) -> Result<(), DropCause> {
        let packet = Packet::parse(hello).ok_or(DropCause::Malformed)?;
        let from = packet.header.from;
        // The ring may have changed while the hello waited.
        let (key, _) = noise::check_stamp(&self.local.keys, &packet)?;
        let (mut handshake, payload) = Handshake::accept(key, &packet)?;
        let caller = self.local.meet(from, &payload)?;
        if from != self.local.id && !self.peers.contains_key(&from) {
            self.admit_stranger(now, from, &caller.from)?;
        }
        let introduction = self.local.introduce(now, &caller.from, Some(route.remote));
        let welcome = handshake.write(packet.header.reply(Kind::Welcome), &introduction);
        self.local.transmits.push_back((route, welcome.clone()));
        // A caller in this node's own name gets the welcome as its answer, and never a link.
        if let Some(peer) = self.peers.get_mut(&from).filter(|_| from != self.local.id) {
            peer.offer(Offer {
                session: handshake.finish(),
                process: caller.process,
                welcome,
            });
        }
        Ok(())
    }

    fn admit_stranger(&mut self, now: Instant, id: NodeId, name: &Name) -> Result<(), DropCause> {
        if self.strangers.len() >= MAX_STRANGERS {
            let heard = self
                .strangers
                .iter()
                .map(|id| (self.peers[id].heard_at(), *id));
            let idle =
                heard.filter(|(at, _)| at.is_none_or(|at| now - at >= self.local.pace.patience));
            let (_, idlest) = idle.min().ok_or(DropCause::Overloaded)?;
            self.strangers.remove(&idlest);
            self.peers.remove(&idlest);
        }
        self.strangers.insert(id);
        self.peers.insert(id, Peer::new(name.clone()));
        Ok(())
    }

    /// Ends a turn: runs the timers that are due, and turns what is queued into datagrams.
    pub fn advance(&mut self, now: Instant) {
        while let Some(&(at, id)) = self.timers.first()
            && at <= now
        {
            self.timers.pop_first();
            self.touch(id);
        }
        for id in self.touched.drain(..) {
            let Some(peer) = self.peers.get_mut(&id) else {
                continue;
            };
            peer.touched = false;
            if let Some(at) = peer.timer {
                self.timers.remove(&(at, id));
            }
            peer.timer = peer.advance(now, &mut self.local);
            self.timers.extend(peer.timer.map(|at| (at, id)));
        }
        for _ in 0..HELLOS_PER_TURN {
            if let Some((route, hello)) = self.hellos.pop_front()
                && let Err(cause) = self.answer_hello(now, route, &hello)
            {
                self.local.discard(now, route.remote, cause);
            }
        }
    }

    /// When to call [`Self::advance`] at the latest.
    pub fn poll_timeout(&self) -> Option<Instant> {
        if self.hellos.is_empty() && self.touched.is_empty() && self.local.events.is_empty() {
            self.timers.first().map(|&(at, _)| at)
        } else {
            Some(Instant::default())
        }
    }
}
