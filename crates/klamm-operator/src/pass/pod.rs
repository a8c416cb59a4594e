//! What a worker's Pod says of itself. Nothing here does I/O.

use std::collections::BTreeMap;
use std::net::IpAddr;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value;

use crate::api::Object;
use crate::manifests::file_of;
use crate::resource::{ROLL, is_marked};
use crate::yaml::items;

/// After this many seconds, a Pod is no longer just starting or stopping.
const PATIENCE: i64 = 60;

pub struct Pod {
    pub name: String,
    pub uid: Option<String>,
    pub node: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// The worker's file.
    pub file: Option<String>,
    /// Only while its container runs.
    pub ip: Option<IpAddr>,
    pub is_ready: bool,
    pub is_current: bool,
    pub is_leaving: bool,
    /// Whether it has been unready, or past the end of its grace period, for long.
    pub is_overdue: bool,
    pub is_marked: bool,
    /// What the scheduler or the kubelet says is wrong.
    pub fault: Option<String>,
}

impl Pod {
    pub fn new(pod: &Object, revision: Option<&str>) -> Self {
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
        let changed = condition("Ready").and_then(|own| {
            own["lastTransitionTime"]
                .as_str()?
                .parse::<Timestamp>()
                .ok()
        });
        let since = (pod.metadata.deletion_timestamp.as_ref().map(|time| time.0))
            .or(changed)
            .or(pod.creation_timestamp().map(|time| time.0));
        Self {
            node: pod.data["spec"]["nodeName"].as_str().map(str::to_owned),
            labels: pod.labels().clone(),
            file: file_of(&pod.data).map(str::to_owned),
            is_overdue: since
                .is_some_and(|since| Timestamp::now().as_second() - since.as_second() > PATIENCE),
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
            is_marked: is_marked(pod.annotations(), ROLL),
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
