//! Names and numbers that identify things.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// The name of a node or an election: 1 to 128 of `A-Z a-z 0-9 . _ - :`, led by a letter or digit.
///
/// The alphabet keeps names safe in paths, URLs, logs and metric labels.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(Arc<str>);

/// Why a text is not a [`Name`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    /// The text is empty or too long.
    #[error("a name has 1 to {max} characters, and this one has {0}", max = Name::MAX_LENGTH)]
    Length(usize),
    /// The text holds a character that names cannot.
    #[error(
        "{0:?} is not a name: start with a letter or digit, and use only letters, digits and . _ - :"
    )]
    Character(String),
}

impl Name {
    /// The longest name, in characters.
    pub const MAX_LENGTH: usize = 128;

    /// The election that is meant when none is named.
    pub const DEFAULT_ELECTION: &'static str = "default";

    /// [`Self::DEFAULT_ELECTION`] as a name.
    pub fn default_election() -> Self {
        Self(Self::DEFAULT_ELECTION.into())
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        if !(1..=Self::MAX_LENGTH).contains(&text.len()) {
            return Err(NameError::Length(text.len()));
        }
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:".contains(&byte);
        if !text.as_bytes()[0].is_ascii_alphanumeric() || !text.bytes().all(allowed) {
            return Err(NameError::Character(text.to_owned()));
        }
        Ok(Self(text.into()))
    }
}

impl TryFrom<String> for Name {
    type Error = NameError;

    fn try_from(text: String) -> Result<Self, NameError> {
        text.parse()
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<C> Encode<C> for Name {
    fn encode<W: encode::Write>(
        &self,
        encoder: &mut Encoder<W>,
        _: &mut C,
    ) -> Result<(), encode::Error<W::Error>> {
        encoder.str(&self.0)?.ok()
    }
}

impl<'b, C> Decode<'b, C> for Name {
    fn decode(decoder: &mut Decoder<'b>, _: &mut C) -> Result<Self, decode::Error> {
        decoder.str()?.parse().map_err(decode::Error::message)
    }
}

/// A node, as a hash of its name: the same on every host, whatever each one's member list holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct NodeId(pub(crate) u64);

impl NodeId {
    /// The id of the node with this name.
    pub fn of(name: &Name) -> Self {
        Self(xxh3_64(name.0.as_bytes()))
    }
}

/// One start of one node. It is random, so nothing meant for one start is mistaken by another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct BootId(pub(crate) u64);

/// The number of one leadership of one election. Under the majority quorum it is the fencing token.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Term(pub(crate) u64);

impl Term {
    /// Terms stay below 2^53, so that every JSON reader holds them exactly.
    pub const MAX: Self = Self((1 << 53) - 1);

    /// The term as a number.
    pub const fn get(self) -> u64 {
        self.0
    }

    pub(crate) fn plus(self, terms: u64) -> Self {
        Self(self.0.saturating_add(terms)).min(Self::MAX)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// One unbroken promise of one voter. Votes last no longer than their epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Epoch(pub(crate) u64);

/// One founding of one cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct ClusterId(pub(crate) u64);

impl fmt::Display for ClusterId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// An Invitation group. Each change of membership gives a new id, and none is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct GroupId {
    /// The node that formed the group and coordinates it.
    #[n(0)]
    pub coordinator: NodeId,
    /// Counts the groups that the coordinator has formed, across its restarts.
    #[n(1)]
    pub counter: u64,
}

/// Ties the outcome of an operator's request to the call that made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct RequestId(pub(crate) u64);
