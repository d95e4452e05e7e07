//! The guard's senses: orders from the node, the ends of children, and the clock.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use doyen::{Instant, now};
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigEvent, SigSet, SigevNotify, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::timer::{Expiration, Timer, TimerSetTimeFlags};
use nix::sys::timerfd::{self, TimerFd, TimerFlags};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::time::ClockId;
use nix::unistd::{Pid, getppid};

use super::protocol::{self, Briefing, LARGEST_PACKET, Order, Report};
use super::step::Step;
use super::{Cause, Exit, Parting, Start, family, sys, tripwire};

/// Tells of the node's death sooner than its socket does. By then all its threads have been killed.
const PARENT_DIED: Signal = Signal::SIGPWR;

/// Everything that the guard knows. [`Self::wait`] brings it up to date.
pub(super) struct Watch {
    node: Pid,
    channel: Option<OwnedFd>,
    buffer: Vec<u8>,
    signals: SignalFd,
    alarm: TimerFd,
    /// Kills the guard, and so through the tripwires the work, if the guard fails to act in time.
    backstop: Timer,
    stop_on_interrupt: bool,
    sentinel: Option<Pid>,
    parent_died: bool,
    follow_users: bool,
    /// Whether the node has ordered the start.
    pub started: bool,
    /// The terms of that order, with the latest deadline.
    pub terms: Start,
    /// The first call for a stop.
    pub stop: Option<Cause>,
    /// When the node died.
    pub orphaned: Option<Instant>,
    pub parting: Option<Parting>,
    /// The steps so far. The last is the current one.
    pub steps: Vec<Step>,
    /// Which of them gets the signals that the node passes on.
    pub command: Option<usize>,
}

impl Watch {
    pub fn new(briefing: &Briefing) -> io::Result<Self> {
        // A signal to every process of the service must leave the guard to stop the job in order.
        SigSet::all().thread_block()?;
        sys::reset_signal_actions();
        prctl::set_name(c"doyen-guard")?;
        prctl::set_child_subreaper(true)?;
        prctl::set_pdeathsig(PARENT_DIED)?;
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        let self_destruction = SigEvent::new(SigevNotify::SigevSignal {
            signal: Signal::SIGKILL,
            si_value: 0,
        });
        Ok(Self {
            node: Pid::from_raw(briefing.node.cast_signed()),
            channel: Some(sys::adopt(briefing.channel)?),
            buffer: vec![0; LARGEST_PACKET],
            signals: SignalFd::with_flags(&(Signal::SIGCHLD | PARENT_DIED), flags)?,
            alarm: TimerFd::new(timerfd::ClockId::CLOCK_BOOTTIME, TimerFlags::TFD_CLOEXEC)?,
            backstop: Timer::new(ClockId::CLOCK_BOOTTIME, self_destruction)?,
            stop_on_interrupt: briefing.plan.stop_on_interrupt,
            sentinel: None,
            parent_died: false,
            follow_users: tripwire::needs_one_for_each_user(),
            started: false,
            terms: Start::default(),
            stop: None,
            orphaned: None,
            parting: None,
            steps: Vec::new(),
            command: None,
        })
    }

    pub fn deadline(&self) -> Instant {
        Instant::from_nanos(self.terms.deadline)
    }

    /// Whether the node can do nothing more. A closed socket alone does not prove it.
    pub fn node_is_dead(&self) -> bool {
        self.parent_died || getppid() != self.node
    }

    pub fn report(&self, report: &Report) {
        if let Some(channel) = &self.channel {
            let _ = protocol::send(channel, report);
        }
    }

    pub fn call_stop(&mut self, cause: Cause) {
        self.stop.get_or_insert(cause);
    }

    /// Has the kernel kill the guard and its process groups at this instant, or never.
    pub fn arm(&mut self, at: Option<Instant>) -> io::Result<()> {
        let absolute = TimerSetTimeFlags::TFD_TIMER_ABSTIME;
        Ok(self.backstop.set(expiration(at), absolute)?)
    }

    /// Sleeps until something happens, or until this instant.
    pub fn wait(&mut self, until: Option<Instant>) -> io::Result<()> {
        let absolute = TimerSetTimeFlags::TFD_TIMER_ABSTIME;
        self.alarm.set(expiration(until), absolute)?;
        let channel = self.channel.as_ref().map(AsFd::as_fd);
        let sources = [self.signals.as_fd(), self.alarm.as_fd()].into_iter();
        let readable = |source| PollFd::new(source, PollFlags::POLLIN);
        let mut sources: Vec<_> = sources.chain(channel).map(readable).collect();
        match poll(&mut sources, PollTimeout::NONE) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let signalled = sources[0].any() != Some(false);
        self.take_orders()?;
        if signalled {
            while let Some(signal) = self.signals.read_signal()? {
                let from_node = signal.ssi_pid.cast_signed() == self.node.as_raw();
                if from_node && signal.ssi_signo == PARENT_DIED as u32 {
                    self.parent_died = true;
                    self.lose_node();
                }
            }
            self.reap();
        }
        if self.follow_users && self.steps.iter().any(|step| step.begun) {
            let processes = family::trees(family::children());
            for step in &mut self.steps {
                step.tripwires.follow_users(&processes)?;
            }
        }
        Ok(())
    }

    fn lose_node(&mut self) {
        self.orphaned.get_or_insert_with(now);
        self.call_stop(Cause::NodeDied);
    }

    fn take_orders(&mut self) -> io::Result<()> {
        while let Some(channel) = &self.channel {
            match Order::receive(channel, &mut self.buffer) {
                Ok(Some(order)) => self.obey(order),
                Ok(None) => {
                    self.channel = None;
                    self.lose_node();
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Start(terms) => {
                // A renewal comes from another thread, and may have overtaken the start.
                let deadline = terms.deadline.max(self.terms.deadline);
                self.terms = Start { deadline, ..terms };
                self.started = true;
            }
            Order::Renew(deadline) => self.terms.deadline = deadline.max(self.terms.deadline),
            Order::Parting(parting) => self.parting = Some(parting),
            Order::Stop(signal) => {
                self.terms.stop_signal = signal.unwrap_or(self.terms.stop_signal);
                self.call_stop(Cause::Ordered);
            }
            Order::Signal(number) => {
                let command = self.command.and_then(|index| self.steps.get(index));
                if let (Some(command), Ok(signal)) = (command, Signal::try_from(number)) {
                    command.signal(signal);
                }
            }
            Order::Continue => self.continue_steps(),
        }
    }

    fn continue_steps(&self) {
        for step in &self.steps {
            family::signal_group(step.pid, Signal::SIGCONT);
        }
    }

    fn reap(&mut self) {
        while let Some((pid, status)) = sys::reap() {
            let running = |step: &Step| step.pid == pid && step.exit.is_none();
            let step = self.steps.iter().position(running);
            match (status.stopped_signal(), step) {
                (Some(libc::SIGTTIN | libc::SIGTTOU), Some(step)) => self.ask_for_terminal(step),
                // Ctrl-Z would leave the terminal with a stopped job and a shell that cannot tell.
                (Some(libc::SIGTSTP), _) => self.continue_steps(),
                (Some(_), _) => {}
                (None, Some(step)) => {
                    self.steps[step].exit = Some(status.into());
                    self.dismiss_sentinel();
                }
                (None, None) if self.sentinel == Some(pid) => self.sentinel_ended(status.into()),
                (None, None) => {}
            }
        }
    }

    fn ask_for_terminal(&mut self, step: usize) {
        if self.stop_on_interrupt && self.sentinel.is_none() {
            self.sentinel = self.steps[step].plant_sentinel().ok();
        }
        self.report(&Report::WantsTerminal(self.steps[step].pid.as_raw()));
    }

    /// Ends the sentinel at once, since the step may have died of a Ctrl-C that only it can show.
    fn dismiss_sentinel(&mut self) {
        if let Some(sentinel) = self.sentinel {
            let _ = kill(sentinel, Signal::SIGKILL);
            let status = waitpid(sentinel, None);
            if let Ok(WaitStatus::Signaled(_, signal, _)) = status {
                self.sentinel_ended(Exit::Signal(signal as u8));
            }
            self.sentinel = None;
        }
    }

    fn sentinel_ended(&mut self, exit: Exit) {
        self.sentinel = None;
        if exit == Exit::Signal(Signal::SIGINT as u8) {
            self.call_stop(Cause::Interrupted);
            self.report(&Report::Interrupted);
        }
    }
}

/// A time of zero disarms a timer.
fn expiration(at: Option<Instant>) -> Expiration {
    let nanos = at.map_or(0, |at| at.as_nanos().max(1));
    Expiration::OneShot(Duration::from_nanos(nanos).into())
}
