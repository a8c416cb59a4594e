//! A lane's data before it has a sequence, and the rebuild that its head may be in.

use std::collections::VecDeque;

use klamm_api::Batch;

use crate::producer::decide::{Coalescer, Conditions};
use crate::producer::parcel::{Chunk, Parcel, Piece};
use crate::producer::rebuild::{Job, Rebuilt, Work};
use crate::status::Reason;

/// What comes next out of a queue.
pub(super) enum Head {
    Parcel(Parcel),
    /// Nothing is to be copied below this offset.
    Gap(i64),
    Skip {
        end: i64,
        record: i64,
        cause: String,
    },
    Rebuild,
    Unreadable(String),
}

#[derive(Default)]
enum Stage {
    #[default]
    Open,
    /// The head may be looked at only once everything before it is acknowledged.
    AwaitingWindow,
    /// The head could not be rebuilt, which is told once everything before it is acknowledged.
    Failed(String),
    /// The head waits for a thread and for memory. It merges with its successors if `merge` says so.
    Planned {
        reason: Reason,
        merge: bool,
        conditions: Conditions,
    },
    /// The data from source offset `start` on is with a job.
    Rebuilding {
        ticket: u64,
        start: i64,
        reason: Reason,
    },
    /// The head could not be opened for a merge, which is no reason not to pass it.
    Unmergeable,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Pieces that came back from the window during a rebuild, and so go before its result.
    returned: Vec<Piece>,
    pieces: VecDeque<Piece>,
    stage: Stage,
    coalescer: Coalescer,
    tickets: u64,
    /// Where each submitted batch ends, until it is settled.
    ends: VecDeque<i64>,
    /// The source offset after all that was submitted and not dropped.
    end: i64,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty() && !matches!(self.stage, Stage::Rebuilding { .. })
    }

    pub fn push(&mut self, batch: &Batch) {
        let chunk = Chunk {
            bytes: batch.bytes().clone(),
            offsets: batch.offsets(),
            permit: batch.permit().cloned(),
        };
        if chunk.offsets.start < self.end {
            // The source has started over.
            self.ends.clear();
        }
        self.end = chunk.offsets.end;
        // A gap holds no budget, so it must not lengthen the queue.
        match self.pieces.back_mut() {
            Some(Piece::Source(last))
                if chunk.bytes.is_empty() && last.offsets.end == chunk.offsets.start =>
            {
                last.offsets.end = chunk.offsets.end;
                self.ends.pop_back();
            }
            _ => self.pieces.push_back(Piece::Source(chunk)),
        }
        self.ends.push_back(self.end);
    }

    /// Says whether `through` completes a submitted batch.
    pub fn settle(&mut self, through: i64) -> bool {
        let complete = self.ends.iter().take_while(|end| **end <= through).count();
        self.ends.drain(..complete);
        complete > 0
    }

    /// Puts pieces back at the front, in the order given.
    pub fn put_back(
        &mut self,
        pieces: impl IntoIterator<Item = Piece, IntoIter: DoubleEndedIterator>,
    ) {
        if matches!(self.stage, Stage::Rebuilding { .. }) {
            self.returned.splice(0..0, pieces);
        } else {
            self.stage = Stage::Open;
            pieces
                .into_iter()
                .rev()
                .for_each(|piece| self.pieces.push_front(piece));
        }
    }

    pub fn wait_for_window(&mut self, parcel: Parcel) {
        self.put_back([Piece::Ready(parcel)]);
        self.stage = Stage::AwaitingWindow;
    }

    /// Empties the queue. Returns the source offset from which the data must be read again.
    pub fn drop_all(&mut self) -> i64 {
        let rebuilding = match std::mem::take(&mut self.stage) {
            Stage::Rebuilding { start, .. } => Some(start),
            _ => None,
        };
        let first = self
            .returned
            .first()
            .map(Piece::start)
            .or(rebuilding)
            .or(self.pieces.front().map(Piece::start));
        self.end = first.unwrap_or(self.end);
        self.returned.clear();
        self.pieces.clear();
        self.ends.retain(|end| *end < self.end);
        self.ends.push_back(self.end);
        self.end
    }

    pub fn pending_batch_bytes(&self) -> usize {
        self.pieces
            .iter()
            .find_map(Piece::as_source)
            .and_then(|chunk| chunk.entries().next())
            .map_or(0, |entry| entry.size())
    }

    /// Whether [`head`](Self::head) may be called.
    pub fn can_advance(&self, window_is_empty: bool) -> bool {
        match (&self.stage, self.pieces.front()) {
            (Stage::Planned { .. } | Stage::Rebuilding { .. }, _) | (_, None) => false,
            (Stage::AwaitingWindow | Stage::Failed(_), _) | (_, Some(Piece::Skip { .. })) => {
                window_is_empty
            }
            (Stage::Open | Stage::Unmergeable, Some(_)) => true,
        }
    }

    pub fn head(&mut self, conditions: &Conditions, free_slots: usize) -> Head {
        let may_merge = match std::mem::take(&mut self.stage) {
            Stage::Failed(cause) => return Head::Unreadable(cause),
            stage => !matches!(stage, Stage::Unmergeable),
        };
        let plan = |reason, merge| Stage::Planned {
            reason,
            merge,
            conditions: *conditions,
        };
        let chunk = match self
            .pieces
            .pop_front()
            .expect("only a queue that can advance is asked for its head")
        {
            Piece::Ready(parcel) => return Head::Parcel(parcel),
            Piece::Skip {
                offsets,
                record,
                cause,
            } => {
                return Head::Skip {
                    end: offsets.end,
                    record,
                    cause,
                };
            }
            Piece::Source(chunk) if chunk.bytes.is_empty() => return Head::Gap(chunk.offsets.end),
            Piece::Source(chunk) => chunk,
            refused @ Piece::Refused(..) => {
                self.pieces.push_front(refused);
                self.stage = plan(Reason::Refused, false);
                return Head::Rebuild;
            }
        };
        // An entry that cannot be read goes to a rebuild too, which is where failures are told.
        let head = chunk.entries().next();
        let obstacle = head.map_or(Some(Reason::OldFormat), |entry| {
            conditions.obstacle(&entry, chunk.offsets.start)
        });
        let merge = match obstacle {
            // What must be opened anyway loses nothing by company, and old formats have one entry for each record.
            Some(Reason::OldFormat) => true,
            _ => {
                let behind = self
                    .pieces
                    .iter()
                    .map_while(Piece::as_source)
                    .flat_map(Chunk::entries);
                may_merge
                    && self
                        .coalescer
                        .merges(chunk.entries().chain(behind), free_slots, conditions)
            }
        };
        match (
            head.and_then(|entry| {
                Some((
                    entry.size(),
                    entry.last_offset(),
                    entry.header()?.base_offset(),
                ))
            }),
            obstacle,
        ) {
            (Some((size, last_offset, base_offset)), None) if !merge => {
                Head::Parcel(self.pass(chunk, size, base_offset..last_offset + 1))
            }
            _ => {
                self.pieces.push_front(Piece::Source(chunk));
                self.stage = plan(obstacle.unwrap_or(Reason::Merged), merge);
                Head::Rebuild
            }
        }
    }

    fn pass(&mut self, mut chunk: Chunk, size: usize, records: std::ops::Range<i64>) -> Parcel {
        let Chunk {
            bytes,
            offsets,
            permit,
        } = chunk.split_to(size, records.end - 1);
        if !chunk.is_spent() {
            self.pieces.push_front(Piece::Source(chunk));
        }
        Parcel {
            batch: bytes,
            offsets,
            records: vec![records],
            reason: None,
            permit,
        }
    }

    pub fn starts_with_refusal(&self) -> bool {
        matches!(self.pieces.front(), Some(Piece::Refused(..)))
    }

    /// About how many bytes the planned rebuild will make, or `None` if there no longer is a plan.
    pub fn rebuild_estimate(&self) -> Option<usize> {
        let Stage::Planned {
            merge, conditions, ..
        } = &self.stage
        else {
            return None;
        };
        Some(match self.pieces.front()? {
            Piece::Refused(parcel, _) => parcel.batch.len(),
            _ if *merge => {
                let queued: usize = self
                    .pieces
                    .iter()
                    .map_while(Piece::as_source)
                    .map(|chunk| chunk.bytes.len())
                    .sum();
                queued.min(conditions.merge_bytes())
            }
            _ => self.pending_batch_bytes(),
        })
    }

    pub fn begin_rebuild(&mut self) -> Option<Job> {
        let Stage::Planned {
            reason,
            merge,
            conditions,
        } = self.stage
        else {
            return None;
        };
        let start = self.pieces.front()?.start();
        let work = match self
            .pieces
            .pop_front_if(|piece| matches!(piece, Piece::Refused(..)))
        {
            Some(Piece::Refused(parcel, cut)) => Work::Refused(parcel, cut),
            _ => Work::Source {
                chunks: self.take_entries(merge, &conditions),
                reason,
                codec: conditions.options.codec,
            },
        };
        self.tickets += 1;
        self.stage = Stage::Rebuilding {
            ticket: self.tickets,
            start,
            reason,
        };
        Some(Job {
            work,
            max_batch_bytes: conditions.max_batch_bytes(),
            ticket: self.tickets,
        })
    }

    /// Takes the first entry, and with `merge` as many small successors as fit, across gaps.
    fn take_entries(&mut self, merge: bool, conditions: &Conditions) -> Vec<Chunk> {
        let (mut chunks, mut total) = (Vec::new(), 0);
        while let Some(Piece::Source(chunk)) = self.pieces.front_mut() {
            let (mut size, mut last_offset) = (0, chunk.offsets.start - 1);
            for entry in chunk.entries() {
                if total > 0
                    && !(merge
                        && conditions.is_small(&entry)
                        && total + entry.size() <= conditions.merge_bytes())
                {
                    break;
                }
                (size, last_offset, total) = (
                    size + entry.size(),
                    entry.last_offset(),
                    total + entry.size(),
                );
            }
            // Bytes that are no entry at all go to the job whole, which then fails on them.
            chunks.push(chunk.split_to(
                if total == 0 { chunk.bytes.len() } else { size },
                last_offset,
            ));
            if !chunk.is_spent() {
                break;
            }
            self.pieces.pop_front();
        }
        chunks.retain(|chunk| !chunk.is_spent());
        chunks
    }

    /// Takes a job's result, unless the queue was dropped meanwhile.
    pub fn end_rebuild(&mut self, rebuilt: Rebuilt) {
        let Stage::Rebuilding {
            ticket,
            start,
            reason,
        } = self.stage
        else {
            return;
        };
        if ticket != rebuilt.ticket {
            return;
        }
        self.stage = Stage::Open;
        self.put_back(rebuilt.pieces);
        if let Some(failure) = rebuilt.failure {
            self.stage = match reason {
                Reason::Merged => Stage::Unmergeable,
                _ => Stage::Failed(format!(
                    "the source batch at offset {start} cannot be rebuilt: {failure}"
                )),
            };
        }
        if !self.returned.is_empty() {
            let returned = std::mem::take(&mut self.returned);
            self.put_back(returned);
        }
    }
}
