//! Spreads the work of many elections over many short steps.
//!
//! One step that took on 100,000 elections would hold heartbeats up until peers gave up on each
//! other, and that makes more work still.

use std::iter;

use super::Node;
use crate::Instant;

/// The most elections that are reviewed, and that are set going, before the effects are drained:
/// about a millisecond's work.
pub(super) const REVIEWS_IN_A_STEP: usize = 512;
const ALARMS_IN_A_STEP: usize = 64;

impl Node {
    /// When there is next something to review or to set going.
    pub(super) fn next_step(&self) -> Option<Instant> {
        match self.local.unreviewed.is_empty() {
            true => self.alarms.next().filter(|_| self.has_room()),
            false => Some(self.local.now),
        }
    }

    /// Whether to start on more elections, or first let the peers catch up with those under way.
    fn has_room(&self) -> bool {
        !self.holder.is_congested(&self.local)
    }

    pub(super) fn review_some(&mut self) {
        if self.local.unreviewed.is_empty() {
            return;
        }
        let waiting = iter::from_fn(|| self.local.unreviewed.pop_first());
        let batch: Vec<_> = waiting.take(self.reviews_left).collect();
        self.reviews_left -= batch.len();
        for election in batch {
            self.review(&election);
        }
    }

    pub(super) fn handle_some_alarms(&mut self) {
        let room = if self.has_room() { ALARMS_IN_A_STEP } else { 0 };
        for _ in 0..room {
            let (now, due) = (self.local.now, self.alarms.next());
            let Some((due, (election, ()))) = due.zip(self.alarms.pop(now)) else {
                return;
            };
            if let Some(state) = self.elections.get_mut(&election) {
                state.postpone_backstop(now - due);
            }
            self.handle_alarm(&election);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::{Candidacy, Config, DEFAULT_LEASE, Effect, Event, Member, Role, Roster};

    #[test]
    fn thousands_of_campaigns_are_all_won_a_few_in_each_step() {
        let member = Member {
            name: "a".parse().unwrap(),
            address: "a".to_owned(),
            priority: 0,
            role: Role::Voter,
        };
        let config = Config {
            name: member.name.clone(),
            roster: Arc::new(Roster::new(vec![member]).unwrap()),
            algorithm: Default::default(),
            quorum: Default::default(),
            lease: DEFAULT_LEASE,
        };
        let mut now = Instant::default();
        let mut node = Node::new(config, None, 1, now, Duration::from_secs(1));
        for shard in 0..3000 {
            let election = format!("shard-{shard}").parse().unwrap();
            let candidacy = Candidacy::for_lease(DEFAULT_LEASE);
            node.campaign(now, election, candidacy).unwrap();
        }
        while now < Instant::default() + DEFAULT_LEASE * 8 {
            node.handle_timeout(now);
            let mut won = 0;
            while let Some(effect) = node.poll_effect(now) {
                match effect {
                    Effect::Store(_) => node.handle_stored(now),
                    Effect::Event(Event::Elected { .. }) => won += 1,
                    Effect::Event(Event::Backstop { .. }) => panic!("a nomination was skipped"),
                    _ => {}
                }
            }
            assert!(won <= REVIEWS_IN_A_STEP, "{won} in one step");
            // So slow a machine that the last nominations start over a lease late.
            now = node.poll_timeout().unwrap().max(now + DEFAULT_LEASE / 25);
        }
        assert_eq!(node.leases().count(), 3000);
    }
}
