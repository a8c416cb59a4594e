//! A Pod's status, as a kubelet reports it.

use std::net::Ipv4Addr;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use super::container::Container;
use crate::kubernetes::items;

/// The part of the status that is the kubelet's. Times are kept from `pod` where nothing changed.
pub(super) fn pod_status(pod: &Value, ip: Ipv4Addr, container: &Container) -> Value {
    let (old, spec) = (&pod["status"], &pod["spec"]["containers"][0]);
    let now = Value::from(timestamp());
    let conditions = [
        ("Initialized", true),
        ("Ready", container.is_ready()),
        ("ContainersReady", container.is_ready()),
        ("PodScheduled", true),
    ];
    let conditions = conditions.map(|(kind, holds)| {
        let status = if holds { "True" } else { "False" };
        let mut before = items(&old["conditions"]).iter();
        let same = before.find(|it| it["type"] == kind && it["status"] == status);
        let since = same.map_or(&now, |it| &it["lastTransitionTime"]);
        let mut condition = json!({"type": kind, "status": status, "lastTransitionTime": since});
        if !holds {
            let message = format!("containers with unready status: [{}]", spec["name"]);
            condition["reason"] = "ContainersNotReady".into();
            condition["message"] = message.replace('"', "").into();
        }
        condition
    });
    json!({
        "phase": if container.has_run() { "Running" } else { "Pending" },
        "podIP": ip.to_string(),
        "podIPs": [{"ip": ip.to_string()}],
        "startTime": old.get("startTime").unwrap_or(&now),
        "conditions": conditions,
        "containerStatuses": [container.status(spec)],
    })
}

/// The present, as in `2025-01-31T12:00:00Z`.
pub(super) fn timestamp() -> String {
    let now = rcgen::date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed().expect("a clock");
    let (year, month, day) = (now.year(), u8::from(now.month()), now.day());
    let (hour, minute, second) = now.to_hms();
    format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z")
}
