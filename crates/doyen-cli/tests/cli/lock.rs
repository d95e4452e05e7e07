//! `doyen lock`.

use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use nix::sys::signal::Signal::{SIGCONT, SIGINT, SIGKILL, SIGSTOP, SIGTERM};

use crate::support::*;

fn lock(cluster: &Cluster, node: &str, arguments: &[&str]) -> Process {
    let mut command = cluster.doyen(node, &[&["lock", "door"], arguments].concat());
    Process::spawn(command.stderr(cluster.log_file(node)))
}

/// For tests in which no holder may lose its lock, however busy the machine is.
const LONG_LEASE: &str = "lease = '1.5s'";

fn serving(settings: &str) -> Cluster {
    let cluster = Cluster::of_three(settings, &["serve"]);
    cluster.await_ready();
    cluster
}

/// Reads the counter, dawdles, and appends the next value, so two at once would write one twice.
const INCREMENT: &str = r#"count=$(wc -l <counter); sleep 0.005
    echo $((count + 1)) $DOYEN_TOKEN $DOYEN_NODE >>counter"#;

/// Has every node increment the counter over and over during `meanwhile`. Gives the successes.
fn contend(cluster: &mut Cluster, meanwhile: impl FnOnce(&mut Cluster)) -> usize {
    /// Ends the loops even if the test fails.
    struct Finish<'a>(&'a AtomicBool);

    impl Drop for Finish<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }

    cluster.touch("counter");
    let finished = AtomicBool::new(false);
    let arguments = ["lock", "counter", "--timeout", "10s", "sh", "-c", INCREMENT];
    thread::scope(|scope| {
        let contender = |node| {
            let (mut command, finished) = (cluster.doyen(node, &arguments), &finished);
            scope.spawn(move || {
                let mut successes = 0;
                while !finished.load(Relaxed) {
                    successes += usize::from(command.output().unwrap().status.success());
                }
                successes
            })
        };
        let loops: Vec<_> = cluster.names().into_iter().map(contender).collect();
        let finish = Finish(&finished);
        meanwhile(cluster);
        drop(finish);
        loops.into_iter().map(|each| each.join().unwrap()).sum()
    })
}

/// Waits until each of these nodes has had the lock five more times.
fn await_turns(cluster: &Cluster, nodes: &[&str]) {
    let turns = |node: &str| cluster.read("counter").matches(node).count();
    let wanted: Vec<_> = nodes.iter().map(|node| (node, turns(node) + 5)).collect();
    for (node, wanted) in wanted {
        wait_until("a node's turns", || turns(node) >= wanted);
    }
}

#[test]
fn a_counter_under_the_lock_loses_no_update_through_faults_and_no_node_starves() {
    let mut cluster = serving("");
    let successes = contend(&mut cluster, |cluster| {
        await_turns(cluster, &["a", "b", "c"]);
        cluster.cut_off("a");
        await_turns(cluster, &["b", "c"]);
        cluster.heal("a");
        await_turns(cluster, &["a"]);
        cluster.node("b").signal(SIGSTOP);
        await_turns(cluster, &["a", "c"]);
        cluster.node("b").signal(SIGCONT);
        await_turns(cluster, &["b"]);
        cluster.start("c", &["serve"]);
        await_turns(cluster, &["a", "b", "c"]);
    });
    let counter = cluster.read("counter");
    let column = |index| -> Vec<u64> {
        let field = |line: &str| line.split(' ').nth(index).unwrap().parse().unwrap();
        counter.lines().map(field).collect()
    };
    let (values, tokens) = (column(0), column(1));
    assert!(
        values.iter().copied().eq(1..=values.len() as u64),
        "{counter}"
    );
    assert!(
        tokens.is_sorted_by(|earlier, later| earlier < later),
        "{counter}"
    );
    assert!(values.len() >= successes);
}

#[test]
fn waiters_on_other_nodes_get_their_turn_before_a_queue_on_one_is_done() {
    let cluster = serving(LONG_LEASE);
    let mut holder = lock(&cluster, "a", &["$JOB"]);
    cluster.leader();
    let brief = ["$JOB", "--for", "30"];
    let nodes = ["a", "a", "a", "a", "a", "a", "b", "c"];
    let waiters = nodes.map(|node| lock(&cluster, node, &brief));
    for node in ["b", "c"] {
        wait_until("a node to stand", || {
            let status = cluster.json(node, "status");
            let mut elections = status["elections"].as_array().into_iter().flatten();
            elections.any(|door| door["candidate"] == true)
        });
    }
    holder.signal(SIGTERM);
    assert_eq!(holder.wait(), 143);
    assert_eq!(waiters.map(|mut waiter| waiter.wait()), [0; 8]);
    let runs = cluster.record.runs();
    let early: BTreeSet<_> = runs[..5].iter().map(|run| run.host.as_str()).collect();
    assert_eq!(early.len(), 3, "{runs:?}");
}

#[test]
fn a_client_or_its_node_that_is_killed_or_frozen_never_overlaps_its_successor() {
    let mut cluster = serving("");
    let job = ["$JOB", STUBBORN[0], STUBBORN[1]];
    // The successor is on the same node in the first case, where only that node keeps them apart.
    let cases = [
        (SIGSTOP, false, "a"),
        (SIGKILL, false, "b"),
        (SIGSTOP, true, "b"),
        (SIGKILL, true, "c"),
    ];
    for (signal, to_node, next) in cases {
        let mut client = lock(&cluster, "a", &job);
        let first = cluster.leader();
        let mut successor = lock(&cluster, next, &["$JOB", "--for", "0"]);
        let victim = if to_node {
            cluster.node("a").pid()
        } else {
            client.pid()
        };
        send(victim, signal);
        assert_eq!(cluster.successor(&first).host, next);
        send(victim, SIGCONT);
        assert_eq!((client.wait(), successor.wait()), (137, 0));
    }
}

#[test]
fn the_code_is_the_commands_or_tells_why_it_did_not_run() {
    let cluster = serving(LONG_LEASE);
    let code = |arguments: &[&str]| lock(&cluster, "b", arguments).wait();
    assert_eq!(code(&["--timeout", "0", "--", "sh", "-c", "exit 7"]), 7);
    assert_eq!(code(&["no-such-program"]), 127);
    let mut holder = lock(&cluster, "a", &["$JOB"]);
    cluster.leader();
    assert_eq!(code(&["--timeout", "100ms", "$JOB"]), 124);
    assert_eq!(code(&["--timeout", "0", "$JOB"]), 124);
    holder.signal(SIGINT);
    assert_eq!(holder.wait(), 130);
    // Those that gave up have left no claim behind.
    assert_eq!(lock(&cluster, "c", &["true"]).wait(), 0);
    assert_eq!(cluster.record.runs().len(), 1);
}

#[test]
fn the_command_has_the_callers_descriptors_and_outlasts_a_lease() {
    let mut cluster = Cluster::new(&["a"], LONG_LEASE);
    cluster.start("a", &["serve"]);
    cluster.await_ready();
    fs::write(cluster.path("input"), "third\n").unwrap();
    let line = r#"echo first | "$DOYEN" lock door -- sh -c 'sleep 1.6; cat - /dev/fd/3' 3<input"#;
    let output = cluster.command("a", "sh").args(["-c", line]).output();
    assert_eq!(output.unwrap().stdout, b"first\nthird\n");
}

#[test]
fn a_command_that_is_stopped_for_a_lost_lock_does_not_count_as_a_success() {
    let mut cluster = serving(LONG_LEASE);
    let obedient = "trap 'exit 0' TERM; touch began; while :; do sleep 1; done";
    let mut holder = lock(&cluster, "a", &["sh", "-c", obedient]);
    wait_until("the command", || cluster.path("began").exists());
    cluster.node("a").signal(SIGTERM);
    assert_eq!(holder.wait(), 125);
}

#[test]
fn under_nohup_a_hang_up_does_not_reach_the_command() {
    let cluster = serving(LONG_LEASE);
    let command = "kill -HUP $0; sleep 0.3; exit 7";
    let line = r#"exec nohup "$DOYEN" lock door -- sh -c "$0" $$"#;
    let output = cluster
        .command("a", "sh")
        .args(["-c", line, command])
        .output();
    assert_eq!(output.unwrap().status.code(), Some(7));
}
