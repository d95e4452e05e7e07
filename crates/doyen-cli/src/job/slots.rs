//! Runs a schedule's slots, each at most once in the cluster.
//!
//! A slot starts only after its mark is stored on a majority, which succeeds for one node at most.
//! The mark's stage then tells later leaders how the run ended. A slot that will not run is reported
//! before a mark passes it, so a crash may repeat such a report but does not lose it.

use std::convert::Infallible;
use std::iter;
use std::time::Duration;

use anyhow::{Result, bail};
use doyen::{Election, Error, Leadership, Mark, Refusal, Run, RunOutcome};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::runner::{Duty, Runner};
use super::schedule::{show, wall_clock};
use super::{Job, LastRun, Phase, Schedule};
use crate::guard::{Cause, Ending, Exit};

/// A slot that is later than this is missed: a night's job should not start in the working day.
const LATEST_START: u64 = 60 * 60;
/// The most missed slots that get a report each. Earlier ones share one.
const MOST_REPORTS: usize = 1000;
/// The wall clock may step, and timers do not follow it.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// What each stage of a mark means. The first marks when the cluster began to keep the schedule.
const STAGES: [Option<RunOutcome>; 6] = [
    None,
    Some(RunOutcome::Started),
    Some(RunOutcome::Missed),
    Some(RunOutcome::Interrupted),
    Some(RunOutcome::Failed),
    Some(RunOutcome::Succeeded),
];

fn mark(slot: u64, outcome: Option<RunOutcome>) -> Mark {
    let stage = STAGES.iter().position(|stage| *stage == outcome);
    let stage = stage.expect("every outcome has a stage") as u8;
    Mark { slot, stage }
}

fn outcome(mark: Mark) -> Option<RunOutcome> {
    *STAGES.get(usize::from(mark.stage))?
}

fn display(job: &Job, mark: Mark) {
    if let (Some(shown), Some(outcome)) = (&mut job.edit().schedule, outcome(mark)) {
        let slot_ms = mark.slot * 1000;
        let is_news = |last: LastRun| self::mark(last.slot_ms / 1000, Some(last.outcome)) < mark;
        if shown.last.is_none_or(is_news) {
            shown.last = Some(LastRun { slot_ms, outcome });
        }
    }
}

/// Keeps a standby's status abreast of the runs on other nodes.
pub(super) async fn observe(job: &Job, election: &Election) -> Infallible {
    let Some(schedule) = &job.spec().schedule else {
        return std::future::pending().await;
    };
    let mut known = None;
    loop {
        let due = schedule.until(wall_clock().as_secs()).unwrap_or(0);
        let settled = |last: Mark| last.slot >= due && outcome(last) != Some(RunOutcome::Started);
        if job.edit().phase == Phase::Standby && !known.is_some_and(settled) {
            known = election.last_mark().await.ok().flatten();
            known.into_iter().for_each(|last| display(job, last));
        }
        sleep(LONGEST_SLEEP).await;
    }
}

pub(super) struct Slots {
    duty: Duty,
    election: Election,
    schedule: Schedule,
    /// The last slot that this node has reported, and how. The cluster may not have it stored.
    reported: Option<Mark>,
}

impl Slots {
    pub fn new(duty: Duty, election: Election) -> Option<Self> {
        Some(Self {
            schedule: duty.job.spec().schedule.clone()?,
            duty,
            election,
            reported: None,
        })
    }

    /// Runs each slot as it falls due, until the term ends. Gives the run that its end cut short.
    pub async fn lead(&mut self, runner: &mut Runner, lead: &Leadership) -> Result<Option<Ending>> {
        let duty = self.duty.clone();
        loop {
            duty.job.enter(Phase::Waiting);
            runner.prepare().await?;
            let Some(slot) = duty.during(lead, self.claim(lead)).await.transpose()? else {
                return Ok(None);
            };
            runner.prepare().await?;
            if duty.during(lead, async {}).await.is_none() {
                return Ok(None);
            }
            let late = wall_clock().as_secs().saturating_sub(slot);
            let detail = (late > 0).then(|| format!("{late} s late"));
            self.report(lead, slot, RunOutcome::Started, &detail.unwrap_or_default());
            let ending = runner.run(lead, Some(slot)).await;
            let (outcome, detail) = judge(ending);
            let ended = self.report(lead, slot, outcome, &detail);
            // Even on the way out, or the next leader would take the run for lost.
            let patience = lead.node().lease().max(LONGEST_SLEEP);
            if ending.cause != Cause::LeaseEnding {
                let _ = timeout(patience, self.election.mark(ended)).await;
            }
            match ending.cause {
                Cause::Exited => {}
                Cause::StartFailed => bail!("handing over, since the run did not start"),
                _ => return Ok(Some(ending)),
            }
        }
    }

    /// Waits for a slot that is due, and that a majority has stored as this node's to run.
    async fn claim(&mut self, lead: &Leadership) -> Result<u64> {
        loop {
            match self.advance(lead).await {
                Ok(Some(slot)) => return Ok(slot),
                Ok(None) | Err(Error::Refused(Refusal::MarkTaken(_))) => {}
                Err(error @ (Error::Stopped | Error::Refused(Refusal::TooManyMarks))) => {
                    return Err(error.into());
                }
                Err(error) => {
                    warn!("{}: cannot record a run yet: {error}", lead.election());
                    sleep(lead.node().lease() / 10).await;
                }
            }
        }
    }

    /// Moves the cluster's mark on by one step, and gives the slot if that step starts one.
    async fn advance(&mut self, lead: &Leadership) -> Result<Option<u64>, Error> {
        let Some(last) = self.election.last_mark().await? else {
            let beginning = mark(wall_clock().as_secs(), None);
            return self.election.mark(beginning).await.map(|_| None);
        };
        display(&self.duty.job, last);
        if outcome(last) == Some(RunOutcome::Started) {
            let known = self
                .reported
                .filter(|own| own.slot == last.slot && *own > last);
            let detail = "its node lost the lead before it recorded an end";
            let ended = match known {
                Some(ended) => ended,
                None => self.report(lead, last.slot, RunOutcome::Interrupted, detail),
            };
            return self.election.mark(ended).await.map(|_| None);
        }
        // A slot that was reported as missed stays so, even if its mark was not stored.
        let done = self.reported.map_or(0, |own| own.slot).max(last.slot);
        let due = self.await_slot(lead, done).await;
        self.report_missed(lead, done, due);
        if wall_clock().as_secs().saturating_sub(due) > LATEST_START {
            let missed = self.report(lead, due, RunOutcome::Missed, "it is over an hour late");
            return self.election.mark(missed).await.map(|_| None);
        }
        let started = mark(due, Some(RunOutcome::Started));
        self.election.mark(started).await.map(|_| Some(due))
    }

    /// Waits until a slot after `done` is due, and gives the latest that is.
    async fn await_slot(&self, lead: &Leadership, done: u64) -> u64 {
        if done > wall_clock().as_secs() + 60 {
            let (election, done) = (lead.election(), show(done));
            warn!(
                "{election}: nothing runs before {done}, the last recorded slot: check the clocks"
            );
        }
        let Some(next) = self.schedule.after(done) else {
            return std::future::pending().await;
        };
        loop {
            let time = wall_clock();
            match Duration::from_secs(next).checked_sub(time) {
                Some(left) => sleep(left.min(LONGEST_SLEEP)).await,
                None => return self.schedule.until(time.as_secs()).unwrap_or(0).max(next),
            }
        }
    }

    /// Reports the slots between two others.
    fn report_missed(&mut self, lead: &Leadership, done: u64, due: u64) {
        let before = |slot: &u64| self.schedule.until(slot - 1).filter(|&slot| slot > done);
        let missed = iter::successors(before(&due), before);
        let missed: Vec<u64> = missed.take(MOST_REPORTS + 1).collect();
        let (Some(&last), Some(first)) = (missed.first(), self.schedule.after(done)) else {
            return;
        };
        let why = "no leader was free to run it before the next was due";
        let (election, first) = (lead.election(), show(first));
        warn!(
            "{election}: missed every run from {first} to {}",
            show(last)
        );
        for (back, &slot) in missed.iter().enumerate().rev() {
            let shared = (back == MOST_REPORTS).then(|| format!("as were all since {first}"));
            self.record(
                lead,
                slot,
                RunOutcome::Missed,
                shared.as_deref().unwrap_or(why),
            );
        }
    }

    fn report(&mut self, lead: &Leadership, slot: u64, outcome: RunOutcome, detail: &str) -> Mark {
        let colon = if detail.is_empty() { "" } else { ": " };
        let (election, due) = (lead.election(), show(slot));
        let line = format!("{election}: the run of {due} {outcome}{colon}{detail}");
        match outcome {
            RunOutcome::Started | RunOutcome::Succeeded => info!("{line}"),
            _ => warn!("{line}"),
        }
        self.record(lead, slot, outcome, detail)
    }

    fn record(&mut self, lead: &Leadership, slot: u64, outcome: RunOutcome, detail: &str) -> Mark {
        lead.node().record(Run {
            at_ms: wall_clock().as_millis() as u64,
            election: lead.election().clone(),
            slot_ms: slot * 1000,
            outcome,
            detail: detail.into(),
        });
        let mark = mark(slot, Some(outcome));
        display(&self.duty.job, mark);
        self.reported = self.reported.max(Some(mark));
        mark
    }
}

fn judge(ending: Ending) -> (RunOutcome, String) {
    let detail = match ending.exit {
        Some(exit) => format!("the command {exit}"),
        None => "the command did not start".into(),
    };
    match (ending.cause, ending.exit) {
        (Cause::Exited, Some(Exit::Code(0))) => (RunOutcome::Succeeded, String::new()),
        (Cause::Exited | Cause::StartFailed, _) => (RunOutcome::Failed, detail),
        _ => (RunOutcome::Interrupted, detail),
    }
}
