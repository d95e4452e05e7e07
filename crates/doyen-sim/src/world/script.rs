//! The steps of a scenario that are still to come, by time or by trigger.

use doyen_core::NodeId;

use super::queue::Queue;
use super::{Time, World, nanos};
use crate::{Action, Expectation, Failure, FailureKind, Step, Trigger};

/// Something that a node has just done, for which a [`Trigger`] may be watching.
#[derive(Clone, Copy, Debug)]
pub(super) enum Moment {
    Sends(&'static str, NodeId),
    Receives(&'static str, usize),
    Writes,
    HasWritten,
    Nominated,
    Elected,
    Ready,
}

#[derive(Clone, Debug)]
pub(super) struct Script<'a> {
    /// Each step's next time, as its place in the scenario and its repetitions so far.
    timed: Queue<(usize, u32)>,
    watching: Vec<&'a Step>,
    /// How many triggers are firing inside each other.
    depth: usize,
}

/// Triggers that set each other off use the stack. Past this depth they wait for another moment.
const MAX_DEPTH: usize = 32;

impl Script<'_> {
    pub fn new() -> Self {
        Self {
            timed: Queue::new(),
            watching: Vec::new(),
            depth: 0,
        }
    }
}

impl<'a> World<'a> {
    pub(super) fn load_script(&mut self) {
        for (place, step) in self.scenario.steps.iter().enumerate() {
            self.schedule(self.now + nanos(step.at), place, 0);
        }
    }

    /// At one instant, triggers are armed first, so that they see what the other steps set off.
    fn schedule(&mut self, at: Time, place: usize, done: u32) {
        let steps = &self.scenario.steps;
        let rank = if steps[place].when.is_some() {
            place
        } else {
            steps.len() + place
        };
        self.script.timed.push_ranked(at, rank, (place, done));
    }

    /// Runs to `end`. A step comes before all else that falls on its instant.
    pub(super) fn follow_script(&mut self, end: Time) {
        while let Some((at, (place, done))) = self.script.timed.pop_before(end + 1) {
            self.advance(at);
            if self.halted {
                return;
            }
            let step = &self.scenario.steps[place];
            if let Some(repeat) = step.repeat.filter(|repeat| done + 1 < repeat.times) {
                self.schedule(at + nanos(repeat.every), place, done + 1);
            }
            match step.when {
                Some(_) => self.script.watching.push(step),
                None => self.perform(&step.action, step.line),
            }
        }
        self.advance(end);
    }

    pub(super) fn perform(&mut self, action: &Action, line: Option<usize>) {
        self.spend(self.hosts.len());
        let Action::Expect(expectation) = action else {
            return self.act(action);
        };
        if *expectation == Expectation::Promises {
            self.watch_promises();
        }
        if let Err(found) = self.check(expectation) {
            let (kind, at) = (FailureKind::Expectation, self.since_zero(self.now));
            let text = format!("expected {expectation}, but {found}");
            self.failures.push(Failure {
                kind,
                at,
                line,
                text,
            });
        }
    }

    #[inline]
    pub(super) fn witness(&mut self, place: usize, moment: Moment) {
        if !self.script.watching.is_empty() && self.script.depth < MAX_DEPTH {
            self.fire(place, moment);
        }
    }

    fn fire(&mut self, place: usize, moment: Moment) {
        self.spend(self.script.watching.len() / 16);
        let mut watching = std::mem::take(&mut self.script.watching);
        let meant = |step: &mut &Step| {
            step.when
                .as_ref()
                .is_some_and(|when| self.is(when, place, moment))
        };
        let fired: Vec<&'a Step> = watching.extract_if(.., meant).collect();
        self.script.watching = watching;
        self.script.depth += 1;
        for step in fired {
            self.perform(&step.action, step.line);
        }
        self.script.depth -= 1;
    }

    fn is(&self, trigger: &Trigger, place: usize, moment: Moment) -> bool {
        let nodes = match (trigger, moment) {
            (Trigger::Sends(nodes, wanted, peers), Moment::Sends(kind, peer))
                if wanted == kind && self.selects(peers, self.places[&peer]) =>
            {
                nodes
            }
            (Trigger::Receives(nodes, wanted, peers), Moment::Receives(kind, peer))
                if wanted == kind && self.selects(peers, peer) =>
            {
                nodes
            }
            (Trigger::Writes(nodes), Moment::Writes)
            | (Trigger::HasWritten(nodes), Moment::HasWritten)
            | (Trigger::Nominated(nodes), Moment::Nominated)
            | (Trigger::Elected(nodes), Moment::Elected)
            | (Trigger::Ready(nodes), Moment::Ready) => nodes,
            _ => return false,
        };
        self.selects(nodes, place)
    }
}
