//! Reading and changing connectors.

use std::sync::Arc;

use klamm_api::Settings;
use tokio::sync::oneshot;

use super::{Control, ControlError, Result};
use crate::PluginKind;
use crate::group::Leader;
use crate::store::{Change, Connector};
use crate::supervisor::Order;
use crate::validation::Submitted;
use crate::{Phase, Restart, Status, TargetState, Work};

/// A name is part of keys, client ids and thread names.
pub const MAX_NAME_BYTES: usize = 512;

/// A connector as the config topic has it, with its placeholders.
pub struct ConnectorInfo {
    pub name: String,
    pub settings: Arc<Settings>,
    pub tasks: Vec<Settings>,
    /// `None` if this worker lacks the connector's class.
    pub kind: Option<PluginKind>,
}

/// A connector as the status topic has it.
pub struct ConnectorReport {
    pub name: String,
    pub instance: Status,
    pub tasks: Vec<(usize, Status)>,
    pub kind: Option<PluginKind>,
}

impl Control {
    /// Reads would otherwise deny what the topic holds.
    fn has_read_configs(&self) -> Result<()> {
        match self.0.occupancy.borrow().offset {
            i64::MIN => Err(ControlError::Unavailable(format!(
                "This worker has not read its config topic yet: {}",
                self.0
                    .standing
                    .borrow()
                    .trouble
                    .as_deref()
                    .unwrap_or_default()
            ))),
            _ => Ok(()),
        }
    }

    pub fn names(&self) -> Result<Vec<Arc<str>>> {
        self.has_read_configs()?;
        Ok(self
            .0
            .configs
            .snapshot()
            .connectors
            .keys()
            .cloned()
            .collect())
    }

    pub fn info(&self, name: &str) -> Result<ConnectorInfo> {
        self.has_read_configs()?;
        let snapshot = self.0.configs.snapshot();
        Ok(self.describe(
            name,
            snapshot
                .connectors
                .get(name)
                .ok_or_else(|| ControlError::not_found(name))?,
        ))
    }

    pub(super) fn kind_of(&self, settings: &Settings) -> Option<PluginKind> {
        self.0
            .resources
            .registry
            .connector_of(settings)
            .map(|(kind, _)| kind)
    }

    fn describe(&self, name: &str, stored: &Connector) -> ConnectorInfo {
        ConnectorInfo {
            name: name.into(),
            settings: stored.settings.clone(),
            tasks: stored.task_settings().to_vec(),
            kind: self.kind_of(&stored.settings),
        }
    }

    pub fn report(&self, name: &str) -> Result<ConnectorReport> {
        self.has_read_configs()?;
        let (snapshot, name) = (self.0.configs.snapshot(), Arc::from(name));
        let unknown = || ControlError::NotFound(format!("No status found for connector {name}"));
        let stored = snapshot.connectors.get(&name).ok_or_else(unknown)?;
        Ok(ConnectorReport {
            name: name.to_string(),
            instance: self
                .0
                .statuses
                .get(&Work::instance(name.clone()))
                .ok_or_else(unknown)?,
            tasks: snapshot
                .work_of(&name)
                .filter_map(|work| Some((work.task?, self.0.statuses.get(&work)?)))
                .collect(),
            kind: self.kind_of(&stored.settings),
        })
    }

    pub fn task_status(&self, name: &str, id: usize) -> Result<Status> {
        self.has_read_configs()?;
        let work = Work::task(name, id);
        let status = self
            .0
            .statuses
            .get(&work)
            .filter(|_| self.0.configs.snapshot().has(&work));
        status.ok_or_else(|| ControlError::NotFound(format!("No status found for {work}")))
    }

    /// Creates a connector, which must not exist.
    pub async fn create(
        &self,
        name: &str,
        config: Submitted,
        target: Option<TargetState>,
    ) -> Result<ConnectorInfo> {
        let settings = self.admit(name, config).await?;
        let (_lock, snapshot) = self.begin_change(name).await?;
        if snapshot.connectors.contains_key(name) {
            return Err(ControlError::Conflict(format!(
                "Connector {name} already exists"
            )));
        }
        Ok(self.store(name, settings, None, target).await?.1)
    }

    /// Creates or replaces a connector, and says whether it was new.
    pub async fn put(&self, name: &str, config: Submitted) -> Result<(bool, ConnectorInfo)> {
        let settings = self.admit(name, config).await?;
        let (_lock, snapshot) = self.begin_change(name).await?;
        self.store(name, settings, snapshot.connectors.get(name), None)
            .await
    }

    /// Merges `patch` into a connector's settings. A null removes its key.
    pub async fn patch(&self, name: &str, patch: Submitted) -> Result<ConnectorInfo> {
        let (_lock, snapshot) = self.begin_change(name).await?;
        let stored = snapshot
            .connectors
            .get(name)
            .ok_or_else(|| ControlError::not_found(name))?;
        let mut config: Submitted = stored
            .settings
            .iter()
            .map(|(key, value)| (key.into(), Some(value.into())))
            .collect();
        config.extend(patch);
        config.retain(|_, value| value.is_some());
        let settings = self.admit(name, config).await?;
        self.lead().await?;
        Ok(self.store(name, settings, Some(stored), None).await?.1)
    }

    /// Validates on the leader, whose plugins and providers decide.
    async fn admit(&self, name: &str, mut config: Submitted) -> Result<Settings> {
        if name.len() > MAX_NAME_BYTES {
            return Err(ControlError::BadRequest(format!(
                "A connector's name may have at most {MAX_NAME_BYTES} bytes, and this one has {}",
                name.len()
            )));
        }
        if let Some(given) = config
            .entry("name".into())
            .or_insert_with(|| Some(name.into()))
            .as_ref()
            .filter(|given| *given != name)
        {
            return Err(ControlError::BadRequest(format!(
                "Connector name configuration ({given}) doesn't match connector name in the URL ({name})"
            )));
        }
        self.lead().await?;
        let validation = self.validate(None, &config).await?;
        let errors: Vec<_> = validation.errors().collect();
        if !errors.is_empty() {
            return Err(ControlError::BadRequest(format!(
                "Connector configuration is invalid and contains the following {} error(s):\n{}\nYou can also find the \
                 above list of errors at the endpoint `/connector-plugins/{{connectorType}}/config/validate`",
                errors.len(),
                errors.join("\n")
            )));
        }
        Ok(config
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .collect())
    }

    async fn store(
        &self,
        name: &str,
        settings: Settings,
        old: Option<&Connector>,
        target: Option<TargetState>,
    ) -> Result<(bool, ConnectorInfo)> {
        let target = target.map(|target| Change::Target(name, target));
        self.write(&Vec::from_iter(
            target
                .into_iter()
                .chain([Change::Connector(name, &settings)]),
        ))
        .await?;
        let info = ConnectorInfo {
            name: name.into(),
            tasks: old
                .map(|old| old.task_settings().to_vec())
                .unwrap_or_default(),
            kind: self.kind_of(&settings),
            settings: Arc::new(settings),
        };
        Ok((old.is_none(), info))
    }

    /// Its offsets stay.
    pub async fn delete(&self, name: &str) -> Result<()> {
        let (_lock, snapshot) = self.begin_change(name).await?;
        snapshot
            .connectors
            .get(name)
            .ok_or_else(|| ControlError::not_found(name))?;
        self.write(&[Change::Delete(name)]).await
    }

    pub async fn set_target(&self, name: &str, target: TargetState) -> Result<()> {
        let unknown = || ControlError::NotFound(format!("Unknown connector {name}"));
        if target == TargetState::Stopped {
            let (_lock, snapshot) = self.begin_change(name).await?;
            snapshot.connectors.get(name).ok_or_else(unknown)?;
            return self
                .write(&[Change::Tasks(name, &[]), Change::Target(name, target)])
                .await;
        }
        self.term().await?;
        self.catch_up().await?;
        self.0
            .configs
            .snapshot()
            .connectors
            .get(name)
            .ok_or_else(unknown)?;
        self.write(&[Change::Target(name, target)]).await
    }

    /// Asks the owners to restart what `restart` selects, which the report shows as restarting.
    pub async fn request_restart(&self, name: &str, restart: Restart) -> Result<ConnectorReport> {
        let (_lock, snapshot) = self.begin_change(name).await?;
        snapshot
            .connectors
            .get(name)
            .ok_or_else(|| ControlError::NotFound(format!("Unknown connector: {name}")))?;
        let mut report = self.report(name)?;
        self.write(&[Change::Restart(name, restart)]).await?;
        let tasks = report
            .tasks
            .iter_mut()
            .map(|(id, status)| (Some(*id), status));
        for (task, status) in tasks.chain([(None, &mut report.instance)]) {
            if restart.selects(
                &Work {
                    connector: name.into(),
                    task,
                },
                status.state == Phase::Failed,
            ) {
                status.state = Phase::Restarting;
            }
        }
        Ok(report)
    }

    /// Restarts one unit on its owner, and returns once the old run has ended.
    pub async fn restart(&self, work: Work) -> Result<()> {
        let term = self.term().await?;
        self.catch_up().await?;
        let (snapshot, name) = (self.0.configs.snapshot(), &work.connector);
        if !snapshot.has(&work) {
            let task = work.task.filter(|_| snapshot.connectors.contains_key(name));
            return Err(ControlError::nothing_to_restart(&self.0.config, name, task));
        }
        let (done, ended) = oneshot::channel();
        if self
            .0
            .orders
            .send(Order {
                work: work.clone(),
                done,
            })
            .await
            .is_ok()
            && ended.await == Ok(true)
        {
            return Ok(());
        }
        match term.leader {
            Leader::At(url) => Err(ControlError::Elsewhere(url)),
            Leader::Here(owners) => {
                let owner = owners
                    .get(&work)
                    .filter(|url| ***url != self.0.identity.url);
                Err(owner.map_or_else(ControlError::no_owner, |url| {
                    ControlError::Elsewhere(url.to_string())
                }))
            }
        }
    }

    pub fn topics(&self, name: &str) -> Result<Vec<Arc<str>>> {
        self.tracks_topics()?;
        Ok(self
            .0
            .statuses
            .topics(name)
            .iter()
            .map(|topic| self.secrets().scrub(topic).into())
            .collect())
    }

    pub async fn reset_topics(&self, name: &str) -> Result<()> {
        self.tracks_topics()?;
        if !self.0.config.resets_topics {
            return Err(ControlError::Forbidden(
                "Topic tracking reset is disabled.".into(),
            ));
        }
        self.0
            .statuses
            .reset_topics(name, self.0.config.client.request_timeout())
            .await
            .map_err(ControlError::Failed)
    }

    fn tracks_topics(&self) -> Result<()> {
        match self.0.config.tracks_topics {
            true => Ok(()),
            false => Err(ControlError::Forbidden(
                "Topic tracking is disabled.".into(),
            )),
        }
    }
}
