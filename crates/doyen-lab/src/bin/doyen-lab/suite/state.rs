//! Restarts, lost and failing disks, edited lists, pauses and wrong clocks.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::OwnedFd;
use std::process::Command;

use anyhow::{Result, ensure};
use doyen_lab::{Run, now, wait_for};
use nix::sys::signal::Signal;
use serde_json::Value;

use super::{Scenario, scenario};
use crate::cluster::{Cluster, NODE, PATIENCE, Setup};
use crate::hosts::output;
use crate::load::Load;
use crate::schedule::Schedule;

pub fn scenarios(base: &Setup) -> Vec<Scenario> {
    let starved = scenario!(base, nodes_starved_of_processor_time_change_nothing);
    vec![
        scenario!(base, voters_that_restart_keep_their_promises),
        scenario!(
            base,
            wiped_voters_wait_for_the_leader_that_they_cannot_reach
        ),
        scenario!(base, a_wiped_follower_rejoins_without_an_election),
        scenario!(base, an_edited_list_makes_no_second_majority, hosts: 5),
        scenario!(base, a_second_process_under_one_name_is_refused, hosts: 4),
        scenario!(base, a_stalled_disk_does_not_stop_renewals, preload: true),
        scenario!(base, a_full_disk_does_not_stop_renewals),
        scenario!(base, an_unread_log_does_not_stop_renewals),
        scenario!(base, a_paused_follower_changes_nothing),
        scenario!(base, wall_clocks_affect_neither_leader_nor_tokens, preload: true),
        scenario!(base, a_handover_between_two_clocks_runs_no_slot_twice, preload: true),
        Scenario {
            alone: true,
            ..starved
        },
    ]
}

/// Whether a status has no leader, and says why in these words.
pub fn explains(status: &Value, words: &[&str]) -> bool {
    let why = status["why"].to_string();
    status["leader"].is_null() && words.iter().all(|word| why.contains(word))
}

/// Cuts the leader off and at once restarts the others, which would let it overlap if they forgot it.
fn restart_the_others(cluster: &Cluster, wipe: bool) -> Result<Run> {
    let old = cluster.start_all()?;
    let others = cluster.others(&old);
    cluster.network.partition(&others)?;
    others
        .iter()
        .try_for_each(|&index| cluster.host(index).kill_all())?;
    for index in others {
        if wipe {
            cluster.wipe(index)?;
        }
        cluster.start(index)?;
    }
    Ok(old)
}

fn voters_that_restart_keep_their_promises(cluster: &Cluster) -> Result<()> {
    let old = restart_the_others(cluster, false)?;
    cluster.undisturbed(&cluster.successor(&old)?, 2.0)
}

fn wiped_voters_wait_for_the_leader_that_they_cannot_reach(cluster: &Cluster) -> Result<()> {
    let old = restart_the_others(cluster, true)?;
    for index in cluster.others(&old) {
        let says_so = |status: &Value| explains(status, &[&old.host]);
        cluster.await_status(index, "to say whom it awaits", says_so)?;
    }
    cluster.pause(1.5);
    cluster.vacant(5.0)?;
    cluster.network.heal()?;
    let new = cluster.settle(cluster.all())?;
    ensure!(new.token > old.token, "{new} follows {old}");
    Ok(())
}

fn a_wiped_follower_rejoins_without_an_election(cluster: &Cluster) -> Result<()> {
    let run = cluster.start_all()?;
    for index in cluster.others(&run) {
        cluster.network.power_off(index)?;
        cluster.wipe(index)?;
        cluster.reboot(index)?;
        cluster.ready(index)?;
        cluster.undisturbed(&run, 1.0)?;
    }
    Ok(())
}

fn an_edited_list_makes_no_second_majority(cluster: &Cluster) -> Result<()> {
    let (three, five) = (cluster.members(0..3), cluster.members(0..5));
    (0..3).try_for_each(|index| cluster.configure(index, &three))?;
    (0..3).try_for_each(|index| cluster.start(index))?;
    cluster.settle(0..3)?;
    // By their lists, the first two are a majority of three, and the rest are one of five.
    cluster.stop(2)?;
    cluster.configure(2, &five)?;
    (2..5).try_for_each(|index| cluster.start(index))?;
    let names_the_command = |status: &Value| status["warnings"].to_string().contains("member add");
    cluster.await_status(2, "to name the command", names_the_command)?;
    let run = cluster.settle(0..3)?;
    ensure!(cluster.place(&run) < 2, "{run} is not on the old side");
    cluster.network.partition(&[0, 1])?;
    cluster.undisturbed(&run, 6.0)?;
    cluster.host(2).kill_all()?;
    cluster.wipe(2)?;
    cluster.start(2)?;
    cluster.undisturbed(&run, 6.0)?;
    cluster.network.heal()?;
    cluster.undisturbed(&run, 4.0)
}

fn a_second_process_under_one_name_is_refused(cluster: &Cluster) -> Result<()> {
    let members = cluster.members(0..3);
    cluster
        .all()
        .try_for_each(|index| cluster.configure(index, &members))?;
    (0..3).try_for_each(|index| cluster.start(index))?;
    let run = cluster.settle(0..3)?;
    let leader = cluster.place(&run);
    let refused = |index: usize, command: &Command| {
        cluster.host(index).start("twin", command)?;
        let ended = wait_for("a refusal", PATIENCE, || cluster.host(index).ended("twin"))?;
        ensure!(ended.code() == Some(125), "the twin ended with {ended}");
        Ok(())
    };
    refused(leader, &cluster.run_command(leader))?;
    cluster.await_log(leader, &[&cluster.node(leader)?.id.to_string()])?;

    let mut elsewhere = cluster.run_command(3);
    elsewhere.env("DOYEN_NODE", &run.host);
    refused(3, &elsewhere)?;
    cluster.await_log(3, &[&run.host, &cluster.host(leader).address.to_string()])?;
    cluster.undisturbed(&run, 2.0)
}

fn a_stalled_disk_does_not_stop_renewals(cluster: &Cluster) -> Result<()> {
    let old = cluster.start_all()?;
    cluster
        .all()
        .try_for_each(|index| cluster.host(index).stall_disk(true))?;
    // Draining is stored, so this gives the leader something to write.
    let leader = cluster.place(&old);
    cluster.undisturbed(&old, 3.0)?;
    cluster
        .host(leader)
        .start("drain", &cluster.command(leader, "drain"))?;
    let stalled = || cluster.host(leader).has_stalled().then_some(());
    wait_for("a write to stall", PATIENCE, stalled)?;
    cluster.status(leader)?;
    // Its vote is needed while its write hangs, and no failover waits for a disk.
    let new = cluster.successor(&old)?;
    let third = cluster
        .others(&new)
        .into_iter()
        .find(|&index| index != leader);
    cluster.network.power_off(third.expect("there are three"))?;
    cluster.undisturbed(&new, 4.0)
}

fn a_full_disk_does_not_stop_renewals(cluster: &Cluster) -> Result<()> {
    for index in cluster.all() {
        fs::create_dir(cluster.state_dir(index))?;
        let options = ["-t", "tmpfs", "-o", "size=1m,mode=700", "lab"];
        output(
            Command::new("mount")
                .args(options)
                .arg(cluster.state_dir(index)),
        )?;
    }
    let old = cluster.start_all()?;
    let filler = |index| cluster.state_dir(index).join("filler");
    for index in cluster.all() {
        ensure!(
            fs::write(filler(index), vec![1; 2 << 20]).is_err(),
            "not full"
        );
    }
    cluster.undisturbed(&old, 4.0)?;
    cluster.network.power_off(cluster.place(&old))?;
    let new = cluster.successor(&old)?;
    cluster.undisturbed(&new, 3.0)?;
    fs::remove_file(filler(cluster.place(&old)))?;
    cluster.reboot(cluster.place(&old))?;
    cluster.ready(cluster.place(&old))?;
    cluster.undisturbed(&new, 1.0)
}

fn an_unread_log_does_not_stop_renewals(cluster: &Cluster) -> Result<()> {
    let (_unread, mut pipe) = std::io::pipe()?;
    let capacity = nix::fcntl::fcntl(&pipe, nix::fcntl::F_GETPIPE_SZ)?;
    pipe.write_all(&vec![b'.'; capacity.try_into()?])?;
    for index in cluster.all() {
        let full = File::from(OwnedFd::from(pipe.try_clone()?));
        let node = cluster.run_command(index);
        cluster.host(index).start_with_output(NODE, &node, full)?;
    }
    let old = cluster.settle(cluster.all())?;
    cluster.undisturbed(&old, 3.0)?;
    cluster.network.partition(&[cluster.place(&old)])?;
    let new = cluster.successor(&old)?;
    cluster.network.heal()?;
    cluster.undisturbed(&new, 3.0)?;
    cluster.stop(cluster.place(&new))?;
    cluster.successor(&new).map(drop)
}

fn a_paused_follower_changes_nothing(cluster: &Cluster) -> Result<()> {
    let run = cluster.start_all()?;
    for index in cluster.others(&run) {
        cluster.host(index).signal(Signal::SIGSTOP, |_| true);
        cluster.pause(2.0);
        cluster.host(index).signal(Signal::SIGCONT, |_| true);
        cluster.undisturbed(&run, 2.0)?;
    }
    Ok(())
}

fn nodes_starved_of_processor_time_change_nothing(cluster: &Cluster) -> Result<()> {
    let run = cluster.start_all()?;
    let _load = Load::start(4 * std::thread::available_parallelism()?.get(), false)?;
    cluster.undisturbed(&run, 8.0)
}

fn wall_clocks_affect_neither_leader_nor_tokens(cluster: &Cluster) -> Result<()> {
    const DAY: i64 = 86_400;
    let set = |offsets: [i64; 3]| {
        let mut hosts = cluster.all().zip(offsets);
        hosts.try_for_each(|(index, offset)| cluster.host(index).set_clock(offset))
    };
    set([-300, 0, 420])?;
    let mut run = cluster.start_all()?;
    for offsets in [[DAY, -DAY, DAY], [-DAY, DAY, -DAY], [-2 * DAY; 3]] {
        set(offsets)?;
        cluster.undisturbed(&run, 2.0)?;
        let leader = cluster.place(&run);
        cluster.network.power_off(leader)?;
        run = cluster.successor(&run)?;
        cluster.wipe(leader)?;
        cluster.reboot(leader)?;
        cluster.ready(leader)?;
    }
    // The nodes did see those clocks.
    let seen = cluster.status(cluster.place(&run))?["since_ms"].as_u64();
    let yesterday = std::time::UNIX_EPOCH.elapsed()?.as_secs() - DAY.unsigned_abs();
    ensure!(seen.is_some_and(|ms| ms / 1000 < yesterday), "{seen:?}");
    let stopped = now();
    cluster
        .all()
        .try_for_each(|index| cluster.host(index).kill_all())?;
    cluster.start_all()?;
    cluster.record.started_after(stopped, PATIENCE).map(drop)
}

fn a_handover_between_two_clocks_runs_no_slot_twice(cluster: &Cluster) -> Result<()> {
    let mut schedule = Schedule::new()?;
    let tables = cluster.members(cluster.all()) + &schedule.table(50);
    cluster.host(0).set_clock(3)?;
    for index in cluster.all() {
        cluster.configure(index, &tables)?;
        cluster.serve(index)?;
    }
    cluster.all().try_for_each(|index| cluster.ready(index))?;
    // The second host's clock has yet to reach the slots that the first has just run.
    for index in [0, 1] {
        let to = &cluster.host(index).name;
        cluster.insist(index, &format!("transfer --election tick --to {to}"))?;
        let since = now();
        let ran = || {
            schedule
                .record
                .runs()
                .into_iter()
                .find(|run| run.host == *to && run.first > since)
        };
        wait_for("a run on the new leader", PATIENCE, ran)?;
    }
    schedule.audit(cluster).map(drop)
}
