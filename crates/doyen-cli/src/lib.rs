//! The `doyen` command. It is a library only so that a fuzzer can reach its settings.

mod client;
mod commands;
mod daemon;
mod demo;
mod exit;
mod guard;
mod http;
mod job;
pub mod settings;
mod signals;
mod sim;
mod web;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Keep a command running on exactly one of several hosts
#[derive(Parser)]
#[command(name = "doyen", version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Only the chosen command's flags are built. A doc comment on a struct of flags would then replace
// the command's summary, so those have plain comments.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Be a node, and run a command while it leads
    #[command(
        after_help = "This keeps one copy running. For something that should run once, see `doyen lock` or --schedule."
    )]
    Run(commands::run::Run),
    /// Be a node for the elections in the file and for local clients, or only a voter
    Serve(commands::run::Serve),
    /// Wait for a lock that all hosts share, and run a command once while holding it
    Lock(commands::lock::Args),
    /// Show the leader, its token and the members, or why there is no leader
    Status(commands::status::Args),
    /// Exit with 0 if this node leads, 1 if it does not, and 255 if that cannot be told
    IsLeader(commands::is_leader::Args),
    /// Print changes as they happen
    Watch(commands::changes::Watch),
    /// Print past changes, with their reasons
    History(commands::changes::History),
    /// Hand the lead to another node, in order
    Transfer(commands::orders::Transfer),
    /// Keep a node from leading, across its restarts
    Drain(commands::orders::Drain),
    /// Let a drained node lead again
    Undrain(commands::orders::Drain),
    /// Add or remove a voter while the cluster runs
    Member(commands::orders::Member),
    /// Make the running node read its settings and key again
    Reload(commands::orders::Reload),
    /// Found a new cluster from the survivors, after losing a majority for good
    Recover(commands::recover::Args),
    /// Write doyen.toml and doyen.key for a new cluster
    Init(commands::init::Args),
    /// Print a new key
    Keygen,
    /// Check the settings, and print the failures tolerated and the worst failover time
    Check(commands::check::Args),
    /// Run a real cluster on this machine, to break and to watch
    Demo(demo::Args),
    /// Simulate the three algorithms, to learn them or to size a cluster
    #[command(subcommand)]
    Sim(sim::Command),
    /// Print a shell's completion script
    Completions(commands::manual::Completions),
    /// Write the man pages
    #[command(hide = true)]
    Man(commands::manual::Man),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => args.run(),
            Self::Serve(args) => args.run(),
            Self::Lock(args) => args.run(),
            Self::Status(args) => block_on(args.run()),
            Self::IsLeader(args) => args.run(),
            Self::Watch(args) => block_on(args.run()),
            Self::History(args) => block_on(args.run()),
            Self::Transfer(args) => block_on(args.run()),
            Self::Drain(args) => block_on(args.run(true)),
            Self::Undrain(args) => block_on(args.run(false)),
            Self::Member(args) => block_on(args.run()),
            Self::Reload(args) => block_on(args.run()),
            Self::Recover(args) => args.run(),
            Self::Init(args) => args.run(),
            Self::Keygen => commands::init::keygen(),
            Self::Check(args) => args.run(),
            Self::Demo(args) => args.run(),
            Self::Sim(command) => command.run(),
            Self::Completions(args) => args.run(),
            Self::Man(args) => args.run(),
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    if let Some(code) = guard::intercept().or_else(demo::intercept) {
        return code;
    }
    match Cli::try_parse() {
        Ok(cli) => cli
            .command
            .run()
            .unwrap_or_else(|error| exit::report(&error)),
        Err(error) => exit::usage(&error),
    }
}

/// Writes to stdout. A reader that has seen enough, such as `head`, is no error.
fn print(text: impl AsRef<[u8]>) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// A runtime for the calling thread alone, which keeps an idle process small.
fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<ExitCode> {
    runtime()?.block_on(command).map(|()| ExitCode::SUCCESS)
}

/// The word that stands for a choice in JSON.
fn word(choice: &impl serde::Serialize) -> String {
    let value = serde_json::to_value(choice).unwrap_or_default();
    value.as_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn building_the_flags_of_a_command_keeps_its_summary() {
        let (listed, mut built) = (super::Cli::command(), super::Cli::command());
        built.build();
        for command in listed.get_subcommands() {
            let built = built.find_subcommand(command.get_name()).unwrap();
            assert_eq!(built.get_about(), command.get_about());
        }
    }
}
