//! Writes the values of one schema for one topic.

use std::rc::Rc;

use klamm_api::{Bytes, Data, Result, Schema};

use crate::config::{Config, Target};
use crate::converter::MAGIC;
use crate::datum::{Encoder, Input, Resolution, anything, without_length};
use crate::definitions::{ID_STRICT, LATEST_STRICT};
use crate::mapping::to_avro;
use crate::registry::Session;
use crate::schema::{Avro, check_readable, check_valid};

pub struct Writer {
    id: i32,
    avro: Rc<Avro>,
    /// To the schema that has the id, if that is another.
    resolution: Option<Resolution>,
    raw: bool,
    keep_nulls: bool,
}

impl Writer {
    pub fn plan(
        config: &Config,
        registry: &mut Session<'_>,
        topic: &str,
        schema: Option<&Schema>,
    ) -> Result<Self> {
        let text = match schema {
            Some(schema) => to_avro(schema, config.mapping)?.to_string(),
            None => anything::SCHEMA.into(),
        };
        let avro = Rc::new(Avro::parse(&text, &[])?);
        check_valid(&avro)?;
        let subject = config.strategy.subject(topic, &avro)?;
        let own = |id| (id, avro.clone(), None);
        let (id, target, strictness) = match config.target {
            Target::Register => own(registry.register(&subject, &text, config.normalize)?),
            Target::LookUp => own(registry.id_of(&subject, &text, config.normalize)?),
            Target::Id { id, strict } => {
                let target = registry.by_id(id, Some(&subject))?.avro.clone();
                (id, target, strict.then_some(ID_STRICT))
            }
            Target::Latest { strict } => {
                let latest = registry.latest(&subject)?;
                let strictness = strict.then_some(LATEST_STRICT);
                (latest.id, latest.avro, strictness)
            }
        };
        if let Some(key) = strictness {
            check_readable(&avro, &target).map_err(|error| {
                error.context(format_args!(
                    "schema {id} cannot read the record's schema, as {key} demands"
                ))
            })?;
        }
        let raw = target.is_raw();
        let resolution = (avro != target).then(|| Resolution::new(avro.clone(), target));
        Ok(Self {
            id,
            avro,
            resolution: resolution.transpose()?,
            raw,
            keep_nulls: config.keep_nulls,
        })
    }

    /// `scratch` is an empty buffer.
    pub fn write(&self, data: &Data, scratch: &mut Vec<u8>) -> Result<Bytes> {
        let encoder = Encoder {
            avro: &self.avro,
            keep_nulls: self.keep_nulls,
        };
        match data.schema() {
            Some(schema) => encoder.write(scratch, self.avro.root, schema, data.value())?,
            None => anything::write(scratch, data.value(), 0)?,
        }
        if let Some(resolution) = &self.resolution {
            let own = Bytes::copy_from_slice(scratch);
            scratch.clear();
            let done = resolution.apply(&mut Input::new(&own, 0, false), scratch);
            done.map_err(|error| error.context(format_args!("as schema {}", self.id)))?;
        }
        let datum = match self.raw {
            true => without_length(scratch),
            false => scratch,
        };
        Ok([&[MAGIC][..], &self.id.to_be_bytes(), datum]
            .concat()
            .into())
    }
}
