//! `doyen recover`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::ensure;

use crate::client::Target;

const WARNING: &str = "\
Do this only if the lost hosts will never start again with their old state: a majority of them
would elect a second leader. Stop every survivor first.";

#[derive(clap::Args)]
#[command(after_help = WARNING)]
pub struct Args {
    /// Do not ask, even on a terminal
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    target: Target,
}

impl Args {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let state_dir = self.target.state_dir()?;
        if !self.yes && io::stdin().is_terminal() {
            crate::print(format!(
                "{WARNING}\nRecover {}? [y/N] ",
                state_dir.display()
            ))?;
            let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(
                ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
                "nothing was changed"
            );
        }
        let node = doyen::recover(&state_dir)?;
        crate::print(format!(
            "{node} has left its old cluster, and its tokens will go on growing. Next:\n  \
             1. Run `doyen recover` on each other survivor.\n  \
             2. Cut the member list down to the survivors, on each of them.\n  \
             3. Start them all.\n"
        ))?;
        Ok(ExitCode::SUCCESS)
    }
}
