//! Checking a heartbeat connector, wherever it runs.

use klamm_kafka::ClientConfig;
use klamm_mirror::check;
use klamm_mirror::heartbeat::HeartbeatConfig;

use super::report::{Part, Severity};

impl Part {
    /// `producer` is the one that the worker gives the connector.
    pub async fn check_heartbeats(&mut self, config: &HeartbeatConfig, producer: &ClientConfig) {
        let producer = config.source_producer.as_ref().unwrap_or(producer);
        let [admin, producer] = self.connect([&config.admin, producer]).await;
        if let Some(admin) = admin {
            self.note_provided(&admin, &config.topic).await;
        }
        if let Some(producer) = producer {
            self.require_producing(&producer).await;
            self.require(&producer, check::heartbeat_needs(config))
                .await;
        }
    }

    /// Takes in what was found about a connector that the flow can do without, so that none of it is an error.
    pub fn absorb_optional(&mut self, other: Part, off_switch: &str) {
        for mut finding in other.findings {
            if self.findings.contains(&finding) {
                continue;
            }
            if finding.severity == Severity::Error {
                finding.severity = Severity::Warning;
                finding.message +=
                    &format!(" (topics are mirrored all the same; or set {off_switch})");
            }
            self.findings.push(finding);
        }
        for cluster in other.clusters {
            if !(self.clusters.iter()).any(|known| known.servers == cluster.servers) {
                self.clusters.push(cluster);
            }
        }
        self.state.extend(other.state);
        self.rights.extend(other.rights);
    }
}
