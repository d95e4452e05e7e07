//! The figures, and their forms as a table and as JSON.

use std::fmt::Display;
use std::time::Duration;

use serde::Serialize;

/// One contender's samples of one quantity.
#[derive(Debug, Serialize)]
pub struct Row {
    pub contender: String,
    pub metric: String,
    pub unit: &'static str,
    pub median: f64,
    pub p99: f64,
    pub worst: f64,
    /// The trials in which two jobs ran at once.
    pub overlaps: Option<usize>,
    /// The trials that were lost because the job had moved before the fault.
    pub spoiled: Option<usize>,
    /// From the best to the worst.
    pub samples: Vec<f64>,
}

impl Row {
    /// A quantity of which less is better.
    pub fn new(
        contender: impl Display,
        metric: &str,
        unit: &'static str,
        samples: impl IntoIterator<Item = f64>,
    ) -> Self {
        let mut samples: Vec<f64> = samples.into_iter().collect();
        samples.sort_by(f64::total_cmp);
        Self::of_sorted(contender, metric, unit, samples)
    }

    pub fn times(
        contender: impl Display,
        metric: &str,
        times: impl IntoIterator<Item = Duration>,
    ) -> Self {
        let milliseconds = times.into_iter().map(|time| time.as_secs_f64() * 1e3);
        Self::new(contender, metric, "ms", milliseconds)
    }

    /// A quantity of which more is better.
    pub fn rates(contender: impl Display, metric: &str, rates: impl Iterator<Item = f64>) -> Self {
        let mut samples: Vec<f64> = rates.collect();
        samples.sort_by(|one, other| other.total_cmp(one));
        Self::of_sorted(contender, metric, "per s", samples)
    }

    fn of_sorted(
        contender: impl Display,
        metric: &str,
        unit: &'static str,
        samples: Vec<f64>,
    ) -> Self {
        // By nearest rank, so every figure is one that was measured.
        let percentile = |percent: usize| {
            let rank = (samples.len() * percent).div_ceil(100).max(1);
            samples.get(rank - 1).copied().unwrap_or(f64::NAN)
        };
        Self {
            contender: contender.to_string(),
            metric: metric.into(),
            unit,
            median: percentile(50),
            p99: percentile(99),
            worst: percentile(100),
            overlaps: None,
            spoiled: None,
            samples,
        }
    }
}

#[derive(Serialize)]
pub struct Section {
    pub case: String,
    pub title: String,
    pub rows: Vec<Row>,
}

impl Section {
    pub fn markdown(&self) -> String {
        let mut text = format!("\n### {}\n\n", self.title);
        text += "| Who | What | Samples | Median | p99 | Worst | Two jobs ran |\n";
        text += "| --- | --- | ---: | ---: | ---: | ---: | --- |\n";
        for row in &self.rows {
            let [median, p99, worst] = [row.median, row.p99, row.worst].map(figure);
            let what = format!("{} ({})", row.metric, row.unit).replace(" ()", "");
            let (who, count) = (&row.contender, row.samples.len());
            let mut remark = row
                .overlaps
                .map(|times| format!("{times} of {count}"))
                .unwrap_or_default();
            if let Some(spoiled @ 1..) = row.spoiled {
                remark += &format!("; the job moved before {spoiled} more faults");
            }
            text +=
                &format!("| {who} | {what} | {count} | {median} | {p99} | {worst} | {remark} |\n");
        }
        text
    }
}

/// About three significant digits, and never an exponent.
pub fn figure(value: f64) -> String {
    match value {
        _ if value >= 100.0 || value.fract() == 0.0 => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_run_from_the_best_sample_to_the_worst() {
        let times = Row::new("a", "time", "ms", (1..=200).rev().map(f64::from));
        assert_eq!(
            [times.median, times.p99, times.worst],
            [100.0, 198.0, 200.0]
        );
        let rates = Row::rates("a", "rate", [3.0, 9.0, 1.0].into_iter());
        assert_eq!([rates.median, rates.p99, rates.worst], [3.0, 1.0, 1.0]);
    }
}
