//! A cluster in memory, with faults, for testing code that uses Doyen.
//!
//! Its nodes are real [`Node`]s, on their own threads and the real clock. Only the network and the
//! disks are replaced, so a test needs no port, key or directory.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), doyen::Error> {
//! let cluster = doyen::testing::Cluster::start(["a", "b", "c"]).await?;
//! let old = cluster.node("a").election("relay").campaign().await?;
//!
//! cluster.isolate("a");
//! let new = cluster.node("b").election("relay").campaign().await?;
//!
//! assert!(!old.is_valid());
//! assert!(new.token() > old.token());
//! # Ok(()) }
//! ```

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, panic, thread};

use doyen_core::{Member, Message, Name, NodeId, Role, Stored};

use crate::driver::{self, Disk, Equipment, Mailbox, Wire};
use crate::{Builder, Error, Node, locked};

/// Short, so that tests are quick, and long enough for a busy test machine.
const LEASE: Duration = Duration::from_millis(300);

#[derive(Default)]
struct Switch {
    mailboxes: HashMap<NodeId, Arc<Mailbox>>,
    /// From and to.
    cuts: HashSet<(NodeId, NodeId)>,
    loss: f64,
}

/// One node's connection to the others.
pub(crate) struct Port {
    from: NodeId,
    switch: Arc<Mutex<Switch>>,
}

impl Port {
    pub(crate) fn send(&self, to: NodeId, message: Message) {
        let (from, switch) = (self.from, locked(&self.switch));
        let chance = RandomState::new().hash_one(()) as f64 / u64::MAX as f64;
        let passes = chance >= switch.loss && !switch.cuts.contains(&(from, to));
        if let Some(mailbox) = switch.mailboxes.get(&to).filter(|_| passes) {
            mailbox.post(move |driver| driver.deliver(from, message));
        }
    }
}

struct Host {
    builder: Builder,
    disk: Arc<Mutex<Option<Stored>>>,
    node: Node,
}

/// Nodes that reach each other in memory.
///
/// # Panics
///
/// Its methods panic on a name that is not one of its nodes.
pub struct Cluster {
    hosts: Mutex<BTreeMap<Name, Host>>,
    switch: Arc<Mutex<Switch>>,
}

impl Cluster {
    /// Starts voters with these names and a lease of 300 ms, and waits until all are ready.
    ///
    /// # Errors
    ///
    /// Names that are not allowed, are given twice or are none.
    pub async fn start(names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Self::start_with(names, |builder| builder).await
    }

    /// Like [`Self::start`], with each node's settings passed through `configure`.
    ///
    /// Keys, state directories and addresses to bind are ignored.
    pub async fn start_with(
        names: impl IntoIterator<Item: AsRef<str>>,
        configure: impl Fn(Builder) -> Builder,
    ) -> Result<Self, Error> {
        let mut members = Vec::new();
        for (name, port) in names.into_iter().zip(1..) {
            members.push(Member {
                name: name.as_ref().parse()?,
                address: format!("memory.invalid:{port}"),
                priority: 0,
                role: Role::Voter,
            });
        }
        doyen_core::Roster::new(members.clone())?;
        let cluster = Self {
            hosts: Mutex::default(),
            switch: Arc::default(),
        };
        for Member { name, .. } in &members {
            let builder = Node::builder(name).members(members.clone());
            let builder = configure(builder.lease(LEASE).real_time(false));
            cluster.boot(builder, Arc::default()).await?;
        }
        for node in cluster.nodes() {
            node.ready().await?;
        }
        Ok(cluster)
    }

    async fn boot(
        &self,
        builder: Builder,
        disk: Arc<Mutex<Option<Stored>>>,
    ) -> Result<Node, Error> {
        let (switch, slot) = (self.switch.clone(), disk.clone());
        let node = driver::start(builder.config()?, builder.real_time, |config, mailbox| {
            let from = NodeId::of(&config.name);
            locked(&switch).mailboxes.insert(from, mailbox.clone());
            Ok(Equipment {
                disk: Disk::Memory(slot),
                wire: Wire::Memory(Port { from, switch }),
            })
        })
        .await?;
        let host = Host {
            builder,
            disk,
            node: node.clone(),
        };
        let replaced = locked(&self.hosts).insert(node.name().clone(), host);
        drop(replaced);
        Ok(node)
    }

    fn host<T>(&self, name: &str, read: impl FnOnce(&Host) -> T) -> T {
        let found = locked(&self.hosts).get(name).map(read);
        found.unwrap_or_else(|| panic!("the test cluster has no node {name:?}"))
    }

    fn id(&self, name: &str) -> NodeId {
        self.host(name, |host| NodeId::of(host.node.name()))
    }

    /// The node with this name, as last started.
    pub fn node(&self, name: impl AsRef<str>) -> Node {
        self.host(name.as_ref(), |host| host.node.clone())
    }

    /// Every node, by name.
    pub fn nodes(&self) -> Vec<Node> {
        let hosts = locked(&self.hosts);
        hosts.values().map(|host| host.node.clone()).collect()
    }

    /// Drops what `from` sends to `to`. The other direction still works.
    pub fn cut(&self, from: impl AsRef<str>, to: impl AsRef<str>) {
        let link = (self.id(from.as_ref()), self.id(to.as_ref()));
        locked(&self.switch).cuts.insert(link);
    }

    /// Cuts these nodes off from all the others, both ways.
    pub fn partition(&self, side: impl IntoIterator<Item: AsRef<str>>) {
        let side: HashSet<NodeId> = side.into_iter().map(|n| self.id(n.as_ref())).collect();
        let switch = &mut *locked(&self.switch);
        for &outside in switch.mailboxes.keys().filter(|id| !side.contains(id)) {
            let both_ways = |&inside| [(inside, outside), (outside, inside)];
            switch.cuts.extend(side.iter().flat_map(both_ways));
        }
    }

    /// Cuts one node off from all the others, both ways.
    pub fn isolate(&self, name: impl AsRef<str>) {
        self.partition([name]);
    }

    /// Drops this share of all messages at random, from 0 for none to 1 for all.
    pub fn lose(&self, share: f64) {
        locked(&self.switch).loss = share;
    }

    /// Undoes every cut, partition and loss.
    pub fn heal(&self) {
        let mut switch = locked(&self.switch);
        switch.cuts.clear();
        switch.loss = 0.0;
    }

    /// Stalls a node's thread for a while. Messages wait for it, and its leaderships run out.
    pub fn freeze(&self, name: impl AsRef<str>, time: Duration) {
        self.node(name).post(move |_| thread::sleep(time));
    }

    /// Kills a node's thread, with no word to the others. Its leaderships are lost.
    pub fn crash(&self, name: impl AsRef<str>) {
        // A panic like any other, but for the message on standard error.
        self.node(name).post(|_| panic::resume_unwind(Box::new(())));
    }

    /// Crashes a node if it still runs, and starts it again with the state that it had stored.
    ///
    /// Handles to the old node stay stopped. It does not wait until the new one is ready.
    pub async fn restart(&self, name: impl AsRef<str>) -> Result<Node, Error> {
        let name = name.as_ref();
        self.crash(name);
        self.node(name).stopped().await;
        let (builder, disk) = self.host(name, |host| (host.builder.clone(), host.disk.clone()));
        self.boot(builder, disk).await
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Cluster")
            .field(&self.nodes())
            .finish()
    }
}
