//! The state directory: restarts, damage, locks and disks that fail.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use doyen::{Change, Error, Run, RunOutcome, Standing, StateError};
use tokio::time::sleep;

use crate::hosts::{Hosts, LEASE};
use crate::{hears, lead, leaders, mentions, soon, status_when};

async fn refusal(hosts: &Hosts) -> StateError {
    match hosts.builder('a', "a").start().await {
        Err(Error::State(error)) => error,
        other => panic!("{other:?}"),
    }
}

/// Runs the node `a` alone, and returns its token and the state file that it leaves.
async fn run_once(hosts: &Hosts) -> (Option<u64>, Vec<u8>) {
    let node = hosts.node('a', "a").await;
    let token = lead(&node, "default").await.token();
    node.shutdown().await;
    (token, fs::read(hosts.state_dir('a').join("state")).unwrap())
}

#[tokio::test]
async fn tokens_the_cluster_and_the_history_outlast_a_restart_of_every_node() {
    let hosts = Hosts::new();
    let [a, b, c] = hosts.start("abc").await;
    let token = lead(&a, "default").await.token();
    let run = Run {
        at_ms: 2,
        election: "backup".parse().unwrap(),
        slot_ms: 1,
        outcome: RunOutcome::Failed,
        detail: "exit 3".to_owned(),
    };
    a.record(run.clone());
    let cluster = a.status().await.unwrap().cluster;
    drop((a, b, c));

    let [a, b, _c] = hosts.start("abc").await;
    assert!(lead(&b, "default").await.token() > token);
    assert_eq!(b.status().await.unwrap().cluster, cluster);
    assert_eq!(leaders(&a).await[0].token, token);
    assert_eq!(
        a.election("backup").history().await.unwrap(),
        [Change::Run(run)]
    );
}

#[tokio::test]
async fn a_rolling_restart_of_the_followers_causes_no_election() {
    let hosts = Hosts::new();
    let [a, b, c] = hosts.start("abc").await;
    let leader = lead(&a, "default").await;
    drop(b);
    let b = hosts.node('b', "abc").await;
    assert_eq!(b.standing().await.unwrap(), Standing::Quiet);
    soon(b.ready()).await.unwrap();
    drop(c);
    fs::remove_dir_all(hosts.state_dir('c')).unwrap();
    let c = hosts.node('c', "abc").await;
    soon(c.ready()).await.unwrap();
    hears(&c, &leader).await;
    assert!(leader.is_valid());
}

#[tokio::test]
async fn a_state_file_that_is_cut_or_damaged_anywhere_is_refused_and_left_alone() {
    let hosts = Hosts::new();
    let (_, good) = run_once(&hosts).await;
    let path = hosts.state_dir('a').join("state");
    for at in 0..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 1;
        for bad in [&good[..at], &flipped] {
            fs::write(&path, bad).unwrap();
            let error = refusal(&hosts).await;
            assert!(matches!(
                error,
                StateError::Corrupt { .. } | StateError::LaterFormat { .. }
            ));
            assert!(error.to_string().contains(path.to_str().unwrap()));
            assert!(doyen::recover(hosts.state_dir('a')).is_err());
            assert_eq!(fs::read(&path).unwrap(), bad);
            doyen::fuzz_state_file(bad.get(12..).unwrap_or(bad));
        }
    }
}

#[tokio::test]
async fn a_later_format_and_a_dangling_link_are_not_read_as_empty() {
    let hosts = Hosts::new();
    let (_, mut bytes) = run_once(&hosts).await;
    let path = hosts.state_dir('a').join("state");
    bytes[8] = 2;
    fs::write(&path, bytes).unwrap();
    assert!(matches!(
        refusal(&hosts).await,
        StateError::LaterFormat { format: 2, .. }
    ));
    fs::remove_file(&path).unwrap();
    symlink(hosts.state_dir('z'), &path).unwrap();
    assert!(matches!(
        refusal(&hosts).await,
        StateError::Io { action: "read", .. }
    ));
}

#[tokio::test]
async fn a_write_that_a_power_failure_cut_short_leaves_the_last_good_state() {
    let hosts = Hosts::new();
    let (token, good) = run_once(&hosts).await;
    fs::write(hosts.state_dir('a').join("state.new"), &good[..20]).unwrap();
    fs::write(hosts.state_dir('a').join("history"), b"DOYEN-H1\x82junk").unwrap();
    assert!(run_once(&hosts).await.0 > token);
}

#[tokio::test]
async fn a_state_directory_of_format_1_still_opens() {
    let hosts = Hosts::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    fs::create_dir(hosts.state_dir('a')).unwrap();
    for file in ["state", "history"] {
        fs::copy(fixture.join(file), hosts.state_dir('a').join(file)).unwrap();
    }
    let node = hosts.node('a', "a").await;
    let recorded = leaders(&node).await[0].token;
    assert_eq!(recorded, Some(1_798_897_293_554_139));
    assert_eq!(
        node.status().await.unwrap().cluster.unwrap(),
        "2e257cf675c4462d"
    );
    assert!(lead(&node, "default").await.token() > recorded);
    let mark = node.election("backup").last_mark().await.unwrap();
    assert_eq!(mark, Some(doyen::Mark { slot: 7, stage: 1 }));
}

#[tokio::test]
async fn a_directory_in_use_names_the_process_that_has_it() {
    let hosts = Hosts::new();
    let node = hosts.node('a', "a").await;
    let holder = format!("in use by the node a (process {})", std::process::id());
    assert!(refusal(&hosts).await.to_string().contains(&holder));
    let recovery = doyen::recover(hosts.state_dir('a'));
    assert!(recovery.unwrap_err().to_string().contains(&holder));
    drop(lead(&node, "default").await);
}

#[tokio::test]
async fn a_node_refuses_the_state_of_another() {
    let hosts = Hosts::new();
    run_once(&hosts).await;
    let started = hosts
        .builder('b', "ab")
        .state_dir(hosts.state_dir('a'))
        .start()
        .await;
    assert!(
        started
            .unwrap_err()
            .to_string()
            .contains("belongs to the node a, and this is b")
    );
}

#[tokio::test]
async fn a_directory_that_cannot_be_written_is_an_error_at_start() {
    // Permissions do not stop root, so other things stand in the way.
    let hosts = Hosts::new();
    fs::write(hosts.state_dir('a'), "a file").unwrap();
    assert!(matches!(
        refusal(&hosts).await,
        StateError::Io {
            action: "create",
            ..
        }
    ));
    fs::remove_file(hosts.state_dir('a')).unwrap();
    fs::create_dir_all(hosts.state_dir('a').join("state.new")).unwrap();
    assert!(matches!(
        refusal(&hosts).await,
        StateError::Io {
            action: "write in",
            ..
        }
    ));
}

#[tokio::test]
async fn a_full_disk_is_reported_and_written_once_it_has_room_while_renewals_go_on() {
    let hosts = Hosts::new();
    let [a, b, _c] = hosts.start("abc").await;
    let leader = lead(&a, "default").await;
    let draft = hosts.state_dir('a').join("state.new");
    // The write that is under way, if any, moves its draft away.
    while symlink("/dev/full", &draft).is_err() {}
    let mark = doyen::Mark { slot: 1, stage: 0 };
    b.election("backup").mark(mark).await.unwrap();

    status_when(&a, |status| mentions(&status.warnings, "No space left")).await;
    sleep(LEASE * 2).await;
    assert!(a.metrics().await.unwrap().state_write_failures > 1);
    fs::remove_file(draft).unwrap();
    status_when(&a, |status| status.warnings.is_empty()).await;
    assert!(leader.is_valid());
}

#[tokio::test]
async fn a_stalled_disk_stops_no_renewal_and_no_shutdown() {
    let hosts = Hosts::new();
    let [a, b, _c] = hosts.start("abc").await;
    let leader = lead(&a, "default").await;
    // Opening a pipe that nobody reads hangs, as a dying disk does.
    let draft = hosts.state_dir('a').join("state.new");
    while nix::unistd::mkfifo(&draft, nix::sys::stat::Mode::S_IRWXU).is_err() {}
    let mark = doyen::Mark { slot: 1, stage: 0 };
    b.election("backup").mark(mark).await.unwrap();

    status_when(&a, |status| mentions(&status.warnings, "stalled")).await;
    assert!(leader.is_valid());
    drop(leader);
    soon(a.shutdown()).await;
    let restarted = hosts.builder('a', "abc").start().await;
    assert!(matches!(
        restarted,
        Err(Error::State(StateError::Locked { .. }))
    ));
    fs::read(draft).unwrap();
}

#[tokio::test]
async fn the_last_survivor_says_why_nobody_leads_and_recovers_with_higher_tokens() {
    let hosts = Hosts::new();
    let [a, b, c] = hosts.start("abc").await;
    let token = lead(&c, "default").await.token();
    drop((b, c));
    let status = status_when(&a, |status| mentions(&status.focus.why, "1 of 3 voters")).await;
    assert!(mentions(&status.focus.why, "doyen recover"));
    drop(a);

    assert_eq!(doyen::recover(hosts.state_dir('a')).unwrap().as_str(), "a");
    let a = hosts.node('a', "a").await;
    assert!(lead(&a, "default").await.token() > token);
    assert_ne!(a.status().await.unwrap().cluster, status.cluster);

    let nothing = doyen::recover(hosts.state_dir('z'));
    assert!(matches!(
        nothing,
        Err(Error::State(StateError::Absent { .. }))
    ));
    assert!(!hosts.state_dir('z').exists());
}
