//! Turns a seed into a history: a storm, a calm in which some things stay broken, and aftershocks.

use std::time::Duration;

use doyen_core::Name;

use super::cluster::{Cluster, DRIFT};
use super::dice::Dice;
use crate::{
    Action, Condition, Expectation, Links, Nodes, Number, Operation, Scenario, Setting, Step,
    Trigger, Turn,
};

type Move = fn(&mut Story);

/// Each history draws on a few of these. A narrow mix goes deeper than all of them at once.
const MOVES: [Move; 16] = [
    Story::outage,
    Story::outage,
    Story::wipe,
    Story::pause,
    Story::cut,
    Story::cut,
    Story::partition,
    Story::loss,
    Story::delay,
    Story::disk,
    Story::clock,
    Story::resign,
    Story::withdraw,
    Story::transfer,
    Story::drain,
    Story::mark,
];

/// What may befall a cluster that has settled.
const AFTERSHOCKS: [Move; 6] = [
    Story::outage,
    Story::wipe,
    Story::pause,
    Story::cut,
    Story::loss,
    Story::delay,
];

const KINDS: [&str; 9] = [
    "claim", "grant", "affirm", "release", "ack", "hello", "welcome", "call", "reply",
];

/// The history of a seed.
pub fn history(seed: u64) -> Scenario {
    let mut dice = Dice::new(seed);
    let cluster = Cluster::pick(&mut dice, seed);
    let mut story = Story {
        lease: cluster.scenario.lease,
        now: Duration::ZERO,
        until: Duration::ZERO,
        slot: 0,
        dice,
        cluster,
    };
    story.add(Action::Expect(Expectation::Promises));
    story.storm();
    let refounded = story.calm();
    if !refounded && story.dice.percent(12) {
        story.aftershocks();
    }
    let mut scenario = story.cluster.scenario;
    scenario.title = format!("History {seed}");
    scenario.steps.sort_by_key(|step| step.at);
    scenario.end = Some(story.now);
    scenario
}

struct Story {
    dice: Dice,
    cluster: Cluster,
    lease: Duration,
    now: Duration,
    /// The end of the present phase. No fault is undone later.
    until: Duration,
    slot: u64,
}

impl Story {
    fn storm(&mut self) {
        let mut moves = self.dice.some(&MOVES, 30);
        moves.extend([self.dice.pick(&MOVES), self.dice.pick(&AFTERSHOCKS)]);
        if self.cluster.changing {
            moves.extend::<[Move; 4]>([Self::vote, Self::vote, Self::vote, Self::relist]);
        }
        if self.cluster.mixed_leases {
            moves.push(Self::change_lease);
        }
        if self.cluster.amnesic {
            moves.push(Self::wipe);
        }
        if self.dice.percent(30) {
            let share = self.dice.pick(&[50_000, 300_000]);
            self.add(Action::Shape(Links::ALL, Condition::Duplicate(share)));
        }
        // Most storms break over a cluster that is founded and has its first leader.
        if self.cluster.changing || self.dice.percent(85) {
            self.now = self.cluster.scenario.longest_lease() * 11 / 10;
        }
        let longest = if self.cluster.changing { 6000 } else { 4000 };
        self.until = self.now + self.dice.time(self.lease, 1200..=longest);
        let pace = self.dice.pick(&[250, 500, 1000]);
        self.now += self.dice.time(self.lease, 0..=200);
        // Two nodes that meet only at the voters cannot settle anything between themselves.
        if self.dice.percent(20) {
            let pair = Links::between(self.target(), self.node());
            self.add(Action::Cut(pair));
            self.cluster
                .scenario
                .at(self.until, Action::Heal(Links::ALL));
        }
        while self.now < self.until {
            self.dice.pick(&moves)(self);
            // Faults come in bursts, as they do in the field.
            let gap = if self.dice.percent(35) { 15 } else { pace };
            self.now += self.dice.time(self.lease, 0..=gap);
        }
        self.now = self.until;
    }

    /// Leaves some things broken for good, and waits. Says whether the cluster was founded anew.
    fn calm(&mut self) -> bool {
        let refound = self.cluster.amnesic && self.dice.percent(10);
        if refound {
            self.refound();
        } else {
            for _ in 0..self.dice.pick(&[0, 1, 1, 2, 2, 3]) {
                self.lasting_fault();
            }
        }
        // A lease for restarted voters to be quiet, and three for the promise.
        self.now += self.cluster.scenario.longest_lease() * 43 / 10;
        refound
    }

    fn lasting_fault(&mut self) {
        let action = match self.dice.among(0..=9) {
            0..=1 => Action::Turn(Turn::Crash, self.target()),
            2 => Action::Turn(Turn::Pause, self.target()),
            3..=6 => Action::Cut(self.links()),
            7 => Action::Shape(self.links(), Condition::Loss(self.share())),
            8 => Action::Shape(self.links(), self.long_delay()),
            _ => Action::Set(self.node().into(), Setting::Disk(None)),
        };
        self.add(action);
    }

    /// The operator's `recover`, once the others are really gone.
    fn refound(&mut self) {
        // A restart that still waits for its moment would bring them back.
        for step in &mut self.cluster.scenario.steps {
            step.when
                .take_if(|_| matches!(step.action, Action::Turn(Turn::Restart, _)));
        }
        let gone = self.dice.some(&self.cluster.others(), 60);
        let mut survivors = self.cluster.scenario.nodes.clone();
        survivors.retain(|node| !gone.contains(node));
        if !gone.is_empty() {
            self.add(Action::Turn(Turn::Crash, Nodes::Listed(gone)));
        }
        self.add(Action::Turn(Turn::Refound, Nodes::Listed(survivors)));
    }

    fn aftershocks(&mut self) {
        self.until = self.now + self.lease * 3 / 2;
        for _ in 0..self.dice.among(1..=3) {
            self.dice.pick(&AFTERSHOCKS)(self);
            self.now += self.dice.time(self.lease, 0..=300);
        }
        self.now = self.until + self.lease / 2;
    }

    fn add(&mut self, action: Action) {
        self.cluster.scenario.at(self.now, action);
    }

    fn undo_later(&mut self, action: Action) {
        let at = self.now + self.dice.spell(self.lease);
        self.cluster.scenario.at(at.min(self.until), action);
    }

    /// Adds a fault now or, at times, at the next delicate moment in the work of a node.
    fn strike(&mut self, subject: &Nodes, action: Action) {
        let (nodes, kind) = (subject.clone(), self.dice.pick(&KINDS).to_owned());
        let when = match self.dice.among(0..=23) {
            0..=1 => Some(Trigger::Sends(nodes, kind, Nodes::All)),
            2 => Some(Trigger::Receives(nodes, kind, Nodes::All)),
            3 => Some(Trigger::Writes(nodes)),
            4 => Some(Trigger::HasWritten(nodes)),
            5 => Some(Trigger::Elected(nodes)),
            _ => None,
        };
        let step = Step::new(self.now, action);
        self.cluster.scenario.steps.push(Step { when, ..step });
    }

    fn node(&mut self) -> Number {
        self.dice.pick(&self.cluster.scenario.nodes)
    }

    fn target(&mut self) -> Nodes {
        match self.dice.percent(35) {
            true => Nodes::Leader,
            false => self.node().into(),
        }
    }

    fn election(&mut self) -> Option<Name> {
        Some(self.dice.pick(&self.cluster.scenario.elections))
    }

    fn links(&mut self) -> Links {
        let (one, other) = match self.dice.percent(40) {
            true => (self.target(), Nodes::All),
            false => (self.target(), self.node().into()),
        };
        let (from, to) = match self.dice.percent(50) {
            true => (one, other),
            false => (other, one),
        };
        let both_ways = self.dice.percent(50);
        Links {
            from,
            to,
            both_ways,
        }
    }

    /// Which nodes are meant may have changed by the time that a fault is undone.
    fn same_or_all(nodes: &Nodes) -> Nodes {
        match nodes {
            Nodes::Leader => Nodes::All,
            fixed => fixed.clone(),
        }
    }

    fn covering(links: &Links) -> Links {
        Links {
            from: Self::same_or_all(&links.from),
            to: Self::same_or_all(&links.to),
            both_ways: links.both_ways,
        }
    }

    fn share(&mut self) -> i32 {
        self.dice.pick(&[100_000, 300_000, 500_000, 800_000])
    }

    fn long_delay(&mut self) -> Condition {
        let spell = self.dice.spell(self.lease);
        let (base, jitter) = self
            .dice
            .pick(&[(spell, Duration::ZERO), (Duration::ZERO, spell)]);
        Condition::Delay { base, jitter }
    }

    fn interrupt(&mut self, target: Nodes, turn: Turn, undo: Turn) {
        self.strike(&target, Action::Turn(turn, target.clone()));
        self.undo_later(Action::Turn(undo, Self::same_or_all(&target)));
    }

    fn outage(&mut self) {
        let target = match self.dice.among(0..=9) {
            0 => Nodes::Followers,
            _ => self.target(),
        };
        let turns = [
            Turn::Crash,
            Turn::Crash,
            Turn::Kill,
            Turn::Stop,
            Turn::Restart,
        ];
        let turn = self.dice.pick(&turns);
        self.interrupt(target, turn, Turn::Recover);
    }

    fn wipe(&mut self) {
        let wiped = self.dice.some(&self.cluster.forgetful, 70);
        if !wiped.is_empty() {
            self.interrupt(Nodes::Listed(wiped), Turn::Wipe, Turn::Recover);
        }
    }

    fn pause(&mut self) {
        let target = self.target();
        self.interrupt(target, Turn::Pause, Turn::Resume);
    }

    fn cut(&mut self) {
        let links = self.links();
        self.undo_later(Action::Heal(Self::covering(&links)));
        self.strike(&links.from.clone(), Action::Cut(links));
    }

    fn partition(&mut self) {
        let side = self.dice.some(&self.cluster.scenario.nodes, 50);
        if !side.is_empty() {
            self.add(Action::Partition(vec![Nodes::Listed(side)]));
            self.undo_later(Action::Heal(Links::ALL));
        }
    }

    fn degrade(&mut self, condition: Condition, usual: Condition) {
        let links = if self.dice.percent(25) {
            Links::ALL
        } else {
            self.links()
        };
        self.add(Action::Shape(links.clone(), condition));
        self.undo_later(Action::Shape(Self::covering(&links), usual));
    }

    fn loss(&mut self) {
        let share = self.share();
        self.degrade(Condition::Loss(share), Condition::Loss(0));
    }

    fn delay(&mut self) {
        let delay = self.long_delay();
        self.degrade(delay, self.cluster.usual_delay);
    }

    fn disk(&mut self) {
        let node = if self.dice.percent(25) {
            Nodes::All
        } else {
            self.node().into()
        };
        let slow = Some(self.dice.spell(self.lease)).filter(|_| self.dice.percent(60));
        self.add(Action::Set(node.clone(), Setting::Disk(slow)));
        self.undo_later(Action::Set(node, Setting::Disk(Some(self.lease / 1000))));
    }

    fn clock(&mut self) {
        let setting = match self.cluster.amnesic || self.dice.percent(50) {
            true => Setting::Drift(self.dice.pick(&[-DRIFT, DRIFT])),
            false => Setting::WallClock(self.dice.pick(&[-86_400_000, -3000, 3000, 86_400_000])),
        };
        let node = self.node();
        self.add(Action::Set(node.into(), setting));
    }

    fn ask(&mut self, node: Nodes, operation: Operation) {
        let election = self.election();
        self.add(Action::Ask(node, operation, election));
    }

    fn resign(&mut self) {
        self.ask(Nodes::Leader, Operation::Resign);
    }

    fn withdraw(&mut self) {
        let (target, election) = (self.target(), self.election());
        let again = Self::same_or_all(&target);
        self.add(Action::Ask(target, Operation::Withdraw, election.clone()));
        if self.dice.percent(80) {
            self.undo_later(Action::Ask(again, Operation::Campaign, election));
        }
    }

    fn transfer(&mut self) {
        let (via, to) = (
            self.target(),
            Some(self.node()).filter(|_| self.dice.percent(60)),
        );
        self.ask(via, Operation::Transfer(to));
    }

    fn drain(&mut self) {
        let (via, node) = (self.target(), self.node());
        self.add(Action::Ask(via, Operation::Drain(node), None));
        if self.dice.percent(80) {
            let via = self.node().into();
            self.undo_later(Action::Ask(via, Operation::Undrain(node), None));
        }
    }

    /// Several nodes go for the same few slots, as around a handover.
    fn mark(&mut self) {
        if self.cluster.amnesic {
            return;
        }
        self.slot += 1;
        for _ in 0..self.dice.among(1..=3) {
            let slot = self.slot.saturating_sub(self.dice.pick(&[0, 0, 0, 1]));
            let (via, slot) = (self.node(), Some(slot).filter(|_| self.dice.percent(80)));
            self.ask(via.into(), Operation::Mark(slot));
        }
    }

    fn vote(&mut self) {
        let (via, node) = (self.target(), self.dice.pick(&self.cluster.others()));
        let operation = self
            .dice
            .pick(&[Operation::Add(node), Operation::Remove(node)]);
        self.add(Action::Ask(via, operation, None));
    }

    /// Edits the member list on some hosts and not on others.
    fn relist(&mut self) {
        let mut members = self.dice.some(&self.cluster.others(), 70);
        members.push(self.cluster.anchor);
        members.sort_unstable();
        let hosts = self.dice.some(&self.cluster.scenario.nodes, 50);
        if !hosts.is_empty() {
            let turn = self.dice.pick(&[Turn::Reload, Turn::Restart]);
            self.add(Action::Set(
                Nodes::Listed(hosts.clone()),
                Setting::Members(members),
            ));
            self.add(Action::Turn(turn, Nodes::Listed(hosts)));
        }
    }

    fn change_lease(&mut self) {
        let (node, lease) = (self.node(), self.cluster.other_lease(&mut self.dice));
        self.add(Action::Set(node.into(), lease));
        self.add(Action::Turn(Turn::Restart, node.into()));
    }
}
