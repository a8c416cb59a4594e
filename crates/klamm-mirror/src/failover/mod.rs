//! Moving consumer groups from one cluster to the same places on another.
//!
//! The positions come from the [`live`] cluster that the groups leave, or from its last [`checkpoints`]. A group is
//! moved whole or not at all, and only forward.

mod checkpoints;
mod live;
mod report;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_api::SettingError;
use klamm_kafka::{Advance, Client, Commit, Commits, GroupAdmin};
use tokio::sync::watch;

pub use self::report::{Action, Group, Outcome, Partition, Report};
use crate::checkpoint::crossing::{Crossing, Way};
use crate::checkpoint::{CheckpointConfig, GroupFilter};
use crate::source::Clients;
use crate::{Flow, Java};

/// Why no group could be looked at.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot list the groups: {0}; if that cluster is gone, --force works from the last checkpoints"
    )]
    Listing(klamm_kafka::Error),
    #[error("cannot choose the groups: {0}")]
    Filter(klamm_kafka::Error),
    #[error("cannot read the checkpoints in {0}: {1}")]
    Checkpoints(Arc<str>, klamm_kafka::Error),
    #[error("--force needs the checkpoints in {0}, but {1} has no such topic")]
    NoTopic(Arc<str>, String),
    #[error("--force needs the checkpoints of a flow {0}, which the file does not have")]
    NoCheckpoints(String),
}

pub struct Options {
    /// Replaces the flow's own filter.
    pub groups: Option<GroupFilter>,
    pub dry_run: bool,
    /// Works from checkpoints, and does not ask the cluster that the groups leave.
    pub force: bool,
    /// Moves a group even if some of its positions have no translation, are not mirrored yet, or leave records unread.
    pub partial: bool,
    /// For the mirror to pass the positions.
    pub wait: Duration,
}

/// What is being done, for a person who waits.
pub type Progress = watch::Sender<String>;

/// A flow between the two clusters, in either direction.
pub struct Link {
    config: CheckpointConfig,
    source: Client,
    target: Client,
}

impl Link {
    pub async fn new(flow: &Flow, java: &Java) -> Result<Self, SettingError> {
        let config = CheckpointConfig::load(&flow.connector, java).await?;
        let clients = Clients::parse(&config.mirror, "klamm-failover")?;
        Ok(Self {
            config,
            source: Client::new(clients.source_admin),
            target: Client::new(clients.target_admin),
        })
    }
}

pub struct Failover {
    /// The aliases of the cluster that the groups leave, and of the one that they go to.
    from: String,
    to: String,
    origin: GroupAdmin,
    destination: GroupAdmin,
    crossing: Crossing,
    filter: GroupFilter,
    /// For a cluster that fails.
    patience: Duration,
    /// The flow in the direction of the move.
    along: Option<Link>,
    options: Options,
}

impl Failover {
    /// Originals move along the flow `from->to`, and copies go back against the flow `to->from`.
    /// `None` if there is neither.
    pub fn new(
        [from, to]: [&str; 2],
        along: Option<Link>,
        against: Option<Link>,
        mut options: Options,
    ) -> Option<Self> {
        let (config, origin, destination) = match (&along, &against) {
            (Some(link), _) => (&link.config, &link.source, &link.target),
            (None, Some(link)) => (&link.config, &link.target, &link.source),
            (None, None) => return None,
        };
        let admin = |client: &Client| GroupAdmin::new(client.clone(), config.mirror.admin_timeout);
        let mut crossing = Crossing::to(admin(destination));
        for (way, link) in [(Way::Forward, &along), (Way::Backward, &against)] {
            if let Some(Link {
                config,
                source,
                target,
            }) = link
            {
                crossing.add(way, &config.mirror, source.clone(), target.clone());
            }
        }
        Some(Self {
            from: from.into(),
            to: to.into(),
            origin: admin(origin),
            destination: admin(destination),
            crossing,
            filter: (options.groups.take()).unwrap_or_else(|| config.groups.clone()),
            patience: config.mirror.admin_timeout,
            along,
            options,
        })
    }

    pub async fn run(mut self, progress: &Progress) -> Result<Report, Error> {
        let (mut groups, problems) = match self.options.force {
            true => (self.read_checkpoints(progress).await?, Vec::new()),
            false => self.survey(progress).await?,
        };
        // Before the wait, which is not for groups that cannot move anyway.
        self.look_at_destination(&mut groups, progress).await;
        if !self.options.force {
            self.await_mirror(&mut groups, progress).await;
        }
        for group in groups.values_mut() {
            group.judge(self.options.partial);
        }
        if !self.options.force {
            self.confirm(&mut groups, progress).await;
        }
        if !self.options.dry_run {
            self.commit(&mut groups, progress).await;
        }
        groups.values_mut().for_each(Group::finish);
        Ok(Report {
            from: self.from,
            to: self.to,
            groups: groups.into_values().collect(),
            problems,
        })
    }

    async fn look_at_destination(&mut self, groups: &mut Groups, progress: &Progress) {
        progress.send_replace(format!("looking at {} groups on {}", groups.len(), self.to));
        let active = self.destination.active(groups.keys()).await;
        let stored = self.destination.commits(groups.keys(), false).await;
        let answers = active.into_values().zip(stored.into_values());
        for (group, (active, stored)) in groups.values_mut().zip(answers) {
            group.require_idle(active, &self.to);
            match stored {
                Ok(stored) => {
                    for own in &mut group.partitions {
                        own.found = stored.get(&own.to()).map(|commit| commit.offset);
                    }
                }
                Err(error) => group.refuse(Outcome::Failed, error),
            }
        }
    }

    async fn commit(&mut self, groups: &mut Groups, progress: &Progress) {
        let commits = |group: &Group| {
            Commits::from_iter(group.partitions.iter().filter_map(|own| {
                let (offset, metadata) = (own.translated?, own.metadata.clone());
                Some((own.to(), Commit { offset, metadata }))
            }))
        };
        let ready = groups.values().filter(|group| group.is_ready());
        let wanted = BTreeMap::from_iter(ready.map(|group| (group.name.clone(), commits(group))));
        progress.send_replace(format!("committing {} groups on {}", wanted.len(), self.to));
        let mut advances = self.destination.advance(&wanted).await;
        for group in groups.values_mut() {
            match advances.remove(&group.name) {
                None => {}
                Some(Ok(Advance::Done(standing))) => group.settle(standing),
                Some(Ok(Advance::Active)) => group.require_idle(Ok(true), &self.to),
                Some(Err(error)) => group.refuse(Outcome::Failed, error),
            }
        }
    }
}

type Groups = BTreeMap<Arc<str>, Group>;
