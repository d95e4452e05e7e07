//! Writes a scenario as text that reads back to the same scenario.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use doyen_core::Name;

use super::{
    Action, Bound, Condition, Expectation, Links, Measure, Nodes, Number, Operation, Ppm, Scenario,
    Setting, Start, Step, Trigger, Turn, View,
};

/// Shows a duration exactly, in one unit.
#[derive(Clone, Copy, Debug)]
pub struct Span(pub Duration);

impl Display for Span {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let nanos = self.0.as_nanos();
        let (digits, unit) = if (1..1_000_000_000).contains(&nanos) {
            (6, "ms")
        } else {
            (9, "s")
        };
        let scale = 10_u128.pow(digits);
        let fraction = format!(".{:01$}", nanos % scale, digits as usize);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        f.pad(&format!("{}{fraction}{unit}", nanos / scale))
    }
}

/// Shows numbers in their order, with each run of three or more as a range.
#[derive(Clone, Copy, Debug)]
pub struct Numbers<'a>(pub &'a [Number]);

impl Display for Numbers<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let runs = self.0.chunk_by(|a, b| a.checked_add(1) == Some(*b));
        let runs = runs.map(|run| match run {
            [first, _, .., last] => format!("{first}..{last}"),
            short => joined(short, ","),
        });
        f.pad(&joined(runs, ","))
    }
}

fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

/// ` WORD VALUE`, or nothing if the value is the one that goes without saying.
fn clause<T: PartialEq + Display>(word: &str, value: &T, default: &T) -> String {
    if value == default {
        String::new()
    } else {
        format!(" {word} {value}")
    }
}

fn duration_clause(word: &str, duration: Duration) -> String {
    if duration.is_zero() {
        String::new()
    } else {
        format!(" {word} {}", Span(duration))
    }
}

fn within(election: &Option<Name>) -> String {
    election
        .as_ref()
        .map_or_else(String::new, |name| format!(" in {name}"))
}

fn percent(share: Ppm) -> f64 {
    f64::from(share) / 10_000.0
}

fn word_for<T: PartialEq>(words: &[(&'static str, T)], value: &T) -> &'static str {
    words
        .iter()
        .find(|(_, known)| known == value)
        .map_or("unknown", |(word, _)| word)
}

impl Display for Scenario {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let plain = Self::new([]);
        if !self.title.is_empty() {
            writeln!(f, "title {}", self.title)?;
        }
        for line in &self.about {
            writeln!(f, "about {line}")?;
        }
        writeln!(f, "nodes {}", Numbers(&self.nodes))?;
        if !self.down.is_empty() {
            writeln!(f, "down {}", Numbers(&self.down))?;
        }
        writeln!(f, "algorithm {}\nquorum {}", self.algorithm, self.quorum)?;
        writeln!(f, "lease {}", Span(self.lease))?;
        if self.elections != plain.elections {
            writeln!(f, "elections {}", joined(&self.elections, ", "))?;
        }
        if self.seed != plain.seed {
            writeln!(f, "seed {}", self.seed)?;
        }
        if self.start == Start::Cold {
            writeln!(f, "start cold")?;
        }
        for action in &self.setup {
            // Without `on`, these three would read back as the scenario's own.
            let on = match action {
                Action::Set(
                    Nodes::All,
                    Setting::Algorithm(_) | Setting::Quorum(_) | Setting::Lease(_),
                ) => " on all",
                _ => "",
            };
            writeln!(f, "{action}{on}")?;
        }
        if !self.steps.is_empty() {
            writeln!(f, "\n{}", joined(&self.steps, "\n"))?;
        }
        self.end
            .map_or(Ok(()), |end| writeln!(f, "end {}", Span(end)))
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "at {} ", Span(self.at))?;
        if let Some(repeat) = self.repeat {
            write!(f, "repeat {} every {} ", repeat.times, Span(repeat.every))?;
        }
        if let Some(trigger) = &self.when {
            write!(f, "when {trigger}: ")?;
        }
        self.action.fmt(f)
    }
}

impl Display for Trigger {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sends(nodes, kind, to) => {
                write!(f, "{nodes} sends {kind}{}", clause("to", to, &Nodes::All))
            }
            Self::Receives(nodes, kind, from) => {
                write!(
                    f,
                    "{nodes} receives {kind}{}",
                    clause("from", from, &Nodes::All)
                )
            }
            Self::Writes(nodes) => write!(f, "{nodes} writes"),
            Self::HasWritten(nodes) => write!(f, "{nodes} has written"),
            Self::Nominated(nodes) => write!(f, "{nodes} is nominated"),
            Self::Elected(nodes) => write!(f, "{nodes} is elected"),
            Self::Ready(nodes) => write!(f, "{nodes} is ready"),
        }
    }
}

impl Display for Nodes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Listed(numbers) => Numbers(numbers).fmt(f),
            Self::All => f.pad("all"),
            Self::Leader => f.pad("leader"),
            Self::Followers => f.pad("followers"),
        }
    }
}

impl Display for Links {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {}",
            self.from,
            if self.both_ways { "<->" } else { "->" },
            self.to
        )
    }
}

impl Display for Action {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let on = |links| clause("on", links, &Links::ALL);
        match self {
            Self::Turn(turn, nodes) => write!(f, "{} {nodes}", word_for(&Turn::WORDS, turn)),
            Self::Set(nodes, setting) => write!(f, "{setting}{}", clause("on", nodes, &Nodes::All)),
            Self::Ask(nodes, operation, election) => {
                let via = clause("via", nodes, &Nodes::Leader);
                match operation {
                    Operation::Notice => write!(f, "notice {nodes}"),
                    Operation::Campaign => write!(f, "campaign {nodes}"),
                    Operation::Withdraw => write!(f, "withdraw {nodes}"),
                    Operation::Resign => write!(f, "resign {nodes}"),
                    Operation::Transfer(Some(to)) => write!(f, "transfer to {to}{via}"),
                    Operation::Transfer(None) => write!(f, "transfer{via}"),
                    Operation::Drain(node) => write!(f, "drain {node}{via}"),
                    Operation::Undrain(node) => write!(f, "undrain {node}{via}"),
                    Operation::Add(node) => write!(f, "add {node}{via}"),
                    Operation::Remove(node) => write!(f, "remove {node}{via}"),
                    Operation::Mark(Some(slot)) => write!(f, "mark {slot}{via}"),
                    Operation::Mark(None) => write!(f, "mark read{via}"),
                }?;
                f.write_str(&within(election))
            }
            Self::Partition(sides) => write!(f, "partition {}", joined(sides, " | ")),
            Self::Cut(Links {
                from,
                to: Nodes::All,
                both_ways: true,
            }) => write!(f, "isolate {from}"),
            Self::Cut(links) => write!(f, "cut {links}"),
            Self::Heal(links) if *links == Links::ALL => f.write_str("heal"),
            Self::Heal(links) => write!(f, "heal {links}"),
            Self::Shape(links, condition) => write!(f, "{condition}{}", on(links)),
            Self::Lose(kind, links) => write!(f, "lose {kind}{}", on(links)),
            Self::Recount => f.write_str("recount"),
            Self::Expect(expectation) => write!(f, "expect {expectation}"),
        }
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Delay { base, jitter } => {
                write!(
                    f,
                    "delay {}{}",
                    Span(base),
                    duration_clause("jitter", jitter)
                )
            }
            Self::Loss(share) => write!(f, "loss {}%", percent(share)),
            Self::Duplicate(share) => write!(f, "duplicate {}%", percent(share)),
        }
    }
}

impl Display for Setting {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Algorithm(algorithm) => write!(f, "algorithm {algorithm}"),
            Self::Quorum(quorum) => write!(f, "quorum {quorum}"),
            Self::Lease(lease) => write!(f, "lease {}", Span(*lease)),
            Self::Members(members) => write!(f, "members {}", Numbers(members)),
            Self::Priority(priority) => write!(f, "priority {priority}"),
            Self::OwnPriority(priority) => write!(f, "own-priority {priority}"),
            Self::Role(role) => write!(f, "role {role}"),
            Self::Preempt(Some(delay)) => write!(f, "preempt {}", Span(*delay)),
            Self::Preempt(None) => f.write_str("preempt never"),
            Self::Grace(grace) => write!(f, "grace {}", Span(*grace)),
            Self::TakeTurns(true) => f.write_str("take-turns"),
            Self::TakeTurns(false) => f.write_str("take-turns no"),
            Self::Campaigns(elections) if elections.is_empty() => f.write_str("campaigns none"),
            Self::Campaigns(elections) => write!(f, "campaigns {}", joined(elections, ", ")),
            Self::StopTime(time) => write!(f, "stop-time {}", Span(*time)),
            Self::Disk(Some(time)) => write!(f, "disk {}", Span(*time)),
            Self::Disk(None) => f.write_str("disk failing"),
            Self::Drift(drift) => write!(f, "drift {:+}%", percent(*drift)),
            Self::WallClock(millis) => {
                let sign = if *millis < 0 { '-' } else { '+' };
                write!(
                    f,
                    "wall-clock {sign}{}",
                    Span(Duration::from_millis(millis.unsigned_abs()))
                )
            }
        }
    }
}

impl Display for Expectation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Leaders(leaders, election) => match leaders[..] {
                [] => write!(f, "no leader{}", within(election)),
                [leader] => write!(f, "leader {leader}{}", within(election)),
                _ => write!(f, "leaders {}{}", Numbers(leaders), within(election)),
            },
            Self::OneLeader(among, election) => {
                write!(
                    f,
                    "one leader{}{}",
                    clause("among", among, &Nodes::All),
                    within(election)
                )
            }
            Self::Groups(groups) => {
                write!(
                    f,
                    "groups {}",
                    joined(groups.iter().map(|group| Numbers(group)), " | ")
                )
            }
            Self::Promises => f.write_str("promises"),
            Self::NewGroups(since) => write!(f, "new groups{}", duration_clause("since", *since)),
            Self::Count(Bound::Exactly(0), measure) => write!(f, "no {measure}"),
            Self::Count(Bound::Exactly(count), measure) => write!(f, "{count} {measure}"),
            Self::Count(Bound::AtMost(count), measure) => write!(f, "at most {count} {measure}"),
            Self::Count(Bound::AtLeast(count), measure) => write!(f, "at least {count} {measure}"),
            Self::Node(nodes, view) => write!(f, "node {nodes} {view}"),
        }
    }
}

impl Display for Measure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sent(Some(kind)) => write!(f, "{kind} sent"),
            Self::Sent(None) => f.write_str("sent"),
            Self::Delivered(Some(kind)) => write!(f, "{kind} delivered"),
            Self::Delivered(None) => f.write_str("delivered"),
            Self::Messages => f.write_str("messages"),
            Self::Changes(since, election) => {
                write!(
                    f,
                    "changes{}{}",
                    duration_clause("since", *since),
                    within(election)
                )
            }
            Self::Backstops => f.write_str("backstops"),
            Self::Overlaps => f.write_str("overlaps"),
            Self::Marks => f.write_str("marks"),
            Self::Refusals => f.write_str("refusals"),
        }
    }
}

impl Display for View {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Standing(_) | Self::Hindrance(_) => {
                write!(f, "is {}", word_for(&Self::WORDS, self))
            }
            Self::Follows(leader, election) => write!(f, "follows {leader}{}", within(election)),
            Self::Voters(voters) => write!(f, "has voters {}", Numbers(voters)),
            Self::Awaits(nodes) => write!(f, "awaits {}", Numbers(nodes)),
            Self::CannotReach(nodes) => write!(f, "cannot reach {}", Numbers(nodes)),
            Self::DisagreesWith(nodes) => write!(f, "disagrees with {}", Numbers(nodes)),
        }
    }
}
