//! The librdkafka producer.

use std::sync::Mutex;

use rdkafka::ClientContext;
use rdkafka::error::KafkaError;
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};

use super::{Client, ProducerBuilder, Step};
use crate::wait::lock;
use crate::{PATIENCE, Record};

#[derive(Default)]
struct FirstFailure(Mutex<Option<KafkaError>>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            lock(&self.0).get_or_insert_with(|| error.clone());
        }
    }
}

pub(super) struct NativeClient(ThreadedProducer<FirstFailure>);

impl NativeClient {
    pub(super) fn open(builder: &ProducerBuilder<'_>) -> Self {
        let mut config = builder.cluster.client_config();
        config
            .set("batch.num.messages", builder.batch.to_string())
            .set("batch.size", "100000000")
            .set("message.max.bytes", "100000000")
            .set("queue.buffering.max.messages", "10000000");
        config.extend(builder.settings.clone());
        let producer = config.create_with_context(FirstFailure::default());
        Self(producer.expect("cannot create a producer"))
    }

    /// The wrapper's own flush gives librdkafka no time to act, so it sits out `linger.ms`.
    #[allow(unsafe_code)]
    fn flush(&self) -> bool {
        let (client, limit) = (self.0.client(), PATIENCE.as_millis() as i32);
        // SAFETY: the handle lives as long as `client`, and librdkafka is thread-safe.
        let outcome = unsafe { rdkafka::bindings::rd_kafka_flush(client.native_ptr(), limit) };
        outcome == rdkafka::types::RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR
    }
}

impl Client for NativeClient {
    fn send(&mut self, topic: &str, records: &[Record]) {
        // Otherwise the client takes up to a second to look a topic up, and misses new partitions.
        let metadata = self.0.client().fetch_metadata(Some(topic), PATIENCE);
        metadata.unwrap_or_else(|error| panic!("cannot look {topic} up: {error}"));

        for record in records {
            let mut message = BaseRecord::<[u8], [u8]>::to(topic).partition(record.partition);
            message.key = record.key.as_deref();
            message.payload = record.value.as_deref();
            message.timestamp = record.timestamp;
            for (key, value) in &record.headers {
                let headers = message.headers.take().unwrap_or_else(OwnedHeaders::new);
                let value = value.as_ref();
                message.headers = Some(headers.insert(Header { key, value }));
            }
            if let Err((error, _)) = self.0.send(message) {
                panic!("cannot send {record:?} to {topic}: {error}");
            }
        }
        assert!(self.flush(), "{topic} did not acknowledge every record");
        if let Some(error) = lock(&self.0.context().0).take() {
            panic!("{topic} refused a record: {error}");
        }
    }

    fn transact(&mut self, step: Step) {
        let outcome = match step {
            Step::Init => self.0.init_transactions(PATIENCE),
            Step::Begin => self.0.begin_transaction(),
            Step::Commit => self.0.commit_transaction(PATIENCE),
            Step::Abort => self.0.abort_transaction(PATIENCE),
        };
        outcome.unwrap_or_else(|error| panic!("transaction step {step:?} failed: {error}"));
    }
}
