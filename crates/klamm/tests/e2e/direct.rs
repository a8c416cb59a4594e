//! `--from` and `--to`, without a file.

use klamm_testkit::{
    Api, Cluster, Isolation, Klamm, Version, assert_copied, records, source, source_of, target,
    unique, wait_until,
};

use crate::support::{klamm, stop};

#[test]
fn every_topic_keeps_its_name_and_nothing_is_written_to_the_source() {
    // On a shared cluster, other tests would change the list of topics.
    let from = Cluster::builder().start();
    let topics = [unique("orders"), unique("device") + "-heartbeats"];
    for topic in &topics {
        from.create_topic(topic, 2, &[]);
        from.produce(topic, &records(0..20, 2));
    }
    // Reading comes first, since the test's own consumer makes the broker create a topic.
    let originals = topics
        .each_ref()
        .map(|topic| from.read(topic, Isolation::Committed));
    wait_until("the consumer's topic", || from.topics().len() == 3);
    let (before, proxy) = (from.topics(), from.proxy());

    let ends = ["--from", &proxy.bootstrap(), "--to", &target().bootstrap()];
    let klamm = klamm().args(ends).start();
    for (topic, expected) in topics.iter().zip(&originals) {
        assert_copied(expected, &target().wait_for_records(topic, 20));
    }
    stop(&klamm);

    assert_eq!(from.topics(), before);
    assert!(proxy.requests(Api::FETCH) > 0);
    for write in [
        Api::PRODUCE,
        Api::INIT_PRODUCER_ID,
        Api::OFFSET_COMMIT,
        Api::CREATE_ACLS,
        Api::CREATE_TOPICS,
        Api::CREATE_PARTITIONS,
        Api::ALTER_CONFIGS,
        Api::INCREMENTAL_ALTER_CONFIGS,
    ] {
        assert_eq!(proxy.requests(write), 0, "{write:?}");
    }
}

#[test]
fn positions_follow_the_source_cluster_and_not_its_address() {
    let (topic, other) = (unique("orders"), source_of(Version::V3_9));
    let unselected = format!("{topic}-unselected");
    for name in [&topic, &unselected] {
        source().create_topic(name, 1, &[]);
    }
    other.create_topic(&topic, 1, &[]);
    let mirror = |from: &str, total: usize| {
        let klamm = klamm().between(from, &target().bootstrap(), &topic).start();
        assert_copied(
            &records(0..total, 1),
            &target().wait_for_records(&topic, total),
        );
        stop(&klamm);
    };

    source().produce(&topic, &records(0..10, 1));
    mirror(&source().bootstrap(), 10);

    // The stored position would skip the first ten of these.
    other.produce(&topic, &records(10..40, 1));
    mirror(&other.bootstrap(), 40);

    source().produce(&topic, &records(40..50, 1));
    let detour = source().proxy();
    mirror(&detour.bootstrap(), 50);
    assert!(!target().has_topic(&unselected));
}

#[test]
fn the_manuals_file_continues_from_the_same_positions() {
    let (topic, from, to) = (unique("orders"), source(), Cluster::builder().start());
    let assert_copies = |klamm: &Klamm, total: usize| {
        assert_copied(&records(0..total, 1), &to.wait_for_records(&topic, total));
        stop(klamm);
    };
    from.create_topic(&topic, 1, &[]);
    from.produce(&topic, &records(0..10, 1));
    let direct = klamm().between(&from.bootstrap(), &to.bootstrap(), &topic);
    assert_copies(&direct.start(), 10);

    let topics = to.topics();
    let id = (topics.iter())
        .find_map(|own| own.strip_prefix("mm2-offsets.")?.strip_suffix(".internal"))
        .unwrap();
    let manual = include_str!("../../../../docs/configuration.md");
    let file = (manual.split("```").find(|own| own.contains("ID->B")))
        .and_then(|own| own.strip_prefix("properties"))
        .unwrap()
        .replace("a:9092", &from.bootstrap())
        .replace("b:9092", &to.bootstrap())
        .replace("ID", id);
    from.produce(&topic, &records(10..20, 1));
    let file = format!("{file}topics = {topic}\n");
    assert_copies(&klamm().properties(file).start(), 20);
}
