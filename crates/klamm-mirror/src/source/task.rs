//! The task: finds where its partitions stand, then drives a [`Reader`] and passes it the runtime's feedback.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{StreamExt, TryFutureExt};
use klamm_api::host::Foreign;
use klamm_api::{
    Error, Feedback, Field, Output, Receipt, Result, Route, SerializedRecord, Settings,
    SourceContext, SourcePartition, SourceTask, async_trait,
};
use klamm_kafka::{Client, Isolation, Metadata, TopicPartition, retry};
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::mapping::{self, MapTopic};
use super::marks::{self, MarkTopic};
use super::offset_syncs::SyncJob;
use super::partition::Partition;
use super::reader::{Job, Reader};
use super::{Clients, assignment, ends};
use crate::identity::Identity;
use crate::map::Journal;
use crate::map::topic::Stem;
use crate::{Java, MirrorConfig};

/// How long a topic that was just created may take to show in a broker's metadata.
const PROPAGATION: Duration = Duration::from_secs(1);
/// How long a stop waits for the last offset syncs.
const LAST_SYNCS: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct MirrorSourceTask {
    java: Java,
    shared: Option<Rc<Shared>>,
    jobs: FuturesUnordered<Job>,
    pruning: Option<AbortOnDropHandle<()>>,
    measuring: Option<AbortOnDropHandle<()>>,
    syncing: Option<AbortOnDropHandle<()>>,
}

/// Used by `poll`, the feedback and the background work, on one thread and never across an `await`.
pub(super) struct Shared {
    reader: RefCell<Reader>,
    changed: Notify,
    marks: Option<MarkTopic>,
    map: Option<MapTopic>,
    syncs: Option<Rc<SyncJob>>,
}

impl Shared {
    pub fn partitions(&self) -> RefMut<'_, [Partition]> {
        RefMut::map(self.reader.borrow_mut(), Reader::partitions_mut)
    }
}

#[async_trait(?Send)]
impl SourceTask for MirrorSourceTask {
    fn lend(&mut self, java: Arc<dyn Foreign>) {
        self.java = Some(java);
    }

    async fn start(&mut self, settings: &Settings, context: SourceContext) -> Result<()> {
        let config = MirrorConfig::load(settings, &self.java).await?;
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
        let topics = Vec::from_iter(assigned.iter().map(|name| name.topic.clone()));
        let remotes = config.policy.remote_topics(&topics).await;
        let remotes = remotes.map_err(Error::new)?;
        let distinct = Vec::from_iter(BTreeSet::from_iter(remotes.iter().cloned()));

        let target = Client::new(clients.target_admin.clone());
        let (offsets, marks, map, copies) = tokio::try_join!(
            context.offsets(&sources),
            MarkTopic::open(&config, &target).map_err(|error| Error::new(format!(
                "cannot use the mirror's state topic: {error}"
            ))),
            MapTopic::open(&config, &target)
                .map_err(|error| Error::new(format!("cannot use the offset map's topic: {error}"))),
            describe(&target, distinct).map_err(Error::new),
        )?;
        let (marks, stored) = marks.unzip();
        let stored = stored.unwrap_or_default();
        let (map, chunks) = map.unzip();
        let mut chunks = chunks.unwrap_or_default().by_partition;

        let mut partitions = Vec::new();
        let names = assigned.into_iter().zip(remotes);
        for (((name, remote), source), offset) in names.zip(sources).zip(offsets) {
            let unreadable = || {
                Error::new(format!(
                    "the stored position of {name} has no whole number under \"offset\""
                ))
            };
            let position = offset
                .map(|offset| offset.integer("offset").ok_or_else(unreadable))
                .transpose()?;
            let key = source.storage_key(connector);
            let route = context.route(name.to_string(), source, &remote, name.partition);
            let mark = marks::resume(
                route.name(),
                position.filter(|position| *position >= 0),
                stored.get(&key),
            );
            let copy = Identity::of(&copies, &remote);
            let own = chunks
                .remove(&Stem::new(&name, &remote))
                .unwrap_or_default();
            let journal = Journal::new(own, copy.clone());
            partitions.push(Partition::new(
                name,
                key,
                route,
                context.clone(),
                mark,
                copy,
                journal,
            ));
        }
        let syncs = config.offset_syncs.clone().map(SyncJob::new).map(Rc::new);
        let isolation = match config.read_committed {
            true => Isolation::ReadCommitted,
            false => Isolation::ReadUncommitted,
        };
        let reader = Reader::new(
            config,
            Client::new(clients.source_consumer.clone()),
            context.budget().clone(),
            partitions,
        );
        let has_map = map.is_some();
        let shared = self.shared.insert(Rc::new(Shared {
            reader: RefCell::new(reader),
            changed: Notify::new(),
            marks,
            map,
            syncs: syncs.clone(),
        }));
        let pruning = spawn_local(mapping::keep_pruned(shared.clone(), target));
        self.pruning = Some(AbortOnDropHandle::new(pruning));
        let source = Client::new(clients.source_consumer.clone());
        let measuring = spawn_local(ends::keep_current(shared.clone(), source, isolation));
        self.measuring = Some(AbortOnDropHandle::new(measuring));
        let syncing = syncs.map(|job| spawn_local(job.run(shared.clone(), clients, has_map)));
        self.syncing = syncing.map(AbortOnDropHandle::new);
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

    async fn stop(&mut self) -> Result<()> {
        let job = self
            .shared
            .as_ref()
            .and_then(|shared| shared.syncs.as_ref());
        if let Some((job, syncing)) = job.zip(self.syncing.take()) {
            job.finish.cancel();
            // Java only repeats more records without the last syncs.
            let _ = timeout(LAST_SYNCS, syncing).await;
        }
        Ok(())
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
        let Shared {
            marks, map, syncs, ..
        } = &*self.0;
        let (mut partitions, mut records) = (self.0.partitions(), Vec::new());
        for partition in partitions.iter_mut() {
            if let Some((topic, (current, previous))) = marks.as_ref().zip(partition.commit()) {
                records.push(topic.record(partition.key.clone(), current, previous));
            }
            records.extend(MapTopic::commit(map.as_ref(), partition));
        }
        syncs
            .iter()
            .for_each(|job| job.begin_commit(&mut partitions));
        // A partition may have waited for its map to be taken.
        self.0.changed.notify_one();
        Ok(records)
    }

    async fn committed(&mut self) -> Result<()> {
        if let Some(job) = &self.0.syncs {
            job.committed(&mut self.0.partitions());
        }
        Ok(())
    }
}
