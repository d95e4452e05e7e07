//! A network that can be cut without root: nodes are listed at a relay, and bind behind it.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::time::Duration;
use std::{process, thread};

/// Below the ports that the kernel hands out, so nothing takes one while its node restarts.
const FIRST_PORT: u16 = 27370;

pub struct Relay(Arc<Vec<Port>>);

struct Port {
    listed: UdpSocket,
    bound: SocketAddr,
    cut: AtomicBool,
}

impl Relay {
    pub fn new(nodes: usize) -> Self {
        // Each cluster has a loopback address to itself, even among several test processes.
        static CLUSTERS: AtomicU8 = AtomicU8::new(1);
        let [_, _, high, low] = process::id().to_be_bytes();
        let host = Ipv4Addr::new(127, high, low, CLUSTERS.fetch_add(1, Relaxed));
        let port = |number| Port {
            listed: UdpSocket::bind((host, 0)).unwrap(),
            bound: (host, number).into(),
            cut: AtomicBool::new(false),
        };
        let ports: Arc<Vec<_>> = Arc::new((FIRST_PORT..).take(nodes).map(port).collect());
        for index in 0..nodes {
            let patience = Some(Duration::from_millis(100));
            ports[index].listed.set_read_timeout(patience).unwrap();
            let ports = Arc::downgrade(&ports);
            let socket = ports.upgrade().unwrap()[index].listed.try_clone().unwrap();
            thread::spawn(move || {
                let mut packet = [0; 2048];
                loop {
                    let received = socket.recv_from(&mut packet);
                    let Some(ports) = ports.upgrade() else { return };
                    let Ok((length, source)) = received else {
                        continue;
                    };
                    // A guard's farewell comes from a port that no node has.
                    let to = &ports[index];
                    let from = ports.iter().find(|port| port.bound == source).unwrap_or(to);
                    if !from.cut.load(Relaxed) && !to.cut.load(Relaxed) {
                        let _ = from.listed.send_to(&packet[..length], to.bound);
                    }
                }
            });
        }
        Self(ports)
    }

    pub fn listed(&self, node: usize) -> SocketAddr {
        self.0[node].listed.local_addr().unwrap()
    }

    pub fn bound(&self, node: usize) -> SocketAddr {
        self.0[node].bound
    }

    pub fn set_cut(&self, node: usize, cut: bool) {
        self.0[node].cut.store(cut, Relaxed);
    }
}
