use std::collections::HashSet;

use super::super::wire::{Header, MAX_FRAMES, MAX_MESSAGE, MAX_PIECE};
use super::*;

fn noise(net: &mut Net, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    net.random.fill(&mut bytes);
    bytes
}

#[test]
fn the_longest_header_leaves_room_for_a_full_batch() {
    let mut header = Header::new(Kind::Data, id(0), id(1), u64::MAX);
    header.counter = u64::MAX;
    assert!(header.to_bytes().len() + MAX_FRAMES + 16 <= MAX_DATAGRAM);
}

#[test]
fn small_messages_share_datagrams_and_keep_their_order() {
    let mut net = Net::linked(2);
    net.log.clear();
    (0..100).for_each(|number| net.send(0, 1, &[number; 50]));
    net.run(HOP);
    assert_eq!(net.log.len(), 5);
    assert!(net.host(1).received.iter().map(|m| m.1[0]).eq(0..100));
}

#[test]
fn messages_of_every_awkward_length_arrive_whole() {
    let mut net = Net::linked(2);
    for length in [
        0,
        1,
        MAX_PIECE,
        MAX_PIECE + 1,
        2 * MAX_PIECE,
        33 * MAX_PIECE,
    ] {
        let message = noise(&mut net, length);
        net.send(0, 1, &message);
        net.run(HOP * 3);
        assert_eq!(net.host(1).received.pop(), Some((id(0), message)));
    }
    net.send(0, 1, &vec![0; MAX_MESSAGE + 1]);
    assert_eq!(net.host(0).drops(DropCause::Unsent), 1);
}

#[test]
fn the_longest_message_crosses_a_bad_network_once() {
    let mut net = Net::linked(2);
    net.chaos = 0.2;
    let message = noise(&mut net, MAX_MESSAGE);
    net.send(0, 1, &message);
    net.send(0, 1, &message);
    net.run(Duration::from_secs(120));
    assert!(net.host(1).received == [(id(0), message)]);
}

#[test]
fn a_long_message_to_a_dead_peer_is_given_up() {
    let mut net = Net::linked(2);
    net.hosts.remove(&1);
    net.send(0, 1, &[0; 100_000]);
    net.run(LEASE * 3);
    assert_eq!(net.host(0).drops(DropCause::Unsent), 1);
    assert_eq!(net.host(0).links.poll_timeout(), None);
}

#[test]
fn more_long_messages_than_there_is_room_for_all_arrive_in_turn() {
    let mut net = Net::empty(100);
    (0..=40).for_each(|member| net.start(member, member));
    (1..=40).for_each(|member| net.send(member, 0, &[1; 40_000]));
    net.run(LEASE);
    assert!(net.host(0).drops(DropCause::Overloaded) > 0);
    assert_eq!(net.host(0).received.len(), 40);
}

#[test]
fn only_the_newest_messages_wait_for_a_handshake() {
    let mut net = Net::empty(2);
    net.start(0, 0);
    for number in 0..1000_u16 {
        net.send(0, 1, &number.to_le_bytes().repeat(500));
    }
    net.start(1, 1);
    net.run(LEASE);
    let received = &net.host(1).received;
    assert!((100..200).contains(&received.len()));
    assert_eq!(received.last().unwrap().1[..2], 999_u16.to_le_bytes());
}

#[test]
fn whatever_the_network_does_messages_arrive_intact_at_most_once_and_links_recover() {
    for seed in 0..10 {
        let mut net = Net::linked(3);
        (net.chaos, net.random) = (0.3, fastrand::Rng::with_seed(seed));
        let mut unreceived = HashSet::new();
        for _ in 0..200 {
            let (from, to) = (net.random.usize(..3), net.random.usize(..3));
            match net.random.u8(..20) {
                0 => net.start(from, from),
                1..=3 => {
                    let old = net.log[net.random.usize(..net.log.len())].clone();
                    net.inject([old.from, 9][from % 2], old.to, &old.bytes);
                }
                roll => {
                    let message = noise(&mut net, if roll == 4 { 4000 } else { 20 });
                    net.send(from, to, &message);
                    unreceived.insert((to, (id(from), message)));
                }
            }
            let pause = HOP * net.random.u32(..30);
            net.run(pause);
            for (&to, host) in &mut net.hosts {
                assert_eq!(host.refusals, [], "seed {seed}");
                for message in host.received.drain(..) {
                    assert!(unreceived.remove(&(to, message)), "seed {seed}");
                }
            }
        }
        net.chaos = 0.0;
        let pairs = [(0, 1), (1, 0), (1, 2), (2, 1), (2, 0), (0, 2)];
        for (from, to) in pairs.repeat(10) {
            net.arrives(from, to, 30);
        }
        assert!(
            pairs.iter().all(|&(from, to)| net.arrives(from, to, 1)),
            "seed {seed}"
        );
    }
}
