//! What the links tell status pages and metrics.

use std::fmt;
use std::net::SocketAddr;

/// Why a packet or a message was dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DropCause {
    /// It is not a Doyen packet, or is cut short.
    Malformed,
    /// It has another wire version.
    OtherVersion,
    /// It is a handshake or a farewell under a key that this node lacks.
    OtherKey,
    /// It is meant for a node of another name.
    OtherName,
    /// It belongs to a link that this node lacks, as after a restart.
    UnknownLink,
    /// It fails authentication.
    Forged,
    /// It has been received before.
    Replayed,
    /// It is past a limit on handshakes, unlisted peers or half-received messages.
    Overloaded,
    /// It comes from a second process under one name.
    NameInUse,
    /// It is authentic, but this version cannot read it.
    Undecodable,
    /// It was to be sent, but no link came up in time or too much was waiting.
    Unsent,
    /// The system refused to send it.
    SendFailed,
}

impl DropCause {
    pub(super) const ALL: [Self; 12] = [
        Self::Malformed,
        Self::OtherVersion,
        Self::OtherKey,
        Self::OtherName,
        Self::UnknownLink,
        Self::Forged,
        Self::Replayed,
        Self::Overloaded,
        Self::NameInUse,
        Self::Undecodable,
        Self::Unsent,
        Self::SendFailed,
    ];

    /// The cause as a metric's label.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Malformed => "malformed",
            Self::OtherVersion => "other_version",
            Self::OtherKey => "other_key",
            Self::OtherName => "other_name",
            Self::UnknownLink => "unknown_link",
            Self::Forged => "forged",
            Self::Replayed => "replayed",
            Self::Overloaded => "overloaded",
            Self::NameInUse => "name_in_use",
            Self::Undecodable => "undecodable",
            Self::Unsent => "unsent",
            Self::SendFailed => "send_failed",
        }
    }

    /// What to tell the operator, unless restarts and dead peers cause it as a matter of course.
    pub(super) const fn complaint(self) -> Option<&'static str> {
        Some(match self {
            Self::Malformed => "it is not a Doyen packet",
            Self::OtherVersion => "it has another wire version",
            Self::OtherKey => "its sender holds another key",
            Self::OtherName => "it is meant for another node; check the sender's member list",
            Self::Forged => "it is damaged or forged",
            Self::Overloaded => "too many peers ask for too much at once",
            Self::Undecodable => "this version of Doyen cannot read it",
            _ => return None,
        })
    }
}

/// Counts of a node's UDP traffic since it started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Datagrams sent.
    pub packets_sent: u64,
    /// Bytes sent, without the IP and UDP headers.
    pub bytes_sent: u64,
    /// Datagrams received, dropped ones included.
    pub packets_received: u64,
    /// Bytes received, without the IP and UDP headers.
    pub bytes_received: u64,
    /// Handshakes completed.
    pub handshakes: u64,
    drops: [u64; DropCause::ALL.len()],
}

impl Traffic {
    /// The number of drops for every cause.
    pub fn dropped(&self) -> impl Iterator<Item = (DropCause, u64)> + use<> {
        DropCause::ALL.into_iter().zip(self.drops)
    }

    /// Counts a drop, and gives the total for its cause.
    pub(super) fn count(&mut self, cause: DropCause) -> u64 {
        self.drops[cause as usize] += 1;
        self.drops[cause as usize]
    }
}

/// The state of the link to one peer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerLink {
    /// Where it was last heard, or else where it is looked for.
    pub address: Option<SocketAddr>,
    /// Whether a handshake has succeeded. It may have died since.
    pub linked: bool,
    /// What is known to stand in the way.
    pub trouble: Option<LinkTrouble>,
}

/// Why a peer cannot be reached. It displays as the rest of a sentence that starts with its name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkTrouble {
    /// It has no address that this node can use, for this reason.
    Unresolved(String),
    /// It shares no key with this node.
    OtherKey,
    /// It speaks this wire version.
    OtherVersion(u8),
    /// A node of another name answers at its address.
    OtherName,
}

impl fmt::Display for LinkTrouble {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unresolved(why) => write!(formatter, "has no usable address ({why})"),
            Self::OtherKey => formatter.write_str("holds another key"),
            Self::OtherVersion(version) => write!(
                formatter,
                "speaks wire version {version}, and this node speaks {}",
                super::wire::VERSION
            ),
            Self::OtherName => formatter.write_str("is listed at the address of another node"),
        }
    }
}
