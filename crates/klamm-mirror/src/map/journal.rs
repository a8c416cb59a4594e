//! Writing one partition's chunks, and deciding which to delete. No I/O.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::chunk::{Chunk, Origin, Sequence};
use super::segments::{Pair, Segment, Segments};
use crate::identity::Identity;

/// The open chunk is written again at each commit, so it is kept small.
pub(crate) const CHUNK_SEGMENTS: usize = 512;
/// Stands for the target's end in a chunk about a topic that is gone.
const OBSOLETE: i64 = -1;

/// What a task needs to know of a stored chunk.
#[derive(Debug, Clone)]
pub(crate) struct Outline {
    origin: Origin,
    target: Identity,
    scanned_to: i64,
    targets: Option<Range<i64>>,
}

impl From<Chunk> for Outline {
    fn from(chunk: Chunk) -> Self {
        Self {
            origin: chunk.origin,
            scanned_to: chunk.scanned.end,
            targets: chunk.targets(),
            target: chunk.target,
        }
    }
}

/// A chunk that is not written again.
#[derive(Debug)]
struct Sealed {
    sequence: Sequence,
    origin: Origin,
    /// No record of it, or of an earlier chunk, is at this target offset or beyond.
    target_end: i64,
}

#[derive(Debug)]
struct Open {
    sequence: Sequence,
    chunk: Chunk,
    is_stored: bool,
    has_changed: bool,
}

/// The place that a takeover has kept for Java's offset syncs.
#[derive(Debug, Clone, Copy)]
struct Vacancy {
    sequence: Sequence,
    /// The map already has the records below this target offset.
    target_start: i64,
}

#[derive(Debug)]
pub(crate) struct Journal {
    sealed: VecDeque<Sealed>,
    open: Option<Open>,
    next_sequence: Sequence,
    source: Identity,
    target: Identity,
    target_end: i64,
    /// Where the stored chunks end, and whether they are about today's target.
    stored_to: Option<(i64, bool)>,
    vacancy: Option<Vacancy>,
    /// What the next commit writes before the open chunk. `None` deletes.
    unwritten: Vec<(Sequence, Option<Chunk>)>,
    unwritten_bytes: usize,
}

impl Journal {
    /// It never writes a stored chunk again, so a task that has outlived its turn cannot undo its work.
    pub fn new(stored: BTreeMap<Sequence, Outline>, target: Identity) -> Self {
        let mut journal = Self {
            sealed: VecDeque::new(),
            open: None,
            next_sequence: 0,
            source: Identity::default(),
            target,
            target_end: 0,
            stored_to: None,
            vacancy: None,
            unwritten: Vec::new(),
            unwritten_bytes: 0,
        };
        for (sequence, outline) in stored {
            if outline.origin == Origin::Takeover && journal.next_sequence < sequence {
                journal.keep_place(sequence - 1);
            }
            let is_current = !outline.target.is_other(&journal.target);
            match &outline.targets {
                _ if !is_current => journal.forget_target(),
                Some(targets) => {
                    journal.cut_back(targets.start);
                    journal.target_end = targets.end;
                }
                None => {}
            }
            journal.sealed.push_back(Sealed {
                sequence,
                origin: outline.origin,
                target_end: journal.target_end,
            });
            journal.next_sequence = sequence.saturating_add(1);
            journal.stored_to = Some((outline.scanned_to, is_current));
        }
        journal
    }

    /// Copying goes on at `offset`, where a stored position says.
    pub fn resume(&mut self, offset: i64) {
        if self.stored_to.is_none_or(|(end, _)| end < offset) {
            self.keep_place(self.next_sequence);
            self.next_sequence += 1;
            return self.begin(Origin::Takeover, offset);
        }
        self.begin(Origin::Same, offset);
        if let Some(open) = &mut self.open {
            open.has_changed = self.stored_to != Some((offset, true));
        }
    }

    /// Copying starts at `offset`, or jumps there.
    pub fn begin(&mut self, origin: Origin, offset: i64) {
        if let Some(open) = self.open.take()
            && (open.is_stored || open.has_changed)
        {
            self.sealed.push_back(Sealed {
                sequence: open.sequence,
                origin: open.chunk.origin,
                target_end: self.target_end,
            });
            if open.has_changed {
                self.unwritten_bytes += size_of::<Chunk>() + open.chunk.segments.bytes().len();
                self.unwritten.push((open.sequence, Some(open.chunk)));
            }
        }
        if origin == Origin::NewLog {
            self.source = Identity::default();
        }
        self.open = Some(Open {
            sequence: self.next_sequence,
            chunk: Chunk {
                origin,
                source: self.source.clone(),
                target: self.target.clone(),
                scanned: offset..offset,
                strayed: false,
                segments: Segments::default(),
            },
            is_stored: false,
            has_changed: true,
        });
        self.next_sequence += 1;
    }

    /// The log that is being read has these ids.
    pub fn identify_source(&mut self, seen: &Identity) {
        self.source.update(seen);
        if let Some(open) = &mut self.open
            && open.chunk.source != self.source
        {
            open.chunk.source = self.source.clone();
            open.has_changed |= open.is_stored;
        }
    }

    /// The target has settled the source offsets below `through`, and stored these records.
    pub fn record(&mut self, runs: impl Iterator<Item = Segment>, through: i64, strayed: bool) {
        for run in runs {
            self.scan_to(run.source);
            if run.target < self.target_end {
                // The target was truncated, or it is another topic now.
                self.target.topic = None;
                self.begin(Origin::Same, run.source);
                self.cut_back(run.target);
            }
            if (self.open.as_ref()).is_some_and(|open| open.chunk.segments.len() >= CHUNK_SEGMENTS)
            {
                self.begin(Origin::Same, run.source);
            }
            if let Some(open) = &mut self.open {
                open.chunk.segments.push(run);
            }
            self.scan_to(run.source_end());
            self.target_end = run.target_end();
        }
        self.scan_to(through);
        if let Some(open) = self.open.as_mut().filter(|_| strayed) {
            (open.chunk.strayed, open.has_changed) = (true, true);
        }
    }

    fn scan_to(&mut self, end: i64) {
        match &mut self.open {
            Some(open) if open.chunk.scanned.end <= end => {
                open.has_changed |= std::mem::replace(&mut open.chunk.scanned.end, end) != end;
            }
            _ => self.begin(Origin::Same, end),
        }
    }

    fn cut_back(&mut self, target_end: i64) {
        let later = self.sealed.iter_mut().rev();
        later
            .take_while(|sealed| sealed.target_end > target_end)
            .for_each(|sealed| sealed.target_end = target_end);
    }

    fn forget_target(&mut self) {
        self.cut_back(OBSOLETE);
        (self.target_end, self.vacancy) = (OBSOLETE, None);
    }

    fn keep_place(&mut self, sequence: Sequence) {
        self.vacancy = Some(Vacancy {
            sequence,
            target_start: self.target_end,
        });
    }

    /// Whether a takeover still waits for [`import`](Self::import).
    pub fn wants_syncs(&self) -> bool {
        self.vacancy.is_some()
    }

    /// Takes Java's offset syncs, which ascend on both sides.
    pub fn import(&mut self, pairs: &[Pair]) {
        let Some(vacancy) = self.vacancy.take() else {
            return;
        };
        let new = pairs
            .iter()
            .filter(|pair| pair.target >= vacancy.target_start);
        let chunk = Chunk::of_syncs(new.copied(), self.target.clone());
        let place = (self.sealed).partition_point(|sealed| sealed.sequence < vacancy.sequence);
        let sealed = Sealed {
            sequence: vacancy.sequence,
            origin: Origin::Syncs,
            target_end: vacancy.target_start,
        };
        self.sealed.insert(place, sealed);
        if let Some(targets) = chunk.targets() {
            // Until a record follows them, only the syncs tell how far the target reaches.
            let later = self.sealed.range_mut(place..);
            later
                .take_while(|sealed| sealed.target_end <= vacancy.target_start)
                .for_each(|sealed| sealed.target_end = targets.end);
        }
        self.unwritten.push((vacancy.sequence, Some(chunk)));
    }

    /// The target topic has these ids, and its partition starts at `start`. Deletes the chunks that are all below,
    /// but not that of the newest record, which places the groups that have read everything.
    pub fn prune(&mut self, seen: &Identity, start: i64) {
        if self.target.is_other(seen) {
            self.target = seen.clone();
            if let Some(end) = self.open.as_ref().map(|open| open.chunk.scanned.end) {
                self.begin(Origin::Same, end);
            }
            self.forget_target();
        }
        self.target.update(seen);
        let limit = match start.min(self.target_end - 1) {
            limit @ 1.. => limit,
            _ => OBSOLETE,
        };
        let gone = |sealed: &&Sealed| {
            sealed.target_end <= limit
                && self
                    .vacancy
                    .is_none_or(|place| sealed.sequence < place.sequence)
        };
        let mut count = self.sealed.iter().take_while(gone).count();
        // A takeover without its syncs would ask for them again.
        if count > 0 && self.sealed[count - 1].origin == Origin::Syncs {
            count -= 1;
        }
        let deleted = self.sealed.drain(..count);
        self.unwritten
            .extend(deleted.map(|sealed| (sealed.sequence, None)));
    }

    /// The memory that waits for a commit, apart from the open chunk.
    pub fn unwritten_bytes(&self) -> usize {
        self.unwritten_bytes
    }

    /// What the commit that begins now is to store, in order.
    pub fn commit(&mut self) -> Vec<(Sequence, Option<Chunk>)> {
        let mut writes = std::mem::take(&mut self.unwritten);
        self.unwritten_bytes = 0;
        if let Some(open) = self.open.as_mut().filter(|open| open.has_changed) {
            (open.is_stored, open.has_changed) = (true, false);
            writes.push((open.sequence, Some(open.chunk.clone())));
        }
        writes
    }
}
