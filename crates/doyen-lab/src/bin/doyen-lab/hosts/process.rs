//! Processes and their costs, from `/proc`.

use std::fs::{self, File};
use std::io;
use std::iter::Sum;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

/// The bytes in a page.
pub const PAGE: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub id: u32,
    pub parent: u32,
    pub name: String,
    pub stopped: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Processor time so far.
    pub processor: Duration,
    /// Resident MiB. A page that several processes share counts in each.
    pub resident: f64,
    /// Resident MiB that no file backs.
    pub anonymous: f64,
}

impl Process {
    /// The live processes of a network namespace, parents before their children.
    pub(super) fn in_namespace(inode: u64) -> Vec<Self> {
        let read = |id: u32| {
            let namespace = fs::metadata(format!("/proc/{id}/ns/net")).ok()?;
            if namespace.ino() != inode || id == std::process::id() {
                return None;
            }
            let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
            let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
            let (name, parent) = (name.into(), rest.split(' ').nth(1)?.parse().ok()?);
            let stopped = rest.starts_with('T');
            Some(Self {
                id,
                parent,
                name,
                stopped,
            })
        };
        let entries = fs::read_dir("/proc").expect("/proc is mounted").flatten();
        let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let mut found: Vec<Self> = ids.filter_map(read).collect();
        // Ids wrap round in a long run, so their order does not do.
        let all = found.clone();
        found.sort_by_cached_key(|one| {
            let parent = |id: &u32| Some(all.iter().find(|other| other.id == *id)?.parent);
            std::iter::successors(Some(one.id), parent).count()
        });
        found
    }

    pub fn is_job(&self) -> bool {
        self.name == "job"
    }

    /// Signals it, if it is still there.
    pub fn signal(&self, signal: Signal) {
        let _ = kill(Pid::from_raw(self.id as i32), signal);
    }

    /// The numbers of the physical pages that it maps.
    pub fn pages(&self) -> io::Result<Vec<u64>> {
        const PRESENT: u64 = 1 << 63;
        const NUMBER: u64 = (1 << 55) - 1;
        let map = File::open(format!("/proc/{}/pagemap", self.id))?;
        let mut pages = Vec::new();
        for region in fs::read_to_string(format!("/proc/{}/maps", self.id))?.lines() {
            let mut fields = region.split(['-', ' ']);
            let mut page = || Some(u64::from_str_radix(fields.next()?, 16).ok()? / PAGE);
            // Reservations that cannot be read are vast and empty.
            let Some((first, end)) = page().zip(page()).filter(|_| region.contains(" r")) else {
                continue;
            };
            let mut entries = vec![0; 8 * (end - first) as usize];
            map.read_exact_at(&mut entries, 8 * first)?;
            let entries = entries
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u64::from_ne_bytes);
            pages.extend(
                entries
                    .filter(|entry| entry & PRESENT != 0)
                    .map(|entry| entry & NUMBER),
            );
        }
        Ok(pages)
    }

    pub fn usage(&self) -> Usage {
        let threads = fs::read_dir(format!("/proc/{}/task", self.id));
        let nanoseconds = threads.into_iter().flatten().filter_map(|thread| {
            let times = fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
            times.split(' ').next()?.parse::<u64>().ok()
        });
        let memory = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.id));
        let mebibytes = |field: &str| {
            let (_, rest) = memory.as_ref().ok()?.split_once(field)?;
            Some(rest.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
        };
        Usage {
            processor: Duration::from_nanos(nanoseconds.sum()),
            resident: mebibytes("\nRss:").unwrap_or(0.0),
            anonymous: mebibytes("\nAnonymous:").unwrap_or(0.0),
        }
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            processor: sum.processor + one.processor,
            resident: sum.resident + one.resident,
            anonymous: sum.anonymous + one.anonymous,
        })
    }
}
