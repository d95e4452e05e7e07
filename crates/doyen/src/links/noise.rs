//! All of the cryptography: the Noise handshake, its sessions, and the stamp in front of it.

use std::net::SocketAddr;
use std::time::Duration;

use blake2::Blake2sMac;
use blake2::digest::{Mac, consts::U16};
use doyen_core::{Instant, Name};
use minicbor::{Decode, Encode};
use snow::{Builder, HandshakeState, StatelessTransportState};

use super::report::DropCause;
use super::window::Window;
use super::wire::{self, Header, MAX_DATAGRAM, Packet};
use crate::key::{Key, KeyRing};

const PATTERN: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";

/// A keyed hash that ends each handshake message, like WireGuard's `mac1`.
///
/// It picks the key from the ring, and turns away a forgery for a small part of what Noise would
/// spend on it. Secrecy and authenticity rest on Noise alone.
pub type Stamp = [u8; 16];

fn stamper(key: &Key, head: &[u8], body: &[u8]) -> Blake2sMac<U16> {
    Blake2sMac::new_with_salt_and_personal(Some(key.bytes()), &[], b"dy-stamp")
        .expect("the key and the label fit BLAKE2s")
        .chain_update(head)
        .chain_update(body)
}

/// The key in the ring that stamped a packet, and the stamp.
pub fn check_stamp<'a>(ring: &'a KeyRing, packet: &Packet) -> Result<(&'a Key, Stamp), DropCause> {
    let (body, stamp) = packet.body.split_last_chunk().ok_or(DropCause::Malformed)?;
    let stamped = |key: &&Key| stamper(key, packet.head, body).verify_slice(stamp).is_ok();
    let key = ring.keys().iter().find(stamped);
    Ok((key.ok_or(DropCause::OtherKey)?, *stamp))
}

/// A random number that a stranger cannot guess.
pub fn random() -> u64 {
    getrandom::u64().expect("Linux always has a random source")
}

/// What each side says of itself, encrypted, in a handshake.
#[derive(Encode, Decode)]
pub struct Introduction {
    #[n(0)]
    pub from: Name,
    #[n(1)]
    pub to: Name,
    /// Tells apart the processes that have run under one name.
    #[n(2)]
    pub process: u64,
    #[n(3)]
    pub uptime: Duration,
    /// In a welcome, where the hello came from.
    #[n(4)]
    pub observed: Option<SocketAddr>,
}

impl Introduction {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        wire::append(self, &mut bytes);
        bytes
    }
}

/// One side of a handshake. The first message's header is the prologue, which binds the wire
/// version, the purpose, both nodes and the session's id.
pub struct Handshake {
    state: Box<HandshakeState>,
    key: Key,
    pub id: u64,
}

impl Handshake {
    fn new(key: &Key, first: Header, initiator: bool) -> Self {
        let build = || {
            let prologue = first.to_bytes();
            let builder = Builder::new(PATTERN.parse()?);
            let builder = builder.psk(0, key.bytes())?.prologue(&prologue)?;
            match initiator {
                true => builder.build_initiator(),
                false => builder.build_responder(),
            }
        };
        Self {
            state: Box::new(build().expect("snow is built with this pattern's primitives")),
            key: key.clone(),
            id: first.session,
        }
    }

    /// Starts a handshake, and gives its first datagram.
    pub fn open(key: &Key, header: Header, payload: &[u8]) -> (Self, Vec<u8>) {
        let mut handshake = Self::new(key, header, true);
        let datagram = handshake.write(header, payload);
        (handshake, datagram)
    }

    /// Reads a first datagram, and gives its payload.
    pub fn accept(key: &Key, packet: &Packet) -> Result<(Self, Vec<u8>), DropCause> {
        let mut handshake = Self::new(key, packet.header, false);
        let payload = handshake.read(packet)?;
        Ok((handshake, payload))
    }

    pub fn write(&mut self, header: Header, payload: &[u8]) -> Vec<u8> {
        let mut body = [0; MAX_DATAGRAM];
        let written = self.state.write_message(payload, &mut body);
        let body = &body[..written.expect("a handshake's payload fits a datagram")];
        let head = header.to_bytes();
        let stamp = stamper(&self.key, &head, body).finalize().into_bytes();
        [&head[..], body, &stamp[..]].concat()
    }

    /// A packet that fails leaves the handshake as it was.
    pub fn read(&mut self, packet: &Packet) -> Result<Vec<u8>, DropCause> {
        let (body, _): (_, &Stamp) = packet.body.split_last_chunk().ok_or(DropCause::Malformed)?;
        let mut payload = [0; MAX_DATAGRAM];
        let length = self.state.read_message(body, &mut payload);
        Ok(payload[..length.map_err(|_| DropCause::Forged)?].to_vec())
    }

    pub fn finish(self) -> Session {
        let state = self.state.into_stateless_transport_mode();
        Session {
            state: state.expect("both messages have passed"),
            id: self.id,
            key: self.key,
            expires: None,
            sent: 0,
            window: Window::default(),
        }
    }
}

/// The keys from one handshake.
pub struct Session {
    state: StatelessTransportState,
    pub id: u64,
    pub key: Key,
    /// Set once its key has left the ring.
    pub expires: Option<Instant>,
    sent: u64,
    window: Window,
}

/// The frames of an authentic data packet.
pub struct Opened<'a> {
    pub frames: &'a [u8],
    /// No later packet of its session has arrived.
    pub newest: bool,
}

impl Session {
    pub fn seal(&mut self, mut header: Header, frames: &[u8]) -> Vec<u8> {
        header.counter = self.sent;
        self.sent += 1;
        let mut datagram = header.to_bytes();
        let start = datagram.len();
        datagram.resize(start + frames.len() + 16, 0);
        let (head, body) = datagram.split_at_mut(start);
        self.state
            .write_message_with_additional_data(header.counter, head, frames, body)
            .expect("the buffer has room for the tag");
        datagram
    }

    pub fn open<'a>(
        &mut self,
        packet: &Packet,
        into: &'a mut [u8],
    ) -> Result<Opened<'a>, DropCause> {
        let counter = packet.header.counter;
        if !self.window.is_fresh(counter) {
            return Err(DropCause::Replayed);
        }
        let length = self
            .state
            .read_message_with_additional_data(counter, packet.head, packet.body, into)
            .map_err(|_| DropCause::Forged)?;
        Ok(Opened {
            frames: &into[..length],
            newest: self.window.record(counter),
        })
    }
}
