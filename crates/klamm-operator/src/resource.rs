//! The resources as users write them. Their schemas are made from these types, and doc comments become descriptions.

mod cluster;
mod connect;
mod connector;
mod mirror;
mod pods;
mod status;

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

pub use self::cluster::*;
pub use self::connect::*;
pub use self::connector::*;
pub use self::mirror::*;
pub use self::pods::*;
pub use self::status::*;

pub const GROUP: &str = "klamm.dev";
pub const API_VERSION: &str = "klamm.dev/v1";
/// The annotation that has Pods replaced.
pub const ROLL: &str = "manual-rolling-update";
/// Annotations and labels count under each of these. Klamm's own wins.
const PREFIXES: [&str; 2] = [GROUP, "strimzi.io"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Mirror,
    Connect,
    Connector,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Mirror, Self::Connect, Self::Connector];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mirror => "KafkaMirrorMaker2",
            Self::Connect => "KafkaConnect",
            Self::Connector => "KafkaConnector",
        }
    }

    pub fn plural(self) -> String {
        format!("{}s", self.name().to_lowercase())
    }
}

/// The annotation or label `name` under Klamm's prefix or Strimzi's, with its full key.
pub fn marked<'a>(all: &'a BTreeMap<String, String>, name: &str) -> Option<(&'a str, &'a str)> {
    let mut found = (PREFIXES.iter()).filter_map(|own| all.get_key_value(&format!("{own}/{name}")));
    found.next().map(|(key, value)| (&**key, &**value))
}

/// Whether that annotation is `true`.
pub fn is_marked(all: &BTreeMap<String, String>, name: &str) -> bool {
    marked(all, name).is_some_and(|(_, value)| value.trim().eq_ignore_ascii_case("true"))
}

/// An object with any fields.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Config(pub BTreeMap<String, Value>);

impl JsonSchema for Config {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Config".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Named {
    pub name: String,
}

fn one() -> i32 {
    1
}
