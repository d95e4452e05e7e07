//! Faults that election tools have met in the field. Each file in `tests/faults` runs under every
//! algorithm, on a quiet network and on rough ones.

use std::fs;
use std::time::Duration;

use doyen_core::Algorithm;
use doyen_sim::{Action, Condition, Links, Options, Scenario};

fn run_all(algorithm: Algorithm) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults");
    let mut paths: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    assert!(paths.len() > 30);
    let mut failures = Vec::new();
    for path in paths {
        let name = path.file_name().unwrap().display();
        let text = fs::read_to_string(&path).unwrap();
        let plain: Scenario = text
            .parse()
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(plain.to_string().parse().as_ref(), Ok(&plain), "{name}");
        let failed = (0..5).find_map(|seed| {
            let mut scenario = Scenario {
                algorithm,
                seed,
                ..plain.clone()
            };
            if seed > 0 {
                let delay = Condition::Delay {
                    base: Duration::from_millis(1),
                    jitter: Duration::from_millis(5),
                };
                let rough = [delay, Condition::Duplicate(50_000)];
                scenario
                    .setup
                    .extend(rough.map(|shape| Action::Shape(Links::ALL, shape)));
            }
            let report = doyen_sim::run(&scenario, Options::default());
            Some(format!("{name}, seed {seed}: {}", report.failures.first()?))
        });
        failures.extend(failed);
    }
    assert!(
        failures.is_empty(),
        "under {algorithm}:\n{}",
        failures.join("\n")
    );
}

#[test]
fn bully_withstands_every_fault() {
    run_all(Algorithm::Bully);
}

#[test]
fn ring_withstands_every_fault() {
    run_all(Algorithm::Ring);
}

#[test]
fn invitation_withstands_every_fault() {
    run_all(Algorithm::Invitation);
}
