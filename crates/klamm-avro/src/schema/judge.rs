//! What `apache-avro` says of a schema, and of two.

use apache_avro::Schema;
use apache_avro::error::CompatibilityError;
use apache_avro::schema::{
    ArraySchema, EnumSchema, FixedSchema, MapSchema, Name, RecordField, RecordSchema,
};
use apache_avro::schema_compatibility::{Compatibility, SchemaCompatibility};
use klamm_api::{Error, Result};

use super::{Avro, Extent, Field, Shape, Type, TypeId, names};

/// Finds what a registry would refuse, such as a union with two branches of one type.
pub fn check_valid(avro: &Avro) -> Result<()> {
    outline(avro, None).map(drop)
}

/// Whether `reader` can read all that `writer` can write.
pub fn check_readable(writer: &Avro, reader: &Avro) -> Result<()> {
    let (writer, reader) = (outline(writer, Some(reader))?, outline(reader, None)?);
    match SchemaCompatibility::can_read(&writer, &reader) {
        Ok(Compatibility::Full) => Ok(()),
        Ok(Compatibility::Partial) => Err(Error::new(
            "a branch of a union or a symbol of an enum has no counterpart",
        )),
        Err(error) => Err(explain(&error)),
    }
}

fn explain(error: &CompatibilityError) -> Error {
    match error {
        CompatibilityError::FieldTypeMismatch(field, cause) => {
            explain(cause).context(format_args!("field {field}"))
        }
        CompatibilityError::MissingDefaultValue(field) => {
            Error::new(format!("field {field} is missing and has no default"))
        }
        // Its own message holds both schemas in full.
        CompatibilityError::WrongType { .. } => Error::new("the types differ"),
        _ => Error::new(error),
    }
}

/// The schema without its properties. A type takes the name of the type in `reader` that has it as an alias.
///
/// Names are replaced by their definitions, because the checker takes equal names for equal types.
fn outline(avro: &Avro, reader: Option<&Avro>) -> Result<Schema> {
    let types = reader.iter().flat_map(|reader| &reader.types);
    let mut outliner = Outliner {
        avro,
        renamed: types.filter(|own| !own.aliases.is_empty()).collect(),
        path: Vec::new(),
        extent: Extent::default(),
    };
    outliner.any(avro.root)
}

struct Outliner<'a> {
    avro: &'a Avro,
    renamed: Vec<&'a Type>,
    path: Vec<TypeId>,
    extent: Extent,
}

fn invalid(error: apache_avro::Error) -> Error {
    Error::new(format!("the Avro schema is not valid: {error}"))
}

impl Outliner<'_> {
    fn any(&mut self, id: TypeId) -> Result<Schema> {
        let own = &self.avro[id];
        self.extent.add(1, self.path.len())?;
        if own.name.is_some() && self.path.contains(&id) {
            return self.name(own).map(|name| Schema::Ref { name });
        }
        self.path.push(id);
        let schema = match &own.shape {
            Shape::Null => Schema::Null,
            Shape::Boolean => Schema::Boolean,
            Shape::Int => Schema::Int,
            Shape::Long => Schema::Long,
            Shape::Float => Schema::Float,
            Shape::Double => Schema::Double,
            Shape::Bytes => Schema::Bytes,
            Shape::String => Schema::String,
            Shape::Fixed(size) => self.fixed(own, *size)?,
            Shape::Enum(symbols) => self.symbols(own, &symbols.all)?,
            Shape::Array(items) => Schema::Array(ArraySchema {
                items: self.any(*items)?.into(),
                attributes: Default::default(),
            }),
            Shape::Map(values) => Schema::Map(MapSchema {
                types: self.any(*values)?.into(),
                attributes: Default::default(),
            }),
            Shape::Record(fields) => self.record(own, fields)?,
            Shape::Union(branches) => self.union(branches)?,
        };
        self.path.pop();
        Ok(schema)
    }

    fn name(&self, own: &Type) -> Result<Name> {
        let renamed = self.renamed.iter().find(|new| new.answers_to(own));
        let parts = renamed.map_or(own, |new| new).label().split('.');
        Name::new(Vec::from_iter(parts.map(names::scrub)).join(".")).map_err(invalid)
    }

    fn fixed(&self, own: &Type, size: usize) -> Result<Schema> {
        let fixed = FixedSchema::builder().name(self.name(own)?).size(size);
        Ok(Schema::Fixed(fixed.build()))
    }

    fn symbols(&mut self, own: &Type, symbols: &[klamm_api::Text]) -> Result<Schema> {
        self.extent.add(symbols.len(), 0)?;
        let schema = EnumSchema::builder()
            .name(self.name(own)?)
            .symbols(symbols.iter().map(ToString::to_string).collect())
            .maybe_default(own.properties.text("default").map(ToString::to_string));
        Ok(Schema::Enum(schema.build()))
    }

    fn record(&mut self, own: &Type, fields: &[Field]) -> Result<Schema> {
        let mut outlined = Vec::with_capacity(fields.len());
        for field in fields {
            outlined.push(RecordField {
                schema: self.any(field.of)?,
                name: field.name.to_string(),
                aliases: field.aliases.iter().map(ToString::to_string).collect(),
                // The checker asks only whether there is one.
                default: field.default.as_ref().map(|_| serde_json::Value::Null),
                doc: None,
                custom_attributes: Default::default(),
            });
        }
        let record = RecordSchema::builder().name(self.name(own)?);
        Ok(Schema::Record(record.fields(outlined).build()))
    }

    fn union(&mut self, branches: &[TypeId]) -> Result<Schema> {
        let branches = branches.iter().map(|branch| self.any(*branch));
        Schema::union(branches.collect::<Result<_>>()?).map_err(invalid)
    }
}
