//! Whatever befalls the leader, its job is gone before the next starts. Each cluster's drop checks it.

use std::thread::sleep;
use std::time::Duration;

use doyen_lab::now;
use nix::sys::signal::Signal::{self, SIGCONT, SIGKILL, SIGSTOP, SIGTERM};

use crate::support::*;

/// A shell with a worker, and a recording grandchild in a session of its own. All ignore TERM.
const TREE: &str = r#"trap '' TERM; sleep 600 & (setsid "$JOB" "$RECORD" --drain 600000 &); wait"#;

#[test]
fn a_job_that_ignores_term_is_dead_before_the_next_when_its_node_is_cut_off() {
    let cluster = Cluster::running(&STUBBORN);
    let first = cluster.leader();
    cluster.cut_off(&first.host);
    assert_ne!(cluster.successor(&first).host, first.host);
}

/// Does something to the leader, and checks that all of its tree is gone when the next job starts.
fn the_tree_goes_first(fault: impl FnOnce(&mut Cluster, &str)) {
    let mut cluster = Cluster::of_three("stop-timeout = '100ms'", &["run", "sh", "-c", TREE]);
    let first = cluster.leader();
    let tree = descendants(cluster.node(&first.host).guard());
    assert!(tree.len() >= 3, "{tree:?}");
    fault(&mut cluster, &first.host);
    cluster.successor(&first);
    assert!(!tree.iter().copied().any(is_alive));
}

#[test]
fn a_deposed_node_clears_the_whole_tree() {
    the_tree_goes_first(|cluster, node| cluster.cut_off(node));
}

#[test]
fn a_node_that_is_told_to_stop_clears_the_whole_tree() {
    the_tree_goes_first(|cluster, node| cluster.node(node).signal(SIGTERM));
}

#[test]
fn the_guard_of_a_killed_or_frozen_node_clears_the_whole_tree() {
    for signal in [SIGKILL, SIGSTOP] {
        the_tree_goes_first(|cluster, node| cluster.node(node).signal(signal));
    }
}

#[test]
fn the_node_of_a_killed_or_frozen_guard_clears_the_whole_tree() {
    for signal in [SIGKILL, SIGSTOP] {
        the_tree_goes_first(|cluster, node| send(cluster.node(node).guard(), signal));
    }
}

#[test]
fn the_kernel_kills_the_jobs_group_when_neither_node_nor_guard_can() {
    let job = r#""$JOB" "$RECORD" --drain 600000 & wait"#;
    let faults: [(Signal, Signal); 4] = [
        (SIGKILL, SIGKILL),
        (SIGSTOP, SIGSTOP),
        (SIGKILL, SIGSTOP),
        (SIGSTOP, SIGKILL),
    ];
    for (to_node, to_guard) in faults {
        let mut cluster = Cluster::of_three("", &["run", "sh", "-c", job]);
        let first = cluster.leader();
        let node = cluster.node(&first.host);
        let guard = node.guard();
        let group = descendants(guard);
        // Both are stopped first, so that neither can act on the other's death.
        node.signal(SIGSTOP);
        send(guard, SIGSTOP);
        node.signal(to_node);
        send(guard, to_guard);
        assert_ne!(cluster.successor(&first).host, first.host);
        assert!(!group.into_iter().any(is_alive));
    }
}

#[test]
fn a_killed_node_is_replaced_without_waiting_for_its_lease() {
    let mut cluster = Cluster::of_three("lease = '2s'", &["run", "$JOB"]);
    let first = cluster.leader();
    cluster.await_ready();
    cluster.node(&first.host).signal(SIGKILL);
    let second = cluster.successor(&first);
    wait_until("the guard's release to be the reason", || {
        cluster.json(&second.host, "status")["reason"] == "node_died"
    });
}

#[test]
fn a_host_that_thaws_has_no_job_and_knows_that_it_does_not_lead() {
    let mut cluster = Cluster::running(&STUBBORN);
    let first = cluster.leader();
    let node = cluster.node(&first.host);
    let frozen = descendants(node.pid());
    node.signal_all(SIGSTOP);
    sleep(LEASE * 3);
    let second = cluster.successor(&first);
    assert!(second.token > first.token);
    let mut question = Process::spawn(&mut cluster.doyen(&first.host, &["is-leader"]));
    cluster.node(&first.host).signal_all(SIGCONT);
    assert_eq!(question.wait(), 1);
    assert!(!frozen.into_iter().any(is_alive));
    cluster.assert_running(&second);
}

#[test]
fn a_standby_whose_guard_is_frozen_or_killed_still_takes_over() {
    for signal in [SIGSTOP, SIGKILL] {
        let mut cluster = Cluster::running(&[]);
        let first = cluster.leader();
        cluster.await_ready();
        for name in cluster
            .names()
            .into_iter()
            .filter(|name| *name != first.host)
        {
            let guard = cluster.node(name).guard();
            let child = wait_for("the waiting child", || children(guard).pop());
            send(guard, signal);
            send(child, SIGSTOP);
        }
        cluster.node(&first.host).signal(SIGTERM);
        cluster.successor(&first);
        for name in cluster.names() {
            cluster.node(name).signal(SIGTERM);
            assert_eq!(cluster.node(name).wait(), 0);
        }
    }
}

#[test]
fn a_drain_may_outlast_the_lease_and_the_node_stops_serving_first() {
    let drain = LEASE * 3;
    let mut cluster = Cluster::running(&["--drain", &drain.as_millis().to_string(), "--exit", "3"]);
    let first = cluster.leader();
    let asked = now();
    cluster.node(&first.host).signal(SIGTERM);
    wait_until("the node to say that it does not lead", || {
        let answer = cluster.doyen(&first.host, &["is-leader"]).status();
        answer.unwrap().code() == Some(1)
    });
    cluster.assert_running(&first);
    let second = cluster.successor(&first);
    assert!(cluster.latest(&first).last >= asked + drain);
    assert_eq!(cluster.node(&first.host).wait(), 3);
    assert_eq!(cluster.json(&second.host, "status")["reason"], "shutdown");
}

#[test]
fn term_at_any_instant_around_an_election_leaves_no_job_behind() {
    let mut cluster = Cluster::new(&["a", "b", "c"], "lease = '200ms'");
    let marker = cluster.record.path().display().to_string();
    let is_left = |pid: i32| {
        let arguments = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&arguments).contains(&marker)
    };
    for round in 0..12 {
        cluster.start_all(&["run", "$JOB"]);
        let mut names = cluster.names();
        if round % 4 == 0 {
            sleep(Duration::from_millis(round * 25));
        } else {
            // The leader goes first, so that the others are caught as they take over.
            let leader = cluster.leader().host;
            names.sort_by_key(|name| *name != leader);
        }
        for name in &names {
            cluster.node(name).signal(SIGTERM);
            sleep(Duration::from_micros(round * round * 40));
        }
        for name in names {
            // One that has only just started has no handler yet.
            let code = cluster.node(name).wait();
            assert!(code == 0 || round % 4 == 0 && code == 143, "{code}");
        }
        let ended = now();
        wait_until("every process to be gone", || !processes().any(is_left));
        assert_eq!(cluster.record.running_after(ended), []);
    }
}
