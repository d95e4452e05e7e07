//! `doyen demo`: a real cluster on this machine, to break and to watch.
//!
//! [`Cluster`] starts the nodes, applies faults and measures what the jobs do. `screen`,
//! `transcript` and `page` show it, and `script` plays faults on it.

mod cluster;
mod host;
mod job;
mod page;
mod record;
mod relay;
mod screen;
mod script;
mod snapshot;
mod transcript;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::bail;
use doyen::{Algorithm, Quorum};
use futures_util::StreamExt;

use cluster::Cluster;
use screen::Screen;
use script::Script;
use snapshot::Snapshot;
use transcript::Transcript;

use crate::exit::{self, WithCode};
use crate::settings::{parse_duration, parse_lease, show};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Play faults for this long and exit [default: take keys in a terminal, else play each once]
    #[arg(long = "for", value_name = "DURATION", value_parser = parse_duration)]
    duration: Option<Duration>,
    /// Play no faults, even with --for or without a terminal
    #[arg(long)]
    manual: bool,
    /// The port of its page, on 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,
}

// The cluster to start.
#[derive(clap::Args)]
struct Setup {
    /// How many nodes, from 3 to 25
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(3..=25))]
    nodes: u8,
    /// bully, ring or invitation
    #[arg(long, value_name = "NAME", default_value_t)]
    algorithm: Algorithm,
    /// majority, or none to see two leaders when one is cut off
    #[arg(long, value_name = "KIND", default_value_t)]
    quorum: Quorum,
    /// How long voters wait for a silent leader
    #[arg(long, value_name = "DURATION", default_value = "1.5s", value_parser = parse_lease)]
    lease: Duration,
    /// The job [default: one that counts aloud]
    #[arg(last = true, value_name = "CMD")]
    command: Vec<OsString>,
}

impl Setup {
    fn summary(&self) -> String {
        let quorum = match self.quorum {
            Quorum::Majority => "",
            Quorum::None => ", no quorum",
        };
        let (nodes, algorithm, lease) = (self.nodes, self.algorithm, show(self.lease));
        format!("{nodes} nodes on loopback, {algorithm}, lease {lease}{quorum}")
    }
}

/// A way to show the cluster.
trait View {
    /// Shows a snapshot and waits a moment. Says whether the user wants to go on.
    fn show(&mut self, cluster: &Cluster, snapshot: &Snapshot) -> io::Result<bool>;
}

/// Serves as a host or a job of the demo, if that is what this process was started for.
pub fn intercept() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let serve = match arguments.next()?.to_str()? {
        host::FIRST_ARGUMENT => host::run,
        job::FIRST_ARGUMENT => job::run,
        _ => return None,
    };
    let (path, command) = (arguments.next()?, arguments.collect::<Vec<_>>());
    Some(serve(path.as_ref(), &command).unwrap_or_else(|error| exit::report(&error)))
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let interrupted = watch_signals()?;
        let cluster = Cluster::start(&self.setup)?;
        let page = page::serve(cluster.clone(), self.port.unwrap_or(0));
        let played = page.and_then(|page| {
            let state_dir = cluster.snapshot().nodes[0].state_dir.clone();
            let notes = vec![
                format!("Watch it and break it in a browser: {page}"),
                format!(
                    "Ask a node: doyen status --state-dir {}",
                    state_dir.display()
                ),
            ];
            self.play(&cluster, notes, &interrupted)
        });
        let snapshot = cluster.snapshot();
        cluster.stop();
        played?;
        crate::print(transcript::verdict(&snapshot))?;
        if self.setup.quorum == Quorum::Majority && !snapshot.overlap.is_zero() {
            let error = anyhow::anyhow!("two jobs ran at once, which is a bug in Doyen");
            bail!(WithCode { code: 1, error });
        }
        Ok(ExitCode::SUCCESS)
    }

    fn play(
        &self,
        cluster: &Cluster,
        notes: Vec<String>,
        interrupted: &AtomicBool,
    ) -> anyhow::Result<()> {
        let capable = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let terminal = io::stdin().is_terminal() && io::stdout().is_terminal() && capable;
        // A timed run prints lines, which stay on the terminal after it ends.
        let interactive = terminal && (self.duration.is_none() || self.manual);
        let mut view: Box<dyn View> = match interactive {
            true => Box::new(Screen::open(self.setup.summary(), notes)?),
            false => Box::new(Transcript::open(&self.setup, &notes)?),
        };
        let mut script =
            (!interactive && !self.manual).then(|| Script::new(&self.setup, self.duration));
        loop {
            let snapshot = cluster.snapshot();
            if let Some(failure) = &snapshot.failure {
                bail!("{failure}");
            }
            if !view.show(cluster, &snapshot)? || interrupted.load(Relaxed) {
                return Ok(());
            }
            let over = match &mut script {
                Some(script) => script.advance(cluster, &snapshot)?,
                None => self.duration.is_some_and(|limit| snapshot.elapsed >= limit),
            };
            if over {
                return Ok(());
            }
        }
    }
}

fn watch_signals() -> io::Result<Arc<AtomicBool>> {
    let runtime = crate::runtime()?;
    let mut signals = {
        let _context = runtime.enter();
        crate::signals::signals()?
    };
    let interrupted = Arc::new(AtomicBool::new(false));
    let flag = interrupted.clone();
    std::thread::spawn(move || {
        runtime.block_on(signals.next());
        flag.store(true, Relaxed);
    });
    Ok(interrupted)
}
