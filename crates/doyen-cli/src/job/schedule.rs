//! When a scheduled job is due.

use std::time::{Duration, UNIX_EPOCH};

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// A cron expression in a time zone. Its slots are seconds since 1970.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    /// Reads five cron fields, or six with the seconds first.
    ///
    /// The zone is UTC unless named, never the host's: hosts must agree on the slots.
    pub fn new(expression: &str, zone: Option<&str>) -> Result<Self, String> {
        let zone = zone.map_or(Ok(TimeZone::UTC), Self::parse_zone)?;
        let parser = CronParser::builder()
            .year(Year::Disallowed)
            .sloppy_ranges(true)
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let cron = parser.parse(expression.trim()).map_err(|error| {
            format!("{expression:?} is not a cron expression such as \"0 3 * * *\": {error}")
        })?;
        if has_disputed_days(expression) {
            return Err(format!(
                "{expression:?} is ambiguous, since crons differ on whether one day field or both must match: \
                 for one, write the step as a range, such as 1-31/2; for both, put + before the weekday"
            ));
        }
        let schedule = Self { cron, zone };
        match schedule.after(wall_clock().as_secs()) {
            Some(_) => Ok(schedule),
            None => Err(format!("{expression:?} names a date that never comes")),
        }
    }

    /// Looks up a time zone such as `Europe/Paris`.
    pub fn parse_zone(name: &str) -> Result<TimeZone, String> {
        TimeZone::get(name.trim()).map_err(|_| {
            format!(
                "this host knows no time zone {name:?}: use a name such as Europe/Paris, and install tzdata"
            )
        })
    }

    /// The first slot after this second.
    pub fn after(&self, second: u64) -> Option<u64> {
        let slot = self.cron.find_next_occurrence(&self.local(second)?, false);
        slot.ok()?.timestamp().as_second().try_into().ok()
    }

    /// The last slot at or before this second.
    pub fn until(&self, second: u64) -> Option<u64> {
        let slot = self
            .cron
            .find_previous_occurrence(&self.local(second)?, true);
        slot.ok()?.timestamp().as_second().try_into().ok()
    }

    fn local(&self, second: u64) -> Option<jiff::ZonedDateTime> {
        let time = Timestamp::from_second(second.try_into().ok()?).ok()?;
        Some(time.to_zoned_datetime(self.zone.clone()))
    }
}

/// Whether both day fields restrict, one as `*/N`. Vixie cron then needs both to match, and croner either.
fn has_disputed_days(expression: &str) -> bool {
    let fields: Vec<&str> = expression.split_whitespace().collect();
    let [.., day, _, weekday] = fields[..] else {
        return false;
    };
    let both_restrict = [day, weekday]
        .iter()
        .all(|field| !["*", "?"].contains(field));
    let stepped = day.starts_with("*/") || weekday.starts_with("*/");
    both_restrict && stepped && !weekday.starts_with('+')
}

/// The time since 1970.
pub(super) fn wall_clock() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// A slot as people read it, such as `2027-01-02T03:00:00Z`.
pub(super) fn show(slot: u64) -> String {
    let time = Timestamp::from_second(slot.cast_signed());
    time.map_or_else(|_| slot.to_string(), |time| time.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The next slots after a time. Each must also be found by looking back, or a leader would skip it.
    fn slots<const N: usize>(expression: &str, after: &str) -> [String; N] {
        // Paris, by its rule, so that no zone database is needed.
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let cron = Schedule::new(expression, None).unwrap().cron;
        let schedule = Schedule { cron, zone };
        let mut slot = after.parse::<Timestamp>().unwrap().as_second() as u64;
        slot = schedule.until(slot).unwrap();
        std::array::from_fn(|_| {
            let next = schedule.after(slot).unwrap();
            for second in (slot..next).step_by(600).chain([next - 1]) {
                assert_eq!(schedule.until(second), Some(slot), "{}", show(second));
            }
            slot = next;
            show(slot)
        })
    }

    #[test]
    fn a_time_that_spring_skips_runs_when_the_gap_ends() {
        assert_eq!(
            slots("30 2 * * *", "2027-03-27T12:00:00Z"),
            ["2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"]
        );
    }

    #[test]
    fn a_time_that_autumn_repeats_runs_once() {
        assert_eq!(
            slots("30 2,14 * * *", "2027-10-30T20:00:00Z"),
            ["2027-10-31T00:30:00Z", "2027-10-31T13:30:00Z"]
        );
    }

    #[test]
    fn an_hourly_job_keeps_its_pace_through_both_changes() {
        for day in ["2027-03-28", "2027-10-31"] {
            let hours = [0, 1, 2].map(|hour| format!("{day}T0{hour}:15:00Z"));
            assert_eq!(slots("15 * * * *", &format!("{day}T00:00:00Z")), hours);
        }
    }

    #[test]
    fn seconds_names_and_aliases_are_understood() {
        let next = |expression| slots::<1>(expression, "2027-01-02T12:00:01Z").concat();
        assert_eq!(next("*/20 * * * * *"), "2027-01-02T12:00:20Z");
        assert_eq!(next(" 0  9 * * mon-fri\r\n"), "2027-01-04T08:00:00Z");
        assert_eq!(next("@daily"), "2027-01-02T23:00:00Z");
    }

    #[test]
    fn days_that_crons_read_differently_must_be_spelt_out() {
        for expression in ["0 12 */2 * mon", "0 0 12 1-7 * */7"] {
            let error = Schedule::new(expression, None).unwrap_err();
            assert!(error.contains("ambiguous"), "{error}");
        }
        let next = |expression| slots::<1>(expression, "2027-01-03T12:00:00Z").concat();
        assert_eq!(next("0 12 1-31/2 * mon"), "2027-01-04T11:00:00Z");
        assert_eq!(next("0 12 */2 * *"), "2027-01-05T11:00:00Z");
        assert_eq!(next("0 12 */2 * +mon"), "2027-01-11T11:00:00Z");
    }

    #[test]
    fn a_schedule_that_cannot_run_is_refused() {
        for expression in ["", "* * *", "61 * * * *", "0 0 30 2 *", "@reboot"] {
            assert!(Schedule::new(expression, None).is_err(), "{expression}");
        }
        assert!(Schedule::new("@daily", Some("Europe/Pariss")).is_err());
    }
}
