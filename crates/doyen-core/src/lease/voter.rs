//! The voter's side of the lease: promises of time, and the ballots that rest on them.
//!
//! Every member runs it, since it is also how a member learns who leads. Only [`Powers`] decide
//! whether it grants anything.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::ops::Bound::{Excluded, Unbounded};
use std::time::Duration;

use super::ballot::{Ballot, Bid, Ending, Interest, Powers, Pulse, Source};
use super::stream::Outbox;
use crate::local::Local;
use crate::timers::Timers;
use crate::timing::Timing;
use crate::{
    Ack, Answer, BootId, Designation, Epoch, Heartbeat, Instant, LEASES, Message, Name, NodeId,
    Reason, Rebuff, Term,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Promise {
    epoch: Epoch,
    /// The holder's lease, not this node's.
    timing: Timing,
    priority: i32,
    heard_at: Instant,
    silent: bool,
    echo: Instant,
    applied: u64,
    answers: Outbox<Answer>,
    owes_ack: bool,
    /// Elections to review when the holder is next heard.
    watched: BTreeSet<Name>,
}

impl Promise {
    /// When it falls silent or, if it has, when it lapses.
    fn due(&self) -> Instant {
        match self.silent {
            false => self.heard_at + self.timing.silence(),
            true => self.heard_at + self.timing.lease,
        }
    }

    fn pulse(&self, now: Instant) -> Pulse {
        let timing = self.timing;
        Pulse {
            priority: self.priority,
            lease: timing.lease,
            heard_at: self.heard_at,
            silent: self.silent,
            fresh: !self.silent && now - self.heard_at < timing.silence() - timing.heartbeat(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Voter {
    promises: BTreeMap<Source, Promise>,
    ballots: BTreeMap<Name, Ballot>,
    /// Ballots with no bids. They are kept a while, so that a busy election's terms do not raise
    /// the floor of all others faster than claimants hear of them.
    vacant: Timers<Name>,
    /// The floor of every election that has no ballot.
    folded: Term,
    powers: Powers,
    waits_on_powers: bool,
    unflushed: bool,
}

impl Voter {
    pub fn handle_heartbeat(&mut self, local: &mut Local, from: NodeId, heartbeat: Heartbeat) {
        let source = (from, heartbeat.session);
        let known = self.promises.get(&source).map(|promise| promise.epoch);
        // A member that was just removed may still release what it holds.
        let member = known.is_some() || local.roster.get(from).is_some();
        // The holder has given up its earlier sessions, so their stragglers would only hold votes.
        let mut later = self.promises.range((Excluded(source), Unbounded));
        let superseded = later.next().is_some_and(|((node, session), _)| {
            (*node, session.boot) == (from, heartbeat.session.boot)
        });
        if !member || superseded || !LEASES.contains(&heartbeat.lease) {
            return;
        }
        let lapsed = heartbeat.epoch.is_some() && heartbeat.epoch != known;
        if lapsed || heartbeat.charter != local.charter {
            let rebuff = Rebuff {
                session: heartbeat.session,
                echo: heartbeat.sent_at,
                charter: local.charter,
                lapsed,
            };
            return local.send(from, Message::Rebuff(Box::new(rebuff)));
        }

        let now = local.now;
        local.hear_of(heartbeat.highest);
        let promise = self.promises.entry(source).or_insert_with(|| Promise {
            epoch: Epoch(local.unique()),
            timing: Timing {
                lease: heartbeat.lease,
            },
            priority: heartbeat.priority,
            heard_at: now,
            silent: false,
            echo: heartbeat.sent_at,
            applied: 0,
            answers: Outbox::new(),
            owes_ack: true,
            watched: BTreeSet::new(),
        });
        promise.heard_at = now;
        promise.silent = false;
        promise.priority = heartbeat.priority;
        promise.echo = promise.echo.max(heartbeat.sent_at);
        promise.owes_ack = true;
        promise.answers.acknowledge(heartbeat.applied, now);
        (promise.answers).rewind_if_stuck(now, promise.timing.gathering().resend());
        local.unreviewed.extend(take(&mut promise.watched));
        self.unflushed = true;

        for order in heartbeat.orders.unseen(&mut promise.applied) {
            local.hear_of(order.term);
            let ballot = self.ballots.entry(order.election.clone());
            let ballot = ballot.or_insert_with(|| Ballot::new(self.folded));
            ballot.apply(source, order.term, order.action, now);
            local.unreviewed.insert(order.election);
        }
    }

    pub fn handle_farewell(
        &mut self,
        local: &mut Local,
        (node, boot): (NodeId, BootId),
        election: &Name,
        term: Term,
    ) {
        let named =
            |bid: &Bid| bid.source.0 == node && bid.source.1.boot == boot && bid.term == term;
        if let Some(ballot) = self.ballots.get_mut(election)
            && let Some(index) = ballot.bids.iter().position(named)
        {
            ballot.release(index, Reason::NodeDied, true, local.now);
            local.peers.give_up(node);
            local.review(election);
        }
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        let promises = self.promises.values().map(Promise::due);
        promises.chain(self.vacant.next()).min()
    }

    pub fn handle_timeout(&mut self, local: &mut Local) {
        let now = local.now;
        let due =
            |(source, promise): (&Source, &Promise)| (promise.due() <= now).then_some(*source);
        for source in self.promises.iter().filter_map(due).collect::<Vec<_>>() {
            let Promise {
                heard_at, timing, ..
            } = self.promises[&source];
            self.give_up(local, source);
            if heard_at + timing.lease <= now {
                self.promises.remove(&source);
                for (election, ballot) in &mut self.ballots {
                    if ballot.lapse(source, heard_at) {
                        local.review(election);
                    }
                }
            }
        }
        while let Some((election, ())) = self.vacant.pop(now) {
            if let Some(ballot) = self.ballots.get(&election).filter(|b| b.bids.is_empty()) {
                self.folded = self.folded.max(ballot.floor);
                self.ballots.remove(&election);
                local.review(&election);
            }
        }
    }

    /// Stops counting on a holder. Its promise is kept to the end all the same.
    pub fn give_up(&mut self, local: &mut Local, source: Source) {
        let Some(promise) = self.promises.get_mut(&source).filter(|p| !p.silent) else {
            return;
        };
        promise.silent = true;
        let mut held = false;
        for (election, ballot) in &self.ballots {
            if ballot.bids.iter().any(|bid| bid.source == source) {
                local.review(election);
                held = true;
            }
        }
        if held && source.0 != local.id {
            local.peers.give_up(source.0);
        }
    }

    pub fn set_powers(&mut self, local: &mut Local, powers: Powers) {
        if powers != self.powers
            && (take(&mut self.waits_on_powers) || powers.able != self.powers.able)
        {
            local.unreviewed.extend(self.ballots.keys().cloned());
        }
        self.powers = powers;
    }

    /// Brings one election's vote and answers up to date, and returns how its leader ended.
    pub fn settle(&mut self, local: &Local, election: &Name, interest: Interest) -> Option<Ending> {
        let ballot = self.ballots.get_mut(election)?;
        if ballot.bids.is_empty() {
            (self.vacant).set(election.clone(), local.now + local.timing.lease * 4, ());
            return ballot.ending.take();
        }
        let mut pulses = Vec::with_capacity(ballot.bids.len());
        for bid in &ballot.bids {
            let promise = self.promises.get_mut(&bid.source);
            let promise = promise.expect("a bid is dropped with its promise");
            let pulse = promise.pulse(local.now);
            if !pulse.fresh {
                promise.watched.insert(election.clone());
            }
            pulses.push(pulse);
        }
        let tell = |bid: &Bid, response| {
            if let Some(promise) = self.promises.get_mut(&bid.source) {
                promise.answers.push(Answer {
                    election: election.clone(),
                    term: bid.term,
                    response,
                });
                self.unflushed = true;
            }
        };
        let ranking = local.roster.ranking(election.as_str());
        self.waits_on_powers |= ballot.settle(&pulses, ranking, self.powers, interest, tell);
        ballot.ending.take()
    }

    /// Has the election reviewed when this holder is next heard.
    pub fn watch(&mut self, source: Source, election: &Name) {
        if let Some(promise) = self.promises.get_mut(&source)
            && !promise.watched.contains(election)
        {
            promise.watched.insert(election.clone());
        }
    }

    pub fn flush(&mut self, local: &mut Local) {
        if !take(&mut self.unflushed) {
            return;
        }
        for (&(holder, session), promise) in &mut self.promises {
            while promise.owes_ack || promise.answers.has_unsent() {
                let ack = Ack {
                    session,
                    epoch: promise.epoch,
                    echo: promise.echo,
                    prompt: take(&mut promise.owes_ack),
                    highest: local.highest,
                    applied: promise.applied,
                    answers: promise.answers.next_batch(local.now),
                };
                local.send(holder, Message::Ack(Box::new(ack)));
            }
        }
    }

    pub fn knows(&self, election: &Name) -> bool {
        self.ballots.contains_key(election)
    }

    pub fn bids(
        &self,
        election: &Name,
        now: Instant,
    ) -> impl Iterator<Item = (&Bid, Pulse)> + Clone {
        let bids = self
            .ballots
            .get(election)
            .map_or(&[][..], |ballot| &ballot.bids);
        (bids.iter()).map(move |bid| (bid, self.promises[&bid.source].pulse(now)))
    }

    /// Whether some leader has put this node next in line.
    pub fn is_heir(&self) -> bool {
        let mut bids = self.ballots.values().flat_map(|ballot| &ballot.bids);
        bids.any(|bid| bid.designation != Designation::None)
    }

    pub fn longest_promise(&self) -> Duration {
        let leases = self.promises.values().map(|promise| promise.timing.lease);
        leases.max().unwrap_or_default()
    }
}
