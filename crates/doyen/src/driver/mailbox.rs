//! How other threads reach the node's thread.

use std::collections::VecDeque;
use std::io;
use std::mem;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Driver;
use crate::locked;
use crate::sys::Bell;

/// Work for the node's thread. It must be brief and must not block.
pub(crate) type Task = Box<dyn FnOnce(&mut Driver) + Send>;

/// A queue of tasks whose reader never waits for a writer.
///
/// The standard channel spins while a writer is halfway through, and a real-time reader that has
/// preempted that writer would spin for good.
pub(crate) struct Mailbox {
    /// `None` once the node has stopped.
    tasks: Mutex<Option<VecDeque<Task>>>,
    rung: AtomicBool,
    pub bell: Bell,
}

impl Mailbox {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            tasks: Mutex::new(Some(VecDeque::new())),
            rung: AtomicBool::new(false),
            bell: Bell::new()?,
        })
    }

    /// Queues a task, or drops it if the node has stopped.
    pub fn post(&self, task: impl FnOnce(&mut Driver) + Send + 'static) {
        let task = Box::new(task);
        match &mut *locked(&self.tasks) {
            Some(tasks) => tasks.push_back(task),
            None => return,
        }
        if !self.rung.swap(true, Ordering::SeqCst) {
            self.bell.ring();
        }
    }

    /// Moves the queued tasks into `empty`. If a writer is in the way, it rings when it is done.
    pub(super) fn collect(&self, empty: &mut VecDeque<Task>) {
        if self.rung.swap(false, Ordering::SeqCst)
            && let Ok(mut tasks) = self.tasks.try_lock()
            && let Some(tasks) = &mut *tasks
        {
            mem::swap(tasks, empty);
        }
    }

    /// Whether tasks may have been posted since they were last collected.
    pub(super) fn has_mail(&self) -> bool {
        self.rung.load(Ordering::SeqCst)
    }

    pub(super) fn close(&self) {
        let unread = locked(&self.tasks).take();
        drop(unread);
    }
}
