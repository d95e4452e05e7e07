use super::*;

fn ring(keys: &[&Key]) -> KeyRing {
    KeyRing::new(keys.iter().copied().cloned().collect()).unwrap()
}

#[test]
fn simultaneous_opens_deliver_what_waited_on_both_sides() {
    let mut net = Net::empty(2);
    for host in [0, 1] {
        net.start(host, host);
        net.send(host, 1 - host, b"first");
        net.send(host, 1 - host, b"second");
    }
    net.run(HOP * 3);
    for host in [0, 1] {
        let expected = [&b"first"[..], b"second"].map(|m| (id(1 - host), m.to_vec()));
        assert_eq!(net.host(host).received, expected);
        assert_eq!(net.host(host).warnings, [""; 0]);
    }
    assert!(net.arrives(0, 1, 1) && net.arrives(1, 0, 1));
}

#[test]
fn idle_links_send_nothing() {
    let mut net = Net::linked(3);
    net.log.clear();
    net.run(LEASE * 100);
    assert_eq!(net.log.len(), 0);
}

#[test]
fn a_restarted_peer_is_heard_after_one_round_trip() {
    let mut net = Net::linked(2);
    net.start(1, 1);
    assert!(net.arrives(1, 0, 3));
    assert!(net.arrives(0, 1, 1));
}

#[test]
fn a_restarted_peer_that_says_nothing_is_linked_within_two_round_trips() {
    let mut net = Net::empty(100);
    net.start(0, 0);
    net.start(1, 1);
    assert!(net.arrives(0, 1, 3));
    net.start(1, 1);
    assert!(!net.arrives(0, 1, 4));
    assert!(net.arrives(0, 1, 1));
}

#[test]
fn a_round_trip_of_many_retries_still_links() {
    let mut net = Net::empty(2);
    (net.lease, net.hop) = (Duration::from_millis(10), Duration::from_millis(200));
    net.start(0, 0);
    net.start(1, 1);
    assert!(net.arrives(0, 1, 3));
}

#[test]
fn one_way_traffic_needs_no_new_handshakes() {
    let mut net = Net::linked(2);
    net.log.clear();
    for _ in 0..100 {
        assert!(net.arrives(0, 1, 150));
    }
    assert_eq!(net.sent(0, Kind::Hello), 0);
}

#[test]
fn a_thousand_dead_members_are_called_only_when_written_to_and_at_the_pace_of_the_lease() {
    for lease in [Duration::from_millis(10), LEASE, Duration::from_secs(600)] {
        let mut net = Net::empty(1000);
        net.lease = lease;
        net.start(0, 0);
        net.run(lease * 3);
        assert!(net.log.iter().all(|datagram| datagram.to == 0));
        net.log.clear();
        (1..1000).for_each(|member| net.send(0, member, b"once"));
        net.run(Duration::from_secs(60));
        assert_eq!(net.log.len(), 999 * 4);
        assert_eq!(net.host(0).drops(DropCause::Unsent), 999);
        net.log.clear();
        for _ in 0..100 {
            net.send(0, 1, b"often");
            net.run(Duration::from_micros(100));
        }
        assert!(net.log.len() <= 2, "{} hellos in 10 ms", net.log.len());
    }
}

#[test]
fn a_silent_peer_is_sought_and_found_at_its_new_listed_address() {
    let mut net = Net::empty(100);
    net.start(0, 0);
    net.start(1, 1);
    assert!(net.arrives(0, 1, 3));
    net.hosts.remove(&1);
    net.start(200, 1);
    net.host(0).links.local.sought.clear();
    for _ in 0..15 {
        assert!(!net.arrives(0, 200, 150));
    }
    let now = net.now;
    let links = &mut net.host(0).links;
    assert!(links.local.sought.contains(&id(1)));
    links.set_addresses(now, id(1), Ok(vec![address(200)]));
    net.run(LEASE);
    assert!(net.arrives(0, 200, 1));
}

#[test]
fn a_key_is_rotated_without_losing_a_message() {
    for new_first in [false, true] {
        let mut net = Net::linked(3);
        let (old, new) = (net.key.clone(), Key::generate());
        let both = ring(&if new_first {
            [&new, &old]
        } else {
            [&old, &new]
        });
        for keys in [both, ring(&[&new])] {
            for host in 0..3 {
                let now = net.now;
                net.host(host).links.set_keys(now, keys.clone());
                for pause in [0, 0, 3] {
                    for (from, to) in [(0, 1), (1, 0), (1, 2), (2, 1), (2, 0), (0, 2)] {
                        assert!(net.arrives(from, to, 1));
                    }
                    net.run(LEASE * pause);
                }
            }
        }
        net.start_with(2, 2, ring(&[&old]));
        assert!(!net.arrives(2, 0, 100));
    }
}

#[test]
fn the_order_of_a_ring_does_not_matter() {
    let mut net = Net::empty(100);
    net.start_with(0, 0, ring(&[&Key::generate(), &net.key.clone()]));
    net.start(1, 1);
    assert!(net.arrives(0, 1, 5));
    assert_eq!(net.host(0).trouble(1), None);
    assert_eq!(net.host(1).trouble(0), None);
}

#[test]
fn a_peer_left_with_a_removed_key_is_cut_off() {
    let mut net = Net::linked(2);
    let now = net.now;
    net.host(0).links.set_keys(now, Key::generate().into());
    net.run(LEASE * 3);
    assert!(!net.arrives(1, 0, 100));
    assert!(!net.arrives(0, 1, 1000));
    assert_eq!(net.host(0).trouble(1), Some(LinkTrouble::OtherKey));
}

#[test]
fn both_sides_learn_of_another_key_and_forget_it_once_it_is_mended() {
    let mut net = Net::empty(100);
    net.start(0, 0);
    net.start_with(1, 1, Key::generate().into());
    assert!(!net.arrives(0, 1, 1000));
    assert_eq!(net.host(0).trouble(1), Some(LinkTrouble::OtherKey));
    assert_eq!(net.host(1).trouble(0), Some(LinkTrouble::OtherKey));
    assert_eq!(net.host(0).warnings, ["n1 holds another key"]);
    net.start(1, 1);
    assert!(net.arrives(1, 0, 3));
    assert_eq!(net.host(0).trouble(1), None);
}

#[test]
fn another_wire_version_is_named() {
    let mut net = Net::empty(2);
    net.start(0, 0);
    net.run(HOP);
    let hello = net.log.iter().find(|d| d.to == 1).unwrap();
    let mut header = Packet::parse(&hello.bytes).unwrap().header;
    header = header.reply(Kind::OtherVersion);
    header.version = 2;
    net.inject(1, 0, &header.to_bytes());
    assert_eq!(net.host(0).trouble(1), Some(LinkTrouble::OtherVersion(2)));

    (header.kind, header.version) = (Kind::Hello, 3);
    net.inject(1, 0, &header.to_bytes());
    net.run(HOP);
    assert_eq!(net.host(0).trouble(1), Some(LinkTrouble::OtherVersion(3)));
    assert_eq!(net.sent(0, Kind::OtherVersion), 1);
}

#[test]
fn a_node_at_anothers_address_takes_none_of_its_messages() {
    let mut net = Net::empty(3);
    net.start(0, 0);
    net.start(1, 2);
    net.send(0, 1, b"for n1");
    net.run(LEASE);
    assert_eq!(net.host(1).received, []);
    assert_eq!(net.host(0).trouble(1), Some(LinkTrouble::OtherName));
}
