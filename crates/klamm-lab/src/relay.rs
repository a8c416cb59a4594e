//! The benchmark's second peer: a consume-and-produce loop on librdkafka, tuned for speed. It stores no positions.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

const CONSUMER: [(&str, &str); 7] = [
    ("group.id", "relay"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    // By default a full queue stops the fetches for a second.
    ("fetch.queue.backoff.ms", "2"),
    ("fetch.max.bytes", "4194304"),
    ("queued.max.messages.kbytes", "32768"),
    ("socket.nagle.disable", "true"),
];
const PRODUCER: [(&str, &str); 7] = [
    ("enable.idempotence", "true"),
    ("batch.size", "1000000"),
    ("batch.num.messages", "100000"),
    ("queue.buffering.max.kbytes", "65536"),
    ("queue.buffering.max.messages", "1000000"),
    ("delivery.report.only.error", "true"),
    ("socket.nagle.disable", "true"),
];
/// Delivery reports are served once in so many records.
const POLL_EVERY: u32 = 1024;

#[derive(clap::Args)]
pub struct Options {
    from: String,
    to: String,
    topic: String,
    /// It must exist
    copy: String,
    partitions: i32,
    codec: String,
    linger_ms: String,
    /// Both clusters are reached over TLS, and vouched for by this file
    authority: Option<String>,
}

impl Options {
    fn client(&self, servers: &str, tuning: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", servers);
        config.extend(tuning.iter().map(|own| (own.0.into(), own.1.into())));
        if let Some(file) = &self.authority {
            config
                .set("security.protocol", "ssl")
                .set("ssl.ca.location", file);
        }
        config
    }
}

/// Runs until it is killed.
pub fn run(options: &Options) -> Result<()> {
    let consumer: BaseConsumer = options.client(&options.from, &CONSUMER).create()?;
    let producer: BaseProducer = (options.client(&options.to, &PRODUCER))
        .set("compression.type", &options.codec)
        .set("linger.ms", &options.linger_ms)
        .create()?;
    let mut all = TopicPartitionList::new();
    (0..options.partitions)
        .try_for_each(|own| all.add_partition_offset(&options.topic, own, Offset::Beginning))?;
    consumer.assign(&all)?;
    let mut count = 0_u32;
    loop {
        let Some(message) = consumer.poll(Duration::from_millis(100)) else {
            producer.poll(Duration::ZERO);
            continue;
        };
        let message = message.context("cannot fetch")?;
        let mut record = BaseRecord::<[u8], [u8]>::to(&options.copy).partition(message.partition());
        (record.key, record.payload) = (message.key(), message.payload());
        record.timestamp = message.timestamp().to_millis();
        record.headers = message.headers().map(|own| own.detach());
        while let Err((error, unsent)) = producer.send(record) {
            if error != KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull) {
                bail!("cannot produce: {error}");
            }
            producer.poll(Duration::from_millis(2));
            record = unsent;
        }
        count = count.wrapping_add(1);
        if count.is_multiple_of(POLL_EVERY) {
            producer.poll(Duration::ZERO);
        }
    }
}
