//! Logs to stderr through a queue, so that nothing waits when nobody reads them.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::settings::LogFormat;

/// Room for a line about each of 10,000 elections, twice over. Past it, lines are dropped.
const MOST_QUEUED_BYTES: usize = 4 * 1024 * 1024;
/// How long an exit waits for the last lines to be read.
const LAST_WORDS: Duration = Duration::from_millis(500);

enum Entry {
    Line(Vec<u8>),
    Flush(Sender<()>),
}

struct Queue {
    entries: Sender<Entry>,
    bytes: AtomicUsize,
    dropped: AtomicUsize,
}

impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.bytes.load(Relaxed) < MOST_QUEUED_BYTES {
            self.bytes.fetch_add(line.len(), Relaxed);
            let _ = self.entries.send(Entry::Line(line.to_vec()));
        } else {
            self.dropped.fetch_add(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Queue {
    fn drain(&self, entries: Receiver<Entry>, mut stderr: File) {
        for entry in entries {
            match entry {
                Entry::Flush(done) => drop(done),
                Entry::Line(line) => {
                    let _ = stderr.write_all(&line);
                    let emptied = self.bytes.fetch_sub(line.len(), Relaxed) == line.len();
                    if emptied && let dropped @ 1.. = self.dropped.swap(0, Relaxed) {
                        tracing::warn!(
                            "{dropped} log lines were dropped, because nothing was reading stderr"
                        );
                    }
                }
            }
        }
    }
}

/// The process's log. Dropping it waits briefly for what is queued.
pub struct Log(Arc<Queue>);

impl Log {
    pub fn start(format: LogFormat, level: Level) -> io::Result<Self> {
        // A copy of the descriptor, since a writer that is stuck must not hold the lock on stderr.
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let colour = stderr.is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let (entries, receiver) = mpsc::channel();
        let queue = Arc::new(Queue {
            entries,
            bytes: 0.into(),
            dropped: 0.into(),
        });
        let drained = queue.clone();
        std::thread::Builder::new()
            .name("log".to_owned())
            .spawn(move || drained.drain(receiver, stderr))?;
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(queue.clone())
            .with_target(false);
        let lines = match format {
            LogFormat::Text => lines.with_ansi(colour).boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        let ours = Targets::new().with_target("doyen", level);
        tracing_subscriber::registry().with(lines).with(ours).init();
        Ok(Self(queue))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let (done, flushed) = mpsc::channel();
        let _ = self.0.entries.send(Entry::Flush(done));
        let _ = flushed.recv_timeout(LAST_WORDS);
    }
}
