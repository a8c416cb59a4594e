//! The API server's audit log.

use serde_json::{Value, json};

use super::control_plane::{CONTROLLERS, KUBELET};
use super::text;

/// One line for each finished request, unless it is the cluster's own.
pub(super) fn policy() -> String {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [
            {"level": "None", "users": ["system:apiserver", CONTROLLERS, KUBELET]},
            {"level": "Metadata"},
        ],
    });
    policy.to_string()
}

pub(super) fn is_write(event: &Value) -> bool {
    let verb = text(&event["verb"]);
    ["create", "update", "patch", "delete", "deletecollection"].contains(&verb)
}

pub(super) fn is_denied(event: &Value) -> bool {
    event["responseStatus"]["code"] == 403
}

/// Describes the wanted requests that were made by `user`, or in that name.
pub(super) fn requests(log: &str, user: &str, wanted: fn(&Value) -> bool) -> Vec<String> {
    // The server may be in the middle of the last line.
    log.split_inclusive('\n')
        .filter(|line| line.ends_with('\n') && line.contains(user))
        .map(|line| serde_json::from_str::<Value>(line).expect("an audit event"))
        .filter(|event| {
            let acting = event.get("impersonatedUser").unwrap_or(&event["user"]);
            acting["username"] == user && wanted(event)
        })
        .map(|event| describe(&event))
        .collect()
}

fn describe(event: &Value) -> String {
    let verb = text(&event["verb"]);
    let Some(object) = event.get("objectRef") else {
        return format!("{verb} {}", text(&event["requestURI"]));
    };
    let [resource, subresource, namespace, name] =
        ["resource", "subresource", "namespace", "name"].map(|key| text(&object[key]));
    let slash = if subresource.is_empty() { "" } else { "/" };
    format!("{verb} {resource}{slash}{subresource} {namespace}/{name}")
}
