//! The task: finds where its partitions stand, then drives a [`Reader`] and passes it the runtime's feedback.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryFutureExt};
use klamm_api::{
    Error, Feedback, Field, Output, Receipt, Result, Route, SerializedRecord, Settings,
    SourceContext, SourcePartition, SourceTask, async_trait,
};
use klamm_kafka::{Client, Metadata, TopicPartition, retry};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::marks::{self, Identity, MarkTopic};
use super::partition::Partition;
use super::reader::{Job, Reader};
use super::{Clients, assignment};
use crate::MirrorConfig;

/// How long a topic that was just created may take to show in a broker's metadata.
const PROPAGATION: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct MirrorSourceTask {
    shared: Option<Rc<Shared>>,
    jobs: FuturesUnordered<Job>,
}

/// Used by `poll` and by the feedback, on one thread and never across an `await`.
struct Shared {
    reader: RefCell<Reader>,
    changed: Notify,
    marks: Option<MarkTopic>,
}

#[async_trait(?Send)]
impl SourceTask for MirrorSourceTask {
    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()> {
        let config = MirrorConfig::parse(settings)?;
        let connector = settings.required("name")?;
        let clients = Clients::parse(
            &config,
            &format!("{connector}-{}", assignment::index(settings)?),
        )?;
        let assigned = assignment::partitions(settings)?;
        let sources: Vec<_> = assigned
            .iter()
            .map(|name| source_partition(&config, name))
            .collect();
        let remotes: BTreeSet<Arc<str>> = assigned
            .iter()
            .map(|name| config.policy.remote_topic(&name.topic).into())
            .collect();

        let target = Client::new(clients.target_admin);
        let (offsets, marks, copies) = tokio::try_join!(
            context.offsets(&sources),
            MarkTopic::open(&config, &target).map_err(|error| Error::new(format!(
                "cannot use the mirror's state topic: {error}"
            ))),
            describe(&target, remotes.into_iter().collect()).map_err(Error::new),
        )?;
        let (marks, stored) = marks.unzip();
        let stored = stored.unwrap_or_default();

        let mut partitions = Vec::new();
        for ((name, source), offset) in assigned.into_iter().zip(sources).zip(offsets) {
            let unreadable = || {
                Error::new(format!(
                    "the stored position of {name} has no whole number under \"offset\""
                ))
            };
            let position = offset
                .map(|offset| offset.integer("offset").ok_or_else(unreadable))
                .transpose()?;
            let (key, remote) = (
                source.storage_key(connector),
                config.policy.remote_topic(&name.topic),
            );
            let route = context.route(name.to_string(), source, &remote, name.partition);
            let mark = marks::resume(
                route.name(),
                position.filter(|position| *position >= 0),
                stored.get(&key),
            );
            partitions.push(Partition::new(
                name,
                key,
                route,
                context.clone(),
                mark,
                Identity::of(&copies, &remote),
            ));
        }
        let reader = Reader::new(
            config,
            Client::new(clients.source_consumer),
            context.budget().clone(),
            partitions,
        );
        self.shared = Some(Rc::new(Shared {
            reader: RefCell::new(reader),
            changed: Notify::new(),
            marks,
        }));
        Ok(())
    }

    fn feedback(&mut self) -> Option<Box<dyn Feedback>> {
        Some(Box::new(Listener(self.shared.clone()?)))
    }

    async fn poll(&mut self) -> Result<Output> {
        let shared = self
            .shared
            .as_ref()
            .ok_or_else(|| Error::new("the task has not started"))?;
        let mut output = Vec::new();
        while output.is_empty() {
            // Before any fetch for them is planned.
            let starts = shared.reader.borrow_mut().take_starts();
            if !starts.is_empty() {
                return Ok(Output::Starts(starts));
            }
            let wake_at = shared.reader.borrow_mut().plan(&mut self.jobs);
            tokio::select! {
                biased;
                Some(done) = self.jobs.next() => shared.reader.borrow_mut().finish(done, &mut self.jobs, &mut output),
                () = shared.changed.notified() => {}
                () = async { sleep_until(wake_at.unwrap_or_else(Instant::now)).await }, if wake_at.is_some() => {}
            }
        }
        Ok(Output::Batches(output))
    }
}

/// The key of a position, as Java's task writes it.
fn source_partition(config: &MirrorConfig, name: &TopicPartition) -> SourcePartition {
    SourcePartition::new(&[
        ("cluster", Field::Text(&config.source_alias)),
        ("partition", Field::Integer(name.partition.into())),
        ("topic", Field::Text(&name.topic)),
    ])
}

/// The target's view of the copies. One that stays missing only leaves its id unknown.
async fn describe(target: &Client, topics: Vec<Arc<str>>) -> klamm_kafka::Result<Metadata> {
    let deadline = Instant::now() + PROPAGATION;
    loop {
        let metadata = retry("looking up the target's topics", || {
            target.metadata(&topics)
        })
        .await?;
        if topics.iter().all(|topic| metadata.topic(topic).is_ok()) || Instant::now() >= deadline {
            return Ok(metadata);
        }
        sleep(Duration::from_millis(20)).await;
    }
}

struct Listener(Rc<Shared>);

#[async_trait(?Send)]
impl Feedback for Listener {
    fn acknowledged(&mut self, receipt: &Receipt) {
        if self.0.reader.borrow_mut().acknowledged(receipt) {
            self.0.changed.notify_one();
        }
    }

    fn pause(&mut self, route: &Route, rewind_to: i64) {
        self.0.reader.borrow_mut().pause(route, rewind_to);
    }

    fn resume(&mut self, route: &Route) {
        self.0.reader.borrow_mut().resume(route);
        self.0.changed.notify_one();
    }

    async fn before_commit(&mut self) -> Result<Vec<SerializedRecord>> {
        let Some(topic) = &self.0.marks else {
            return Ok(Vec::new());
        };
        let mut reader = self.0.reader.borrow_mut();
        let changed = reader.partitions_mut().iter_mut().filter_map(|partition| {
            let (current, previous) = partition.commit()?;
            Some(topic.record(partition.key.clone(), current, previous))
        });
        Ok(changed.collect())
    }
}
