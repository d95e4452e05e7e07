//! The Ring algorithm, in its list-collecting form.
//!
//! The nodes form a circle in the order of their names. An ELECTION token goes round once and
//! collects them, the highest wins, and the token goes round again as COORDINATOR.
//!
//! It assumes that every node reaches every other and that all agree on the circle. A successor that
//! does not acknowledge the token in time is skipped.
//!
//! It departs from the classic form in these ways:
//! - A node that has carried one initiator's token drops those of lower initiators.
//! - Whoever cannot hand the token back to its initiator ends the lap in its place, so no token
//!   circles for ever. A token that is lost is replaced, since the vacancy lasts.
//! - The list is a bitmap, and the highest candidate so far is noted beside it, because a member
//!   may carry the token without being a candidate.
//! - The COORDINATOR lap goes only to the nodes on the list.

use super::{Context, Nominator, Stance};
use crate::timers::{Timers, earliest};
use crate::{Instant, MemberSet, Name, NodeId, Nomination, RingMessage, Token, TokenId};

/// A token that has been passed on and not yet acknowledged.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Hop {
    token: Token,
    to: NodeId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Ring {
    /// For each election, the initiator whose ELECTION token this node last carried.
    runs: Timers<Name, NodeId>,
    hops: Timers<TokenId, Hop>,
    /// Laps that have come by. A lost acknowledgement forks a token, and this joins it again.
    seen: Timers<TokenId>,
}

impl Ring {
    /// When a lap that passes now should be over.
    fn lap_end(context: &Context<'_>) -> Instant {
        let local = &context.local;
        local.now + local.timing.patience() + local.timing.lap(local.roster.ids().len())
    }

    fn handle_token(&mut self, context: &mut Context<'_>, token: Token) {
        if self.seen.get(&token.id).is_some() {
            return;
        }
        self.seen.set(token.id.clone(), Self::lap_end(context), ());
        let TokenId {
            election,
            initiator,
            ..
        } = &token.id;
        let ranking = context.local.roster.ranking(election.as_str());
        let outranked = |carried: &NodeId| ranking.of(*carried) > ranking.of(*initiator);
        if *initiator == context.local.id {
            self.end_lap(context, token);
        } else if token.id.announcing {
            self.announce(context, token);
        } else if !self.runs.get(election).is_some_and(outranked) {
            self.collect(context, token);
        }
    }

    /// Adds this node to an ELECTION token and passes it on.
    fn collect(&mut self, context: &mut Context<'_>, mut token: Token) {
        let (me, election) = (context.local.id, &token.id.election);
        let ranking = context.local.roster.ranking(election.as_str());
        let highest = token
            .best
            .is_none_or(|best| ranking.of(me) > ranking.of(best));
        if highest && context.stance(election) != Stance::Aside {
            token.best = Some(me);
        }
        token.visited.insert(&context.local.roster, me);
        (self.runs).set(election.clone(), Self::lap_end(context), token.id.initiator);
        self.pass(context, token, me);
    }

    /// Takes note of a COORDINATOR token and passes it on.
    fn announce(&mut self, context: &mut Context<'_>, token: Token) {
        let me = context.local.id;
        self.cancel(&token.id.election);
        if token.best == Some(me) {
            context.nominate(&token.id.election);
        }
        self.pass(context, token, me);
    }

    fn end_lap(&mut self, context: &mut Context<'_>, mut token: Token) {
        if !token.id.announcing {
            token.id.announcing = true;
            token.id.initiator = context.local.id;
            self.announce(context, token);
        }
    }

    /// Sends the token to the first node past `after` that may answer, but never past its initiator.
    fn pass(&mut self, context: &mut Context<'_>, token: Token, after: NodeId) {
        let local = &context.local;
        let (circle, initiator) = (local.roster.ids(), token.id.initiator);
        let Some(start) =
            (local.roster.position(after)).filter(|_| token.visited.fits(&local.roster))
        else {
            return;
        };
        for position in (1..=circle.len()).map(|step| (start + step) % circle.len()) {
            let to = circle[position];
            let listed = !token.id.announcing || token.visited.holds(position);
            if to != local.id && listed && !local.peers.is_suspect(to) {
                let due = local.now + local.timing.answer();
                send(context, to, RingMessage::Token(token.clone()));
                return self.hops.set(token.id.clone(), due, Hop { token, to });
            }
            if to == initiator || to == local.id {
                break;
            }
        }
        self.end_lap(context, token);
    }
}

impl Nominator for Ring {
    fn start(&mut self, context: &mut Context<'_>, election: &Name) {
        if self.runs.get(election).is_none() {
            let token = Token {
                id: TokenId {
                    election: election.clone(),
                    initiator: context.local.id,
                    round: context.local.unique(),
                    announcing: false,
                },
                visited: MemberSet::new(&context.local.roster, []),
                best: None,
            };
            self.collect(context, token);
        }
    }

    fn cancel(&mut self, election: &Name) {
        self.runs.remove(election);
    }

    fn handle_message(&mut self, context: &mut Context<'_>, from: NodeId, message: Nomination) {
        let Nomination::Ring(message) = message else {
            return;
        };
        match *message {
            // A token of another circle goes unacknowledged, so its sender skips this node.
            RingMessage::Token(token) if !token.visited.fits(&context.local.roster) => {}
            RingMessage::Token(token) => {
                send(context, from, RingMessage::Received(token.id.clone()));
                self.handle_token(context, token);
            }
            RingMessage::Received(id) => drop(self.hops.remove(&id)),
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        earliest([self.runs.next(), self.hops.next(), self.seen.next()])
    }

    fn handle_timeout(&mut self, context: &mut Context<'_>) {
        let now = context.local.now;
        while self.runs.pop(now).is_some() {}
        while self.seen.pop(now).is_some() {}
        while let Some((id, Hop { token, to })) = self.hops.pop(now) {
            if to == id.initiator {
                self.end_lap(context, token);
            } else {
                self.pass(context, token, to);
            }
        }
    }

    fn describe(&self, election: &Name) -> Option<(&'static str, Option<Instant>)> {
        let due = self.runs.due(election)?;
        Some(("waiting for the token to come round", Some(due)))
    }
}

fn send(context: &mut Context<'_>, to: NodeId, message: RingMessage) {
    context.send(to, Nomination::Ring(Box::new(message)));
}
