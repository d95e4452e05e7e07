//! What operators do to a running cluster.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use doyen_lab::{Run, now, wait_for};
use nix::sys::signal::Signal;
use serde_json::Value;

use super::state::explains;
use super::{Scenario, scenario};
use crate::cluster::{Cluster, PATIENCE, Setup};
use crate::sandbox;

const RECIPE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../recipes/floating-address/floating-address"
);

pub fn scenarios(base: &Setup) -> Vec<Scenario> {
    vec![
        scenario!(base, growing_from_one_voter_to_five_keeps_the_job, hosts: 5),
        scenario!(base, replacing_every_host_moves_the_job_once, hosts: 6),
        scenario!(base, rotating_the_key_keeps_the_job),
        scenario!(base, a_rolling_restart_hands_over_once, hosts: 5),
        scenario!(base, every_node_stays_a_candidate_after_it_is_deposed),
        scenario!(base, a_drain_outlasts_a_restart),
        scenario!(base, recover_revives_a_cluster_that_lost_its_majority),
        scenario!(base, a_client_follows_the_floating_address_through_a_power_loss, hosts: 4),
    ]
}

/// Edits the list on these hosts to hold just them, and reloads it on those that run.
fn list(cluster: &Cluster, hosts: &[usize]) -> Result<()> {
    for &index in hosts {
        cluster.configure(index, &cluster.members(hosts.iter().copied()))?;
        if cluster.node(index).is_ok() {
            cluster.ask(index, "reload")?;
        }
    }
    Ok(())
}

fn found(cluster: &Cluster, hosts: Range<usize>) -> Result<Run> {
    list(cluster, &hosts.clone().collect::<Vec<_>>())?;
    hosts.clone().try_for_each(|index| cluster.start(index))?;
    cluster.settle(hosts)
}

/// As `member add` says to: start the new host, add it, and then edit the other lists.
fn add(cluster: &Cluster, voters: &mut Vec<usize>, new: usize) -> Result<()> {
    let (host, asked) = (cluster.host(new), voters[0]);
    voters.push(new);
    cluster.configure(new, &cluster.members(voters.iter().copied()))?;
    cluster.start(new)?;
    cluster.ask(asked, &format!("member add {}={}", host.name, host.address))?;
    cluster.ready(new)?;
    list(cluster, voters)?;
    agree(cluster, voters)
}

fn agree(cluster: &Cluster, voters: &[usize]) -> Result<()> {
    let counts = |status: &Value| status["voters"] == voters.len();
    let check = |&index| cluster.await_status(index, "to count the voters", counts);
    voters.iter().try_for_each(|index| check(index).map(drop))
}

fn growing_from_one_voter_to_five_keeps_the_job(cluster: &Cluster) -> Result<()> {
    let (run, mut voters) = (found(cluster, 0..1)?, vec![0]);
    for new in 1..5 {
        add(cluster, &mut voters, new)?;
        cluster.undisturbed(&run, 0.0)?;
    }
    // The three newest are now a majority of their own.
    cluster.network.power_off(1)?;
    cluster.undisturbed(&run, 2.0)?;
    cluster.network.power_off(0)?;
    cluster.successor(&run).map(drop)
}

fn replacing_every_host_moves_the_job_once(cluster: &Cluster) -> Result<()> {
    let (run, mut voters) = (found(cluster, 0..3)?, vec![0, 1, 2]);
    let mut order = voters.clone();
    order.sort_by_key(|&index| index == cluster.place(&run));
    for (old, new) in order.into_iter().zip(3..) {
        add(cluster, &mut voters, new)?;
        cluster.undisturbed(&run, 0.0)?;
        cluster.ask(new, &format!("member remove {}", cluster.host(old).name))?;
        cluster.stop(old)?;
        cluster.network.power_off(old)?;
        voters.retain(|&index| index != old);
        list(cluster, &voters)?;
        agree(cluster, &voters)?;
    }
    let new = cluster.successor(&run)?;
    cluster.undisturbed(&new, 3.0)?;
    ensure!(cluster.record.runs().len() == 2, "the job moved twice");
    cluster.network.power_off(cluster.place(&new))?;
    cluster.successor(&new).map(drop)
}

fn rotating_the_key_keeps_the_job(cluster: &Cluster) -> Result<()> {
    let run = cluster.start_all()?;
    let old = std::fs::read_to_string(cluster.host(0).disk.join("doyen.key"))?;
    let new = cluster.keygen()?;
    for keys in [&[&*old, &*new][..], &[&*new]] {
        for index in cluster.all() {
            cluster.set_keys(index, keys)?;
            cluster.ask(index, "reload")?;
            cluster.undisturbed(&run, 1.5)?;
        }
    }
    // The old key is dead.
    let (follower, name) = (cluster.others(&run)[0], &run.host);
    cluster.stop(follower)?;
    cluster.set_keys(follower, &[&old])?;
    cluster.start(follower)?;
    cluster.undisturbed(&run, 2.0)?;
    let status = cluster.status(follower)?;
    ensure!(status["leader"] != *name, "it still follows: {status}");
    Ok(())
}

fn a_rolling_restart_hands_over_once(cluster: &Cluster) -> Result<()> {
    let run = cluster.start_all()?;
    for index in cluster
        .others(&run)
        .into_iter()
        .chain([cluster.place(&run)])
    {
        cluster.undisturbed(&run, 0.0)?;
        cluster.stop(index)?;
        cluster.start(index)?;
        cluster.ready(index)?;
    }
    cluster.undisturbed(&cluster.successor(&run)?, 2.0)?;
    ensure!(cluster.record.runs().len() == 2, "the job moved twice");
    Ok(())
}

fn every_node_stays_a_candidate_after_it_is_deposed(cluster: &Cluster) -> Result<()> {
    let mut run = cluster.start_all()?;
    for index in cluster.all().chain(cluster.all()) {
        let name = &cluster.host(index).name;
        if run.host != *name {
            cluster.insist((index + 1) % 3, &format!("transfer --to {name}"))?;
            run = cluster.successor(&run)?;
            ensure!(run.host == *name, "{run} took what was meant for {name}");
        }
        cluster.network.partition(&[index])?;
        run = cluster.successor(&run)?;
        cluster.network.heal()?;
    }
    Ok(())
}

fn a_drain_outlasts_a_restart(cluster: &Cluster) -> Result<()> {
    let first = cluster.start_all()?;
    let (drained, others) = (cluster.place(&first), cluster.others(&first));
    cluster.ask(others[0], &format!("drain {}", first.host))?;
    let second = cluster.successor(&first)?;
    cluster.network.power_off(drained)?;
    cluster.reboot(drained)?;
    cluster.ready(drained)?;
    cluster.ask(cluster.place(&second), "drain")?;
    let third = cluster.successor(&second)?;
    ensure!(third.host != first.host, "{third} is drained");
    cluster.stop(cluster.place(&third))?;
    cluster.vacant(4.0)?;
    cluster.ask(drained, "undrain")?;
    ensure!(cluster.successor(&third)?.host == first.host);
    Ok(())
}

fn recover_revives_a_cluster_that_lost_its_majority(cluster: &Cluster) -> Result<()> {
    let run = cluster.start_all()?;
    let (survivor, other) = (cluster.others(&run)[0], cluster.others(&run)[1]);
    // The survivor does not see the last few terms.
    cluster.network.partition(&[survivor])?;
    for _ in 0..2 {
        let leader = cluster.place(&cluster.record.running(PATIENCE)?);
        let killed = cluster
            .host(leader)
            .signal(Signal::SIGKILL, |one| one.is_job());
        cluster.record.started_after(killed, PATIENCE)?;
    }
    cluster.network.power_off(cluster.place(&run))?;
    cluster.network.power_off(other)?;
    let says_why = |status: &Value| explains(status, &[&run.host, "recover"]);
    cluster.await_status(survivor, "to say why nobody leads", says_why)?;
    cluster.vacant(2.0)?;

    cluster.stop(survivor)?;
    cluster.ask(survivor, "recover")?;
    let recovered = now();
    found(cluster, survivor..survivor + 1)?;
    cluster.record.started_after(recovered, PATIENCE).map(drop)
}

const FLOATING: Ipv4Addr = Ipv4Addr::new(198, 18, 2, 1);

/// The number of the host that answers at the floating address.
fn reach(cluster: &Cluster) -> Option<usize> {
    let (address, limit) = (SocketAddr::from((FLOATING, 80)), Duration::from_millis(200));
    let connect = || TcpStream::connect_timeout(&address, limit);
    let mut connection = cluster.host(3).enter(connect).ok()?;
    let mut number = [0];
    connection.set_read_timeout(Some(limit)).ok()?;
    connection.read_exact(&mut number).ok()?;
    Some(number[0].into())
}

fn a_client_follows_the_floating_address_through_a_power_loss(cluster: &Cluster) -> Result<()> {
    sandbox::require(&[("arping", "iputils-arping")])?;
    let mut servers = Vec::new();
    for index in 0..3 {
        let host = cluster.host(index);
        host.write("floating-address", &std::fs::read_to_string(RECIPE)?)?;
        let hook = |verb| {
            format!(
                "{:?}",
                [
                    "sh",
                    "floating-address",
                    verb,
                    &format!("{FLOATING}/16"),
                    "eth0"
                ]
            )
        };
        let (members, command) = (cluster.members(0..3), cluster.record.command());
        let (take, drop) = (hook("take"), hook("drop"));
        let election = format!("command = {command:?}\non-start = {take}\non-stop = {drop}\n");
        cluster.configure(index, &format!("{members}[elections.default]\n{election}"))?;
        cluster.serve(index)?;
        servers.push(host.enter(|| TcpListener::bind(("0.0.0.0", 80)))?);
        servers[index].set_nonblocking(true)?;
    }
    // Once it knows an address, the client never asks again: only an announcement can move it.
    let patient = "/proc/sys/net/ipv4/neigh/eth0/base_reachable_time_ms";
    cluster
        .host(3)
        .enter(|| std::fs::write(patient, "600000"))?;

    let done = AtomicBool::new(false);
    let answer = || {
        while !done.load(Ordering::Relaxed) {
            for (server, number) in servers.iter().zip(0..) {
                let _ = server.accept().and_then(|mut call| call.0.write(&[number]));
            }
            thread::sleep(Duration::from_millis(5));
        }
    };
    thread::scope(|scope| {
        scope.spawn(answer);
        let outcome = move_the_address(cluster);
        done.store(true, Ordering::Relaxed);
        outcome
    })
}

fn move_the_address(cluster: &Cluster) -> Result<()> {
    let reaches = |run: &Run| {
        let there = || reach(cluster).filter(|&index| index == cluster.place(run));
        wait_for("the client to reach the leader", PATIENCE, there)
    };
    let first = cluster.settle(0..3)?;
    reaches(&first)?;
    let cut = cluster.network.power_off(cluster.place(&first))?;
    let second = cluster.successor(&first)?;
    reaches(&second)?;
    println!(
        "       the client was without the address for {:.0?}",
        now() - cut
    );

    cluster.network.power_on(cluster.place(&first))?;
    cluster.serve(cluster.place(&first))?;
    cluster.ready(cluster.place(&first))?;
    // A host that lives on must give the address up, even if its node cannot.
    let killed = cluster.place(&second);
    cluster.signal_node(killed, Signal::SIGKILL)?;
    reaches(&cluster.successor(&second)?)?;
    let held = cluster
        .host(killed)
        .run(std::process::Command::new("ip").arg("address"))?;
    ensure!(!held.contains(&FLOATING.to_string()), "two hosts have it");
    Ok(())
}
