use std::io;
use std::net::UdpSocket;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread;

use super::super::resolver::{Found, Lookup, system_lookup};
use super::super::wire::{Header, MAX_MESSAGE};
use super::super::{BindError, Network, Settings};
use super::*;
use crate::address::{Address, parse_peers};

fn now() -> Instant {
    static START: LazyLock<std::time::Instant> = LazyLock::new(std::time::Instant::now);
    Instant::default() + START.elapsed()
}

fn bind(
    member: usize,
    bind: Option<&str>,
    peers: &str,
    lookup: Lookup,
) -> Result<Network, BindError> {
    let settings = Settings {
        name: name(member),
        keys: Key::from_bytes([1; 32]).into(),
        lease: Duration::from_millis(100),
        bind: bind.map(|text| text.parse().unwrap()),
    };
    let members = parse_peers(peers).unwrap();
    Network::bind_with(settings, &members, now(), || {}, lookup)
}

fn no_dns(_: &Address) -> Found {
    Err(io::Error::other("no such name"))
}

/// A node on a port of the system's choosing, which knows of no peer.
fn listener(member: usize, ip: &str) -> (Network, u16) {
    let network = bind(
        member,
        Some(&format!("{ip}:0")),
        &format!("n{member}=own"),
        no_dns,
    )
    .unwrap();
    let port = network.local_addr().port();
    (network, port)
}

/// Runs `each_turn` and a turn of both until the second has a message.
fn deliver(
    mut nodes: [&mut Network; 2],
    mut each_turn: impl FnMut(&mut Network, Instant),
) -> Vec<u8> {
    let start = std::time::Instant::now();
    // Shorter than the periodic look-up, which must not be what finds a moved peer.
    while start.elapsed() < Duration::from_secs(25) {
        let now = now();
        each_turn(nodes[0], now);
        for node in &mut nodes {
            node.receive(now);
            node.flush(now);
        }
        while let Some(event) = nodes[1].poll_event() {
            if let LinkEvent::Message { bytes, .. } = event {
                return bytes;
            }
        }
        thread::sleep(Duration::from_millis(1));
    }
    panic!("nothing arrived");
}

fn greet(from: &mut Network, to: &mut Network, member: usize) {
    let message = deliver([from, to], |from, now| from.send(now, id(member), b"hi"));
    assert_eq!(message, b"hi");
}

#[test]
fn a_node_on_every_interface_answers_from_the_address_that_was_called() {
    for any in ["0.0.0.0", "[::]"] {
        let (mut server, port) = listener(0, any);
        let peers = format!("n0=127.0.0.5:{port},n1=own");
        let mut client = bind(1, Some("127.0.0.1:0"), &peers, no_dns).unwrap();
        greet(&mut client, &mut server, 0);
        greet(&mut server, &mut client, 1);
        let heard = client.peer(id(0)).unwrap().address.unwrap();
        assert_eq!(heard.to_string(), format!("127.0.0.5:{port}"));
        assert_eq!(server.name_of(id(1)), Some(&name(1)));
    }
}

#[test]
fn the_longest_message_crosses_a_real_socket() {
    let (mut server, port) = listener(0, "127.0.0.1");
    let mut client = bind(
        1,
        Some("[::]:0"),
        &format!("n0=localhost:{port}"),
        system_lookup,
    )
    .unwrap();
    greet(&mut client, &mut server, 0);
    let message = vec![9; MAX_MESSAGE];
    client.send(now(), id(0), &message);
    while deliver([&mut client, &mut server], |_, _| {}) != message {}
}

#[test]
fn a_node_listens_at_its_own_entry_if_that_is_local_and_else_everywhere() {
    // Nothing is flushed, so nothing is sent to these addresses.
    let (held, port) = listener(0, "127.0.0.1");
    let tried = |peers: String| match bind(0, None, &peers, no_dns) {
        Ok(network) => network.local_addr().to_string(),
        Err(error) => error.to_string(),
    };
    assert_eq!(
        tried(format!("n0=127.0.0.6:{port}")),
        format!("127.0.0.6:{port}")
    );
    for own in ["192.0.2.77", "name"] {
        let error = tried(format!("n0={own}:{port}"));
        assert!(
            error.starts_with(&format!("cannot listen on UDP [::]:{port}")),
            "{error}"
        );
        assert!(error.ends_with("or choose another"));
    }
    assert!(tried(format!("n0=127.0.0.6:{port},n1=[::1]")).contains("[::]"));
    drop(held);
}

#[test]
fn names_that_hang_or_fail_delay_no_other() {
    fn lookup(address: &Address) -> Found {
        match address.host() {
            "good" => Ok(vec![([127, 0, 0, 1], address.port()).into()]),
            "hangs" => loop {
                thread::park();
            },
            _ => no_dns(address),
        }
    }
    let (mut server, port) = listener(0, "127.0.0.1");
    let hanging: String = (3..40).map(|n| format!("n{n}=hangs:{n},")).collect();
    let peers = format!("n2=fails,{hanging}n0=good:{port}");
    let mut client = bind(1, Some("127.0.0.1:0"), &peers, lookup).unwrap();
    let trouble = Some(LinkTrouble::Unresolved("fails: no such name".into()));
    deliver([&mut client, &mut server], |client, now| {
        if client.peer(id(2)).unwrap().trouble == trouble {
            client.send(now, id(0), b"hi");
        }
    });
}

#[test]
fn the_name_of_a_silent_peer_is_looked_up_again() {
    static PORT: AtomicU16 = AtomicU16::new(0);
    fn lookup(_: &Address) -> Found {
        Ok(vec![([127, 0, 0, 1], PORT.load(Ordering::SeqCst)).into()])
    }
    let mut client = bind(1, Some("127.0.0.1:0"), "n0=moves", lookup).unwrap();
    let mut servers = [listener(0, "127.0.0.1"), listener(0, "127.0.0.1")];
    for (server, port) in &mut servers {
        PORT.store(*port, Ordering::SeqCst);
        greet(&mut client, server, 0);
    }
}

#[test]
fn a_farewell_is_sent_after_its_node_is_gone() {
    let (mut server, port) = listener(0, "127.0.0.1");
    let client = bind(
        1,
        Some("127.0.0.7:0"),
        &format!("n0=127.0.0.1:{port}"),
        no_dns,
    )
    .unwrap();
    let farewell = client.farewell(b"bye");
    drop(client);
    farewell.send().unwrap();
    let (mut idle, _) = listener(2, "127.0.0.1");
    assert_eq!(deliver([&mut idle, &mut server], |_, _| {}), b"bye");
}

#[test]
fn an_oversized_datagram_is_malformed() {
    let (mut server, port) = listener(0, "127.0.0.1");
    let mut datagram = Header::new(Kind::Data, id(1), id(0), 1).to_bytes();
    datagram.resize(5000, 0);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.send_to(&datagram, ("127.0.0.1", port)).unwrap();
    let mut client = bind(
        1,
        Some("127.0.0.1:0"),
        &format!("n0=127.0.0.1:{port}"),
        no_dns,
    )
    .unwrap();
    greet(&mut client, &mut server, 0);
    assert_eq!(drops(server.traffic(), DropCause::Malformed), 1);
}
