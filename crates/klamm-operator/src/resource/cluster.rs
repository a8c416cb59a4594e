//! How a resource names a Kafka cluster.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cluster {
    /// Starts the names of copied topics, and is part of the connectors' names. Positions are stored under it.
    #[schemars(length(min = 1, max = 100), regex(pattern = r"^[a-zA-Z0-9._-]+$"))]
    pub alias: String,
    #[serde(flatten)]
    pub connection: Connection,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    /// Brokers as HOST:PORT, separated by commas.
    #[schemars(length(min = 1))]
    pub bootstrap_servers: String,
    /// Turns TLS on. Without certificates, the image's roots are trusted.
    pub tls: Option<Tls>,
    pub authentication: Option<Authentication>,
    /// The workers' settings, or for a source cluster further ssl.* and sasl.* keys.
    pub config: Option<Config>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Storage {
    /// The group that the workers form.
    pub group_id: String,
    pub config_storage_topic: String,
    pub offset_storage_topic: String,
    pub status_storage_topic: String,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tls {
    #[schemars(length(max = 100))]
    pub trusted_certificates: Option<Vec<Trusted>>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.certificate) != has(self.pattern)",
    "message": "set exactly one of certificate and pattern",
}]))]
pub struct Trusted {
    pub secret_name: String,
    /// The Secret's key that holds certificates in PEM.
    pub certificate: Option<String>,
    /// A glob over the Secret's keys, such as *.crt.
    pub pattern: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.type != 'tls' || has(self.certificateAndKey)",
        "message": "the type tls needs certificateAndKey",
    },
    {
        "rule": "self.type in ['tls', 'custom'] || has(self.username) && has(self.passwordSecret)",
        "message": "this type needs username and passwordSecret",
    },
]))]
pub struct Authentication {
    #[serde(rename = "type")]
    pub method: Method,
    pub certificate_and_key: Option<CertificateAndKey>,
    pub username: Option<String>,
    pub password_secret: Option<PasswordSecret>,
    /// For the type custom: whether the protocol has SASL.
    pub sasl: Option<bool>,
    /// For the type custom: sasl.* and ssl.keystore.* keys.
    pub config: Option<Config>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Tls,
    Plain,
    #[serde(rename = "scram-sha-256")]
    ScramSha256,
    #[serde(rename = "scram-sha-512")]
    ScramSha512,
    Custom,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificateAndKey {
    pub secret_name: String,
    /// The Secret's key that holds the certificate chain in PEM.
    pub certificate: String,
    /// The Secret's key that holds the private key in PEM.
    pub key: String,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PasswordSecret {
    pub secret_name: String,
    /// The Secret's key that holds the password.
    pub password: String,
}
