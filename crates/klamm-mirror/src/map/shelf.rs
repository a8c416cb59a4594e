//! The chunks that a translator has read. No I/O.
//!
//! A map can outgrow the memory, and groups stand in few of its chunks. So of most, only a stub is kept: its two ends,
//! and its place in the topic. A look-up that lands between those ends gives no answer until the chunk is read again.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use klamm_kafka::{LogPlace, LogRecord};

use super::chunk::{Chunk, Origin, Sequence};
use super::part::{Part, Visit};
use super::segments::{Pair, Segment};
use super::topic::{Decoder, Stem};
use super::view::View;
use crate::follower::Table;
use crate::identity::Identity;

/// So many of a partition's newest chunks stay whole, for the groups that keep up.
const NEWEST: usize = 2;

#[derive(Default)]
pub(crate) struct Shelves {
    by_partition: HashMap<Stem, Shelf>,
    decoder: Decoder,
}

impl Shelves {
    /// What `ask` finds in one partition's map, or else the records to [`restore`](Self::restore) first.
    /// The identities and `syncs` are those of [`View::new`].
    pub fn consult<T>(
        &mut self,
        stem: &Stem,
        identities: (&Identity, &Identity),
        syncs: &[Pair],
        ask: impl FnOnce(&View<'_>) -> T,
    ) -> Result<T, Vec<LogPlace>> {
        let mut none = Shelf::default();
        let shelf = self.by_partition.get_mut(stem).unwrap_or(&mut none);
        let view = View::new(shelf.parts(), identities, syncs);
        let (answer, visits) = (ask(&view), view.into_visits());
        let mut missing = Vec::new();
        for stub in visits.iter().filter_map(|own| visited(&shelf.stubs, own)) {
            shelf.used.insert(stub.sequence);
            missing.extend((!shelf.whole.contains_key(&stub.sequence)).then_some(stub.place));
        }
        missing.is_empty().then_some(answer).ok_or(missing)
    }

    /// Takes a record that was read again. Returns whether it is the one that was at its place before.
    pub fn restore(&mut self, record: LogRecord, place: LogPlace) -> bool {
        if let Some((stem, sequence, Some(chunk))) = self.decoder.read(&record)
            && let Some(shelf) = self.by_partition.get_mut(&stem)
            && let Ok(index) = shelf.find(sequence)
            && Stub::of(sequence, &chunk, place).as_ref() == shelf.stubs.get(index)
        {
            shelf.whole.insert(sequence, chunk);
            return true;
        }
        false
    }

    /// Lets go of the chunks that no look-up has used since the last call.
    pub fn tidy(&mut self) {
        for shelf in self.by_partition.values_mut() {
            let older = Vec::from_iter(shelf.whole.keys().rev().skip(NEWEST).copied());
            older.into_iter().for_each(|own| shelf.release(own));
            shelf.used.clear();
        }
    }

    #[cfg(test)]
    pub fn whole_chunks(&self) -> usize {
        self.by_partition.values().map(|own| own.whole.len()).sum()
    }
}

impl Table for Shelves {
    fn apply(&mut self, record: LogRecord, place: LogPlace, _: Option<i64>) {
        if let Some((stem, sequence, chunk)) = self.decoder.read(&record) {
            let shelf = self.by_partition.entry(stem).or_default();
            shelf.remove(sequence);
            if let Some(chunk) = chunk {
                shelf.add(sequence, chunk, place);
            }
        }
    }
}

/// One partition's chunks. Each is whole, or has a stub, or both.
#[derive(Default)]
struct Shelf {
    whole: BTreeMap<Sequence, Chunk>,
    /// By number.
    stubs: VecDeque<Stub>,
    used: BTreeSet<Sequence>,
}

impl Shelf {
    fn find(&self, sequence: Sequence) -> Result<usize, usize> {
        (self.stubs).binary_search_by_key(&sequence, |own| own.sequence)
    }

    fn remove(&mut self, sequence: Sequence) {
        self.whole.remove(&sequence);
        if let Ok(index) = self.find(sequence) {
            self.stubs.remove(index);
        }
    }

    fn add(&mut self, sequence: Sequence, chunk: Chunk, place: LogPlace) {
        if let Some(mut stub) = Stub::of(sequence, &chunk, place) {
            if let Some(last) = self.stubs.back().filter(|last| last.kind == stub.kind) {
                stub.kind = last.kind.clone();
            }
            let (Ok(index) | Err(index)) = self.find(sequence);
            self.stubs.insert(index, stub);
        }
        self.whole.insert(sequence, chunk);
        let older = self.whole.keys().rev().nth(NEWEST).copied();
        older.into_iter().for_each(|own| self.release(own));
    }

    fn release(&mut self, sequence: Sequence) {
        if self.find(sequence).is_ok() && !self.used.contains(&sequence) {
            self.whole.remove(&sequence);
        }
    }

    /// The whole chunks, and between them one sketch for each row of stubs that continue each other.
    fn parts(&self) -> Vec<Part<'_>> {
        let (mut parts, mut stubs) = (Vec::new(), self.stubs.iter().peekable());
        for whole in self.whole.iter().map(Some).chain([None]) {
            let is_before = |stub: &&Stub| whole.is_none_or(|(own, _)| stub.sequence < *own);
            while let Some(first) = stubs.next_if(is_before) {
                let mut last = first;
                while let Some(next) = stubs.next_if(|next| is_before(next) && last.leads_to(next))
                {
                    last = next;
                }
                parts.push(first.sketch_through(last));
            }
            if let Some((&sequence, chunk)) = whole {
                stubs.next_if(|stub| stub.sequence == sequence);
                parts.push(Part::whole(sequence, chunk));
            }
        }
        parts
    }
}

/// Of the part's stubs, the first that reaches the offset, or else the last.
fn visited<'a>(stubs: &'a VecDeque<Stub>, visit: &Visit) -> Option<&'a Stub> {
    let (first, last) = visit.sequences.clone().into_inner();
    let is_passed = |stub: &Stub| {
        stub.sequence < first
            || (stub.sequence < last && visit.side.end(stub.last.into()) <= visit.offset)
    };
    (stubs.get(stubs.partition_point(is_passed))).filter(|stub| stub.sequence <= last)
}

/// What a partition's chunks mostly have in common.
#[derive(PartialEq, Eq)]
struct Kind {
    source: Identity,
    target: Identity,
    strayed: bool,
}

#[derive(PartialEq)]
struct Stub {
    sequence: Sequence,
    place: LogPlace,
    kind: Arc<Kind>,
    scanned: Range<i64>,
    first: Pair,
    last: Pair,
}

impl Stub {
    /// A chunk that corrects earlier ones has none, and nor has one that is as small.
    fn of(sequence: Sequence, chunk: &Chunk, place: LogPlace) -> Option<Self> {
        if chunk.origin != Origin::Same || chunk.segments.len() < 2 {
            return None;
        }
        Some(Self {
            sequence,
            place,
            kind: Arc::new(Kind {
                source: chunk.source.clone(),
                target: chunk.target.clone(),
                strayed: chunk.strayed,
            }),
            scanned: chunk.scanned.clone(),
            first: chunk.segments.first()?.record(0),
            last: chunk.segments.last()?.record(i64::MAX),
        })
    }

    fn leads_to(&self, next: &Self) -> bool {
        self.scanned.end == next.scanned.start
            && self.last.target < next.first.target
            && self.kind == next.kind
    }

    /// It has only the first and the last record of the chunks that it stands for.
    fn sketch_through(&self, last: &Self) -> Part<'static> {
        let chunk = Chunk {
            origin: Origin::Same,
            source: self.kind.source.clone(),
            target: self.kind.target.clone(),
            scanned: self.scanned.start..last.scanned.end,
            strayed: self.kind.strayed,
            segments: FromIterator::from_iter([self.first, last.last].map(Segment::from)),
        };
        Part::sketch(self.sequence..=last.sequence, chunk)
    }
}
