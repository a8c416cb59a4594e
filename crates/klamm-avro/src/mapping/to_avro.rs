//! From a Connect schema to the JSON of an Avro schema.

use std::collections::{HashMap, HashSet};

use klamm_api::{Error, Kind, Result, Schema};

use super::default::{self, null_comes_first};
use super::{
    CONNECT_PARAMETERS, ENUM, ENUM_DEFAULT, ENUM_DOC, FIELD_DOC, INTERNAL_TYPE, MAP_ENTRY, Options,
    RECORD_DOC, UNNAMED, fixed_size, has_text_keys, is_union, properties,
};
use crate::schema::{Extent, Json, Members, names};

pub fn to_avro(schema: &Schema, options: Options) -> Result<Json> {
    let mut writer = SchemaWriter {
        options,
        defined: HashMap::new(),
        taken: HashSet::new(),
        extent: Extent::default(),
    };
    let place = Place {
        namespace: "",
        depth: 0,
    };
    writer.any(schema, place)
}

struct SchemaWriter {
    options: Options,
    /// The named types so far, by the name that they asked for.
    defined: HashMap<String, Vec<Definition>>,
    taken: HashSet<String>,
    extent: Extent,
}

#[derive(Clone, Copy)]
struct Place<'a> {
    namespace: &'a str,
    depth: usize,
}

struct Definition {
    /// The name that it got.
    name: String,
    schema: Schema,
    /// All of its JSON but the name and the fields.
    traits: Members,
}

/// A named type, before it is known whether it is new.
struct Named {
    kind: &'static str,
    wanted: String,
    /// What stands between the name and the fields.
    head: Members,
    tail: Members,
}

fn typed(kind: &str) -> Members {
    Members::from_iter([("type", kind)])
}

impl SchemaWriter {
    fn any(&mut self, schema: &Schema, place: Place<'_>) -> Result<Json> {
        if is_union(schema) {
            let mut branches = Vec::from_iter(schema.is_optional().then(|| "null".into()));
            for field in schema.fields() {
                branches.push(self.required(field.schema(), place)?);
            }
            return Ok(Json::Array(branches));
        }
        let own = self.required(schema, place)?;
        Ok(match (schema.is_optional(), null_comes_first(schema)) {
            (false, _) => own,
            (true, true) => Json::Array(vec!["null".into(), own]),
            (true, false) => Json::Array(vec![own, "null".into()]),
        })
    }

    /// The type of the schema's values other than null.
    fn required(&mut self, schema: &Schema, mut place: Place<'_>) -> Result<Json> {
        place.depth += 1;
        self.extent.add(1, place.depth)?;
        if is_union(schema) {
            return Err(Error::new("a union cannot hold a union"));
        }
        let mut own = match (schema.kind(), schema.items()) {
            (Kind::Struct, _) => return self.record(schema, place),
            (Kind::Array | Kind::Map, Some(items)) => self.container(schema, items, place)?,
            (Kind::Text, _) if self.options.enhanced && schema.parameter(ENUM).is_some() => {
                return self.symbols(schema, place);
            }
            (Kind::Bytes, _) => match fixed_size(schema)? {
                Some(size) => return self.fixed(schema, size, place),
                None => typed("bytes"),
            },
            (kind, _) => typed(primitive(kind)?),
        };
        own.append(properties::of(schema, self.options)?);
        Ok(match own.iter().len() {
            1 => own.take("type").unwrap_or_default(),
            _ => own.into(),
        })
    }

    fn container(&mut self, schema: &Schema, items: &Schema, place: Place<'_>) -> Result<Members> {
        let (kind, key, inner) = match schema.keys() {
            None => ("array", "items", self.any(items, place)?),
            Some(_) if has_text_keys(schema) => ("map", "values", self.any(items, place)?),
            Some(keys) => ("array", "items", self.entry(schema, keys, items, place)?),
        };
        let mut own = typed(kind);
        own.add(key, inner);
        Ok(own)
    }

    fn entry(
        &mut self,
        map: &Schema,
        keys: &Schema,
        items: &Schema,
        place: Place<'_>,
    ) -> Result<Json> {
        let named = Named {
            kind: "record",
            wanted: self.full_name(map.name().unwrap_or(MAP_ENTRY))?,
            head: Members::default(),
            tail: Members::default(),
        };
        self.define(named, map, place, &[("key", keys), ("value", items)])
    }

    fn record(&mut self, schema: &Schema, place: Place<'_>) -> Result<Json> {
        let named = Named {
            kind: "record",
            wanted: self.full_name(schema.name().unwrap_or(UNNAMED))?,
            head: Members::from_iter(schema.parameter(RECORD_DOC).map(|doc| ("doc", doc))),
            tail: properties::of(schema, self.options)?,
        };
        let fields = schema.fields().iter();
        let fields = Vec::from_iter(fields.map(|field| (field.name().as_str(), field.schema())));
        self.define(named, schema, place, &fields)
    }

    fn symbols(&mut self, schema: &Schema, place: Place<'_>) -> Result<Json> {
        let name = schema.parameter(ENUM).unwrap_or_default();
        let about = |prefix| schema.parameter(&format!("{prefix}{}", names::split(name).1));
        let symbols = schema.parameters().map(|(name, _)| name);
        let symbols = symbols.filter_map(|name| name.strip_prefix(ENUM)?.strip_prefix('.'));
        let mut head = Members::default();
        head.add_some("doc", about(ENUM_DOC));
        head.add("symbols", Json::Array(symbols.map(Json::from).collect()));
        head.add_some("default", about(ENUM_DEFAULT));
        let named = Named {
            kind: "enum",
            wanted: self.full_name(name)?,
            head,
            tail: properties::of(schema, self.options)?,
        };
        self.define(named, schema, place, &[])
    }

    fn fixed(&mut self, schema: &Schema, size: usize, place: Place<'_>) -> Result<Json> {
        let named = Named {
            kind: "fixed",
            wanted: self.full_name(schema.name().unwrap_or(UNNAMED))?,
            head: Members::from_iter([("size", size as i64)]),
            tail: properties::of(schema, self.options)?,
        };
        self.define(named, schema, place, &[])
    }

    /// Refers to an equal type, or defines this one. If its name is taken, it gets a number.
    fn define(
        &mut self,
        mut named: Named,
        schema: &Schema,
        place: Place<'_>,
        fields: &[(&str, &Schema)],
    ) -> Result<Json> {
        if let Some(earlier) = self.earlier(&named, schema) {
            let (namespace, short) = names::split(&earlier.name);
            let near = namespace == place.namespace;
            return Ok(if near { short } else { &earlier.name }.into());
        }
        let name = self.claim(&named, schema);
        let (namespace, short) = names::split(&name);
        let mut own = typed(named.kind);
        own.add("name", short);
        own.add_some(
            "namespace",
            Some(namespace).filter(|it| *it != place.namespace),
        );
        own.append(named.head);
        if named.kind == "record" {
            let inside = Place { namespace, ..place };
            own.add("fields", self.fields(schema, fields, inside)?);
        }
        if schema.kind() == Kind::Map && name != MAP_ENTRY {
            named.tail.add(INTERNAL_TYPE, "MapEntry");
        }
        own.append(named.tail);
        Ok(own.into())
    }

    fn earlier(&self, named: &Named, schema: &Schema) -> Option<&Definition> {
        let traits = named.traits(schema);
        let same = |own: &&Definition| own.traits == traits && parts(&own.schema) == parts(schema);
        self.defined.get(&named.wanted)?.iter().find(same)
    }

    fn claim(&mut self, named: &Named, schema: &Schema) -> String {
        let siblings = self.defined.entry(named.wanted.clone()).or_default();
        let (mut name, mut number) = (named.wanted.clone(), siblings.len().max(1));
        while !self.taken.insert(name.clone()) {
            number += 1;
            name = format!("{}{number}", named.wanted);
        }
        siblings.push(Definition {
            name: name.clone(),
            schema: schema.clone(),
            traits: named.traits(schema),
        });
        name
    }

    fn fields(&mut self, owner: &Schema, all: &[(&str, &Schema)], at: Place<'_>) -> Result<Json> {
        let (mut fields, mut seen) = (Vec::new(), HashSet::new());
        for (name, schema) in all {
            let within = |error: Error| error.context(format_args!("field {name}"));
            let clean = self.name(name)?;
            let mut field = Members::from_iter([("name", clean.as_str())]);
            if !seen.insert(clean) {
                return Err(within(Error::new("another field is scrubbed to this name")));
            }
            field.add("type", self.any(schema, at).map_err(within)?);
            field.add_some("doc", owner.parameter(&format!("{FIELD_DOC}{name}")));
            let default = match default::spell(schema, self.options).map_err(within)? {
                Some(own) => own.suits_field.then_some(own.json),
                None => schema.is_optional().then_some(Json::Null),
            };
            field.add_some("default", default);
            field.add_some(CONNECT_PARAMETERS, self.own_parameters(schema));
            fields.push(field.into());
        }
        Ok(Json::Array(fields))
    }

    /// The parameters of a field whose named type was defined with others.
    fn own_parameters(&self, schema: &Schema) -> Option<Members> {
        let name = schema.name().filter(|_| self.options.metadata)?;
        let siblings = self.defined.get(&self.full_name(name).ok()?)?;
        let parameters = properties::parameters(schema);
        let differs = |own: &Definition| properties::parameters(&own.schema) != parameters;
        let mut alike = siblings.iter().filter(|own| {
            parts(&own.schema) == parts(schema) && own.schema.scale() == schema.scale()
        });
        alike.any(differs).then_some(parameters)?
    }

    fn full_name(&self, name: &str) -> Result<String> {
        let parts: Result<Vec<_>> = name.split('.').map(|part| self.name(part)).collect();
        Ok(parts?.join("."))
    }

    fn name(&self, name: &str) -> Result<String> {
        match self.options.scrub {
            _ if name.is_empty() => Err(Error::new("Avro allows no empty name")),
            true => Ok(names::scrub(name)),
            false if names::is_valid(name) => Ok(name.into()),
            false => Err(Error::new(format!(
                "Avro does not allow the name {name:?}; set scrub.invalid.names=true"
            ))),
        }
    }
}

impl Named {
    /// A type with a name of its own stays the same type whatever its parameters.
    fn traits(&self, schema: &Schema) -> Members {
        let mut traits = typed(self.kind);
        traits.append(self.head.clone());
        traits.append(self.tail.clone());
        if schema.name().is_some() {
            traits.take(CONNECT_PARAMETERS);
        }
        traits
    }
}

fn parts(schema: &Schema) -> impl PartialEq {
    (schema.fields(), schema.keys(), schema.items())
}

fn primitive(kind: Kind) -> Result<&'static str> {
    Ok(match kind {
        Kind::Boolean => "boolean",
        Kind::Int8 | Kind::Int16 | Kind::Int32 => "int",
        Kind::Int64 => "long",
        Kind::Float32 => "float",
        Kind::Float64 => "double",
        Kind::Text => "string",
        _ => return Err(Error::new(format!("Avro has no type for {kind}"))),
    })
}
