//! Reading a node. Nothing here changes it.

use std::ops::Bound;
use std::sync::Arc;

use super::Node;
use super::election::Election;
use crate::lease::stake::Phase;
use crate::{
    CharterId, ClusterId, ElectionStatus, Group, Hindrance, Instant, Leader, Lease, Member,
    MemberStatus, Mismatch, Name, NodeId, Profile, Roster, Standing,
};

impl Node {
    /// This node.
    pub fn id(&self) -> NodeId {
        self.local.id
    }

    /// The cluster that it belongs to.
    pub fn cluster(&self) -> Option<ClusterId> {
        self.local.charter.map(|charter| charter.cluster)
    }

    /// The voter set in force.
    pub fn charter(&self) -> Option<CharterId> {
        self.local.charter
    }

    /// The configured members, under the stored voter set.
    pub fn roster(&self) -> &Arc<Roster> {
        &self.local.roster
    }

    /// How far it has come since it started.
    pub fn standing(&self) -> Standing {
        self.admission.standing
    }

    /// Why it does not stand for election.
    pub fn hindrance(&self) -> Option<Hindrance> {
        self.hindrance
    }

    /// The voters that must answer before it can found or join its cluster.
    pub fn awaited(&self) -> Vec<NodeId> {
        self.admission.awaited(&self.local)
    }

    /// The configured voters that the stored voter set lacks.
    pub fn unadmitted(&self) -> Vec<Member> {
        (self
            .admission
            .listed
            .voters_missing_from(&self.local.roster, Roster::votes))
        .collect()
    }

    /// The stored voters that the configured ones lack.
    pub fn unlisted(&self) -> Vec<Member> {
        (self
            .local
            .roster
            .voters_missing_from(&self.admission.listed, Roster::votes))
        .collect()
    }

    /// Its group, under Invitation.
    pub fn group(&self) -> Option<Group> {
        self.nominator.get().group().cloned()
    }

    /// Its own leadership of an election, if that has not run out.
    pub fn lease(&self, election: &Name, now: Instant) -> Option<Lease> {
        self.holder
            .stake(election)?
            .lease()
            .filter(|lease| now < lease.deadline)
    }

    /// Every leadership that it has won and not released, whether or not it has run out.
    pub fn leases(&self) -> impl Iterator<Item = (&Name, Lease)> {
        (self.holder.stakes()).filter_map(|(election, stake)| Some((election, stake.lease()?)))
    }

    /// The leader that it knows of.
    pub fn leader(&self, election: &Name, now: Instant) -> Option<Leader> {
        let node = self.local.id;
        if let Some(Lease { term, .. }) = self.lease(election, now) {
            return Some(Leader { node, term });
        }
        let (source, term) = self.elections.get(election)?.leader?;
        let mut bids = self.voter.bids(election, now);
        let promised =
            bids.any(|(bid, pulse)| bid.source == source && now < pulse.heard_at + pulse.lease);
        (promised && source.0 != node).then_some(Leader {
            node: source.0,
            term,
        })
    }

    /// What it is doing about an election, in a few words, and until when.
    pub fn activity(&self, election: &Name) -> Option<(&'static str, Option<Instant>)> {
        let Some(stake) = self.holder.stake(election) else {
            let alarm = self.alarms.due(election);
            let turn = alarm.map(|due| ("waiting for its turn to act", Some(due)));
            return self.nominator.get().describe(election).or(turn);
        };
        let deadline = stake.lease().map(|lease| lease.deadline);
        Some(match stake.phase {
            Phase::Claiming => ("asking for votes", None),
            Phase::Leading => ("leading", deadline),
            Phase::Stopping | Phase::Parting { .. } => ("stepping down", deadline),
        })
    }

    /// One election, if it has heard of it lately.
    pub fn election(&self, election: &Name, now: Instant) -> Option<ElectionStatus> {
        Some(self.election_status(election, self.elections.get(election)?, now))
    }

    /// Every election that it has heard of lately, by name.
    pub fn elections(&self, now: Instant) -> impl Iterator<Item = ElectionStatus> {
        self.elections_after(None, now)
    }

    /// The same, from past a name on, so that many can be read a page at a time.
    pub fn elections_after(
        &self,
        after: Option<&Name>,
        now: Instant,
    ) -> impl Iterator<Item = ElectionStatus> + use<'_> {
        let start = after.map_or(Bound::Unbounded, Bound::Excluded);
        let rest = self.elections.range::<Name, _>((start, Bound::Unbounded));
        rest.map(move |(name, state)| self.election_status(name, state, now))
    }

    fn election_status(&self, name: &Name, state: &Election, now: Instant) -> ElectionStatus {
        let claim = self
            .holder
            .stake(name)
            .filter(|stake| stake.phase == Phase::Claiming);
        let leader = self.leader(name, now);
        ElectionStatus {
            name: name.clone(),
            leader,
            hearsay: claim
                .filter(|_| leader.is_none())
                .and_then(|claim| claim.hearsay()),
            since: state.since,
            reason: state.reason,
            candidate: state.candidacy.is_some(),
        }
    }

    /// Every member, this node included.
    pub fn members(&self) -> Vec<MemberStatus> {
        let (local, own) = (&self.local, self.profile());
        let status = |(member, &id): (&Member, &NodeId)| {
            let peer = local.peers.table.get(&id);
            let profile = if id == local.id {
                Some(&own)
            } else {
                local.peers.profile(id)
            };
            let answered_at = peer.and_then(|peer| peer.answered_at);
            let stranger = peer
                .is_some_and(|peer| peer.stranger)
                .then_some(Mismatch::Stranger);
            let differences = profile
                .into_iter()
                .flat_map(|theirs| mismatches(&own, member, theirs));
            MemberStatus {
                id,
                name: member.name.clone(),
                role: member.role,
                priority: member.priority,
                reachable: match local.peers.is_suspect(id) {
                    true => Some(false),
                    false => (id == local.id || answered_at.is_some()).then_some(true),
                },
                answered_at,
                round_trip: peer.and_then(|peer| peer.round_trip),
                standing: profile.map(|profile| profile.standing),
                hindrance: profile.and_then(|profile| profile.hindrance),
                note: profile
                    .map(|profile| profile.note.clone())
                    .unwrap_or_default(),
                version: profile
                    .map(|profile| profile.version.clone())
                    .unwrap_or_default(),
                cannot_reach: profile
                    .map(|profile| profile.cannot_reach.clone())
                    .unwrap_or_default(),
                mismatches: differences.chain(stranger).collect(),
            }
        };
        local
            .roster
            .members()
            .iter()
            .zip(local.roster.ids())
            .map(status)
            .collect()
    }
}

fn mismatches(
    own: &Profile,
    member: &Member,
    theirs: &Profile,
) -> impl Iterator<Item = Mismatch> + use<> {
    let clusters = own.charter.zip(theirs.charter);
    let lists_differ = own.members != theirs.members || own.listed_voters != theirs.listed_voters;
    [
        (theirs.lease != own.lease).then_some(Mismatch::Lease(theirs.lease)),
        (theirs.algorithm != own.algorithm).then_some(Mismatch::Algorithm(theirs.algorithm)),
        (theirs.quorum != own.quorum).then_some(Mismatch::Quorum(theirs.quorum)),
        (theirs.priority != member.priority).then_some(Mismatch::Priority(theirs.priority)),
        lists_differ.then_some(Mismatch::Members),
        (clusters.is_some_and(|(own, theirs)| own.cluster != theirs.cluster))
            .then_some(Mismatch::Cluster),
    ]
    .into_iter()
    .flatten()
}
