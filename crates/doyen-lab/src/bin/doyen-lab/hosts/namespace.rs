//! A network namespace with no name, and running things in it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doyen_lab::wait_for;
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::signal::Signal;

use super::Process;

const CURRENT: &str = "/proc/thread-self/ns/net";

/// It lasts as long as this value, and takes its processes with it.
pub struct Namespace {
    handle: File,
    inode: u64,
}

impl Namespace {
    pub fn new() -> Result<Self> {
        let home = File::open(CURRENT)?;
        unshare(CloneFlags::CLONE_NEWNET)?;
        let handle = File::open(CURRENT)?;
        // Router solicitations would be counted as the contenders' packets.
        let _ = fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
        setns(home, CloneFlags::CLONE_NEWNET)?;
        let inode = handle.metadata()?.ino();
        Ok(Self { handle, inode })
    }

    /// The name by which `ip` can find it.
    pub fn path(&self) -> String {
        use std::os::fd::AsRawFd;
        format!(
            "/proc/{}/fd/{}",
            std::process::id(),
            self.handle.as_raw_fd()
        )
    }

    /// Runs `work` inside. The sockets, threads and processes that it makes stay there.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        let home = File::open(CURRENT).expect("this thread has a namespace");
        setns(&self.handle, CloneFlags::CLONE_NEWNET).expect("root may enter");
        let result = work();
        setns(home, CloneFlags::CLONE_NEWNET).expect("root may leave");
        result
    }

    /// Runs a tool such as `ip -batch -` on a script.
    pub fn configure(&self, tool: &str, script: &str) -> Result<()> {
        let option = if tool == "nft" { "-f" } else { "-batch" };
        let mut command = Command::new(tool);
        command.args([option, "-"]).stdin(Stdio::piped());
        let mut child = self.enter(|| command.spawn())?;
        let mut input = child.stdin.take().expect("it is piped");
        input.write_all(script.as_bytes())?;
        drop(input);
        ensure!(child.wait()?.success(), "{tool} refused: {script}");
        Ok(())
    }

    /// Starts a daemon. Its own session makes the scheduler weigh it as it would a separate service.
    pub fn spawn(&self, command: &Command, output: File) -> Result<Child> {
        let mut session = Command::new("setsid");
        session.arg(command.get_program()).args(command.get_args());
        let variables = command.get_envs();
        session.envs(variables.filter_map(|(name, value)| Some((name, value?))));
        session.current_dir(command.get_current_dir().unwrap_or(Path::new("/")));
        session.stdin(Stdio::null());
        session.stdout(output.try_clone()?).stderr(output);
        Ok(self.enter(|| session.spawn())?)
    }

    pub fn processes(&self) -> Vec<Process> {
        Process::in_namespace(self.inode)
    }

    /// Kills every process, and returns once none is left.
    pub fn kill_all(&self) -> Result<()> {
        wait_for("processes to die", Duration::from_secs(60), || {
            let left = self.processes();
            left.iter().for_each(|one| one.signal(Signal::SIGKILL));
            left.is_empty().then_some(())
        })
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        // What survives this dies with the sandbox.
        let _ = self.kill_all();
    }
}

/// What a command prints, or its complaint if it fails.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command.output().with_context(|| format!("{command:?}"))?;
    let [out, error] = [&done.stdout, &done.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let (status, complaint) = (done.status, error.trim());
    ensure!(status.success(), "{command:?}: {status}: {complaint}{out}");
    Ok(out.into())
}
