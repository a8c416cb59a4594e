//! The contract of a sink task.

use std::rc::Rc;

use super::hosts::Assignment;
use super::trial::{self, Checked, PAUSE, Trial, ensure, succeeded};
use super::{connector, samples};
use crate::host::sink_context;
use crate::{Connector, Record, Result, Settings, SinkRecord, SinkTask, TopicPartition};

/// Checks a sink's connector and task. The task writes the examples and then odd records, so give it a scratch target.
///
/// - The connector accepts the settings, and makes no more tasks than it may.
/// - `stop` works after a start that failed or was cancelled.
/// - The task takes an empty `put`, and commits no offset beyond those that it is given.
#[track_caller]
pub fn sink<C, T>(settings: &Settings, examples: &[Record])
where
    C: Connector + Default + 'static,
    T: SinkTask + Default + 'static,
{
    let (settings, examples) = (settings.clone(), examples.to_vec());
    trial::run(async move |trial| {
        let settings = connector::check::<C, Subject<T>>(trial, &settings).await?;
        let odd = samples::records(&examples);
        let mut partitions = Vec::from_iter(examples.iter().chain(&odd).map(origin));
        partitions.sort();
        partitions.dedup();

        let mut subject = Subject::<T>::open(trial, &settings, &partitions).await?;
        for records in [&[][..], &examples, &[]] {
            let outcome = subject.put(trial, records, usize::MAX).await?;
            succeeded("put", &records, outcome)?;
            let outcome = subject.commit(trial).await?;
            succeeded("pre_commit", &records, outcome)?;
        }
        subject.close(trial, &partitions).await?;

        let mut subject = Subject::<T>::open(trial, &settings, &partitions).await?;
        for record in odd {
            // A task that has failed gets no more records.
            if subject.put(trial, &[record], 1).await?.is_err() {
                trial
                    .must_await("stop", &"a failed put", subject.task.stop())
                    .await?;
                subject = Subject::open(trial, &settings, &partitions).await?;
            }
        }
        let _ = subject.commit(trial).await?;
        subject.close(trial, &partitions).await
    })
}

fn origin(record: &Record) -> TopicPartition {
    TopicPartition::new(record.topic().clone(), record.partition().unwrap_or(0))
}

#[derive(Default)]
struct Subject<T> {
    task: T,
    assignment: Rc<Assignment>,
}

impl<T: SinkTask + Default> connector::Task for Subject<T> {
    async fn start(&mut self, settings: &Settings) -> Result<()> {
        let context = sink_context(self.assignment.clone());
        self.task.start(settings, context).await
    }

    async fn stop(&mut self) -> Result<()> {
        self.task.stop().await
    }
}

impl<T: SinkTask + Default> Subject<T> {
    async fn open(
        trial: &Trial,
        settings: &Settings,
        partitions: &[TopicPartition],
    ) -> Checked<Self> {
        let mut own = Self::default();
        let start = connector::Task::start(&mut own, settings);
        trial.must_await("start", settings, start).await?;
        own.assignment
            .0
            .replace(partitions.iter().map(|each| (each.clone(), 0)).collect());
        trial
            .must_await("open", &partitions, own.task.open(partitions))
            .await?;
        Ok(own)
    }

    /// Repeats the call after a retriable error, at most `retries` times.
    async fn put(
        &mut self,
        trial: &Trial,
        records: &[Record],
        mut retries: usize,
    ) -> Checked<Result<()>> {
        let numbered = |record: &Record| {
            let (origin, mut offsets) = (origin(record), self.assignment.0.borrow_mut());
            let next = offsets.entry(origin.clone()).or_default();
            *next += 1;
            SinkRecord::new(origin, *next - 1, record.clone())
        };
        let records = Vec::from_iter(records.iter().map(numbered));
        loop {
            match trial
                .may_await("put", &records, self.task.put(&records))
                .await?
            {
                Err(error) if error.is_retriable() && retries > 0 => retries -= 1,
                outcome => return Ok(outcome),
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn commit(&mut self, trial: &Trial) -> Checked<Result<()>> {
        let given = crate::Offsets::from_iter(self.assignment.0.borrow().clone());
        let committing = self.task.pre_commit(given.clone());
        let outcome = trial.may_await("pre_commit", &given, committing).await?;
        for (partition, offset) in outcome.iter().flat_map(crate::Offsets::iter) {
            ensure!(
                given.get(partition).is_some_and(|most| offset <= most),
                "pre_commit returned {offset} for {partition}, beyond the given {given:?}"
            );
        }
        Ok(outcome.map(drop))
    }

    async fn close(mut self, trial: &Trial, partitions: &[TopicPartition]) -> Checked {
        trial
            .must_await("close", &partitions, self.task.close(partitions))
            .await?;
        trial.must_await("stop", &"a close", self.task.stop()).await
    }
}
