//! A consumer on the target that tells whether copies arrive.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use klamm_testkit::{Cluster, PATIENCE, lock, wait_for};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::background::Background;
use crate::flow::Mode;
use crate::traffic::{PARTITIONS, Topic};

/// When each partition last had a committed record.
type Beats = BTreeMap<(String, i32), Instant>;

pub struct Pulse {
    beats: Arc<Mutex<Beats>>,
    _reader: Background<BaseConsumer>,
}

impl Pulse {
    pub fn start(target: &Cluster) -> Self {
        let (mut list, mut beats) = (TopicPartitionList::new(), Beats::new());
        for copy in Mode::ALL
            .iter()
            .flat_map(|mode| Topic::ALL.map(|own| mode.copy_of(own)))
        {
            target.wait_for_topic(&copy);
            for partition in 0..PARTITIONS {
                (list.add_partition_offset(&copy, partition, Offset::Beginning))
                    .expect("the beginning is an offset");
                beats.insert((copy.clone(), partition), Instant::now());
            }
        }
        let mut config = target.client_config();
        config
            .set("group.id", "pulse")
            .set("enable.auto.commit", "false")
            .set("auto.offset.reset", "earliest")
            .set("fetch.min.bytes", "100000")
            .set("fetch.wait.max.ms", "200")
            .set("fetch.error.backoff.ms", "100")
            .set("topic.metadata.refresh.interval.ms", "1000")
            .set("socket.timeout.ms", "5000")
            .set("log_level", "0");
        let consumer: BaseConsumer = config.create().expect("cannot create a consumer");
        consumer.assign(&list).expect("cannot assign");
        let beats = Arc::new(Mutex::new(beats));
        let shared = beats.clone();
        let _reader = Background::repeat(consumer, move |consumer| {
            if let Some(Ok(message)) = consumer.poll(Duration::from_millis(200)) {
                let partition = (message.topic().into(), message.partition());
                lock(&shared).insert(partition, Instant::now());
            }
        });
        Self { beats, _reader }
    }

    /// Whether a record of the flow has arrived within that time.
    pub fn is_beating(&self, mode: Mode, within: Duration) -> bool {
        let is_own = |copy: &str| copy.starts_with(mode.source_alias());
        (lock(&self.beats).iter()).any(|((copy, _), at)| is_own(copy) && at.elapsed() < within)
    }

    /// Waits until every partition has had a record since the call, and returns how long that took.
    pub fn await_flow(&self) -> Duration {
        let start = Instant::now();
        wait_for("records in every copy", PATIENCE, || {
            let beats = lock(&self.beats);
            let silent = beats.iter().filter(|(_, at)| **at < start);
            match Vec::from_iter(silent.map(|(partition, _)| partition)) {
                silent if silent.is_empty() => Ok(start.elapsed()),
                silent => Err(format!("none came to {silent:?}")),
            }
        })
    }
}
