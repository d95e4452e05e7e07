//! What errors, status and metrics tell people.

use std::net::UdpSocket;
use std::time::Duration;

use doyen::testing::Cluster;
use doyen::{Algorithm, Error, Health, Key, Node, Standing, Status};

use crate::hosts::{Hosts, LEASE};
use crate::{hears, lead, mentions, soon, status_when};

#[tokio::test]
async fn each_mistake_in_the_settings_gets_its_own_error_and_creates_nothing() {
    let hosts = Hosts::new();
    let good = || hosts.builder('a', "ab");
    let mistakes = [
        (
            hosts.builder('c', "ab"),
            "this node, c, is not in the member list",
        ),
        (good().members(hosts.members("aba")), "a is listed twice"),
        (good().peers("a=127.0.0.1:99999"), "99999"),
        (
            good().lease(Duration::from_millis(1)),
            "choose from 7ms to 600s",
        ),
        (Node::builder("a b"), "is not a name"),
        (Node::builder("a").members(hosts.members("a")), "no key"),
    ];
    for (builder, expected) in mistakes {
        let error = builder.start().await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(!hosts.state_dir('a').exists());

    let squatter = UdpSocket::bind(hosts.address('a')).unwrap();
    assert!(matches!(good().start().await, Err(Error::Bind(_))));
    drop(squatter);
    good().start().await.unwrap();
}

#[tokio::test]
async fn a_founding_node_says_who_is_awaited_unreachable_or_holds_another_key() {
    let hosts = Hosts::new();
    let a = hosts.node('a', "abc").await;
    let _b = hosts
        .builder('b', "abc")
        .key(Key::generate())
        .start()
        .await
        .unwrap();
    let health = |status: &Status| Vec::from_iter(status.members.iter().map(|m| m.health));
    let expected = [Health::Up, Health::WrongKey, Health::Unreachable];
    let status = status_when(&a, |status| health(status) == expected).await;
    assert_eq!(status.standing, Standing::Founding);
    let why = &status.focus.why;
    assert!(mentions(why, "waiting for b and c"), "{why:?}");
    assert!(mentions(
        why,
        &format!("b ({}) holds another key", hosts.address('b'))
    ));
    assert!(mentions(
        why,
        &format!("c ({}) is unreachable", hosts.address('c'))
    ));
}

#[tokio::test]
async fn status_shows_every_member_and_metrics_count_the_traffic() {
    let hosts = Hosts::new();
    let [a, b, _c] = hosts.start("abc").await;
    let leader = lead(&a, "default").await;
    b.set_note("disk check\nfails");
    let complete = |status: &Status| {
        let measured = status.members[1..]
            .iter()
            .all(|m| m.round_trip_ms.is_some());
        measured && status.members[1].note.is_some()
    };
    let status = status_when(&a, complete).await;
    assert_eq!(status.members[1].note.as_deref(), Some("disk check fails"));
    assert_eq!(
        status.members[2].version.as_deref(),
        Some(env!("CARGO_PKG_VERSION"))
    );
    assert_eq!(status.warnings, [""; 0]);

    let json = serde_json::to_value(&status).unwrap();
    assert_eq!((&json["node"], &json["leader"]), (&"a".into(), &"a".into()));
    assert_eq!(
        (&json["is_leader"], json["token"].as_u64()),
        (&true.into(), leader.token())
    );
    assert_eq!(serde_json::from_value::<Status>(json).unwrap(), status);

    let junk = UdpSocket::bind("127.0.0.1:0").unwrap();
    junk.send_to(b"junk", hosts.address('a')).unwrap();
    soon(leader.renewed(leader.deadline())).await;
    let metrics = a.metrics().await.unwrap();
    assert_eq!(
        (metrics.leading, metrics.voters_reachable, metrics.backstops),
        (1, 3, 0)
    );
    assert_eq!(metrics.round_trips.len(), 2);
    assert!(metrics.lease_left.unwrap() < LEASE && metrics.packets_sent > 0);
    assert!(metrics.packets_dropped.contains(&("malformed", 1)));
}

#[tokio::test]
async fn status_names_the_settings_on_which_members_disagree() {
    let hosts = Hosts::new();
    let a = hosts.node('a', "abc").await;
    let _b = hosts
        .builder('b', "abc")
        .lease(LEASE * 2)
        .start()
        .await
        .unwrap();
    let _c = hosts
        .builder('c', "abc")
        .algorithm(Algorithm::Ring)
        .start()
        .await
        .unwrap();
    status_when(&a, |status| {
        mentions(&status.warnings, "b has a lease of 1s, and this node 500ms")
            && mentions(
                &status.warnings,
                "c uses the algorithm ring, and this node bully",
            )
    })
    .await;
}

#[tokio::test]
async fn a_third_node_tells_who_cannot_hear_whom() {
    let cluster = Cluster::start(["a", "b", "c"]).await.unwrap();
    let leader = lead(&cluster.node("a"), "default").await;
    hears(&cluster.node("b"), &leader).await;
    cluster.cut("a", "b");
    cluster.cut("b", "a");
    status_when(&cluster.node("c"), |s| {
        mentions(&s.warnings, "b cannot hear a")
    })
    .await;
    status_when(&cluster.node("b"), |s| {
        mentions(&s.focus.why, "is unreachable")
    })
    .await;
    assert!(leader.is_valid());
}

#[tokio::test]
async fn status_fills_in_every_member_of_a_large_cluster() {
    let names = (1..=12).map(|number| format!("n{number}"));
    let cluster = soon(Cluster::start_with(names, |b| b.lease(LEASE)))
        .await
        .unwrap();
    let known = |status: &Status| status.members.iter().all(|m| m.health == Health::Up);
    assert_eq!(
        status_when(&cluster.node("n1"), known).await.members.len(),
        12
    );
}

#[tokio::test]
async fn a_second_node_under_one_name_stops_and_the_first_leads_on() {
    let hosts = Hosts::new();
    let [a, b, _c] = hosts.start("abc").await;
    let leader = lead(&a, "default").await;
    hears(&b, &leader).await;
    let twin = hosts.builder('a', "abc").state_dir(hosts.state_dir('z'));
    let twin = twin.bind(hosts.address('z')).start().await.unwrap();
    let error = soon(twin.election("default").campaign()).await.unwrap_err();
    assert!(matches!(error, Error::NameInUse(_)), "{error}");
    assert!(leader.is_valid());
}
