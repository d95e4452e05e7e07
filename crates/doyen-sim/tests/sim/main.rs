//! The simulator, and the protocol as the simulator sees it.

mod algorithms;
mod built_in;
mod costs;
mod faults;
mod format;
mod pictures;
mod promises;
mod world;

use doyen_sim::{Options, Report, Scenario};

const EVERYTHING: &str = include_str!("everything.scenario");

/// Runs a scenario that must keep the promises and meet its expectations.
#[track_caller]
fn passes(text: &str) -> Report {
    let scenario: Scenario = text
        .parse()
        .unwrap_or_else(|error| panic!("{error}\n{text}"));
    let report = doyen_sim::run(&scenario, Options::default());
    assert!(
        report.failures.is_empty(),
        "{}\n{scenario}",
        report.failures[0]
    );
    report
}
