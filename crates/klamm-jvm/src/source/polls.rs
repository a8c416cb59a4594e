//! Puts each poll together from the pieces that `SourcePollWriter` sends.

use std::sync::Arc;

use bytes::Bytes;
use klamm_api::host::{Chained, Fate};
use klamm_api::{Boundary, Error, Result, SerializedRecord, SourceOffset, SourcePartition};

use crate::Message;
use crate::wire::Reader;

// Each record starts with a byte: how it ends a transaction in the two lowest bits, and these flags.
const FILTERED: i8 = 4;
const FAILED: i8 = 8;
const NEW_SOURCE: i8 = 16;
const NEW_TOPIC: i8 = 32;

pub(super) struct Polls {
    records: Vec<(SerializedRecord, Fate)>,
    /// These hold for each record until one names another.
    source: SourcePartition,
    topic: Arc<str>,
}

impl Default for Polls {
    fn default() -> Self {
        Self {
            records: Vec::new(),
            source: SourcePartition::new(&[]),
            topic: "".into(),
        }
    }
}

impl Polls {
    pub fn add(&mut self, piece: Message) -> Result<()> {
        let count = piece.json["count"].as_u64().unwrap_or(0) as usize;
        self.records.reserve(count.min(piece.bytes.len()));
        let mut reader = Reader::new(piece.bytes);
        for _ in 0..count {
            let record = self.read(&mut reader)?;
            self.records.push(record);
        }
        Ok(())
    }

    pub fn finish(&mut self, last: Message) -> Result<Chained> {
        let boundary = boundary(last.json["ending"].as_i64().unwrap_or(0));
        self.add(last)?;
        Ok(Chained {
            records: std::mem::take(&mut self.records),
            boundary,
            is_last: false,
        })
    }

    fn read(&mut self, reader: &mut Reader) -> Result<(SerializedRecord, Fate)> {
        let flags = reader.int8()?;
        if flags & NEW_SOURCE != 0 {
            self.source = SourcePartition::from_json(copied(reader)?);
        }
        let offset = SourceOffset::from_json(copied(reader)?);
        let (record, fate) = if flags & FILTERED != 0 {
            let record = SerializedRecord::new(self.topic.clone(), None, None);
            (record, Fate::Filtered)
        } else if flags & FAILED != 0 {
            let thrown = serde_json::from_slice(&copied(reader)?).map_err(Error::new)?;
            let fate = Fate::Failed(Box::new(crate::error(&thrown)));
            (self.read_data(reader)?, fate)
        } else {
            (self.read_passed(flags, reader)?, Fate::Passed)
        };
        let record = record.with_position(self.source.clone(), offset);
        Ok((record.with_boundary(boundary(flags.into())), fate))
    }

    fn read_passed(&mut self, flags: i8, reader: &mut Reader) -> Result<SerializedRecord> {
        if flags & NEW_TOPIC != 0 {
            self.topic = reader.text()?.into();
        }
        let (partition, timestamp) = (reader.int32()?, reader.int64()?);
        let mut record = self.read_data(reader)?;
        record.set_partition((partition >= 0).then_some(partition));
        record.set_timestamp(timestamp);
        for _ in 0..reader.int32()? {
            let header = (reader.text()?.into(), reader.bytes()?);
            record.headers_mut().push(header);
        }
        Ok(record)
    }

    fn read_data(&self, reader: &mut Reader) -> Result<SerializedRecord> {
        let (key, value) = (reader.bytes()?, reader.bytes()?);
        Ok(SerializedRecord::new(self.topic.clone(), key, value))
    }
}

/// A position is kept until its commit, and must not keep its whole piece alive.
fn copied(reader: &mut Reader) -> Result<Bytes> {
    Ok(Bytes::copy_from_slice(&reader.bytes()?.unwrap_or_default()))
}

fn boundary(bits: i64) -> Option<Boundary> {
    match bits & 3 {
        1 => Some(Boundary::Commit),
        2 => Some(Boundary::Abort),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::wire::Writer;

    #[test]
    fn fuzz_polls_from_a_jvm() {
        let mut out = Writer::default();
        out.int8(NEW_SOURCE | NEW_TOPIC);
        ["{}", "{}", "topic"].iter().for_each(|own| out.text(own));
        out.int32(0);
        out.int64(5);
        ["key", "value"].iter().for_each(|own| out.text(own));
        out.int32(1);
        ["name", "header"].iter().for_each(|own| out.text(own));
        out.int8(FAILED);
        (["{}", r#"{"message":"why"}"#, "key", "value"].iter()).for_each(|own| out.text(own));
        out.int8(FILTERED | 1);
        out.text("{}");
        klamm_fuzz::fuzz(&[out.finish()], |input| {
            let (json, bytes) = (json!({"count": 3}), input.to_vec().into());
            Polls::default().finish(Message { json, bytes })
        });
    }
}
