//! A task's transforms and converters, on the task's thread.

use klamm_api::{
    Converter, Data, Error, Field, Part, Record, Route, SerializedRecord, SourceOffset, Transform,
};
use klamm_records::{Decoder, Entry};

use super::calls::Owned;
use super::{Calls, Fault, Registry};
use crate::config::ConnectorConfig;

/// One batch that decompresses to more than this cannot be opened.
const MAX_RAW_BYTES: usize = 128 << 20;

pub(super) struct Chain {
    transforms: Vec<Owned<dyn Transform>>,
    converters: Vec<(Part, Owned<dyn Converter>)>,
    /// Whether whole batches may bypass the chain.
    pub keeps_bytes: bool,
    decoder: Decoder,
    calls: Calls,
}

impl Chain {
    pub fn new(
        registry: &Registry,
        config: &ConnectorConfig,
        calls: &Calls,
    ) -> Result<Self, Fault> {
        let (mut transforms, mut converters, mut keeps_bytes) =
            (Vec::new(), Vec::new(), config.transforms.is_empty());
        for wanted in &config.transforms {
            let mut transform = Owned::new(calls, || registry.transform(&wanted.class))?;
            calls.call("configure", || transform.configure(&wanted.settings))?;
            transforms.push(transform);
        }
        for (part, wanted) in &config.converters {
            let mut converter = Owned::new(calls, || registry.converter(&wanted.class))?;
            calls.call("configure", || converter.configure(*part, &wanted.settings))?;
            keeps_bytes &= calls.call("keeps_bytes", || Ok(converter.keeps_bytes()))?;
            converters.push((*part, converter));
        }
        Ok(Self {
            transforms,
            converters,
            keeps_bytes,
            decoder: Decoder::new(MAX_RAW_BYTES),
            calls: calls.clone(),
        })
    }

    /// Drops every stage, and returns the first fault of a destructor.
    pub fn close(self) -> Result<(), Fault> {
        self.transforms.into_iter().try_for_each(Owned::close)?;
        let mut converters = self.converters.into_iter();
        converters.try_for_each(|(_, converter)| converter.close())
    }

    /// Each stage takes all the records in one call, so that the guard costs nothing for each record.
    pub fn run(&mut self, mut records: Vec<Record>) -> Result<Vec<SerializedRecord>, Fault> {
        for transform in &mut self.transforms {
            let applied = records.into_iter().filter_map(|mut record| {
                let verdict = transform.apply(&mut record);
                verdict
                    .map(|verdict| (verdict == klamm_api::Verdict::Keep).then_some(record))
                    .transpose()
            });
            records = self.calls.call("apply", || applied.collect())?;
        }
        let mut serialize = |part, topic: &str, data: &Data| {
            let converter = self.converters.iter_mut().find(|(own, _)| *own == part);
            converter
                .ok_or_else(|| Error::new(format!("no converter for {part:?}")))?
                .1
                .serialize(topic, data)
        };
        self.calls.call("serialize", || {
            records
                .into_iter()
                .map(|mut record| {
                    let topic = record.topic().clone();
                    let mut out = SerializedRecord::new(
                        topic.clone(),
                        serialize(Part::Key, &topic, record.key())?,
                        serialize(Part::Value, &topic, record.value())?,
                    )
                    .with_partition(record.partition())
                    .with_timestamp(record.timestamp());
                    for (name, value) in record.headers() {
                        out =
                            out.with_header(name.clone(), serialize(Part::Header, &topic, value)?);
                    }
                    Ok(match klamm_api::host::take_position(&mut record) {
                        Some((partition, offset)) => out.with_position(partition, offset),
                        None => out,
                    })
                })
                .collect()
        })
    }

    /// The records of one source batch from offset `from` on, as Java's mirror would yield them.
    pub fn open(
        &mut self,
        route: &Route,
        entry: Entry<'_>,
        from: i64,
    ) -> Result<Vec<Record>, klamm_records::Error> {
        let data = |bytes: Option<&[u8]>| Data::bytes(bytes.map(bytes::Bytes::copy_from_slice));
        let mut records = Vec::new();
        for source in self.decoder.open(entry)? {
            let source = source?;
            if source.offset < from {
                continue;
            }
            let position = SourceOffset::new(&[("offset", Field::Integer(source.offset))]);
            let mut record =
                Record::new(route.topic().clone(), data(source.key), data(source.value))
                    .with_partition(route.partition())
                    .with_position(route.source().clone(), position);
            if let Some(timestamp) = source.timestamp {
                record = record.with_timestamp(timestamp);
            }
            for (name, value) in source.headers.iter() {
                record = record.with_header(&*String::from_utf8_lossy(name), data(value));
            }
            records.push(record);
        }
        Ok(records)
    }
}
