//! Checking the topics that the source connector writes beside its copies.

use klamm_kafka::{Client, Operation, ResourceType};
use klamm_mirror::MirrorConfig;
use klamm_mirror::check::{self, Need};
use klamm_mirror::source::Clients;
use klamm_runtime::WorkerConfig;

use super::probe::need;
use super::report::Part;

impl Part {
    /// A flow runs without these topics, but not with one that it can read and cannot write.
    pub async fn check_own_topics(&mut self, config: &MirrorConfig, target: &Client) {
        let Some(metadata) = self.answer(&config.state_topic, target.metadata(&[]).await) else {
            return;
        };
        for (name, purpose) in [
            (
                &config.state_topic,
                "notice a source that changes between runs",
            ),
            (&config.map_topic, "translate offsets exactly"),
        ] {
            let topic = check::own_topic(config, name, metadata.broker_count);
            let Some(found) = self.store(target, topic, false).await else {
                continue;
            };
            let on_topic = |operation, is_essential| Need {
                is_essential,
                ..need(ResourceType::TOPIC, name, operation, purpose)
            };
            self.require(target, vec![on_topic(Operation::READ, false)])
                .await;
            let may_read = self
                .rights
                .last()
                .is_none_or(|right| right.granted != Some(false));
            let is_used = may_read || found.is_none();
            self.require(target, vec![on_topic(Operation::WRITE, is_used)])
                .await;
        }
    }

    /// Only the dashboard and `klamm status` depend on it, and only once a flow has a second node.
    pub async fn check_summary_topic(&mut self, client: &Client, worker: &WorkerConfig) {
        let Some(topic) = worker.summary_topic() else {
            return;
        };
        let (name, mut own) = (topic.name.clone(), Part::default());
        if own.store(client, topic, false).await.is_some() {
            let purpose = "show each node the lag of the others";
            let needs = [Operation::READ, Operation::WRITE]
                .map(|operation| need(ResourceType::TOPIC, &name, operation, purpose));
            own.require(client, needs.into()).await;
        }
        self.absorb_optional(own, "an empty klamm.summary.topic");
    }

    /// `admins` are those of the source and the target, where they have connected.
    pub async fn check_offset_syncs(
        &mut self,
        config: &MirrorConfig,
        clients: &Clients,
        admins: (Option<&Client>, Option<&Client>),
    ) {
        let Some((syncs, producer)) = config
            .offset_syncs
            .as_ref()
            .zip(clients.syncs_producer.as_ref())
        else {
            return;
        };
        let Some(admin) = syncs.write_to.0.choose(admins.0, admins.1) else {
            return;
        };
        let (mut own, topic) = (Part::default(), syncs.topic());
        own.note_provided(admin, &topic).await;
        if let [Some(producer)] = own.connect([producer]).await {
            let purpose = "write offset syncs for Java's checkpoint connector";
            let write = need(ResourceType::TOPIC, &topic.name, Operation::WRITE, purpose);
            own.require(&producer, vec![write]).await;
        }
        let instead = "klamm.source.read.only=true";
        self.absorb_optional(
            own,
            syncs
                .write_to
                .0
                .choose(instead, "emit.offset-syncs.enabled=false"),
        );
    }
}
