//! Reads what follows `expect`.

use super::Line;
use super::words::Parsed;
use crate::{Bound, Expectation, Measure, View};

impl Line<'_> {
    pub(super) fn expectation(&mut self) -> Parsed<Expectation> {
        Ok(if self.words.eat("no leader") {
            Expectation::Leaders(Vec::new(), self.election()?)
        } else if self.words.eat_any(&["one leader", "1 leader"]) {
            Expectation::OneLeader(self.nodes_after("among")?, self.election()?)
        } else if self.words.eat_any(&["leader", "leaders"]) {
            Expectation::Leaders(self.numbers()?, self.election()?)
        } else if self.words.eat_any(&["group", "groups"]) {
            Expectation::Groups(self.sides(Self::numbers)?)
        } else if self.words.eat("promises") {
            Expectation::Promises
        } else if self.words.eat("new groups") {
            Expectation::NewGroups(self.duration_after("since")?)
        } else if self.words.eat_any(&["node", "nodes"]) {
            Expectation::Node(self.nodes()?, self.view()?)
        } else {
            Expectation::Count(self.bound()?, self.measure()?)
        })
    }

    fn bound(&mut self) -> Parsed<Bound> {
        Ok(if self.words.eat("no") {
            Bound::Exactly(0)
        } else if self.words.eat("at most") {
            Bound::AtMost(self.words.value("a count")?)
        } else if self.words.eat("at least") {
            Bound::AtLeast(self.words.value("a count")?)
        } else {
            Bound::Exactly(
                self.words
                    .value("leader, one leader, groups, node or a count")?,
            )
        })
    }

    fn measure(&mut self) -> Parsed<Measure> {
        let of_kind = matches!(self.words.peek_at(1), "sent" | "delivered");
        let kind = of_kind.then(|| self.kind()).transpose()?;
        let unknown = self
            .words
            .wanted("sent, delivered, messages, changes, backstops, overlaps, marks or refusals");
        Ok(match self.words.take().trim_end_matches('s') {
            "sent" => Measure::Sent(kind),
            "delivered" => Measure::Delivered(kind),
            "message" => Measure::Messages,
            "change" => Measure::Changes(self.duration_after("since")?, self.election()?),
            "backstop" => Measure::Backstops,
            "overlap" => Measure::Overlaps,
            "mark" => Measure::Marks,
            "refusal" => Measure::Refusals,
            _ => return Err(unknown),
        })
    }

    fn view(&mut self) -> Parsed<View> {
        Ok(if self.words.eat_any(&["is", "are"]) {
            let found = View::WORDS
                .into_iter()
                .find(|(word, _)| self.words.eat(word));
            let words = || View::WORDS.map(|(word, _)| word).join(", ");
            found
                .ok_or_else(|| self.words.wanted(format!("one of {}", words())))?
                .1
        } else if self.words.eat_any(&["follows", "follow"]) {
            View::Follows(self.number()?, self.election()?)
        } else if self.words.eat_any(&["has voters", "have voters"]) {
            View::Voters(self.numbers()?)
        } else if self.words.eat_any(&["awaits", "await"]) {
            View::Awaits(self.numbers()?)
        } else if self.words.eat("cannot reach") {
            View::CannotReach(self.numbers()?)
        } else if self.words.eat_any(&["disagrees with", "disagree with"]) {
            View::DisagreesWith(self.numbers()?)
        } else {
            let views = "is, follows, has voters, awaits, cannot reach or disagrees with";
            return Err(self.words.wanted(views));
        })
    }
}
