//! The record of a run, for reading and drawing. Every time is true time since the scenario's zero.

use std::time::Duration;

use doyen_core::{Class, Standing};

use crate::{Action, GroupView, Number};

/// How much of the traffic is shown. Each level takes in those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// The messages that textbooks count.
    #[default]
    Algorithm,
    /// Claims, grants and releases too, operators' requests and Ring's acknowledgements.
    Lease,
    /// Heartbeats and greetings too.
    Heartbeats,
}

impl Detail {
    /// The least detail at which a class of messages shows.
    pub fn of(class: Class) -> Self {
        match class {
            Class::Algorithm => Self::Algorithm,
            Class::HopAck | Class::Lease | Class::Operation => Self::Lease,
            Class::Heartbeat => Self::Heartbeats,
        }
    }
}

/// All that was recorded. Each list is in the order of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    /// The story, a step at a time.
    pub beats: Vec<Beat>,
    /// The messages.
    pub flights: Vec<Flight>,
    /// What the scenario did, with its nodes as numbers.
    pub actions: Vec<(Duration, Action)>,
    /// Each time that a node went up or down, froze or thawed. All have an entry at time zero.
    pub lives: Vec<(Duration, Number, Life)>,
    /// Each group as its coordinator formed it.
    pub groups: Vec<(Duration, GroupView)>,
    /// Each change of a node's state, if that was asked for. All have an entry at time zero.
    pub states: Vec<(Duration, Number, State)>,
    /// After each change of links, every sender and receiver between which nothing passes.
    /// Recorded with the states.
    pub cuts: Vec<(Duration, Vec<(Number, Number)>)>,
}

/// One step of the story: what a node takes in and what it does about it, or an action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Beat {
    /// When.
    pub at: Duration,
    /// The node that the clauses are about. With none, the one clause is a whole sentence.
    pub node: Option<Number>,
    /// Each clause, with the least detail at which it shows.
    pub clauses: Vec<(Detail, String)>,
}

impl Beat {
    /// The step as a sentence, if any of it shows at this detail.
    pub fn sentence(&self, detail: Detail) -> Option<String> {
        let shown = self.clauses.iter().filter(|(least, _)| *least <= detail);
        let shown: Vec<&str> = shown.map(|(_, clause)| clause.as_str()).collect();
        let subject = self.node.map(|node| format!("{node} ")).unwrap_or_default();
        Some(match shown.split_last()? {
            (only, []) => format!("{subject}{only}."),
            (last, [first]) => format!("{subject}{first} and {last}."),
            (last, rest) => format!("{subject}{}, and {last}.", rest.join(", ")),
        })
    }
}

/// One message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flight {
    /// The sender.
    pub from: Number,
    /// The receiver.
    pub to: Number,
    /// Its kind, in lower case.
    pub kind: &'static str,
    /// What it is for.
    pub class: Class,
    /// What it carries, such as the list of a ring token in the order of visits. Often empty.
    pub note: String,
    /// When it left.
    pub sent: Duration,
    /// When it arrives, or would have.
    pub arrives: Duration,
    /// What became of it.
    pub fate: Fate,
    /// Whether the network made it, by doubling the one before.
    pub copy: bool,
    /// Its size, if bytes are counted.
    pub bytes: usize,
}

impl Flight {
    /// Its kind in capitals, and its note.
    pub fn label(&self) -> String {
        format!("{} {}", self.kind.to_uppercase(), self.note)
            .trim_end()
            .to_owned()
    }
}

/// What became of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It reached its node.
    Delivered,
    /// The network dropped it.
    Lost,
    /// Its link was cut.
    Cut,
    /// Its node was down.
    ReceiverDown,
    /// The run ended first.
    InFlight,
}

/// Whether a node runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    /// It runs.
    Up,
    /// It is frozen.
    Paused,
    /// It does not.
    Down,
}

/// A node as it is, in the scenario's first election. Of one that is down, all is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// How far it has come since it started.
    pub standing: Option<Standing>,
    /// What it is doing, in a few words.
    pub activity: Option<&'static str>,
    /// When that runs out.
    pub timer: Option<Duration>,
    /// The leader that it knows of.
    pub follows: Option<Number>,
    /// Its Invitation group.
    pub group: Option<GroupView>,
}
