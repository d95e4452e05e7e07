//! What each algorithm must survive, beyond the runs of the built-in scenarios.

use doyen_sim::{BuiltIn, Detail, Fate, Number, Options, Scenario, World};
use proptest::prelude::*;

use crate::passes;

fn traced(name: &str) -> doyen_sim::Trace {
    let options = Options {
        trace: Some(Detail::Algorithm),
        ..Options::default()
    };
    doyen_sim::run(&BuiltIn::named(name).unwrap().scenario(), options)
        .trace
        .unwrap()
}

fn messages(name: &str) -> Vec<String> {
    traced(name)
        .flights
        .iter()
        .map(|f| format!("{}>{} {}", f.from, f.to, f.label()))
        .collect()
}

#[test]
fn bully_sends_the_textbooks_messages() {
    let mut sent = messages("bully");
    sent.sort();
    let expected = "4>5 ELECTION, 4>6 ELECTION, 4>7 ELECTION, 5>4 OK, 5>6 ELECTION, 5>7 ELECTION, \
        6>1 COORDINATOR, 6>2 COORDINATOR, 6>3 COORDINATOR, 6>4 COORDINATOR, 6>4 OK, \
        6>5 COORDINATOR, 6>5 OK, 6>7 ELECTION";
    assert_eq!(sent.join(", "), expected);
}

#[test]
fn bully_starts_again_when_no_coordinator_follows_an_ok() {
    let story: Vec<_> = traced("bully-second-crash")
        .beats
        .iter()
        .filter_map(|b| b.sentence(Detail::Algorithm))
        .collect();
    let told = |start: &str| {
        story
            .iter()
            .position(|sentence| sentence.starts_with(start))
    };
    let timeouts = (
        told("2 gives up waiting for COORDINATOR"),
        told("2 gives up waiting for OK"),
    );
    assert!(
        matches!(timeouts, (Some(first), Some(second)) if first < second),
        "{story:#?}"
    );
}

#[test]
fn in_the_crossed_announcements_node_1_hears_the_higher_first() {
    let mut heard = traced("bully-crossed-announcements").flights;
    heard.retain(|flight| {
        (flight.to, flight.kind, flight.fate) == (1, "coordinator", Fate::Delivered)
    });
    heard.sort_by_key(|flight| flight.arrives);
    assert_eq!([heard[0].from, heard[1].from], [3, 2]);
}

#[test]
fn the_ring_token_collects_the_living_and_skips_the_dead() {
    let first_lap = "2>3 ELECTION [2], 3>4 ELECTION [2,3], 4>5 ELECTION [2,3,4], 5>6 ELECTION [2,3,4,5], \
        6>7 ELECTION [2,3,4,5,6], 6>0 ELECTION [2,3,4,5,6], 0>1 ELECTION [2,3,4,5,6,0], \
        1>2 ELECTION [2,3,4,5,6,0,1], 2>3 COORDINATOR (6)";
    assert_eq!(messages("ring")[..9].join(", "), first_lap);
}

#[test]
fn ring_survives_any_death_or_loss_on_either_lap_and_no_token_circles_on() {
    let mut mishaps = Vec::new();
    for kind in ["election", "coordinator", "received"] {
        for node in 1..=5 {
            mishaps.push((format!("at 0s lose {kind} on {node} -> all"), 5));
            for victim in 1..=5 {
                let survivor = if victim == 5 { 4 } else { 5 };
                mishaps.push((
                    format!("when {node} sends {kind}: crash {victim}"),
                    survivor,
                ));
            }
        }
    }
    for (mishap, winner) in mishaps {
        for quorum in ["none", "majority"] {
            passes(&format!(
                "nodes 0..6\nalgorithm ring\nquorum {quorum}\n{mishap}\nat 0s crash 6\nat 0s notice 2
                 at 5s expect leader {winner}\nat 5s recount\nat 8s expect no sent\nend 8s"
            ));
        }
    }
}

#[test]
fn invitation_splits_heals_and_outlives_its_coordinator() {
    passes(
        "nodes 1..6\nalgorithm invitation\nquorum none\nstart cold
         at 10ms expect groups 1 | 2 | 3 | 4 | 5 | 6
         at 2s expect groups 1..6
         at 2s partition 1..3 | 4..6
         at 4s expect groups 1..3 | 4..6
         at 4s expect leaders 3,6
         at 4s expect new groups since 2s
         at 4s heal
         at 6s expect groups 1..6
         at 6s expect leader 6
         at 6s expect new groups since 4s
         at 6s crash 6
         at 8s expect groups 1..5
         at 8s expect leader 5
         at 8s expect 1 overlap",
    );
}

#[test]
fn a_death_during_a_merge_strands_nobody() {
    for kind in ["invite", "probe", "accept", "move", "confirm", "confirmed"] {
        for (victim, group) in [(6, "1..5"), (3, "1,2,4..6"), (1, "2..6")] {
            passes(&format!(
                "nodes 1..6\nalgorithm invitation\nquorum none\nat 0s partition 1..3 | 4..6\nat 3s heal
                 at 3s when all sends {kind}: crash {victim}\nat 8s expect groups {group}\nend 8s"
            ));
        }
    }
}

#[test]
fn a_stale_invitation_leaves_a_healthy_group_alone() {
    passes(
        "nodes 1..3\nalgorithm invitation\nquorum none
         at 0s partition 1,2 | 3
         at 3s delay 5s on 3 -> all
         at 3s cut all -> 3
         at 3s heal 3 -> all
         at 5s crash 3
         at 5s recount
         at 20s expect no accept sent
         at 20s expect groups 1,2",
    );
}

#[test]
fn group_ids_are_new_after_restarts_and_lost_disks() {
    passes(
        "nodes 1..3\nalgorithm invitation\nquorum none
         at 0s repeat 5 every 6s crash 3
         at 1s repeat 10 every 3s recover 3
         at 3s repeat 5 every 6s wipe 3
         at 31s expect groups 1..3
         at 31s expect new groups since 28s",
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn on_any_link_graph_members_reach_their_coordinator_and_coordinators_do_not_reach_each_other(
        cuts in prop::collection::vec((1..=6_u16, 1..=6_u16), 0..20),
        quorum in prop::sample::select(&["none", "majority"][..]),
    ) {
        let lines: String = cuts.iter().map(|(a, b)| format!("at 0s cut {a} <-> {b}\n")).collect();
        let text = format!("nodes 1..6\nalgorithm invitation\nquorum {quorum}\n{lines}");
        let scenario: Scenario = text.parse().unwrap();
        let mut world = World::new(&scenario, Options::default());
        world.run_until(scenario.lease * 8);
        let groups = world.groups();
        world.run_until(scenario.lease * 12);
        prop_assert_eq!(world.failures(), []);
        prop_assert_eq!(&groups, &world.groups(), "they have not settled");

        let reach = |a: Number, b: Number| a == b || !cuts.contains(&(a, b)) && !cuts.contains(&(b, a));
        let mut grouped: Vec<Number> = groups.iter().flat_map(|group| group.members.clone()).collect();
        grouped.sort_unstable();
        prop_assert_eq!(grouped, scenario.nodes.clone());
        for (place, group) in groups.iter().enumerate() {
            prop_assert!(group.members.iter().all(|member| reach(*member, group.coordinator)));
            prop_assert!(groups[..place].iter().all(|other| !reach(other.coordinator, group.coordinator)));
        }
    }
}
