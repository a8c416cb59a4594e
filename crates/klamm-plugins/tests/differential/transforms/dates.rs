//! Date patterns, written and read.

use klamm_api::{Data, Record, Value};
use klamm_testkit::JavaPlugins;

use super::{compare, plugin};
use crate::generator::Generator;
use crate::plugin::{Call, Plugin};
use crate::tally::Tally;

#[rustfmt::skip]
const PATTERNS: &[&str] = &[
    "yyyy-MM-dd", "yyyyMMddHHmmssSSS", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "yyyy-MM-dd HH:mm:ss.SSSSSS", "dd/MMM/yyyy:HH:mm:ss Z",
    "EEE, d MMM yyyy HH:mm:ss z", "M/d/yy h:mm a", "yyMMdd", "EEEE, MMMM d, y G", "yyyy.DDD kk 'o''clock' X", "KK:mm aa XX",
    "yyyy年LL月dd日 zzzz", "''yy LLLL u",
];

#[rustfmt::skip]
const FIELDS: &[&str] = &[
    "G", "y", "yy", "yyyy", "M", "MM", "MMM", "MMMM", "D", "d", "dd", "E", "EEEE", "u", "a", "H", "HH", "k", "K", "hh", "mm",
    "ss", "S", "SSS", "z", "Z", "X", "XX", "XXX",
];

#[rustfmt::skip]
const ZONES: &[&str] = &[
    "Z", "z", "UTC", "gmt", "+01", "-0530", "+05:45", "+2400", "-0160", "+1", "GMT+2:00", "GMT-11:30", "GMT+2", "GMT+24:00",
    "CET", "CEST", "EST", "EDT", "CST", "CDT", "MST", "MDT", "PST", "PDT", "Mars",
];

fn converter(target: &str, pattern: &str) -> Plugin {
    plugin(
        "TimestampConverter$Value",
        &[("target.type", target), ("format", pattern)],
    )
}

fn record(value: impl Into<Value>) -> Record {
    Record::new("t", Data::default(), Data::schemaless(value))
}

/// Leaves a text alone, or changes, adds or removes a character.
fn mangle(g: &mut Generator, text: &str) -> String {
    let mut chars = Vec::from_iter(text.chars());
    let (place, c) = (
        g.below(chars.len()),
        g.pick(&['0', '7', '9', '9', ' ', '-', 'x', 'é']),
    );
    match g.below(7) {
        0 | 1 => chars[place] = c,
        2 => chars.insert(place, c),
        3 => drop(chars.remove(place)),
        4 => return text.to_lowercase() + " and more",
        _ => {}
    }
    chars.into_iter().collect()
}

#[test]
fn patterns_write_and_read_as_in_java() {
    let (mut java, mut tally) = (JavaPlugins::start(), Tally::default());
    let g = &mut Generator::new(2);
    let piece = |g: &mut Generator| [g.pick(FIELDS), g.pick(&[" ", "-", ":", "''"])].concat();
    let generated = Vec::from_iter((0..80).map(|_| g.some(5, piece).concat() + g.pick(FIELDS)));
    for pattern in PATTERNS
        .iter()
        .copied()
        .chain(generated.iter().map(String::as_str))
    {
        let writer = converter("string", pattern);
        let instants = Vec::from_iter((0..25).map(|_| record(g.instant())));
        let calls = Vec::from_iter(instants.iter().cloned().map(Call::Record));
        let texts = writer.in_klamm(&calls).unwrap().into_iter().map(|written| {
            let written = written.unwrap();
            record(mangle(
                g,
                &written["value"][1].as_str().unwrap()["string:".len()..],
            ))
        });
        compare(
            &mut java,
            &mut tally,
            &converter("unix", pattern),
            texts.collect(),
        );
        compare(&mut java, &mut tally, &writer, instants);
    }
    for zone in ["z", "Z", "X", "XX", "XXX"] {
        let texts = ZONES
            .iter()
            .map(|own| record(format!("2021-07-01 12:00 {own}")));
        compare(
            &mut java,
            &mut tally,
            &converter("unix", &format!("yyyy-MM-dd HH:mm {zone}")),
            texts.collect(),
        );
    }
    // The days around each new year from 2000 to 2028, which begin on every day of the week.
    let days = (0..29).flat_map(|year| (-8..8).map(move |day| 10_957 + year * 1461 / 4 + day));
    let instants = days.map(|day: i64| record(day * 86_400_000));
    compare(
        &mut java,
        &mut tally,
        &converter("string", "YYYY YY ww w D"),
        instants.collect(),
    );

    tally.assert_agreement();
    let class = converter("", "").class;
    assert!(tally.seen(class, "changed") > 3000 && tally.seen(class, "failed") > 300);
}

#[test]
fn a_letter_that_is_not_supported_is_refused_by_name() {
    for (target, pattern, letter) in [
        ("string", "yyyy-W", 'W'),
        ("string", "F", 'F'),
        ("unix", "YYYY-MM-dd", 'Y'),
        ("Date", "yyyy ww", 'w'),
    ] {
        let message = converter(target, pattern).in_klamm(&[]).unwrap_err();
        assert!(
            message.starts_with(&format!("format: the pattern letter {letter} ")),
            "{message}"
        );
    }
}
