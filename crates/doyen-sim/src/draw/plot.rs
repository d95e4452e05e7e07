//! A comparison as a grid of plots: a column for each case, and a row for each measure.

use doyen_core::Algorithm;
use svg::Node as _;
use svg::node::element::{Group, Path, Polyline, Title};

use super::{FAINT, INK, MUTED, PENS, Point, centred, line, page, px, text, width};
use crate::compare::{Case, Cost, Row};

/// The size of one plot, and from one plot's corner to the next.
const PLOT: Point = (196.0, 150.0);
const PITCH: Point = (226.0, 190.0);
const CORNER: Point = (96.0, 116.0);

struct Measure {
    name: &'static str,
    of: fn(&Cost) -> f64,
    /// The names of one, a thousand, a million and so on.
    units: [&'static str; 4],
}

const MEASURES: [Measure; 3] = [
    Measure {
        name: "Messages",
        of: |cost| cost.messages as f64,
        units: ["", "k", "M", "G"],
    },
    Measure {
        name: "Bytes",
        of: |cost| cost.bytes as f64,
        units: [" B", " kB", " MB", " GB"],
    },
    Measure {
        name: "Time to agree",
        of: |cost| cost.time.as_micros() as f64,
        units: [" µs", " ms", " s", " ks"],
    },
];

/// A logarithmic scale, by the powers of ten at its ends.
#[derive(Clone, Copy)]
struct Scale(f64, f64);

impl Scale {
    fn around(values: impl Iterator<Item = f64> + Clone) -> Self {
        let powers = values.map(|value| value.max(1.0).log10());
        let least = powers.clone().reduce(f64::min).unwrap_or(0.0);
        Self(least, powers.fold(least + 0.1, f64::max))
    }

    fn share(self, value: f64) -> f64 {
        (value.max(1.0).log10() - self.0) / (self.1 - self.0)
    }
}

/// Draws the rows of a comparison as SVG, with both axes logarithmic.
pub fn plot(rows: &[Row]) -> String {
    const TITLE: &str = "What an election costs";
    let cases: Vec<Case> = Case::ALL
        .into_iter()
        .filter(|c| rows.iter().any(|row| row.case == *c))
        .collect();
    let mut drawing =
        Group::new().add(text(TITLE, (24.0, 34.0), 17.0, INK).set("font-weight", 600));
    let mut x = 24.0;
    for (place, algorithm) in Algorithm::ALL.iter().enumerate() {
        if rows.iter().any(|row| row.algorithm == *algorithm) {
            drawing.append(curve(place, &[(x, 58.0), (x + 32.0, 58.0)]));
            drawing.append(marker(place, (x + 16.0, 58.0)));
            drawing.append(text(algorithm, (x + 40.0, 62.0), 12.0, INK));
            x += 64.0 + width(algorithm.as_str(), 12.0);
        }
    }
    for (column, case) in cases.iter().enumerate() {
        let middle = CORNER.0 + column as f64 * PITCH.0 + PLOT.0 / 2.0;
        drawing.append(
            centred(case.title(), (middle, CORNER.1 - 16.0), 13.0, INK).set("font-weight", 600),
        );
        drawing.append(centred(
            "nodes",
            (middle, CORNER.1 + 3.0 * PITCH.1 - 4.0),
            12.0,
            INK,
        ));
    }
    for (row, measure) in MEASURES.iter().enumerate() {
        let top = CORNER.1 + row as f64 * PITCH.1;
        let name = centred(measure.name, (0.0, 0.0), 13.0, INK).set("font-weight", 600);
        drawing.append(name.set(
            "transform",
            format!("translate(32 {}) rotate(-90)", top + PLOT.1 / 2.0),
        ));
        for (column, case) in cases.iter().enumerate() {
            drawing.append(panel(
                rows,
                *case,
                measure,
                (CORNER.0 + column as f64 * PITCH.0, top),
            ));
        }
    }
    let size = (
        (CORNER.0 + cases.len() as f64 * PITCH.0).max(x),
        CORNER.1 + 3.0 * PITCH.1 + 16.0,
    );
    format!("{}\n", page(size).add(Title::new(TITLE)).add(drawing))
}

/// All the panels of a measure share its scale, so that they can be compared by eye.
fn panel(rows: &[Row], case: Case, measure: &Measure, (left, top): Point) -> Group {
    let across = Scale::around(rows.iter().map(|row| f64::from(row.nodes)));
    let Scale(least, most) = Scale::around(rows.iter().map(|row| (measure.of)(&row.cost)));
    let up = Scale(least.floor(), most.ceil());
    let x = |nodes: u16| left + 8.0 + across.share(nodes.into()) * (PLOT.0 - 16.0);
    let y = |value: f64| top + (1.0 - up.share(value)) * PLOT.1;
    let mut panel = Group::new();
    for power in up.0 as u32..=up.1 as u32 {
        let y = y(10_f64.powi(power as i32));
        panel.append(line((left, y), (left + PLOT.0, y), FAINT, 1.0));
        if let Some(unit) = measure
            .units
            .get(power as usize / 3)
            .filter(|_| left == CORNER.0)
        {
            let tick = text(
                format!("{}{unit}", 10_u32.pow(power % 3)),
                (left - 8.0, y + 3.5),
                10.0,
                MUTED,
            );
            panel.append(tick.set("text-anchor", "end"));
        }
    }
    let mut free_from = 0.0;
    for row in rows.iter().filter(|row| row.case == case) {
        if x(row.nodes) > free_from {
            free_from = x(row.nodes) + 26.0;
            panel.append(centred(
                row.nodes,
                (x(row.nodes), top + PLOT.1 + 15.0),
                10.0,
                MUTED,
            ));
        }
    }
    for (place, algorithm) in Algorithm::ALL.iter().enumerate() {
        let own = rows
            .iter()
            .filter(|row| (row.case, row.algorithm) == (case, *algorithm));
        let points: Vec<Point> = own
            .map(|row| (x(row.nodes), y((measure.of)(&row.cost))))
            .collect();
        panel.append(curve(place, &points));
        points
            .into_iter()
            .for_each(|point| panel.append(marker(place, point)));
    }
    panel
}

fn curve(place: usize, points: &[Point]) -> Polyline {
    let (colour, dashes) = PENS[place];
    let points: Vec<String> = points
        .iter()
        .map(|(x, y)| format!("{},{}", px(*x), px(*y)))
        .collect();
    let curve = Polyline::new()
        .set("points", points.join(" "))
        .set("fill", "none");
    curve
        .set("stroke", colour)
        .set("stroke-width", 1.6)
        .set("stroke-dasharray", dashes)
}

/// Hollow and of different shapes, so that one shows through another.
fn marker(place: usize, (x, y): Point) -> Path {
    let shapes = [
        "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
        "m-3-3h6v6h-6z",
        "m0-4.5l4 7h-8z",
    ];
    let shape = Path::new().set("d", format!("M{} {}{}", px(x), px(y), shapes[place % 3]));
    shape
        .set("fill", "none")
        .set("stroke", PENS[place].0)
        .set("stroke-width", 1.4)
}
