//! The comparisons on made-up logs, in which a number stands for a record's content.

use std::collections::BTreeMap;
use std::ops::Range;

use klamm_records::{HeaderBuf, Record};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::align::Aligner;
use super::digest::{ANY_TIME, Digest, Log};
use super::keyed::Keyed;
use super::report::{Findings, Kind, Room, Span, Totals};
use super::spool::Spool;

/// A key, and a value or a tombstone.
type Write = (u8, Option<u64>);

fn digest(offset: i64, key: u8, value: Option<u64>) -> Digest {
    let content = value.map_or([0, 1], |value| [value, 0]);
    Digest {
        key: [key.into(), 0],
        offset,
        content: [content[0], content[1] + u64::from(key) * 2],
        timestamp: 1000,
    }
}

fn empty(start: usize, end: usize) -> Log {
    Log {
        start: start as i64,
        end: end as i64,
        ..Log::default()
    }
}

fn append(log: &mut Log, values: &[u64]) {
    for value in values {
        let offset = log.start + log.len() as i64;
        log.push(digest(offset, 0, Some(*value))).unwrap();
    }
}

fn log(start: usize, values: &[u64]) -> Log {
    let mut log = empty(start, start + values.len());
    append(&mut log, values);
    log
}

fn ids(ranges: &[Range<u64>]) -> Vec<u64> {
    ranges.iter().cloned().flatten().collect()
}

fn align(source: &Log, target: &Log) -> Findings {
    let mut aligner = Aligner::new(Room::new(100));
    aligner.advance([source, target]).unwrap();
    aligner.finish([source, target], Kind::Missing).unwrap()
}

fn listed(findings: &Findings) -> Vec<String> {
    let span =
        |span: Option<Span>| span.map_or("-".into(), |it| format!("{}-{}", it.first, it.last));
    let ranges = findings.listed.iter();
    ranges
        .map(|it| format!("{:?} {} {}", it.kind, span(it.source), span(it.target)))
        .collect()
}

/// The writes from `start` on that `keeps` accepts. Those from `end` on came after the check began.
fn keyed_log(writes: &[Write], start: usize, end: usize, keeps: impl Fn(usize) -> bool) -> Log {
    let mut log = empty(start, end);
    for (at, (key, value)) in writes.iter().enumerate().skip(start) {
        if keeps(at) {
            log.push(digest(at as i64, *key, *value)).unwrap();
        }
    }
    log
}

/// As the cleaner leaves a log that it has cleaned up to `cleaned`.
fn compacted(writes: &[Write], end: usize, cleaned: usize, drops_tombstones: bool) -> Log {
    let cleaned = cleaned.min(writes.len());
    keyed_log(writes, 0, end, |at| {
        let (key, value) = writes[at];
        at >= cleaned
            || !(writes[at + 1..cleaned].iter().any(|later| later.0 == key)
                || drops_tombstones && value.is_none())
    })
}

fn by_key(source: &Log, target: &Log) -> Findings {
    let keyed = Keyed::compare([source, target]).unwrap();
    keyed.finish([source, target], false, Room::new(9)).unwrap()
}

#[test]
fn a_digest_tells_apart_all_that_a_mirror_keeps() {
    let of = |key: Option<&str>, value: Option<&str>, list: &[(&str, Option<&str>)], time| {
        let mut headers = HeaderBuf::default();
        for (name, value) in list {
            headers.push(name.as_bytes(), value.map(str::as_bytes));
        }
        let record = Record {
            offset: 0,
            timestamp: None,
            key: key.map(str::as_bytes),
            value: value.map(str::as_bytes),
            headers: headers.as_headers(),
        };
        Digest::of(&record, time, false)
    };
    let all = [
        of(None, None, &[], 1),
        of(None, None, &[], 2),
        of(Some(""), None, &[], 1),
        of(None, Some(""), &[], 1),
        of(Some("ab"), Some(""), &[], 1),
        of(Some("a"), Some("b"), &[], 1),
        of(None, None, &[("a", None)], 1),
        of(None, None, &[("a", Some(""))], 1),
        of(None, None, &[("a", None), ("b", None)], 1),
        of(None, None, &[("b", None), ("a", None)], 1),
    ];
    for (index, one) in all.iter().enumerate() {
        assert_eq!(
            all.iter().filter(|it| it.matches(one)).count(),
            1,
            "{index}"
        );
    }
    assert!(of(None, None, &[], ANY_TIME).matches(&all[1]));
}

#[test]
fn crashes_within_a_repeat_and_at_the_end_are_repeats() {
    let target = ids(&[0..500, 100..300, 50..900, 890..900]);
    let found = align(&log(0, &Vec::from_iter(0..900)), &log(0, &target));
    assert_eq!(
        listed(&found),
        [
            "Repeated 100-299 500-699",
            "Repeated 50-499 700-1149",
            "Repeated 890-899 1550-1559"
        ]
    );
}

#[test]
fn a_stray_copy_of_a_later_record_is_one_extra() {
    let target = ids(&[0..10, 80..81, 10..100]);
    let found = align(&log(0, &Vec::from_iter(0..100)), &log(0, &target));
    assert_eq!(listed(&found), ["Extra - 10-10"]);
}

#[test]
fn a_long_gap_before_a_long_run_is_missing() {
    let target = ids(&[0..10, 700..1000]);
    let found = align(&log(0, &Vec::from_iter(0..1000)), &log(0, &target));
    assert_eq!(listed(&found), ["Missing 10-699 -"]);
}

#[test]
fn identical_records_are_counted() {
    let found = |count| listed(&align(&log(0, &[7; 300]), &log(0, &vec![7; count])));
    assert_eq!(found(200), ["Missing 200-299 -"]);
    assert_eq!(found(340), ["Repeated 260-299 300-339"]);
}

#[test]
fn retention_that_cuts_into_identical_records_is_no_difference() {
    let all = [vec![7; 200], Vec::from_iter(100..150)].concat();
    // The copy has other offsets than its source.
    let found = align(&log(1120, &all[120..]), &log(0, &all));
    assert_eq!(listed(&found), ["Expired - 0-119"]);
}

#[test]
fn no_more_expires_than_a_side_has_lost() {
    let all = Vec::from_iter(0..100);
    let found = align(&log(0, &all), &log(30, &all[35..]));
    assert_eq!(listed(&found), ["Expired 0-29 -", "Missing 30-34 -"]);
}

#[test]
fn without_a_record_in_common_only_age_shows_expiry() {
    let (source, mut target) = (log(0, &[1, 2, 3]), log(50, &[]));
    assert_eq!(listed(&align(&source, &target)), ["Missing 0-2 -"]);
    target.retains_from = 1001;
    assert_eq!(listed(&align(&source, &target)), ["Expired 0-2 -"]);
}

#[test]
fn a_mirror_that_never_reached_old_records_has_not_let_them_expire() {
    let (source, mut target) = (log(100, &[100, 101, 102]), log(50, &[50, 51]));
    target.retains_from = 1001;
    assert_eq!(
        listed(&align(&source, &target)),
        ["Expired - 50-51", "Missing 100-102 -"]
    );
    let writes = Vec::from_iter((0..20).map(|key| (key, Some(1))));
    let mut target = keyed_log(&writes, 5, 10, |at| at < 10);
    target.retains_from = 1001;
    let source = keyed_log(&writes, 17, 20, |_| true);
    assert_eq!(by_key(&source, &target).totals.missing, 3);
}

#[test]
fn a_repeat_at_the_start_of_the_copy_is_not_taken_for_expired_records() {
    let found = |source: Range<u64>, start, copy: &[Range<u64>]| {
        let source = log(source.start as usize, &Vec::from_iter(source));
        align(&source, &log(start, &ids(copy)))
    };
    assert_eq!(
        listed(&found(1000..1100, 0, &[1000..1050, 1000..1100])),
        ["Repeated 1000-1049 50-99"]
    );
    // Retention has cut into the repeated range, on the source and then on the target.
    let totals = found(450..900, 0, &[0..500, 400..900]).totals;
    assert_eq!((totals.expired, totals.repeated), (450, 50));
    let totals = found(1000..1100, 30, &[1030..1050, 1000..1100]).totals;
    assert_eq!(totals.repeated, 50);
}

#[test]
fn a_lost_end_is_missing_once_later_records_have_arrived() {
    let mut source = log(0, &Vec::from_iter(0..50));
    let mut target = log(0, &Vec::from_iter(0..40));
    append(&mut source, &[50, 51]);
    append(&mut target, &[50, 51]);
    let mut aligner = Aligner::new(Room::new(9));
    aligner.advance([&source, &target]).unwrap();
    let found = aligner.finish([&source, &target], Kind::Pending).unwrap();
    assert_eq!(listed(&found), ["Missing 40-49 -"]);
}

#[test]
fn the_list_is_bounded_and_the_totals_are_not() {
    let even = Vec::from_iter((0..1000).step_by(2));
    let found = align(&log(0, &Vec::from_iter(0..1000)), &log(0, &even));
    assert_eq!((found.listed.len(), found.unlisted), (100, 400));
    assert_eq!(found.totals.missing, 500);
}

#[test]
fn keys_expire_only_before_the_logs_overlap() {
    let writes = Vec::from_iter((0..20).map(|key| (key, Some(1))));
    let whole = keyed_log(&writes, 0, 20, |_| true);
    let cut = keyed_log(&writes, 5, 20, |at| at != 9);
    assert_eq!(
        listed(&by_key(&whole, &cut)),
        ["Expired 0-4 -", "Missing 9-9 -"]
    );
    assert_eq!(
        listed(&by_key(&cut, &whole)),
        ["Expired - 0-4", "Extra - 9-9"]
    );
}

fn writes() -> impl Strategy<Value = Vec<Write>> {
    let writes = prop::collection::vec((0..12u8, prop::bool::weighted(0.8)), 0..120);
    writes.prop_map(|writes| {
        let numbered = writes.into_iter().zip(0..);
        numbered
            .map(|((key, set), at)| (key, set.then_some(at)))
            .collect()
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_spool_sorts(mut rows in prop::collection::vec([0..50u64, 0..50u64], 0..900)) {
        let mut spool = Spool::default();
        rows.iter().try_for_each(|row| spool.push(*row))?;
        let sorted = spool.sorted()?;
        rows.sort_unstable();
        prop_assert_eq!(Vec::from_iter((0..sorted.len()).map(|at| sorted.get(at).unwrap())), rows);
    }

    #[test]
    fn only_equal_logs_match_and_every_record_is_accounted_for(
        source in prop::collection::vec(0..3u64, 0..150),
        edits in prop::collection::vec((0..150usize, 0..4usize, prop::collection::vec(0..4u64, 0..4)), 0..4),
    ) {
        let mut target = source.clone();
        for (at, removed, added) in edits {
            target.splice(at.min(target.len())..(at + removed).min(target.len()), added);
        }
        let totals = align(&log(0, &source), &log(0, &target)).totals;
        prop_assert_eq!(totals.differences() == 0, source == target);
        let paired = totals.matched + totals.different;
        prop_assert_eq!(paired + totals.missing, source.len() as u64);
        prop_assert_eq!(paired + totals.extra + totals.repeated, target.len() as u64);
    }

    #[test]
    fn damage_to_distinct_records_is_named_exactly(
        damages in prop::collection::vec((1..60u64, 0..4u8, 1..200u64), 0..6),
        stride in 20..400usize,
    ) {
        let (mut next, mut copy, mut expected) = (0, Vec::new(), Totals::default());
        for (intact, kind, length) in damages {
            copy.extend(next..next + intact);
            next += intact;
            let foreign = (copy.len() as u64 + 1) * 10_000;
            match kind {
                0 => expected.missing += length,
                1 => expected.extra += length,
                2 => expected.different += length,
                _ => expected.repeated += length.min(intact),
            }
            match kind {
                0 => {}
                1 | 2 => copy.extend(foreign..foreign + length),
                _ => copy.extend(next - length.min(intact)..next),
            }
            next += if matches!(kind, 0 | 2) { length } else { 0 };
        }
        copy.extend(next..next + 5);
        expected.matched = next + 5 - expected.missing - expected.different;

        // The copy arrives in pieces, as from a mirror that is catching up.
        let (source, mut target) = (log(0, &Vec::from_iter(0..next + 5)), empty(0, 0));
        let mut aligner = Aligner::new(Room::new(9));
        for piece in copy.chunks(stride) {
            append(&mut target, piece);
            aligner.advance([&source, &target])?;
        }
        prop_assert_eq!(aligner.finish([&source, &target], Kind::Missing)?.totals, expected);
    }

    #[test]
    fn a_long_gap_or_repeat_is_found_among_few_values(
        source in prop::collection::vec(0..4u64, 600),
        (from, to) in (50..250usize, 300..500usize),
    ) {
        let length = (to - from) as u64;
        let found = |target: [&[u64]; 2]| align(&log(0, &source), &log(0, &target.concat())).totals;
        let gap = found([&source[..from], &source[to..]]);
        prop_assert_eq!((gap.missing, gap.differences()), (length, length));
        let repeat = found([&source[..to], &source[from..]]);
        prop_assert_eq!((repeat.repeated, repeat.differences()), (length, length));
    }

    #[test]
    fn retention_on_either_side_is_no_difference(
        all in prop::collection::vec(0..4u64, 300),
        (source_cut, target_cut, shift) in (0..200usize, 0..200usize, 0..3usize),
    ) {
        let source = log(source_cut + shift, &all[source_cut..]);
        let totals = align(&source, &log(target_cut, &all[target_cut..])).totals;
        prop_assert_eq!((totals.differences(), totals.expired), (0, source_cut.abs_diff(target_cut) as u64));
    }

    #[test]
    fn compaction_at_any_stage_and_later_writes_are_no_difference(
        writes in writes(),
        (end, lag) in (0..120usize, 0..30usize),
        cleaned in [0..130usize, 0..130usize],
        drops in any::<[bool; 2]>(),
    ) {
        let source = compacted(&writes, end, cleaned[0], drops[0]);
        let target = compacted(&writes, end.saturating_sub(lag), cleaned[1], drops[1]);
        prop_assert_eq!(listed(&by_key(&source, &target)), Vec::<String>::new());
    }

    #[test]
    fn each_key_with_another_latest_value_is_found(writes in writes(), lost in 1..7usize) {
        let latest = |keeps: &dyn Fn(usize) -> bool| {
            let kept = writes.iter().enumerate().filter(|(at, _)| keeps(*at));
            BTreeMap::from_iter(kept.map(|(_, write)| *write))
        };
        let keeps = |at: usize| !at.is_multiple_of(lost);
        let (originals, copies) = (latest(&|_| true), latest(&keeps));
        let wrong = originals.iter().filter(|(key, value)| copies.get(key).copied().flatten() != **value);
        let source = keyed_log(&writes, 0, writes.len(), |_| true);
        let totals = by_key(&source, &keyed_log(&writes, 0, writes.len(), keeps)).totals;
        prop_assert_eq!(totals.differences(), wrong.count() as u64);
    }
}
