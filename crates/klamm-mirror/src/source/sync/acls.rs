//! Creating the ACLs that the target lacks. None is ever removed.

use std::collections::BTreeSet;

use klamm_kafka::{Acl, Client, ResourceType, Result};
use tracing::info;

use super::{Findings, Job};
use crate::MirrorConfig;

pub(in crate::source) struct AclSync {
    pub config: MirrorConfig,
    pub source: Client,
    pub target: Client,
}

impl Job for AclSync {
    const DOES: &'static str = "sync ACLs";
    const SWITCH: &'static str = "sync.topic.acls.enabled";

    async fn pass(&self, findings: &mut Findings) -> Result<()> {
        let missing = Vec::from_iter(self.missing().await?);
        for (acl, created) in missing.iter().zip(self.target.create_acls(&missing).await?) {
            match created {
                Ok(()) => info!(topic = %acl.name, "created the ACL {acl}"),
                Err(error) => findings.add("create the ACL", acl, error),
            }
        }
        Ok(())
    }
}

impl AclSync {
    /// Empty if either cluster has no authorizer.
    async fn missing(&self) -> Result<BTreeSet<Acl>> {
        let originals = self.source.acls(Some(ResourceType::TOPIC)).await?;
        let originals = originals.unwrap_or_default();
        let mut missing = BTreeSet::from_iter(self.config.remote_acls(&originals).await?);
        if missing.is_empty() {
            return Ok(missing);
        }
        let Some(present) = self.target.acls(Some(ResourceType::TOPIC)).await? else {
            return Ok(BTreeSet::new());
        };
        for acl in &present {
            missing.remove(acl);
        }
        if !missing.is_empty() && self.is_one_cluster().await? {
            // Each pass would copy the copies of the one before.
            let stays = |acl: &Acl| Ok(!self.config.mirrors(&acl.name)?);
            missing = BTreeSet::from_iter(self.config.classes().filter(missing, stays).await?);
        }
        Ok(missing)
    }

    async fn is_one_cluster(&self) -> Result<bool> {
        let (source, target) =
            tokio::try_join!(self.source.metadata(&[]), self.target.metadata(&[]))?;
        Ok(source.cluster_id.is_some() && source.cluster_id == target.cluster_id)
    }
}
