//! What a task does before its first transaction, so that no earlier task can write beside it.

use std::future::pending;
use std::time::Duration;

use klamm_kafka::{Backoff, ClientConfig, Transactor};
use tokio::time::{Instant, sleep, timeout};

use crate::guard::Fault;
use crate::launch::Launch;
use crate::store::Snapshot;
use crate::{Control, ControlError, Work};

/// For how long a round of fencing may fail before the task does. A change of leader is usually over sooner.
const FENCING_PATIENCE: Duration = Duration::from_secs(15);
const RECHECK: Duration = Duration::from_secs(1);

/// Never completes for a task whose settings are outdated, which its supervisor is about to stop.
pub(super) async fn claim(
    launch: &Launch,
    client: &ClientConfig,
    lifetime: Duration,
) -> Result<Transactor, Fault> {
    let (services, name) = (&launch.services, launch.config.name.as_str());
    let (work, id) = (
        Work::task(name, launch.id),
        services.config.task_id(name, launch.id),
    );
    let mut standing = services.standing.subscribe();
    loop {
        // A worker that has lost its work unawares must not fence the new owner.
        wait(launch, "waiting for its group");
        drop(
            standing
                .wait_for(|now| now.sure_term().is_some() && now.work.contains(&work))
                .await,
        );
        wait(launch, "waiting for the leader to fence earlier tasks");
        await_round(launch).await?;
        wait(launch, &format!("waiting for the transactional id {id}"));
        // An outage is waited out, as it is by a task that runs.
        let claimed = Transactor::claim(client, &id, lifetime, Duration::MAX).await;
        let transactor = claimed.map_err(Fault::Runtime)?;
        // A later round may have come before the claim, and then has not fenced it.
        if !needs_fencing(launch).await && standing.borrow().work.contains(&work) {
            launch.board.set_waiting(None);
            return Ok(transactor);
        }
    }
}

fn wait(launch: &Launch, cause: &str) {
    launch.board.set_waiting(Some(cause.into()));
}

async fn await_round(launch: &Launch) -> Result<(), Fault> {
    let (services, name) = (&launch.services, launch.config.name.as_str());
    let (control, mut backoff) = (Control::new(services.clone()), Backoff::default());
    let mut failing_since = None;
    while needs_fencing(launch).await {
        match control.have_fenced(name).await {
            Ok(()) => {}
            Err(ControlError::Elsewhere(_)) => {
                let is_over = |snapshot: &std::sync::Arc<Snapshot>| {
                    (snapshot.connectors.get(name)).is_none_or(|own| !own.needs_fencing)
                };
                let _ = timeout(RECHECK, services.configs.watch().wait_for(is_over)).await;
            }
            Err(error)
                if failing_since.get_or_insert_with(Instant::now).elapsed() < FENCING_PATIENCE =>
            {
                sleep(backoff.failed("having earlier tasks fenced", error)).await;
            }
            Err(error) => {
                return Err(Fault::Runtime(format!(
                    "the round of fencing failed: {error}"
                )));
            }
        }
    }
    Ok(())
}

/// Reads the config topic to its end, and returns only if the task's settings are the current ones.
async fn needs_fencing(launch: &Launch) -> bool {
    let mut backoff = Backoff::default();
    let snapshot = loop {
        match launch.services.configs.catch_up().await {
            Ok(snapshot) => break snapshot,
            Err(cause) => sleep(backoff.failed("starting a task", cause)).await,
        }
    };
    match snapshot.connectors.get(launch.config.name.as_str()) {
        Some(stored) if stored.task_version() == launch.version => stored.needs_fencing,
        _ => pending().await,
    }
}
