//! One module for each command, or each family of commands.

pub mod changes;
pub mod check;
pub mod init;
pub mod is_leader;
pub mod lock;
pub mod manual;
pub mod orders;
pub mod recover;
pub mod run;
pub mod status;
pub mod text;

use doyen::Name;

// The flag that names an election.
#[derive(clap::Args)]
pub struct Election {
    /// The election [default: default]
    #[arg(
        long,
        env = "DOYEN_ELECTION",
        hide_env_values = true,
        value_name = "NAME"
    )]
    election: Option<String>,
}

impl Election {
    fn chosen(&self) -> anyhow::Result<Option<Name>> {
        let text = self
            .election
            .as_deref()
            .map(str::trim)
            .filter(|text| !text.is_empty());
        anyhow::Context::context(text.map(str::parse).transpose(), "--election")
    }

    fn name(&self) -> anyhow::Result<Name> {
        Ok(self.chosen()?.unwrap_or_else(Name::default_election))
    }
}
