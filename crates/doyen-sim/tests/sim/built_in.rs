use doyen_core::Algorithm;
use doyen_sim::{BuiltIn, Options, Scenario};

#[test]
fn every_built_in_scenario_meets_its_expectations() {
    let mut failures = Vec::new();
    for built_in in BuiltIn::ALL {
        let scenario = built_in.scenario();
        assert!(
            !scenario.title.is_empty() && !scenario.about.is_empty(),
            "{}",
            built_in.name
        );
        // One that names no algorithm claims to hold for all three.
        let named = built_in.text.contains("\nalgorithm ");
        for &algorithm in if named {
            std::slice::from_ref(&scenario.algorithm)
        } else {
            Algorithm::ALL
        } {
            let report = doyen_sim::run(
                &Scenario {
                    algorithm,
                    ..scenario.clone()
                },
                Options::default(),
            );
            failures.extend(
                report
                    .failures
                    .iter()
                    .map(|f| format!("{} ({algorithm}): {f}", built_in.name)),
            );
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_scenario_file_is_built_in() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap();
    assert_eq!(files.count(), BuiltIn::ALL.len());
}
