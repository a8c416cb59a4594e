//! What Klamm's status says has gone wrong.

use std::ops::Range;

use klamm_testkit::{Klamm, PATIENCE, wait_for};
use serde_json::Value;

use crate::support::{connector, routes};

/// The source partition and the offsets of each incident of one kind, oldest first.
pub fn incidents(klamm: &Klamm, kind: &str) -> Vec<(i32, Range<i64>)> {
    let read = |incident: &Value| {
        let source = incident["source"].as_str()?;
        let partition = source.rsplit_once('-')?.1.parse().ok()?;
        let offsets = &incident["offsets"];
        Some((
            partition,
            offsets["start"].as_i64()?..offsets["end"].as_i64()?,
        ))
    };
    let status = klamm.status();
    let all = connector(&status)["incidents"]
        .as_array()
        .into_iter()
        .flatten();
    all.filter(|incident| incident["kind"] == kind)
        .map(|incident| read(incident).unwrap_or_else(|| panic!("a malformed {incident}")))
        .collect()
}

/// The kinds of all incidents, oldest first.
pub fn incident_kinds(klamm: &Klamm) -> Vec<String> {
    let status = klamm.status();
    let all = connector(&status)["incidents"]
        .as_array()
        .into_iter()
        .flatten();
    all.filter_map(|incident| Some(incident["kind"].as_str()?.to_owned()))
        .collect()
}

#[track_caller]
pub fn assert_no_incidents(klamm: &Klamm) {
    let status = klamm.status();
    assert_eq!(connector(&status)["incidents"], Value::Array(Vec::new()));
}

/// Waits until a partition is held, and returns the cause. `side` is `source` or `target`.
#[track_caller]
pub fn wait_for_hold(klamm: &Klamm, partition: i32, side: &str) -> String {
    wait_for(
        &format!("partition {partition} to be held"),
        PATIENCE,
        || {
            let status = klamm.status();
            let route = routes(&status)
                .into_iter()
                .find(|route| route["partition"] == partition);
            let cause = route.and_then(|route| route[format!("held_at_{side}")].as_str());
            cause.map(str::to_owned).ok_or_else(|| status.to_string())
        },
    )
}

/// Waits until Klamm has settled exactly the source offsets below `ends`, one for each partition.
#[track_caller]
pub fn wait_until_settled(klamm: &Klamm, ends: &[i64]) {
    klamm.wait_for_status(&format!("offsets {ends:?} to be settled"), |status| {
        let routes = routes(status);
        (0..).zip(ends).all(|(partition, end): (i32, _)| {
            let settled =
                |route: &&Value| route["partition"] == partition && route["next_offset"] == *end;
            routes.iter().any(settled)
        })
    });
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in {text:?}");
    }
}
