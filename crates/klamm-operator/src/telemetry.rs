//! The operator's own health and metrics.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;

use crate::resource::Kind;

/// The parts that can be in trouble: the lease, and the watch of each kind.
pub type Part = &'static str;

#[derive(Default)]
pub struct Telemetry(Mutex<Figures>);

#[derive(Default)]
struct Figures {
    is_leader: bool,
    troubles: BTreeMap<Part, String>,
    writes: u64,
    /// By kind, and by whether the resource was ready afterwards.
    passes: BTreeMap<(Kind, bool), u64>,
    seconds: BTreeMap<Kind, f64>,
    resources: BTreeMap<(Kind, bool), usize>,
}

impl Telemetry {
    fn figures(&self) -> MutexGuard<'_, Figures> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin_term(&self) {
        self.figures().is_leader = true;
    }

    /// An operator that stands by watches nothing.
    pub fn forget_term(&self) {
        let mut figures = self.figures();
        figures.is_leader = false;
        figures.troubles.clear();
        figures.resources.clear();
    }

    /// Logs a trouble that is new.
    pub fn set_trouble(&self, part: Part, cause: Option<String>) {
        let troubles = &mut self.figures().troubles;
        match cause {
            Some(cause) if troubles.get(part) != Some(&cause) => {
                tracing::warn!("{cause}; retrying");
                troubles.insert(part, cause);
            }
            Some(_) => {}
            None => _ = troubles.remove(part),
        }
    }

    pub fn count_write(&self) {
        self.figures().writes += 1;
    }

    pub fn count_pass(&self, kind: Kind, is_ready: bool, took: Duration) {
        let mut figures = self.figures();
        *figures.passes.entry((kind, is_ready)).or_default() += 1;
        *figures.seconds.entry(kind).or_default() += took.as_secs_f64();
    }

    pub fn set_resources(&self, kind: Kind, ready: usize, all: usize) {
        (self.figures().resources).extend([((kind, true), ready), ((kind, false), all - ready)]);
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        let (one, other) = (self.clone(), self.clone());
        let health = async move || match one.figures().troubles.values().next() {
            Some(cause) => (
                StatusCode::SERVICE_UNAVAILABLE,
                Json(json!({"status": "unhealthy", "message": cause})),
            ),
            None => (
                StatusCode::OK,
                Json(json!({"status": "healthy", "message": ""})),
            ),
        };
        let metrics = async move || {
            (
                [(CONTENT_TYPE, "text/plain; version=0.0.4")],
                other.figures().exposition(),
            )
        };
        Router::new()
            .route("/health", get(health))
            .route("/metrics", get(metrics))
    }
}

impl Figures {
    fn exposition(&self) -> String {
        let labels = |(kind, is_ready): &(Kind, bool)| {
            format!("{{kind=\"{}\",ready=\"{is_ready}\"}}", kind.name())
        };
        let plain = |value: f64| vec![(String::new(), value)];
        let families = [
            (
                "leader",
                "1 on the operator that acts.",
                plain(u8::from(self.is_leader).into()),
            ),
            (
                "writes_total",
                "Changes to Kubernetes objects, without events and the lease.",
                plain(self.writes as f64),
            ),
            (
                "resources",
                "The resources that the leader watches.",
                self.resources
                    .iter()
                    .map(|(key, count)| (labels(key), *count as f64))
                    .collect(),
            ),
            (
                "reconciliations_total",
                "Passes over a resource, by whether it was ready afterwards.",
                self.passes
                    .iter()
                    .map(|(key, count)| (labels(key), *count as f64))
                    .collect(),
            ),
            (
                "reconciliation_seconds_total",
                "The time of those passes.",
                self.seconds
                    .iter()
                    .map(|(kind, sum)| (format!("{{kind=\"{}\"}}", kind.name()), *sum))
                    .collect(),
            ),
        ];
        let mut text = String::new();
        for (name, help, series) in families {
            let kind = if name.ends_with("_total") {
                "counter"
            } else {
                "gauge"
            };
            let name = format!("klamm_operator_{name}");
            _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}");
            series
                .iter()
                .for_each(|(labels, value)| _ = writeln!(text, "{name}{labels} {value}"));
        }
        text
    }
}
