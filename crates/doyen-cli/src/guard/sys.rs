//! The system calls that have no safe wrapper.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs;
use std::io;
use std::mem;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::ptr;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{ForkResult, Pid};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// The `libc` crate lacks it for glibc.
const F_SETSIG: libc::c_int = 10;

/// Runs `child` in a new process, which exits with the code that it returns.
///
/// Only the guard may call this: it has one thread, so the child finds no lock held.
pub(super) fn fork(child: impl FnOnce() -> u8) -> io::Result<Pid> {
    // SAFETY: the guard never starts a second thread.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok(child),
        ForkResult::Child => {
            let code = child();
            // SAFETY: it ends the process, without the destructors that belong to the parent.
            unsafe { libc::_exit(code.into()) }
        }
    }
}

/// Takes over the descriptor that the node left open for its guard. Call it once.
pub(super) fn adopt(descriptor: RawFd) -> io::Result<OwnedFd> {
    close_on_exec(descriptor)?;
    // SAFETY: it is open, and nothing else in this new process knows of it.
    Ok(unsafe { OwnedFd::from_raw_fd(descriptor) })
}

/// Registers a socket with the runtime, for reading alone.
pub(super) fn watch_for_input(socket: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: the `AsyncFd` owns the descriptor, which so stays open and the same for its life.
    Ok(unsafe { AsyncFd::register_with_interest(socket, Interest::READABLE) }?)
}

/// Keeps every descriptor but stdio from the programs that this process starts.
pub fn withhold_descriptors() -> io::Result<()> {
    for entry in fs::read_dir("/proc/self/fd")? {
        if let Ok(descriptor @ 3..) = entry?.file_name().to_string_lossy().parse() {
            // Another thread may have closed it since.
            let _ = close_on_exec(descriptor);
        }
    }
    Ok(())
}

fn close_on_exec(descriptor: RawFd) -> nix::Result<()> {
    // SAFETY: it sets a flag, and fails cleanly on a closed descriptor.
    let result = unsafe { libc::fcntl(descriptor, libc::F_SETFD, FdFlag::FD_CLOEXEC.bits()) };
    Errno::result(result).map(drop)
}

/// Has the kernel send SIGKILL to `group` when the other end of this pipe is closed.
pub(super) fn kill_on_hangup(end: BorrowedFd, group: Pid) -> io::Result<()> {
    for (command, value) in [(libc::F_SETOWN, -group.as_raw()), (F_SETSIG, libc::SIGKILL)] {
        // SAFETY: both commands take a plain integer.
        Errno::result(unsafe { libc::fcntl(end.as_raw_fd(), command, value) })?;
    }
    fcntl(end, FcntlArg::F_SETFL(OFlag::O_ASYNC))?;
    Ok(())
}

/// Gives every signal its default action, the C library's own included, which it will not touch.
pub(super) fn reset_signal_actions() {
    let default = [0_u64; 4];
    for number in 1..=64 {
        // SAFETY: all zeroes are the kernel's `sigaction` for SIG_DFL, and 8 is the size of its mask.
        unsafe {
            let unwanted = ptr::null_mut::<u8>();
            libc::syscall(libc::SYS_rt_sigaction, number, &default, unwanted, 8_usize)
        };
    }
}

/// Whether this process ignores a signal.
pub fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal as libc::c_int, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Lets this process write to its terminal, and take it back, from the background.
pub(super) fn ignore_background_writes() {
    // SAFETY: no handler is installed.
    let _ = unsafe { signal(Signal::SIGTTOU, SigHandler::SigIgn) };
}

/// Collects one child that has ended or stopped. Unlike `nix`, it copes with real-time signals.
pub(super) fn reap() -> Option<(Pid, ExitStatus)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED) };
    (pid > 0).then(|| (Pid::from_raw(pid), ExitStatus::from_raw(status)))
}

/// Whether a file has this extended attribute, set to `1`.
pub(super) fn is_flagged(file: impl AsFd, attribute: &CStr) -> bool {
    let (file, mut value) = (file.as_fd().as_raw_fd(), 0_u8);
    // SAFETY: the name ends in NUL, and the buffer has the one byte that is stated.
    let length = unsafe { libc::fgetxattr(file, attribute.as_ptr(), (&raw mut value).cast(), 1) };
    length == 1 && value == b'1'
}
