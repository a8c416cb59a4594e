//! How far a StatefulSet's Pods have come, and what holds them up.

use std::net::IpAddr;

use kube::ResourceExt;
use kube::api::ListParams;
use serde_json::Value;

use super::{Context, Subject};
use crate::api::{EVENT, Object, POD};
use crate::model::Remark;
use crate::resource::is_marked;
use crate::rest::Rest;
use crate::yaml::items;

pub struct Rollout {
    set: Object,
    pods: Vec<Pod>,
}

struct Pod {
    name: String,
    uid: Option<String>,
    /// Only while its container runs.
    ip: Option<IpAddr>,
    is_ready: bool,
    is_current: bool,
    is_leaving: bool,
    is_marked: bool,
    /// What the scheduler or the kubelet says is wrong.
    fault: Option<String>,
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

    fn wanted(&self) -> i32 {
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
            .all(|pod| pod.is_current || pod.ip.is_none())
    }

    /// An outdated Pod that does not work would hold up the change that mends it. A marked one waits for the others.
    fn due(&self) -> Vec<&Pod> {
        let staying = self
            .pods
            .iter()
            .filter(|pod| !pod.is_leaving && is_observed(&self.set));
        let is_whole = self.ready_count() >= self.wanted()
            && self.pods.iter().all(|pod| pod.is_ready && pod.is_current);
        let broken = staying
            .clone()
            .filter(|pod| !pod.is_ready && (!pod.is_current || pod.is_marked));
        broken
            .chain(staying.filter(|pod| pod.is_marked && is_whole).take(1))
            .collect()
    }

    /// Deletes the Pods that the StatefulSet would not replace by itself.
    pub async fn advance(&mut self, subject: Subject<'_>) -> Result<(), Remark> {
        let due = Vec::from_iter(
            self.due()
                .into_iter()
                .map(|pod| (pod.name.clone(), pod.uid.clone())),
        );
        for (name, uid) in due {
            subject.api.delete(POD, &name, uid).await?;
            for pod in self.pods.iter_mut().filter(|pod| pod.name == name) {
                (pod.is_leaving, pod.is_ready) = (true, false);
            }
            subject
                .note("Rolling", format!("replacing the Pod {name}"))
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
                "Starting",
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
        let selector = format!("involvedObject.uid={}", self.set.uid().unwrap_or_default());
        let events = subject
            .api
            .list(EVENT, ListParams::default().fields(&selector))
            .await?;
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

fn is_observed(set: &Object) -> bool {
    set.data["status"]["observedGeneration"].as_i64() >= set.metadata.generation
}

impl Pod {
    fn new(pod: &Object, revision: Option<&str>) -> Self {
        let (status, is_leaving) = (
            &pod.data["status"],
            pod.metadata.deletion_timestamp.is_some(),
        );
        let condition = |kind: &str| items(&status["conditions"]).find(|own| own["type"] == kind);
        let container = items(&status["containerStatuses"]).find(|own| own["name"] == "klamm");
        let runs = container.is_some_and(|own| own["state"]["running"].is_object());
        let unscheduled = condition("PodScheduled").filter(|own| own["status"] == "False");
        let unscheduled = unscheduled
            .and_then(|own| own["message"].as_str())
            .map(str::to_owned);
        Self {
            name: pod.name_any(),
            uid: pod.uid(),
            ip: status["podIP"]
                .as_str()
                .and_then(|ip| ip.parse().ok())
                .filter(|_| runs),
            is_ready: !is_leaving && condition("Ready").is_some_and(|own| own["status"] == "True"),
            is_current: revision.is_some()
                && pod
                    .labels()
                    .get("controller-revision-hash")
                    .map(String::as_str)
                    == revision,
            is_leaving,
            is_marked: is_marked(pod.annotations(), "manual-rolling-update"),
            fault: unscheduled.or_else(|| fault(container?)),
        }
    }
}

fn fault(container: &Value) -> Option<String> {
    let (state, last) = (&container["state"], &container["lastState"]);
    let ended = Some(&state["terminated"])
        .filter(|own| own.is_object())
        .unwrap_or(&last["terminated"]);
    match state["waiting"]["reason"].as_str() {
        Some("ContainerCreating" | "PodInitializing") => None,
        Some(reason) if reason != "CrashLoopBackOff" => Some(format!(
            "{reason}: {}",
            state["waiting"]["message"].as_str().unwrap_or_default()
        )),
        _ if state["running"].is_object() || ended.is_null() => None,
        _ => {
            // The kubelet gives the end of the log, in which a worker's last error says why it gave up.
            let lines = ended["message"].as_str().unwrap_or_default().lines().rev();
            let mut events = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
            let words = events
                .find(|own| own["level"] == "ERROR")
                .map(|own| own["message"].clone());
            let cause = words
                .as_ref()
                .unwrap_or(&ended["reason"])
                .as_str()
                .unwrap_or_default();
            Some(format!(
                "the worker exited with {}: {cause}",
                ended["exitCode"]
            ))
        }
    }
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
                    ("old", true, false),
                    ("old", false, false),
                    ("new", false, false)
                ]
            ),
            ["1"]
        );
        assert_eq!(due(2, &[("new", true, true), ("new", true, true)]), ["0"]);
        assert!(due(2, &[("new", true, true), ("new", false, false)]).is_empty());
        assert!(due(1, &[("old", false, false)]).is_empty());
    }
}
