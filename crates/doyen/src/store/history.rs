//! The history: a bounded list of changes, and the file that carries it over restarts.
//!
//! The file is `DOYEN-H1` and then CBOR frames, each a CRC-32 and a record. Safety does not rest on
//! it, so it is appended to without syncing, and a damaged end is cut off.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};

use doyen_core::Name;
use minicbor::bytes::ByteSlice;
use minicbor::{Decode, Decoder, Encode};

use super::{StateDir, failed};
use crate::{Change, LeaderChange, Run, StateError, locked};

const FILE: &str = "history";
const MAGIC: &[u8] = b"DOYEN-H1";

/// The most changes that are kept: about 2 MiB of memory.
const LIMIT: usize = 10_000;

/// An election with more changes than this gives up its own first, so that one busy lock cannot
/// push the others out.
const FAIR_SHARE: usize = 100;

/// The latest changes, numbered in order.
#[derive(Default)]
pub(crate) struct History {
    changes: BTreeMap<u64, Arc<Change>>,
    numbers: HashMap<Name, VecDeque<u64>>,
    /// The elections over their fair share.
    crowding: HashSet<Name>,
    next: u64,
}

impl History {
    pub fn push(&mut self, change: &Arc<Change>) {
        let Some(election) = change.election() else {
            return;
        };
        let numbers = self.numbers.entry(election.clone()).or_default();
        numbers.push_back(self.next);
        if numbers.len() == FAIR_SHARE + 1 {
            self.crowding.insert(election.clone());
        }
        self.changes.insert(self.next, change.clone());
        self.next += 1;
        if self.changes.len() > LIMIT {
            self.evict();
        }
    }

    fn evict(&mut self) -> Option<()> {
        let largest = (self.crowding.iter()).max_by_key(|name| self.numbers[*name].len());
        let oldest = || self.changes.values().next()?.election();
        let election = largest.or_else(oldest)?.clone();
        let numbers = self.numbers.get_mut(&election)?;
        self.changes.remove(&numbers.pop_front()?);
        if numbers.len() == FAIR_SHARE {
            numbers.shrink_to(2 * FAIR_SHARE);
            self.crowding.remove(&election);
        } else if numbers.is_empty() {
            self.numbers.remove(&election);
        }
        Some(())
    }

    /// The changes from this number on, oldest first.
    pub fn since(&self, number: u64) -> Vec<Arc<Change>> {
        let changes = self.changes.range(number..);
        changes.map(|(_, change)| change.clone()).collect()
    }
}

#[derive(Encode, Decode)]
enum Record {
    #[n(0)]
    Leader(#[n(0)] LeaderChange),
    #[n(1)]
    Run(#[n(0)] Run),
}

fn encode(changes: &[Arc<Change>], bytes: &mut Vec<u8>) {
    for change in changes {
        let record = match change.as_ref() {
            Change::Leader(change) => Record::Leader(change.clone()),
            Change::Run(run) => Record::Run(run.clone()),
            Change::Group(_) | Change::Lagged { .. } => continue,
        };
        let record = minicbor::to_vec(record).expect("a vector takes any value");
        let frame = (crc32fast::hash(&record), <&ByteSlice>::from(&*record));
        minicbor::encode(frame, &mut *bytes).expect("a vector takes any value");
    }
}

/// The changes up to the first damage.
pub(super) fn decode(bytes: &[u8]) -> History {
    let mut decoder = Decoder::new(bytes.strip_prefix(MAGIC).unwrap_or_default());
    let mut history = History::default();
    while let Ok((checksum, record)) = decoder.decode::<(u32, &ByteSlice)>()
        && crc32fast::hash(record) == checksum
        && let Ok(record) = minicbor::decode(record)
    {
        history.push(&Arc::new(match record {
            Record::Leader(change) => Change::Leader(change),
            Record::Run(run) => Change::Run(run),
        }));
    }
    history
}

/// Keeps the file up with a [`History`].
pub(crate) struct Archive {
    directory: Arc<StateDir>,
    /// `None` until the file is known to end in a whole frame.
    file: Option<File>,
    /// The changes in the file.
    length: usize,
    /// The number of the first change that is not in the file.
    next: u64,
}

impl Archive {
    pub fn open(directory: Arc<StateDir>) -> Result<(Self, History), StateError> {
        let history = decode(&directory.read(FILE)?.unwrap_or_default());
        let archive = Self {
            directory,
            file: None,
            length: 0,
            next: history.next,
        };
        Ok((archive, history))
    }

    /// Appends what is new, or writes the file afresh if it is too long or a write has failed.
    pub fn update(&mut self, history: &Mutex<History>) -> Result<(), StateError> {
        let appendable = self.file.take().filter(|_| self.length < 2 * LIMIT);
        let history = locked(history);
        let changes = history.since(if appendable.is_some() { self.next } else { 0 });
        self.next = history.next;
        drop(history);
        let mut bytes = Vec::new();
        self.file = Some(if let Some(mut file) = appendable {
            encode(&changes, &mut bytes);
            let path = self.directory.path.join(FILE);
            file.write_all(&bytes).map_err(failed("write", &path))?;
            file
        } else {
            bytes.extend(MAGIC);
            encode(&changes, &mut bytes);
            self.length = 0;
            self.directory.replace(FILE, &bytes)?
        });
        self.length += changes.len();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RunOutcome;

    fn run(election: &str, slot_ms: u64) -> Arc<Change> {
        Arc::new(Change::Run(Run {
            at_ms: 1,
            election: election.parse().unwrap(),
            slot_ms,
            outcome: RunOutcome::Missed,
            detail: String::new(),
        }))
    }

    #[test]
    fn a_busy_election_pushes_out_only_its_own_changes() {
        let mut history = History::default();
        history.push(&run("quiet", 0));
        (0..30_000).for_each(|slot| history.push(&run("busy", slot)));
        let kept = history.since(0);
        assert_eq!(kept.len(), LIMIT);
        assert_eq!(kept[..2], [run("quiet", 0), run("busy", 20_001)]);
    }

    #[test]
    fn many_elections_push_out_the_oldest() {
        let mut history = History::default();
        (0..12_000).for_each(|n| history.push(&run(&format!("e{n}"), 0)));
        assert_eq!(history.since(0)[0], run("e2000", 0));
        assert_eq!(history.numbers.len(), LIMIT);
    }

    #[test]
    fn a_file_cut_or_damaged_anywhere_keeps_the_changes_before_that() {
        let changes: Vec<_> = (0..4).map(|slot| run("backup", slot)).collect();
        let mut bytes = MAGIC.to_vec();
        encode(&changes, &mut bytes);
        let frame = (bytes.len() - MAGIC.len()) / changes.len();
        for at in MAGIC.len()..bytes.len() {
            let whole = &changes[..(at - MAGIC.len()) / frame];
            assert_eq!(decode(&bytes[..at]).since(0), whole);
            let mut damaged = bytes.clone();
            damaged[at] ^= 0xff;
            assert_eq!(decode(&damaged).since(0), whole);
        }
    }

    #[test]
    fn the_file_stays_bounded_and_holds_what_memory_holds() {
        let place = tempfile::tempdir().unwrap();
        let directory = Arc::new(StateDir::open(place.path(), "a test").unwrap());
        let (mut archive, history) = Archive::open(directory.clone()).unwrap();
        let history = Mutex::new(history);
        for batch in 0..9 {
            (0..4000).for_each(|n| locked(&history).push(&run("busy", batch * 4000 + n)));
            archive.update(&history).unwrap();
        }
        let size = place.path().join(FILE).metadata().unwrap().len();
        assert!(size < 2 * LIMIT as u64 * 30, "{size} bytes");
        let (_, read) = Archive::open(directory).unwrap();
        assert_eq!(read.since(0), locked(&history).since(0));
    }
}
