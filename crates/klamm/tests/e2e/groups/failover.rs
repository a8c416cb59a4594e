//! `klamm failover` in each of its modes.

use klamm_testkit::{Api, Fault, Isolation, Record, records, source, target};
use serde_json::json;

use super::command::{Failover, failover, outcomes, translated};
use super::{START, assert_read_once, fill, following, wait_for_checkpoint};
use crate::support::{Flow, stop};

/// The command needs no checkpoints while the source answers.
fn flow() -> Flow<'static> {
    Flow::new().with("groups={topic}.*")
}

#[test]
fn a_group_goes_over_and_back_through_a_one_way_file_and_reads_each_record_once() {
    for policy in ["Default", "Identity"] {
        let mut flow = flow()
            .with("{A}.consumer.isolation.level=read_committed")
            .with(&format!(
                "replication.policy.class=org.apache.kafka.connect.mirror.{policy}ReplicationPolicy"
            ));
        if policy == "Identity" {
            flow.remote = flow.topic.clone();
        }
        flow.create_topic(3, &[]);
        let producer = source().producer().transactional().open();
        for start in (0..600).step_by(60) {
            producer.send_committed(&flow.topic, &records(start..start + 30, 3));
            producer.send_aborted(&flow.topic, &records(start + 30..start + 60, 3));
        }
        let (all, group) = (
            source().wait_for_records(&flow.topic, 300),
            flow.expand("{topic}-group"),
        );
        let first = source().consume(&group, &flow.topic, 130);
        let klamm = flow.start();
        flow.assert_arrives(&all);

        assert!(
            translated(&flow, &group, &[])
                .iter()
                .all(|(_, is_exact)| *is_exact)
        );
        assert_eq!(target().committed(&group, &flow.remote), [None; 3]);
        let text = Failover::start(&flow, &[]).text(0);
        assert!(text.contains(&format!("{group} moved, exactly")), "{text}");
        let second = target().consume(&group, &flow.remote, 120);

        let report = failover(&flow, &["--to", &flow.source_alias], 0);
        assert_eq!(
            (outcomes(&report), &report["from"]),
            (vec!["moved"], &json!(flow.target_alias))
        );
        let third = source().consume(&group, &flow.topic, usize::MAX);
        assert_read_once(&all, &[first, second, third]);
        stop(&klamm);
    }
}

#[test]
fn a_group_is_moved_past_records_that_the_other_side_has_deleted_only_on_request() {
    let flow = flow();
    fill(&flow, 100);
    let klamm = flow.start();
    flow.assert_mirrored();
    stop(&klamm);
    let group = flow.expand("{topic}-group");
    target().commit_offset(&group, &flow.remote, 0, 30);
    source().delete_records(&flow.topic, 0, START + 50);
    let report = failover(&flow, &["--to", &flow.source_alias], 1);
    assert_eq!(outcomes(&report), ["behind"]);
    assert_eq!(source().committed(&group, &flow.topic), [None]);
    let report = failover(&flow, &["--to", &flow.source_alias, "--partial"], 0);
    assert_eq!(report["groups"][0]["partitions"][0]["exact"], false);
    assert_eq!(source().committed(&group, &flow.topic), [Some(START + 50)]);

    target().delete_records(&flow.remote, 0, 70);
    let text = Failover::start(&flow, &[]).text(1);
    assert!(
        text.contains("starts after offsets that it has yet to read"),
        "{text}"
    );
    assert_eq!(target().committed(&group, &flow.remote), [Some(30)]);
    let text = Failover::start(&flow, &["--partial"]).text(0);
    assert!(text.contains("leaves records unread in 1 of"), "{text}");
    assert_eq!(target().committed(&group, &flow.remote), [Some(70)]);
    // Once it has read on there, its old offset on the source is no objection.
    target().commit_offset(&group, &flow.remote, 0, 71);
    assert_eq!(outcomes(&failover(&flow, &[], 0)), ["moved"]);
}

#[test]
fn groups_with_members_are_refused_and_one_that_is_ahead_stays() {
    let flow = flow();
    fill(&flow, 100);
    let klamm = flow.start();
    flow.assert_mirrored();
    let groups = [1, 2, 3, 4, 5, 6].map(|number| format!("{}-{number}", flow.topic));
    for group in &groups {
        source().commit_offset(group, &flow.topic, 0, START + 40);
    }
    let sides = [(source(), &flow.topic), (target(), &flow.remote)];
    let cases = sides
        .iter()
        .flat_map(|side| ["classic", "consumer"].map(|protocol| (side, protocol)));
    let _members = Vec::from_iter(cases.zip(&groups).map(
        |(((cluster, topic), protocol), group)| {
            let mut member = cluster.member_with(group, topic, &[("group.protocol", protocol)]);
            member.read(1);
            member
        },
    ));
    target().commit_offset(&groups[4], &flow.remote, 0, 90);

    let report = failover(&flow, &[], 1);
    assert_eq!(
        outcomes(&report),
        ["active", "active", "active", "active", "moved", "moved"]
    );
    for (number, alias) in [(1, &flow.source_alias), (3, &flow.target_alias)] {
        assert_eq!(
            report["groups"][number]["reason"],
            format!("it has members on {alias}")
        );
    }
    let expected = json!([{
        "topic": flow.topic, "partition": 0, "offset": START + 40, "to_topic": flow.remote, "found": 90,
        "translated": 40, "exact": true, "unmirrored": 0, "leaves_unread": false, "action": "keep", "problem": null,
        "checkpoint_age_ms": null,
    }]);
    assert_eq!(report["groups"][4]["partitions"], expected);
    let offsets = groups
        .each_ref()
        .map(|group| target().committed(group, &flow.remote)[0]);
    assert_eq!(offsets, [None, None, None, None, Some(90), Some(40)]);
    let text = Failover::start(&flow, &["--groups", &groups[4]]).text(0);
    assert!(text.contains("it stays further ahead in 1 of"), "{text}");
    stop(&klamm);
}

#[test]
fn it_waits_for_the_mirror_and_refuses_a_group_that_moves_meanwhile() {
    let flow = flow();
    fill(&flow, 50);
    let klamm = flow.start();
    flow.assert_mirrored();
    stop(&klamm);
    flow.produce(&records(5000..5050, 1));
    let [hasty, joined, patient, restless] =
        ["hasty", "joined", "patient", "restless"].map(|own| format!("{}-{own}", flow.topic));
    let first = source().consume(&patient, &flow.topic, 80);
    for group in [&hasty, &joined, &restless] {
        source().commit_offset(group, &flow.topic, 0, START + 80);
    }

    let report = failover(&flow, &["--wait", "1"], 1);
    assert_eq!(outcomes(&report), ["lagging"; 4]);
    assert_eq!(report["groups"][0]["partitions"][0]["unmirrored"], 30);
    assert_eq!(target().committed(&patient, &flow.remote), [None]);
    let text = Failover::start(&flow, &["--groups", &hasty, "--wait", "0", "--partial"]).text(0);
    assert!(
        text.contains("50 (inexact) commit") && text.contains("moved, inexactly in 1 of"),
        "{text}"
    );
    assert_eq!(target().committed(&hasty, &flow.remote), [Some(50)]);

    let waiting = Failover::start(&flow, &["--json"]);
    waiting
        .process
        .wait_for_line(&["waiting for the mirror", "120 offsets"]);
    source().commit_offset(&restless, &flow.topic, 0, START + 90);
    let mut member = source().member(&joined, &flow.topic);
    member.read(1);
    let klamm = flow.start();
    assert_eq!(
        outcomes(&waiting.report(1)),
        ["moved", "active", "moved", "changed"]
    );
    assert_eq!(target().committed(&restless, &flow.remote), [None]);
    flow.assert_mirrored();
    let second = target().consume(&patient, &flow.remote, usize::MAX);
    assert_read_once(
        &source().read(&flow.topic, Isolation::Committed),
        &[first, second],
    );
    stop(&klamm);
}

#[test]
fn without_the_source_force_works_from_the_last_checkpoints() {
    let proxy = source().proxy();
    let flow = following(Flow::new().source_at(proxy.bootstrap()));
    let (all, group) = (fill(&flow, 100), flow.expand("{topic}-group"));
    let text = Failover::start(&flow, &["--force", "--wait", "1"]).text(2);
    assert!(text.contains("cannot be used with"), "{text}");
    let klamm = flow.start();
    flow.assert_mirrored();
    let first = source().consume(&group, &flow.topic, 60);
    wait_for_checkpoint(&flow, &group, 60);
    proxy.refuse();
    klamm.kill();

    let hasty = Flow::new()
        .with(&flow.properties())
        .with("admin.timeout.ms=1000");
    let text = Failover::start(&hasty, &[]).text(2);
    assert!(
        text.contains("cannot list the groups") && text.contains("--force"),
        "{text}"
    );
    let text = Failover::start(&flow, &["--force", "--dry-run"]).text(0);
    assert!(
        text.contains("CHECKPOINT AGE") && text.contains("60 (inexact)"),
        "{text}"
    );
    let text = Failover::start(&flow, &["--force", "--to", &flow.source_alias]).text(2);
    assert!(text.contains("which the file does not have"), "{text}");

    let report = failover(&flow, &["--force"], 0);
    let partition = &report["groups"][0]["partitions"][0];
    assert_eq!(
        (&partition["topic"], &partition["offset"]),
        (&json!(flow.topic), &json!(START + 60))
    );
    assert!((1000..600_000).contains(&partition["checkpoint_age_ms"].as_i64().unwrap()));
    assert_read_once(
        &all,
        &[first, target().consume(&group, &flow.remote, usize::MAX)],
    );

    // From an offset that is out of range, a consumer would go to the end.
    target().delete_records(&flow.remote, 0, 80);
    let report = failover(&flow, &["--force", "--dry-run"], 0);
    assert_eq!(report["groups"][0]["partitions"][0]["translated"], 80);

    // In a new topic of that name, the checkpoint would have the group skip the first records.
    target().delete_topic(&flow.remote);
    target().create_topic(&flow.remote, 2, &[]);
    let report = failover(&flow, &["--force"], 1);
    assert_eq!(outcomes(&report), ["untranslatable"]);
    assert_eq!(
        report["groups"][0]["without_checkpoint"],
        json!([format!("{}-1", flow.remote)])
    );
}

#[test]
fn what_cannot_be_translated_holds_back_its_group_unless_a_partial_move_is_allowed() {
    let flow = flow();
    fill(&flow, 10);
    let klamm = flow.start();
    flow.assert_mirrored();
    stop(&klamm);
    let refusal = |args: &[&str], cause: &str| {
        let text = Failover::start(&flow, args).text(2);
        assert!(text.contains(cause), "{text}");
    };
    refusal(&[], "has an offset in a mirrored topic");
    refusal(
        &["--groups", "("],
        "--groups: not a valid Java regular expression",
    );
    refusal(&["--to", "nowhere"], "no flow fits");

    let [group, late, other] =
        ["{topic}-group", "{topic}-late", "other-{topic}"].map(|own| flow.expand(own));
    for topic in [&late, &other] {
        source().create_topic(topic, 1, &[]);
        source().produce(topic, &records(0..10, 1));
        source().commit_offset(&group, topic, 0, 5);
    }
    source().commit_offset(&group, &flow.topic, 0, START + 5);
    let report = failover(&flow, &["--wait", "0"], 1);
    assert_eq!(outcomes(&report), ["untranslatable"]);
    assert!(
        report["groups"][0]["reason"]
            .as_str()
            .unwrap()
            .starts_with(&late)
    );
    assert_eq!(report["groups"][0]["other_topics"], json!([other]));
    assert_eq!(target().committed(&group, &flow.remote), [None]);

    let text = Failover::start(&flow, &["--wait", "0", "--partial"]).text(0);
    assert!(text.contains("1 of its partitions are left out"), "{text}");
    assert_eq!(target().committed(&group, &flow.remote), [Some(5)]);
}

#[test]
fn checkpoints_that_were_written_in_transactions_serve_too() {
    let flow = following(Flow::new()).with("{B}.exactly.once.source.support=enabled");
    let (all, group) = (fill(&flow, 100), flow.expand("{topic}-group"));
    let first = source().consume(&group, &flow.topic, 60);
    let klamm = flow.start();
    flow.assert_mirrored();
    wait_for_checkpoint(&flow, &group, translated(&flow, &group, &[])[0].0);
    stop(&klamm);
    assert_eq!(outcomes(&failover(&flow, &["--force"], 0)), ["moved"]);
    assert_read_once(
        &all,
        &[first, target().consume(&group, &flow.remote, usize::MAX)],
    );
}

#[test]
fn force_outlasts_a_failing_target_but_not_an_open_transaction() {
    let proxy = target().proxy();
    let flow = following(Flow::new().target_at(proxy.bootstrap()));
    let (topic, group) = (
        flow.expand("{A}.checkpoints.internal"),
        flow.expand("{topic}-group"),
    );
    let text = Failover::start(&flow, &["--force"]).text(2);
    assert!(
        text.contains(&topic) && text.contains("has no such topic"),
        "{text}"
    );
    fill(&flow, 100);
    source().commit_offset(&group, &flow.topic, 0, START + 60);
    let klamm = flow.start();
    wait_for_checkpoint(&flow, &group, 60);
    stop(&klamm);

    let faults = [(Api::FETCH, &topic), (Api::LIST_OFFSETS, &flow.remote)].map(|(api, name)| {
        proxy.inject(Fault::drop_request(api).containing(name.clone()).times(3))
    });
    assert_eq!(outcomes(&failover(&flow, &["--force"], 0)), ["moved"]);
    assert_eq!(faults.each_ref().map(|fault| fault.hits()), [3, 3]);
    assert_eq!(target().committed(&group, &flow.remote), [Some(60)]);

    let producer = target().producer().transactional();
    let hanging = producer.set("transaction.timeout.ms", "600000").open();
    hanging.begin();
    hanging.send(&topic, &[Record::new("unfinished").key("unfinished")]);
    let flow = flow.with("admin.timeout.ms=1000");
    let text = Failover::start(&flow, &["--force"]).text(2);
    assert!(text.contains("cannot read the checkpoints in"), "{text}");
    hanging.abort();
}

#[test]
fn a_topic_that_the_target_denies_is_not_waited_for() {
    let guarded = crate::worker::failed_writes::rig().kafka;
    let flow = Flow::between(source(), guarded).with("groups={topic}.*\nadmin.timeout.ms=600000");
    fill(&flow, 10);
    source().commit_offset(&flow.expand("{topic}-group"), &flow.topic, 0, START + 5);
    guarded.add_acls(&[format!("DENY ALL User:* * LITERAL TOPIC {}", flow.remote)]);
    let report = failover(&flow, &["--wait", "3600"], 1);
    assert_eq!(outcomes(&report), ["failed"]);
    let reason = report["groups"][0]["reason"].to_string();
    assert!(reason.contains("TOPIC_AUTHORIZATION_FAILED"), "{reason}");
}
