use super::super::machine::MAX_STRANGERS;
use super::*;

fn refusal(running: usize, refused: usize) -> NameInUse {
    NameInUse {
        name: name(1),
        running: address(running),
        refused: address(refused),
    }
}

#[test]
fn a_process_whose_address_changes_is_followed_at_once() {
    let mut net = Net::linked(2);
    let process = net.hosts.remove(&1).unwrap();
    net.hosts.insert(7, process);
    assert!(net.arrives(7, 0, 1));
    assert!(net.arrives(0, 7, 1));
}

#[test]
fn a_node_that_restarts_elsewhere_is_accepted() {
    let mut net = Net::linked(3);
    net.hosts.remove(&1);
    net.start(7, 1);
    net.run(LEASE);
    assert!(net.arrives(7, 0, 1) && net.arrives(2, 7, 1));
    assert_eq!(net.host(7).refusals, []);
}

#[test]
fn a_second_process_is_refused_and_the_first_loses_nothing() {
    let mut net = Net::linked(3);
    net.start(7, 1);
    for _ in 0..200 {
        net.send(7, 0, b"from the second");
        assert!(net.arrives(0, 1, 1) && net.arrives(1, 0, 9));
    }
    assert!(
        net.host(0)
            .received
            .iter()
            .all(|m| m.1 != b"from the second")
    );
    assert_eq!(net.host(7).received, []);
    assert_eq!(net.host(1).refusals, []);
    assert!(net.host(7).refusals.iter().all(|r| *r == refusal(1, 7)));
    let text = net.host(7).refusals[0].to_string();
    assert!(text.contains("127.0.0.1:1001") && text.contains("127.0.0.1:1007"));
}

#[test]
fn the_running_process_refuses_a_second_even_with_no_peer_alive() {
    let mut net = Net::empty(3);
    net.start(1, 1);
    net.run(LEASE);
    net.start(7, 1);
    net.run(HOP * 2);
    assert_eq!(net.host(7).refusals, [refusal(1, 7)]);
    assert_eq!(net.host(1).refusals, []);
}

#[test]
fn the_younger_is_refused_even_by_a_peer_that_met_it_first() {
    let mut net = Net::empty(2);
    net.start(7, 1);
    net.run(LEASE * 10);
    net.start(1, 1);
    net.start(0, 0);
    net.run(LEASE);
    assert_eq!(net.host(0).address_of(1), address(1));
    net.send(7, 0, b"hello");
    net.run(LEASE);
    assert_eq!(net.host(1).refusals, [refusal(7, 1)]);
    assert_eq!(net.host(7).refusals, []);
    assert!(net.arrives(0, 7, 1));
}

#[test]
fn restarts_and_moves_on_a_bad_network_are_never_refused() {
    for seed in 0..10 {
        let mut net = Net::linked(3);
        (net.chaos, net.random) = (0.2, fastrand::Rng::with_seed(seed));
        let mut host = 1;
        for _ in 0..15 {
            assert_eq!(net.hosts.remove(&host).unwrap().refusals, [], "seed {seed}");
            host = [1, 7, 8][net.random.usize(..3)];
            net.start(host, 1);
            let hops = [3, 30, 900][net.random.usize(..3)];
            net.arrives(host, 0, hops);
            net.arrives(0, host, hops);
        }
        net.chaos = 0.0;
        for _ in 0..20 {
            net.arrives(host, 0, 150);
        }
        assert!(
            net.arrives(host, 0, 1) && net.arrives(0, host, 1),
            "seed {seed}"
        );
    }
}

#[test]
fn unlisted_holders_of_the_key_are_served_in_bounded_number() {
    let mut net = Net::linked(1);
    let last = MAX_STRANGERS + 1;
    for stranger in 1..last {
        net.start(stranger, stranger);
    }
    assert!(net.arrives(1, 0, 3) && net.arrives(0, 1, 1));
    assert_eq!(net.host(0).links.peer(id(1)).unwrap().name, name(1));
    net.start(last, last);
    assert!(!net.arrives(last, 0, 10));
    net.run(LEASE * 3);
    assert!(net.arrives(last, 0, 3), "an idle stranger makes room");
    assert_eq!(net.host(0).links.strangers().count(), MAX_STRANGERS);
}

#[test]
fn a_removed_member_can_still_be_answered() {
    let mut net = Net::linked(2);
    net.host(0).links.set_members([name(0)].iter());
    assert!(net.arrives(1, 0, 1) && net.arrives(0, 1, 1));
    assert_eq!(net.host(0).links.strangers().count(), 1);
}
