//! The asking side of requests: each is a task that is tried again until it ends or times out.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::Node;
use super::polls::Poll;
use crate::timers::{Timers, earliest, fire};
use crate::{
    Call, Event, Instant, Leader, Message, Name, NodeId, Outcome, Refusal, Reply, Request,
    RequestId,
};

/// Twice [`crate::Marks::MAX`], so that every schedule can fall due at once.
const MAX_TASKS: usize = 8192;
/// How many drain orders a node remembers, to know a repeat.
const REMEMBERED_DRAINS: usize = 16;
/// How long a request may go without progress, beyond three leases: room for a slow disk.
const SLACK: Duration = Duration::from_secs(3);

pub(super) type Ended = Option<Result<Outcome, Refusal>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Task {
    pub id: RequestId,
    /// `None` finishes a change of voters that its proposer left half done.
    pub request: Option<Request>,
    expires: Instant,
    /// What to report if it times out.
    pub obstacle: Refusal,
    /// The leader that a transfer started from.
    leader: Option<Leader>,
    pub poll: Option<Poll>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Tasks {
    /// Each falls due when it should ask again.
    running: Timers<RequestId, Task>,
    /// The task that each open poll belongs to.
    polls: BTreeMap<RequestId, RequestId>,
    transfers: Vec<(Name, RequestId)>,
    drains: VecDeque<RequestId>,
    pub awaiting_drain: Option<(NodeId, RequestId)>,
    count: usize,
    /// When to see to a voter set that this node has accepted and not heard to be chosen.
    pub finish_at: Option<Instant>,
    /// The highest proposal number that this node has seen.
    pub proposals: u64,
}

impl Tasks {
    pub fn new(finish_at: Option<Instant>) -> Self {
        Self {
            finish_at,
            ..Self::default()
        }
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        earliest([self.running.next(), self.finish_at])
    }

    pub fn is_new_drain(&mut self, id: RequestId) -> bool {
        let new = !self.drains.contains(&id);
        if new {
            self.drains.truncate(REMEMBERED_DRAINS - 1);
            self.drains.push_front(id);
        }
        new
    }
}

impl Node {
    /// Starts on a request. It ends in one [`Event::Answered`].
    pub fn request(&mut self, now: Instant, request: Request) -> RequestId {
        self.stir(now);
        self.advance();
        self.start_task(Some(request))
    }

    fn task_time(&self) -> Duration {
        self.local.timing.lease.max(self.disk.state().longest) * 3 + SLACK
    }

    fn start_task(&mut self, request: Option<Request>) -> RequestId {
        let id = RequestId(self.local.unique());
        let mut task = Task {
            id,
            request,
            expires: self.local.now + self.task_time(),
            obstacle: Refusal::NoMajority,
            leader: None,
            poll: None,
        };
        self.tasks.count += 1;
        let refusal = self.vet(&mut task).err();
        self.work_on(task, |node, task| {
            refusal.map(Err).or_else(|| node.ask(task))
        });
        id
    }

    /// Refuses what cannot work, and notes who must answer the rest.
    fn vet(&mut self, task: &mut Task) -> Result<(), Refusal> {
        match &task.request {
            _ if self.tasks.count > MAX_TASKS => return Err(Refusal::Busy),
            Some(Request::Transfer { election, to }) => {
                to.map(|to| self.name_of(to)).transpose()?;
                let leader = self
                    .leader(election, self.local.now)
                    .ok_or(Refusal::NoLeader)?;
                task.obstacle = Refusal::NoAnswer(self.name_of(leader.node)?);
                task.leader = Some(leader);
                self.tasks.transfers.push((election.clone(), task.id));
            }
            Some(Request::Drain { node, .. }) => {
                task.obstacle = Refusal::NoAnswer(self.name_of(*node)?)
            }
            _ if self.local.charter.is_none() => return Err(Refusal::NoCluster),
            Some(Request::RemoveVoter(node)) if !self.local.roster.votes(*node) => {
                return Err(Refusal::NotAVoter);
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes one step of a task that is out of the table, and puts it back unless it has ended.
    fn work_on(&mut self, mut task: Task, step: impl FnOnce(&mut Self, &mut Task) -> Ended) {
        if let Some(poll) = &task.poll {
            self.tasks.polls.remove(&poll.id);
        }
        let Some(outcome) = step(self, &mut task) else {
            if let Some(poll) = &task.poll {
                self.tasks.polls.insert(poll.id, task.id);
            }
            // Rivals for the next voter set must not try again in step with each other.
            let resend = self.local.timing.gathering().resend();
            let jitter = resend
                * (self.local.unique().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60) as u32
                / 16;
            return self
                .tasks
                .running
                .set(task.id, self.local.now + resend + jitter, task);
        };
        self.tasks.count -= 1;
        self.tasks.transfers.retain(|(_, id)| *id != task.id);
        if task.request.is_some() {
            self.local.report(Event::Answered {
                request: task.id,
                outcome,
            });
        }
    }

    fn ask(&mut self, task: &mut Task) -> Ended {
        let (to, call) = match (&task.request, task.leader) {
            (Some(Request::Transfer { to, .. }), Some(leader)) if *to == Some(leader.node) => {
                return Some(Ok(Outcome::Done));
            }
            (Some(Request::Transfer { election, to }), Some(leader)) => (
                leader.node,
                Call::Transfer(election.clone(), leader.term, *to),
            ),
            (Some(Request::Drain { node, drained }), _) => (*node, Call::Drain(*drained)),
            _ => return self.ask_voters(task),
        };
        self.local.send(to, Message::Call(task.id, Box::new(call)));
        None
    }

    pub(super) fn handle_task_timeout(&mut self) {
        let now = self.local.now;
        while let Some((_, task)) = self.tasks.running.pop(now) {
            self.work_on(task, |node, task| match now < task.expires {
                true => node.ask(task),
                false => Some(Err(task.obstacle.clone())),
            });
        }
        if fire(&mut self.tasks.finish_at, now) && self.disk.state().acceptor.accepted.is_some() {
            self.tasks.finish_at = Some(now + self.task_time());
            self.start_task(None);
        }
    }

    pub(super) fn handle_reply(&mut self, from: NodeId, id: RequestId, reply: Reply) {
        let polled = self.tasks.polls.get(&id).copied();
        let Some(task) = self.tasks.running.remove(&polled.unwrap_or(id)) else {
            return;
        };
        self.work_on(task, |node, task| match (reply, &task.request) {
            (reply, _) if polled.is_some() => node.tally(task, from, reply),
            (Reply::Refused(refusal), _) => Some(Err(refusal)),
            (Reply::Done, Some(Request::Drain { .. })) => Some(Ok(Outcome::Done)),
            (Reply::Done, _) => {
                task.obstacle = Refusal::NoLeader;
                None
            }
            (Reply::Working, _) => {
                task.expires = node.local.now + node.task_time();
                None
            }
            _ => None,
        });
    }

    /// Ends the transfers that were waiting for this election's next leader.
    pub(super) fn handle_new_leader(&mut self, election: &Name, leader: Option<Leader>) {
        let Some(leader) = leader else {
            return;
        };
        let waiting = self
            .tasks
            .transfers
            .iter()
            .filter(|(name, _)| name == election);
        for id in waiting.map(|(_, id)| *id).collect::<Vec<_>>() {
            let Some(task) = self.tasks.running.remove(&id) else {
                continue;
            };
            self.work_on(task, |node, task| match (&task.request, task.leader) {
                (Some(Request::Transfer { to, .. }), Some(before)) if before != leader => {
                    let wanted = to.map_or(leader.node != before.node, |to| to == leader.node);
                    Some(match wanted {
                        true => Ok(Outcome::Done),
                        false => node
                            .name_of(leader.node)
                            .and_then(|name| Err(Refusal::WentElsewhere(name))),
                    })
                }
                _ => None,
            });
        }
    }
}
