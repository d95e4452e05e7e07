//! doyen

mod address;
mod key;
mod links;

pub use address::{Address, AddressError, DEFAULT_PORT, addresses_of, parse_member, parse_peers};
pub use key::{Key, KeyError, KeyRing};
pub use links::{
    BindError, DropCause, Farewell, LinkTrouble, NameInUse, PeerLink, Traffic, fuzz_datagram,
};
