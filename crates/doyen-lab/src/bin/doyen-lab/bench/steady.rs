//! What a cluster costs while nothing fails, whether it stays put under load, and how both scale.

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use doyen_lab::now;

use super::contender::{Contender, Site};
use super::failover::Fault;
use super::report::Row;
use crate::cluster::Setup;
use crate::hosts::{Rule, Usage};
use crate::load::Load;
use crate::parallel;

/// Counts the jobs that start, with no fault, beside busy loops. A harsh run adds loss and disk writes.
pub fn stability(
    contenders: &[Contender],
    (busy_loops, harsh): (usize, bool),
    span: Duration,
    base: &Setup,
) -> Result<Vec<Row>> {
    let sites = parallel::all(contenders, |&one| Site::new(one, base))?;
    parallel::all(&sites, |site| site.blame(site.sole_job()))?;
    for site in sites.iter().filter(|_| harsh) {
        let loss = Rule::all(base.hosts, 5, |_, _| true);
        site.cluster.network.set_rules(&loss)?;
    }
    let (start, load) = (now(), Load::start(busy_loops, harsh)?);
    thread::sleep(span);
    drop(load);
    let metric = format!("false failovers in {} s", span.as_secs());
    let row = |site: &Site| {
        let runs = site.cluster.record.runs();
        let count = runs.iter().filter(|run| run.first > start).count();
        // A job that stopped and was never replaced is no better than one that moved.
        let vacant = site.cluster.record.running(Duration::from_secs(5)).is_err();
        let count = count + usize::from(vacant);
        Row::new(site.contender, &metric, "", [count as f64])
    };
    Ok(sites.iter().map(row).collect())
}

fn packets(site: &Site) -> Result<u64> {
    let hosts = site.cluster.network.hosts.iter();
    hosts.map(|host| host.packets_sent()).sum()
}

/// One sample for each host, so the worst is normally the leader.
fn cost(site: &Site, name: &str, span: Duration) -> Result<Vec<Row>> {
    let hosts = &site.cluster.network.hosts;
    let read = || {
        hosts
            .iter()
            .map(|host| (now(), host.usage()))
            .collect::<Vec<(_, Usage)>>()
    };
    let (before, sent, start) = (read(), packets(site)?, now());
    thread::sleep(span);
    let rate = (packets(site)? - sent) as f64 / (now() - start).as_secs_f64();
    let after = read();
    let processor = before.iter().zip(&after).map(|((from, old), (to, new))| {
        let used = new.processor.saturating_sub(old.processor);
        100.0 * used.div_duration_f64(*to - *from)
    });
    let resident = after.iter().map(|(_, usage)| usage.resident);
    let distinct = hosts.iter().map(|host| host.distinct_memory());
    Ok(vec![
        Row::new(name, "processor", "%", processor),
        Row::new(name, "resident", "MiB", resident),
        Row::new(
            name,
            "distinct",
            "MiB",
            distinct.collect::<Result<Vec<_>>>()?,
        ),
        Row::new(name, "idle packets", "per s", [rate]),
    ])
}

pub fn idle(contenders: &[Contender], span: Duration, base: &Setup) -> Result<Vec<Row>> {
    let sites = parallel::all(contenders, |&one| Site::new(one, base))?;
    thread::sleep(Duration::from_secs(2));
    let costs = parallel::all(&sites, |site| cost(site, &site.contender.to_string(), span))?;
    Ok(costs.into_iter().flatten().collect())
}

/// Doyen alone, with every host a voter: the idle cost, then a few power losses.
pub fn scale(
    contenders: &[Contender],
    sizes: &[usize],
    trials: usize,
    base: &Setup,
) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for &hosts in sizes {
        let measure = |&contender: &Contender| {
            let site = Site::new(
                contender,
                &Setup {
                    hosts,
                    ..base.clone()
                },
            )?;
            let name = format!("{}, {hosts} hosts", site.cluster.setup.algorithm);
            site.blame(one_size(&site, &name, trials))
        };
        // Side by side only while that leaves the machine mostly idle.
        for outcome in parallel::map(contenders, 150 / hosts, measure) {
            rows.extend(outcome?);
        }
    }
    Ok(rows)
}

fn one_size(site: &Site, name: &str, trials: usize) -> Result<Vec<Row>> {
    // Asking a large cluster for its status makes it greet everyone; let that die down.
    site.cluster.pause(3.0);
    let mut job = site.sole_job()?;
    let mut rows = cost(site, name, Duration::from_secs(4))?;
    let (mut times, mut sent, mut overlaps) = (Vec::new(), Vec::new(), 0);
    for _ in 0..trials {
        let before = packets(site)?;
        if let Some(trial) = site.trial(Fault::PowerLoss, &job, &Mutex::new(()))? {
            sent.push((packets(site)? - before) as f64);
            times.push(trial.time);
            overlaps += usize::from(trial.overlapped);
        }
        job = site.restore(Fault::PowerLoss, &job)?;
    }
    let mut row = Row::times(name, "failover", times);
    (row.overlaps, row.spoiled) = (Some(overlaps), Some(trials - sent.len()));
    rows.extend([row, Row::new(name, "packets in a failover", "", sent)]);
    Ok(rows)
}
