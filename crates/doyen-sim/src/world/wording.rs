//! The words for what nodes send and do.

use doyen_core::{
    Event, InvitationMessage, Message, Name, Nomination, Outcome, Quorum, RingMessage, Standing,
};

use super::World;
use crate::{Detail, Numbers};

impl World<'_> {
    /// ` in NAME`, where there is more than one election.
    pub(super) fn within(&self, election: &Name) -> String {
        if self.elections.len() > 1 {
            format!(" in {election}")
        } else {
            String::new()
        }
    }

    /// What a message carries, where a reader would care.
    pub(super) fn note(&self, from: usize, message: &Message) -> String {
        let Message::Nomination(nomination) = message else {
            return String::new();
        };
        let note = match nomination {
            Nomination::Bully(election, _) => self.within(election),
            Nomination::Ring(message) => {
                let RingMessage::Token(token) = &**message else {
                    return String::new();
                };
                let within = self.within(&token.id.election);
                if let Some(best) = token.best.filter(|_| token.id.announcing) {
                    return format!("({}){within}", self.number(best));
                }
                let roster = self.hosts[from].node.as_ref().map(|node| node.roster());
                let visited = roster.and_then(|roster| token.visited.members(roster));
                let mut visited = self.numbers(visited.unwrap_or_default());
                let before =
                    visited.partition_point(|node| *node < self.number(token.id.initiator));
                visited.rotate_left(before);
                match visited.len() {
                    ..=12 => format!("{visited:?}{within}").replace(", ", ","),
                    _ => format!("[{}]{within}", Numbers(&visited)),
                }
            }
            Nomination::Invitation(message) => match &**message {
                InvitationMessage::Move(_, to) => format!("(join {})", self.number(*to)),
                InvitationMessage::Confirm(id, ..) => {
                    // A group is announced just before it is reported as formed.
                    let mut group = self.group_head(*id);
                    if group.serial == 0 {
                        group.serial = self.checker.next_serial(group.coordinator);
                    }
                    format!("({})", group.id())
                }
                InvitationMessage::Ask(name) | InvitationMessage::Appoint(name) => {
                    self.within(name)
                }
                _ => String::new(),
            },
        };
        note.trim_start().to_owned()
    }

    /// The wait that a node is being woken from, if it is one of the algorithm's.
    pub(super) fn what_ran_out(&self, place: usize) -> Option<String> {
        let host = &self.hosts[place];
        let (doing, due) = host.running()?.activity(&self.scenario.elections[0])?;
        match doing {
            _ if due? > host.clock.read(self.now) => None,
            "waiting for its turn to act" => None,
            "following its coordinator" => Some("misses its coordinator".to_owned()),
            _ => doing
                .starts_with("waiting")
                .then(|| format!("gives up {doing}")),
        }
    }

    /// An event as a clause about its node, with the least detail at which it shows.
    pub(super) fn clause(&self, place: usize, event: &Event) -> Option<(Detail, String)> {
        let host = &self.hosts[place];
        Some(match event {
            Event::Elected { election, lease } => {
                let leased = host.started_with.0 == Quorum::Majority;
                let token = if leased {
                    format!(" with token {}", lease.term)
                } else {
                    String::new()
                };
                (
                    Detail::Algorithm,
                    format!("takes the lead{}{token}", self.within(election)),
                )
            }
            Event::Deposed {
                election, reason, ..
            } => (
                Detail::Algorithm,
                format!("steps down{} ({reason})", self.within(election)),
            ),
            Event::LeaderChanged {
                election, leader, ..
            } => match leader.map(|leader| leader.node) {
                Some(leader) if leader == host.id => return None,
                Some(leader) => (
                    Detail::Lease,
                    format!("follows {}{}", self.number(leader), self.within(election)),
                ),
                None => (
                    Detail::Lease,
                    format!("knows of no leader{}", self.within(election)),
                ),
            },
            Event::Nominated { election } => (
                Detail::Algorithm,
                format!("is nominated{}", self.within(election)),
            ),
            Event::Backstop { election } => (
                Detail::Algorithm,
                format!("claims{} without a nomination", self.within(election)),
            ),
            Event::Regrouped(group) if group.id.coordinator == host.id => {
                let group = self.group_view(group);
                let clause = format!(
                    "forms group {} of {{{}}}",
                    group.id(),
                    Numbers(&group.members)
                );
                (Detail::Algorithm, clause)
            }
            Event::Regrouped(group) => (
                Detail::Algorithm,
                format!("joins group {}", self.group_head(group.id).id()),
            ),
            Event::StandingChanged => match host.running().map(|node| node.standing()) {
                Some(Standing::Joining) => (Detail::Lease, "learns what it has forgotten".into()),
                Some(Standing::Quiet) => (Detail::Lease, "waits out its old promises".into()),
                Some(Standing::Ready) => (Detail::Lease, "is ready".into()),
                Some(Standing::Founding) | None => return None,
            },
            Event::RosterChanged => {
                let voters = host
                    .running()
                    .map(|node| node.roster().voters())
                    .unwrap_or_default();
                (
                    Detail::Lease,
                    format!(
                        "has voters {}",
                        Numbers(&self.numbers(voters.iter().copied()))
                    ),
                )
            }
            Event::Answered { outcome, .. } => (
                Detail::Algorithm,
                match outcome {
                    Ok(Outcome::Marked(Some(mark))) => format!("succeeds, past mark {}", mark.slot),
                    Ok(_) => "reports success".to_owned(),
                    Err(refusal) => format!("reports a refusal ({refusal})"),
                },
            ),
            Event::Renewed => return None,
        })
    }
}
