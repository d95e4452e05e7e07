//! What a node is told when it starts, and the times that follow from its lease.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::{Name, Roster};

/// The lease when none is chosen.
pub const DEFAULT_LEASE: Duration = Duration::from_millis(1500);

/// The leases that a node accepts. Below these, the twentieth that is left for a kill is too short.
pub const LEASES: RangeInclusive<Duration> = Duration::from_millis(7)..=Duration::from_secs(600);

/// A node's settings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Config {
    /// This node. It must be in the roster.
    pub name: Name,
    /// The members as configured. After founding, the stored voter set overrides who votes.
    pub roster: Arc<Roster>,
    /// How the next leader is nominated.
    pub algorithm: Algorithm,
    /// Whether leading needs a majority.
    pub quorum: Quorum,
    /// How long voters wait for a silent leader. It must lie within [`LEASES`].
    pub lease: Duration,
}

/// The terms on which a node stands in one election.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Candidacy {
    /// How long before its deadline a leader is told to stop. At most half the lease.
    pub grace: Duration,
    /// How long a higher priority must stand before this node hands over to it. `None` is never.
    pub preempt: Option<Duration>,
    /// Hand over to the next candidate in a fixed circle, not to the best, so that none starves.
    pub take_turns: bool,
}

impl Candidacy {
    /// The preempt delay when none is chosen.
    pub const DEFAULT_PREEMPT: Duration = Duration::from_secs(10);

    /// The default terms for a node with this lease.
    pub fn for_lease(lease: Duration) -> Self {
        Self {
            grace: lease / 4,
            preempt: Some(Self::DEFAULT_PREEMPT),
            take_turns: false,
        }
    }
}

/// A word that is none of the choices of a setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{word:?} is not one of: {}", choices.join(", "))]
pub struct UnknownChoice {
    word: String,
    choices: &'static [&'static str],
}

/// Declares a setting that is one of a few words, read in any letter case.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $index:literal $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Encode, Decode, Serialize, Deserialize)]
        #[cbor(index_only)]
        #[serde(try_from = "String")]
        pub enum $name {
            $($(#[$meta])* #[n($index)] #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Every choice.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The word for this choice.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl FromStr for $name {
            type Err = UnknownChoice;

            fn from_str(word: &str) -> Result<Self, UnknownChoice> {
                let matches = |choice: &Self| choice.as_str().eq_ignore_ascii_case(word.trim());
                Self::ALL.iter().copied().find(matches).ok_or_else(|| UnknownChoice {
                    word: word.to_owned(),
                    choices: &[$($word),+],
                })
            }
        }

        impl TryFrom<String> for $name {
            type Error = UnknownChoice;

            fn try_from(word: String) -> Result<Self, UnknownChoice> {
                word.parse()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(self.as_str())
            }
        }
    };
}

choice! {
    /// How the next leader is nominated.
    Algorithm {
        /// Ask every higher node, and win if none answers.
        #[default]
        0 Bully = "bully",
        /// Pass a token round a circle, collecting the candidates.
        1 Ring = "ring",
        /// Keep every node in a group, and merge the groups that can reach each other.
        2 Invitation = "invitation",
    }
}

choice! {
    /// Whether leading needs a majority.
    Quorum {
        /// A leader holds a lease from a majority of voters, so there are never two.
        #[default]
        0 Majority = "majority",
        /// The algorithm's coordinator leads at once, so each partition has its own leader.
        1 None = "none",
    }
}

choice! {
    /// What a member may do.
    Role {
        /// Votes and may lead.
        #[default]
        0 Voter = "voter",
        /// Votes and never leads.
        1 Witness = "witness",
        /// May lead and never votes.
        2 NonVoter = "non-voter",
    }
}

impl Role {
    /// Whether a member with this role votes.
    pub fn votes(self) -> bool {
        self != Self::NonVoter
    }

    /// Whether a member with this role may lead.
    pub fn may_lead(self) -> bool {
        self != Self::Witness
    }
}
