//! Things that happen, as the stream of changes and the history report them.

use std::fmt;

use doyen_core::{Name, Reason};
use minicbor::{Decode, Encode};
use serde::{Deserialize, Serialize};

use crate::Group;

/// Something that happened. In JSON, the field `kind` names the variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Change {
    /// An election's leader changed.
    Leader(LeaderChange),
    /// A scheduled run started, ended or was missed.
    Run(Run),
    /// This node's Invitation group changed. Not kept in the history.
    Group(Group),
    /// The reader fell behind and changes were skipped: read the status to catch up.
    Lagged {
        /// How many were skipped.
        missed: u64,
    },
}

impl Change {
    /// The election that it concerns, if it concerns one.
    pub fn election(&self) -> Option<&Name> {
        match self {
            Self::Leader(change) => Some(&change.election),
            Self::Run(run) => Some(&run.election),
            Self::Group(_) | Self::Lagged { .. } => None,
        }
    }
}

/// A change of an election's leader, as one node saw it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct LeaderChange {
    /// When, in milliseconds since 1970.
    #[n(0)]
    pub at_ms: u64,
    /// The election.
    #[n(1)]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub election: Name,
    /// The leader now, if there is one.
    #[n(2)]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub leader: Option<Name>,
    /// Whether that is the node that reports.
    #[n(3)]
    pub is_leader: bool,
    /// The new leader's fencing token. There is none without a quorum.
    #[n(4)]
    pub token: Option<u64>,
    /// The last leader before it.
    #[n(5)]
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub previous: Option<Name>,
    /// Why the previous leadership ended.
    #[n(6)]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub reason: Reason,
    /// The milliseconds since the previous leader released or was last heard.
    #[n(7)]
    pub gap_ms: Option<f64>,
}

/// What became of one slot of a schedule. See [`crate::Node::record`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Run {
    /// When this was recorded, in milliseconds since 1970.
    #[n(0)]
    pub at_ms: u64,
    /// The election.
    #[n(1)]
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub election: Name,
    /// When the run was due, in milliseconds since 1970.
    #[n(2)]
    pub slot_ms: u64,
    /// What became of it.
    #[n(3)]
    pub outcome: RunOutcome,
    /// Anything more, such as an exit code. The history keeps its first 256 bytes.
    #[n(4)]
    pub detail: String,
}

/// How a scheduled run went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cbor(index_only)]
#[serde(rename_all = "snake_case")]
pub enum RunOutcome {
    /// It began.
    #[n(0)]
    Started,
    /// It ran to its end and reported success.
    #[n(1)]
    Succeeded,
    /// It ran to its end and reported failure.
    #[n(2)]
    Failed,
    /// It was stopped, or its node was lost, before it ended.
    #[n(3)]
    Interrupted,
    /// It never began.
    #[n(4)]
    Missed,
}

impl fmt::Display for RunOutcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Started => "started",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::Missed => "missed",
        })
    }
}

/// One line, such as `relay: b leads with token 7, 1.2 ms after a: the leader resigned`.
impl fmt::Display for Change {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leader(change) => change.fmt(formatter),
            Self::Run(run) => {
                write!(formatter, "{}: a run {}", run.election, run.outcome)?;
                match run.detail.as_str() {
                    "" => Ok(()),
                    detail => write!(formatter, ": {detail}"),
                }
            }
            Self::Group(group) => write!(
                formatter,
                "in group {} of {} under {}: its members changed",
                group.id,
                group.members.len(),
                group.coordinator
            ),
            Self::Lagged { missed } => write!(formatter, "{missed} changes were skipped"),
        }
    }
}

impl fmt::Display for LeaderChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: ", self.election)?;
        match &self.leader {
            Some(leader) => write!(formatter, "{leader} leads")?,
            None => write!(formatter, "nobody leads")?,
        }
        if let Some(token) = self.token {
            write!(formatter, " with token {token}")?;
        }
        match (&self.previous, self.leader.as_ref().and(self.gap_ms)) {
            (Some(previous), Some(gap)) => write!(formatter, ", {gap:.1} ms after {previous}")?,
            (Some(previous), None) => write!(formatter, " after {previous}")?,
            (None, _) => {}
        }
        write!(formatter, ": {}", self.reason)
    }
}
