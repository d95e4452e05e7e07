//! One host, and the loop that drives its node as the daemon's does.

use std::sync::Arc;
use std::time::Duration;

use doyen_core::{
    Algorithm, Candidacy, Effect, Event, Mark, Name, Node, NodeId, Outcome, Quorum, Reason,
    Request, RequestId, Role, Roster, Standing, Stored, Term,
};

use super::clock::Clock;
use super::network::Packet;
use super::script::Moment;
use super::work::Work;
use super::{Due, Time, World, nanos};
use crate::{FailureKind, Number, Scenario};

/// As a socket's buffer does, a frozen node keeps only so many messages.
const MAX_WAITING: usize = 4096;

/// No node needs to be woken this often at one instant.
const MAX_WAKES: u32 = 1000;

/// See [`crate::Setting`].
#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub algorithm: Algorithm,
    pub quorum: Quorum,
    pub lease: Duration,
    pub members: Option<Arc<[Number]>>,
    pub priority: i32,
    pub own_priority: Option<i32>,
    pub role: Role,
    pub preempt: Option<Duration>,
    pub grace: Option<Duration>,
    pub take_turns: bool,
    pub campaigns: Option<Arc<[Name]>>,
    pub stop_time: Duration,
    pub disk: Option<Duration>,
    pub wall_clock: i64,
}

/// Something for a node to take in.
#[derive(Clone, Debug)]
pub(super) enum Input {
    Message(Packet),
    Timeout,
    Stored,
    Campaign(usize),
    Withdraw(usize),
    Notice(usize),
    Release(usize, Term, Reason),
    Request(Box<Request>),
    Roster(Arc<Roster>),
}

/// A request for a mark that awaits its answer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Marking {
    request: RequestId,
    election: usize,
    asked: Option<Mark>,
    known: Option<Mark>,
}

/// What a node does once its work has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Stop,
    Restart,
}

#[derive(Clone, Debug)]
pub(super) struct Host {
    pub number: Number,
    pub name: Name,
    pub id: NodeId,
    pub settings: Settings,
    pub clock: Clock,
    pub disk: Option<Stored>,
    /// The node's write, until it lands.
    pub write: Option<Box<Stored>>,
    /// When the node learns that its last write has landed.
    pub written_at: Time,
    /// Counts starts and stops, so that what was due for an earlier node is dropped.
    pub life: u32,
    pub node: Option<Box<Node>>,
    /// The quorum and the lease that the node started with.
    pub started_with: (Quorum, Duration),
    /// While it is frozen, what waits for it.
    pub paused: Option<Vec<Input>>,
    pub exit: Option<Exit>,
    pub works: Vec<Work>,
    /// No work ends before this.
    pub work_due: Time,
    pub markings: Vec<Marking>,
    /// The earliest wake-up in the queue. A later one is added only when this has come.
    wake_at: Time,
    /// The last time that it was woken, and how often then.
    wakes: (Time, u32),
}

impl Host {
    pub fn new(number: Number, scenario: &Scenario) -> Self {
        let name: Name = number.to_string().parse().expect("a number is a name");
        Self {
            number,
            id: NodeId::of(&name),
            name,
            settings: Settings {
                algorithm: scenario.algorithm,
                quorum: scenario.quorum,
                lease: scenario.lease,
                members: None,
                priority: number.into(),
                own_priority: None,
                role: Role::Voter,
                preempt: Some(Duration::ZERO),
                grace: None,
                take_turns: false,
                campaigns: None,
                stop_time: Duration::ZERO,
                disk: Some(Duration::from_micros(100)),
                wall_clock: 0,
            },
            clock: Clock::TRUE,
            disk: None,
            write: None,
            written_at: 0,
            life: 0,
            node: None,
            started_with: (scenario.quorum, scenario.lease),
            paused: None,
            exit: None,
            works: Vec::new(),
            work_due: Time::MAX,
            markings: Vec::new(),
            wake_at: Time::MAX,
            wakes: (0, 0),
        }
    }

    /// Its node, if that is up and not frozen.
    pub fn running(&self) -> Option<&Node> {
        self.node.as_deref().filter(|_| self.paused.is_none())
    }

    pub fn is_swamped(&self) -> bool {
        self.paused
            .as_ref()
            .is_some_and(|waiting| waiting.len() >= MAX_WAITING)
    }

    fn node_due(&self) -> Time {
        let timeout = self.running().and_then(Node::poll_timeout);
        timeout.map_or(Time::MAX, |timeout| self.clock.reaches(timeout))
    }

    fn candidacy(&self) -> Candidacy {
        let (settings, lease) = (&self.settings, self.started_with.1);
        let grace = settings.grace.unwrap_or(Candidacy::for_lease(lease).grace);
        Candidacy {
            grace: grace.min(lease / 2),
            preempt: settings.preempt,
            take_turns: settings.take_turns,
        }
    }
}

impl World<'_> {
    /// Hands a node one input, and carries out all that follows.
    pub(super) fn give(&mut self, place: usize, input: Input) {
        self.feed(place, input);
        self.drain(place);
    }

    pub(super) fn feed(&mut self, place: usize, input: Input) {
        if let Some(waiting) = &mut self.hosts[place].paused {
            return waiting.push(input);
        }
        self.record_input(place, &input);
        let sender = match &input {
            Input::Message(packet) => usize::from(packet.from),
            _ => place,
        };
        let from = self.hosts[sender].id;
        let (host, elections) = (&mut self.hosts[place], &self.scenario.elections);
        let candidacy = matches!(input, Input::Campaign(_)).then(|| host.candidacy());
        let Some(node) = &mut host.node else { return };
        let now = host.clock.read(self.now);
        match input {
            Input::Message(Packet { message, .. }) => {
                let kind = message.kind();
                node.handle_message(now, from, message);
                self.witness(place, Moment::Receives(kind, sender));
            }
            Input::Timeout => node.handle_timeout(now),
            Input::Stored => node.handle_stored(now),
            Input::Campaign(election) => {
                if let Some(candidacy) = candidacy.filter(|_| host.exit.is_none()) {
                    let stood = node.campaign(now, elections[election].clone(), candidacy);
                    self.refusals += u64::from(stood.is_err());
                }
            }
            Input::Withdraw(election) => node.withdraw(now, &elections[election]),
            Input::Notice(election) => node.notice(now, &elections[election]),
            Input::Release(election, term, why) => {
                node.release(now, &elections[election], term, why)
            }
            Input::Roster(roster) => node.set_roster(now, roster),
            Input::Request(request) => {
                let id = node.request(now, (*request).clone());
                if let Request::Mark {
                    election,
                    mark: asked,
                } = *request
                {
                    let election = self.elections[&election];
                    let known = self.checker.highest_mark(election);
                    host.markings.push(Marking {
                        request: id,
                        election,
                        asked,
                        known,
                    });
                }
            }
        }
    }

    /// Carries out a node's effects. A trigger may stop the node between any two of them.
    pub(super) fn drain(&mut self, place: usize) {
        while !self.halted {
            let host = &mut self.hosts[place];
            let Some(node) = host.node.as_mut().filter(|_| host.paused.is_none()) else {
                break;
            };
            match node.poll_effect(host.clock.read(self.now)) {
                Some(Effect::Send { to, message }) => {
                    let kind = message.kind();
                    self.send(place, to, message);
                    self.witness(place, Moment::Sends(kind, to));
                }
                Some(Effect::Store(stored)) => {
                    host.write = Some(stored);
                    self.begin_write(place);
                    self.witness(place, Moment::Writes);
                }
                Some(Effect::Event(event)) => self.handle_event(place, event),
                None if self.go_on_exiting(place) => {}
                None => break,
            }
        }
        self.record_rest(place);
        self.arm(place);
    }

    fn handle_event(&mut self, place: usize, event: Event) {
        if let Event::Regrouped(group) = &event
            && group.id.coordinator == self.hosts[place].id
        {
            let verdict = self
                .checker
                .group_formed(group.id, self.hosts[place].number, self.now);
            self.judge(verdict);
        }
        self.record_event(place, &event);
        self.watch_event(place, &event);
        match event {
            Event::Elected { election, lease } => {
                self.start_work(place, self.elections[&election], lease);
                self.witness(place, Moment::Elected);
            }
            Event::Renewed => self.renew_work(place),
            Event::Deposed {
                election,
                term,
                reason,
            } => {
                let election = self.elections[&election];
                self.stop_work(place, reason, |work| {
                    (work.election, work.term) == (election, term)
                });
            }
            Event::LeaderChanged { .. } | Event::Regrouped(_) => self.note_change(),
            Event::Nominated { .. } => self.witness(place, Moment::Nominated),
            Event::Backstop { .. } => self.backstops += 1,
            Event::RosterChanged => {}
            Event::StandingChanged => {
                if self.hosts[place].running().map(Node::standing) == Some(Standing::Ready) {
                    self.witness(place, Moment::Ready);
                }
            }
            Event::Answered { request, outcome } => {
                self.refusals += u64::from(outcome.is_err());
                let markings = &mut self.hosts[place].markings;
                let marking = markings
                    .extract_if(.., |marking| marking.request == request)
                    .next();
                if let (Some(marking), Ok(Outcome::Marked(found))) = (marking, outcome) {
                    let Marking {
                        election,
                        asked,
                        known,
                        ..
                    } = marking;
                    let verdict = self.checker.mark(election, asked, known, found);
                    self.judge(verdict);
                }
            }
        }
    }

    /// Makes sure that the host is woken in time for its node and its work.
    pub(super) fn arm(&mut self, place: usize) {
        let host = &mut self.hosts[place];
        let due = host.node_due().min(host.work_due).max(self.now);
        if due < host.wake_at {
            host.wake_at = due;
            self.queue.push(due, Due::Wake(place));
        }
    }

    pub(super) fn wake(&mut self, place: usize) {
        let host = &mut self.hosts[place];
        if host.wake_at != self.now {
            return;
        }
        host.wake_at = Time::MAX;
        host.wakes = (
            self.now,
            if host.wakes.0 == self.now {
                host.wakes.1 + 1
            } else {
                0
            },
        );
        if host.wakes.1 > MAX_WAKES {
            let text = format!(
                "{} asks to be woken again and again at one instant",
                host.number
            );
            return self.fail(FailureKind::Spin, text);
        }
        let (node_due, work_due) = (host.node_due() <= self.now, host.work_due <= self.now);
        if work_due {
            self.reap_work(place);
        }
        if node_due {
            self.feed(place, Input::Timeout);
        }
        if node_due || work_due {
            self.drain(place)
        } else {
            self.arm(place)
        }
    }

    /// On a failing disk the write waits, as the daemon's retries do.
    pub(super) fn begin_write(&mut self, place: usize) {
        let host = &self.hosts[place];
        if let (Some(_), Some(time)) = (&host.write, host.settings.disk) {
            self.queue
                .push(self.now + nanos(time) / 2, Due::Landing(place, host.life));
        }
    }

    pub(super) fn land_write(&mut self, place: usize) {
        let host = &mut self.hosts[place];
        let Some(time) = host.settings.disk else {
            return;
        };
        let Some(stored) = host.write.take() else {
            return;
        };
        host.disk = Some(*stored);
        host.written_at = self.now + nanos(time) / 2;
        self.queue
            .push(host.written_at, Due::Written(place, host.life));
        self.witness(place, Moment::HasWritten);
    }
}
