//! Tells a node that has moved from a second process under a running node's name.
//!
//! When a new process turns up at a new address, both it and the known one are pinged. If both
//! answer, they run at the same time, and the younger is refused. Going by age lets every peer
//! refuse the same one, whichever it met first.

use std::net::SocketAddr;

use doyen_core::{Instant, Name};

use super::link::Link;
use super::local::Local;
use super::noise;
use super::report::DropCause;
use super::wire::Frame;

/// An older process runs under this node's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the node {name} already runs at {running}, so this second {name} at {refused} is refused; give each host its own name, or stop the other first"
)]
pub struct NameInUse {
    /// The name.
    pub name: Name,
    /// The address of the older process.
    pub running: SocketAddr,
    /// The address of this process, as a peer sees it.
    pub refused: SocketAddr,
}

pub struct Contest {
    pub newcomer: Link,
    nonce: u64,
    ping_at: Instant,
    ends: Instant,
}

impl Contest {
    /// Enough that a lossy link is not taken for a dead process.
    const PINGS: u32 = 16;

    pub fn new(now: Instant, local: &Local, newcomer: Link) -> Self {
        Self {
            newcomer,
            nonce: noise::random().max(1),
            ping_at: now,
            ends: now + local.pace.contest,
        }
    }

    /// Ends the wait, as the known process is evidently gone.
    pub fn cut_short(&mut self, now: Instant) {
        self.ends = now;
    }

    /// Leaves the winner in `known`, and says whether the contest is over.
    pub fn advance(
        &mut self,
        now: Instant,
        local: &mut Local,
        name: &Name,
        known: &mut Link,
    ) -> bool {
        let uptime = |link: &Link| link.pong.filter(|p| p.0 == self.nonce).map(|p| p.1);
        match (uptime(known), uptime(&self.newcomer)) {
            (Some(known_uptime), Some(newcomer_uptime)) => {
                if newcomer_uptime > known_uptime {
                    std::mem::swap(known, &mut self.newcomer);
                }
                let (running, refused) = (known.route.remote, self.newcomer.route.remote);
                if local.may_complain(now, DropCause::NameInUse) {
                    local.warn(format!(
                        "refused a second {name} at {refused}: it already runs at {running}"
                    ));
                }
                // If this is lost, the loser's next packet leads to another contest.
                self.newcomer.push(&Frame::NameInUse { running, refused });
                self.newcomer.advance(now, local);
                true
            }
            (Some(_), None) if now >= self.ends => true,
            (None, _) if now >= self.ends => {
                std::mem::swap(known, &mut self.newcomer);
                true
            }
            _ => {
                if now >= self.ping_at {
                    known.push(&Frame::Ping(self.nonce));
                    self.newcomer.push(&Frame::Ping(self.nonce));
                    self.ping_at = now + local.pace.contest / Self::PINGS;
                }
                self.newcomer.advance(now, local);
                false
            }
        }
    }

    pub fn poll_timeout(&self) -> Instant {
        self.ping_at.min(self.ends)
    }
}
