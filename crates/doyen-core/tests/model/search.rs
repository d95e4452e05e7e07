//! The search: every way to place a bounded number of faults in a window of a run.
//!
//! Left alone, a run is fixed: parcels arrive in order and timers fire on time. At every step of
//! the window the search may instead spend a fault. After the window the faults stay in place for
//! two leases, then all heals, and some node must lead within the promised time.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use doyen_core::{Instant, Reason};
use stateright::{Model, Property};

use crate::cluster::{Cluster, LEASE, NODES, Parcel, Sight};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    /// No fault.
    Step,
    /// A parcel that was held back arrives now. This costs no fault.
    Arrive(usize),
    /// The next message or write is held back: until any later pause in the traffic, or the end.
    Delay,
    /// The next message arrives, and a copy of it is held back.
    Duplicate,
    Cut(usize, usize),
    Isolate(usize),
    Pause(usize),
    Heal,
    Restart(usize),
    Wipe(usize),
    Kill(usize),
    Resign(usize),
    /// A node gives up on a leader that may well be alive.
    Notice(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum State {
    Running { cluster: Box<Cluster>, faults: u8 },
    Over(BTreeSet<Sight>),
}

pub struct Search {
    start: Cluster,
    end: Instant,
    faults: u8,
    /// What some run must show, or the bounds are too tight to mean anything.
    goals: &'static [Sight],
    pub runs: AtomicU64,
}

impl Search {
    pub fn new(start: Cluster, window: Duration, faults: u8, goals: &'static [Sight]) -> Self {
        Self {
            end: start.now + window,
            start,
            faults,
            goals,
            runs: AtomicU64::new(0),
        }
    }

    fn finish(&self, mut cluster: Cluster) -> State {
        self.runs.fetch_add(1, Ordering::Relaxed);
        cluster.run_for(self.end - cluster.now + LEASE * 2);
        cluster.heal();
        // One lease for whatever was held back to do its harm, which the promise does not cover.
        let limit = cluster.now + LEASE * 4;
        cluster.run_for(LEASE / 10);
        while (0..NODES).all(|node| cluster.working(node).is_none()) {
            if cluster.now >= limit {
                cluster.sights.insert(Sight::Stuck);
                break;
            }
            cluster.run_for(LEASE / 10);
        }
        State::Over(cluster.sights)
    }
}

fn saw(state: &State, sight: Sight) -> bool {
    match state {
        State::Running { cluster, .. } => cluster.sights.contains(&sight),
        State::Over(sights) => sights.contains(&sight),
    }
}

impl Model for Search {
    type State = State;
    type Action = Move;

    fn init_states(&self) -> Vec<State> {
        vec![State::Running {
            cluster: Box::new(self.start.clone()),
            faults: self.faults,
        }]
    }

    fn actions(&self, state: &State, moves: &mut Vec<Move>) {
        let State::Running { cluster, faults } = state else {
            return;
        };
        moves.push(Move::Step);
        let next = cluster.queue.front();
        if next.is_none() && cluster.paused == [false; NODES] {
            moves.extend((0..cluster.late.len()).map(Move::Arrive));
        }
        if *faults == 0 {
            return;
        }
        match next {
            Some(Parcel::Message { from, .. }) => {
                // The sender may also die with the message in flight, and its writes unfinished.
                moves.extend([
                    Move::Delay,
                    Move::Duplicate,
                    Move::Restart(*from),
                    Move::Wipe(*from),
                ]);
            }
            Some(Parcel::Write { node, .. }) => moves.extend([Move::Delay, Move::Restart(*node)]),
            None => {
                moves.extend((*faults < self.faults).then_some(Move::Heal));
                for node in 0..NODES {
                    let others = (0..NODES).filter(|other| *other != node);
                    moves.extend(others.map(|other| Move::Cut(node, other)));
                    moves.extend(
                        [Move::Isolate, Move::Pause, Move::Restart, Move::Wipe]
                            .map(|fault| fault(node)),
                    );
                    match cluster.working(node) {
                        _ if cluster.paused[node] => {}
                        Some(_) => moves.extend([Move::Kill(node), Move::Resign(node)]),
                        None => moves.push(Move::Notice(node)),
                    }
                }
            }
        }
    }

    fn next_state(&self, state: &State, chosen: Move) -> Option<State> {
        let State::Running { cluster, faults } = state else {
            return None;
        };
        let mut cluster = cluster.clone();
        match chosen {
            Move::Step => cluster.step(self.end),
            Move::Arrive(index) => {
                let parcel = cluster.late.remove(index);
                cluster.deliver(parcel);
            }
            Move::Delay => {
                let parcel = cluster.queue.pop_front();
                cluster.late.extend(parcel);
            }
            Move::Duplicate => {
                let parcel = cluster.queue.pop_front()?;
                cluster.late.push(parcel.clone());
                cluster.deliver(parcel);
            }
            Move::Cut(from, to) => cluster.cut[from][to] = true,
            Move::Isolate(node) => (0..NODES).for_each(|other| {
                (cluster.cut[node][other], cluster.cut[other][node]) = (true, true)
            }),
            Move::Pause(node) => cluster.paused[node] = true,
            Move::Heal => cluster.heal(),
            Move::Restart(node) => cluster.restart(node, false),
            Move::Wipe(node) => cluster.restart(node, true),
            Move::Kill(node) => cluster.kill(node),
            Move::Resign(node) => cluster.resign(node, Reason::Resigned),
            Move::Notice(node) => cluster.notice(node),
        }
        let faults = faults - u8::from(!matches!(chosen, Move::Step | Move::Arrive(_)));
        // With no fault left, the only choices to come are in the pauses of the traffic.
        while faults == 0 && !cluster.queue.is_empty() {
            cluster.step(self.end);
        }
        let no_choice_left =
            faults == 0 && (cluster.late.is_empty() || cluster.paused != [false; NODES]);
        Some(match no_choice_left || cluster.now >= self.end {
            true => self.finish(*cluster),
            false => State::Running { cluster, faults },
        })
    }

    fn properties(&self) -> Vec<Property<Self>> {
        macro_rules! properties {
            ($kind:ident: $test:expr; $($sight:ident),+) => {
                [$((Sight::$sight, Property::$kind(stringify!($sight), |_, state| saw(state, Sight::$sight) == $test))),+]
            };
        }
        let never = properties!(always: false; Overlap, TokenOutOfOrder, MarkSetTwice, TwoVoterSetsOfOneVersion, Stuck);
        let reached = properties!(sometimes: true; FirstLeader, SecondLeader, LostMajority, WorkOutlivedItsNode, Transferred, VotersChanged, MarkSet, MarkRefused);
        let goals = reached
            .into_iter()
            .filter(|(sight, _)| self.goals.contains(sight));
        never
            .into_iter()
            .chain(goals)
            .map(|(_, property)| property)
            .collect()
    }
}
