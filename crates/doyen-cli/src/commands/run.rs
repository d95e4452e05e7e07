//! `doyen run` and `doyen serve`.

use std::ffi::OsString;
use std::process::ExitCode;

use super::Election;
use crate::daemon;
use crate::settings::{Config, Flags, Single, Sources};

#[derive(clap::Args)]
#[command(override_usage = "doyen run [OPTIONS] -- <COMMAND>...")]
pub struct Run {
    /// The program and its arguments. No shell reads them [default: the election's, in the file]
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    config: Config,
    #[command(flatten)]
    election: Election,
    #[command(flatten)]
    flags: Flags<true>,
}

impl Run {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let single = Single {
            election: self.election.name()?,
            command: self.command,
        };
        daemon::run(Sources {
            config: self.config,
            overrides: self.flags.0,
            single: Some(single),
        })
    }
}

#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    config: Config,
    #[command(flatten)]
    flags: Flags<false>,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        daemon::run(Sources {
            config: self.config,
            overrides: self.flags.0,
            single: None,
        })
    }
}
