//! One node: the lease, an algorithm and membership, joined into a single value.

mod calls;
mod election;
mod greeting;
mod pace;
mod polls;
mod report;
mod stock;
mod tasks;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use self::election::Election;
use self::greeting::Greeting;
use self::pace::REVIEWS_IN_A_STEP;
use self::stock::Stock;
use self::tasks::Tasks;
use crate::admission::Admission;
use crate::disk::Disk;
use crate::lease::holder::Holder;
use crate::lease::voter::Voter;
use crate::local::Local;
use crate::nomination::AnyNominator;
use crate::peers::Peers;
use crate::timers::{Timers, earliest};
use crate::timing::Timing;
use crate::{
    Algorithm, BootId, Candidacy, CharterId, Config, Effect, Event, Hindrance, Instant, LEASES,
    Message, Name, NodeId, Reason, Refusal, Roster, Stored, Term,
};

/// One member of a cluster, as a plain value.
///
/// Feed it with the `handle_*` methods and the commands, then drain [`Self::poll_effect`] and wake
/// it again at [`Self::poll_timeout`]. Inputs given before one drain share their messages.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    local: Local,
    algorithm: Algorithm,
    disk: Disk,
    admission: Admission,
    greeting: Greeting,
    stock: Stock,
    voter: Voter,
    holder: Holder,
    nominator: AnyNominator,
    elections: BTreeMap<Name, Election>,
    /// When each election next needs this node to act unprompted.
    alarms: Timers<Name>,
    tasks: Tasks,
    campaigns: usize,
    hindrance: Option<Hindrance>,
    /// A node that has just arrived listens for leaders before it nominates any.
    listen_until: Instant,
    /// There has been input since effects were last worked out.
    stirred: bool,
    reviews_left: usize,
}

impl Node {
    /// The most elections that one node may campaign in.
    pub const MAX_ELECTIONS: usize = 200_000;

    /// Starts a node. `seed` must be new for each start, and `wall` is the time since 1970.
    ///
    /// # Panics
    ///
    /// If the roster lacks the node, or the lease is outside [`LEASES`].
    pub fn new(
        config: Config,
        stored: Option<Stored>,
        seed: u64,
        now: Instant,
        wall: Duration,
    ) -> Self {
        let id = NodeId::of(&config.name);
        assert!(
            config.roster.has(id),
            "{} is not in its own roster",
            config.name
        );
        assert!(LEASES.contains(&config.lease), "the lease is out of range");
        let mut stored = stored.unwrap_or_default();
        if stored.groups == 0 && config.algorithm == Algorithm::Invitation {
            // A node that has lost its state must not reuse its group ids either, and its clock may
            // have been set back. Like terms, the ids stay small enough for JSON.
            stored.groups = xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) >> 12;
        }
        let timing = Timing {
            lease: config.lease,
        };
        let mut local = Local {
            id,
            boot: BootId(xxhash_rust::xxh3::xxh3_64_with_seed(
                &seed.to_le_bytes(),
                id.0,
            )),
            quorum: config.quorum,
            timing,
            now,
            roster: config.roster.clone(),
            charter: None,
            highest: Term::default(),
            peers: Peers::default(),
            unreviewed: BTreeSet::new(),
            effects: VecDeque::new(),
            loopback: VecDeque::new(),
            serial: 0,
        };
        let admission = Admission::new(config.roster, &local, &stored, wall);
        local.roster = admission.roster();
        local.charter = admission.charter.as_ref().map(|charter| charter.id);
        local.peers.changed = true;
        let finish_at = stored
            .acceptor
            .accepted
            .as_ref()
            .map(|_| now + timing.lease * 2);
        let disk = Disk::new(stored);
        Self {
            nominator: AnyNominator::new(config.algorithm, &disk),
            algorithm: config.algorithm,
            greeting: Greeting::new(now),
            stock: Stock::default(),
            local,
            disk,
            admission,
            voter: Voter::default(),
            holder: Holder::default(),
            elections: BTreeMap::new(),
            alarms: Timers::default(),
            tasks: Tasks::new(finish_at),
            campaigns: 0,
            hindrance: Some(Hindrance::NoCluster),
            listen_until: now + timing.silence(),
            stirred: true,
            reviews_left: REVIEWS_IN_A_STEP,
        }
    }

    fn stir(&mut self, now: Instant) {
        self.local.now = self.local.now.max(now);
        self.stirred = true;
    }

    /// Takes in a message. The caller vouches that `from` sent it.
    pub fn handle_message(&mut self, now: Instant, from: NodeId, message: Message) {
        self.stir(now);
        if from != self.local.id {
            self.dispatch(from, message);
        }
    }

    fn dispatch(&mut self, from: NodeId, message: Message) {
        let local = &mut self.local;
        let mut charter = None;
        let acknowledges = matches!(message, Message::Ack(_));
        match message {
            Message::Heartbeat(heartbeat) => {
                charter = heartbeat.charter;
                self.voter.handle_heartbeat(local, from, *heartbeat);
            }
            Message::Ack(ack) => self.holder.handle_ack(local, from, *ack),
            Message::Rebuff(rebuff) => {
                charter = rebuff.charter;
                self.holder.handle_rebuff(local, from, &rebuff);
            }
            Message::Farewell {
                boot,
                election,
                term,
            } => {
                return self
                    .voter
                    .handle_farewell(local, (from, boot), &election, term);
            }
            Message::Goodbye if local.roster.has(from) => return local.peers.give_up(from),
            Message::Hello(hello) => return self.handle_hello(from, *hello),
            Message::Welcome(welcome) => return self.handle_welcome(from, *welcome),
            Message::Nomination(message) if local.roster.has(from) => {
                self.handle_nomination(from, message)
            }
            Message::Call(id, call) => self.handle_call(from, id, *call),
            Message::Reply(id, reply) => self.handle_reply(from, id, *reply),
            Message::Goodbye | Message::Nomination(_) => return,
        }
        // In a large cluster, what a voter last said of itself may date from the founding.
        let doubted = self.local.peers.is_suspect(from) || acknowledges && !self.can_count_on(from);
        if doubted || CharterId::lags(self.local.charter, charter) {
            self.greet_unless_just_greeted(from);
        }
    }

    /// When [`Self::handle_timeout`] is next due. It may lie in the past.
    pub fn poll_timeout(&self) -> Option<Instant> {
        earliest([
            self.voter.poll_timeout(),
            self.holder.poll_timeout(),
            self.local.peers.remind_at,
            self.nominator.get().poll_timeout(),
            self.next_step(),
            self.tasks.poll_timeout(),
            Some(self.greeting.round_at),
            self.admission
                .quiet_until()
                .filter(|until| *until > self.greeting.checked_at),
        ])
    }

    /// Does whatever has fallen due. Hand in the messages that have arrived first.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.stir(now);
        self.voter.handle_timeout(&mut self.local);
        self.holder.handle_timeout(&mut self.local);
        self.handle_greeting_timeout();
        // Algorithms must act on what the lease has just found out.
        self.advance();
        if self.local.unreviewed.is_empty() {
            self.nominate_with(|nominator, context| nominator.handle_timeout(context));
            self.handle_some_alarms();
        }
        self.handle_task_timeout();
    }

    /// The last [`Effect::Store`] is on disk.
    pub fn handle_stored(&mut self, now: Instant) {
        self.stir(now);
        self.disk.handle_stored(&mut self.local);
        self.local.peers.changed |=
            self.nominator.get().group().is_none() && self.algorithm == Algorithm::Invitation;
    }

    /// The next thing to do. Call it until it gives `None`.
    pub fn poll_effect(&mut self, now: Instant) -> Option<Effect> {
        if self.stirred && self.local.effects.is_empty() {
            self.stir(now);
            self.advance();
            self.stirred = false;
        }
        if self.local.effects.is_empty() {
            self.reviews_left = REVIEWS_IN_A_STEP;
            self.local.effects.shrink_to(REVIEWS_IN_A_STEP);
        }
        self.local.effects.pop_front()
    }

    /// Works out what follows from the input so far. Reviews that do not fit wait for a time-out.
    fn advance(&mut self) {
        loop {
            self.update_membership();
            self.holder.flush(&mut self.local);
            if !self.local.loopback.is_empty() {
                while let Some(message) = self.local.loopback.pop_front() {
                    self.dispatch(self.local.id, message);
                }
                self.update_membership();
            }
            self.review_some();
            self.voter.flush(&mut self.local);
            self.holder.flush(&mut self.local);
            self.report_drained();
            let reviewed = self.local.unreviewed.is_empty() || self.reviews_left == 0;
            if self.local.loopback.is_empty() && reviewed && !self.local.peers.changed {
                break;
            }
        }
        self.disk.flush(&mut self.local);
    }

    /// Follows changes in the voter set, this node's standing, and who answers.
    fn update_membership(&mut self) {
        self.admission.advance(&mut self.local, &mut self.disk);
        self.follow_charter();
        let (standing, stalled) = (self.admission.standing, self.admission.stalled);
        let longest = (self.voter.longest_promise().max(self.stock.longest_lease))
            .max(self.local.timing.lease);
        let powers = self
            .admission
            .powers(&mut self.local, &mut self.disk, longest);
        self.voter.set_powers(&mut self.local, powers);
        if standing != self.admission.standing {
            self.local.report(Event::StandingChanged);
        }
        let moved = (standing, stalled) != (self.admission.standing, self.admission.stalled);
        if take(&mut self.local.peers.changed) || moved {
            let hindrance = self.take_stock();
            let flipped = hindrance != self.hindrance;
            if flipped {
                self.hindrance = hindrance;
                self.local.unreviewed.extend(self.elections.keys().cloned());
            }
            if flipped || moved {
                self.announce();
            }
            self.holder.reconsider_heirs();
            self.nominate_with(|nominator, context| nominator.refresh(context));
        }
    }

    fn follow_charter(&mut self) {
        if self.admission.charter.as_ref().map(|charter| charter.id) != self.local.charter {
            self.put_roster_in_force();
        }
    }

    fn put_roster_in_force(&mut self) {
        let charter = self.admission.charter.as_ref().map(|charter| charter.id);
        let before = std::mem::replace(&mut self.local.roster, self.admission.roster());
        let former = std::mem::replace(&mut self.local.charter, charter);
        if former.is_none() && charter.is_some() {
            self.listen_until = self
                .listen_until
                .max(self.local.now + self.local.timing.patience());
        }
        if former != charter && take(&mut self.greeting.spread_charter)
            || former.is_none() && self.local.id == self.admission.founder()
        {
            self.greet_all(&before);
        }
        if !Arc::ptr_eq(&before, &self.local.roster) {
            for &gone in before
                .ids()
                .iter()
                .filter(|id| !self.local.roster.has(**id))
            {
                self.local.peers.forget(gone);
            }
        }
        self.holder
            .handle_roster(&mut self.local, former != charter);
        self.local.peers.note_all();
        self.local.unreviewed.extend(self.elections.keys().cloned());
        self.local.report(Event::RosterChanged);
    }

    /// Replaces the configured members. Who votes is not changed by this, once a cluster is founded.
    ///
    /// # Panics
    ///
    /// If the roster lacks this node.
    pub fn set_roster(&mut self, now: Instant, roster: Arc<Roster>) {
        assert!(roster.has(self.local.id), "a node is in its own roster");
        self.stir(now);
        self.admission.listed = roster;
        self.put_roster_in_force();
        self.announce();
    }

    /// Stands in an election until [`Self::withdraw`], and again after each release.
    pub fn campaign(
        &mut self,
        now: Instant,
        election: Name,
        candidacy: Candidacy,
    ) -> Result<(), Refusal> {
        self.stir(now);
        let new = self
            .elections
            .get(&election)
            .is_none_or(|known| known.candidacy.is_none());
        if candidacy.grace > self.local.timing.lease / 2 {
            return Err(Refusal::GraceTooLong);
        } else if new && self.campaigns >= Self::MAX_ELECTIONS {
            return Err(Refusal::TooManyElections);
        }
        self.campaigns += usize::from(new);
        self.local.review(&election);
        let state = self
            .elections
            .entry(election)
            .or_insert_with(|| Election::new(now));
        state.candidacy = Some(candidacy);
        state.eager |= new;
        Ok(())
    }

    /// Stops standing. A lease that is already won stays until [`Self::release`].
    pub fn withdraw(&mut self, now: Instant, election: &Name) {
        self.stir(now);
        if let Some(state) = self.elections.get_mut(election) {
            self.campaigns -= usize::from(state.candidacy.take().is_some());
            self.holder.withdraw(&mut self.local, election);
            self.local.review(election);
        }
    }

    /// Gives up a term. Call it only once the work is seen to have stopped.
    pub fn release(&mut self, now: Instant, election: &Name, term: Term, reason: Reason) {
        self.stir(now);
        self.holder.release(&mut self.local, election, term, reason);
    }

    /// A release for someone else to send to every member, once this node is dead and the work gone.
    pub fn farewell(&self, election: &Name, term: Term) -> Message {
        Message::Farewell {
            boot: self.local.boot,
            election: election.clone(),
            term,
        }
    }

    /// Whether every member that answers has acknowledged this node's releases.
    ///
    /// A node that exits sooner may leave some of its elections to wait out the lease.
    pub fn is_settled(&self) -> bool {
        self.holder.is_settled(&self.local)
    }

    /// Tells the peers that this node is about to exit. Release and withdraw first.
    pub fn leave(&mut self, now: Instant) {
        self.stir(now);
        self.holder.part_now(&mut self.local);
        self.advance();
        let known = self.local.peers.table.keys().copied();
        for peer in known
            .filter(|id| !self.local.peers.is_suspect(*id))
            .collect::<Vec<_>>()
        {
            self.local.send(peer, Message::Goodbye);
        }
    }
}
