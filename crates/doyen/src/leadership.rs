//! The right to do an election's work, for one term.

use std::fmt;
use std::os::fd::AsFd;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use doyen_core::{Candidacy, Instant, Name, Quorum, Reason, Term};
use tokio::sync::oneshot;

use crate::driver::{Driver, Feed, Seat};
use crate::{Error, Farewell, Node};

/// This node's lead of one election, for one term. See [`crate::Election::campaign`].
///
/// Clones share the term. The node renews the lease, where it can, until the last clone is
/// dropped, even after [`Self::lost`]; that drop releases it, and a successor starts at once. So
/// hold a clone for as long as any of the work runs, and no longer.
#[derive(Clone)]
#[must_use = "dropping a leadership releases it"]
pub struct Leadership {
    campaign: Arc<Campaign>,
    term: Term,
}

/// A place in the node's line of campaigners, given up on drop.
pub(crate) struct Campaign {
    node: Node,
    seat: Arc<Seat>,
    /// Dropped with the rest, which wakes whoever waits for the last clone.
    watcher: OnceLock<oneshot::Sender<()>>,
}

impl Drop for Campaign {
    fn drop(&mut self) {
        self.seat.end(unstated_reason());
        let seat = self.seat.clone();
        self.node
            .post(move |driver| driver.campaigns.leave(&mut driver.core, driver.now, &seat));
    }
}

fn unstated_reason() -> Reason {
    if thread::panicking() {
        Reason::JobExited
    } else {
        Reason::Resigned
    }
}

/// Turns a campaigner away if the node stops before it has come to it.
struct Application(Option<Arc<Seat>>);

impl Application {
    fn submit(mut self, driver: &mut Driver) {
        if let Some(seat) = self.0.take() {
            driver.campaigns.join(&mut driver.core, driver.now, seat);
        }
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        if let Some(seat) = &self.0 {
            seat.refuse(None);
        }
    }
}

impl Campaign {
    pub fn enter(node: &Node, election: Name, candidacy: Candidacy) -> Arc<Self> {
        let seat = Arc::new(Seat::new(election, candidacy));
        let application = Application(Some(seat.clone()));
        node.post(|driver| application.submit(driver));
        Arc::new(Self {
            node: node.clone(),
            seat,
            watcher: OnceLock::new(),
        })
    }

    pub async fn won(self: Arc<Self>) -> Result<Leadership, Error> {
        match self.seat.verdict().await {
            Ok(term) => Ok(Leadership {
                campaign: self,
                term,
            }),
            Err(Some(refusal)) => Err(Error::Refused(*refusal)),
            Err(None) => Err(self.node.cause()),
        }
    }
}

impl Leadership {
    fn seat(&self) -> &Arc<Seat> {
        &self.campaign.seat
    }

    /// The election.
    pub fn election(&self) -> &Name {
        &self.seat().election
    }

    /// The node that leads: this one.
    pub fn node(&self) -> &Node {
        &self.campaign.node
    }

    /// The fencing token: above that of every earlier leader of this election, and below 2^53.
    ///
    /// Send it with each write, and have the resource refuse a token below the highest that it has
    /// seen. `None` only under [`Quorum::None`], where nothing orders the leaders.
    pub fn token(&self) -> Option<u64> {
        (self.node().quorum() == Quorum::Majority).then_some(self.term.get())
    }

    /// Whether the work may go on: it has not been told to stop, and more than the grace is left.
    ///
    /// It reads the clock, so it is right even just after a freeze, and it is cheap enough to call
    /// before every write. Once false, it stays false.
    pub fn is_valid(&self) -> bool {
        self.seat().is_valid()
    }

    /// When the work must have stopped, unless the lease is renewed first. Compare [`crate::now`].
    pub fn deadline(&self) -> Instant {
        self.seat().deadline()
    }

    /// How long before the deadline the work is told to stop.
    pub fn grace(&self) -> Duration {
        self.seat().candidacy.grace
    }

    /// Waits until the work must stop, and says why. Cancelling it loses nothing.
    ///
    /// The work then has until [`Self::deadline`], which keeps moving if the stop is a planned one.
    pub fn lost(&self) -> impl Future<Output = Reason> + Send + '_ {
        self.seat().ended()
    }

    /// Waits for a deadline other than `seen`. `None` means that it will never move again.
    pub async fn renewed(&self, seen: Instant) -> Option<Instant> {
        self.seat().renewed(seen).await
    }

    /// Has the node's thread send the deadline, now and at each renewal, to another process.
    ///
    /// Each message is `prefix` and then [`Instant::as_nanos`] in eight little-endian bytes. One
    /// that finds no room is dropped, so use a socket that keeps messages apart. A later call
    /// replaces the socket.
    pub fn send_deadlines(&self, socket: Arc<dyn AsFd + Send + Sync>, prefix: &[u8]) {
        let (seat, feed) = (self.seat().clone(), Feed::new(socket, prefix));
        self.node()
            .post(move |driver| driver.campaigns.feed(&seat, feed));
    }

    /// Seals this term's release in advance, for another process to send if this one dies.
    ///
    /// That process must first see the node dead and the work stopped.
    pub async fn farewell(&self) -> Result<Farewell, Error> {
        let (election, term) = (self.election().clone(), self.term);
        self.node()
            .ask(move |driver| driver.seal(&driver.core.farewell(&election, term)))
            .await
    }

    /// Begins a planned stop: every clone is now lost, and the lease is renewed until all are gone.
    ///
    /// The history gives the first reason for which the term ended.
    pub fn step_down(&self, reason: Reason) {
        self.seat().end(reason);
    }

    /// [`Self::step_down`], and drops this clone.
    pub fn release(self, reason: Reason) {
        self.step_down(reason);
    }

    /// Gives the lead up: [`Self::release`] with [`Reason::Resigned`].
    pub fn resign(self) {
        self.release(Reason::Resigned);
    }

    /// Tells the other clones to stop when the returned value is dropped, by a panic too.
    pub(crate) fn step_down_on_drop(&self) -> impl Drop + '_ {
        struct StepDown<'a>(&'a Leadership);

        impl Drop for StepDown<'_> {
            fn drop(&mut self) {
                self.0.step_down(unstated_reason());
            }
        }

        StepDown(self)
    }

    /// Drops this clone and waits until the others have been dropped.
    pub(crate) async fn abandoned(self) {
        let (watcher, gone) = oneshot::channel();
        let _ = self.campaign.watcher.set(watcher);
        drop(self);
        let _ = gone.await;
    }
}

impl fmt::Debug for Leadership {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Leadership"))
            .field("election", self.election())
            .field("token", &self.token())
            .field("deadline", &self.deadline())
            .finish()
    }
}
