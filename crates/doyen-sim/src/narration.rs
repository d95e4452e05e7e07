//! A scenario's actions as sentences.

use crate::{Action, Condition, Links, Nodes, Operation, Turn};

/// The action as a sentence without its full stop. Its nodes are listed, or are all.
pub(crate) fn narrate(action: &Action) -> String {
    match action {
        Action::Turn(turn, nodes) => {
            let (one, many) = match turn {
                Turn::Crash => ("crashes", "crash"),
                Turn::Kill => ("is killed", "are killed"),
                Turn::Stop => ("is told to stop", "are told to stop"),
                Turn::Restart => ("is told to restart", "are told to restart"),
                Turn::Recover => ("recovers", "recover"),
                Turn::Wipe => ("loses its disk", "lose their disks"),
                Turn::Pause => ("freezes", "freeze"),
                Turn::Resume => ("thaws", "thaw"),
                Turn::Reload => ("reloads its member list", "reload their member lists"),
                Turn::Refound => ("founds a new cluster", "found a new cluster"),
            };
            subject(nodes, one, many)
        }
        Action::Ask(nodes, operation, election) => {
            let asked = |what: String| subject(nodes, "is", "are") + " asked to " + &what;
            let sentence = match operation {
                Operation::Notice => {
                    subject(nodes, "notices", "notice") + " that the leader is gone"
                }
                Operation::Campaign => subject(nodes, "stands", "stand"),
                Operation::Withdraw => subject(nodes, "withdraws", "withdraw"),
                Operation::Resign => subject(nodes, "resigns", "resign"),
                Operation::Transfer(Some(to)) => asked(format!("move the lead to {to}")),
                Operation::Transfer(None) => asked("move the lead".into()),
                Operation::Drain(node) => asked(format!("drain {node}")),
                Operation::Undrain(node) => asked(format!("undrain {node}")),
                Operation::Add(node) => asked(format!("add the voter {node}")),
                Operation::Remove(node) => asked(format!("remove the voter {node}")),
                Operation::Mark(Some(slot)) => asked(format!("raise the mark to {slot}")),
                Operation::Mark(None) => asked("read the mark".into()),
            };
            sentence
                + &election
                    .as_ref()
                    .map(|name| format!(" in {name}"))
                    .unwrap_or_default()
        }
        Action::Set(nodes, setting) => format!("{} `{setting}`", subject(nodes, "gets", "get")),
        Action::Partition(sides) => {
            let sides: Vec<String> = sides.iter().map(|side| format!("{{{side}}}")).collect();
            let rest = if sides.len() == 1 {
                " and the rest"
            } else {
                ""
            };
            format!("The network splits into {}{rest}", sides.join(" and "))
        }
        Action::Cut(Links {
            from,
            to: Nodes::All,
            both_ways: true,
        }) => subject(from, "is", "are") + " cut off",
        Action::Cut(links) => format!("Nothing passes{}", route(links)),
        Action::Heal(links) => format!("The network heals{}", route(links)),
        Action::Shape(links, condition) => {
            let now = match condition {
                Condition::Delay { .. } => "has a",
                Condition::Loss(_) | Condition::Duplicate(_) => "has",
            };
            format!("The network now {now} `{condition}`{}", route(links))
        }
        Action::Lose(kind, links) => {
            format!(
                "The next {}{} will be lost",
                kind.to_uppercase(),
                route(links)
            )
        }
        Action::Recount => "The counts start again".to_owned(),
        Action::Expect(_) => action.to_string(),
    }
}

fn subject(nodes: &Nodes, one: &str, many: &str) -> String {
    match nodes {
        Nodes::Listed(numbers) if numbers.is_empty() => format!("Nobody {one}"),
        Nodes::Listed(numbers) if numbers.len() == 1 => format!("{nodes} {one}"),
        Nodes::All => format!("All {many}"),
        _ => format!("{nodes} {many}"),
    }
}

fn route(links: &Links) -> String {
    match links {
        _ if *links == Links::ALL => String::new(),
        Links {
            from,
            to,
            both_ways: true,
        } => format!(" between {from} and {to}"),
        Links {
            from,
            to,
            both_ways: false,
        } => format!(" from {from} to {to}"),
    }
}
