//! The converter's settings, and their defaults.

use klamm_api::Importance::{High, Low, Medium};
use klamm_api::SettingType::{Boolean, Int, List, Long, Password, String};
use klamm_api::{Definition, Importance, SettingType};

/// Every key of the registry's client may also start so.
pub const CLIENT_PREFIX: &str = "schema.registry.";

pub const URL: &str = "schema.registry.url";
pub const AUTO_REGISTER: &str = "auto.register.schemas";
pub const NORMALIZE: &str = "normalize.schemas";
pub const USE_ID: &str = "use.schema.id";
pub const ID_STRICT: &str = "id.compatibility.strict";
pub const USE_LATEST: &str = "use.latest.version";
pub const LATEST_STRICT: &str = "latest.compatibility.strict";
pub const LATEST_LIFE: &str = "latest.cache.ttl.sec";
pub const ENHANCED: &str = "enhanced.avro.schema.support";
pub const METADATA: &str = "connect.meta.data";
pub const SCRUB: &str = "scrub.invalid.names";
pub const KEEP_NULLS: &str = "ignore.default.for.nullables";
pub const REFUSE_TRAILING: &str = "avro.fail.on.trailing.data";
pub const PLANS: &str = "schemas.cache.config";
pub const SCHEMAS: &str = "max.schemas.per.subject";
pub const CONNECT_TIMEOUT: &str = "http.connect.timeout.ms";
pub const READ_TIMEOUT: &str = "http.read.timeout.ms";
pub const BASIC_SOURCE: &str = "basic.auth.credentials.source";
pub const USER_INFO: &str = "basic.auth.user.info";
pub const BEARER_SOURCE: &str = "bearer.auth.credentials.source";
pub const TOKEN: &str = "bearer.auth.token";
const TRUST_TYPE: &str = "ssl.truststore.type";
const TRUST_LOCATION: &str = "ssl.truststore.location";
const TRUST_PASSWORD: &str = "ssl.truststore.password";
const TRUST_CERTIFICATES: &str = "ssl.truststore.certificates";
pub const TRUST_KEYS: [&str; 4] = [
    TRUST_TYPE,
    TRUST_LOCATION,
    TRUST_PASSWORD,
    TRUST_CERTIFICATES,
];

const BY_TOPIC: &str = "io.confluent.kafka.serializers.subject.TopicNameStrategy";

/// A key, its type, importance and default, which may be empty, and what it does.
type Row = (
    &'static str,
    SettingType,
    Importance,
    &'static str,
    &'static str,
);

#[rustfmt::skip]
const OWN: &[Row] = &[
    (AUTO_REGISTER, Boolean, Medium, "true", "Whether to register each schema that is written."),
    (NORMALIZE, Boolean, Low, "false", "Whether the registry normalises a schema before it compares it."),
    (USE_ID, Int, Low, "-1", "The id of the schema to write, if schemas are not registered."),
    (ID_STRICT, Boolean, Low, "true", "Whether that schema must be able to read all values of the record's."),
    (USE_LATEST, Boolean, Low, "false", "Whether to read, and without registering to write, the subject's latest schema."),
    (LATEST_STRICT, Boolean, Low, "true", "Whether the latest schema must be able to read all values of the record's."),
    (LATEST_LIFE, Long, Low, "-1", "After how many seconds to ask for the latest schema again, or -1 for never."),
    ("key.subject.name.strategy", String, Medium, BY_TOPIC, "The class that names the subjects of keys."),
    ("value.subject.name.strategy", String, Medium, BY_TOPIC, "The class that names the subjects of values."),
    (ENHANCED, Boolean, Medium, "false", "Whether to keep enums, all logical types, and the full names in unions."),
    (METADATA, Boolean, Low, "true", "Whether Avro schemas carry Connect's names, versions and parameters."),
    (SCRUB, Boolean, Medium, "false", "Whether to replace the characters that Avro does not allow in names."),
    (KEEP_NULLS, Boolean, Low, "false", "Whether an optional field's null stays null when the field has a default."),
    (REFUSE_TRAILING, Boolean, Low, "false", "Whether bytes after the end of a value fail its record."),
    (PLANS, Int, Low, "1000", "For how many pairs of a topic and a schema to keep a plan."),
    (SCHEMAS, Int, Low, "1000", "How many of the registry's schemas to keep."),
];

#[rustfmt::skip]
const CLIENT: &[Row] = &[
    (CONNECT_TIMEOUT, Int, Medium, "60000", "How long to wait for a connection. All requests for one record end within 20 s."),
    (READ_TIMEOUT, Int, Medium, "60000", "How long to wait for the next bytes of a reply."),
    (BASIC_SOURCE, String, Medium, "URL", "Where the user and password are: URL or USER_INFO."),
    (USER_INFO, Password, Medium, "", "The user and password, with a colon between them."),
    (BEARER_SOURCE, String, Medium, "", "STATIC_TOKEN, to send a bearer token."),
    (TOKEN, Password, Medium, "", "The bearer token."),
    (TRUST_TYPE, String, Medium, "", "PEM, PKCS12 or JKS."),
    (TRUST_LOCATION, String, Medium, "", "A file of the certificates to trust in place of the system's."),
    (TRUST_PASSWORD, Password, Medium, "", "The password of that file."),
    (TRUST_CERTIFICATES, Password, Medium, "", "The same certificates as text, in PEM."),
];

pub fn all() -> Vec<Definition> {
    let define = |&(key, kind, importance, default, text): &Row| {
        let definition = Definition::new(key, kind, importance, text);
        match default {
            "" => definition.optional(),
            _ => definition.with_default(default),
        }
    };
    let url = "The registry's URLs. Each is tried when the one before it fails.";
    let mut all = vec![Definition::new(URL, List, High, url)];
    all.extend(OWN.iter().chain(CLIENT).map(define));
    all.extend(CLIENT.iter().map(|row| define(row).under(CLIENT_PREFIX)));
    all
}
