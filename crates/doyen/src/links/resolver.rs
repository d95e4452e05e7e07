//! Looks up members' names, off the node's thread.
//!
//! The system's resolver blocks and cannot be cancelled, so each look-up gets a short-lived
//! thread: a name that hangs holds up no other. One name has one look-up at a time.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use doyen_core::{Instant, NodeId};

use crate::address::Address;

/// How often a name is looked up when nothing suggests that it has changed.
const REFRESH: Duration = Duration::from_secs(30);

/// The refresh slows by this much per name, or a large cluster would flood its name server.
const REFRESH_PER_NAME: Duration = Duration::from_millis(500);

/// The time between the first look-ups of a list. A name that is needed jumps the queue.
const STAGGER: Duration = Duration::from_millis(5);

/// Starting a thread takes tens of microseconds of the node's own.
const STARTS_PER_TURN: usize = 8;

pub type Found = io::Result<Vec<SocketAddr>>;
pub type Lookup = fn(&Address) -> Found;

pub fn system_lookup(address: &Address) -> Found {
    Ok((address.host(), address.port())
        .to_socket_addrs()?
        .collect())
}

pub struct Resolver {
    names: HashMap<NodeId, Entry>,
    /// Every name that is not being looked up, by the time of its next look-up.
    schedule: BTreeSet<(Instant, NodeId)>,
    /// The least time between look-ups of one name.
    rest: Duration,
    lookup: Lookup,
    wake: Arc<dyn Fn() + Send + Sync>,
    sender: mpsc::Sender<(NodeId, Address, Found)>,
    answers: mpsc::Receiver<(NodeId, Address, Found)>,
}

struct Entry {
    address: Address,
    due: Instant,
    earliest: Instant,
}

impl Resolver {
    pub fn new(rest: Duration, lookup: Lookup, wake: Arc<dyn Fn() + Send + Sync>) -> Self {
        let (sender, answers) = mpsc::channel();
        Self {
            names: HashMap::new(),
            schedule: BTreeSet::new(),
            rest,
            lookup,
            wake,
            sender,
            answers,
        }
    }

    pub fn watch(&mut self, now: Instant, id: NodeId, address: Address) {
        self.forget(id);
        let (due, earliest) = (now + STAGGER * self.names.len() as u32, now);
        self.schedule.insert((due, id));
        self.names.insert(
            id,
            Entry {
                address,
                due,
                earliest,
            },
        );
    }

    pub fn forget(&mut self, id: NodeId) {
        if let Some(entry) = self.names.remove(&id) {
            self.schedule.remove(&(entry.due, id));
        }
    }

    /// Brings a name's next look-up forward.
    pub fn hurry(&mut self, id: NodeId) {
        if let Some(entry) = self.names.get_mut(&id)
            && self.schedule.remove(&(entry.due, id))
        {
            entry.due = entry.earliest;
            self.schedule.insert((entry.due, id));
        }
    }

    /// Starts look-ups that are due.
    pub fn advance(&mut self, now: Instant) {
        for _ in 0..STARTS_PER_TURN {
            let Some(&(due, id)) = self.schedule.first().filter(|first| first.0 <= now) else {
                return;
            };
            self.schedule.remove(&(due, id));
            let address = self.names[&id].address.clone();
            let (lookup, sender, wake) = (self.lookup, self.sender.clone(), self.wake.clone());
            let started = thread::Builder::new()
                .name("doyen-dns".into())
                .spawn(move || {
                    let found = lookup(&address);
                    if sender.send((id, address, found)).is_ok() {
                        wake();
                    }
                });
            if let Err(error) = started {
                let _ = self
                    .sender
                    .send((id, self.names[&id].address.clone(), Err(error)));
                (self.wake)();
            }
        }
    }

    pub fn poll_answer(&mut self, now: Instant) -> Option<(NodeId, Found)> {
        let refresh = REFRESH.max(REFRESH_PER_NAME * self.names.len() as u32);
        loop {
            let (id, address, found) = self.answers.try_recv().ok()?;
            // The member list may have changed meanwhile.
            if let Some(entry) = self.names.get_mut(&id).filter(|e| e.address == address) {
                self.schedule.remove(&(entry.due, id));
                entry.earliest = now + self.rest;
                entry.due = now + refresh;
                self.schedule.insert((entry.due, id));
                return Some((id, found));
            }
        }
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.schedule.first().map(|&(due, _)| due)
    }
}
