//! Seeing to it that the topic of offset syncs exists.

use klamm_kafka::{Client, NewTopic, Result};

use super::{Findings, Job};
use crate::internal;

pub(in crate::source) struct SyncsTopic {
    pub client: Client,
    pub topic: NewTopic,
}

impl Job for SyncsTopic {
    const DOES: &'static str = "create the topic of offset syncs";
    const SWITCH: &'static str = "emit.offset-syncs.enabled";

    async fn pass(&self, _: &mut Findings) -> Result<()> {
        internal::ensure(&self.client, &self.topic).await
    }
}
