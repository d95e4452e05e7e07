//! The thread that writes the state file, so that a slow disk never delays a heartbeat.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use doyen_core::{Name, Stored};

use super::Mailbox;
use crate::crew::Crew;
use crate::report::Report;
use crate::store::StateDir;
use crate::{Error, StateError, locked};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const LAST_RETRY: Duration = Duration::from_secs(1);

/// Where a node keeps its state.
pub(crate) enum Disk {
    Directory(Arc<StateDir>),
    Memory(Arc<Mutex<Option<Stored>>>),
}

impl Disk {
    pub fn load(&self, node: &Name) -> Result<Option<Stored>, StateError> {
        match self {
            Self::Directory(directory) => directory.load(node),
            Self::Memory(slot) => Ok(locked(slot).clone()),
        }
    }

    fn save(&self, node: &Name, stored: &Stored) -> Result<(), StateError> {
        match self {
            Self::Directory(directory) => directory.save(node, stored)?,
            Self::Memory(slot) => *locked(slot) = Some(stored.clone()),
        }
        Ok(())
    }

    /// Writes each state that it is sent, trying again until that succeeds or the node stops.
    pub(super) fn start(
        self,
        crew: &Crew,
        node: Name,
        mailbox: Arc<Mailbox>,
    ) -> Result<Sender<Box<Stored>>, Error> {
        let (sender, states) = mpsc::channel::<Box<Stored>>();
        crew.spawn("doyen-state", move || {
            while let Ok(mut stored) = states.recv() {
                let mut pause = FIRST_RETRY;
                while let Err(error) = self.save(&node, &stored) {
                    mailbox.post(move |driver| driver.store_failed(error.to_string()));
                    match states.recv_timeout(pause) {
                        Ok(newer) => stored = newer,
                        Err(RecvTimeoutError::Timeout) => pause = (pause * 2).min(LAST_RETRY),
                        Err(RecvTimeoutError::Disconnected) => return,
                    }
                }
                mailbox.post(|driver| driver.stored());
            }
        })?;
        Ok(sender)
    }
}

impl super::Driver {
    fn stored(&mut self) {
        self.writing_since = None;
        self.write_error = None;
        self.core.handle_stored(self.now);
    }

    fn store_failed(&mut self, error: String) {
        self.counters.state_write_failures += 1;
        if self.write_error.replace(error).is_none() {
            self.reports.push(Report::Survey(Box::new(self.survey())));
        }
    }
}
