//! Rounds of fencing, after which no producer of a connector's earlier tasks can write.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use klamm_api::Settings;
use klamm_kafka::{Backoff, ClientConfig, Transactor};
use tokio::time::sleep;

use super::{Control, ControlError, Errand, Result};
use crate::PluginKind;
use crate::store::{Change, Connector, Snapshot};
use crate::worker::Services;

/// How many transactional ids are claimed at once.
const CONCURRENCY: usize = 8;

impl Control {
    /// Runs a round unless there has been one since the connector's tasks last changed.
    pub async fn fence(&self, name: &str) -> Result<()> {
        let (_lock, snapshot) = self.begin_change(name).await?;
        self.fence_locked(name, &snapshot).await
    }

    /// The caller holds the connector's lock, and has read the config topic since.
    pub(super) async fn fence_locked(&self, name: &str, snapshot: &Snapshot) -> Result<()> {
        let stored = snapshot.connectors.get(name);
        let stored = stored.ok_or_else(|| ControlError::not_found(name))?;
        // A class that this worker lacks may be a source on Java's workers.
        if self.kind_of(&stored.settings) == Some(PluginKind::Sink) {
            return Err(ControlError::BadRequest(format!(
                "Connector {name} is not a source connector"
            )));
        }
        if !stored.needs_fencing {
            return Ok(());
        }
        let count = stored.task_settings().len();
        let old = snapshot.task_counts.get(name).copied().unwrap_or(0);
        // A lone task fences its predecessor when it starts.
        if old > 0 && (old, count) != (1, 1) {
            let failed = |cause| {
                ControlError::Failed(format!("cannot fence the earlier tasks of {name}: {cause}"))
            };
            let clients = self.resolve(&client_settings(&stored.settings)).await?;
            let admin = self.0.config.connector_admin(name, &clients);
            let admin = admin.map_err(|error| failed(error.to_string()))?;
            let claims = stream::iter(0..old).map(|task| self.claim_task(&admin, name, task));
            let claims = claims.buffer_unordered(CONCURRENCY);
            claims
                .try_for_each(|_| std::future::ready(Ok(())))
                .await
                .map_err(failed)?;

            let now = self
                .0
                .configs
                .catch_up()
                .await
                .map_err(ControlError::Failed)?;
            if now.connectors.get(name).map(Connector::task_version) != Some(stored.task_version())
            {
                return Err(ControlError::rebalancing());
            }
        }
        self.write(&[Change::TaskCount(name, count)]).await
    }

    pub(super) async fn claim_task(
        &self,
        client: &ClientConfig,
        name: &str,
        task: usize,
    ) -> Result<Transactor, String> {
        let (id, limit) = (self.0.config.task_id(name, task), client.request_timeout());
        Transactor::claim(client, &id, limit, limit).await
    }

    /// Has the leader run a round. `Elsewhere` means that it cannot be reached, and will do so unasked.
    pub(crate) async fn have_fenced(&self, name: &str) -> Result<()> {
        match (self.fence(name).await, &self.0.identity.courier) {
            (Err(ControlError::Elsewhere(url)), Some(courier)) => {
                self.send(courier.as_ref(), &url, name, Errand::Fence, Vec::new())
                    .await
            }
            (fenced, _) => fenced,
        }
    }
}

/// The settings that say where a source writes and keeps its offsets. The others may need providers that only Java has.
pub(super) fn client_settings(connector: &Settings) -> Settings {
    const PREFIXES: [&str; 3] = [
        "producer.override.",
        "admin.override.",
        "offsets.storage.topic",
    ];
    let wanted = |key: &str| PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    connector.iter().filter(|(key, _)| wanted(key)).collect()
}

/// Whenever this worker leads, fences the leader before it. In a mirror it also runs the rounds, which no node can ask for.
pub(crate) async fn keep_fenced(services: &Arc<Services>) -> Infallible {
    let Some(pen) = services.configs.pen() else {
        return pending().await;
    };
    let (mut standing, control) = (
        services.standing.subscribe(),
        Control::new(services.clone()),
    );
    let backoff = || Backoff::new(Duration::from_millis(250), Duration::from_secs(5));
    let claims = async {
        let mut backoff = backoff();
        loop {
            let generation = standing.borrow_and_update().leading_in();
            if let Some(generation) = generation
                && let Err(cause) = pen.claim(generation).await
            {
                sleep(backoff.failed("fencing the previous leader", cause)).await;
                continue;
            }
            backoff.reset();
            tokio::select! {
                _ = standing.wait_for(|now| now.leading_in() != generation) => {}
                () = pen.dropped() => {}
            }
        }
    };
    let own = services
        .config
        .own_connectors
        .iter()
        .flat_map(|own| own.keys());
    // A leader that is only preparing may have followers whose tasks wait for a round.
    let rounds = own.map(|name| {
        let (control, mut backoff) = (&control, backoff());
        async move {
            loop {
                round_is_due(services, name).await;
                match control.fence(name).await {
                    Ok(()) => backoff.reset(),
                    Err(error) => sleep(backoff.failed("fencing earlier tasks", error)).await,
                }
            }
        }
    });
    let (never, _): (Infallible, Vec<()>) = tokio::join!(claims, join_all(Vec::from_iter(rounds)));
    never
}

/// Tasks that are stopping get to commit first.
async fn round_is_due(services: &Services, name: &str) {
    let (mut standings, mut snapshots) = (services.standing.subscribe(), services.configs.watch());
    loop {
        let barrier = {
            let standing = standings.borrow_and_update();
            (standing.sure_term().filter(|_| standing.leads())).map(|term| term.barrier)
        };
        let snapshot = snapshots.borrow_and_update().clone();
        let unfenced = snapshot
            .connectors
            .get(name)
            .filter(|own| own.needs_fencing);
        if let Some((version, barrier)) = unfenced.and_then(Connector::task_version).zip(barrier)
            && version <= barrier
        {
            return;
        }
        tokio::select! {
            _ = standings.changed() => {}
            _ = snapshots.changed() => {}
        }
    }
}
