//! What the known members add up to: whether this node can stand, and the longest lease about.
//!
//! A founder hears from thousands of members one by one, so each is counted only when it changes.

use std::collections::BTreeSet;
use std::mem::take;
use std::time::Duration;

use super::Node;
use crate::{CharterId, Hindrance, LEASES, NodeId, Profile, Quorum, Role, Roster, Standing};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Stock {
    /// The voters that cannot be counted on.
    lost: BTreeSet<NodeId>,
    /// The members with another quorum or a longer lease, of which there are normally none.
    unlike: BTreeSet<NodeId>,
    /// The longest of their leases.
    pub longest_lease: Duration,
}

impl Node {
    /// Whether a member could be asked for its vote, as far as this node knows.
    pub(super) fn can_count_on(&self, id: NodeId) -> bool {
        let has_state = |standing| matches!(standing, Standing::Quiet | Standing::Ready);
        if id == self.local.id {
            return has_state(self.admission.standing) && !self.admission.stalled;
        }
        let cluster = |charter: Option<CharterId>| charter.map(|charter| charter.cluster);
        let ours = |p: &Profile| {
            has_state(p.standing) && !p.stalled && cluster(p.charter) == cluster(self.local.charter)
        };
        let peer = self.local.peers.table.get(&id);
        !self.local.peers.is_suspect(id)
            && peer.is_none_or(|peer| !peer.stranger && peer.profile.as_deref().is_none_or(ours))
    }

    fn count(&mut self, id: NodeId) {
        let local = &self.local;
        let lost = local.roster.votes(id) && !self.can_count_on(id);
        let differs = |p: &Profile| p.quorum != local.quorum || p.lease > local.timing.lease;
        let unlike = local.roster.has(id) && local.peers.profile(id).is_some_and(differs);
        for (set, belongs) in [
            (&mut self.stock.lost, lost),
            (&mut self.stock.unlike, unlike),
        ] {
            match belongs {
                true => set.insert(id),
                false => set.remove(&id),
            };
        }
    }

    /// Counts the members that have changed, and says why this node cannot stand, if it cannot.
    pub(super) fn take_stock(&mut self) -> Option<Hindrance> {
        let uncounted = take(&mut self.local.peers.uncounted);
        for id in uncounted.into_iter().chain([self.local.id]) {
            self.count(id);
        }
        let (local, roster) = (&self.local, &self.local.roster);
        let mut unlike = (self.stock.unlike.iter()).filter_map(|id| local.peers.profile(*id));
        let leases = unlike.clone().map(|profile| profile.lease);
        let longest = leases.filter(|lease| LEASES.contains(lease)).max();
        self.stock.longest_lease = longest.unwrap_or_default();

        let role = |roster: &Roster| roster.get(local.id).map(|member| member.role);
        if role(&self.admission.listed) == Some(Role::Witness) {
            Some(Hindrance::Witness)
        } else if self.disk.state().drained {
            Some(Hindrance::Drained)
        } else if local.quorum == Quorum::None {
            let mismatch = unlike.any(|profile| profile.quorum == Quorum::Majority);
            (mismatch || !self.abandon_charter()).then_some(Hindrance::QuorumMismatch)
        } else if local.charter.is_none() {
            Some(Hindrance::NoCluster)
        } else if self.admission.listed.votes(local.id) && !roster.votes(local.id) {
            Some(Hindrance::NotAdmitted)
        } else {
            let left = roster.voters().len() - self.stock.lost.len();
            (left < roster.majority()).then_some(Hindrance::NoMajority)
        }
    }

    /// A node that has voted leads without a majority only once all voters have given that up.
    fn abandon_charter(&mut self) -> bool {
        let Some(charter) = &self.disk.state().charter else {
            return true;
        };
        let local = &self.local;
        let agrees = |id: &NodeId| {
            *id == local.id
                || local
                    .peers
                    .profile(*id)
                    .is_some_and(|p| p.quorum == Quorum::None)
        };
        let all = charter.voters.0.voters().iter().all(agrees);
        if all {
            self.disk.edit().charter = None;
        }
        all
    }
}
