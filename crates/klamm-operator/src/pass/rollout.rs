//! How far a StatefulSet's Pods have come, and what holds them up.

use std::net::IpAddr;

use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::Value;

use super::pod::Pod;
use super::{Context, Subject};
use crate::api::{EVENT, Object, POD};
use crate::manifests::file_of;
use crate::model::{Remark, Workers};
use crate::rest::Rest;

pub struct Rollout {
    set: Object,
    pods: Vec<Pod>,
}

impl Rollout {
    pub async fn read(subject: Subject<'_>, set: Object) -> Result<Self, Remark> {
        let pods = subject
            .api
            .list(
                POD,
                ListParams::default().labels(&subject.owner().selector()),
            )
            .await?;
        Ok(Self::new(set, &pods))
    }

    fn new(set: Object, pods: &[Object]) -> Self {
        let revision = Some(&set.data["status"]["updateRevision"]).filter(|_| is_observed(&set));
        let own = pods.iter().filter(|pod| {
            pod.owner_references()
                .iter()
                .any(|own| Some(&own.uid) == set.metadata.uid.as_ref())
        });
        let pods = own
            .map(|pod| Pod::new(pod, revision.and_then(Value::as_str)))
            .collect();
        Self { set, pods }
    }

    pub fn count(&self) -> i32 {
        self.pods.len() as i32
    }

    pub fn ready_count(&self) -> i32 {
        self.pods.iter().filter(|pod| pod.is_ready).count() as i32
    }

    /// Whether no Pod is left, and none is to come.
    pub fn is_empty(&self) -> bool {
        self.pods.is_empty() && self.wanted() == 0 && is_observed(&self.set)
    }

    pub fn template(&self) -> &Value {
        &self.set.data["spec"]["template"]
    }

    /// Whether a Pod reads this file of the ConfigMap, or may be about to.
    pub fn reads(&self, file: &str) -> bool {
        file_of(self.template()) == Some(file)
            || self
                .pods
                .iter()
                .any(|pod| pod.file.as_deref() == Some(file))
    }

    pub fn missing_rack(&self, workers: &Workers) -> Option<Remark> {
        let key = workers.pods.rack.as_ref()?.topology_key.as_ref()?;
        let message = format!(
            "a Pod lacks the label {key}, and so reads from leaders. Kubernetes sets it from 1.35 on"
        );
        let lacks = self
            .pods
            .iter()
            .any(|pod| pod.node.is_some() && !pod.labels.contains_key(key));
        lacks.then(|| Remark::new("NoRack", message))
    }

    pub fn wanted(&self) -> i32 {
        self.set.data["spec"]["replicas"].as_i64().unwrap_or(1) as i32
    }

    /// A worker to talk to, if possible one with the current settings.
    pub fn worker(&self) -> Option<IpAddr> {
        let ready = self.pods.iter().filter(|pod| pod.is_ready);
        ready.min_by_key(|pod| !pod.is_current)?.ip
    }

    /// Whether each worker that runs has the current settings and Secrets.
    pub fn is_current(&self) -> bool {
        self.pods
            .iter()
            .all(|pod| pod.is_current || pod.ip.is_none() || pod.is_leaving && pod.is_overdue)
    }

    /// An outdated Pod that does not work would hold up the change that mends it. But while a new one fails too, the
    /// old ones may be all that can recover. A marked Pod that works waits for the others.
    fn due(&self) -> Option<&Pod> {
        let staying = || {
            self.pods
                .iter()
                .filter(|pod| !pod.is_leaving && is_observed(&self.set))
        };
        let is_sound = staying().count() as i32 >= self.wanted()
            && staying().all(|pod| pod.is_ready || !pod.is_current);
        let is_whole = is_sound && self.pods.iter().all(|pod| pod.is_ready && pod.is_current);
        staying().rfind(|pod| match pod.is_ready {
            true => pod.is_marked && is_whole,
            false => pod.is_marked || !pod.is_current && is_sound,
        })
    }

    /// Deletes a Pod that the StatefulSet would not replace by itself.
    pub async fn advance(&mut self, subject: Subject<'_>) -> Result<(), Remark> {
        let due = self.due().map(|pod| pod.name.clone());
        if let Some(pod) = self
            .pods
            .iter_mut()
            .find(|pod| Some(&pod.name) == due.as_ref())
        {
            subject.api.delete(POD, &pod.name, pod.uid.clone()).await?;
            (pod.is_leaving, pod.is_ready, pod.is_overdue) = (true, false, false);
            subject
                .note("Rolling", format!("replacing the Pod {}", pod.name))
                .await;
        }
        Ok(())
    }

    /// `None` once every Pod is current and ready.
    pub async fn trouble(
        &self,
        context: &Context,
        subject: Subject<'_>,
    ) -> Result<Option<Remark>, Remark> {
        let (wanted, ready) = (self.wanted(), self.ready_count());
        let unready = || {
            self.pods
                .iter()
                .filter(|pod| pod.is_current && !pod.is_ready && !pod.is_leaving)
        };
        if let Some((pod, fault)) = unready().find_map(|pod| Some((pod, pod.fault.as_ref()?))) {
            return Ok(Some(Remark::new(
                "PodFailed",
                format!("{}: {fault}", pod.name),
            )));
        }
        if let Some(pod) = self
            .pods
            .iter()
            .find(|pod| pod.is_leaving && pod.is_overdue)
        {
            let (name, node) = (&pod.name, pod.node.as_deref().unwrap_or_default());
            let cause = format!(
                "{name} does not end. If its Node {node} is gone, delete that Node, or the Pod with --force"
            );
            return Ok(Some(Remark::new("PodFailed", cause)));
        }
        if let Some(pod) = unready().find(|pod| pod.ip.is_none() && pod.is_overdue) {
            let events = events(subject, pod.uid.as_ref()).await?;
            let warnings = events.iter().filter(|own| own.data["type"] == "Warning");
            let last = warnings.max_by_key(|own| own.data["lastTimestamp"].as_str());
            let cause = last
                .and_then(|own| own.data["message"].as_str())
                .unwrap_or("its container has not started");
            return Ok(Some(Remark::new(
                "PodFailed",
                format!("{}: {cause}", pod.name),
            )));
        }
        if self.count() < wanted
            && let Some(cause) = self.rejection(subject).await?
        {
            return Ok(Some(Remark::new("PodRejected", cause)));
        }
        if let Some((pod, ip)) = unready().find_map(|pod| Some((pod, pod.ip?)))
            && let Err(cause) = Rest::new(&context.setup.workers, ip)
                .get::<Value>("/health")
                .await
        {
            return Ok(Some(Remark::new(
                if pod.is_overdue {
                    "WorkerUnhealthy"
                } else {
                    "Starting"
                },
                format!("{}: {cause}", pod.name),
            )));
        }
        let outdated = self
            .pods
            .iter()
            .filter(|pod| !pod.is_current || pod.is_marked)
            .count();
        Ok(if outdated > 0 {
            Some(Remark::new(
                "Rolling",
                format!(
                    "{outdated} of {} Pods are still to be replaced",
                    self.count()
                ),
            ))
        } else if (ready, self.count()) != (wanted, wanted) {
            Some(Remark::new(
                "Starting",
                format!(
                    "{wanted} Pods are wanted, {} exist and {ready} are ready",
                    self.count()
                ),
            ))
        } else {
            None
        })
    }

    /// A Pod that the API server refuses leaves only an event of the StatefulSet.
    async fn rejection(&self, subject: Subject<'_>) -> Result<Option<String>, Remark> {
        let events = events(subject, self.set.metadata.uid.as_ref()).await?;
        let attempts = events.iter().filter(|own| {
            own.data["reason"]
                .as_str()
                .is_some_and(|own| own.ends_with("Create"))
        });
        // Times have whole seconds, and within one a success is taken for the later.
        let last = attempts.max_by_key(|own| {
            (
                own.data["lastTimestamp"].as_str(),
                own.data["type"] == "Normal",
            )
        });
        let failed = last.filter(|own| own.data["reason"] == "FailedCreate");
        Ok(failed
            .and_then(|own| own.data["message"].as_str())
            .map(str::to_owned))
    }
}

async fn events(subject: Subject<'_>, uid: Option<&String>) -> Result<Vec<Object>, Remark> {
    let selector = format!("involvedObject.uid={}", uid.map_or("", String::as_str));
    subject
        .api
        .list(EVENT, ListParams::default().fields(&selector))
        .await
}

fn is_observed(set: &Object) -> bool {
    set.data["status"]["observedGeneration"].as_i64() >= set.metadata.generation
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each Pod is a revision, whether it is ready, and whether it is marked.
    fn due(observed: i64, pods: &[(&str, bool, bool)]) -> Vec<String> {
        let object = |json| serde_json::from_value::<Object>(json).unwrap();
        let set = object(json!({
            "metadata": {"uid": "set", "generation": 2},
            "spec": {"replicas": pods.len()},
            "status": {"observedGeneration": observed, "updateRevision": "new"},
        }));
        let pods = pods.iter().enumerate().map(|(at, (revision, is_ready, is_marked))| {
            object(json!({
                "metadata": {
                    "name": at.to_string(),
                    "labels": {"controller-revision-hash": revision},
                    "annotations": {"strimzi.io/manual-rolling-update": is_marked.to_string()},
                    "ownerReferences": [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "s", "uid": "set"}],
                },
                "status": {"conditions": [{"type": "Ready", "status": if *is_ready { "True" } else { "False" }}]},
            }))
        });
        let rollout = Rollout::new(set, &Vec::from_iter(pods));
        rollout.due().iter().map(|pod| pod.name.clone()).collect()
    }

    #[test]
    fn no_working_pod_goes_while_another_is_missing() {
        assert_eq!(
            due(
                2,
                &[
                    ("old", false, false),
                    ("old", false, false),
                    ("new", true, false)
                ]
            ),
            ["1"]
        );
        assert!(due(2, &[("old", false, false), ("new", false, false)]).is_empty());
        assert_eq!(due(2, &[("new", true, true), ("new", true, true)]), ["1"]);
        assert!(due(2, &[("new", true, true), ("new", false, false)]).is_empty());
        assert!(due(1, &[("old", false, false)]).is_empty());
    }
}
