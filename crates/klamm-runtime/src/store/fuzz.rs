//! Damaged records of the config and status topics.

use klamm_fuzz::{fuzz, records};
use klamm_kafka::LogRecord;

use super::snapshot::{Replay, Snapshot};
use super::statuses::Statuses;

fn log(input: &[u8]) -> impl Iterator<Item = LogRecord> {
    records(input).map(|(key, value)| LogRecord {
        key: key.to_vec().into(),
        value: value.map(|own| own.to_vec().into()),
    })
}

#[test]
fn fuzz_config_records() {
    let sample = r#"target-state-c→{"state":"PAUSED","state.v2":"STOPPED"}
connector-c→{"properties":{"k":"a"}}
task-c-0→{"properties":{"k":"a"}}
commit-c→{"tasks":1}
tasks-fencing-c→{"task-count":1}
restart-connector-c→{"include-tasks":true,"only-failed":false}
logger-cluster-root→{"level":"INFO"}
session-key→{"key":"AAEC","algorithm":"HmacSHA256","creation-timestamp":1}
connector-d→{"properties":{}}
connector-d"#;
    fuzz(&[sample.replace('→', "\t")], |input| {
        let (mut replay, mut snapshot) = (Replay::default(), Snapshot::default());
        let skipped = (0..).zip(log(input));
        let skipped = skipped.filter(|(at, own)| replay.apply(&mut snapshot, *at, own).is_none());
        let is_whole = skipped.count() == 0;
        let mut work = (snapshot.connectors.keys()).flat_map(|name| snapshot.work_of(name));
        assert!(work.all(|own| snapshot.has(&own)));
        is_whole.then_some(())
    });
}

#[test]
fn fuzz_status_records() {
    let sample = r#"status-connector-c→{"state":"RUNNING","trace":null,"worker_id":"a:1","generation":2}
status-task-c-0→{"state":"FAILED","trace":"why","worker_id":"a:1","generation":2,"version":"1"}
status-task-c-0→{"state":"UNASSIGNED","trace":null,"worker_id":"b:1","generation":1}
status-topic-t:connector-c→{}
status-topic-t:connector-c
status-connector-c"#;
    fuzz(&[sample.replace('→', "\t")], |input| {
        let mut statuses = Statuses::default();
        log(input).for_each(|own| _ = statuses.apply(&own, 2));
        statuses.work.pop_first()
    });
}
