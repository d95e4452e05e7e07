//! Every setting, once. Its flag, its variable, its key in the file and its help all come from here.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::given::{Fields, Given, Value};
use super::mistake::Place;

/// Where a setting may stand in the file, and so which commands have its flag.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// At the top.
    Node,
    /// In an election's table, or at the top for all of them.
    Jobs,
    /// In an election's table. Only `run` has the flag.
    Election,
}

pub struct Setting {
    pub name: &'static str,
    pub scope: Scope,
    /// What the value is. One that ends in `,...` is a list, and its flag may be repeated.
    value: &'static str,
    help: &'static str,
}

const fn setting(
    name: &'static str,
    scope: Scope,
    value: &'static str,
    help: &'static str,
) -> Setting {
    Setting {
        name,
        scope,
        value,
        help,
    }
}

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    setting("node", Scope::Node, "NAME", "This node [default: the member that is this host]"),
    setting("peers", Scope::Node, "NAME=HOST[:PORT],...", "Every member, this node too. A bare host names itself. The port is UDP 7370"),
    setting("priority", Scope::Node, "NAME=NUMBER,...", "Who should lead: the highest priority does [default: 0]"),
    setting("witness", Scope::Node, "NAME,...", "Members that vote and never lead"),
    setting("non-voter", Scope::Node, "NAME,...", "Members that may lead and never vote"),
    setting("key-file", Scope::Node, "PATH", "The cluster's key, from `doyen keygen` [default: doyen.key beside the file]"),
    setting("bind", Scope::Node, "ADDRESS", "Where to listen for peers [default: its own entry if that is a local IP address, else every interface]"),
    setting("algorithm", Scope::Node, "NAME", "How a leader is nominated: bully, ring or invitation [default: bully]"),
    setting("quorum", Scope::Node, "KIND", "majority, or none to give every partition a leader [default: majority]"),
    setting("lease", Scope::Node, "DURATION", "How long voters wait for a silent leader, from 7ms to 10m [default: 1.5s]"),
    setting("state-dir", Scope::Node, "PATH", "For stored state and the control socket [default: /var/lib/doyen/NODE, or ~/.local/state/doyen/NODE]"),
    setting("http", Scope::Node, "ADDRESS", "Serve probes, metrics and the dashboard over TCP, such as on 127.0.0.1:7371"),
    setting("http-token-file", Scope::Node, "PATH", "The bearer token that allows changes over TCP [default: none are allowed]"),
    setting("http-host", Scope::Node, "NAME,...", "More DNS names by which HTTP clients may address this node"),
    setting("log-format", Scope::Node, "FORMAT", "text or json [default: text]"),
    setting("log-level", Scope::Node, "LEVEL", "error, warn, info or debug [default: info]"),
    setting("grace", Scope::Jobs, "DURATION", "From the stop signal to SIGKILL when the lease is being lost; at most half the lease [default: a quarter]"),
    setting("stop-signal", Scope::Jobs, "SIGNAL", "Asks the job to stop [default: TERM]"),
    setting("stop-timeout", Scope::Jobs, "DURATION", "How long a planned stop may take [default: 10s]"),
    setting("on-exit", Scope::Jobs, "ACTION", "When the job ends by itself: handover, restart or exit [default: handover]"),
    setting("preempt", Scope::Jobs, "DURATION", "How long a higher priority must be healthy before it takes the lead, or never [default: 10s]"),
    setting("hook-timeout", Scope::Jobs, "DURATION", "How long on-start and on-stop may each take [default: 30s]"),
    setting("time-zone", Scope::Jobs, "ZONE", "The zone of schedules, such as Europe/Paris [default: UTC]"),
    setting("schedule", Scope::Election, "CRON", "Run the command at these times, such as \"0 3 * * *\", not all the time"),
    setting("check", Scope::Election, "CHECK", "A node leads only while this passes: a command, http://HOST/PATH or tcp://HOST:PORT"),
    setting("on-start", Scope::Election, "COMMAND", "Runs on becoming leader, before the command; a failure resigns"),
    setting("on-stop", Scope::Election, "COMMAND", "Runs after the command has stopped, before the next leader starts"),
    setting("candidates", Scope::Election, "NAME,...", "The members that stand in this election [default: all]"),
];

/// The names of the settings in these scopes.
pub fn names(scopes: &[Scope]) -> impl Iterator<Item = &'static str> {
    SETTINGS
        .iter()
        .filter(|setting| scopes.contains(&setting.scope))
        .map(|setting| setting.name)
}

impl Setting {
    fn variable(&self) -> String {
        format!("DOYEN_{}", self.name.to_uppercase().replace('-', "_"))
    }

    fn is_list(&self) -> bool {
        self.value.ends_with(",...")
    }

    fn arg(&self) -> Arg {
        Arg::new(self.name)
            .long(self.name)
            .value_name(self.value)
            .help(self.help)
            .env(self.variable())
            .hide_env_values(true)
            .action(if self.is_list() {
                ArgAction::Append
            } else {
                ArgAction::Set
            })
            .help_heading(if self.scope == Scope::Node {
                "Node"
            } else {
                "Job"
            })
    }

    fn given(&self, matches: &ArgMatches) -> Option<Given> {
        let texts = matches.try_get_many::<String>(self.name).ok()??;
        let text = texts.map(String::as_str).collect::<Vec<_>>().join(",");
        let source = match matches.value_source(self.name)? {
            // Templates and Compose files leave a variable empty to mean that it is not set.
            ValueSource::EnvVariable if text.trim().is_empty() => return None,
            ValueSource::EnvVariable => self.variable(),
            _ => format!("--{}", self.name),
        };
        Some(Given {
            value: Value::Text(text),
            place: Place::Outside(source),
        })
    }
}

/// The settings that came from flags and variables.
#[derive(Clone, Default)]
pub struct Overrides(Vec<(&'static str, Given)>);

impl Overrides {
    /// The same, with the lease fixed whatever else says.
    pub fn with_lease(&self, lease: std::time::Duration) -> Self {
        let lease = Given::new(format!("{}ns", lease.as_nanos()), Place::Nowhere);
        Self(self.0.iter().cloned().chain([("lease", lease)]).collect())
    }

    pub(super) fn fields(&self) -> Fields<'_> {
        self.0.iter().map(|(name, given)| (*name, given)).collect()
    }
}

/// The flags of a command that is a node, with those of a single `ELECTION` or without.
pub struct Flags<const ELECTION: bool>(pub Overrides);

impl<const ELECTION: bool> clap::FromArgMatches for Flags<ELECTION> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = SETTINGS
            .iter()
            .filter_map(|setting| Some((setting.name, setting.given(matches)?)));
        Ok(Self(Overrides(given.collect())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl<const ELECTION: bool> clap::Args for Flags<ELECTION> {
    fn augment_args(command: Command) -> Command {
        let settings = SETTINGS
            .iter()
            .filter(|setting| ELECTION || setting.scope != Scope::Election);
        command.args(settings.map(Setting::arg))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}
