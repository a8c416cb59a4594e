//! Text as an instant. As in Java, numbers out of range roll over, and text after the pattern's end is ignored.

use klamm_api::{Error, Result};

use super::{
    DateFormat, ERAS, HALVES, LONG_UTC, MONTHS, Piece, WEEKDAYS, weekday, weeks_are_unreadable,
};
use crate::text::calendar::{self, MILLIS_PER_DAY};

/// Hours east of UTC.
#[rustfmt::skip]
const ZONES: [(&str, i64); 12] = [
    ("UTC", 0), (LONG_UTC, 0), ("CET", 1), ("CEST", 2), ("EST", -5), ("EDT", -4),
    ("CST", -6), ("CDT", -5), ("MST", -7), ("MDT", -6), ("PST", -8), ("PDT", -7),
];

/// What the text has said so far. Each number fits 32 bits.
#[derive(Default)]
struct Parts {
    before_christ: bool,
    year: Option<i64>,
    /// Whether the year is a century later if it would otherwise fall before the century's start.
    on_the_edge: bool,
    month: Option<i64>,
    day: Option<Day>,
    weekday: Option<i64>,
    hour_of_day: Option<i64>,
    hour_of_half: Option<i64>,
    half: Option<i64>,
    /// Whether the twelve-hour clock was mentioned after the other.
    half_is_later: bool,
    minute: i64,
    second: i64,
    milli: i64,
    minutes_east: Option<i64>,
}

#[derive(Clone, Copy)]
enum Day {
    OfMonth(i64),
    OfYear(i64),
}

impl DateFormat {
    pub fn read(&self, text: &str) -> Result<i64> {
        let (mut rest, mut parts) = (Rest(text), Parts::default());
        for (place, &piece) in self.pieces.iter().enumerate() {
            let offset = text.len() - rest.0.len();
            let fits = match piece {
                Piece::Literal(c) => rest.eat(c).then_some(()),
                Piece::Field(letter @ ('Y' | 'w'), _) => {
                    return Err(Error::new(weeks_are_unreadable(letter)));
                }
                Piece::Field(letter, count) if piece.is_number() => {
                    let abuts = self
                        .pieces
                        .get(place + 1)
                        .is_some_and(|next| next.is_number());
                    let number = rest.number(abuts.then_some(count));
                    number.map(|(number, digits)| match letter {
                        'y' => self.set_year(
                            &mut parts,
                            number,
                            count <= 2 && digits.len() == 2 && !digits.starts_with('-'),
                        ),
                        _ => parts.set_number(letter, number),
                    })
                }
                Piece::Field(letter, count) => parts.read_word(&mut rest, letter, count),
            };
            fits.ok_or_else(|| {
                let wanted = match piece {
                    Piece::Literal(c) => format!("{c:?}"),
                    Piece::Field(letter, count) => letter.to_string().repeat(count),
                };
                Error::new(format!(
                    "the string does not fit the format's {wanted} at byte {offset}"
                ))
            })?;
        }
        let mut millis = parts.instant(0);
        if parts.on_the_edge && millis < self.century.into() {
            millis = parts.instant(100);
        }
        millis
            .try_into()
            .map_err(|_| Error::new("the string's instant is too far from 1970"))
    }

    fn set_year(&self, parts: &mut Parts, mut year: i64, is_short: bool) {
        if is_short {
            let first = calendar::civil(self.century.div_euclid(MILLIS_PER_DAY)).0;
            year = first + (year - first).rem_euclid(100);
            parts.on_the_edge = year == first;
        }
        parts.year = Some(year);
    }
}

impl Parts {
    fn set_number(&mut self, letter: char, number: i64) {
        let zero_for = |last| Some(if number == last { 0 } else { number });
        match letter {
            'M' | 'L' => self.month = Some(number),
            'd' => self.day = Some(Day::OfMonth(number)),
            'D' => self.day = Some(Day::OfYear(number)),
            'u' if (1..=7).contains(&number) => self.weekday = Some(number),
            // Out of range, Java counts from 1 for Sunday.
            'u' => self.weekday = Some(number - 1),
            'H' => (self.hour_of_day, self.half_is_later) = (Some(number), false),
            'k' => (self.hour_of_day, self.half_is_later) = (zero_for(24), false),
            'K' => (self.hour_of_half, self.half_is_later) = (Some(number), true),
            'h' => (self.hour_of_half, self.half_is_later) = (zero_for(12), true),
            'm' => self.minute = number,
            's' => self.second = number,
            _ => self.milli = number,
        }
    }

    fn read_word(&mut self, rest: &mut Rest, letter: char, count: usize) -> Option<()> {
        match letter {
            'G' => self.before_christ = rest.word(ERAS)? == 0,
            'M' | 'L' => self.month = Some(rest.name(MONTHS)? + 1),
            'E' => self.weekday = Some(rest.name(WEEKDAYS)?),
            'a' => (self.half, self.half_is_later) = (Some(rest.word(HALVES)?), true),
            _ => {
                rest.skip_blanks();
                if letter == 'X' {
                    self.minutes_east = Some(rest.iso_zone(count)?);
                } else if let Some(place) = rest.word(ZONES.map(|(name, _)| name)) {
                    // An offset outranks a name.
                    self.minutes_east
                        .get_or_insert(60 * ZONES[place as usize].1);
                } else {
                    self.minutes_east = Some(rest.offset()?);
                }
            }
        }
        Some(())
    }

    fn instant(&self, more_years: i64) -> i128 {
        let year = self.year.unwrap_or(1970) + more_years;
        let year = if self.before_christ { 1 - year } else { year };
        let month = self.month.unwrap_or(1);
        let days = match self.day {
            Some(Day::OfMonth(day)) => calendar::days(year, month, day),
            Some(Day::OfYear(day)) => calendar::days(year, 1, 1) + day - 1,
            None => {
                let first = calendar::days(year, month, 1);
                first
                    + self
                        .weekday
                        .map_or(0, |day| (day - weekday(first)).rem_euclid(7))
            }
        };
        let hour = match (self.hour_of_day, self.hour_of_half, self.half) {
            (_, Some(hour), Some(half)) if self.half_is_later => hour + 12 * half,
            (Some(hour), ..) => hour,
            (None, hour, half) => hour.unwrap_or(0) + 12 * half.unwrap_or(0),
        };
        let seconds = (hour * 60 + self.minute - self.minutes_east.unwrap_or(0)) * 60 + self.second;
        i128::from(days) * i128::from(MILLIS_PER_DAY) + i128::from(seconds * 1000 + self.milli)
    }
}

/// The text that is still to be read.
struct Rest<'a>(&'a str);

impl<'a> Rest<'a> {
    fn eat(&mut self, c: char) -> bool {
        self.0.strip_prefix(c).map(|rest| self.0 = rest).is_some()
    }

    fn skip_blanks(&mut self) {
        self.0 = self.0.trim_start_matches([' ', '\t']);
    }

    /// A number and its text. Before another number it has a `width`, in which blanks and a sign count.
    fn number(&mut self, width: Option<usize>) -> Option<(i64, &'a str)> {
        let before = self.0.len();
        self.skip_blanks();
        let room = match width {
            Some(width) if width > before => return None,
            Some(width) => width.checked_sub(before - self.0.len())?,
            None => usize::MAX,
        };
        let fits =
            |&(place, byte): &(usize, u8)| byte.is_ascii_digit() || (place, byte) == (0, b'-');
        let length = self
            .0
            .bytes()
            .take(room)
            .enumerate()
            .take_while(fits)
            .count();
        let (digits, rest) = self.0.split_at(length);
        self.0 = rest;
        Some((digits.parse::<i32>().ok()?.into(), digits))
    }

    /// The number of the first of `words` that comes next, in any case.
    fn word<const N: usize>(&mut self, words: [&str; N]) -> Option<i64> {
        let comes = |word: &&str| {
            self.0
                .get(..word.len())
                .is_some_and(|next| next.eq_ignore_ascii_case(word))
        };
        let place = words.iter().position(comes)?;
        self.0 = &self.0[words[place].len()..];
        Some(place as i64)
    }

    /// Like [`word`](Self::word), but three letters are enough.
    fn name<const N: usize>(&mut self, names: [&str; N]) -> Option<i64> {
        self.word(names)
            .or_else(|| self.word(names.map(|name| &name[..3])))
    }

    /// `Z`, or by the count of letters `+01`, `+0100` or `+01:00`.
    fn iso_zone(&mut self, count: usize) -> Option<i64> {
        if self.eat('Z') {
            return Some(0);
        }
        let (sign, hours) = (self.sign()?, self.digits(2, 23)?);
        let minutes = match count {
            1 => 0,
            _ if count == 3 && !self.eat(':') => return None,
            _ => self.digits(2, 59)?,
        };
        Some(sign * (hours * 60 + minutes))
    }

    /// `+0100`, `GMT` or `GMT+1:00`.
    fn offset(&mut self) -> Option<i64> {
        if self.0.starts_with(['+', '-']) {
            return self.iso_zone(2);
        }
        self.word(["GMT"])?;
        let Some(sign) = self.sign() else {
            return Some(0);
        };
        let hours = self.digits(2, 23).or_else(|| self.digits(1, 9))?;
        let minutes = self.eat(':').then(|| self.digits(2, 59))??;
        Some(sign * (hours * 60 + minutes))
    }

    fn sign(&mut self) -> Option<i64> {
        self.word(["-", "+"]).map(|place| 2 * place - 1)
    }

    fn digits(&mut self, count: usize, most: i64) -> Option<i64> {
        let (digits, rest) = self.0.split_at_checked(count)?;
        let number = digits.parse().ok().filter(|number| *number <= most)?;
        digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| {
            self.0 = rest;
            number
        })
    }
}
