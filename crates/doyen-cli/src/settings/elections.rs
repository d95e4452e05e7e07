//! `[elections.NAME]`, and the single election of `run`.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use doyen::Name;

use super::given::{Fields, Given, Layers, Value};
use super::members::Members;
use super::mistake::{Mistake, Place};
use super::table::{self, Scope};
use super::{parse_duration, show};
use crate::job::{self, Argv, Check, Probe, Schedule, Spec};

/// An election, and who stands in it.
#[derive(Clone, Debug)]
pub struct Planned {
    pub spec: Spec,
    /// `None` is every member that may lead.
    pub candidates: Option<Vec<Name>>,
}

/// What `run` was told to run.
#[derive(Clone)]
pub struct Single {
    pub election: Name,
    /// If empty, the command is the file's.
    pub command: Argv,
}

pub(super) struct Reader<'a> {
    pub overrides: &'a Fields<'a>,
    pub top: &'a Fields<'a>,
    pub members: &'a Members,
    pub lease: Duration,
    pub directory: &'a Path,
}

impl Reader<'_> {
    /// The elections to run, and how many more the file has.
    pub fn elections(&self, single: Option<&Single>) -> Result<(Vec<Planned>, usize), Mistake> {
        let entries = self
            .top
            .get("elections")
            .map_or(Ok(&[][..]), |table| table.entries())?;
        if let Some((name, _)) = entries.get(doyen_core::Node::MAX_ELECTIONS) {
            return Err(name.mistake(format!(
                "there are more elections than the limit of {}",
                doyen_core::Node::MAX_ELECTIONS
            )));
        }
        let known: Vec<_> = table::names(&[Scope::Jobs, Scope::Election])
            .chain(["command"])
            .collect();
        let mut seen = HashSet::new();
        let mut tables = Vec::with_capacity(entries.len());
        for (given, table) in entries {
            let name: Name = given.parse()?;
            if !seen.insert(name.as_str().to_lowercase()) {
                let mistake = given.mistake(format!("the election {name} is given twice"));
                return Err(mistake.help("rename one by more than its letter case"));
            }
            if table.entries().is_err() {
                let mistake = given.mistake(format!("`{name}` is read as the name of an election"));
                return Err(mistake.help("give each election a table, such as [elections.default]"));
            }
            let fields = table.fields(&known, |word| {
                let of_the_node = table::names(&[Scope::Node]).any(|name| name == word);
                of_the_node
                    .then_some("it is a setting of the whole node: move it above the first table")
            })?;
            tables.push((name, fields));
        }
        let Some(single) = single else {
            let all = tables
                .into_iter()
                .map(|(name, fields)| self.election(name, &fields, None));
            return Ok((all.collect::<Result<_, _>>()?, 0));
        };
        let own = tables
            .iter()
            .position(|(name, _)| name.as_str().eq_ignore_ascii_case(single.election.as_str()));
        let (name, fields) = own.map_or_else(
            || (single.election.clone(), Fields::new()),
            |own| tables.swap_remove(own),
        );
        let planned = self.election(
            name,
            &fields,
            Some(&single.command).filter(|command| !command.is_empty()),
        )?;
        let Spec {
            command,
            on_start,
            on_stop,
            ..
        } = &planned.spec;
        if command.is_none() && on_start.is_none() && on_stop.is_none() {
            let help = "write `doyen run -- COMMAND`; `doyen serve` runs the file's elections, or only votes";
            return Err(Place::Nowhere
                .mistake("there is no command to run")
                .help(help));
        }
        Ok((vec![planned], tables.len()))
    }

    /// The settings that a job has even without a command.
    pub fn terms(&self, election: Name, layers: &Layers<'_>) -> Result<Spec, Mistake> {
        let usual = Spec::new(election, self.lease);
        let duration = |name| layers.read(name, |given| given.read(parse_duration));
        let preempt = |given: &Given| match given.word()?.as_str() {
            "never" => Ok(None),
            _ => given
                .read(parse_duration)
                .map(Some)
                .map_err(|mistake| mistake.help("or write \"never\"")),
        };
        layers.read("time-zone", |given| given.read(Schedule::parse_zone))?;
        Ok(Spec {
            grace: layers
                .read("grace", |given| self.grace(given))?
                .unwrap_or(usual.grace),
            stop_signal: layers
                .read("stop-signal", |given| given.read(job::parse_signal))?
                .unwrap_or(usual.stop_signal),
            stop_timeout: duration("stop-timeout")?.unwrap_or(usual.stop_timeout),
            on_exit: layers.parse("on-exit")?.unwrap_or(usual.on_exit),
            preempt: layers.read("preempt", preempt)?.unwrap_or(usual.preempt),
            hook_timeout: layers
                .read("hook-timeout", positive)?
                .unwrap_or(usual.hook_timeout),
            ..usual
        })
    }

    fn grace(&self, given: &Given) -> Result<Duration, Mistake> {
        let grace = given.read(parse_duration)?;
        if grace <= self.lease / 2 {
            return Ok(grace);
        }
        let mistake = given.mistake(format!(
            "a grace of {} does not fit a lease of {}",
            show(grace),
            show(self.lease)
        ));
        Err(mistake.help(format!(
            "use at most {}, or a lease of {}; a planned stop has stop-timeout, whatever the grace",
            show(self.lease / 2),
            show(grace * 2)
        )))
    }

    fn election(
        &self,
        name: Name,
        fields: &Fields<'_>,
        command: Option<&Argv>,
    ) -> Result<Planned, Mistake> {
        let layers = Layers(vec![self.overrides, fields, self.top]);
        let argv = |name| layers.read(name, |given| self.argv(given));
        let zone = layers.read("time-zone", Given::text)?;
        // A command that was typed runs where it was typed.
        let from_file = command.is_none() && !fields.is_empty();
        let spec = Spec {
            command: command.cloned().or(argv("command")?),
            directory: from_file.then(|| self.directory.to_owned()),
            on_start: argv("on-start")?,
            on_stop: argv("on-stop")?,
            check: layers.read("check", |given| self.check(given))?,
            ..self.terms(name, &layers)?
        };
        let schedule = layers.read("schedule", |given| match spec.command {
            Some(_) => given.read(|cron| Schedule::new(cron, zone)),
            None => Err(given
                .mistake("this schedule has nothing to run")
                .help("give the election a command")),
        })?;
        let candidates = layers.read("candidates", |given| self.candidates(given))?;
        Ok(Planned {
            spec: Spec { schedule, ..spec },
            candidates,
        })
    }

    fn candidates(&self, given: &Given) -> Result<Vec<Name>, Mistake> {
        let items = given.items()?;
        let members = items
            .iter()
            .map(|item| self.members.find(item))
            .collect::<Result<Vec<_>, _>>()?;
        if !members.iter().any(|member| member.role.may_lead()) {
            return Err(given
                .mistake("none of these candidates could lead")
                .help("name a member that is not a witness"));
        }
        Ok(members.iter().map(|member| member.name.clone()).collect())
    }

    /// A list of words, or one text that is split into words as a shell would.
    fn argv(&self, given: &Given) -> Result<Argv, Mistake> {
        let words = match &given.value {
            Value::List(items) => items
                .iter()
                .map(|item| item.verbatim().map(str::to_owned))
                .collect::<Result<_, _>>()?,
            _ => split(given)?,
        };
        let Some((program, arguments)) = words
            .split_first()
            .filter(|(program, _)| !program.trim().is_empty())
        else {
            return Err(given
                .mistake("this command is empty")
                .help("write [\"./program\", \"argument\"]"));
        };
        if words.iter().any(|word| word.contains('\0')) {
            return Err(given.mistake("a command cannot hold a NUL character"));
        }
        let program = Given::new(program, given.place.clone());
        let program = match program.text()? {
            name if !name.contains('/') => name.into(),
            _ => std::path::absolute(program.path(self.directory)?)
                .map_err(|error| given.mistake(error))?,
        };
        Ok([program.into()]
            .into_iter()
            .chain(arguments.iter().map(Into::into))
            .collect())
    }

    fn check(&self, given: &Given) -> Result<Check, Mistake> {
        let tcp = |given: &Given| {
            given.read(|text| Probe::tcp(text.strip_prefix("tcp://").unwrap_or(text)))
        };
        let Value::Table(_) = given.value else {
            let scheme = given
                .text()
                .ok()
                .and_then(|text| text.split_once("://"))
                .map(|(scheme, _)| scheme.to_lowercase());
            return Ok(Check::new(match scheme.as_deref() {
                Some("http" | "https") => given.read(Probe::http)?,
                Some("tcp") => tcp(given)?,
                _ => Probe::Command(self.argv(given)?),
            }));
        };
        let fields = given.fields(
            &[
                "command", "http", "tcp", "interval", "timeout", "fall", "rise",
            ],
            |_| None,
        )?;
        let usual = Check::new(
            match ["command", "http", "tcp"].map(|name| fields.get(name)) {
                [Some(command), None, None] => Probe::Command(self.argv(command)?),
                [None, Some(url), None] => url.read(Probe::http)?,
                [None, None, Some(address)] => tcp(address)?,
                _ => {
                    return Err(given.mistake("a check needs exactly one of command, http and tcp"));
                }
            },
        );
        let fields = Layers(vec![&fields]);
        let count = |given: &Given| {
            given.read(|text| {
                text.parse()
                    .map(std::num::NonZeroU32::get)
                    .map_err(|_| format!("{text:?} is not a count of 1 or more"))
            })
        };
        Ok(Check {
            interval: fields.read("interval", positive)?.unwrap_or(usual.interval),
            timeout: fields.read("timeout", positive)?.unwrap_or(usual.timeout),
            fall: fields.read("fall", count)?.unwrap_or(usual.fall),
            rise: fields.read("rise", count)?.unwrap_or(usual.rise),
            ..usual
        })
    }
}

fn positive(given: &Given) -> Result<Duration, Mistake> {
    Some(given.read(parse_duration)?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| given.mistake("this must be longer than zero"))
}

/// No shell runs the command, so what only a shell understands is refused, not passed on as text.
fn split(given: &Given) -> Result<Vec<String>, Mistake> {
    let text = given.text()?;
    let words =
        shlex::split(text).ok_or_else(|| given.mistake("a quote in this command is not closed"))?;
    let mut unquoted = text.split(['\'', '"']).step_by(2).flat_map(str::chars);
    match unquoted.find(|character| "|&;<>$`*".contains(*character)) {
        Some(character) => Err(given
            .mistake(format!(
                "no shell runs this command, so `{character}` would not work"
            ))
            .help("put it in quotes if it is only text, or write sh -c '...'")),
        None => Ok(words),
    }
}
