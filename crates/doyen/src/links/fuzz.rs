//! The entry for a coverage-guided fuzzer.

use std::net::SocketAddr;

use doyen_core::{DEFAULT_LEASE, Instant, Name, NodeId};

use super::local::LinkEvent;
use super::machine::Links;
use super::noise::Handshake;
use super::wire::{Header, Kind, MAX_FRAMES, Packet, Route};
use crate::key::Key;

/// Feeds `data` to a node as a raw datagram, behind each kind of header, as the payload of an
/// authentic hello, and as the frames of an authentic packet.
///
/// # Panics
///
/// If the node does, or if it accepts a message that was not sealed with the key.
#[doc(hidden)]
pub fn fuzz_datagram(data: &[u8]) {
    let names = ["node", "peer"].map(|name| name.parse::<Name>().expect("a valid name"));
    let (to, from) = (NodeId::of(&names[0]), NodeId::of(&names[1]));
    let route = Route::from(SocketAddr::from(([127, 0, 0, 1], 1)));
    let (key, now) = (Key::generate(), Instant::default());
    let [mut node, peer] = names
        .clone()
        .map(|name| Links::new(name, key.clone().into(), DEFAULT_LEASE, now));
    let feed = |node: &mut Links, datagram: &[u8]| {
        node.handle_datagram(now, route, datagram);
        node.advance(now);
    };

    let header = Header::new(Kind::Hello, from, to, 1);
    let introduction = peer.local.introduce(now, &names[0], None);
    let (mut handshake, hello) = Handshake::open(&key, header, &introduction);
    feed(&mut node, &hello);
    let (_, welcome) = node.local.transmits.pop_front().expect("a welcome");
    let welcome = Packet::parse(&welcome).expect("a packet");
    handshake.read(&welcome).expect("an authentic welcome");
    let mut session = handshake.finish();

    feed(&mut node, data);
    for kind in [
        Kind::Hello,
        Kind::Welcome,
        Kind::Data,
        Kind::Farewell,
        Kind::UnknownLink,
    ] {
        feed(
            &mut node,
            &[&Header { kind, ..header }.to_bytes(), data].concat(),
        );
    }
    feed(
        &mut node,
        &Handshake::open(&key, header, &data[..data.len().min(1000)]).1,
    );
    assert!(
        node.local
            .events
            .iter()
            .all(|event| matches!(event, LinkEvent::Warning(_)))
    );

    node.send(now, from, &[0; 5000]);
    let header = Header::new(Kind::Data, from, to, 1);
    for frames in data.chunks(MAX_FRAMES) {
        feed(&mut node, &session.seal(header, frames));
    }
}
