//! Doyen for programs without an async runtime.
//!
//! Doyen's futures need no runtime, so [`Wait`] turns every one of them into a blocking call:
//!
//! ```
//! use std::time::Duration;
//! use doyen::blocking::Wait;
//!
//! # fn main() -> Result<(), doyen::Error> {
//! # let cluster = doyen::testing::Cluster::start(["a"]).wait()?;
//! # let node = cluster.node("a");
//! let lead = node.election("relay").campaign().wait()?;
//! for _batch in 0..3 {
//!     // One step of the work goes here. Then a pause, which a loss cuts short.
//!     if lead.lost().wait_for(Duration::from_millis(5)).is_some() {
//!         break;
//!     }
//! }
//! lead.resign();
//! # Ok(()) }
//! ```

use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::{Changes, Election, Error, Leadership};

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Blocks the calling thread on a future. Do not use it inside an async task.
pub trait Wait: Future + Sized {
    /// Waits for the output.
    fn wait(self) -> Self::Output {
        let output = self.wait_for(Duration::MAX);
        output.expect("a wait without a limit does not time out")
    }

    /// Waits for the output, or drops the future after `limit`. A campaign is then withdrawn.
    fn wait_for(self, limit: Duration) -> Option<Self::Output> {
        let end = Instant::now().checked_add(limit);
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let mut future = pin!(self);
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return Some(output);
            }
            match end {
                Some(end) => thread::park_timeout(end.checked_duration_since(Instant::now())?),
                None => thread::park(),
            }
        }
    }
}

impl<F: Future> Wait for F {}

/// Calls `work` each time that this node leads, until it returns [`ControlFlow::Break`].
///
/// A thread cannot be cancelled: `work` must check [`Leadership::is_valid`] between steps that are
/// shorter than the grace, and return [`ControlFlow::Continue`] once that is false. The lease is
/// released when it has returned and every clone is gone, and the node then campaigns again.
///
/// # Errors
///
/// Those of [`Election::campaign`].
pub fn run_while_leader<T>(
    election: &Election,
    mut work: impl FnMut(&Leadership) -> ControlFlow<T>,
) -> Result<T, Error> {
    loop {
        let lead = election.campaign().wait()?;
        let on_any_exit = lead.step_down_on_drop();
        if let ControlFlow::Break(output) = work(&lead) {
            return Ok(output);
        }
        drop(on_any_exit);
        lead.abandoned().wait();
    }
}

/// Turns a stream of changes into an iterator that blocks for each.
pub fn changes(mut changes: Changes) -> impl Iterator<Item = crate::Change> {
    std::iter::from_fn(move || changes.next().wait())
}
