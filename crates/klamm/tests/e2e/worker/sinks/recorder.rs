//! The test plugins' sink, and readings of what it wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;

use klamm_testkit::{Cluster, PATIENCE, Record, Worker, unique, wait_for};
use serde_json::{Value, json};

use crate::worker::rig::{Inspect, Rig, merged};

/// A sink that is named like the topic it reads.
pub struct Recorder {
    pub name: String,
    pub config: Value,
    out: PathBuf,
    kafka: &'static Cluster,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub task: usize,
    /// Such as `orders-0`.
    pub origin: String,
    pub offset: i64,
    pub topic: String,
    pub value: String,
}

/// Records whose values are their numbers, dealt in turn to `partitions`.
pub fn numbered(numbers: Range<usize>, partitions: usize) -> Vec<Record> {
    let record =
        |number: usize| Record::new(number.to_string()).partition((number % partitions) as i32);
    numbers.map(record).collect()
}

impl Recorder {
    /// Creates the topic, and describes the connector with `more` settings.
    pub fn new(rig: &Rig, partitions: usize, more: Value) -> Self {
        let name = unique("sink");
        rig.kafka.create_topic(&name, partitions, &[]);
        let out = rig.write(&format!("{name}.out"), "");
        let config = json!({
            "name": name,
            "connector.class": "test.sink0",
            "topics": name,
            "out": out,
            "value.converter": "StringConverter",
            "consumer.override.heartbeat.interval.ms": "200",
            "errors.deadletterqueue.topic.replication.factor": "1",
        });
        let mut config = merged(&config, &more);
        config
            .as_object_mut()
            .unwrap()
            .retain(|_, value| !value.is_null());
        Self {
            name,
            config,
            out,
            kafka: rig.kafka,
        }
    }

    /// The config of a connector `guest`, whose task joins this one's group.
    pub fn guest(&self) -> Value {
        merged(
            &self.config,
            &json!({"name": "guest", "consumer.override.group.id": format!("connect-{}", self.name)}),
        )
    }

    #[track_caller]
    pub fn create(&self, worker: &Worker) {
        worker.create(&self.name, &self.config);
    }

    #[track_caller]
    pub fn produce(&self, numbers: Range<usize>) {
        self.kafka.produce(
            &self.name,
            &numbered(numbers, self.kafka.partition_count(&self.name)),
        );
    }

    /// All whole lines so far.
    pub fn lines(&self) -> Vec<Line> {
        let text = std::fs::read_to_string(&self.out).unwrap();
        let parse = |line: &str| {
            let [task, origin, offset, topic, value] =
                Vec::from_iter(line.strip_suffix('\n')?.splitn(5, ' '))[..]
            else {
                return None;
            };
            Some(Line {
                task: task.parse().ok()?,
                origin: origin.into(),
                offset: offset.parse().ok()?,
                topic: topic.into(),
                value: value.into(),
            })
        };
        text.split_inclusive('\n').filter_map(parse).collect()
    }

    pub fn values(&self) -> Vec<String> {
        self.lines().into_iter().map(|line| line.value).collect()
    }

    /// Waits until each of the numbers is written.
    #[track_caller]
    pub fn wait_for(&self, numbers: impl IntoIterator<Item = usize>) {
        let wanted = BTreeSet::from_iter(numbers.into_iter().map(|number| number.to_string()));
        wait_for(&format!("the output of {}", self.name), PATIENCE, || {
            let missing = &wanted - &BTreeSet::from_iter(self.values());
            missing.first().map_or(Ok(()), |first| {
                Err(format!("{} are missing, such as {first}", missing.len()))
            })
        });
    }

    /// Waits for the numbers, and asserts that nothing else is written, nothing twice, and each partition in order.
    #[track_caller]
    pub fn assert_exactly(&self, numbers: impl IntoIterator<Item = usize> + Clone) {
        self.wait_for(numbers.clone());
        let (lines, mut latest) = (self.lines(), BTreeMap::new());
        for line in &lines {
            assert!(
                latest.insert(&line.origin, line.offset) < Some(line.offset),
                "{line:?} is out of order"
            );
        }
        assert_eq!(
            lines.len(),
            numbers.into_iter().count(),
            "{:?}",
            self.values()
        );
    }

    /// The group's offsets in the topic's partitions, as librdkafka reads them.
    pub fn committed(&self) -> Vec<Option<i64>> {
        self.kafka
            .committed(&format!("connect-{}", self.name), &self.name)
    }

    #[track_caller]
    pub fn wait_committed(&self, offsets: &[i64]) {
        let wanted = Vec::from_iter(offsets.iter().copied().map(Some));
        wait_for(
            &format!("the offsets {offsets:?} of {}", self.name),
            PATIENCE,
            || match self.committed() {
                seen if seen == wanted => Ok(()),
                seen => Err(format!("they are {seen:?}")),
            },
        );
    }

    /// Waits until the only task has failed, and returns its trace.
    #[track_caller]
    pub fn trace(&self, worker: &Worker) -> String {
        let status = worker.wait_for_states(&self.name, "RUNNING", &["FAILED"]);
        status["tasks"][0]["trace"].as_str().unwrap().into()
    }

    /// What the tasks have noted, without the calls that come all the time.
    pub fn calls(&self, worker: &Worker) -> Vec<String> {
        let notes = worker
            .notes("task", &self.name)
            .into_iter()
            .map(|note| note.what);
        notes
            .filter(|what| what != "put" && what != "pre_commit")
            .collect()
    }
}
