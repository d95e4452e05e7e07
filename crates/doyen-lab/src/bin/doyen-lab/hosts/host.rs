//! One machine: a network namespace, a directory for its disk, and the processes on it.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use doyen_lab::now;
use nix::sys::signal::Signal;

use super::namespace::Namespace;
use super::process::PAGE;
use super::{Process, Usage, output};
use crate::sandbox;

pub struct Host {
    pub name: String,
    pub address: Ipv4Addr,
    pub disk: PathBuf,
    /// In memory: its log, and the files that steer the preloaded library.
    pub memory: PathBuf,
    pub(super) namespace: Namespace,
    services: Mutex<Vec<(&'static str, Child)>>,
}

impl Host {
    pub(super) fn new(index: usize) -> Result<Self> {
        let number = u8::try_from(index + 1)?;
        Ok(Self {
            name: format!("n{number}"),
            // From the range that is set aside for benchmarks.
            address: Ipv4Addr::new(198, 18, 0, number),
            disk: sandbox::on_disk()?,
            memory: sandbox::in_memory()?,
            namespace: Namespace::new()?,
            services: Mutex::default(),
        })
    }

    pub(super) fn hardware_address(&self) -> String {
        format!("02:00:00:00:00:{:02x}", self.address.octets()[3])
    }

    /// Runs `work` on this host's network.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        self.namespace.enter(work)
    }

    /// Runs a command here to its end.
    pub fn run(&self, command: &mut Command) -> Result<String> {
        self.enter(|| output(command))
    }

    /// Starts a daemon that writes to this host's log.
    pub fn start(&self, service: &'static str, command: &Command) -> Result<()> {
        let mut options = File::options();
        let log = options.append(true).create(true).open(self.log_path())?;
        self.start_with_output(service, command, log)
    }

    pub fn start_with_output(
        &self,
        service: &'static str,
        command: &Command,
        output: File,
    ) -> Result<()> {
        let child = self.namespace.spawn(command, output)?;
        let mut services = self.services.lock().expect("no panic");
        services.retain_mut(|(_, old)| matches!(old.try_wait(), Ok(None)));
        services.push((service, child));
        Ok(())
    }

    fn with_service<T>(&self, service: &str, read: impl FnOnce(&mut Child) -> T) -> Option<T> {
        let mut services = self.services.lock().expect("no panic");
        let latest = services.iter_mut().rfind(|(name, _)| *name == service);
        latest.map(|(_, child)| read(child))
    }

    /// The main process of a daemon, if it runs.
    pub fn service(&self, service: &str) -> Option<Process> {
        let id = self.with_service(service, |child| child.id())?;
        self.processes().into_iter().find(|one| one.id == id)
    }

    /// How a daemon ended, if it has.
    pub fn ended(&self, service: &str) -> Option<ExitStatus> {
        self.with_service(service, |child| child.try_wait().ok()?)?
    }

    pub fn processes(&self) -> Vec<Process> {
        self.namespace.processes()
    }

    pub fn is_frozen(&self) -> bool {
        self.processes().iter().any(|one| one.stopped)
    }

    /// Signals the processes that `wanted` picks, parents first, and returns the instant before.
    pub fn signal(&self, signal: Signal, wanted: impl Fn(&Process) -> bool) -> Duration {
        let targets: Vec<Process> = self.processes().into_iter().filter(wanted).collect();
        let instant = now();
        targets.iter().for_each(|target| target.signal(signal));
        instant
    }

    /// Kills everything, and returns once its ports and locks are free.
    pub fn kill_all(&self) -> Result<()> {
        self.namespace.kill_all()?;
        for (_, mut child) in self.services.lock().expect("no panic").drain(..) {
            child.wait()?;
        }
        Ok(())
    }

    /// Replaces the rules of this host's own firewall.
    pub fn firewall(&self, incoming: &str, outgoing: &str) -> Result<()> {
        let script = format!(
            "flush ruleset\ntable inet lab {{\n\
             chain incoming {{ type filter hook input priority 0; {incoming}\n}}\n\
             chain outgoing {{ type filter hook output priority 0; {outgoing}\n}}\n}}\n"
        );
        self.namespace.configure("nft", &script)
    }

    /// Drops every address that it has, and takes this one.
    pub fn set_address(&self, address: Ipv4Addr) -> Result<()> {
        let script = format!("address flush dev eth0\naddress add {address}/16 dev eth0\n");
        self.namespace.configure("ip", &script)
    }

    /// Makes `command` obey [`Self::set_clock`] and [`Self::stall_disk`].
    pub fn preload(&self, command: &mut Command) {
        command.env("LD_PRELOAD", concat!(env!("OUT_DIR"), "/libpreload.so"));
        command.env("DOYEN_LAB_HOST", &self.memory);
    }

    /// Steps the wall clock to this many seconds from the true time.
    pub fn set_clock(&self, offset: i64) -> Result<()> {
        replace(&self.memory.join("clock"), &offset.to_string())
    }

    /// Makes every sync hang, or lets them go on.
    pub fn stall_disk(&self, stalled: bool) -> Result<()> {
        let flag = self.memory.join("stall");
        if stalled {
            fs::write(flag, "")?;
        } else if flag.exists() {
            fs::remove_file(flag)?;
        }
        Ok(())
    }

    /// Whether a sync has ever met a stalled disk.
    pub fn has_stalled(&self) -> bool {
        self.memory.join("stalled").exists()
    }

    /// Writes a file on its disk, in one step.
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.disk.join(name);
        replace(&path, text).map(|()| path)
    }

    fn log_path(&self) -> PathBuf {
        self.memory.join("log")
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap_or_default()).into()
    }

    /// What everything but the job costs.
    pub fn usage(&self) -> Usage {
        let processes = self.processes();
        let overhead = processes.iter().filter(|one| !one.is_job());
        overhead.map(Process::usage).sum()
    }

    /// The MiB that everything but the job keeps resident, with each page counted once.
    pub fn distinct_memory(&self) -> Result<f64> {
        let mut pages = BTreeSet::new();
        for process in self.processes().iter().filter(|one| !one.is_job()) {
            pages.extend(process.pages()?);
        }
        Ok((pages.len() as u64 * PAGE) as f64 / f64::from(1 << 20))
    }

    pub fn packets_sent(&self) -> Result<u64> {
        let table = self.enter(|| fs::read_to_string("/proc/thread-self/net/dev"))?;
        let row = table.split_once("eth0:").context("no eth0")?.1;
        Ok(row.split_whitespace().nth(9).context("no count")?.parse()?)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // What survives this goes with the sandbox.
        let _ = self.kill_all();
        let _ = [&self.disk, &self.memory].map(fs::remove_dir_all);
    }
}

fn replace(path: &Path, text: &str) -> Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, text)?;
    Ok(fs::rename(draft, path)?)
}
