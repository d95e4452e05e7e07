//! Picks a cluster, and how far its history may go without breaking the promises' assumptions.

use std::time::Duration;

use doyen_core::{Algorithm, Name, Role};

use super::dice::Dice;
use crate::{Action, Condition, Links, Nodes, Number, Ppm, Scenario, Setting, Start};

/// Clocks this much fast and this much slow differ in rate by just under 5%.
pub(super) const DRIFT: Ppm = 24_300;

/// Small clusters come most often: they have the thinnest majorities, and cost the least.
const SIZES: [Number; 32] = [
    1, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4, 5, 5, 5, 5, 5, 5, 0,
];

pub(super) struct Cluster {
    pub scenario: Scenario,
    /// A voter that is in every list, keeps its disk and is never removed.
    pub anchor: Number,
    /// The nodes whose disks may be wiped.
    pub forgetful: Vec<Number>,
    /// A majority may lose its state at once, so marks may be lost and wall clocks must be right.
    pub amnesic: bool,
    /// The voter set and the lists may change.
    pub changing: bool,
    pub mixed_leases: bool,
    /// How a link behaves when nothing is wrong with it.
    pub usual_delay: Condition,
}

impl Cluster {
    pub fn pick(dice: &mut Dice, seed: u64) -> Self {
        let size = match dice.pick(&SIZES) {
            0 => dice.pick(&[6, 7, 8, 9]),
            size => size,
        };
        let mut scenario = Scenario::new(1..=size);
        (scenario.seed, scenario.start) = (seed, Start::Cold);
        scenario.algorithm = dice.pick(Algorithm::ALL);
        if dice.percent(20) {
            scenario.lease = Duration::from_millis(dice.pick(&[400, 1000, 4000, 20_000]));
        }
        let named = ["relay", "backup"].map(|name| name.parse::<Name>().expect("a valid name"));
        scenario.elections.extend(dice.some(&named, 20));
        let usual_delay = Condition::Delay {
            base: dice.time(scenario.lease, 1..=4),
            jitter: dice.time(scenario.lease, 0..=6),
        };
        scenario.setup.push(Action::Shape(Links::ALL, usual_delay));
        let mut cluster = Self {
            anchor: dice.pick(&scenario.nodes),
            forgetful: Vec::new(),
            amnesic: false,
            changing: size > 1 && dice.percent(25),
            mixed_leases: dice.percent(15),
            usual_delay,
            scenario,
        };

        let voters = cluster.pick_members(dice);
        cluster.pick_forgetful(dice, &voters);
        cluster.pick_settings(dice);
        cluster
    }

    /// Every node but the anchor.
    pub fn others(&self) -> Vec<Number> {
        let nodes = self.scenario.nodes.iter().copied();
        nodes.filter(|node| *node != self.anchor).collect()
    }

    pub fn other_lease(&self, dice: &mut Dice) -> Setting {
        Setting::Lease(self.scenario.lease * dice.pick(&[1, 2, 2, 4]) / 2)
    }

    fn set(&mut self, nodes: impl Into<Nodes>, setting: Setting) {
        self.scenario.setup.push(Action::Set(nodes.into(), setting));
    }

    /// Gives out roles and lists, and returns the founding voters.
    fn pick_members(&mut self, dice: &mut Dice) -> Vec<Number> {
        let mut voters = self.scenario.nodes.clone();
        if self.changing {
            let spares = dice.some(&self.others(), 35);
            voters.retain(|node| !spares.contains(node));
            self.set(
                Nodes::Listed(voters.clone()),
                Setting::Members(voters.clone()),
            );
        }
        if dice.percent(30) {
            for node in dice.some(&self.others(), 40) {
                let role = dice.pick(&[Role::Witness, Role::NonVoter]);
                self.set(node, Setting::Role(role));
                voters.retain(|voter| *voter != node || role.votes());
            }
        }
        voters
    }

    fn pick_forgetful(&mut self, dice: &mut Dice, voters: &[Number]) {
        self.amnesic = !self.changing && dice.percent(25);
        // Fewer than a majority of any voter set that the history can reach.
        let minority = if self.changing { 1 } else { voters.len() / 2 };
        self.forgetful = self.others();
        while !self.amnesic && self.forgetful.len() > minority {
            let spared = dice.pick(&self.forgetful);
            self.forgetful.retain(|node| *node != spared);
        }
    }

    fn pick_settings(&mut self, dice: &mut Dice) {
        let lease = self.scenario.lease;
        let ranked = dice.percent(40);
        self.set(Nodes::All, Setting::Priority(0));
        if ranked {
            let delay = Some(dice.spell(lease)).filter(|_| dice.percent(80));
            self.set(Nodes::All, Setting::Preempt(delay));
        }
        if dice.percent(10) {
            self.set(Nodes::All, Setting::TakeTurns(true));
        }
        if dice.percent(30) {
            self.set(Nodes::All, Setting::Grace(dice.time(lease, 0..=500)));
        }
        if dice.percent(60) {
            self.set(Nodes::All, Setting::StopTime(dice.time(lease, 0..=700)));
        }
        let (drifting, choosy) = (dice.percent(60), dice.percent(20));
        let mixed_algorithms = dice.percent(3);
        for node in self.scenario.nodes.clone() {
            if ranked {
                self.set(node, Setting::Priority(dice.pick(&[0, 1, 2, 3])));
            }
            if ranked && dice.percent(5) {
                self.set(node, Setting::OwnPriority(dice.pick(&[0, 4])));
            }
            if drifting {
                self.set(node, Setting::Drift(dice.pick(&[-DRIFT, DRIFT])));
            }
            if self.mixed_leases {
                self.set(node, self.other_lease(dice));
            }
            if mixed_algorithms {
                self.set(node, Setting::Algorithm(dice.pick(Algorithm::ALL)));
            }
            if choosy {
                let campaigns = dice.some(&self.scenario.elections, 60);
                self.set(node, Setting::Campaigns(campaigns));
            }
        }
    }
}
