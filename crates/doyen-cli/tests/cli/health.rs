//! A node whose check fails does not lead.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::thread;

use crate::support::*;

fn await_problem(cluster: &Cluster, node: &str, problem: &str) {
    wait_until(problem, || {
        let status = cluster.json(node, "status");
        let shown = status["jobs"][0]["health"].as_str().unwrap_or_default();
        shown.contains(problem) && status["jobs"][0]["phase"] == "standby"
    });
}

#[test]
fn a_check_that_fails_or_hangs_moves_the_lead_once_and_its_recovery_does_not() {
    let settings = r#"[elections.default]
command = [$JOB]
check.command = ["sh", "-c", "[ -e hang-$DOYEN_NODE ] && sleep 600; ! [ -e fail-$DOYEN_NODE ]"]
check.interval = "50ms"
check.timeout = "300ms""#;
    let cluster = Cluster::of_three(settings, &["serve"]);
    for (trouble, problem) in [("fail", "exited with code 1"), ("hang", "took over 300ms")] {
        let sick = cluster.leader();
        let flag = format!("{trouble}-{}", sick.host);
        cluster.touch(&flag);
        let next = cluster.successor(&sick);
        assert_ne!(next.host, sick.host);
        await_problem(&cluster, &sick.host, problem);
        wait_until("the others to show why", || {
            let members = cluster.json(&next.host, "status")["members"].to_string();
            members.contains(problem)
        });
        cluster.remove(&flag);
        wait_until("the node to stand again", || {
            cluster.json(&sick.host, "status")["candidate"] == true
        });
        cluster.assert_running(&next);
    }
    assert_eq!(cluster.record.runs().len(), 3);
}

#[test]
fn an_http_check_follows_the_status_code() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/health", listener.local_addr().unwrap());
    let status = Arc::new(AtomicU16::new(503));
    let answer = status.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let head = format!("HTTP/1.1 {} Status\r\n\r\n", answer.load(Relaxed));
            let _ = stream.write_all(head.as_bytes());
        }
    });
    let settings = format!("check = {{ http = '{url}', interval = '20ms' }}");
    let mut cluster = Cluster::new(&["a"], &format!("[elections.default]\n{settings}"));
    cluster.start("a", &["run", "$JOB"]);
    await_problem(&cluster, "a", "503");
    cluster.await_ready();
    assert_eq!(cluster.record.runs(), []);
    status.store(200, Relaxed);
    cluster.leader();
}

#[test]
fn a_tcp_check_fails_when_the_port_closes() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let settings = format!("check = {{ tcp = '{address}', interval = '50ms' }}");
    let mut cluster = Cluster::new(&["a"], &format!("[elections.default]\n{settings}"));
    cluster.start("a", &["run", "$JOB"]);
    cluster.leader();
    drop(listener);
    await_problem(&cluster, "a", "cannot connect");
    assert_eq!(cluster.record.running_after(doyen_lab::now()), []);
}
