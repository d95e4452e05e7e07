//! Encrypted links between members, over one UDP port.
//!
//! [`machine::Links`] is a state machine with no IO: time and datagrams go in, messages and
//! datagrams come out. [`Network`] puts a socket and a resolver around it. Messages are opaque,
//! and may be lost or reordered, but are never forged or altered.

mod bulk;
mod contest;
mod dialer;
mod farewell;
mod fuzz;
mod link;
mod local;
mod machine;
mod network;
mod noise;
mod pace;
mod peer;
mod report;
mod resolver;
mod socket;
#[cfg(test)]
mod tests;
mod window;
mod wire;

pub use contest::NameInUse;
pub use farewell::Farewell;
pub use fuzz::fuzz_datagram;
pub use local::LinkEvent;
pub use network::{BindError, Network, Settings};
pub use report::LinkTrouble;
