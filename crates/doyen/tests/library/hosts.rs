//! Real nodes on loopback.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use doyen::{Builder, Key, Member, Node, parse_member};
use tempfile::TempDir;

use crate::soon;

pub const LEASE: Duration = Duration::from_millis(500);

pub struct Hosts {
    pub key: Key,
    directory: TempDir,
    first_port: u16,
}

impl Hosts {
    pub fn new() -> Self {
        static NEXT_PORT: AtomicU16 = AtomicU16::new(20_000);
        Self {
            key: Key::generate(),
            directory: tempfile::tempdir().unwrap(),
            first_port: NEXT_PORT.fetch_add(26, Ordering::Relaxed),
        }
    }

    /// Each test process has its own loopback address, so no port is ever taken from a node.
    pub fn address(&self, name: char) -> SocketAddr {
        let ip = Ipv4Addr::from_bits(0x7f80_0000 | std::process::id());
        (ip, self.first_port + (name as u16 - 'a' as u16)).into()
    }

    pub fn member(&self, name: char) -> Member {
        parse_member(&format!("{name}={}", self.address(name))).unwrap()
    }

    /// Nodes have one-letter names, so `"abc"` is three of them.
    pub fn members(&self, names: &str) -> Vec<Member> {
        names.chars().map(|name| self.member(name)).collect()
    }

    pub fn state_dir(&self, name: char) -> PathBuf {
        self.directory.path().join(name.to_string())
    }

    pub fn builder(&self, name: char, names: &str) -> Builder {
        Node::builder(name.to_string())
            .members(self.members(names))
            .key(self.key.clone())
            .state_dir(self.state_dir(name))
            .lease(LEASE)
    }

    pub async fn node(&self, name: char, names: &str) -> Node {
        self.builder(name, names).start().await.unwrap()
    }

    /// Starts all of the nodes, and waits until they are ready.
    pub async fn start<const N: usize>(&self, names: &str) -> [Node; N] {
        let mut nodes = Vec::new();
        for name in names.chars() {
            nodes.push(self.node(name, names).await);
        }
        for node in &nodes {
            soon(node.ready()).await.unwrap();
        }
        nodes.try_into().unwrap()
    }
}
