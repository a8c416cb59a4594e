//! What a running node says about how far behind it is, and about the topics that it leaves out.

use klamm_testkit::{Api, Fault, Klamm, Record, now_ms, source, target};
use serde_json::Value;

use crate::support::{Flow, connector, routes};

const HOUR: f64 = 3_600.0;

fn aged(hours: i64, partition: i32, bytes: usize) -> Record {
    let record = Record::new(vec![b'x'; bytes]).partition(partition);
    record.timestamp(now_ms() - hours * 3_600_000)
}

/// Waits until a partition's lag in records and in seconds is accepted, and returns the seconds.
#[track_caller]
fn wait_for_lag(klamm: &Klamm, partition: usize, accept: impl Fn(u64, f64) -> bool) -> f64 {
    let lag = |status: &Value| {
        let route = *routes(status).get(partition)?;
        Some((
            route["lag_records"].as_u64()?,
            route["lag_seconds"].as_f64()?,
        ))
    };
    let status = klamm.wait_for_status("the expected lag", |status| {
        lag(status).is_some_and(|(records, seconds)| accept(records, seconds))
    });
    lag(&status).unwrap().1
}

fn is_about(hours: f64, seconds: f64) -> bool {
    (hours..hours + 0.5).contains(&(seconds / HOUR))
}

#[test]
fn a_held_partition_is_as_far_behind_as_its_first_missing_record_and_an_idle_one_is_not() {
    let proxy = source().proxy();
    let flow = Flow::new()
        .source_at(proxy.bootstrap())
        .without_config_sync();
    flow.create_topic(2, &[]);
    target().create_topic(&flow.remote, 2, &[("max.message.bytes", "1000")]);
    for record in [
        aged(9, 0, 10),
        aged(5, 0, 5_000),
        aged(1, 0, 10),
        aged(9, 1, 10),
    ] {
        flow.produce(&[record]);
    }

    let klamm = flow.start();
    let first = wait_for_lag(&klamm, 0, |records, seconds| {
        records == 2 && is_about(5.0, seconds)
    });
    wait_for_lag(&klamm, 0, |_, seconds| {
        seconds > first && is_about(5.0, seconds)
    });
    wait_for_lag(&klamm, 1, |records, seconds| records == 0 && seconds == 0.0);
    let metric =
        |partition| klamm.metric("klamm_partition_lag_seconds", &[("partition", partition)]);
    assert!(is_about(5.0, metric("0")) && metric("1") == 0.0);

    target().set_topic_configs(&flow.remote, &[("max.message.bytes", "100000")]);
    wait_for_lag(&klamm, 0, |records, seconds| records == 0 && seconds == 0.0);

    // Nobody can tell what a source that does not answer has gained.
    proxy.refuse();
    wait_for_lag(&klamm, 1, |records, seconds| {
        records == 0 && seconds > 0.0 && is_about(0.0, seconds)
    });
    proxy.restore();
    wait_for_lag(&klamm, 1, |_, seconds| seconds == 0.0);
}

#[test]
fn the_lag_grows_while_a_silent_target_keeps_the_source_from_being_read() {
    let proxy = target().proxy();
    let flow = Flow::new()
        .target_at(proxy.bootstrap())
        .with("klamm.memory.bytes=4 MiB");
    flow.create_topic(2, &[]);
    flow.produce(&[aged(9, 0, 10), aged(9, 1, 10)]);
    let klamm = flow.start();
    flow.wait_for_position(0, 0);
    flow.wait_for_position(1, 0);

    let _held = proxy.inject(
        Fault::hold_request(Api::PRODUCE)
            .times(usize::MAX)
            .until_released(),
    );
    let producer = source().producer().batch(1).open();
    producer.send(&flow.topic, &vec![aged(3, 0, 500_000); 20]);
    wait_for_lag(&klamm, 0, |records, seconds| {
        records == 20 && is_about(3.0, seconds)
    });
    flow.produce(&[aged(0, 0, 10), aged(0, 1, 900_000)]);
    wait_for_lag(&klamm, 0, |records, seconds| {
        records == 21 && is_about(3.0, seconds)
    });
    wait_for_lag(&klamm, 1, |records, seconds| {
        records == 1 && seconds > 0.0 && is_about(0.0, seconds)
    });
}

#[test]
fn the_lag_of_a_backfill_shrinks_with_the_age_of_its_records() {
    let flow = Flow::new().with("klamm.max.bytes.per.second=64 KiB");
    flow.create_topic(1, &[]);
    // Each age lasts for as long as the test may wait.
    let producer = source().producer().batch(1).open();
    producer.send(&flow.topic, &[aged(48, 0, 200_000)]);
    producer.send(&flow.topic, &vec![aged(24, 0, 100_000); 100]);

    let klamm = flow.start();
    wait_for_lag(&klamm, 0, |records, seconds| {
        records < 100 && is_about(24.0, seconds)
    });
    klamm.wait_for_line(&["copying at", "24h behind"]);
}

#[test]
fn every_topic_that_is_not_mirrored_has_its_reason_in_the_status() {
    let flow = Flow::new()
        .with("topics=.*{topic}(-private|-long.*)?\ntopics.exclude=.*-private")
        .with("refresh.topics.interval.seconds=1");
    let long = format!("{{topic}}-long{}", "g".repeat(230));
    let cases = [
        ("{topic}-other", "does not match `topics`"),
        ("{topic}-private", "matches `topics.exclude`"),
        ("{B}.{topic}", "came from the target"),
        ("mm2-{topic}.internal", "internal topic"),
        (&long, "INVALID_TOPIC"),
    ];
    flow.create_topic(1, &[]);
    let klamm = flow.start();
    for (topic, _) in cases {
        source().create_topic(&flow.expand(topic), 1, &[]);
    }
    klamm.wait_for_status("a reason for each topic", |status| {
        let reasons = &connector(status)["not_mirrored"];
        let is_given = |(topic, reason): &(&str, &str)| {
            let given = reasons[flow.expand(topic)].as_str();
            given.is_some_and(|given| given.contains(reason))
        };
        cases.iter().all(is_given) && reasons[&flow.topic].is_null()
    });
}
