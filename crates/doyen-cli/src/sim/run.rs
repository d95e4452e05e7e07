//! `doyen sim run`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use doyen_sim::{
    Action, BuiltIn, Detail, FailureKind, Number, Options, ParseError, Scenario, Start, draw,
};

use super::{json, offline, save, stdout_is_free, summary};
use crate::settings::Place;

pub const EXAMPLES: &str = "\
Examples:
  doyen sim run bully
  doyen sim run --algorithm bully --nodes 1..7 --quorum none --crash 7 --notice 4
  doyen sim run --nodes 5 --partition '1..3|4,5' --at '3s heal' --show lease --svg run.svg
  doyen sim run split-brain --print > mine.scenario

It exits with 1 if a promise is broken or an expectation is not met.";

#[derive(clap::Args)]
pub struct Args {
    /// A scenario file, `-` for stdin, or a name from `doyen sim list`. Flags add to it
    scenario: Option<PathBuf>,
    /// The nodes, as a range such as 1..7 or as a count [default: 1..5]
    #[arg(long, conflicts_with = "scenario", value_parser = nodes)]
    nodes: Option<std::vec::Vec<Number>>,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    output: Output,
}

// Each of these stands for a line of a scenario.
#[derive(clap::Args)]
#[command(next_help_heading = "Scenario")]
struct Changes {
    /// bully, ring or invitation [default: bully]
    #[arg(long)]
    algorithm: Option<String>,
    /// majority, or none for the classic form [default: majority]
    #[arg(long)]
    quorum: Option<String>,
    /// The lease, from which every timer follows [default: 1.5s]
    #[arg(long, value_name = "DURATION")]
    lease: Option<String>,
    /// Decides all that is left to chance [default: 0]
    #[arg(long, value_name = "NUMBER")]
    seed: Option<String>,
    /// How long a message takes, such as 5ms or '5ms jitter 2ms' [default: 0.1ms]
    #[arg(long, value_name = "DURATION")]
    delay: Option<String>,
    /// Start from empty disks, not from a cluster that has a leader
    #[arg(long)]
    cold: bool,
    /// The share of messages that are lost from time zero on, such as 5%
    #[arg(long, value_name = "PERCENT")]
    loss: Option<String>,
    /// These nodes crash at time zero [default: the leader, if nothing else happens]
    #[arg(long, value_name = "NODES")]
    crash: Vec<String>,
    /// The network splits at time zero, such as '1..3|4,5'
    #[arg(long, value_name = "SIDES")]
    partition: Option<String>,
    /// These nodes notice at time zero that the leader is gone
    #[arg(long, value_name = "NODES")]
    notice: Vec<String>,
    /// Any step of a scenario, such as '2s recover 7' or '5s expect leader 7'
    #[arg(long, value_name = "STEP")]
    at: Vec<String>,
    /// When the run ends [default: five leases after the last step]
    #[arg(long = "for", value_name = "DURATION")]
    end: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
struct Output {
    /// Which messages to show [default: algorithm, or summary above 64 nodes]
    #[arg(long, value_enum, ignore_case = true)]
    show: Option<Show>,
    /// Print the run as JSON
    #[arg(long)]
    json: bool,
    /// Write a space-time diagram; `-` is stdout
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Write a Mermaid sequence diagram; `-` is stdout
    #[arg(long, value_name = "FILE")]
    mermaid: Option<PathBuf>,
    /// Write a replay that opens in a browser, offline; `-` is stdout
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Print the scenario as a file, and do not run it
    #[arg(long, conflicts_with_all = ["show", "json", "svg", "mermaid", "html"])]
    print: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Show {
    /// No trace, only the summary
    Summary,
    /// The messages that textbooks count
    Algorithm,
    /// Claims, grants, releases and acknowledgements too
    Lease,
    /// Everything
    Heartbeats,
}

/// A lone number is a count.
fn nodes(text: &str) -> Result<Vec<Number>, String> {
    match text.trim().parse::<Number>() {
        Ok(0) => Err("a cluster has at least one node".to_owned()),
        Ok(count) => doyen_sim::parse_numbers(&format!("1..{count}")),
        Err(_) => doyen_sim::parse_numbers(text),
    }
}

impl Changes {
    /// Tells whether they changed what happens.
    fn apply(&self, scenario: &mut Scenario) -> anyhow::Result<bool> {
        let before = scenario.clone();
        if self.cold {
            scenario.start = Start::Cold;
        }
        if !self.at.is_empty() {
            scenario.end = None;
        }
        for (flag, lead, values) in [
            ("algorithm", "algorithm", self.algorithm.as_slice()),
            ("quorum", "quorum", self.quorum.as_slice()),
            ("lease", "lease", self.lease.as_slice()),
            ("seed", "seed", self.seed.as_slice()),
            ("delay", "delay", self.delay.as_slice()),
            ("for", "end", self.end.as_slice()),
            ("loss", "at 0s loss", self.loss.as_slice()),
            ("crash", "at 0s crash", &self.crash),
            ("partition", "at 0s partition", self.partition.as_slice()),
            ("notice", "at 0s notice", &self.notice),
            ("at", "at", &self.at),
        ] {
            for value in values {
                let amended = scenario.amend(&format!("{lead} {value}"));
                amended.map_err(|error| anyhow!("--{flag} {value:?}: {error}"))?;
            }
        }
        // Steps that `--for` cuts off are dropped, so that the scenario still reads back.
        scenario.drop_steps_from(scenario.duration() + Duration::from_nanos(1));
        Ok(*scenario != before)
    }
}

fn read(path: &Path) -> anyhow::Result<Scenario> {
    let source: Box<dyn Read> = match File::open(path) {
        _ if path == Path::new("-") => Box::new(io::stdin()),
        Ok(file) => Box::new(file),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let name = path.to_string_lossy();
            let mistake =
                Place::Nowhere.mistake(format!("{name} is neither a file nor a built-in scenario"));
            return Err(mistake
                .suggest(&name, BuiltIn::ALL.iter().map(|known| known.name))
                .render(path, ""));
        }
        Err(error) => bail!("cannot read {}: {error}", path.display()),
    };
    let mut text = String::new();
    let read = source
        .take(Scenario::MAX_BYTES as u64 + 1)
        .read_to_string(&mut text);
    read.with_context(|| format!("cannot read {}", path.display()))?;
    text.parse().map_err(|error: ParseError| {
        Place::File(error.span)
            .mistake(error.message)
            .render(path, &text)
    })
}

impl Args {
    fn scenario(&self) -> anyhow::Result<Scenario> {
        let Some(path) = &self.scenario else {
            let mut scenario =
                Scenario::new(self.nodes.clone().unwrap_or_else(|| (1..=5).collect()));
            self.changes.apply(&mut scenario)?;
            if scenario.steps.is_empty() && !self.changes.cold {
                scenario
                    .amend("at 0s crash leader")
                    .map_err(anyhow::Error::msg)?;
            }
            return Ok(scenario);
        };
        let built_in = path
            .to_str()
            .and_then(BuiltIn::named)
            .filter(|_| !path.is_file());
        let mut scenario = built_in.map_or_else(|| read(path), |known| Ok(known.scenario()))?;
        if self.changes.apply(&mut scenario)? && built_in.is_some() {
            // What a lesson says and expects holds for its own run, not for a variation.
            scenario.title = format!("A variation on {}", path.display());
            scenario.about.clear();
            scenario
                .steps
                .retain(|step| step.line.is_none() || !matches!(step.action, Action::Expect(_)));
        }
        Ok(scenario)
    }

    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (scenario, output) = (self.scenario()?, &self.output);
        if output.print {
            crate::print(scenario.to_string())?;
            return Ok(ExitCode::SUCCESS);
        }
        let pictures = [output.svg.as_deref(), output.mermaid.as_deref()];
        let tell = stdout_is_free(
            output.json,
            pictures.into_iter().chain([output.html.as_deref()]),
        )?;
        if let Some(path) = &output.html {
            save(path, &offline::page(&scenario)?)?;
        }
        let (drawn, large) = (
            pictures.iter().any(Option::is_some),
            scenario.nodes.len() > draw::MAX_NODES,
        );
        if drawn && large {
            bail!(draw::Undrawable::Nodes(scenario.nodes.len()));
        }
        let detail = match output.show.unwrap_or(if large {
            Show::Summary
        } else {
            Show::Algorithm
        }) {
            Show::Summary => None,
            Show::Algorithm => Some(Detail::Algorithm),
            Show::Lease => Some(Detail::Lease),
            Show::Heartbeats => Some(Detail::Heartbeats),
        };
        let trace = detail.or(drawn.then_some(Detail::Algorithm));
        let report = doyen_sim::run(
            &scenario,
            Options {
                trace,
                bytes: true,
                ..Options::default()
            },
        );
        if let Some(limit) = report
            .failures
            .iter()
            .find(|failure| failure.kind == FailureKind::Limit)
        {
            let remedy = if trace.is_some() {
                ", or add `--show summary`"
            } else {
                ""
            };
            bail!("{limit}; end it sooner{remedy}");
        }
        if let Some(path) = &output.svg {
            save(path, &draw::space_time(&scenario, &report)?)?;
        }
        if let Some(path) = &output.mermaid {
            save(path, &draw::mermaid(&scenario, &report)?)?;
        }
        if output.json {
            crate::print(format!("{:#}\n", json::run(&scenario, &report, detail)))?;
        } else if tell {
            crate::print(summary::run(&scenario, &report, detail))?;
        } else {
            report
                .failures
                .iter()
                .for_each(|failure| eprintln!("FAILED {failure}"));
        }
        Ok(ExitCode::from(u8::from(!report.failures.is_empty())))
    }
}
