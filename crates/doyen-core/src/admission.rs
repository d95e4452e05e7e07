//! How a node comes to belong to a cluster, and when it is fit to vote.
//!
//! A member list that is edited host by host can give two majorities. So the list only founds the
//! cluster, and from then on the stored voter set counts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::disk::Disk;
use crate::lease::ballot::Powers;
use crate::local::Local;
use crate::timing::AMNESIA;
use crate::{
    Acceptor, BootId, Charter, CharterId, ClusterId, Instant, LEASES, Marks, NodeId, Profile,
    Quorum, Roster, Standing, Stored, Term, Testimony, Voters,
};

/// How many terms are reserved on disk ahead of the highest, so that no grant waits for a write.
const RESERVE: u64 = 1 << 16;

/// What one voter has said to this node, which has no state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Evidence {
    asked_at: Instant,
    boot: BootId,
    charter: Option<CharterId>,
    /// It has state of its own to speak from.
    remembers: bool,
    listed_voters: u64,
    ceiling: Term,
    durable_ceiling: Term,
    wall: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Admission {
    /// The members as configured.
    pub listed: Arc<Roster>,
    /// The voter set in force. A node that is still joining has not stored it.
    pub charter: Option<Charter>,
    pub standing: Standing,
    started_at: Instant,
    started_wall: Duration,
    /// How long after its start the node may still owe a promise.
    quiet: Duration,
    /// The floor of every election.
    floor: Term,
    /// The floor that it has chosen in place of ceilings that nobody remembers.
    leap: Option<Term>,
    evidence: BTreeMap<NodeId, Evidence>,
    /// The starts with which this node founded the cluster. They have voted for nothing before it.
    founders: BTreeMap<NodeId, BootId>,
    /// When this node last told the founder that it has no cluster. Older news of one is ignored,
    /// or the founder and this node could end up in different clusters.
    answered_founder_at: Instant,
    /// The stored voter set, and since when this start has had it on disk.
    settled: Option<(CharterId, Instant)>,
    /// Since when the disk has lacked something that the next grant needs.
    unwritten_since: Option<Instant>,
    /// That has lasted too long for claimants to go on counting on this voter.
    pub stalled: bool,
}

impl Admission {
    pub fn new(listed: Arc<Roster>, local: &Local, stored: &Stored, wall: Duration) -> Self {
        let voting = local.quorum == Quorum::Majority;
        Self {
            listed,
            charter: stored.charter.clone().filter(|_| voting),
            standing: Standing::Founding,
            started_at: local.now,
            started_wall: wall,
            quiet: match stored.charter {
                Some(_) => stored.longest,
                None => stored.longest.max(local.timing.lease),
            },
            floor: stored.ceiling,
            leap: None,
            evidence: BTreeMap::new(),
            founders: BTreeMap::new(),
            answered_founder_at: local.now,
            settled: None,
            unwritten_since: None,
            stalled: false,
        }
    }

    /// The configured members under the voter set in force.
    pub fn roster(&self) -> Arc<Roster> {
        match &self.charter {
            Some(Charter { voters, .. })
                if voters.0.voters_digest() != self.listed.voters_digest() =>
            {
                Arc::new(self.listed.with_voters_of(&voters.0))
            }
            _ => self.listed.clone(),
        }
    }

    /// The one voter that founds the cluster, so that a cold start takes a message per member.
    pub fn founder(&self) -> NodeId {
        *self.listed.voters().last().expect("a roster has a voter")
    }

    fn wall(&self, now: Instant) -> Duration {
        self.started_wall + (now - self.started_at)
    }

    /// When the node stops being quiet, if that is what it waits for.
    pub fn quiet_until(&self) -> Option<Instant> {
        match self.standing {
            Standing::Joining => Some(self.started_at + self.quiet.max(AMNESIA)),
            Standing::Quiet => Some(self.started_at + self.quiet),
            Standing::Founding | Standing::Ready => None,
        }
    }

    /// Whether every lease granted here under an earlier voter set has run out.
    pub fn has_settled(&self, local: &Local, disk: &Disk) -> bool {
        let long_ago = |since| local.now - since >= disk.state().longest.max(self.quiet);
        (self.settled).is_some_and(|(id, since)| Some(id) == local.charter && long_ago(since))
    }

    /// What to tell a node that asks, if it has catching up to do.
    pub fn testify(
        &mut self,
        local: &Local,
        disk: &Disk,
        (asker, profile): (NodeId, &Profile),
    ) -> Option<Testimony> {
        let stateless = matches!(profile.standing, Standing::Founding | Standing::Joining);
        if local.quorum == Quorum::None
            || !(stateless || CharterId::lags(profile.charter, local.charter))
        {
            return None;
        }
        if asker == self.founder() && profile.charter.is_none() {
            self.answered_founder_at = local.now;
        }
        let (stored, charter) = (disk.state(), self.charter.as_ref());
        let differs = |voters: &&Voters| voters.0.voters_digest() != profile.listed_voters;
        Some(Testimony {
            ceiling: stored.ceiling,
            durable_ceiling: disk.durable().ceiling,
            longest: match self.standing {
                Standing::Ready => stored.longest,
                _ => stored.longest.max(self.quiet),
            },
            wall: self.wall(local.now),
            founded_with_you: self.founders.get(&asker) == Some(&profile.boot),
            floor: charter.map_or(Term::default(), |charter| charter.floor),
            voters: charter
                .map(|charter| &charter.voters)
                .filter(differs)
                .cloned(),
            marks: stored.marks.clone(),
            acceptor: stored.acceptor.clone(),
            voters_digest: charter.map_or(0, |charter| charter.voters.0.voters_digest()),
        })
    }

    /// Takes in the answer to a hello that was sent at `asked_at`.
    pub fn learn(
        &mut self,
        local: &Local,
        disk: &mut Disk,
        (from, profile): (NodeId, &Profile),
        asked_at: Instant,
        testimony: Testimony,
    ) {
        let stateless = disk.state().charter.is_none();
        let cluster = profile.charter.map(|charter| charter.cluster);
        let abandoned = cluster.is_some() && cluster == disk.state().abandoned;
        if local.quorum == Quorum::None
            || abandoned
            || (self.charter.is_none() && asked_at < self.answered_founder_at)
        {
            return;
        }
        let own = self.charter.as_ref().map(|charter| charter.id);
        let founding = stateless
            && testimony.founded_with_you
            && profile.charter.is_some_and(|id| id.version == 0);
        let founding = founding && !CharterId::lags(profile.charter, own);
        if let Some(id) = profile
            .charter
            .filter(|_| founding || CharterId::lags(own, profile.charter))
        {
            let voters = (testimony.voters).unwrap_or_else(|| Voters(self.listed.clone()));
            if voters.0.voters_digest() != testimony.voters_digest {
                return;
            }
            let charter = Charter {
                id,
                voters,
                floor: testimony.floor,
                marks: testimony.marks.clone(),
            };
            self.adopt(disk, charter, founding);
        }
        let own = self.charter.as_ref().map(|charter| charter.id);
        if !stateless || (cluster.is_some() && cluster != own.map(|own| own.cluster)) {
            return;
        }
        self.quiet = self.quiet.max(testimony.longest.min(*LEASES.end()));
        disk.update(|stored| {
            stored.marks.merge(&testimony.marks);
            if own.is_some() && profile.charter == own {
                stored.acceptor.merge(testimony.acceptor);
            }
        });
        let evidence = Evidence {
            asked_at,
            boot: profile.boot,
            charter: profile.charter,
            remembers: matches!(profile.standing, Standing::Quiet | Standing::Ready),
            listed_voters: profile.listed_voters,
            ceiling: testimony.ceiling,
            durable_ceiling: testimony.durable_ceiling,
            wall: testimony.wall,
        };
        if self
            .evidence
            .get(&from)
            .is_none_or(|known| known.asked_at <= asked_at)
        {
            self.evidence.insert(from, evidence);
        }
    }

    /// Puts a voter set in force. It is stored at once if the node has state or is `fit` to begin.
    pub fn adopt(&mut self, disk: &mut Disk, mut charter: Charter, fit: bool) {
        self.floor = self.floor.max(charter.floor);
        let marks = std::mem::take(&mut charter.marks);
        disk.update(|stored| {
            stored.marks.merge(&marks);
            stored.acceptor = Acceptor::default();
            if fit || stored.charter.is_some() {
                stored.charter = Some(charter.clone());
            }
        });
        self.charter = Some(charter);
    }

    fn other_voters<'a>(&self, local: &'a Local) -> impl Iterator<Item = NodeId> + use<'a> {
        local
            .roster
            .voters()
            .iter()
            .copied()
            .filter(|id| *id != local.id)
    }

    /// A voter's evidence, if it is good for founding or for joining, whichever is next.
    fn evidence_of(&self, local: &Local, voter: NodeId) -> Option<&Evidence> {
        self.evidence
            .get(&voter)
            .filter(|evidence| match local.charter {
                None => {
                    let same_list = evidence.listed_voters == self.listed.voters_digest();
                    same_list && local.now - evidence.asked_at < local.timing.lease
                }
                // Until then, a vote that this node has forgotten could still help someone to win.
                Some(_) => evidence.asked_at >= self.started_at + self.quiet.max(AMNESIA),
            })
    }

    /// The voters that must still answer before this node can found or join.
    pub fn awaited(&self, local: &Local) -> Vec<NodeId> {
        let lacking = |id: &NodeId| match self.standing {
            Standing::Founding if !local.is_small() && local.id != self.founder() => {
                *id == self.founder()
            }
            Standing::Founding => self.evidence_of(local, *id).is_none(),
            Standing::Joining => !self.evidence.contains_key(id) || local.peers.is_suspect(*id),
            Standing::Quiet | Standing::Ready => false,
        };
        self.other_voters(local).filter(lacking).collect()
    }

    fn try_to_found(&mut self, local: &mut Local, disk: &mut Disk) {
        if local.id != self.founder() || self.evidence.len() + 1 < local.roster.voters().len() {
            return;
        }
        let evidence = self
            .other_voters(local)
            .map(|id| Some((id, *self.evidence_of(local, id)?)));
        let Some(all) = evidence.collect::<Option<Vec<_>>>() else {
            return;
        };
        let floors = all
            .iter()
            .map(|(_, e)| e.ceiling.max(Term::from_wall(e.wall)));
        let charter = Charter {
            id: CharterId {
                cluster: ClusterId(local.unique()),
                version: 0,
            },
            voters: Voters(self.listed.clone()),
            floor: floors.fold(
                self.floor.max(Term::from_wall(self.wall(local.now))),
                Term::max,
            ),
            marks: Marks::default(),
        };
        self.founders = all.iter().map(|(id, e)| (*id, e.boot)).collect();
        self.adopt(disk, charter, true);
    }

    fn try_to_join(&mut self, local: &Local, disk: &mut Disk) {
        // So many other voters share a member with every majority.
        let enough = local.roster.voters().len() - local.roster.majority() + 1;
        let others = local.roster.voters().len() - usize::from(local.roster.votes(local.id));
        if self.evidence.len() < enough.min(others) || self.quiet_until() > Some(local.now) {
            return;
        }
        let heard: Vec<&Evidence> = (self.other_voters(local))
            .filter_map(|id| self.evidence_of(local, id))
            .collect();
        let current = heard
            .iter()
            .filter(|e| e.remembers && e.charter == local.charter);
        let ceiling = heard.iter().map(|e| e.ceiling).fold(self.floor, Term::max);
        self.floor = if current.count() >= enough {
            ceiling
        } else if heard.len() == others
            && !heard
                .iter()
                .any(|e| e.remembers && e.charter != local.charter)
        {
            let wall = heard
                .iter()
                .map(|e| e.wall)
                .fold(self.wall(local.now), Duration::max);
            let leap = self.leap.unwrap_or(ceiling.beyond_the_unknown(wall));
            // Greetings spread it. Until the others have stored it, a second loss would repeat it.
            let spread = heard
                .iter()
                .all(|e| !e.remembers || e.durable_ceiling >= leap);
            (self.leap, self.floor) = (Some(leap), ceiling.max(leap));
            if !spread {
                return;
            }
            self.floor
        } else {
            return;
        };
        disk.edit().charter = self.charter.clone();
    }

    /// Founds or joins if it can. The caller then puts any new voter set in force.
    pub fn advance(&mut self, local: &mut Local, disk: &mut Disk) {
        if local.quorum == Quorum::None || disk.state().charter.is_some() {
            if !self.evidence.is_empty() {
                self.evidence.clear();
            }
        } else if self.charter.is_none() {
            self.try_to_found(local, disk);
        } else if self.standing == Standing::Joining
            && self.charter.as_ref().map(|c| c.id) == local.charter
        {
            self.try_to_join(local, disk);
        }
    }

    /// Keeps the disk ahead of the votes, and says what the node may grant now.
    ///
    /// `longest` is the longest lease that it has promised or may soon be asked to.
    pub fn powers(&mut self, local: &mut Local, disk: &mut Disk, longest: Duration) -> Powers {
        if local.quorum == Quorum::None {
            self.standing = Standing::Ready;
            return Powers::default();
        }
        let durable = disk.durable();
        if let Some(id) = durable
            .charter
            .filter(|id| self.settled.is_none_or(|(known, _)| known != *id))
        {
            self.settled = Some((id, local.now));
        }
        self.standing = match (&self.charter, &disk.state().charter) {
            (None, _) => Standing::Founding,
            (Some(_), None) => Standing::Joining,
            _ if durable.charter.is_none() || local.now < self.started_at + self.quiet => {
                Standing::Quiet
            }
            _ => Standing::Ready,
        };
        local.hear_of(self.floor);
        if disk.state().charter.is_some() {
            if disk.state().ceiling < local.highest.plus(RESERVE / 2) {
                disk.edit().ceiling = local.highest.plus(RESERVE);
            }
            let owed = match self.standing {
                Standing::Ready => longest,
                _ => longest.max(self.quiet),
            };
            if disk.state().longest != owed {
                disk.edit().longest = owed;
            }
        }
        let durable = disk.durable();
        let unwritten = disk.state().charter.is_some()
            && (durable.charter.is_none()
                || durable.ceiling <= local.highest
                || durable.longest < longest);
        self.unwritten_since = unwritten.then(|| self.unwritten_since.unwrap_or(local.now));
        self.stalled = (self.unwritten_since)
            .is_some_and(|since| local.now - since >= local.timing.patience());
        Powers {
            able: self.standing == Standing::Ready && local.roster.votes(local.id),
            floor: self.floor,
            ceiling: durable.ceiling,
            longest: durable.longest,
        }
    }
}

impl Acceptor {
    /// Takes on another voter's obligations, in place of those that a lost disk held.
    fn merge(&mut self, other: Self) {
        self.heeded = self.heeded.max(other.heeded);
        if other.accepted.as_ref().map(|a| a.0) > self.accepted.as_ref().map(|a| a.0) {
            self.accepted = other.accepted;
        }
    }
}
