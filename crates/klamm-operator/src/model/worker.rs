//! The settings of a resource's workers.

use klamm_api::Settings;
use klamm_config::SecretRef;
use klamm_kafka::is_connection_key;

use super::{Remark, drop_keys, security, settings};
use crate::resource::{Connection, Kind, PodsSpec, Storage, TOPIC_KEYS};

/// Holds the Pod's topology label.
pub const RACK_VARIABLE: &str = "KLAMM_RACK";
const DEFAULT_GROUP: &str = "mirrormaker2-cluster";
/// Strimzi's name, which its users have in their placeholders.
const ENV_PROVIDER: &str = "strimzienv";
/// A worker's own default, which needs a container of twice the size.
const DEFAULT_BUDGET: i128 = 256 << 20;

/// Keys that start so would cut the workers off from the operator, or contradict a field.
const RESERVED: &str = "ssl. sasl. security. bootstrap.servers listeners admin.listeners rest. \
    consumer.interceptor.classes producer.interceptor.classes prometheus.metrics.reporter. offset.storage.file. \
    klamm.auth. klamm.metrics.listeners config.providers.klammsecret.";
/// These only narrow what `tls` asks for.
const TLS_CHOICES: [&str; 4] = [
    "ssl.endpoint.identification.algorithm",
    "ssl.cipher.suites",
    "ssl.protocol",
    "ssl.enabled.protocols",
];

/// The cluster on which workers keep their state.
pub struct Home<'a> {
    kind: Kind,
    field: &'a str,
    connection: &'a Connection,
    /// `None` if `config` names the group and topics.
    storage: Option<&'a Storage>,
}

impl<'a> Home<'a> {
    pub fn new(
        kind: Kind,
        field: &'a str,
        connection: &'a Connection,
        storage: Option<&'a Storage>,
    ) -> Self {
        Self {
            kind,
            field,
            connection,
            storage,
        }
    }

    pub fn settings(
        &self,
        pods: &PodsSpec,
        warnings: &mut Vec<Remark>,
    ) -> Result<Settings, Remark> {
        let given = self.given(warnings)?;
        let mut client = security::client(self.field, self.connection, warnings)?;
        client.extend(given.iter().filter(|(key, _)| TLS_CHOICES.contains(key)));

        let mut all = self.defaults(pods)?;
        all.extend(client.iter());
        client.remove("bootstrap.servers");
        for role in ["producer", "consumer", "admin"] {
            all.extend(
                client
                    .iter()
                    .map(|(key, value)| (format!("{role}.{key}"), value)),
            );
        }
        all.extend(given.iter());
        if let Some(own) = self.storage {
            let topics = [
                &own.config_storage_topic,
                &own.offset_storage_topic,
                &own.status_storage_topic,
            ];
            all.extend(TOPIC_KEYS.into_iter().zip(topics));
            all.set("group.id", &own.group_id);
        }
        self.check_storage(&all)?;
        Ok(all)
    }

    fn given(&self, warnings: &mut Vec<Remark>) -> Result<Settings, Remark> {
        let mut given = settings(self.field, self.connection.config.as_ref())?;

        if self.kind == Kind::Mirror {
            let is_secure = |key: &str| {
                is_connection_key(key) && key != "bootstrap.servers" && !TLS_CHOICES.contains(&key)
            };
            let why = "only the connectors' own clients get such keys. The workers, which write the copies, go by tls and authentication";
            drop_keys(&mut given, is_secure, (self.field, why), warnings);
        }
        let is_reserved = |key: &str| {
            let has_field =
                self.storage.is_some() && (key == "group.id" || TOPIC_KEYS.contains(&key));
            has_field
                || RESERVED.split(' ').any(|start| key.starts_with(start))
                    && !TLS_CHOICES.contains(&key)
        };
        let why = "the workers get such keys from the resource's fields, or from the operator";
        drop_keys(&mut given, is_reserved, (self.field, why), warnings);
        Ok(given)
    }

    fn defaults(&self, pods: &PodsSpec) -> Result<Settings, Remark> {
        let (parts, converter): (&[&str], _) = match self.kind {
            Kind::Mirror => (&["key", "value", "header"], "converters.ByteArrayConverter"),
            _ => (&["key", "value"], "json.JsonConverter"),
        };
        let converter = format!("org.apache.kafka.connect.{converter}");
        let mut all = Settings::from_iter(
            parts
                .iter()
                .map(|part| (format!("{part}.converter"), &converter)),
        );
        all.set("group.id", DEFAULT_GROUP);
        all.extend(rack(pods)?.map(|rack| ("consumer.client.rack", rack)));
        let limit = pods
            .resources
            .as_ref()
            .and_then(|own| own.limits.as_ref()?.get("memory"));
        let half = limit.and_then(|limit| Some(quantity(&limit.0)? / 2000));
        if let Some(half) = half.filter(|half| *half < DEFAULT_BUDGET) {
            all.set("klamm.memory.bytes", half.max(4 << 20).to_string());
        }
        Ok(all)
    }

    fn check_storage(&self, all: &Settings) -> Result<(), Remark> {
        let names = TOPIC_KEYS.map(|key| all.text(key).unwrap_or_default());
        let cause = match TOPIC_KEYS
            .iter()
            .zip(names)
            .find(|(_, name)| name.is_empty())
        {
            Some((key, _)) => {
                format!("add {key} to config: a topic that no other mirror or Connect cluster uses")
            }
            None if names[0] == names[1] || names[1] == names[2] || names[0] == names[2] => {
                "the config, offset and status topics must be three different topics".into()
            }
            None => return Ok(()),
        };
        Err(Remark::invalid(self.field, cause))
    }
}

/// The value for `client.rack`.
pub fn rack(pods: &PodsSpec) -> Result<Option<String>, Remark> {
    let Some(rack) = &pods.rack else {
        return Ok(None);
    };
    let variable = match rack.kind.as_deref() {
        Some("environment-variable") => rack.env_var_name.as_deref().ok_or("envVarName"),
        _ => rack
            .topology_key
            .as_ref()
            .map(|_| RACK_VARIABLE)
            .ok_or("topologyKey"),
    };
    let variable = variable
        .map_err(|field| Remark::invalid("spec.rack", format!("this type needs {field}")))?;
    Ok(Some(format!("${{{ENV_PROVIDER}:{variable}}}")))
}

/// Adds the providers that a resource's placeholders name to those that it declares itself.
pub fn declare_providers(worker: &mut Settings, secrets_directory: Option<&str>) {
    let mut names = worker.list("config.providers").unwrap_or_default();
    names.retain(|name| ![ENV_PROVIDER, SecretRef::PROVIDER].contains(name));
    names.extend([ENV_PROVIDER, SecretRef::PROVIDER]);
    worker.set("config.providers", names.join(","));
    let key = |name: &str, rest: &str| format!("config.providers.{name}.{rest}");
    worker.set(
        key(ENV_PROVIDER, "class"),
        "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
    );
    worker.set(key(SecretRef::PROVIDER, "class"), SecretRef::CLASS);
    let directory = key(
        SecretRef::PROVIDER,
        &format!("param.{}", SecretRef::DIRECTORY),
    );
    worker.extend(secrets_directory.map(|own| (directory, own)));
}

/// The value of a Kubernetes quantity, in thousandths.
pub fn quantity(text: &str) -> Option<i128> {
    let units = ["k", "M", "G", "T"].into_iter().zip(1..);
    let sizes = units.flat_map(|(unit, power)| {
        let binary = format!("{}i", unit.to_uppercase());
        [
            (unit.to_owned(), 1000f64.powi(power)),
            (binary, 1024f64.powi(power)),
        ]
    });
    let mut sizes = sizes.chain([("m".into(), 0.001), (String::new(), 1.0)]);
    let value = sizes
        .find_map(|(unit, size)| Some(text.strip_suffix(&unit)?.parse::<f64>().ok()? * size))?;
    Some((value * 1000.0).round() as i128)
}
