//! Networks that are broken in part, and names and addresses that fail or change.

use std::net::{Ipv4Addr, UdpSocket};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use doyen_lab::now;
use nix::sys::signal::Signal;
use nix::sys::socket::{AddressFamily, SockFlag, SockProtocol, SockType, socket};
use rand::RngExt;
use serde_json::Value;

use super::{Scenario, scenario};
use crate::cluster::{Cluster, NODE, PATIENCE, Setup, member};
use crate::hosts::{Delay, Rule};
use crate::http::{self, Api};

const PORT: u16 = 7370;

pub fn scenarios(base: &Setup) -> Vec<Scenario> {
    let (mean, jitter) = (base.lease / 50, base.lease / 100);
    let flood = scenario!(base, a_flood_of_bad_datagrams_changes_nothing, hosts: 4);
    vec![
        scenario!(base, a_late_network_on_the_best_node_disturbs_nothing),
        scenario!(base, one_cut_or_lossy_link_leaves_the_leader_alone),
        scenario!(base, a_leader_that_only_sends_or_only_hears_is_replaced),
        scenario!(base, a_firewall_that_rejects_is_no_proof_of_death),
        scenario!(base, a_name_that_hangs_delays_neither_start_nor_failover),
        scenario!(base, a_node_rejoins_from_a_new_address),
        scenario!(base, a_slow_network_still_fails_over, delay: Some(Delay { mean, jitter })),
        Scenario {
            alone: true,
            ..flood
        },
    ]
}

fn one_cut_or_lossy_link_leaves_the_leader_alone(cluster: &Cluster) -> Result<()> {
    let run = cluster.start_all()?;
    let pair = [cluster.place(&run), cluster.others(&run)[1]];
    let between = |from, to| pair.contains(&from) && pair.contains(&to);
    cluster.network.set_rules(&Rule::all(3, 100, between))?;
    let names_it = |status: &Value| member(status, &run.host)["health"] == "unreachable";
    cluster.await_status(pair[1], "to say whom it cannot reach", names_it)?;
    cluster.undisturbed(&run, 6.0)?;
    cluster.network.set_rules(&Rule::all(3, 50, between))?;
    cluster.undisturbed(&run, 6.0)
}

fn a_leader_that_only_sends_or_only_hears_is_replaced(cluster: &Cluster) -> Result<()> {
    let mut run = cluster.start_all()?;
    for deaf in [true, false] {
        let leader = cluster.place(&run);
        let cut = |from, to| leader == if deaf { to } else { from };
        cluster.network.set_rules(&Rule::all(3, 100, cut))?;
        run = cluster.successor(&run)?;
        cluster.undisturbed(&run, 4.0)?;
        cluster.network.heal()?;
        cluster.undisturbed(&run, 2.0)?;
    }
    Ok(())
}

fn a_firewall_that_rejects_is_no_proof_of_death(cluster: &Cluster) -> Result<()> {
    let old = cluster.start_all()?;
    let leader = cluster.host(cluster.place(&old));
    // Its peers are told what they would hear of a dead process, while it lives and heartbeats.
    leader.firewall("meta l4proto udp reject", "")?;
    let new = cluster.successor(&old)?;
    cluster.undisturbed(&new, 3.0)?;
    leader.firewall("", "")?;
    cluster.undisturbed(&new, 2.0)?;
    // On the way out, the sender gets the error itself.
    let leader = cluster.host(cluster.place(&new));
    leader.firewall("", "meta l4proto udp reject")?;
    let last = cluster.successor(&new)?;
    leader.firewall("", "")?;
    cluster.await_status(cluster.place(&new), "to follow", |status| {
        status["leader"] == last.host
    })?;
    cluster.undisturbed(&last, 2.0)
}

fn a_late_network_on_the_best_node_disturbs_nothing(cluster: &Cluster) -> Result<()> {
    let best = 2;
    cluster.start_all()?;
    cluster.network.power_off(best)?;
    let run = cluster.settle([0, 1])?;
    // No cable, and not even its own address to bind.
    let flush = ["address", "flush", "dev", "eth0"];
    cluster.host(best).run(Command::new("ip").args(flush))?;
    cluster.start(best)?;
    std::thread::sleep(Duration::from_secs(10));
    cluster.host(best).set_address(cluster.host(best).address)?;
    cluster.network.plug(best, true)?;
    cluster.await_status(best, "to follow", |status| status["leader"] == run.host)?;
    cluster.undisturbed(&run, 3.0)
}

fn a_slow_network_still_fails_over(cluster: &Cluster) -> Result<()> {
    let old = cluster.start_all()?;
    cluster.undisturbed(&old, 4.0)?;
    // Every answer now arrives after the lease that it would have renewed.
    let (mean, jitter) = (cluster.setup.lease, cluster.setup.lease / 2);
    cluster
        .network
        .set_delay(cluster.place(&old), Delay { mean, jitter })?;
    let new = cluster.successor(&old)?;
    cluster.undisturbed(&new, 6.0)
}

/// Lists the members by host name.
fn list_by_name(cluster: &Cluster) -> Result<()> {
    let line = |index| format!("{0} = \"{0}.test\"\n", cluster.host(index).name);
    let members = format!("[members]\n{}", cluster.all().map(line).collect::<String>());
    cluster
        .all()
        .try_for_each(|index| cluster.configure(index, &members))
}

/// Rewrites every host's `/etc/hosts`, in place, since it is a mount.
fn publish(cluster: &Cluster, entries: &[(usize, Ipv4Addr)]) -> Result<()> {
    let line = |&(index, address): &_| format!("{address} {}.test\n", cluster.host(index).name);
    let text: String = entries.iter().map(line).collect();
    let write = |index| std::fs::write(cluster.host(index).disk.join("hosts"), &text);
    Ok(cluster.all().try_for_each(write)?)
}

/// Starts a node with its host's own `/etc/hosts`, and a name server on its own loopback.
fn start_with_names(cluster: &Cluster, index: usize) -> Result<()> {
    let (host, node) = (cluster.host(index), cluster.run_command(index));
    host.write(
        "resolv.conf",
        "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n",
    )?;
    let script = "mount --bind hosts /etc/hosts && mount --bind resolv.conf /etc/resolv.conf \
                  && exec \"$@\"";
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", script, "sh"]);
    command.arg(node.get_program()).args(node.get_args());
    command.envs(
        node.get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    host.start(NODE, command.current_dir(&host.disk))
}

fn entries(cluster: &Cluster) -> Vec<(usize, Ipv4Addr)> {
    let entry = |index| (index, cluster.host(index).address);
    cluster.all().map(entry).collect()
}

fn a_name_that_hangs_delays_neither_start_nor_failover(cluster: &Cluster) -> Result<()> {
    list_by_name(cluster)?;
    publish(cluster, &entries(cluster))?;
    let mute = |index| {
        cluster
            .host(index)
            .enter(|| UdpSocket::bind("127.0.0.1:53"))
    };
    let servers = cluster.all().map(mute).collect::<Result<Vec<_>, _>>()?;
    cluster
        .all()
        .try_for_each(|index| start_with_names(cluster, index))?;
    let old = cluster.settle(cluster.all())?;

    let mut alive = entries(cluster);
    alive.remove(cluster.place(&old));
    publish(cluster, &alive)?;
    cluster.network.power_off(cluster.place(&old))?;
    // A look-up now takes 150 s, far beyond the patience of these waits.
    cluster.successor(&old)?;
    let restarted = alive[0].0;
    cluster.stop(restarted)?;
    let stopped = now();
    start_with_names(cluster, restarted)?;
    cluster.ready(restarted)?;
    cluster.record.started_after(stopped, PATIENCE)?;
    servers[restarted].set_read_timeout(Some(PATIENCE))?;
    ensure!(
        servers[restarted].recv(&mut [0; 512]).is_ok(),
        "it never asked"
    );
    Ok(())
}

fn a_node_rejoins_from_a_new_address(cluster: &Cluster) -> Result<()> {
    list_by_name(cluster)?;
    let mut names = entries(cluster);
    publish(cluster, &names)?;
    cluster
        .all()
        .try_for_each(|index| start_with_names(cluster, index))?;
    let run = cluster.settle(cluster.all())?;
    let (mover, other) = (cluster.others(&run)[0], cluster.others(&run)[1]);

    cluster.network.power_off(mover)?;
    cluster.network.power_on(mover)?;
    names[mover].1 = Ipv4Addr::new(198, 18, 1, 1);
    cluster.host(mover).set_address(names[mover].1)?;
    publish(cluster, &names)?;
    start_with_names(cluster, mover)?;
    cluster.ready(mover)?;
    cluster.undisturbed(&run, 2.0)?;
    // Only its vote can keep the leader now.
    cluster.network.power_off(other)?;
    cluster.undisturbed(&run, 3.0)
}

/// Starts three nodes, and returns the first datagrams that they exchange, handshakes included.
fn start_and_overhear(cluster: &Cluster) -> Result<Vec<Vec<u8>>> {
    let listen = |index| {
        let (family, kind) = (AddressFamily::Inet, SockType::Raw);
        let open = || socket(family, kind, SockFlag::SOCK_CLOEXEC, SockProtocol::Udp);
        cluster.host(index).enter(open).map(UdpSocket::from)
    };
    let taps = (0..3).map(listen).collect::<Result<Vec<_>, _>>()?;
    (0..3).try_for_each(|index| cluster.start(index))?;
    cluster.settle(0..3)?;
    let (mut heard, mut packet) = (Vec::new(), [0; 1500]);
    for tap in taps {
        tap.set_nonblocking(true)?;
        while let Ok(length) = tap.recv(&mut packet) {
            // After the IP and UDP headers.
            heard.push(packet[28..length].to_vec());
        }
    }
    ensure!(heard.len() > 10, "only {} were overheard", heard.len());
    Ok(heard)
}

fn a_flood_of_bad_datagrams_changes_nothing(cluster: &Cluster) -> Result<()> {
    const COUNT: usize = 100_000;
    let (members, stranger) = (cluster.members(0..3), cluster.host(3));
    cluster
        .all()
        .try_for_each(|index| cluster.configure(index, &members))?;
    let real = start_and_overhear(cluster)?;
    let run = cluster.settle(0..3)?;
    let targets = [0, 1, 2].map(|index| cluster.host(index).address);

    // The fourth host runs a node under a member's name, with another key.
    let (leader, follower) = (cluster.place(&run), cluster.others(&run)[0]);
    cluster.set_keys(3, &[&cluster.keygen()?])?;
    let mut misled = cluster.command(3, "serve");
    misled.env("DOYEN_NODE", &cluster.host(follower).name);
    stranger.start(NODE, misled.args(["--bind", "0.0.0.0:7370"]))?;
    cluster.await_log(leader, &["key", &stranger.address.to_string()])?;

    let before = cluster.host(leader).usage().anonymous;
    let socket = stranger.enter(|| UdpSocket::bind((stranger.address, 0)))?;
    let mut random = rand::rng();
    for count in 0..COUNT {
        let mut datagram = real[random.random_range(0..real.len())].clone();
        let place = random.random_range(0..datagram.len());
        match count % 4 {
            0 => datagram.truncate(place),
            1 => datagram[place] ^= 1 << random.random_range(0..8),
            2 => random.fill(&mut datagram[..]),
            _ => {}
        }
        socket.send_to(&datagram, (targets[count % 3], PORT))?;
        if count % 50 == 0 {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    cluster.undisturbed(&run, 2.0)?;
    stranger.signal(Signal::SIGKILL, |_| true);
    let growth = cluster.host(leader).usage().anonymous - before;
    ensure!(growth < 4.0, "the leader grew by {growth} MiB");
    let lines = cluster.host(leader).log().lines().count();
    ensure!(lines < 50, "the leader logged {lines} lines");
    let metrics = http::block_on(Api::of(cluster, leader)?.get("/metrics"))?;
    let dropped = metrics.lines().filter(|line| line.contains("dropped"));
    let dropped: f64 = dropped
        .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
        .sum();
    ensure!(dropped > 1000.0, "only {dropped} were counted: {metrics}");
    Ok(())
}
