//! The `doyen` binary, tested as real processes on loopback. Nothing here needs root.

mod faults;
mod running;
mod support;
