//! Datagrams, with and without the cluster's key.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| doyen::fuzz_datagram(data));
