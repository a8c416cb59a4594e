//! Records that keep arriving on a source while a test does something else.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use klamm_testkit::{PATIENCE, Record, records, wait_for};

use crate::support::Flow;

/// The pause between two bursts.
const PACE: Duration = Duration::from_millis(40);
const BATCH_RECORDS: usize = 5;
const BURST_BATCHES: usize = 3;

/// Runs `scene` while every partition of the flow's topic gets a steady stream of small batches.
pub fn under_traffic<T>(flow: &Flow<'_>, scene: impl FnOnce() -> T) -> T {
    let partitions = flow.source.partition_count(&flow.topic);
    let producer = flow.source.producer().batch(BATCH_RECORDS).open();
    let burst = partitions * BATCH_RECORDS * BURST_BATCHES;
    let mut next = flow.source.end_offsets(&flow.topic).iter().sum::<i64>() as usize;
    thread::scope(|scope| {
        // Dropping the sender ends the traffic, also when the scene panics.
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(PACE) == Err(RecvTimeoutError::Timeout) {
                producer.send(&flow.topic, &records(next..next + burst, partitions));
                next += burst;
            }
        });
        scene()
    })
}

/// Waits until every partition of the copy is longer than its source is now. Under traffic, this
/// shows that all of them flow.
#[track_caller]
pub fn wait_for_progress(flow: &Flow<'_>) {
    let now = flow.source.end_offsets(&flow.topic);
    wait_for(
        &format!("{} to pass {now:?}", flow.remote),
        PATIENCE,
        || {
            let copied = flow.target.end_offsets(&flow.remote);
            let passed = copied.len() == now.len() && copied.iter().zip(&now).all(|(a, b)| a > b);
            passed.then_some(()).ok_or(format!("it is at {copied:?}"))
        },
    );
}

/// The size of each value that [`bulk`] makes.
pub const BULK_RECORD_BYTES: usize = 4096;

/// Records that hold `bytes` together, dealt in turn to `partitions`.
pub fn bulk(bytes: usize, partitions: usize) -> Vec<Record> {
    let mut all = records(0..bytes / BULK_RECORD_BYTES, partitions);
    for value in all.iter_mut().filter_map(|record| record.value.as_mut()) {
        value.resize(BULK_RECORD_BYTES, b'.');
    }
    all
}
