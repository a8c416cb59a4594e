//! A control plane with the chart installed, and readings of its resources.

use std::net::SocketAddr;
use std::ops::Deref;
use std::path::Path;

use klamm_testkit::{Kubernetes, PATIENCE, Request, wait_for, wait_until};
use serde_json::{Value, json};

use super::{BINARY, ROOT, run};

/// The operator's namespace. It admits only the most confined Pods.
pub const HOME: &str = "kafka";
pub const OPERATOR: &str = "system:serviceaccount:kafka:klamm-operator";

pub struct Site(Kubernetes);

impl Deref for Site {
    type Target = Kubernetes;

    fn deref(&self) -> &Kubernetes {
        &self.0
    }
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn resource(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "klamm.dev/v1", "kind": kind, "metadata": {"name": name, "namespace": HOME}, "spec": spec})
}

pub fn path(plural: &str, name: &str) -> String {
    let group = match plural {
        "statefulsets" => "apis/apps/v1",
        "networkpolicies" => "apis/networking.k8s.io/v1",
        "poddisruptionbudgets" => "apis/policy/v1",
        "leases" => "apis/coordination.k8s.io/v1",
        _ if plural.starts_with("kafka") => "apis/klamm.dev/v1",
        _ => "api/v1",
    };
    format!("/{group}/namespaces/{HOME}/{plural}/{name}")
}

impl Site {
    /// `values` are the chart's.
    pub fn start(values: &str) -> Self {
        let site = Self(Kubernetes::start(&run(&["crds"]).1, Path::new(BINARY)));
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        site.put(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME, "labels": labels}}));
        let values = format!("image.tag=test,intervalSeconds=1,{values}");
        let chart = format!("{ROOT}/deploy/helm/klamm");
        site.helm(&[
            "install",
            "klamm",
            &chart,
            "--namespace",
            HOME,
            "--set",
            &values,
        ])
        .unwrap();
        site
    }

    #[track_caller]
    pub fn put(&self, object: &Value) {
        self.apply(&object.to_string()).unwrap();
    }

    pub fn put_secret(&self, name: &str, data: Value) {
        let metadata = json!({"name": name, "namespace": HOME});
        self.put(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}));
    }

    pub fn annotate(&self, path: &str, annotations: Value) {
        self.patch(path, &json!({"metadata": {"annotations": annotations}}));
    }

    /// Adds annotations, and waits until the operator has served and removed them.
    #[track_caller]
    pub fn request(&self, path: &str, annotations: Value) {
        self.annotate(path, annotations.clone());
        let keys = annotations.as_object().unwrap();
        self.wait(path, "the annotations to go", |own| {
            keys.keys()
                .all(|key| own["metadata"]["annotations"][key].is_null())
        });
    }

    #[track_caller]
    pub fn wait(&self, path: &str, what: &str, accept: impl Fn(&Value) -> bool) -> Value {
        wait_for(&format!("{what} in {path}"), PATIENCE, || {
            match self.get(path).unwrap_or_default() {
                own if accept(&own) => Ok(own),
                own => Err(format!("{:#}", own["status"])),
            }
        })
    }

    /// Waits for a condition about the current spec, with this reason and these words. Returns the status.
    #[track_caller]
    pub fn wait_condition(
        &self,
        path: &str,
        (kind, reason): (&str, &str),
        words: &[&str],
    ) -> Value {
        let fits = |own: &Value| {
            let message = own["message"].as_str().unwrap();
            own["type"] == kind
                && own["reason"] == reason
                && words.iter().all(|word| message.contains(word))
        };
        let found = self.wait(path, &format!("{kind}, {reason}, {words:?}"), |own| {
            let status = &own["status"];
            status["observedGeneration"] == own["metadata"]["generation"]
                && list(&status["conditions"]).any(fits)
        });
        found["status"].clone()
    }

    #[track_caller]
    pub fn wait_ready(&self, path: &str) -> Value {
        let status = self.wait_condition(path, ("Ready", "Ready"), &[]);
        assert_eq!(status["conditions"][0]["status"], "True");
        status
    }

    #[track_caller]
    pub fn wait_unready(&self, path: &str, reason: &str, words: &[&str]) -> Value {
        let status = self.wait_condition(path, ("Ready", reason), words);
        assert_eq!(status["conditions"][0]["status"], "False");
        status
    }

    /// The Pods with this label.
    pub fn pods(&self, label: &str) -> Vec<Value> {
        let pods = self
            .get(&format!(
                "/api/v1/namespaces/{HOME}/pods?labelSelector={label}"
            ))
            .unwrap();
        list(&pods["items"]).cloned().collect()
    }

    pub fn address(&self, pod: &str, port: u16) -> SocketAddr {
        let pod = self.wait(&path("pods", pod), "an address", |own| {
            own["status"]["podIP"].is_string()
        });
        SocketAddr::new(
            pod["status"]["podIP"].as_str().unwrap().parse().unwrap(),
            port,
        )
    }

    /// The Pod of the operator that holds the lease.
    #[track_caller]
    pub fn leader(&self) -> String {
        wait_for("an operator to lead", PATIENCE, || {
            let pods = self.pods("app.kubernetes.io/name=klamm-operator");
            let mut names = pods
                .iter()
                .map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned());
            names
                .find(|pod| self.metric(pod, "klamm_operator_leader") == 1.0)
                .ok_or("none does")
        })
    }

    /// The sum of an operator's series of this name, or 0 if it does not answer.
    pub fn metric(&self, pod: &str, name: &str) -> f64 {
        let reply = Request::new("GET", "/metrics").try_send(self.address(pod, 8080));
        let text = reply.map(|own| own.text).unwrap_or_default();
        let own = text.lines().filter(|line| line.starts_with(name));
        own.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// Waits until the leader has made this many more passes.
    pub fn await_passes(&self, count: u32) {
        let leader = self.leader();
        let passes = || self.metric(&leader, "klamm_operator_reconciliations_total");
        let goal = passes() + f64::from(count);
        wait_until("more passes", || passes() >= goal);
    }

    pub fn has_event(&self, reason: &str) -> bool {
        let events = self.get(&format!(
            "/api/v1/namespaces/{HOME}/events?fieldSelector=reason={reason}"
        ));
        list(&events.unwrap()["items"]).any(|own| own["reportingComponent"] == "klamm-operator")
    }

    #[track_caller]
    pub fn assert_within_its_rights(&self) {
        assert_eq!(self.denials_of(OPERATOR), [""; 0]);
    }
}
