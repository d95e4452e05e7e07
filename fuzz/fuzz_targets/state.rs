//! The state file and the history file.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| doyen::fuzz_state_file(data));
