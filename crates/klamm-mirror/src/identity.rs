//! Which log a topic's name stands for.

use std::sync::Arc;

use klamm_kafka::Metadata;
use serde::{Deserialize, Serialize};

/// Tells a topic from another of the same name. An id is absent where the broker has none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub cluster: Option<Arc<str>>,
    pub topic: Option<Arc<str>>,
}

impl Identity {
    pub fn of(metadata: &Metadata, topic: &str) -> Self {
        let id = metadata.topic(topic).ok().and_then(|topic| topic.id);
        Self {
            cluster: metadata.cluster_id.as_deref().map(Arc::from),
            topic: id.map(|id| id.to_string().into()),
        }
    }

    pub fn is_other_cluster(&self, other: &Self) -> bool {
        self.cluster.is_some() && other.cluster.is_some() && self.cluster != other.cluster
    }

    pub fn is_other_topic(&self, other: &Self) -> bool {
        self.topic.is_some() && other.topic.is_some() && self.topic != other.topic
    }

    pub fn is_other(&self, other: &Self) -> bool {
        self.is_other_cluster(other) || self.is_other_topic(other)
    }

    /// Takes the ids that `seen` has, and keeps the others.
    pub fn update(&mut self, seen: &Self) {
        self.cluster = seen.cluster.clone().or(self.cluster.take());
        self.topic = seen.topic.clone().or(self.topic.take());
    }
}
