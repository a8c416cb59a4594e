//! Opening batches and building new ones, on a bounded pool of threads.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use klamm_api::Permit;
use klamm_api::host::Reserve;
use klamm_kafka::now_ms;
use klamm_records::{BatchBuilder, Codec, Decoder, Entry, Error, Record};
use tokio::sync::Semaphore;

use super::parcel::{Chunk, Cut, Parcel, Piece};
use crate::guard::explain;
use crate::lock;
use crate::status::Reason;

/// A merge stops once it holds this much before compression.
const MERGE_RAW_BYTES: usize = 4 << 20;
/// The scratch memory that a thread keeps for its next job, and the most that it decompresses beside other threads.
const SCRATCH_BYTES: usize = 2 * MERGE_RAW_BYTES;

#[derive(Debug)]
pub(super) enum Work {
    /// Source entries to copy into as few batches as will do.
    Source {
        chunks: Vec<Chunk>,
        reason: Reason,
        codec: Option<Codec>,
    },
    Refused(Parcel, Cut),
}

#[derive(Debug)]
pub(super) struct Job {
    pub work: Work,
    pub max_batch_bytes: usize,
    /// Comes back with the result, so that the lane can tell whether it still wants it.
    pub ticket: u64,
}

pub(super) struct Rebuilt {
    pub ticket: u64,
    /// What replaces the job's input, in order. Input that was not used is given back.
    pub pieces: Vec<Piece>,
    /// Why nothing could be built.
    pub failure: Option<String>,
}

/// The process's rebuild threads, one for each core, and their codec contexts.
#[derive(Clone)]
pub(crate) struct Rebuilders(Arc<Pool>);

struct Pool {
    threads: usize,
    turns: Arc<Semaphore>,
    idle: Mutex<Vec<Tools>>,
    /// Held by the one job that opens a larger batch.
    large: Mutex<()>,
}

impl Rebuilders {
    pub fn new() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Self(Arc::new(Pool {
            threads,
            turns: Arc::new(Semaphore::new(threads)),
            idle: Mutex::default(),
            large: Mutex::default(),
        }))
    }

    /// How many jobs one producer should have under way.
    pub(super) fn concurrency(&self) -> usize {
        self.0.threads
    }

    /// `estimate` holds memory for the result until its true size can be charged.
    pub(super) fn run(
        &self,
        job: Job,
        estimate: Permit,
        reserve: Reserve,
    ) -> impl Future<Output = Rebuilt> + Send + use<> {
        let pool = Arc::clone(&self.0);
        async move {
            let turn = Arc::clone(&pool.turns).acquire_owned().await;
            let work = move || {
                let mut tools = lock(&pool.idle)
                    .pop()
                    .unwrap_or_else(|| Tools::new(SCRATCH_BYTES));
                let rebuilt = tools.run(job, &reserve, &pool.large);
                tools.decoder.shrink_to(SCRATCH_BYTES);
                tools.builder.shrink_to(SCRATCH_BYTES);
                lock(&pool.idle).push(tools);
                drop((estimate, turn));
                rebuilt
            };
            match tokio::task::spawn_blocking(work).await {
                Ok(rebuilt) => rebuilt,
                Err(error) => panic!("a rebuild did not finish: {error}"),
            }
        }
    }
}

struct Tools {
    decoder: Decoder,
    builder: BatchBuilder,
    /// The source offset of each record in the builder.
    sources: Vec<i64>,
}

/// What the batches of one job have in common.
struct Shape<'a> {
    codec: Codec,
    reason: Reason,
    max_batch_bytes: usize,
    /// The source offsets that the job accounts for.
    offsets: Range<i64>,
    reserve: &'a Reserve,
}

impl Tools {
    fn new(batch_limit: usize) -> Self {
        Self {
            decoder: Decoder::new(batch_limit),
            builder: BatchBuilder::default(),
            sources: Vec::new(),
        }
    }

    fn build(&mut self, job: &Job, reserve: &Reserve) -> Result<Vec<Piece>, Error> {
        self.builder.clear();
        self.sources.clear();
        match &job.work {
            Work::Source {
                chunks,
                reason,
                codec,
            } => self.rebuild(
                chunks.clone(),
                *reason,
                *codec,
                job.max_batch_bytes,
                reserve,
            ),
            Work::Refused(parcel, cut) => self.cut(parcel, cut, job.max_batch_bytes, reserve),
        }
    }

    fn run(&mut self, job: Job, reserve: &Reserve, large: &Mutex<()>) -> Rebuilt {
        let mut built = self.build(&job, reserve);
        if matches!(built, Err(Error::TooLarge { .. })) {
            let _alone = lock(large);
            built = Self::new(reserve.batch_limit()).build(&job, reserve);
        }
        let Job { work, ticket, .. } = job;
        let (pieces, failure) = match (built, work) {
            (Ok(pieces), _) => (pieces, None),
            (Err(error), Work::Source { chunks, .. }) => {
                (chunks.into_iter().map(Piece::Source).collect(), Some(error))
            }
            (Err(error), Work::Refused(parcel, _)) => (vec![Piece::Ready(parcel)], Some(error)),
        };
        Rebuilt {
            ticket,
            pieces,
            failure: failure.as_ref().map(explain),
        }
    }

    /// Takes entries until the merge is full, or until one cannot be opened: what is before it still flows.
    fn rebuild(
        &mut self,
        chunks: Vec<Chunk>,
        reason: Reason,
        codec: Option<Codec>,
        max_batch_bytes: usize,
        reserve: &Reserve,
    ) -> Result<Vec<Piece>, Error> {
        let start = chunks.first().map_or(0, |chunk| chunk.offsets.start);
        let (mut end, mut codec, mut taken, now) = (start, codec, 0, now_ms());
        let mut rest = Vec::new();
        for mut chunk in chunks {
            if !rest.is_empty() {
                rest.push(Piece::Source(chunk));
                continue;
            }
            let (mut size, mut last_offset) = (0, chunk.offsets.start - 1);
            for entry in chunk.entries() {
                if self.builder.raw_size() >= MERGE_RAW_BYTES {
                    break;
                }
                match self.take(entry, chunk.offsets.start, now) {
                    Ok(()) => {
                        (size, last_offset, taken) =
                            (size + entry.size(), entry.last_offset(), taken + 1)
                    }
                    Err(error) if taken == 0 => return Err(error),
                    Err(_) => break,
                }
                codec.get_or_insert(entry.codec());
            }
            end = chunk.split_to(size, last_offset).offsets.end;
            if !chunk.is_spent() {
                rest.push(Piece::Source(chunk));
            }
        }
        let shape = Shape {
            codec: codec.unwrap_or(Codec::None),
            reason,
            max_batch_bytes,
            offsets: start..end,
            reserve,
        };
        let mut pieces = Vec::new();
        if self.builder.is_empty() {
            pieces.push(Piece::Source(Chunk {
                bytes: bytes::Bytes::new(),
                offsets: start..end,
                permit: None,
            }));
        }
        self.pack(0..self.builder.len(), &shape, &mut pieces)?;
        pieces.append(&mut rest);
        Ok(pieces)
    }

    /// Adds the entry's records from offset `from` on, or none of them.
    fn take(&mut self, entry: Entry<'_>, from: i64, now: i64) -> Result<(), Error> {
        let before = self.builder.len();
        let taken = self.decoder.open(entry)?.try_for_each(|record| {
            let record = record?;
            if record.offset >= from {
                self.builder.push(&Record {
                    timestamp: record.timestamp.or(Some(now)),
                    ..record
                });
                self.sources.push(record.offset);
            }
            Ok(())
        });
        if taken.is_err() {
            self.builder.truncate(before);
            self.sources.truncate(before);
        }
        taken
    }

    fn cut(
        &mut self,
        parcel: &Parcel,
        cut: &Cut,
        max_batch_bytes: usize,
        reserve: &Reserve,
    ) -> Result<Vec<Piece>, Error> {
        let entry = Entry::first(&parcel.batch)?.expect("a parcel is one whole batch");
        self.take(entry, i64::MIN, now_ms())?;
        self.sources.clear();
        self.sources
            .extend(parcel.records.iter().cloned().flatten());
        let shape = Shape {
            codec: entry.codec(),
            reason: Reason::Refused,
            max_batch_bytes,
            offsets: parcel.offsets.clone(),
            reserve,
        };
        let (count, mut pieces, mut next) = (self.builder.len(), Vec::new(), 0);
        let alone = match cut {
            Cut::Halves => {
                self.pack(0..count / 2, &shape, &mut pieces)?;
                next = count / 2;
                &[][..]
            }
            Cut::Isolate(place) => std::slice::from_ref(place),
            Cut::Skip(places, _) => places,
        };
        for &place in alone {
            self.pack(next..place, &shape, &mut pieces)?;
            next = place + 1;
            match cut {
                Cut::Skip(_, cause) => {
                    let offsets = self.cover(&(place..next), &shape);
                    pieces.push(Piece::Skip {
                        offsets,
                        record: self.sources[place],
                        cause: cause.clone(),
                    });
                }
                _ => self.pack(place..next, &shape, &mut pieces)?,
            }
        }
        self.pack(next..count, &shape, &mut pieces)?;
        Ok(pieces)
    }

    /// Builds the records at `places` into batches that fit. One record that is too large goes alone,
    /// and the broker is the judge of it.
    fn pack(
        &mut self,
        places: Range<usize>,
        shape: &Shape<'_>,
        pieces: &mut Vec<Piece>,
    ) -> Result<(), Error> {
        if places.is_empty() {
            return Ok(());
        }
        let batch = self.builder.build(places.clone(), shape.codec)?;
        if batch.len() > shape.max_batch_bytes && places.len() > 1 {
            let parts = (batch.len() + batch.len() / 8).div_ceil(shape.max_batch_bytes.max(1));
            let step = places.len().div_ceil(parts);
            drop(batch);
            return places
                .clone()
                .step_by(step)
                .try_for_each(|at| self.pack(at..places.end.min(at + step), shape, pieces));
        }
        let spans = self.sources[places.clone()].chunk_by(|a, b| a + 1 == *b);
        pieces.push(Piece::Ready(Parcel {
            permit: Some(shape.reserve.charge(batch.len())),
            batch: batch.into(),
            offsets: self.cover(&places, shape),
            records: spans
                .map(|span| span[0]..span[0] + span.len() as i64)
                .collect(),
            reason: Some(shape.reason),
        }));
        Ok(())
    }

    /// The source offsets that the records at `places` account for. Gaps go with the records after them.
    fn cover(&self, places: &Range<usize>, shape: &Shape<'_>) -> Range<i64> {
        let boundary = |place: usize| match place {
            0 => shape.offsets.start,
            _ if place == self.sources.len() => shape.offsets.end,
            _ => self.sources[place - 1] + 1,
        };
        boundary(places.start)..boundary(places.end)
    }
}
