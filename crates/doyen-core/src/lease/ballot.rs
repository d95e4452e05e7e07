//! One election at one voter: who wants the vote, and who has it.

use std::time::Duration;

use crate::roster::Ranking;
use crate::{
    Action, Designation, Instant, NodeId, Reason, Response, Rival, SessionId, Term, Verdict,
};

/// The session that a bid came through. The bid lasts as long as that session's promise.
pub(crate) type Source = (NodeId, SessionId);

/// What a voter is fit to grant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Powers {
    pub able: bool,
    /// The floor of every election.
    pub floor: Term,
    /// The highest term that a restart would remember as possibly granted.
    pub ceiling: Term,
    /// The longest promise that a restart would wait out.
    pub longest: Duration,
}

/// This node's own part in an election, which its answers pass on to the leader.
#[derive(Clone, Copy)]
pub(crate) struct Interest {
    pub candidate: Option<i32>,
    pub ready: bool,
}

/// How a bid's promise stands.
#[derive(Clone, Copy)]
pub(crate) struct Pulse {
    pub priority: i32,
    pub lease: Duration,
    pub heard_at: Instant,
    pub silent: bool,
    /// Heard so lately that it is not about to fall silent.
    pub fresh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum BidKind {
    Claim { heir: bool, roll_call: bool },
    Affirm { reason: Reason, pinned: bool },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Bid {
    pub source: Source,
    pub term: Term,
    pub kind: BidKind,
    pub since: Instant,
    pub designation: Designation,
    granted: bool,
    told: Option<Response>,
}

impl Bid {
    pub fn leads(&self) -> bool {
        matches!(self.kind, BidKind::Affirm { .. })
    }
}

/// The end of a leadership, as a voter saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ending {
    pub term: Term,
    pub reason: Reason,
    pub at: Instant,
    pub succession: Succession,
}

/// Who should claim next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Succession {
    /// The promise lapsed, and nomination is long under way.
    Lapsed,
    /// The leader knew of no other candidate.
    Open,
    ThisNode,
    Another,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ballot {
    /// Claims must be above it.
    pub floor: Term,
    pub bids: Vec<Bid>,
    /// The latest end of a leadership that nobody has looked at yet.
    pub ending: Option<Ending>,
}

impl Ballot {
    pub fn new(floor: Term) -> Self {
        Self {
            floor,
            bids: Vec::with_capacity(1),
            ending: None,
        }
    }

    pub fn apply(&mut self, source: Source, term: Term, action: Action, now: Instant) {
        let (node, session) = source;
        let own = |bid: &Bid| bid.source.0 == node && bid.source.1.boot == session.boot;
        let found = self.bids.iter().position(own);
        if found.is_some_and(|index| self.bids[index].source.1.number > session.number) {
            return;
        }
        let named = found.filter(|&index| self.bids[index].term == term);
        let kind = match (action, named) {
            (Action::Claim { heir, roll_call }, _) => BidKind::Claim { heir, roll_call },
            (Action::Affirm { reason, pinned }, _) => BidKind::Affirm { reason, pinned },
            (Action::Designate(designation), Some(index)) => {
                return self.bids[index].designation = designation;
            }
            (Action::Release { reason, heir }, Some(index)) => {
                return self.release(index, reason, heir, now);
            }
            (Action::Withdraw, Some(index)) => {
                self.bids.remove(index);
                return;
            }
            (_, None) => return,
        };
        let same_session = named.filter(|&index| self.bids[index].source == source);
        let bid = Bid {
            source,
            term,
            kind,
            since: now,
            designation: Designation::None,
            // A newer session's promise outlasts the older one's, so the vote can move to it.
            granted: named.is_some_and(|index| self.bids[index].granted),
            told: same_session.and_then(|index| self.bids[index].told),
        };
        match found {
            Some(index) => self.bids[index] = bid,
            None => {
                // There may be 100,000 ballots, and few have more than one bid for long.
                self.bids.reserve_exact(1);
                self.bids.push(bid);
            }
        }
    }

    pub fn release(&mut self, index: usize, reason: Reason, heir: bool, now: Instant) {
        let bid = self.bids.remove(index);
        let succession = match bid.designation {
            Designation::None if heir => Succession::Another,
            Designation::None => Succession::Open,
            Designation::Heir | Designation::Offer(_) => Succession::ThisNode,
        };
        self.end(&bid, reason, now, succession);
    }

    /// Drops the bid of a promise that has lapsed, and says whether there was one.
    pub fn lapse(&mut self, source: Source, heard_at: Instant) -> bool {
        let Some(index) = self.bids.iter().position(|bid| bid.source == source) else {
            return false;
        };
        let bid = self.bids.remove(index);
        if bid.leads() {
            self.end(&bid, Reason::Silent, heard_at, Succession::Lapsed);
        }
        true
    }

    fn end(&mut self, bid: &Bid, reason: Reason, at: Instant, succession: Succession) {
        if self.ending.is_none_or(|ending| ending.term <= bid.term) {
            self.ending = Some(Ending {
                term: bid.term,
                reason,
                at,
                succession,
            });
        }
    }

    /// Gives the vote away if it is free, and calls `tell` for each bid whose answer has changed.
    ///
    /// `pulses` are those of the bids, in order. Returns whether a bid waits on `powers`.
    pub fn settle(
        &mut self,
        pulses: &[Pulse],
        ranking: Ranking<'_>,
        powers: Powers,
        interest: Interest,
        mut tell: impl FnMut(&Bid, Response),
    ) -> bool {
        self.floor = self.floor.max(powers.floor);
        let precedence = |bid: &Bid, pulse: &Pulse| {
            let heir = matches!(bid.kind, BidKind::Claim { heir: true, .. });
            let won = bid.leads().then_some(bid.term);
            (won, heir, ranking.stated(bid.source.0, pulse.priority))
        };
        let best = |bids: &[Bid], eligible: &dyn Fn(&Bid, &Pulse) -> bool| {
            (0..bids.len())
                .filter(|&index| eligible(&bids[index], &pulses[index]))
                .max_by_key(|&index| precedence(&bids[index], &pulses[index]))
        };

        let mut waits_on_powers = !powers.able;
        let free = powers.able && !self.bids.iter().any(|bid| bid.granted);
        // The floor is checked here, at the grant: it may have risen while the claim waited.
        let floor = self.floor;
        let grantable =
            |bid: &Bid, pulse: &Pulse| !pulse.silent && (bid.leads() || bid.term > floor);
        if free && let Some(index) = best(&self.bids, &grantable) {
            let bid = &mut self.bids[index];
            let remembered = bid.leads() || bid.term <= powers.ceiling;
            bid.granted = remembered && pulses[index].lease <= powers.longest;
            if bid.granted {
                self.floor = self.floor.max(bid.term);
            }
            waits_on_powers = !bid.granted;
        }

        let front = best(&self.bids, &|_, pulse| pulse.fresh).map(|index| {
            let bid = &self.bids[index];
            let rival = Rival {
                node: bid.source.0,
                leads: bid.leads(),
            };
            (precedence(bid, &pulses[index]), rival)
        });
        for (bid, pulse) in self.bids.iter_mut().zip(pulses) {
            let verdict = match bid.granted {
                true => Verdict::Grant,
                false if !powers.able => Verdict::Abstain,
                false if !bid.leads() && bid.term <= self.floor => Verdict::Refuse,
                false => Verdict::Wait,
            };
            let outranked = front.filter(|front| !bid.leads() && front.0 > precedence(bid, pulse));
            let roll_call = matches!(
                bid.kind,
                BidKind::Claim {
                    roll_call: true,
                    ..
                }
            );
            let may_lead = bid.granted || bid.leads() || roll_call;
            let response = Response {
                verdict,
                rival: outranked.map(|(_, rival)| rival),
                candidate: interest.candidate.filter(|_| may_lead),
                ready: interest.ready && bid.leads(),
            };
            // A claim that only waits for a dead leader's lease needs no answer until it is granted.
            let news = bid.told.is_some()
                || roll_call
                || matches!(verdict, Verdict::Grant | Verdict::Refuse)
                || response.rival.is_some()
                || response.candidate.is_some();
            if news && bid.told != Some(response) {
                bid.told = Some(response);
                tell(bid, response);
            }
        }
        waits_on_powers
    }
}
