//! Fault suites and benchmarks for Doyen, on hosts in network namespaces.
//!
//! Nothing here trusts what a node says of itself. Each job writes to a [`Record`], and the
//! [`Verdict`] on that record decides.

pub mod job;
mod judge;
mod record;

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};

pub use job::now;
pub use judge::{Pair, Verdict};
pub use record::{JOB, Record, Run};

/// Polls until `probe` finds `what`, for at most `limit`.
pub fn wait_for<T>(what: &str, limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Result<T> {
    let start = now();
    loop {
        let waited = now() - start;
        if let Some(found) = probe() {
            return Ok(found);
        }
        ensure!(waited < limit, "waited {limit:?} in vain for {what}");
        thread::sleep((waited / 8).clamp(Duration::from_millis(2), Duration::from_millis(50)));
    }
}
