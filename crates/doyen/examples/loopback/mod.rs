//! Three nodes in this one process, so that the examples run with no set-up.
//!
//! A real program starts one node on each host, with a key read from a file and a state directory
//! that lasts.

use std::error::Error;
use std::net::UdpSocket;
use std::path::Path;
use std::time::Duration;

use doyen::{Key, Node};

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

pub async fn three_nodes(directory: &Path) -> Outcome<Vec<Node>> {
    let names = ["a", "b", "c"];
    let (mut peers, mut free_ports) = (Vec::new(), Vec::new());
    for name in names {
        let socket = UdpSocket::bind("127.0.0.1:0")?;
        peers.push(format!("{name}={}", socket.local_addr()?));
        free_ports.push(socket);
    }
    drop(free_ports);

    let key = Key::generate();
    let mut nodes = Vec::new();
    for name in names {
        let builder = Node::builder(name)
            .peers(peers.join(","))
            .key(key.clone())
            .state_dir(directory.join(name))
            .lease(Duration::from_millis(500));
        nodes.push(builder.start().await?);
    }
    Ok(nodes)
}
