//! The `KafkaConnector` resources of a `KafkaConnect`.
//!
//! Their cluster's pass runs them all, so no two passes work on one connector and none needs a finalizer. A connector's
//! own pass only says that it has no cluster.

use axum::http::Method;
use futures_util::{StreamExt, stream};
use kube::ResourceExt;
use kube::api::ListParams;
use kube::runtime::reflector::ObjectRef;
use tracing::warn;

use super::conditions::Findings;
use super::connectors::{CONCURRENCY, Cluster};
use super::{Context, Subject, report, requests};
use crate::api::{Object, api_resource, type_of};
use crate::model::{Connector, Remark};
use crate::resource::{ConnectorStatus, Kind, WorkersStatus, is_marked, marked};

const SWITCH: &str = "use-connector-resources";
const MOST_TOPICS: usize = 1000;

pub fn takes_connectors(cluster: &Object) -> bool {
    is_marked(cluster.annotations(), SWITCH)
}

fn host_name(connector: &Object) -> Option<&str> {
    marked(connector.labels(), "cluster").map(|(_, name)| name)
}

fn host(context: &Context, connector: &Object) -> Option<std::sync::Arc<Object>> {
    let host = ObjectRef::new_with(host_name(connector)?, api_resource(type_of(Kind::Connect)));
    context.stores[Kind::Connect as usize].get(&host.within(&connector.namespace()?))
}

pub fn has_host(context: &Context, connector: &Object) -> bool {
    host(context, connector).is_some_and(|host| takes_connectors(&host))
}

fn belongs(connector: &Object, host: &Object) -> bool {
    connector.metadata.namespace == host.metadata.namespace
        && host_name(connector) == host.metadata.name.as_deref()
        && connector.metadata.deletion_timestamp.is_none()
}

pub async fn run(cluster: &Cluster<'_>, status: &mut WorkersStatus) -> Result<Findings, Remark> {
    let Subject {
        api, object: host, ..
    } = cluster.subject;
    status.connector_plugins = Some(cluster.rest.get("/connector-plugins").await?);
    if !takes_connectors(host) {
        return Ok(Findings::default());
    }
    // Not from the cache: a connector that is missing there would be deleted.
    let mut all = api
        .list(type_of(Kind::Connector), ListParams::default())
        .await?;
    all.retain(|own| belongs(own, host));
    let names = std::collections::HashSet::<_>::from_iter(all.iter().map(Object::name_any));
    let mut findings = cluster.prune(|name| names.contains(name)).await;
    let passes = Vec::from_iter(all.iter().map(|object| {
        one(
            cluster,
            Subject {
                api,
                kind: Kind::Connector,
                object,
            },
        )
    }));
    let moving = stream::iter(passes)
        .buffer_unordered(CONCURRENCY)
        .collect::<Vec<_>>()
        .await;
    findings.is_moving |= moving.contains(&true);
    Ok(findings)
}

/// Says whether the connector is expected to change soon. Its faults are not its cluster's.
async fn one(cluster: &Cluster<'_>, subject: Subject<'_>) -> bool {
    let (name, mut status) = (subject.object.name_any(), bare_status(subject));
    let mut findings = Findings::default();
    match Connector::parse(&name, &subject.object.data["spec"], &mut findings.warnings) {
        _ if subject.is_paused() => findings = Findings::paused(),
        Err(cause) => findings.hold(cause),
        Ok(connector) => {
            let (requests, warnings) = requests::of_connector(&name, subject.object.annotations());
            findings.warnings.extend(warnings);
            let outcome = cluster
                .sync(subject, &connector, &requests, status.auto_restart.take())
                .await;
            findings.absorb(outcome.findings);
            status.auto_restart = outcome.restarts;
        }
    }
    if let Some(seen) = cluster.seen.get(&name) {
        status.connector_status = Some(report::state(&name, seen, report::MOST_TASKS));
        // This fails where topics are not tracked.
        let reply = cluster
            .rest
            .about(&name, Method::GET, "/topics", None)
            .await;
        let topics = reply
            .ok()
            .and_then(|mut own| serde_json::from_value(own[&name]["topics"].take()).ok());
        status.topics = topics.map(|mut all: Vec<String>| {
            all.sort();
            all.truncate(MOST_TOPICS);
            all
        });
    }
    report(subject, &findings, &status).await;
    findings.is_moving
}

/// Without what only a worker can say.
fn bare_status(subject: Subject<'_>) -> ConnectorStatus {
    ConnectorStatus {
        connector_status: None,
        topics: None,
        tasks_max: subject.object.data["spec"]["tasksMax"]
            .as_i64()
            .unwrap_or(1) as i32,
        ..subject.status()
    }
}

async fn report(subject: Subject<'_>, findings: &Findings, status: &ConnectorStatus) {
    if let Err(cause) = subject.report(findings, status).await {
        warn!("{cause}");
    }
}

fn without_workers(subject: Subject<'_>, cause: Remark) -> Findings {
    let mut findings = Findings::default();
    findings.hold(cause);
    if subject.is_paused() {
        Findings::paused()
    } else {
        findings
    }
}

/// Tells each connector of `host` why nothing is known of it.
pub async fn report_stranded(context: &Context, host: Subject<'_>, cause: &str) {
    let cause = Remark::new(
        "ClusterNotReady",
        format!("KafkaConnect {}: {cause}", host.object.name_any()),
    );
    let is_own = |own: &Object| belongs(own, host.object) && takes_connectors(host.object);
    for object in context.stores[Kind::Connector as usize].state_filter(is_own) {
        let subject = Subject {
            api: host.api,
            kind: Kind::Connector,
            object: &object,
        };
        let findings = if host.is_paused() {
            Findings::paused()
        } else {
            without_workers(subject, cause.clone())
        };
        report(subject, &findings, &bare_status(subject)).await;
    }
}

pub async fn report_homeless(context: &Context, subject: Subject<'_>) -> Result<Findings, Remark> {
    let cause = match (host_name(subject.object), host(context, subject.object)) {
        (None, _) => {
            "add the label klamm.dev/cluster, with the name of a KafkaConnect in this namespace"
                .into()
        }
        (Some(name), None) => {
            format!("there is no KafkaConnect {name} of klamm.dev in this namespace")
        }
        (_, Some(host)) if takes_connectors(&host) => return Ok(Findings::default()),
        (Some(name), _) => {
            format!("give the KafkaConnect {name} the annotation klamm.dev/{SWITCH}: \"true\"")
        }
    };
    let findings = without_workers(subject, Remark::new("NoCluster", cause));
    subject.report(&findings, bare_status(subject)).await?;
    Ok(findings)
}
