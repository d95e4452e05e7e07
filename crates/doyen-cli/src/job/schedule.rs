//! When a scheduled job is due.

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
        let schedule = Self { cron, zone };
        match schedule.after(Timestamp::now().as_second().unsigned_abs()) {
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
