//! The links on a virtual network with a virtual clock, and then on real loopback sockets.

mod handshakes;
mod hostile;
mod messages;
mod names;
mod sockets;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use doyen_core::{Instant, Name, NodeId};

use super::machine::Links;
use super::report::{DropCause, Traffic};
use super::wire::{Kind, MAX_DATAGRAM, Packet};
use super::{LinkEvent, LinkTrouble, NameInUse};
use crate::key::{Key, KeyRing};

const LEASE: Duration = Duration::from_millis(1500);

/// One way across the virtual network.
const HOP: Duration = Duration::from_millis(1);

fn name(member: usize) -> Name {
    format!("n{member}").parse().unwrap()
}

fn id(member: usize) -> NodeId {
    NodeId::of(&name(member))
}

/// Member `n` is listed at the address of host `n`.
fn address(host: usize) -> SocketAddr {
    ([127, 0, 0, 1], 1000 + host as u16).into()
}

fn drops(traffic: &Traffic, cause: DropCause) -> u64 {
    traffic.dropped().find(|drop| drop.0 == cause).unwrap().1
}

struct Host {
    links: Links,
    received: Vec<(NodeId, Vec<u8>)>,
    refusals: Vec<NameInUse>,
    warnings: Vec<String>,
}

impl Host {
    fn drops(&self, cause: DropCause) -> u64 {
        drops(&self.links.local.traffic, cause)
    }

    fn trouble(&self, member: usize) -> Option<LinkTrouble> {
        self.links.peer(id(member)).unwrap().report().trouble
    }

    fn address_of(&self, member: usize) -> SocketAddr {
        let report = self.links.peer(id(member)).unwrap().report();
        report.address.unwrap()
    }
}

#[derive(Clone)]
struct Datagram {
    from: usize,
    to: usize,
    bytes: Vec<u8>,
}

impl Datagram {
    fn kind(&self) -> Kind {
        Packet::parse(&self.bytes).unwrap().header.kind
    }
}

struct Net {
    now: Instant,
    lease: Duration,
    members: usize,
    key: Key,
    hosts: BTreeMap<usize, Host>,
    flying: BTreeMap<(Instant, usize), Datagram>,
    /// Everything that hosts have sent.
    log: Vec<Datagram>,
    random: fastrand::Rng,
    hop: Duration,
    /// The chance of loss, and also of duplication. Any at all brings jitter too.
    chaos: f64,
}

impl Net {
    fn empty(members: usize) -> Self {
        Self {
            now: Instant::from_nanos(1),
            lease: LEASE,
            members,
            key: Key::generate(),
            hosts: BTreeMap::new(),
            flying: BTreeMap::new(),
            log: Vec::new(),
            random: fastrand::Rng::with_seed(0),
            hop: HOP,
            chaos: 0.0,
        }
    }

    fn linked(members: usize) -> Self {
        let mut net = Self::empty(members);
        (0..members).for_each(|member| net.start(member, member));
        net.run(LEASE);
        net
    }

    /// Starts a process, in place of any that the host runs.
    fn start(&mut self, host: usize, member: usize) {
        self.start_with(host, member, self.key.clone().into());
    }

    fn start_with(&mut self, host: usize, member: usize, keys: KeyRing) {
        let mut links = Links::new(name(member), keys, self.lease, self.now);
        let names: Vec<Name> = (0..self.members).map(name).collect();
        links.set_members(names.iter());
        for peer in 0..self.members {
            links.set_addresses(self.now, id(peer), Ok(vec![address(peer)]));
        }
        let process = Host {
            links,
            received: Vec::new(),
            refusals: Vec::new(),
            warnings: Vec::new(),
        };
        self.hosts.insert(host, process);
    }

    fn host(&mut self, host: usize) -> &mut Host {
        self.hosts.get_mut(&host).unwrap()
    }

    fn send(&mut self, host: usize, member: usize, message: &[u8]) {
        let now = self.now;
        self.host(host).links.send(now, id(member), message);
    }

    fn inject(&mut self, from: usize, to: usize, bytes: &[u8]) {
        if let Some(host) = self.hosts.get_mut(&to) {
            host.links
                .handle_datagram(self.now, address(from).into(), bytes);
        }
    }

    /// Whether a message sent now from one host is at another within this many hops.
    fn arrives(&mut self, from: usize, to: usize, hops: u32) -> bool {
        let message = self.random.u64(..).to_le_bytes().to_vec();
        let (sender, receiver) = (self.host(from).links.local.id, self.host(to).links.local.id);
        let now = self.now;
        self.host(from).links.send(now, receiver, &message);
        self.run(self.hop * hops);
        self.host(to).received.contains(&(sender, message))
    }

    fn run(&mut self, duration: Duration) {
        let end = self.now + duration;
        for _ in 0..1_000_000 {
            self.turn();
            let timers = self.hosts.values().filter_map(|h| h.links.poll_timeout());
            let next = timers
                .chain(self.flying.keys().next().map(|key| key.0))
                .min();
            match next.filter(|&next| next <= end) {
                Some(next) => self.now = self.now.max(next),
                None => return self.now = end,
            }
        }
        panic!("the links spin");
    }

    fn turn(&mut self) {
        while let Some(first) = self.flying.first_entry().filter(|e| e.key().0 <= self.now) {
            let Datagram { from, to, bytes } = first.remove();
            self.inject(from, to, &bytes);
        }
        for (&from, host) in &mut self.hosts {
            host.links.advance(self.now);
            for event in host.links.local.events.drain(..) {
                match event {
                    LinkEvent::Message { from, bytes } => host.received.push((from, bytes)),
                    LinkEvent::NameInUse(refusal) => host.refusals.push(refusal),
                    LinkEvent::Warning(line) => host.warnings.push(line),
                }
            }
            for (route, bytes) in host.links.local.transmits.drain(..) {
                assert!(bytes.len() <= MAX_DATAGRAM);
                let to = usize::from(route.remote.port() - 1000);
                let datagram = Datagram { from, to, bytes };
                let lost = self.random.f64() < self.chaos;
                let copies = usize::from(!lost) + usize::from(self.random.f64() < self.chaos);
                for copy in 0..copies {
                    let jitter = if self.chaos > 0.0 {
                        self.random.u32(..20)
                    } else {
                        0
                    };
                    let key = (
                        self.now + self.hop * (1 + jitter),
                        2 * self.log.len() + copy,
                    );
                    self.flying.insert(key, datagram.clone());
                }
                self.log.push(datagram);
            }
        }
    }

    fn sent(&self, from: usize, kind: Kind) -> usize {
        let matches = |datagram: &&Datagram| datagram.from == from && datagram.kind() == kind;
        self.log.iter().filter(matches).count()
    }
}
