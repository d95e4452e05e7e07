//! Campaigning, leading and letting go.

use std::collections::BTreeMap;
use std::future::pending;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use doyen::blocking::{self, Wait};
use doyen::testing::Cluster;
use doyen::{Algorithm, Change, Error, Node, Reason};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::hosts::{Hosts, LEASE};
use crate::{PATIENCE, hears, lead, leaders, soon, stand, status_when};

async fn three() -> (Cluster, [Node; 3]) {
    let cluster = soon(Cluster::start(["a", "b", "c"])).await.unwrap();
    let nodes = cluster.nodes().try_into().unwrap();
    (cluster, nodes)
}

#[tokio::test]
async fn three_nodes_elect_over_udp_and_hand_over_under_each_algorithm() {
    for &algorithm in Algorithm::ALL {
        let hosts = Hosts::new();
        let start = |name| hosts.builder(name, "abc").algorithm(algorithm).start();
        let [a, b, c] = [start('a').await, start('b').await, start('c').await].map(Result::unwrap);
        let first = lead(&a, "default").await;
        hears(&b, &first).await;
        let next = stand(&b, "default").await;
        assert!(a.election("default").is_leader().await);
        assert!(!b.election("default").is_leader().await);

        let token = first.token();
        first.resign();
        let second = next.await.unwrap();
        assert!(second.token() > token);
        let status = hears(&c, &second).await;
        assert_eq!(status.focus.reason, Reason::Resigned, "{algorithm}");
        assert_eq!(status.group.is_some(), algorithm == Algorithm::Invitation);
    }
}

#[tokio::test]
async fn the_lease_is_held_until_the_last_clone_is_dropped() {
    let (_cluster, [a, b, _]) = three().await;
    let first = lead(&a, "default").await;
    let mut next = stand(&b, "default").await;
    let straggler = first.clone();
    first.release(Reason::Unhealthy);

    assert!(!straggler.is_valid());
    assert!(!a.election("default").is_leader().await);
    assert_eq!(straggler.lost().await, Reason::Unhealthy);
    assert!(timeout(a.lease() * 3, &mut next).await.is_err());
    assert!(straggler.deadline() > doyen::now());

    drop(straggler);
    let second = next.await.unwrap();
    assert_eq!(hears(&a, &second).await.focus.reason, Reason::Unhealthy);
}

#[tokio::test]
async fn a_campaign_that_is_cancelled_never_wins() {
    let (_cluster, [a, b, c]) = three().await;
    let first = lead(&a, "default").await;
    let election = c.election("default");
    assert!(timeout(a.lease(), election.campaign()).await.is_err());
    assert!(!election.status().await.unwrap().focus.candidate);
    assert_eq!(c.metrics().await.unwrap().campaigns, 0);

    drop(first);
    let second = lead(&b, "default").await;
    hears(&a, &second).await;
    assert!(leaders(&c).await.iter().all(|change| !change.is_leader));
}

#[tokio::test]
async fn campaigners_on_one_node_take_turns_in_order_each_with_a_new_token() {
    let (_cluster, [a, ..]) = three().await;
    let mut holder = lead(&a, "lock").await;
    let mut waiters = Vec::new();
    for _ in 0..5 {
        waiters.push(stand(&a, "lock").await);
    }
    waiters.remove(2).abort();
    while !waiters.is_empty() {
        assert!(waiters.iter().all(|waiter| !waiter.is_finished()));
        let token = holder.token();
        drop(holder);
        holder = waiters.remove(0).await.unwrap();
        assert!(holder.token() > token);
    }
}

#[tokio::test]
async fn a_lock_has_one_holder_at_a_time_and_starves_no_node() {
    let hosts = Hosts::new();
    let nodes: [Node; 3] = hosts.start("abc").await;
    let turns = Arc::new(Mutex::new(Vec::new()));
    let held = Arc::new(AtomicBool::new(false));
    let workers = nodes.clone().map(|node| {
        let (turns, held) = (turns.clone(), held.clone());
        tokio::spawn(async move {
            let lock = node.election("counter").take_turns();
            while turns.lock().unwrap().len() < 150 {
                let lead = lock.campaign().await.unwrap();
                assert!(!held.swap(true, SeqCst));
                turns
                    .lock()
                    .unwrap()
                    .push((lead.token(), node.name().clone()));
                sleep(Duration::from_millis(1)).await;
                held.store(false, SeqCst);
            }
        })
    });
    for worker in workers {
        soon(worker).await.unwrap();
    }
    let turns = turns.lock().unwrap();
    assert!(turns.is_sorted_by(|earlier, later| earlier.0 < later.0));
    for node in &nodes {
        let own = turns.iter().filter(|turn| turn.1 == *node.name()).count();
        assert!(own >= 25, "{node:?} had {own} turns of {}", turns.len());
    }
}

#[tokio::test]
async fn work_is_cancelled_on_loss_awaited_before_the_release_and_run_again() {
    let (_cluster, [a, b, _]) = three().await;
    let (started, mut starts) = mpsc::unbounded_channel();
    let election = a.election("default");
    tokio::spawn(async move {
        let work = |lead| {
            let (running, cancelled) = tokio::sync::oneshot::channel::<()>();
            started.send((lead, cancelled)).unwrap();
            async move {
                let _running = running;
                pending::<()>().await;
            }
        };
        election.run_while_leader(work).await
    });
    let (helper, cancelled) = soon(starts.recv()).await.unwrap();
    hears(&b, &helper).await;
    let mut next = stand(&b, "default").await;
    let transfer = tokio::spawn(async move { b.election("default").transfer(Some("b")).await });

    soon(cancelled).await.unwrap_err();
    assert_eq!(helper.lost().await, Reason::Transferred);
    assert!(timeout(a.lease(), &mut next).await.is_err());
    drop(helper);
    let second = next.await.unwrap();
    soon(transfer).await.unwrap().unwrap();

    let token = second.token();
    drop(second);
    assert!(soon(starts.recv()).await.unwrap().0.token() > token);
}

#[tokio::test]
async fn work_that_finishes_gives_its_output_unless_the_lead_was_lost_first() {
    let (_cluster, [a, b, _]) = three().await;
    let mut terms = 0;
    let election = a.election("default");
    let output = election.run_while_leader(|lead| {
        terms += 1;
        async move {
            if terms == 1 {
                lead.step_down(Reason::Unhealthy);
            }
            terms
        }
    });
    assert_eq!(soon(output).await.unwrap(), 2);
    drop(lead(&b, "default").await);
}

#[tokio::test]
async fn a_panic_in_the_work_hands_the_lead_on() {
    let (_cluster, [a, b, c]) = three().await;
    let (election, (go, gone)) = (a.election("default"), tokio::sync::watch::channel(()));
    let work = move |_| {
        let mut gone = gone.clone();
        async move {
            let _ = gone.changed().await;
            panic!("the work fails on purpose")
        }
    };
    let worker = tokio::spawn(async move { election.run_while_leader::<(), _>(work).await });
    status_when(&b, |status| status.focus.leader.is_some()).await;
    let next = stand(&b, "default").await;
    drop(go);
    assert!(worker.await.unwrap_err().is_panic());
    assert!(!a.election("default").is_leader().await);
    let second = next.await.unwrap();
    assert_eq!(hears(&c, &second).await.focus.reason, Reason::JobExited);
}

#[tokio::test]
async fn a_shutdown_hands_over_and_turns_campaigners_away() {
    let hosts = Hosts::new();
    let [a, b, c] = hosts.start("abc").await;
    let first = lead(&a, "default").await;
    hears(&b, &first).await;
    let next = stand(&b, "default").await;
    let election = a.election("default");
    let holder = async move { first.lost().await };
    let (waiter, reason, ()) = tokio::join!(election.campaign(), holder, a.shutdown());
    assert!(matches!(waiter, Err(Error::Stopped)));
    assert_eq!(reason, Reason::Shutdown);
    assert!(matches!(election.campaign().await, Err(Error::Stopped)));
    assert!(matches!(a.status().await, Err(Error::Stopped)));
    assert_eq!(a.changes().next().await, None);
    let second = next.await.unwrap();
    assert_eq!(hears(&c, &second).await.focus.reason, Reason::Shutdown);
}

#[tokio::test]
async fn a_shutdown_never_releases_work_that_has_not_stopped() {
    let hosts = Hosts::new();
    let [a, b, _c] = hosts.start("abc").await;
    let stubborn = lead(&a, "default").await;
    let next = stand(&b, "default").await;
    let next = tokio::spawn(async { (next.await.unwrap(), doyen::now()) });
    soon(a.shutdown()).await;
    assert!(!stubborn.is_valid());
    assert_eq!(stubborn.renewed(stubborn.deadline()).await, None);
    assert!(next.await.unwrap().1 > stubborn.deadline());
}

#[tokio::test]
async fn dropping_every_handle_releases_and_frees_the_port_and_the_directory() {
    let hosts = Hosts::new();
    let [a, b, _c] = hosts.start("abc").await;
    let first = lead(&a, "default").await;
    hears(&b, &first).await;
    drop(a);
    sleep(LEASE * 2).await;
    assert!(first.is_valid());
    drop(first);
    let status = status_when(&b, |status| status.focus.leader.is_none()).await;
    assert_eq!(status.focus.reason, Reason::Resigned);
    hosts.node('a', "abc").await;
}

#[tokio::test]
async fn named_elections_spread_over_the_nodes_and_all_are_listed() {
    const ELECTIONS: usize = 600;
    let hosts = Hosts::new();
    let mut nodes = Vec::new();
    for name in ['a', 'b', 'c'] {
        let node = hosts.builder(name, "abc").lease(LEASE * 6).start().await;
        nodes.push(node.unwrap());
    }
    let mut changes = nodes[0].election("shard-7").changes().unwrap();
    for shard in 0..ELECTIONS {
        for node in &nodes {
            let election = node.election(format!("shard-{shard}"));
            tokio::spawn(async move { election.run_while_leader(|_| pending::<()>()).await });
        }
    }
    let led = |status: &doyen::Status| {
        status
            .elections
            .iter()
            .filter(|e| e.leader.is_some())
            .count()
    };
    let status = status_when(&nodes[0], |status| led(status) == ELECTIONS).await;
    assert!(
        status
            .elections
            .is_sorted_by(|a, b| a.election < b.election)
    );
    let mut shares = BTreeMap::new();
    for leader in status.elections.iter().filter_map(|e| e.leader.as_ref()) {
        *shares.entry(leader).or_insert(0) += 1;
    }
    assert!(
        shares.len() == 3 && shares.values().all(|share| *share > 100),
        "{shares:?}"
    );
    let change = soon(changes.next()).await.unwrap();
    assert_eq!(change.election().unwrap().as_str(), "shard-7");
}

#[tokio::test]
async fn a_shutdown_stays_until_more_releases_than_fit_a_window_have_arrived() {
    let patient = |builder: doyen::Builder| builder.lease(LEASE * 6);
    let cluster = soon(Cluster::start_with(["a", "b"], patient))
        .await
        .unwrap();
    let (a, b) = (cluster.node("a"), cluster.node("b"));
    for shard in 0..700 {
        let election = a.election(format!("shard-{shard}"));
        tokio::spawn(async move { election.run_while_leader(|_| pending::<()>()).await });
    }
    let count = |status: &doyen::Status, wanted: fn(&doyen::ElectionStatus) -> bool| {
        status
            .elections
            .iter()
            .filter(|election| wanted(election))
            .count()
    };
    status_when(&b, |status| count(status, |e| e.leader.is_some()) == 700).await;
    a.shutdown().await;
    let status = status_when(&b, |status| count(status, |e| e.leader.is_some()) == 0).await;
    assert_eq!(count(&status, |e| e.reason == Reason::Shutdown), 700);
}

#[tokio::test]
async fn a_bad_name_or_grace_is_an_error_of_the_campaign() {
    let node = Cluster::start(["a"]).await.unwrap().node("a");
    let bad_name = node.election("../etc").campaign().await;
    assert!(matches!(bad_name, Err(Error::Name(_))));
    let bad_grace = node.election("relay").grace(node.lease()).campaign().await;
    assert!(
        bad_grace
            .unwrap_err()
            .to_string()
            .contains("half the lease")
    );
}

#[test]
fn everything_works_without_an_async_runtime() {
    let cluster = Cluster::start(["a", "b", "c"]).wait().unwrap();
    let (a, b) = (
        cluster.node("a").election("relay"),
        cluster.node("b").election("relay"),
    );
    let changes = blocking::changes(cluster.node("c").changes());
    let mut tokens = Vec::new();
    let terms = blocking::run_while_leader(&a, |lead| {
        tokens.push(lead.token());
        if tokens.len() == 2 {
            return ControlFlow::Break(tokens.len());
        }
        assert!(b.campaign().wait_for(Duration::from_millis(100)).is_none());
        cluster.isolate("a");
        assert_eq!(lead.lost().wait_for(PATIENCE), Some(Reason::LostMajority));
        cluster.heal();
        ControlFlow::Continue(())
    });
    assert_eq!(terms.unwrap(), 2);
    assert!(tokens[0] < tokens[1]);
    let mut seen = changes.filter_map(|change| match change {
        Change::Leader(change) => change.token,
        _ => None,
    });
    assert_eq!(seen.next(), tokens[0]);
}
