//! Copies the positions of a source that has an offsets topic of its own to the worker's. No commit waits for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use klamm_kafka::LogRecord;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::at_least_once::insist;
use crate::store::{SourceOffsets, Writer};

/// The latest record of each key, until it is copied.
type Backlog = watch::Sender<BTreeMap<Bytes, LogRecord>>;

#[derive(Clone)]
pub(super) struct Copies(Option<(Backlog, Arc<AbortOnDropHandle<()>>)>);

impl Copies {
    pub fn new(offsets: &SourceOffsets) -> Self {
        Self(offsets.secondary().map(|store| {
            let backlog = Backlog::default();
            let copying = tokio::spawn(copy(store.writer(), backlog.clone()).in_current_span());
            (backlog, Arc::new(AbortOnDropHandle::new(copying)))
        }))
    }

    pub fn add(&self, records: Vec<LogRecord>) {
        if let Some((backlog, _)) = &self.0 {
            let keyed = records
                .into_iter()
                .map(|record| (record.key.clone(), record));
            backlog.send_modify(|backlog| backlog.extend(keyed));
        }
    }

    pub async fn flush(&self) {
        if let Some((backlog, _)) = &self.0 {
            drop(backlog.subscribe().wait_for(BTreeMap::is_empty).await);
        }
    }
}

async fn copy(mut writer: Writer, backlog: Backlog) {
    let mut waiting = backlog.subscribe();
    while waiting
        .wait_for(|backlog| !backlog.is_empty())
        .await
        .is_ok()
    {
        let taken = backlog.borrow().clone();
        insist(&mut writer, &Vec::from_iter(taken.values().cloned()), || ()).await;
        backlog.send_modify(|backlog| backlog.retain(|key, record| taken.get(key) != Some(record)));
    }
}
