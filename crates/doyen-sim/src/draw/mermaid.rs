//! A run as a Mermaid sequence diagram.

use std::time::Duration;

use super::{Undrawable, drawable, rounded};
use crate::narration::narrate;
use crate::{Action, Fate, Nodes, Numbers, Report, Scenario};

/// Writes the messages of the run's trace in the order of their sending.
///
/// # Errors
///
/// If the run has no trace, or is too large to read as a picture.
pub fn mermaid(scenario: &Scenario, report: &Report) -> Result<String, Undrawable> {
    let trace = drawable(scenario, report)?;
    let note = |over: &[_], at: Duration, text: &str| {
        let over = match over {
            [first, .., last] => format!("n{first},n{last}"),
            one => format!("n{}", Numbers(one)),
        };
        (
            at,
            format!(
                "Note over {over}: {}",
                escaped(&format!("{}: {text}", rounded(at)))
            ),
        )
    };
    // At one instant, causes come before messages, and results after them.
    let mut lines = Vec::new();
    for (at, action) in &trace.actions {
        let over = match action {
            Action::Turn(_, Nodes::Listed(nodes)) | Action::Ask(Nodes::Listed(nodes), ..)
                if !nodes.is_empty() =>
            {
                nodes
            }
            _ => &scenario.nodes,
        };
        lines.push(note(over, *at, &narrate(action)));
    }
    for (at, group) in &trace.groups {
        let text = format!("group {} of {}", group.id(), Numbers(&group.members));
        lines.push(note(&[group.coordinator], *at, &text));
    }
    for flight in &trace.flights {
        let arrow = if flight.fate == Fate::Delivered {
            "->>"
        } else {
            "--x"
        };
        lines.push((
            flight.sent,
            format!(
                "n{}{arrow}n{}: {}",
                flight.from,
                flight.to,
                escaped(&flight.label())
            ),
        ));
    }
    for work in &report.leaderships {
        let within = if scenario.elections.len() > 1 {
            format!(" {}", work.election)
        } else {
            String::new()
        };
        let tell = |at, verb| note(&[work.node], at, &format!("{} {verb}{within}", work.node));
        lines.extend(work.began.map(|at| tell(at, "leads")));
        lines.extend(work.ended.map(|(at, _)| tell(at, "no longer leads")));
    }
    lines.sort_by_key(|(at, _)| *at);
    let title = (!scenario.title.is_empty()).then(|| format!("title {}", escaped(&scenario.title)));
    let participants = scenario
        .nodes
        .iter()
        .map(|node| format!("participant n{node} as {node}"));
    let body = title
        .into_iter()
        .chain(participants)
        .chain(lines.into_iter().map(|(_, line)| line));
    Ok(body.fold("sequenceDiagram\n".to_owned(), |text, line| {
        text + "    " + &line + "\n"
    }))
}

/// Mermaid reads markup, statements and directives in text, but not in its entity codes.
fn escaped(text: &str) -> String {
    let shown = |c: char| match c.is_alphanumeric() || " .,:-()[]'".contains(c) {
        true => c.to_string(),
        false => format!("#{};", u32::from(c)),
    };
    text.chars().map(shown).collect()
}
