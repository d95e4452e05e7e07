//! A time axis on which both a message's flight and a lease can be seen: long waits are shortened.

use std::time::Duration;

use crate::draw::rounded;

/// The width of a shortened wait.
const WAIT: f64 = 44.0;

pub(super) struct Axis {
    /// Each instant at which something happens, and its distance from the first.
    pub stops: Vec<(Duration, f64)>,
    /// The middle of each shortened wait.
    pub breaks: Vec<f64>,
    flight: Duration,
}

impl Axis {
    /// `flight` is the usual time that a message takes.
    pub fn new(mut times: Vec<Duration>, flight: Duration) -> Self {
        times.sort_unstable();
        times.dedup();
        let flights = |pair: &[Duration]| (pair[1] - pair[0]).div_duration_f64(flight);
        let is_wait = |flights: &f64| *flights > 1.6;
        let waits = times.windows(2).map(flights).filter(is_wait).count() as f64;
        let busy: f64 = times.windows(2).map(flights).filter(|f| !is_wait(f)).sum();
        // As wide as fits a page, and never so narrow that arrows stand upright.
        let scale = ((860.0 - waits * WAIT) / busy.max(1.0)).clamp(44.0, 170.0);
        let mut axis = Self {
            stops: Vec::from_iter(times.first().map(|at| (*at, 0.0))),
            breaks: Vec::new(),
            flight,
        };
        let mut x = 0.0;
        for pair in times.windows(2) {
            if is_wait(&flights(pair)) {
                axis.breaks.push(x + WAIT / 2.0);
                x += WAIT;
            } else {
                x += flights(pair) * scale;
            }
            axis.stops.push((pair[1], x));
        }
        axis
    }

    /// The place of one of its instants.
    pub fn at(&self, time: Duration) -> f64 {
        let stop = self
            .stops
            .get(self.stops.partition_point(|(at, _)| *at < time));
        stop.map_or(self.length(), |(_, x)| *x)
    }

    /// A time in whole milliseconds, unless messages are too quick for that.
    pub fn tick(&self, time: Duration) -> String {
        let whole = Duration::from_millis((time.as_secs_f64() * 1e3).round() as u64);
        rounded(if self.flight.as_millis() >= 2 {
            whole
        } else {
            time
        })
    }

    pub fn length(&self) -> f64 {
        self.stops.last().map_or(0.0, |(_, x)| *x)
    }
}
