//! Random histories: one seed picks a cluster and its faults, and every promise is judged.

mod cluster;
mod dice;
mod shrink;
mod story;
mod tamper;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;

pub use self::shrink::shrink;
pub use self::story::history;
pub use self::tamper::tamper;
use crate::{Failure, FailureKind, Options, Report, Scenario, World};

/// A history takes thousands of events. One that takes this many is a storm of messages.
const MAX_EVENTS: u64 = 150_000;

/// What came of many runs.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// How many ran.
    pub runs: u64,
    /// How many events they took.
    pub events: u64,
    /// How often each thing of interest happened in them.
    pub sights: BTreeMap<&'static str, u64>,
    /// The first that failed. No more are started after it.
    pub counterexample: Option<Counterexample>,
}

/// A run that failed.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// Its seed, or its number.
    pub seed: u64,
    /// The run.
    pub scenario: Scenario,
    /// What goes wrong in it.
    pub failure: Failure,
}

impl Findings {
    fn add(mut self, other: Self) -> Self {
        self.runs += other.runs;
        self.events += other.events;
        for (sight, count) in other.sights {
            *self.sights.entry(sight).or_default() += count;
        }
        let both = self.counterexample.into_iter().chain(other.counterexample);
        self.counterexample = both.min_by_key(|found| found.seed);
        self
    }
}

/// Runs a scenario. A panic is one more kind of failure.
pub fn judge(scenario: &Scenario) -> Report {
    let options = Options {
        max_events: MAX_EVENTS,
        ..Options::default()
    };
    catch_unwind(AssertUnwindSafe(|| {
        World::new(scenario, options).finish_at_rest()
    }))
    .unwrap_or_else(|_| {
        let (kind, text) = (FailureKind::Panic, "a node panics".to_owned());
        let failure = Failure {
            kind,
            at: scenario.duration(),
            line: None,
            text,
        };
        Report {
            failures: vec![failure],
            ..Report::default()
        }
    })
}

/// Runs the histories of these seeds on every core, and shrinks the first that fails.
///
/// `progress` is called after each.
pub fn search(seeds: Range<u64>, progress: &(dyn Fn() + Sync)) -> Findings {
    let mut findings = run_all(seeds, progress, &|seed| {
        let scenario = history(seed);
        (judge(&scenario), scenario)
    });
    if let Some(found) = &mut findings.counterexample {
        let kind = found.failure.kind;
        let same = |scenario: &Scenario| {
            judge(scenario)
                .failures
                .into_iter()
                .find(|f| f.kind == kind)
        };
        found.scenario = shrink(found.scenario.clone(), |smaller| same(smaller).is_some());
        found.failure = same(&found.scenario).expect("a run repeats itself");
    }
    findings
}

/// Shares numbered runs out among the cores, until one fails.
pub(crate) fn run_all(
    numbers: Range<u64>,
    progress: &(dyn Fn() + Sync),
    run: &(dyn Fn(u64) -> (Report, Scenario) + Sync),
) -> Findings {
    let (taken, failed) = (AtomicU64::new(0), AtomicBool::new(false));
    let work = || {
        let mut findings = Findings::default();
        while !failed.load(Ordering::Relaxed)
            && let Some(seed) = numbers
                .start
                .checked_add(taken.fetch_add(1, Ordering::Relaxed))
            && seed < numbers.end
        {
            let (
                Report {
                    failures,
                    events,
                    sights,
                    ..
                },
                scenario,
            ) = run(seed);
            let failure = failures.into_iter().next();
            let counterexample = failure.map(|failure| Counterexample {
                seed,
                scenario,
                failure,
            });
            failed.fetch_or(counterexample.is_some(), Ordering::Relaxed);
            findings = findings.add(Findings {
                runs: 1,
                events,
                sights,
                counterexample,
            });
            progress();
        }
        findings
    };
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        let findings = workers
            .into_iter()
            .map(|worker| worker.join().expect("runs catch panics"));
        findings.fold(Findings::default(), Findings::add)
    })
}
