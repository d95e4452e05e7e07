//! The file that recording jobs share, read back as runs.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::{Verdict, now, wait_for};

/// The path of the recording job. [`crate::job`] lists its options.
pub const JOB: &str = concat!(env!("OUT_DIR"), "/job");

/// The life of one job process, by its own account. Times are on the clock of [`now`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// Where it ran.
    pub host: String,
    /// Its fencing token, if it was given one.
    pub token: Option<u64>,
    /// The variable that `--label` named, if it was set.
    pub label: Option<String>,
    /// Its first instruction.
    pub first: Duration,
    /// The latest instant at which it is known to have run.
    pub last: Duration,
}

impl Run {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(5, ' ');
        let mut time = || Some(Duration::from_nanos(fields.next()?.parse().ok()?));
        let (last, first) = (time()?, time()?);
        let given = |field: &&str| *field != "-";
        let (host, token, label) = (fields.next()?, fields.next()?, fields.next()?);
        Some(Self {
            host: host.into(),
            token: Some(token).filter(given).map(str::parse).transpose().ok()?,
            label: Some(label).filter(given).map(String::from),
            first,
            last,
        })
    }
}

impl fmt::Display for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let token = self.token.map_or("none".into(), |token| token.to_string());
        let (first, last) = (self.first.as_secs_f64(), self.last.as_secs_f64());
        let host = &self.host;
        write!(formatter, "{host} (token {token}, {first:.6} to {last:.6})")
    }
}

/// The record of one election's jobs.
pub struct Record {
    path: PathBuf,
    reader: Mutex<Reader>,
}

/// Reads each line once, since a long run is polled often.
struct Reader {
    file: BufReader<File>,
    line: String,
    runs: Vec<Run>,
}

impl Record {
    /// Starts an empty record.
    pub fn create(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        File::create_new(&path).with_context(|| format!("creating {}", path.display()))?;
        let reader = Mutex::new(Reader {
            file: BufReader::new(File::open(&path)?),
            line: String::new(),
            runs: Vec::new(),
        });
        Ok(Self { path, reader })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The command line of a job that writes here. Options may be added.
    pub fn command(&self) -> Vec<String> {
        vec![JOB.into(), self.path.display().to_string()]
    }

    /// Every run so far, in the order of their starts.
    ///
    /// # Panics
    /// On a line that no recording job wrote.
    pub fn runs(&self) -> Vec<Run> {
        self.with_runs(<[Run]>::to_vec)
    }

    fn with_runs<T>(&self, read: impl FnOnce(&[Run]) -> T) -> T {
        let Reader { file, line, runs } = &mut *self.reader.lock().expect("no reader panicked");
        while file.read_line(line).expect("the record is readable") > 0 && line.ends_with('\n') {
            let seen = Run::parse(line.trim_end()).unwrap_or_else(|| panic!("bad record: {line}"));
            match runs.binary_search_by(|run| (run.first, &run.host).cmp(&(seen.first, &seen.host)))
            {
                Ok(index) => runs[index].last = runs[index].last.max(seen.last),
                Err(index) => runs.insert(index, seen),
            }
            line.clear();
        }
        read(runs)
    }

    /// The runs that were at work after `time`.
    pub fn running_after(&self, time: Duration) -> Vec<Run> {
        self.with_runs(|runs| runs.iter().filter(|run| run.last > time).cloned().collect())
    }

    /// Waits for the first run that `wanted` accepts.
    pub fn wait(&self, limit: Duration, wanted: impl Fn(&Run) -> bool) -> Result<Run> {
        let found = || self.with_runs(|runs| runs.iter().find(|run| wanted(run)).cloned());
        wait_for("such a job", limit, found).with_context(|| {
            let runs: Vec<String> = self.runs().iter().map(Run::to_string).collect();
            let latest = runs[runs.len().saturating_sub(4)..].join(", ");
            let time = now().as_secs_f64();
            format!("at {time:.6} the latest runs are [{latest}]")
        })
    }

    /// Waits for a job that starts after `time`.
    pub fn started_after(&self, time: Duration, limit: Duration) -> Result<Run> {
        self.wait(limit, |run| run.first > time)
    }

    /// Waits for a job, old or new, to show that it is at work now.
    pub fn running(&self, limit: Duration) -> Result<Run> {
        let time = now();
        self.wait(limit, |run| run.last > time)
    }

    /// Judges every run so far.
    pub fn judge(&self) -> Verdict {
        self.with_runs(Verdict::of)
    }
}
