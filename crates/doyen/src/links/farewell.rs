//! A message sealed in advance, for another process to send once this one is dead.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};

use serde::{Deserialize, Serialize};

use super::local::Local;
use super::noise::Handshake;
use super::report::DropCause;
use super::wire::{Header, Kind, MAX_DATAGRAM, Packet};
use crate::key::Key;

/// A sealed datagram and the addresses to send it to. Sending it takes no key and no node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Farewell {
    pub(super) datagram: Vec<u8>,
    pub(super) addresses: Vec<SocketAddr>,
    /// The node's own IP address, if it listens on just one. Firewalls may admit no other.
    pub(super) source: Option<IpAddr>,
}

impl Farewell {
    /// Nobody acknowledges it, and its loss costs a whole lease.
    const COPIES: usize = 2;

    /// Sends it to every member, from a port of its own. It fails only if it could send to none.
    pub fn send(&self) -> io::Result<()> {
        let mut outcome = Ok(());
        let mut sent = false;
        for any in [Ipv4Addr::UNSPECIFIED.into(), Ipv6Addr::UNSPECIFIED.into()] {
            match self.send_from(any) {
                Ok(some) => sent |= some,
                Err(error) => outcome = Err(error),
            }
        }
        if sent { Ok(()) } else { outcome }
    }

    /// Sends to the addresses in the family of `any`, and says whether there are some.
    fn send_from(&self, any: IpAddr) -> io::Result<bool> {
        let addresses = self
            .addresses
            .iter()
            .filter(|a| a.is_ipv4() == any.is_ipv4());
        if addresses.clone().next().is_none() {
            return Ok(false);
        }
        let sources = [self.source.unwrap_or(any), any].map(|ip| SocketAddr::new(ip, 0));
        let socket = UdpSocket::bind(&sources[..])?;
        // Datagrams for dead neighbours stay in the buffer, and must not hold up the sender.
        socket.set_nonblocking(true)?;
        super::socket::enlarge_buffers(&socket);
        let copies = std::iter::repeat_n(addresses, Self::COPIES).flatten();
        let outcomes = copies.map(|address| socket.send_to(&self.datagram, address));
        outcomes.reduce(Result::or).transpose().map(|_| true)
    }
}

/// A farewell is the first message of a handshake that nobody answers. Its header is in the
/// prologue, so it cannot pass for a hello, nor a hello for it.
pub fn seal(local: &Local, message: &[u8]) -> Vec<u8> {
    let header = Header::new(Kind::Farewell, local.id, local.id, 0);
    let (_, datagram) = Handshake::open(&local.keys.keys()[0], header, message);
    assert!(datagram.len() <= MAX_DATAGRAM, "a farewell is one datagram");
    datagram
}

pub fn open(key: &Key, packet: &Packet) -> Result<Vec<u8>, DropCause> {
    Handshake::accept(key, packet).map(|(_, message)| message)
}
