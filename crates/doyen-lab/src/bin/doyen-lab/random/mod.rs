//! Random faults on several clusters at once, judged by the jobs' own records.
//!
//! A cluster lives through rounds. In each, a few faults strike within a lease of each other. If
//! they spare a majority, a job must run while they last. Then all is mended, and a job must run.

mod fault;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use doyen_lab::now;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::cluster::{ALGORITHMS, Cluster, PATIENCE, Setup};
use crate::hosts::Delay;
use crate::parallel;
use crate::schedule::Schedule;
use fault::{Damage, Fault};

/// An election that stays vacant for this many leases, when it could be filled, is stuck.
///
/// The promise is three. The rest is for restarts, for a crashed job's back-off and for a busy machine.
const STUCK: u32 = 20;

#[derive(clap::Args)]
pub struct Options {
    /// Stop after this many faults, over all clusters
    #[arg(long, default_value_t = 200)]
    faults: usize,
    /// Stop after this many seconds instead
    #[arg(long, conflicts_with = "faults")]
    seconds: Option<u64>,
    /// The first cluster's seed, which picks its algorithm, size and faults [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// How many clusters run side by side, on consecutive seeds
    #[arg(long, default_value_t = 6)]
    clusters: u64,
    /// The lease, in milliseconds
    #[arg(long, default_value_t = 400)]
    lease: u64,
    /// Draw only from these
    #[arg(long, value_delimiter = ',')]
    only: Vec<Fault>,
    /// Also run a job every second, and account for each slot. This leaves out wiped disks, which
    /// lose reports, and stepped clocks, which move the slots
    #[arg(long)]
    schedule: bool,
    /// Save the whole logs of a cluster that fails in this directory
    #[arg(long, value_name = "DIRECTORY")]
    logs: Option<PathBuf>,
}

#[derive(Default)]
struct Tally {
    done: BTreeMap<Fault, usize>,
    runs: usize,
    /// Each wait for a job, in leases: with the faults in place, and after mending them.
    waits: [Vec<f64>; 2],
    slots_ran: usize,
    slots_reported: usize,
}

impl Tally {
    fn count(&self, orders: bool) -> usize {
        let kinds = self
            .done
            .iter()
            .filter(|(kind, _)| kind.is_order() == orders);
        kinds.map(|(_, count)| count).sum()
    }
}

struct Campaign<'a> {
    options: &'a Options,
    menu: Vec<Fault>,
    start: Duration,
    tally: Mutex<Tally>,
}

impl Campaign<'_> {
    fn tally(&self) -> std::sync::MutexGuard<'_, Tally> {
        self.tally.lock().expect("no panic")
    }

    fn is_over(&self) -> bool {
        match self.options.seconds {
            Some(seconds) => (now() - self.start).as_secs() >= seconds,
            None => self.tally().count(false) >= self.options.faults,
        }
    }

    fn run_cluster(&self, mut setup: Setup, seed: u64) -> Result<()> {
        setup.algorithm = ALGORITHMS[(seed % 3) as usize];
        setup.hosts = [3, 5][(seed % 2) as usize];
        let cluster = Cluster::new(setup).inspect_err(|error| println!("FAILED: {error:#}"))?;
        let mut story = Vec::new();
        let outcome = self.rounds(&cluster, seed, &mut story);
        let verdict = cluster.record.judge();
        self.tally().runs += verdict.runs;
        let Err(error) = verdict.check().and(outcome) else {
            return Ok(());
        };
        let (algorithm, hosts) = (cluster.setup.algorithm, cluster.setup.hosts);
        let lately = story[story.len().saturating_sub(12)..].join("\n");
        let (cause, logs) = (crate::explain(&error), cluster.network.logs(12));
        println!("FAILED seed {seed}, {algorithm} on {hosts} hosts: {cause}\n{lately}\n{logs}");
        if let Some(directory) = &self.options.logs {
            let whole = story.join("\n") + "\n" + &cluster.network.logs(usize::MAX);
            std::fs::write(directory.join(format!("seed-{seed}.log")), whole)?;
        }
        Err(error)
    }

    fn rounds(&self, cluster: &Cluster, seed: u64, story: &mut Vec<String>) -> Result<()> {
        let mut random = StdRng::seed_from_u64(seed);
        let mut damage = Damage::none(cluster)?;
        let mut schedule = self.options.schedule.then(Schedule::new).transpose()?;
        // A job that ignores TERM runs to the very deadline, where an overlap would begin.
        let mut command = cluster.record.command();
        let drain = cluster.setup.lease.as_millis() * random.random_range(0..2);
        command.extend(["--drain".into(), drain.to_string()]);
        // Runs are long enough for faults to strike them.
        let ticks = schedule.as_ref().map(|schedule| schedule.table(300));
        let tables = cluster.members(cluster.all())
            + &format!("[elections.default]\ncommand = {command:?}\n")
            + &ticks.unwrap_or_default();
        for index in cluster.all() {
            cluster.configure(index, &tables)?;
            cluster.serve(index)?;
        }
        let mut note = |text: String| story.push(format!("{} {text}", time_of_day()));
        let mut run = cluster.settle(cluster.all())?;
        while !self.is_over() {
            note(format!("{} leads", run.host));
            for _ in 0..random.random_range(1..=4) {
                cluster.pause(random.random::<f64>().powi(3));
                let fault = *self.menu.choose(&mut random).expect("the menu has a fault");
                let anyone = random.random_range(cluster.all());
                let latest = cluster.record.runs().pop().expect("a job has run");
                let target = if random.random() {
                    anyone
                } else {
                    cluster.place(&latest)
                };
                note(format!("{fault:?} {}", cluster.host(target).name));
                if damage.inflict(fault, target, &mut random)? {
                    *self.tally().done.entry(fault).or_default() += 1;
                }
            }
            let (struck, hold) = (now(), random.random_range(0.0..3.0));
            cluster.pause(hold);
            // Before a lease has passed, a job at work may be the old one that is about to stop.
            if hold > 1.0 && damage.spares_a_majority() {
                self.await_job(cluster, 0, struck)
                    .context("stuck beside a sound majority")?;
            }
            note("mended".into());
            damage.repair()?;
            let mended = now();
            damage.restore()?;
            self.await_job(cluster, 1, mended)
                .context("stuck after mending")?;
            run = cluster.record.running(PATIENCE)?;
            cluster.record.judge().check()?;
            schedule
                .as_mut()
                .map(|schedule| schedule.collect(cluster))
                .transpose()?;
        }
        if let Some(mut schedule) = schedule {
            let account = schedule.audit(cluster)?;
            self.tally().slots_ran += account.ran;
            self.tally().slots_reported += account.reported;
        }
        Ok(())
    }

    /// Waits for a job to be at work, and notes how long after `since` it started.
    fn await_job(&self, cluster: &Cluster, phase: usize, since: Duration) -> Result<()> {
        let lease = cluster.setup.lease;
        let run = cluster.record.running(lease * STUCK).with_context(|| {
            let status = |index| cluster.ask(index, "status").unwrap_or_default();
            let alive = |&index: &usize| !cluster.host(index).is_frozen();
            cluster.all().filter(alive).map(status).collect::<String>()
        })?;
        let vacancy = run.first.saturating_sub(since).div_duration_f64(lease);
        self.tally().waits[phase].push(vacancy);
        Ok(())
    }
}

/// The time as the nodes' logs give it, to lay beside them.
fn time_of_day() -> String {
    let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    let (seconds, milliseconds) = (time.as_secs(), time.subsec_millis());
    let (hour, minute, second) = (seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    format!("{hour:02}:{minute:02}:{second:02}.{milliseconds:03}")
}

pub fn run(options: &Options, mut setup: Setup) -> Result<()> {
    setup.lease = Duration::from_millis(options.lease);
    let (mean, jitter) = (setup.lease / 200, setup.lease / 250);
    (setup.delay, setup.preload) = (Some(Delay { mean, jitter }), true);
    let mut menu = Fault::value_variants().to_vec();
    menu.retain(|fault| options.only.is_empty() || options.only.contains(fault));
    menu.retain(|fault| !options.schedule || !matches!(fault, Fault::WipeDisk | Fault::StepClock));
    let ends = options.seconds.is_some() || menu.iter().any(|fault| !fault.is_order());
    ensure!(ends && !menu.is_empty(), "there is no fault to draw");
    let first = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
    let seeds: Vec<u64> = (0..options.clusters)
        .map(|step| first.wrapping_add(step))
        .collect();
    println!("seeds {seeds:?}");
    let campaign = Campaign {
        options,
        menu,
        start: now(),
        tally: Mutex::default(),
    };
    let outcomes = parallel::map(&seeds, seeds.len(), |&seed| {
        campaign.run_cluster(setup.clone(), seed)
    });

    let tally = campaign.tally();
    let (faults, orders, seconds) = (
        tally.count(false),
        tally.count(true),
        (now() - campaign.start).as_secs(),
    );
    println!("{:?}", tally.done);
    println!(
        "{faults} faults and {orders} orders in {seconds} s; {} runs of the job",
        tally.runs
    );
    for (waits, when) in tally
        .waits
        .iter()
        .zip(["beside a sound majority", "after mending"])
    {
        let (worst, late) = (
            waits.iter().copied().fold(0.0, f64::max),
            waits.iter().filter(|&&wait| wait > 3.0),
        );
        let (count, late) = (waits.len(), late.count());
        println!(
            "{count} waits for a job {when}: {late} over three leases, the longest {worst:.1}"
        );
    }
    if options.schedule {
        let (ran, reported) = (tally.slots_ran, tally.slots_reported);
        println!("{ran} slots ran once; {reported} were reported as missed or interrupted");
    }
    let failed = outcomes.iter().filter(|outcome| outcome.is_err()).count();
    println!("{} passed, {failed} failed", outcomes.len() - failed);
    ensure!(failed == 0, "some clusters failed");
    Ok(())
}
