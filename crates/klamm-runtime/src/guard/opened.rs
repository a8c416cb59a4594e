//! Reading fetched batches one record at a time. The records share the batches' bytes.

use std::sync::Arc;

use klamm_api::host::Provenance;
use klamm_api::{Bytes, Record, SerializedRecord, Text};
use klamm_kafka::{Fate, TransactionFilter};
use klamm_records::{Codec, Decoder, Entry, Error, SharedRecords};

/// What a decoder keeps of its buffer from one batch to the next.
const KEPT_BYTES: usize = 1 << 20;

/// Why a batch cannot be opened, with the remedy if there is one.
pub(crate) fn explain(error: &Error) -> String {
    match error {
        Error::TooLarge { .. } => format!("{error}; klamm.memory.bytes must be twice their size"),
        _ => error.to_string(),
    }
}

pub(super) struct Opened {
    topic: Arc<str>,
    partition: i32,
    unopened: Bytes,
    transactions: TransactionFilter,
    /// The open batch, and the offset after it.
    batch: Option<(SharedRecords, i64)>,
    next: i64,
    codec: Option<Codec>,
    provenance: Provenance,
}

impl Opened {
    /// Records below `from` are passed over.
    pub fn new(
        topic: Arc<str>,
        partition: i32,
        bytes: Bytes,
        transactions: TransactionFilter,
        from: i64,
    ) -> Self {
        Self {
            topic,
            partition,
            unopened: bytes,
            transactions,
            batch: None,
            next: from,
            codec: None,
            provenance: Provenance::default(),
        }
    }

    /// The first offset that has been neither read nor passed over.
    pub fn next_offset(&self) -> i64 {
        self.next
    }

    /// The codec of the last batch that was opened.
    pub fn codec(&self) -> Option<Codec> {
        self.codec
    }

    /// The leader epoch of the last entry that was reached.
    pub fn epoch(&self) -> Option<i32> {
        self.provenance.leader_epoch
    }

    pub fn provenance(&self) -> Provenance {
        self.provenance
    }

    /// The next record, with its offset. `wrap` turns its key, value and headers into what the caller needs.
    #[inline]
    pub fn read<D>(
        &mut self,
        decoder: &mut Decoder,
        wrap: impl Fn(Option<Bytes>) -> D,
    ) -> Result<Option<Record<D>>, Error> {
        loop {
            let Some((records, end)) = &mut self.batch else {
                match self.open(decoder)? {
                    true => continue,
                    false => return Ok(None),
                }
            };
            let Some((stored, buffer)) = records.read()? else {
                self.next = self.next.max(*end);
                self.batch = None;
                continue;
            };
            if stored.offset < self.next {
                continue;
            }
            self.next = stored.offset + 1;
            let part = |bytes: Option<&[u8]>| wrap(bytes.map(|bytes| buffer.slice_ref(bytes)));
            let mut record = Record::new(self.topic.clone(), part(stored.key), part(stored.value));
            record.set_partition(self.partition);
            record.set_timestamp(stored.timestamp.filter(|timestamp| *timestamp >= 0));
            klamm_api::host::set_offset(&mut record, Some(stored.offset));
            if !stored.headers.is_empty() {
                let header =
                    |(name, value)| (Text::from_utf8_lossy(&buffer.slice_ref(name)), part(value));
                record
                    .headers_mut()
                    .extend(stored.headers.iter().map(header));
            }
            return Ok(Some(record));
        }
    }

    /// Says whether there was another entry.
    fn open(&mut self, decoder: &mut Decoder) -> Result<bool, Error> {
        let Some(entry) = Entry::first(&self.unopened)? else {
            return Ok(false);
        };
        let (end, size) = (entry.last_offset() + 1, entry.size());
        self.provenance = Provenance {
            leader_epoch: entry.leader_epoch(),
            is_append_time: entry.is_log_append_time(),
        };
        if self.transactions.judge(entry)? == Fate::Data {
            self.batch = Some((
                SharedRecords::new(decoder.open(entry)?, &self.unopened),
                end,
            ));
            self.codec = Some(entry.codec());
            decoder.shrink_to(KEPT_BYTES);
        } else {
            self.next = self.next.max(end);
        }
        bytes::Buf::advance(&mut self.unopened, size);
        Ok(true)
    }

    /// Whether bytes are left that make no whole entry, once [`read`](Self::read) has found the end.
    pub fn has_remains(&self) -> bool {
        !self.unopened.is_empty()
    }
}

/// The bytes of a record's key, value and headers.
#[inline]
pub(super) fn size(record: &SerializedRecord) -> usize {
    let size = |bytes: &Option<Bytes>| bytes.as_ref().map_or(0, Bytes::len);
    let headers = record
        .headers()
        .iter()
        .map(|(name, value)| size_of_val(name) + name.len() + size(value));
    size(record.key()) + size(record.value()) + headers.sum::<usize>()
}
