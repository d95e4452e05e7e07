//! A switch, the hosts on it, and the faults between them.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::Signal;

use super::delay::DelayLine;
use super::namespace::Namespace;
use super::{Delay, Host};

/// The switch drops this share of what one host sends to another. Neither is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    pub from: usize,
    pub to: usize,
    pub percent: u8,
}

impl Rule {
    /// Rules for every direction that `wanted` picks among `hosts` hosts.
    pub fn all(hosts: usize, percent: u8, wanted: impl Fn(usize, usize) -> bool) -> Vec<Self> {
        let pairs = (0..hosts).flat_map(|from| (0..hosts).map(move |to| (from, to)));
        let picked = pairs.filter(|&(from, to)| from != to && wanted(from, to));
        let rule = |(from, to)| Self { from, to, percent };
        picked.map(rule).collect()
    }

    /// Rules that part `side` from the rest.
    pub fn partition(hosts: usize, side: &[usize]) -> Vec<Self> {
        let inside = |host| side.contains(&host);
        Self::all(hosts, 100, |from, to| inside(from) != inside(to))
    }
}

pub struct Network {
    pub hosts: Vec<Host>,
    switch: Namespace,
    lines: Vec<DelayLine>,
}

impl Network {
    /// The most hosts that the numbering of addresses allows.
    pub const MAX_HOSTS: usize = 250;

    /// With a delay, every packet is held once on its way to the switch and once on its way out.
    pub fn new(count: usize, delay: Option<Delay>) -> Result<Self> {
        let hosts = (0..count).map(Host::new).collect::<Result<Vec<_>>>()?;
        let switch = Namespace::new()?;
        // Where it is loaded, this module sends bridged packets through the IP firewall too.
        let _ = switch.enter(|| fs::write("/proc/sys/net/bridge/bridge-nf-call-iptables", "0"));
        let mut links = "link add switch up type bridge mcast_snooping 0\n".to_owned();
        let mut table = String::new();
        for (index, host) in hosts.iter().enumerate() {
            let (hardware, namespace) = (host.hardware_address(), host.namespace.path());
            let cable = cable(index, delay.is_some());
            links += &format!(
                "link add {cable} up type veth peer eth0 address {hardware} netns {namespace}\n"
            );
            if delay.is_some() {
                links += &DelayLine::links(index, &cable);
            }
            links += &format!("link set port{index} master switch up\n");
            // Or the switch would flood what is sent to a dead host to all the others.
            table += &format!("fdb add {hardware} dev port{index} master static\n");
        }
        switch.configure("ip", &links)?;
        switch.configure("bridge", &table)?;
        let line = |index| Some(DelayLine::start(&switch, index, delay?));
        let lines = (0..count).filter_map(line).collect::<Result<_>>()?;
        let network = Self {
            hosts,
            switch,
            lines,
        };
        (0..count).try_for_each(|index| network.boot(index))?;
        Ok(network)
    }

    /// Neighbours are static, since hundreds of hosts that ask for each other swamp one machine.
    fn boot(&self, index: usize) -> Result<()> {
        let host = &self.hosts[index];
        let mut script = format!(
            "link set lo up\nlink set eth0 up\naddress flush dev eth0\naddress add {}/16 dev eth0\n",
            host.address
        );
        for other in &self.hosts {
            let (address, hardware) = (other.address, other.hardware_address());
            script += &format!("neighbour replace {address} lladdr {hardware} dev eth0\n");
        }
        host.namespace.configure("ip", &script)
    }

    /// Replaces all rules at one instant. With none, the network is whole.
    pub fn set_rules(&self, rules: &[Rule]) -> Result<()> {
        let mut script = "flush ruleset\ntable bridge lab {\nchain faults {\n".to_owned();
        script += "type filter hook forward priority 0\n";
        for Rule { from, to, percent } in rules {
            let chance = match percent {
                100.. => String::new(),
                _ => format!("numgen random mod 100 < {percent}"),
            };
            script += &format!("iifname port{from} oifname port{to} {chance} drop\n");
        }
        self.switch.configure("nft", &(script + "}\n}\n"))
    }

    pub fn partition(&self, side: &[usize]) -> Result<()> {
        self.set_rules(&Rule::partition(self.hosts.len(), side))
    }

    pub fn heal(&self) -> Result<()> {
        self.set_rules(&[])
    }

    /// Changes the delay of one host, on a network that was made with one.
    pub fn set_delay(&self, index: usize, delay: Delay) -> Result<()> {
        self.lines[index].set(delay)
    }

    /// Plugs a host's cable in, or pulls it out.
    pub fn plug(&self, index: usize, plugged: bool) -> Result<()> {
        let cable = cable(index, !self.lines.is_empty());
        let state = if plugged { "up" } else { "down" };
        let script = format!("link set {cable} {state}\n");
        self.switch.configure("ip", &script)
    }

    /// Cuts a host's power, and returns the instant.
    ///
    /// Its processes are stopped first and die only behind a pulled cable, so that neither a
    /// survivor's farewell nor the kernel's resets and refusals tell anyone.
    pub fn power_off(&self, index: usize) -> Result<Duration> {
        let host = &self.hosts[index];
        let instant = host.signal(Signal::SIGSTOP, |_| true);
        self.plug(index, false)?;
        host.kill_all()?;
        Ok(instant)
    }

    /// Brings a host back with nothing running, and no address but its own.
    pub fn power_on(&self, index: usize) -> Result<()> {
        self.hosts[index].kill_all()?;
        self.boot(index)?;
        self.plug(index, true)
    }

    /// The index of the host with this name.
    pub fn find(&self, name: &str) -> usize {
        let found = self.hosts.iter().position(|host| host.name == name);
        found.unwrap_or_else(|| panic!("no host is named {name}"))
    }

    /// The end of every host's log.
    pub fn logs(&self, lines: usize) -> String {
        let tail = |host: &Host| {
            let log = host.log();
            let all: Vec<&str> = log.lines().collect();
            let tail = all[all.len().saturating_sub(lines)..].join("\n");
            format!("--- {}\n{tail}\n", host.name)
        };
        self.hosts.iter().take(9).map(tail).collect()
    }
}

/// The switch's end of a host's cable.
fn cable(index: usize, delayed: bool) -> String {
    format!("{}{index}", if delayed { "wire" } else { "port" })
}
