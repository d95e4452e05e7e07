//! Puts a survey of the cluster into words: the status, why nobody leads, and what to put right.

use std::fmt::Display;
use std::time::Duration;

use doyen_core::{self as core, Hindrance, Mismatch, Name, NodeId, Quorum, Role, Standing};

use crate::driver::Survey;
use crate::links::LinkTrouble;
use crate::{ElectionStatus, Health, MemberStatus, Status, millis};

/// A sentence names this many members at most, and one is written for this many at most.
const NAMED: usize = 8;

/// A write of the state file that takes longer than this is reported.
const SLOW_WRITE: Duration = Duration::from_secs(2);

/// How the sentence about awaited members begins.
pub(crate) const WAITING: &str = "waiting for";

impl Survey {
    pub fn status(self, mut focus: ElectionStatus, hearsay: Option<Name>) -> Status {
        let members = self.member_statuses();
        if focus.leader.is_none() {
            focus.why = self.why_vacant(&members, &focus, hearsay);
        }
        Status {
            node: self.config.name.clone(),
            focus,
            standing: self.standing,
            cluster: self.cluster.map(|id| id.to_string()),
            algorithm: self.config.algorithm,
            quorum: self.config.quorum,
            lease_ms: millis(self.config.lease),
            voters: self.roster.voters().len(),
            majority: self.roster.majority(),
            awaited: self.names(&self.awaited),
            warnings: self.warnings(&members),
            members,
            group: self.group,
            elections: Vec::new(),
        }
    }

    /// Everything that the log should mention. A sentence stays the same while its cause does.
    pub fn troubles(&self) -> Vec<String> {
        let members = self.member_statuses();
        let troubles = self.waiting().into_iter().chain(unheard(&members));
        // Not among the warnings, since nothing tells when a stranger has gone.
        let strangers = self.strangers.iter().take(NAMED).map(|(name, address)| {
            format!(
                "{name} ({address}) holds the key but is not a member; list it and reload, or run `doyen member add {name}={address}`"
            )
        });
        troubles
            .chain(strangers)
            .chain(self.warnings(&members))
            .collect()
    }

    fn names(&self, ids: &[NodeId]) -> Vec<Name> {
        let members = ids.iter().filter_map(|id| self.roster.get(*id));
        members.map(|member| member.name.clone()).collect()
    }

    fn member_statuses(&self) -> Vec<MemberStatus> {
        let describe = |(trouble, member): &(Option<_>, _)| self.member(member, trouble.as_ref());
        self.members.iter().map(describe).collect()
    }

    fn member(&self, member: &core::MemberStatus, trouble: Option<&LinkTrouble>) -> MemberStatus {
        let up = member.name == self.config.name || member.reachable == Some(true);
        let trouble = trouble.filter(|_| !up);
        let said = |text: &str| (!text.is_empty()).then(|| printable(text));
        let listed = self.roster.get(member.id);
        MemberStatus {
            name: member.name.clone(),
            address: listed.map(|m| m.address.clone()).unwrap_or_default(),
            role: member.role,
            priority: member.priority,
            health: match trouble {
                _ if up => Health::Up,
                Some(LinkTrouble::OtherKey) => Health::WrongKey,
                Some(LinkTrouble::Unresolved(_)) => Health::Unresolved,
                None if member.reachable.is_none() => Health::Unknown,
                _ => Health::Unreachable,
            },
            problem: trouble.map(ToString::to_string),
            last_heard_ms: member.answered_at.map(|at| millis(self.now - at)),
            round_trip_ms: member.round_trip.filter(|_| up).map(millis),
            version: said(&member.version),
            standing: member.standing,
            hindrance: member.hindrance,
            cannot_lead: member.hindrance.map(|h| hindered(h).to_owned()),
            note: said(&member.note),
            // What a silent member last said about others is stale.
            cannot_reach: self.names(if up { &member.cannot_reach } else { &[] }),
            mismatches: (member.mismatches.iter())
                .map(|mismatch| self.mismatch(member, *mismatch))
                .collect(),
        }
    }

    fn mismatch(&self, member: &core::MemberStatus, mismatch: Mismatch) -> String {
        let own = &self.config;
        match mismatch {
            Mismatch::Lease(lease) => {
                format!("has a lease of {lease:?}, and this node {:?}", own.lease)
            }
            Mismatch::Algorithm(algorithm) => {
                format!(
                    "uses the algorithm {algorithm}, and this node {}",
                    own.algorithm
                )
            }
            Mismatch::Quorum(quorum) => {
                format!("uses the quorum {quorum}, and this node {}", own.quorum)
            }
            Mismatch::Priority(priority) => format!(
                "gives itself priority {priority}, and this node gives it {}",
                member.priority
            ),
            Mismatch::Members => "lists other members than this node".to_owned(),
            Mismatch::Cluster => "belongs to another cluster".to_owned(),
            Mismatch::Stranger => "does not list this node".to_owned(),
        }
    }

    fn waiting(&self) -> Option<String> {
        let awaited = list(self.names(&self.awaited))?;
        Some(match self.standing {
            Standing::Founding => format!(
                "{WAITING} {awaited}: founding a cluster needs every listed voter, with the same list"
            ),
            _ => format!(
                "{WAITING} {awaited}: this node has no stored state, and must learn it from other voters before it votes"
            ),
        })
    }

    fn why_vacant(
        &self,
        members: &[MemberStatus],
        election: &ElectionStatus,
        hearsay: Option<Name>,
    ) -> Vec<String> {
        let mut why = Vec::from_iter(self.waiting());
        why.extend(hearsay.map(|leader| {
            format!("other voters say that {leader} leads, but this node does not hear it")
        }));
        if self.config.quorum == Quorum::Majority && self.standing != Standing::Founding {
            why.extend(self.too_few_voters(members));
        }
        why.extend(unheard(members));
        let may_lead = |member: &&MemberStatus| member.role.may_lead();
        let answering = members.iter().filter(|m| m.health == Health::Up);
        for member in answering.filter(may_lead).take(NAMED) {
            let name = &member.name;
            // The sentences above have said these two already.
            let said = [Hindrance::NoCluster, Hindrance::NoMajority];
            let hindrance = member
                .hindrance
                .filter(|h| why.is_empty() || !said.contains(h));
            why.extend(hindrance.map(|h| format!("{name} cannot lead: {}", hindered(h))));
            why.extend((member.note.iter()).map(|note| format!("{name} reports: {note}")));
        }
        // A silent minority does not explain the vacancy of an election in which nobody stands.
        if !election.candidate && why.len() == unheard(members).count() {
            let name = &election.election;
            let idle = format!(
                "this node does not campaign in {name}, and hears of no other that has won it"
            );
            why.insert(0, idle);
        }
        if why.is_empty() {
            why.push("an election is under way".to_owned());
        }
        why
    }

    fn too_few_voters(&self, members: &[MemberStatus]) -> Option<String> {
        let (voters, majority) = (self.roster.voters().len(), self.roster.majority());
        let answering = || (members.iter()).filter(|m| m.role.votes() && m.health == Health::Up);
        let unready = || answering().filter(|m| m.standing.is_some_and(|s| s != Standing::Ready));
        let count = answering().count();
        if count < majority {
            return Some(format!(
                "this node reaches {count} of {voters} voters, and a lease needs {majority}; if the others are gone for good, see `doyen recover`"
            ));
        }
        let names = list(unready().map(|member| &member.name))?;
        let cause = if unready().all(|member| member.standing == Some(Standing::Quiet)) {
            "a voter that has just started waits one lease before it votes"
        } else {
            "a voter with no stored state must learn it from the others first"
        };
        (count - unready().count() < majority).then(|| format!("{names} cannot vote yet: {cause}"))
    }

    fn warnings(&self, members: &[MemberStatus]) -> Vec<String> {
        let mut warnings = Vec::from_iter(self.write_error.clone());
        if self.write_error.is_none() && self.writing_for.is_some_and(|time| time > SLOW_WRITE) {
            warnings.push("a write of the state file has stalled; check the disk".to_owned());
        }
        if self.config.quorum == Quorum::Majority && self.roster.voters().len() == 2 {
            warnings.push(
                "a cluster of two voters survives no failure; add a witness on a third host, and it survives one"
                    .to_owned(),
            );
        }
        warnings.extend(self.unadmitted.iter().take(NAMED).map(|member| {
            let (name, address) = (&member.name, &member.address);
            let witness = if member.role == Role::Witness { " --role witness" } else { "" };
            format!(
                "{name} is listed as a voter, but the stored voter set lacks it; run `doyen member add {name}={address}{witness}`"
            )
        }));
        warnings.extend(self.unlisted.iter().take(NAMED).map(|member| {
            let name = &member.name;
            format!(
                "{name} is a stored voter, but is not listed as one; list it, or run `doyen member remove {name}`"
            )
        }));
        let mismatches = members.iter().flat_map(|member| {
            let name = &member.name;
            (member.mismatches.iter()).map(move |mismatch| format!("{name} {mismatch}"))
        });
        warnings.extend(mismatches.take(NAMED));
        let is_up = |name: &&Name| {
            members
                .iter()
                .any(|m| m.name == **name && m.health == Health::Up)
        };
        let cuts = members.iter().filter_map(|member| {
            let unheard = list(member.cannot_reach.iter().filter(is_up))?;
            Some(format!(
                "{} cannot hear {unheard}, which this node can",
                member.name
            ))
        });
        warnings.extend(cuts.take(NAMED));
        warnings
    }
}

fn unheard(members: &[MemberStatus]) -> impl Iterator<Item = String> {
    let silent = |member: &&MemberStatus| !matches!(member.health, Health::Up | Health::Unknown);
    members.iter().filter(silent).take(NAMED).map(|member| {
        let problem = member.problem.as_deref().unwrap_or("is unreachable");
        format!("{} ({}) {problem}", member.name, member.address)
    })
}

fn hindered(hindrance: Hindrance) -> &'static str {
    match hindrance {
        Hindrance::NoCluster => "it belongs to no cluster yet",
        Hindrance::Witness => "it is a witness",
        Hindrance::NotAdmitted => "it has not been added to the voters",
        Hindrance::Drained => "it is drained",
        Hindrance::NoMajority => "it reaches no majority",
        Hindrance::QuorumMismatch => "its quorum is none, and the cluster's is majority",
    }
}

/// `a`, `a and b`, `a, b and c`, or the first few `and 5 more`. `None` for no items.
pub(crate) fn list(items: impl IntoIterator<Item: Display>) -> Option<String> {
    let mut items = items.into_iter();
    let mut words: Vec<String> = items.by_ref().take(NAMED).map(|i| i.to_string()).collect();
    let last = match items.count() {
        0 => words.pop()?,
        more => format!("{more} more"),
    };
    Some(if words.is_empty() {
        last
    } else {
        format!("{} and {last}", words.join(", "))
    })
}

/// Text from elsewhere must not start a line of the log or drive a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
