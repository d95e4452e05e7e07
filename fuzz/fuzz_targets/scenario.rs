//! Scenario files. Whatever is accepted must survive being written and read again.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(scenario) = text.parse::<doyen_sim::Scenario>() {
        assert_eq!(scenario.to_string().parse().ok(), Some(scenario));
    }
});
