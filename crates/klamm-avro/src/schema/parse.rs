//! From a schema's JSON to its table. Names and defaults are taken as they are, since older writers checked neither.

use std::collections::HashMap;

use klamm_api::{Error, Result, Text};

use super::{Avro, Field, Json, Members, Shape, Symbols, Type, TypeId, names};

impl Avro {
    /// `references` define the names that `text` uses, each after those that it needs itself.
    pub fn parse(text: &str, references: &[String]) -> Result<Self> {
        let mut parser = Parser::default();
        for reference in references {
            parser.any(Json::parse(reference)?, "")?;
        }
        let root = parser.any(Json::parse(text)?, "")?;
        let types = parser.types;
        Ok(Self { types, root })
    }
}

#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    named: HashMap<Text, TypeId>,
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("the Avro schema is not valid: {cause}"))
}

fn primitive(name: &str) -> Option<Shape> {
    use Shape::{Boolean, Bytes, Double, Float, Int, Long, Null, String};
    let all = [Null, Boolean, Int, Long, Float, Double, Bytes, String];
    all.into_iter().find(|shape| shape.name() == name)
}

fn take_text(members: &mut Members, key: &str) -> Result<Text> {
    match members.take(key) {
        Some(Json::Text(text)) => Ok(text),
        _ => Err(invalid(format_args!("\"{key}\" must be a string"))),
    }
}

fn take_array(members: &mut Members, key: &str) -> Result<Vec<Json>> {
    match members.take(key) {
        Some(Json::Array(items)) => Ok(items),
        _ => Err(invalid(format_args!("\"{key}\" must be an array"))),
    }
}

fn take_aliases(members: &mut Members, namespace: &str) -> Vec<Text> {
    let aliases = take_array(members, "aliases").unwrap_or_default();
    let qualify = |alias: &Text| names::qualify(alias, namespace).into();
    let aliases = aliases.iter().filter_map(Json::as_text);
    aliases.map(qualify).collect()
}

impl Parser {
    fn any(&mut self, json: Json, namespace: &str) -> Result<TypeId> {
        match json {
            Json::Text(name) => match primitive(&name) {
                Some(shape) => Ok(self.add(shape)),
                None => self.find(&name, namespace),
            },
            Json::Array(branches) => self.union(branches, namespace),
            Json::Object(members) => self.object(members, namespace),
            _ => Err(invalid("a type must be a string, an array or an object")),
        }
    }

    fn add(&mut self, shape: Shape) -> TypeId {
        self.types.push(Type {
            shape,
            ..Type::default()
        });
        self.types.len() - 1
    }

    fn find(&self, name: &str, namespace: &str) -> Result<TypeId> {
        let near = self.named.get(names::qualify(name, namespace).as_str());
        let found = near.or_else(|| self.named.get(name)).copied();
        found.ok_or_else(|| invalid(format_args!("the type {name} is not defined")))
    }

    fn union(&mut self, branches: Vec<Json>, namespace: &str) -> Result<TypeId> {
        let mut ids = Vec::with_capacity(branches.len());
        for branch in branches {
            let id = self.any(branch, namespace)?;
            if matches!(self.types[id].shape, Shape::Union(_)) {
                return Err(invalid("a union holds a union"));
            }
            ids.push(id);
        }
        Ok(self.add(Shape::Union(ids)))
    }

    fn object(&mut self, mut members: Members, namespace: &str) -> Result<TypeId> {
        let kind = match members.take("type").unwrap_or_default() {
            Json::Text(kind) => kind,
            inner => return self.any(inner, namespace),
        };
        let mut inner = |key| self.any(members.take(key).unwrap_or_default(), namespace);
        let id = match (kind.as_str(), primitive(&kind)) {
            (_, Some(shape)) => self.add(shape),
            ("array", _) => inner("items").map(|id| self.add(Shape::Array(id)))?,
            ("map", _) => inner("values").map(|id| self.add(Shape::Map(id)))?,
            ("record" | "error" | "enum" | "fixed", _) => {
                self.named(&kind, &mut members, namespace)?
            }
            _ => return self.find(&kind, namespace),
        };
        let own = &mut self.types[id];
        own.properties = members;
        if matches!(own.shape, Shape::Bytes | Shape::Fixed(_)) && own.logical() == Some("decimal") {
            own.scale = Some(own.properties.integer("scale").unwrap_or(0));
        }
        Ok(id)
    }

    fn named(&mut self, kind: &str, members: &mut Members, outer: &str) -> Result<TypeId> {
        let given = take_text(members, "namespace").ok();
        let name = take_text(members, "name")?;
        let name = Text::from(names::qualify(&name, given.as_deref().unwrap_or(outer)));
        let namespace = names::split(&name).0;
        // The name is known before the fields, which may use it. A reference may repeat another's definition.
        let id = self.add(Shape::Null);
        self.named.insert(name.clone(), id);
        self.types[id].shape = match kind {
            "fixed" => {
                let size = members.take("size").and_then(|size| size.as_integer());
                Shape::Fixed(size.ok_or_else(|| invalid(format_args!("{name} has no size")))?)
            }
            "enum" => {
                let symbols = take_array(members, "symbols")?;
                Shape::Enum(Symbols::new(symbols.iter().map(Json::to_text).collect()))
            }
            _ => Shape::Record(self.fields(take_array(members, "fields")?, namespace)?),
        };
        self.types[id].aliases = take_aliases(members, namespace);
        self.types[id].name = Some(name);
        Ok(id)
    }

    fn fields(&mut self, all: Vec<Json>, namespace: &str) -> Result<Vec<Field>> {
        let mut fields = Vec::with_capacity(all.len());
        for field in all {
            let Json::Object(mut members) = field else {
                return Err(invalid("a field must be an object"));
            };
            fields.push(Field {
                name: take_text(&mut members, "name")?,
                aliases: take_aliases(&mut members, ""),
                of: self.any(members.take("type").unwrap_or_default(), namespace)?,
                default: members.take("default"),
                properties: members,
            });
        }
        Ok(fields)
    }
}
