//! Times as logs write them, and the clock that puts them in one sequence.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::{Captures, Regex};

use crate::intake::Times;

const SECOND: i64 = 1_000_000;
const HOUR: i64 = 3600 * SECOND;
const DAY: i64 = 24 * HOUR;
const MONTHS: [&str; 12] = [
    "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec",
];
/// Where dates that only count from each other start, so that none falls before day 0.
const FIRST_DAY: i64 = 20_000;
/// Further apart than this, neither reading of 01/02/2026 is clearly the right one.
const MAX_GUESSED_DAYS: i64 = 7;
/// A log's last query before the clocks go back, and its first after, are this near to the hour.
const SUMMER_TIME_SLACK: i64 = 300 * SECOND;

/// A date, a time of day, and perhaps a zone or the year.
static CALENDAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?x)
        ( [0-9]{1,4}[-/.](?:[0-9]{1,2}|[A-Z][a-z]{2})[-/.][0-9]{1,4} | [0-9]{8}
        | [A-Z][a-z]{2}\ {1,2}[0-9]{1,2}(?:,?\ [0-9]{4})? )
        (?:T|,?\ +) ([0-9]{1,2}):([0-9]{2}):([0-9]{2}) (?:[.,]([0-9]+))?
        (?:\ ([APap])[Mm])?
        (Z|\ ?[-+][0-9]{2}:?[0-9]{2}|\ UTC|\ GMT|[-+][0-9]{2})?
        (?:\ (20[0-9]{2})(?:\ |$))?",
    )
    .expect("it is valid")
});
/// A time from 1970 as Unbound, journalctl and log collectors write it, or seconds from the boot.
static COUNTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^ *|\[)([0-9]{10}(?:\.[0-9]+|(?:[0-9]{3}){1,3})?)[\] \t,]|^\[ *([0-9]+\.[0-9]{6})[\] ]")
        .expect("it is valid")
});
static TIME_OF_DAY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]:[0-9]{2}:[0-9]{2}").expect("it is valid"));

#[derive(Clone, Copy, Debug, PartialEq)]
enum Day {
    /// From 1970.
    Number(i64),
    Yearless {
        month: i8,
        day: i8,
    },
    /// The day and month in either order, and then the year.
    YearLast(i8, i8, i16),
}

#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    day: Day,
    /// From the start of that day.
    micros: i64,
    pub times: Times,
    pub is_whole_second: bool,
}

fn day_number(year: i16, month: i8, day: i8) -> Option<i64> {
    let date = Date::new(year, month, day).ok()?;
    Some(date.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24)
}

fn fraction(digits: &str) -> i64 {
    (digits.bytes().chain([b'0'; 6]).take(6))
        .fold(0, |sum, digit| 10 * sum + i64::from(digit - b'0'))
}

fn day(date: &str, year: Option<&str>) -> Option<Day> {
    let month = |word| Some(MONTHS.iter().position(|&month| month == word)? as i8 + 1);
    let dated = |year: &str, month, day: &str| {
        day_number(year.parse().ok()?, month, day.parse().ok()?).map(Day::Number)
    };
    let mut parts = (date
        .split(['-', '/', '.', ' ', ','])
        .filter(|part| !part.is_empty()))
    .chain(year);
    match (parts.next()?, parts.next(), parts.next()) {
        (all, None, _) => dated(&all[..4], all[4..6].parse().ok()?, &all[6..]),
        (name, Some(day), None) => {
            let (month, day) = (month(name)?, day.parse().ok()?);
            day_number(2000, month, day).map(|_| Day::Yearless { month, day })
        }
        (year, Some(number), Some(day)) if year.len() == 4 => {
            dated(year, month(number).or(number.parse().ok())?, day)
        }
        (_, _, Some(year)) if year.len() != 4 => None,
        (first, Some(second), Some(year)) => match (month(first), month(second)) {
            (Some(month), _) => dated(year, month, second),
            (_, Some(month)) => dated(year, month, first),
            _ => {
                let (a, b, year) = (
                    first.parse().ok()?,
                    second.parse().ok()?,
                    year.parse().ok()?,
                );
                (day_number(year, a, b).or(day_number(year, b, a)))
                    .map(|_| Day::YearLast(a, b, year))
            }
        },
    }
}

impl Stamp {
    fn of_calendar(found: &Captures) -> Option<Self> {
        let part = |index| found.get(index).map(|part| part.as_str());
        let number = |index, most| {
            part(index)?
                .parse()
                .ok()
                .filter(|&number: &i64| number <= most)
        };
        let hour = match part(6) {
            None => number(2, 23)?,
            Some("A" | "a") => number(2, 12)? % 12,
            Some(_) => number(2, 12)? % 12 + 12,
        };
        let east = part(7).map_or(0, |zone| {
            let digits: String = zone.matches(char::is_numeric).collect();
            let written = fraction(&digits) / 100;
            (written / 100 * 60 + written % 100) * if zone.contains('-') { -1 } else { 1 }
        });
        let day = day(part(1)?, part(8))?;
        let seconds = (hour * 60 + number(3, 59)? - east) * 60 + number(4, 60)?;
        Some(Self {
            day,
            micros: seconds * SECOND + part(5).map_or(0, fraction),
            times: match day {
                Day::Number(_) if part(7).is_some() => Times::Utc,
                Day::Number(_) => Times::Local,
                Day::Yearless { .. } => Times::Yearless,
                Day::YearLast(..) => Times::DayOrMonthFirst,
            },
            is_whole_second: part(5).is_none(),
        })
    }

    /// Seconds, milliseconds, microseconds or nanoseconds from 1970, or seconds from the start.
    fn of_number(text: &str) -> Option<Self> {
        let (whole, rest) = text.split_once(['.', ',']).unwrap_or((text, ""));
        let (seconds, rest, times) = match whole.len() {
            _ if !(whole.bytes().chain(rest.bytes())).all(|byte| byte.is_ascii_digit()) => {
                return None;
            }
            10 => (whole, rest, Times::Utc),
            13 | 16 | 19 if rest.is_empty() => (&whole[..10], &whole[10..], Times::Utc),
            1..=8 if rest.len() >= 6 => (whole, rest, Times::Relative),
            _ => return None,
        };
        Some(Self {
            day: Day::Number(0),
            micros: i64::from(seconds.parse::<u32>().ok()?) * SECOND + fraction(rest),
            times,
            // A database or a spreadsheet writes a whole number so.
            is_whole_second: matches!(rest, "" | "0"),
        })
    }

    /// A cell that is a time, but for brackets, a weekday or the name of a time zone.
    pub fn of_cell(text: &str) -> Option<Self> {
        Self::of_number(text).or_else(|| {
            let found = CALENDAR.captures(text)?;
            let (before, after) = (&text[..found.get(0)?.start()], &text[found.get(0)?.end()..]);
            (before.len() <= 5 && !after.contains([':', '=', '\t']))
                .then(|| Self::of_calendar(&found))?
        })
    }

    /// `prefix` is what syslog, a container's runtime or the program itself puts before a message.
    /// Of several times the last is the program's, but a finer one is better.
    pub fn of_prefix(prefix: &str) -> Result<Option<Self>, UnknownTime> {
        let stamps = CALENDAR
            .captures_iter(prefix)
            .filter_map(|found| Self::of_calendar(&found));
        let stamp = stamps
            .max_by_key(|stamp| !stamp.is_whole_second)
            .or_else(|| {
                let found = COUNTED.captures(prefix)?;
                Self::of_number(found.get(1).or(found.get(2))?.as_str())
            });
        match stamp {
            // runit, s6 and daemontools start a line with a TAI64N label.
            None if is_time_of_day(prefix) || prefix.starts_with("@4000") => Err(UnknownTime),
            stamp => Ok(stamp),
        }
    }
}

pub struct UnknownTime;

pub fn is_time_of_day(text: &str) -> bool {
    TIME_OF_DAY.is_match(text)
}

/// Counts the days from each date to the next, which needs no year, and follows summer time's end.
#[derive(Default)]
pub struct Clock {
    date: Option<(Day, i64)>,
    is_leap_year: bool,
    last_local: i64,
    /// The start of the hour that came twice, and whether this is its second time.
    repeated_hour: Option<(i64, bool)>,
}

impl Clock {
    pub fn micros(&mut self, stamp: Stamp) -> Result<u64, &'static str> {
        let day = match (stamp.day, self.date) {
            (Day::Number(day), _) => day,
            (day, Some((last, number))) if day == last => number,
            (day, Some((last, number))) => number + self.days_between(last, day)?,
            (_, None) => FIRST_DAY,
        };
        self.date = Some((stamp.day, day));
        let mut micros = day.saturating_mul(DAY).saturating_add(stamp.micros);
        if !matches!(stamp.times, Times::Utc | Times::Relative) {
            micros = self.without_repeats(micros);
        }
        micros.try_into().or(Err("its time is before 1970"))
    }

    fn days_between(&mut self, from: Day, to: Day) -> Result<i64, &'static str> {
        let nearest = |days: &mut dyn Iterator<Item = Option<i64>>| {
            days.flatten().min_by_key(|days| days.abs())
        };
        match (from, to) {
            (Day::Yearless { month: a, day: b }, Day::Yearless { month, day }) => {
                // Only a 29 February shows that the year has one.
                self.is_leap_year |= (a, b) == (2, 29) || (month, day) == (2, 29);
                let year = if self.is_leap_year { 2024 } else { 2026 };
                let years = [(year, year), (year - 1, year), (year, year - 1)];
                nearest(&mut years.into_iter().map(|(first, second)| {
                    Some(day_number(second, month, day)? - day_number(first, a, b)?)
                }))
                .ok_or("its date is impossible")
            }
            (Day::YearLast(a, b, first), Day::YearLast(c, d, second)) => {
                let readings = [(a, b, c, d), (b, a, d, c)]
                    .map(|(a, b, c, d)| Some(day_number(second, c, d)? - day_number(first, a, b)?));
                let is_clear = readings.contains(&None) || readings[0] == readings[1];
                (nearest(&mut readings.into_iter())
                    .filter(|days| is_clear || days.abs() <= MAX_GUESSED_DAYS))
                .ok_or("its date may have the day or the month first; write dates as 2026-03-02")
            }
            _ => Err("its date is written in another way than the one before"),
        }
    }

    /// When summer time ends, local time goes from just before an hour of the night to just after
    /// the hour before.
    fn without_repeats(&mut self, local: i64) -> i64 {
        let (last, hour) = (
            std::mem::replace(&mut self.last_local, local),
            local / HOUR * HOUR,
        );
        let is_night = matches!(hour / HOUR % 24, 1..=3);
        if is_night
            && local - hour < SUMMER_TIME_SLACK
            && (1..=SUMMER_TIME_SLACK).contains(&(hour + HOUR - last))
        {
            self.repeated_hour = Some((hour, true));
        }
        let Some((start, is_second_time)) = &mut self.repeated_hour else {
            return local;
        };
        // Threads write a little out of order; a long way back is another server's log.
        *is_second_time &= local >= *start - SUMMER_TIME_SLACK;
        let is_after = local >= *start + HOUR || (*is_second_time && local >= *start);
        local + if is_after { HOUR } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use jiff::civil::date;
    use proptest::prelude::*;

    use super::*;

    fn seconds(texts: &[&str]) -> Result<Vec<f64>, &'static str> {
        let mut clock = Clock::default();
        let stamps = texts
            .iter()
            .map(|text| Stamp::of_prefix(text).ok().flatten().expect(text));
        let micros: Vec<_> = stamps
            .map(|stamp| clock.micros(stamp))
            .collect::<Result<_, _>>()?;
        Ok(micros
            .iter()
            .map(|&at| (at as f64 - micros[0] as f64) / 1e6)
            .collect())
    }

    #[test]
    fn one_moment_in_every_form() {
        let same = [
            "[1772442840] unbound[1:0] ",
            "1772442840.000000 host named[1]: ",
            "1772442840000 named[1]: ",
            "2026-03-02T10:44:00+01:30 host ",
            "<30>1 2026-03-02T01:14:00.000-0800 host ",
            "Mon 2026-03-02 09:14:00 UTC host ",
            "Mar  2 09:14:07 host named[1]: 02-Mar-2026 09:14:00.000 queries: ",
            "Mon Mar  2 09:14:00 2026 daemon.info ",
            "Mar  2, 2026 09:14:00.000000000 UTC",
            "20260302 09:14:00 588 ",
        ];
        assert_eq!(seconds(&same), Ok(vec![0.0; same.len()]));
    }

    #[test]
    fn the_hour_that_summer_time_repeats_is_not_folded() {
        let night = [
            "Oct 25 02:00:01",
            "Oct 25 02:59:59",
            "Oct 25 02:00:01",
            "Oct 25 03:00:01",
        ];
        assert_eq!(seconds(&night), Ok(vec![0.0, 3598.0, 3600.0, 7200.0]));
    }

    #[test]
    fn dates_that_could_be_read_either_way_are_refused() {
        assert!(seconds(&["1/2/2026 1:00:00 PM", "3/5/2026 1:00:00 PM"]).is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_log_keeps_its_gaps_across_days_and_years(
            start in prop_oneof![0..1500i64, Just(364), Just(423)],
            gaps in prop::collection::vec(0..86_000i64, 1..12),
            form in prop::sample::select(vec![
                "%b %e %T", "%d-%b-%Y %T", "%-m/%-d/%Y %-I:%M:%S %p", "%d.%m.%Y %T", "%FT%TZ",
            ]),
        ) {
            let first = date(2023, 1, 1).at(23, 0, 0, 0) + start.days();
            let sums = gaps.iter().scan(0, |sum, gap| Some(std::mem::replace(sum, *sum + gap)));
            let (expected, texts): (Vec<_>, Vec<_>) =
                sums.map(|sum| (sum as f64, (first + sum.seconds()).strftime(form).to_string())).unzip();
            prop_assert_eq!(seconds(&Vec::from_iter(texts.iter().map(String::as_str))), Ok(expected));
        }
    }
}
