//! Nomination: who *should* lead. An algorithm may be wrong for a while, at no cost to safety.

mod bully;
mod invitation;
mod ring;

use crate::disk::Disk;
use crate::local::Local;
use crate::{Algorithm, Group, Instant, Message, Name, NodeId, Nomination};

/// This node's part in one election.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Stance {
    /// It is no candidate, cannot lead, or has no right to unseat the leader that it hears.
    #[default]
    Aside,
    Willing,
    Claiming,
    Leading,
}

/// What an algorithm may see and do.
pub(crate) struct Context<'a> {
    pub local: &'a mut Local,
    pub disk: &'a mut Disk,
    pub stances: &'a dyn Fn(&str) -> Stance,
    /// The elections in which the algorithm has chosen this node.
    pub nominated: Vec<Name>,
}

impl Context<'_> {
    fn stance(&self, election: &Name) -> Stance {
        (self.stances)(election.as_str())
    }

    fn send(&mut self, to: NodeId, message: Nomination) {
        self.local.send(to, Message::Nomination(message));
    }

    fn nominate(&mut self, election: &Name) {
        self.nominated.push(election.clone());
    }
}

/// An election algorithm.
pub(crate) trait Nominator {
    /// This node is a candidate and finds the election vacant. It is told again while that lasts.
    fn start(&mut self, context: &mut Context<'_>, election: &Name);

    /// The election has a leader, or its vacancy is a new one.
    fn cancel(&mut self, election: &Name);

    /// Messages of other algorithms are ignored.
    fn handle_message(&mut self, context: &mut Context<'_>, from: NodeId, message: Nomination);

    fn poll_timeout(&self) -> Option<Instant>;

    fn handle_timeout(&mut self, context: &mut Context<'_>);

    /// Something has changed about this node or about who answers it.
    fn refresh(&mut self, _context: &mut Context<'_>) {}

    fn group(&self) -> Option<&Group> {
        None
    }

    /// Where this node is in the algorithm, in a few words, and until when it waits.
    fn describe(&self, election: &Name) -> Option<(&'static str, Option<Instant>)>;
}

/// One of the three. An enum, not a box, so that a node stays a plain value to clone and compare.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AnyNominator {
    Bully(bully::Bully),
    Ring(ring::Ring),
    Invitation(Box<invitation::Invitation>),
}

impl AnyNominator {
    pub fn new(algorithm: Algorithm, disk: &Disk) -> Self {
        match algorithm {
            Algorithm::Bully => Self::Bully(bully::Bully::default()),
            Algorithm::Ring => Self::Ring(ring::Ring::default()),
            Algorithm::Invitation => Self::Invitation(Box::new(invitation::Invitation::new(disk))),
        }
    }

    pub fn get(&self) -> &dyn Nominator {
        match self {
            Self::Bully(bully) => bully,
            Self::Ring(ring) => ring,
            Self::Invitation(invitation) => &**invitation,
        }
    }

    pub fn get_mut(&mut self) -> &mut dyn Nominator {
        match self {
            Self::Bully(bully) => bully,
            Self::Ring(ring) => ring,
            Self::Invitation(invitation) => &mut **invitation,
        }
    }
}
