//! Runs a small cluster while bytes from a fuzzer damage its messages. No input may panic a node.
//!
//! Messages made from nothing would fail the first check of a session or a boot id. These are real
//! ones, altered, so they get as far as a real one would.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use doyen_core::{
    Algorithm, Candidacy, Config, DEFAULT_LEASE, Effect, Event, Instant, Mark, Member, Name, Node,
    NodeId, Quorum, Request, Role, Roster, Stored,
};

/// The most messages delivered for one instruction.
const BURST: usize = 200;

struct Cluster {
    configs: Vec<Config>,
    nodes: Vec<Node>,
    disks: Vec<Option<Stored>>,
    wire: VecDeque<(NodeId, NodeId, Vec<u8>)>,
    now: Instant,
}

/// Reads `data` as instructions of four bytes each, and carries them out.
///
/// # Panics
///
/// If a node does.
#[doc(hidden)]
pub fn tamper(data: &[u8]) {
    let Some((&setup, data)) = data.split_first() else {
        return;
    };
    let mut cluster = Cluster::new(setup);
    for _ in 0..setup / 16 {
        cluster.deliver(BURST);
        cluster.wait(DEFAULT_LEASE / 8);
    }
    for &[verb, a, b, c] in data.as_chunks().0.iter().take(1000) {
        let (index, place) = (usize::from(a) % 3, usize::from(b));
        match verb % 16 {
            0..=2 => cluster.deliver(usize::from(a % 8)),
            3..=4 => cluster.deliver(BURST),
            5..=6 => cluster.wait(DEFAULT_LEASE / 256 * u32::from(a)),
            7 => cluster.operate(index, b, c),
            8 => cluster.wire.extend(cluster.wire.front().cloned()),
            9 => drop(cluster.wire.pop_front()),
            10 => cluster.damage(a, |bytes| *bytes = data[place.min(data.len())..].to_vec()),
            11..=12 => cluster.damage(a, |bytes| overwrite(bytes, place, c)),
            _ => cluster.damage(a, |bytes| replace_number(bytes, place, c)),
        }
    }
    for node in &cluster.nodes {
        node.members();
        node.elections(cluster.now).for_each(drop);
    }
}

fn overwrite(bytes: &mut [u8], place: usize, value: u8) {
    if let Some(place) = place.checked_rem(bytes.len()) {
        bytes[place] = value;
    }
}

/// Puts a small or a huge number in place of one of the message's numbers.
fn replace_number(bytes: &mut Vec<u8>, which: usize, choice: u8) {
    let mut decoder = minicbor::Decoder::new(bytes);
    let mut numbers = Vec::new();
    loop {
        let start = decoder.position();
        if decoder.probe().u64().is_ok() && decoder.skip().is_ok() {
            numbers.push(start..decoder.position());
        } else if decoder.probe().array().is_ok() {
            drop(decoder.array());
        } else if decoder.skip().is_err() || decoder.position() == start {
            break;
        }
    }
    let value = match choice % 4 {
        0 => u64::from(choice / 4),
        1 => 1 << (choice / 4),
        _ => u64::MAX - u64::from(choice / 128),
    };
    if let Some(which) = which.checked_rem(numbers.len()) {
        let number = minicbor::to_vec(value).expect("a number can be encoded");
        bytes.splice(numbers[which].clone(), number);
    }
}

impl Cluster {
    fn new(setup: u8) -> Self {
        let member = |name: &str| Member {
            name: name.parse().expect("a valid name"),
            address: String::new(),
            priority: 0,
            role: Role::Voter,
        };
        let roster = Arc::new(Roster::new(["a", "b", "c"].map(member).into()).expect("a roster"));
        let config = |member: &Member| Config {
            name: member.name.clone(),
            roster: roster.clone(),
            algorithm: Algorithm::ALL[usize::from(setup) % Algorithm::ALL.len()],
            quorum: if setup.is_multiple_of(7) {
                Quorum::None
            } else {
                Quorum::Majority
            },
            lease: DEFAULT_LEASE,
        };
        let mut cluster = Self {
            configs: roster.members().iter().map(config).collect(),
            nodes: Vec::new(),
            disks: vec![None; 3],
            wire: VecDeque::new(),
            now: Instant::default(),
        };
        cluster.nodes = (0..3).map(|index| cluster.start(index)).collect();
        cluster.wait(Duration::ZERO);
        cluster
    }

    fn start(&self, index: usize) -> Node {
        let (config, stored) = (self.configs[index].clone(), self.disks[index].clone());
        let wall = Duration::from_secs(1 << 30) + (self.now - Instant::default());
        let mut node = Node::new(config, stored, self.now.as_nanos(), self.now, wall);
        let candidacy = Candidacy::for_lease(DEFAULT_LEASE);
        (node.campaign(self.now, Name::default_election(), candidacy)).expect("a first campaign");
        node
    }

    fn operate(&mut self, index: usize, what: u8, argument: u8) {
        let config = &self.configs[usize::from(argument) % 3];
        let (election, node) = (Name::default_election(), NodeId::of(&config.name));
        let mark = Some(Mark {
            slot: argument.into(),
            stage: 0,
        });
        let request = match what % 7 {
            0 => Request::Transfer {
                election,
                to: Some(node),
            },
            1 => Request::Drain {
                node,
                drained: argument < 128,
            },
            2 => Request::RemoveVoter(node),
            3 => Request::AddVoter(config.roster.get(node).expect("a member").clone()),
            4 => Request::Mark { election, mark },
            restart => {
                self.disks[index].take_if(|_| restart == 6);
                self.nodes[index] = self.start(index);
                return self.drain(index);
            }
        };
        self.nodes[index].request(self.now, request);
        self.drain(index);
    }

    fn damage(&mut self, which: u8, damage: impl FnOnce(&mut Vec<u8>)) {
        if let Some(which) = usize::from(which).checked_rem(self.wire.len()) {
            damage(&mut self.wire[which].2);
        }
    }

    fn deliver(&mut self, count: usize) {
        for _ in 0..count {
            let Some((from, to, bytes)) = self.wire.pop_front() else {
                return;
            };
            let index = self.nodes.iter().position(|node| node.id() == to);
            if let (Some(index), Ok(message)) = (index, minicbor::decode(&bytes)) {
                self.nodes[index].handle_message(self.now, from, message);
                self.drain(index);
            }
        }
    }

    fn wait(&mut self, time: Duration) {
        self.now = self.now + time;
        for index in 0..self.nodes.len() {
            self.nodes[index].handle_timeout(self.now);
            self.drain(index);
        }
    }

    fn drain(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        while let Some(effect) = node.poll_effect(self.now) {
            match effect {
                Effect::Send { to, message } => {
                    let bytes = minicbor::to_vec(message).expect("a message can be encoded");
                    self.wire.push_back((node.id(), to, bytes));
                }
                Effect::Store(stored) => {
                    self.disks[index] = Some(*stored);
                    node.handle_stored(self.now);
                }
                Effect::Event(Event::Deposed {
                    election,
                    term,
                    reason,
                }) => {
                    node.release(self.now, &election, term, reason);
                }
                Effect::Event(_) => {}
            }
        }
    }
}
