//! The settings of Confluent's converter that this one lacks, and that would change the data or the security.

use klamm_api::{SettingError, Settings};

use crate::definitions::{CLIENT_PREFIX, TRUST_KEYS};

const NO_CONTEXT: &str = "io.confluent.kafka.serializers.context.NullContextNameStrategy";
const PREFIX_WRITER: &str = "io.confluent.kafka.serializers.schema.id.PrefixSchemaIdSerializer";
const PREFIX_READER: &str = "io.confluent.kafka.serializers.schema.id.PrefixSchemaIdDeserializer";

/// A key, or with a final dot a family of keys, and the values that ask for nothing. The first match counts.
const HARMLESS: &[(&str, &[&str])] = &[
    ("allow.optional.map.keys", &["false"]),
    ("avro.remove.java.properties", &["false"]),
    ("avro.use.logical.type.converters", &["false"]),
    ("context.name.strategy", &[NO_CONTEXT]),
    ("discard.type.doc.default", &["false"]),
    ("flatten.singleton.unions", &["true"]),
    ("generalized.sum.type.support", &["false"]),
    ("key.schema.id.deserializer", &[PREFIX_READER]),
    ("key.schema.id.serializer", &[PREFIX_WRITER]),
    ("propagate.schema.tags", &["false"]),
    ("proxy.host", &[""]),
    ("rule.actions", &[""]),
    ("rule.actions.", &[""]),
    ("rule.executors", &[""]),
    ("rule.executors.", &[""]),
    ("schema.backup.enabled", &["false"]),
    ("schema.format", &[""]),
    ("schema.reflection", &["false"]),
    ("specific.avro.reader", &["false"]),
    (
        "ssl.enabled.protocols",
        &["TLSv1.2,TLSv1.3", "TLSv1.3,TLSv1.2"],
    ),
    ("ssl.endpoint.identification.algorithm", &["https"]),
    ("ssl.protocol", &["TLS", "TLSv1.2", "TLSv1.3"]),
    ("ssl.", &[""]),
    ("use.latest.with.metadata", &[""]),
    ("use.schema.guid", &[""]),
    ("validation.rules.execution", &["DISABLED"]),
    ("value.schema.id.deserializer", &[PREFIX_READER]),
    ("value.schema.id.serializer", &[PREFIX_WRITER]),
];

/// The error shows no value, which may be a password.
pub fn refuse(settings: &Settings) -> Result<(), SettingError> {
    for (given, value) in settings.iter() {
        let key = given.strip_prefix(CLIENT_PREFIX).unwrap_or(given);
        if TRUST_KEYS.contains(&key) {
            continue;
        }
        let covers = |own: &str| own == key || (own.ends_with('.') && key.starts_with(own));
        let Some((_, harmless)) = HARMLESS.iter().find(|(own, _)| covers(own)) else {
            continue;
        };
        let value = value.replace(char::is_whitespace, "");
        if !harmless.iter().any(|own| own.eq_ignore_ascii_case(&value)) {
            let cause = match harmless {
                [""] => "this version does not support the setting".into(),
                _ => format!("this version supports only {}", harmless.join(" or ")),
            };
            return Err(SettingError::new(given, cause));
        }
    }
    Ok(())
}
