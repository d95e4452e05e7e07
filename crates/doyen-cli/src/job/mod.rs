//! Runs an election's job while this node leads.

mod program;
mod schedule;
mod spec;

pub use schedule::Schedule;
pub use spec::{Argv, Check, OnExit, Probe, Spec, parse_signal};

mod placeholder;
pub use placeholder::*;
