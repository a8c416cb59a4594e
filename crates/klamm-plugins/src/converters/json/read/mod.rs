//! JSON straight to values, with the leniencies of Java's converter.

mod binary;
mod encoding;
mod names;
mod number;
mod order;
mod parser;
mod plan;
mod schemaless;
mod string;
mod typed;

use std::rc::Rc;

use klamm_api::{Bytes, Data, Error, Result, Text, Value};

use self::parser::{Parser, Scratch};
use self::plan::Plan;
use super::Options;
use super::cache::Cache;
use crate::text::limits::check_length;

/// A schema, or the lack of one.
type Described = Option<Rc<Plan>>;

#[derive(Default)]
pub(super) struct Reader {
    options: Options,
    /// The schema of every message, in place of an envelope.
    content: Described,
    /// By their JSON.
    schemas: Cache<Text, Rc<Plan>>,
    scratch: Scratch,
}

impl Reader {
    pub(super) fn new(options: Options, content: Option<&str>) -> Result<Self> {
        let mut reader = Self {
            options,
            ..Self::default()
        };
        if let Some(content) = content.map(Text::from) {
            let mut parser = Parser::new(&content, &mut reader.scratch, options.defaults);
            if !parser.null()? {
                reader.content = Some(Rc::new(parser.plan(0)?));
            }
        }
        Ok(reader)
    }

    pub(super) fn read(&mut self, bytes: &Bytes) -> Result<Data> {
        check_length(bytes.len())?;
        let (text, whole) = encoding::decode(bytes);
        let mut parser = Parser::new(&text, &mut self.scratch, self.options.defaults);
        let data = match &self.content {
            Some(_) if self.options.schemas => parser.root(&self.content),
            None if self.options.schemas => {
                envelope(&mut parser, &mut self.schemas, self.options.cache_size)
            }
            _ => parser.root(&None),
        };
        // A flaw matters only within the first value, since all after that is ignored.
        let closed = data.is_ok() && text.ends_with(['}', ']', '"']);
        let flawed = !whole && !closed && parser.at >= text.len();
        self.scratch.reset();
        if flawed {
            let place = text.len();
            return Err(Error::new(format!("the JSON is not UTF-8 at byte {place}")));
        }
        data
    }
}

impl Parser<'_> {
    fn root(&mut self, plan: &Described) -> Result<Data> {
        let first = self.peek();
        let data = match plan {
            None if self.at == self.text.len() => Data::default(),
            _ => self.data(plan, 0)?,
        };
        let joined = |next: char| match first {
            b'-' | b'0'..=b'9' => !matches!(next, ' ' | '\t' | '\n' | '\r'),
            b't' | b'f' | b'n' => next.is_alphanumeric() || matches!(next, '_' | '\x7f'..='\u{9f}'),
            _ => false,
        };
        if self.text[self.at..].starts_with(joined) {
            return Err(self.malformed("the end of the value"));
        }
        Ok(data)
    }

    fn data(&mut self, plan: &Described, depth: usize) -> Result<Data> {
        Ok(match plan {
            Some(plan) => Data::new(plan.schema.clone(), self.typed(plan, false, depth)?),
            None => Data::schemaless(self.schemaless(depth)?),
        })
    }
}

fn envelope(
    parser: &mut Parser,
    cache: &mut Cache<Text, Rc<Plan>>,
    capacity: usize,
) -> Result<Data> {
    let no_envelope = || {
        Error::new(
            "with schemas.enable, the JSON must be an object with \"schema\" and \"payload\" and nothing else; \
             to read plain JSON, set schemas.enable=false",
        )
    };
    if parser.peek() != b'{' {
        return Err(no_envelope());
    }
    let (mut plan, mut payload, mut data) = (None, None, None);
    let mut more = parser.open(b'}');
    while more {
        match (&*parser.key()?, &plan) {
            ("schema", _) => (plan, data) = (Some(schema(parser, cache, capacity)?), None),
            ("payload", known) => {
                payload = Some(parser.at);
                match known {
                    Some(plan) => data = Some(parser.data(plan, 1)?),
                    None => parser.skip(1)?,
                }
            }
            _ => return Err(no_envelope()),
        }
        more = parser.next(b'}')?;
    }
    match (data, plan, payload) {
        (Some(data), ..) => Ok(data),
        (None, Some(plan), Some(start)) => {
            parser.at = start;
            parser.data(&plan, 1)
        }
        _ => Err(no_envelope()),
    }
}

fn schema(
    parser: &mut Parser,
    cache: &mut Cache<Text, Rc<Plan>>,
    capacity: usize,
) -> Result<Described> {
    if parser.null()? {
        return Ok(None);
    }
    let start = parser.at;
    let rest = &parser.text[start..];
    // A known schema is a whole object, so text that starts with it holds exactly it.
    if let Some((json, plan)) = cache.recent(|json| rest.starts_with(json.as_str())) {
        parser.at += json.len();
        return Ok(Some(plan.clone()));
    }
    parser.skip(1)?;
    let json = &rest[..parser.at - start];
    if let Some(plan) = cache.get(json) {
        return Ok(Some(plan));
    }
    // The schema outlives the record, so it shares a copy and not the record's batch.
    let (json, mut scratch) = (Text::from(json), Scratch::default());
    let mut own = Parser::new(&json, &mut scratch, parser.defaults);
    own.values = parser.values;
    let plan = Rc::new(own.plan(1).map_err(|error| error.context("the schema"))?);
    let weight = json.len() + (own.values - parser.values) * size_of::<Value>();
    parser.values = own.values;
    cache.insert(json, plan.clone(), weight, capacity);
    Ok(Some(plan))
}
