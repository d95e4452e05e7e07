//! Who the members are, who of them votes, and how they rank.

use minicbor::{Decode, Encode};
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

use crate::{Name, NodeId, Role};

/// One member of a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Member {
    /// Its name.
    #[n(0)]
    pub name: Name,
    /// Where it listens: `host` or `host:port`.
    #[n(1)]
    pub address: String,
    /// The highest priority is nominated first.
    #[n(2)]
    pub priority: i32,
    /// What it may do.
    #[n(3)]
    pub role: Role,
}

/// Why a list of members is not a cluster.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RosterError {
    /// Two members have the same name.
    #[error("the member {0} is listed twice; give each member its own name")]
    Duplicate(Name),
    /// The list is longer than [`Roster::MAX_MEMBERS`].
    #[error("{0} members are listed, and the limit is {max}", max = Roster::MAX_MEMBERS)]
    TooMany(usize),
    /// Nobody could grant a lease.
    #[error("no member votes; list at least one voter or witness")]
    NoVoter,
}

/// A checked list of members, in the natural order of their names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Roster {
    members: Vec<Member>,
    ids: Vec<NodeId>,
    /// Positions in `members`, sorted by id.
    positions: Vec<(NodeId, usize)>,
    voters: Vec<NodeId>,
    digest: u64,
    voters_digest: u64,
}

impl Roster {
    /// The most members that a cluster may have. A ring token for them all fits one datagram.
    pub const MAX_MEMBERS: usize = 4096;

    /// Checks and orders a list of members.
    pub fn new(members: Vec<Member>) -> Result<Self, RosterError> {
        if members.len() > Self::MAX_MEMBERS {
            return Err(RosterError::TooMany(members.len()));
        }
        let roster = Self::ordered(members);
        if let Some(pair) = roster
            .positions
            .windows(2)
            .find(|pair| pair[0].0 == pair[1].0)
        {
            return Err(RosterError::Duplicate(
                roster.members[pair[0].1].name.clone(),
            ));
        }
        if roster.voters.is_empty() {
            return Err(RosterError::NoVoter);
        }
        Ok(roster)
    }

    fn ordered(mut members: Vec<Member>) -> Self {
        members.sort_by(|a, b| {
            natord::compare(a.name.as_str(), b.name.as_str()).then_with(|| a.name.cmp(&b.name))
        });
        let ids: Vec<NodeId> = members.iter().map(|m| NodeId::of(&m.name)).collect();
        let mut positions: Vec<(NodeId, usize)> = ids.iter().copied().zip(0..).collect();
        positions.sort_unstable();
        let voting = members.iter().zip(&ids).filter(|(m, _)| m.role.votes());
        let voters: Vec<NodeId> = voting.map(|(_, id)| *id).collect();
        Self {
            digest: digest(&ids),
            voters_digest: digest(&voters),
            members,
            ids,
            positions,
            voters,
        }
    }

    /// These members, with exactly the voters of `stored`. All else about a member is kept.
    pub(crate) fn with_voters_of(&self, stored: &Self) -> Self {
        let listed = self
            .members
            .iter()
            .zip(&self.ids)
            .map(|(member, &id)| Member {
                role: match (stored.votes(id), member.role) {
                    (false, _) => Role::NonVoter,
                    (true, Role::NonVoter) => Role::Voter,
                    (true, role) => role,
                },
                ..member.clone()
            });
        Self::ordered(
            listed
                .chain(stored.voters_missing_from(self, Self::has))
                .collect(),
        )
    }

    /// The voters of this roster that fail a test on `other`.
    pub(crate) fn voters_missing_from<'a>(
        &'a self,
        other: &'a Self,
        test: fn(&Self, NodeId) -> bool,
    ) -> impl Iterator<Item = Member> + 'a {
        let missing = self.voters.iter().filter(move |id| !test(other, **id));
        missing.filter_map(|id| self.get(*id).cloned())
    }

    pub(crate) fn has(&self, id: NodeId) -> bool {
        self.position(id).is_some()
    }

    /// Every member.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The id of every member, in the order of [`Self::members`].
    pub fn ids(&self) -> &[NodeId] {
        &self.ids
    }

    /// The member with this id.
    pub fn get(&self, id: NodeId) -> Option<&Member> {
        self.position(id).map(|position| &self.members[position])
    }

    /// The members that vote.
    pub fn voters(&self) -> &[NodeId] {
        &self.voters
    }

    /// The fewest voters that are more than half.
    pub fn majority(&self) -> usize {
        self.voters.len() / 2 + 1
    }

    pub(crate) fn position(&self, id: NodeId) -> Option<usize> {
        let found = self.positions.binary_search_by_key(&id, |entry| entry.0);
        found.ok().map(|index| self.positions[index].1)
    }

    pub(crate) fn votes(&self, id: NodeId) -> bool {
        self.get(id).is_some_and(|member| member.role.votes())
    }

    /// Equal for two rosters with the same names.
    pub(crate) fn digest(&self) -> u64 {
        self.digest
    }

    /// Equal for two rosters with the same voters.
    pub(crate) fn voters_digest(&self) -> u64 {
        self.voters_digest
    }

    /// Ranks the members for one election.
    pub(crate) fn ranking(&self, election: &str) -> Ranking<'_> {
        let named = election != Name::DEFAULT_ELECTION;
        Ranking {
            roster: self,
            spread: named.then(|| xxh3_64_with_seed(election.as_bytes(), 0)),
        }
    }
}

fn digest(ids: &[NodeId]) -> u64 {
    let mut hasher = Xxh3::new();
    for id in ids {
        hasher.update(&id.0.to_le_bytes());
    }
    hasher.digest()
}

/// A member's place in one election. The highest is nominated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank {
    pub priority: i32,
    pub order: u64,
}

/// The order of the members in one election: by priority, and then by name in the default
/// election and by a hash in the others, which spreads their leaders over the nodes.
#[derive(Clone, Copy)]
pub(crate) struct Ranking<'a> {
    roster: &'a Roster,
    spread: Option<u64>,
}

impl<'a> Ranking<'a> {
    fn at(self, position: usize) -> Rank {
        let id = self.roster.ids[position];
        let hashed = |seed| xxh3_64_with_seed(&id.0.to_le_bytes(), seed);
        Rank {
            priority: self.roster.members[position].priority,
            order: self.spread.map_or(position as u64, hashed),
        }
    }

    /// A node outside the roster ranks below every member.
    pub fn of(self, id: NodeId) -> Rank {
        let lowest = Rank {
            priority: i32::MIN,
            order: 0,
        };
        self.roster.position(id).map_or(lowest, |p| self.at(p))
    }

    /// The rank of a node that states its own priority, which this node's list may have wrong.
    pub fn stated(self, id: NodeId, priority: i32) -> Rank {
        Rank {
            priority,
            ..self.of(id)
        }
    }

    /// The members that may lead and rank above `id`.
    pub fn above(self, id: NodeId) -> impl Iterator<Item = NodeId> + 'a {
        let own = self.of(id);
        (0..self.roster.ids.len())
            .filter(move |&p| self.roster.members[p].role.may_lead() && self.at(p) > own)
            .map(move |p| self.roster.ids[p])
    }

    /// The members that rank below `id`.
    pub fn below(self, id: NodeId) -> impl Iterator<Item = NodeId> + 'a {
        let own = self.of(id);
        (0..self.roster.ids.len())
            .filter(move |&p| self.at(p) < own)
            .map(move |p| self.roster.ids[p])
    }
}
