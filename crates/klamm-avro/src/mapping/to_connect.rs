//! From an Avro schema to a Connect schema.

use klamm_api::{Bytes, Error, Kind, Logical, Result, Schema, Text};

use super::{
    CONNECT_DEFAULT, CONNECT_DOC, CONNECT_NAME, CONNECT_PARAMETERS, CONNECT_TYPE, CONNECT_VERSION,
    ENUM, ENUM_DEFAULT, ENUM_DOC, FIELD_DEFAULT, FIELD_DOC, FIXED_SIZE, INTERNAL_TYPE, MAP_ENTRY,
    OTHER_LOGICAL, Options, PRECISION, RECORD_DOC, SHARED_PREFIX, UNION, UNNAMED, USUAL_PRECISION,
};
use crate::datum::{Input, decode, default_bytes};
use crate::schema::{Avro, Extent, Field, Json, Members, Shape, Type, TypeId, names};

/// `None` if a type holds itself, which no Connect schema can.
pub fn to_connect(avro: &Avro, options: Options) -> Result<Option<Schema>> {
    let mut reader = SchemaReader {
        avro,
        options,
        path: Vec::new(),
        recursive: false,
        extent: Extent::default(),
    };
    match reader.any(avro.root) {
        Err(_) if reader.recursive => Ok(None),
        schema => schema.map(Some),
    }
}

struct SchemaReader<'a> {
    avro: &'a Avro,
    options: Options,
    path: Vec<TypeId>,
    recursive: bool,
    extent: Extent,
}

type Parameters = Vec<(Text, Text)>;

impl SchemaReader<'_> {
    fn any(&mut self, id: TypeId) -> Result<Schema> {
        if self.path.contains(&id) {
            self.recursive = true;
            return Err(Error::new("the schema is recursive"));
        }
        self.extent.add(1, self.path.len())?;
        self.path.push(id);
        let own = &self.avro[id];
        let bare = match &own.shape {
            Shape::Union(branches) => self.union(branches),
            Shape::Record(fields) => self.record(fields),
            Shape::Array(items) => self.array(*items),
            Shape::Map(values) => self.any(*values).map(|it| Schema::map(Schema::TEXT, it)),
            _ => scalar(own),
        }?;
        self.path.pop();
        self.describe(bare, id)
    }

    fn union(&mut self, branches: &[TypeId]) -> Result<Schema> {
        let optional = branches.iter().any(|id| self.avro.is_null(*id));
        if let Some(only) = self.avro.only_branch(branches) {
            return Ok(self.any(only)?.with_optional(optional));
        }
        let mut fields = Vec::new();
        for id in branches.iter().filter(|id| !self.avro.is_null(**id)) {
            let name = match (self.avro[*id].label(), self.options.enhanced) {
                (full, true) => full,
                (full, false) => names::split(full).1,
            };
            fields.push((name, self.any(*id)?.optional()));
        }
        let hint = "two branches of a union share a name; set enhanced.avro.schema.support=true";
        let union = Schema::structure(fields).map_err(|error| error.context(hint))?;
        Ok(union.with_name(UNION).with_optional(optional))
    }

    fn array(&mut self, items: TypeId) -> Result<Schema> {
        let own = &self.avro[items];
        let marked = own.properties.text(INTERNAL_TYPE);
        if own.label() != MAP_ENTRY && marked.is_none_or(|kind| kind != "MapEntry") {
            return self.any(items).map(Schema::array);
        }
        let [key, value] = self.avro.entry_types(items)?;
        Ok(Schema::map(self.any(key)?, self.any(value)?))
    }

    fn record(&mut self, fields: &[Field]) -> Result<Schema> {
        let mut all = Vec::with_capacity(fields.len());
        for field in fields {
            let schema = self.any(field.of).and_then(|it| self.as_field(it, field));
            let within = |error: Error| error.context(format_args!("field {}", field.name));
            all.push((field.name.clone(), schema.map_err(within)?));
        }
        Schema::structure(all)
    }

    /// Adds what a field says about its type.
    fn as_field(&mut self, mut schema: Schema, field: &Field) -> Result<Schema> {
        let own = &self.avro[field.of];
        // With a default, the nulls of an optional field would turn into it further on.
        let nullable =
            matches!(&own.shape, Shape::Union(all) if self.avro.only_branch(all).is_some());
        let is_new = |json: &&Json| own.properties.get(CONNECT_DEFAULT) != Some(json);
        let default = field.default.as_ref().filter(is_new).filter(|_| !nullable);
        if let Some(with) = default.and_then(|json| self.with_default(&schema, field.of, json)) {
            schema = match self.options.metadata && schema.default_value().is_none() {
                true => with.with_parameter(FIELD_DEFAULT, "true"),
                false => with,
            };
        }
        let parameters = self.connect_parameters(&field.properties);
        self.with_parameters(schema, parameters)
    }

    /// Adds what a type's names and properties say.
    fn describe(&mut self, mut schema: Schema, id: TypeId) -> Result<Schema> {
        let own = &self.avro[id];
        if matches!(own.shape, Shape::Union(_)) {
            return Ok(schema);
        }
        let properties = &own.properties;
        if let Some(doc) = properties
            .text(CONNECT_DOC)
            .filter(|_| self.options.metadata)
        {
            schema = schema.with_doc(doc.clone());
        }
        if let Some(version) = properties.integer(CONNECT_VERSION) {
            schema = schema.with_version(version);
        }
        let name = properties.text(CONNECT_NAME).or(own.name.as_ref());
        if let Some(name) = name.filter(|name| !name.starts_with(UNNAMED))
            && schema.logical().is_none()
        {
            schema = schema.with_name(name.clone());
        }
        let parameters = self.parameters(own, &schema);
        schema = self.with_parameters(schema, parameters)?;
        check_logical(&schema)?;
        let default = properties.get(CONNECT_DEFAULT);
        let with = default.and_then(|json| self.with_default(&schema, id, json));
        Ok(with.unwrap_or(schema))
    }

    fn parameters(&self, own: &Type, schema: &Schema) -> Parameters {
        let mut all = Parameters::new();
        let mut add =
            |name: String, value: Option<Text>| all.extend(value.map(|v| (name.into(), v)));
        let about = |of: &Members, key| of.text(key).filter(|_| self.options.metadata).cloned();
        if own.scale.is_some() {
            let precision = own.properties.integer::<i64>("precision");
            let unusual = precision.filter(|digits| *digits != USUAL_PRECISION);
            add(PRECISION.into(), unusual.map(|it| it.to_string().into()));
        }
        match &own.shape {
            Shape::Fixed(size) => add(FIXED_SIZE.into(), Some(size.to_string().into())),
            Shape::Record(fields) => {
                add(RECORD_DOC.into(), about(&own.properties, "doc"));
                for field in fields {
                    let doc = about(&field.properties, "doc");
                    add(format!("{FIELD_DOC}{}", field.name), doc);
                }
            }
            Shape::Enum(symbols) => {
                let short = names::split(own.label()).1;
                add(format!("{ENUM_DOC}{short}"), about(&own.properties, "doc"));
                let default = about(&own.properties, "default");
                add(format!("{ENUM_DEFAULT}{short}"), default);
                add(ENUM.into(), own.name.clone());
                for symbol in &symbols.all {
                    add(format!("{ENUM}.{symbol}"), Some(symbol.clone()));
                }
            }
            _ => {}
        }
        if self.options.enhanced && schema.logical().is_none() {
            add(OTHER_LOGICAL.into(), own.logical().map(Text::from));
        }
        all.extend(self.connect_parameters(&own.properties));
        let shared = own.properties.iter();
        let shared = shared.filter(|(name, _)| name.starts_with(SHARED_PREFIX));
        all.extend(shared.map(|(name, value)| (name.clone(), value.to_text())));
        all
    }

    fn connect_parameters(&self, properties: &Members) -> Parameters {
        let given = properties.get(CONNECT_PARAMETERS).and_then(Json::as_object);
        let given = given.filter(|_| self.options.metadata).into_iter();
        let all = given.flat_map(Members::iter);
        all.map(|(name, it)| (name.clone(), it.to_text())).collect()
    }

    fn with_parameters(&mut self, schema: Schema, all: Parameters) -> Result<Schema> {
        // Setting one looks at all the others.
        let count = all.len();
        self.extent.add(count * (1 + count / 1024), 0)?;
        let set = |schema: Schema, (name, value)| schema.with_parameter(name, value);
        Ok(all.into_iter().fold(schema, set))
    }

    /// `None` for a default that is null or does not fit, which Confluent's converter ignores too.
    fn with_default(&mut self, schema: &Schema, id: TypeId, json: &Json) -> Option<Schema> {
        let bytes = Bytes::from(default_bytes(self.avro, id, json, &mut self.extent)?);
        let mut input = Input::new(&bytes, 0, false);
        let value = decode(&mut input, self.avro, id, Some(schema)).ok()?;
        (!value.is_null()).then(|| schema.clone().with_default(value))
    }
}

fn scalar(own: &Type) -> Result<Schema> {
    let narrow = own.properties.text(CONNECT_TYPE).map(Text::as_str);
    Ok(match (&own.shape, own.logical(), narrow) {
        (Shape::Boolean, ..) => Schema::BOOLEAN,
        (Shape::Int, Some("date"), _) => Schema::date(),
        (Shape::Int, Some("time-millis"), _) => Schema::time(),
        (Shape::Int, _, Some("int8")) => Schema::INT8,
        (Shape::Int, _, Some("int16")) => Schema::INT16,
        (Shape::Int, ..) => Schema::INT32,
        (Shape::Long, Some("timestamp-millis"), _) => Schema::timestamp(),
        (Shape::Long, ..) => Schema::INT64,
        (Shape::Float, ..) => Schema::FLOAT32,
        (Shape::Double, ..) => Schema::FLOAT64,
        (Shape::String | Shape::Enum(_), ..) => Schema::TEXT,
        (Shape::Bytes | Shape::Fixed(_), ..) => own.scale.map_or(Schema::BYTES, Schema::decimal),
        _ => {
            return Err(Error::new(
                "Connect has no type for a null that is not one branch of a union",
            ));
        }
    })
}

/// `connect.name` alone can make a type a logical one.
fn check_logical(schema: &Schema) -> Result<()> {
    let fits = match schema.logical() {
        None => true,
        Some(Logical::Decimal) => schema.kind() == Kind::Bytes && schema.scale().is_some(),
        Some(Logical::Timestamp) => schema.kind() == Kind::Int64,
        Some(_) => schema.kind() == Kind::Int32,
    };
    let (name, kind) = (schema.name().unwrap_or_default(), schema.kind());
    fits.then_some(())
        .ok_or_else(|| Error::new(format!("this {kind} cannot be a {name}")))
}
