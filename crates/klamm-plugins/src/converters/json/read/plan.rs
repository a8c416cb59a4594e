//! Schemas from JSON, prepared for reading their payloads.

use std::borrow::Cow;
use std::collections::HashMap;

use klamm_api::{Error, Kind, Result, Schema, Text};

use super::number::Number;
use super::parser::Parser;
use crate::converters::json::syntax::{plain_run, type_name};
use crate::text::limits::{SCHEMA_COST, deeper};

#[rustfmt::skip]
const KINDS: [Kind; 12] = [
    Kind::Text, Kind::Boolean, Kind::Int8, Kind::Int16, Kind::Int32, Kind::Int64, Kind::Float32, Kind::Float64,
    Kind::Bytes, Kind::Array, Kind::Map, Kind::Struct,
];

pub(super) struct Plan {
    pub(super) schema: Schema,
    /// An array's items, a map's keys and values, or a struct's fields.
    pub(super) parts: Vec<Plan>,
    /// Where each field stands among the parts.
    pub(super) places: HashMap<Text, usize>,
    /// A field's name, with quotes and colon, unless it needs escapes.
    pub(super) label: Option<Box<[u8]>>,
    /// How many values a copy of the default counts as.
    pub(super) default_cost: usize,
    pub(super) scale: Option<i32>,
}

/// A schema's JSON. Its members may come in any order, and which of them count depends on the type.
enum Node<'a> {
    Object(Vec<(Cow<'a, str>, Node<'a>)>),
    Array(Vec<Node<'a>>),
    String(Cow<'a, str>),
    Number(Number<'a>),
    True,
    /// A place in the text and its depth. What stands there can be read only once the rest is known.
    Default(usize, usize),
    Other,
}

impl<'a> Node<'a> {
    fn get(&self, name: &str) -> Option<&Self> {
        let Self::Object(members) = self else {
            return None;
        };
        members.iter().rfind(|own| own.0 == name).map(|own| &own.1)
    }

    fn string(&self, name: &str) -> Option<Cow<'a, str>> {
        match self.get(name)? {
            Self::String(string) => Some(string.clone()),
            _ => None,
        }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn plan(&mut self, depth: usize) -> Result<Plan> {
        let node = self.node(true, depth)?;
        self.prepare(&node)
    }

    fn node(&mut self, is_schema: bool, depth: usize) -> Result<Node<'a>> {
        self.spend(1)?;
        Ok(match self.peek() {
            b'{' => {
                let (depth, mut members) = (deeper(depth)?, Vec::new());
                let mut more = self.open(b'}');
                while more {
                    let (key, start) = (self.key()?, self.at);
                    let node = match &*key {
                        "default" if is_schema => {
                            self.spend(1)?;
                            self.skip(depth).map(|()| Node::Default(start, depth))?
                        }
                        key => self.node(key != "parameters", depth)?,
                    };
                    members.push((key, node));
                    more = self.next(b'}')?;
                }
                members.shrink_to_fit();
                Node::Object(members)
            }
            b'[' => {
                let (depth, mut items) = (deeper(depth)?, Vec::new());
                let mut more = self.open(b']');
                while more {
                    items.push(self.node(true, depth)?);
                    more = self.next(b']')?;
                }
                items.shrink_to_fit();
                Node::Array(items)
            }
            b'"' => Node::String(self.string()?),
            b't' => self.word("true").map(|()| Node::True)?,
            b'f' | b'n' => self.skip(depth).map(|()| Node::Other)?,
            _ => Node::Number(self.number()?),
        })
    }

    fn prepare(&mut self, node: &Node<'a>) -> Result<Plan> {
        self.spend(SCHEMA_COST)?;
        let (bare, parts) = self.shape(node)?;
        let schema = self.details(bare, node)?;
        let names = schema.fields().iter().map(|field| field.name().clone());
        let mut plan = Plan {
            places: names.zip(0..).collect(),
            label: None,
            default_cost: 0,
            scale: schema.scale(),
            schema,
            parts,
        };
        if let Some(&Node::Default(start, depth)) = node.get("default") {
            let before = self.values;
            self.at = start;
            let default = self.typed(&plan, true, depth);
            let default = default.map_err(|error| error.context("the default"))?;
            plan.default_cost = self.values - before;
            plan.schema = plan.schema.with_default(default);
        }
        Ok(plan)
    }

    fn shape(&mut self, node: &Node<'a>) -> Result<(Schema, Vec<Plan>)> {
        let name = node.string("type").unwrap_or_default();
        let Some(kind) = KINDS.into_iter().find(|kind| type_name(*kind) == name) else {
            let names = KINDS.map(type_name).join(", ");
            return Err(Error::new(format!("\"type\" must be one of {names}")));
        };
        let mut part = |name: &str| match node.get(name) {
            Some(part) => self.prepare(part),
            None => Err(Error::new(format!("the type {kind} needs \"{name}\""))),
        };
        Ok(match Schema::primitive(kind) {
            Some(schema) => (schema, Vec::new()),
            None if kind == Kind::Array => {
                let items = part("items")?;
                (Schema::array(items.schema.clone()), vec![items])
            }
            None if kind == Kind::Map => {
                let (keys, values) = (part("keys")?, part("values")?);
                let schema = Schema::map(keys.schema.clone(), values.schema.clone());
                (schema, vec![keys, values])
            }
            None => self.fields(node)?,
        })
    }

    fn fields(&mut self, node: &Node<'a>) -> Result<(Schema, Vec<Plan>)> {
        let Some(Node::Array(nodes)) = node.get("fields") else {
            return Err(Error::new("the type struct needs an array of \"fields\""));
        };
        let (mut fields, mut parts) = (Vec::new(), Vec::new());
        for node in nodes {
            let name = node.string("field").filter(|name| !name.is_empty());
            let name = name.ok_or_else(|| Error::new("each field needs a name in \"field\""))?;
            let plan = self.prepare(node);
            let mut plan = plan.map_err(|error| error.context(format_args!("field {name}")))?;
            if plain_run::<false>(name.as_bytes()) == name.len() {
                plan.label = Some(format!("\"{name}\":").into_bytes().into());
            }
            fields.push((self.keep(name), plan.schema.clone()));
            parts.push(plan);
        }
        Ok((Schema::structure(fields)?, parts))
    }

    /// A member of the wrong type is ignored.
    fn details(&self, bare: Schema, node: &Node<'a>) -> Result<Schema> {
        let mut schema = bare.with_optional(matches!(node.get("optional"), Some(Node::True)));
        if let Some(name) = node.string("name") {
            schema = schema.with_name(self.keep(name));
        }
        if let Some(Node::Number(version)) = node.get("version")
            && version.is_integer()
        {
            schema = schema.with_version(version.wrapped() as i32);
        }
        if let Some(doc) = node.string("doc") {
            schema = schema.with_doc(self.keep(doc));
        }
        if let Some(Node::Object(members)) = node.get("parameters") {
            let parameter = |(name, value): &(Cow<str>, Node)| match value {
                Node::String(value) => Ok((self.keep(name.clone()), self.keep(value.clone()))),
                _ => Err(Error::new(format!("the parameter {name} must be a string"))),
            };
            let parameters: Result<Vec<_>> = members.iter().map(parameter).collect();
            schema = schema.with_parameters(parameters?);
        }
        Ok(schema)
    }
}
