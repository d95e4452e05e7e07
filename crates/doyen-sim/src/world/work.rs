//! The work that a leader runs, as its guard keeps it: from the election until it has stopped or
//! its deadline has come in true time, whatever becomes of the node.

use doyen_core::{Instant, Lease, Message, Quorum, Reason, Term};

use super::clock::Clock;
use super::host::Input;
use super::{Time, World, nanos};
use crate::{FailureKind, Leadership, Span};

#[derive(Clone, Debug)]
pub(super) struct Work {
    pub election: usize,
    pub term: Term,
    deadline: Instant,
    /// Once it has been told to stop: when it will have, and why.
    stopping: Option<(Time, Reason)>,
    /// Once its node has died: what the guard sends when the work is gone.
    farewell: Option<Message>,
    /// Whether a majority stands behind it.
    leased: bool,
    /// Its place among the leaderships.
    record: usize,
}

impl Work {
    fn end(&self, clock: Clock) -> Time {
        clock
            .reaches(self.deadline)
            .min(self.stopping.map_or(Time::MAX, |(at, _)| at))
    }

    pub fn is_orphan(&self) -> bool {
        self.farewell.is_some()
    }
}

impl World<'_> {
    pub(super) fn start_work(&mut self, place: usize, election: usize, lease: Lease) {
        // The node stalled before it could pass the news on, and a guard starts nothing that late.
        if self.hosts[place].clock.reaches(lease.deadline) <= self.now {
            return self.feed(
                place,
                Input::Release(election, lease.term, Reason::LostMajority),
            );
        }
        let (node, name) = (self.hosts[place].number, &self.scenario.elections[election]);
        let leased = self.hosts[place].started_with.0 == Quorum::Majority;
        let mut rivals = self.hosts.iter().flat_map(|host| {
            let runs = |work: &&Work| work.election == election && work.end(host.clock) > self.now;
            host.works
                .iter()
                .filter(runs)
                .map(|work| (host.number, work.leased))
        });
        self.overlaps += u64::from(rivals.clone().next().is_some());
        if leased {
            let (held_until, holder) = self.unplugged[election];
            if let Some((rival, _)) = rivals.find(|(_, leased)| *leased) {
                let text = format!("{node} starts the work of {name} while {rival} still runs it");
                self.fail(FailureKind::Overlap, text);
            } else if held_until > self.now {
                let until = Span(self.since_zero(held_until));
                let text = format!(
                    "{node} starts the work of {name}, though for all it knows {holder} runs it until {until}"
                );
                self.fail(FailureKind::Overlap, text);
            }
            let verdict = self.checker.token(election, node, lease.term);
            self.judge(verdict);
        }
        self.hosts[place].works.push(Work {
            election,
            term: lease.term,
            deadline: lease.deadline,
            stopping: None,
            farewell: None,
            leased,
            record: self.leaderships.len(),
        });
        self.leaderships.push(Leadership {
            election: name.clone(),
            node,
            term: lease.term.get(),
            began: self.zero.map(|_| self.since_zero(self.now)),
            ended: None,
        });
        self.note_change();
        let leaving = self.hosts[place].exit.is_some();
        self.stop_work(place, Reason::Shutdown, |_| leaving);
    }

    pub(super) fn renew_work(&mut self, place: usize) {
        let host = &mut self.hosts[place];
        let now = host.clock.read(self.now);
        for work in host
            .works
            .iter_mut()
            .filter(|work| !work.is_orphan() && work.deadline > now)
        {
            let election = &self.scenario.elections[work.election];
            let lease = host
                .node
                .as_ref()
                .and_then(|node| node.lease(election, now));
            if let Some(lease) = lease.filter(|lease| lease.term == work.term) {
                work.deadline = lease.deadline;
            }
        }
        self.time_work(place);
    }

    /// Sends the stop signal to the chosen work.
    pub(super) fn stop_work(
        &mut self,
        place: usize,
        reason: Reason,
        chosen: impl Fn(&Work) -> bool,
    ) {
        let host = &mut self.hosts[place];
        for work in host.works.iter_mut().filter(|work| chosen(work)) {
            work.stopping
                .get_or_insert((self.now + nanos(host.settings.stop_time), reason));
        }
        self.time_work(place);
    }

    /// Works out when the first of a host's work ends. The host must be armed afterwards.
    pub(super) fn time_work(&mut self, place: usize) {
        let host = &mut self.hosts[place];
        let ends = host.works.iter().map(|work| work.end(host.clock));
        host.work_due = ends.min().unwrap_or(Time::MAX);
    }

    /// The node is about to die, and leaves its work to the guards.
    pub(super) fn orphan_work(&mut self, place: usize) {
        let host = &mut self.hosts[place];
        let Some(node) = &host.node else { return };
        for work in host.works.iter_mut().filter(|work| !work.is_orphan()) {
            work.farewell = Some(node.farewell(&self.scenario.elections[work.election], work.term));
        }
        self.stop_work(place, Reason::NodeDied, |_| true);
    }

    /// The power is cut. Nobody can tell that from a stall, so nobody may start before the deadline.
    pub(super) fn unplug_work(&mut self, place: usize) {
        for work in std::mem::take(&mut self.hosts[place].works) {
            let host = &self.hosts[place];
            if work.leased {
                self.unplugged[work.election] = (host.clock.reaches(work.deadline), host.number);
            }
            self.end_work(place, &work, Reason::Silent);
        }
        self.time_work(place);
    }

    /// Releases the work that has stopped.
    pub(super) fn reap_work(&mut self, place: usize) {
        let (now, host) = (self.now, &mut self.hosts[place]);
        let clock = host.clock;
        let gone: Vec<Work> = host
            .works
            .extract_if(.., |work| work.end(clock) <= now)
            .collect();
        self.time_work(place);
        for work in gone {
            let reason = work
                .stopping
                .map_or(Reason::LostMajority, |(_, reason)| reason);
            self.end_work(place, &work, reason);
            let Some(farewell) = work.farewell else {
                if !self.forgets_to_release(place, work.election) {
                    self.feed(place, Input::Release(work.election, work.term, reason));
                }
                continue;
            };
            for peer in (0..self.hosts.len()).filter(|peer| *peer != place) {
                self.send(place, self.hosts[peer].id, farewell.clone());
            }
        }
    }

    fn end_work(&mut self, place: usize, work: &Work, reason: Reason) {
        self.leaderships[work.record].ended = Some((self.since_zero(self.now), reason));
        let killed = work.end(self.hosts[place].clock) <= self.now
            && work.stopping.is_none_or(|(at, _)| at > self.now);
        self.record_work_end(place, work.election, killed);
        self.watch_work_end(work.election, reason);
        self.note_change();
    }

    /// Forgets the leaderships that ended before time zero.
    pub(super) fn forget_past_work(&mut self) {
        let past = std::mem::take(&mut self.leaderships);
        for work in self.hosts.iter_mut().flat_map(|host| &mut host.works) {
            self.leaderships.push(past[work.record].clone());
            work.record = self.leaderships.len() - 1;
        }
    }
}
