//! Leader election as a pure state machine. It does no IO: time and a seed come in, effects go out.
//!
//! A [`Node`] has two layers. *Nomination* (Bully, Ring or Invitation) answers who should lead, and
//! may be wrong for a while. The *lease* answers who may lead: a majority of voters, a deadline and
//! a fencing token.
//!
//! Programs that want to elect a leader use the `doyen` crate, which runs this one.

#![deny(missing_docs)]

mod admission;
mod config;
mod disk;
mod event;
mod ids;
mod lease;
mod local;
mod marks;
mod message;
mod node;
mod nomination;
mod peers;
mod request;
mod roster;
mod status;
mod stored;
mod time;
mod timers;
mod timing;

pub use config::*;
pub use event::*;
pub use ids::*;
pub use marks::*;
pub use message::*;
pub use node::Node;
pub use request::*;
pub use roster::*;
pub use status::*;
pub use stored::*;
pub use time::Instant;
