//! The links, the socket and the resolver, joined for one thread to drive.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv6Addr, SocketAddr};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use doyen_core::{Instant, Member, Name, NodeId};

use super::farewell::{self, Farewell};
use super::local::LinkEvent;
use super::machine::Links;
use super::report::{DropCause, PeerLink, Traffic};
use super::resolver::{Found, Lookup, Resolver, system_lookup};
use super::socket::Socket;
use super::wire::MAX_DATAGRAM;
use crate::address::{Address, AddressError, DEFAULT_PORT, addresses_of};
use crate::key::KeyRing;

/// Datagrams read in one go, so that a flood cannot keep the node from its timers.
const RECEIVE_BATCH: usize = 256;

/// A hello goes to each address of a name, up to this many.
const MAX_ADDRESSES: usize = 4;

pub struct Settings {
    pub name: Name,
    pub keys: KeyRing,
    pub lease: Duration,
    /// By default, the node's own entry if that is a local IP address, or else every interface.
    pub bind: Option<SocketAddr>,
}

/// Why a node cannot open its UDP port.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BindError {
    /// A member's address is at fault.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// The system refused.
    #[error("cannot listen on UDP {address}: {cause}{}", remedy(cause))]
    Listen {
        /// Where the node meant to listen.
        address: SocketAddr,
        /// What the system said.
        cause: io::Error,
    },
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::AddrInUse => {
            "; stop the node or program that has the port, or choose another"
        }
        io::ErrorKind::AddrNotAvailable => "; bind to an address of this host, or to [::] for all",
        io::ErrorKind::PermissionDenied => "; choose a port above 1023",
        _ => "",
    }
}

/// A node's way to its peers. Nothing here blocks.
///
/// A turn is [`Self::receive`] if the socket is readable, [`Self::poll_event`] until it is empty,
/// any number of [`Self::send`], and then [`Self::flush`].
pub struct Network {
    links: Links,
    socket: Socket,
    resolver: Resolver,
    addresses: HashMap<NodeId, Address>,
    /// The other members, voters first, since a farewell matters most to them.
    others: Vec<NodeId>,
}

impl Network {
    /// Opens the port. `wake` is called from another thread when a turn is needed.
    pub fn bind(
        settings: Settings,
        members: &[Member],
        now: Instant,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, BindError> {
        Self::bind_with(settings, members, now, wake, system_lookup)
    }

    pub(super) fn bind_with(
        settings: Settings,
        members: &[Member],
        now: Instant,
        wake: impl Fn() + Send + Sync + 'static,
        lookup: Lookup,
    ) -> Result<Self, BindError> {
        let addresses = addresses_of(members)?;
        let own = members.iter().position(|m| m.name == settings.name);
        let own = own.map(|position| &addresses[position]);
        let port = own.map_or(DEFAULT_PORT, Address::port);
        let chosen = settings.bind.or_else(|| default_bind(own?, &addresses));
        let socket = chosen.map_or_else(|| Socket::bind_all(port), Socket::bind);
        let socket = socket.map_err(|cause| BindError::Listen {
            address: chosen.unwrap_or((Ipv6Addr::UNSPECIFIED, port).into()),
            cause,
        })?;
        let links = Links::new(settings.name, settings.keys, settings.lease, now);
        let mut network = Self {
            resolver: Resolver::new(links.local.pace.lookup, lookup, Arc::new(wake)),
            links,
            socket,
            addresses: HashMap::new(),
            others: Vec::new(),
        };
        network.set_members(now, members)?;
        Ok(network)
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.socket.address
    }

    /// Replaces the member list. On an error nothing changes.
    pub fn set_members(&mut self, now: Instant, members: &[Member]) -> Result<(), AddressError> {
        let ids = members.iter().map(|member| NodeId::of(&member.name));
        let addresses: Vec<_> = ids.zip(addresses_of(members)?).collect();
        self.links.set_members(members.iter().map(|m| &m.name));
        let mut former = std::mem::take(&mut self.addresses);
        for (id, address) in addresses {
            self.addresses.insert(id, address.clone());
            if former.remove(&id).as_ref() == Some(&address) {
                continue;
            }
            self.resolver.forget(id);
            if let Some((peer, _)) = self.links.touch(id) {
                peer.forget_addresses();
            }
            match address.socket_addr() {
                Some(literal) => self.locate(now, id, Ok(vec![literal])),
                None => self.resolver.watch(now, id, address),
            }
        }
        former.into_keys().for_each(|id| self.resolver.forget(id));
        let mut others: Vec<_> = members
            .iter()
            .filter(|m| m.name != self.links.local.name)
            .collect();
        others.sort_by_key(|member| !member.role.votes());
        self.others = others.iter().map(|m| NodeId::of(&m.name)).collect();
        Ok(())
    }

    fn locate(&mut self, now: Instant, id: NodeId, found: Found) {
        let host = self.addresses[&id].host();
        let found = found.map_err(|error| format!("{host}: {error}"));
        let usable = found.and_then(|mut addresses| {
            addresses.retain(|address| self.socket.reaches(address));
            addresses.truncate(MAX_ADDRESSES);
            // Name servers rotate their answers, which is no change.
            addresses.sort_unstable();
            addresses.dedup();
            let bound = self.socket.address;
            match addresses.is_empty() {
                true => Err(format!(
                    "{host} has another version of IP than {bound}; bind to [::]"
                )),
                false => Ok(addresses),
            }
        });
        self.links.set_addresses(now, id, usable);
    }

    /// Replaces the keys. Links under a removed key go on working while they are made anew.
    pub fn set_keys(&mut self, now: Instant, keys: KeyRing) {
        self.links.set_keys(now, keys);
    }

    /// Reads a batch of datagrams, and says whether more may wait.
    pub fn receive(&mut self, now: Instant) -> bool {
        // The spare byte shows that a datagram is too long.
        let mut buffer = [0; MAX_DATAGRAM + 1];
        for _ in 0..RECEIVE_BATCH {
            let Some((length, route)) = self.socket.receive(&mut buffer) else {
                return false;
            };
            self.links.handle_datagram(now, route, &buffer[..length]);
        }
        true
    }

    pub fn poll_event(&mut self) -> Option<LinkEvent> {
        self.links.local.events.pop_front()
    }

    /// Queues a message of up to 2 MiB for the next [`Self::flush`].
    pub fn send(&mut self, now: Instant, to: NodeId, message: &[u8]) {
        self.links.send(now, to, message);
    }

    /// Ends a turn: takes DNS answers, runs timers, and writes to the socket.
    pub fn flush(&mut self, now: Instant) {
        while let Some((id, found)) = self.resolver.poll_answer(now) {
            self.locate(now, id, found);
        }
        self.links.advance(now);
        let local = &mut self.links.local;
        while let Some((route, datagram)) = local.transmits.pop_front() {
            match self.socket.send(route, &datagram) {
                Ok(length) => {
                    local.traffic.packets_sent += 1;
                    local.traffic.bytes_sent += length as u64;
                }
                Err(error) => {
                    let total = local.traffic.count(DropCause::SendFailed);
                    if local.may_complain(now, DropCause::SendFailed) {
                        let (remote, error) = (route.remote, error.desc());
                        local.warn(format!("cannot send to {remote}: {error} ({total} so far)"));
                    }
                }
            }
        }
        local
            .sought
            .drain(..)
            .for_each(|id| self.resolver.hurry(id));
        self.resolver.advance(now);
    }

    /// When to run a turn at the latest. It may be in the past.
    pub fn poll_timeout(&self) -> Option<Instant> {
        let timers = [self.links.poll_timeout(), self.resolver.poll_timeout()];
        timers.into_iter().flatten().min()
    }

    /// Seals a message of up to 1,000 bytes for every other member, under the first key.
    pub fn farewell(&self, message: &[u8]) -> Farewell {
        let peers = self.others.iter().filter_map(|&id| self.links.peer(id));
        let routes = peers.flat_map(|peer| peer.routes());
        Farewell {
            datagram: farewell::seal(&self.links.local, message),
            addresses: routes.map(|route| route.remote).collect(),
            source: Some(self.socket.address.ip()).filter(|ip| !ip.is_unspecified()),
        }
    }

    /// Counts an authentic message that the node could not read.
    pub fn count_undecodable(&mut self) {
        self.links.local.traffic.count(DropCause::Undecodable);
    }

    /// The name of a member, or of an unlisted peer that holds the key.
    pub fn name_of(&self, id: NodeId) -> Option<&Name> {
        self.links.peer(id).map(|peer| &peer.name)
    }

    pub fn peer(&self, id: NodeId) -> Option<PeerLink> {
        self.links.peer(id).map(|peer| peer.report())
    }

    /// The linked peers that are not in the member list.
    pub fn strangers(&self) -> impl Iterator<Item = (&Name, SocketAddr)> {
        let linked = self.links.strangers().filter(|p| p.heard_at().is_some());
        linked.filter_map(|peer| Some((&peer.name, peer.report().address?)))
    }

    pub fn traffic(&self) -> &Traffic {
        &self.links.local.traffic
    }
}

/// The node's own entry, unless it is not local or could not reach a member of the other IP version.
fn default_bind(own: &Address, all: &[Address]) -> Option<SocketAddr> {
    let address = own.socket_addr().filter(|_| own.is_local())?;
    let mut literals = all.iter().filter_map(Address::socket_addr);
    literals
        .all(|other| other.is_ipv4() == address.is_ipv4())
        .then_some(address)
}

impl AsFd for Network {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
