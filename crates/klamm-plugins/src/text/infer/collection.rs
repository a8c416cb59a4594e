//! The one type for all items of an array or map in a header's text.

use klamm_api::{Data, Kind, Logical, Map, Schema, Value};

use crate::text::scalar::instant;

/// Items of several of these kinds all become the last one among them.
const WIDTHS: [Kind; 6] = [
    Kind::Int8,
    Kind::Int16,
    Kind::Int32,
    Kind::Int64,
    Kind::Float32,
    Kind::Float64,
];

pub(super) fn array(items: Vec<Data>) -> Option<Data> {
    let (schema, items) = unify(items)?;
    Some(Data::new(schema.map(Schema::array), items))
}

pub(super) fn map(keys: Vec<Data>, values: Vec<Data>) -> Option<Data> {
    if keys.iter().any(|key| key.value().is_null()) {
        return None;
    }
    let alike = widest(&keys).is_some();
    let (key_schema, keys) = unify(keys)?;
    let (value_schema, values) = if alike { unify(values)? } else { bare(values) };
    let schema = key_schema.zip(value_schema).map(|(k, v)| Schema::map(k, v));
    Some(Data::new(
        schema,
        Map::from_iter(keys.into_iter().zip(values)),
    ))
}

/// Gives nothing for a null among items of one type, because Java then leaves the whole text a string.
fn unify(items: Vec<Data>) -> Option<(Option<Schema>, Vec<Value>)> {
    let Some(model) = widest(&items) else {
        return Some(bare(items));
    };
    let (schema, kind) = (model.schema().cloned(), model.value().kind());
    let logical = model.value().logical();
    let widen = |item: Data| {
        let value = item.into_value();
        Some(match (kind?, logical, value.as_i64(), &value) {
            (.., Value::Null) => return None,
            (_, Some(Logical::Timestamp), ..) => instant(&value).map_or(value, Value::Timestamp),
            (Kind::Int16, None, Some(number), _) => Value::Int16(number as i16),
            (Kind::Int32, None, Some(number), _) => Value::Int32(number as i32),
            (Kind::Int64, None, Some(number), _) => Value::Int64(number),
            (Kind::Float32, _, Some(number), _) => Value::Float32(number as f64 as f32),
            (Kind::Float64, _, Some(number), _) => Value::Float64(number as f64),
            (Kind::Float64, .., Value::Float32(number)) => Value::Float64((*number).into()),
            _ => value,
        })
    };
    Some((schema, items.into_iter().map(widen).collect::<Option<_>>()?))
}

fn bare(items: Vec<Data>) -> (Option<Schema>, Vec<Value>) {
    (None, items.into_iter().map(Data::into_value).collect())
}

/// The last item of the kind that all the others widen to.
fn widest(items: &[Data]) -> Option<&Data> {
    let width = |item: &Data| WIDTHS.iter().position(|k| Some(*k) == item.value().kind());
    let mut items = items.iter().filter(|item| !item.value().is_null());
    let first = items.next()?;
    items.try_fold(first, |best, item| {
        let same = best.value().kind() == item.value().kind();
        let wider = same || width(item)? > width(best)?;
        Some(if wider { item } else { best })
    })
}
