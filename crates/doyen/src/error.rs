//! What can go wrong.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use doyen_core::{LEASES, Name, NameError, Refusal, RosterError};

use crate::{AddressError, BindError, NameInUse};

/// What went wrong. Each message names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A node or an election has a name that is not allowed.
    #[error(transparent)]
    Name(#[from] NameError),
    /// The members are not a cluster.
    #[error(transparent)]
    Members(#[from] RosterError),
    /// A member's address cannot be read.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// The node's own name is not among the members.
    #[error("this node, {0}, is not in the member list; add it, or use one of the listed names")]
    NotListed(Name),
    /// The builder was not given something that has no default.
    #[error("the node has no {0}; give it to the builder")]
    Missing(&'static str),
    /// The lease is too short or too long.
    #[error("a lease of {0:?} is out of range; choose from {min:?} to {max:?}", min = LEASES.start(), max = LEASES.end())]
    Lease(Duration),
    /// The grace is more than half the lease.
    #[error(
        "a grace of {grace:?} does not fit a lease of {lease:?}; use at most half the lease, or a longer lease"
    )]
    Grace {
        /// The grace.
        grace: Duration,
        /// The lease.
        lease: Duration,
    },
    /// The UDP port cannot be opened.
    #[error(transparent)]
    Bind(#[from] BindError),
    /// Another process runs under this node's name, so this one has stopped.
    #[error(transparent)]
    NameInUse(#[from] NameInUse),
    /// The state directory cannot be used.
    #[error(transparent)]
    State(#[from] StateError),
    /// The cluster refused a request, or did not answer it in time.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A request names a node that is not a member.
    #[error("{0} is not a member of this cluster")]
    UnknownMember(Name),
    /// The node has shut down, or its thread has died. It leads nothing.
    #[error("the node has stopped")]
    Stopped,
    /// The system refused a thread, a timer or random bytes.
    #[error("cannot start the node: {0}")]
    System(io::Error),
}

/// Why a state directory cannot be used. Its contents are never changed on account of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The directory or a file in it cannot be read or written.
    #[error("cannot {action} {}: {cause}; fix its permissions or space, or choose another state directory", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// The system's error.
        cause: io::Error,
    },
    /// Another node runs in the directory.
    #[error("{} is in use by {holder}, so process {} cannot use it; stop that one, or give this one its own name and state directory", path.display(), std::process::id())]
    Locked {
        /// The directory.
        path: PathBuf,
        /// The node and process that hold it.
        holder: String,
    },
    /// The state file is damaged.
    #[error("{} is corrupt: {problem}; move it away, and the node will rejoin from the other voters (an older copy is not safe to restore)", path.display())]
    Corrupt {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A later version of Doyen wrote the state file.
    #[error("{} has format {format}, from a later version of Doyen; run that version", path.display())]
    LaterFormat {
        /// The file.
        path: PathBuf,
        /// Its format.
        format: u32,
    },
    /// The state file is another node's.
    #[error("{} belongs to the node {owner}, and this is {node}; give each node its own state directory", path.display())]
    OtherNode {
        /// The file.
        path: PathBuf,
        /// The node that wrote it.
        owner: Name,
        /// The node that tried to use it.
        node: Name,
    },
    /// [`crate::recover`] found no state.
    #[error("{} does not exist, so there is nothing to recover; check the state directory", path.display())]
    Absent {
        /// The file.
        path: PathBuf,
    },
}
