//! Pictures of runs and of comparisons.

mod mermaid;
mod plot;
mod space_time;

use std::fmt::Display;
use std::time::Duration;

use svg::Document;
use svg::node::element::{Line, Rectangle, Text};

pub use mermaid::mermaid;
pub use plot::plot;
pub use space_time::space_time;

use crate::{Report, Scenario, Trace};

/// The most nodes in a diagram of a run.
pub const MAX_NODES: usize = 64;

/// The most messages and actions in a diagram of a run.
pub const MAX_ARROWS: usize = 5000;

/// Why a run cannot be drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undrawable {
    /// It was run without a trace.
    #[error("no trace of the run was recorded")]
    NoTrace,
    /// It has more than [`MAX_NODES`].
    #[error("a diagram shows at most {MAX_NODES} nodes, and this run has {0}")]
    Nodes(usize),
    /// It has more than [`MAX_ARROWS`].
    #[error(
        "a diagram shows at most {MAX_ARROWS} messages and actions, and this run has {0}: show fewer kinds, or end it sooner"
    )]
    Arrows(usize),
}

fn drawable<'a>(scenario: &Scenario, report: &'a Report) -> Result<&'a Trace, Undrawable> {
    if scenario.nodes.len() > MAX_NODES {
        return Err(Undrawable::Nodes(scenario.nodes.len()));
    }
    let trace = report.trace.as_ref().ok_or(Undrawable::NoTrace)?;
    match trace.flights.len() + trace.actions.len() {
        ..=MAX_ARROWS => Ok(trace),
        arrows => Err(Undrawable::Arrows(arrows)),
    }
}

/// A time to three or four figures, such as `93.9 ms` or `1.502 s`.
pub fn rounded(time: Duration) -> String {
    let (value, decimals, unit) = match time.as_secs_f64() * 1e3 {
        ms if ms >= 1000.0 => (ms / 1e3, 3, "s"),
        ms if ms >= 1.0 => (ms, 1, "ms"),
        ms => (ms, 3, "ms"),
    };
    let digits = format!("{value:.decimals$}");
    format!(
        "{} {unit}",
        digits.trim_end_matches('0').trim_end_matches('.')
    )
}

const INK: &str = "#1f2937";
const MUTED: &str = "#6b7280";
const FAINT: &str = "#e5e7eb";

/// Colours that stay apart under the common kinds of colour blindness, each with its own dashes.
const PENS: [(&str, &str); 8] = [
    ("#0072b2", "none"),
    ("#00875f", "5 3"),
    ("#c74e00", "9 2"),
    ("#a8508a", "2 2"),
    ("#4b3fa7", "8 3 2 3"),
    ("#8a6d00", "3 4"),
    ("#1793b8", "12 3"),
    ("#555555", "1 3"),
];

type Point = (f64, f64);

/// A tenth of a pixel is fine enough, and keeps the file short and the same on every platform.
fn px(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

/// About how wide a text is, for want of the reader's font.
fn width(text: &str, size: f64) -> f64 {
    let advance = |c: char| match c {
        'A'..='Z' => 0.72,
        ' ' | ',' | '.' | '(' | ')' | '[' | ']' | 'i' | 'l' | 't' => 0.34,
        _ => 0.59,
    };
    text.chars().map(advance).sum::<f64>() * size
}

/// White paper, so that it reads the same on a dark page.
fn page((width, height): Point) -> Document {
    Document::new()
        .set("viewBox", (0, 0, width.ceil(), height.ceil()))
        .set("width", width.ceil())
        .set("height", height.ceil())
        .set("role", "img")
        .set(
            "font-family",
            "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif",
        )
        .add(rectangle((0.0, 0.0), (width.ceil(), height.ceil()), "#fff").set("rx", 8))
}

fn text(content: impl Display, (x, y): Point, size: f64, colour: &str) -> Text {
    let placed = Text::new(content.to_string())
        .set("x", px(x))
        .set("y", px(y));
    placed.set("font-size", size).set("fill", colour)
}

fn centred(content: impl Display, at: Point, size: f64, colour: &str) -> Text {
    text(content, at, size, colour).set("text-anchor", "middle")
}

fn line((x1, y1): Point, (x2, y2): Point, colour: &str, width: f64) -> Line {
    let ends = Line::new()
        .set("x1", px(x1))
        .set("y1", px(y1))
        .set("x2", px(x2))
        .set("y2", px(y2));
    ends.set("stroke", colour).set("stroke-width", width)
}

fn rectangle((x, y): Point, (width, height): Point, colour: &str) -> Rectangle {
    let corner = Rectangle::new().set("x", px(x)).set("y", px(y));
    corner
        .set("width", px(width))
        .set("height", px(height))
        .set("fill", colour)
}
