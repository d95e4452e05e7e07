//! The promises that span a whole run. Overlap is judged where work starts, by the world.

use doyen_core::{GroupId, Mark, Term};
use rustc_hash::FxHashMap;

use crate::{FailureKind, Number};

pub(crate) type Verdict = Result<(), (FailureKind, String)>;

/// When a group was formed, and its place among its coordinator's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Formed {
    pub at: u64,
    pub serial: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Checker {
    /// By election.
    tokens: FxHashMap<usize, (Term, Number)>,
    /// By election, every mark that a request was told it raised.
    marks: FxHashMap<usize, Vec<Mark>>,
    pub groups: FxHashMap<GroupId, Formed>,
    groups_formed: FxHashMap<Number, u64>,
}

impl Checker {
    pub fn token(&mut self, election: usize, node: Number, term: Term) -> Verdict {
        match self.tokens.insert(election, (term, node)) {
            Some((last, holder)) if last >= term => Err((
                FailureKind::TokenOrder,
                format!("{node} leads with token {term}, after {holder} led with {last}"),
            )),
            _ => Ok(()),
        }
    }

    pub fn last_token(&self, election: usize) -> Option<Term> {
        self.tokens.get(&election).map(|(term, _)| *term)
    }

    pub fn highest_mark(&self, election: usize) -> Option<Mark> {
        self.marks.get(&election)?.iter().max().copied()
    }

    pub fn marks_raised(&self) -> usize {
        self.marks.values().map(Vec::len).sum()
    }

    /// A request for `asked` succeeded and `found` a mark. `known` had succeeded before it began.
    pub fn mark(
        &mut self,
        election: usize,
        asked: Option<Mark>,
        known: Option<Mark>,
        found: Option<Mark>,
    ) -> Verdict {
        let broken = |text| Err((FailureKind::Mark, text));
        if let Some(known) = known.filter(|known| found < Some(*known)) {
            return broken(format!("mark {} was raised and then forgotten", known.slot));
        }
        let Some(asked) = asked else { return Ok(()) };
        let raised = self.marks.entry(election).or_default();
        if raised.contains(&asked) {
            return broken(format!("mark {} was raised twice", asked.slot));
        }
        if Some(asked) < known {
            return broken(format!("mark {} was raised after a higher one", asked.slot));
        }
        raised.push(asked);
        Ok(())
    }

    pub fn next_serial(&self, coordinator: Number) -> u64 {
        self.groups_formed
            .get(&coordinator)
            .map_or(1, |formed| formed + 1)
    }

    pub fn group_formed(&mut self, id: GroupId, coordinator: Number, at: u64) -> Verdict {
        let serial = self.groups_formed.entry(coordinator).or_default();
        *serial += 1;
        match self.groups.insert(
            id,
            Formed {
                at,
                serial: *serial,
            },
        ) {
            Some(_) => {
                let text = format!("{coordinator} uses the group id {} again", id.counter);
                Err((FailureKind::GroupId, text))
            }
            None => Ok(()),
        }
    }
}
