//! Each slot of a schedule starts at most once, and none is passed over in silence.

use std::collections::{BTreeMap, BTreeSet};

use doyen_lab::{Run, now};
use nix::sys::signal::Signal::{SIGKILL, SIGSTOP, SIGTERM};

use crate::support::*;

fn each_second(milliseconds: u64) -> Cluster {
    let command = format!("[$JOB, '--label', 'DOYEN_SLOT', '--for', '{milliseconds}']");
    let settings = format!("[elections.default]\nschedule = '* * * * * *'\ncommand = {command}");
    Cluster::of_three(&settings, &["serve"])
}

fn slot(run: &Run) -> u64 {
    run.label.as_ref().unwrap().parse().unwrap()
}

/// What the histories of all the nodes say of each slot.
fn outcomes(cluster: &Cluster) -> BTreeMap<u64, BTreeSet<String>> {
    let mut outcomes = BTreeMap::<_, BTreeSet<_>>::new();
    for node in cluster.names() {
        let history = cluster.json(node, "history");
        for change in history.as_array().into_iter().flatten() {
            if let (Some(slot), Some(outcome)) =
                (change["slot_ms"].as_u64(), change["outcome"].as_str())
            {
                outcomes
                    .entry(slot / 1000)
                    .or_default()
                    .insert(outcome.into());
            }
        }
    }
    outcomes
}

fn await_outcome(cluster: &Cluster, slot: u64, outcome: &str) {
    wait_until(&format!("slot {slot} to be {outcome}"), || {
        outcomes(cluster)
            .get(&slot)
            .is_some_and(|all| all.contains(outcome))
    });
}

fn assert_each_slot_is_accounted_for(cluster: &Cluster) {
    let slots: Vec<_> = cluster.record.runs().iter().map(slot).collect();
    assert!(
        slots.is_sorted_by(|earlier, later| earlier < later),
        "{slots:?}"
    );
    let outcomes = outcomes(cluster);
    for slot in slots[0]..slots[slots.len() - 1] {
        let said = |outcome| outcomes.get(&slot).is_some_and(|all| all.contains(outcome));
        let ran = slots.contains(&slot);
        assert!(
            ran || said("missed") || said("interrupted"),
            "{slot}: {outcomes:?}"
        );
        assert!(!(ran && said("missed")), "{slot}: {outcomes:?}");
    }
}

#[test]
fn a_handover_within_a_slot_does_not_run_it_again_and_every_node_shows_the_last_run() {
    let cluster = each_second(50);
    let mut run = cluster.record.wait(LIMIT, |_| true).unwrap();
    for _ in 0..2 {
        await_outcome(&cluster, slot(&run), "succeeded");
        let moved = cluster.doyen(&run.host, &["transfer"]).output().unwrap();
        assert!(moved.status.success(), "{moved:?}");
        let next = cluster.record.started_after(now(), LIMIT).unwrap();
        assert_ne!(next.host, run.host);
        run = next;
    }
    assert_each_slot_is_accounted_for(&cluster);
    for node in cluster.names() {
        wait_until("the last and the next run", || {
            let shown = &cluster.json(node, "status")["jobs"][0]["schedule"];
            let last = shown["last"]["slot_ms"].as_u64();
            last >= Some(slot(&run) * 1000) && shown["next_ms"].as_u64() > last
        });
    }
}

#[test]
fn a_run_that_is_stopped_or_whose_node_dies_is_reported_and_not_repeated() {
    let mut cluster = each_second(600_000);
    let mut run = cluster.leader();
    for signal in [SIGKILL, SIGTERM] {
        cluster.node(&run.host).signal(signal);
        cluster.node(&run.host).wait();
        let next = cluster.successor(&run);
        cluster.start(&run.host, &["serve"]);
        await_outcome(&cluster, slot(&run), "interrupted");
        run = next;
    }
    assert_each_slot_is_accounted_for(&cluster);
}

#[test]
fn slots_in_a_vacancy_are_reported_as_missed() {
    let mut cluster = each_second(0);
    let first = cluster.record.wait(LIMIT, |_| true).unwrap();
    await_outcome(&cluster, slot(&first), "succeeded");
    for node in cluster.names() {
        cluster.node(node).signal_all(SIGSTOP);
    }
    std::thread::sleep(std::time::Duration::from_secs(2));
    cluster.start_all(&["serve"]);
    let late = cluster.record.started_after(now(), LIMIT).unwrap();
    await_outcome(&cluster, slot(&late) - 1, "missed");
    assert_each_slot_is_accounted_for(&cluster);
}

#[test]
fn a_run_that_fails_is_reported_and_the_next_still_comes() {
    let mut cluster = Cluster::new(&["a"], "");
    let job = ["$JOB", "--label", "DOYEN_SLOT", "--for", "0", "--exit", "4"];
    cluster.start(
        "a",
        &[&["run", "--schedule", "* * * * * *"][..], &job].concat(),
    );
    let first = cluster.record.wait(LIMIT, |_| true).unwrap();
    await_outcome(&cluster, slot(&first), "failed");
    assert_eq!(cluster.successor(&first).token, first.token);
}
