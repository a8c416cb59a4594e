//! The plugin boundary and its guard, with plugins of the tests' own on a worker in this process.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use klamm_api::{
    Batch, ConnectorContext, Feedback, Field, Output, Receipt, Result, Route, SerializedRecord,
    Settings, SourceConnector, SourceOffset, SourcePartition, SourceTask, TaskContext, TypedRecord,
    Value, async_trait,
};
use klamm_plugins::ByteArrayConverter;
use klamm_records::{BatchBuilder, Codec, Headers, Record};
use klamm_runtime::status::{State, TaskStatus};
use klamm_runtime::{ConnectorConfig, Registry, Resources, Worker, WorkerConfig};
use klamm_testkit::{Isolation, PATIENCE, holds_for, target, unique, wait_for, wait_until};
use tokio::runtime::Runtime;

#[derive(Default)]
struct OneTask(Settings);

#[async_trait(?Send)]
impl SourceConnector for OneTask {
    async fn start(&mut self, settings: &Settings, _: ConnectorContext) -> Result<()> {
        self.0 = settings.clone();
        Ok(())
    }

    async fn task_settings(&mut self, _: usize) -> Result<Vec<Settings>> {
        Ok(vec![self.0.clone()])
    }
}

static UNBLOCKED: AtomicBool = AtomicBool::new(false);

/// Yields the next five numbers after its stored offset, and then does as its `then` setting says.
#[derive(Default)]
struct Counter {
    settings: Settings,
    next: i64,
    has_polled: bool,
}

fn counter_partition() -> SourcePartition {
    SourcePartition::new(&[("stream", Field::Text("numbers"))])
}

#[async_trait(?Send)]
impl SourceTask for Counter {
    async fn start(&mut self, settings: &Settings, context: TaskContext) -> Result<()> {
        let stored = context.offsets(&[counter_partition()]).await?.remove(0);
        self.next = stored.map_or(0, |offset| offset.integer("last").unwrap() + 1);
        self.settings = settings.clone();
        Ok(())
    }

    async fn poll(&mut self) -> Result<Output> {
        if std::mem::replace(&mut self.has_polled, true) {
            match self.settings.required("then")? {
                "panic" if self.next < 15 => panic!("out of fingers"),
                "block" => wait_until("the test to unblock the task", || UNBLOCKED.load(SeqCst)),
                _ => pending().await,
            }
        }
        let topic = self.settings.required("name")?;
        let record = |number: i64| {
            TypedRecord::new(topic, Value::Null, Value::Bytes(number.to_string().into()))
                .with_position(
                    counter_partition(),
                    SourceOffset::new(&[("last", Field::Integer(number))]),
                )
        };
        self.next += 5;
        Ok(Output::Typed(
            (self.next - 5..self.next).map(record).collect(),
        ))
    }
}

/// Yields batches at source offsets 10-12, 13-14 and 20-21, which are followed by a gap up to 30.
#[derive(Default)]
struct Batches(Vec<Batch>, String);

/// The target offset of each source offset, and how far the receipts have settled.
static RECEIVED: Mutex<(BTreeMap<i64, i64>, i64)> = Mutex::new((BTreeMap::new(), 0));

#[async_trait(?Send)]
impl SourceTask for Batches {
    async fn start(&mut self, settings: &Settings, context: TaskContext) -> Result<()> {
        let route = context.route(
            "numbers".into(),
            counter_partition(),
            settings.required("name")?,
            0,
        );
        for (covered, records) in [(10..13, 10..13), (13..15, 13..15), (15..22, 20..22i64)] {
            let mut builder = BatchBuilder::default();
            for offset in records.clone() {
                let value = offset.to_string();
                builder.push(&Record {
                    offset,
                    timestamp: Some(klamm_testkit::now_ms()),
                    key: None,
                    value: Some(value.as_bytes()),
                    headers: Headers::EMPTY,
                });
            }
            let mut bytes = builder.build(0..builder.len(), Codec::Lz4).unwrap();
            bytes[..8].copy_from_slice(&records.start.to_be_bytes());
            let permit = context.budget().acquire(bytes.len()).await;
            self.0
                .push(Batch::new(&route, covered, bytes.into(), permit));
        }
        self.0.push(Batch::gap(&route, 22..30));
        self.1 = settings.required("notes")?.into();
        Ok(())
    }

    fn feedback(&mut self) -> Option<Box<dyn Feedback>> {
        Some(Box::new(Notes(self.1.clone())))
    }

    async fn poll(&mut self) -> Result<Output> {
        if self.0.is_empty() {
            pending().await
        }
        Ok(Output::Batches(std::mem::take(&mut self.0)))
    }
}

/// Writes how far the receipts have come to a topic, with every commit.
struct Notes(String);

#[async_trait(?Send)]
impl Feedback for Notes {
    fn acknowledged(&mut self, receipt: &Receipt) {
        let (map, through) = &mut *RECEIVED.lock().unwrap();
        for run in receipt.runs() {
            map.extend((0..run.count()).map(|place| (run.source() + place, run.target() + place)));
        }
        *through = receipt.through();
    }

    fn pause(&mut self, _: &Route, _: i64) {
        panic!("the target is healthy");
    }

    fn resume(&mut self, _: &Route) {}

    async fn before_commit(&mut self) -> Result<Vec<SerializedRecord>> {
        let through = RECEIVED.lock().unwrap().1.to_string();
        Ok(vec![SerializedRecord::new(
            &*self.0,
            Some("through".into()),
            Some(through.into()),
        )])
    }
}

struct Rig {
    worker: Worker,
    config: WorkerConfig,
    resources: Resources,
    offsets_topic: String,
    runtime: Runtime,
}

impl Rig {
    fn start() -> Self {
        let registry = Registry::default()
            .with_source::<OneTask, Counter>("Counter")
            .with_source::<OneTask, Batches>("Batches")
            .with_converter::<ByteArrayConverter>(ByteArrayConverter::CLASS);
        let offsets_topic = unique("offsets");
        let mut settings = Settings::from_iter([
            ("bootstrap.servers", &*target().bootstrap()),
            ("offset.storage.topic", &offsets_topic),
            ("offset.storage.partitions", "1"),
            ("offset.storage.replication.factor", "1"),
            ("offset.flush.timeout.ms", "60000"),
            ("task.shutdown.graceful.timeout.ms", "15000"),
        ]);
        settings.extend(
            ["key", "value", "header"].map(|part| (format!("{part}.converter"), "ByteArray")),
        );
        let config = WorkerConfig::parse("test", "target", &settings).unwrap();
        let (resources, runtime) = (Resources::new(registry, 8 << 20), Runtime::new().unwrap());
        let worker = runtime.block_on(async { Worker::start(config.clone(), resources.clone()) });
        Self {
            worker,
            config,
            resources,
            offsets_topic,
            runtime,
        }
    }

    /// Runs a connector that is named like the topic it writes to.
    fn run(&mut self, topic: &str, class: &str, more: &[(&str, &str)]) {
        let mut settings = Settings::from_iter([("name", topic), ("connector.class", class)]);
        settings.extend(more.iter().copied());
        let config =
            ConnectorConfig::parse(&self.config, self.resources.registry(), &settings).unwrap();
        self.runtime.block_on(self.worker.run(config));
    }

    fn wait_for_task(&self, connector: &str, accept: impl Fn(&TaskStatus) -> bool) {
        wait_for("a task's status", PATIENCE, || {
            let status = self.worker.status().read();
            let own = status
                .connectors
                .iter()
                .filter(|status| status.name == connector);
            let found = own.flat_map(|status| &status.tasks).any(&accept);
            found.then_some(()).ok_or_else(|| format!("{status:?}"))
        });
    }
}

fn new_topic() -> String {
    let topic = unique("plugin");
    target().create_topic(&topic, 1, &[]);
    topic
}

fn values(topic: &str, count: usize) -> Vec<String> {
    let records = target().wait_for_records(topic, count);
    records
        .into_iter()
        .map(|record| String::from_utf8(record.value.unwrap()).unwrap())
        .collect()
}

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

#[test]
fn a_panic_fails_only_its_task_which_restarts_at_its_offset() {
    let (mut rig, topic) = (Rig::start(), new_topic());
    rig.run(&topic, "Counter", &[("then", "panic")]);
    rig.wait_for_task(&topic, |task| {
        matches!(&task.state, State::Failed { trace } if trace == "poll panicked: out of fingers")
    });
    assert_eq!(values(&topic, 15), numbers(15));
    assert!(rig.runtime.block_on(rig.worker.shutdown()));
    assert_eq!(
        values(&rig.offsets_topic, 3).last().unwrap(),
        r#"{"last":14}"#
    );
}

#[test]
fn a_task_that_blocks_its_thread_stalls_no_other_and_is_abandoned_on_stop() {
    let (mut rig, stuck, healthy) = (Rig::start(), new_topic(), new_topic());
    rig.run(&stuck, "Counter", &[("then", "block")]);
    assert_eq!(values(&stuck, 5), numbers(5));
    rig.wait_for_task(&stuck, |task| {
        task.call
            .as_ref()
            .is_some_and(|call| call.name == "poll" && call.age_ms > 500)
    });
    rig.run(&healthy, "Counter", &[("then", "wait")]);
    assert_eq!(values(&healthy, 5), numbers(5));

    let status = rig.worker.status();
    rig.runtime.block_on(rig.worker.shutdown());
    let state = status.read().connectors.remove(0).tasks.remove(0).state;
    assert!(
        matches!(&state, State::Failed { trace } if trace.contains("abandoned")),
        "{state:?}"
    );
    assert_eq!(
        values(&rig.offsets_topic, 2),
        [r#"{"last":4}"#; 2],
        "what both had copied is stored"
    );

    UNBLOCKED.store(true, SeqCst);
    holds_for(
        "the abandoned task's records go nowhere",
        Duration::from_secs(1),
        || target().end_offset(&stuck, 0) == 5,
    );
}

#[test]
fn receipts_map_merged_batches_exactly_and_a_commit_carries_the_tasks_records() {
    let (mut rig, topic, notes) = (Rig::start(), new_topic(), new_topic());
    target().produce(&topic, &[klamm_testkit::Record::new("earlier")]);
    rig.run(
        &topic,
        "Batches",
        &[("notes", &notes), ("klamm.coalesce", "always")],
    );
    wait_until("the gap to be settled", || RECEIVED.lock().unwrap().1 == 30);
    let totals = rig.worker.status().read().connectors.remove(0).totals;
    assert_eq!(
        (
            totals.passed.batches,
            totals.rebuilt.values().map(|volume| volume.batches).sum()
        ),
        (0, 1)
    );
    assert!(rig.runtime.block_on(rig.worker.shutdown()));

    let copy = target().read(&topic, Isolation::Committed);
    let source_offset = |value: &[u8]| std::str::from_utf8(value).unwrap().parse().unwrap();
    let actual = copy[1..]
        .iter()
        .map(|record| (source_offset(record.value.as_ref().unwrap()), record.offset));
    assert_eq!(copy.len(), 8);
    assert_eq!(RECEIVED.lock().unwrap().0, actual.collect());
    assert_eq!(values(&notes, 1).last().unwrap(), "30");
    assert_eq!(values(&rig.offsets_topic, 1), [r#"{"offset":21}"#]);
}
