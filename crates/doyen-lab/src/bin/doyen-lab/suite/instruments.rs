//! The faults themselves, tried on plain sockets. One that did nothing would pass every scenario.

use std::io::{ErrorKind, Read};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use doyen_lab::now;

use super::{Scenario, scenario};
use crate::cluster::{Cluster, PATIENCE, Setup};
use crate::hosts::{Delay, Rule};

const DELAY: Delay = Delay {
    mean: Duration::from_millis(20),
    jitter: Duration::from_millis(10),
};

pub fn scenarios(base: &Setup) -> Vec<Scenario> {
    vec![
        scenario!(base, lab_cuts_and_loses_packets_in_one_direction),
        scenario!(base, lab_delays_and_reorders_packets, delay: Some(DELAY)),
        scenario!(base, lab_lets_nothing_leave_after_a_power_loss),
    ]
}

/// Sends the numbers below 200, and returns those that arrive, each with the time that it took.
fn probe(cluster: &Cluster, from: usize, to: usize) -> Result<Vec<(u8, Duration)>> {
    let [sender, receiver] = [from, to].map(|index| {
        let host = cluster.host(index);
        host.enter(|| UdpSocket::bind((host.address, 0)))
    });
    let (sender, receiver, start) = (sender?, receiver?, now());
    for number in 0..200 {
        sender.send_to(&[number], receiver.local_addr()?)?;
    }
    receiver.set_read_timeout(Some(Duration::from_secs(1)))?;
    let mut number = [0];
    let next = || {
        receiver
            .recv(&mut number)
            .ok()
            .map(|_| (number[0], now() - start))
    };
    Ok(std::iter::from_fn(next).collect())
}

fn lab_cuts_and_loses_packets_in_one_direction(cluster: &Cluster) -> Result<()> {
    let rules = [(1, 100), (2, 50)].map(|(to, percent)| Rule {
        from: 0,
        to,
        percent,
    });
    cluster.network.set_rules(&rules)?;
    let count = |from, to| probe(cluster, from, to).map(|arrived| arrived.len());
    let counts = [count(0, 1)?, count(1, 0)?, count(0, 2)?];
    ensure!(matches!(counts, [0, 200, 50..150]), "{counts:?} arrived");
    cluster.network.heal()?;
    ensure!(count(0, 1)? == 200, "the cut outlasted the healing");
    Ok(())
}

fn lab_delays_and_reorders_packets(cluster: &Cluster) -> Result<()> {
    let arrived = probe(cluster, 0, 1)?;
    let least = 2 * (DELAY.mean - DELAY.jitter);
    ensure!(arrived.len() > 100 && arrived[0].1 >= least, "{arrived:?}");
    ensure!(
        !arrived.is_sorted_by_key(|(number, _)| *number),
        "no jitter"
    );
    let mean = Duration::from_millis(300);
    cluster.network.set_delay(0, Delay { mean, ..DELAY })?;
    let arrived = probe(cluster, 1, 0)?;
    ensure!(arrived.first().is_some_and(|first| first.1 >= mean));
    Ok(())
}

fn lab_lets_nothing_leave_after_a_power_loss(cluster: &Cluster) -> Result<()> {
    let (victim, watcher) = (cluster.host(0), cluster.host(1));
    let listener = watcher.enter(|| TcpListener::bind((watcher.address, 0)))?;
    let address = listener.local_addr()?;
    let connection = OwnedFd::from(victim.enter(|| TcpStream::connect(address))?);
    victim.start_with_output(
        "holder",
        Command::new("sleep").arg("1000"),
        connection.into(),
    )?;
    let mut accepted = listener.accept()?.0;

    cluster.network.power_off(0)?;
    accepted.set_read_timeout(Some(Duration::from_secs(1)))?;
    let heard = accepted.read(&mut [0]).map_err(|error| error.kind());
    ensure!(
        heard == Err(ErrorKind::WouldBlock),
        "the peer heard {heard:?}"
    );
    ensure!(victim.processes().is_empty());

    // The pulled cable is what kept the dead process's FIN in.
    cluster.network.power_on(0)?;
    accepted.set_read_timeout(Some(PATIENCE))?;
    ensure!(accepted.read(&mut [0])? == 0);
    Ok(())
}
