//! Calls to the API server. Each has a deadline, and an error that says what was tried.
//!
//! Objects stay untyped here, so that one which cannot be parsed fails only its own pass.

use std::sync::Arc;
use std::time::Duration;

use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
    PostParams, Preconditions,
};
use kube::runtime::events::{Event, EventType, Recorder};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::{Value, json};
use tokio::time::timeout;
use tracing::{info, warn};

use crate::model::Remark;
use crate::resource::{API_VERSION, Kind};
use crate::telemetry::Telemetry;

const MANAGER: &str = "klamm-operator";
const PATIENCE: Duration = Duration::from_secs(30);
/// The API server's limit is 1,024.
const LONGEST_NOTE: usize = 1000;

pub type Object = DynamicObject;
/// An API version and a kind.
pub type Type<'a> = (&'a str, &'a str);

pub const CONFIG_MAP: Type = ("v1", "ConfigMap");
pub const EVENT: Type = ("v1", "Event");
pub const LEASE: Type = ("coordination.k8s.io/v1", "Lease");
pub const NETWORK_POLICY: Type = ("networking.k8s.io/v1", "NetworkPolicy");
pub const POD: Type = ("v1", "Pod");
pub const SECRET: Type = ("v1", "Secret");
pub const STATEFUL_SET: Type = ("apps/v1", "StatefulSet");

pub fn type_of(kind: Kind) -> Type<'static> {
    (API_VERSION, kind.name())
}

pub fn api_resource((version, kind): Type<'_>) -> ApiResource {
    let (group, version) = version.split_once('/').unwrap_or(("", version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

/// One namespace of a cluster.
#[derive(Clone)]
pub struct Namespace {
    client: Client,
    recorder: Recorder,
    telemetry: Arc<Telemetry>,
    pub name: String,
}

impl Namespace {
    pub fn new(client: Client, telemetry: Arc<Telemetry>, name: String) -> Self {
        let recorder = Recorder::new(client.clone(), MANAGER.into());
        Self {
            client,
            recorder,
            telemetry,
            name,
        }
    }

    pub fn other(&self, name: String) -> Self {
        Self {
            name,
            ..self.clone()
        }
    }

    fn api(&self, of: Type<'_>) -> Api<Object> {
        Api::namespaced_with(self.client.clone(), &self.name, &api_resource(of))
    }

    pub async fn get(&self, of: Type<'_>, name: &str) -> Result<Option<Object>, Remark> {
        call("read", of, checked(name)?, self.api(of).get_opt(name)).await
    }

    pub async fn list(&self, of: Type<'_>, params: ListParams) -> Result<Vec<Object>, Remark> {
        Ok(call("list", of, "objects", self.api(of).list(&params))
            .await?
            .items)
    }

    pub async fn create(&self, of: Type<'_>, manifest: Value) -> Result<Object, Remark> {
        let object: Object = serde_json::from_value(manifest).expect("a manifest has metadata");
        call(
            "create",
            of,
            &object.name_any(),
            self.api(of).create(&PostParams::default(), &object),
        )
        .await
    }

    /// Fails if the object has changed since it was read.
    pub async fn replace(&self, of: Type<'_>, object: &Object) -> Result<Object, Remark> {
        let name = object.name_any();
        call(
            "update",
            of,
            &name,
            self.api(of).replace(&name, &PostParams::default(), object),
        )
        .await
    }

    /// Server-side, taking over any field that another manager has changed.
    pub async fn apply(&self, of: Type<'_>, name: &str, manifest: Value) -> Result<Object, Remark> {
        self.patch(of, name, Patch::Apply(manifest)).await
    }

    pub async fn patch(
        &self,
        of: Type<'_>,
        name: &str,
        patch: Patch<Value>,
    ) -> Result<Object, Remark> {
        let params = PatchParams {
            field_manager: Some(MANAGER.into()),
            force: matches!(patch, Patch::Apply(_)),
            ..PatchParams::default()
        };
        self.telemetry.count_write();
        call(
            "write",
            of,
            checked(name)?,
            self.api(of).patch(name, &params, &patch),
        )
        .await
    }

    pub async fn set_status(
        &self,
        kind: Kind,
        object: &Object,
        status: Value,
    ) -> Result<(), Remark> {
        let (of, name) = (type_of(kind), object.name_any());
        // The uid keeps the status from a new resource of the same name.
        let metadata = json!({"name": name, "uid": object.uid()});
        let patch = Patch::Apply(
            json!({"apiVersion": of.0, "kind": of.1, "metadata": metadata, "status": status}),
        );
        let (api, params) = (self.api(of), PatchParams::apply(MANAGER).force());
        self.telemetry.count_write();
        call(
            "write the status of",
            of,
            &name,
            api.patch_status(&name, &params, &patch),
        )
        .await
        .map(drop)
    }

    /// Removes annotations, unless someone has given them other values meanwhile.
    pub async fn unmark(
        &self,
        of: Type<'_>,
        object: &Object,
        keys: &[String],
    ) -> Result<(), Remark> {
        // JSON Patch's `test` would do, but the API server finds a text with `>` in it unequal to itself.
        let name = object.name_any();
        let is_same = |now: &Object| {
            keys.iter()
                .all(|key| now.annotations().get(key) == object.annotations().get(key))
        };
        let Some(now) = self.get(of, &name).await?.filter(is_same) else {
            return Ok(());
        };
        let removals = Value::from_iter(keys.iter().map(|key| (key, Value::Null)));
        let patch = json!({"metadata": {"resourceVersion": now.resource_version(), "annotations": removals}});
        self.patch(of, &name, Patch::Merge(patch)).await.map(drop)
    }

    /// Leaves a newer object of the same name alone.
    pub async fn delete(
        &self,
        of: Type<'_>,
        name: &str,
        uid: Option<String>,
    ) -> Result<(), Remark> {
        let only = Preconditions {
            uid,
            resource_version: None,
        };
        let params = DeleteParams::default().preconditions(only);
        self.telemetry.count_write();
        call("delete", of, name, self.api(of).delete_opt(name, &params))
            .await
            .map(drop)
    }

    /// Logs a remark and records it as an event. A lost event is no reason to fail.
    pub async fn tell(&self, kind: Kind, object: &Object, is_warning: bool, remark: &Remark) {
        let subject = format!("{} {}/{}", kind.name(), self.name, object.name_any());
        match is_warning {
            true => warn!("{subject}: {remark}"),
            false => info!("{subject}: {remark}"),
        }
        let event = Event {
            type_: if is_warning {
                EventType::Warning
            } else {
                EventType::Normal
            },
            reason: remark.reason.into(),
            note: Some(remark.message[..remark.message.floor_char_boundary(LONGEST_NOTE)].into()),
            // Events that differ only in their notes would count as repeats of the first.
            action: format!("Reconcile-{}", crate::manifests::digest(&remark.message)),
            secondary: None,
        };
        let reference = object.object_ref(&api_resource(type_of(kind)));
        if let Err(cause) = call(
            "record",
            EVENT,
            remark.reason,
            self.recorder.publish(&event, &reference),
        )
        .await
        {
            warn!("{subject}: {cause}");
        }
    }
}

/// A name from a resource becomes part of a path.
fn checked(name: &str) -> Result<&str, Remark> {
    let fits = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
    match name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(fits) {
        true => Ok(name),
        false => Err(Remark::invalid(
            "spec",
            format!("{name:?} is not the name of an object"),
        )),
    }
}

async fn call<T>(
    verb: &str,
    (_, kind): Type<'_>,
    name: &str,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, Remark> {
    let (reason, cause) = match timeout(PATIENCE, request).await {
        Ok(Ok(reply)) => return Ok(reply),
        Ok(Err(kube::Error::Api(status))) if status.is_invalid() || status.is_forbidden() => {
            ("Rejected", status.message)
        }
        Ok(Err(kube::Error::Api(status))) => ("ApiError", status.message),
        Ok(Err(error)) => ("ApiError", error.to_string()),
        Err(_) => ("ApiError", "the API server did not answer in time".into()),
    };
    Err(Remark::new(
        reason,
        format!("cannot {verb} the {kind} {name}: {cause}"),
    ))
}
