//! `klamm verify` on copies that are whole, damaged, behind or cut by retention.

use std::ops::Range;
use std::process::Command;

use klamm_testkit::{
    Codec, Isolation, Port, Process, Record, ScratchDir, now_ms, records, source, target,
    wait_until,
};
use serde_json::Value;

use crate::handover::{start_java, stop_java};
use crate::support::{Flow, stop};
use crate::traffic::{under_traffic, wait_for_progress};

/// For a copy that no mirror is writing.
const AT_ONCE: [&str; 2] = ["--idle", "0"];
/// For a mirror on a busy machine.
const PATIENT: [&str; 2] = ["--idle", "600"];

struct Verify {
    process: Process,
    _dir: ScratchDir,
}

impl Verify {
    fn start(flow: &Flow<'_>, args: &[&str]) -> Self {
        let dir = ScratchDir::new("verify");
        let file = dir.write("mm2.properties", flow.properties());
        let mut command = Command::new(env!("CARGO_BIN_EXE_klamm"));
        command.arg("verify").arg(file).args(args);
        Self {
            process: Process::spawn("klamm", &mut command),
            _dir: dir,
        }
    }

    /// Asserts the exit code, and returns all output with single blanks.
    #[track_caller]
    fn text(&self, code: i32) -> String {
        let (status, log) = (self.process.wait(), self.process.log());
        assert_eq!(status.code(), Some(code), "{log}");
        Vec::from_iter(log.split_whitespace().filter(|word| *word != "│")).join(" ")
    }

    /// Asserts the exit code, and returns the partitions of the JSON report.
    #[track_caller]
    fn partitions(&self, code: i32) -> Vec<Value> {
        let text = self.text(code);
        let json = &text[text.find("{ \"").expect("no report")..];
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
        let report = values.next().unwrap().unwrap();
        assert_eq!(
            report["result"],
            ["match", "differ", "undecided"][code as usize]
        );
        report["partitions"].as_array().unwrap().clone()
    }
}

#[track_caller]
fn verify(flow: &Flow<'_>, args: &[&str], code: i32) -> Vec<Value> {
    Verify::start(flow, &[args, &["--json"]].concat()).partitions(code)
}

/// Each as "partition kind source target".
fn ranges(partitions: &[Value]) -> Vec<String> {
    let span = |span: &Value| match span {
        Value::Null => "-".into(),
        _ => format!("{}-{}", span["first"], span["last"]),
    };
    let mut all = Vec::new();
    for partition in partitions {
        for range in partition["ranges"].as_array().unwrap() {
            let (number, kind) = (&partition["partition"], range["kind"].as_str().unwrap());
            let (source, target) = (span(&range["source"]), span(&range["target"]));
            all.push(format!("{number} {kind} {source} {target}"));
        }
    }
    all
}

fn matched(partitions: &[Value]) -> Vec<i64> {
    let counts = partitions.iter().map(|it| it["matched"].as_i64().unwrap());
    counts.collect()
}

/// Records with fixed timestamps, so that a test can write their copies itself.
fn stamped(ids: Range<usize>) -> Vec<Record> {
    let now = now_ms();
    let stamp = |record: Record| record.timestamp(now);
    records(ids, 1).into_iter().map(stamp).collect()
}

fn to(partition: i32, parts: &[&[Record]]) -> Vec<Record> {
    let all = parts.concat().into_iter();
    all.map(|record| record.partition(partition)).collect()
}

#[test]
fn each_kind_of_damage_is_listed_with_its_offsets() {
    let flow = Flow::new();
    flow.create_topic(7, &[]);
    target().create_topic(&flow.remote, 7, &[]);
    let (all, foreign) = (stamped(0..100), stamped(500..503));
    let mut changed = all.clone();
    changed[10].value = Some(b"another".into());
    changed[20].key = None;
    changed[30] = all[30].clone().null_header("added");
    changed[40].timestamp = all[40].timestamp.map(|time| time - 1);
    changed[50].value = None;
    let same = vec![Record::tombstone("same").timestamp(now_ms()); 100];
    let copies: [&[&[Record]]; 7] = [
        &[&all],
        &[&all[..20], &all[70..]],
        &[&all[..20], &foreign, &all[20..], &foreign],
        &[&all[..60], &all[35..]],
        &[&changed],
        &[&all[..90]],
        &[&same[..99]],
    ];
    let (mut originals, mut damaged) = (Vec::new(), Vec::new());
    for (partition, copy) in (0..).zip(copies) {
        originals.extend(to(partition, &[if partition == 6 { &same } else { &all }]));
        damaged.extend(to(partition, copy));
    }
    flow.produce(&originals);
    let producer = target().producer().codec(Codec::Zstd).batch(7).open();
    producer.send(&flow.remote, &damaged);

    assert_eq!(
        ranges(&verify(&flow, &AT_ONCE, 1)),
        [
            "1 missing 20-69 -",
            "2 extra - 20-22",
            "2 extra - 103-105",
            "3 repeated 35-59 60-84",
            "4 different 10-10 10-10",
            "4 different 20-20 20-20",
            "4 different 30-30 30-30",
            "4 different 40-40 40-40",
            "4 different 50-50 50-50",
            "5 missing 90-99 -",
            "6 missing 99-99 -",
        ]
    );
    let text = Verify::start(&flow, &["--idle", "0", "--limit", "2"]).text(1);
    for part in [
        "{topic} records 634 61 6 25 5 0 differ",
        "{topic}-1 missing 50 20-69 -",
        "Ranges not listed: 9",
        "the copy differs in 6 of 7 partitions",
    ] {
        assert!(text.contains(&flow.expand(part)), "no {part:?} in: {text}");
    }
    assert!(!text.contains("value-") && !text.contains("key-"), "{text}");
}

#[test]
fn a_long_gap_and_a_long_repeat_are_one_range_each() {
    let flow = Flow::new();
    flow.create_topic(1, &[]);
    target().create_topic(&flow.remote, 1, &[]);
    let now = now_ms();
    let all = Vec::from_iter((0..30_000).map(|id| Record::new(id.to_string()).timestamp(now)));
    let producer = source().producer().batch(2000).open();
    producer.send(&flow.topic, &all);
    let copy = [&all[..100], &all[12_000..25_000], &all[13_000..]].concat();
    let producer = target().producer().batch(3000).open();
    producer.send(&flow.remote, &copy);
    assert_eq!(
        ranges(&verify(&flow, &AT_ONCE, 1)),
        [
            "0 missing 100-11999 -",
            "0 repeated 13000-24999 13100-25099"
        ]
    );
}

#[test]
fn a_missing_topic_or_partition_is_missing_data_and_is_not_created() {
    let flow = Flow::new();
    flow.create_topic(2, &[]);
    let all = stamped(0..10);
    flow.produce(&all);
    assert_eq!(ranges(&verify(&flow, &AT_ONCE, 1)), ["0 missing 0-9 -"]);
    assert!(!target().has_topic(&flow.remote));

    target().create_topic(&flow.remote, 1, &[]);
    target().produce(&flow.remote, &all);
    let text = Verify::start(&flow, &AT_ONCE).text(1);
    assert!(
        text.contains("the target lacks 1 of 2 partitions"),
        "{text}"
    );
}

#[test]
fn records_in_a_partition_that_only_the_target_has_are_extra() {
    let flow = Flow::new();
    flow.create_topic(1, &[]);
    target().create_topic(&flow.remote, 2, &[]);
    let all = stamped(0..10);
    flow.produce(&to(0, &[&all]));
    target().produce(&flow.remote, &to(0, &[&all]));
    assert_eq!(matched(&verify(&flow, &AT_ONCE, 0)), [10, 0]);
    target().produce(&flow.remote, &to(1, &[&all[..3]]));
    assert_eq!(ranges(&verify(&flow, &AT_ONCE, 1)), ["1 extra - 0-2"]);
}

#[test]
fn what_retention_removed_from_either_side_is_listed_apart() {
    let flow = Flow::new();
    flow.create_topic(3, &[]);
    target().create_topic(&flow.remote, 3, &[]);
    let all = stamped(0..100);
    let all = [0, 1, 2].map(|partition| to(partition, &[&all])).concat();
    flow.produce(&all);
    target().produce(&flow.remote, &all);
    source().delete_records(&flow.topic, 0, 30);
    target().delete_records(&flow.remote, 1, 45);
    source().delete_records(&flow.topic, 2, 100);
    target().delete_records(&flow.remote, 2, 10);

    let partitions = verify(&flow, &AT_ONCE, 0);
    assert_eq!(
        ranges(&partitions),
        ["0 expired - 0-29", "1 expired 0-44 -", "2 expired - 10-99"]
    );
    assert_eq!(matched(&partitions), [70, 55, 0]);
}

#[test]
fn markers_aborted_records_and_append_times_are_no_difference() {
    let flow = Flow::new().with("{A}.consumer.isolation.level=read_committed");
    flow.create_topic(1, &[]);
    let append_time = [("message.timestamp.type", "LogAppendTime")];
    target().create_topic(&flow.remote, 1, &append_time);
    let all = stamped(0..40);
    let from = source().producer().transactional().open();
    from.send_committed(&flow.topic, &all[..10]);
    from.send_aborted(&flow.topic, &stamped(100..105));
    from.send_committed(&flow.topic, &all[10..]);
    let into = target().producer().transactional().open();
    into.send_aborted(&flow.remote, &all[..25]);
    into.send_committed(&flow.remote, &all[..25]);
    into.send_committed(&flow.remote, &all[25..]);
    source().wait_for_records(&flow.topic, 40);
    target().wait_for_records(&flow.remote, 40);
    assert_eq!(matched(&verify(&flow, &AT_ONCE, 0)), [40]);

    let flow = flow.with("{A}.consumer.isolation.level=read_uncommitted");
    assert_eq!(ranges(&verify(&flow, &AT_ONCE, 1)), ["0 missing 11-15 -"]);
}

#[test]
fn records_behind_an_open_transaction_are_named_as_not_compared() {
    let flow = Flow::new().with("{A}.consumer.isolation.level=read_committed");
    flow.create_topic(1, &[]);
    target().create_topic(&flow.remote, 1, &[]);
    let all = stamped(0..40);
    flow.produce(&all[..10]);
    target().produce(&flow.remote, &all[..10]);
    let text = Verify::start(&flow, &AT_ONCE).text(0);
    assert!(!text.contains("open transaction"), "{text}");

    let producer = source().producer().transactional();
    let hanging = producer.set("transaction.timeout.ms", "600000").open();
    hanging.begin();
    hanging.send(&flow.topic, &all[10..11]);
    flow.produce(&all[11..]);
    let text = Verify::start(&flow, &AT_ONCE).text(0);
    let warning = flow.expand("{topic}-0 has 30 offsets from 10 on that are not compared");
    assert!(text.contains(&warning), "{text}");
    hanging.abort();
}

#[test]
fn compacted_topics_are_compared_by_the_latest_value_of_each_key() {
    let flow = Flow::new();
    flow.create_topic(1, &[("cleanup.policy", "compact")]);
    target().create_topic(&flow.remote, 1, &[("cleanup.policy", "compact")]);
    let now = now_ms();
    let write = |key: &str, value: &str| Record::new(value).key(key).timestamp(now);
    let delete = |key: &str| Record::tombstone(key).timestamp(now);
    let old = ["a", "b", "c", "d"].map(|key| write(key, "old"));
    let new = [write("a", "new"), write("b", "new"), delete("c")];
    flow.produce(&[&old[..], &new].concat());
    // The copy has lost the overwritten values, and the tombstone too.
    target().produce(&flow.remote, &[&old[3..], &new[..2]].concat());
    assert_eq!(matched(&verify(&flow, &AT_ONCE, 0)), [4]);

    // Now the source is the one that a real cleaner has been through.
    let eager = [("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    source().set_topic_configs(&flow.topic, &eager);
    let mut time = now;
    wait_until("compaction", || {
        time += 10;
        let roll = [write("roll", "on").timestamp(time)];
        flow.produce(&roll);
        target().produce(&flow.remote, &roll);
        source().read(&flow.topic, Isolation::Committed)[0].offset > 0
    });
    assert_eq!(matched(&verify(&flow, &AT_ONCE, 0)), [5]);

    flow.produce(&[write("lost", "value")]);
    target().produce(&flow.remote, &[write("a", "old"), write("foreign", "x")]);
    let (s, t) = (
        source().end_offset(&flow.topic, 0) - 1,
        target().end_offset(&flow.remote, 0) - 1,
    );
    assert_eq!(
        ranges(&verify(&flow, &AT_ONCE, 1)),
        [
            format!("0 different 4-4 {0}-{0}", t - 1),
            format!("0 missing {s}-{s} -"),
            format!("0 extra - {t}-{t}"),
        ]
    );
}

#[test]
fn it_waits_for_a_mirror_that_starts_late_while_data_flows() {
    for policy in ["delete", "compact"] {
        let flow = Flow::new();
        flow.create_topic(2, &[("cleanup.policy", policy)]);
        flow.produce(&records(0..200, 2));
        under_traffic(&flow, || {
            let args = [&PATIENT[..], &["--json", "--log-level", "debug"]].concat();
            let early = Verify::start(&flow, &args);
            early.process.wait_for_log("captured the ends");
            let klamm = flow.start();
            let partitions = early.partitions(0);
            assert_eq!(partitions.len(), 2);
            for partition in partitions {
                assert_eq!(partition["matched"], partition["source_end"]);
                assert_eq!(partition["target_end"], 0);
            }
            wait_for_progress(&flow);
            let counts = matched(&verify(&flow, &PATIENT, 0));
            assert!(counts.iter().all(|count| *count > 100), "{counts:?}");
            stop(&klamm);
        });
    }
}

#[test]
fn a_copy_that_still_grows_at_the_deadline_is_undecided() {
    let flow = Flow::new();
    flow.create_topic(1, &[]);
    target().create_topic(&flow.remote, 1, &[]);
    let all = stamped(0..20);
    flow.produce(&all);
    let producer = target().producer().open();
    let mut copied = 0;
    // A write that misses the short wait leaves a copy that stood still, and the next try waits longer.
    let verify = loop {
        let wait = (2 << copied).to_string();
        let args = ["--wait", &wait, "--json", "--log-level", "debug"];
        let verify = Verify::start(&flow, &[&PATIENT[..], &args].concat());
        verify.process.wait_for_log("captured the ends");
        producer.send(&flow.remote, &all[copied..=copied]);
        copied += 1;
        if verify.process.wait().code() != Some(1) || copied == 5 {
            break verify;
        }
    };
    assert_eq!(
        ranges(&verify.partitions(2)),
        [format!("0 pending {copied}-19 -")]
    );
}

#[test]
fn a_copy_that_java_made_matches_until_it_is_damaged() {
    let flow = Flow::new();
    flow.create_topic(2, &[]);
    let odd = [
        Record::default(),
        Record::tombstone("gone").header("a", "1").null_header("a"),
        Record::new("").key(""),
    ];
    let producer = source().producer().codec(Codec::Lz4).transactional().open();
    producer.send_committed(&flow.topic, &[&records(0..200, 2)[..], &odd].concat());
    producer.send_aborted(&flow.topic, &records(200..210, 2));
    let java = start_java(&flow);
    assert_eq!(matched(&verify(&flow, &PATIENT, 0)), [108, 105]);
    stop_java(&java);

    target().produce(&flow.remote, &[Record::new("foreign")]);
    assert_eq!(ranges(&verify(&flow, &AT_ONCE, 1)), ["0 extra - 108-108"]);
}

#[test]
fn a_check_that_cannot_be_made_exits_with_2_and_says_why() {
    let down = Port::claim();
    let address = down.address().to_string();
    let drops = "{A}->{B}.transforms=t
{A}->{B}.transforms.t.type=org.apache.kafka.connect.transforms.Filter";
    let converts = "value.converter=org.apache.kafka.connect.storage.StringConverter";
    let unreachable = Flow::new().source_at(&address).with("admin.timeout.ms=200");
    // With a separator of its own, no other test's flow takes the topic for heartbeats.
    let beating =
        Flow::new().with("heartbeats.replication.enabled=true\nreplication.policy.separator=_");
    source().create_topic(&beating.expand("up{A}_heartbeats"), 1, &[]);
    for (flow, cause) in [
        (
            Flow::new().with(drops),
            "with transforms cannot be verified",
        ),
        (Flow::new().with(converts), "a converter other than"),
        (Flow::new(), "nothing to compare"),
        (beating, "nothing to compare"),
        (unreachable, &address),
    ] {
        let text = Verify::start(&flow, &[]).text(2);
        assert!(text.contains(cause), "no {cause:?} in: {text}");
    }
}
