//! A Java `Transformation`, and a Java `Predicate`.

use std::sync::Arc;

use klamm_api::host::{Batching, Scope};
use klamm_api::{Predicate, Record, Result, Settings, Transform, Verdict};

use super::Stage;
use crate::Hosts;
use crate::data::{Decoder, Encoder};

pub(crate) struct JavaTransform(Stage);

impl JavaTransform {
    pub fn new(hosts: &Arc<Hosts>, class: &str, scope: &Scope) -> Self {
        Self(Stage::new(hosts, class, scope))
    }
}

impl Transform for JavaTransform {
    fn configure(&mut self, settings: &Settings) -> Result<()> {
        let mut own = settings.clone();
        own.remove("predicate");
        own.remove("negate");
        self.0.configure("transform", false, &own)
    }

    fn batching(&mut self) -> Option<&mut dyn Batching> {
        Some(&mut self.0)
    }

    fn apply(&mut self, record: &mut Record) -> Result<Verdict> {
        let Some(mut changed) = self.0.call("apply", |out| write(out, record), read)? else {
            return Ok(Verdict::Drop);
        };
        // What Java does not see stays as it is: the offset, the position and the boundary.
        record.set_topic(changed.topic().clone());
        record.set_partition(changed.partition());
        record.set_timestamp(changed.timestamp());
        std::mem::swap(record.key_mut(), changed.key_mut());
        std::mem::swap(record.value_mut(), changed.value_mut());
        std::mem::swap(record.headers_mut(), changed.headers_mut());
        Ok(Verdict::Keep)
    }
}

pub(crate) struct JavaPredicate(Stage);

impl JavaPredicate {
    pub fn new(hosts: &Arc<Hosts>, class: &str, scope: &Scope) -> Self {
        Self(Stage::new(hosts, class, scope))
    }
}

impl Predicate for JavaPredicate {
    fn configure(&mut self, settings: &Settings) -> Result<()> {
        self.0.configure("predicate", false, settings)
    }

    fn batching(&mut self) -> Option<&mut dyn Batching> {
        Some(&mut self.0)
    }

    fn test(&mut self, record: &Record) -> Result<bool> {
        (self.0).call("test", |out| write(out, record), |reply| reply.flag())
    }
}

fn write(out: &mut Encoder<'_>, record: &Record) -> Result<()> {
    out.optional_int64(record.offset());
    out.text(record.topic());
    out.optional_int32(record.partition());
    out.optional_int64(record.timestamp());
    out.data(record.key())?;
    out.data(record.value())?;
    out.count(record.headers().len());
    record.headers().iter().try_for_each(|(name, value)| {
        out.text(name);
        out.data(value)
    })
}

/// `None` if the record was dropped.
fn read(reply: &mut Decoder<'_>) -> Result<Option<Record>> {
    if !reply.flag()? {
        return Ok(None);
    }
    let (topic, partition) = (reply.text()?, reply.optional_int32()?);
    let timestamp = reply.optional_int64()?;
    let mut record = Record::new(topic.as_str(), reply.data()?, reply.data()?)
        .with_partition(partition)
        .with_timestamp(timestamp);
    *record.headers_mut() = reply.list(|own| Ok((own.text()?, own.data()?)))?;
    Ok(Some(record))
}
