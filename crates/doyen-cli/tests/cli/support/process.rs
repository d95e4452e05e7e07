//! Processes that a test has started, and their descendants.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::wait_for;

/// Dropping it kills it, with all its descendants.
pub struct Process(Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn pid(&self) -> i32 {
        self.0.id() as i32
    }

    pub fn signal(&self, signal: Signal) {
        send(self.pid(), signal);
    }

    /// Its exit code as a shell would give it, if it has ended.
    pub fn code(&mut self) -> Option<i32> {
        let status = self.0.try_wait().unwrap()?;
        status.code().or(status.signal().map(|signal| 128 + signal))
    }

    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        wait_for("a process to exit", || self.code())
    }

    /// Its guard.
    pub fn guard(&self) -> i32 {
        let is_guard = |&pid: &i32| stat(pid).is_some_and(|stat| stat[1] == "doyen-guard");
        wait_for("a guard", || {
            let mut guards = children(self.pid()).into_iter().filter(is_guard);
            guards.find(|&guard| is_alive(guard))
        })
    }

    /// Signals it and then all its descendants.
    pub fn signal_all(&self, signal: Signal) {
        let descendants = descendants(self.pid());
        for pid in [self.pid()].into_iter().chain(descendants) {
            send(pid, signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.code().is_none() {
            self.signal_all(Signal::SIGSTOP);
            self.signal_all(Signal::SIGKILL);
            self.0.wait().unwrap();
        }
    }
}

pub fn send(pid: i32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid), signal);
}

/// The fields of `/proc/PID/stat`: the id, name, state, parent and so on.
pub fn stat(pid: i32) -> Option<Vec<String>> {
    let text = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (start, rest) = text.rsplit_once(") ")?;
    let fields = start.splitn(2, " (").chain(rest.split(' '));
    Some(fields.map(String::from).collect())
}

pub fn is_alive(pid: i32) -> bool {
    stat(pid).is_some_and(|stat| stat[2] != "Z")
}

pub fn processes() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

pub fn children(parent: i32) -> Vec<i32> {
    processes()
        .filter(|&pid| stat(pid).is_some_and(|stat| stat[3] == parent.to_string()))
        .collect()
}

pub fn descendants(parent: i32) -> Vec<i32> {
    let family = |child| [vec![child], descendants(child)].concat();
    children(parent).into_iter().flat_map(family).collect()
}
