//! What to run for one election, as flags and the file describe it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use doyen_core::{Candidacy, Name};
use nix::sys::signal::Signal;

use super::{Schedule, program};

/// A program and its arguments. No shell reads them.
pub type Argv = Vec<OsString>;

/// One election's job.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    /// The election.
    pub election: Name,
    /// What runs while this node leads. With none, the node leads and runs only the hooks.
    pub command: Option<Argv>,
    /// Where the command, the hooks and the check run. `None` is the node's own directory.
    pub directory: Option<PathBuf>,
    /// How long before the deadline the job is told to stop.
    pub grace: Duration,
    /// What tells it to stop.
    pub stop_signal: Signal,
    /// How long a planned stop may take before the job is killed.
    pub stop_timeout: Duration,
    /// What to do when the command ends by itself. A schedule ignores it.
    pub on_exit: OnExit,
    /// How long a higher priority must stand before this node hands over. `None` is never.
    pub preempt: Option<Duration>,
    /// What must pass for this node to lead.
    pub check: Option<Check>,
    /// Runs before the command. A failure resigns.
    pub on_start: Option<Argv>,
    /// Runs after the command.
    pub on_stop: Option<Argv>,
    /// How long each hook may take.
    pub hook_timeout: Duration,
    /// When to run the command. With none it runs all the time.
    pub schedule: Option<Schedule>,
}

impl Spec {
    /// The limit of a planned stop when none is chosen.
    pub const DEFAULT_STOP_TIMEOUT: Duration = Duration::from_secs(10);
    /// The limit of a hook when none is chosen.
    pub const DEFAULT_HOOK_TIMEOUT: Duration = Duration::from_secs(30);

    /// A job that runs nothing, with the defaults for this lease.
    pub fn new(election: Name, lease: Duration) -> Self {
        let candidacy = Candidacy::for_lease(lease);
        Self {
            election,
            command: None,
            directory: None,
            grace: candidacy.grace,
            stop_signal: Signal::SIGTERM,
            stop_timeout: Self::DEFAULT_STOP_TIMEOUT,
            on_exit: OnExit::default(),
            preempt: candidacy.preempt,
            check: None,
            on_start: None,
            on_stop: None,
            hook_timeout: Self::DEFAULT_HOOK_TIMEOUT,
            schedule: None,
        }
    }

    /// Finds now what would otherwise fail only when this node came to lead.
    pub fn verify(&self) -> anyhow::Result<()> {
        let election = &self.election;
        ensure!(
            self.schedule.is_none() || self.command.is_some(),
            "election {election} has a schedule and nothing to run: give it a command"
        );
        ensure!(
            !self.hook_timeout.is_zero(),
            "the hook-timeout of election {election} must be above zero"
        );
        let mut probe = None;
        if let Some(check) = &self.check {
            ensure!(
                check.fall.min(check.rise) > 0 && !check.interval.min(check.timeout).is_zero(),
                "in the check of election {election}, interval, timeout, fall and rise must be above zero"
            );
            if let Probe::Command(argv) = &check.probe {
                probe = Some(argv);
            }
        }
        let programs = [
            ("command", self.command.as_ref()),
            ("on-start hook", self.on_start.as_ref()),
            ("on-stop hook", self.on_stop.as_ref()),
            ("check", probe),
        ];
        for (purpose, argv) in programs {
            if let Some(argv) = argv {
                program::verify(argv, self.directory.as_deref())
                    .with_context(|| format!("cannot run the {purpose} of election {election}"))?;
            }
        }
        Ok(())
    }
}

/// What a node does when its command ends by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum OnExit {
    /// Let another node lead, and stand again after a back-off
    #[default]
    Handover,
    /// Keep the lead, and start the command again after a back-off
    Restart,
    /// Exit with the command's code
    Exit,
}

impl std::str::FromStr for OnExit {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        clap::ValueEnum::from_str(word.trim(), true)
            .map_err(|_| format!("{word:?} is not one of: handover, restart, exit"))
    }
}

/// Reads a stop signal: `TERM`, `sigterm` or `15`.
pub fn parse_signal(text: &str) -> Result<Signal, String> {
    let word = text.trim().to_ascii_uppercase();
    let signal = match word.parse::<i32>() {
        Ok(number) => Signal::try_from(number),
        Err(_) => format!("SIG{}", word.strip_prefix("SIG").unwrap_or(&word)).parse(),
    };
    signal.map_err(|_| format!("{text:?} is not a signal: use a name such as TERM, INT or QUIT"))
}

/// A health check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// What is tried.
    pub probe: Probe,
    /// The time from the start of one try to the start of the next.
    pub interval: Duration,
    /// A try that takes longer has failed.
    pub timeout: Duration,
    /// How many failures in a row make a healthy node unhealthy.
    pub fall: u32,
    /// How many passes in a row make an unhealthy node healthy.
    pub rise: u32,
}

impl Check {
    /// A check with the default times and counts.
    pub fn new(probe: Probe) -> Self {
        Self {
            probe,
            interval: Duration::from_secs(2),
            timeout: Duration::from_secs(1),
            fall: 3,
            rise: 2,
        }
    }
}

/// One try of a health check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    /// Passes if the command exits with 0.
    Command(Argv),
    /// Passes if a GET is answered with a status from 200 to 399.
    Http(reqwest::Url),
    /// Passes if `host:port` accepts a connection.
    Tcp(String),
}

impl Probe {
    /// Reads the URL of an HTTP check.
    pub fn http(text: &str) -> Result<Self, String> {
        match reqwest::Url::parse(text.trim()) {
            Ok(url) if url.scheme() == "http" => Ok(Self::Http(url)),
            Ok(url) if url.scheme() == "https" => {
                Err("checks do not speak HTTPS: use a command, such as curl --fail".into())
            }
            _ => Err(format!(
                "{text:?} is not a URL such as http://127.0.0.1:8080/health"
            )),
        }
    }

    /// Reads the `host:port` of a TCP check.
    pub fn tcp(text: &str) -> Result<Self, String> {
        let usable = |(host, port): (&str, &str)| {
            !host.is_empty() && !host.contains('/') && port.parse::<std::num::NonZeroU16>().is_ok()
        };
        if text.trim().rsplit_once(':').is_some_and(usable) {
            Ok(Self::Tcp(text.trim().into()))
        } else {
            Err(format!(
                "{text:?} is not a host and port, such as 127.0.0.1:5432"
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signals_are_read_however_they_are_typed() {
        for text in ["QUIT", " sigquit ", "Quit", "3"] {
            assert_eq!(parse_signal(text), Ok(Signal::SIGQUIT));
        }
        for text in ["", "0", "SIG", "TREM", "-3"] {
            assert!(parse_signal(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_probe_that_could_never_pass_is_refused() {
        assert!(Probe::tcp("[::1]:5432").is_ok());
        for text in ["localhost", ":80", "localhost:0", "tcp://localhost:80"] {
            assert!(Probe::tcp(text).is_err(), "{text}");
        }
        assert!(Probe::http(" HTTP://localhost/up ").is_ok());
        for text in ["localhost:80", "https://localhost"] {
            assert!(Probe::http(text).is_err(), "{text}");
        }
    }
}
