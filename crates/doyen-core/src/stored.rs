//! What a node keeps across restarts. The numbers on the fields are the state format.

use std::sync::Arc;
use std::time::Duration;

use minicbor::{Decode, Decoder, Encode, Encoder, decode, encode};

use crate::{BootId, ClusterId, Marks, Member, Roster, Term};

/// A node's durable state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Stored {
    /// Present once the node is fit to vote: it founded the cluster, or has finished joining.
    #[n(0)]
    pub(crate) charter: Option<Charter>,
    /// No term that the node has granted is higher.
    #[n(1)]
    pub(crate) ceiling: Term,
    /// No promise that the node may still owe is longer.
    #[n(2)]
    pub(crate) longest: Duration,
    /// No group that the node has formed has a higher counter.
    #[n(3)]
    pub(crate) groups: u64,
    #[n(4)]
    pub(crate) drained: bool,
    #[n(5)]
    pub(crate) marks: Marks,
    #[n(6)]
    pub(crate) acceptor: Acceptor,
    /// The cluster that the node was recovered from, and must not drift back into.
    #[n(7)]
    pub(crate) abandoned: Option<ClusterId>,
}

impl Stored {
    /// Leaves the cluster, so that the survivors of a lost majority can found a new one.
    ///
    /// `wall` is the time since 1970. Terms will go on above those of the old cluster.
    pub fn recover(self, wall: Duration) -> Self {
        Self {
            abandoned: self.cluster().or(self.abandoned),
            charter: None,
            ceiling: self.ceiling.beyond_the_unknown(wall),
            acceptor: Acceptor::default(),
            ..self
        }
    }

    /// The cluster that this state belongs to.
    pub fn cluster(&self) -> Option<ClusterId> {
        self.charter.as_ref().map(|charter| charter.id.cluster)
    }
}

impl Term {
    /// One term for each microsecond since 1970: far more than any cluster uses up.
    pub(crate) fn from_wall(wall: Duration) -> Self {
        Self::default().plus(u64::try_from(wall.as_micros()).unwrap_or(u64::MAX))
    }

    /// A floor for when the voters that granted the latest terms have all lost their state.
    ///
    /// It is above those terms if the wall clock is right, and also if fewer than four billion
    /// were used since this one.
    pub(crate) fn beyond_the_unknown(self, wall: Duration) -> Self {
        self.plus(1 << 32).max(Self::from_wall(wall))
    }
}

/// One voter set of one cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct CharterId {
    /// The cluster.
    #[n(0)]
    pub cluster: ClusterId,
    /// How many times its voter set has changed.
    #[n(1)]
    pub version: u64,
}

impl CharterId {
    /// Whether a node under `own` should ask a node under `theirs` for its voter set.
    pub(crate) fn lags(own: Option<Self>, theirs: Option<Self>) -> bool {
        theirs.is_some_and(|theirs| {
            own.is_none_or(|own| own.cluster == theirs.cluster && own.version < theirs.version)
        })
    }
}

/// A voter set, with what it inherits from the one before.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Charter {
    #[n(0)]
    pub(crate) id: CharterId,
    #[n(1)]
    pub(crate) voters: Voters,
    /// Every term granted under it is higher.
    #[n(2)]
    pub(crate) floor: Term,
    /// The marks of a majority of the set before. They move to each node's own when it adopts this.
    #[n(3)]
    pub(crate) marks: Marks,
}

/// The voting members of a roster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Voters(pub(crate) Arc<Roster>);

impl Voters {
    pub(crate) fn members(&self) -> impl Iterator<Item = &Member> {
        self.0.members().iter().filter(|member| member.role.votes())
    }
}

impl<C> Encode<C> for Voters {
    fn encode<W: encode::Write>(
        &self,
        encoder: &mut Encoder<W>,
        context: &mut C,
    ) -> Result<(), encode::Error<W::Error>> {
        self.members().collect::<Vec<_>>().encode(encoder, context)
    }
}

impl<'b, C> Decode<'b, C> for Voters {
    fn decode(decoder: &mut Decoder<'b>, context: &mut C) -> Result<Self, decode::Error> {
        let roster = Roster::new(Vec::decode(decoder, context)?).map_err(decode::Error::message)?;
        Ok(Self(Arc::new(roster)))
    }
}

/// The number of a Paxos proposal. No two proposers share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Proposal {
    #[n(0)]
    pub(crate) number: u64,
    #[n(1)]
    pub(crate) proposer: BootId,
}

/// A voter's part in choosing the voter set that follows its present one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Acceptor {
    #[n(0)]
    pub(crate) heeded: Option<Proposal>,
    #[n(1)]
    pub(crate) accepted: Option<(Proposal, Charter)>,
}
