//! This node's campaigners: one line for each election, whose head gets the next term.

use std::collections::{BTreeMap, VecDeque};
use std::os::fd::AsFd;
use std::sync::Arc;

use doyen_core::{Candidacy, Instant, Lease, Name, Node as Core, Reason, Term};

use super::Seat;
use crate::sys;

/// A socket that is sent each new deadline.
pub(crate) struct Feed {
    socket: Arc<dyn AsFd + Send + Sync>,
    /// The prefix, and room for the deadline.
    message: Vec<u8>,
}

impl Feed {
    pub fn new(socket: Arc<dyn AsFd + Send + Sync>, prefix: &[u8]) -> Box<Self> {
        let message = [prefix, &0_u64.to_le_bytes()].concat();
        Box::new(Self { socket, message })
    }

    fn send(&mut self, deadline: Instant) {
        if let Some(room) = self.message.last_chunk_mut() {
            *room = deadline.as_nanos().to_le_bytes();
        }
        sys::offer(self.socket.as_fd(), &self.message);
    }
}

struct Holder {
    seat: Arc<Seat>,
    term: Term,
    feed: Option<Box<Feed>>,
    /// The core has told it to stop, so it no longer makes this node a candidate.
    deposed: bool,
}

#[derive(Default)]
struct Line {
    holder: Option<Holder>,
    waiting: VecDeque<Arc<Seat>>,
}

impl Line {
    /// The terms of the first in line, on which the core stands.
    fn candidacy(&self) -> Option<Candidacy> {
        let holder = self.holder.as_ref().filter(|holder| !holder.deposed);
        let first = holder.map(|holder| &holder.seat).or(self.waiting.front());
        first.map(|seat| seat.candidacy)
    }

    /// Lets go of a holder that overstayed its deadline, for which the core releases by itself.
    fn forget_holder(&mut self) {
        if let Some(holder) = self.holder.take() {
            holder.seat.close(Reason::LostMajority);
        }
    }
}

#[derive(Default)]
pub(crate) struct Campaigns {
    lines: BTreeMap<Name, Line>,
    holders: usize,
    closed: bool,
}

impl Campaigns {
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn holders(&self) -> usize {
        self.holders
    }

    /// The seat that holds this election's lease.
    pub fn held(&self, election: &Name) -> Option<&Arc<Seat>> {
        Some(&self.lines.get(election)?.holder.as_ref()?.seat)
    }

    pub fn join(&mut self, core: &mut Core, now: Instant, seat: Arc<Seat>) {
        if self.closed {
            return seat.refuse(None);
        }
        let election = seat.election.clone();
        self.change(core, now, &election, |line| line.waiting.push_back(seat));
    }

    /// The campaigner has gone, and so has any work that it did.
    pub fn leave(&mut self, core: &mut Core, now: Instant, seat: &Arc<Seat>) {
        // The change comes first, or the core would stand again for a campaigner that is not there.
        let holder = self.change(core, now, &seat.election, |line| {
            let holder = line.holder.take_if(|h| Arc::ptr_eq(&h.seat, seat));
            if holder.is_none()
                && let Some(place) = line.waiting.iter().position(|s| Arc::ptr_eq(s, seat))
            {
                line.waiting.remove(place);
            }
            holder
        });
        if let Some(holder) = holder {
            let reason = seat.close(Reason::Resigned);
            core.release(now, &seat.election, holder.term, reason);
        }
    }

    pub fn feed(&mut self, seat: &Arc<Seat>, mut feed: Box<Feed>) {
        if let Some(line) = self.lines.get_mut(&seat.election)
            && let Some(holder) = &mut line.holder
            && Arc::ptr_eq(&holder.seat, seat)
        {
            feed.send(seat.deadline());
            holder.feed = Some(feed);
        }
    }

    pub(super) fn elected(&mut self, core: &mut Core, now: Instant, election: &Name, lease: Lease) {
        let taken = self.change(core, now, election, |line| {
            line.forget_holder();
            line.holder = line.waiting.pop_front().map(|seat| {
                seat.grant(lease);
                Holder {
                    seat,
                    term: lease.term,
                    feed: None,
                    deposed: false,
                }
            });
            line.holder.is_some()
        });
        if !taken {
            core.release(now, election, lease.term, Reason::Resigned);
        }
    }

    pub(super) fn deposed(
        &mut self,
        core: &mut Core,
        now: Instant,
        election: &Name,
        term: Term,
        reason: Reason,
    ) {
        self.change(core, now, election, |line| {
            if let Some(holder) = line.holder.as_mut().filter(|holder| holder.term == term) {
                holder.seat.end(reason);
                holder.deposed = true;
            }
        });
    }

    /// Notices a holder whose lease has run out.
    pub(super) fn check(&mut self, core: &mut Core, now: Instant, election: &Name) {
        let held = |term| core.lease(election, now).is_some_and(|l| l.term == term);
        let holder = self.lines.get(election).and_then(|l| l.holder.as_ref());
        if holder.is_some_and(|holder| !held(holder.term)) {
            self.change(core, now, election, Line::forget_holder);
        }
    }

    /// Passes on the core's deadlines. Both sides are in order of name, so nothing is looked up.
    pub(super) fn renew<'a>(&mut self, leases: impl Iterator<Item = (&'a Name, Lease)>) {
        let mut leases = leases.peekable();
        for (election, line) in &mut self.lines {
            let Some(holder) = &mut line.holder else {
                continue;
            };
            // Elections often share a term's number, so only the name tells whose lease it is.
            while leases.next_if(|(name, _)| *name < election).is_some() {}
            if let Some((_, lease)) = leases.next_if(|(name, _)| *name == election)
                && lease.term == holder.term
                && holder.seat.renew(lease.deadline)
                && let Some(feed) = &mut holder.feed
            {
                feed.send(lease.deadline);
            }
        }
    }

    /// Turns every waiter away, now and later, and tells every holder to stop.
    pub(super) fn close(&mut self, core: &mut Core, now: Instant) {
        self.closed = true;
        for election in Vec::from_iter(self.lines.keys().cloned()) {
            self.change(core, now, &election, |line| {
                line.waiting.drain(..).for_each(|seat| seat.refuse(None));
                if let Some(holder) = &mut line.holder {
                    holder.seat.end(Reason::Shutdown);
                    holder.deposed = true;
                }
            });
        }
    }

    /// Edits a line, and then has the core stand on the terms of the first in it, or not at all.
    fn change<T>(
        &mut self,
        core: &mut Core,
        now: Instant,
        election: &Name,
        edit: impl FnOnce(&mut Line) -> T,
    ) -> T {
        let line = self.lines.entry(election.clone()).or_default();
        let before = line.candidacy();
        self.holders -= usize::from(line.holder.is_some());
        let result = edit(line);
        self.holders += usize::from(line.holder.is_some());
        match line.candidacy() {
            unchanged if unchanged == before => {}
            None => core.withdraw(now, election),
            Some(candidacy) => {
                if let Err(refusal) = core.campaign(now, election.clone(), candidacy) {
                    let refuse = |seat: Arc<Seat>| seat.refuse(Some(refusal.clone()));
                    line.waiting.drain(..).for_each(refuse);
                }
            }
        }
        if line.holder.is_none() && line.waiting.is_empty() {
            self.lines.remove(election);
        }
        result
    }
}

/// However the node's thread ends, by a panic too, nobody is left believing that it leads.
impl Drop for Campaigns {
    fn drop(&mut self) {
        for line in self.lines.values() {
            line.waiting.iter().for_each(|seat| seat.refuse(None));
            if let Some(holder) = &line.holder {
                holder.seat.close(Reason::NodeDied);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_holder_never_gets_the_deadline_of_another_election_with_the_same_term() {
        let lease = |nanos| Lease {
            term: Term::default(),
            deadline: Instant::from_nanos(nanos),
        };
        let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| name.parse::<Name>().unwrap());
        let mut campaigns = Campaigns::default();
        let seats = [&b, &c, &d].map(|election| {
            let candidacy = Candidacy::for_lease(doyen_core::DEFAULT_LEASE);
            let seat = Arc::new(Seat::new(election.clone(), candidacy));
            seat.grant(lease(1));
            campaigns.lines.entry(election.clone()).or_default().holder = Some(Holder {
                seat: seat.clone(),
                term: Term::default(),
                feed: None,
                deposed: false,
            });
            seat
        });
        // The holder of `a` has been let go before its lease, and the lease of `c` is gone.
        campaigns.renew([(&a, lease(10)), (&b, lease(20)), (&d, lease(40))].into_iter());
        assert_eq!(seats.map(|seat| seat.deadline().as_nanos()), [20, 1, 40]);
    }
}
