//! The `doyen` binary, tested as real processes on loopback. Nothing here needs root.

mod demo;
mod faults;
mod health;
mod hooks;
mod lock;
mod privileged;
mod running;
mod schedule;
mod support;
mod terminal;
