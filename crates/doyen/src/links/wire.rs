//! The layout of datagrams.
//!
//! A datagram is two magic bytes, a [`Header`] in CBOR, and a body that depends on its [`Kind`].
//! Every wire version keeps this header, so that two versions can tell each other apart.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use doyen_core::NodeId;
use minicbor::bytes::ByteSlice;
use minicbor::{Decode, Decoder, Encode};

/// The version of everything behind the header.
pub const VERSION: u8 = 1;

/// Fits the smallest IPv6 path, tunnels included, so that IP never fragments.
pub const MAX_DATAGRAM: usize = 1200;

/// What a datagram has left for frames after the longest header and the cipher's tag.
pub const MAX_FRAMES: usize = MAX_DATAGRAM - 43 - 16;

/// The most of a message that one frame carries.
pub const MAX_PIECE: usize = 1110;

/// The longest message.
pub const MAX_MESSAGE: usize = 2 << 20;

const MAGIC: &[u8] = b"\xd0y";

/// What a datagram is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Kind {
    /// The first message of a handshake.
    #[n(0)]
    Hello,
    /// The second message of a handshake.
    #[n(1)]
    Welcome,
    /// Encrypted [`Frame`]s.
    #[n(2)]
    Data,
    /// One message, sealed apart from any link.
    #[n(3)]
    Farewell,
    /// This and the kinds below are rejections. They have no body and prove nothing, so they
    /// count only if they echo a link's random id, and then only as a hint.
    #[n(4)]
    UnknownLink,
    #[n(5)]
    OtherKey,
    #[n(6)]
    OtherVersion,
    #[n(7)]
    OtherName,
}

/// The clear part of a datagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Header {
    #[n(0)]
    pub version: u8,
    #[n(1)]
    pub kind: Kind,
    #[n(2)]
    pub from: NodeId,
    #[n(3)]
    pub to: NodeId,
    /// A random id for one handshake and the session that it makes.
    #[n(4)]
    pub session: u64,
    /// The nonce of a data packet.
    #[n(5)]
    pub counter: u64,
}

impl Header {
    pub fn new(kind: Kind, from: NodeId, to: NodeId, session: u64) -> Self {
        Self {
            version: VERSION,
            kind,
            from,
            to,
            session,
            counter: 0,
        }
    }

    /// The header of an answer to this one.
    pub fn reply(&self, kind: Kind) -> Self {
        Self::new(kind, self.to, self.from, self.session)
    }

    /// The start of a datagram.
    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        append(&self, &mut bytes);
        bytes
    }
}

/// A datagram whose header has been read.
pub struct Packet<'a> {
    pub header: Header,
    /// The header as it was sent.
    pub head: &'a [u8],
    pub body: &'a [u8],
}

impl<'a> Packet<'a> {
    pub fn parse(datagram: &'a [u8]) -> Option<Self> {
        let mut decoder = Decoder::new(datagram.strip_prefix(MAGIC)?);
        let header = decoder.decode().ok()?;
        let (head, body) = datagram.split_at(MAGIC.len() + decoder.position());
        (datagram.len() <= MAX_DATAGRAM).then_some(Self { header, head, body })
    }
}

/// One item in a data packet.
#[derive(Debug, Encode, Decode)]
pub enum Frame<'a> {
    #[n(0)]
    Message(#[b(0)] &'a ByteSlice),
    #[n(1)]
    Piece(#[b(0)] Piece<'a>),
    #[n(2)]
    Receipt {
        #[n(0)]
        transfer: u64,
        #[n(1)]
        index: u16,
    },
    #[n(3)]
    Ping(#[n(0)] u64),
    #[n(4)]
    Pong {
        #[n(0)]
        nonce: u64,
        #[n(1)]
        uptime: Duration,
    },
    /// An older process runs under the receiver's name.
    #[n(5)]
    NameInUse {
        #[n(0)]
        running: SocketAddr,
        #[n(1)]
        refused: SocketAddr,
    },
    /// Says nothing. It proves to a responder that the handshake was not a replay.
    #[n(6)]
    Confirm,
}

/// A part of a message that is too long for one datagram.
#[derive(Debug, Encode, Decode)]
pub struct Piece<'a> {
    #[n(0)]
    pub transfer: u64,
    #[n(1)]
    pub index: u16,
    #[n(2)]
    pub count: u16,
    #[b(3)]
    pub bytes: &'a ByteSlice,
}

/// The two ends of a datagram's way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    pub remote: SocketAddr,
    /// The address at which the peer reached this host. Firewalls expect replies to come from it.
    pub local: Option<IpAddr>,
}

impl From<SocketAddr> for Route {
    fn from(remote: SocketAddr) -> Self {
        Self {
            remote,
            local: None,
        }
    }
}

/// Appends a value in CBOR.
pub fn append(value: &impl Encode<()>, bytes: &mut Vec<u8>) {
    minicbor::encode(value, bytes).expect("a vector takes any value");
}
