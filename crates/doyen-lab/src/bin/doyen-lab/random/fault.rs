//! The faults and orders that a random run draws from, and their undoing.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use doyen_lab::wait_for;
use nix::sys::signal::Signal::{self, SIGCONT, SIGKILL, SIGSTOP, SIGTERM};
use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::Value;

use crate::cluster::{Cluster, NODE, PATIENCE, member};
use crate::hosts::{Delay, Process, Rule};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Fault {
    PowerLoss,
    Reboot,
    WipeDisk,
    KillNode,
    KillGuard,
    KillJob,
    KillAll,
    FreezeNode,
    FreezeGuard,
    FreezeAll,
    Term,
    Partition,
    Isolate,
    Deafen,
    Mute,
    CutLinks,
    Loss,
    Reject,
    Delay,
    StallDisk,
    StepClock,
    Transfer,
    Drain,
    RemoveVoter,
    RotateKey,
}

impl Fault {
    /// An operator's order, which is not counted as a fault.
    pub fn is_order(self) -> bool {
        self >= Self::Transfer
    }
}

/// What is broken at the moment.
pub struct Damage<'a> {
    cluster: &'a Cluster,
    rules: Vec<Rule>,
    /// Hosts that cannot be counted on to vote or to lead.
    impaired: BTreeSet<usize>,
    drained: BTreeSet<usize>,
    done: Vec<(Fault, usize)>,
    keys: Vec<String>,
}

impl<'a> Damage<'a> {
    pub fn none(cluster: &'a Cluster) -> Result<Self> {
        let key = cluster.keygen()?;
        cluster
            .all()
            .try_for_each(|index| cluster.set_keys(index, &[&key]))?;
        Ok(Self {
            cluster,
            rules: Vec::new(),
            impaired: BTreeSet::new(),
            drained: BTreeSet::new(),
            done: Vec::new(),
            keys: vec![key],
        })
    }

    fn has(&self, fault: Fault) -> bool {
        self.done.iter().any(|done| done.0 == fault)
    }

    /// Whether some willing node still talks both ways with a majority, so that a job must run.
    pub fn spares_a_majority(&self) -> bool {
        let sound = || {
            self.cluster
                .all()
                .filter(|host| !self.impaired.contains(host))
        };
        let linked = |one, other| {
            let touches =
                |rule: &Rule| [(one, other), (other, one)].contains(&(rule.from, rule.to));
            !self.rules.iter().any(touches)
        };
        let reach = |hub| sound().filter(|&other| linked(hub, other)).count();
        let mut willing = sound().filter(|host| !self.drained.contains(host));
        // While the voters change, what makes a majority is not known here.
        !self.has(Fault::RemoveVoter)
            && willing.any(|hub| reach(hub) > self.cluster.setup.hosts / 2)
    }

    /// Does the damage, and returns whether there was anything to do it to.
    pub fn inflict(&mut self, fault: Fault, target: usize, random: &mut StdRng) -> Result<bool> {
        let cluster = self.cluster;
        let (host, network, hosts) = (cluster.host(target), &cluster.network, cluster.setup.hosts);
        let node = host.service(NODE).map(|node| node.id);
        let is_node = |one: &Process| Some(one.id) == node;
        let is_guard = |one: &Process| Some(one.parent) == node && !one.is_job();
        let signal = |signal: Signal, wanted: &dyn Fn(&Process) -> bool| {
            let found = host.processes().iter().any(wanted);
            host.signal(signal, wanted);
            found
        };
        // Orders are not waited for, so that they race with the next faults.
        let asked = random.random_range(0..hosts);
        let order = |index, words: &[&str]| {
            let mut command = cluster.command(index, words[0]);
            cluster
                .host(index)
                .start("order", command.args(&words[1..]))
        };
        let links: Vec<bool> = (0..hosts * hosts)
            .map(|_| random.random_bool(0.3))
            .collect();
        let mut cut = Vec::new();
        let mut hit = true;
        match fault {
            // Two empty disks may take all memory of a term with them. That needs `recover`.
            Fault::WipeDisk | Fault::RemoveVoter | Fault::RotateKey if self.has(fault) => {
                hit = false
            }
            Fault::PowerLoss | Fault::Reboot | Fault::WipeDisk => {
                hit = node.is_some();
                network.power_off(target)?;
                if fault == Fault::WipeDisk {
                    cluster.wipe(target)?;
                }
                if fault != Fault::PowerLoss {
                    network.power_on(target)?;
                    cluster.serve(target)?;
                }
                hit |= fault == Fault::WipeDisk;
            }
            Fault::KillNode => hit = signal(SIGKILL, &is_node),
            Fault::KillGuard => hit = signal(SIGKILL, &is_guard),
            Fault::KillJob => hit = signal(SIGKILL, &Process::is_job),
            Fault::KillAll => hit = signal(SIGKILL, &|_| true),
            Fault::FreezeNode => hit = signal(SIGSTOP, &is_node),
            Fault::FreezeGuard => hit = signal(SIGSTOP, &is_guard),
            Fault::FreezeAll => hit = signal(SIGSTOP, &|_| true),
            Fault::Term => hit = signal(SIGTERM, &is_node),
            Fault::Partition => cut = Rule::partition(hosts, &[target, asked]),
            Fault::Isolate => cut = Rule::partition(hosts, &[target]),
            Fault::Deafen => cut = Rule::all(hosts, 100, |_, to| to == target),
            Fault::Mute => cut = Rule::all(hosts, 100, |from, _| from == target),
            Fault::CutLinks => {
                cut = Rule::all(hosts, 100, |from, to| links[from * hosts + to]);
                hit = !cut.is_empty();
            }
            Fault::Loss => {
                let percent = random.random_range(10..90);
                cut = Rule::all(hosts, percent, |from, to| from == target || to == target);
            }
            Fault::Reject => host.firewall("meta l4proto udp reject", "")?,
            Fault::Delay => {
                let mean = cluster.setup.lease.mul_f64(random.random_range(0.05..1.2));
                let jitter = mean.mul_f64(random.random());
                network.set_delay(target, Delay { mean, jitter })?;
            }
            Fault::StallDisk => host.stall_disk(true)?,
            Fault::StepClock => host.set_clock(random.random_range(-86_400..86_400))?,
            Fault::Transfer if random.random() => order(asked, &["transfer"])?,
            Fault::Transfer => order(target, &["transfer", "--to", &cluster.host(asked).name])?,
            Fault::Drain => {
                self.drained.insert(target);
                order(asked, &["drain", &host.name])?;
            }
            Fault::RemoveVoter => order(asked, &["member", "remove", &host.name])?,
            Fault::RotateKey => {
                match self.keys.len() {
                    1 => self.keys.push(cluster.keygen()?),
                    _ => drop(self.keys.remove(0)),
                }
                let keys: Vec<&str> = self.keys.iter().map(String::as_str).collect();
                for index in cluster.all() {
                    cluster.set_keys(index, &keys)?;
                    order(index, &["reload"])?;
                }
            }
        }
        let harmless = matches!(fault, Fault::StepClock | Fault::CutLinks) || fault.is_order();
        if !cut.is_empty() {
            self.rules.extend(cut);
            network.set_rules(&self.rules)?;
        } else if !harmless {
            self.impaired.insert(target);
        }
        self.done.push((fault, target));
        Ok(hit)
    }

    /// Mends the network and the hosts. Nodes that are alive are left to recover by themselves.
    pub fn repair(&mut self) -> Result<()> {
        let cluster = self.cluster;
        if !std::mem::take(&mut self.rules).is_empty() {
            cluster.network.heal()?;
        }
        for &(fault, target) in &self.done {
            let host = cluster.host(target);
            match (fault, cluster.setup.delay) {
                (Fault::Reject, _) => host.firewall("", "")?,
                (Fault::Delay, Some(usual)) => cluster.network.set_delay(target, usual)?,
                (Fault::StallDisk, _) => host.stall_disk(false)?,
                (Fault::PowerLoss, _) => cluster.network.plug(target, true)?,
                _ => {}
            }
        }
        for target in std::mem::take(&mut self.impaired) {
            let host = cluster.host(target);
            host.signal(SIGCONT, |_| true);
            let mut faults = self.done.iter().filter(|done| done.1 == target);
            let fatal = [
                Fault::PowerLoss,
                Fault::KillNode,
                Fault::KillAll,
                Fault::Term,
            ];
            let latest = faults.rfind(|done| {
                fatal.contains(&done.0) || [Fault::Reboot, Fault::WipeDisk].contains(&done.0)
            });
            if latest.is_some_and(|done| fatal.contains(&done.0)) {
                let gone = || host.service(NODE).is_none().then_some(());
                wait_for("a node to exit", PATIENCE, gone)?;
                // Its last threads may still hold the lock. Its guards are left to themselves.
                let _ = wait_for("its status", Duration::from_millis(200), || {
                    host.ended(NODE)
                });
                cluster.serve(target)?;
            }
        }
        Ok(())
    }

    /// Takes back the orders, and waits until every node is ready, willing and a voter.
    pub fn restore(&mut self) -> Result<()> {
        let cluster = self.cluster;
        for index in cluster.all() {
            let host = cluster.host(index);
            let answered = || host.service("order").is_none().then_some(());
            wait_for("an order to end", 2 * PATIENCE, answered)?;
            if self.has(Fault::RotateKey) {
                cluster.insist(index, "reload")?;
            }
        }
        let mut problem = None;
        let whole = wait_for("the cluster to be whole", PATIENCE, || {
            problem = cluster.all().find_map(|index| self.mend(index).err());
            problem.is_none().then_some(())
        });
        self.drained.clear();
        self.done.clear();
        whole.map_err(|error| error.context(problem.expect("it kept the wait going")))
    }

    fn mend(&self, index: usize) -> Result<()> {
        let (cluster, host) = (self.cluster, self.cluster.host(index));
        let status = cluster.status(index)?;
        let drained = member(&status, &host.name)["hindrance"] == "drained";
        let complete = status["voters"] == cluster.setup.hosts;
        if drained {
            cluster.ask(index, "undrain")?;
        }
        let unadmitted = |other: &usize| {
            let entry: &Value = member(&status, &cluster.host(*other).name);
            !complete && entry["role"] != "voter"
        };
        if let Some(missing) = cluster
            .all()
            .find(unadmitted)
            .map(|other| cluster.host(other))
        {
            cluster.ask(
                index,
                &format!("member add {}={}", missing.name, missing.address),
            )?;
        }
        if status["standing"] != "ready" || drained || !complete {
            cluster.pause(0.2);
            anyhow::bail!("{} reports {status}", host.name);
        }
        Ok(())
    }
}
