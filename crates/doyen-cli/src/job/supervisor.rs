//! The loop that campaigns, leads, releases and campaigns again.

use std::mem::ManuallyDrop;
use std::time::Duration;

use anyhow::{Result, ensure};
use doyen::{Election, Leadership, Node, Quorum, Reason, now};
use nix::sys::signal::Signal;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{info, warn};

use super::backoff::Backoff;
use super::runner::{Duty, Runner};
use super::slots::{self, Slots};
use super::{Job, OnExit, Phase, health};
use crate::guard::{Cause, Ending, Exit};
use crate::settings::show;

/// Runs the job whenever this node leads, until [`Job::stop`] or `on-exit`. Gives the exit code.
///
/// If it is cancelled or panics, the job is killed and the election is held until the process exits.
pub async fn supervise(node: Node, job: Job) -> Result<u8> {
    let spec = job.spec();
    let election = node.election(&spec.election);
    let election = election.grace(spec.grace).preempt(spec.preempt);
    election.check()?;
    ensure!(
        spec.schedule.is_none() || node.quorum() == Quorum::Majority,
        "election {} has a schedule, whose runs are recorded on a majority: use quorum majority",
        spec.election
    );
    let (verdicts, healthy) = watch::channel(spec.check.is_none());
    let job = &job;
    let duty = Duty {
        job: job.clone(),
        healthy,
    };
    let supervisor = Supervisor {
        runner: Runner::new(duty.clone()),
        slots: Slots::new(duty.clone(), election.clone()),
        duty,
        election: election.clone(),
        backoff: Backoff::default(),
    };
    tokio::select! {
        biased;
        code = supervisor.run() => code,
        never = health::monitor(&node, job, &verdicts) => match never {},
        never = slots::observe(job, &election) => match never {},
    }
}

struct Supervisor {
    duty: Duty,
    election: Election,
    runner: Runner,
    slots: Option<Slots>,
    backoff: Backoff,
}

/// How a term ended.
#[derive(Default)]
struct Term {
    /// The run that ended with it.
    ending: Option<Ending>,
    /// How long to stay out of the election.
    pause: Option<Duration>,
}

impl Supervisor {
    async fn run(mut self) -> Result<u8> {
        // Only the first failure is fatal. Later the node is of use as a voter at least.
        if let Err(error) = self.runner.prepare().await
            && !self.duty.job.is_stopped()
        {
            return Err(error);
        }
        while let Some(lead) = self.campaign().await? {
            // Dropping it releases the election, which a panic must not do while the job runs.
            let lead = ManuallyDrop::new(lead);
            // Boxed, or each of thousands of standbys would hold the room that leading takes.
            let term = Box::pin(self.lead(&lead)).await;
            ManuallyDrop::into_inner(lead).release(reason(term.ending));
            self.duty.job.enter(Phase::Standby);
            self.runner.retire();
            if let Some(code) = self.conclude(&term) {
                return Ok(code);
            }
            if let Some(pause) = term.pause {
                self.pause(pause).await;
            }
        }
        Ok(0)
    }

    /// Stands while the node is healthy and has a guard ready. Gives `None` once told to stop.
    async fn campaign(&mut self) -> Result<Option<Leadership>> {
        let election = self.duty.job.spec().election.clone();
        while !self.duty.job.is_stopped() {
            if let Err(error) = self.runner.prepare().await {
                warn!("{election}: {error:#}");
                let pause = self.backoff.after(Duration::ZERO);
                self.pause(pause).await;
                continue;
            }
            let healthy = *self.duty.healthy.borrow();
            tokio::select! {
                biased;
                () = self.duty.job.stopped() => {}
                () = self.duty.health_is(!healthy) => {}
                () = self.runner.standby_lost() => {
                    info!("{election}: replacing the standby guard, which was killed");
                }
                lead = self.election.campaign(), if healthy => return Ok(Some(lead?)),
            }
        }
        Ok(None)
    }

    async fn lead(&mut self, lead: &Leadership) -> Term {
        let led = match &mut self.slots {
            Some(slots) => {
                let ending = slots.lead(&mut self.runner, lead).await;
                ending.map(|ending| Term {
                    ending,
                    pause: None,
                })
            }
            None => self.keep_running(lead).await,
        };
        led.unwrap_or_else(|error| {
            lead.step_down(Reason::Unhealthy);
            warn!("{}: {error:#}", lead.election());
            Term {
                ending: None,
                pause: Some(self.backoff.after(Duration::ZERO)),
            }
        })
    }

    async fn keep_running(&mut self, lead: &Leadership) -> Result<Term> {
        loop {
            let began = now();
            let ending = self.runner.run(lead, None).await;
            let failed = [Cause::Exited, Cause::StartFailed, Cause::GuardLost];
            let failed = failed.contains(&ending.cause);
            let pause = failed.then(|| self.backoff.after(now() - began));
            let restarts = self.duty.job.spec().on_exit == OnExit::Restart;
            let (true, Cause::Exited, Some(exit), Some(pause)) =
                (restarts, ending.cause, ending.exit, pause)
            else {
                let ending = Some(ending);
                return Ok(Term { ending, pause });
            };
            self.duty.job.enter(Phase::BackingOff);
            let election = lead.election();
            warn!("{election}: the job {exit}; restarting in {}", show(pause));
            if self.duty.during(lead, sleep(pause)).await.is_none() {
                return Ok(Term::default());
            }
            self.runner.prepare().await?;
            if self.duty.during(lead, async {}).await.is_none() {
                return Ok(Term::default());
            }
        }
    }

    /// Logs the end of a term, once it is released. Gives an exit code if it was the last.
    fn conclude(&self, term: &Term) -> Option<u8> {
        let (job, Ending { cause, exit }) = (&self.duty.job, term.ending?);
        let (spec, election) = (job.spec(), &job.spec().election);
        let exits = cause == Cause::Exited && spec.on_exit == OnExit::Exit;
        let is_last = exits || cause == Cause::Interrupted || job.is_stopped();
        let what = exit.map(|exit| format!("the job {exit}"));
        match (what, term.pause.filter(|_| !is_last)) {
            (what, Some(pause)) => {
                let what = what.unwrap_or_else(|| "the job did not start".into());
                warn!(
                    "{election}: {what}; handing over, and standing again in {}",
                    show(pause)
                );
                if exit == Some(Exit::Code(0)) {
                    info!("{election}: to run a command just once, use `doyen lock` or a schedule");
                }
            }
            (Some(what), None) => info!("{election}: {what}"),
            (None, None) => {}
        }
        // To die of the signal that asked it to stop is success.
        let obeyed = |signal: Signal| exit.map(Exit::code) == Some(128 + signal as u8);
        let obeyed =
            obeyed(spec.stop_signal) || cause == Cause::Interrupted && obeyed(Signal::SIGINT);
        let code = exit.filter(|_| exits || !obeyed).map_or(0, Exit::code);
        is_last.then_some(code)
    }

    async fn pause(&self, pause: Duration) {
        self.duty.job.enter(Phase::BackingOff);
        tokio::select! {
            () = self.duty.job.stopped() => {}
            () = sleep(pause) => {}
        }
        self.duty.job.enter(Phase::Standby);
    }
}

/// The reason for a release, unless the node has stepped down for another already.
fn reason(ending: Option<Ending>) -> Reason {
    match ending.map(|ending| ending.cause) {
        Some(Cause::Exited | Cause::GuardLost) => Reason::JobExited,
        Some(Cause::StartFailed) => Reason::Unhealthy,
        Some(Cause::LeaseEnding) => Reason::LostMajority,
        Some(Cause::Interrupted) => Reason::Shutdown,
        Some(Cause::Ordered | Cause::NodeDied) | None => Reason::Resigned,
    }
}
