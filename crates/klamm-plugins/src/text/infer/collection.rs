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

/// Gives nothing for a null among items of one type, because Java then leaves the whole text a string.
pub(super) fn array(items: Vec<Data>) -> Option<Data> {
    let common = Common::of(&items);
    let widen = |item: Data| widen(common.as_ref(), item.into_value());
    let items = items.into_iter().map(widen).collect::<Option<Vec<_>>>()?;
    let schema = common.and_then(|own| own.schema).map(Schema::array);
    Some(Data::new(schema, items))
}

/// Values are widened only if the keys have one type.
pub(super) fn map(keys: Vec<Data>, values: Vec<Data>) -> Option<Data> {
    if keys.iter().any(|key| key.value().is_null()) {
        return None;
    }
    let of_keys = Common::of(&keys);
    let of_values = Common::of(&values).filter(|_| of_keys.is_some());
    let [keys, values] = [keys, values].map(|all| all.into_iter().map(Data::into_value));
    let widen = |(key, value)| {
        Some((
            widen(of_keys.as_ref(), key)?,
            widen(of_values.as_ref(), value)?,
        ))
    };
    let entries = Map::from_iter(keys.zip(values)).into_iter();
    let map = entries.map(widen).collect::<Option<Map>>()?;
    let schemas = of_keys
        .zip(of_values)
        .and_then(|(keys, values)| keys.schema.zip(values.schema));
    Some(Data::new(
        schemas.map(|(keys, values)| Schema::map(keys, values)),
        map,
    ))
}

struct Common {
    kind: Kind,
    /// A collection may have none.
    schema: Option<Schema>,
}

impl Common {
    fn of(items: &[Data]) -> Option<Self> {
        let model = widest(items)?;
        let (kind, schema) = (model.value().kind()?, model.schema().cloned());
        Some(Self { kind, schema })
    }
}

fn widen(common: Option<&Common>, value: Value) -> Option<Value> {
    let Some(Common { kind, schema }) = common else {
        return Some(value);
    };
    let logical = schema.as_ref().and_then(Schema::logical);
    Some(match (kind, logical, value.as_i64(), &value) {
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
