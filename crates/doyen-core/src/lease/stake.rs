//! A node's claim on one election, or its leadership of it.

use std::collections::BTreeMap;

use super::session::Session;
use crate::local::Local;
use crate::{
    Action, Candidacy, Designation, Event, Instant, Lease, Name, NodeId, Order, Quorum, Reason,
    RequestId, Response, Term, Verdict,
};

pub(super) type Sessions = BTreeMap<NodeId, Session>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Phase {
    Claiming,
    Leading,
    /// The work has been told to stop.
    Stopping,
    /// The work has stopped, and the release waits a moment to learn whose turn is next.
    Parting {
        reason: Reason,
        until: Instant,
    },
}

/// How a node came to claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Title {
    Nominee,
    Heir,
    /// The leader still works, and will stop once this claim waits at a majority.
    Offered,
}

/// One member's latest answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Backer {
    node: NodeId,
    response: Response,
    /// Since when it has been a candidate without a break.
    since: Instant,
}

/// A handover that stops the work only once the successor is sure to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Offer {
    pub to: NodeId,
    pub reason: Reason,
    pub until: Instant,
    pub request: Option<RequestId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stake {
    pub term: Term,
    pub phase: Phase,
    pub title: Title,
    /// When it was claimed.
    pub since: Instant,
    /// Why the leadership before it ended.
    pub cause: Reason,
    pub(super) candidacy: Candidacy,
    pub(super) deadline: Instant,
    /// Sorted by node.
    backers: Vec<Backer>,
    grants: usize,
    heir: Option<(NodeId, Designation)>,
    pub offer: Option<Box<Offer>>,
    /// The last transfer whose successor did not get ready.
    pub failed_transfer: Option<RequestId>,
    /// The choice of heir may be out of date.
    pub(super) reconsider: bool,
}

impl Stake {
    pub(super) fn new(
        term: Term,
        candidacy: Candidacy,
        title: Title,
        cause: Reason,
        now: Instant,
    ) -> Self {
        Self {
            term,
            phase: Phase::Claiming,
            title,
            since: now,
            cause,
            candidacy,
            deadline: now,
            backers: Vec::new(),
            grants: 0,
            heir: None,
            offer: None,
            failed_transfer: None,
            reconsider: true,
        }
    }

    pub fn lease(&self) -> Option<Lease> {
        matches!(self.phase, Phase::Leading | Phase::Stopping).then_some(Lease {
            term: self.term,
            deadline: self.deadline,
        })
    }

    fn is_pinned(&self) -> bool {
        self.cause == Reason::Transferred
    }

    pub(super) fn order(&self, election: &Name, action: Action) -> Order {
        Order {
            election: election.clone(),
            term: self.term,
            action,
        }
    }

    /// The order that tells a member of this stake.
    pub(super) fn announcement(&self, election: &Name) -> Order {
        let action = match self.phase {
            Phase::Claiming => Action::Claim {
                heir: self.title != Title::Nominee,
                roll_call: self.candidacy.take_turns,
            },
            _ => Action::Affirm {
                reason: self.cause,
                pinned: self.is_pinned(),
            },
        };
        self.order(election, action)
    }

    pub(super) fn record(&mut self, node: NodeId, response: Response, now: Instant) {
        let earlier = self.forget_answer(node);
        let unbroken = earlier.filter(|earlier| earlier.response.candidate.is_some());
        let backer = Backer {
            node,
            response,
            since: unbroken.map_or(now, |earlier| earlier.since),
        };
        let index = self.backers.partition_point(|backer| backer.node < node);
        self.backers.insert(index, backer);
        self.grants += usize::from(response.verdict == Verdict::Grant);
    }

    fn forget_answer(&mut self, node: NodeId) -> Option<Backer> {
        self.reconsider = true;
        let index = self.backers.binary_search_by_key(&node, |b| b.node).ok()?;
        let backer = self.backers.remove(index);
        self.grants -= usize::from(backer.response.verdict == Verdict::Grant);
        Some(backer)
    }

    /// Drops all that a member's ended session had said and been told.
    pub(super) fn forget(&mut self, node: NodeId) {
        self.forget_answer(node);
        self.heir.take_if(|(heir, _)| *heir == node);
    }

    /// The latest instant since which a majority of distinct voters has heard from this node.
    pub(super) fn support(
        &self,
        local: &Local,
        sessions: &Sessions,
        scratch: &mut Vec<Instant>,
    ) -> Option<Instant> {
        if local.quorum == Quorum::None {
            return Some(local.now);
        }
        let majority = local.roster.majority();
        if self.grants < majority {
            return None;
        }
        let votes = (self.backers.iter())
            .filter(|b| b.response.verdict == Verdict::Grant && local.roster.votes(b.node));
        scratch.clear();
        scratch.extend(votes.filter_map(|backer| sessions.get(&backer.node)?.support));
        let index = scratch.len().checked_sub(majority)?;
        Some(*scratch.select_nth_unstable(index).1)
    }

    /// Starts to lead if a majority covers enough time, and says whether it does.
    pub(super) fn try_to_win(
        &mut self,
        local: &mut Local,
        sessions: &mut Sessions,
        election: &Name,
    ) -> bool {
        let Some(support) = self.support(local, sessions, &mut Vec::new()) else {
            return false;
        };
        let deadline = support + local.timing.trusted();
        let recent = local.now < support + local.timing.gathering().trusted();
        if !recent || deadline - self.candidacy.grace <= local.now {
            return false;
        }
        self.phase = Phase::Leading;
        self.deadline = deadline;
        local.report(Event::Elected {
            election: election.clone(),
            lease: Lease {
                term: self.term,
                deadline,
            },
        });
        broadcast(sessions, &self.announcement(election));
        true
    }

    pub(super) fn depose(&mut self, local: &mut Local, election: &Name, reason: Reason) {
        if self.phase == Phase::Leading {
            self.phase = Phase::Stopping;
            local.report(Event::Deposed {
                election: election.clone(),
                term: self.term,
                reason,
            });
        }
    }

    /// When something must be done about it, if no renewal comes first.
    pub(super) fn due(&self, local: &Local) -> Option<Instant> {
        match self.phase {
            Phase::Claiming => None,
            Phase::Leading => Some(self.deadline - self.candidacy.grace),
            // By then the votes would have lapsed too, were it not for the node's other elections.
            Phase::Stopping => Some(self.deadline + (local.timing.lease - local.timing.trusted())),
            Phase::Parting { until, .. } => Some(until),
        }
    }

    /// Whether a majority would grant this claim as soon as the leader releases.
    pub fn waits_at_majority(&self, local: &Local) -> bool {
        let waiting = |b: &&Backer| matches!(b.response.verdict, Verdict::Wait | Verdict::Grant);
        self.backers.iter().filter(waiting).count() >= local.roster.majority()
    }

    /// A leader that some voter hears.
    pub fn hearsay(&self) -> Option<NodeId> {
        let mut rivals = self.backers.iter().filter_map(|b| b.response.rival);
        rivals.find(|rival| rival.leads).map(|rival| rival.node)
    }

    pub(super) fn roll_is_called(&self, local: &Local, sessions: &Sessions) -> bool {
        sessions.iter().all(|(&node, session)| {
            let answered = self.backers.binary_search_by_key(&node, |b| b.node).is_ok();
            answered || !session.open || local.peers.is_suspect(node)
        })
    }

    fn candidates<'a>(&'a self, local: &'a Local) -> impl Iterator<Item = (&'a Backer, i32)> {
        (self.backers.iter())
            .filter(|backer| backer.node != local.id && !local.peers.is_suspect(backer.node))
            .filter_map(|backer| Some((backer, backer.response.candidate?)))
    }

    pub fn has_candidate(&self, local: &Local, node: NodeId) -> bool {
        self.candidates(local)
            .any(|(backer, _)| backer.node == node)
    }

    /// The best other candidate or, when taking turns, the next one down, round and round.
    pub fn successor(&self, local: &Local, election: &Name) -> Option<NodeId> {
        let ranking = local.roster.ranking(election.as_str());
        let own = ranking.of(local.id);
        let best = self.candidates(local).max_by_key(|(backer, priority)| {
            let rank = ranking.stated(backer.node, *priority);
            (self.candidacy.take_turns && rank < own, rank)
        });
        best.map(|(backer, _)| backer.node)
    }

    /// Offers the lead to a higher priority that has stood long enough, and ends a stale offer.
    pub(super) fn consider_offers(&mut self, local: &Local, election: &Name) {
        if self.phase != Phase::Leading {
            return;
        }
        if let Some(offer) = self.offer.take_if(|offer| offer.until <= local.now) {
            self.failed_transfer = offer.request;
            for backer in self.backers.iter_mut().filter(|b| b.node == offer.to) {
                backer.since = local.now + local.timing.lease;
            }
        }
        // With no quorum the higher node takes the lead itself, as in the classic algorithms.
        let preemptible =
            local.quorum == Quorum::Majority && !self.is_pinned() && !self.candidacy.take_turns;
        let Some(delay) = self
            .candidacy
            .preempt
            .filter(|_| preemptible && self.offer.is_none())
        else {
            self.reconsider |= self.offer.is_some();
            return;
        };
        let own = local.priority();
        let higher = || {
            self.candidates(local)
                .filter(|(_, priority)| *priority > own)
        };
        let ranking = local.roster.ranking(election.as_str());
        let ripe = higher()
            .filter(|(backer, _)| backer.since + delay <= local.now)
            .max_by_key(|(backer, priority)| ranking.stated(backer.node, *priority))
            .map(|(backer, _)| backer.node);
        let pending = higher().next().is_some();
        self.reconsider |= pending;
        if let Some(to) = ripe {
            self.make_offer(local, to, Reason::Preempted, None);
        }
    }

    pub(super) fn make_offer(
        &mut self,
        local: &Local,
        to: NodeId,
        reason: Reason,
        request: Option<RequestId>,
    ) {
        self.reconsider = true;
        self.offer = Some(Box::new(Offer {
            to,
            reason,
            until: local.now + local.timing.lease * 2,
            request,
        }));
    }

    /// Tells the members whose place in the succession has changed, and says if there is an heir.
    pub(super) fn name_heir(
        &mut self,
        local: &Local,
        sessions: &mut Sessions,
        election: &Name,
    ) -> bool {
        let offer = (self.offer.as_ref()).filter(|offer| self.has_candidate(local, offer.to));
        let heir = match offer {
            Some(offer) => Some((offer.to, Designation::Offer(offer.reason))),
            None => (self.successor(local, election)).map(|node| (node, Designation::Heir)),
        };
        if heir != self.heir {
            let former = self
                .heir
                .filter(|former| heir.is_none_or(|heir| heir.0 != former.0));
            let former = former.map(|(node, _)| (node, Designation::None));
            for (node, designation) in former.into_iter().chain(heir) {
                if let Some(session) = sessions.get_mut(&node) {
                    session.order(self.order(election, Action::Designate(designation)));
                }
            }
            self.heir = heir;
        }
        heir.is_some()
    }
}

pub(super) fn broadcast(sessions: &mut Sessions, order: &Order) {
    for session in sessions.values_mut() {
        session.order(order.clone());
    }
}
