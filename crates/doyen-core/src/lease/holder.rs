//! The holder's side of the lease: claiming, renewing and releasing.

use std::collections::BTreeMap;
use std::mem::take;

use super::session::Session;
use super::stake::{Phase, Sessions, Stake, Title, broadcast};
use super::stream::WINDOW;
use crate::local::Local;
use crate::timers::{earliest, fire};
use crate::{
    Ack, Action, Answer, Candidacy, Event, Instant, Name, NodeId, Quorum, Reason, Rebuff,
    RequestId, Term, Verdict,
};

/// The heartbeats that went out together. Deadlines are worked out once a majority has answered,
/// not after each answer, which would cost the square of the cluster's size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Round {
    sent_at: Instant,
    acks: usize,
    /// Every lease has gained all that it can from this round.
    spent: bool,
}

/// The sessions that have something to send.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Unflushed {
    all: bool,
    some: Vec<NodeId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Holder {
    sessions: Sessions,
    stakes: BTreeMap<Name, Stake>,
    round: Round,
    beat_at: Option<Instant>,
    /// No stake falls due earlier.
    sweep_at: Option<Instant>,
    /// Heartbeats sent earlier were under another voter set, and give no support.
    chartered_at: Instant,
    unflushed: Unflushed,
}

impl Holder {
    pub fn stake(&self, election: &Name) -> Option<&Stake> {
        self.stakes.get(election)
    }

    pub fn stakes(&self) -> impl Iterator<Item = (&Name, &Stake)> {
        self.stakes.iter()
    }

    pub fn claim(
        &mut self,
        local: &mut Local,
        election: &Name,
        candidacy: Candidacy,
        title: Title,
        cause: Reason,
    ) {
        if self.stakes.is_empty() {
            // The promises of idle sessions are about to lapse, and finding out costs a round trip.
            let stale =
                |s: &Session| s.is_idle() && local.now - s.heard_at >= local.timing.silence();
            self.sessions
                .retain(|_, session| session.open && !stale(session));
            self.add_sessions(local);
        }
        local.highest = local.highest.plus(1);
        let mut stake = Stake::new(local.highest, candidacy, title, cause, local.now);
        if local.quorum == Quorum::Majority
            || !stake.try_to_win(local, &mut self.sessions, election)
        {
            broadcast(&mut self.sessions, &stake.announcement(election));
        }
        let beat_at = local.now + local.timing.gathering().heartbeat();
        self.beat_at = earliest([self.beat_at, Some(beat_at)]);
        self.sweep_at = earliest([self.sweep_at, stake.due(local)]);
        self.stakes.insert(election.clone(), stake);
        self.unflushed.all = true;
    }

    pub fn set_cause(&mut self, election: &Name, cause: Reason) {
        if let Some(stake) = self
            .stakes
            .get_mut(election)
            .filter(|s| s.phase == Phase::Claiming)
        {
            stake.cause = cause;
        }
    }

    /// Gives up a claim that has not won.
    pub fn withdraw(&mut self, local: &mut Local, election: &Name) {
        if let Some(stake) = self
            .stakes
            .get(election)
            .filter(|s| s.phase == Phase::Claiming)
        {
            broadcast(&mut self.sessions, &stake.order(election, Action::Withdraw));
            self.drop_stake(local, election);
        }
    }

    pub fn depose(&mut self, local: &mut Local, election: &Name, reason: Reason) {
        if let Some(stake) = self.stakes.get_mut(election) {
            stake.depose(local, election, reason);
        }
    }

    pub fn offer(&mut self, local: &Local, election: &Name, to: NodeId, request: RequestId) {
        if let Some(stake) = self.stakes.get_mut(election) {
            stake.make_offer(local, to, Reason::Transferred, Some(request));
            stake.name_heir(local, &mut self.sessions, election);
            self.unflushed.all = true;
        }
    }

    pub fn release(&mut self, local: &mut Local, election: &Name, term: Term, reason: Reason) {
        let held = |stake: &&mut Stake| stake.term == term && stake.lease().is_some();
        let Some(stake) = self.stakes.get_mut(election).filter(held) else {
            return;
        };
        // Work that is over within a round trip would otherwise never see the other waiters.
        let until = stake.since + local.timing.gathering().resend();
        stake.phase = Phase::Parting { reason, until };
        if stake.candidacy.take_turns
            && local.now < until
            && !stake.roll_is_called(local, &self.sessions)
        {
            self.sweep_at = earliest([self.sweep_at, Some(until)]);
        } else {
            self.part(local, election, reason);
        }
    }

    fn part(&mut self, local: &mut Local, election: &Name, reason: Reason) {
        if let Some(stake) = self.stakes.get_mut(election) {
            let heir = stake.name_heir(local, &mut self.sessions, election);
            broadcast(
                &mut self.sessions,
                &stake.order(election, Action::Release { reason, heir }),
            );
            self.drop_stake(local, election);
        }
    }

    fn drop_stake(&mut self, local: &mut Local, election: &Name) {
        self.stakes.remove(election);
        self.unflushed.all = true;
        local.review(election);
    }

    /// Sends the releases that were waiting for answers, since the node is about to exit.
    pub fn part_now(&mut self, local: &mut Local) {
        for stake in self.stakes.values_mut() {
            if let Phase::Parting { until, .. } = &mut stake.phase {
                *until = local.now;
            }
        }
        self.sweep(local);
    }

    pub fn handle_ack(&mut self, local: &mut Local, from: NodeId, ack: Ack) {
        let Some(session) = self.sessions.get_mut(&from) else {
            return;
        };
        let (echo, prompt, highest) = (ack.echo, ack.prompt, ack.highest);
        let before = session.support;
        let Some(answers) = session.handle_ack(ack, local.now) else {
            return;
        };
        session
            .support
            .take_if(|support| *support < self.chartered_at);
        let in_round = |support: Option<Instant>| support >= Some(self.round.sent_at);
        let first_in_round = in_round(session.support) && !in_round(before);
        if !session.open {
            session.open = true;
            for (election, stake) in &self.stakes {
                session.order(stake.announcement(election));
            }
        }
        self.unflushed.some.push(from);
        local.hear_of(highest);
        if prompt {
            local.answered(from, echo);
        }
        for answer in answers {
            self.handle_answer(local, from, answer);
        }
        if first_in_round && local.roster.votes(from) {
            self.round.acks += 1;
            if !self.round.spent && self.round.acks >= local.roster.majority() {
                self.sweep(local);
            }
        }
    }

    fn handle_answer(&mut self, local: &mut Local, from: NodeId, answer: Answer) {
        let Answer {
            election,
            term,
            response,
        } = answer;
        let Some(stake) = self.stakes.get_mut(&election).filter(|s| s.term == term) else {
            return;
        };
        stake.record(from, response, local.now);
        match stake.phase {
            Phase::Claiming => {
                let granted = response.verdict == Verdict::Grant;
                let offered = stake.title == Title::Offered;
                // A claim may wait behind a leader, but must not keep a vote from it.
                let in_the_way = response
                    .rival
                    .is_some_and(|r| !r.leads || (granted && !offered));
                if granted && stake.try_to_win(local, &mut self.sessions, &election) {
                    self.sweep_at = earliest([self.sweep_at, stake.due(local)]);
                    self.unflushed.all = true;
                } else if in_the_way {
                    self.withdraw(local, &election);
                } else if response.verdict == Verdict::Refuse && term < Term::MAX {
                    let (candidacy, title, cause) = (stake.candidacy, stake.title, stake.cause);
                    self.claim(local, &election, candidacy, title, cause);
                } else if offered {
                    local.review(&election);
                }
            }
            Phase::Leading => {
                if let Some(offer) = stake
                    .offer
                    .as_ref()
                    .filter(|o| o.to == from && response.ready)
                {
                    let reason = offer.reason;
                    stake.depose(local, &election, reason);
                }
            }
            Phase::Stopping => {}
            Phase::Parting { reason, .. } => {
                if stake.roll_is_called(local, &self.sessions) {
                    self.part(local, &election, reason);
                }
            }
        }
    }

    pub fn handle_rebuff(&mut self, local: &mut Local, from: NodeId, rebuff: &Rebuff) {
        if self
            .sessions
            .get(&from)
            .is_some_and(|session| session.id == rebuff.session)
        {
            local.answered(from, rebuff.echo);
            if rebuff.lapsed {
                self.restart_session(local, from, true);
            }
        }
    }

    fn restart_session(&mut self, local: &mut Local, node: NodeId, open: bool) {
        let mut session = Session::new(local, open);
        for (election, stake) in &mut self.stakes {
            stake.forget(node);
            session.order(stake.announcement(election));
        }
        self.sessions.insert(node, session);
        self.unflushed.some.push(node);
    }

    fn add_sessions(&mut self, local: &mut Local) {
        for &node in local.roster.clone().ids() {
            if !self.sessions.contains_key(&node) {
                self.restart_session(local, node, !local.peers.is_suspect(node));
            }
        }
    }

    /// Follows a change of members. `rechartered` says that the voter set has changed too.
    pub fn handle_roster(&mut self, local: &mut Local, rechartered: bool) {
        let gone = |node: &NodeId, _: &mut Session| local.roster.get(*node).is_none();
        for (node, _) in self.sessions.extract_if(.., gone) {
            self.stakes
                .values_mut()
                .for_each(|stake| stake.forget(node));
        }
        if rechartered {
            // Votes gathered under one voter set must not add up to a majority of another.
            for election in self.stakes.keys().cloned().collect::<Vec<_>>() {
                self.withdraw(local, &election);
            }
            self.chartered_at = local.now + std::time::Duration::from_nanos(1);
            self.sessions
                .values_mut()
                .for_each(|session| session.support = None);
        }
        if !self.stakes.is_empty() {
            self.add_sessions(local);
            self.reconsider_heirs();
            self.beat_at = Some(self.chartered_at.max(local.now));
        }
    }

    pub fn reconsider_heirs(&mut self) {
        self.stakes
            .values_mut()
            .for_each(|stake| stake.reconsider = true);
    }

    /// Sends a member its heartbeat again, and says whether it is getting any.
    pub fn remind(&mut self, local: &Local, node: NodeId) -> bool {
        let active = |session: &&mut Session| !self.stakes.is_empty() || !session.is_idle();
        let Some(session) = self.sessions.get_mut(&node).filter(active) else {
            return false;
        };
        session.beat(local);
        self.unflushed.some.push(node);
        true
    }

    /// Whether a member that answers has more orders queued than may be in flight to it.
    pub fn is_congested(&self, local: &Local) -> bool {
        let behind = |(node, session): (&NodeId, &Session)| {
            session.is_behind() && !local.peers.is_suspect(*node)
        };
        // Few elections cannot fill a window, and a large cluster has many sessions to look at.
        self.stakes.len() >= WINDOW / 4 && self.sessions.iter().any(behind)
    }

    pub fn is_settled(&self, local: &Local) -> bool {
        let told = |(node, session): (&NodeId, &Session)| {
            session.is_idle() || local.peers.is_suspect(*node)
        };
        self.stakes.is_empty() && self.sessions.iter().all(told)
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        earliest([self.beat_at, self.sweep_at])
    }

    pub fn handle_timeout(&mut self, local: &mut Local) {
        let beat = fire(&mut self.beat_at, local.now);
        let unspent = beat && (!self.round.spent || local.quorum == Quorum::None);
        if fire(&mut self.sweep_at, local.now) || unspent {
            self.sweep(local);
        }
        if beat {
            self.beat(local);
        }
    }

    fn beat(&mut self, local: &mut Local) {
        let now = local.now;
        let away = |s: &Session| s.open && now - s.heard_at >= local.timing.lease;
        let away = self.sessions.iter().filter(|(_, session)| away(session));
        for node in away.map(|(node, _)| *node).collect::<Vec<_>>() {
            self.restart_session(local, node, false);
        }
        let mut timing = local.timing;
        for (election, stake) in &mut self.stakes {
            if stake.phase == Phase::Claiming {
                timing = local.timing.gathering();
            } else if take(&mut stake.reconsider) {
                stake.consider_offers(local, election);
                stake.name_heir(local, &mut self.sessions, election);
            }
        }
        for session in self.sessions.values_mut() {
            if !self.stakes.is_empty() || !session.is_idle() {
                session.beat(local);
                self.beat_at = Some(now + timing.heartbeat());
            }
        }
        self.round = Round {
            sent_at: now,
            ..Round::default()
        };
        self.unflushed.all = true;
    }

    /// Moves every deadline as far as its support allows, and ends the stakes that are due.
    fn sweep(&mut self, local: &mut Local) {
        let (now, trusted) = (local.now, local.timing.trusted());
        let (mut scratch, mut over, mut renewed) = (Vec::new(), Vec::new(), false);
        self.sweep_at = None;
        self.round.spent = true;
        for (election, stake) in &mut self.stakes {
            if stake.phase == Phase::Claiming {
                self.unflushed.all |= stake.try_to_win(local, &mut self.sessions, election);
            } else if stake.due(local) <= Some(now) {
                stake.depose(local, election, Reason::LostMajority);
            }
            // A term that has lapsed is never resumed: another may have come and gone meanwhile.
            if stake.lease().is_some() && now < stake.deadline {
                let support = stake.support(local, &self.sessions, &mut scratch);
                if let Some(deadline) = support.map(|s| s + trusted).filter(|d| *d > stake.deadline)
                {
                    stake.deadline = deadline;
                    renewed = true;
                }
                self.round.spent &= support >= Some(self.round.sent_at);
            }
            match (stake.due(local), stake.phase) {
                (Some(due), Phase::Parting { reason, .. }) if due <= now => {
                    over.push((election.clone(), reason))
                }
                (Some(due), _) if due <= now => over.push((election.clone(), Reason::LostMajority)),
                (due, _) => self.sweep_at = earliest([self.sweep_at, due]),
            }
        }
        for (election, reason) in over {
            self.part(local, &election, reason);
        }
        if renewed {
            local.report(Event::Renewed);
        }
    }

    pub fn flush(&mut self, local: &mut Local) {
        if take(&mut self.unflushed.all) {
            self.unflushed.some.clear();
            for (node, session) in &mut self.sessions {
                session.flush(local, *node);
            }
        }
        for node in self.unflushed.some.drain(..) {
            if let Some(session) = self.sessions.get_mut(&node) {
                session.flush(local, node);
            }
        }
    }
}
