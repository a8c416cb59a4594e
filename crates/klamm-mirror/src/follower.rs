//! Keeping up with a topic that need not exist, one catch-up at a time.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use klamm_kafka::{Backoff, Client, Code, Error, LogPlace, LogRecord, LogTail, Result, TopicId};

/// What a topic's records add up to.
pub(crate) trait Table: Default {
    fn apply(&mut self, record: LogRecord, place: LogPlace, timestamp: Option<i64>);
}

pub(crate) struct Follower<T> {
    client: Client,
    topic: Arc<str>,
    tail: Option<(Option<TopicId>, LogTail)>,
    pub table: T,
}

impl<T: Table> Follower<T> {
    pub fn new(client: Client, topic: &str) -> Self {
        Self {
            client,
            topic: topic.into(),
            tail: None,
            table: T::default(),
        }
    }

    /// Whether the last catch-up found the topic.
    pub fn has_topic(&self) -> bool {
        self.tail.is_some()
    }

    /// Reads a topic once, to its end. Retries transient failures.
    pub async fn read(client: &Client, topic: &str) -> Result<T> {
        let (mut follower, mut backoff) = (Self::new(client.clone(), topic), Backoff::default());
        loop {
            match follower.catch_up().await {
                Err(error) if error.is_transient() => {
                    let doing = format_args!("reading the topic {topic}");
                    let pause = backoff.failed(doing, error);
                    tokio::time::sleep(pause).await;
                }
                read => return read.map(|()| follower.table),
            }
        }
    }

    /// Like [`catch_up`](Self::catch_up), but fails after `limit`. An open transaction can take that long.
    pub async fn catch_up_within(&mut self, limit: Duration) -> Result<()> {
        let read = tokio::time::timeout(limit, self.catch_up()).await;
        read.unwrap_or_else(|_| {
            let limit = limit.as_millis();
            let what = format!("was not read to its end in {limit} ms; it may be large, or have an open transaction");
            Err(self.failure(Code::RequestTimedOut, &what))
        })
    }

    /// Reads applied records again, within `limit`. `restore` takes each, and says whether it is unchanged.
    /// If one has changed, is gone or is denied, this fails, and the next catch-up starts afresh.
    pub async fn read_again(
        &mut self,
        places: &BTreeSet<LogPlace>,
        limit: Duration,
        restore: impl Fn(&mut T, LogRecord, LogPlace) -> bool,
    ) -> Result<()> {
        let mut restored = 0;
        if let Some((_, tail)) = &self.tail {
            let read = tail.read_at(places, |place, record| {
                restored += usize::from(restore(&mut self.table, record, place));
            });
            let Ok(read) = tokio::time::timeout(limit, read).await else {
                let what = format!("was not read again in {} ms", limit.as_millis());
                return Err(self.failure(Code::RequestTimedOut, &what));
            };
            if let Err(error) = read {
                if error.is_denied() {
                    self.forget();
                }
                return Err(error.about(&self.topic));
            }
        }
        if restored < places.len() {
            self.forget();
            let what = "has lost records since it was read; the next attempt reads it anew";
            return Err(self.failure(Code::OffsetNotAvailable, what));
        }
        Ok(())
    }

    fn forget(&mut self) {
        (self.tail, self.table) = (None, T::default());
    }

    fn failure(&self, code: Code, what: &str) -> Error {
        Error::Broker {
            cluster: self.client.cluster().into(),
            code,
            message: Some(format!("the topic {} {what}", self.topic)),
        }
    }

    /// Applies all that is committed to the topic now. Tries once, and keeps what it has read when it is cancelled.
    pub async fn catch_up(&mut self) -> Result<()> {
        let (client, topic) = (&self.client, &self.topic);
        let metadata = client.metadata(std::slice::from_ref(topic)).await?;
        let id = match metadata.topic(topic) {
            Err(error) if error.code() == Some(Code::UnknownTopicOrPartition) => None,
            found => Some(found.map_err(|error| error.about(topic))?.id),
        };
        if self.tail.as_ref().map(|(known, _)| *known) != id {
            self.tail = id.map(|id| (id, LogTail::new(client.clone(), topic.clone())));
            self.table = T::default();
        }
        let Some((_, tail)) = &self.tail else {
            return Ok(());
        };
        let read = tail.read_on(|records| {
            for (place, timestamp, record) in records {
                self.table.apply(record, place, timestamp);
            }
        });
        read.await.map_err(|error| error.about(topic))
    }
}

#[cfg(test)]
mod tests;
