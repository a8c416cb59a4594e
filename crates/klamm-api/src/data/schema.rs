//! Descriptions of values.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Text, Value};
use crate::{Error, Result};

const SCALE: &str = "scale";

/// The type that a [`Schema`] describes. Each matches the [`Value`] of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Kind {
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    Float32,
    Float64,
    Text,
    Bytes,
    Array,
    Map,
    Struct,
}

impl Kind {
    /// Connect's name for it, such as `int32` or `string`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Int8 => "int8",
            Self::Int16 => "int16",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::Float32 => "float32",
            Self::Float64 => "float64",
            Self::Text => "string",
            Self::Bytes => "bytes",
            Self::Array => "array",
            Self::Map => "map",
            Self::Struct => "struct",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A meaning that a schema's name gives to its [`Kind`]. Each matches the [`Value`] of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Logical {
    Decimal,
    Date,
    Time,
    Timestamp,
}

impl Logical {
    /// The name that makes a schema one of this type.
    fn schema_name(self) -> &'static str {
        match self {
            Self::Decimal => "org.apache.kafka.connect.data.Decimal",
            Self::Date => "org.apache.kafka.connect.data.Date",
            Self::Time => "org.apache.kafka.connect.data.Time",
            Self::Timestamp => "org.apache.kafka.connect.data.Timestamp",
        }
    }

    /// The short name, such as `Decimal`.
    pub fn name(self) -> &'static str {
        &self.schema_name()["org.apache.kafka.connect.data.".len()..]
    }

    fn named(name: &str) -> Option<Self> {
        let all = [Self::Decimal, Self::Date, Self::Time, Self::Timestamp];
        all.into_iter().find(|own| own.schema_name() == name)
    }
}

/// Says which values a key, value, header or field may have.
///
/// Clones are cheap and compare quickly, so build a schema once and share it between records.
///
/// ```
/// # use klamm_api::Schema;
/// let order = Schema::structure([
///     ("id", Schema::INT64),
///     ("price", Schema::decimal(2)),
///     ("tags", Schema::array(Schema::TEXT).optional()),
///     ("state", Schema::TEXT.with_default("new")),
/// ])?
/// .with_name("shop.Order");
/// # Ok::<(), klamm_api::Error>(())
/// ```
#[derive(Clone)]
pub struct Schema {
    kind: Kind,
    optional: bool,
    logical: Option<Logical>,
    details: Option<Arc<Details>>,
}

#[derive(Debug, Clone, Default, PartialEq)]
struct Details {
    name: Option<Text>,
    version: Option<i32>,
    doc: Option<Text>,
    parameters: Vec<(Text, Text)>,
    scale: Option<i32>,
    default: Option<Value>,
    keys: Option<Schema>,
    items: Option<Schema>,
    fields: Vec<StructField>,
}

static NO_DETAILS: Details = Details {
    name: None,
    version: None,
    doc: None,
    parameters: Vec::new(),
    scale: None,
    default: None,
    keys: None,
    items: None,
    fields: Vec::new(),
};

/// One field of a struct's schema.
#[derive(Debug, Clone, PartialEq)]
pub struct StructField {
    name: Text,
    schema: Schema,
}

impl StructField {
    /// What the field is called.
    pub fn name(&self) -> &Text {
        &self.name
    }

    /// What it may hold.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }
}

#[allow(missing_docs)]
impl Schema {
    pub const BOOLEAN: Self = Self::bare(Kind::Boolean);
    pub const INT8: Self = Self::bare(Kind::Int8);
    pub const INT16: Self = Self::bare(Kind::Int16);
    pub const INT32: Self = Self::bare(Kind::Int32);
    pub const INT64: Self = Self::bare(Kind::Int64);
    pub const FLOAT32: Self = Self::bare(Kind::Float32);
    pub const FLOAT64: Self = Self::bare(Kind::Float64);
    pub const TEXT: Self = Self::bare(Kind::Text);
    pub const BYTES: Self = Self::bare(Kind::Bytes);
}

impl Schema {
    const fn bare(kind: Kind) -> Self {
        Self {
            kind,
            optional: false,
            logical: None,
            details: None,
        }
    }

    /// The schema of any kind but an array, map or struct.
    pub fn primitive(kind: Kind) -> Option<Self> {
        (!matches!(kind, Kind::Array | Kind::Map | Kind::Struct)).then_some(Self::bare(kind))
    }

    /// Exact numbers with `scale` digits after the point.
    pub fn decimal(scale: i32) -> Self {
        Self::BYTES
            .meaning(Logical::Decimal)
            .with_parameter(SCALE, scale.to_string())
    }

    /// Days.
    pub fn date() -> Self {
        Self::INT32.meaning(Logical::Date)
    }

    /// Times of day.
    pub fn time() -> Self {
        Self::INT32.meaning(Logical::Time)
    }

    /// Instants.
    pub fn timestamp() -> Self {
        Self::INT64.meaning(Logical::Timestamp)
    }

    /// Arrays of `items`.
    pub fn array(items: Schema) -> Self {
        Self::bare(Kind::Array).change(|own| own.items = Some(items))
    }

    /// Maps from `keys` to `values`.
    pub fn map(keys: Schema, values: Schema) -> Self {
        Self::bare(Kind::Map).change(|own| (own.keys, own.items) = (Some(keys), Some(values)))
    }

    /// Structs of these fields. An empty or repeated name is an error.
    pub fn structure<N: Into<Text>>(fields: impl IntoIterator<Item = (N, Schema)>) -> Result<Self> {
        let field = |(name, schema): (N, Schema)| StructField {
            name: name.into(),
            schema,
        };
        let fields: Vec<_> = fields.into_iter().map(field).collect();
        if fields.iter().any(|field| field.name.is_empty()) {
            return Err(Error::new("the name of a field cannot be empty"));
        }
        let mut names = HashSet::with_capacity(fields.len());
        if let Some(field) = fields.iter().find(|field| !names.insert(&*field.name)) {
            return Err(Error::new(format!(
                "a struct cannot have two fields called {}",
                field.name
            )));
        }
        Ok(Self::bare(Kind::Struct).change(|own| own.fields = fields))
    }

    /// Allows null.
    #[must_use]
    pub fn optional(self) -> Self {
        self.with_optional(true)
    }

    /// Allows null, or not.
    #[must_use]
    pub fn with_optional(self, optional: bool) -> Self {
        Self { optional, ..self }
    }

    /// Names the schema. The name of a [`Logical`] type makes it one.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<Text>) -> Self {
        let name = name.into();
        self.logical = Logical::named(&name);
        self.change(|own| own.name = Some(name))
    }

    /// Sets the version, which should grow with each change to a named schema.
    #[must_use]
    pub fn with_version(self, version: i32) -> Self {
        self.change(|own| own.version = Some(version))
    }

    /// Describes the schema for people.
    #[must_use]
    pub fn with_doc(self, doc: impl Into<Text>) -> Self {
        self.change(|own| own.doc = Some(doc.into()))
    }

    /// Sets a parameter, replacing any earlier value.
    #[must_use]
    pub fn with_parameter(self, name: impl Into<Text>, value: impl Into<Text>) -> Self {
        self.with_parameters([(name, value)])
    }

    /// Sets many parameters in linear time.
    #[must_use]
    pub fn with_parameters<N: Into<Text>, V: Into<Text>>(
        self,
        parameters: impl IntoIterator<Item = (N, V)>,
    ) -> Self {
        self.change(|own| {
            let names = own.parameters.iter().map(|(name, _)| name.clone());
            let mut places: HashMap<Text, usize> = names.zip(0..).collect();
            for (name, value) in parameters {
                let (name, value) = (name.into(), value.into());
                if name == SCALE {
                    own.scale = value.parse().ok();
                }
                let place = *places.entry(name.clone()).or_insert(own.parameters.len());
                match own.parameters.get_mut(place) {
                    Some((_, old)) => *old = value,
                    None => own.parameters.push((name, value)),
                }
            }
        })
    }

    /// Takes the name, version, description and parameters of `other`, as a schema derived from it usually should.
    #[must_use]
    pub fn with_metadata_of(mut self, other: &Self) -> Self {
        let theirs = other.details();
        self.logical = other.logical;
        self.change(|own| {
            (own.name, own.version) = (theirs.name.clone(), theirs.version);
            (own.doc, own.parameters) = (theirs.doc.clone(), theirs.parameters.clone());
        })
    }

    /// Sets what stands in for a null. A null removes the default.
    #[must_use]
    pub fn with_default(self, value: impl Into<Value>) -> Self {
        let value = Some(value.into()).filter(|value| !value.is_null());
        self.change(|own| own.default = value)
    }

    /// The type.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The logical type, if the name is one.
    pub fn logical(&self) -> Option<Logical> {
        self.logical
    }

    /// Whether null is allowed.
    pub fn is_optional(&self) -> bool {
        self.optional
    }

    /// The name.
    pub fn name(&self) -> Option<&str> {
        self.details().name.as_deref()
    }

    /// The version.
    pub fn version(&self) -> Option<i32> {
        self.details().version
    }

    /// The description.
    pub fn doc(&self) -> Option<&str> {
        self.details().doc.as_deref()
    }

    /// The parameters, in the order they were set.
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        let all = self.details().parameters.iter();
        all.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The value of one parameter.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters().find(|own| own.0 == name).map(|own| own.1)
    }

    /// The scale of a decimal.
    pub fn scale(&self) -> Option<i32> {
        self.details().scale
    }

    /// What stands in for a null.
    pub fn default_value(&self) -> Option<&Value> {
        self.details().default.as_ref()
    }

    /// The schema of a map's keys.
    pub fn keys(&self) -> Option<&Schema> {
        self.details().keys.as_ref()
    }

    /// The schema of an array's items, or of a map's values.
    pub fn items(&self) -> Option<&Schema> {
        self.details().items.as_ref()
    }

    /// The fields of a struct. Other kinds have none.
    pub fn fields(&self) -> &[StructField] {
        &self.details().fields
    }

    /// Where the field `name` stands among the [`fields`](Self::fields).
    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.fields().iter().position(|field| field.name == name)
    }

    fn meaning(self, logical: Logical) -> Self {
        self.with_name(Text::from_static(logical.schema_name()))
            .with_version(1)
    }

    fn details(&self) -> &Details {
        self.details.as_deref().unwrap_or(&NO_DETAILS)
    }

    fn change(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(self.details.get_or_insert_default()));
        self
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        let (own, theirs) = (self.details(), other.details());
        (self.kind, self.optional) == (other.kind, other.optional)
            && (std::ptr::eq(own, theirs) || own == theirs)
    }
}

/// A schema equals its clones, even if its default is NaN.
impl Eq for Schema {}

/// Hashes only what is quick to reach, so that a schema can be the key of a cache.
impl Hash for Schema {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.kind, self.name(), self.version(), self.fields().len()).hash(state);
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind, if self.optional { "?" } else { "" })?;
        self.details
            .iter()
            .try_for_each(|own| write!(f, " {own:?}"))
    }
}
