//! The settings of the connector's three clients.

use klamm_api::{SettingError, Settings};
use klamm_kafka::ClientConfig;

use crate::MirrorConfig;

pub struct Clients {
    pub source_consumer: ClientConfig,
    pub source_admin: ClientConfig,
    pub target_admin: ClientConfig,
}

impl Clients {
    /// `owner` is the connector or task that the default client ids name.
    pub fn parse(config: &MirrorConfig, owner: &str) -> Result<Self, SettingError> {
        let (source, target) = (&config.source_alias, &config.target_alias);
        let client = |cluster: &str, role: &str, settings: &Settings| {
            let id = format!("{source}->{target}|{owner}|replication-{role}");
            ClientConfig::parse(cluster, &id, settings)
        };
        let admin = |cluster, role, own: &Settings| {
            let timeout = config.admin_timeout.as_millis().to_string();
            let mut settings = Settings::from_iter([("request.timeout.ms", timeout)]);
            settings.extend(own.iter());
            client(cluster, role, &settings)
        };
        Ok(Self {
            source_consumer: client(source, "consumer", &config.source_consumer)
                .map_err(|error| error.under("source.consumer."))?,
            source_admin: admin(source, "source-admin", &config.source_admin)
                .map_err(|error| error.under("source.admin."))?,
            target_admin: admin(target, "target-admin", &config.target_admin)
                .map_err(|error| error.under("target.admin."))?,
        })
    }
}
