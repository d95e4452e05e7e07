//! Leader election as a pure state machine.

mod config;
mod ids;
mod roster;
mod time;

pub use config::*;
pub use ids::*;
pub use roster::*;
pub use time::Instant;
