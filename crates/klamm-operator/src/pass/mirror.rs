//! The connectors of a `KafkaMirrorMaker2`.

use futures_util::{StreamExt, stream};
use kube::ResourceExt;

use super::conditions::Findings;
use super::connectors::{CONCURRENCY, Cluster};
use super::{report, requests};
use crate::model::{Part, Workers};
use crate::resource::WorkersStatus;

pub async fn run(cluster: &Cluster<'_>, workers: &Workers, status: &mut WorkersStatus) -> Findings {
    let names = Vec::from_iter(workers.connectors().map(|own| own.name.as_str()));
    let mut findings = cluster.prune(|name| names.contains(&name)).await;
    let (requests, warnings) = requests::of_mirror(&names, cluster.subject.object.annotations());
    findings.warnings.extend(warnings);

    let past = status.auto_restart_statuses.take().unwrap_or_default();
    let syncs = Vec::from_iter(workers.connectors().map(|connector| {
        let restarts = past.iter().find(|own| own.connector_name == connector.name);
        cluster.sync(cluster.subject, connector, &requests, restarts.cloned())
    }));
    for outcome in stream::iter(syncs)
        .buffered(CONCURRENCY)
        .collect::<Vec<_>>()
        .await
    {
        findings.absorb(outcome.findings);
        if let Some(restarts) = outcome.restarts {
            status
                .auto_restart_statuses
                .get_or_insert_default()
                .push(restarts);
        }
    }

    let state = |name: &&str| {
        Some(report::state(
            name,
            cluster.seen.get(*name)?,
            report::MOST_TASKS / names.len(),
        ))
    };
    status.connectors = Some(names.iter().filter_map(state).collect());
    let copiers = workers
        .flows
        .iter()
        .filter_map(|flow| flow.connectors.get(&Part::Source));
    status.lag = report::lag(copiers.map(|own| cluster.seen.get(&own.name)));
    findings
}
