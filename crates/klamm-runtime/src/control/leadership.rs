//! What only the leader may do, and how other workers have it done.

use std::sync::Arc;
use std::time::Duration;

use klamm_api::{Settings, async_trait};
use serde_json::{Map, Value};
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;

use super::{Control, ControlError, Result};
use crate::Signature;
use crate::group::{Leader, SessionConfig, Term};
use crate::store::{Change, Snapshot, TargetState};

/// How long a request waits for a worker to get back to its group. An election is usually over sooner.
const GROUP_PATIENCE: Duration = Duration::from_secs(3);

/// What a follower may ask of its leader, for one connector.
#[derive(Debug, Clone, Copy)]
pub enum Errand {
    /// To store the task settings in the body.
    Tasks,
    /// To fence the producers of earlier tasks.
    Fence,
}

/// Carries a follower's requests to its leader.
#[async_trait]
pub trait Courier: Send + Sync {
    /// An error is the cause.
    async fn carry(
        &self,
        leader_url: &str,
        connector: &str,
        errand: Errand,
        body: Vec<u8>,
        signature: Option<Signature>,
    ) -> Result<(), String>;
}

impl Control {
    /// The current generation's, once this worker is sure of it.
    pub(super) async fn term(&self) -> Result<Term> {
        let mut standing = self.0.standing.subscribe();
        let sure = standing.wait_for(|standing| standing.sure_term().is_some());
        let term = timeout(GROUP_PATIENCE, sure)
            .await
            .ok()
            .and_then(|standing| standing.ok()?.term.clone());
        term.ok_or_else(|| {
            let cause = self.0.standing.borrow().trouble.clone().unwrap_or_default();
            ControlError::Unavailable(format!(
                "Nothing was changed, because this worker is {cause}"
            ))
        })
    }

    /// Passes a request on unless this worker leads. Returns the generation.
    pub(super) async fn lead(&self) -> Result<i32> {
        let term = self.term().await?;
        match term.leader {
            Leader::Here(_) => Ok(term.generation),
            Leader::At(url) => Err(ControlError::Elsewhere(url)),
        }
    }

    /// For the leader, the right to change a connector, and all that is stored so far.
    pub(super) async fn begin_change(
        &self,
        connector: &str,
    ) -> Result<(OwnedMutexGuard<()>, Arc<Snapshot>)> {
        self.lead().await?;
        let lock = self.0.locks.hold(connector).await;
        let claimed = self.0.configs.claim(self.lead().await?).await;
        claimed.map_err(ControlError::Failed)?;
        let snapshot = self
            .0
            .configs
            .catch_up()
            .await
            .map_err(ControlError::Failed)?;
        self.lead().await?;
        Ok((lock, snapshot))
    }

    fn session(&self) -> Result<&SessionConfig> {
        let alone = || {
            ControlError::BadRequest(
                "A standalone worker takes no requests from other workers".into(),
            )
        };
        Ok(&self.0.config.distributed().ok_or_else(alone)?.session)
    }

    /// Checks a request from another worker, if the group signs them. If it does not, the sender must be trusted already.
    pub async fn verify(
        &self,
        signature: Option<&Signature>,
        body: &[u8],
        is_trusted: bool,
    ) -> Result<()> {
        let session = self.session()?;
        match self.term().await?.signed {
            true => session.verify(
                self.0.configs.snapshot().session_key.as_ref(),
                signature,
                body,
            ),
            false if is_trusted => Ok(()),
            false => Err(ControlError::Forbidden(
                "This worker needs a password or a signature, and its group signs nothing, because a member's connect.protocol is not sessioned".into(),
            )),
        }
    }

    /// Commits a connector's task settings, which restarts its tasks.
    pub async fn store_tasks(&self, connector: &str, tasks: &[Settings]) -> Result<()> {
        let (_lock, snapshot) = self.begin_change(connector).await?;
        let stored = snapshot
            .connectors
            .get(connector)
            .ok_or_else(|| ControlError::not_found(connector))?;
        if stored.target == TargetState::Stopped && !tasks.is_empty() {
            return Err(ControlError::BadRequest(format!(
                "Cannot submit non-empty set of task configs for stopped connector {connector}"
            )));
        }
        self.write(&[Change::Tasks(connector, tasks)]).await
    }

    /// Has the leader commit task settings, and waits until they show here.
    pub(crate) async fn publish_tasks(&self, connector: &str, tasks: &[Settings]) -> Result<()> {
        let stored = self.store_tasks(connector, tasks).await;
        let (Err(ControlError::Elsewhere(url)), Some(courier)) =
            (&stored, &self.0.identity.courier)
        else {
            return stored;
        };
        let json = |task: &Settings| {
            Map::from_iter(task.iter().map(|(key, value)| (key.into(), value.into())))
        };
        let body = Value::from_iter(tasks.iter().map(json))
            .to_string()
            .into_bytes();
        self.send(courier.as_ref(), url, connector, Errand::Tasks, body)
            .await
    }

    /// Has the leader at `url` do something, and waits until the result shows here.
    pub(super) async fn send(
        &self,
        courier: &dyn Courier,
        url: &str,
        connector: &str,
        errand: Errand,
        body: Vec<u8>,
    ) -> Result<()> {
        let (session, snapshot) = (self.session()?, self.0.configs.snapshot());
        let signature = (snapshot.session_key.as_ref()).map(|key| session.sign(key, &body));
        let sent = courier.carry(url, connector, errand, body, signature).await;
        sent.map_err(ControlError::Failed)?;
        self.catch_up().await
    }
}
