//! Cuts, crashes and freezes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use doyen::testing::Cluster;
use doyen::{Algorithm, Change, Error, Node, Quorum, Reason};
use tokio::time::sleep;

use crate::hosts::{Hosts, LEASE};
use crate::{hears, lead, leaders, soon, stand, status_when};

#[tokio::test]
async fn a_leader_that_is_cut_off_is_past_its_deadline_before_the_next_starts() {
    let cluster = Cluster::start(["a", "b", "c"]).await.unwrap();
    let first = lead(&cluster.node("a"), "default").await;
    hears(&cluster.node("c"), &first).await;
    cluster.isolate("a");
    let second = lead(&cluster.node("b"), "default").await;
    assert!(first.deadline() < doyen::now());
    assert_eq!(soon(first.lost()).await, Reason::LostMajority);
    assert_eq!(soon(first.renewed(first.deadline())).await, None);

    hears(&cluster.node("c"), &second).await;
    let change = leaders(&cluster.node("c")).await.pop().unwrap();
    assert_eq!(change.reason, Reason::Silent);
    assert_eq!(change.previous.unwrap().as_str(), "a");
    assert!(change.gap_ms.unwrap() > 100.0);
    let metrics = cluster.node("c").metrics().await.unwrap();
    assert!(metrics.changes.contains(&(Reason::Silent, 1)));
}

#[tokio::test]
async fn a_leadership_runs_out_by_the_clock_while_its_node_is_frozen() {
    let cluster = Cluster::start(["a", "b", "c"]).await.unwrap();
    let a = cluster.node("a");
    let first = lead(&a, "default").await;
    cluster.freeze("a", a.lease() * 4);
    let second = lead(&cluster.node("b"), "default").await;
    assert!(!first.is_valid());
    assert!(!a.election("default").is_leader().await);
    hears(&a, &second).await;
    assert!(!first.is_valid() && second.is_valid());
}

#[tokio::test]
async fn the_death_of_the_thread_reads_as_not_leader() {
    let cluster = Cluster::start(["a", "b", "c"]).await.unwrap();
    let (a, election) = (cluster.node("a"), cluster.node("a").election("default"));
    let (first, mut changes) = (lead(&a, "default").await, a.changes());
    let (waiter, ()) = tokio::join!(election.campaign(), async { cluster.crash("a") });
    assert!(matches!(waiter, Err(Error::Stopped)));
    assert_eq!(soon(first.lost()).await, Reason::NodeDied);
    assert!(!first.is_valid() && !election.is_leader().await);
    assert!(matches!(soon(a.ready()).await, Err(Error::Stopped)));
    while soon(changes.next()).await.is_some() {}

    let again = cluster.restart("a").await.unwrap();
    assert!(lead(&again, "default").await.token() > first.token());
}

#[tokio::test]
async fn a_program_that_blocks_its_whole_runtime_for_five_leases_causes_no_election() {
    let hosts = Hosts::new();
    let [a, b, c] = hosts.start("abc").await;
    let first = lead(&a, "default").await;
    hears(&c, &first).await;
    let _rival = stand(&b, "default").await;
    std::thread::sleep(LEASE * 5);
    assert!(first.is_valid());
    for node in [&a, &b, &c] {
        assert_eq!(leaders(node).await.len(), 1);
    }
}

#[tokio::test]
async fn without_a_quorum_each_side_has_a_group_and_a_leader_until_they_merge() {
    let classic = |builder: doyen::Builder| {
        builder
            .algorithm(Algorithm::Invitation)
            .quorum(Quorum::None)
    };
    let cluster = Cluster::start_with(["a", "b", "c", "d"], classic)
        .await
        .unwrap();
    let (a, d) = (cluster.node("a"), cluster.node("d"));
    let in_group_of = async |node: &Node, size| {
        let status = status_when(node, |s| {
            s.group.as_ref().is_some_and(|g| g.members.len() == size)
        });
        status.await.group.unwrap()
    };
    let whole = in_group_of(&a, 4).await;
    let mut changes = a.changes();
    cluster.partition(["a", "b"]);
    let half = in_group_of(&a, 2).await;
    assert_eq!(half.coordinator.as_str(), "b");
    assert_ne!(half.id, whole.id);
    while soon(changes.next()).await.unwrap() != Change::Group(half.clone()) {}

    let (low, high) = (lead(&a, "default").await, lead(&d, "default").await);
    assert!(low.is_valid() && high.is_valid());
    assert_eq!(low.token(), None);
    cluster.heal();
    assert_eq!(soon(low.lost()).await, Reason::Outranked);
    assert_ne!(in_group_of(&a, 4).await.id, whole.id);
    assert!(high.is_valid());
}

#[tokio::test]
async fn work_never_overlaps_and_tokens_rise_through_a_run_of_faults() {
    let short = |builder: doyen::Builder| builder.lease(Duration::from_millis(100));
    let cluster = Cluster::start_with(["a", "b", "c"], short).await.unwrap();
    let writes = Arc::new(Mutex::new(Vec::new()));
    let work_on = |node: Node| {
        let writes = writes.clone();
        let write = move |lead: doyen::Leadership| {
            let writes = writes.clone();
            async move {
                loop {
                    writes
                        .lock()
                        .unwrap()
                        .push((lead.token(), lead.node().name().clone()));
                    sleep(Duration::from_millis(1)).await;
                }
            }
        };
        tokio::spawn(async move {
            node.election("default")
                .run_while_leader::<(), _>(write)
                .await
        });
    };
    cluster.nodes().into_iter().for_each(work_on);
    let write_after = async |token| loop {
        sleep(Duration::from_millis(2)).await;
        if let Some(last) = writes.lock().unwrap().last().filter(|last| last.0 > token) {
            break last.clone();
        }
    };
    let mut last = soon(write_after(None)).await;
    for round in 0..12 {
        let leader = last.1.as_str();
        match round % 4 {
            0 => cluster.isolate(leader),
            1 => cluster.freeze(leader, Duration::from_millis(200)),
            2 => work_on(cluster.restart(leader).await.unwrap()),
            _ => ["a", "b", "c"]
                .iter()
                .for_each(|from| cluster.cut(from, leader)),
        }
        last = soon(write_after(last.0)).await;
        cluster.heal();
        cluster.lose(0.1);
    }
    let writes = writes.lock().unwrap();
    assert!(writes.is_sorted_by(|earlier, later| earlier.0 < later.0 || earlier == later));
}
