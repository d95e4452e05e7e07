//! The simulator, and the protocol as the simulator sees it.

mod built_in;
mod faults;
mod promises;
