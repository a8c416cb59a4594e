//! Reading and writing YAML, and plain operations on its documents.

use serde::{Serialize, Serializer};
use serde_json::Value;

/// Keys that a reader looks for first. The others follow by name.
const FIRST: &str = "apiVersion kind metadata name namespace alias type class version replicas bootstrapServers \
    targetCluster sourceClusters mirrors sourceCluster sourceConnector checkpointConnector heartbeatConnector tasksMax";

/// The documents of a text, without the empty ones.
pub fn read(text: &str) -> Result<Vec<Value>, String> {
    // A snippet could show a secret.
    let options = serde_saphyr::options! { with_snippet: false, legacy_octal_numbers: true };
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(text, options)
        .map_err(|error| format!("not valid YAML: {error}"))?;
    Ok(documents.into_iter().filter(|own| !own.is_null()).collect())
}

pub fn write(documents: &[Value]) -> String {
    let text = |document| {
        let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
        serde_saphyr::to_string_with_options(&Ordered(document), options).expect("JSON is YAML")
    };
    Vec::from_iter(documents.iter().map(text)).join("---\n")
}

struct Ordered<'a>(&'a Value);

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Ordered)),
            Value::Object(fields) => {
                let mut fields =
                    Vec::from_iter(fields.iter().map(|(key, own)| (key, Ordered(own))));
                fields.sort_by_key(|(key, _)| {
                    FIRST
                        .split(' ')
                        .position(|own| own == *key)
                        .unwrap_or(usize::MAX)
                });
                serializer.collect_map(fields)
            }
            plain => plain.serialize(serializer),
        }
    }
}

/// Removes every field that is null, at any depth.
pub fn without_nulls(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| *item = without_nulls(item.take())),
        Value::Object(fields) => fields.retain(|_, field| {
            *field = without_nulls(field.take());
            !field.is_null()
        }),
        _ => {}
    }
    value
}

/// `base`, with the fields of `over` in place of its own. Nulls replace nothing.
pub fn merged(mut base: Value, over: Value) -> Value {
    match (base.as_object_mut(), over) {
        (_, Value::Null) => base,
        (Some(fields), Value::Object(others)) => {
            for (key, other) in others {
                let own = fields.remove(&key).unwrap_or_default();
                fields.insert(key, merged(own, other));
            }
            base
        }
        (_, other) => other,
    }
}

/// Removes a field of an object. A null counts as none.
pub fn take(object: &mut Value, key: &str) -> Option<Value> {
    object
        .as_object_mut()?
        .remove(key)
        .filter(|value| !value.is_null())
}

/// The items of a list, or nothing.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
