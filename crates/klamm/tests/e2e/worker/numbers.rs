//! The test plugins' counting source, and readings of what it wrote.

use klamm_testkit::{Cluster, Codec, Isolation, PATIENCE, Record, Worker, unique, wait_for};
use serde_json::{Value, json};

use super::rig::{Rig, merged, text};

/// A connector that is named like the topic it writes to.
pub struct Numbers {
    pub name: String,
    pub config: Value,
    kafka: &'static Cluster,
}

impl Numbers {
    /// Creates the topic, and describes the connector with `more` settings.
    pub fn new(rig: &Rig, more: Value) -> Self {
        let name = unique("numbers");
        rig.kafka.create_topic(&name, 1, &[]);
        let config = json!({"name": name, "connector.class": "test.connector0", "topic": name});
        Self {
            name,
            config: merged(&config, &more),
            kafka: rig.kafka,
        }
    }

    /// Creates the connector, and waits until all of it runs.
    #[track_caller]
    pub fn run(rig: &Rig, worker: &Worker, more: Value) -> Self {
        let numbers = Self::new(rig, more);
        numbers.create(worker);
        worker.wait_running(&numbers.name, numbers.tasks());
        numbers
    }

    #[track_caller]
    pub fn create(&self, worker: &Worker) {
        worker.create(&self.name, &self.config);
    }

    /// The connector's own path, followed by `rest`.
    pub fn path(&self, rest: &str) -> String {
        format!("/connectors/{}{rest}", self.name)
    }

    pub fn end_offset(&self) -> i64 {
        self.kafka.end_offset(&self.name, 0)
    }

    /// The numbers that a task has written, in order.
    pub fn written(&self, task: usize) -> Vec<usize> {
        let records = self.records(task).into_iter();
        records
            .map(|record| text(&record.value).parse().unwrap())
            .collect()
    }

    /// Asserts that no task has left out or repeated a number.
    #[track_caller]
    pub fn assert_unbroken(&self) {
        for task in 0..self.tasks() {
            let written = self.written(task);
            assert!(!written.is_empty(), "task {task} has written nothing");
            assert_eq!(written, Vec::from_iter(0..written.len()), "task {task}");
        }
    }

    /// Waits until the latest record of a task satisfies `accept`.
    #[track_caller]
    pub fn wait_for_record(&self, task: usize, what: &str, accept: impl Fn(&Record) -> bool) {
        let what = format!("{what} from {}-{task}", self.name);
        wait_for(&what, PATIENCE, || match self.records(task).pop() {
            Some(record) if accept(&record) => Ok(()),
            latest => Err(format!("the latest record is {latest:?}")),
        });
    }

    /// Waits until a task writes records with this header.
    #[track_caller]
    pub fn wait_for_header(&self, task: usize, name: &str, value: &str) {
        let header = (name.to_owned(), Some(value.as_bytes().to_vec()));
        self.wait_for_record(task, &format!("the header {name}: {value}"), |record| {
            record.headers.contains(&header)
        });
    }

    /// Waits until every task has written another record.
    #[track_caller]
    pub fn wait_for_more(&self) {
        let end = self.end_offset();
        for task in 0..self.tasks() {
            self.wait_for_record(task, "a new record", |record| record.offset >= end);
        }
    }

    /// Waits until the latest batch has this codec.
    #[track_caller]
    pub fn wait_for_codec(&self, codec: Codec) {
        wait_for(&format!("{codec} in {}", self.name), PATIENCE, || {
            let latest = self.kafka.stored_batches(&self.name, 0).pop();
            match latest.map(|batch| batch.codec) {
                Some(seen) if seen == codec => Ok(()),
                seen => Err(format!("the latest batch has {seen:?}")),
            }
        });
    }

    fn tasks(&self) -> usize {
        let most = self.config["tasks.max"].as_str();
        most.map_or(1, |most| most.parse().unwrap())
    }

    fn records(&self, task: usize) -> Vec<Record> {
        let mut records = self.kafka.read(&self.name, Isolation::Uncommitted);
        records.retain(|record| text(&record.key) == task.to_string());
        records
    }
}

/// The settings of a transform `mark`, which adds the header `mark`.
pub fn marking(value: &str) -> Value {
    json!({
        "transforms.mark.type": "org.apache.kafka.connect.transforms.InsertHeader",
        "transforms.mark.header": "mark",
        "transforms.mark.value.literal": value,
    })
}
