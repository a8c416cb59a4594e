//! How a sink's records, partitions and offsets cross. The other half is `SinkWire.java`.

use bytes::Bytes;
use klamm_api::host::provenance;
use klamm_api::{
    Data, Error, Offsets, Record, Result, SerializedRecord, SinkRecord, TopicPartition,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::wire::{Reader, Writer};

/// What a record takes beside its key, value and headers.
const FIXED_BYTES: usize = 28;

/// Writes runs of records that share a partition, a leader epoch and a type of timestamp.
pub(super) fn write_records(records: &[SinkRecord]) -> Result<Bytes> {
    let mut out = Writer::with_capacity(records.iter().map(size).sum::<usize>() + 1024);
    let shared = |record: &SinkRecord| {
        let own = provenance(record);
        (own.leader_epoch, own.is_append_time)
    };
    for run in records.chunk_by(|a, b| a.origin() == b.origin() && shared(a) == shared(b)) {
        let (partition, (epoch, is_append_time)) = (run[0].origin(), shared(&run[0]));
        out.text(partition.topic());
        out.int32(partition.partition());
        out.int32(epoch.unwrap_or(-1));
        out.int8(is_append_time.map_or(0, |is| 1 + i8::from(is)));
        out.int32(run.len() as i32);
        for record in run {
            out.int64(record.offset());
            out.int64(record.timestamp().unwrap_or(-1));
            out.bytes(plain(record.key())?);
            out.bytes(plain(record.value())?);
            out.int32(record.headers().len() as i32);
            for (name, value) in record.headers() {
                out.text(name);
                out.bytes(plain(value)?);
            }
        }
    }
    Ok(out.finish())
}

fn plain(data: &Data) -> Result<Option<&[u8]>> {
    match data.value() {
        klamm_api::Value::Null => Ok(None),
        klamm_api::Value::Bytes(bytes) => Ok(Some(bytes)),
        _ => Err(Error::new("a Java sink task takes only plain bytes")),
    }
}

fn size(record: &SinkRecord) -> usize {
    let size = |data| plain(data).ok().flatten().map_or(0, <[u8]>::len);
    let headers = record.headers().iter();
    let headers = headers.map(|(name, value)| 8 + name.len() + size(value));
    FIXED_BYTES + size(record.key()) + size(record.value()) + headers.sum::<usize>()
}

/// A record that is given up on, after the partition and offset where it was read.
pub(super) fn read_letter(bytes: Bytes) -> Result<(TopicPartition, i64, SerializedRecord)> {
    let mut input = Reader::new(bytes);
    let origin = TopicPartition::new(input.text()?, input.int32()?);
    let (offset, timestamp) = (input.int64()?, input.int64()?);
    let mut record = Record::new(origin.topic().clone(), input.bytes()?, input.bytes()?)
        .with_partition(origin.partition())
        .with_timestamp((timestamp >= 0).then_some(timestamp));
    for _ in 0..input.count()? {
        record = record.with_header(input.text()?, input.bytes()?);
    }
    Ok((origin, offset, record))
}

#[derive(Deserialize)]
struct Place {
    topic: String,
    partition: i32,
    #[serde(default)]
    offset: i64,
}

fn read_places(json: &Value) -> Result<impl Iterator<Item = (TopicPartition, i64)>> {
    let places = Vec::<Place>::deserialize(json)
        .map_err(|error| Error::new(format!("the task has named a bad partition: {error}")))?;
    let place = |own: Place| (TopicPartition::new(own.topic, own.partition), own.offset);
    Ok(places.into_iter().map(place))
}

pub(super) fn read_partitions(json: &Value) -> Result<Vec<TopicPartition>> {
    Ok(read_places(json)?.map(|(partition, _)| partition).collect())
}

pub(super) fn read_offsets(json: &Value) -> Result<Offsets> {
    Ok(read_places(json)?.collect())
}

fn write_partition(partition: &TopicPartition) -> Value {
    json!({"topic": &**partition.topic(), "partition": partition.partition()})
}

pub(super) fn write_partitions(partitions: &[TopicPartition]) -> Value {
    partitions.iter().map(write_partition).collect()
}

pub(super) fn write_offsets(offsets: &Offsets) -> Value {
    let place = |(partition, offset): (_, i64)| {
        let mut place = write_partition(partition);
        place["offset"] = offset.into();
        place
    };
    offsets.iter().map(place).collect()
}
