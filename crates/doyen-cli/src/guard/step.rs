//! One program under the guard: forked ahead of time, in a process group that dies with the guard.

use std::env;
use std::ffi::{CString, OsString};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::unistd::{Pid, execvpe, getpid, getppid, pause, setpgid};

use super::tripwire::Tripwires;
use super::{Exit, NOT_FOUND, NOT_RUNNABLE, sys};

/// A child that leads its own process group.
pub(super) struct Step {
    pub pid: Pid,
    /// Whether it has been told to go.
    pub begun: bool,
    /// Set once it is reaped.
    pub exit: Option<Exit>,
    /// Carries the word to go, and back the reason why `exec` failed.
    line: UnixStream,
    pub tripwires: Tripwires,
}

impl Step {
    /// Forks a child that waits for [`Self::go`].
    pub fn fork(argv: &[OsString]) -> io::Result<Self> {
        let (line, far_end) = UnixStream::pair()?;
        let (mut line, program) = (Some(line), Program::prepare(argv)?);
        let pid = sys::fork(|| {
            line = None;
            program.await_and_exec(far_end).unwrap_or(NOT_RUNNABLE)
        })?;
        let line = line.expect("only the child closes it");
        setpgid(pid, pid)?;
        Ok(Self {
            pid,
            begun: false,
            exit: None,
            line,
            // Made after the fork, so that the waiting child holds no copy.
            tripwires: Tripwires::new(pid)?,
        })
    }

    /// Lets the child run its program, with these variables added. If it is dead, reaping shows it.
    pub fn go(&mut self, variables: &[String]) {
        self.begun = true;
        // Somebody may have stopped it during its long wait.
        self.signal(Signal::SIGCONT);
        let word = variables.join("\0") + "\0\0";
        if self.line.write_all(word.as_bytes()).is_err() {
            let _ = self.line.shutdown(Shutdown::Write);
        }
    }

    /// Signals the child alone.
    pub fn signal(&self, signal: Signal) {
        if self.exit.is_none() {
            let _ = kill(self.pid, signal);
        }
    }

    /// Why the program could not be run, once the child has exited over it.
    pub fn exec_error(&mut self) -> Option<Errno> {
        let mut number = [0; 4];
        matches!(self.exit?, Exit::Code(NOT_FOUND | NOT_RUNNABLE)).then_some(())?;
        self.line.read_exact(&mut number).ok()?;
        Some(Errno::from_raw(i32::from_ne_bytes(number)))
    }

    /// Plants in the group a process that does nothing but die of Ctrl-C, where the guard sees it.
    pub fn plant_sentinel(&self) -> io::Result<Pid> {
        let guard = getpid();
        let sentinel = sys::fork(|| {
            // It holds copies of the tripwires, so it must not outlive the guard.
            let _ = prctl::set_pdeathsig(Signal::SIGKILL);
            let _ = SigSet::from(Signal::SIGINT).thread_unblock();
            while getppid() == guard {
                pause();
            }
            0
        })?;
        if let Err(error) = setpgid(sentinel, self.pid) {
            let _ = kill(sentinel, Signal::SIGKILL);
            return Err(error.into());
        }
        Ok(sentinel)
    }
}

/// What the child needs, made before the fork. The less that the child touches, the less it keeps
/// resident, and the less `exec` has to take down.
struct Program {
    argv: Vec<CString>,
    environment: Vec<CString>,
    /// Room for the word to go.
    word: Vec<u8>,
}

impl Program {
    fn prepare(argv: &[OsString]) -> io::Result<Self> {
        let argv = argv.iter().map(|word| CString::new(word.as_bytes()));
        let entry = |(name, value): (OsString, OsString)| {
            CString::new([name.as_bytes(), value.as_bytes()].join(&b'='))
        };
        Ok(Self {
            argv: argv.collect::<Result<_, _>>()?,
            environment: env::vars_os().map(entry).collect::<Result<_, _>>()?,
            word: Vec::with_capacity(1024),
        })
    }

    /// The child's side.
    fn await_and_exec(mut self, mut line: UnixStream) -> io::Result<u8> {
        SigSet::empty().thread_set_mask()?;
        while !self.word.ends_with(b"\0\0") {
            let mut part = [0; 1024];
            match line.read(&mut part)? {
                0 => return Ok(0),
                length => self.word.extend(&part[..length]),
            }
        }
        for variable in self.word.split(|&byte| byte == 0) {
            if !variable.is_empty() {
                self.environment.push(CString::new(variable)?);
            }
        }
        let Err(error) = execvpe(&self.argv[0], &self.argv, &self.environment);
        line.write_all(&(error as i32).to_ne_bytes())?;
        Ok(match error {
            Errno::ENOENT => NOT_FOUND,
            _ => NOT_RUNNABLE,
        })
    }
}
