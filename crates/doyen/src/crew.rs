//! The threads that do a node's slow work: its disk, its log and its readers.

use std::convert::Infallible;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use crate::Error;

/// How long a node that stops waits for a stalled disk or log.
const PATIENCE: Duration = Duration::from_secs(1);

/// Threads that can be waited for with a time limit, which joining them lacks.
pub(crate) struct Crew {
    working: Sender<Infallible>,
    finished: Receiver<Infallible>,
}

impl Crew {
    pub fn new() -> Self {
        let (working, finished) = mpsc::channel();
        Self { working, finished }
    }

    pub fn spawn(&self, name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Error> {
        let working = self.working.clone();
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || {
            work();
            drop(working);
        });
        thread.map(drop).map_err(Error::System)
    }

    /// Each thread ends once whatever feeds it has been dropped.
    pub fn wait(self) {
        drop(self.working);
        let _ = self.finished.recv_timeout(PATIENCE);
    }
}
