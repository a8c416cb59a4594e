//! The offset map through hand-overs, crashes, expiry and replaced topics, as `klamm failover` reads it.

use std::collections::BTreeMap;

use klamm_testkit::{
    Api, Fault, Isolation, MirrorClient, PATIENCE, Record, records, source, target, wait_for,
    wait_until,
};

use crate::groups::command::{Failover, failover, outcomes, translated};
use crate::handover::{start_java, stop_java};
use crate::support::{Flow, stop};
use crate::transforming::DROP_TOMBSTONES;

/// Commits `offset` for a new group, and translates it once the mirror has passed it.
#[track_caller]
fn translate(flow: &Flow<'_>, offset: i64) -> (i64, bool) {
    let group = format!("{}-at-{offset}", flow.topic);
    flow.source.commit_offset(&group, &flow.topic, 0, offset);
    translated(flow, &group, &[])[0]
}

/// Why a group at `offset` cannot be moved.
#[track_caller]
fn refusal(flow: &Flow<'_>, offset: i64) -> String {
    let group = format!("{}-at-{offset}", flow.topic);
    flow.source.commit_offset(&group, &flow.topic, 0, offset);
    let report = failover(flow, &["--dry-run", "--groups", &group], 1);
    report["groups"][0]["partitions"][0]["problem"].to_string()
}

/// The source and target offsets in the flow's offset syncs.
fn syncs(flow: &Flow<'_>) -> Vec<(i64, i64)> {
    let topic = flow.expand("mm2-offset-syncs.{B}.internal");
    let offset = |bytes: &[u8]| i64::from_be_bytes(bytes.try_into().unwrap());
    let records = flow.source.read(&topic, Isolation::Uncommitted).into_iter();
    let values = records.map(|record| record.value.unwrap());
    Vec::from_iter(values.map(|value| (offset(&value[..8]), offset(&value[8..]))))
}

/// How many chunks of the map are not deleted.
fn chunks(flow: &Flow<'_>) -> usize {
    let topic = flow.expand("mm2-offset-map.{A}.internal");
    let records = flow.target.read(&topic, Isolation::Committed).into_iter();
    let latest = BTreeMap::from_iter(records.map(|record| (record.key, record.value)));
    latest.values().flatten().count()
}

#[test]
fn groups_are_translated_on_both_sides_of_each_hand_over() {
    let flow = Flow::new().with("groups={topic}.*");
    flow.create_topic(1, &[]);
    // Each record is 100 offsets lower on the target.
    flow.produce(&records(0..1_000, 1));
    source().delete_records(&flow.topic, 0, 100);
    let klamm = flow.start();
    flow.wait_for_position(0, 999);
    wait_until("the last offset sync", || {
        syncs(&flow).contains(&(999, 899))
    });
    stop(&klamm);
    assert!(syncs(&flow).iter().all(|(up, down)| *up == down + 100));

    let (lagging, done) = (flow.expand("{topic}-lagging"), flow.expand("{topic}-done"));
    source().commit_offset(&lagging, &flow.topic, 0, 850);
    source().commit_offset(&done, &flow.topic, 0, 1_000);
    let flow = flow.with("emit.checkpoints.enabled=true\nemit.checkpoints.interval.seconds=1");
    let java = start_java(&flow);
    target().wait_for_topic(&flow.expand("{A}.checkpoints.internal"));
    let by_java = |group: &str| {
        wait_for("Java's checkpoint", PATIENCE, || {
            let offsets = MirrorClient::of(target()).translate_offsets(&flow.source_alias, group);
            let found = offsets.get(&(flow.remote.clone(), 0));
            found
                .map(|(offset, _)| *offset)
                .ok_or_else(|| java.log_tail())
        })
    };
    assert_eq!(by_java(&done), 900);
    assert!((500..=750).contains(&by_java(&lagging)));
    flow.produce(&records(1_000..2_000, 1));
    flow.assert_mirrored();
    wait_until("Java's offset syncs", || {
        syncs(&flow).iter().any(|(up, _)| *up > 1_800)
    });
    stop_java(&java);

    // The nearest of Java's syncs gives the place, also before Klamm has started again.
    let known = syncs(&flow).into_iter().filter(|(up, _)| *up < 1_550);
    let inside = (known.max().unwrap().1 + 1, false);
    assert!((900..1_450).contains(&inside.0));
    assert_eq!(translate(&flow, 1_550), inside);

    let flow = flow.with("emit.checkpoints.enabled=false");
    let klamm = flow.start();
    flow.produce(&records(2_000..3_000, 1));
    wait_until("the last offset sync", || {
        syncs(&flow).contains(&(2_999, 2_899))
    });
    stop(&klamm);
    flow.assert_mirrored();
    // Compaction would leave only that last sync.
    source().delete_topic(&flow.expand("mm2-offset-syncs.{B}.internal"));
    let found = [850, 1_000, 1_550, 2_000, 2_500].map(|offset| translate(&flow, offset));
    assert_eq!(
        found,
        [
            (750, true),
            (900, true),
            inside,
            (1_900, true),
            (2_400, true)
        ]
    );
}

#[test]
fn after_a_crash_a_group_repeats_only_what_the_mirror_repeated() {
    let proxy = target().proxy();
    let flow = Flow::new().target_at(proxy.bootstrap());
    flow.create_topic(1, &[]);
    flow.produce(&records(0..100, 1));
    let klamm = flow.start();
    flow.wait_for_position(0, 99);

    // The map of the next 100 records is stored, and their position is not.
    let position = Fault::drop_request(Api::PRODUCE).containing(flow.offsets_topic());
    let lost = proxy.inject(position.until_released());
    source()
        .producer()
        .batch(100)
        .open()
        .send(&flow.topic, &records(100..200, 1));
    lost.wait_for_hits(1);
    flow.produce(&records(200..300, 1));
    target().wait_for_records(&flow.remote, 300);
    klamm.kill();
    drop(lost);
    wait_until("the last requests to end", || proxy.connections() == 0);
    assert_eq!(translate(&flow, 150), (150, true));

    let _klamm = flow.start();
    flow.wait_for_position(0, 299);
    assert_eq!(target().end_offset(&flow.remote, 0), 500);
    let found = [50, 100, 150, 250, 300].map(|offset| translate(&flow, offset).0);
    assert_eq!(found, [50, 300, 350, 450, 500]);
}

#[test]
fn a_sync_that_is_written_during_a_translation_is_no_loss_on_the_target() {
    let proxy = source().proxy();
    let flow = (Flow::new().source_at(proxy.bootstrap())).with("admin.timeout.ms=120000");
    flow.create_topic(1, &[]);
    let copy = |last| {
        let klamm = flow.start();
        flow.wait_for_position(0, last);
        wait_until("the last offset sync", || {
            syncs(&flow).contains(&(last, last))
        });
        stop(&klamm);
    };
    flow.produce(&records(0..100, 1));
    copy(99);
    flow.produce(&records(100..200, 1));
    let group = flow.expand("{topic}-group");
    source().commit_offset(&group, &flow.topic, 0, 200);

    let topic = flow.expand("mm2-offset-syncs.{B}.internal");
    let held = proxy.inject(Fault::hold_reply(Api::METADATA).containing(topic).times(1));
    let waiting = Failover::start(&flow, &["--json", "--groups", &group]);
    held.wait_for_hits(1);
    copy(199);
    held.release();
    assert_eq!(outcomes(&waiting.report(0)), ["moved"]);
    assert_eq!(target().committed(&group, &flow.remote), [Some(200)]);
}

#[test]
fn a_filtered_flow_is_exact_and_its_map_expires_with_the_target() {
    let flow = Flow::new().with(DROP_TOMBSTONES);
    flow.create_topic(1, &[]);
    let pairs = records(0..2_000, 1)
        .into_iter()
        .flat_map(|record| [record, Record::tombstone("gone")]);
    flow.produce(&Vec::from_iter(pairs));
    let klamm = flow.start();
    flow.wait_for_position(0, 3_999);
    stop(&klamm);
    assert_eq!(
        [1_000, 1_001].map(|offset| translate(&flow, offset)),
        [(500, true), (501, true)]
    );
    assert_eq!(chunks(&flow), 4);

    target().delete_records(&flow.remote, 0, 1_100);
    let _klamm = flow.start();
    wait_until("two chunks to be deleted", || chunks(&flow) == 2);
    let found = [1_000, 2_100, 3_001, 4_000].map(|offset| translate(&flow, offset));
    assert_eq!(
        found,
        [(1_100, false), (1_100, false), (1_501, true), (2_000, true)]
    );
}

#[test]
fn a_flow_that_routes_records_elsewhere_says_so() {
    let flow = Flow::new().with(
        "{A}->{B}.transforms=move
{A}->{B}.transforms.move.type=org.apache.kafka.connect.transforms.RegexRouter
{A}->{B}.transforms.move.regex=(.*)
{A}->{B}.transforms.move.replacement=moved.$1",
    );
    flow.create_topic(1, &[]);
    target().create_topic(&format!("moved.{}", flow.remote), 1, &[]);
    flow.produce(&records(0..10, 1));
    let _klamm = flow.start();
    flow.wait_for_position(0, 9);
    assert!(refusal(&flow, 5).contains("other partitions"));
}

#[test]
fn translations_of_a_replaced_topic_are_dropped() {
    let flow = Flow::new();
    let copy = |ids, last| {
        flow.produce(&records(ids, 1));
        let klamm = flow.start();
        flow.wait_for_position(0, last);
        stop(&klamm);
    };
    flow.create_topic(1, &[]);
    copy(0..100, 99);

    source().delete_topic(&flow.topic);
    flow.create_topic(1, &[]);
    copy(100..250, 149);
    assert_eq!(
        [0, 50].map(|offset| translate(&flow, offset)),
        [(100, true), (150, true)]
    );

    target().delete_topic(&flow.remote);
    target().create_topic(&flow.remote, 1, &[]);
    copy(250..600, 499);
    assert_eq!(
        [50, 160].map(|offset| translate(&flow, offset)),
        [(0, false), (10, true)]
    );
}
