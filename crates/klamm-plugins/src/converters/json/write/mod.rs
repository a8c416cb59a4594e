//! Data as JSON, in the exact bytes that Java writes.

mod schema;
mod string;
mod value;

use std::rc::Rc;

use klamm_api::{Bytes, Data, Result, Schema};

use super::Options;
use super::cache::Cache;
use crate::converters::output::Output;
use crate::text::limits::check_length;

/// A schema takes about this many times the memory of its JSON.
const SCHEMA_WEIGHT: usize = 8;

#[derive(Default)]
pub(super) struct Writer {
    options: Options,
    schemas: Cache<Schema, Rc<str>>,
    output: Output,
}

/// One document on its way out. A `depth` counts the JSON arrays and objects around a value, as in reading.
struct Document<'a> {
    out: &'a mut String,
    options: Options,
}

impl Writer {
    pub(super) fn new(options: Options) -> Self {
        Self {
            options,
            ..Self::default()
        }
    }

    pub(super) fn write(&mut self, data: &Data) -> Result<Bytes> {
        let options = self.options;
        self.output.text(|out| {
            let mut document = Document { out, options };
            if options.schemas {
                document.envelope(&mut self.schemas, data)?;
            } else {
                document.value(data.schema(), data.value(), 0)?;
            }
            check_length(out.len())
        })
    }
}

impl Document<'_> {
    fn envelope(&mut self, cache: &mut Cache<Schema, Rc<str>>, data: &Data) -> Result<()> {
        self.out.push_str(r#"{"schema":"#);
        match data.schema() {
            Some(schema) => self.cached_schema(cache, schema)?,
            None => self.out.push_str("null"),
        }
        self.out.push_str(r#","payload":"#);
        self.value(data.schema(), data.value(), 1)?;
        self.out.push('}');
        Ok(())
    }

    fn cached_schema(&mut self, cache: &mut Cache<Schema, Rc<str>>, schema: &Schema) -> Result<()> {
        if let Some((_, json)) = cache.recent(|known| known == schema) {
            self.out.push_str(json);
        } else if let Some(json) = cache.get(schema) {
            self.out.push_str(&json);
        } else {
            let start = self.out.len();
            self.schema(schema, None, 1)?;
            let json = &self.out[start..];
            let weight = json.len() * SCHEMA_WEIGHT;
            cache.insert(schema.clone(), json.into(), weight, self.options.cache_size);
        }
        Ok(())
    }

    /// Writes `open`, then the items with commas between them, then `close`.
    #[inline]
    fn list<T>(
        &mut self,
        [open, close]: [char; 2],
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.out.push(open);
        for (place, item) in items.into_iter().enumerate() {
            if place > 0 {
                self.out.push(',');
            }
            write(self, item)?;
            check_length(self.out.len())?;
        }
        self.out.push(close);
        Ok(())
    }
}

const ARRAY: [char; 2] = ['[', ']'];
const OBJECT: [char; 2] = ['{', '}'];
