//! The node's thread: what may not hold it up, and what it offers to other processes.

use std::io::{self, Write};
use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use doyen::testing::Cluster;
use doyen::{Instant, Reason, Scheduling};
use tokio::time::sleep;

use crate::hosts::{Hosts, LEASE};
use crate::{PATIENCE, hears, lead, leaders, soon, stand};

/// Keeps the lines of the node `l`, and hangs on those of the node `s`.
struct Log;

static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = String::from_utf8_lossy(bytes);
        assert_ne!(std::thread::current().name(), Some("doyen-node"), "{line}");
        if line.contains("node=s") {
            std::thread::sleep(Duration::MAX);
        } else if line.contains("node=l") {
            LINES.lock().unwrap().push(line.into_owned());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn start_log() {
    let _ = tracing_subscriber::fmt()
        .with_ansi(false)
        .with_writer(|| Log)
        .try_init();
}

#[tokio::test]
async fn the_log_gives_the_reason_for_each_change_and_is_flushed_by_a_shutdown() {
    start_log();
    let hosts = Hosts::new();
    let [a, l] = hosts.start("al").await;
    let first = lead(&a, "default").await;
    hears(&l, &first).await;
    first.release(Reason::Unhealthy);
    drop(lead(&l, "default").await);
    l.shutdown().await;
    let log = LINES.lock().unwrap().concat();
    for expected in [
        "waiting for a",
        "survives no failure",
        "after a: the leader was unhealthy",
        "stopped",
    ] {
        assert!(log.contains(expected), "{expected} is not in:\n{log}");
    }
}

#[tokio::test]
async fn a_log_that_nobody_reads_holds_up_nothing() {
    start_log();
    let hosts = Hosts::new();
    let [_a, _b, s] = hosts.start("abs").await;
    let leader = lead(&s, "default").await;
    for _ in 0..300 {
        drop(lead(&s, "lock").await);
    }
    let junk = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    junk.send_to(b"junk", hosts.address('s')).unwrap();
    sleep(LEASE * 2).await;
    assert!(leader.is_valid());
    assert_eq!(soon(leaders(&s)).await.len(), 301);
    drop(leader);
    soon(s.shutdown()).await;
}

#[tokio::test]
async fn deadlines_reach_a_socket_while_the_program_is_blocked() {
    let cluster = Cluster::start(["a", "b", "c"]).await.unwrap();
    let leader = lead(&cluster.node("a"), "default").await;
    let (ours, theirs) = UnixDatagram::pair().unwrap();
    ours.set_read_timeout(Some(PATIENCE)).unwrap();
    leader.send_deadlines(Arc::new(theirs), b"D");
    let deadlines = [(); 4].map(|()| {
        let mut message = [0; 9];
        assert_eq!(ours.recv(&mut message).unwrap(), 9);
        let [tag, nanos @ ..] = message;
        assert_eq!(tag, b'D');
        Instant::from_nanos(u64::from_le_bytes(nanos))
    });
    assert!(deadlines.is_sorted_by(|earlier, later| earlier < later));
    assert!(deadlines[3] <= leader.deadline());
}

#[tokio::test]
async fn a_farewell_releases_for_a_node_that_is_gone() {
    let hosts = Hosts::new();
    let [a, b, c] = hosts.start("abc").await;
    let first = lead(&a, "default").await;
    hears(&c, &first).await;
    let next = stand(&b, "default").await;
    let farewell = first.farewell().await.unwrap();
    // A leadership that is still held makes the node stop without a release.
    a.shutdown().await;
    farewell.send().unwrap();
    let second = next.await.unwrap();
    assert_eq!(hears(&c, &second).await.focus.reason, Reason::NodeDied);
}

#[test]
fn a_child_does_not_inherit_prompt_scheduling() {
    let policy = |stat: &str| {
        stat.rsplit(") ")
            .next()
            .unwrap()
            .split(' ')
            .nth(38)
            .unwrap()
            .to_owned()
    };
    let own = move || policy(&std::fs::read_to_string("/proc/thread-self/stat").unwrap());
    let before = own();
    let thread = std::thread::spawn(move || {
        let real_time = doyen::schedule_promptly() == Scheduling::RealTime;
        assert_eq!(own(), if real_time { "1" } else { &before });
        let child = Command::new("cat").arg("/proc/self/stat").output().unwrap();
        assert_eq!(policy(&String::from_utf8(child.stdout).unwrap()), before);
    });
    thread.join().unwrap();
}
