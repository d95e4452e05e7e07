//! The stream of changes, and the list of those who read it.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use doyen_core::Name;
use futures_core::Stream;
use tokio::sync::mpsc::{self, Receiver, Sender};

use crate::{Change, locked};

/// How far a reader may fall behind: past a failover of 10,000 elections. Each place costs a
/// pointer, and only while it is used.
const BACKLOG: usize = 32_768;

/// The changes from the moment that it was made, in order. It ends when the node stops.
///
/// A slow reader never holds the node up: once 32,768 changes behind, it gets [`Change::Lagged`].
#[derive(Debug)]
pub struct Changes {
    /// `None` marks the place where changes were skipped.
    queue: Receiver<Option<Arc<Change>>>,
    missed: Arc<AtomicU64>,
}

impl Changes {
    /// The next change, or `None` once the node has stopped. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Option<Change> {
        std::future::poll_fn(|context| Pin::new(&mut *self).poll_next(context)).await
    }
}

impl Stream for Changes {
    type Item = Change;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Change>> {
        let next = self.queue.poll_recv(context);
        let lagged = || Change::Lagged {
            missed: self.missed.swap(0, SeqCst),
        };
        next.map(|next| Some(next?.map_or_else(lagged, Arc::unwrap_or_clone)))
    }
}

struct Reader {
    queue: Sender<Option<Arc<Change>>>,
    missed: Arc<AtomicU64>,
    only: Option<Name>,
}

impl Reader {
    fn send(&self, change: &Arc<Change>) {
        let both = self.only.as_ref().zip(change.election());
        if both.is_some_and(|(wanted, concerned)| wanted != concerned) {
            return;
        }
        let still_behind = |missed| (missed > 0).then_some(missed + 1);
        if self
            .missed
            .fetch_update(SeqCst, SeqCst, still_behind)
            .is_ok()
        {
            return;
        }
        // The last place is kept for the mark.
        let room = self.queue.capacity() > 1;
        self.missed.store(u64::from(!room), SeqCst);
        let _ = self.queue.try_send(room.then(|| change.clone()));
    }
}

/// Everyone who holds a [`Changes`]. `None` once the node has stopped.
pub(crate) struct Readers(Mutex<Option<Vec<Reader>>>);

impl Readers {
    pub fn new() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    pub fn add(&self, only: Option<Name>) -> Changes {
        let (sender, queue) = mpsc::channel(BACKLOG);
        let missed = Arc::new(AtomicU64::new(0));
        if let Some(readers) = &mut *locked(&self.0) {
            // Only when the list is about to grow, so that adding stays cheap.
            if readers.len() == readers.capacity() {
                readers.retain(|reader| !reader.queue.is_closed());
            }
            readers.push(Reader {
                queue: sender,
                missed: missed.clone(),
                only,
            });
        }
        Changes { queue, missed }
    }

    pub fn send(&self, change: &Arc<Change>) {
        for reader in locked(&self.0).iter().flatten() {
            reader.send(change);
        }
    }

    pub fn close(&self) {
        *locked(&self.0) = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reader_that_falls_behind_is_told_how_much_it_missed_and_goes_on() {
        let readers = Readers::new();
        let mut changes = readers.add(None);
        let group = |id: usize| {
            Change::Group(crate::Group {
                id: id.to_string(),
                coordinator: "a".parse().unwrap(),
                members: Vec::new(),
            })
        };
        (0..BACKLOG + 9).for_each(|id| readers.send(&Arc::new(group(id))));
        for id in 0..BACKLOG - 1 {
            assert_eq!(changes.next().await, Some(group(id)));
        }
        assert_eq!(changes.next().await, Some(Change::Lagged { missed: 10 }));
        readers.send(&Arc::new(group(0)));
        readers.close();
        assert_eq!(changes.next().await, Some(group(0)));
        assert_eq!(changes.next().await, None);
    }
}
