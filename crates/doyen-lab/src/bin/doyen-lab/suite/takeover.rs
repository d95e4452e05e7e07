//! The ways in which a leader is lost, under each algorithm, on three hosts and on five.

use anyhow::{Result, ensure};
use doyen_lab::{Run, now, wait_for};
use nix::sys::signal::Signal;

use super::{Scenario, scenario};
use crate::cluster::{ALGORITHMS, Cluster, PATIENCE, Setup};

pub fn scenarios(base: &Setup) -> Vec<Scenario> {
    let mut all = Vec::new();
    for (algorithm, hosts) in ALGORITHMS.into_iter().flat_map(|one| [(one, 3), (one, 5)]) {
        let mut base = base.clone();
        (base.algorithm, base.hosts) = (algorithm, hosts);
        let group = [
            scenario!(base, takeover_after_power_loss),
            scenario!(base, takeover_after_a_partition),
            scenario!(base, takeover_after_all_processes_are_killed),
            scenario!(base, takeover_after_the_node_is_killed),
            scenario!(base, takeover_after_the_node_freezes),
            scenario!(base, takeover_after_term),
            scenario!(base, no_quorum_gives_each_side_a_leader_until_healed, quorum: "none"),
        ];
        all.extend(group.map(|one| Scenario {
            name: format!("{}/{algorithm}/{hosts}", one.name),
            ..one
        }));
    }
    all
}

/// Another host takes over, and keeps the job when the first one is back.
fn takeover(
    cluster: &Cluster,
    fault: impl Fn(usize) -> Result<()>,
    repair: impl Fn(usize) -> Result<()>,
) -> Result<()> {
    let old = cluster.start_all()?;
    cluster.undisturbed(&old, 1.0)?;
    fault(cluster.place(&old))?;
    let new = cluster.successor(&old)?;
    ensure!(new.token > old.token && old.token.is_some(), "{old}, {new}");
    cluster.undisturbed(&new, 1.0)?;
    repair(cluster.place(&old))?;
    let follows = |status: &serde_json::Value| status["leader"] == new.host;
    cluster.await_status(cluster.place(&old), "to follow", follows)?;
    cluster.undisturbed(&new, 2.0)
}

fn takeover_after_power_loss(cluster: &Cluster) -> Result<()> {
    let fault = |leader| cluster.network.power_off(leader).map(drop);
    takeover(cluster, fault, |leader| cluster.reboot(leader))
}

fn takeover_after_a_partition(cluster: &Cluster) -> Result<()> {
    let hosts = cluster.setup.hosts;
    let fault = |leader: usize| {
        let minority = (0..hosts / 2).map(|step| (leader + step) % hosts);
        cluster.network.partition(&minority.collect::<Vec<_>>())
    };
    takeover(cluster, fault, |_| cluster.network.heal())
}

fn takeover_after_all_processes_are_killed(cluster: &Cluster) -> Result<()> {
    let fault = |leader| cluster.host(leader).kill_all();
    takeover(cluster, fault, |leader| cluster.start(leader))
}

fn takeover_after_the_node_is_killed(cluster: &Cluster) -> Result<()> {
    let fault = |leader| cluster.signal_node(leader, Signal::SIGKILL).map(drop);
    takeover(cluster, fault, |leader| cluster.start(leader))
}

fn takeover_after_the_node_freezes(cluster: &Cluster) -> Result<()> {
    let send = |signal| move |leader| cluster.signal_node(leader, signal).map(drop);
    takeover(cluster, send(Signal::SIGSTOP), send(Signal::SIGCONT))
}

fn takeover_after_term(cluster: &Cluster) -> Result<()> {
    let repair = |leader| {
        let gone = || cluster.host(leader).processes().is_empty().then_some(());
        wait_for("the node to leave no process behind", PATIENCE, gone)?;
        cluster.start(leader)
    };
    takeover(cluster, |leader| cluster.stop(leader), repair)
}

/// Waits until exactly `count` jobs, and the same ones, have been at work for two leases.
fn steady(cluster: &Cluster, count: usize) -> Result<Vec<Run>> {
    wait_for(&format!("{count} steady jobs"), PATIENCE, || {
        let start = now();
        cluster.pause(1.5);
        let late = now();
        cluster.pause(0.5);
        let runs = cluster.record.running_after(start);
        let throughout = runs.iter().all(|run| run.first < start && run.last > late);
        (throughout && runs.len() == count).then_some(runs)
    })
}

fn no_quorum_gives_each_side_a_leader_until_healed(cluster: &Cluster) -> Result<()> {
    cluster.start_all()?;
    steady(cluster, 1)?;
    let side: Vec<usize> = (0..cluster.setup.hosts / 2).collect();
    cluster.network.partition(&side)?;
    let runs = steady(cluster, 2)?;
    let inside = runs.iter().filter(|run| side.contains(&cluster.place(run)));
    ensure!(inside.count() == 1, "both jobs are on one side");
    ensure!(runs.iter().all(|run| run.token.is_none()), "it has a token");
    ensure!(
        cluster.record.judge().check().is_err(),
        "the judge is blind"
    );
    cluster.network.heal()?;
    steady(cluster, 1).map(drop)
}
