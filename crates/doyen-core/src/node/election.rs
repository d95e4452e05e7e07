//! One election at one node: who leads it, and when to nominate, claim or give way.
//!
//! This is where the two layers meet. Whatever happens to an election puts it up for review, and
//! the review works out afresh what should be going on.

use std::mem::{replace, take};

use super::Node;
use crate::lease::ballot::{BidKind, Ending, Interest, Source, Succession};
use crate::lease::stake::{Phase, Title};
use crate::nomination::{Context, Nominator, Stance};
use crate::{
    Algorithm, Candidacy, Designation, Event, Hindrance, Instant, Leader, Name, NodeId, Nomination,
    Quorum, Reason, RingMessage, Term,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Election {
    pub candidacy: Option<Candidacy>,
    /// The next vacancy need not wait its turn: this node has only just asked, or nobody else stands.
    pub eager: bool,
    pub stance: Stance,
    pub leader: Option<(Source, Term)>,
    /// When `leader` last changed.
    pub since: Instant,
    /// Why the last leadership ended.
    pub reason: Reason,
    previous: Option<NodeId>,
    ended_at: Option<Instant>,
    /// Word of a lower term is late, and its leader gone.
    least: Term,
    willing_since: Option<Instant>,
    /// When the algorithm last did anything. A later heartbeat from the leader cancels it.
    stirred_at: Instant,
    /// No nomination starts earlier, because someone else should be claiming.
    hold_until: Instant,
    /// Set while this node is trying to fill a vacancy.
    backstop_at: Option<Instant>,
}

impl Election {
    pub fn new(now: Instant) -> Self {
        Self {
            candidacy: None,
            eager: false,
            stance: Stance::Aside,
            leader: None,
            since: now,
            reason: Reason::Started,
            previous: None,
            ended_at: None,
            least: Term::default(),
            willing_since: None,
            stirred_at: now,
            hold_until: now,
            backstop_at: None,
        }
    }

    /// Time spent in this node's own queue is no sign that the algorithm has failed.
    pub fn postpone_backstop(&mut self, delay: std::time::Duration) {
        self.backstop_at = self.backstop_at.map(|at| at + delay);
    }
}

/// A leader, as this node's voter hears it.
#[derive(Clone, Copy)]
struct Sighting {
    source: Source,
    term: Term,
    priority: i32,
    since: Instant,
    heard_at: Instant,
    silent: bool,
    designation: Designation,
    cause: Reason,
    pinned: bool,
}

impl Sighting {
    fn offer(&self) -> Option<Reason> {
        match self.designation {
            Designation::Offer(reason) => Some(reason),
            Designation::None | Designation::Heir => None,
        }
    }
}

impl Node {
    fn sightings(&self, election: &Name) -> impl Iterator<Item = Sighting> + Clone {
        let bids = self.voter.bids(election, self.local.now);
        bids.filter_map(|(bid, pulse)| match bid.kind {
            BidKind::Claim { .. } => None,
            BidKind::Affirm { reason, pinned } => Some(Sighting {
                source: bid.source,
                term: bid.term,
                priority: pulse.priority,
                since: bid.since,
                heard_at: pulse.heard_at,
                silent: pulse.silent,
                designation: bid.designation,
                cause: reason,
                pinned,
            }),
        })
    }

    /// The leader to believe in. With no quorum there may be several, and this node may yield.
    fn sight_leader(&mut self, election: &Name, least: Term) -> Option<Sighting> {
        if self.local.quorum == Quorum::Majority {
            return (self.sightings(election).filter(|s| s.term >= least)).max_by_key(|s| s.term);
        }
        let all: Vec<Sighting> = self.sightings(election).collect();
        let (me, roster) = (self.local.id, self.local.roster.clone());
        let rank = |s: &Sighting| {
            roster
                .ranking(election.as_str())
                .stated(s.source.0, s.priority)
        };
        // A leader that has not been heard since the newest one arose may be why that one did.
        let newest = all.iter().map(|s| s.since).max()?;
        let current = |s: &Sighting| s.source.0 == me || s.since == newest || s.heard_at > newest;
        let leader = *all
            .iter()
            .max_by_key(|s| (!s.silent, current(s), rank(s)))?;
        for doubted in all.iter().filter(|s| rank(s) > rank(&leader)) {
            self.voter.watch(doubted.source, election);
        }
        if all
            .iter()
            .any(|s| s.source.0 == me && rank(s) < rank(&leader))
        {
            self.holder
                .depose(&mut self.local, election, Reason::Outranked);
        }
        Some(leader)
    }

    pub(super) fn review(&mut self, election: &Name) {
        let now = self.local.now;
        let mut state = self
            .elections
            .get(election)
            .cloned()
            .unwrap_or_else(|| Election::new(now));
        let willing = state.candidacy.filter(|_| self.hindrance.is_none());
        state.willing_since = willing.map(|_| state.willing_since.unwrap_or(now));

        let leader = self.sight_leader(election, state.least);
        let offered = leader.is_some_and(|leader| leader.offer().is_some());
        let interest = Interest {
            candidate: willing.map(|_| self.local.priority()),
            ready: match self.local.quorum {
                Quorum::None => offered && willing.is_some(),
                Quorum::Majority => self.holder.stake(election).is_some_and(|stake| {
                    stake.title == Title::Offered && stake.waits_at_majority(&self.local)
                }),
            },
        };
        let ending = self.voter.settle(&self.local, election, interest);
        self.follow_leader(election, &mut state, leader, ending);

        self.review_stake(election, willing.is_some(), leader);
        let heir = ending.is_some_and(|ending| ending.succession == Succession::ThisNode);
        if self.holder.stake(election).is_none() {
            self.review_vacancy(election, &mut state, leader, heir);
        }
        let stance = self.stance(election, &state, leader);
        let was = replace(&mut state.stance, stance);
        state.eager = false;
        if stance == Stance::Leading && was != stance {
            self.alarms.remove(election);
        }

        if state.candidacy.is_some()
            || self.holder.stake(election).is_some()
            || self.voter.knows(election)
        {
            self.elections.insert(election.clone(), state);
        } else {
            self.elections.remove(election);
        }
    }

    /// Keeps the record of who leads, and reports each change with its reason.
    fn follow_leader(
        &mut self,
        election: &Name,
        state: &mut Election,
        leader: Option<Sighting>,
        ending: Option<Ending>,
    ) {
        let (now, known) = (self.local.now, state.leader);
        let majority = self.local.quorum == Quorum::Majority;
        if let Some(ending) = ending.filter(|ending| !majority || ending.term >= state.least) {
            (state.reason, state.ended_at) = (ending.reason, Some(ending.at));
            self.holder.set_cause(election, ending.reason);
            if ending.succession != Succession::Lapsed {
                state.least = ending.term.plus(1);
                state.eager = ending.succession == Succession::Open;
                let turns = usize::from(ending.succession == Succession::Another);
                state.hold_until = now + self.local.timing.stagger(turns);
                state.backstop_at = None;
                self.nominator.get_mut().cancel(election);
            }
        }
        state.leader = leader.map(|leader| (leader.source, leader.term));
        let as_leader = |(source, term): (Source, Term)| Leader {
            node: source.0,
            term,
        };
        if state.leader.map(as_leader) == known.map(as_leader) {
            return;
        }
        if let Some((source, _)) = known {
            state.previous = Some(source.0);
            // Its successor can be heard of just before its own promise lapses here.
            if let Some(unended) = self.sightings(election).find(|s| s.source == source) {
                state.ended_at = Some(unended.heard_at);
            }
        }
        if let Some(leader) = leader {
            state.least = leader.term;
            if leader.cause != Reason::Started {
                state.reason = leader.cause;
            }
            self.nominator.get_mut().cancel(election);
        }
        state.since = now;
        self.local.report(Event::LeaderChanged {
            election: election.clone(),
            leader: state.leader.map(as_leader),
            previous: state.previous,
            reason: state.reason,
            gap: leader
                .and_then(|_| state.ended_at.take())
                .map(|at| now - at),
        });
        self.handle_new_leader(election, state.leader.map(as_leader));
    }

    /// Ends a claim or a leadership that this node should no longer have.
    fn review_stake(&mut self, election: &Name, willing: bool, leader: Option<Sighting>) {
        let Some(stake) = self.holder.stake(election) else {
            return;
        };
        if stake.phase != Phase::Claiming {
            let reason = match self.hindrance {
                Some(Hindrance::Drained | Hindrance::Witness) => Reason::Drained,
                Some(Hindrance::NotAdmitted) => Reason::Removed,
                Some(Hindrance::QuorumMismatch) => Reason::LostMajority,
                Some(Hindrance::NoCluster | Hindrance::NoMajority) | None => return,
            };
            return self.holder.depose(&mut self.local, election, reason);
        }
        let needless = leader.is_some_and(|leader| {
            !leader.silent
                && leader.offer().is_none()
                && (stake.title == Title::Offered || leader.heard_at > stake.since)
        });
        if !willing || needless {
            self.holder.withdraw(&mut self.local, election);
        } else if let Some(leader) = leader.filter(|leader| leader.offer().is_none()) {
            self.voter.watch(leader.source, election);
        }
    }

    /// Decides whether and when a node with no stake should go for the lead.
    fn review_vacancy(
        &mut self,
        election: &Name,
        state: &mut Election,
        leader: Option<Sighting>,
        heir: bool,
    ) {
        let (now, timing) = (self.local.now, self.local.timing);
        if state.stance == Stance::Claiming {
            // The claim gave way to another, which deserves a moment.
            state.hold_until = state
                .hold_until
                .max(now + timing.stagger(usize::from(!state.eager)));
            self.nominator.get_mut().cancel(election);
        }
        let working = leader.filter(|leader| !leader.silent);
        let preempt_at = working.and_then(|leader| self.preempt_at(state, leader));
        if let Some(leader) = working.filter(|_| preempt_at.is_none_or(|at| at > now)) {
            if leader.heard_at > state.stirred_at {
                self.nominator.get_mut().cancel(election);
            } else if state.stirred_at > state.since {
                self.voter.watch(leader.source, election);
            }
        }
        let (me, mut bids) = (self.local.id, self.voter.bids(election, now));
        let rival = bids.any(|(bid, pulse)| !bid.leads() && !pulse.silent && bid.source.0 != me);
        drop(bids);
        // Once the leader is fading, this node's own voter would have it withdraw for the rival.
        let contested = rival
            && !self
                .voter
                .bids(election, now)
                .any(|(bid, pulse)| bid.leads() && pulse.fresh);

        let willing = state.willing_since.is_some();
        let offer = working
            .and_then(|leader| leader.offer())
            .filter(|_| !contested);
        if let Some(reason) = offer.filter(|_| willing && self.local.quorum == Quorum::Majority) {
            self.claim(election, state, Title::Offered, reason);
        } else if willing && heir && working.is_none() {
            self.claim(election, state, Title::Heir, state.reason);
        } else if !willing || working.is_some() || rival {
            state.backstop_at = None;
            match preempt_at {
                Some(at) => self.alarms.set(election.clone(), at.max(now), ()),
                None => drop(self.alarms.remove(election)),
            }
        } else if state.backstop_at.is_none() {
            self.open_vacancy(election, state, leader);
        }
    }

    fn open_vacancy(&mut self, election: &Name, state: &mut Election, silent: Option<Sighting>) {
        let (local, timing) = (&self.local, self.local.timing);
        let start = local.now.max(self.listen_until).max(state.hold_until);
        let turn = timing.stagger(local.ahead(local.roster.ranking(election.as_str())));
        let first_in_line = silent.is_some_and(|leader| leader.designation != Designation::None);
        let at_once = state.eager && local.is_small() && start == local.now;
        let nominate_at = if first_in_line || at_once {
            start
        } else {
            start + turn
        };
        let laps = match self.algorithm {
            Algorithm::Ring => timing.lap(local.roster.ids().len()) * 2,
            Algorithm::Bully | Algorithm::Invitation => std::time::Duration::ZERO,
        };
        state.backstop_at = Some(start + timing.lease + laps + turn);
        self.alarms.set(election.clone(), nominate_at, ());
        if silent.is_some() && self.local.is_small() {
            // Whoever cannot reach a majority should know it before its turn comes.
            self.survey(self.local.now);
        }
    }

    /// With no quorum a higher priority takes the lead by holding an election, as in the textbook.
    fn preempt_at(&self, state: &Election, leader: Sighting) -> Option<Instant> {
        let candidacy = state.candidacy.filter(|candidacy| !candidacy.take_turns)?;
        let may = self.local.quorum == Quorum::None
            && !leader.pinned
            && self.local.priority() > leader.priority;
        Some(state.willing_since.filter(|_| may)? + candidacy.preempt?)
    }

    fn stance(&self, election: &Name, state: &Election, leader: Option<Sighting>) -> Stance {
        let ranking = self.local.roster.ranking(election.as_str());
        let would_unseat = |leader: Sighting| {
            !leader.silent
                && ranking.stated(leader.source.0, leader.priority) < ranking.of(self.local.id)
                && self
                    .preempt_at(state, leader)
                    .is_none_or(|at| at > self.local.now)
        };
        match self.holder.stake(election).map(|stake| stake.phase) {
            Some(Phase::Claiming) => Stance::Claiming,
            Some(Phase::Leading) => Stance::Leading,
            Some(Phase::Stopping | Phase::Parting { .. }) => Stance::Aside,
            None if state.willing_since.is_none() || leader.is_some_and(would_unseat) => {
                Stance::Aside
            }
            None => Stance::Willing,
        }
    }

    fn claim(&mut self, election: &Name, state: &mut Election, title: Title, cause: Reason) {
        if let Some(candidacy) = state.candidacy {
            self.holder
                .claim(&mut self.local, election, candidacy, title, cause);
            (state.stance, state.backstop_at) = (Stance::Claiming, None);
            let stuck_at = self.local.now + self.local.timing.lease * 2;
            self.alarms.set(election.clone(), stuck_at, ());
        }
    }

    /// Claims because the algorithm, or the backstop, says so.
    fn claim_vacancy(&mut self, election: &Name, event: Event) {
        let willing =
            |state: &&Election| state.stance == Stance::Willing && state.candidacy.is_some();
        let Some(mut state) = self.elections.get(election).filter(willing).cloned() else {
            return;
        };
        let known = self
            .sightings(election)
            .find(|s| Some((s.source, s.term)) == state.leader);
        let cause = match known {
            Some(leader) if !leader.silent && self.preempt_at(&state, leader).is_some() => {
                Reason::Preempted
            }
            Some(_) => Reason::Silent,
            None => state.reason,
        };
        self.local.report(event);
        self.claim(election, &mut state, Title::Nominee, cause);
        self.elections.insert(election.clone(), state);
    }

    pub(super) fn handle_alarm(&mut self, election: &Name) {
        let (now, timing) = (self.local.now, self.local.timing);
        let Some(state) = self.elections.get_mut(election) else {
            return;
        };
        match self.holder.stake(election) {
            Some(stake) if stake.phase != Phase::Claiming => {}
            Some(stake) if stake.title == Title::Offered || stake.hearsay().is_some() => {
                self.alarms
                    .set(election.clone(), now + timing.lease * 2, ());
            }
            // Its voters answer and yet do not grant. A node with other voters may do better.
            Some(_) => {
                state.hold_until = now + timing.silence();
                self.holder.withdraw(&mut self.local, election);
            }
            None if state.backstop_at.is_some_and(|at| at <= now) => {
                let event = Event::Backstop {
                    election: election.clone(),
                };
                self.claim_vacancy(election, event);
            }
            None => {
                // The alarm of a preemption marks the instant at which this node's stance changes.
                if state.willing_since.is_some() {
                    state.stance = Stance::Willing;
                }
                self.start_nomination(election);
            }
        }
    }

    fn start_nomination(&mut self, election: &Name) {
        let Some(state) = self
            .elections
            .get_mut(election)
            .filter(|s| s.stance == Stance::Willing)
        else {
            return;
        };
        state.stirred_at = self.local.now;
        let again = self.local.now + self.local.timing.patience();
        let again = state
            .backstop_at
            .map_or(again, |backstop| backstop.min(again));
        self.alarms.set(election.clone(), again, ());
        self.nominate_with(|nominator, context| nominator.start(context, election));
    }

    /// Gives up on the leader and starts the algorithm now, as the node that "notices" in a textbook.
    pub fn notice(&mut self, now: Instant, election: &Name) {
        self.stir(now);
        self.advance();
        let leader = self.elections.get(election).and_then(|state| state.leader);
        if let Some((source, _)) = leader.filter(|(source, _)| source.0 != self.local.id) {
            self.voter.give_up(&mut self.local, source);
            self.advance();
        }
        self.start_nomination(election);
    }

    pub(super) fn handle_nomination(&mut self, from: NodeId, message: Nomination) {
        let election = match &message {
            Nomination::Bully(election, _) => Some(election),
            Nomination::Ring(message) => match &**message {
                RingMessage::Token(token) => Some(&token.id.election),
                RingMessage::Received(_) => None,
            },
            Nomination::Invitation(_) => None,
        };
        if let Some(election) = election {
            if self.local.unreviewed.remove(election) {
                self.review(election);
            }
            if let Some(state) = self.elections.get_mut(election) {
                state.stirred_at = self.local.now;
                if let Some((source, _)) = state.leader {
                    self.voter.watch(source, election);
                }
            }
        }
        self.nominate_with(|nominator, context| nominator.handle_message(context, from, message));
    }

    /// Lets the algorithm take a step, and claims wherever it has chosen this node.
    pub(super) fn nominate_with(
        &mut self,
        step: impl FnOnce(&mut dyn Nominator, &mut Context<'_>),
    ) {
        let elections = &self.elections;
        let mut context = Context {
            local: &mut self.local,
            disk: &mut self.disk,
            stances: &|election| {
                elections
                    .get(election)
                    .map_or(Stance::Aside, |state| state.stance)
            },
            nominated: Vec::new(),
        };
        step(self.nominator.get_mut(), &mut context);
        for election in take(&mut context.nominated) {
            let event = Event::Nominated {
                election: election.clone(),
            };
            self.claim_vacancy(&election, event);
        }
    }
}
