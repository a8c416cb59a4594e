//! From a default, which a schema holds as JSON, to bytes.

use super::output::Output;
use crate::schema::{Avro, Extent, Json, Shape, TypeId};

/// `None` if the default does not fit the type. `extent` bounds the work, since defaults can hold other defaults.
pub fn default_bytes(avro: &Avro, id: TypeId, json: &Json, extent: &mut Extent) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    Defaults { avro, extent }
        .write(&mut out, id, json, 0)
        .ok()?;
    Some(out)
}

struct Defaults<'a> {
    avro: &'a Avro,
    extent: &'a mut Extent,
}

struct Misfit;

impl Defaults<'_> {
    fn write(
        &mut self,
        out: &mut Vec<u8>,
        id: TypeId,
        json: &Json,
        depth: usize,
    ) -> Result<(), Misfit> {
        let parts = 1 + json.as_text().map_or(0, |text| text.len() / 64);
        self.extent.add(parts, depth).map_err(|_| Misfit)?;
        let depth = depth + 1;
        match (&self.avro[id].shape, json) {
            (Shape::Union(branches), _) => {
                let start = out.len();
                let mut fits = |(index, branch): (usize, &TypeId)| {
                    out.truncate(start);
                    out.count(index);
                    self.write(out, *branch, json, depth).is_ok()
                };
                let found = branches.iter().enumerate().any(&mut fits);
                found.then_some(()).ok_or(Misfit)
            }
            (Shape::Array(of), Json::Array(items)) => {
                out.items(items.iter(), |out, item| self.write(out, *of, item, depth))
            }
            (Shape::Map(of), Json::Object(members)) => {
                out.items(members.iter(), |out, (key, item)| {
                    out.sized(key.as_bytes());
                    self.write(out, *of, item, depth)
                })
            }
            (Shape::Record(fields), Json::Object(members)) => fields.iter().try_for_each(|field| {
                let value = members.get(&field.name).or(field.default.as_ref());
                self.write(out, field.of, value.ok_or(Misfit)?, depth)
            }),
            // `connect.default` spells a map's entry as a pair.
            (Shape::Record(_), Json::Array(pair)) if pair.len() == 2 => {
                let types = self.avro.entry_types(id).map_err(|_| Misfit)?;
                let mut pair = types.into_iter().zip(pair);
                pair.try_for_each(|(of, value)| self.write(out, of, value, depth))
            }
            (shape, _) => scalar(out, shape, json).ok_or(Misfit),
        }
    }
}

fn scalar(out: &mut Vec<u8>, shape: &Shape, json: &Json) -> Option<()> {
    let float = || match json {
        Json::Number(number) => number.as_f64(),
        Json::Text(text) => text.parse().ok().filter(|it: &f64| !it.is_finite()),
        _ => None,
    };
    let bytes = || -> Option<Vec<u8>> {
        let characters = json.as_text()?.chars();
        characters.map(|own| own.try_into().ok()).collect()
    };
    match (shape, json) {
        (Shape::Null, Json::Null) => {}
        (Shape::Boolean, Json::Boolean(flag)) => out.push((*flag).into()),
        (Shape::Int, _) => out.long(json.as_integer::<i32>()?.into()),
        (Shape::Long, _) => out.long(json.as_integer()?),
        (Shape::Float, _) => out.extend((float()? as f32).to_le_bytes()),
        (Shape::Double, _) => out.extend(float()?.to_le_bytes()),
        (Shape::String, Json::Text(text)) => out.sized(text.as_bytes()),
        (Shape::Bytes, _) => out.sized(&bytes()?),
        (Shape::Fixed(size), _) => out.extend(bytes().filter(|own| own.len() == *size)?),
        (Shape::Enum(symbols), Json::Text(text)) => out.count(symbols.place_of(text)?),
        _ => return None,
    }
    Some(())
}
