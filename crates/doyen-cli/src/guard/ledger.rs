//! Remembers, across the death of the guard or the host, that a stop hook is owed.
//!
//! The file has a fixed size and is overwritten in place, so that a start never waits for the disk.
//! It is blank, or holds `owed` and the variables of the run. The guard that owes holds its lock.
//! A guard must never block, so the node syncs what it has written.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// One sector, which disks write whole. The variables need about 350 bytes at most.
const SIZE: usize = 512;

pub(super) struct Ledger(File);

impl Ledger {
    pub fn open(path: &Path) -> io::Result<Self> {
        let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(directory)?;
        let mut options = File::options();
        let ledger = Self(options.read(true).write(true).create(true).open(path)?);
        if ledger.0.metadata()?.len() == 0 {
            ledger.write("")?;
            ledger.0.sync_all()?;
            for directory in directory.ancestors().take(2) {
                File::open(directory)?.sync_all()?;
            }
        }
        Ok(ledger)
    }

    /// Takes the lock, unless the guard of an earlier node is still at work.
    pub fn try_lock(&self) -> bool {
        !matches!(self.0.try_lock(), Err(TryLockError::WouldBlock))
    }

    pub fn unlock(&self) {
        let _ = self.0.unlock();
    }

    /// The variables of the run whose stop hook is owed, if one is.
    pub fn debt(&self) -> io::Result<Option<Vec<String>>> {
        let mut bytes = Vec::new();
        (&self.0).read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let mut words = text.split_whitespace().map(String::from);
        Ok(words.next().map(|_| words.collect()))
    }

    pub fn owe(&self, variables: &[String]) -> io::Result<()> {
        self.try_lock();
        self.write(&format!("owed {}", variables.join(" ")))
    }

    /// If a power loss undoes this, the hook merely runs again.
    pub fn settle(&self) -> io::Result<()> {
        self.write("")
    }

    fn write(&self, text: &str) -> io::Result<()> {
        self.0.write_all_at(format!("{text:SIZE$}").as_bytes(), 0)
    }
}
