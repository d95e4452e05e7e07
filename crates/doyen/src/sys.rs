//! The system calls of the node's thread: its clock, its sleep and its priority.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::{Duration, SystemTime};

use doyen_core::Instant;
use nix::errno::Errno;
use nix::libc;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::socket::{MsgFlags, send};
use nix::sys::timerfd::{self, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use nix::time::ClockId;

/// Reads the clock that deadlines are on: `CLOCK_BOOTTIME`, which runs on during a suspend.
///
/// Every process of one host reads the same clock.
pub fn now() -> Instant {
    let time = ClockId::CLOCK_BOOTTIME.now();
    Instant::from_nanos(0) + Duration::from(time.expect("Linux has CLOCK_BOOTTIME"))
}

/// The time since 1970. It labels events and seeds terms, and never times a lease.
pub(crate) fn wall() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Sends one message if there is room for it, without waiting or raising a signal.
pub(crate) fn offer(socket: BorrowedFd<'_>, message: &[u8]) {
    let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL;
    let _ = send(socket.as_raw_fd(), message, flags);
}

/// Wakes a [`Sleeper`] from another thread.
pub(crate) struct Bell(EventFd);

impl Bell {
    pub fn new() -> io::Result<Self> {
        let flags = EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK;
        Ok(Self(EventFd::from_flags(flags)?))
    }

    pub fn ring(&self) {
        // The only failure is a counter of 2^64 rings.
        let _ = self.0.write(1);
    }
}

/// Sleeps until a datagram, a bell or an instant, to the nanosecond.
pub(crate) struct Sleeper {
    epoll: Epoll,
    timer: TimerFd,
    armed: Option<Instant>,
}

impl Sleeper {
    const SOCKET: u64 = 0;
    const OTHER: u64 = 1;

    pub fn new(bell: &Bell, socket: Option<BorrowedFd<'_>>) -> io::Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let timer = TimerFd::new(timerfd::ClockId::CLOCK_BOOTTIME, TimerFlags::TFD_CLOEXEC)?;
        // Edge-triggered, so that neither costs a read after it has fired.
        let edge = EpollEvent::new(EpollFlags::EPOLLIN | EpollFlags::EPOLLET, Self::OTHER);
        epoll.add(&bell.0, edge)?;
        epoll.add(&timer, edge)?;
        if let Some(socket) = socket {
            epoll.add(socket, EpollEvent::new(EpollFlags::EPOLLIN, Self::SOCKET))?;
        }
        Ok(Self {
            epoll,
            timer,
            armed: None,
        })
    }

    /// Returns whether the socket may hold a datagram. `until` must lie in the future.
    pub fn sleep(&mut self, until: Instant) -> io::Result<bool> {
        if self.armed != Some(until) {
            let at = Expiration::OneShot(Duration::from_nanos(until.as_nanos()).into());
            self.timer.set(at, TimerSetTimeFlags::TFD_TIMER_ABSTIME)?;
            self.armed = Some(until);
        }
        let mut events = [EpollEvent::empty(); 3];
        match self.epoll.wait(&mut events, EpollTimeout::NONE) {
            Ok(count) => Ok(events[..count].iter().any(|e| e.data() == Self::SOCKET)),
            Err(Errno::EINTR) => Ok(true),
            Err(errno) => Err(errno.into()),
        }
    }
}

/// What [`schedule_promptly`] obtained.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheduling {
    /// The lowest real-time priority: the thread runs ahead of every ordinary one.
    RealTime,
    /// A short time slice: since Linux 6.12 the thread wakes sooner, with no greater share.
    ShortSlice,
    /// Nothing: the system refused, or the thread already has a policy of its owner's choice.
    Unchanged,
}

/// Asks the kernel to run the calling thread as soon as it wakes, even on a busy host.
///
/// It takes the lowest real-time priority where that is permitted and the thread has not been
/// niced, and otherwise a short time slice. Threads and processes that it starts inherit neither.
/// The node's thread does this by itself; it is for other threads that enforce a deadline.
pub fn schedule_promptly() -> Scheduling {
    Priority::of_this_thread().map_or(Scheduling::Unchanged, |priority| priority.raise(true))
}

/// Keeps a real-time thread from starving its host, as a flood of packets would make it do.
pub(crate) struct Governor {
    priority: Priority,
    real_time: bool,
    /// The last readings of the clock and of the thread's processor time.
    sample: (Instant, Duration),
}

impl Governor {
    const WINDOW: Duration = Duration::from_millis(10);

    /// Raises the calling thread. `None` if it has not become real-time, and needs no governing.
    pub fn raise(real_time: bool) -> Option<Self> {
        let priority = Priority::of_this_thread()?;
        (priority.raise(real_time) == Scheduling::RealTime).then(|| Self {
            priority,
            real_time,
            sample: (now(), Self::used()),
        })
    }

    fn used() -> Duration {
        let time = ClockId::CLOCK_THREAD_CPUTIME_ID.now();
        time.map_or(Duration::ZERO, Duration::from)
    }

    /// The thread is real-time only while it uses less than half of a core.
    pub fn check(&mut self, now: Instant) {
        let (then, used) = self.sample;
        if now - then >= Self::WINDOW {
            self.sample = (now, Self::used());
            let calm = self.sample.1.saturating_sub(used) < (now - then) / 2;
            if calm != self.real_time {
                self.real_time = calm;
                self.priority.raise(calm);
            }
        }
    }
}

/// The calling thread's ordinary place in the scheduler.
struct Priority(libc::sched_attr);

#[expect(unsafe_code, reason = "neither libc nor nix wraps these two calls")]
impl Priority {
    /// The shortest slice that Linux accepts.
    const SLICE_NANOS: u64 = 100_000;

    /// `None` if somebody has chosen another policy, or a raised priority that children must keep.
    fn of_this_thread() -> Option<Self> {
        let mut attributes = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_policy: 0,
            sched_flags: 0,
            sched_nice: 0,
            sched_priority: 0,
            sched_runtime: 0,
            sched_deadline: 0,
            sched_period: 0,
        };
        let size = attributes.size;
        // SAFETY: the kernel writes at most `size` bytes, which is the size of `attributes`.
        let result =
            unsafe { libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size, 0) };
        let ordinary = attributes.sched_policy == libc::SCHED_OTHER as u32;
        (result == 0 && ordinary && attributes.sched_nice >= 0).then_some(Self(attributes))
    }

    fn raise(&self, real_time: bool) -> Scheduling {
        if real_time && self.0.sched_nice == 0 && self.set(libc::SCHED_FIFO, 1, 0) {
            Scheduling::RealTime
        } else if self.set(libc::SCHED_OTHER, 0, Self::SLICE_NANOS) {
            Scheduling::ShortSlice
        } else {
            Scheduling::Unchanged
        }
    }

    fn set(&self, policy: libc::c_int, priority: u32, slice: u64) -> bool {
        let attributes = libc::sched_attr {
            sched_policy: policy as u32,
            sched_flags: libc::SCHED_FLAG_RESET_ON_FORK as u64,
            sched_priority: priority,
            sched_runtime: slice,
            ..self.0
        };
        // SAFETY: the kernel only reads `attributes`, whose `size` field it filled in itself.
        unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0) == 0 }
    }
}
