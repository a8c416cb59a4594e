//! Changing single configs of topics.

use std::collections::BTreeMap;
use std::sync::Arc;

use kafka_protocol::messages::IncrementalAlterConfigsRequest;
use kafka_protocol::messages::incremental_alter_configs_request::{
    AlterConfigsResource, AlterableConfig,
};

use crate::admin::TOPIC_RESOURCE;
use crate::client::To;
use crate::denial::on_topic;
use crate::{Client, Operation, Result};

const SET: i8 = 0;
const DELETE: i8 = 1;
/// A controller refuses a request that makes 10,000 metadata records, one for each config.
const CONFIGS_PER_REQUEST: usize = 2_000;

/// Changes to one topic, which a cluster makes all or not at all.
#[derive(Debug, Clone)]
pub struct Alteration {
    pub topic: Arc<str>,
    /// `None` removes the topic's own value.
    pub configs: BTreeMap<String, Option<String>>,
}

impl Client {
    /// One result for each topic, in order. With `validate_only`, nothing changes. Needs Kafka 2.3.
    pub async fn alter_topics(
        &self,
        alterations: &[Alteration],
        validate_only: bool,
    ) -> Result<Vec<Result<()>>> {
        let most = alterations.iter().map(|one| one.configs.len()).max();
        let per_request = (CONFIGS_PER_REQUEST / most.unwrap_or(1).max(1)).max(1);
        let mut results = Vec::with_capacity(alterations.len());
        for chunk in alterations.chunks(per_request) {
            let request = IncrementalAlterConfigsRequest::default()
                .with_resources(chunk.iter().map(resource).collect())
                .with_validate_only(validate_only);
            let (reply, _) = self.call(To::Any, &request, 0..=1).await?;
            let answers = reply.responses.iter().map(|answer| {
                let takes = [on_topic(Operation::ALTER_CONFIGS, &answer.resource_name)];
                (
                    answer.resource_name.as_str(),
                    self.check_for(answer.error_code, answer.error_message.as_ref(), &takes),
                )
            });
            results.extend(self.per_item(chunk.iter().map(|one| &*one.topic), answers));
        }
        Ok(results)
    }
}

fn resource(alteration: &Alteration) -> AlterConfigsResource {
    let configs = alteration.configs.iter().map(|(key, value)| {
        AlterableConfig::default()
            .with_name(key.clone().into())
            .with_config_operation(if value.is_some() { SET } else { DELETE })
            .with_value(value.clone().map(Into::into))
    });
    AlterConfigsResource::default()
        .with_resource_type(TOPIC_RESOURCE)
        .with_resource_name(alteration.topic.to_string().into())
        .with_configs(configs.collect())
}
