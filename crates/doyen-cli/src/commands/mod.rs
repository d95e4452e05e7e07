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

use doyen::Name;

/// The flag that names an election.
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

/// Text from another host, without what a terminal would obey.
fn harmless(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// An instant in milliseconds since 1970, on this host's clock face.
fn local_time(at_ms: u64) -> jiff::ZonedDateTime {
    let timestamp = jiff::Timestamp::from_millisecond(at_ms as i64).unwrap_or_default();
    timestamp.to_zoned_datetime(jiff::tz::TimeZone::system())
}
