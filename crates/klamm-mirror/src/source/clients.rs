//! The settings of the connector's clients.

use klamm_api::{SettingError, Settings};
use klamm_kafka::ClientConfig;

use crate::{MirrorConfig, Side, reasons};

/// What every client allows for connecting, unless it is told otherwise.
const SETUP_TIMEOUT_MS: u128 = 10_000;

#[derive(Clone)]
pub struct Clients {
    pub source_consumer: ClientConfig,
    pub source_admin: ClientConfig,
    pub target_admin: ClientConfig,
    /// Absent if offset syncs are off.
    pub syncs_producer: Option<ClientConfig>,
}

impl Clients {
    /// `owner` is the connector or task that the default client ids name.
    pub fn parse(config: &MirrorConfig, owner: &str) -> Result<Self, SettingError> {
        let (source, target) = (&config.source_alias, &config.target_alias);
        let client = |side: Side, role: &str, settings: &Settings| {
            let id = format!("{source}->{target}|{owner}|replication-{role}");
            let client = ClientConfig::parse(side.choose(source, target), &id, settings);
            client.map(|client| client.because(reasons::on(side, config)))
        };
        let admin = |side, role, own: &Settings| {
            let timeout = config.admin_timeout.as_millis();
            let mut settings = Settings::from_iter([
                ("request.timeout.ms", timeout.to_string()),
                (
                    "socket.connection.setup.timeout.ms",
                    timeout.min(SETUP_TIMEOUT_MS).to_string(),
                ),
            ]);
            settings.extend(own.iter());
            client(side, role, &settings)
        };
        let syncs_producer = config.offset_syncs.as_ref().map(|syncs| {
            let side = syncs.write_to.0;
            client(side, "offset-syncs-producer", &syncs.producer)
                .map_err(|error| error.under(side.choose("source.producer.", "target.producer.")))
        });
        Ok(Self {
            source_consumer: client(Side::Source, "consumer", &config.source_consumer)
                .map_err(|error| error.under("source.consumer."))?,
            source_admin: admin(Side::Source, "source-admin", &config.source_admin)
                .map_err(|error| error.under("source.admin."))?,
            target_admin: admin(Side::Target, "target-admin", &config.target_admin)
                .map_err(|error| error.under("target.admin."))?,
            syncs_producer: syncs_producer.transpose()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_admin_timeout_caps_only_the_default_time_to_connect() {
        let parse = |timeout| {
            let settings = Settings::from_iter([
                ("source.cluster.alias", "A"),
                ("source.cluster.bootstrap.servers", "a:1"),
                ("target.cluster.bootstrap.servers", "b:1"),
                ("target.admin.socket.connection.setup.timeout.ms", "7000"),
                ("admin.timeout.ms", timeout),
            ]);
            Clients::parse(&MirrorConfig::parse(&settings).unwrap(), "m").unwrap()
        };
        let connects_in = |client: &ClientConfig, time| {
            format!("{client:?}").contains(&format!("connect_timeout: {time}"))
        };
        let clients = parse("2000");
        assert!(connects_in(&clients.source_admin, "2s"));
        assert!(connects_in(&clients.target_admin, "7s"));
        assert!(connects_in(&clients.source_consumer, "10s"));
        assert!(connects_in(&parse("60000").source_admin, "10s"));
    }
}
