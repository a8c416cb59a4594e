//! The mirror source connector on `klamm worker`.

use klamm_testkit::{
    Cluster, Codec, Isolation, Record, assert_copied, assert_nothing_lost, records, unique,
};
use serde_json::{Value, json};

use super::numbers::marking;
use super::rig::{Inspect, Rig, merged, wait_spread};
use crate::support::Flow;
use crate::traffic::{under_traffic, wait_for_progress};

fn config(flow: &Flow<'_>, more: Value) -> Value {
    let bytes = "org.apache.kafka.connect.converters.ByteArrayConverter";
    let config = json!({
        "connector.class": "org.apache.kafka.connect.mirror.MirrorSourceConnector",
        "source.cluster.alias": flow.source_alias,
        "source.cluster.bootstrap.servers": flow.source.bootstrap(),
        "target.cluster.alias": flow.target_alias,
        "target.cluster.bootstrap.servers": flow.target.bootstrap(),
        "topics": flow.topic,
        "heartbeats.replication.enabled": "false",
        "replication.factor": "1",
        "key.converter": bytes,
        "value.converter": bytes,
        "header.converter": bytes,
    });
    merged(&config, &more)
}

#[test]
fn batches_pass_untouched_with_byte_converters() {
    let (rig, flow) = (Rig::new(), Flow::new());
    flow.create_topic(1, &[]);
    let producer = flow.source.producer().codec(Codec::Zstd).batch(20).open();
    producer.send(&flow.topic, &records(0..100, 1));
    let worker = rig.start();
    let more = json!({"connector.class": "MirrorSource", "klamm.coalesce": "never"});
    worker.create("mirror", &config(&flow, more));
    flow.assert_mirrored();

    let bodies = |cluster: &Cluster, topic| {
        let batches = cluster.stored_batches(topic, 0).into_iter();
        Vec::from_iter(batches.map(|batch| (batch.codec, batch.body)))
    };
    assert!(bodies(flow.source, &flow.topic) == bodies(flow.target, &flow.remote));
    worker.wait_for_json("/connectors/mirror/topics", "the topic", |topics| {
        topics["mirror"]["topics"] == json!([flow.remote])
    });
}

#[test]
fn transforms_route_and_mark_each_record_and_change_nothing_else() {
    let (rig, flow, routed) = (Rig::new(), Flow::new(), unique("routed"));
    flow.create_topic(2, &[]);
    let mut written = records(0..100, 2);
    written.push(
        Record::tombstone("gone")
            .header("own", [0, 255])
            .null_header("none"),
    );
    flow.source
        .producer()
        .codec(Codec::Lz4)
        .open()
        .send(&flow.topic, &written);
    let copy = format!("{routed}-{}", flow.topic);
    flow.target.create_topic(&copy, 2, &[]);

    let mut worker = rig.start();
    let routing = json!({
        "transforms": "route,mark",
        "transforms.route.type": "RegexRouter",
        "transforms.route.regex": r"[^.]+\.(.+)",
        "transforms.route.replacement": format!("{routed}-$1"),
        "header.converter": "org.apache.kafka.connect.storage.SimpleHeaderConverter",
    });
    worker.create("mirror", &config(&flow, merged(&routing, &marking("seen"))));
    let assert_marked = || {
        let mut expected = flow.source.read(&flow.topic, Isolation::Committed);
        for record in &mut expected {
            // This header converter writes bytes as Base64.
            let own = record
                .headers
                .iter_mut()
                .filter_map(|(_, value)| value.as_mut());
            own.for_each(|value| *value = b"AP8=".into());
            record.headers.push(("mark".into(), Some(b"seen".into())));
        }
        assert_copied(
            &expected,
            &flow.target.wait_for_records(&copy, expected.len()),
        );
    };
    assert_marked();

    worker.stop();
    flow.produce(&records(100..120, 2));
    worker.start_again();
    assert_marked();
    assert_eq!(flow.target.end_offsets(&flow.remote).iter().sum::<i64>(), 0);
}

#[test]
fn altered_offsets_decide_where_the_mirror_goes_on() {
    let (rig, flow) = (Rig::new(), Flow::new());
    flow.create_topic(1, &[]);
    flow.produce(&records(0..10, 1));
    let (_leader, worker) = (rig.start(), rig.start());
    worker.create("mirror", &config(&flow, json!({})));
    flow.assert_mirrored();
    let all = flow.source.read(&flow.topic, Isolation::Committed);
    let path = "/connectors/mirror/offsets";
    let at = |offset: Value| {
        let partition = json!({"cluster": flow.source_alias, "partition": 0, "topic": flow.topic});
        json!({"offsets": [{"partition": partition, "offset": {"offset": offset}}]})
    };
    let stop = || {
        worker.order("PUT", "mirror", "stop");
        worker.wait_for_states("mirror", "STOPPED", &[]);
        worker.wait_for_json(path, "the last offset", |stored| *stored == at(json!(9)));
    };
    let resume = |expected: &[&[Record]]| {
        worker.order("PUT", "mirror", "resume");
        let expected = expected.concat();
        let copy = flow.target.wait_for_records(&flow.remote, expected.len());
        let keys = |records: &[Record]| Vec::from_iter(records.iter().map(|r| r.key.clone()));
        assert_eq!(keys(&copy), keys(&expected));
    };

    worker.ask("PATCH", path, &at(json!(6))).expect(400);
    stop();
    worker.ask("PATCH", path, &at(json!("six"))).expect(400);
    worker.ask("PATCH", path, &at(json!(6))).expect(200);
    assert_eq!(worker.get(path).json(), at(json!(6)));
    resume(&[&all, &all[7..]]);

    stop();
    worker.order("DELETE", "mirror", "offsets").expect(200);
    assert_eq!(worker.get(path).json(), json!({"offsets": []}));
    resume(&[&all, &all[7..], &all]);
}

#[test]
fn the_tasks_of_a_killed_worker_resume_elsewhere_and_nothing_is_lost() {
    let rig = Rig::new().with("scheduled.rebalance.max.delay.ms=1000");
    let flow = Flow::new();
    flow.create_topic(6, &[]);
    let [leader, second, third] = [rig.start(), rig.start(), rig.start()];
    leader.create("mirror", &config(&flow, json!({"tasks.max": "6"})));
    wait_spread(&[&leader, &second, &third], "mirror", 6);
    under_traffic(&flow, || {
        wait_for_progress(&flow);
        leader.kill();
        wait_spread(&[&second, &third], "mirror", 6);
        wait_for_progress(&flow);
    });
    let expected = flow.source.read(&flow.topic, Isolation::Committed);
    assert_nothing_lost(
        &expected,
        &flow.target.wait_for_all(&flow.remote, &expected),
    );
}
