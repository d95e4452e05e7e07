//! What operators ask of a running cluster.

use std::time::Duration;

use doyen::{Error, Health, Hindrance, Key, KeyRing, Mark, Reason};
use tokio::time::sleep;

use crate::hosts::{Hosts, LEASE};
use crate::{hears, lead, leaders, mentions, soon, stand, status_when};

#[tokio::test]
async fn a_transfer_that_cannot_succeed_is_refused_and_stops_nothing() {
    let hosts = Hosts::new();
    let [a, b, _c] = hosts.start("abc").await;
    let leader = lead(&a, "default").await;
    hears(&b, &leader).await;
    let election = b.election("default");
    assert!(matches!(
        election.transfer(Some("z")).await,
        Err(Error::UnknownMember(_))
    ));
    assert!(matches!(
        soon(election.transfer(Some("c"))).await,
        Err(Error::Refused(_))
    ));
    assert!(leader.is_valid());
}

#[tokio::test]
async fn a_drained_node_hands_over_and_stays_drained_across_a_restart() {
    let hosts = Hosts::new();
    let [a, b, c] = hosts.start("abc").await;
    let first = lead(&a, "default").await;
    let next = stand(&b, "default").await;
    let (drained, reason) = tokio::join!(soon(c.drain("a")), async move { first.lost().await });
    drained.unwrap();
    assert_eq!(reason, Reason::Drained);
    drop((next.await.unwrap(), a));

    let a = hosts.node('a', "abc").await;
    let waiting = stand(&a, "default").await;
    soon(a.ready()).await.unwrap();
    sleep(LEASE).await;
    let status = status_when(&c, |status| {
        status.members[0].hindrance == Some(Hindrance::Drained)
    })
    .await;
    assert!(mentions(&status.focus.why, "a cannot lead: it is drained"));
    assert!(!waiting.is_finished());
    soon(b.undrain("a")).await.unwrap();
    drop(waiting.await.unwrap());
}

#[tokio::test]
async fn a_reloaded_priority_takes_the_lead_and_a_bad_list_changes_nothing() {
    let hosts = Hosts::new();
    let [a, b, c] = hosts.start("abc").await;
    let election = a.election("default").preempt(Some(Duration::ZERO));
    let first = soon(election.campaign()).await.unwrap();
    let next = stand(&b, "default").await;

    let without_itself = a.reload(hosts.members("bc"), Key::generate()).await;
    assert!(matches!(without_itself, Err(Error::NotListed(_))));
    sleep(LEASE * 2).await;
    assert!(first.is_valid());

    let mut members = hosts.members("abc");
    members[1].priority = 5;
    for node in [&a, &b, &c] {
        node.reload(members.clone(), hosts.key.clone())
            .await
            .unwrap();
    }
    assert_eq!(soon(first.lost()).await, Reason::Preempted);
    drop(first);
    drop(next.await.unwrap());
}

#[tokio::test]
async fn the_key_rotates_with_no_election_and_the_old_one_is_then_refused() {
    let hosts = Hosts::new();
    let [a, b, c] = hosts.start("abc").await;
    let leader = lead(&a, "default").await;
    let (old, new) = (hosts.key.clone(), Key::generate());
    for keys in [
        vec![old.clone(), new.clone()],
        vec![new.clone(), old],
        vec![new.clone()],
    ] {
        for node in [&a, &b, &c] {
            let keys = KeyRing::new(keys.clone()).unwrap();
            node.reload(hosts.members("abc"), keys).await.unwrap();
            sleep(LEASE / 3).await;
        }
    }
    drop(c);
    let stale = hosts.node('c', "abc").await;
    status_when(&a, |status| status.members[2].health == Health::WrongKey).await;
    drop(stale);
    let c = hosts.builder('c', "abc").key(new).start().await.unwrap();
    hears(&c, &leader).await;
    assert!(leader.is_valid());
    assert_eq!(leaders(&b).await.len(), 1);
}

#[tokio::test]
async fn a_cluster_grows_and_shrinks_under_one_leader_and_names_each_command() {
    let hosts = Hosts::new();
    let [a] = hosts.start("a").await;
    let leader = lead(&a, "default").await;
    a.reload(hosts.members("abc"), hosts.key.clone())
        .await
        .unwrap();
    let (b, c) = (hosts.node('b', "abc").await, hosts.node('c', "abc").await);
    for name in ['b', 'c'] {
        let command = format!("`doyen member add {name}={}`", hosts.address(name));
        status_when(&a, |status| mentions(&status.warnings, &command)).await;
        soon(a.add_voter(hosts.member(name))).await.unwrap();
    }
    status_when(&b, |status| {
        status.voters == 3 && status.warnings.is_empty()
    })
    .await;

    drop(c);
    b.reload(hosts.members("ab"), hosts.key.clone())
        .await
        .unwrap();
    status_when(&b, |status| {
        mentions(&status.warnings, "`doyen member remove c`")
    })
    .await;
    soon(b.remove_voter("c")).await.unwrap();
    status_when(&a, |status| {
        mentions(&status.warnings, "survives no failure")
    })
    .await;
    assert!(leader.is_valid());
}

#[tokio::test]
async fn a_mark_succeeds_once_and_outlasts_a_restart_of_every_node() {
    let hosts = Hosts::new();
    let [a, b, c] = hosts.start("abc").await;
    let mark = |slot| Mark { slot, stage: 0 };
    assert_eq!(a.election("backup").mark(mark(5)).await.unwrap(), None);
    for stale in [5, 4] {
        assert!(matches!(
            b.election("backup").mark(mark(stale)).await,
            Err(Error::Refused(_))
        ));
    }
    drop((a, b, c));
    let [_a, b, c] = hosts.start("abc").await;
    assert_eq!(
        c.election("backup").last_mark().await.unwrap(),
        Some(mark(5))
    );
    assert_eq!(
        b.election("backup").mark(mark(6)).await.unwrap(),
        Some(mark(5))
    );
}
