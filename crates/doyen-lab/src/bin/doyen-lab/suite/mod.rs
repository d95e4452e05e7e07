//! Scripted faults, each on a cluster of its own, with the outcome that it must have.

mod instruments;
mod network;
mod operation;
mod state;
mod takeover;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doyen_lab::now;

use crate::cluster::{Cluster, Setup};
use crate::parallel;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the scenarios whose names contain one of these
    filters: Vec<String>,
    /// List the scenarios
    #[arg(long)]
    list: bool,
    /// How many run side by side
    #[arg(long, default_value_t = 10)]
    width: usize,
    /// The lease, in milliseconds
    #[arg(long, default_value_t = 500)]
    lease: u64,
    /// Run each this many times
    #[arg(long, default_value_t = 1)]
    repeat: usize,
}

type Script = fn(&Cluster) -> Result<()>;

struct Scenario {
    name: String,
    setup: Setup,
    script: Script,
    /// It loads the machine, and would disturb the others.
    alone: bool,
}

/// A scenario that is named after its function, with these fields of the setup changed.
macro_rules! scenario {
    ($base:expr, $script:ident $(, $field:ident: $value:expr)*) => {
        $crate::suite::Scenario {
            name: stringify!($script).into(),
            setup: $crate::cluster::Setup { $($field: $value,)* ..$base.clone() },
            script: $script,
            alone: false,
        }
    };
}
use scenario;

impl Scenario {
    fn run(&self) -> Result<()> {
        let cluster = Cluster::new(self.setup.clone())?;
        let outcome = (self.script)(&cluster);
        // A broken promise is the greater news, and may be why the script failed.
        let safe = match self.setup.quorum {
            "none" => Ok(()),
            _ => cluster.record.judge().check(),
        };
        safe.and(outcome).context(cluster.network.logs(15))
    }

    fn report(&self) -> bool {
        let start = now();
        let outcome = self.run();
        let (name, seconds) = (&self.name, (now() - start).as_secs_f64());
        match &outcome {
            Ok(()) => println!("ok     {name} ({seconds:.1} s)"),
            Err(error) => println!("FAILED {name}: {}", crate::explain(error)),
        }
        outcome.is_ok()
    }
}

pub fn run(options: &Options, mut base: Setup) -> Result<()> {
    base.lease = Duration::from_millis(options.lease);
    let groups = [
        operation::scenarios,
        network::scenarios,
        state::scenarios,
        takeover::scenarios,
        instruments::scenarios,
    ];
    let mut scenarios: Vec<Scenario> = groups.iter().flat_map(|group| group(&base)).collect();
    if !options.filters.is_empty() {
        scenarios.retain(|one| options.filters.iter().any(|part| one.name.contains(part)));
    }
    ensure!(!scenarios.is_empty(), "no scenario has such a name");
    if options.list {
        scenarios.iter().for_each(|one| println!("{}", one.name));
        return Ok(());
    }
    let repeated = (0..options.repeat).flat_map(|_| &scenarios);
    let (alone, together): (Vec<&Scenario>, Vec<_>) = repeated.partition(|one| one.alone);
    let mut outcomes = parallel::map(&together, options.width, |one| one.report());
    outcomes.extend(alone.iter().map(|one| one.report()));
    let failed = outcomes.iter().filter(|&&passed| !passed).count();
    println!("{} passed, {failed} failed", outcomes.len() - failed);
    ensure!(failed == 0, "some scenarios failed");
    Ok(())
}
