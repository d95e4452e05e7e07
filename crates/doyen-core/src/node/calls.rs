//! The answering side of requests: what a leader, a voter or a node to be drained does when asked.

use super::Node;
use crate::lease::stake::Phase;
use crate::{Call, CharterId, Message, Name, NodeId, Question, Refusal, Reply, RequestId, Term};

impl Node {
    pub(super) fn handle_call(&mut self, from: NodeId, id: RequestId, call: Call) {
        let reply = match call {
            Call::Transfer(election, term, to) => {
                let reply = self.answer_transfer(id, &election, term, to);
                return self.local.send(from, Message::Reply(id, Box::new(reply)));
            }
            Call::Drain(drained) => self.answer_drain(from, id, drained),
            Call::Poll(charter, question) if self.is_voter_under(charter) => {
                self.answer_question(question)
            }
            Call::Poll(charter, _) => {
                // One of the two is behind, or this node is still joining. A greeting sorts it out.
                if Some(charter) != self.local.charter {
                    self.greet_unless_just_greeted(from);
                }
                return;
            }
        };
        (self.disk).send_when_stored(&mut self.local, from, Message::Reply(id, Box::new(reply)));
    }

    pub(super) fn name_of(&self, node: NodeId) -> Result<Name, Refusal> {
        let member = self.local.roster.get(node).ok_or(Refusal::UnknownMember)?;
        Ok(member.name.clone())
    }

    fn answer_transfer(
        &mut self,
        id: RequestId,
        election: &Name,
        term: Term,
        to: Option<NodeId>,
    ) -> Reply {
        // A term that is over is the caller's cue to watch for the next, so it is no refusal.
        let Some(stake) = self
            .holder
            .stake(election)
            .filter(|stake| stake.term == term)
        else {
            return Reply::Done;
        };
        let successor = match &stake.offer {
            Some(offer) if offer.request == Some(id) => return Reply::Working,
            _ if stake.failed_transfer == Some(id) => Err(Refusal::SuccessorNotReady),
            Some(_) => Err(Refusal::HandingOver),
            None if stake.phase != Phase::Leading => Err(Refusal::HandingOver),
            None => match to {
                Some(to) if stake.has_candidate(&self.local, to) => Ok(to),
                Some(to) => self
                    .name_of(to)
                    .and_then(|name| Err(Refusal::NotACandidate(name))),
                None => stake
                    .successor(&self.local, election)
                    .ok_or(Refusal::NoSuccessor),
            },
        };
        successor.map_or_else(Reply::Refused, |successor| {
            self.holder.offer(&self.local, election, successor, id);
            Reply::Working
        })
    }

    fn answer_drain(&mut self, from: NodeId, id: RequestId, drained: bool) -> Reply {
        // A late repeat must not undo a newer order.
        if self.tasks.is_new_drain(id) && self.disk.state().drained != drained {
            self.disk.edit().drained = drained;
            self.local.peers.changed = true;
        }
        if drained && self.is_draining() {
            self.tasks.awaiting_drain = Some((from, id));
            Reply::Working
        } else {
            Reply::Done
        }
    }

    fn is_draining(&self) -> bool {
        self.disk.state().drained && self.leases().next().is_some()
    }

    /// Tells the latest caller as soon as a drain is over. Any other learns it by asking again.
    pub(super) fn report_drained(&mut self) {
        if let Some((caller, id)) = self.tasks.awaiting_drain
            && !self.is_draining()
        {
            self.tasks.awaiting_drain = None;
            let done = Message::Reply(id, Box::new(Reply::Done));
            self.disk.send_when_stored(&mut self.local, caller, done);
        }
    }

    fn is_voter_under(&self, charter: CharterId) -> bool {
        let stored = self.disk.state().charter.as_ref().map(|stored| stored.id);
        stored == Some(charter)
            && self.local.charter == stored
            && self.local.roster.votes(self.local.id)
    }

    fn answer_question(&mut self, question: Question) -> Reply {
        let stored = self.disk.state();
        match question {
            Question::Mark(election, None, _) => Reply::Marked(stored.marks.get(&election)),
            Question::Mark(election, Some(mark), request) => {
                let admitted = stored.marks.admit(&election, mark, request);
                if admitted.is_ok() && stored.marks.get(&election) < Some(mark) {
                    self.disk.edit().marks.set(&election, mark, request);
                }
                admitted.map_or_else(Reply::Refused, Reply::Marked)
            }
            // Majorities of voter sets two steps apart need not overlap, so the leases of the set
            // before this one must be over before the next is chosen.
            Question::Prepare(_) if !self.admission.has_settled(&self.local, &self.disk) => {
                Reply::Working
            }
            Question::Prepare(proposal) | Question::Propose(proposal, _)
                if Some(proposal) < stored.acceptor.heeded =>
            {
                Reply::Outbid(stored.acceptor.heeded.unwrap_or(proposal))
            }
            Question::Prepare(proposal) => self.disk.update(|stored| {
                stored.acceptor.heeded = Some(proposal);
                Reply::Prepared {
                    accepted: stored.acceptor.accepted.clone(),
                    ceiling: stored.ceiling,
                    marks: stored.marks.clone(),
                }
            }),
            Question::Propose(proposal, charter) => {
                self.disk.update(|stored| {
                    stored.acceptor.heeded = Some(proposal);
                    stored.acceptor.accepted = Some((proposal, charter));
                });
                self.tasks.finish_at = Some(self.local.now + self.local.timing.lease * 2);
                Reply::Done
            }
        }
    }
}
