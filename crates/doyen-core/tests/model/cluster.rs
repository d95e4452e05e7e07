//! Three real nodes, the messages and writes between them, and the work that they run.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use doyen_core::{
    Algorithm, Candidacy, CharterId, Config, DEFAULT_LEASE, Effect, Event, Instant, Member,
    Message, Name, Node, NodeId, Outcome, Quorum, Reason, Request, RequestId, Role, Roster, Stored,
    Term,
};

pub const NODES: usize = 3;
pub const LEASE: Duration = DEFAULT_LEASE;

/// Clock rates in percent. The first leader's is the slowest, which is the dangerous way round.
const RATES: [u64; NODES] = [105, 105, 100];

/// Something that is on its way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Parcel {
    Message {
        from: usize,
        to: usize,
        message: Message,
    },
    Write {
        node: usize,
        stored: Box<Stored>,
    },
}

/// A job as its guard runs it: until it is stopped or its deadline passes, whatever its node does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Work {
    node: usize,
    term: Term,
    until: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Sight {
    Overlap,
    TokenOutOfOrder,
    MarkSetTwice,
    TwoVoterSetsOfOneVersion,
    Stuck,
    FirstLeader,
    SecondLeader,
    LostMajority,
    WorkOutlivedItsNode,
    Transferred,
    VotersChanged,
    MarkSet,
    MarkRefused,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cluster {
    pub now: Instant,
    algorithm: Algorithm,
    roster: Arc<Roster>,
    nodes: Vec<Node>,
    disks: [Option<Stored>; NODES],
    starts: u64,
    pub queue: VecDeque<Parcel>,
    /// Parcels taken out of the queue, to arrive at some later point.
    pub late: Vec<Parcel>,
    pub cut: [[bool; NODES]; NODES],
    pub paused: [bool; NODES],
    work: Vec<Work>,
    last: Option<Work>,
    voter_sets: Vec<(CharterId, Vec<NodeId>)>,
    marks: Vec<RequestId>,
    pub sights: BTreeSet<Sight>,
}

impl Cluster {
    pub fn new(algorithm: Algorithm) -> Self {
        let member = |index| Member {
            name: format!("n{index}").parse().unwrap(),
            address: String::new(),
            priority: 0,
            role: Role::Voter,
        };
        let mut cluster = Self {
            now: Instant::default(),
            algorithm,
            roster: Arc::new(Roster::new((0..NODES).map(member).collect()).unwrap()),
            nodes: Vec::new(),
            disks: Default::default(),
            starts: 0,
            queue: VecDeque::new(),
            late: Vec::new(),
            cut: Default::default(),
            paused: Default::default(),
            work: Vec::new(),
            last: None,
            voter_sets: Vec::new(),
            marks: Vec::new(),
            sights: BTreeSet::new(),
        };
        cluster.nodes = (0..NODES).map(|index| cluster.boot(index)).collect();
        (0..NODES).for_each(|index| cluster.drain(index));
        cluster
    }

    pub fn id(&self, node: usize) -> NodeId {
        self.roster.ids()[node]
    }

    fn clock(&self, node: usize) -> Instant {
        Instant::from_nanos(self.now.as_nanos() * RATES[node] / 100)
    }

    fn true_time(node: usize, reading: Instant) -> Instant {
        Instant::from_nanos((reading.as_nanos() * 100).div_ceil(RATES[node]))
    }

    fn boot(&mut self, index: usize) -> Node {
        self.starts += 1;
        let config = Config {
            name: self.roster.members()[index].name.clone(),
            roster: self.roster.clone(),
            algorithm: self.algorithm,
            quorum: Quorum::Majority,
            lease: LEASE,
        };
        let (now, wall) = (self.clock(index), self.now - Instant::default());
        let mut node = Node::new(config, self.disks[index].clone(), self.starts, now, wall);
        node.campaign(now, Name::default_election(), Candidacy::for_lease(LEASE))
            .unwrap();
        node
    }

    /// The node dies and starts again at once. Its job, if it has one, runs on to its deadline.
    pub fn restart(&mut self, node: usize, wipe: bool) {
        if self.working(node).is_some() {
            self.sights.insert(Sight::WorkOutlivedItsNode);
        }
        let survives =
            |parcel: &Parcel| !matches!(parcel, Parcel::Write { node: own, .. } if *own == node);
        self.queue.retain(survives);
        self.late.retain(survives);
        self.disks[node].take_if(|_| wipe);
        self.paused[node] = false;
        self.nodes[node] = self.boot(node);
        self.drain(node);
    }

    /// The term in which a node's job runs now.
    pub fn working(&self, node: usize) -> Option<Term> {
        let lease = self.nodes[node].lease(&Name::default_election(), self.clock(node));
        lease.map(|lease| lease.term)
    }

    pub fn resign(&mut self, node: usize, reason: Reason) {
        if let Some(term) = self.working(node) {
            self.work.retain(|work| work.term != term);
            let now = self.clock(node);
            self.nodes[node].release(now, &Name::default_election(), term, reason);
            self.drain(node);
        }
    }

    /// The node is killed. Its guard stops the job and sends the farewell, and the node starts again.
    pub fn kill(&mut self, node: usize) {
        if let Some(term) = self.working(node) {
            self.work.retain(|work| work.term != term);
            let message = self.nodes[node].farewell(&Name::default_election(), term);
            for to in (0..NODES).filter(|to| *to != node) {
                self.queue.push_back(Parcel::Message {
                    from: node,
                    to,
                    message: message.clone(),
                });
            }
            self.nodes[node] = self.boot(node);
            self.restart(node, false);
        }
    }

    pub fn notice(&mut self, node: usize) {
        let now = self.clock(node);
        self.nodes[node].notice(now, &Name::default_election());
        self.drain(node);
    }

    pub fn request(&mut self, node: usize, request: Request) {
        let now = self.clock(node);
        let is_mark = matches!(request, Request::Mark { .. });
        let id = self.nodes[node].request(now, request);
        self.marks.extend(is_mark.then_some(id));
        self.drain(node);
    }

    pub fn deliver(&mut self, parcel: Parcel) {
        match parcel {
            Parcel::Message { from, to, .. } if self.cut[from][to] => {}
            Parcel::Message { to: node, .. } | Parcel::Write { node, .. } if self.paused[node] => {
                self.late.push(parcel)
            }
            Parcel::Message { from, to, message } => {
                let (now, from) = (self.clock(to), self.id(from));
                self.nodes[to].handle_message(now, from, message);
                self.drain(to);
            }
            Parcel::Write { node, stored } => {
                self.disks[node] = Some(*stored);
                let now = self.clock(node);
                self.nodes[node].handle_stored(now);
                self.drain(node);
            }
        }
    }

    /// Delivers the next parcel or, with none on its way, goes to the next timer before `end`.
    pub fn step(&mut self, end: Instant) {
        if let Some(parcel) = self.queue.pop_front() {
            return self.deliver(parcel);
        }
        let awake = (0..NODES).filter(|node| !self.paused[*node]);
        let timers = awake.filter_map(|node| {
            Some((
                Self::true_time(node, self.nodes[node].poll_timeout()?),
                node,
            ))
        });
        let Some((due, node)) = timers.min().filter(|(due, _)| *due < end) else {
            return self.now = self.now.max(end);
        };
        self.now = self.now.max(due);
        let now = self.clock(node);
        self.nodes[node].handle_timeout(now);
        self.drain(node);
    }

    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.now < end {
            self.step(end);
        }
    }

    pub fn heal(&mut self) {
        (self.cut, self.paused) = Default::default();
        self.queue.extend(self.late.drain(..));
    }

    fn drain(&mut self, node: usize) {
        let now = self.clock(node);
        let mut charter = None;
        while let Some(effect) = self.nodes[node].poll_effect(now) {
            match effect {
                Effect::Send { to, message } => {
                    if let Message::Hello(hello) = &message {
                        charter = hello.profile.charter;
                    }
                    let to = self.roster.ids().iter().position(|id| *id == to).unwrap();
                    self.queue.push_back(Parcel::Message {
                        from: node,
                        to,
                        message,
                    });
                }
                Effect::Store(stored) => self.queue.push_back(Parcel::Write { node, stored }),
                Effect::Event(event) => self.observe(node, event),
            }
        }
        if let Some(charter) = charter {
            self.observe_voters(node, charter);
        }
    }

    fn observe_voters(&mut self, node: usize, charter: CharterId) {
        let voters = self.nodes[node].roster().voters();
        match self.voter_sets.iter().find(|(known, _)| *known == charter) {
            Some((_, known)) => self
                .sights
                .extend((known != voters).then_some(Sight::TwoVoterSetsOfOneVersion)),
            None => {
                self.sights
                    .extend((charter.version > 0).then_some(Sight::VotersChanged));
                self.voter_sets.push((charter, voters.to_vec()));
            }
        }
    }

    fn observe(&mut self, node: usize, event: Event) {
        let now = self.now;
        match event {
            Event::Elected { lease, .. } => {
                self.work.retain(|work| work.until > now);
                let last = self.last;
                let checks = [
                    (last.is_none(), Sight::FirstLeader),
                    (!self.work.is_empty(), Sight::Overlap),
                    (
                        last.is_some_and(|last| last.term >= lease.term),
                        Sight::TokenOutOfOrder,
                    ),
                    (
                        last.is_some_and(|last| last.node != node),
                        Sight::SecondLeader,
                    ),
                ];
                self.sights.extend(
                    checks
                        .into_iter()
                        .filter_map(|(seen, sight)| seen.then_some(sight)),
                );
                let work = Work {
                    node,
                    term: lease.term,
                    until: Self::true_time(node, lease.deadline),
                };
                self.work.push(work);
                self.last = Some(work);
            }
            Event::Renewed => {
                let Some(lease) =
                    self.nodes[node].lease(&Name::default_election(), self.clock(node))
                else {
                    return;
                };
                // A renewal after another has led would be a term come back to life.
                self.sights.extend(
                    self.last
                        .filter(|last| last.term != lease.term)
                        .map(|_| Sight::Overlap),
                );
                for work in self.work.iter_mut().filter(|work| work.term == lease.term) {
                    work.until = Self::true_time(node, lease.deadline);
                }
            }
            // The worst job: it ignores the stop signal, and runs until it is killed.
            Event::Deposed {
                reason: Reason::LostMajority,
                ..
            } => self.sights.extend([Sight::LostMajority]),
            Event::Deposed { reason, .. } => {
                self.sights
                    .extend((reason == Reason::Transferred).then_some(Sight::Transferred));
                self.resign(node, reason);
            }
            Event::Answered { request, outcome } if self.marks.contains(&request) => {
                let sight = match outcome {
                    Ok(Outcome::Marked(_)) if self.sights.contains(&Sight::MarkSet) => {
                        Sight::MarkSetTwice
                    }
                    Ok(_) => Sight::MarkSet,
                    Err(_) => Sight::MarkRefused,
                };
                self.sights.insert(sight);
            }
            _ => {}
        }
    }
}
