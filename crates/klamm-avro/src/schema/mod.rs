//! An Avro schema as a table of types, in which every name is resolved.
//!
//! `apache-avro` judges schemas, but its own tree cannot stand in for this one: it drops the properties of
//! primitive types, where Connect's names, parameters and narrow integers are kept.

mod json;
mod judge;
pub mod names;
mod parse;

use std::collections::HashMap;
use std::ops::Index;

use klamm_api::{Error, Result, Text};

pub use self::json::{Json, Members};
pub use self::judge::{check_readable, check_valid};

/// How deep types may nest, with all names replaced by their definitions.
pub const MAX_NESTING: usize = 128;

/// How many parts a schema may have then.
const MAX_PARTS: usize = 250_000;

/// A place in the table.
pub type TypeId = usize;

#[derive(Debug, PartialEq)]
pub struct Avro {
    types: Vec<Type>,
    pub root: TypeId,
}

#[derive(Debug, Default, PartialEq)]
pub struct Type {
    pub shape: Shape,
    /// The full name of a record, enum or fixed.
    pub name: Option<Text>,
    pub aliases: Vec<Text>,
    /// The scale, if the type is a decimal.
    pub scale: Option<i32>,
    /// All that the type's JSON holds beyond its shape and names.
    pub properties: Members,
}

#[derive(Debug, Default, PartialEq)]
pub enum Shape {
    #[default]
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(usize),
    Enum(Symbols),
    Array(TypeId),
    Map(TypeId),
    Record(Vec<Field>),
    /// No branch is a union.
    Union(Vec<TypeId>),
}

#[derive(Debug, PartialEq)]
pub struct Symbols {
    pub all: Vec<Text>,
    places: HashMap<Text, usize>,
}

#[derive(Debug, PartialEq)]
pub struct Field {
    pub name: Text,
    pub aliases: Vec<Text>,
    pub of: TypeId,
    pub default: Option<Json>,
    pub properties: Members,
}

impl Avro {
    /// The one branch of a union that has no other, or only null beside it.
    pub fn only_branch(&self, branches: &[TypeId]) -> Option<TypeId> {
        match *branches {
            [only] => Some(only),
            [null, only] | [only, null] if self.is_null(null) => Some(only),
            _ => None,
        }
    }

    /// The types of the key and the value, in a record that stands for a map's entry.
    pub fn entry_types(&self, entry: TypeId) -> Result<[TypeId; 2]> {
        if let [key, value] = self[entry].fields()
            && key.name == "key"
            && value.name == "value"
        {
            return Ok([key.of, value.of]);
        }
        Err(Error::new(format!(
            "{} stands for a map's entry, but is not a record of a key and a value",
            self[entry].label()
        )))
    }

    pub fn is_null(&self, id: TypeId) -> bool {
        matches!(self[id].shape, Shape::Null)
    }

    /// The wire format gives such a schema's bytes no length.
    pub fn is_raw(&self) -> bool {
        matches!(self[self.root].shape, Shape::Bytes)
    }
}

impl Index<TypeId> for Avro {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id]
    }
}

impl Type {
    /// The full name, or the name of the shape.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(self.shape.name())
    }

    /// The fields of a record. Other types have none.
    pub fn fields(&self) -> &[Field] {
        match &self.shape {
            Shape::Record(fields) => fields,
            _ => &[],
        }
    }

    pub fn logical(&self) -> Option<&str> {
        self.properties.text("logicalType").map(Text::as_str)
    }

    /// Whether this type, as a reader's, stands for the named type `writer`.
    pub fn answers_to(&self, writer: &Self) -> bool {
        let name = writer.name.as_ref();
        name.is_some_and(|name| self.name.as_ref() == Some(name) || self.aliases.contains(name))
    }
}

impl Shape {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Int => "int",
            Self::Long => "long",
            Self::Float => "float",
            Self::Double => "double",
            Self::Bytes => "bytes",
            Self::String => "string",
            Self::Fixed(_) => "fixed",
            Self::Enum(_) => "enum",
            Self::Array(_) => "array",
            Self::Map(_) => "map",
            Self::Record(_) => "record",
            Self::Union(_) => "union",
        }
    }
}

impl Symbols {
    fn new(all: Vec<Text>) -> Self {
        let places = all.iter().cloned().zip(0..).collect();
        Self { all, places }
    }

    pub fn place_of(&self, symbol: &str) -> Option<usize> {
        self.places.get(symbol).copied()
    }
}

/// Bounds a walk over a schema. Through its names, a short text can describe a vast tree.
#[derive(Default)]
pub struct Extent {
    parts: usize,
}

impl Extent {
    pub fn add(&mut self, parts: usize, depth: usize) -> Result<()> {
        self.parts = self.parts.saturating_add(parts);
        if depth > MAX_NESTING {
            return Err(Error::new(format!(
                "the schema nests more than {MAX_NESTING} types"
            )));
        }
        if self.parts > MAX_PARTS {
            return Err(Error::new(format!(
                "the schema expands to more than {MAX_PARTS} parts"
            )));
        }
        Ok(())
    }
}
