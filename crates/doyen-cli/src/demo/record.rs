//! Turns the jobs' own records into runs, failovers and overlap. No node is asked.

use std::time::Duration;

use super::snapshot::{Condition, Failover, Node, Run};

/// A job that has written nothing for this long has ended. It writes every millisecond.
const QUIET: Duration = Duration::from_millis(150);

#[derive(Default)]
pub struct Record(Vec<Run>);

impl Record {
    /// Notes that the job that `node` started at `first` was at work at `last`.
    pub fn note(&mut self, node: usize, token: Option<u64>, first: Duration, last: Duration) {
        match self
            .0
            .binary_search_by_key(&(first, node), |run| (run.first, run.node))
        {
            Ok(index) => self.0[index].last = last,
            Err(index) => {
                let working = true;
                self.0.insert(
                    index,
                    Run {
                        node,
                        token,
                        first,
                        last,
                        working,
                    },
                );
            }
        }
    }

    pub fn runs(&self, now: Duration) -> Vec<Run> {
        let at_now = |run: &Run| Run {
            working: now < run.last + QUIET,
            ..run.clone()
        };
        let mut runs: Vec<Run> = self.0.iter().map(at_now).collect();
        // A takeover is quicker than `QUIET`, and would show two at work for a moment.
        let newest = runs.last().map(|run| run.first).unwrap_or_default();
        runs.iter_mut()
            .for_each(|run| run.working &= run.last >= newest);
        runs
    }
}

/// Measures each run against the earlier one that went on longest.
pub fn failovers(runs: &[Run], nodes: &[Node], now: Duration) -> Vec<Failover> {
    let Some((mut old, later)) = runs.split_first() else {
        return Vec::new();
    };
    let mut failovers = Vec::new();
    for new in later {
        let mut history = nodes[old.node].history.iter().rev();
        let fault = history.find(|(at, condition)| {
            (old.first..new.first).contains(at) && *condition != Condition::Up
        });
        // A fault that was undone while the old job still ran is not what ended it.
        let fault = fault
            .filter(|(at, _)| !revived_between(&nodes[old.node], *at, old.last.min(new.first)));
        let both_until = old.last.min(new.last);
        failovers.push(Failover {
            at: new.first,
            from: nodes[old.node].name.clone(),
            to: nodes[new.node].name.clone(),
            cause: fault.map(|fault| fault.1),
            takeover: new
                .first
                .saturating_sub(fault.map_or(old.last, |fault| fault.0)),
            gap: new.first.saturating_sub(old.last),
            overlap: both_until.saturating_sub(new.first),
            settled: now >= both_until.max(new.first) + QUIET,
        });
        if new.last > old.last {
            old = new;
        }
    }
    failovers
}

fn revived_between(node: &Node, from: Duration, to: Duration) -> bool {
    let revived = |&(at, condition): &(Duration, Condition)| {
        condition == Condition::Up && (from..to).contains(&at)
    };
    node.history.iter().any(revived)
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    /// The cause, takeover, gap and overlap of each failover, after these changes to node 0.
    fn measure(
        history: &[(u64, Condition)],
        runs: &[(usize, u64, u64)],
    ) -> Vec<(Option<Condition>, [u128; 3])> {
        let mut nodes = vec![
            Node {
                name: String::new(),
                state_dir: Default::default(),
                condition: Condition::Up,
                working: false,
                history: Vec::new(),
            };
            3
        ];
        nodes[0].history = history
            .iter()
            .map(|&(at, condition)| (ms(at), condition))
            .collect();
        let mut record = Record::default();
        for &(node, first, last) in runs.iter().rev() {
            record.note(node, None, ms(first), ms(first));
            record.note(node, None, ms(first), ms(last));
        }
        let figures = |f: Failover| {
            (
                f.cause,
                [f.takeover, f.gap, f.overlap].map(|d| d.as_millis()),
            )
        };
        failovers(&record.runs(ms(9000)), &nodes, ms(9000))
            .into_iter()
            .map(figures)
            .collect()
    }

    #[test]
    fn a_takeover_counts_from_the_fault_and_a_gap_from_the_last_work() {
        assert_eq!(
            measure(
                &[(100, Condition::CutOff)],
                &[(0, 0, 1000), (1, 1600, 2000)]
            ),
            [(Some(Condition::CutOff), [1500, 600, 0])]
        );
    }

    #[test]
    fn a_fault_that_the_job_survived_is_not_the_cause() {
        let history = [(100, Condition::Frozen), (200, Condition::Up)];
        assert_eq!(
            measure(&history, &[(0, 0, 1000), (1, 1003, 2000)]),
            [(None, [3, 3, 0])]
        );
    }

    #[test]
    fn a_long_run_overlaps_each_run_inside_it() {
        let measured = measure(&[], &[(0, 0, 1000), (1, 100, 200), (2, 990, 2000)]);
        assert_eq!(measured, [(None, [0, 0, 100]), (None, [0, 0, 10])]);
    }
}
