//! The time from a fault to the first instruction of the next job.

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use doyen_lab::{Run, now};
use nix::sys::signal::Signal;

use super::contender::{Contender, Site, supervised};
use super::report::Row;
use crate::cluster::{PATIENCE, Setup};
use crate::hosts::Process;
use crate::parallel;

/// A trial has the machine to itself for this long. Only one that takes far longer shares it.
const ALONE: Duration = Duration::from_millis(80);
/// How long after the takeover the old job is watched.
const WATCH: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    PowerLoss,
    /// TERM to the supervisor.
    Handover,
    /// KILL to the supervisor's main process.
    SupervisorKilled,
    /// KILL to all of the supervisor's processes.
    AllSupervisorsKilled,
    /// KILL to the job.
    JobCrash,
}

pub struct Trial {
    pub time: Duration,
    pub overlapped: bool,
}

impl Site {
    fn inflict(&self, fault: Fault, index: usize) -> Result<Duration> {
        let host = self.cluster.host(index);
        let main = host.service(self.contender.supervisor());
        let main = main.context("the supervisor has ended")?.id;
        // etcdctl does not pass TERM on.
        let job_too = matches!(self.contender, Contender::Etcd { .. });
        let kill = |wanted: &dyn Fn(&Process) -> bool| host.signal(Signal::SIGKILL, wanted);
        Ok(match fault {
            Fault::PowerLoss => host.signal(Signal::SIGSTOP, |_| true),
            Fault::Handover => host.signal(Signal::SIGTERM, |one| {
                one.id == main || job_too && one.is_job()
            }),
            Fault::SupervisorKilled => kill(&|one| one.id == main),
            Fault::AllSupervisorsKilled => {
                // Stopped first, or one could act on the death of another.
                let supervising = |one: &Process| supervised(one) && !one.is_job();
                let instant = host.signal(Signal::SIGSTOP, supervising);
                kill(&supervising);
                instant
            }
            Fault::JobCrash => kill(&Process::is_job),
        })
    }

    /// One fault at a random phase. There is no trial if the job moved by itself before it.
    pub fn trial(&self, fault: Fault, old: &Run, stage: &Mutex<()>) -> Result<Option<Trial>> {
        let record = &self.cluster.record;
        let period = match fault {
            // Nobody waits for a renewal to be missed, so a long period need not be covered.
            Fault::Handover | Fault::JobCrash => self.period().min(Duration::from_millis(150)),
            _ => self.period(),
        };
        thread::sleep(period.mul_f64(rand::random()));
        let turn = stage.lock().expect("no panic");
        thread::sleep(Duration::from_millis(10).mul_f64(rand::random()));
        if record
            .runs()
            .last()
            .is_some_and(|run| run.first > old.first)
        {
            return Ok(None);
        }
        let instant = self.inflict(fault, self.cluster.place(old))?;
        thread::sleep((instant + ALONE).saturating_sub(now()));
        // Only now, since pulling a cable holds a kernel lock that keepalived needs to take over.
        if fault == Fault::PowerLoss {
            self.cluster.network.power_off(self.cluster.place(old))?;
        }
        drop(turn);
        let new = record.wait(PATIENCE, |run| run.first > old.first)?;
        thread::sleep((new.first + WATCH).saturating_sub(now()));
        let overlapped = record
            .judge()
            .overlaps
            .iter()
            .any(|pair| pair.later.first >= new.first);
        let time = new.first.checked_sub(instant);
        Ok(time.map(|time| Trial { time, overlapped }))
    }

    pub fn restore(&self, fault: Fault, old: &Run) -> Result<Run> {
        let index = self.cluster.place(old);
        match fault {
            Fault::PowerLoss => self.cluster.network.power_on(index)?,
            _ => self.clear(index)?,
        }
        self.sole_job()
    }

    /// Adds the contender and its logs to a failure.
    pub fn blame<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.with_context(|| format!("{}\n{}", self.contender, self.cluster.network.logs(10)))
    }
}

/// Runs rounds, in each of which every site has a trial, in random order, and is then restored.
///
/// A site that gets stuck drops out, so that one contender tuned too far does not end the run.
pub fn measure(
    fault: Fault,
    contenders: &[Contender],
    (trials, lanes): (usize, usize),
    base: &Setup,
) -> Result<Vec<Row>> {
    let lanes = lanes.min(trials);
    let rounds = trials.div_ceil(lanes);
    // With a single lane, the others would spend most of the run waiting for etcd to restart.
    let stride = |contender| match contender {
        Contender::Etcd { .. } if lanes == 1 => 4,
        _ => 1,
    };
    let start = |&contender: &Contender| {
        let site = Site::new(contender, base)?;
        let job = site.blame(site.sole_job())?;
        Ok((site, job))
    };
    let started = parallel::map(&contenders.repeat(lanes), 12, start);
    let mut sites: Vec<(Site, Run)> = started.into_iter().filter_map(tolerate).collect();
    let (stage, mut results) = (Mutex::new(()), Vec::new());
    for number in 0..rounds {
        let rests = |(site, _): &(Site, Run)| number % stride(site.contender) != 0;
        let resting: Vec<_> = sites.extract_if(.., |site| rests(site)).collect();
        // Time for what has just started to come to rest.
        thread::sleep(Duration::from_millis(200));
        let round = parallel::map(&sites, sites.len(), |(site, job)| {
            let trial = tolerate(site.blame(site.trial(fault, job, &stage)))??;
            Some((site.contender, trial))
        });
        results.extend(round.into_iter().flatten());
        let restore = |(site, job): &(Site, Run)| tolerate(site.blame(site.restore(fault, job)));
        let jobs = parallel::map(&sites, sites.len(), restore);
        let restored = sites.into_iter().zip(jobs);
        let restored = restored.filter_map(|((site, _), job)| Some((site, job?)));
        sites = restored.chain(resting).collect();
    }
    let row = |contender: &Contender| {
        let own = results.iter().filter(|(one, _)| one == contender);
        let trials: Vec<&Trial> = own.map(|(_, trial)| trial).collect();
        let mut row = Row::times(contender, "failover", trials.iter().map(|trial| trial.time));
        row.overlaps = Some(trials.iter().filter(|trial| trial.overlapped).count());
        row.spoiled = Some(rounds.div_ceil(stride(*contender)) * lanes - trials.len());
        row
    };
    Ok(contenders.iter().map(row).collect())
}

fn tolerate<T>(outcome: Result<T>) -> Option<T> {
    let complain = |error: &_| eprintln!("trials are lost: {}", crate::explain(error));
    outcome.inspect_err(complain).ok()
}
