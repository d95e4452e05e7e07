//! The messages of a space-time diagram, and their labels.

use svg::node::element::{Group, Path, Title};

use super::{LABEL, LANE, Sheet, along, cross, dot};
use crate::draw::{INK, Point, line, px, rounded, width};
use crate::{Fate, Flight};

type Course = (Point, Point);

/// How many places are tried for one label.
const TRIES: usize = 6;

impl Sheet<'_> {
    /// Where an arrow starts and ends. One that the network drops ends on the way.
    fn course(&self, flight: &Flight) -> Course {
        let from = (self.x(flight.sent), self.y(flight.from));
        let to = (self.x(flight.arrives), self.y(flight.to));
        if !matches!(flight.fate, Fate::Lost | Fate::Cut) {
            return (from, to);
        }
        let standing = self
            .walls
            .iter()
            .filter(|(begin, end, _)| *begin <= to.0 && from.0 <= *end);
        let shares = standing.map(|(.., y)| (y - from.1) / (to.1 - from.1));
        let wall = shares
            .filter(|share| (0.0..1.0).contains(share))
            .reduce(f64::min);
        let lanes = (from.1 - to.1).abs() / LANE;
        (from, along(from, to, wall.unwrap_or(1.0 - 0.5 / lanes)))
    }

    pub(super) fn arrows(&mut self) {
        let flights = &self.trace.flights;
        let courses: Vec<Course> = flights.iter().map(|flight| self.course(flight)).collect();
        // Like messages that leave at one instant share a label. Colours and dashes tell the rest.
        let mut volleys: Vec<(&Flight, Vec<Course>)> = Vec::new();
        for (flight, &(from, to)) in flights.iter().zip(&courses) {
            let (label, sent) = (flight.label(), rounded(flight.sent));
            let tip = Title::new(format!(
                "{label} from {} to {}, at {sent}",
                flight.from, flight.to
            ));
            let arrived = matches!(flight.fate, Fate::Delivered | Fate::InFlight);
            self.add(
                arrow(from, to, self.pen(flight.kind), arrived)
                    .add(dot(from, 2.5, INK))
                    .add(tip),
            );
            let mut together = volleys
                .iter_mut()
                .rev()
                .take_while(|(first, _)| first.sent == flight.sent);
            match together.find(|(first, _)| first.label() == label) {
                Some((_, volley)) => volley.push((from, to)),
                None => volleys.push((flight, vec![(from, to)])),
            }
        }
        let mut last: Option<&Flight> = None;
        for (flight, volley) in volleys {
            // A token that is passed on unchanged is named once.
            let passed_on =
                |last: &Flight| last.arrives == flight.sent && last.label() == flight.label();
            if flight.note.is_empty() || !last.replace(flight).is_some_and(passed_on) {
                let label = if flight.note.starts_with('[') {
                    flight.note.clone()
                } else {
                    flight.label()
                };
                self.label(
                    &label,
                    self.pen(flight.kind).0,
                    places(&label, volley, &courses),
                );
            }
        }
    }
}

/// Points between lanes for a volley's label: first those beside it that hide no arrow, then on it.
fn places(label: &str, mut volley: Vec<Course>, all: &[Course]) -> Vec<Point> {
    let rise = |(from, to): &Course| (from.1 - to.1).abs();
    volley.sort_by(|a, b| rise(a).total_cmp(&rise(b)));
    let half = width(label, LABEL) / 2.0;
    let (mut beside, mut on) = (Vec::new(), Vec::new());
    for course @ (from, to) in volley.into_iter().take(TRIES) {
        let lanes = rise(&course) / LANE;
        let aside = half + 5.0 + LABEL / 2.0 * (to.0 - from.0) / rise(&course);
        for gap in 0..(lanes.round() as usize).clamp(1, TRIES) {
            let (x, y) = along(from, to, (gap as f64 + 0.5) / lanes.max(1.0));
            beside.extend([(x + aside, y), (x - aside, y)]);
            on.push((x, y));
        }
    }
    let hides = |(x, y): Point, course @ (from, to): Course| {
        let share = (y - from.1) / (to.1 - from.1);
        let reach = half + LABEL / 2.0 * (to.0 - from.0) / rise(&course);
        (0.0..=1.0).contains(&share) && (along(from, to, share).0 - x).abs() < reach
    };
    beside.retain(|place| !all.iter().any(|course| hides(*place, *course)));
    beside.into_iter().chain(on).collect()
}

pub(super) fn arrow(
    from: Point,
    to: Point,
    (colour, dashes): (&str, &str),
    arrived: bool,
) -> Group {
    let shaft = |to| line(from, to, colour, 1.4).set("stroke-dasharray", dashes);
    if !arrived {
        return Group::new()
            .set("opacity", 0.55)
            .add(shaft(to))
            .add(cross(to, 3.5, colour, 1.6));
    }
    let length = (to.0 - from.0).hypot(to.1 - from.1).max(1.0);
    let (dx, dy) = ((to.0 - from.0) / length, (to.1 - from.1) / length);
    let base = (to.0 - dx * 9.0, to.1 - dy * 9.0);
    let corners = [
        to,
        (base.0 - dy * 3.2, base.1 + dx * 3.2),
        (base.0 + dy * 3.2, base.1 - dx * 3.2),
    ];
    let head = corners
        .map(|(x, y)| format!("{} {}", px(x), px(y)))
        .join("L");
    Group::new().add(shaft(base)).add(
        Path::new()
            .set("d", format!("M{head}Z"))
            .set("fill", colour),
    )
}
