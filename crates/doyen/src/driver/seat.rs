//! What one campaigner shares with the node's thread.

use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};

use doyen_core::{Candidacy, Instant, Lease, Name, Reason, Refusal, Term};
use tokio::sync::Notify;

use crate::sys;

/// One campaign: it waits, wins at most one term, and ends.
pub(crate) struct Seat {
    pub election: Name,
    pub candidacy: Candidacy,
    /// The term won, or else why not: a refusal, or none because the node stops.
    verdict: OnceLock<Result<Term, Option<Box<Refusal>>>>,
    ended: OnceLock<Reason>,
    deadline: AtomicU64,
    /// The deadline will never move again.
    closed: AtomicBool,
    /// Apart from `moved`, so that a heartbeat wakes nobody who only waits for the end.
    decided: Notify,
    /// Made for the first who waits on it. Most seats never need one, and renew the faster.
    moved: OnceLock<Box<Notify>>,
}

impl Seat {
    pub fn new(election: Name, candidacy: Candidacy) -> Self {
        Self {
            election,
            candidacy,
            verdict: OnceLock::new(),
            ended: OnceLock::new(),
            deadline: AtomicU64::new(0),
            closed: AtomicBool::new(false),
            decided: Notify::new(),
            moved: OnceLock::new(),
        }
    }

    pub(super) fn grant(&self, lease: Lease) {
        self.renew(lease.deadline);
        let _ = self.verdict.set(Ok(lease.term));
        self.decided.notify_waiters();
    }

    pub fn refuse(&self, refusal: Option<Refusal>) {
        let _ = self.verdict.set(Err(refusal.map(Box::new)));
        self.decided.notify_waiters();
    }

    /// Returns whether the deadline has changed.
    pub(super) fn renew(&self, deadline: Instant) -> bool {
        let changed = deadline != self.deadline();
        if changed {
            self.deadline.store(deadline.as_nanos(), Ordering::Release);
            self.announce_move();
        }
        changed
    }

    fn announce_move(&self) {
        // With the fence in `renewed`: either this sees the waiter, or the waiter sees the move.
        fence(Ordering::SeqCst);
        if let Some(moved) = self.moved.get() {
            moved.notify_waiters();
        }
    }

    /// Tells the holder to stop, and returns the first reason that was ever given.
    pub fn end(&self, reason: Reason) -> Reason {
        if self.ended.set(reason).is_ok() {
            self.decided.notify_waiters();
        }
        *self.ended.get_or_init(|| reason)
    }

    pub(super) fn close(&self, reason: Reason) -> Reason {
        let reason = self.end(reason);
        self.closed.store(true, Ordering::SeqCst);
        self.announce_move();
        reason
    }

    pub fn deadline(&self) -> Instant {
        Instant::from_nanos(self.deadline.load(Ordering::SeqCst))
    }

    pub fn is_valid(&self) -> bool {
        if self.ended.get().is_some() {
            return false;
        }
        // The clock first: a caller that is paused between the two reads must not end a term by
        // holding an old deadline against a new time.
        let valid = sys::now() + self.candidacy.grace < self.deadline();
        if !valid {
            // A late renewal must not turn a no back into a yes.
            self.end(Reason::LostMajority);
        }
        valid
    }

    pub fn verdict(&self) -> impl Future<Output = Result<Term, Option<Box<Refusal>>>> {
        wait(&self.decided, || self.verdict.get().cloned())
    }

    pub fn ended(&self) -> impl Future<Output = Reason> {
        wait(&self.decided, || self.ended.get().copied())
    }

    pub async fn renewed(&self, seen: Instant) -> Option<Instant> {
        let moved = self.moved.get_or_init(Box::default);
        fence(Ordering::SeqCst);
        wait(moved, || {
            let closed = self.closed.load(Ordering::SeqCst);
            let moved = Some(self.deadline()).filter(|deadline| *deadline != seen);
            (moved.is_some() || closed).then_some(moved)
        })
        .await
    }
}

async fn wait<T>(notify: &Notify, look: impl Fn() -> Option<T>) -> T {
    loop {
        // Made before the look, so that a change after the look is not missed.
        let notified = pin!(notify.notified());
        if let Some(found) = look() {
            return found;
        }
        notified.await;
    }
}
