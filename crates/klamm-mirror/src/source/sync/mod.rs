//! The jobs that keep the target's topic configs and ACLs in step with the source's, and the topic of offset syncs
//! in place.
//!
//! Each runs on its own timer, and each of its requests has the admin client's deadline. Whatever goes wrong
//! becomes a problem in the status, and never fails the connector.

mod acls;
mod configs;
pub(crate) mod differences;
mod findings;
mod offset_syncs;

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_kafka::Result;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

pub(super) use self::acls::AclSync;
pub(super) use self::configs::ConfigSync;
use self::findings::Findings;
pub(super) use self::offset_syncs::SyncsTopic;
use super::problems::Problems;

/// The pause after a transient failure. It doubles with each further one, up to the job's interval.
const FIRST_RETRY: Duration = Duration::from_secs(1);

pub(super) trait Job: 'static {
    /// Completes "cannot".
    const DOES: &'static str;
    /// The setting that turns it off.
    const SWITCH: &'static str;

    /// Compares the clusters once and mends what differs.
    async fn pass(&self, findings: &mut Findings) -> Result<()>;
}

/// Runs a pass now, and another `interval` after each.
pub(super) fn spawn<J: Job>(
    job: J,
    interval: Duration,
    problems: Problems,
) -> AbortOnDropHandle<()> {
    let work = AbortOnDropHandle::new(spawn_local(repeat(job, interval, problems.clone())));
    AbortOnDropHandle::new(spawn_local(async move {
        if let Err(panic) = work.await {
            let problem = format!("cannot {} until a restart: {panic}", J::DOES);
            problems.set(J::DOES, vec![problem]);
        }
    }))
}

async fn repeat<J: Job>(job: J, interval: Duration, problems: Problems) {
    let (mut known, mut retry) = (BTreeSet::new(), None::<Duration>);
    let mut failure = None;
    loop {
        let mut findings = Findings::default();
        let passed = job.pass(&mut findings).await;
        let (found, transient) = findings.finish();
        match passed.and(transient) {
            Ok(()) => (known, failure, retry) = (found, None, None),
            // A pass that broke off does not show that an earlier problem has ended.
            Err(error) if error.is_transient() => {
                known.extend(found);
                if retry.is_some() {
                    failure.get_or_insert(format!("cannot {}: {error}; retrying", J::DOES));
                }
                retry = Some(retry.map_or(FIRST_RETRY, |pause| pause * 2).min(interval));
            }
            Err(error) => {
                known.extend(found);
                let (does, switch) = (J::DOES, J::SWITCH);
                failure = Some(format!(
                    "cannot {does}: {error}; {switch}=false turns this off"
                ));
                retry = None;
            }
        }
        problems.set(J::DOES, failure.iter().chain(&known).cloned().collect());
        tokio::time::sleep(retry.unwrap_or(interval)).await;
    }
}
