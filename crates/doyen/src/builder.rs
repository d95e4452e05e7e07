//! A node's settings, and their checks.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use doyen_core::{Algorithm, Config, DEFAULT_LEASE, LEASES, Member, Name, NodeId, Quorum, Roster};

use crate::address::addresses_of;
use crate::driver::{self, Disk, Equipment, Wire};
use crate::links::{Network, Settings};
use crate::store::StateDir;
use crate::{Error, KeyRing, Node, parse_peers, sys};

#[derive(Clone, Debug)]
enum Members {
    Text(String),
    List(Vec<Member>),
}

/// The settings of a node that has not started. See [`Node::builder`].
///
/// It needs members, a key and a state directory. Mistakes are reported by [`Self::start`].
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until it is started"]
pub struct Builder {
    name: String,
    members: Option<Members>,
    keys: Option<KeyRing>,
    state_dir: Option<PathBuf>,
    bind: Option<SocketAddr>,
    algorithm: Algorithm,
    quorum: Quorum,
    lease: Duration,
    pub(crate) real_time: bool,
}

impl Builder {
    pub(crate) fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            members: None,
            keys: None,
            state_dir: None,
            bind: None,
            algorithm: Algorithm::default(),
            quorum: Quorum::default(),
            lease: DEFAULT_LEASE,
            real_time: true,
        }
    }

    /// The members, this node included, as `a=10.0.0.1,b=10.0.0.2:7371,db3.internal`.
    ///
    /// All are voters of equal priority. The list founds the cluster; after that, voters change
    /// only through [`Node::add_voter`] and [`Node::remove_voter`].
    pub fn peers(mut self, list: impl AsRef<str>) -> Self {
        self.members = Some(Members::Text(list.as_ref().to_owned()));
        self
    }

    /// Like [`Self::peers`], with priorities and roles.
    pub fn members(mut self, members: impl IntoIterator<Item = Member>) -> Self {
        self.members = Some(Members::List(members.into_iter().collect()));
        self
    }

    /// The secret that all members share: a [`crate::Key`], or a [`KeyRing`] during a rotation.
    pub fn key(mut self, keys: impl Into<KeyRing>) -> Self {
        self.keys = Some(keys.into());
        self
    }

    /// Where the node keeps its state and history. It is created if need be, and locked.
    pub fn state_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.state_dir = Some(directory.into());
        self
    }

    /// Where to listen. The default is the node's own entry if that is a local IP address, and
    /// otherwise that entry's port on every interface.
    pub fn bind(mut self, address: SocketAddr) -> Self {
        self.bind = Some(address);
        self
    }

    /// How the next leader is nominated. The default is Bully.
    pub fn algorithm(mut self, algorithm: Algorithm) -> Self {
        self.algorithm = algorithm;
        self
    }

    /// Whether leading needs a majority, as it does by default.
    pub fn quorum(mut self, quorum: Quorum) -> Self {
        self.quorum = quorum;
        self
    }

    /// How long voters wait for a silent leader: 1.5 s by default, from 7 ms to 10 min.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// Whether the node's thread takes real-time priority where that is permitted, as it does by
    /// default. See [`crate::schedule_promptly`].
    pub fn real_time(mut self, allowed: bool) -> Self {
        self.real_time = allowed;
        self
    }

    pub(crate) fn config(&self) -> Result<Config, Error> {
        let name = self.name.parse()?;
        let members = match self.members.as_ref().ok_or(Error::Missing("members"))? {
            Members::Text(list) => parse_peers(list)?,
            Members::List(members) => members.clone(),
        };
        if !LEASES.contains(&self.lease) {
            return Err(Error::Lease(self.lease));
        }
        Ok(Config {
            roster: roster(&name, members)?,
            name,
            algorithm: self.algorithm,
            quorum: self.quorum,
            lease: self.lease,
        })
    }

    /// Starts the node on its own thread. It returns once the node listens, and waits for no peer.
    ///
    /// # Errors
    ///
    /// A mistake in the settings, a port in use, or a state directory that is in use, unwritable,
    /// corrupt or another node's.
    pub async fn start(self) -> Result<Node, Error> {
        let config = self.config()?;
        let keys = self.keys.ok_or(Error::Missing("key"))?;
        let state_dir = self.state_dir.ok_or(Error::Missing("state directory"))?;
        driver::start(config, self.real_time, move |config, mailbox| {
            // Before the port, because this error can name the process that is in the way.
            let directory = StateDir::open(&state_dir, &format!("the node {}", config.name))?;
            let settings = Settings {
                name: config.name.clone(),
                keys,
                lease: config.lease,
                bind: self.bind,
            };
            let mailbox = mailbox.clone();
            let wake = move || mailbox.post(|_| {});
            let network = Network::bind(settings, config.roster.members(), sys::now(), wake)?;
            Ok(Equipment {
                disk: Disk::Directory(Arc::new(directory)),
                wire: Wire::Udp(Box::new(network)),
            })
        })
        .await
    }
}

/// Checks a member list on behalf of the node `own`.
pub(crate) fn roster(own: &Name, members: Vec<Member>) -> Result<Arc<Roster>, Error> {
    let roster = Roster::new(members)?;
    addresses_of(roster.members())?;
    match roster.get(NodeId::of(own)) {
        Some(_) => Ok(Arc::new(roster)),
        None => Err(Error::NotListed(own.clone())),
    }
}
