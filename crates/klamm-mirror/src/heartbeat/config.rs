//! The heartbeat connector's settings, parsed.

use std::time::Duration;

use klamm_api::{SettingError, Settings};
use klamm_kafka::{ClientConfig, NewTopic};

use crate::config::{READ_ONLY, client, interval, refuse_unsupported, same_cluster};
use crate::internal;
use crate::java::{Classes, Java, POLICY};
use crate::policy::ReplicationPolicy;
use crate::source::validation::as_written;

pub(crate) const ENABLED: &str = "emit.heartbeats.enabled";
pub(crate) const LOCATION: &str = "klamm.heartbeats.topic.location";

pub struct HeartbeatConfig {
    pub source_alias: String,
    pub target_alias: String,
    /// `None` is never.
    pub interval: Option<Duration>,
    pub topic: NewTopic,
    /// Creates the topic, on the cluster that gets the heartbeats.
    pub admin: ClientConfig,
    /// The task's own way to the source. `None` leaves the writing to the worker.
    pub source_producer: Option<ClientConfig>,
}

impl HeartbeatConfig {
    /// Reads a configuration with the keys of Java's `MirrorHeartbeatConnector`, to check it.
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        Self::with(settings, Classes::default())
    }

    /// Reads a configuration to work with. A Java policy names the topic.
    pub async fn load(settings: &Settings, java: &Java) -> Result<Self, SettingError> {
        Self::with(settings, Classes::load(settings, &[POLICY], java).await?)
    }

    fn with(settings: &Settings, classes: Classes) -> Result<Self, SettingError> {
        refuse_unsupported(settings)?;
        let source_alias = settings.required("source.cluster.alias")?;
        let target_alias = settings.text("target.cluster.alias").unwrap_or("target");
        let policy = ReplicationPolicy::parse(settings, source_alias, classes)?;
        let admin_timeout = settings.integer("admin.timeout.ms", 1..=i64::MAX)?;
        let timeout = admin_timeout.unwrap_or(15_000).min(i32::MAX.into());
        let connect = |side: &str, role: &str| {
            let mut own = Settings::from_iter([("request.timeout.ms", timeout.to_string())]);
            own.extend(client(settings, side, role)?.iter());
            let name = settings.text("name").unwrap_or_default();
            let id = format!("{source_alias}->{target_alias}|{name}|heartbeats-{side}-{role}");
            let cluster = match side {
                "source" => source_alias,
                _ => target_alias,
            };
            ClientConfig::parse(cluster, &id, &own)
                .map(|client| client.because(crate::reasons::of_heartbeats(settings)))
                .map_err(|error| as_written(settings, error.under(&format!("{side}.{role}."))))
        };

        let at_source = is_at_source(settings)?;
        let reaches_source = at_source || is_diverted(settings);
        if reaches_source && settings.boolean(READ_ONLY)? == Some(true) {
            let key = if at_source { LOCATION } else { DIVERSION };
            let cause = format!("this sends heartbeats to the source, which {READ_ONLY} forbids");
            return Err(SettingError::new(key, cause));
        }
        let factor = "heartbeats.topic.replication.factor";
        let factor = internal::replication_factor(settings, factor, 3)?;
        Ok(Self {
            source_alias: source_alias.into(),
            target_alias: target_alias.into(),
            interval: interval(settings, "emit.heartbeats", 1)?,
            topic: internal::topic(&policy.heartbeats_topic(), factor),
            admin: connect(if reaches_source { "source" } else { "target" }, "admin")?,
            source_producer: (at_source.then(|| connect("source", "producer"))).transpose()?,
        })
    }
}

/// Whether the connector would write anything. The settings of one that would are checked.
pub(crate) fn is_wanted(settings: &Settings) -> Result<bool, SettingError> {
    match interval(settings, "emit.heartbeats", 1)? {
        Some(_) => HeartbeatConfig::parse(settings).map(|_| true),
        None => Ok(false),
    }
}

pub(crate) fn is_at_source(settings: &Settings) -> Result<bool, SettingError> {
    let location = settings.choice(LOCATION, &[("target", false), ("source", true)])?;
    Ok(location.unwrap_or(false))
}

const DIVERSION: &str = "producer.override.bootstrap.servers";

/// Whether an override points the worker's producer at the source, which is the only way there that Java has.
fn is_diverted(settings: &Settings) -> bool {
    let producer = settings.under("producer.override.");
    let goes_to =
        |side| client(settings, side, "admin").is_ok_and(|admin| same_cluster(&producer, &admin));
    goes_to("source") && !goes_to("target")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(keys: &[(&str, &str)]) -> Result<HeartbeatConfig, SettingError> {
        let mut settings = Settings::from_iter([
            ("source.cluster.alias", "A"),
            ("source.cluster.bootstrap.servers", "a:1"),
            ("target.cluster.bootstrap.servers", "b:1"),
        ]);
        settings.extend(keys.iter().copied());
        HeartbeatConfig::parse(&settings)
    }

    #[test]
    fn the_topic_is_created_where_the_heartbeats_go() {
        let clients = |keys| {
            let config = parse(keys).unwrap();
            let producer = config.source_producer.as_ref().map(ClientConfig::servers);
            (config.admin.servers(), producer)
        };
        let no_source = [("source.cluster.bootstrap.servers", "")];
        assert_eq!(clients(&no_source), ("b:1".into(), None));
        assert_eq!(clients(&[(DIVERSION, "a:1")]), ("a:1".into(), None));
        assert_eq!(clients(&[(DIVERSION, "b:2")]), ("b:1".into(), None));
        let own = [
            (LOCATION, "source"),
            ("source.producer.bootstrap.servers", "a:2"),
        ];
        assert_eq!(clients(&own), ("a:1".into(), Some("a:2".into())));
    }

    #[test]
    fn a_mistake_is_blamed_on_the_key_that_was_written() {
        for (key, value) in [
            (LOCATION, "source"),
            (LOCATION, "both"),
            (DIVERSION, "a:1"),
            ("heartbeats.topic.replication.factor", "0"),
            ("emit.heartbeats.interval.seconds", "often"),
            ("target.cluster.bootstrap.servers", "no-port"),
            ("forwarding.admin.class", "com.example.Admin"),
        ] {
            let error = parse(&[(READ_ONLY, "true"), (key, value)]).err();
            assert_eq!(error.as_ref().map(SettingError::key), Some(key));
        }
    }
}
