//! The world does what a scenario says, and its expectations can fail.

use std::time::Duration;

use doyen_sim::{Action, Detail, FailureKind, Links, Options, Report, Scenario};

use crate::{EVERYTHING, passes};

const TRACED: Options = Options {
    trace: Some(Detail::Heartbeats),
    states: true,
    bytes: true,
    max_events: 1_000_000,
    max_trace: 1_000_000,
};

fn run(text: &str, options: Options) -> Report {
    doyen_sim::run(&text.parse().unwrap(), options)
}

#[test]
fn a_seed_decides_everything() {
    let report = run(EVERYTHING, TRACED);
    assert_eq!(
        report.ended,
        Duration::from_secs(35),
        "{:?}",
        report.failures.last()
    );
    assert!(report == run(EVERYTHING, TRACED));
    assert!(report.trace != run(&EVERYTHING.replace("seed 7", "seed 8"), TRACED).trace);
}

#[test]
fn recording_changes_nothing() {
    let (traced, plain) = (run(EVERYTHING, TRACED), run(EVERYTHING, Options::default()));
    assert_eq!(
        (traced.leaderships, traced.events),
        (plain.leaderships, plain.events)
    );
}

#[test]
fn an_added_step_changes_nothing_before_it() {
    let (mut scenario, at): (Scenario, _) = (EVERYTHING.parse().unwrap(), Duration::from_secs(9));
    let before = |scenario: &Scenario| {
        let mut beats = doyen_sim::run(scenario, TRACED).trace.unwrap().beats;
        let later = beats.split_off(beats.partition_point(|beat| beat.at < at));
        (beats, later)
    };
    let (plain, branched) = (
        before(&scenario),
        before(scenario.at(at, Action::Cut(Links::ALL))),
    );
    assert!(plain.0 == branched.0 && plain.1 != branched.1);
}

#[test]
fn each_kind_of_expectation_can_fail_and_names_its_line() {
    for (expectation, found) in [
        ("leader 3", "2 leads"),
        ("no leader", "2 leads"),
        ("one leader among 1", "2 leads"),
        ("groups 1 | 2", "they are 1,2 under 2"),
        ("new groups since 2s", "remains"),
        ("no sent", "the count is"),
        ("at most 0 accept delivered", "the count is 1"),
        ("no messages", "the count is"),
        ("no change", "the count is 1"),
        ("at least 1 overlap", "the count is 0"),
        ("1 backstop", "the count is 0"),
        ("1 mark", "the count is 0"),
        ("1 refusal", "the count is 0"),
        ("node 3 is ready", "3 is down"),
        ("node 1 is quiet", "1 is ready"),
        ("node 1 is drained", "1 is free to stand"),
        ("node 1 follows 3", "1 follows 2"),
        ("node 1 has voters 1,2", "1 has voters 1..3"),
        ("node 1 awaits 3", "1 awaits nobody"),
        ("node 1 cannot reach 2", "1 gets no answer from 3"),
        ("node 1 disagrees with 2", "1 disagrees with nobody"),
    ] {
        let text =
            format!("nodes 1..3\nalgorithm invitation\nat 0s crash 3\nat 3s expect {expectation}");
        let failures = run(&text, Options::default()).failures;
        let [failure] = &failures[..] else {
            panic!("{expectation}: {failures:?}")
        };
        assert_eq!(
            (failure.kind, failure.line),
            (FailureKind::Expectation, Some(4))
        );
        assert!(failure.text.contains(found), "{failure}");
    }
}

#[test]
fn a_clock_far_outside_the_assumption_is_caught_as_an_overlap() {
    for fault in ["pause 3", "crash 3"] {
        let report = run(
            &format!("nodes 1..3\nat 0s drift -50% on 3\nat 1s {fault}"),
            Options::default(),
        );
        assert_eq!(
            report.failures.first().map(|failure| failure.kind),
            Some(FailureKind::Overlap)
        );
    }
}

#[test]
fn a_cluster_founded_anew_in_the_past_is_caught_by_its_tokens() {
    let report = run(
        "nodes 1..3\nat 0s wipe all\nat 0s wall-clock -24h\nat 5s recover all",
        Options::default(),
    );
    assert_eq!(
        report.failures.first().map(|failure| failure.kind),
        Some(FailureKind::TokenOrder)
    );
}

#[test]
fn work_runs_until_it_has_stopped_or_its_deadline_has_come() {
    let end = |lines: &str| {
        let report = passes(&format!("nodes 1..3\npriority 0\n{lines}"));
        (
            report.leaderships[0].ended.unwrap().0.as_millis(),
            report.leaderships[1].began.unwrap().as_millis(),
        )
    };
    assert_eq!(end("stop-time 4s\nat 0s stop 3"), (4000, 4000));
    assert_eq!(end("stop-time 200ms\nat 0s kill 3"), (200, 200));
    for fault in ["kill 3", "pause 3", "isolate 3"] {
        let (stopped, _) = end(&format!("stop-time 4s\nat 0s {fault}"));
        assert!((1200..=1350).contains(&stopped), "{fault}: {stopped}");
    }
}

#[test]
fn a_write_lands_half_way_or_not_at_all() {
    for (trigger, drained) in [("writes", false), ("has written", true)] {
        let report = passes(&format!(
            "nodes 1..3\nat 0s drain 3\nwhen 3 {trigger}: crash 3\nat 10s recover 3\nend 20s"
        ));
        assert_eq!(
            report.leaderships.last().unwrap().node,
            if drained { 2 } else { 3 }
        );
    }
}

#[test]
fn links_lose_and_double_their_share() {
    for (condition, share) in [("loss 20%", 0.8), ("duplicate 30%", 1.3)] {
        let report = passes(&format!("nodes 1..5\nat 0s {condition}\nend 100s"));
        let beats = report
            .traffic
            .0
            .iter()
            .find(|tally| tally.kind == "heartbeat")
            .unwrap();
        assert!(
            (beats.delivered as f64 / beats.sent as f64 - share).abs() < 0.04,
            "{beats:?}"
        );
    }
}

#[test]
fn a_run_or_a_trace_past_its_limit_ends_with_a_failure() {
    for options in [
        Options {
            max_events: 5000,
            ..TRACED
        },
        Options {
            max_trace: 500,
            ..TRACED
        },
    ] {
        let report = run("nodes 1..3\nend 8000h", options);
        assert_eq!(
            report.failures.last().map(|failure| failure.kind),
            Some(FailureKind::Limit)
        );
    }
}

#[test]
fn a_cluster_that_cannot_start_says_so() {
    for text in ["nodes 1..3\ndown 3", "nodes 1..3\nrole non-voter"] {
        assert_eq!(
            run(text, Options::default()).failures[0].kind,
            FailureKind::Unsettled
        );
    }
}
