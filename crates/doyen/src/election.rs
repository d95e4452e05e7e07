//! One named election: campaigning in it, asking about it and moving its lead.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use doyen_core::{Candidacy, Mark, Name, NameError, Outcome, Reason, Request};
use tokio::sync::oneshot;

use crate::leadership::Campaign;
use crate::{Change, Changes, Error, Leader, Leadership, Node, Status};

/// One election, and the terms on which this handle campaigns in it. See [`Node::election`].
#[derive(Clone, Debug)]
#[must_use = "an election does nothing until something campaigns in it"]
pub struct Election {
    node: Node,
    name: Result<Name, Box<NameError>>,
    candidacy: Candidacy,
}

impl Election {
    pub(crate) fn new(node: Node, name: &str) -> Self {
        Self {
            name: name.parse().map_err(Box::new),
            candidacy: Candidacy::for_lease(node.lease()),
            node,
        }
    }

    /// How long before its deadline a leader that cannot renew is told to stop: a quarter of the
    /// lease by default, and half at most.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.candidacy.grace = grace;
        self
    }

    /// How long a member of higher priority must campaign before this node hands over to it: 10 s
    /// by default. `None` is never.
    pub fn preempt(mut self, delay: Option<Duration>) -> Self {
        self.candidacy.preempt = delay;
        self
    }

    /// Makes the election a lock: a release goes to the next waiting node in a fixed circle, so
    /// that none starves, and no priority takes it from a holder.
    pub fn take_turns(mut self) -> Self {
        self.candidacy.take_turns = true;
        self.preempt(None)
    }

    /// Checks the name and the grace, as a campaign would.
    ///
    /// # Errors
    ///
    /// [`Error::Name`] or [`Error::Grace`].
    pub fn check(&self) -> Result<(), Error> {
        let (grace, lease) = (self.candidacy.grace, self.node.lease());
        if grace > lease / 2 {
            return Err(Error::Grace { grace, lease });
        }
        self.name().map(drop)
    }

    fn name(&self) -> Result<Name, Error> {
        self.name.clone().map_err(|error| Error::Name(*error))
    }

    fn enter(&self) -> Result<Arc<Campaign>, Error> {
        self.check()?;
        Ok(Campaign::enter(&self.node, self.name()?, self.candidacy))
    }

    /// Waits until this node leads, however long that takes.
    ///
    /// The node is a candidate while such a future or its [`Leadership`] lives, so dropping the
    /// future, as a time-out does, withdraws it. Campaigners on one node take turns in the order in
    /// which they came, each with a new token.
    ///
    /// # Errors
    ///
    /// Those of [`Self::check`], [`Error::Refused`] past the limit on elections, or a stopped node.
    pub async fn campaign(&self) -> Result<Leadership, Error> {
        loop {
            // A statement apart from the wait, so that an error takes no room in each task.
            let campaign = self.enter()?;
            let won = campaign.won().await?;
            // A busy executor may come to a term only after it has ended.
            if won.is_valid() {
                return Ok(won);
            }
        }
    }

    /// Runs `work` whenever this node leads, until it finishes while still leading, and returns its
    /// output.
    ///
    /// When the lead is lost, the work's future is dropped and is not polled again. The lease is
    /// released once that is done and every clone of the [`Leadership`] is gone, so give a clone to
    /// each task or thread that the work starts. Then the node campaigns again.
    ///
    /// Work that must wind down by awaiting something should use [`Self::campaign`] instead.
    ///
    /// # Errors
    ///
    /// Those of [`Self::campaign`].
    pub async fn run_while_leader<T, F: Future<Output = T>>(
        &self,
        mut work: impl FnMut(Leadership) -> F,
    ) -> Result<T, Error> {
        loop {
            let lead = self.campaign().await?;
            let output = {
                let _on_any_exit = lead.step_down_on_drop();
                let mut work = pin!(work(lead.clone()));
                let mut lost = pin!(lead.lost());
                // The clock is read too: after a freeze this task may wake before the node does.
                poll_fn(|context| {
                    if !lead.is_valid() || lost.as_mut().poll(context).is_ready() {
                        return Poll::Ready(None);
                    }
                    work.as_mut().poll(context).map(Some)
                })
                .await
            };
            let reason = lead.lost().await;
            // Work that returns once the lead is lost may have returned because of that.
            if let Some(output) = output.filter(|_| reason == Reason::Resigned) {
                return Ok(output);
            }
            lead.abandoned().await;
        }
    }

    /// The node that holds the lease, as far as this one hears.
    pub async fn leader(&self) -> Result<Option<Leader>, Error> {
        let name = self.name()?;
        self.node.ask(move |driver| driver.leader(&name)).await
    }

    /// Whether a [`Leadership`] of this election on this node is valid. False on any error.
    pub async fn is_leader(&self) -> bool {
        let Ok(name) = self.name() else { return false };
        let asked = self
            .node
            .ask(move |driver| driver.campaigns.held(&name).cloned());
        asked
            .await
            .is_ok_and(|seat| seat.is_some_and(|seat| seat.is_valid()))
    }

    /// The cluster as this node sees it, with this election in focus and no list of the others.
    pub async fn status(&self) -> Result<Status, Error> {
        let name = self.name()?;
        let (caller, greeted) = oneshot::channel();
        self.node.post(|driver| driver.greet(caller));
        let _ = greeted.await;
        let facts = self
            .node
            .ask(|driver| (driver.survey(), driver.election(name)));
        let (survey, (focus, hearsay)) = facts.await?;
        Ok(survey.status(focus, hearsay))
    }

    /// The changes of this election and of the node's group, from now on.
    pub fn changes(&self) -> Result<Changes, Error> {
        Ok(self.node.0.readers.add(Some(self.name()?)))
    }

    /// This election's part of [`Node::history`].
    pub async fn history(&self) -> Result<Vec<Change>, Error> {
        let name = self.name()?;
        let own = |change: &Change| change.election() == Some(&name);
        self.node.history_where(own).await
    }

    /// Moves the lead to the member `to`, or to the best other candidate, and waits for that.
    ///
    /// Any node may ask. The leader is told to stop only once its successor is ready.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownMember`], or [`Error::Refused`] with the reason.
    pub async fn transfer(&self, to: Option<&str>) -> Result<(), Error> {
        let (election, to) = (self.name()?, to.map(str::parse).transpose()?);
        let to = self
            .node
            .ask(|driver| to.map(|to| driver.member(to)).transpose());
        let to = to.await??;
        let request = Request::Transfer { election, to };
        self.node.request(request).await.map(drop)
    }

    /// The highest mark that a majority of voters has stored for this election.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if no majority answers.
    pub async fn last_mark(&self) -> Result<Option<Mark>, Error> {
        self.request_mark(None).await
    }

    /// Stores a mark on a majority of voters, and returns the highest one before it.
    ///
    /// A mark succeeds at most once in the cluster's life, and only above every earlier one. So
    /// work that is done only after its mark succeeds, such as a scheduled run, never starts twice.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if the mark is not above the last, or no majority answers.
    pub async fn mark(&self, mark: Mark) -> Result<Option<Mark>, Error> {
        self.request_mark(Some(mark)).await
    }

    async fn request_mark(&self, mark: Option<Mark>) -> Result<Option<Mark>, Error> {
        let election = self.name()?;
        match self.node.request(Request::Mark { election, mark }).await? {
            Outcome::Marked(before) => Ok(before),
            Outcome::Done => Ok(None),
        }
    }
}
