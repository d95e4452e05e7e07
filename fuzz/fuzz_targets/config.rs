//! The settings file.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = doyen_cli::settings::Sources::default().parse(None, text);
});
