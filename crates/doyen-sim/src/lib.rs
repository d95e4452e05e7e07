//! A deterministic simulator for Doyen. It runs the core that the daemon runs, on a virtual network
//! with virtual clocks and disks, and checks the promises at every step.
//!
//! ```
//! use doyen_sim::{Options, Scenario};
//!
//! let scenario: Scenario = "nodes 1..5\nat 0s crash 5\nat 3s expect leader 4".parse()?;
//! let report = doyen_sim::run(&scenario, Options::default());
//! assert_eq!(report.failures, []);
//! # Ok::<(), doyen_sim::ParseError>(())
//! ```
#![deny(missing_docs)]

mod built_in;
mod checker;
pub mod compare;
pub mod draw;
pub mod fuzz;
pub mod graphs;
mod narration;
mod report;
mod scenario;
mod trace;
mod world;

pub use built_in::BuiltIn;
pub use report::*;
pub use scenario::*;
pub use trace::*;
pub use world::{Options, World};

/// Runs a scenario to its end, or until a promise is broken.
pub fn run(scenario: &Scenario, options: Options) -> Report {
    World::new(scenario, options).finish()
}
