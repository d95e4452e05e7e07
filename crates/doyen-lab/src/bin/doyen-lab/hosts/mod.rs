//! Hosts on a switch, and what can go wrong with them. Nothing here knows about Doyen.

mod delay;
mod host;
mod namespace;
mod network;
mod process;

pub use delay::Delay;
pub use host::Host;
pub use namespace::output;
pub use network::{Network, Rule};
pub use process::{Process, Usage};
