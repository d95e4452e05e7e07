//! A time axis on which both a message's flight and a lease can be seen: long waits are shortened.

use std::time::Duration;

/// The width of a shortened wait.
const WAIT: f64 = 54.0;

pub(super) struct Axis {
    /// Each instant at which something happens, and its distance from the first.
    pub stops: Vec<(Duration, f64)>,
    /// The middle of each shortened wait.
    pub breaks: Vec<f64>,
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
        let scale = ((860.0 - waits * WAIT) / busy.max(1.0)).clamp(52.0, 170.0);
        let mut axis = Self {
            stops: Vec::from_iter(times.first().map(|at| (*at, 0.0))),
            breaks: Vec::new(),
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

    pub fn length(&self) -> f64 {
        self.stops.last().map_or(0.0, |(_, x)| *x)
    }
}
