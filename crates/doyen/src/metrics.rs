//! Numbers for a monitoring system.

use std::time::Duration;

use doyen_core::{Name, Reason};

/// A node's counters and gauges. Counters run from its start. No list grows with the elections.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Metrics {
    /// Whether the node takes its full part.
    pub ready: bool,
    /// The elections in which it campaigns or leads.
    pub campaigns: usize,
    /// The elections whose lease it holds.
    pub leading: usize,
    /// The time left of the lease that ends first, if it holds any.
    pub lease_left: Option<Duration>,
    /// The new leaders that it has seen, by why the previous leadership ended.
    pub changes: Vec<(Reason, u64)>,
    /// The times that it claimed a lease without being nominated, after a long vacancy.
    pub backstops: u64,
    /// The number of members that vote.
    pub voters: usize,
    /// The voters that answer, this node included.
    pub voters_reachable: usize,
    /// The last round trip to each member that answers.
    pub round_trips: Vec<(Name, Duration)>,
    /// How late the node's thread was for its latest timer.
    pub loop_lag: Duration,
    /// The latest that it has ever been.
    pub loop_lag_max: Duration,
    /// Datagrams sent.
    pub packets_sent: u64,
    /// Datagrams received.
    pub packets_received: u64,
    /// Bytes sent, without IP and UDP headers.
    pub bytes_sent: u64,
    /// Bytes received, without IP and UDP headers.
    pub bytes_received: u64,
    /// Datagrams dropped, by a fixed set of causes.
    pub packets_dropped: Vec<(&'static str, u64)>,
    /// Writes of the state file that failed.
    pub state_write_failures: u64,
}
