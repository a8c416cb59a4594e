//! Whether a source batch passes, is rebuilt alone, or is merged with its successors. No I/O.

use std::time::Duration;

use klamm_records::Entry;
use tokio::time::Instant;

use super::lookup::Limits;
use super::{Coalesce, ProducerOptions};
use crate::status::Reason;

/// A batch of this size fills a request well enough alone.
const LARGE_BYTES: usize = 256 << 10;
/// A batch under this size costs the broker more than merging costs Klamm.
const TINY_BYTES: usize = 2 << 10;
/// How long a backlog must last before it counts as the link's fault, and how long that verdict stands.
const CROWDED: Duration = Duration::from_millis(250);
const REMEMBERED: Duration = Duration::from_secs(1);

/// What a decision depends on, besides the data.
#[derive(Debug, Clone, Copy)]
pub(super) struct Conditions {
    pub options: ProducerOptions,
    pub limits: Limits,
    /// Whether passing batches as they are would leave the link waiting on round trips.
    pub round_trip_bound: bool,
    /// The largest merged batch that suits the link.
    pub link_batch_bytes: usize,
    pub now: Instant,
}

impl Conditions {
    pub fn max_batch_bytes(&self) -> usize {
        self.limits
            .max_batch_bytes
            .min(self.options.max_request_bytes.unwrap_or(usize::MAX))
    }

    /// How many source bytes one merge takes.
    pub fn merge_bytes(&self) -> usize {
        self.max_batch_bytes()
            .min(self.link_batch_bytes)
            .min(self.options.max_merged_bytes.unwrap_or(usize::MAX))
    }

    /// Whether the entry is small enough to be worth merging.
    pub fn is_small(&self, entry: &Entry<'_>) -> bool {
        entry.size() < LARGE_BYTES.min(self.merge_bytes() / 2)
    }

    /// Why the target cannot take `entry` as it is, when copying starts at offset `from`.
    pub fn obstacle(&self, entry: &Entry<'_>, from: i64) -> Option<Reason> {
        let Some(header) = entry.header() else {
            return Some(Reason::OldFormat);
        };
        if self
            .options
            .codec
            .is_some_and(|codec| codec != entry.codec())
        {
            Some(Reason::Codec)
        } else if header.base_offset() < from {
            Some(Reason::MidBatch)
        } else if !header.is_dense() {
            Some(Reason::Gaps)
        } else if header.is_log_append_time() && !self.limits.log_append_time {
            Some(Reason::AppendTime)
        } else if entry.size() > self.max_batch_bytes() && header.record_count() > 1 {
            Some(Reason::Oversized)
        } else {
            None
        }
    }
}

/// One partition's memory of its backlog. A backlog alone is no reason to merge, which costs five times a pass.
#[derive(Debug, Default)]
pub(super) struct Coalescer {
    crowded_since: Option<Instant>,
    merged_at: Option<Instant>,
}

impl Coalescer {
    /// Whether to merge the first of the `queued` entries with the next, given `free_slots` to send in.
    pub fn merges<'a>(
        &mut self,
        mut queued: impl Iterator<Item = Entry<'a>>,
        free_slots: usize,
        conditions: &Conditions,
    ) -> bool {
        let mode = conditions.options.coalesce;
        let Some(head) = queued
            .next()
            .filter(|head| mode != Coalesce::Never && conditions.is_small(head))
        else {
            return false;
        };
        let mut rest = queued.peekable();
        let has_partner = rest.peek().is_some_and(|next| conditions.is_small(next));
        if mode == Coalesce::Always {
            return has_partner;
        }
        if rest.nth(free_slots.saturating_sub(1)).is_none() {
            self.crowded_since = None;
            return false;
        }
        let now = conditions.now;
        // A merge empties the queue, which must not count as the link having caught up.
        let lasting = now - *self.crowded_since.get_or_insert(now) >= CROWDED
            || self
                .merged_at
                .is_some_and(|merged| now - merged < REMEMBERED);
        let merges =
            has_partner && (head.size() < TINY_BYTES || (lasting && conditions.round_trip_bound));
        if merges && lasting {
            self.merged_at = Some(now);
        }
        merges
    }
}

#[cfg(test)]
mod tests {
    use klamm_records::{BatchBuilder, Codec, Headers, Record};

    use super::*;

    fn batch(value_bytes: usize) -> Vec<u8> {
        let (mut builder, value) = (BatchBuilder::default(), vec![0; value_bytes]);
        builder.push(&Record {
            offset: 0,
            timestamp: Some(1),
            key: None,
            value: Some(&value),
            headers: Headers::EMPTY,
        });
        builder.build(0..1, Codec::None).unwrap()
    }

    fn conditions(coalesce: Coalesce, round_trip_bound: bool, now: Instant) -> Conditions {
        let options = ProducerOptions {
            codec: None,
            max_request_bytes: None,
            max_merged_bytes: None,
            depth: 5,
            coalesce,
            skip_refused: false,
        };
        Conditions {
            options,
            limits: Limits::default(),
            round_trip_bound,
            link_batch_bytes: usize::MAX,
            now,
        }
    }

    fn merges(
        coalescer: &mut Coalescer,
        value_bytes: usize,
        queued: usize,
        conditions: Conditions,
    ) -> bool {
        let batch = batch(value_bytes);
        coalescer.merges(
            std::iter::repeat_n(Entry::first(&batch).unwrap().unwrap(), queued),
            5,
            &conditions,
        )
    }

    #[test]
    fn a_partition_that_keeps_up_never_merges_and_tiny_batches_in_a_backlog_do() {
        let auto = conditions(Coalesce::Auto, true, Instant::now());
        assert!(!merges(&mut Coalescer::default(), 100, 5, auto));
        assert!(merges(&mut Coalescer::default(), 100, 6, auto));
    }

    #[test]
    fn middling_batches_merge_only_in_a_lasting_backlog_that_round_trips_cause() {
        let (start, mut coalescer) = (Instant::now(), Coalescer::default());
        assert!(!merges(
            &mut coalescer,
            8_000,
            50,
            conditions(Coalesce::Auto, true, start)
        ));
        assert!(!merges(
            &mut coalescer,
            8_000,
            50,
            conditions(Coalesce::Auto, false, start + CROWDED)
        ));
        assert!(merges(
            &mut coalescer,
            8_000,
            50,
            conditions(Coalesce::Auto, true, start + CROWDED)
        ));
        assert!(!merges(
            &mut coalescer,
            8_000,
            1,
            conditions(Coalesce::Auto, true, start + CROWDED)
        ));
        assert!(merges(
            &mut coalescer,
            8_000,
            50,
            conditions(Coalesce::Auto, true, start + CROWDED)
        ));
        assert!(!merges(
            &mut coalescer,
            LARGE_BYTES,
            50,
            conditions(Coalesce::Auto, true, start + CROWDED)
        ));
    }

    #[test]
    fn the_setting_overrides_the_backlog() {
        let now = Instant::now();
        assert!(!merges(
            &mut Coalescer::default(),
            100,
            50,
            conditions(Coalesce::Never, true, now)
        ));
        assert!(merges(
            &mut Coalescer::default(),
            8_000,
            2,
            conditions(Coalesce::Always, false, now)
        ));
        assert!(!merges(
            &mut Coalescer::default(),
            8_000,
            1,
            conditions(Coalesce::Always, false, now)
        ));
    }
}
