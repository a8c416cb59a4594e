//! The contract of a source task.

use std::collections::{HashMap, VecDeque};

use super::hosts::{Stored, source_with};
use super::trial::{self, Checked, PAUSE, Trial, ensure, same, shown, succeeded};
use super::{connector, records};
use crate::{
    Batch, Connector, Data, Feedback, Field, Output, Record, Result, Route, SerializedRecord,
    Settings, SourceOffset, SourcePartition, SourceTask,
};

/// Checks a source's connector and task, and returns its records. The source must hold `count` of them, at least two,
/// which stay the same while it is read several times. Nothing is acknowledged.
///
/// - The connector accepts the settings, and makes no more tasks than it may.
/// - `stop` works after a start that failed or was cancelled.
/// - Records fit their schemas.
/// - A task that starts from a stored position yields exactly the later records of that partition.
/// - A task that yields batches has a [`Feedback`], which rewinds.
///
/// Serialised records are returned as bytes. Each offset of a [`Batch`] counts as a record that has only a position.
#[track_caller]
pub fn source<C, T>(settings: &Settings, count: usize) -> Vec<Record>
where
    C: Connector + Default + 'static,
    T: SourceTask + Default + 'static,
{
    assert!(
        count >= 2,
        "resuming needs a source of at least two records"
    );
    let settings = settings.clone();
    trial::run(async move |trial| {
        let (settings, all) = read::<C, T>(trial, &settings, count).await?;
        let mut cuts = vec![1, count / 2, count - 1];
        cuts.dedup();
        for cut in cuts {
            resume::<T>(trial, &settings, &all[..cut], &all[cut..]).await?;
        }
        Ok(all)
    })
}

/// Like [`source`], for a source that cannot be read twice, such as a clock. All is checked but resuming.
#[track_caller]
pub fn live_source<C, T>(settings: &Settings, count: usize) -> Vec<Record>
where
    C: Connector + Default + 'static,
    T: SourceTask + Default + 'static,
{
    let settings = settings.clone();
    trial::run(async move |trial| Ok(read::<C, T>(trial, &settings, count).await?.1))
}

/// Returns the task's settings and its first records.
async fn read<C: Connector + Default, T: SourceTask + Default>(
    trial: &Trial,
    settings: &Settings,
    count: usize,
) -> Checked<(Settings, Vec<Record>)> {
    let settings = connector::check::<C, Subject<T>>(trial, settings).await?;
    let mut subject = Subject::<T>::open(trial, &settings, Stored::new(), count).await?;
    let mut all = Vec::new();
    while all.len() < count {
        all.push(subject.next(trial).await?);
    }
    subject.rewind(trial).await?;
    subject.close(trial).await?;

    for json in connector::ODD_JSON {
        let odd = |(partition, _)| (partition, SourceOffset::from_json(json.into()));
        let context = source_with(positions(&all).into_iter().map(odd).collect());
        let (mut task, input) = (T::default(), ("the stored offset", json));
        let _ = trial
            .may_await("start", &input, task.start(&settings, context))
            .await?;
        trial.must_await("stop", &input, task.stop()).await?;
    }
    Ok((settings, all))
}

/// What is stored once these records are acknowledged.
fn positions(records: &[Record]) -> Stored {
    records
        .iter()
        .filter_map(|record| record.position.clone())
        .collect()
}

/// Partitions may take turns in another order, and records without a position may or may not come again.
async fn resume<T: SourceTask + Default>(
    trial: &Trial,
    settings: &Settings,
    done: &[Record],
    left: &[Record],
) -> Checked {
    let mut awaited = HashMap::<&SourcePartition, VecDeque<&Record>>::new();
    for record in left {
        if let Some((partition, _)) = record.position() {
            awaited.entry(partition).or_default().push_back(record);
        }
    }
    let mut subject = Subject::<T>::open(trial, settings, positions(done), left.len()).await?;
    while awaited.values().any(|queue| !queue.is_empty()) {
        let found = subject.next(trial).await?;
        let Some((partition, _)) = found.position() else {
            continue;
        };
        let expected = awaited.get_mut(partition).and_then(VecDeque::pop_front);
        let [found, expected] = [Some(&found), expected]
            .map(|record| record.map(|own| (own.position(), own.topic(), own.key(), own.value())));
        ensure!(
            same(&found, &expected),
            "resumed after {} records, it yields {} in place of {}",
            done.len(),
            shown(&found),
            shown(&expected)
        );
    }
    subject.close(trial).await
}

#[derive(Default)]
struct Subject<T> {
    task: T,
    feedback: Option<Box<dyn Feedback>>,
    unread: VecDeque<Record>,
    /// Bounds the records that stand for one batch, since a gap may be vast.
    most: usize,
    /// Where the first batch starts.
    first: Option<(Route, i64)>,
}

impl<T: SourceTask + Default> connector::Task for Subject<T> {
    async fn start(&mut self, settings: &Settings) -> Result<()> {
        self.task.start(settings, source_with(Stored::new())).await
    }

    async fn stop(&mut self) -> Result<()> {
        self.task.stop().await
    }
}

impl<T: SourceTask + Default> Subject<T> {
    async fn open(
        trial: &Trial,
        settings: &Settings,
        stored: Stored,
        most: usize,
    ) -> Checked<Self> {
        let mut own = Self {
            most,
            ..Self::default()
        };
        let start = own.task.start(settings, source_with(stored));
        trial.must_await("start", settings, start).await?;
        own.feedback = trial.may("feedback", &(), || own.task.feedback())?;
        Ok(own)
    }

    async fn poll(&mut self, trial: &Trial) -> Checked<Output> {
        loop {
            match trial
                .may_await("poll", &"valid settings", self.task.poll())
                .await?
            {
                Err(error) if error.is_retriable() => tokio::time::sleep(PAUSE).await,
                outcome => return succeeded("poll", &"valid settings", outcome),
            }
        }
    }

    async fn next(&mut self, trial: &Trial) -> Checked<Record> {
        loop {
            if let Some(record) = self.unread.pop_front() {
                return records::fits(&record)
                    .map(|()| record)
                    .map_err(|error| format!("a record does not fit its schema: {error}"));
            }
            match self.poll(trial).await? {
                Output::Typed(records) => self.unread.extend(records),
                Output::Serialized(records) => self.unread.extend(records.iter().map(as_bytes)),
                Output::Starts(_) | Output::Chained(_) => {}
                Output::Batches(batches) => {
                    ensure!(
                        self.feedback.is_some(),
                        "it yields batches, but has no Feedback"
                    );
                    for batch in batches {
                        self.first
                            .get_or_insert((batch.route().clone(), batch.offsets().start));
                        self.unread.extend(offsets_of(&batch).take(self.most));
                    }
                }
            }
            tokio::task::yield_now().await;
        }
    }

    async fn rewind(&mut self, trial: &Trial) -> Checked {
        let (Some((route, offset)), Some(feedback)) = (self.first.take(), &mut self.feedback)
        else {
            return Ok(());
        };
        trial.may("pause", &offset, || feedback.pause(&route, offset))?;
        trial.may("resume", &offset, || feedback.resume(&route))?;
        loop {
            if let Output::Batches(batches) = self.poll(trial).await?
                && let Some(batch) = batches
                    .iter()
                    .find(|own| own.route().index() == route.index())
            {
                let found = batch.offsets().start;
                ensure!(
                    found == offset,
                    "rewound to {offset}, it goes on from {found}"
                );
                return Ok(());
            }
            tokio::task::yield_now().await;
        }
    }

    async fn close(mut self, trial: &Trial) -> Checked {
        self.feedback = None;
        trial.must_await("stop", &"a poll", self.task.stop()).await
    }
}

fn as_bytes(record: &SerializedRecord) -> Record {
    let [key, value] = [record.key(), record.value()].map(|own| Data::bytes(own.clone()));
    let mut typed = Record::new(record.topic().clone(), key, value)
        .with_partition(record.partition())
        .with_timestamp(record.timestamp());
    let headers = record.headers().iter().cloned();
    typed
        .headers_mut()
        .extend(headers.map(|(name, own)| (name, Data::bytes(own))));
    typed.position.clone_from(&record.position);
    typed
}

fn offsets_of(batch: &Batch) -> impl Iterator<Item = Record> {
    let route = batch.route();
    batch.offsets().map(|offset| {
        let stored = SourceOffset::new(&[("offset", Field::Integer(offset))]);
        Record::new(route.topic().clone(), Data::default(), Data::default())
            .with_partition(route.partition())
            .with_offset(offset)
            .with_position(route.source().clone(), stored)
    })
}
