//! Every way of linking a few nodes: wherever one reaches a majority, there is one stable leader.

use std::time::Duration;

use doyen_core::{Algorithm, Node, Quorum};

use crate::fuzz::{Findings, run_all};
use crate::{
    Action, Bound, Expectation, Failure, FailureKind, Links, Measure, Nodes, Number, Options,
    Report, Scenario, Setting, Turn, World,
};

/// What else is true when the links break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    /// The highest node leads, and priorities are equal.
    Running,
    /// The highest node leads, and a higher number preempts a lower.
    Ranked,
    /// Every node loses power and starts again, so there is no leader. They are quiet for a lease.
    Restarted,
    /// The quorum is none. Only Invitation promises anything then, about its groups.
    Groups,
}

impl Case {
    /// The cases in which an algorithm promises something.
    pub fn of(algorithm: Algorithm) -> &'static [Self] {
        match algorithm {
            Algorithm::Invitation => &[Self::Running, Self::Ranked, Self::Restarted, Self::Groups],
            Algorithm::Bully | Algorithm::Ring => &[Self::Running, Self::Ranked, Self::Restarted],
        }
    }
}

/// Links among the nodes from 1 up, one bit for each pair.
#[derive(Clone, Copy)]
struct Graph {
    nodes: Number,
    bits: u64,
}

impl Graph {
    fn links(self, one: Number, other: Number) -> bool {
        let (low, high) = (one.min(other) - 1, one.max(other) - 1);
        low == high || self.bits >> (high * (high - 1) / 2 + low) & 1 == 1
    }

    fn reaches_a_majority(self, node: Number) -> bool {
        let reached = (1..=self.nodes).filter(|other| self.links(node, *other));
        reached.count() > usize::from(self.nodes) / 2
    }
}

/// How many link graphs there are on so many nodes, which is at most 11.
pub fn count(nodes: Number) -> u64 {
    1 << (nodes * nodes.saturating_sub(1) / 2)
}

/// Runs every graph on so many nodes, on every core. `progress` is called after each.
pub fn check(
    nodes: Number,
    algorithm: Algorithm,
    case: Case,
    progress: &(dyn Fn() + Sync),
) -> Findings {
    run_all(0..count(nodes), progress, &|bits| {
        let graph = Graph { nodes, bits };
        let scenario = scenario(graph, algorithm, case);
        (run(graph, &scenario), scenario)
    })
}

fn scenario(graph: Graph, algorithm: Algorithm, case: Case) -> Scenario {
    let mut scenario = Scenario::new(1..=graph.nodes);
    scenario.title = format!("Link graph {} on {} nodes", graph.bits, graph.nodes);
    (scenario.algorithm, scenario.seed) = (algorithm, graph.bits);
    for one in 1..=graph.nodes {
        for other in (1..one).filter(|other| !graph.links(one, *other)) {
            scenario.at(Duration::ZERO, Action::Cut(Links::between(other, one)));
        }
    }
    let mut due = scenario.lease * 3;
    if case != Case::Ranked {
        scenario
            .setup
            .push(Action::Set(Nodes::All, Setting::Priority(0)));
    }
    if case == Case::Restarted {
        scenario.at(Duration::ZERO, Action::Turn(Turn::Crash, Nodes::All));
        scenario.at(Duration::ZERO, Action::Turn(Turn::Recover, Nodes::All));
        due += scenario.lease;
    }
    let end = due + scenario.lease * 5;
    scenario.end = Some(end);
    if case == Case::Groups {
        scenario.quorum = Quorum::None;
        return scenario;
    }
    let able: Vec<Number> = (1..=graph.nodes)
        .filter(|n| graph.reaches_a_majority(*n))
        .collect();
    // A leader that keeps its majority is never replaced.
    let kept = case != Case::Restarted && able.contains(&graph.nodes);
    let since = if kept { Duration::ZERO } else { due };
    let leader = match able.is_empty() {
        true => Expectation::Leaders(able, None),
        false => Expectation::OneLeader(Nodes::Listed(able), None),
    };
    let unchanged = Expectation::Count(Bound::Exactly(0), Measure::Changes(since, None));
    scenario
        .at(due, Action::Expect(leader))
        .at(end, Action::Expect(unchanged));
    scenario
}

fn run(graph: Graph, scenario: &Scenario) -> Report {
    let mut world = World::new(scenario, Options::default());
    let mut fault = None;
    if scenario.algorithm == Algorithm::Invitation {
        world.run_until(scenario.duration() - scenario.lease * 2);
        let settled = world.groups();
        world.run_until(scenario.duration());
        let restless = (world.groups() != settled).then(|| "the groups keep changing".to_owned());
        fault = restless.or_else(|| fault_in_groups(graph, &world));
    }
    let mut report = world.finish();
    let (kind, at) = (FailureKind::Expectation, report.ended);
    report.failures.extend(fault.map(|text| Failure {
        kind,
        at,
        line: None,
        text,
    }));
    report
}

/// A group's id names its coordinator, so nodes with one id cannot disagree about that.
fn fault_in_groups(graph: Graph, world: &World<'_>) -> Option<String> {
    let groups = world.groups();
    (1..=graph.nodes).find_map(|node| {
        let mut listing = groups.iter().filter(|group| group.members.contains(&node));
        let own = world.node(node).and_then(Node::group);
        let (Some(group), None, Some(_)) = (listing.next(), listing.next(), own) else {
            return Some(format!("{node} is not in exactly one group"));
        };
        if !graph.links(node, group.coordinator) {
            return Some(format!("{node} does not reach its coordinator"));
        }
        let mut coordinators = groups.iter().map(|group| group.coordinator);
        let rival = coordinators.find(|other| *other != node && graph.links(node, *other));
        let rival = rival.filter(|_| node == group.coordinator)?;
        Some(format!(
            "the coordinators {node} and {rival} reach each other"
        ))
    })
}
