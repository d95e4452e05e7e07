//! The `doyen` command. It is a library only so that tests and fuzzers can reach its parsers.

mod commands;
mod exit;
pub mod job;
pub mod settings;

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

#[derive(Subcommand)]
enum Command {
    /// Print a shell's completion script
    Completions(commands::completions::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Completions(args) => commands::completions::run(&args),
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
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
