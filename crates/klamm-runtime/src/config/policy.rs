//! Which client settings a connector may override.

use klamm_api::{SettingError, Settings};

const KEY: &str = "connector.client.config.override.policy";

#[derive(Debug, Clone)]
pub(crate) struct OverridePolicy {
    name: &'static str,
    /// `None` allows every key.
    allowed: Option<Vec<String>>,
}

impl OverridePolicy {
    pub fn parse(settings: &Settings) -> Result<Self, SettingError> {
        let class = settings
            .text(KEY)
            .unwrap_or("All")
            .trim_start_matches("org.apache.kafka.connect.connector.policy.");
        let (name, allowed) = match class.trim_end_matches("ConnectorClientConfigOverridePolicy") {
            "All" => ("All", None),
            "None" => ("None", Some(Vec::new())),
            "Principal" => (
                "Principal",
                Some(vec![
                    "security.protocol",
                    "sasl.mechanism",
                    "sasl.jaas.config",
                ]),
            ),
            "Allowlist" => (
                "Allowlist",
                Some(
                    settings
                        .list("connector.client.config.override.allowlist")
                        .unwrap_or_default(),
                ),
            ),
            _ => {
                return Err(SettingError::new(
                    KEY,
                    format!("expected All, None, Principal or Allowlist, found {class:?}"),
                ));
            }
        };
        Ok(Self {
            name,
            allowed: allowed.map(|keys| keys.into_iter().map(str::to_owned).collect()),
        })
    }

    /// Each override in a connector's settings, and why it is refused if it is.
    pub fn judge<'a>(
        &self,
        connector: &'a Settings,
    ) -> impl Iterator<Item = (&'a str, Option<String>)> {
        connector.iter().filter_map(|(key, _)| {
            let (_, name) = key.split_once(".override.").filter(|(client, _)| ["producer", "consumer", "admin"].contains(client))?;
            let refused = self.allowed.as_ref().is_some_and(|allowed| !allowed.iter().any(|key| key == name));
            let cause = || format!("The '{}' policy does not allow '{name}' to be overridden in the connector configuration.", self.name);
            Some((key, refused.then(cause)))
        })
    }
}
