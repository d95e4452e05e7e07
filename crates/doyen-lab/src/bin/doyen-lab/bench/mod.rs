//! Doyen beside keepalived and etcd, under the same faults in one run.

mod commands;
mod contender;
mod etcd;
mod failover;
mod locks;
mod plot;
mod report;
mod steady;

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use doyen_lab::now;
use serde_json::json;

use crate::cluster::{ALGORITHMS, Setup};
use crate::hosts::Network;
use crate::sandbox;
use contender::Contender;
use failover::Fault;
use report::{Row, Section};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, ValueEnum)]
enum Case {
    /// Power loss, default settings
    PowerLoss,
    /// Power loss, tuned
    PowerLossTuned,
    /// Planned handover
    Handover,
    /// The supervisor is killed
    SupervisorKilled,
    /// Every process of the supervisor is killed
    AllSupervisorsKilled,
    /// The job crashes
    JobCrash,
    /// Idle cost per host
    Idle,
    /// Locks
    Locks,
    /// Commands and HTTP routes
    Commands,
    /// Scale
    Scale,
    /// Tuned settings beside four busy loops
    StabilityTuned,
    /// Default settings beside eight busy loops, 5% loss and heavy disk writes
    Stability,
}

#[derive(clap::Args)]
pub struct Options {
    /// What to measure [default: all]
    cases: Vec<Case>,
    /// Trials of each failover for each contender. The longer cases take fewer in proportion
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
    trials: u16,
    /// Seconds for each of idle, stability-tuned and stability [default: 30, 60 and 600]
    #[arg(long)]
    seconds: Option<u64>,
    /// Busy loops for stability-tuned and stability, or 0 to bring your own load [default: 4 and 8]
    #[arg(long)]
    busy_loops: Option<usize>,
    /// Doyen's tuned leases, in milliseconds
    #[arg(long, value_delimiter = ',', default_value = "16,12,7")]
    tuned_lease: Vec<u64>,
    /// The numbers of hosts in the scale case
    #[arg(long, value_delimiter = ',', default_value = "3,9,50,200",
          value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(3..=Network::MAX_HOSTS as u64))]
    sizes: Vec<usize>,
    /// Keep only contenders whose names contain one of these, except for locks and commands
    #[arg(long, value_delimiter = ',')]
    only: Vec<String>,
    /// Where to write benchmark.json, benchmark.md and failover.svg
    #[arg(long, default_value = "target/benchmark", value_name = "DIRECTORY")]
    out: PathBuf,
}

impl Options {
    fn measure(&self, case: Case, base: &Setup) -> Result<Vec<Row>> {
        let trials = usize::from(self.trials);
        let span = |usual| Duration::from_secs(self.seconds.unwrap_or(usual));
        let loops = |usual| self.busy_loops.unwrap_or(usual);
        let chosen = |all: &[Contender]| {
            let named =
                |one: &Contender| self.only.iter().any(|part| one.to_string().contains(part));
            let kept = all.iter().filter(|one| self.only.is_empty() || named(one));
            kept.copied().collect::<Vec<_>>()
        };
        let defaults = [Contender::DOYEN, Contender::KEEPALIVED, Contender::ETCD];
        // Three missed adverts is the standard's number. keepalived can also break with that.
        let [standard, hasty] = [3, 2].map(|missed| Contender::Keepalived {
            missed: Some(missed),
        });
        let quick_etcd = Contender::Etcd { tuned: true };
        let leases = self
            .tuned_lease
            .iter()
            .map(|&lease| Contender::doyen(Some(lease)));
        let tuned: Vec<Contender> = leases.chain([standard, hasty, quick_etcd]).collect();
        let doyens = ALGORITHMS.map(|algorithm| Contender::Doyen {
            algorithm,
            lease: None,
        });
        let killed = [Contender::DOYEN, standard, quick_etcd];
        // More clusters side by side where a trial is mostly waiting, fewer where they are busy.
        let failover = |fault, contenders: &[Contender], lanes| {
            failover::measure(fault, &chosen(contenders), (trials, lanes), base)
        };
        match case {
            Case::PowerLoss => failover(Fault::PowerLoss, &defaults, 15),
            Case::PowerLossTuned => failover(Fault::PowerLoss, &tuned, 1),
            Case::Handover => failover(Fault::Handover, &[&defaults[..], &[standard]].concat(), 5),
            Case::SupervisorKilled => failover(Fault::SupervisorKilled, &killed, 5),
            Case::AllSupervisorsKilled => failover(Fault::AllSupervisorsKilled, &killed, 5),
            // keepalived does not watch what it has started.
            Case::JobCrash => failover(Fault::JobCrash, &[Contender::DOYEN, Contender::ETCD], 7),
            Case::Idle => steady::idle(&chosen(&defaults), span(30), base),
            Case::Locks => locks::measure(3 * trials.div_ceil(50), base),
            Case::Commands => commands::measure(trials, base),
            Case::Scale => steady::scale(&chosen(&doyens), &self.sizes, trials.div_ceil(20), base),
            Case::StabilityTuned => {
                let runs = (trials.div_ceil(20), span(60));
                steady::stability(&chosen(&tuned), (loops(4), false), runs, base)
            }
            Case::Stability => {
                let all = chosen(&[&doyens[..], &defaults[1..]].concat());
                steady::stability(&all, (loops(8), true), (1, span(600)), base)
            }
        }
    }
}

/// The versions of the contenders, and the machine.
fn conditions(base: &Setup) -> Result<Vec<String>> {
    let first_line = |command: &mut Command| -> Result<String> {
        let output = command.output()?;
        let text = String::from_utf8([output.stdout, output.stderr].concat())?;
        Ok(text.lines().next().unwrap_or_default().into())
    };
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model = processors
        .lines()
        .find(|line| line.starts_with("model name"));
    let model = model
        .and_then(|line| line.split(": ").nth(1))
        .unwrap_or("processor");
    let mut lines = vec![
        first_line(Command::new(&base.doyen).arg("--version"))?,
        first_line(Command::new("keepalived").arg("--version"))?,
        first_line(Command::new("etcd").arg("--version"))?,
        first_line(Command::new("uname").arg("-srm"))?,
        format!("{} x {model}", std::thread::available_parallelism()?),
        format!(
            "load average at the start: {}",
            &fs::read_to_string("/proc/loadavg")?[..4]
        ),
    ];
    if cfg!(debug_assertions) {
        lines.push("a debug build of the lab, which slows its API clients and the library".into());
    }
    Ok(lines)
}

pub fn run(options: &Options, base: &Setup) -> Result<()> {
    sandbox::require(&[
        ("keepalived", "keepalived"),
        ("etcd", "etcd-server"),
        ("etcdctl", "etcd-client"),
    ])?;
    fs::create_dir_all(&options.out)?;
    let conditions = conditions(base)?;
    let mut markdown = conditions.join("; ") + ".\n\nThree figures are median / p99 / worst.\n";
    print!("{markdown}");
    let (mut sections, mut failures) = (Vec::<(Case, Section)>::new(), 0);
    let wanted = |case: &&Case| options.cases.is_empty() || options.cases.contains(case);
    for &case in Case::value_variants().iter().filter(wanted) {
        let (value, start) = (case.to_possible_value().expect("none is hidden"), now());
        let (name, title) = (
            value.get_name().to_owned(),
            value.get_help().expect("it has one").to_string(),
        );
        let rows = options.measure(case, base).unwrap_or_else(|error| {
            eprintln!("{name} failed: {}", crate::explain(&error));
            failures += 1;
            Vec::new()
        });
        let section = Section {
            case: name,
            title,
            rows,
        };
        println!("{}({:.0?})", section.markdown(), now() - start);
        markdown += &section.markdown();
        sections.push((case, section));

        // After each case, so that a run that is cut short leaves what it has.
        let all: Vec<&Section> = sections.iter().map(|(_, section)| section).collect();
        let failovers = sections.iter().filter(|(case, _)| *case <= Case::JobCrash);
        let json = json!({ "conditions": conditions, "cases": all });
        fs::write(options.out.join("benchmark.json"), format!("{json}\n"))?;
        fs::write(options.out.join("benchmark.md"), &markdown)?;
        fs::write(
            options.out.join("failover.svg"),
            plot::svg(failovers.map(|(_, section)| section)),
        )?;
    }
    ensure!(failures == 0, "{failures} case(s) could not be measured");
    Ok(())
}
