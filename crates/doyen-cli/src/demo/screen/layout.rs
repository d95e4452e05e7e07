//! The rows of the screen.

use std::time::Duration;

use crossterm::style::{Color, StyledContent, Stylize};

use super::{KEYS, Screen};
use crate::demo::snapshot::{Condition, Failover, Snapshot, measured};

/// The time that one column of a node's lane stands for.
const COLUMN: Duration = Duration::from_millis(250);

/// The columns before a lane.
const LANE_INDENT: usize = 26;

/// Exactly `height` rows. Where space is short, the job's output and old failovers go first.
pub fn rows(screen: &Screen, snapshot: &Snapshot, width: usize, height: usize) -> Vec<String> {
    let columns = width.saturating_sub(LANE_INDENT + 1);
    let lanes = format!(
        "█ the job ran, over the last {} s",
        (COLUMN * columns as u32).as_secs()
    );
    let mut rows = vec![
        format!(
            " {}  {}",
            " doyen demo ".bold().reverse(),
            screen.summary.as_str().dim()
        ),
        String::new(),
        format!(" {}", headline(snapshot)),
        format!("{:LANE_INDENT$}{}", "", lanes.dim()),
    ];
    let mut foot = vec![format!(" {}", screen.message.as_str().italic()), keys()];
    foot.extend(
        screen
            .notes
            .iter()
            .map(|note| format!(" {}", note.as_str().dim())),
    );

    let target = screen.target(snapshot);
    let fitting = height.saturating_sub(rows.len() + foot.len() + 4).max(1);
    let first = (target.unwrap_or_default() + 1).saturating_sub(fitting);
    let nodes = (first..snapshot.nodes.len()).take(fitting);
    rows.extend(nodes.map(|index| node(snapshot, index, target == Some(index), columns)));

    let spare = height.saturating_sub(rows.len() + foot.len() + 3);
    let output = spare.saturating_sub(5).min(spare / 3 + 1);
    let failovers = spare - output;
    let head = format!(
        " {:<39}{:>11}{:>13}{:>11}",
        "Failovers", "took over", "no job ran", "overlap"
    );
    rows.extend([String::new(), head.bold().to_string()]);
    let end = rows.len() + failovers;
    rows.extend(last(&snapshot.failovers, failovers).iter().map(failover));
    rows.resize(end, String::new());
    if output > 0 {
        rows.push(format!(" {}", "The job's output".bold()));
        for line in last(&snapshot.output, output - 1) {
            let text: String = line.text.chars().take(width.saturating_sub(12)).collect();
            rows.push(format!(
                " {}  {text}",
                format!("{:>7}", snapshot.nodes[line.node].name).dim()
            ));
        }
    }
    rows.resize(height.saturating_sub(foot.len()), String::new());
    rows.extend(foot);
    rows.truncate(height);
    rows
}

fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

fn headline(snapshot: &Snapshot) -> StyledContent<String> {
    let name = |index: usize| snapshot.nodes[index].name.as_str();
    let up = snapshot
        .nodes
        .iter()
        .filter(|node| node.condition == Condition::Up)
        .count();
    let (count, working) = (snapshot.nodes.len(), snapshot.working().collect::<Vec<_>>());
    let text = match (&working[..], snapshot.runs.last()) {
        ([run], _) => {
            let token = run.token.map(|token| format!(", with token {token}"));
            format!("● {} leads{}", name(run.node), token.unwrap_or_default()).green()
        }
        ([_, _, ..], _) => {
            let names: Vec<_> = working.iter().map(|run| name(run.node)).collect();
            format!("● {} run the job at once", names.join(" and ")).red()
        }
        ([], None) => "○ The nodes are founding their cluster".to_owned().yellow(),
        ([], _) if up <= count / 2 => {
            format!("○ No leader: {up} of {count} nodes are up, which is no majority").yellow()
        }
        ([], Some(run)) => format!(
            "○ No job for {}",
            measured(snapshot.elapsed.saturating_sub(run.last))
        )
        .yellow(),
    };
    text.bold()
}

fn look(condition: Condition) -> (char, Color) {
    match condition {
        Condition::Up => ('─', Color::DarkGrey),
        Condition::Killed => ('×', Color::Red),
        Condition::PoweredOff => ('·', Color::Red),
        Condition::Frozen => ('*', Color::Cyan),
        Condition::CutOff => ('/', Color::Yellow),
        Condition::Stopped => ('·', Color::Magenta),
    }
}

fn node(snapshot: &Snapshot, index: usize, targeted: bool, columns: usize) -> String {
    let node = &snapshot.nodes[index];
    let state = match node.condition {
        Condition::Up if node.working => format!("{:13}", "leader").green().bold(),
        Condition::Up => format!("{:13}", "standby").dim(),
        fault => format!("{:13}", fault.as_str()).with(look(fault).1).bold(),
    };
    let pointer = if targeted { '▸' } else { ' ' };
    let mut row = format!(" {pointer} {:9} {state}", node.name);
    // Columns are fixed in time, so that the lanes scroll and do not shimmer.
    let newest = (snapshot.elapsed.as_millis() / COLUMN.as_millis()) as u32;
    let cells: Vec<_> = ((newest + 1).saturating_sub(columns as u32)..=newest)
        .map(|column| cell(snapshot, index, COLUMN * column))
        .collect();
    for stretch in cells.chunk_by(|a, b| a == b) {
        let (symbol, colour) = stretch[0];
        row += &symbol
            .to_string()
            .repeat(stretch.len())
            .with(colour)
            .to_string();
    }
    row
}

/// A node at one instant. A whole column's worth would show two jobs in the column of a takeover.
fn cell(snapshot: &Snapshot, index: usize, at: Duration) -> (char, Color) {
    let mut history = snapshot.nodes[index].history.iter().rev();
    let condition = history
        .find(|change| change.0 <= at)
        .map_or(Condition::Up, |change| change.1);
    let mut runs = snapshot.runs.iter().filter(|run| run.node == index);
    match runs.any(|run| run.first <= at && (at <= run.last || run.working)) {
        true if condition == Condition::Up => ('█', Color::Green),
        true => ('█', look(condition).1),
        false => look(condition),
    }
}

fn failover(failover: &Failover) -> String {
    let cause = failover.cause.map_or("handed over", Condition::as_str);
    let story = format!("{} {cause} → {}", failover.from, failover.to);
    let overlap = format!("{:>11}", measured(failover.overlap));
    format!(
        " {}  {story:30}{}{:>13}{}",
        format!("{:6.1}s", failover.at.as_secs_f64()).dim(),
        format!("{:>11}", measured(failover.takeover)).bold(),
        measured(failover.gap),
        if failover.overlap.is_zero() {
            overlap.green()
        } else {
            overlap.red().bold()
        },
    )
}

fn keys() -> String {
    let labels = KEYS.iter().map(|key| key.0).chain(["quit"]);
    let key = |label: &str| format!(" {}{} ", label[..1].bold().reverse(), &label[1..]);
    format!(
        "{} {} choose a node",
        labels.map(key).collect::<String>(),
        "↑↓".bold().reverse()
    )
}
