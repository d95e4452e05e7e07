//! Locks taken and released per second, through each interface.
//!
//! Uncontended, one client takes the lock again and again. Contended, a client on each host does,
//! and only a lock that changes hosts is counted.

use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, ensure};
use doyen_lab::{Record, now};
use rand::seq::SliceRandom;

use super::contender::{Contender, Site};
use super::etcd::Etcd;
use super::report::Row;
use crate::cluster::{Cluster, Setup, new_record};
use crate::http::{Api, block_on};
use crate::parallel;

const SLICE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    DoyenCommand,
    DoyenHttp,
    DoyenLibrary,
    EtcdCommand,
    EtcdGrpc,
}

const WAYS: [(Way, &str); 5] = [
    (Way::DoyenCommand, "Doyen, CLI"),
    (Way::DoyenHttp, "Doyen, HTTP"),
    (Way::DoyenLibrary, "Doyen, library"),
    (Way::EtcdCommand, "etcd, CLI"),
    (Way::EtcdGrpc, "etcd, gRPC"),
];

/// One timed stretch, and the hosts that held the lock in it, in turn.
struct Slice {
    end: Duration,
    holders: Mutex<Vec<usize>>,
    /// A command's holders write here instead.
    record: Record,
}

impl Slice {
    async fn repeat(&self, mut cycle: impl AsyncFnMut() -> Result<()>) -> Result<()> {
        while now() < self.end {
            cycle().await?;
        }
        Ok(())
    }

    fn hold(&self, index: usize) {
        self.holders.lock().expect("no panic").push(index);
    }
}

struct Rivals {
    doyen: Site,
    etcd: Site,
    /// Nodes inside this process, each on a host of its own.
    embedded: Vec<doyen::Node>,
    _hosts: Cluster,
}

impl Rivals {
    fn new(base: &Setup) -> Result<Self> {
        let (hosts, key) = (Cluster::new(base.clone())?, doyen::Key::generate());
        let entry = |index| format!("{}={}", hosts.host(index).name, hosts.host(index).address);
        let peers = hosts.all().map(entry).collect::<Vec<_>>().join(",");
        let embed = |index| {
            let node = doyen::Node::builder(&hosts.host(index).name).peers(&peers);
            let node = node.key(key.clone()).state_dir(hosts.state_dir(index));
            hosts
                .host(index)
                .enter(|| block_on(async { Ok(node.start().await?) }))
        };
        let embedded = hosts.all().map(embed).collect::<Result<Vec<_>>>()?;
        let doyen = Site::new(Contender::DOYEN, base)?;
        let etcd = Site::new(Contender::ETCD, base)?;
        embedded
            .iter()
            .try_for_each(|node| block_on(async { Ok(node.ready().await?) }))?;
        Ok(Self {
            doyen,
            etcd,
            embedded,
            _hosts: hosts,
        })
    }

    async fn client(&self, way: Way, index: usize, slice: &Slice) -> Result<()> {
        let command = async |mut command: Command, cluster: &Cluster| {
            let host = cluster.host(index);
            command.args(["bench", "--"]).args(slice.record.command());
            command.args(["--for", "0", "--host", &host.name]);
            slice
                .repeat(async || host.run(&mut command).map(drop))
                .await
        };
        match way {
            Way::DoyenCommand => {
                command(
                    self.doyen.cluster.command(index, "lock"),
                    &self.doyen.cluster,
                )
                .await
            }
            Way::EtcdCommand => {
                let mut lock = Command::new("etcdctl");
                lock.arg("lock");
                command(lock, &self.etcd.cluster).await
            }
            Way::DoyenHttp => {
                let api = Api::of(&self.doyen.cluster, index)?;
                let cycle = async || {
                    let held = api.lock("bench").await?;
                    slice.hold(index);
                    api.unlock(held).await
                };
                slice.repeat(cycle).await
            }
            Way::EtcdGrpc => {
                let etcd = Etcd::connect().await?;
                let cycle = async || {
                    let held = etcd.lock("bench").await?;
                    slice.hold(index);
                    etcd.unlock(held).await
                };
                slice.repeat(cycle).await
            }
            Way::DoyenLibrary => {
                let election = self.embedded[index].election("bench").take_turns();
                let cycle = async || {
                    let held = election.campaign().await?;
                    slice.hold(index);
                    held.resign();
                    Ok(())
                };
                slice.repeat(cycle).await
            }
        }
    }

    fn rate(&self, way: Way, clients: &[usize]) -> Result<f64> {
        let (record, holders, start) = (new_record()?, Mutex::default(), now());
        let slice = Slice {
            end: start + SLICE,
            holders,
            record,
        };
        parallel::all(clients, |&index| {
            // Only etcd's client connects over the network.
            let host = self.etcd.cluster.host(index);
            host.enter(|| block_on(self.client(way, index, &slice)))
        })?;
        let seconds = (now() - start).as_secs_f64();
        slice.record.judge().check()?;
        let mut holders = slice.holders.into_inner()?;
        holders.extend(
            slice
                .record
                .runs()
                .iter()
                .map(|run| self.etcd.cluster.place(run)),
        );
        ensure!(!holders.is_empty(), "nobody held the lock");
        if clients.len() > 1 {
            holders.dedup();
        }
        Ok(holders.len() as f64 / seconds)
    }
}

pub fn measure(slices: usize, base: &Setup) -> Result<Vec<Row>> {
    let (rivals, mut rows) = (Rivals::new(base)?, Vec::new());
    for (metric, count) in [("uncontended", 1), ("contended", 3)] {
        let (mut order, mut rates) = (WAYS.map(|(way, _)| way), Vec::new());
        for slice in 0..slices {
            // A lone client moves from host to host, since etcd is faster beside its Raft leader.
            let clients: Vec<usize> = (0..count).map(|step| (slice + step) % 3).collect();
            order.shuffle(&mut rand::rng());
            for way in order {
                rates.push((way, rivals.doyen.blame(rivals.rate(way, &clients))?));
            }
        }
        rows.extend(WAYS.map(|(way, name)| {
            let own = rates.iter().filter(|rate| rate.0 == way);
            Row::rates(name, metric, own.map(|rate| rate.1))
        }));
    }
    Ok(rows)
}
