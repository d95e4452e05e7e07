//! Damaged protocol messages, fed to running nodes.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| doyen_sim::fuzz::tamper(data));
