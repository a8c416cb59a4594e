//! Reads the records of one schema id from one topic.

use std::rc::Rc;

use klamm_api::{Bytes, Data, Error, Result, Schema, Value};

use crate::config::Config;
use crate::converter::HEADER;
use crate::datum::{Input, Resolution, anything, decode};
use crate::mapping::to_connect;
use crate::registry::Session;
use crate::schema::{Avro, Shape};

pub struct Reader {
    raw: bool,
    /// From the schema that has the id, if `avro` is another.
    resolution: Option<Resolution>,
    avro: Rc<Avro>,
    schema: Option<Schema>,
    is_anything: bool,
    refuse_trailing: bool,
}

impl Reader {
    pub fn plan(config: &Config, registry: &mut Session<'_>, topic: &str, id: i32) -> Result<Self> {
        let known = config.strategy.by_topic(topic);
        let written = registry.by_id(id, known.as_deref())?;
        let subject = config.strategy.subject(topic, &written.avro);
        let (avro, version) = match config.read_latest {
            true => (registry.latest(&subject.clone()?)).map(|own| (own.avro, own.version))?,
            false => (written.avro.clone(), None),
        };
        let mut schema = to_connect(&avro, config.mapping)?;
        let nullable =
            matches!(&avro[avro.root].shape, Shape::Union(all) if avro.only_branch(all).is_some());
        if let Some(unversioned) = schema.take_if(|own| own.version().is_none() && !nullable) {
            let version = match (version, subject) {
                (None, Ok(subject)) => registry.version_of(&subject, &written)?,
                _ => version,
            };
            schema = Some(version.into_iter().fold(unversioned, Schema::with_version));
        }
        let resolve = || Resolution::new(written.avro.clone(), avro.clone());
        Ok(Self {
            raw: written.avro.is_raw(),
            resolution: (written.avro != avro).then(resolve).transpose()?,
            is_anything: anything::describes(&avro),
            avro,
            schema,
            refuse_trailing: config.refuse_trailing,
        })
    }

    /// `record` includes its header.
    pub fn read(&self, record: &Bytes) -> Result<Data> {
        let mut input = Input::new(record, HEADER, self.raw);
        let value = match &self.resolution {
            None => self.value(&mut input)?,
            Some(resolution) => {
                let mut resolved = Vec::with_capacity(2 * record.len());
                resolution.apply(&mut input, &mut resolved)?;
                self.value(&mut input.continued_in(&resolved.into()))?
            }
        };
        if self.refuse_trailing && input.left() > 0 {
            let left = input.left();
            return Err(Error::new(format!("{left} bytes follow the value")));
        }
        Ok(Data::new(self.schema.clone(), value))
    }

    fn value(&self, input: &mut Input<'_>) -> Result<Value> {
        match self.is_anything {
            true => anything::read(input, 0),
            false => decode(input, &self.avro, self.avro.root, self.schema.as_ref()),
        }
    }
}
