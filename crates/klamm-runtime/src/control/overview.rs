//! What a view of the whole cluster is made from. Nothing here waits.

use std::sync::Arc;

use klamm_api::Settings;

use super::Control;
use crate::summary::{Exchange, Summary};
use crate::{PluginKind, Status, TargetState, Work};

/// A connector as the config and status topics have it.
pub struct Listing {
    pub name: Arc<str>,
    pub settings: Arc<Settings>,
    pub kind: Option<PluginKind>,
    pub target: TargetState,
    pub instance: Option<Status>,
    /// By id.
    pub tasks: Vec<Option<Status>>,
}

impl Control {
    /// What statuses call this worker.
    pub fn id(&self) -> &str {
        &self.0.identity.id
    }

    /// The URLs of the other members that this one knows.
    pub fn peers(&self) -> Vec<String> {
        let standing = self.0.standing.borrow();
        (standing.term.iter())
            .flat_map(|term| term.peers.clone())
            .collect()
    }

    /// Where other workers reach this one.
    pub fn url(&self) -> &str {
        &self.0.identity.url
    }

    /// The connectors of the whole cluster. A mirror has only those of its file.
    pub fn listings(&self) -> Vec<Listing> {
        let (snapshot, own) = (self.0.configs.snapshot(), &self.0.config.own_connectors);
        let runs = |name: &Arc<str>| own.as_ref().is_none_or(|own| own.contains_key(name));
        let stored = snapshot.connectors.iter().filter(|(name, _)| runs(name));
        let listings = stored.map(|(name, stored)| {
            let tasks = (0..stored.task_settings().len()).map(|id| Work::task(name.clone(), id));
            Listing {
                name: name.clone(),
                settings: stored.settings.clone(),
                kind: self.kind_of(&stored.settings),
                target: stored.target,
                instance: self.0.statuses.get(&Work::instance(name.clone())),
                tasks: tasks.map(|work| self.0.statuses.get(&work)).collect(),
            }
        });
        listings.collect()
    }

    /// Of this node.
    pub fn summary(&self) -> Summary {
        Summary::of(&self.0)
    }

    /// What the other nodes of a mirror have written to its summary topic.
    pub fn other_summaries(&self) -> Vec<Summary> {
        (self.0.exchange.iter())
            .flat_map(Exchange::summaries)
            .collect()
    }

    /// Why summaries do not travel.
    pub fn summary_trouble(&self) -> Option<String> {
        let trouble = self.0.exchange.as_ref()?.trouble()?;
        Some(self.secrets().scrub(&trouble).into_owned())
    }
}
