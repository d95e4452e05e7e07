//! The figures, and their forms as a table and as JSON.

use std::collections::BTreeSet;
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
    /// The trials that were lost because the job moved before the fault, or did not run.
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

    fn heading(&self) -> String {
        format!("{} ({})", self.metric, self.unit).replace(" ()", "")
    }

    fn cell(&self) -> String {
        match self.samples[..] {
            [] => String::new(),
            [only] => figure(only),
            _ => [self.median, self.p99, self.worst].map(figure).join(" / "),
        }
    }

    fn remark(&self) -> Option<String> {
        let overlaps = format!("{} of {}", self.overlaps?, self.samples.len());
        Some(match self.spoiled {
            Some(spoiled @ 1..) => format!("{overlaps}; {spoiled} more lost"),
            _ => overlaps,
        })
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
    /// A line for each contender and a column for each metric.
    pub fn markdown(&self) -> String {
        let distinct = |field: fn(&Row) -> String| {
            let mut seen = BTreeSet::new();
            let all = self.rows.iter().map(field);
            all.filter(|one| seen.insert(one.clone()))
                .collect::<Vec<_>>()
        };
        let mut columns = distinct(Row::heading);
        let contenders = distinct(|row| row.contender.clone());
        let mut table = String::new();
        for contender in contenders {
            let own = || self.rows.iter().filter(|row| row.contender == contender);
            let cell = |column: &String| own().find(|row| row.heading() == *column).map(Row::cell);
            let cells = columns
                .iter()
                .filter_map(cell)
                .chain(own().filter_map(Row::remark));
            table += &format!(
                "| {contender} | {} |\n",
                cells.collect::<Vec<_>>().join(" | ")
            );
        }
        if self.rows.iter().any(|row| row.overlaps.is_some()) {
            columns.push("two jobs ran".into());
        }
        let (title, rule) = (&self.title, " --- |".repeat(columns.len() + 1));
        format!(
            "\n### {title}\n\n| | {} |\n|{rule}\n{table}",
            columns.join(" | ")
        )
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
