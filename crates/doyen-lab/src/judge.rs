//! Holds the jobs' own records against the promises.

use std::time::Duration;

use anyhow::{Result, bail};

use crate::Run;

/// Two runs, in the order of their starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The one that started first.
    pub earlier: Run,
    /// The other.
    pub later: Run,
}

impl Pair {
    /// How long both are known to have run.
    pub fn overlap(&self) -> Duration {
        let end = self.earlier.last.min(self.later.last);
        end.saturating_sub(self.later.first)
    }
}

/// What a record shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// The number of runs.
    pub runs: usize,
    /// Runs that began before an earlier one had ended.
    pub overlaps: Vec<Pair>,
    /// Runs whose token was not above an earlier one's. One host may keep a token for several runs.
    pub disorders: Vec<Pair>,
    /// The times between runs. Each is too long by up to the job's interval.
    pub gaps: Vec<Duration>,
}

impl Verdict {
    /// Judges runs that are in the order of their starts.
    pub fn of(runs: &[Run]) -> Self {
        let mut verdict = Self {
            runs: runs.len(),
            ..Self::default()
        };
        let Some(mut longest) = runs.first() else {
            return verdict;
        };
        let mut highest = longest;
        for run in &runs[1..] {
            let after = |earlier: &Run| Pair {
                earlier: earlier.clone(),
                later: run.clone(),
            };
            if run.first <= longest.last {
                verdict.overlaps.push(after(longest));
            } else {
                verdict.gaps.push(run.first - longest.last);
            }
            if run.last > longest.last {
                longest = run;
            }
            if run.token > highest.token {
                highest = run;
            } else if highest.token.is_some()
                && (run.token, &run.host) != (highest.token, &highest.host)
            {
                verdict.disorders.push(after(highest));
            }
        }
        verdict
    }

    /// Fails on the first overlap or token out of order.
    pub fn check(&self) -> Result<()> {
        if let Some(pair @ Pair { earlier, later }) = self.overlaps.first() {
            bail!("{earlier} and {later} overlap by {:?}", pair.overlap());
        }
        if let Some(Pair { earlier, later }) = self.disorders.first() {
            bail!("the token of {later} is not above that of {earlier}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judge(runs: &[(&str, u64, u64, u64)]) -> Verdict {
        let run = |&(host, token, first, last): &(&str, u64, u64, u64)| Run {
            host: host.into(),
            token: (token > 0).then_some(token),
            label: None,
            first: Duration::from_millis(first),
            last: Duration::from_millis(last),
        };
        Verdict::of(&runs.iter().map(run).collect::<Vec<_>>())
    }

    #[test]
    fn runs_in_turn_pass_and_their_gaps_are_measured() {
        let verdict = judge(&[("a", 1, 0, 10), ("b", 5, 13, 20), ("b", 5, 21, 30)]);
        verdict.check().unwrap();
        assert_eq!(verdict.gaps, [3, 1].map(Duration::from_millis));
    }

    #[test]
    fn a_long_run_overlaps_every_run_inside_it() {
        let verdict = judge(&[("a", 1, 0, 100), ("b", 2, 10, 20), ("a", 3, 99, 120)]);
        let overlaps: Vec<_> = verdict.overlaps.iter().map(Pair::overlap).collect();
        assert_eq!(overlaps, [10, 1].map(Duration::from_millis));
        assert!(verdict.check().is_err());
    }

    #[test]
    fn a_token_that_falls_is_shared_or_goes_missing_is_out_of_order() {
        for (host, token) in [("b", 6), ("a", 6), ("b", 7), ("b", 0)] {
            let verdict = judge(&[("a", 7, 0, 1), (host, token, 2, 3)]);
            assert!(verdict.check().is_err(), "{host} {token}");
        }
        let verdict = judge(&[("a", 7, 0, 1), ("b", 3, 2, 3), ("c", 4, 4, 5)]);
        assert_eq!(verdict.disorders.len(), 2);
    }

    #[test]
    fn runs_without_tokens_are_judged_by_time_alone() {
        judge(&[("a", 0, 0, 1), ("b", 0, 2, 3)]).check().unwrap();
    }
}
