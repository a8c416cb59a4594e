//! Mirror flows whose records go through transforms.

use klamm_testkit::{Codec, Isolation, Record, records};

use crate::support::{Flow, connector, klamm, stop};
use crate::troubles::assert_mentions;

pub const DROP_TOMBSTONES: &str = "{A}->{B}.transforms=live,mark
{A}->{B}.transforms.live.type=org.apache.kafka.connect.transforms.Filter
{A}->{B}.transforms.live.predicate=gone
{A}->{B}.predicates=gone
{A}->{B}.predicates.gone.type=org.apache.kafka.connect.transforms.predicates.RecordIsTombstone
{A}->{B}.transforms.mark.type=InsertHeader
{A}->{B}.transforms.mark.header=from
{A}->{B}.transforms.mark.value.literal=east";

#[test]
fn a_flow_filters_and_marks_records_and_resumes_after_those_it_dropped() {
    let flow = Flow::new().with(DROP_TOMBSTONES);
    flow.create_topic(2, &[]);
    let producer = flow.source.producer().codec(Codec::Lz4).batch(7).open();
    let expected = || {
        let all = flow
            .source
            .read(&flow.topic, Isolation::Uncommitted)
            .into_iter();
        Vec::from_iter(
            all.filter(|record| record.value.is_some())
                .map(|record| record.header("from", "east")),
        )
    };
    for round in 0..2 {
        producer.send(&flow.topic, &records(round * 100..round * 100 + 100, 2));
        producer.send(
            &flow.topic,
            &[
                Record::new("own").header("raw", [0, 255]),
                Record::tombstone("a"),
                Record::tombstone("b"),
            ],
        );
        let klamm = flow.start();
        flow.assert_arrives(&expected());
        flow.wait_for_position(0, flow.source.end_offset(&flow.topic, 0) - 1);
        assert!(!klamm.log().contains("transforms"), "{}", klamm.log());
        assert_eq!(
            flow.target
                .stored_batches(&flow.remote, 1)
                .pop()
                .unwrap()
                .codec,
            Codec::Lz4
        );
        stop(&klamm);
    }
    flow.assert_arrives(&expected());
}

#[test]
fn a_record_that_fails_stops_the_flow_at_its_offset_unless_it_is_tolerated() {
    // Bytes have no fields, so this fails on each record that it is applied to.
    let flow = Flow::new().with("transforms=f\ntransforms.f.type=ExtractField$Value\ntransforms.f.field=f\ntransforms.f.predicate=p\npredicates=p\npredicates.p.type=HasHeaderKey\npredicates.p.name=bad");
    flow.create_topic(1, &[]);
    flow.produce(&[
        Record::new("a"),
        Record::new("b"),
        Record::new("c").header("bad", "1"),
        Record::new("d"),
    ]);
    let values = || {
        Vec::from_iter(
            flow.target
                .read(&flow.remote, Isolation::Uncommitted)
                .into_iter()
                .flat_map(|record| record.value.unwrap()),
        )
    };
    let place = format!("offset 2 of {}-0", flow.topic);

    let klamm = flow.start();
    klamm.wait_for_line(&["Tolerance exceeded", &place, "restarts in 1."]);
    stop(&klamm);
    assert_eq!(values(), b"ab");

    let klamm = self::klamm()
        .properties(flow.properties() + "errors.tolerance=all")
        .start();
    flow.wait_for_position(0, 3);
    assert_eq!(values(), b"abd");
    assert_mentions(
        &connector(&klamm.status())["incidents"].to_string(),
        &[&format!("skipped {place}")],
    );
}

#[test]
fn a_transform_that_refuses_its_settings_stops_the_start() {
    let flow = Flow::new().with("{A}->{B}.transforms=r\n{A}->{B}.transforms.r.type=RegexRouter\n{A}->{B}.transforms.r.regex=(\n{A}->{B}.transforms.r.replacement=x");
    let klamm = klamm().properties(flow.properties()).start_bare();
    assert!(!klamm.wait().success());
    assert_mentions(&klamm.log(), &["transforms.r.regex"]);
    assert!(!flow.target.has_topic(&flow.offsets_topic()));
}

#[test]
fn a_routed_topic_with_too_few_partitions_is_named_and_loses_nothing() {
    let flow = Flow::new().with("transforms=r\ntransforms.r.type=RegexRouter\ntransforms.r.regex={A}.(.*)\ntransforms.r.replacement=$1");
    flow.create_topic(2, &[]);
    flow.target.create_topic(&flow.topic, 1, &[]);
    flow.produce(&records(0..10, 2));
    let klamm = flow.start();
    klamm.wait_for_line(&[&format!(
        "partition 1 of the topic {}, whose last partition is 0",
        flow.topic
    )]);
    flow.target.add_partitions(&flow.topic, 2);
    flow.target.wait_for_all(
        &flow.topic,
        &flow.source.read(&flow.topic, Isolation::Uncommitted),
    );
}
