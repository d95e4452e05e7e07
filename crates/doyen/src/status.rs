//! What a node reports about its cluster. Serialized, it is the JSON of `doyen status`.

use doyen_core::{Algorithm, Hindrance, Name, Quorum, Reason, Role, Standing};
use serde::{Deserialize, Serialize};

/// One node's view of its cluster, with one election in focus.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Status {
    /// The node that reports.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub node: Name,
    /// The election in focus.
    #[serde(flatten)]
    pub focus: ElectionStatus,
    /// How far the node has come since it started.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub standing: Standing,
    /// The cluster's id, once it has been founded.
    pub cluster: Option<String>,
    /// How leaders are nominated.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub algorithm: Algorithm,
    /// Whether leading needs a majority.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub quorum: Quorum,
    /// This node's lease, in milliseconds.
    pub lease_ms: f64,
    /// The number of members that vote.
    pub voters: usize,
    /// The fewest voters that can grant a lease.
    pub majority: usize,
    /// The members that this node waits for, to found or to join the cluster.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub awaited: Vec<Name>,
    /// Every member, this node included, in the natural order of their names.
    pub members: Vec<MemberStatus>,
    /// This node's group, under Invitation.
    pub group: Option<Group>,
    /// What an operator should put right, each with its remedy.
    pub warnings: Vec<String>,
    /// Every election that the node knows of, by name. Empty in [`crate::Election::status`].
    pub elections: Vec<ElectionStatus>,
}

/// One election, as one node sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct ElectionStatus {
    /// The election.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub election: Name,
    /// The node that holds the lease, as far as this one hears.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub leader: Option<Name>,
    /// Whether this node leads and has not been told to stop.
    pub is_leader: bool,
    /// The leader's fencing token. There is none without a quorum.
    pub token: Option<u64>,
    /// Whether this node campaigns.
    pub candidate: bool,
    /// When the leader last changed, in milliseconds since 1970.
    pub since_ms: Option<u64>,
    /// Why the previous leadership ended.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub reason: Reason,
    /// If this node holds the lease, the milliseconds left of it.
    pub lease_left_ms: Option<f64>,
    /// Why there is no leader, in sentences. Empty if there is one, and in [`Status::elections`].
    pub why: Vec<String>,
}

impl ElectionStatus {
    /// An election of which the node has heard nothing.
    pub(crate) fn unknown(election: Name) -> Self {
        Self {
            election,
            leader: None,
            is_leader: false,
            token: None,
            candidate: false,
            since_ms: None,
            reason: Reason::Started,
            lease_left_ms: None,
            why: Vec::new(),
        }
    }
}

/// One member, as one node sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct MemberStatus {
    /// Its name.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub name: Name,
    /// Its address, as listed.
    pub address: String,
    /// Its role under the stored voter set.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub role: Role,
    /// Its priority in this node's list.
    pub priority: i32,
    /// Whether it answers this node.
    pub health: Health,
    /// What keeps this node from hearing it, where that is known.
    pub problem: Option<String>,
    /// The milliseconds since its last answer.
    pub last_heard_ms: Option<f64>,
    /// The last measured round trip, in milliseconds.
    pub round_trip_ms: Option<f64>,
    /// The version of Doyen that it runs. Text from another host: escape it.
    pub version: Option<String>,
    /// Its standing, as it last reported it.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub standing: Option<Standing>,
    /// Why it does not stand for election, as a fixed word.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub hindrance: Option<Hindrance>,
    /// Why it does not stand for election, as a phrase.
    pub cannot_lead: Option<String>,
    /// What it says about itself through [`crate::Node::set_note`]. Text from another host: escape it.
    pub note: Option<String>,
    /// Up to 16 members that do not answer it.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub cannot_reach: Vec<Name>,
    /// The settings on which it disagrees with this node, each as a phrase.
    pub mismatches: Vec<String>,
}

/// Whether a member answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// It answers, or is this node.
    Up,
    /// It does not answer.
    Unreachable,
    /// Its packets arrive, sealed with another key.
    WrongKey,
    /// Its host name does not resolve.
    Unresolved,
    /// It has not been asked yet, as in a large cluster.
    Unknown,
}

impl std::fmt::Display for Health {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Up => "up",
            Self::Unreachable => "unreachable",
            Self::WrongKey => "wrong key",
            Self::Unresolved => "unresolved",
            Self::Unknown => "unknown",
        })
    }
}

/// An Invitation group: nodes that can reach one coordinator.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Group {
    /// Its id, such as `web3/17`. Each change of membership gives a new one, and none is reused.
    pub id: String,
    /// Its coordinator.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub coordinator: Name,
    /// Its members, the coordinator included.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub members: Vec<Name>,
}

/// The node that holds an election's lease.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leader {
    /// Its name.
    pub node: Name,
    /// Its fencing token. There is none without a quorum.
    pub token: Option<u64>,
}
