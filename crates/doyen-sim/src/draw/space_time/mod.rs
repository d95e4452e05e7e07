//! A run as a space-time diagram: a lane for each node, with time running to the right.

mod arrows;
mod axis;

use std::time::Duration;

use svg::Node as _;
use svg::node::element::{Circle, Group, Title};

use self::arrows::arrow;
use self::axis::Axis;
use super::{
    INK, MUTED, PENS, Point, Undrawable, centred, drawable, line, page, px, rectangle, text, width,
};
use crate::narration::narrate;
use crate::{Action, Fate, Leadership, Life, Nodes, Number, Numbers, Report, Scenario, Trace};

const MARGIN: f64 = 24.0;
/// Where the lanes begin, and where time zero is. Between them shows what was before.
const LANES: f64 = 58.0;
const ZERO: f64 = 92.0;
/// How far the lanes run on after the last event.
const TAIL: f64 = 76.0;
const LANE: f64 = 48.0;
const ROW: f64 = 18.0;
const LABEL: f64 = 10.0;

const GOLD: &str = "#f5c542";
const ALARM: &str = "#c81e1e";

/// Draws the messages of the run's trace as SVG.
///
/// # Errors
///
/// If the run has no trace, or is too large to read as a picture.
pub fn space_time(scenario: &Scenario, report: &Report) -> Result<String, Undrawable> {
    let trace = drawable(scenario, report)?;
    let mut sheet = Sheet::new(scenario, report, trace);
    let about = format!(
        "{}, quorum {}, {} nodes",
        scenario.algorithm,
        scenario.quorum,
        scenario.nodes.len()
    );
    let title = if scenario.title.is_empty() {
        "A simulated run"
    } else {
        &scenario.title
    };
    sheet.add(text(title, (MARGIN, 34.0), 17.0, INK).set("font-weight", 600));
    sheet.add(text(about, (MARGIN, 53.0), 12.0, MUTED));
    sheet.right = sheet.right.max(MARGIN + width(title, 18.0));
    sheet.captions();
    sheet.overlaps();
    sheet.partitions();
    sheet.time_axis();
    sheet.lanes();
    sheet.groups();
    sheet.arrows();
    let bottom = sheet.legend();
    let page = page((sheet.right + MARGIN, bottom + MARGIN)).add(Title::new(title));
    Ok(format!("{}\n", page.add(sheet.drawing).add(sheet.labels)))
}

struct Sheet<'a> {
    scenario: &'a Scenario,
    report: &'a Report,
    trace: &'a Trace,
    axis: Axis,
    /// The kinds of message, in the order of their pens.
    kinds: Vec<&'static str>,
    /// The height of the first lane, once the captions above it are placed.
    top: f64,
    /// The lines that partitions draw between lanes: from where, to where, and how high.
    walls: Vec<(f64, f64, f64)>,
    /// How far anything reaches.
    right: f64,
    drawing: Group,
    /// Drawn over all else, and the boxes that they take.
    labels: Group,
    taken: Vec<(Point, Point)>,
}

impl<'a> Sheet<'a> {
    fn new(scenario: &'a Scenario, report: &'a Report, trace: &'a Trace) -> Self {
        let mut flights: Vec<Duration> = trace.flights.iter().map(|f| f.arrives - f.sent).collect();
        flights.sort_unstable();
        let usual = flights.get(flights.len() / 2).copied().unwrap_or_default();
        let works = report.leaderships.iter();
        let times = (trace
            .flights
            .iter()
            .flat_map(|flight| [flight.sent, flight.arrives]))
        .chain(trace.actions.iter().map(|(at, _)| *at))
        .chain(trace.lives.iter().map(|(at, ..)| *at))
        .chain(trace.groups.iter().map(|(at, _)| *at))
        .chain(
            works
                .flat_map(|work| [work.began, work.ended.map(|(at, _)| at)])
                .flatten(),
        );
        let axis = Axis::new(times.collect(), usual.max(Duration::from_micros(1)));
        let mut kinds = Vec::new();
        for flight in &trace.flights {
            if !kinds.contains(&flight.kind) {
                kinds.push(flight.kind);
            }
        }
        Self {
            scenario,
            report,
            trace,
            right: (ZERO + axis.length() + TAIL).max(560.0),
            axis,
            kinds,
            top: 0.0,
            walls: Vec::new(),
            drawing: Group::new(),
            labels: Group::new(),
            taken: Vec::new(),
        }
    }

    fn add(&mut self, shape: impl svg::Node) {
        self.drawing.append(shape);
    }

    fn x(&self, time: Duration) -> f64 {
        ZERO + self.axis.at(time)
    }

    fn end(&self) -> f64 {
        ZERO + self.axis.length() + TAIL
    }

    /// The highest node is on top.
    fn y(&self, node: Number) -> f64 {
        let above = self
            .scenario
            .nodes
            .iter()
            .filter(|other| **other > node)
            .count();
        self.top + above as f64 * LANE
    }

    fn bottom(&self) -> f64 {
        self.top + (self.scenario.nodes.len() as f64 - 0.4) * LANE
    }

    fn pen(&self, kind: &str) -> (&'static str, &'static str) {
        PENS[self
            .kinds
            .iter()
            .position(|known| *known == kind)
            .unwrap_or(0)
            % PENS.len()]
    }

    /// Writes a text centred on the first of these points where it covers no other.
    fn label(&mut self, content: &str, colour: &str, places: impl IntoIterator<Item = Point>) {
        let half = (width(content, LABEL) / 2.0 + 2.0, LABEL / 2.0 + 1.5);
        let free = |at: &Point| {
            let apart = |(other, size): &(Point, Point)| {
                (at.0 - other.0).abs() > half.0 + size.0 || (at.1 - other.1).abs() > half.1 + size.1
            };
            at.0 - half.0 > LANES && self.taken.iter().all(apart)
        };
        let Some((x, y)) = places.into_iter().find(free) else {
            return;
        };
        self.taken.push(((x, y), half));
        self.right = self.right.max(x + half.0);
        let paper = rectangle(
            (x - half.0, y - half.1),
            (half.0 * 2.0, half.1 * 2.0),
            "#fff",
        );
        self.labels.append(paper.set("rx", 3).set("opacity", 0.88));
        self.labels
            .append(centred(content, (x, y + LABEL * 0.36), LABEL, colour).set("font-weight", 600));
    }

    /// The scenario's actions, in as many rows as they need, each with a line down to its instant.
    fn captions(&mut self) {
        let mut row_ends: Vec<f64> = Vec::new();
        let mut placed = Vec::new();
        for together in self.trace.actions.chunk_by(|a, b| a.0 == b.0) {
            let sentences: Vec<String> = together
                .iter()
                .map(|(_, action)| narrate(action) + ".")
                .collect();
            let (caption, x) = (sentences.join(" "), self.x(together[0].0));
            // A line must not run down through an earlier caption.
            let row = row_ends
                .iter()
                .rposition(|end| *end > x)
                .map_or(0, |row| row + 1);
            let end = x + width(&caption, 12.0) + 16.0;
            row_ends.resize(row_ends.len().max(row + 1), 0.0);
            row_ends[row] = end;
            self.right = self.right.max(end - 10.0);
            placed.push((caption, (x, 82.0 + row as f64 * ROW)));
        }
        self.top = 92.0 + row_ends.len() as f64 * ROW;
        for (caption, (x, y)) in placed {
            self.add(
                line((x, y - 11.0), (x, self.bottom()), MUTED, 1.0).set("stroke-dasharray", "2 3"),
            );
            self.add(text(caption, (x + 6.0, y), 12.0, INK));
        }
    }

    /// From where to where each spell of work runs.
    fn spells(&self) -> Vec<(&'a Leadership, f64, f64)> {
        let spell = |work: &'a Leadership| {
            let from = work.began.map_or(LANES, |at| self.x(at));
            (
                work,
                from,
                work.ended.map_or(self.end(), |(at, _)| self.x(at)),
            )
        };
        self.report.leaderships.iter().map(spell).collect()
    }

    fn overlaps(&mut self) {
        let spells = self.spells();
        for (place, (work, from, to)) in spells.iter().enumerate() {
            let earlier = spells[..place]
                .iter()
                .filter(|(other, ..)| other.election == work.election);
            let until = earlier.map(|(.., end)| end.min(*to)).fold(0.0, f64::max);
            if until > *from {
                let top = self.top - LANE * 0.4;
                let band = rectangle((*from, top), (until - from, self.bottom() - top), ALARM);
                self.add(band.set("opacity", 0.09));
                self.label(
                    "TWO LEADERS",
                    ALARM,
                    [((from + until) / 2.0, self.bottom() - 10.0)],
                );
            }
        }
    }

    fn partitions(&mut self) {
        let actions = &self.trace.actions;
        for (place, (at, action)) in actions.iter().enumerate() {
            let Action::Partition(sides) = action else {
                continue;
            };
            let undoes =
                |(_, later): &&(_, Action)| matches!(later, Action::Partition(_) | Action::Heal(_));
            let until = actions[place + 1..]
                .iter()
                .find(undoes)
                .map_or(self.end(), |(at, _)| self.x(*at));
            let side = |node| {
                sides
                    .iter()
                    .position(|side| matches!(side, Nodes::Listed(nodes) if nodes.contains(node)))
            };
            for pair in self
                .scenario
                .nodes
                .windows(2)
                .filter(|pair| side(&pair[0]) != side(&pair[1]))
            {
                let (from, y) = (self.x(*at), self.y(pair[1]) + LANE / 2.0);
                self.walls.push((from, until, y));
                self.wall((from, y), (until, y));
            }
        }
    }

    fn wall(&mut self, from: Point, to: Point) {
        self.add(
            line(from, to, INK, 2.0)
                .set("stroke-dasharray", "1 4")
                .set("stroke-linecap", "round"),
        );
    }

    fn time_axis(&mut self) {
        let y = self.bottom();
        self.add(line((LANES, y), (self.end(), y), MUTED, 1.0));
        let mut free_from = 0.0;
        for (time, x) in self.axis.stops.clone() {
            let (tick, x) = (self.axis.tick(time), ZERO + x);
            let half = width(&tick, 10.0) / 2.0 + 6.0;
            if x - half > free_from {
                free_from = x + half;
                self.add(line((x, y), (x, y + 4.0), MUTED, 1.0));
                self.add(centred(tick, (x, y + 16.0), 10.0, MUTED));
            }
        }
        for x in self.axis.breaks.clone() {
            self.time_break((ZERO + x, y));
        }
    }

    fn time_break(&mut self, (x, y): Point) {
        self.add(line((x - 2.0, y), (x + 2.0, y), "#fff", 3.0));
        for x in [x - 2.0, x + 2.0] {
            self.add(line((x - 2.0, y + 4.0), (x + 2.0, y - 4.0), MUTED, 1.0));
        }
    }

    fn lane(&mut self, life: Life, from: Point, to: Point) {
        self.add(match life {
            Life::Up => line(from, to, "#9ca3af", 1.5),
            Life::Paused => line(from, to, "#7cb8e8", 5.0).set("stroke-dasharray", "2 2"),
            Life::Down => line(from, to, "#cdd2da", 1.5).set("stroke-dasharray", "5 4"),
        });
    }

    fn lanes(&mut self) {
        for (work, from, to) in self.spells() {
            let y = self.y(work.node);
            self.add(rectangle((from, y - 6.0), ((to - from).max(2.0), 12.0), GOLD).set("rx", 3));
            if work.began.is_some() {
                let several = self.scenario.elections.len() > 1;
                let leads = if several {
                    format!("leads {}", work.election)
                } else {
                    "leads".into()
                };
                let x = from + width(&leads, LABEL) / 2.0 + 10.0;
                self.label(
                    &leads,
                    "#7a5a00",
                    [(x, y - 15.0), (x, y + 15.0), (x + 30.0, y - 15.0)],
                );
            }
        }
        for &node in &self.scenario.nodes {
            let y = self.y(node);
            let lives: Vec<_> = self
                .trace
                .lives
                .iter()
                .filter(|(_, of, _)| *of == node)
                .collect();
            for (place, (at, _, life)) in lives.iter().enumerate() {
                let from = if place == 0 { LANES } else { self.x(*at) };
                let to = lives
                    .get(place + 1)
                    .map_or(self.end(), |(at, ..)| self.x(*at));
                self.lane(*life, (from, y), (to, y));
                if place > 0 && *life == Life::Down {
                    self.labels.append(cross((from, y), 6.0, ALARM, 2.5));
                }
            }
            self.add(dot((LANES - 18.0, y), 14.0, "#f3f4f6").set("stroke", "#9ca3af"));
            self.add(centred(node, (LANES - 18.0, y + 4.5), 13.0, INK).set("font-weight", 600));
        }
    }

    fn groups(&mut self) {
        for (at, group) in &self.trace.groups {
            let (x, y) = (self.x(*at), self.y(group.coordinator));
            let square = rectangle((x - 4.0, y - 4.0), (8.0, 8.0), "#fff");
            self.labels
                .append(square.set("stroke", INK).set("stroke-width", 1.5));
            let name = format!("{} {{{}}}", group.id(), Numbers(&group.members));
            let aside = width(&name, LABEL) / 2.0;
            self.label(
                &name,
                INK,
                [(x, y - 15.0), (x - aside, y - 15.0), (x - aside, y + 15.0)],
            );
        }
    }

    /// Gives the height at which it ends.
    fn legend(&mut self) -> f64 {
        let mut next = (MARGIN, self.bottom() + 46.0);
        let mut entry = |sheet: &mut Self, name: &str| {
            let room = 36.0 + width(name, 11.5) + 20.0;
            if next.0 + room > sheet.right + MARGIN {
                next = (MARGIN, next.1 + 22.0);
            }
            let (x, y) = next;
            next.0 += room;
            sheet.add(text(name, (x + 36.0, y + 4.0), 11.5, INK));
            ((x, y), (x + 30.0, y))
        };
        for kind in self.kinds.clone() {
            let sent = self
                .trace
                .flights
                .iter()
                .filter(|f| f.kind == kind && !f.copy)
                .count();
            let (from, to) = entry(self, &format!("{} × {sent}", kind.to_uppercase()));
            self.add(arrow(from, to, self.pen(kind), true));
        }
        if self
            .trace
            .flights
            .iter()
            .any(|f| !matches!(f.fate, Fate::Delivered | Fate::InFlight))
        {
            let (from, to) = entry(self, "not delivered");
            self.add(arrow(from, along(from, to, 0.85), (MUTED, "none"), false));
        }
        let ((x, y), _) = entry(self, "leading");
        self.add(rectangle((x, y - 5.0), (30.0, 10.0), GOLD).set("rx", 3));
        for (life, name) in [(Life::Down, "down"), (Life::Paused, "frozen")] {
            if self.trace.lives.iter().any(|(.., other)| *other == life) {
                let (from, to) = entry(self, name);
                self.lane(life, from, to);
            }
        }
        if !self.walls.is_empty() {
            let (from, to) = entry(self, "partition");
            self.wall(from, to);
        }
        if !self.trace.groups.is_empty() {
            let ((x, y), _) = entry(self, "new group");
            self.add(
                rectangle((x + 18.0, y - 4.0), (8.0, 8.0), "#fff")
                    .set("stroke", INK)
                    .set("stroke-width", 1.5),
            );
        }
        if !self.axis.breaks.is_empty() {
            let (from, to) = entry(self, "a wait, shortened");
            self.add(line(from, to, MUTED, 1.0));
            self.time_break(along(from, to, 0.5));
        }
        next.1
    }
}

fn along(from: Point, to: Point, share: f64) -> Point {
    (
        from.0 + (to.0 - from.0) * share,
        from.1 + (to.1 - from.1) * share,
    )
}

fn dot((x, y): Point, radius: f64, colour: &str) -> Circle {
    Circle::new()
        .set("cx", px(x))
        .set("cy", px(y))
        .set("r", radius)
        .set("fill", colour)
}

fn cross((x, y): Point, arm: f64, colour: &str, width: f64) -> Group {
    let strokes =
        [arm, -arm].map(|rise| line((x - arm, y - rise), (x + arm, y + rise), colour, width));
    strokes
        .into_iter()
        .fold(Group::new().set("stroke-linecap", "round"), Group::add)
}
