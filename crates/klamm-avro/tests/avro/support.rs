//! Converters, values, and a mock registry for schemas that need no real one.

use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use klamm_api::{Bytes, Converter, Data, Part, Result, Schema, Settings, Struct, Value};
use klamm_avro::AvroConverter;
use klamm_testkit::{Answer, Gate, Visit};
use serde_json::{Value as Json, json};

pub type Keys<'a> = &'a [(&'a str, &'a str)];

pub fn try_converter(part: Part, url: &str, keys: Keys<'_>) -> Result<AvroConverter> {
    let mut settings = Settings::from_iter([("schema.registry.url", url)]);
    settings.extend(keys.iter().copied());
    let mut converter = AvroConverter::default();
    converter.configure(part, &settings).map(|()| converter)
}

#[track_caller]
pub fn converter(url: &str, keys: Keys<'_>) -> AvroConverter {
    try_converter(Part::Value, url, keys).unwrap()
}

pub trait Convert: Converter {
    #[track_caller]
    fn write(&mut self, topic: &str, data: &Data) -> Bytes {
        self.serialize(topic, data).unwrap().unwrap()
    }

    #[track_caller]
    fn read(&mut self, topic: &str, bytes: &Bytes) -> Data {
        self.deserialize(topic, Some(bytes)).unwrap()
    }
}

impl Convert for AvroConverter {}

/// Asserts that a record failed for good, with all these words.
#[track_caller]
pub fn assert_refused<T: Debug>(outcome: Result<T>, words: &[&str]) {
    let error = outcome.unwrap_err();
    assert!(!error.is_retriable(), "{error}");
    let message = error.to_string();
    assert!(words.iter().all(|it| message.contains(it)), "{message}");
}

/// Asserts an outage, and returns its message.
#[track_caller]
pub fn assert_outage<T: Debug>(outcome: Result<T>, word: &str) -> String {
    let error = outcome.unwrap_err();
    assert!(error.is_outage(), "{error}");
    assert!(error.to_string().contains(word), "{error}");
    error.to_string()
}

/// Asserts equality, and shows only the innermost part that differs.
#[track_caller]
pub fn assert_same(found: &Json, expected: &Json, case: &str) {
    match (found, expected) {
        (Json::Array(found), Json::Array(expected)) if found.len() == expected.len() => {
            for (found, expected) in found.iter().zip(expected) {
                assert_same(found, expected, case);
            }
        }
        (Json::Object(found), Json::Object(expected)) if found.keys().eq(expected.keys()) => {
            for (found, expected) in found.values().zip(expected.values()) {
                assert_same(found, expected, case);
            }
        }
        _ => assert!(found == expected, "{case}: {found} is not {expected}"),
    }
}

/// Tests take turns at the real registry, which may answer 500 to two registrations at once.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn structure<const N: usize>(fields: [(&str, Schema); N]) -> Schema {
    Schema::structure(fields).unwrap()
}

pub fn row<const N: usize>(schema: &Schema, values: [Value; N]) -> Struct {
    Struct::from_values(schema.clone(), values.into()).unwrap()
}

pub fn record(name: &str, fields: &[(&str, Json)]) -> Json {
    let field = |(name, of): &(&str, Json)| json!({"name": name, "type": of});
    json!({"type": "record", "name": name, "fields": Vec::from_iter(fields.iter().map(field))})
}

pub fn frame(id: i32, datum: &[u8]) -> Bytes {
    [&[0][..], &id.to_be_bytes(), datum].concat().into()
}

pub fn id_of(record: &[u8]) -> i32 {
    i32::from_be_bytes(record[1..5].try_into().unwrap())
}

/// A registry that takes any text as a schema, and whose latest schema is the last.
pub struct Mock {
    pub gate: Gate,
    schemas: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    pub fn new() -> Self {
        let schemas = Arc::new(Mutex::new(Vec::new()));
        let shared = schemas.clone();
        let gate = Gate::new(move |visit| answer(visit, &mut shared.lock().unwrap()));
        Self { gate, schemas }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.gate.address())
    }

    #[track_caller]
    pub fn converter(&self, keys: Keys<'_>) -> AvroConverter {
        converter(&self.url(), keys)
    }

    pub fn add(&self, schema: impl ToString) -> i32 {
        let mut all = self.schemas.lock().unwrap();
        all.push(schema.to_string());
        all.len() as i32
    }

    /// The text of the schema that `record` was written with.
    pub fn schema_of(&self, record: &[u8]) -> String {
        self.schemas.lock().unwrap()[id_of(record) as usize - 1].clone()
    }
}

fn answer(visit: &Visit, schemas: &mut Vec<String>) -> Answer {
    let path = visit.path.split('?').next().unwrap();
    let id = match path.rsplit_once('/').unwrap() {
        ("/schemas/ids", id) => id.parse().unwrap_or(0),
        (_, "latest") => schemas.len(),
        (_, "versions") => {
            let body: Json = serde_json::from_str(&visit.body).unwrap();
            schemas.push(body["schema"].as_str().unwrap().into());
            schemas.len()
        }
        _ => 0,
    };
    match id.checked_sub(1).and_then(|place| schemas.get(place)) {
        Some(schema) => Answer::Reply(200, json!({"id": id, "schema": schema}).to_string()),
        None => Answer::Reply(
            404,
            json!({"error_code": 40403, "message": "None"}).to_string(),
        ),
    }
}
