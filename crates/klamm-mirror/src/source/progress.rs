//! How far a partition has been read, and how far the target has settled it. No I/O.

use std::collections::VecDeque;

use klamm_api::Receipt;

use super::marks::{EpochStart, Mark};

/// How many leader epochs a mark remembers.
const KEPT_EPOCHS: usize = 4;

#[derive(Debug)]
pub(super) struct Progress {
    /// Its epochs reach up to `next`, not only to the settled offset.
    pub mark: Mark,
    /// The next offset to read.
    next: i64,
    /// The end and the size of each fetch that is not settled.
    unsettled: VecDeque<(i64, usize)>,
    unsettled_bytes: usize,
}

impl Progress {
    pub fn new(mark: Mark) -> Self {
        Self {
            next: mark.scanned,
            mark,
            unsettled: VecDeque::new(),
            unsettled_bytes: 0,
        }
    }

    pub fn next(&self) -> i64 {
        self.next
    }

    pub fn is_settled(&self) -> bool {
        self.mark.scanned == self.next
    }

    pub fn unsettled_bytes(&self) -> usize {
        self.unsettled_bytes
    }

    pub fn epoch(&self) -> Option<i32> {
        self.mark.epochs.last().map(|start| start.epoch)
    }

    /// Notes that everything below `end` is read, in `bytes` that entered the given epochs.
    pub fn read(&mut self, end: i64, bytes: usize, epochs: &[EpochStart]) {
        self.next = end;
        self.mark.epochs.extend(epochs);
        if bytes > 0 {
            self.unsettled.push_back((end, bytes));
            self.unsettled_bytes += bytes;
        }
    }

    pub fn settle(&mut self, receipt: &Receipt) {
        self.mark.scanned = receipt.through();
        self.mark.position = receipt.last_copied().or(self.mark.position);
        while let Some((_, bytes)) = self
            .unsettled
            .pop_front_if(|(end, _)| *end <= receipt.through())
        {
            self.unsettled_bytes -= bytes;
        }
        let settled_epochs = self
            .mark
            .epochs
            .partition_point(|start| start.offset < receipt.through());
        self.mark
            .epochs
            .drain(..settled_epochs.saturating_sub(KEPT_EPOCHS));
    }

    /// Forgets what was read from `offset` on.
    pub fn rewind(&mut self, offset: i64) {
        self.next = offset;
        self.mark.epochs.retain(|start| start.offset < offset);
        while let Some((_, bytes)) = self.unsettled.pop_back_if(|(end, _)| *end > offset) {
            self.unsettled_bytes -= bytes;
        }
    }

    /// Goes on at `offset`, in either direction. Nothing may be unsettled.
    pub fn jump(&mut self, offset: i64) {
        self.rewind(offset);
        self.mark.scanned = offset;
    }

    /// The mark as it may be stored.
    pub fn settled_mark(&self) -> Mark {
        let mut mark = self.mark.clone();
        mark.epochs.retain(|start| start.offset < self.mark.scanned);
        mark
    }
}
