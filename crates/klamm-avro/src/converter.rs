//! The converter: a zero byte, the schema's id in four bytes, and the Avro datum.

use std::rc::Rc;

use klamm_api::{Bytes, Converter, Data, Definition, Error, Part, Result, Schema, Settings};

use crate::cache::Cache;
use crate::config::Config;
use crate::reader::Reader;
use crate::registry::Registry;
use crate::writer::Writer;
use crate::{definitions, unsupported};

pub(crate) const MAGIC: u8 = 0;
pub(crate) const HEADER: usize = 5;

/// The most that the buffer keeps between records.
const KEPT_SCRATCH: usize = 64 << 10;

/// Reads and writes what Confluent's converter of this name does.
#[derive(Default)]
pub struct AvroConverter(Option<Configured>);

struct Configured {
    config: Config,
    registry: Registry,
    writers: Cache<(String, Option<Schema>), Rc<Writer>>,
    readers: Cache<(String, i32), Rc<Reader>>,
    scratch: Vec<u8>,
}

impl AvroConverter {
    pub const CLASS: &str = "io.confluent.connect.avro.AvroConverter";

    fn configured(&mut self) -> Result<&mut Configured> {
        let own = self.0.as_mut();
        own.ok_or_else(|| Error::new("the converter is not configured"))
    }
}

impl Converter for AvroConverter {
    fn definitions(&self) -> Vec<Definition> {
        definitions::all()
    }

    fn configure(&mut self, part: Part, settings: &Settings) -> Result<()> {
        let config = Config::read(part, settings)?;
        let registry = Registry::new(settings, config.most_schemas)?;
        unsupported::refuse(settings)?;
        self.0 = Some(Configured {
            registry,
            writers: Cache::new(config.most_plans, config.latest_life),
            readers: Cache::new(config.most_plans, config.latest_life),
            scratch: Vec::new(),
            config,
        });
        Ok(())
    }

    fn serialize(&mut self, topic: &str, data: &Data) -> Result<Option<Bytes>> {
        let schema = data.schema();
        if data.value().is_null() {
            schema.map_or(Ok(()), |schema| schema.check(data.value()))?;
            return Ok(None);
        }
        let own = self.configured()?;
        let mut plan = || Writer::plan(&own.config, &mut own.registry.session(), topic, schema);
        let key = (topic.into(), schema.cloned());
        let writer = own.writers.get_or(key, || plan().map(Rc::new))?;
        let record = writer.write(data, &mut own.scratch);
        own.scratch.clear();
        own.scratch.shrink_to(KEPT_SCRATCH);
        record.map(Some)
    }

    fn deserialize(&mut self, topic: &str, bytes: Option<&Bytes>) -> Result<Data> {
        let Some(record) = bytes else {
            return Ok(Data::default());
        };
        let id = match record.first_chunk::<HEADER>() {
            Some([MAGIC, id @ ..]) => i32::from_be_bytes(*id),
            Some(_) => return Err(unframed("it does not start with the magic byte 0")),
            None => return Err(unframed("it is shorter than a magic byte and a schema id")),
        };
        let own = self.configured()?;
        let mut plan = || Reader::plan(&own.config, &mut own.registry.session(), topic, id);
        let reader = own
            .readers
            .get_or((topic.into(), id), || plan().map(Rc::new));
        let data = reader.and_then(|reader| reader.read(record));
        data.map_err(|error| error.context(format_args!("schema {id}")))
    }
}

fn unframed(cause: &str) -> Error {
    Error::new(format!(
        "the data is not in Confluent's Avro format: {cause}"
    ))
}
