//! An instant as text.

use super::{DateFormat, ERAS, HALVES, LONG_UTC, MONTHS, Piece, WEEKDAYS, weekday};
use crate::text::calendar::{self, MILLIS_PER_DAY};

impl DateFormat {
    pub fn write(&self, millis: i64) -> String {
        let days = millis.div_euclid(MILLIS_PER_DAY);
        let (year, month, day) = calendar::civil(days);
        let (hour, minute, second, milli) = calendar::clock(millis);
        let mut out = String::with_capacity(32);
        for &piece in &self.pieces {
            match piece {
                Piece::Literal(c) => out.push(c),
                Piece::Field(letter, count) if piece.is_number() => {
                    let cut = |year| if count == 2 { year % 100 } else { year };
                    let number = match letter {
                        'y' => cut(calendar::year_of_era(year)),
                        'Y' => cut(week(days).0),
                        'w' => week(days).1,
                        'M' | 'L' => month,
                        'D' => days - calendar::days(year, 1, 1) + 1,
                        'd' => day,
                        'u' => (weekday(days) + 6) % 7 + 1,
                        'H' => hour,
                        'k' => (hour + 23) % 24 + 1,
                        'K' => hour % 12,
                        'h' => (hour + 11) % 12 + 1,
                        'm' => minute,
                        's' => second,
                        _ => milli,
                    };
                    pad(&mut out, number, count);
                }
                Piece::Field(letter, count) => {
                    let sized = |name: &'static str| if count < 4 { &name[..3] } else { name };
                    out.push_str(match letter {
                        'G' => ERAS[usize::from(year > 0)],
                        'M' | 'L' => sized(MONTHS[month as usize - 1]),
                        'E' => sized(WEEKDAYS[weekday(days) as usize]),
                        'a' => HALVES[usize::from(hour >= 12)],
                        'z' if count < 4 => "UTC",
                        'z' => LONG_UTC,
                        'Z' => "+0000",
                        _ => "Z",
                    });
                }
            }
        }
        out
    }
}

/// The year and number of a week. Weeks begin on Sunday, and the first has 1 January in it.
fn week(days: i64) -> (i64, i64) {
    let saturday = days + 6 - weekday(days);
    let year = calendar::civil(saturday).0;
    (year, (saturday - calendar::days(year, 1, 1)) / 7 + 1)
}

fn pad(out: &mut String, number: i64, width: usize) {
    if number < 0 {
        out.push('-');
    }
    let digits = number.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 1;
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits)));
    crate::text::integer(out, number.abs());
}
