//! Confluent's registry API.

mod access;
mod http;
mod keys;
mod trust;

use std::collections::HashSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use klamm_api::{Error, Result, Settings};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use self::http::Http;
use crate::cache::Cache;
use crate::schema::Avro;

/// For all requests of one record together. By default the worker gives a call 30 s.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// How many schemas one schema may draw on, how deep, and how many bytes they may have together.
const MAX_REFERENCES: usize = 1000;
const MAX_REFERENCE_DEPTH: usize = 100;
const MAX_REFERENCED_BYTES: usize = 16 << 20;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Registry {
    http: Http,
    by_id: Cache<(i32, Option<String>), Rc<Registered>>,
    /// A schema with many references may take several attempts, each of which gets further.
    referenced: Cache<(String, i32), Rc<Stored>>,
}

/// The requests for one record, which share a deadline.
pub struct Session<'a> {
    registry: &'a mut Registry,
    deadline: Instant,
}

pub struct Registered {
    pub avro: Rc<Avro>,
    stored: Stored,
}

pub struct Latest {
    pub id: i32,
    pub version: Option<i32>,
    pub avro: Rc<Avro>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
    rule_set: Option<serde_json::Map<String, Json>>,
}

#[derive(Deserialize, Serialize)]
struct Reference {
    name: String,
    subject: String,
    version: i32,
}

#[derive(Deserialize)]
struct Numbers {
    id: i32,
    version: Option<i32>,
}

/// The texts that a schema draws on, each after those that it needs.
#[derive(Default)]
struct Gathered {
    texts: Vec<String>,
    seen: HashSet<(String, i32)>,
    bytes: usize,
}

impl Registry {
    /// Opens no connection.
    pub fn new(settings: &Settings, capacity: usize) -> Result<Self> {
        Ok(Self {
            http: Http::new(settings)?,
            by_id: Cache::new(capacity, None),
            referenced: Cache::new(capacity, None),
        })
    }

    pub fn session(&mut self) -> Session<'_> {
        Session {
            registry: self,
            deadline: Instant::now() + TIME_LIMIT,
        }
    }
}

impl Session<'_> {
    pub fn register(&mut self, subject: &str, schema: &str, normalize: bool) -> Result<i32> {
        let path = format!("{}/versions?normalize={normalize}", path_of(subject));
        let reply = self.post(&path, &json!({"schema": schema}));
        let failed = |error: Error| error.context(format_args!("registering under {subject}"));
        Ok(reply.map_err(failed)?.id)
    }

    pub fn id_of(&mut self, subject: &str, schema: &str, normalize: bool) -> Result<i32> {
        let path = format!("{}?normalize={normalize}", path_of(subject));
        let reply = self.post(&path, &json!({"schema": schema}));
        let failed = |error: Error| error.context(format_args!("finding the schema in {subject}"));
        Ok(reply.map_err(failed)?.id)
    }

    /// `None` if the subject lacks the schema, as that of a mirrored topic does.
    pub fn version_of(&mut self, subject: &str, schema: &Registered) -> Result<Option<i32>> {
        let Stored {
            schema, references, ..
        } = &schema.stored;
        let mut body = json!({"schema": schema});
        if references.as_ref().is_some_and(|all| !all.is_empty()) {
            body["references"] = json!(references);
        }
        match self.post(&format!("{}?deleted=true", path_of(subject)), &body) {
            Ok(found) => Ok(found.version),
            Err(error) if error.is_outage() => Err(error),
            Err(_) => Ok(None),
        }
    }

    /// A registry with contexts finds the id through the `subject`.
    pub fn by_id(&mut self, id: i32, subject: Option<&str>) -> Result<Rc<Registered>> {
        let query = subject.map(|own| format!("?subject={}", utf8_percent_encode(own, ESCAPED)));
        let path = format!("/schemas/ids/{id}{}", query.unwrap_or_default());
        let (registry, deadline) = (&mut *self.registry, self.deadline);
        let mut fetcher = Fetcher {
            http: &mut registry.http,
            referenced: &mut registry.referenced,
            deadline,
        };
        registry.by_id.get_or((id, subject.map(Into::into)), || {
            let stored = parse(&fetcher.http.call(&path, None, deadline)?)?;
            let avro = fetcher.compile(&stored)?;
            Ok(Rc::new(Registered { avro, stored }))
        })
    }

    pub fn latest(&mut self, subject: &str) -> Result<Latest> {
        let mut fetcher = Fetcher {
            http: &mut self.registry.http,
            referenced: &mut self.registry.referenced,
            deadline: self.deadline,
        };
        let path = format!("{}/versions/latest", path_of(subject));
        let reply = fetcher.http.call(&path, None, self.deadline);
        let latest = reply.and_then(|reply| {
            let Numbers { id, version } = parse(&reply)?;
            let avro = fetcher.compile(&parse(&reply)?)?;
            Ok(Latest { id, version, avro })
        });
        latest.map_err(|error| error.context(format_args!("the latest schema of {subject}")))
    }

    fn post(&mut self, path: &str, body: &Json) -> Result<Numbers> {
        let body = body.to_string();
        parse(&self.registry.http.call(path, Some(&body), self.deadline)?)
    }
}

/// Follows a schema's references.
struct Fetcher<'a> {
    http: &'a mut Http,
    referenced: &'a mut Cache<(String, i32), Rc<Stored>>,
    deadline: Instant,
}

impl Fetcher<'_> {
    fn compile(&mut self, stored: &Stored) -> Result<Rc<Avro>> {
        if let Some(other) = stored.schema_type.as_deref().filter(|own| *own != "AVRO") {
            return Err(Error::new(format!("the schema is {other:.20}, not Avro")));
        }
        let mut rules = stored.rule_set.iter().flat_map(|all| all.values());
        if rules.any(|own| own.as_array().is_some_and(|own| !own.is_empty())) {
            return Err(Error::new(
                "the schema has rules, such as field encryption, which this version cannot apply",
            ));
        }
        let mut gathered = Gathered::default();
        self.gather(stored, &mut gathered, 0)?;
        Avro::parse(&stored.schema, &gathered.texts).map(Rc::new)
    }

    fn gather(&mut self, stored: &Stored, into: &mut Gathered, depth: usize) -> Result<()> {
        for Reference {
            subject, version, ..
        } in stored.references.iter().flatten()
        {
            let key = (subject.clone(), *version);
            if !into.seen.insert(key.clone()) {
                continue;
            }
            if into.seen.len() > MAX_REFERENCES
                || depth >= MAX_REFERENCE_DEPTH
                || into.bytes > MAX_REFERENCED_BYTES
            {
                return Err(Error::new("the schema has too many references"));
            }
            let path = format!("{}/versions/{version}?deleted=true", path_of(subject));
            let fetch = || parse(&self.http.call(&path, None, self.deadline)?).map(Rc::new);
            let found = self.referenced.get_or(key, fetch).map_err(|error| {
                error.context(format_args!(
                    "the reference to {subject}, version {version}"
                ))
            })?;
            into.bytes += found.schema.len();
            self.gather(&found, into, depth + 1)?;
            into.texts.push(found.schema.clone());
        }
        Ok(())
    }
}

fn path_of(subject: &str) -> String {
    // Dots alone would be a step in the path.
    let escaped = match subject {
        "." | ".." => NON_ALPHANUMERIC,
        _ => ESCAPED,
    };
    format!("/subjects/{}", utf8_percent_encode(subject, escaped))
}

fn parse<T: DeserializeOwned>(reply: &[u8]) -> Result<T> {
    serde_json::from_slice(reply)
        .map_err(|_| Error::outage("the reply is not one of a schema registry"))
}
