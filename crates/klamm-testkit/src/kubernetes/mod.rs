//! A real Kubernetes control plane on loopback, with a stand-in for the kubelet.

mod api;
mod audit;
mod control_plane;
mod kubelet;

use std::path::Path;

use serde_json::Value;

use self::control_plane::ControlPlane;
pub use self::kubelet::{Hold, Kubelet};

/// etcd, the API server, the controller manager and a [`Kubelet`], all killed on drop.
///
/// Its methods act as the user `admin`, who may do anything.
pub struct Kubernetes {
    // First, so that it stops while the API server still answers.
    kubelet: Kubelet,
    plane: ControlPlane,
}

impl Kubernetes {
    /// The only image that the kubelet can run.
    pub const IMAGE: &str = "klamm:test";

    /// Starts a cluster that has the definitions in the YAML text `crds`, which may be empty.
    /// `klamm_binary` is the entrypoint of [`IMAGE`](Self::IMAGE).
    pub fn start(crds: &str, klamm_binary: &Path) -> Self {
        let plane = ControlPlane::start(crds);
        let kubelet = Kubelet::start(plane.api(control_plane::KUBELET), klamm_binary);
        Self { kubelet, plane }
    }

    /// Runs `kubectl`. Returns its output, or its errors if it failed.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> Result<String, String> {
        self.plane().run("kubectl", args, "")
    }

    /// Runs `kubectl apply` on `yaml`.
    #[track_caller]
    pub fn apply(&self, yaml: &str) -> Result<String, String> {
        self.plane().run("kubectl", &["apply", "-f", "-"], yaml)
    }

    /// Has the API server judge `yaml` without storing it.
    #[track_caller]
    pub fn dry_run(&self, yaml: &str) -> Result<String, String> {
        let args = ["apply", "--dry-run=server", "-f", "-"];
        self.plane().run("kubectl", &args, yaml)
    }

    /// Runs `helm`. Returns its output, or its errors if it failed.
    #[track_caller]
    pub fn helm(&self, args: &[&str]) -> Result<String, String> {
        self.plane().run("helm", args, "")
    }

    /// What is at a full API path, such as `/api/v1/namespaces/default/pods`, if anything.
    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        self.plane().admin.get(path)
    }

    /// Applies a JSON merge patch, and returns the changed object.
    #[track_caller]
    pub fn patch(&self, path: &str, merge_patch: &Value) -> Value {
        let reply = self.plane().admin.patch(path, merge_patch);
        reply.expect(200).json()
    }

    /// Starts to delete an object, which must exist.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        let reply = self.plane().admin.delete(path);
        assert!(reply.status < 300, "cannot delete {path}: {reply}");
    }

    /// Each create, update, patch and delete that `user` has asked for, in order, as
    /// `verb resource[/subresource] namespace/name`.
    #[track_caller]
    pub fn writes_by(&self, user: &str) -> Vec<String> {
        audit::requests(&self.plane().audit_log(), user, audit::is_write)
    }

    /// The same for each request of any kind that was answered with 403.
    #[track_caller]
    pub fn denials_of(&self, user: &str) -> Vec<String> {
        audit::requests(&self.plane().audit_log(), user, audit::is_denied)
    }

    /// What runs the Pods.
    pub fn kubelet(&self) -> &Kubelet {
        &self.kubelet
    }

    /// Every call comes through here, so that no test waits for a part that has died.
    #[track_caller]
    fn plane(&self) -> &ControlPlane {
        self.plane.assert_running();
        self.kubelet.assert_running();
        &self.plane
    }
}

/// The elements of a JSON array. The API leaves an empty one out.
fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a JSON string. The API leaves an empty one out.
fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_default()
}
