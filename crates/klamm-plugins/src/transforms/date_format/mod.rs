//! The patterns of Java's `SimpleDateFormat`, in UTC and US English.

mod read;
mod write;

use std::time::SystemTime;

use crate::text::calendar::{self, MILLIS_PER_DAY};

const LETTERS: &str = "GyYMLwDdEuaHkKhmsSzZX";

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June",
    "July", "August", "September", "October", "November", "December",
];
const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];
const ERAS: [&str; 2] = ["BC", "AD"];
const HALVES: [&str; 2] = ["AM", "PM"];
const LONG_UTC: &str = "Coordinated Universal Time";

pub struct DateFormat {
    pieces: Vec<Piece>,
    /// A year of two digits falls in the century that starts at this instant, 80 years ago.
    century: i64,
}

#[derive(Clone, Copy)]
enum Piece {
    Literal(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

impl Piece {
    fn is_number(self) -> bool {
        match self {
            Self::Field('M' | 'L', count) => count < 3,
            Self::Field(letter, _) => !matches!(letter, 'G' | 'E' | 'a' | 'z' | 'Z' | 'X'),
            Self::Literal(_) => false,
        }
    }
}

impl DateFormat {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let (mut pieces, mut quoted) = (Vec::new(), false);
        let mut rest = pattern.chars().peekable();
        while let Some(c) = rest.next() {
            if c == '\'' && rest.next_if_eq(&c).is_none() {
                quoted = !quoted;
            } else if quoted || !c.is_ascii_alphabetic() {
                pieces.push(Piece::Literal(c));
            } else {
                let count = 1 + std::iter::from_fn(|| rest.next_if_eq(&c)).count();
                pieces.push(field(c, count)?);
            }
        }
        if quoted {
            return Err("a quote in the pattern is not closed".into());
        }
        let now = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_millis() as i64;
        let (year, month, day) = calendar::civil(now / MILLIS_PER_DAY);
        let century = calendar::days(year - 80, month, day) * MILLIS_PER_DAY + now % MILLIS_PER_DAY;
        Ok(Self { pieces, century })
    }

    /// Weeks and their years can only be written.
    pub fn check_readable(&self) -> Result<(), String> {
        self.letters().try_for_each(|letter| match letter {
            'Y' | 'w' => Err(weeks_are_unreadable(letter)),
            _ => Ok(()),
        })
    }

    /// The text changes only at multiples of this many milliseconds.
    pub fn resolution(&self) -> i64 {
        let each = self.letters().map(|letter| match letter {
            'S' => 1,
            's' => 1000,
            'm' => 60_000,
            'a' | 'H' | 'k' | 'K' | 'h' => 3_600_000,
            _ => MILLIS_PER_DAY,
        });
        each.min().unwrap_or(MILLIS_PER_DAY)
    }

    fn letters(&self) -> impl Iterator<Item = char> {
        self.pieces.iter().filter_map(|piece| match *piece {
            Piece::Field(letter, _) => Some(letter),
            Piece::Literal(_) => None,
        })
    }
}

fn field(letter: char, count: usize) -> Result<Piece, String> {
    match letter {
        'X' if count > 3 => Err("the pattern may have at most three X in a row".into()),
        _ if LETTERS.contains(letter) => Ok(Piece::Field(letter, count)),
        _ => Err(format!(
            "the pattern letter {letter} is not supported. Use those in {LETTERS}, and put text in single quotes"
        )),
    }
}

fn weeks_are_unreadable(letter: char) -> String {
    format!(
        "the pattern letter {letter} counts weeks, which can be written but not read. The calendar year is y"
    )
}

/// From 0 for Sunday.
fn weekday(days: i64) -> i64 {
    (days + 4).rem_euclid(7)
}
