//! Requests that a majority of voters decides: marks, and changes of the voter set.
//!
//! The voter set changes one voter at a time, so a majority of the old set overlaps every majority
//! of the new. Single-decree Paxos among the old voters chooses each step.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Node;
use super::tasks::{Ended, Task};
use crate::timing::{AMNESIA, Timing};
use crate::{
    Call, Charter, CharterId, Instant, Marks, Member, Message, NodeId, Outcome, Proposal, Question,
    Refusal, Reply, Request, RequestId, Roster, Standing, Term, Voters,
};

/// One question to the voters of one voter set.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Poll {
    pub id: RequestId,
    charter: CharterId,
    question: Question,
    replies: BTreeMap<NodeId, Reply>,
    /// After this, an early reply may be from a voter that has since lost its disk and rejoined.
    until: Instant,
}

impl Node {
    /// Opens a poll for the task if it has no good one, and asks the voters that have not replied.
    pub(super) fn ask_voters(&mut self, task: &mut Task) -> Ended {
        let Some(charter) = self.local.charter else {
            return Some(Err(Refusal::NoCluster));
        };
        task.poll.take_if(|poll| !self.is_open(poll));
        if task.poll.is_none() {
            let question = match &task.request {
                Some(Request::Mark { election, mark }) => {
                    Question::Mark(election.clone(), *mark, task.id)
                }
                _ => match self.next_voters(task) {
                    Ok(None) => return Some(Ok(Outcome::Done)),
                    Ok(Some(_)) => Question::Prepare(self.new_proposal()),
                    Err(Refusal::VoterCount) => return Some(Err(Refusal::VoterCount)),
                    // The members in question may be about to start.
                    Err(obstacle) => {
                        task.obstacle = obstacle;
                        return None;
                    }
                },
            };
            task.poll = Some(Poll {
                id: RequestId(self.local.unique()),
                charter,
                question,
                replies: BTreeMap::new(),
                until: self.local.now + Timing { lease: AMNESIA }.trusted(),
            });
        }
        self.canvass(task.poll.as_ref()?);
        None
    }

    fn is_open(&self, poll: &Poll) -> bool {
        Some(poll.charter) == self.local.charter && self.local.now < poll.until
    }

    fn canvass(&mut self, poll: &Poll) {
        for &voter in self.local.roster.clone().voters() {
            if !poll.replies.contains_key(&voter) {
                let call = Call::Poll(poll.charter, poll.question.clone());
                self.local
                    .send(voter, Message::Call(poll.id, Box::new(call)));
            }
        }
    }

    fn new_proposal(&mut self) -> Proposal {
        self.tasks.proposals = self.tasks.proposals.saturating_add(1);
        Proposal {
            number: self.tasks.proposals,
            proposer: self.local.boot,
        }
    }

    /// The voter set that a task wants, or `None` if it has nothing left to do.
    fn next_voters(&mut self, task: &Task) -> Result<Option<Voters>, Refusal> {
        let roster = self.local.roster.clone();
        let voting = roster
            .members()
            .iter()
            .filter(|member| member.role.votes())
            .cloned();
        let members: Vec<Member> = match &task.request {
            Some(Request::AddVoter(member)) if !roster.votes(NodeId::of(&member.name)) => {
                self.check_joined(member)?;
                let role = Some(member.role)
                    .filter(|role| role.votes())
                    .unwrap_or_default();
                voting
                    .chain([Member {
                        role,
                        ..member.clone()
                    }])
                    .collect()
            }
            Some(Request::RemoveVoter(node)) if roster.votes(*node) => voting
                .filter(|member| NodeId::of(&member.name) != *node)
                .collect(),
            Some(_) => return Ok(None),
            None => {
                let accepted = self.disk.state().acceptor.accepted.as_ref();
                return Ok(accepted.map(|(_, charter)| charter.voters.clone()));
            }
        };
        let next = Roster::new(members).map_err(|_| Refusal::VoterCount)?;
        let up = |id: &&NodeId| !roster.votes(**id) || self.can_count_on(**id);
        if next.voters().iter().filter(up).count() < next.majority() {
            return Err(Refusal::WouldLoseMajority);
        }
        Ok(Some(Voters(Arc::new(next))))
    }

    /// A new voter must be able to vote at once, or the leader could lose its majority to the change.
    fn check_joined(&mut self, member: &Member) -> Result<(), Refusal> {
        let id = NodeId::of(&member.name);
        self.greet_unless_just_greeted(id);
        let local = &self.local;
        let joined = match local.peers.table.get(&id) {
            _ if id == local.id => self.admission.standing == Standing::Ready,
            Some(peer) => {
                let lately = peer
                    .answered_at
                    .is_some_and(|at| local.now - at < local.timing.silence());
                let ready = |p: &crate::Profile| {
                    p.standing == Standing::Ready && p.charter == local.charter
                };
                lately && peer.profile.as_deref().is_some_and(ready)
            }
            None => false,
        };
        joined
            .then_some(())
            .ok_or_else(|| Refusal::NotJoined(member.name.clone()))
    }

    /// Counts a voter's reply.
    pub(super) fn tally(&mut self, task: &mut Task, from: NodeId, reply: Reply) -> Ended {
        let roster = self.local.roster.clone();
        let poll = task
            .poll
            .as_mut()
            .filter(|poll| self.is_open(poll) && roster.votes(from))?;
        match &reply {
            Reply::Working => return None,
            Reply::Outbid(proposal) => {
                self.tasks.proposals = self.tasks.proposals.max(proposal.number);
                task.poll = None;
                return None;
            }
            Reply::Refused(refusal) => task.obstacle = refusal.clone(),
            _ if !matches!(task.obstacle, Refusal::MarkTaken(_)) => {
                task.obstacle = Refusal::NoMajority
            }
            _ => {}
        }
        poll.replies.insert(from, reply);
        if poll.replies.len() < roster.majority() {
            return None;
        }
        let refused = (poll
            .replies
            .values()
            .filter(|r| matches!(r, Reply::Refused(_))))
        .count();
        if poll.replies.len() - refused < roster.majority() {
            let pending = |id: &&NodeId| {
                !poll.replies.contains_key(*id) && !self.local.peers.is_suspect(**id)
            };
            let hope =
                poll.replies.len() - refused + roster.voters().iter().filter(pending).count();
            return (hope < roster.majority()).then(|| Err(task.obstacle.clone()));
        }
        let poll = task.poll.take()?;
        match poll.question {
            Question::Mark(..) => {
                let before = poll.replies.values().filter_map(|reply| match reply {
                    Reply::Marked(before) => *before,
                    _ => None,
                });
                Some(Ok(Outcome::Marked(before.max())))
            }
            Question::Prepare(proposal) => {
                let charter = self.choose_charter(task, poll.charter, poll.replies)?;
                let poll = task.poll.insert(Poll {
                    id: RequestId(self.local.unique()),
                    question: Question::Propose(proposal, charter),
                    replies: BTreeMap::new(),
                    ..poll
                });
                self.canvass(poll);
                None
            }
            Question::Propose(_, charter) => {
                self.admission.adopt(&mut self.disk, charter, false);
                self.greeting.spread_charter = true;
                self.put_roster_in_force();
                self.ask_voters(task)
            }
        }
    }

    /// What to propose: whatever may already have been chosen, or else the task's own wish.
    fn choose_charter(
        &mut self,
        task: &Task,
        current: CharterId,
        replies: BTreeMap<NodeId, Reply>,
    ) -> Option<Charter> {
        let (mut latest, mut floor, mut merged) = (
            None::<(Proposal, Charter)>,
            Term::default(),
            Marks::default(),
        );
        for reply in replies.into_values() {
            if let Reply::Prepared {
                accepted,
                ceiling,
                marks,
            } = reply
            {
                floor = floor.max(ceiling);
                merged.merge(&marks);
                latest = latest
                    .into_iter()
                    .chain(accepted)
                    .max_by_key(|(proposal, _)| *proposal);
            }
        }
        if let Some((_, charter)) = latest {
            return Some(charter);
        }
        Some(Charter {
            id: CharterId {
                version: current.version.saturating_add(1),
                ..current
            },
            voters: self.next_voters(task).ok()??,
            floor,
            marks: merged,
        })
    }
}
