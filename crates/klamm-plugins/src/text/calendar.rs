//! The calendar of `java.util.Date`: Julian up to 1582-10-04, and Gregorian from the next day, 1582-10-15.
//!
//! Days count from 1970-01-01. The year before 1 is 0.

pub(crate) const MILLIS_PER_DAY: i64 = 86_400_000;

const FIRST_GREGORIAN_DAY: i64 = -141_427;

// Years here begin on 1 March, which puts the leap day last. These are that day in the year 0.
const JULIAN_START: i64 = -719_470;
const GREGORIAN_START: i64 = -719_468;

/// The year, the month from 1 and the day from 1.
pub(crate) fn civil(days: i64) -> (i64, i64, i64) {
    let (centuries, rest) = if days >= FIRST_GREGORIAN_DAY {
        let quarters = 4 * (days - GREGORIAN_START) + 3;
        (quarters / 146_097, quarters % 146_097 / 4)
    } else {
        (0, days - JULIAN_START)
    };
    let year = 100 * centuries + (4 * rest + 3).div_euclid(1461);
    let day_of_year = (4 * rest + 3).rem_euclid(1461) / 4;
    let month = (5 * day_of_year + 2) / 153;
    let day = day_of_year - (153 * month + 2) / 5 + 1;
    (year + month / 10, (month + 2) % 12 + 1, day)
}

/// The reverse of [`civil`]. A month or day out of range rolls over. Each argument must fit 32 bits.
pub(crate) fn days(year: i64, month: i64, day: i64) -> i64 {
    let months = 12 * year + month - 3;
    let (years, month) = (months.div_euclid(12), months.rem_euclid(12));
    let count = 365 * years + years.div_euclid(4) + (153 * month + 2) / 5 + day - 1;
    let julian = JULIAN_START + count;
    let gregorian = GREGORIAN_START + count - years.div_euclid(100) + years.div_euclid(400);
    // The ten days that never were count as Julian, unless they are reached from an earlier year.
    let probe = if year < 1582 { julian } else { gregorian };
    if probe >= FIRST_GREGORIAN_DAY {
        gregorian
    } else {
        julian
    }
}

/// The year as it is written, which before 1 counts backwards from 1 BC.
pub(crate) fn year_of_era(year: i64) -> i64 {
    if year > 0 { year } else { 1 - year }
}

/// The hour, minute, second and millisecond of an instant.
pub(crate) fn clock(millis: i64) -> (i64, i64, i64, i64) {
    let millis = millis.rem_euclid(MILLIS_PER_DAY);
    let seconds = millis / 1000;
    (
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60,
        millis % 1000,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_calendar_changes_in_1582() {
        assert_eq!(civil(0), (1970, 1, 1));
        assert_eq!(civil(11_016), (2000, 2, 29));
        assert_eq!(civil(FIRST_GREGORIAN_DAY), (1582, 10, 15));
        assert_eq!(civil(FIRST_GREGORIAN_DAY - 1), (1582, 10, 4));
        assert_eq!(civil(-719_164), (1, 1, 1));
        assert_eq!(civil(days(1500, 2, 29)), (1500, 2, 29));
        assert_eq!(civil(days(1900, 2, 29)), (1900, 3, 1));
        assert_eq!(civil(days(1582, 10, 10)), (1582, 10, 20));
        assert_eq!(civil(days(2020, 13, 45)), (2021, 2, 14));
    }

    #[test]
    fn each_direction_undoes_the_other() {
        for count in (-900_000..200_000).chain([i32::MIN.into(), i32::MAX.into()]) {
            let (year, month, day) = civil(count);
            assert_eq!(days(year, month, day), count);
        }
    }
}
