//! The diagrams. `UPDATE_DOCS=1` rewrites those in the docs.

use std::{env, fs};

use doyen_core::Algorithm;
use doyen_sim::compare::Case;
use doyen_sim::{BuiltIn, Detail, Options, Report, Scenario, draw};

fn traced(scenario: &Scenario, detail: Detail) -> Report {
    doyen_sim::run(
        scenario,
        Options {
            trace: Some(detail),
            ..Options::default()
        },
    )
}

fn assert_current(name: &str, picture: &str) {
    let path = format!(
        "{}/../../docs/images/{name}.svg",
        env!("CARGO_MANIFEST_DIR")
    );
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, picture).unwrap();
    }
    let current = fs::read_to_string(&path).is_ok_and(|old| old == picture);
    assert!(
        current,
        "{name}.svg is out of date: run `UPDATE_DOCS=1 cargo test -p doyen-sim pictures`"
    );
}

#[test]
fn the_diagrams_in_the_docs_are_current() {
    for name in [
        "bully",
        "ring",
        "invitation-split",
        "split-brain",
        "split-brain-lease",
    ] {
        let scenario = BuiltIn::named(name).unwrap().scenario();
        let report = traced(&scenario, Detail::Algorithm);
        assert_current(name, &draw::space_time(&scenario, &report).unwrap());
    }
}

#[test]
fn the_plot_in_the_docs_is_current() {
    let mut rows = Vec::new();
    for case in [Case::Best, Case::Worst, Case::Service] {
        for nodes in [3, 10, 30, 100] {
            rows.extend(
                Algorithm::ALL
                    .iter()
                    .map(|algorithm| case.measure(*algorithm, nodes).unwrap()),
            );
        }
    }
    assert_current("costs", &draw::plot(&rows));
}

#[test]
fn every_built_in_scenario_can_be_drawn() {
    for built_in in BuiltIn::ALL {
        let scenario = built_in.scenario();
        let report = traced(&scenario, Detail::Lease);
        let picture = draw::space_time(&scenario, &report).unwrap();
        assert!(
            !picture.contains("NaN") && !picture.contains("inf\""),
            "{}",
            built_in.name
        );
        let arrows = draw::mermaid(&scenario, &report)
            .unwrap()
            .lines()
            .filter(|l| l.starts_with("    n"))
            .count();
        assert_eq!(arrows, report.trace.unwrap().flights.len());
    }
}

#[test]
fn a_title_stays_text() {
    let scenario: Scenario = "title <script>a;b</script> %%{init}%%\nnodes 1..2"
        .parse()
        .unwrap();
    let report = traced(&scenario, Detail::Algorithm);
    assert!(
        !draw::space_time(&scenario, &report)
            .unwrap()
            .contains("<script")
    );
    let mermaid = draw::mermaid(&scenario, &report).unwrap();
    assert!(
        mermaid.contains("title #60;script#62;a#59;b") && !mermaid.contains('%'),
        "{mermaid}"
    );
}

#[test]
fn a_run_too_large_to_read_is_not_drawn() {
    let scenario: Scenario = "nodes 1..9\nend 1m".parse().unwrap();
    let drawn = draw::space_time(&scenario, &traced(&scenario, Detail::Heartbeats));
    assert!(matches!(drawn, Err(draw::Undrawable::Arrows(_))));
}
