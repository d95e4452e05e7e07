//! Reads nodes, links, elections and kinds of message, and checks that they exist.

use doyen_core::{Message, Name};

use super::Line;
use super::words::Parsed;
use crate::{Links, Nodes, Number, Numbers, Scenario};

impl Line<'_> {
    pub(super) fn kind(&mut self) -> Parsed<String> {
        if Message::KINDS.contains(&self.words.peek()) {
            return Ok(self.words.take());
        }
        Err(self
            .words
            .wanted(format!("a kind of message ({})", Message::KINDS.join(", "))))
    }

    pub(super) fn election_list(&mut self) -> Parsed<Vec<Name>> {
        let mut elections: Vec<Name> = Vec::new();
        while elections.is_empty() || !self.words.peek().is_empty() {
            let position = self.words.position();
            let election = self.words.choice()?;
            if elections.contains(&election) {
                return Err(self.words.wrong(position, "this election is listed twice"));
            }
            if elections.len() == Scenario::MAX_ELECTIONS {
                let limit = format!("a scenario has at most {} elections", elections.len());
                return Err(self.words.wrong(position, limit));
            }
            elections.push(election);
            self.words.eat(",");
        }
        Ok(elections)
    }

    pub(super) fn known_election(&mut self) -> Parsed<Name> {
        if !self
            .scenario
            .elections
            .iter()
            .any(|name| name.as_str() == self.words.peek())
        {
            return Err(self.words.wanted("a name from the `elections` line"));
        }
        self.words.choice()
    }

    pub(super) fn election(&mut self) -> Parsed<Option<Name>> {
        self.words
            .eat("in")
            .then(|| self.known_election())
            .transpose()
    }

    pub(super) fn numbers(&mut self) -> Parsed<Vec<Number>> {
        let position = self.words.position();
        let numbers = self.words.numbers()?;
        let nodes = &self.scenario.nodes;
        if let Some(stranger) = numbers.iter().find(|n| nodes.binary_search(n).is_err()) {
            let message = format!(
                "there is no node {stranger}: the nodes are {}",
                Numbers(nodes)
            );
            return Err(self.words.wrong(position, message));
        }
        Ok(numbers)
    }

    pub(super) fn number(&mut self) -> Parsed<Number> {
        let position = self.words.position();
        match self.numbers()?[..] {
            [number] => Ok(number),
            _ => Err(self.words.wrong(position, "name one node here")),
        }
    }

    pub(super) fn nodes(&mut self) -> Parsed<Nodes> {
        Ok(if self.words.eat_any(&["all", "any"]) {
            Nodes::All
        } else if self.words.eat_any(&["leader", "leaders"]) {
            Nodes::Leader
        } else if self.words.eat("followers") {
            Nodes::Followers
        } else if self.words.at_digit() {
            Nodes::Listed(self.numbers()?)
        } else {
            return Err(self
                .words
                .wanted("nodes, such as 3, 1..5, all, leader or followers"));
        })
    }

    pub(super) fn nodes_after(&mut self, word: &str) -> Parsed<Nodes> {
        if self.words.eat(word) {
            self.nodes()
        } else {
            Ok(Nodes::All)
        }
    }

    pub(super) fn sides<T>(&mut self, side: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut sides = vec![side(self)?];
        while self.words.eat("|") {
            sides.push(side(self)?);
        }
        Ok(sides)
    }

    pub(super) fn links(&mut self) -> Parsed<Links> {
        let from = self.nodes()?;
        let both_ways = self.words.eat("<->");
        if !both_ways && !self.words.eat("->") {
            return Err(self.words.wanted("`<->` for both ways or `->` for one"));
        }
        Ok(Links {
            from,
            to: self.nodes()?,
            both_ways,
        })
    }

    pub(super) fn links_on(&mut self) -> Parsed<Links> {
        if self.words.eat("on") {
            self.links()
        } else {
            Ok(Links::ALL)
        }
    }
}
