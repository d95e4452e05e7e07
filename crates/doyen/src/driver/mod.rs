//! The node's own thread: it feeds the core and carries out what the core asks.
//!
//! Nothing here waits for a disk, a name server, a log or a user's code.

mod campaigns;
mod disk;
mod mailbox;
mod observe;
mod seat;
mod start;
mod wire;

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use doyen_core::{
    Config, Effect, Event, Instant, Message, Name, Node as Core, NodeId, Outcome, Refusal, Request,
    RequestId, Roster, Standing, Stored,
};
use tokio::sync::{oneshot, watch};

pub(crate) use self::campaigns::{Campaigns, Feed};
pub(crate) use self::disk::Disk;
pub(crate) use self::mailbox::Mailbox;
use self::mailbox::Task;
pub(crate) use self::observe::{Counters, Survey};
pub(crate) use self::seat::Seat;
pub(crate) use self::start::{Equipment, start};
pub(crate) use self::wire::Wire;
use crate::links::{LinkEvent, NameInUse};
use crate::report::Report;
use crate::sys::{self, Governor, Sleeper};
use crate::{Change, Error, Farewell, KeyRing};

/// How long one turn reads the socket, and how long it runs tasks. However much comes in, timers
/// get their turn, and a heartbeat of the shortest lease is at most a tenth of that lease late.
const SLICE: Duration = Duration::from_micros(350);

/// How long reports gather before they are passed on. A storm of changes then costs few wake-ups,
/// and the threads that log and record do not compete with a handover for the processor.
const GATHER: Duration = Duration::from_millis(2);

/// How often the log is told what is wrong with the cluster.
const SURVEY_EVERY: Duration = Duration::from_secs(2);

/// What handles can see of the thread without asking it.
#[derive(Default)]
pub(crate) struct Life {
    pub ready: bool,
    /// Every thread has ended, or has been given up on.
    pub stopped: bool,
    /// Set before any caller is turned away on account of it.
    pub name_in_use: Option<NameInUse>,
}

pub(crate) struct Driver {
    pub core: Core,
    /// Read after the input in hand arrived: a promise counted from any earlier would end too soon.
    pub now: Instant,
    pub campaigns: Campaigns,
    pub reports: Vec<Report>,
    config: Config,
    wire: Wire,
    scratch: Vec<u8>,
    mailbox: Arc<Mailbox>,
    tasks: VecDeque<Task>,
    requests: HashMap<RequestId, oneshot::Sender<Result<Outcome, Refusal>>>,
    disk: Sender<Box<Stored>>,
    writing_since: Option<Instant>,
    write_error: Option<String>,
    herald: Sender<Vec<Report>>,
    report_at: Option<Instant>,
    life: watch::Sender<Life>,
    /// Every member that there has been, since a change may name one that was just removed.
    names: HashMap<NodeId, Name>,
    counters: Counters,
    next_survey: Instant,
    /// Callers that wait for the members of a large cluster to answer a greeting, and until when.
    greeting: (Instant, Vec<oneshot::Sender<()>>),
    /// Set by a shutdown: when to stop waiting for holders.
    closing: Option<Instant>,
    name_in_use: Option<NameInUse>,
}

impl Driver {
    fn run(&mut self, mut sleeper: Sleeper, real_time: bool) {
        let mut governor = Governor::raise(real_time);
        let mut readable = true;
        loop {
            let unread = self.turn(readable);
            if self.name_in_use.is_some() || self.has_closed() {
                return;
            }
            let (now, due) = (sys::now(), self.due());
            if let Some(governor) = &mut governor {
                governor.check(now);
            }
            if unread || due <= now || !self.tasks.is_empty() || self.mailbox.has_mail() {
                readable = true;
                continue;
            }
            readable = sleeper.sleep(due).expect("the node's timer works");
            let woke = sys::now();
            if due <= woke {
                self.counters.lagged(woke - due);
            }
        }
    }

    /// Returns whether datagrams may be left unread.
    fn turn(&mut self, readable: bool) -> bool {
        self.now = sys::now();
        let due = self.core.poll_timeout().is_some_and(|at| at <= self.now);
        // The socket comes first: after a stall, heartbeats that wait there must cancel time-outs.
        let unread = (readable || due) && self.receive(due);
        self.run_tasks();
        if due {
            self.core.handle_timeout(self.now);
        }
        self.carry_out();
        self.chores();
        unread
    }

    fn due(&self) -> Instant {
        let greeting = (!self.greeting.1.is_empty()).then_some(self.greeting.0);
        let links = self.wire.udp().and_then(|network| network.poll_timeout());
        let timers = [
            self.core.poll_timeout(),
            links,
            greeting,
            self.report_at,
            self.closing,
        ];
        timers
            .into_iter()
            .flatten()
            .fold(self.next_survey, Ord::min)
    }

    fn receive(&mut self, timer_due: bool) -> bool {
        // Before a time-out, long enough for a full socket buffer, but never a whole heartbeat.
        let before_timer = (self.config.lease / 20).max(SLICE);
        let until = self.now + if timer_due { before_timer } else { SLICE };
        loop {
            let more = self.wire.udp_mut().is_some_and(|udp| udp.receive(self.now));
            self.now = sys::now();
            self.hear_links();
            if !more || self.now >= until {
                return more;
            }
        }
    }

    fn hear_links(&mut self) {
        let Some(network) = self.wire.udp_mut() else {
            return;
        };
        while let Some(event) = network.poll_event() {
            match event {
                LinkEvent::Message { from, bytes } => match minicbor::decode(&bytes) {
                    Ok(message) => self.core.handle_message(self.now, from, message),
                    Err(_) => network.count_undecodable(),
                },
                LinkEvent::NameInUse(clash) => self.name_in_use = Some(clash),
                LinkEvent::Warning(warning) => self.reports.push(Report::Warning(warning)),
            }
        }
    }

    fn run_tasks(&mut self) {
        if self.tasks.is_empty() {
            self.mailbox.collect(&mut self.tasks);
        }
        let until = self.now + SLICE;
        while let Some(task) = self.tasks.pop_front() {
            self.now = sys::now();
            task(self);
            if self.now >= until {
                break;
            }
        }
    }

    /// Does what the core asks, and sends it all.
    pub fn carry_out(&mut self) {
        let mut renewed = false;
        while let Some(effect) = self.core.poll_effect(self.now) {
            match effect {
                Effect::Send { to, message } => {
                    self.wire.send(self.now, to, message, &mut self.scratch);
                }
                Effect::Store(stored) => {
                    self.writing_since = Some(self.now);
                    let _ = self.disk.send(stored);
                }
                Effect::Event(Event::Renewed) => renewed = true,
                Effect::Event(event) => self.handle(event),
            }
        }
        if let Some(network) = self.wire.udp_mut() {
            network.flush(self.now);
        }
        if renewed {
            self.campaigns.renew(self.core.leases());
        }
    }

    fn handle(&mut self, event: Event) {
        let (core, now) = (&mut self.core, self.now);
        match event {
            Event::Elected { election, lease } => {
                self.campaigns.elected(core, now, &election, lease);
            }
            Event::Deposed {
                election,
                term,
                reason,
            } => {
                self.campaigns.deposed(core, now, &election, term, reason);
                self.reports.push(Report::Deposed { election, reason });
            }
            Event::LeaderChanged {
                election,
                leader,
                previous,
                reason,
                gap,
            } => {
                self.campaigns.check(core, now, &election);
                self.leader_changed(election, leader, previous, reason, gap);
            }
            Event::Backstop { election } => {
                self.counters.backstops += 1;
                self.reports.push(Report::Backstop { election });
            }
            Event::Regrouped(group) => {
                let group = Change::Group(self.name_group(&group));
                self.reports.push(Report::Change(group));
            }
            Event::RosterChanged => self.follow_roster(),
            Event::StandingChanged => self.follow_standing(),
            Event::Answered { request, outcome } => {
                if let Some(caller) = self.requests.remove(&request) {
                    let _ = caller.send(outcome);
                }
            }
            Event::Renewed | Event::Nominated { .. } => {}
        }
    }

    /// What can wait until the packets have left.
    fn chores(&mut self) {
        // Sending yields no messages, but it may yield warnings.
        self.hear_links();
        if self.greeting.0 <= self.now {
            self.greeting.1.clear();
        }
        if self.next_survey <= self.now {
            self.next_survey = self.now + SURVEY_EVERY;
            self.reports.push(Report::Survey(Box::new(self.survey())));
            self.report_at = Some(self.now);
        }
        if self.report_at.take_if(|at| *at <= self.now).is_some() {
            self.pass_on_reports();
        } else if !self.reports.is_empty() {
            self.report_at.get_or_insert(self.now + GATHER);
        }
    }

    fn pass_on_reports(&mut self) {
        let _ = self.herald.send(mem::take(&mut self.reports));
    }

    fn follow_standing(&mut self) {
        let standing = self.core.standing();
        let ready = standing == Standing::Ready;
        self.life.send_modify(|life| life.ready = ready);
        self.reports.push(Report::Standing(standing));
        self.next_survey = self.now;
    }

    fn follow_roster(&mut self) {
        let roster = self.core.roster().clone();
        let names = roster.members().iter().map(|member| member.name.clone());
        self.names.extend(roster.ids().iter().copied().zip(names));
        if let Some(network) = self.wire.udp_mut()
            && let Err(error) = network.set_members(self.now, roster.members())
        {
            self.reports.push(Report::Warning(error.to_string()));
        }
        self.reports.push(Report::Roster(roster));
    }

    /// A message from a node of the same test cluster.
    pub fn deliver(&mut self, from: NodeId, message: Message) {
        self.core.handle_message(self.now, from, message);
    }

    pub fn request(&mut self, request: Request, caller: oneshot::Sender<Result<Outcome, Refusal>>) {
        let id = self.core.request(self.now, request);
        self.requests.insert(id, caller);
    }

    pub fn ask_history(&mut self, caller: oneshot::Sender<Vec<Arc<Change>>>) {
        self.reports.push(Report::History(caller));
        self.report_at = Some(self.now);
    }

    pub fn member(&self, name: Name) -> Result<NodeId, Error> {
        let id = NodeId::of(&name);
        let member = self.core.roster().get(id);
        member.map(|_| id).ok_or(Error::UnknownMember(name))
    }

    pub fn reload(&mut self, roster: Arc<Roster>, keys: KeyRing) {
        self.config.roster = roster.clone();
        self.core.set_roster(self.now, roster);
        if let Some(network) = self.wire.udp_mut() {
            network.set_keys(self.now, keys);
        }
    }

    pub fn seal(&self, release: &Message) -> Farewell {
        let bytes = minicbor::to_vec(release).expect("a vector takes any value");
        let network = self.wire.udp();
        network.map_or_else(Farewell::default, |network| network.farewell(&bytes))
    }

    /// Begins an orderly exit.
    pub fn close(&mut self) {
        if self.closing.is_none() {
            self.closing = Some(self.now + self.config.lease);
            self.campaigns.close(&mut self.core, self.now);
        }
    }

    fn has_closed(&mut self) -> bool {
        let Some(limit) = self.closing else {
            return false;
        };
        let late = limit <= self.now;
        if self.campaigns.holders() > 0 {
            // Work that has not stopped is never released: its lease runs out at the voters.
            return late;
        } else if !late && !self.core.is_settled() {
            return false;
        }
        self.core.leave(self.now);
        self.carry_out();
        true
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.mailbox.close();
    }
}
