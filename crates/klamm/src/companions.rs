//! Says so when a mirror's heartbeats or checkpoints are in trouble, and how to do without them.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;

use klamm_runtime::Control;
use klamm_runtime::status::{ConnectorStatus, WorkerStatus};
use tracing::warn;

/// A trouble is told if two looks in a row find one, which a usual start does not outlast.
const LOOK_INTERVAL: Duration = Duration::from_secs(5);

/// Runs until it is dropped. Each spell of trouble is told once.
pub async fn watch(workers: &[Control]) -> Infallible {
    let (mut seen, mut told) = (HashSet::new(), HashSet::new());
    loop {
        tokio::time::sleep(LOOK_INTERVAL).await;
        let earlier = std::mem::take(&mut seen);
        for worker in workers.iter().map(Control::status) {
            for connector in &worker.connectors {
                let (Some(switch), Some(cause)) =
                    (&connector.off_switch, trouble(&worker, connector))
                else {
                    continue;
                };
                seen.insert(switch.clone());
                if earlier.contains(switch) && told.insert(switch.clone()) {
                    warn!(
                        "{} of {} has a problem: {cause}. No mirrored topic waits for it, and {switch} turns it off",
                        connector.name, worker.name
                    );
                }
            }
        }
        told.retain(|switch| seen.contains(switch));
    }
}

/// A worker that copies has more to say about its own troubles than that they stop its heartbeats too.
fn trouble(worker: &WorkerStatus, connector: &ConnectorStatus) -> Option<String> {
    let of_worker = worker.waiting_for.as_deref().filter(|_| !worker.essential);
    of_worker.or(connector.trouble()).map(str::to_owned)
}
