//! A job that is due every second, and the account of its slots.

use std::collections::{BTreeMap, BTreeSet};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use doyen_lab::{Record, wait_for};
use serde_json::Value;

use crate::cluster::{Cluster, PATIENCE, new_record};

pub struct Schedule {
    pub record: Record,
    /// The slots that some node's history gives as missed or as interrupted.
    reported: BTreeSet<u64>,
}

/// How many slots ran, and how many did not and were reported.
pub struct Account {
    pub ran: usize,
    pub reported: usize,
}

impl Schedule {
    pub fn new() -> Result<Self> {
        let (record, reported) = (new_record()?, BTreeSet::new());
        Ok(Self { record, reported })
    }

    /// Its table in `doyen.toml`, with runs of this many milliseconds.
    pub fn table(&self, length: u64) -> String {
        let mut command = self.record.command();
        command.extend(["--label", "DOYEN_SLOT", "--for", &length.to_string()].map(String::from));
        format!("[elections.tick]\nschedule = \"* * * * * *\"\ncommand = {command:?}\n")
    }

    /// Reads every node's history, before its bound drops anything.
    pub fn collect(&mut self, cluster: &Cluster) -> Result<()> {
        for index in cluster.all() {
            let history = cluster.ask(index, "history --json --election tick --limit 200")?;
            for change in serde_json::from_str::<Vec<Value>>(&history)? {
                if change["outcome"] == "missed" || change["outcome"] == "interrupted" {
                    let slot = change["slot_ms"].as_u64().context("it has no slot")?;
                    self.reported.insert(slot / 1000);
                }
            }
        }
        Ok(())
    }

    fn starts(&self) -> Result<BTreeMap<u64, usize>> {
        let mut starts = BTreeMap::new();
        for run in self.record.runs() {
            let slot = run.label.context("a run has no slot")?.parse()?;
            *starts.entry(slot).or_default() += 1;
        }
        Ok(starts)
    }

    /// Fails if a slot ran twice, or neither ran nor was reported.
    pub fn audit(&mut self, cluster: &Cluster) -> Result<Account> {
        let end = UNIX_EPOCH.elapsed()?.as_secs();
        let caught_up = || {
            self.starts()
                .ok()
                .filter(|starts| starts.keys().any(|&slot| slot > end))
        };
        let starts = wait_for("the schedule to catch up", PATIENCE, caught_up)?;
        self.collect(cluster)?;
        self.record.judge().check()?;
        let twice: Vec<_> = starts.iter().filter(|(_, count)| **count > 1).collect();
        ensure!(twice.is_empty(), "slots ran more than once: {twice:?}");
        let first = *starts.keys().next().expect("one ran");
        let (ran, skipped): (Vec<u64>, Vec<u64>) =
            (first..=end).partition(|slot| starts.contains_key(slot));
        let silent: Vec<_> = skipped
            .iter()
            .filter(|slot| !self.reported.contains(slot))
            .collect();
        ensure!(
            silent.is_empty(),
            "slots were skipped in silence: {silent:?}"
        );
        let (ran, reported) = (ran.len(), skipped.len());
        Ok(Account { ran, reported })
    }
}
