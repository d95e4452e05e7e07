//! The promises, under random histories, the histories that once broke them, and every link graph.

use std::path::Path;

use doyen_core::Algorithm;
use doyen_sim::fuzz::{Findings, history, judge, search, shrink, tamper};
use doyen_sim::graphs::{self, Case};
use doyen_sim::{FailureKind, Scenario};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn assert_kept(findings: &Findings) {
    if let Some(found) = &findings.counterexample {
        panic!("{}\n{}", found.scenario, found.failure);
    }
}

#[test]
fn random_histories_keep_every_promise_through_every_kind_of_event() {
    let findings = search(0..1000, &|| ());
    assert_kept(&findings);
    assert_eq!(findings.runs, 1000);
    assert_eq!(findings.sights.len(), 16, "{:#?}", findings.sights);
}

#[test]
fn histories_that_once_broke_a_promise_keep_it() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/found");
    for file in directory.read_dir().unwrap() {
        let path = file.unwrap().path();
        let scenario = std::fs::read_to_string(&path).unwrap().parse().unwrap();
        assert_eq!(judge(&scenario).failures, [], "{}", path.display());
    }
}

#[test]
fn a_history_written_as_text_reads_back_the_same() {
    for scenario in (0..2000).map(history) {
        assert_eq!(scenario.to_string().parse::<Scenario>().unwrap(), scenario);
    }
}

#[test]
fn shrinking_keeps_only_what_a_failure_needs() {
    // One clock runs at half the speed of the others, which is far outside the assumptions.
    let text = "nodes 1..3\ndrift -50% on 3\nstop-time 5s\nduplicate 10%\nat 0s restart 1\n\
                at 3s isolate 3\nat 4s pause 3\nat 8s heal\nat 9s crash 2";
    let overlaps = |s: &Scenario| {
        judge(s)
            .failures
            .iter()
            .any(|f| f.kind == FailureKind::Overlap)
    };
    let small = shrink(text.parse().unwrap(), overlaps);
    assert!(overlaps(&small));
    assert_eq!(small.steps.len(), 1, "{small}");
    assert!(!small.to_string().contains("duplicate"), "{small}");
}

#[test]
fn every_link_graph_with_a_majority_has_one_stable_leader() {
    for &algorithm in Algorithm::ALL {
        for &case in Case::of(algorithm) {
            // `doyen sim graphs` runs the other cases on five nodes too.
            let large = matches!(case, Case::Running | Case::Groups).then_some((5, 1024));
            for (nodes, count) in large.into_iter().chain([(3, 8)]) {
                let findings = graphs::check(nodes, algorithm, case, &|| ());
                assert_kept(&findings);
                assert_eq!(findings.runs, count);
            }
        }
    }
}

#[test]
fn damaged_messages_never_panic_a_node() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for _ in 0..500 {
        tamper(&(0..2000).map(|_| random.random()).collect::<Vec<u8>>());
    }
}

#[test]
fn damaged_scenarios_are_refused_or_read_back_the_same() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut accepted = 0;
    for seed in 0..5000 {
        let mut text = history(seed).to_string().into_bytes();
        let [to, from] = [(); 2].map(|()| random.random_range(0..text.len()));
        text[to] = text[from];
        if let Ok(scenario) = String::from_utf8_lossy(&text).parse::<Scenario>() {
            assert_eq!(scenario.to_string().parse().ok(), Some(scenario));
            accepted += 1;
        }
    }
    assert!((100..4900).contains(&accepted), "{accepted}");
}
