//! Runs Doyen, and its peers, on hosts in network namespaces. It needs root.

mod bench;
mod cluster;
mod hosts;
mod http;
#[cfg(target_arch = "x86_64")]
mod layout;
mod load;
mod parallel;
mod random;
mod sandbox;
mod schedule;
mod suite;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

/// Fault suites and benchmarks for Doyen, on hosts in network namespaces
#[derive(Parser)]
struct Cli {
    /// The binary to test [default: the one beside this program]
    #[arg(long, global = true, value_name = "PATH")]
    doyen: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Play scripted faults, and check the outcome of each
    Suite(suite::Options),
    /// Inflict random faults, and look for overlaps, tokens out of order and stuck elections
    Random(random::Options),
    /// Measure Doyen beside keepalived and etcd
    Bench(bench::Options),
    /// Print the functions that a node runs, for layout.txt
    #[cfg(target_arch = "x86_64")]
    Layout {
        /// Release builds of doyen, with their symbols
        #[arg(required = true)]
        builds: Vec<PathBuf>,
    },
}

fn main() -> ExitCode {
    let failed = |error| eprintln!("{}", explain(&error));
    run(Cli::parse())
        .map_err(failed)
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The cause first, since what is wrapped around it is often pages of logs.
fn explain(error: &anyhow::Error) -> String {
    let causes: Vec<_> = error.chain().rev().map(ToString::to_string).collect();
    causes.join("\n")
}

fn run(cli: Cli) -> Result<()> {
    sandbox::enter()?;
    let beside = env::current_exe()?.with_file_name("doyen");
    let doyen = sandbox::pin(&cli.doyen.unwrap_or(beside));
    let setup = cluster::Setup::new(doyen.context("build it first, or give --doyen")?);
    match cli.command {
        Command::Suite(options) => suite::run(&options, setup),
        Command::Random(options) => random::run(&options, setup),
        Command::Bench(options) => bench::run(&options, &setup),
        #[cfg(target_arch = "x86_64")]
        Command::Layout { builds } => layout::run(&builds),
    }
}
