//! All that a comparison of two bodies leaves out.

use klamm_testkit::Request;
use serde_json::{Map, Value, json};

/// Fields of which only the JSON type is compared, each under the requests that start so.
const FIELDS: &[(&str, &str)] = &[
    // Each product names its own build.
    ("GET / ", "version"),
    ("GET / ", "commit"),
    // Addresses differ, and so may the choice of a worker.
    ("", "worker_id"),
    // A stack trace in Java, and a chain of causes in Klamm.
    ("", "trace"),
    // Klamm's texts are its own.
    ("", "documentation"),
    // These list the installed plugins, and Java has more.
    ("", "recommended_values"),
    // The time of day.
    ("", "last_modified"),
];

/// Settings that only Klamm has start with this.
const OWN_SETTINGS: &str = "klamm.";

/// Java lists this among a converter's settings, although only the worker can set it.
const INTERNAL_SETTING: &str = "converter.type";

/// Removes from a body what is not compared. Besides the above, that is the order of lists of
/// names and of settings, which Java takes from hash tables.
pub fn strip(request: &Request, body: Value) -> Value {
    let request = format!("{request} ");
    let applying = FIELDS.iter().filter(|(at, _)| request.starts_with(at));
    strip_fields(&applying.map(|(_, field)| *field).collect::<Vec<_>>(), body)
}

fn strip_fields(fields: &[&str], value: Value) -> Value {
    match value {
        Value::Object(object) => {
            let strip = |(key, value): (String, Value)| match fields.contains(&key.as_str()) {
                true => (key, type_of(&value)),
                false => (key, strip_fields(fields, value)),
            };
            Value::Object(object.into_iter().map(strip).collect())
        }
        Value::Array(mut items) if items.iter().all(Value::is_string) => {
            items.sort_by_key(Value::to_string);
            Value::Array(items)
        }
        Value::Array(items) if items.iter().all(|item| setting_name(item).is_some()) => {
            let mut settings = Map::new();
            for item in items {
                let name = setting_name(&item).unwrap_or_default().to_owned();
                if !name.starts_with(OWN_SETTINGS) && !name.ends_with(INTERNAL_SETTING) {
                    settings.insert(name, strip_fields(fields, item));
                }
            }
            if settings.is_empty() {
                json!([])
            } else {
                Value::Object(settings)
            }
        }
        Value::Array(items) => items.into_iter().map(|i| strip_fields(fields, i)).collect(),
        plain => plain,
    }
}

/// The name in a setting's definition, or in its entry of a validation.
fn setting_name(item: &Value) -> Option<&str> {
    let own = item.get("importance").and(item["name"].as_str());
    own.or(item["definition"]["name"].as_str())
        .or(item["value"]["name"].as_str())
}

fn type_of(value: &Value) -> Value {
    json!(match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    })
}
