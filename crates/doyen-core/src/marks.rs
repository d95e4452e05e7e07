//! Durable high-water marks, one for each election. Schedules record their slots in them.

use std::collections::BTreeMap;

use minicbor::{Decode, Encode};

use crate::{Name, Refusal, RequestId};

/// How far some recurring work has come. Marks are ordered by slot, then by stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode)]
pub struct Mark {
    /// Which occurrence, such as the second at which it was due.
    #[n(0)]
    pub slot: u64,
    /// How far that occurrence has come.
    #[n(1)]
    pub stage: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
struct Entry {
    #[n(0)]
    mark: Mark,
    /// The request that set it and the mark before that, so that a repeat gets the same answer.
    #[n(1)]
    origin: Option<(RequestId, Option<Mark>)>,
}

/// One node's marks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Encode, Decode)]
#[cbor(transparent)]
pub struct Marks(BTreeMap<Name, Entry>);

impl Marks {
    /// The most elections that may have a mark. All of them are rewritten with each change.
    pub const MAX: usize = 4096;

    pub(crate) fn get(&self, election: &Name) -> Option<Mark> {
        self.0.get(election).map(|entry| entry.mark)
    }

    /// The mark before a request, if that request may set this one. Only one request ever may.
    pub(crate) fn admit(
        &self,
        election: &Name,
        mark: Mark,
        request: RequestId,
    ) -> Result<Option<Mark>, Refusal> {
        match self.0.get(election) {
            Some(Entry {
                origin: Some((by, before)),
                ..
            }) if *by == request => Ok(*before),
            Some(entry) if entry.mark >= mark => Err(Refusal::MarkTaken(entry.mark)),
            None if self.0.len() >= Self::MAX => Err(Refusal::TooManyMarks),
            entry => Ok(entry.map(|entry| entry.mark)),
        }
    }

    pub(crate) fn set(&mut self, election: &Name, mark: Mark, request: RequestId) {
        let origin = Some((request, self.get(election)));
        self.0.insert(election.clone(), Entry { mark, origin });
    }

    /// Raises each mark to another node's.
    pub(crate) fn merge(&mut self, other: &Self) {
        for (election, &Entry { mark, .. }) in &other.0 {
            if self.get(election) < Some(mark) {
                self.0
                    .insert(election.clone(), Entry { mark, origin: None });
            }
        }
    }
}
