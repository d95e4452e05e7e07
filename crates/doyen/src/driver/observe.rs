//! Reads facts off the node, briefly. They are put into words on other threads.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use doyen_core::{
    self as core, ClusterId, Config, Instant, Member, Name, NodeId, Quorum, Reason, Roster,
    Standing, Term,
};
use tokio::sync::oneshot;

use super::Driver;
use crate::links::LinkTrouble;
use crate::report::Report;
use crate::{Change, ElectionStatus, Group, Leader, LeaderChange, Metrics, millis, sys};

/// The core keeps in touch with every member of a cluster up to this size.
const SMALL_CLUSTER: usize = 9;

/// The elections read in one task: about a tenth of a millisecond.
const PAGE: usize = 256;

/// The metrics that the driver counts itself.
#[derive(Default)]
pub(crate) struct Counters {
    pub backstops: u64,
    pub state_write_failures: u64,
    changes: Vec<(Reason, u64)>,
    lag: Duration,
    lag_max: Duration,
}

impl Counters {
    pub(super) fn lagged(&mut self, lag: Duration) {
        self.lag = lag;
        self.lag_max = self.lag_max.max(lag);
    }
}

/// The cluster as the node sees it at one instant.
pub(crate) struct Survey {
    pub now: Instant,
    pub config: Config,
    /// The configured list under the stored voter set.
    pub roster: Arc<Roster>,
    pub standing: Standing,
    pub cluster: Option<ClusterId>,
    pub awaited: Vec<NodeId>,
    pub members: Vec<(Option<LinkTrouble>, core::MemberStatus)>,
    /// Peers that have shown the key and are not listed.
    pub strangers: Vec<(Name, SocketAddr)>,
    pub unadmitted: Vec<Member>,
    pub unlisted: Vec<Member>,
    pub group: Option<Group>,
    /// How long the outstanding write of the state file has taken.
    pub writing_for: Option<Duration>,
    pub write_error: Option<String>,
}

impl Driver {
    pub fn survey(&self) -> Survey {
        let trouble = |id| self.wire.udp()?.peer(id)?.trouble;
        let members = self.core.members().into_iter();
        Survey {
            now: self.now,
            config: self.config.clone(),
            roster: self.core.roster().clone(),
            standing: self.core.standing(),
            cluster: self.core.cluster(),
            awaited: self.core.awaited(),
            members: members.map(|member| (trouble(member.id), member)).collect(),
            strangers: (self.wire.udp().into_iter())
                .flat_map(|udp| udp.strangers())
                .map(|(name, address)| (name.clone(), address))
                .collect(),
            unadmitted: self.core.unadmitted(),
            unlisted: self.core.unlisted(),
            group: self.group(),
            writing_for: self.writing_since.map(|since| self.now - since),
            write_error: self.write_error.clone(),
        }
    }

    /// In a large cluster, greets every member, and drops `caller` once they have had time to
    /// answer. However often it is asked, it greets at most once a second.
    pub fn greet(&mut self, caller: oneshot::Sender<()>) {
        if self.core.roster().members().len() <= SMALL_CLUSTER {
            return;
        }
        if self.greeting.0 + Duration::from_secs(1) <= self.now {
            self.greeting.0 = self.now + (self.config.lease / 10).min(Duration::from_millis(300));
            self.core.survey(self.now);
        }
        self.greeting.1.push(caller);
    }

    pub fn group(&self) -> Option<Group> {
        self.core.group().map(|group| self.name_group(&group))
    }

    pub(super) fn name_group(&self, group: &core::Group) -> Group {
        let coordinator = self.name(group.id.coordinator);
        Group {
            id: format!("{coordinator}/{}", group.id.counter),
            coordinator,
            members: group.members.iter().map(|id| self.name(*id)).collect(),
        }
    }

    fn name(&self, id: NodeId) -> Name {
        let known = self.names.get(&id);
        let known = known.or_else(|| self.wire.udp()?.name_of(id)).cloned();
        known.unwrap_or_else(|| "unlisted-node".parse().expect("this is a name"))
    }

    fn token(&self, term: Term) -> Option<u64> {
        (self.config.quorum == Quorum::Majority).then_some(term.get())
    }

    pub fn leader(&self, election: &Name) -> Option<Leader> {
        self.core.leader(election, self.now).map(|leader| Leader {
            node: self.name(leader.node),
            token: self.token(leader.term),
        })
    }

    /// One election, and the leader that only other voters hear.
    pub fn election(&self, election: Name) -> (ElectionStatus, Option<Name>) {
        let Some(known) = self.core.election(&election, self.now) else {
            return (ElectionStatus::unknown(election), None);
        };
        let hearsay = known.hearsay.map(|id| self.name(id));
        (self.name_election(known, sys::wall()), hearsay)
    }

    /// The next few elections. Empty after the last.
    pub fn elections_after(&self, after: Option<&Name>) -> Vec<ElectionStatus> {
        let wall = sys::wall();
        let page = self.core.elections_after(after, self.now).take(PAGE);
        page.map(|known| self.name_election(known, wall)).collect()
    }

    fn name_election(&self, known: core::ElectionStatus, wall: Duration) -> ElectionStatus {
        let own = known.leader.is_some_and(|l| l.node == self.core.id());
        let lease = own
            .then(|| self.core.lease(&known.name, self.now))
            .flatten();
        ElectionStatus {
            leader: known.leader.map(|leader| self.name(leader.node)),
            is_leader: own
                && (self.campaigns.held(&known.name)).is_some_and(|seat| seat.is_valid()),
            token: known.leader.and_then(|leader| self.token(leader.term)),
            candidate: known.candidate,
            since_ms: Some(wall.saturating_sub(self.now - known.since).as_millis() as u64),
            reason: known.reason,
            lease_left_ms: lease.map(|lease| millis(lease.deadline - self.now)),
            why: Vec::new(),
            election: known.name,
        }
    }

    pub(super) fn leader_changed(
        &mut self,
        election: Name,
        leader: Option<core::Leader>,
        previous: Option<NodeId>,
        reason: Reason,
        gap: Option<Duration>,
    ) {
        if leader.is_some() {
            let changes = &mut self.counters.changes;
            match changes.iter_mut().find(|(counted, _)| *counted == reason) {
                Some((_, count)) => *count += 1,
                None => changes.push((reason, 1)),
            }
        }
        let change = LeaderChange {
            at_ms: sys::wall().as_millis() as u64,
            election,
            leader: leader.map(|leader| self.name(leader.node)),
            is_leader: leader.is_some_and(|leader| leader.node == self.core.id()),
            token: leader.and_then(|leader| self.token(leader.term)),
            previous: previous.map(|id| self.name(id)),
            reason,
            gap_ms: gap.map(millis),
        };
        self.reports.push(Report::Change(Change::Leader(change)));
    }

    pub fn metrics(&self) -> Metrics {
        let members = self.core.members();
        let own = self.core.id();
        let answering = || (members.iter()).filter(|m| m.id == own || m.reachable == Some(true));
        let traffic = self.wire.udp().map(|network| network.traffic().clone());
        let traffic = traffic.unwrap_or_default();
        let deadline = self.core.leases().map(|(_, lease)| lease.deadline).min();
        Metrics {
            ready: self.core.standing() == Standing::Ready,
            campaigns: self.campaigns.len(),
            leading: self.campaigns.holders(),
            lease_left: deadline.map(|deadline| deadline - self.now),
            changes: self.counters.changes.clone(),
            backstops: self.counters.backstops,
            voters: self.core.roster().voters().len(),
            voters_reachable: answering().filter(|member| member.role.votes()).count(),
            round_trips: answering()
                .filter(|member| member.id != own)
                .filter_map(|member| Some((member.name.clone(), member.round_trip?)))
                .collect(),
            loop_lag: self.counters.lag,
            loop_lag_max: self.counters.lag_max,
            packets_sent: traffic.packets_sent,
            packets_received: traffic.packets_received,
            bytes_sent: traffic.bytes_sent,
            bytes_received: traffic.bytes_received,
            packets_dropped: (traffic.dropped())
                .map(|(cause, count)| (cause.as_str(), count))
                .collect(),
            state_write_failures: self.counters.state_write_failures,
        }
    }
}
