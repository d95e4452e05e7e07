//! The `doyen` binary, tested as real processes on loopback. Nothing here needs root.

mod demo;
mod faults;
mod running;
mod support;
