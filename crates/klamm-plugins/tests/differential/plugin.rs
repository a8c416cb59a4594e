//! The same calls on a plugin in Klamm and in Java, with the results in the same form.

use klamm_api::{
    Bytes, Converter, Data, Definition, Part, Predicate, Record, Result, Settings, Transform,
    Verdict,
};
use klamm_plugins::{CONVERTERS, HEADER_CONVERTERS, PREDICATES, TRANSFORMS};
use klamm_testkit::JavaPlugins;
use serde_json::{Value as Json, json};

use crate::tagged;

/// A result, or the message of a failure.
pub type Outcome<T = Json> = Result<T, String>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Converter(Part),
    Transform,
    Predicate,
}

#[derive(Debug, Clone)]
#[allow(clippy::large_enum_variant, reason = "only tests make calls")]
pub enum Call {
    /// Gives hexadecimal text, or null.
    Serialize(Data),
    /// Gives tagged data.
    Deserialize(Option<Bytes>),
    /// Gives a predicate's answer, a transform's tagged record, or null for a dropped one. A record with an offset
    /// is a sink's, and needs a partition.
    Record(Record),
}

/// A class with its settings.
#[derive(Clone)]
pub struct Plugin {
    pub role: Role,
    pub class: &'static str,
    pub settings: Settings,
}

enum Built {
    Converter(Box<dyn Converter>, Part),
    Transform(Box<dyn Transform>),
    Predicate(Box<dyn Predicate>),
}

impl Call {
    pub fn tagged(&self) -> Json {
        tagged::object([match self {
            Self::Serialize(data) => ("serialize", tagged::data(data)),
            Self::Deserialize(bytes) => ("deserialize", bytes.as_deref().map(tagged::hex).into()),
            Self::Record(record) => ("record", tagged::record(record)),
        }])
    }
}

impl Plugin {
    /// Makes the calls on one instance of Java's class. The outer failure is a refusal of the settings.
    pub fn in_java(&self, java: &mut JavaPlugins, calls: &[Call]) -> Outcome<Vec<Outcome>> {
        let role = match self.role {
            Role::Converter(Part::Key) => "key",
            Role::Converter(Part::Header) => "header",
            Role::Converter(_) => "value",
            Role::Transform | Role::Predicate => "chain",
        };
        let mut request = json!({"do": "run", "class": self.class, "role": role});
        request["settings"] = self.settings.iter().collect();
        request["calls"] = calls.iter().map(Call::tagged).collect();
        let outcome = |mut reply: Json| match reply.get("error") {
            Some(error) => Err(error.to_string()),
            None => Ok(reply["ok"].take()),
        };
        match outcome(java.ask(&request))? {
            Json::Array(replies) if replies.len() == calls.len() => {
                Ok(replies.into_iter().map(outcome).collect())
            }
            other => panic!("Java did not answer every call: {other}"),
        }
    }

    /// Does the same with Klamm's plugin.
    pub fn in_klamm(&self, calls: &[Call]) -> Outcome<Vec<Outcome>> {
        let mut built = self.build();
        let configured = match &mut built {
            Built::Converter(own, part) => own.configure(*part, &self.settings),
            Built::Transform(own) => own.configure(&self.settings),
            Built::Predicate(own) => own.configure(&self.settings),
        };
        configured.map_err(|error| error.to_string())?;
        let outcome = |call| built.call(call).map_err(|error| error.to_string());
        Ok(calls.iter().map(outcome).collect())
    }

    /// The name, type, importance and default of each setting: in Java, then in Klamm.
    pub fn definitions(&self, java: &mut JavaPlugins) -> (Json, Json) {
        let own = match self.build() {
            Built::Converter(own, _) => own.definitions(),
            Built::Transform(own) => own.definitions(),
            Built::Predicate(own) => own.definitions(),
        };
        let describe = |it: &Definition| {
            json!({
                "name": it.name(),
                "type": format!("{:?}", it.kind()).to_uppercase(),
                "importance": format!("{:?}", it.importance()).to_uppercase(),
                "required": it.is_required(),
                "default": it.default_value(),
            })
        };
        let theirs = java.ask(&json!({"do": "describe", "class": self.class}));
        (theirs, own.iter().map(describe).collect())
    }

    fn build(&self) -> Built {
        fn find<T>(table: &[(&str, impl Fn() -> T)], class: &str) -> Option<T> {
            let entry = table.iter().find(|(own, _)| *own == class);
            entry.map(|(_, build)| build())
        }
        let class = self.class;
        let built = match self.role {
            Role::Converter(part) => find(CONVERTERS, class)
                .or_else(|| find(HEADER_CONVERTERS, class))
                .map(|own| Built::Converter(own, part)),
            Role::Transform => find(TRANSFORMS, class).map(Built::Transform),
            Role::Predicate => find(PREDICATES, class).map(Built::Predicate),
        };
        built.unwrap_or_else(|| panic!("no table has {class}"))
    }
}

impl Built {
    fn call(&mut self, call: &Call) -> Result<Json> {
        Ok(match (self, call) {
            (Self::Converter(own, _), Call::Serialize(data)) => own
                .serialize("topic", data)?
                .as_deref()
                .map(tagged::hex)
                .into(),
            (Self::Converter(own, _), Call::Deserialize(bytes)) => {
                tagged::data(&own.deserialize("topic", bytes.as_ref())?)
            }
            (Self::Predicate(own), Call::Record(record)) => own.test(record)?.into(),
            (Self::Transform(own), Call::Record(record)) => {
                let mut record = record.clone();
                match own.apply(&mut record)? {
                    Verdict::Keep => tagged::record(&record),
                    _ => Json::Null,
                }
            }
            _ => panic!("this plugin takes no {call:?}"),
        })
    }
}
