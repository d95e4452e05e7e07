use super::super::noise::Handshake;
use super::super::wire::Header;
use super::super::{farewell, fuzz_datagram};
use super::*;

#[test]
fn replaying_everything_ever_sent_changes_nothing() {
    let mut net = Net::linked(2);
    assert!(net.arrives(1, 0, 1));
    // Node 0 has never seen the first half of the log, so it cannot know it by sight.
    net.start(0, 0);
    net.start(1, 1);
    assert!(net.arrives(1, 0, 3));
    net.run(LEASE);
    let handshakes = net.host(0).links.local.traffic.handshakes;
    for datagram in net.log.clone() {
        net.inject(9, datagram.to, &datagram.bytes);
        net.run(HOP);
    }
    assert_eq!(net.host(0).received.len(), 1);
    assert_eq!(net.host(0).address_of(1), address(1));
    assert_eq!(net.host(0).links.local.traffic.handshakes, handshakes);
    assert!(net.arrives(0, 1, 1) && net.arrives(1, 0, 1));
}

#[test]
fn a_packet_cut_short_or_changed_anywhere_is_dropped_and_the_true_one_still_counts() {
    let mut net = Net::linked(2);
    net.send(1, 0, b"precious");
    net.turn();
    net.flying.clear();
    let packet = net.log.pop().unwrap().bytes;
    let farewell = farewell::seal(&net.host(1).links.local, b"parting");
    for genuine in [packet, farewell] {
        let total =
            |net: &mut Net| -> u64 { net.host(0).links.local.traffic.dropped().map(|d| d.1).sum() };
        let before = total(&mut net);
        for position in 0..genuine.len() {
            net.inject(9, 0, &genuine[..position]);
            for bit in 0..8 {
                let mut changed = genuine.clone();
                changed[position] ^= 1 << bit;
                net.inject(9, 0, &changed);
            }
        }
        assert!(total(&mut net) - before >= 9 * genuine.len() as u64 - 1);
        net.run(HOP * 5);
        assert_eq!(net.host(0).received, []);
        net.inject(1, 0, &genuine);
        net.run(HOP);
        assert!(net.host(0).received.pop().is_some());
    }
}

#[test]
fn a_forged_counter_does_not_move_the_window() {
    let mut net = Net::linked(2);
    assert!(net.arrives(1, 0, 1));
    let last = net.log.pop().unwrap().bytes;
    let Packet {
        mut header, body, ..
    } = Packet::parse(&last).unwrap();
    header.counter = 1 << 40;
    net.inject(9, 0, &[&header.to_bytes(), body].concat());
    assert_eq!(net.host(0).drops(DropCause::Forged), 1);
    assert!(net.arrives(1, 0, 1));
}

#[test]
fn a_flood_is_counted_draws_few_replies_and_log_lines_and_delays_no_handshake() {
    let mut net = Net::linked(2);
    let replayed = net
        .log
        .iter()
        .find(|d| (d.from, d.to) == (1, 0))
        .unwrap()
        .bytes
        .clone();
    let header = Header::new(Kind::Hello, id(1), id(0), 5);
    let (_, wrong_key) = Handshake::open(&Key::generate(), header, b"");
    net.log.clear();
    net.start(1, 1);
    for number in 0..2000 {
        let stray = Header::new(Kind::Data, id(number + 2), id(0), 5).to_bytes();
        for bytes in [&wrong_key[..], &replayed, &stray, b"junk"] {
            net.inject(9, 0, bytes);
        }
    }
    assert!(net.arrives(1, 0, 3));
    assert!(net.log.iter().filter(|d| d.to == 9).count() <= 16);
    let host = net.host(0);
    for cause in [
        DropCause::OtherKey,
        DropCause::Replayed,
        DropCause::UnknownLink,
        DropCause::Malformed,
    ] {
        assert!(host.drops(cause) >= 2000, "{cause:?}");
    }
    assert_eq!(host.links.strangers().count(), 0);
    assert!(host.warnings.len() <= 3, "{:?}", host.warnings);
    assert!(host.warnings[0].contains("127.0.0.1:1009: its sender holds another key"));
}

#[test]
fn a_farewell_needs_no_link_moves_no_address_and_counts_once() {
    let mut net = Net::linked(2);
    let datagram = farewell::seal(&net.host(1).links.local, &[7; 1000]);
    net.inject(9, 0, &datagram);
    net.inject(9, 0, &datagram);
    net.run(HOP);
    assert_eq!(net.host(0).received, [(id(1), vec![7; 1000])]);
    assert_eq!(net.host(0).address_of(1), address(1));

    net.start(0, 0);
    net.inject(9, 0, &datagram);
    net.run(HOP);
    assert_eq!(net.host(0).received.len(), 1);
}

#[test]
fn random_frames_from_a_holder_of_the_key_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut data = Vec::new();
        for _ in 0..random.usize(..8) {
            // The shape of a frame, with a few small numbers and then a byte string.
            let fields = random.u8(..5);
            data.extend([0x82, random.u8(..8)]);
            data.extend(random.bool().then_some(0x81));
            data.push(0x80 + fields);
            data.extend((1..fields).map(|_| random.u8(..4)));
            data.push(random.choice([0x40, 0, 0xff]).unwrap());
        }
        fuzz_datagram(&data);
    }
}
