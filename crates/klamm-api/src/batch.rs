//! Whole Kafka batches on their way from one partition to another, and the receipts for them.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::{Permit, SourcePartition};

/// The way from one source partition to one target partition, from [`SourceContext::route`](crate::SourceContext::route).
///
/// The runtime stores a route's position as `{"offset":N}`, where N is the last source offset that it copied.
#[derive(Debug, Clone)]
pub struct Route(Arc<RouteFields>);

#[derive(Debug)]
struct RouteFields {
    index: usize,
    name: String,
    source: SourcePartition,
    topic: Arc<str>,
    partition: i32,
}

impl Route {
    pub(crate) fn new(
        index: usize,
        name: String,
        source: SourcePartition,
        topic: &str,
        partition: i32,
    ) -> Self {
        Self(Arc::new(RouteFields {
            index,
            name,
            source,
            topic: topic.into(),
            partition,
        }))
    }

    /// Counts the routes of one task from 0, in the order they were opened.
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// What logs and the status call the source partition.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The partition under which the position is stored.
    pub fn source(&self) -> &SourcePartition {
        &self.0.source
    }

    /// The target topic.
    pub fn topic(&self) -> &Arc<str> {
        &self.0.topic
    }

    /// The target partition.
    pub fn partition(&self) -> i32 {
        self.0.partition
    }
}

/// Kafka record batches as a broker served them: whole, back to back, and holding data to copy.
///
/// The runtime sends each with its body untouched where it can, and rebuilds it where it must.
/// A task that yields these must have a [`Feedback`](crate::Feedback) that can rewind.
#[derive(Debug, Clone)]
pub struct Batch {
    route: Route,
    offsets: Range<i64>,
    bytes: Bytes,
    permit: Option<Permit>,
}

impl Batch {
    /// Accounts for all source `offsets`, gaps included. Records below their start are left out.
    ///
    /// `permit` covers the allocation that `bytes` is part of.
    pub fn new(route: &Route, offsets: Range<i64>, bytes: Bytes, permit: Permit) -> Self {
        Self {
            route: route.clone(),
            offsets,
            bytes,
            permit: Some(permit),
        }
    }

    /// Source `offsets` that hold nothing to copy. They get a receipt like any others.
    pub fn gap(route: &Route, offsets: Range<i64>) -> Self {
        Self {
            route: route.clone(),
            offsets,
            bytes: Bytes::new(),
            permit: None,
        }
    }

    /// Where the data goes.
    pub fn route(&self) -> &Route {
        &self.route
    }

    /// The source offsets that this accounts for.
    pub fn offsets(&self) -> Range<i64> {
        self.offsets.clone()
    }

    /// The batches. Empty for a gap.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The budget that the bytes hold. A gap holds none.
    pub fn permit(&self) -> Option<&Permit> {
        self.permit.as_ref()
    }
}

/// Records that are consecutive on both sides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    source: i64,
    target: i64,
    count: i64,
}

impl Run {
    /// The source offset of the first record.
    pub fn source(&self) -> i64 {
        self.source
    }

    /// The target offset of the first record.
    pub fn target(&self) -> i64 {
        self.target
    }

    /// How many records there are.
    pub fn count(&self) -> i64 {
        self.count
    }
}

/// What became of a route's data since its previous receipt.
#[derive(Debug, Clone)]
pub struct Receipt {
    route: Route,
    runs: Vec<Run>,
    through: i64,
    last_copied: Option<i64>,
    has_strays: bool,
}

impl Receipt {
    /// A receipt that settles every source offset below `through`, so far with nothing copied.
    #[doc(hidden)]
    pub fn new(route: &Route, through: i64) -> Self {
        Self {
            route: route.clone(),
            runs: Vec::new(),
            through,
            last_copied: None,
            has_strays: false,
        }
    }

    /// Settles every source offset below `through`.
    #[doc(hidden)]
    pub fn settle(&mut self, through: i64) {
        self.through = through;
    }

    /// Notes that the records at `source` were stored from offset `target` on.
    #[doc(hidden)]
    pub fn add(&mut self, source: Range<i64>, target: i64) {
        let count = source.end - source.start;
        self.pass(source.end - 1);
        match self.runs.last_mut() {
            Some(run)
                if run.source + run.count == source.start && run.target + run.count == target =>
            {
                run.count += count;
            }
            _ => self.runs.push(Run {
                source: source.start,
                target,
                count,
            }),
        }
    }

    /// Notes that the position may move to `last`, whether or not that record is in a run.
    #[doc(hidden)]
    pub fn pass(&mut self, last: i64) {
        self.last_copied = self.last_copied.max(Some(last));
    }

    /// Notes that some records went to other partitions than the route's.
    #[doc(hidden)]
    pub fn note_strays(&mut self) {
        self.has_strays = true;
    }

    /// The route that this is about.
    pub fn route(&self) -> &Route {
        &self.route
    }

    /// Where the copied records are, after all merging, splitting and skipping, in source order.
    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// Whether transforms sent records to other partitions than the route's. Those are in no run.
    pub fn has_strays(&self) -> bool {
        self.has_strays
    }

    /// The first source offset that is not settled. A settled offset in no run was a gap, or was skipped.
    pub fn through(&self) -> i64 {
        self.through
    }

    /// The source offset of the last record copied, which becomes the stored position.
    pub fn last_copied(&self) -> Option<i64> {
        self.last_copied
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_grows_only_while_both_sides_are_consecutive() {
        let route = Route::new(0, "t-0".into(), SourcePartition::new(&[]), "t", 0);
        let mut receipt = Receipt::new(&route, 0);
        receipt.add(0..2, 10);
        receipt.add(2..5, 12);
        receipt.add(6..7, 15);
        receipt.add(7..8, 17);
        let runs: Vec<_> = receipt
            .runs()
            .iter()
            .map(|run| (run.source(), run.target(), run.count()))
            .collect();
        assert_eq!(runs, [(0, 10, 5), (6, 15, 1), (7, 17, 1)]);
        assert_eq!(receipt.last_copied(), Some(7));
    }
}
