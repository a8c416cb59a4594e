//! Kafka's Java producer, in a child process. See `Produce.java`.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Client, ProducerBuilder, Step};
use crate::Record;
use crate::java::Helper;

pub(super) struct JavaClient {
    helper: Helper,
    batch: usize,
}

impl JavaClient {
    pub(super) fn open(builder: &ProducerBuilder<'_>) -> Self {
        let bootstrap = builder.cluster.bootstrap();
        let defaults = [
            ("bootstrap.servers", bootstrap.as_str()),
            ("batch.size", "4194304"),
            ("max.request.size", "67108864"),
            ("buffer.memory", "134217728"),
        ];
        let defaults = defaults.map(|(key, value)| (key.to_owned(), value.to_owned()));
        let settings = defaults.into_iter().chain(builder.settings.clone());
        Self {
            helper: Helper::start("Produce", &settings.collect::<Vec<_>>()),
            batch: builder.batch,
        }
    }
}

impl Client for JavaClient {
    fn send(&mut self, topic: &str, records: &[Record]) {
        // This client counts bytes, not records, and a flush ends the batch of every partition.
        let mut partitions = BTreeMap::<i32, Vec<&Record>>::new();
        for record in records {
            partitions.entry(record.partition).or_default().push(record);
        }
        for batch in partitions.values().flat_map(|all| all.chunks(self.batch)) {
            for record in batch {
                self.helper.tell(&send_command(topic, record));
            }
            self.helper.call("flush");
        }
    }

    fn transact(&mut self, step: Step) {
        self.helper.call(match step {
            Step::Init => "init",
            Step::Begin => "begin",
            Step::Commit => "commit",
            Step::Abort => "abort",
        });
    }
}

fn send_command(topic: &str, record: &Record) -> String {
    let timestamp = record.timestamp.map_or("-".to_owned(), |t| t.to_string());
    let mut command = format!("send {topic} {} {timestamp}", record.partition);
    let headers = record.headers.iter();
    let headers = headers.flat_map(|(name, value)| [Some(name.as_bytes()), value.as_deref()]);
    let key_and_value = [record.key.as_deref(), record.value.as_deref()];
    for field in key_and_value.into_iter().chain(headers) {
        command += if field.is_some() { " x" } else { " -" };
        for byte in field.unwrap_or_default() {
            let _ = write!(command, "{byte:02x}");
        }
    }
    command
}
