//! Finds which of a binary's functions run, by a breakpoint on each that is lifted when it is hit.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::sys::ptrace::{self, Event, Options};
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;

const BREAKPOINT: u8 = 0xcc;

/// A function's first run in one process.
pub struct Hit {
    /// The first argument of that process.
    pub role: String,
    pub address: u64,
}

struct Tracer<'a> {
    binary: &'a Path,
    functions: &'a BTreeSet<u64>,
    /// The code from the first function to the last, as it was loaded.
    code: Vec<u8>,
    hits: Vec<Hit>,
}

/// Runs a bash script with the binary as its argument, and follows all that it starts.
pub fn hits(script: &str, binary: &Path, functions: &BTreeSet<u64>) -> Result<Vec<Hit>> {
    let mut shell = Command::new("bash");
    shell.args(["-c", &format!("read -r\n{script}"), "scene"]);
    shell.arg(binary).current_dir(crate::sandbox::on_disk()?);
    let shell = shell.stdin(Stdio::piped()).stdout(Stdio::null());
    let mut shell = shell.stderr(Stdio::null()).spawn()?;
    let first = Pid::from_raw(shell.id().cast_signed());
    let forks = Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
    let options = forks | Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEEXEC;
    ptrace::seize(first, options)?;
    drop(shell.stdin.take());

    let mut tracer = Tracer {
        binary,
        functions,
        code: Vec::new(),
        hits: Vec::new(),
    };
    loop {
        // A process may be killed at any step, which is why failures to act on one are passed over.
        match waitpid(None, Some(WaitPidFlag::__WALL)) {
            Ok(WaitStatus::Stopped(pid, Signal::SIGTRAP)) => {
                let _ = tracer.lift(pid);
                let _ = ptrace::cont(pid, None);
            }
            Ok(WaitStatus::Stopped(pid, signal)) => drop(ptrace::cont(pid, signal)),
            // It stays stopped until it is killed.
            Ok(WaitStatus::PtraceEvent(_, Signal::SIGSTOP, _)) => {}
            Ok(WaitStatus::PtraceEvent(pid, _, event)) => {
                if event == Event::PTRACE_EVENT_EXEC as i32 {
                    let _ = tracer.plant(pid);
                }
                let _ = ptrace::cont(pid, None);
            }
            Ok(WaitStatus::Exited(pid, code)) if pid == first => {
                ensure!(code == 0, "the scene failed with code {code}");
            }
            Ok(_) => {}
            Err(Errno::ECHILD) => return Ok(tracer.hits),
            Err(error) => return Err(error.into()),
        }
    }
}

impl Tracer<'_> {
    fn first(&self) -> u64 {
        self.functions.first().copied().unwrap_or_default()
    }

    /// A process's memory, and where in it the binary begins.
    fn open(&self, pid: Pid) -> Result<(File, u64)> {
        let maps = fs::read_to_string(format!("/proc/{pid}/maps"))?;
        let binary = self.binary.to_string_lossy();
        let line = maps.lines().find(|line| line.ends_with(&*binary));
        let base = line.and_then(|line| line.split('-').next());
        let base = u64::from_str_radix(base.context("it is another program")?, 16)?;
        let mut options = File::options();
        let memory = options.read(true).write(true);
        Ok((memory.open(format!("/proc/{pid}/mem"))?, base))
    }

    fn plant(&mut self, pid: Pid) -> Result<()> {
        let ((memory, base), first) = (self.open(pid)?, self.first());
        let last = self.functions.last().context("there are no symbols")?;
        let mut code = vec![0; (last - first + 1) as usize];
        memory.read_exact_at(&mut code, base + first)?;
        self.code.clone_from(&code);
        for address in self.functions {
            code[(address - first) as usize] = BREAKPOINT;
        }
        Ok(memory.write_all_at(&code, base + first)?)
    }

    fn lift(&mut self, pid: Pid) -> Result<()> {
        let ((memory, base), mut registers) = (self.open(pid)?, ptrace::getregs(pid)?);
        registers.rip -= 1;
        let address = registers.rip - base;
        let original = self.code[(address - self.first()) as usize];
        memory.write_all_at(&[original], registers.rip)?;
        ptrace::setregs(pid, registers)?;
        let arguments = fs::read_to_string(format!("/proc/{pid}/cmdline"))?;
        let role = arguments.split('\0').nth(1).unwrap_or_default().into();
        self.hits.push(Hit { role, address });
        Ok(())
    }
}
