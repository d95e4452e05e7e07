//! This node's campaigners: one line for each election, whose head gets the next term.

use std::collections::{HashMap, VecDeque};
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
    /// What the core was last told.
    standing: Option<Candidacy>,
}

#[derive(Default)]
pub(crate) struct Campaigns {
    lines: HashMap<Name, Line>,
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
        let line = self.lines.entry(election.clone()).or_default();
        line.waiting.push_back(seat);
        self.stand(core, now, &election);
    }

    /// The campaigner has gone, and so has any work that it did.
    pub fn leave(&mut self, core: &mut Core, now: Instant, seat: &Arc<Seat>) {
        let Some(line) = self.lines.get_mut(&seat.election) else {
            return;
        };
        let holder = line.holder.take_if(|h| Arc::ptr_eq(&h.seat, seat));
        if holder.is_none()
            && let Some(place) = line.waiting.iter().position(|s| Arc::ptr_eq(s, seat))
        {
            line.waiting.remove(place);
        }
        // First, or the core would stand again for a campaigner that is not there.
        self.stand(core, now, &seat.election);
        if let Some(holder) = holder {
            self.holders -= 1;
            let reason = seat.close(Reason::Resigned);
            core.release(now, &seat.election, holder.term, reason);
        }
    }

    pub fn feed(&mut self, seat: &Arc<Seat>, mut feed: Box<Feed>) {
        if let Some(holder) = self.holder(&seat.election)
            && Arc::ptr_eq(&holder.seat, seat)
        {
            feed.send(seat.deadline());
            holder.feed = Some(feed);
        }
    }

    pub(super) fn elected(&mut self, core: &mut Core, now: Instant, election: &Name, lease: Lease) {
        self.forget_holder(election);
        if let Some(line) = self.lines.get_mut(election)
            && let Some(seat) = line.waiting.pop_front()
        {
            seat.grant(lease);
            line.holder = Some(Holder {
                seat,
                term: lease.term,
                feed: None,
                deposed: false,
            });
            self.holders += 1;
            self.stand(core, now, election);
        } else {
            self.stand(core, now, election);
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
        if let Some(holder) = self.holder(election).filter(|holder| holder.term == term) {
            holder.seat.end(reason);
            holder.deposed = true;
            self.stand(core, now, election);
        }
    }

    /// Lets go of a holder that overstayed its deadline, so that the core has released for it.
    pub(super) fn check(&mut self, core: &mut Core, now: Instant, election: &Name) {
        let held = |term| core.lease(election, now).is_some_and(|l| l.term == term);
        if self.holder(election).is_some_and(|h| !held(h.term)) {
            self.forget_holder(election);
            self.stand(core, now, election);
        }
    }

    pub(super) fn renew(&mut self, core: &Core) {
        for (election, lease) in core.leases() {
            if let Some(holder) = self.holder(election)
                && holder.term == lease.term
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
        self.lines.retain(|election, line| {
            line.waiting.drain(..).for_each(|seat| seat.refuse(None));
            line.standing = None;
            core.withdraw(now, election);
            if let Some(holder) = &mut line.holder {
                holder.seat.end(Reason::Shutdown);
                holder.deposed = true;
            }
            line.holder.is_some()
        });
    }

    fn holder(&mut self, election: &Name) -> Option<&mut Holder> {
        self.lines.get_mut(election)?.holder.as_mut()
    }

    fn forget_holder(&mut self, election: &Name) {
        if let Some(holder) = self.lines.get_mut(election).and_then(|l| l.holder.take()) {
            holder.seat.close(Reason::LostMajority);
            self.holders -= 1;
        }
    }

    /// Makes the core stand on the terms of the first in line, or not at all.
    fn stand(&mut self, core: &mut Core, now: Instant, election: &Name) {
        let Some(line) = self.lines.get_mut(election) else {
            return;
        };
        let holder = line.holder.as_ref().filter(|holder| !holder.deposed);
        let first = holder.map(|holder| &holder.seat).or(line.waiting.front());
        let wanted = first.map(|seat| seat.candidacy);
        if line.standing != wanted {
            line.standing = wanted;
            match wanted.map(|candidacy| core.campaign(now, election.clone(), candidacy)) {
                None => core.withdraw(now, election),
                Some(Ok(())) => {}
                Some(Err(refusal)) => {
                    line.standing = None;
                    let refuse = |seat: Arc<Seat>| seat.refuse(Some(refusal.clone()));
                    line.waiting.drain(..).for_each(refuse);
                }
            }
        }
        if line.holder.is_none() && line.waiting.is_empty() {
            self.lines.remove(election);
        }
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
