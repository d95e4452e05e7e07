//! The Invitation algorithm (Garcia-Molina, 1982), with priorities.
//!
//! Every node is in a group, and starts in a group of one. Coordinators look for each other, and the
//! higher invites the lower, who brings its members along. A node that loses its coordinator, or is
//! stranded by a merge, forms a group of one again.
//!
//! It assumes nothing about delays or partitions: each side of a cut gets its own group.
//!
//! It departs from the classic form in these ways:
//! - Groups belong to nodes, not to elections, so that periodic traffic does not grow with the
//!   number of elections. The coordinator appoints a member to each vacant election.
//! - The leader of the default election outranks everyone, so it is its group's coordinator.
//! - A coordinator sends lower nodes an invitation in place of a probe. A group of one, with nothing
//!   to lose, accepts at once; a larger one first makes sure that the invitation is not stale.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use super::{Context, Nominator, Stance};
use crate::disk::Disk;
use crate::roster::Rank;
use crate::timers::{Timers, earliest, fire};
use crate::timing::Timing;
use crate::{
    Event, Group, GroupId, Instant, InvitationMessage, MemberSet, Name, NodeId, Nomination, Quorum,
    Seniority,
};

/// How many group ids are reserved on disk at a time, so that forming a group waits for no write.
const RESERVE: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Seat {
    heard_at: Instant,
    confirmed: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Coordinator {
    /// The other members.
    seats: BTreeMap<NodeId, Seat>,
    /// Nodes that have accepted since the group was last formed.
    joiners: BTreeSet<NodeId>,
    merge_at: Option<Instant>,
    look_at: Option<Instant>,
    check_at: Option<Instant>,
    /// The vacancies that wait for a new group's first look. With no quorum, every node that had
    /// lost its coordinator would otherwise lead at once.
    deferred: Option<BTreeSet<Name>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Part {
    /// It has no group until an unused id is on disk.
    Unformed,
    Coordinator(Coordinator),
    /// It has accepted, and waits for the new group.
    Joining {
        inviter: NodeId,
        until: Instant,
    },
    Member {
        coordinator: NodeId,
        until: Instant,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Invitation {
    part: Part,
    group: Option<Group>,
    counter: u64,
    /// Whom this coordinator has just appointed to each election.
    appointed: Timers<Name, NodeId>,
}

impl Invitation {
    pub fn new(disk: &Disk) -> Self {
        Self {
            part: Part::Unformed,
            group: None,
            counter: disk.state().groups,
            appointed: Timers::default(),
        }
    }

    fn reserve_ids(&self, context: &mut Context<'_>) {
        if context.disk.state().groups < self.counter + RESERVE / 2 {
            context.disk.edit().groups = self.counter + RESERVE;
        }
    }

    fn enter_group(&mut self, context: &mut Context<'_>, group: Group) {
        context.local.report(Event::Regrouped(group.clone()));
        self.group = Some(group);
    }

    /// Coordinates these members under a new id, and tells them.
    fn form(&mut self, context: &mut Context<'_>, mut coordinator: Coordinator) {
        self.reserve_ids(context);
        if self.counter >= context.disk.durable().groups {
            (self.part, self.group) = (Part::Unformed, None);
            return;
        }
        self.counter += 1;
        let me = context.local.id;
        let seated = |id: &NodeId| *id == me || coordinator.seats.contains_key(id);
        let group = Group {
            id: GroupId {
                coordinator: me,
                counter: self.counter,
            },
            members: (context.local.roster.ids().iter().copied())
                .filter(seated)
                .collect(),
        };
        coordinator
            .seats
            .values_mut()
            .for_each(|seat| seat.confirmed = false);
        coordinator.check(context, &group);
        self.enter_group(context, group);
        self.part = Part::Coordinator(coordinator);
    }

    fn form_alone(&mut self, context: &mut Context<'_>) {
        let local = &context.local;
        // The higher its rank, the sooner it invites, so that invitations rarely cross.
        let ahead = match seniority(context).leads {
            true => 0,
            false => local.ahead(local.roster.ranking(Name::DEFAULT_ELECTION)),
        };
        let coordinator = Coordinator {
            look_at: Some(local.now + local.timing.stagger(ahead + 1)),
            deferred: (local.quorum == Quorum::None).then(BTreeSet::new),
            ..Coordinator::default()
        };
        self.form(context, coordinator);
    }

    /// Leaves the present group for the inviter's, and brings along whoever follows this node.
    fn join(&mut self, context: &mut Context<'_>, inviter: NodeId) {
        if let (Part::Coordinator(own), Some(group)) = (&self.part, &self.group) {
            for &node in own.seats.keys().chain(&own.joiners) {
                send(context, node, InvitationMessage::Move(group.id, inviter));
            }
        }
        let lease = context.local.timing.lease;
        send(context, inviter, InvitationMessage::Accept(lease));
        let until = context.local.now + context.local.timing.patience();
        self.part = Part::Joining { inviter, until };
    }

    fn follow(&mut self, context: &mut Context<'_>, coordinator: NodeId, theirs: Seniority) {
        if seniority(context).leads && !outranks_me(context, coordinator, theirs) {
            return self.form_alone(context);
        }
        let until = context.local.now
            + Timing {
                lease: theirs.lease,
            }
            .silence();
        self.part = Part::Member { coordinator, until };
    }

    /// The coordinator that this node follows or is about to.
    fn superior(&self) -> Option<NodeId> {
        match self.part {
            Part::Joining { inviter: node, .. }
            | Part::Member {
                coordinator: node, ..
            } => Some(node),
            Part::Unformed | Part::Coordinator(_) => None,
        }
    }

    fn deferred(&mut self) -> Option<&mut BTreeSet<Name>> {
        match &mut self.part {
            Part::Coordinator(own) => own.deferred.as_mut(),
            _ => None,
        }
    }

    fn appoint(&mut self, context: &mut Context<'_>, election: &Name, asker: NodeId) {
        let me = context.local.id;
        let ranking = context.local.roster.ranking(election.as_str());
        let stands = context.stance(election) != Stance::Aside;
        let best = if stands && ranking.of(me) > ranking.of(asker) {
            me
        } else {
            asker
        };
        let earlier = self.appointed.get(election);
        if earlier.is_some_and(|earlier| ranking.of(*earlier) >= ranking.of(best)) {
            return;
        }
        let until = context.local.now + context.local.timing.answer();
        self.appointed.set(election.clone(), until, best);
        if best == me {
            context.nominate(election);
        } else {
            send(context, best, InvitationMessage::Appoint(election.clone()));
        }
    }

    fn handle_as_coordinator(
        &mut self,
        context: &mut Context<'_>,
        from: NodeId,
        message: InvitationMessage,
    ) {
        let (Part::Coordinator(own), Some(group)) = (&mut self.part, &self.group) else {
            return;
        };
        let (now, timing) = (context.local.now, context.local.timing);
        let probe = InvitationMessage::Probe(seniority(context), now);
        match message {
            InvitationMessage::Probe(theirs, _) if outranks_me(context, from, theirs) => {
                send(context, from, probe)
            }
            InvitationMessage::Probe(_, sent_at) => {
                send(
                    context,
                    from,
                    InvitationMessage::Invite(seniority(context), Some(sent_at)),
                );
            }
            InvitationMessage::Invite(theirs, echo) => {
                let proven = echo.is_some_and(|sent_at| now - sent_at < timing.patience());
                let alone = own.seats.is_empty() && !context.local.peers.is_suspect(from);
                if outranks_me(context, from, theirs) && (proven || alone) {
                    self.join(context, from);
                } else if echo.is_none() {
                    send(context, from, probe);
                }
            }
            InvitationMessage::Accept(lease) => {
                own.joiners.insert(from);
                let due = now + timing.answer().min(Timing { lease }.answer());
                own.merge_at = earliest([own.merge_at, Some(due)]);
            }
            InvitationMessage::Confirmed(id) | InvitationMessage::Checked(id) if id == group.id => {
                if let Some(seat) = own.seats.get_mut(&from) {
                    *seat = Seat {
                        heard_at: now,
                        confirmed: true,
                    };
                }
            }
            InvitationMessage::Ask(election) => self.appoint(context, &election, from),
            _ => {}
        }
    }

    fn handle_from_superior(
        &mut self,
        context: &mut Context<'_>,
        from: NodeId,
        message: InvitationMessage,
    ) {
        let current = self.group.as_ref().map(|group| group.id);
        let joining = matches!(self.part, Part::Joining { .. });
        let superseded = |id: GroupId| {
            current.is_some_and(|own| own.coordinator == id.coordinator && own.counter > id.counter)
        };
        match message {
            InvitationMessage::Move(id, inviter)
                if !superseded(id) && inviter != context.local.id =>
            {
                self.join(context, inviter);
            }
            InvitationMessage::Confirm(id, theirs, members)
                if id.coordinator == from && !superseded(id) =>
            {
                if current != Some(id) {
                    // While member lists differ, only this much of the group is known.
                    let known = || vec![context.local.id, from];
                    let members = members.members(&context.local.roster).unwrap_or_else(known);
                    self.enter_group(context, Group { id, members });
                }
                send(context, from, InvitationMessage::Confirmed(id));
                self.follow(context, from, theirs);
            }
            InvitationMessage::Check(id, theirs) if current == Some(id) && !joining => {
                send(context, from, InvitationMessage::Checked(id));
                self.follow(context, from, theirs);
            }
            InvitationMessage::Appoint(election) => context.nominate(&election),
            _ => {}
        }
    }
}

impl Coordinator {
    /// Shows this coordinator to every node outside its group.
    fn look(&mut self, context: &mut Context<'_>) {
        let (roster, own) = (context.local.roster.clone(), seniority(context));
        let (me, now) = (context.local.id, context.local.now);
        let ranking = roster.ranking(Name::DEFAULT_ELECTION);
        for &node in roster.ids() {
            if node == me || self.seats.contains_key(&node) || self.joiners.contains(&node) {
                continue;
            }
            let message = match own.leads || ranking.of(node) < ranking.of(me) {
                true => InvitationMessage::Invite(own, None),
                false => InvitationMessage::Probe(own, now),
            };
            send(context, node, message);
        }
        self.look_at = Some(now + context.local.timing.silence());
    }

    /// Tells each member that the group stands or, if it has not confirmed, what the group is.
    fn check(&mut self, context: &mut Context<'_>, group: &Group) {
        let own = seniority(context);
        let mut members = None;
        for (&node, seat) in &self.seats {
            let message = if seat.confirmed {
                InvitationMessage::Check(group.id, own)
            } else {
                let list = || MemberSet::new(&context.local.roster, group.members.iter().copied());
                InvitationMessage::Confirm(group.id, own, members.get_or_insert_with(list).clone())
            };
            send(context, node, message);
        }
        let next = context.local.now + context.local.timing.heartbeat();
        self.check_at = (!self.seats.is_empty()).then_some(next);
    }
}

impl Nominator for Invitation {
    fn start(&mut self, context: &mut Context<'_>, election: &Name) {
        if let Some(deferred) = self.deferred() {
            deferred.insert(election.clone());
            return;
        }
        match self.superior() {
            Some(coordinator) => send(
                context,
                coordinator,
                InvitationMessage::Ask(election.clone()),
            ),
            None => self.appoint(context, election, context.local.id),
        }
    }

    fn cancel(&mut self, election: &Name) {
        self.appointed.remove(election);
        if let Some(deferred) = self.deferred() {
            deferred.remove(election);
        }
    }

    fn handle_message(&mut self, context: &mut Context<'_>, from: NodeId, message: Nomination) {
        match (message, self.superior()) {
            (Nomination::Invitation(message), None) => {
                self.handle_as_coordinator(context, from, *message)
            }
            (Nomination::Invitation(message), Some(superior)) if superior == from => {
                self.handle_from_superior(context, from, *message);
            }
            _ => {}
        }
    }

    fn poll_timeout(&self) -> Option<Instant> {
        let part = match &self.part {
            Part::Unformed => None,
            Part::Coordinator(own) => earliest([own.merge_at, own.look_at, own.check_at]),
            Part::Joining { until, .. } | Part::Member { until, .. } => Some(*until),
        };
        earliest([part, self.appointed.next()])
    }

    fn handle_timeout(&mut self, context: &mut Context<'_>) {
        let (now, timing) = (context.local.now, context.local.timing);
        while self.appointed.pop(now).is_some() {}
        match (&mut self.part, &self.group) {
            (Part::Joining { until, .. } | Part::Member { until, .. }, _) if *until <= now => {
                self.form_alone(context)
            }
            (Part::Coordinator(own), Some(group)) => {
                let (check, before) = (fire(&mut own.check_at, now), own.seats.len());
                if check {
                    own.seats
                        .retain(|_, seat| now - seat.heard_at < timing.silence());
                }
                let mut changed = own.seats.len() < before;
                if fire(&mut own.merge_at, now) {
                    let seat = Seat {
                        heard_at: now,
                        confirmed: false,
                    };
                    own.seats
                        .extend(take(&mut own.joiners).into_iter().map(|node| (node, seat)));
                    changed = true;
                }
                let mut vacancies = None;
                if fire(&mut own.look_at, now) {
                    own.look(context);
                    vacancies = own.deferred.take();
                }
                if changed {
                    let own = take(own);
                    self.form(context, own);
                } else if check {
                    own.check(context, group);
                }
                for election in vacancies.iter().flatten() {
                    self.start(context, election);
                }
            }
            _ => {}
        }
    }

    fn refresh(&mut self, context: &mut Context<'_>) {
        let lost = match self.part {
            Part::Unformed => true,
            Part::Member { coordinator, .. } => context.local.peers.is_suspect(coordinator),
            Part::Coordinator(_) | Part::Joining { .. } => false,
        };
        if lost {
            self.form_alone(context);
        }
    }

    fn group(&self) -> Option<&Group> {
        self.group.as_ref()
    }

    fn describe(&self, _: &Name) -> Option<(&'static str, Option<Instant>)> {
        Some(match &self.part {
            Part::Unformed => return None,
            Part::Coordinator(own) if own.merge_at.is_some() => {
                ("gathering a merged group", own.merge_at)
            }
            Part::Coordinator(own) => ("coordinating its group", own.look_at),
            Part::Joining { until, .. } => ("waiting for its new group", Some(*until)),
            Part::Member { until, .. } => ("following its coordinator", Some(*until)),
        })
    }
}

fn seniority(context: &Context<'_>) -> Seniority {
    Seniority {
        leads: (context.stances)(Name::DEFAULT_ELECTION) == Stance::Leading,
        priority: context.local.priority(),
        lease: context.local.timing.lease,
    }
}

fn outranks_me(context: &Context<'_>, node: NodeId, theirs: Seniority) -> bool {
    let ranking = context.local.roster.ranking(Name::DEFAULT_ELECTION);
    let key = |node, seniority: Seniority| -> (bool, Rank) {
        (seniority.leads, ranking.stated(node, seniority.priority))
    };
    key(node, theirs) > key(context.local.id, seniority(context))
}

fn send(context: &mut Context<'_>, to: NodeId, message: InvitationMessage) {
    context.send(to, Nomination::Invitation(Box::new(message)));
}
