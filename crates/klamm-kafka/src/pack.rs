//! Packing single records into batches.

use klamm_api::SerializedRecord;
use klamm_records::{BatchBuilder, Codec, Error, HeaderBuf, Record};

/// Well under a topic's default limit.
const BATCH_BYTES: usize = 256 << 10;

/// Keeps its buffers from one call to the next.
#[derive(Default)]
pub struct Packer {
    builder: BatchBuilder,
    headers: HeaderBuf,
}

impl Packer {
    /// Gives `emit` each batch and its record count. Records without a timestamp get `now`.
    ///
    /// A batch holds more than 256 KiB only if it has one record.
    pub fn pack<'a>(
        &mut self,
        records: impl Iterator<Item = &'a SerializedRecord>,
        (codec, now): (Codec, i64),
        mut emit: impl FnMut(Vec<u8>, usize),
    ) -> Result<(), Error> {
        let Self { builder, headers } = self;
        builder.clear();
        for record in records {
            headers.clear();
            for (name, value) in record.headers() {
                headers.push(name.as_bytes(), value.as_deref());
            }
            let record = Record {
                offset: 0,
                timestamp: record.timestamp().or(Some(now)),
                key: record.key().as_deref(),
                value: record.value().as_deref(),
                headers: headers.as_headers(),
            };
            let earlier = builder.len();
            builder.push(&record);
            if builder.raw_size() > BATCH_BYTES && earlier > 0 {
                emit(builder.build(0..earlier, codec)?, earlier);
                builder.clear();
                builder.push(&record);
            }
        }
        if !builder.is_empty() {
            emit(builder.build(0..builder.len(), codec)?, builder.len());
        }
        builder.clear();
        builder.shrink_to(2 * BATCH_BYTES);
        Ok(())
    }
}
