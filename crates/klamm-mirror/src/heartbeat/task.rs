//! The task: one heartbeat in each interval.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::host::Foreign;
use klamm_api::{
    Bytes, Data, Output, Record, Result, Settings, SourceContext, SourcePartition, SourceTask,
    async_trait,
};
use klamm_kafka::{Backoff, Client, LogWriter, now_ms};
use tokio::time::{Interval, MissedTickBehavior};

use super::{HeartbeatConfig, record};
use crate::Java;

#[derive(Default)]
pub struct MirrorHeartbeatTask(Option<Beating>, Java);

struct Beating {
    ticks: Interval,
    topic: Arc<str>,
    key: Bytes,
    partition: SourcePartition,
    to_source: Option<ToSource>,
}

/// The way to the source, past the worker: its producer and its transactions belong to the cluster of its offsets.
struct ToSource {
    writer: LogWriter,
    patience: Duration,
    backoff: Backoff,
    context: SourceContext,
}

#[async_trait(?Send)]
impl SourceTask for MirrorHeartbeatTask {
    fn lend(&mut self, java: Arc<dyn Foreign>) {
        self.1 = Some(java);
    }

    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()> {
        let config = HeartbeatConfig::load(settings, &self.1).await?;
        let Some(interval) = config.interval else {
            return Ok(());
        };
        let (source, target) = (&config.source_alias, &config.target_alias);
        let (topic, partition) = (config.topic.name, record::partition(source, target));
        let mut ticks = tokio::time::interval(interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let to_source = config.source_producer.map(|producer| ToSource {
            patience: producer.request_timeout(),
            writer: LogWriter::new(Client::new(producer), topic.clone()).to_first_partition(),
            backoff: Backoff::new(Duration::from_millis(500), Duration::from_secs(10)),
            context,
        });
        self.0 = Some(Beating {
            key: record::key(source, target),
            ticks,
            topic,
            partition,
            to_source,
        });
        Ok(())
    }

    async fn poll(&mut self) -> Result<Output> {
        let Some(beating) = &mut self.0 else {
            return pending().await;
        };
        beating.ticks.tick().await;
        let now = now_ms();
        let Some(to_source) = &mut beating.to_source else {
            let beat = beat(&beating.topic, &beating.key, now, Data::bytes);
            let beat = beat.with_position(beating.partition.clone(), record::offset());
            return Ok(Output::Typed(vec![beat]));
        };
        to_source
            .write(beat(&beating.topic, &beating.key, now, |bytes| bytes))
            .await;
        Ok(Output::Typed(Vec::new()))
    }
}

fn beat<D>(topic: &Arc<str>, key: &Bytes, now: i64, wrap: fn(Option<Bytes>) -> D) -> Record<D> {
    let [key, value] = [key.clone(), record::value(now)].map(|bytes| wrap(Some(bytes)));
    Record::new(topic.clone(), key, value)
        .with_partition(0)
        .with_timestamp(now)
}

impl ToSource {
    /// A heartbeat that fails is given up, since the next one says more.
    async fn write(&mut self, beat: Record<Option<Bytes>>) {
        let cause = match self.writer.append_within(&[beat], self.patience).await {
            Ok(_) => {
                self.backoff.reset();
                self.context.mark_synced();
                return self.context.set_problems(Vec::new());
            }
            Err(failure) => failure.to_string(),
        };
        self.context.set_problems(vec![cause]);
        tokio::time::sleep(self.backoff.delay()).await;
    }
}
